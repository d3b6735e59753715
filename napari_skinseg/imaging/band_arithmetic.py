"""Arithmetic along the first axis of a (band, ...) array, which may have missing values."""

import numpy as np

from napari_skinseg.errors import SkinsegError

_FEWEST_FOR_SNV = 3


def filtered(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a (band, band) matrix. What rests on a missing value is missing."""
    missing = ~np.isfinite(values)
    if not missing.any():
        return np.tensordot(matrix, values, 1)
    result = np.tensordot(matrix, np.where(missing, 0, values), 1)
    result[np.tensordot(np.abs(matrix), missing.astype(np.float32), 1) > 0] = np.nan
    return result


def standardised(values: np.ndarray) -> np.ndarray:
    """The standard normal variate of each spectrum."""
    if len(values) < _FEWEST_FOR_SNV:
        raise SkinsegError("SNV needs at least three bands. Use more bands, or turn SNV off.")
    present = np.isfinite(values)
    count = present.sum(0, dtype=np.float32)
    with np.errstate(all="ignore"):
        centred = values - values.sum(0, where=present) / count
        deviation = np.sqrt(np.square(centred).sum(0, where=present) / (count - 1))
        return centred / np.maximum(deviation, 1e-12)


def group_means(values: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
    """The mean of each group of bands, over those that have data."""
    if all(len(group) == 1 for group in members):
        return values[np.concatenate(members)]
    means = np.empty((len(members), *values.shape[1:]), np.float32)
    for at, group in enumerate(members):
        present = np.isfinite(values[group])
        with np.errstate(invalid="ignore"):
            means[at] = values[group].sum(0, where=present) / present.sum(0, dtype=np.float32)
    return means

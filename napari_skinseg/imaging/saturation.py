"""Finding values that are at a sensor's limit."""

import numpy as np

from napari_skinseg.imaging.cube import ALL, Cube

MUCH_SATURATED = 0.01
"""The share of saturated pixels that is worth a remark."""

_FULL_SCALES = 2.0 ** np.arange(8, 17, 2)
# A sensor may stop a count or two short, or fill only the upper bits of its numbers.
_SHORTFALL = 1 / 256


def peak_values(cube: Cube, stored: np.ndarray) -> np.ndarray:
    """Each pixel's highest value in a block as the file holds it."""
    if cube.no_data is not None and cube.no_data > 0:
        stored = np.where(stored == cube.no_data, 0, stored)
    return np.fmax.reduce(stored, 0)


def at_limit(peaks: np.ndarray) -> np.ndarray:
    """Which of a picture's `peak_values` are at the limit of a sensor."""
    highest = peaks.max(initial=0, where=np.isfinite(peaks))
    return (peaks == highest) & _is_ceiling(highest)


def stuck_bands(cube: Cube) -> np.ndarray:
    """Whether each band is at a limit everywhere. That spoils the band, and not every pixel."""
    lines = np.hstack([cube.stored(ALL, row)[:, 0] for row in cube.sampled_rows()])
    stuck = _is_ceiling(lines[:, 0]) & (lines == lines[:, :1]).all(1)
    return stuck & ~stuck.all()


def saturated_share(cube: Cube, region: tuple[int, int, int, int] | None = None) -> float:
    """The share of pixels with a band at the limit, in about twenty rows of a cube or a region."""
    top, left, bottom, right = region or (0, 0, *cube.shape[1:])
    rows = range(top, bottom, max(1, (bottom - top) // 20))
    lines = (cube.stored(ALL, slice(row, row + 1), slice(left, right)) for row in rows)
    return float(at_limit(np.hstack([peak_values(cube, line) for line in lines])).mean())


def _is_ceiling(values: np.ndarray) -> np.ndarray:
    """Whether each is a sensor's last count, or 1, at which some software clips reflectance."""
    shares = np.divide.outer(values, _FULL_SCALES)
    return (values == 1) | ((shares >= 1 - _SHORTFALL) & (shares < 1)).any(-1)

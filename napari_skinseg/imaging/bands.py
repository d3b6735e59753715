"""Linear maps between band grids, and repair of missing bands."""

import numpy as np


def interpolation(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The (target, source) matrix that interpolates a spectrum, holding its ends level."""
    if len(source) == len(target) and np.array_equal(source, target):
        return np.eye(len(source), dtype=np.float32)
    position = np.interp(target, source, np.arange(len(source)))
    return np.maximum(0, 1 - np.abs(position[:, None] - np.arange(len(source)))).astype(np.float32)


def binning(bands: int, bins: int) -> np.ndarray:
    """The (bin, band) matrix that averages neighbouring bands into at most `bins`."""
    bins = min(bins, bands)
    member = (np.arange(bands) * bins // bands == np.arange(bins)[:, None]).astype(np.float32)
    return member / member.sum(1, keepdims=True)


def fill_gaps(block: np.ndarray) -> np.ndarray:
    """Fill missing values of a (band, row, column) block in place from the nearest earlier band.

    Returns the (row, column) mask of live pixels: those with data in most of the live bands.
    """
    known = np.isfinite(block)
    alive = known.any((1, 2))
    if not alive.any():
        block[:] = 0
        return np.zeros(block.shape[1:], bool)
    living = np.flatnonzero(alive)
    for band in np.flatnonzero(~alive):
        nearest = living[np.abs(living - band).argmin()]
        block[band], known[band] = block[nearest], known[nearest]
    gappy = ~known.all(0)
    spectra, present = block[:, gappy], known[:, gappy]
    first = present.argmax(0)
    donor = np.maximum.accumulate(np.where(present, np.arange(len(block))[:, None], first))
    block[:, gappy] = np.where(present.any(0), np.take_along_axis(spectra, donor, 0), 0)
    valid_mask = ~gappy
    valid_mask[gappy] = present.mean(0) > 0.5
    return valid_mask

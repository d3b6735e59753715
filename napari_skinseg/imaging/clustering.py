"""Grouping a cube's pixels by their spectra, with k-means on the real bands."""

from numbers import Integral

import cv2
import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.valid_spectra import ValidSpectra

_MOST_CLUSTERS = 255
_STARTS = 3
_UNTIL_STILL = (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 100, 0.0)


def cluster_spectra(
    cube: Cube, count: int, within: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Group the pixels by their spectra, with k-means. The result is the same each time.

    The centres are fitted to all pixels if there are up to 20,000, else to a sample of 5,000.
    Every pixel then joins the nearest centre.

    Parameters
    ----------
    cube
        An open cube.
    count
        The number of clusters, from 1 to 255.
    within
        A boolean (row, column) mask of the pixels to use, such as `labels == 3` for the lesion.

    Returns
    -------
    clusters : numpy.ndarray
        uint8 (row, column) numbers from 1, darkest first. Pixels that are left out or lack data
        are 0.
    means : numpy.ndarray
        (cluster, band): the mean of all of each cluster's pixels. A band that most pixels lack
        takes no part, and is NaN.

    Examples
    --------
    >>> cube = skinseg.open_cube("study/cubes/sample_001.hdr")
    >>> clusters, means = skinseg.cluster_spectra(cube, 4)
    >>> clusters.shape, means.shape
    ((48, 64), (4, 16))
    """
    if isinstance(count, bool) or not isinstance(count, Integral):
        raise SkinsegError(f"The number of clusters must be a whole number, not {count!r}.")
    if not 1 <= count <= _MOST_CLUSTERS:
        raise SkinsegError(f"There can be 1 to {_MOST_CLUSTERS} clusters, not {count}.")
    return clusters_of(ValidSpectra.of(cube, within), int(count))


def clusters_of(spectra: ValidSpectra, count: int) -> tuple[np.ndarray, np.ndarray]:
    centres = _centres(spectra, count)
    # Distances are compared about the middle, where float32 loses least.
    middle = centres.mean(0)
    directions = (centres - middle).astype(np.float32)
    offsets = np.vecdot(directions, centres + middle)[:, None].astype(np.float32) / 2
    numbers = np.arange(1, count + 1, dtype=np.uint8)[:, None]
    clusters = np.zeros(spectra.mask.shape, np.uint8)

    def assign(rows: slice, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nearness = directions @ values - offsets
        best = nearness.max(1)
        has_data = np.isfinite(best)
        values.transpose(0, 2, 1)[~has_data] = 0
        nearest = ((nearness == best[:, None]) * numbers).max(1)
        clusters[rows] = nearest * (has_data & spectra.mask[rows])
        members = (clusters[rows, None] == numbers).astype(np.float32)
        return (values @ members.mT).sum(0, float).T, members.sum(2).sum(0, float)

    sums, sizes = (np.sum(parts, 0) for parts in zip(*spectra.map_strips(assign), strict=True))
    if not sizes.all():
        raise _too_few(count)
    return clusters, np.where(spectra.bands, sums / sizes[:, None], np.nan)


def _centres(spectra: ValidSpectra, count: int) -> np.ndarray:
    """(cluster, band), darkest first."""
    sample = np.where(spectra.bands, spectra.sample, 0)
    sample = np.ascontiguousarray(sample[np.isfinite(sample).all(1)])
    if len(sample) < count or not spectra.bands.any():
        raise _too_few(count)
    if len(sample) == count:  # OpenCV takes a single row for a list of numbers.
        centres = sample
    else:
        cv2.setRNGSeed(0)
        labels = np.zeros((len(sample), 1), np.int32)
        centres = cv2.kmeans(sample, count, labels, _UNTIL_STILL, _STARTS, cv2.KMEANS_PP_CENTERS)[2]
    return centres[np.argsort(centres.sum(1), kind="stable")].astype(float)


def _too_few(count: int) -> SkinsegError:
    return SkinsegError(f"There are too few different spectra for {count} clusters.")

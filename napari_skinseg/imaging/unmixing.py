"""Each pixel as a mixture of given spectra: fully constrained least squares on the real bands."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import count, pairwise

import numpy as np
from numpy.typing import ArrayLike

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.threads import in_parallel
from napari_skinseg.imaging.valid_spectra import ValidSpectra

_MOST_SPECTRA = 16
# Relative to the spectra's size. A difference under this is lost in a float32 cube's rounding.
_LEAST_DIFFERENCE = 1e-6
_ROUNDING = 1e-9
_PIXELS_AT_ONCE = 60_000


def unmix(cube: Cube, spectra: ArrayLike, within: np.ndarray | None = None) -> np.ndarray:
    """Find the mixture of `spectra` that is nearest to each pixel, by least squares.

    Parameters
    ----------
    cube
        An open cube.
    spectra
        (spectrum, band): up to 16 spectra on the cube's bands and scale, such as picks or the
        means of clusters. None may be a weighted mean of the others. A band that most pixels lack
        takes no part, and may be NaN.
    within
        A boolean (row, column) mask of the pixels to use, such as `labels == 3` for the lesion.

    Returns
    -------
    numpy.ndarray
        float32 (spectrum, row, column) shares, none negative, that sum to 1. Pixels that are left
        out or lack data are NaN.

    Examples
    --------
    >>> cube = skinseg.open_cube("study/cubes/sample_001.hdr")
    >>> shares = skinseg.unmix(cube, [cube.spectrum(24, 32), cube.spectrum(10, 10)])
    >>> shares.shape, round(float(shares[0, 24, 32]), 3)
    ((2, 48, 64), 1.0)
    """
    valid = ValidSpectra.of(cube, within)
    return shares_of(valid, _checked(valid, spectra))


def unmixing_residual(cube: Cube, spectra: ArrayLike, shares: np.ndarray) -> np.ndarray:
    """Measure how far each pixel is from its mixture, which shows what the spectra cannot explain.

    Parameters
    ----------
    cube, spectra
        As given to `unmix`.
    shares
        What `unmix` returned.

    Returns
    -------
    numpy.ndarray
        float32 (row, column): the root mean square over the bands, on the cube's scale. It is NaN
        where the shares are.

    Examples
    --------
    >>> cube = skinseg.open_cube("study/cubes/sample_001.hdr")
    >>> spectra = skinseg.cluster_spectra(cube, 3)[1]
    >>> skinseg.unmixing_residual(cube, spectra, skinseg.unmix(cube, spectra)).shape
    (48, 64)
    """
    shares = np.asarray(shares, np.float32)
    if isinstance(cube, Cube) and shares.shape[1:] != cube.shape[1:]:
        raise SkinsegError(f"Shares of shape {shares.shape} are not of a cube of {cube.shape}.")
    valid = ValidSpectra.of(cube, np.isfinite(shares).all(0))
    spectra = _checked(valid, spectra)
    if len(spectra) != len(shares):
        raise SkinsegError(f"There are {len(spectra)} spectra, and shares for {len(shares)}.")
    return residual_of(valid, spectra, shares)


def shares_of(valid: ValidSpectra, spectra: np.ndarray) -> np.ndarray:
    """Bands that any of the spectra lacks take no part."""
    valid, spectra = _on_shared_bands(valid, spectra)
    axes = _axes(spectra)
    tests = cache(partial(_tests, cache(partial(_solution, spectra @ axes.T))))
    # The last row is a sum over the bands, which shows whether any is missing.
    projection = np.vstack([axes, valid.bands]).astype(np.float32)
    shares = np.full((len(spectra), *valid.mask.shape), np.nan, np.float32)

    def project(rows: slice, values: np.ndarray) -> None:
        shares[:, rows] = (projection @ values).transpose(1, 0, 2)

    def solve(first: int) -> None:
        part = slice(first, first + _PIXELS_AT_ONCE)
        points = shares.reshape(len(shares), -1)[:, part]
        usable = valid.mask.ravel()[part] & np.isfinite(points[-1])
        points[-1] = 1
        points[:] = _constrained(points, np.flatnonzero(usable), tests)

    valid.map_strips(project)
    in_parallel(solve, range(0, valid.mask.size, _PIXELS_AT_ONCE))
    return shares


def residual_of(valid: ValidSpectra, spectra: np.ndarray, shares: np.ndarray) -> np.ndarray:
    valid, spectra = _on_shared_bands(valid, spectra)
    mixing = spectra.T.astype(np.float32)
    squares = np.full(valid.mask.shape, np.nan, np.float32)

    def measure(rows: slice, values: np.ndarray) -> None:
        for row, line in enumerate(values, rows.start):
            misses = mixing @ shares[:, row]
            misses -= line
            squares[row] = np.einsum("bc,bc->c", misses, misses)

    valid.map_strips(measure)
    return np.sqrt(squares / int(valid.bands.sum()))


def _checked(valid: ValidSpectra, spectra: ArrayLike) -> np.ndarray:
    wanted = f"The spectra must be a (spectrum, band) array of numbers, {len(valid.bands)} a row"
    try:
        array = np.ma.filled(np.ma.array(spectra, float), np.nan)
    except TypeError, ValueError:
        raise SkinsegError(f"{wanted}.") from None
    if array.shape[1:] != valid.bands.shape or not len(array):
        raise SkinsegError(f"{wanted}. Their shape is {array.shape}.")
    if len(gaps := np.argwhere(~np.isfinite(array) & valid.bands) + 1):
        raise SkinsegError(f"Spectrum {gaps[0, 0]} has no value for band {gaps[0, 1]}.")
    return array


def _on_shared_bands(valid: ValidSpectra, spectra: np.ndarray) -> tuple[ValidSpectra, np.ndarray]:
    bands = valid.bands & np.isfinite(spectra).all(0)
    if not bands.any():
        raise SkinsegError("The spectra and the cube have no band in common.")
    return replace(valid, bands=bands), np.where(bands, spectra, 0)


def _axes(spectra: np.ndarray) -> np.ndarray:
    """Orthonormal (axis, band) directions in which the spectra differ. No other moves a share."""
    if len(spectra) > _MOST_SPECTRA:
        raise SkinsegError(f"At most {_MOST_SPECTRA} spectra can be unmixed, not {len(spectra)}.")
    _, sizes, axes = np.linalg.svd(spectra[1:] - spectra[0], full_matrices=False)
    if np.count_nonzero(sizes > _LEAST_DIFFERENCE * np.linalg.norm(spectra)) < len(spectra) - 1:
        raise SkinsegError(
            "One of the spectra is a copy or a mixture of the others, so the shares have no single"
            " answer. Use fewer spectra."
        )
    return axes


def _solution(corners: np.ndarray, support: int) -> np.ndarray:
    """The matrix from a point, with a 1 appended, to its best shares that sum to 1.

    Only the `corners` whose bits are set in `support` get a share, which may be negative.
    """
    first, *others = (at for at in range(len(corners)) if support >> at & 1)
    inverse = np.linalg.pinv((corners[others] - corners[first]).T)
    matrix = np.zeros((len(corners), len(corners)))
    matrix[others] = np.column_stack([inverse, -inverse @ corners[first]])
    matrix[first] = np.eye(len(corners))[-1] - matrix.sum(0)
    return matrix


def _tests(solution: Callable[[int], np.ndarray], support: int) -> np.ndarray:
    """As `solution`, but a corner outside the support gets minus the share that it would take.

    So a support is the best one if it gives nothing negative.
    """
    matrix = solution(support).copy()
    for at in range(len(matrix)):
        if not support >> at & 1:
            matrix[at] = -solution(support | 1 << at)[at]
    return matrix


def _constrained(
    points: np.ndarray, pending: np.ndarray, tests: Callable[[int], np.ndarray]
) -> np.ndarray:
    """The shares of the `pending` points, and NaN for the rest, by block principal pivoting."""
    bits = (1 << np.arange(len(points), dtype=np.uint16))[:, None]
    supports = np.full(points.shape[1], bits.sum(), np.uint16)
    shares = np.full(points.shape, np.nan, np.float32)
    for turn in count():
        if not len(pending):
            break
        pending = pending[np.argsort(supports[pending], kind="stable")]
        tried = supports[pending]
        found = points.take(pending, 1).astype(float)
        for start, stop in pairwise([0, *np.flatnonzero(tried[1:] != tried[:-1]) + 1, len(tried)]):
            found[:, start:stop] = tests(int(tried[start])) @ found[:, start:stop]
        for plane, values in zip(shares, found, strict=True):
            plane[pending] = values
        wrong = ((found < -_ROUNDING) * bits).sum(0, np.uint16)
        # Swapping all wrong corners is quick but can cycle. Swapping only the first cannot.
        supports[pending] = tried ^ (wrong if turn < len(points) else wrong & -wrong)
        pending = pending[wrong > 0]
    return np.maximum(shares, 0) * (supports & bits > 0)

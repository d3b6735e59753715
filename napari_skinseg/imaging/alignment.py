"""Registering the bands of a camera that takes them one after another."""

import math
from collections import deque
from dataclasses import replace

import cv2
import numpy as np

from napari_skinseg.imaging.cube import ALL, Cube

STILL_PIXELS = 0.25
"""A cube whose bands all lie this close to their place is still."""

_REFERENCE_NM = 560
_MOST_PIXELS = 260_000
# The scales of detail that are compared, in binned pixels. Coarser patterns differ
# between the visible and the infrared.
_FINE, _COARSE = 0.7, 1.5
# A band that follows the others less closely than this shows nothing to register it by.
_LEAST_CORRELATION = 0.2
# Contrast changes with wavelength, so each band is compared with a mix of this many before it.
_NEIGHBOURS = 6
_REFINEMENTS = 4
_EDGE = 6
_GLANCE_SIDE = 320
_GLANCE_BANDS = 10


def align_bands(cube: Cube) -> Cube:
    """Shift each band of a cube so that it lies on the others, as if the patient had kept still.

    Parameters
    ----------
    cube
        The cube. Its band nearest to 560 nm stays where it is.

    Returns
    -------
    Cube
        The registered cube, with NaN where a band has moved out of the picture. A cube that is
        still comes back as it is.

    Examples
    --------
    >>> cube = skinseg.open_cube("study/cubes/sample_001.hdr")
    >>> skinseg.align_bands(cube) is cube
    True
    """
    shifts = band_shifts(replace(cube, shifts=None)).round(2)
    return cube.shifted(shifts) if np.abs(shifts).max() > STILL_PIXELS else cube


def drift(cube: Cube) -> float:
    """About how many pixels apart the bands lie, from a few of them in the picture's middle."""
    middle = cube.middle(_GLANCE_SIDE)
    chosen = np.unique(np.linspace(0, cube.shape[0] - 1, _GLANCE_BANDS).astype(int)).tolist()
    planes = np.concatenate([cube.read(slice(band, band + 1), *middle) for band in chosen])
    return float(np.hypot(*np.ptp(band_shifts(Cube.from_array(planes)), axis=0)))


def band_shifts(cube: Cube) -> np.ndarray:
    """(band, 2): how many rows down and columns right of its place each band shows the scene."""
    bands, rows, columns = cube.shape
    shifts = np.zeros((bands, 2))
    binning = math.ceil(math.sqrt(rows * columns / _MOST_PIXELS))
    if min(rows, columns) < 16 * binning:
        return shifts
    planes = _binned(cube, binning)
    first = bands // 2
    if cube.wavelengths is not None:
        first = int(np.abs(cube.wavelengths - _REFERENCE_NM).argmin())
    for order in (range(first + 1, bands), range(first - 1, -1, -1)):
        placed = deque([_detail(planes[first])], _NEIGHBOURS)
        last = np.zeros(2)
        for band in order:
            detail = _detail(planes[band])
            shift, correlation = _register(detail, np.array(placed))
            if correlation > _LEAST_CORRELATION:
                last = shift
                placed.append(_moved(detail, shift))
            shifts[band] = last
    return binning * shifts


def _binned(cube: Cube, binning: int) -> np.ndarray:
    bands, rows, columns = cube.shape
    planes = np.empty((bands, rows // binning, columns // binning), np.float32)
    for strip in cube.strips(binning):
        block = cube.read(ALL, strip, slice(planes.shape[2] * binning))
        lines = block.shape[1] // binning
        summed = block[:, : lines * binning].reshape(bands, lines, binning, block.shape[2]).sum(2)
        top = strip.start // binning
        planes[:, top : top + lines] = sum(summed[..., at::binning] for at in range(binning))
    return planes


def _detail(plane: np.ndarray) -> np.ndarray:
    """The band's texture, with a spread of 1. It is 0 where there is no data."""
    valid = np.isfinite(plane)
    weight = valid.astype(np.float32)
    values = np.where(valid, plane, 0)
    values = np.log(values.clip(0) + 0.02 * values.mean() + 1e-20) * weight

    def blurred(sigma: float) -> np.ndarray:
        return cv2.GaussianBlur(values, (0, 0), sigma) / (
            cv2.GaussianBlur(weight, (0, 0), sigma) + 1e-6
        )

    detail = (blurred(_FINE) - blurred(_COARSE)) * weight
    # Glare moves with the lamp and not with the skin, so no pixel may count for much.
    return np.tanh(detail / (np.abs(detail).mean() + 1e-20)).astype(np.float32)


def _moved(plane: np.ndarray, shift: np.ndarray) -> np.ndarray:
    matrix = np.array([[1, 0, shift[1]], [0, 1, shift[0]]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(plane, matrix, plane.shape[::-1], flags=flags)


def _register(detail: np.ndarray, placed: np.ndarray) -> tuple[np.ndarray, float]:
    """A band's shift against the best mix of some registered ones, and its correlation with it."""
    spectrum = np.fft.rfft2(detail) * np.fft.rfft2(placed[-1]).conj()
    peak = np.abs(np.fft.irfft2(spectrum, detail.shape)).argmax()
    size = np.array(detail.shape)
    shift = ((np.unravel_index(peak, detail.shape) + size // 2) % size - size // 2).astype(float)
    inner = np.s_[..., _EDGE:-_EDGE, _EDGE:-_EDGE]
    terms = placed[inner].reshape(len(placed), -1)
    inverse = np.linalg.pinv(terms @ terms.T, 1e-5)
    for _ in range(_REFINEMENTS):
        band = _moved(detail, shift)
        own = band[inner].ravel()
        mix = np.tensordot(inverse @ (terms @ own), placed, 1)
        # One Gauss-Newton step on band = mix + step · its slopes.
        slopes = np.array(np.gradient(mix))[inner].reshape(2, -1)
        rest = own - mix[inner].ravel()
        shift -= (np.linalg.pinv(slopes @ slopes.T) @ (slopes @ rest)).clip(-1, 1)
    return shift, math.sqrt(max(0, 1 - (rest @ rest) / (own @ own + 1e-20))) * own.any()

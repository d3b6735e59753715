"""Registering the bands of a camera that takes them one after another."""

import math
from collections import deque
from dataclasses import replace

import cv2
import numpy as np

from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.flaws import EMPTY, find_glare
from napari_skinseg.imaging.threads import in_parallel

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
# As a share of the picture's brighter parts.
_UNLIT = 0.05
_REFINEMENTS = 4
_SETTLED = 0.02
_EDGE = 6
# In a smaller picture, bands match by chance.
_LEAST_SIDE = 40
_GLANCE_SIDE = 240
_GLANCE_BANDS = 10


def align_bands(cube: Cube) -> Cube:
    """Shift each band of a cube so that it lies on the others, as if the patient had kept still.

    Parameters
    ----------
    cube
        The cube. Its usable band nearest to 560 nm stays where it is.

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
    binning = math.ceil(math.sqrt(rows * columns / _MOST_PIXELS))
    if min(rows, columns) < _LEAST_SIDE * binning:
        return np.zeros((bands, 2))
    planes = _binned(cube, binning)
    planes[:, _fixtures(planes, cube.scale == "counts")] = np.nan
    return binning * _shifts_of(planes, cube.wavelengths)


def _shifts_of(planes: np.ndarray, wavelengths: np.ndarray | None) -> np.ndarray:
    first = _starting_band(planes, wavelengths)
    found = {first: np.zeros(2)}

    def follow(order: range) -> None:
        placed = deque([_detail(planes[first])], _NEIGHBOURS)
        for band in order:
            detail = _detail(planes[band])
            shift, correlation = _register(detail, np.array(placed))
            if correlation > _LEAST_CORRELATION:
                found[band] = shift
                placed.append(_moved(detail, shift))

    in_parallel(follow, [range(first + 1, len(planes)), range(first - 1, -1, -1)])
    if len(found) < len(planes) / 2 and min(planes.shape[1:]) >= 3 * _LEAST_SIDE:
        # Noise hides the fine detail, and binning brings out the coarser, to within a pixel.
        shifts = 2 * _shifts_of(_binned(Cube.from_array(planes), 2), wavelengths)
        return shifts * (np.abs(shifts).max() > 1)
    known = sorted(found)
    shifts = np.array([found[band] for band in known])
    return np.column_stack([np.interp(range(len(planes)), known, each) for each in shifts.T])


def _fixtures(planes: np.ndarray, is_counts: bool) -> np.ndarray:
    """What stays in place while the skin moves, with its rim: a lens's black frame, and glare."""
    parts = np.array_split(planes, min(3, len(planes)))
    colour = np.array([sum(map(_finite, part)) / len(part) for part in parts])
    level = colour.sum(0)
    flaws = (level < _UNLIT * np.percentile(level, 90)) * np.uint8(EMPTY)
    fixed = flaws | find_glare(colour, flaws, is_counts)
    # Specks are noise, and blanking round each would leave little of the picture.
    return cv2.dilate(cv2.medianBlur(fixed, 5), np.ones((5, 5), np.uint8)) > 0


def _finite(plane: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(plane), plane, 0)


def _starting_band(planes: np.ndarray, wavelengths: np.ndarray | None) -> int:
    """The band nearest to the reference that shows what a neighbour shows, and so is not dead."""
    bands = np.arange(len(planes))
    away = bands - len(bands) // 2 if wavelengths is None else wavelengths - _REFERENCE_NM
    nearest = np.argsort(np.abs(away), kind="stable").tolist()
    for band in nearest[: 2 * _NEIGHBOURS]:
        own = _detail(planes[band])[None]
        beside = (_detail(planes[other]) for other in bands[np.abs(bands - band) == 1])
        if any(_register(each, own)[1] > 2 * _LEAST_CORRELATION for each in beside):
            return band
    return nearest[0]


def _binned(cube: Cube, binning: int) -> np.ndarray:
    bands, rows, columns = cube.shape
    planes = np.empty((bands, rows // binning, columns // binning), np.float32)
    for strip in cube.strips(binning):
        block = cube.read(ALL, strip, slice(planes.shape[2] * binning))
        lines = block.shape[1] // binning
        summed = block[:, : lines * binning].reshape(bands, lines, binning, block.shape[2]).sum(2)
        top = strip.start // binning
        planes[:, top : top + lines] = sum(summed[..., at::binning] for at in range(binning))
    planes /= binning**2
    return planes


def _detail(plane: np.ndarray) -> np.ndarray:
    """The band's texture, with a spread of 1. It is 0 where there is no data."""
    valid = np.isfinite(plane)
    weight = valid.astype(np.float32)
    values = np.where(valid, plane, 0).clip(0)
    values = np.log(values + 0.02 * values.mean() + 1e-20) * weight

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
    # The rim of a gap lies still in every band, and would pull the shift towards zero.
    gaps = cv2.dilate((detail == 0).astype(np.float32), np.ones((9, 9), np.uint8))
    clear = _moved(gaps, shift) < 0.5
    for _ in range(_REFINEMENTS):
        band = _moved(detail, shift)
        own = band[inner].ravel()
        mix = np.tensordot(inverse @ (terms @ own), placed, 1)
        # One Gauss-Newton step on band = mix + step · its slopes.
        slopes = (np.array(np.gradient(mix)) * clear)[inner].reshape(2, -1)
        rest = own - mix[inner].ravel()
        step = (np.linalg.pinv(slopes @ slopes.T) @ (slopes @ rest)).clip(-1, 1)
        shift -= step
        if np.abs(step).max() < _SETTLED:
            break
    return shift, math.sqrt(max(0, 1 - (rest @ rest) / (own @ own + 1e-20))) * own.any()

"""Telling a mask from a photograph, and undoing what JPEG or smoothing did to it."""

from pathlib import Path

import cv2
import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.masks.stored import COLOUR
from napari_skinseg.formats.sources import refusal

MOST_CLASSES = 32


def values_in(pixels: np.ndarray) -> list[float]:
    if pixels.dtype == np.uint8:  # Many times quicker than sorting.
        counts = cv2.calcHist([np.ascontiguousarray(pixels)], [0], None, [256], [0, 256])
        return np.flatnonzero(counts).astype(float).tolist()
    return np.unique(pixels).tolist()


def fills_the_border(region: np.ndarray) -> bool:
    """Whether it lies where the skin around a lesion would, as in a mask that is inverted."""
    border = np.concatenate([region[0], region[-1], region[:, 0], region[:, -1]])
    return bool(border.mean() > 0.5 and region[[0, 0, -1, -1], [0, -1, 0, -1]].sum() >= 3)


def looks_like_mask(pixels: np.ndarray) -> bool:
    """Whether (row, column) or (row, column, colour) pixels are a few flat tones, one of them
    black, or are only small whole numbers."""
    step = max(1, max(pixels.shape[:2]) // 128)
    sample = np.nan_to_num(np.atleast_3d(pixels)[::step, ::step].astype(np.float32))
    colours = sample.reshape(-1, sample.shape[2])
    brightness = colours.max(1)
    top = brightness.max()
    tones = len(np.unique(colours @ np.float64(256) ** np.arange(colours.shape[1])))
    if tones <= MOST_CLASSES // 2 and np.array_equal(colours, np.rint(colours)):
        has_regions = np.mean(pixels[::step, 1:] == pixels[::step, :-1]) > 0.6
        return bool(has_regions and (brightness.min() == 0 or top < MOST_CLASSES))
    # JPEG and smoothing leave other shades, but only along the outline.
    dark = brightness < 0.15 * top
    bright = np.abs(colours - np.median(colours[brightness >= top / 2], 0)).max(1) <= 0.15 * top
    is_full = top == 1 or 240 <= top <= 255
    return bool(is_full and dark.any() and np.mean(dark | bright) > 0.93 and _is_flat(brightness))


def _is_flat(brightness: np.ndarray) -> bool:
    """Whether the bright part has no texture, unlike skin inside a scope's black surround."""
    bright = brightness[brightness >= brightness.max() / 2]
    return bool(np.median(bright) >= 0.94 * brightness.max())


def soft_edged(pixels: np.ndarray, present: list[float]) -> bool:
    """Whether the values between the extremes are only a smoothed outline."""
    if len(present) < 8 or present[-1] >= COLOUR or present[0] != 0:
        return False
    return present[-1] in (1, 255, 65535) and not _has_plateau(pixels / present[-1])


def _has_plateau(tones: np.ndarray) -> bool:
    middling = ((tones > 0.2) & (tones < 0.8)).astype(np.uint8)
    return bool(cv2.erode(middling, np.ones((5, 5), np.uint8), borderValue=0).any())


def one_colour(path: Path, colour: np.ndarray) -> np.ndarray:
    """Restore a blurred or JPEG mask, which must be one colour on black."""
    mask = two_tone(path, colour.max(-1))
    core = colour[cv2.erode(mask, np.ones((5, 5), np.uint8)) > 0]
    if len(core) and np.mean(np.abs(core - np.median(core, 0)).max(1) > 110) > 1e-3:
        raise _too_many_shades(path)
    return mask


def _too_many_shades(path: Path) -> SkinsegError:
    return refusal(
        path,
        "not-a-mask",
        "has too many shades to be a mask of lesion and skin. If it is one, save it as a "
        "PNG with one value for each class.",
    )


def two_tone(path: Path, grey: np.ndarray) -> np.ndarray:
    """Undo the grey that JPEG or smoothing leaves around an outline."""
    if not grey.any():
        return grey
    bright = float(np.median(grey[grey > grey.max() / 2]))
    if 1 < bright < 32 or (bright == 1 and grey.dtype.kind != "f") or _has_plateau(grey / bright):
        raise _too_many_shades(path)
    return (grey > bright / 2).astype(np.uint8) * 255

"""Choosing a network's working resolution from the training masks, and tidying by their habits."""

from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from scipy import ndimage

from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.resizing import Shape, resize_labels, within

CANVAS_PIXELS = 128 * 160
_LESION_WIDTH = 20
_MOST_CANVASES = 12


def choose_framing(
    masks: Iterable[tuple[np.ndarray, bool]], size: int, multiple: int
) -> dict[str, Any]:
    """From each mask and whether it is complete: the working size, the size of a training crop,
    and whether lesions come one to a picture and without holes."""
    shapes, shares, alone, solid = [], [], [], []
    for labels, complete in masks:
        shapes.append(sorted(labels.shape))
        lesion = resize_labels(labels, within(labels.shape, 300_000)) == LESION
        if complete and lesion.any():
            areas = cv2.connectedComponentsWithStats(lesion.astype(np.uint8))[2][1:, 4]
            areas = areas[areas > 0.02 * areas.max()]
            shares.append(np.median(areas) / lesion.size)
            alone.append(len(areas) == 1)
            solid.append(ndimage.binary_fill_holes(lesion).sum() < 1.02 * lesion.sum())
    typical = np.median(shapes, 0)
    needed = np.pi * (_LESION_WIDTH / 2) ** 2 / np.percentile(shares, 25) if shares else 0
    pixels = size**2 or np.clip(needed, CANVAS_PIXELS, _MOST_CANVASES * CANVAS_PIXELS)
    if not size and pixels < 1.4 * CANVAS_PIXELS:
        pixels = CANVAS_PIXELS
    shape = rounded(within(typical, pixels), multiple)
    whole = size or pixels == CANVAS_PIXELS
    return {
        "shape": shape,
        "canvas": shape if whole else rounded(within(shape, CANVAS_PIXELS), multiple),
        "one_lesion": len(alone) >= 5 and bool(np.mean(alone) > 0.95),
        "no_holes": len(solid) >= 5 and bool(np.mean(solid) > 0.95),
    }


def rounded(shape: Sequence[float], multiple: int) -> Shape:
    rows, columns = (max(2, round(side / multiple)) * multiple for side in shape)
    return rows, columns


def tidy(probabilities: np.ndarray, lesion: int, layout: dict[str, Any]) -> np.ndarray:
    """Overrule unsure specks and holes, of kinds that the training masks never have."""
    found = probabilities.argmax(0) == lesion
    chance = probabilities[lesion].copy()
    regions, count = ndimage.label(found)
    if layout["one_lesion"] and count > 1:
        areas = np.bincount(regions.ravel())
        sureness = np.bincount(regions.ravel(), chance.ravel()) / np.maximum(areas, 1)
        areas[0] = 0
        chance[((areas < 0.3 * areas.max()) & (sureness < 0.85))[regions] & found] = 0.3
    if layout["no_holes"]:
        chance[ndimage.binary_fill_holes(found) & ~found] = 0.6
    others = probabilities + 1e-6
    others[lesion] = 0
    tidied = others / others.sum(0) * (1 - chance)
    tidied[lesion] = chance
    return tidied

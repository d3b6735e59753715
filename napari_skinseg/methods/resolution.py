"""Planning the working resolution from the training masks, and post-processing predictions."""

from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from scipy import ndimage

from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.resizing import Shape, resize_labels, within

PATCH_PIXELS = 128 * 160
_LESION_WIDTH = 20
_MAX_PATCHES = 12


def plan_resolution(
    masks: Iterable[tuple[np.ndarray, bool]], size: int, size_multiple: int
) -> dict[str, Any]:
    """Choose the working size and the patch size from each mask and whether it is complete.

    The plan also says whether lesions come one to a picture and without holes. It is stored in
    `ModelCard.layout`, where the patch size has the key "canvas".
    """
    shapes = []
    lesion_fractions = []
    is_single = []
    is_solid = []
    for labels, complete in masks:
        shapes.append(sorted(labels.shape))
        lesion = resize_labels(labels, within(labels.shape, 300_000)) == LESION
        if complete and lesion.any():
            areas = cv2.connectedComponentsWithStats(lesion.astype(np.uint8))[2][1:, 4]
            areas = areas[areas > 0.02 * areas.max()]
            lesion_fractions.append(np.median(areas) / lesion.size)
            is_single.append(len(areas) == 1)
            is_solid.append(ndimage.binary_fill_holes(lesion).sum() < 1.02 * lesion.sum())
    typical = np.median(shapes, 0)
    needed = (
        np.pi * (_LESION_WIDTH / 2) ** 2 / np.percentile(lesion_fractions, 25)
        if lesion_fractions
        else 0
    )
    pixels = size**2 or np.clip(needed, PATCH_PIXELS, _MAX_PATCHES * PATCH_PIXELS)
    if not size and pixels < 1.4 * PATCH_PIXELS:
        pixels = PATCH_PIXELS
    shape = round_shape(within(typical, pixels), size_multiple)
    full_image = size or pixels == PATCH_PIXELS
    return {
        "shape": shape,
        "canvas": shape if full_image else round_shape(within(shape, PATCH_PIXELS), size_multiple),
        "one_lesion": len(is_single) >= 5 and bool(np.mean(is_single) > 0.95),
        "no_holes": len(is_solid) >= 5 and bool(np.mean(is_solid) > 0.95),
    }


def round_shape(shape: Sequence[float], size_multiple: int) -> Shape:
    rows, columns = (max(2, round(side / size_multiple)) * size_multiple for side in shape)
    return rows, columns


def remove_specks_and_holes(
    probabilities: np.ndarray, lesion: int, layout: dict[str, Any]
) -> np.ndarray:
    """Remove low-confidence specks and fill holes, if the training masks have none."""
    predicted = probabilities.argmax(0) == lesion
    lesion_probability = probabilities[lesion].copy()
    regions, count = ndimage.label(predicted)
    if layout["one_lesion"] and count > 1:
        areas = np.bincount(regions.ravel())
        confidence = np.bincount(regions.ravel(), lesion_probability.ravel()) / np.maximum(areas, 1)
        areas[0] = 0
        lesion_probability[
            ((areas < 0.3 * areas.max()) & (confidence < 0.85))[regions] & predicted
        ] = 0.3
    if layout["no_holes"]:
        lesion_probability[ndimage.binary_fill_holes(predicted) & ~predicted] = 0.6
    others = probabilities + 1e-6
    others[lesion] = 0
    result = others / others.sum(0) * (1 - lesion_probability)
    result[lesion] = lesion_probability
    return result

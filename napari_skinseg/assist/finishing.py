"""Last touches to a mask. Each takes uint8 (row, column) labels and gives their lesion's mask."""

import cv2
import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Box, Patch
from napari_skinseg.assist.likeness import likeness
from napari_skinseg.assist.picture import Picture
from napari_skinseg.assist.prompts import GRID
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.regions import (
    filled,
    radius_of,
    signed_distance,
    touching,
    without_specks,
)
from napari_skinseg.imaging.resizing import resize_labels


def snap_border(labels: np.ndarray, picture: Picture) -> np.ndarray:
    """Move each border to halfway between its lesion's spectrum and the skin's, by up to a third
    of the lesion's radius."""
    snapped = np.zeros(labels.shape, np.uint8)
    count, parts, bounds, _ = cv2.connectedComponentsWithStats((labels == LESION).view(np.uint8))
    for number in range(1, count):
        left, top, width, height, _ = bounds[number].tolist()
        box = Box(top, left, height, width).window(starter.settings().zoom, labels.shape)
        region = resize_labels(parts[box.slices] == number, (GRID, GRID))
        depth = signed_distance(region) / (radius_of(region) / 3 + 1)
        lesion_logits = likeness(picture.features(box), region, (depth < 0) & (depth > -2)) - 0.5
        lesion_logits = np.where(
            np.abs(depth) < 1, cv2.GaussianBlur(lesion_logits, (0, 0), 1.2), depth
        )
        Patch.of(box, lesion_logits, filled(touching(lesion_logits > 0, region))).paint(snapped, 1)
    return snapped.view(bool)


def fill_holes(labels: np.ndarray) -> np.ndarray:
    return filled(labels == LESION)


def drop_specks(labels: np.ndarray) -> np.ndarray:
    return without_specks(labels == LESION)

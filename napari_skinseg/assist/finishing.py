"""Last touches to a mask. Each takes uint8 (row, column) labels and gives new ones."""

import cv2
import numpy as np
from skimage.segmentation import morphological_chan_vese

from napari_skinseg.assist.features import Features, blur
from napari_skinseg.assist.outlining import lesion_similarity, refinement_window
from napari_skinseg.assist.regions import filled, parts_of, radius_of, signed_distance
from napari_skinseg.imaging.classes import IGNORE, LESION, SKIN, UNLABELLED
from napari_skinseg.imaging.resizing import resize, resize_labels

_SPECK_SHARE = 0.05


def snap_border(labels: np.ndarray, features: Features) -> np.ndarray:
    """Let an active contour move each lesion's border, by up to a third of its radius."""
    working_mask = resize_labels(labels == LESION, features.shape)
    snapped = np.zeros(features.shape, np.float32)
    for part in parts_of(working_mask):
        window, region = refinement_window(
            features, part, part, np.zeros_like(part), features.usable
        )
        depth = signed_distance(region)
        max_move = radius_of(region) / 3 + 1
        similarity = blur(lesion_similarity(window.values, region, window.usable), 0.8).clip(0, 1)
        similarity[depth > max_move] = 1
        similarity[depth < -max_move] = 0
        contour = morphological_chan_vese(similarity, round(max_move) + 4, region.astype(np.int8))
        snapped = np.maximum(
            snapped, window.paste(blur(contour.astype(np.float32), 0.7), features.shape, 0)
        )
    return _with_lesion(labels, resize(snapped, labels.shape) > 0.5)


def fill_holes(labels: np.ndarray) -> np.ndarray:
    return _with_lesion(labels, filled(labels == LESION))


def drop_specks(labels: np.ndarray) -> np.ndarray:
    """Lesion specks under a twentieth of the largest lesion become skin."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats((labels == LESION).view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0  # Part 0 is all that is not lesion.
    return _with_lesion(labels, (areas > _SPECK_SHARE * areas.max())[parts])


def fill_rest(labels: np.ndarray) -> np.ndarray:
    return np.where(labels == UNLABELLED, np.uint8(SKIN), labels)


def _with_lesion(labels: np.ndarray, lesion: np.ndarray) -> np.ndarray:
    changed = np.where(labels == LESION, np.uint8(SKIN), labels)
    changed[lesion & (labels != IGNORE)] = LESION
    return changed

"""Small operations on boolean masks."""

import math

import cv2
import numpy as np

SPECK_SHARE = 0.05
"""A part of a mask is a speck if it has under this share of the largest part's area."""


def distance_to(mask: np.ndarray) -> np.ndarray:
    """The distance in pixels to the nearest pixel of the mask."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)


def signed_distance(mask: np.ndarray) -> np.ndarray:
    """The distance in pixels to the mask's border: positive inside, negative outside."""
    inside = distance_to(~mask)
    outside = distance_to(mask)
    limit = float(sum(mask.shape))
    return np.where(mask, np.minimum(inside, limit) - 0.5, 0.5 - np.minimum(outside, limit))


def touching(mask: np.ndarray, seeds: np.ndarray | tuple[np.ndarray, ...]) -> np.ndarray:
    """The parts of `mask` that hold a seed. The seeds are a mask, or rows and columns."""
    count, parts = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    kept = np.zeros(count, bool)
    kept[parts[seeds]] = True
    kept[0] = False
    return kept[parts]


def edge_of(shape: tuple[int, ...]) -> np.ndarray:
    edge = np.ones(shape, bool)
    edge[1:-1, 1:-1] = False
    return edge


def filled(mask: np.ndarray) -> np.ndarray:
    return ~touching(~mask, edge_of(mask.shape))


def radius_of(mask: np.ndarray) -> float:
    """The radius of the disc with the same area, and never under one."""
    return max(1.0, math.sqrt(np.count_nonzero(mask) / math.pi))


def without_specks(mask: np.ndarray) -> np.ndarray:
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0  # Part 0 is all that is outside the mask.
    return (areas > SPECK_SHARE * areas.max())[parts]


def nearest_values(values: np.ndarray, known: np.ndarray, otherwise: int) -> np.ndarray:
    """For each pixel, the value of the nearest one that is `known`."""
    if not known.any():
        return np.full_like(values, otherwise)
    _, nearest = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[known][nearest - 1]

"""Small operations on boolean masks."""

import math

import cv2
import numpy as np

_MOST_PARTS = 40


def distance_to(mask: np.ndarray) -> np.ndarray:
    """The distance in pixels to the nearest pixel of the mask."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)


def signed_distance(mask: np.ndarray) -> np.ndarray:
    """The distance in pixels to the mask's border: positive inside, negative outside."""
    inside = distance_to(~mask)
    outside = distance_to(mask)
    limit = float(sum(mask.shape))
    return np.where(mask, np.minimum(inside, limit) - 0.5, 0.5 - np.minimum(outside, limit))


def touching(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The parts of `mask` that hold a seed."""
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


def parts_of(mask: np.ndarray) -> list[np.ndarray]:
    """The mask's largest connected parts, the largest first."""
    count, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    largest = sorted(range(1, count), key=lambda part: -stats[part, cv2.CC_STAT_AREA])
    return [parts == part for part in largest[:_MOST_PARTS]]

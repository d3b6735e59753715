"""Letting a drawn line cling to the picture's edges."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from napari_skinseg.imaging.colour import to_lab

_OFFSETS = np.linspace(-1.25, 1.25, 31)
_MOST_POINTS = 600
# The cost of a step sideways, and of straying as far as is allowed, against a clear edge's 1.
_BEND = 0.25
_STRAY = 0.3


def snap_path_to_edges(
    path: np.ndarray, pictures: Sequence[np.ndarray], size: tuple[int, int], reach: float
) -> np.ndarray:
    """A (row, column) path, moved sideways by up to `reach` on to the strongest change of colour.

    `pictures` are copies of one uint8 picture of `size`, largest first.
    """
    path = path[np.linspace(0, len(path) - 1, min(len(path), _MOST_POINTS)).astype(int)]
    ahead = np.gradient(gaussian_filter1d(path, 4, axis=0, mode="nearest"), axis=0)
    normals = ahead[:, ::-1] * [1, -1] / (np.hypot(*ahead.T)[:, None] + 1e-9)
    across = path[:, None] + reach * _OFFSETS[:, None] * normals[:, None]
    colours = gaussian_filter(to_lab(_sampled(pictures, size, across, reach)), (2, 1.5, 0))
    strength = np.linalg.norm(np.gradient(colours, axis=1), axis=2)
    costs = _STRAY * _OFFSETS**2 - strength / max(np.percentile(strength.max(1), 75), 0.5)
    costs[:, np.abs(_OFFSETS) > 1] = np.inf
    chosen = gaussian_filter1d(_OFFSETS[_cheapest_path(costs)], 1.5, mode="nearest")
    return path + reach * chosen[:, None] * normals


def _sampled(
    pictures: Sequence[np.ndarray], size: tuple[int, int], points: np.ndarray, reach: float
) -> np.ndarray:
    """The colours at the points, from the smallest copy that is fine enough: it has least noise."""
    fine = [each for each in pictures if reach * len(each) / size[0] >= 8]
    picture = fine[-1] if fine else pictures[0]
    places = ((points + 0.5) * picture.shape[:2] / size - 0.5).astype(np.float32)
    return cv2.remap(
        picture, places[..., 1], places[..., 0], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )


def _cheapest_path(costs: np.ndarray) -> np.ndarray:
    """The cheapest path down the rows, as a column for each, by dynamic programming."""
    columns = np.arange(costs.shape[1])
    bends = _BEND * np.abs(columns[:, None] - columns) ** 1.5
    total = costs[0]
    came_from = []
    for row in costs[1:]:
        options = total + bends
        came_from.append(options.argmin(1))
        total = row + options.min(1)
    way = [int(total.argmin())]
    for step in reversed(came_from):
        way.append(step[way[-1]])
    return np.array(way[::-1])

"""Marks and the last outline as the click network reads them, in training and in use."""

import numpy as np

from napari_skinseg.assist.regions import distance_to, signed_distance

SIDE = 192
"""The network sees every window as a square picture with this side."""

GRID = 96
"""The side of its prompts and of its answers."""

PLANES = 8

_MAX_GAP = 24
_ROWS, _COLUMNS = np.indices((GRID, GRID), np.float32)


def prompt_planes(outline: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Encode three boolean (GRID, GRID) masks as float32 (PLANES, GRID, GRID)."""
    depth = signed_distance(outline)
    planes = [np.tanh(depth / 3), np.tanh(depth / 14)]
    for marks, gap in ((inside, -depth), (outside, depth)):
        if not marks.any():
            planes += [np.zeros_like(depth)] * 3
            continue
        distance = distance_to(marks)
        planes += [np.exp(-distance / 1.5), np.exp(-distance / 9), _error_extent(marks, gap)]
    return np.array(planes, np.float32)


def _error_extent(marks: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """A cone around the mark that is furthest on the wrong side, as wide as its error may be."""
    gap = np.where(marks, gap, 0)
    row, column = np.unravel_index(gap.argmax(), gap.shape)
    if gap[row, column] <= 0:
        return np.zeros_like(gap)
    reach = 2 * min(float(gap[row, column]), _MAX_GAP) + 2
    return np.maximum(1 - np.hypot(_ROWS - int(row), _COLUMNS - int(column)) / reach, 0)

"""Marks, the last outline and the spectra's evidence as the decoder reads them."""

import numpy as np

from napari_skinseg.imaging.regions import distance_to, signed_distance

SIDE = 224
"""The encoder sees every window as a square picture with this side."""

GRID = 128
"""The side of the decoder's prompts and of its answers."""

PLANES = 9

_ROWS, _COLUMNS = np.indices((GRID, GRID), np.float32)


def unmarked_prompts(likeness: np.ndarray | None = None) -> np.ndarray:
    """Float32 (PLANES, GRID, GRID) with no marks. `likeness` runs from skin, 0, to lesion, 1."""
    planes = np.zeros((PLANES, GRID, GRID), np.float32)
    if likeness is not None:
        planes[-1] = 2 * likeness.clip(-0.25, 1.25) - 1
    return planes


def marked_prompts(
    outline: np.ndarray, inside: np.ndarray, outside: np.ndarray, likeness: np.ndarray
) -> np.ndarray:
    """The same with the last outline and the marks, which are boolean (GRID, GRID)."""
    planes = unmarked_prompts(likeness)
    depth = signed_distance(outline)
    planes[0] = np.tanh(depth / 4)
    planes[1] = np.tanh(depth / 18)
    for first, marks, gap in ((2, inside, -depth), (5, outside, depth)):
        if marks.any():
            distance = distance_to(marks)
            planes[first] = np.exp(-distance / 2)
            planes[first + 1] = np.exp(-distance / 12)
            planes[first + 2] = _error_extent(marks, gap)
    return planes


def _error_extent(marks: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """A cone around the mark that is furthest on the wrong side, as wide as its error may be."""
    gap = np.where(marks, gap, 0)
    row, column = np.unravel_index(gap.argmax(), gap.shape)
    if gap[row, column] <= 0:
        return np.zeros_like(gap)
    reach = 2 * min(float(gap[row, column]), GRID / 4) + 2
    return np.maximum(1 - np.hypot(_ROWS - int(row), _COLUMNS - int(column)) / reach, 0)

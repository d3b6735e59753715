"""Finding the pieces of a mask that are too small to notice on screen."""

from collections.abc import Iterator

import cv2
import numpy as np

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.editing.tiles import Pixel, Tiles
from napari_skinseg.imaging.classes import IGNORE, outlined_values
from napari_skinseg.workbench.drawing import Viewport

# In pixels of the screen. A disc twice as wide, or a strip this wide, shows by its own outline.
_PLAIN_THICKNESS = 8


class Pieces:
    """The connected pieces of each outlined class and part, and the holes in them.

    They are found in the mask's real pixels, as the screen may show none of a piece's.
    """

    def __init__(self, mask: Annotation) -> None:
        self.mask = mask
        found = [
            piece
            for layer in (mask.labels, mask.parts)
            for value in outlined_values(layer.values - {IGNORE})
            for piece in _pieces_of(layer, value)
        ]
        self._table = np.reshape(found, (-1, 4))

    def specks(self, zoom: float) -> np.ndarray:
        """The row, column and radius of a circle round each piece that is small at that zoom."""
        return self._table[self._table[:, 3] * zoom < _PLAIN_THICKNESS, :3]


def ringed(region: np.ndarray, corner: Pixel, viewport: Viewport) -> np.ndarray:
    """Those pieces of a boolean region that are ringed on screen. It starts at that `corner`."""
    contours, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    shown = (each for each in contours if viewport.holds(each[:, 0, ::-1] + corner))
    thin = [each for each in shown if _thickness(each) < _PLAIN_THICKNESS * viewport.step]
    filled = cv2.drawContours(np.zeros(region.shape, np.uint8), thin, -1, [1], cv2.FILLED)
    return region & filled.view(bool)


def _pieces_of(layer: Tiles, value: int) -> Iterator[tuple[float, float, float, float]]:
    """The row, column, radius and thickness of each."""
    window = layer.bounds(value)
    assert window is not None
    labels = layer.crop(window)
    contours, hierarchy = cv2.findContours(
        (labels == value).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE
    )
    for contour, parent in zip(contours, hierarchy[0, :, 3], strict=True):
        x, y = contour[0, 0]
        # A hole begins to the right of its contour's first point. Hair and glare are no error.
        if parent >= 0 and labels[y, x + 1] == IGNORE:
            continue
        (x, y), radius = cv2.minEnclosingCircle(contour)
        yield y + window[0].start, x + window[1].start, radius + 0.5, _thickness(contour)


def _thickness(contour: np.ndarray) -> float:
    # A contour runs through the middles of pixels, half a pixel inside the true edge.
    return 2 * cv2.contourArea(contour) / max(1, cv2.arcLength(contour, True)) + 0.5

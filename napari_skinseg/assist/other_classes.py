"""Outlining a class other than the lesion, such as an ulcer in it or ink beside it.

The network knows only lesions on skin. So it is shown the room that the class may take as if that
were all the skin there is, and it then outlines the class as it would a lesion.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Box
from napari_skinseg.assist.correcting import Correction
from napari_skinseg.assist.marks import read_marks
from napari_skinseg.assist.picture import Picture
from napari_skinseg.assist.prompts import GRID, SIDE, unmarked_prompts
from napari_skinseg.assist.regions import touching
from napari_skinseg.assist.viewing import MarkViewer
from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.imaging.resizing import Shape

_ZOOM = 1.2


@dataclass(frozen=True, eq=False, kw_only=True)
class _Room(Picture):
    """A `window` of a picture, painted in its usual tone wherever it is not `inside`.

    Boxes count from the window's corner.
    """

    picture: Picture
    window: Box
    inside: np.ndarray

    @classmethod
    def of(cls, picture: Picture, window: Box, room: np.ndarray) -> _Room:
        return cls(picture.digest, None, picture=picture, window=window, inside=room[window.slices])

    def pixels(self, box: Box, shape: Shape = (SIDE, SIDE)) -> np.ndarray:
        return self._painted(self.picture.pixels(self._placed(box), shape), box)

    def features(self, box: Box, grid: Shape = (GRID, GRID)) -> np.ndarray:
        return self._painted(self.picture.features(self._placed(box), grid), box)

    def _placed(self, box: Box) -> Box:
        return replace(box, top=box.top + self.window.top, left=box.left + self.window.left)

    def _painted(self, values: np.ndarray, box: Box) -> np.ndarray:
        inside = box.sample(self.inside, (values.shape[0], values.shape[1]))
        if not inside.any():
            return values
        return np.where(
            inside[..., None], values, np.median(values[inside], 0).astype(values.dtype)
        )


def standing_out(picture: Picture, room: np.ndarray, box: Box, grid: Shape) -> np.ndarray:
    """How far each cell of a grid over a box stands out from a boolean `room`, from -1 to 1."""
    window = box.window(_ZOOM, picture.shape)
    pixels = _Room.of(picture, window, room).pixels(Box.whole(window.shape))
    logits, _ = starter.network().answer(pixels, unmarked_prompts())
    return window.project(np.tanh(logits[-1] / 4), box, grid)


def clicked_region(
    picture: Picture,
    region: np.ndarray,
    room: np.ndarray,
    clicks: Sequence[tuple[tuple[int, int], bool]],
) -> np.ndarray:
    """A boolean `region` in agreement with clicks, each a (row, column) and whether it is inside.

    It stays within the `room`.
    """
    clicks = [(pixel, inside) for pixel, inside in clicks if room[pixel]]
    if not clicks:
        return region
    points = np.array([pixel for pixel, _ in clicks])
    order = np.array([inside for _, inside in clicks])
    window = picture.whole.around(touching(room, tuple(points.T))).window(_ZOOM, picture.shape)
    points -= window.corners[0]
    marks = read_marks(window.shape, None, points[order], points[~order], order.tolist())
    shown = _Room.of(picture, window, room)
    viewer = MarkViewer(
        shown, lru_cache(8)(shown.features), [starter.network()], starter.settings().marks
    )
    labels = np.where(region[window.slices], np.uint8(LESION), np.uint8(SKIN))
    Correction(viewer, [], labels, marks).apply({})
    marks.impose(labels)
    region = region.copy()
    region[window.slices] = (labels == LESION) & shown.inside
    return region

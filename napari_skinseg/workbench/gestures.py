"""What one press, drag and release of the mouse does to the case that it began in."""

from collections.abc import Callable, Sequence
from typing import Protocol

import cv2
import numpy as np

from napari_skinseg.assist.edges import snap_path_to_edges
from napari_skinseg.editing import borders, commands, footprints
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.workbench.case_session import CaseSession
from napari_skinseg.workbench.drawing import Viewport
from napari_skinseg.workbench.suggestions import without_suggested_specks

# In pixels of the screen, so that the tools feel the same at any zoom.
_GRAB_PIXELS = 40
_SMOOTHING_PIXELS = 2.5
_JOIN_PIXELS = 16
_CLING_PIXELS = 12
CLICK_PIXELS = 4

# A drag that is at most this much longer than the way from its start to its end is a diagonal.
_STRAIGHT = 1.25


class Gesture(Protocol):
    """Points are (row, column) in the picture."""

    def move(self, point: np.ndarray) -> np.ndarray | None:
        """Returns the line to show meanwhile, if any."""

    def finish(self) -> None: ...

    def cancel(self) -> None: ...


class Painting:
    """The brush, or the eraser if it `erases`."""

    def __init__(
        self, case: CaseSession, point: np.ndarray, width: float, value: int, erases: bool
    ) -> None:
        self._case = case
        self._last = point
        self._width = width
        self._value = value
        self._command = commands.Erase if erases else commands.Stroke
        # The gesture's name for the document, which must not hold on to the gesture itself.
        self._name = object()
        state = case.state
        dab = footprints.brush(case.cube.size, point[None], width)
        # Off a stroke, the eraser works on the suggested outline, which is what the user sees.
        if erases and state.suggestion and not state.annotation.hand_drawn(dab).any():
            case.apply(commands.Accept(), self._name)
        self.move(point)

    def move(self, point: np.ndarray) -> None:
        path = np.array([self._last, point])
        self._last = point
        footprint = footprints.brush(self._case.cube.size, path, self._width)
        self._case.apply(self._command(footprint, self._value), self._name)

    def finish(self) -> None:
        self._case.end_stroke()

    cancel = finish


class BorderDrag:
    def __init__(
        self, case: CaseSession, value: int, border: borders.Border, held: int, reach: float
    ) -> None:
        self._case = case
        self._value = value
        self._border = border
        self._held = held
        self._reach = reach
        self._labels = case.state.on_screen.joined
        self._points: np.ndarray | None = None

    @classmethod
    def near(
        cls, case: CaseSession, value: int, point: np.ndarray, reach: float, zoom: float
    ) -> BorderDrag | None:
        if found := borders.borders_of(case.state.chosen(value).as_lesion(case.state.on_screen)):
            border, held, gap = borders.nearest(found, point)
            if gap * zoom <= _GRAB_PIXELS:
                return cls(case, value, border, held, reach)
        return None

    def move(self, point: np.ndarray) -> np.ndarray:
        self._points = borders.dragged(self._border, self._held, point, self._reach)
        return self._points[:: 1 + len(self._points) // 1500]

    def finish(self) -> None:
        # A suggestion that arrived during the drag has another border than the one that was held.
        if self._points is not None and self._case.state.on_screen.joined is self._labels:
            change = borders.moved(self._labels.shape, self._border, self._points)
            self._case.apply(commands.Reshape(*change, self._value))

    def cancel(self) -> None:
        """Nothing has changed yet."""


class Lasso:
    def __init__(
        self, case: CaseSession, value: int, point: np.ndarray, viewport: Viewport, cling: bool
    ) -> None:
        self._case = case
        self._value = value
        self._path = [point]
        self._viewport = viewport
        self._cling = cling

    def move(self, point: np.ndarray) -> np.ndarray:
        self._path.append(point)
        return np.array(self._path)

    def finish(self) -> None:
        case = self._case
        pictures = case.cube.pictures if self._cling else []
        labels = case.state.chosen(self._value).as_lesion(case.state.on_screen)
        change = lasso_change(labels, np.array(self._path), 1 / self._viewport.step, pictures)
        dropped = 0
        if self._value == LESION:
            change, dropped = without_suggested_specks(case.state, change, self._viewport)
        case.apply(commands.Reshape(*change, self._value))
        if dropped:
            case.said.emit(
                f"The lasso also dropped {pluralise(dropped, 'ringed speck')}. To keep one, undo"
                " and click it first."
            )

    def cancel(self) -> None:
        """Nothing has changed yet."""


def lasso_change(
    labels: Tiles, drawn: np.ndarray, zoom: float, pictures: Sequence[np.ndarray] = ()
) -> borders.BorderChange:
    """What a line drawn at that zoom changes. It clings to the edges in any `pictures`."""
    path = borders.steadied(drawn, _SMOOTHING_PIXELS / zoom)
    if pictures:
        path = snap_path_to_edges(path, pictures, labels.shape, _CLING_PIXELS / zoom)
    return borders.lassoed(labels, borders.borders_of(labels), path, _JOIN_PIXELS / zoom)


class Measuring:
    """A line or a rectangle. `then` gets its two ends."""

    def __init__(self, point: np.ndarray, shape: str, then: Callable[[np.ndarray], object]) -> None:
        self._ends = np.array([point, point])
        self._shape = shape
        self._then = then

    def move(self, point: np.ndarray) -> np.ndarray:
        self._ends[1] = point
        return self._ends if self._shape == "line" else _rectangle(self._ends)

    def finish(self) -> None:
        self._then(self._ends)

    def cancel(self) -> None:
        """Nothing has changed yet."""


class RegionDrag:
    """A click, a line round a region, or a rectangle's diagonal. `then` gets the corners."""

    def __init__(
        self, point: np.ndarray, zoom: float, then: Callable[[np.ndarray], object]
    ) -> None:
        self._path = [point]
        self._zoom = zoom
        self._then = then

    def move(self, point: np.ndarray) -> np.ndarray:
        self._path.append(point)
        corners = self._corners()
        return np.vstack([corners, corners[:1]])

    def finish(self) -> None:
        self._then(self._corners())

    def cancel(self) -> None:
        """Nothing has changed yet."""

    def _corners(self) -> np.ndarray:
        path = np.array(self._path, np.float32)
        reach = np.ptp(path, axis=0)
        if reach.max() * self._zoom <= CLICK_PIXELS:
            return path[:1]
        if np.hypot(*np.diff(path, axis=0).T).sum() < _STRAIGHT * np.hypot(*(path[-1] - path[0])):
            return _rectangle(path[[0, -1]])[:4]
        return cv2.approxPolyDP(path, 0.5 / self._zoom, closed=False).reshape(-1, 2)


def _rectangle(ends: np.ndarray) -> np.ndarray:
    return np.column_stack([ends[[0, 0, 1, 1, 0], 0], ends[[0, 1, 1, 0, 0], 1]])

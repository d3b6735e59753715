"""The chosen tool, and passing the mouse on to it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
from napari.components import ViewerModel
from psygnal import Signal

from napari_skinseg.editing import commands, footprints
from napari_skinseg.editing.tiles import Pixel
from napari_skinseg.errors import NoStudyError, SkinsegError
from napari_skinseg.imaging.classes import IGNORE, LESION, outlined_with
from napari_skinseg.workbench import gestures
from napari_skinseg.workbench.case_session import UNASSISTED, CaseSession
from napari_skinseg.workbench.cube_session import CubeSession
from napari_skinseg.workbench.layers import Layers, viewport_of

CLICK = "Click"
BORDER = "Border"
LASSO = "Lasso"
BRUSH = "Brush"
ERASE = "Erase"
FILL = "Fill"
POLYGON = "Polygon"
SPECTRUM = "Spectrum"
PAINTING = (BRUSH, FILL, POLYGON)

SMALLEST_SIZE = 2
LARGEST_SIZE = 240


class Tools:
    """`sizes` holds the width of the brush, the eraser and the border's reach, in screen pixels.

    `sketched` carries the line that is being drawn, `hovered` a pixel, and `picked` the
    corners of a region, or one pixel in a list.
    """

    changed = Signal()
    sketched = Signal(object)
    picked = Signal(object)
    hovered = Signal(object)
    refused = Signal(object)

    def __init__(self, viewer: ViewerModel, layers: Layers) -> None:
        self._viewer = viewer
        self._layers = layers
        self._cube: CubeSession | None = None
        self._case: CaseSession | None = None
        self._chosen: str | None = None
        self._is_spectrum_borrowed = False
        self._gesture: gestures.Gesture | None = None
        self._corners: list[np.ndarray] = []
        self._measuring: tuple[str, Callable[[np.ndarray], object]] | None = None
        self.label = LESION
        self.sizes = {BRUSH: 14, ERASE: 24, BORDER: 140}
        self.cling = False
        self.panning = False
        self._napari_double_clicks = list(viewer.mouse_double_click_callbacks)
        viewer.mouse_double_click_callbacks[:] = [self._double_click]
        viewer.mouse_move_callbacks.append(self._hover)

    @property
    def tool(self) -> str:
        """The user's choice if it can work here, else the one that suits the case."""
        if self._case is None or self._cube is None:
            return SPECTRUM
        shown = self._case.state.shown
        photograph = self._cube.cube.scale == "photograph"
        outlined = self.outlined in shown.labels.values | shown.parts.values
        usable = {BORDER: outlined, SPECTRUM: not photograph, CLICK: self._case.assisted}
        if self._wanted is not None and usable.get(self._wanted, True):
            return self._wanted
        if self._wanted is None and shown.approved and self.outlined == LESION:
            return BORDER if photograph else SPECTRUM
        if self._case.assisted:
            return CLICK
        return BORDER if outlined else LASSO

    @property
    def outlined(self) -> int:
        """The class that is clicked, reshaped or erased."""
        return outlined_with(self.label)

    @property
    def active_class(self) -> int | None:
        """The class that the present tool works on."""
        if self.tool == SPECTRUM:
            return None
        return self.label if self.tool in PAINTING else self.outlined

    @property
    def draws_regions(self) -> bool:
        """Whether a drag takes a region. It pans if the user has not asked for Spectrum."""
        cube = self._cube
        return self._wanted == SPECTRUM and cube is not None and cube.cube.scale != "photograph"

    @property
    def _wanted(self) -> str | None:
        return SPECTRUM if self._is_spectrum_borrowed else self._chosen

    def borrow_spectrum(self, borrowed: bool) -> None:
        """Take the Spectrum tool for a while, or go back to the one before it."""
        self._is_spectrum_borrowed = borrowed
        self.cancel()
        self.changed.emit()

    def attach(self, cube: CubeSession | None, case: CaseSession | None) -> None:
        """Turn to another case. Any gesture that is under way ends first."""
        self.cancel()
        self._cube = cube
        self._case = case
        if case is not None:
            case.replaced.connect(self.cancel, unique=True)
        if self._chosen == ERASE:
            self._chosen = None
        if case is not None and not case.state.annotation.is_complete and self.tool not in PAINTING:
            self.label = LESION  # A new case's first click or lasso is for its lesion.
        self.changed.emit()

    def use(self, tool: str) -> None:
        if self._case is None and tool != SPECTRUM:
            raise NoStudyError
        if tool == CLICK and self._case is not None and not self._case.assisted:
            raise SkinsegError(UNASSISTED)
        if tool == SPECTRUM and self._cube and self._cube.cube.scale == "photograph":
            raise SkinsegError("A photograph has no spectrum.")
        self.cancel()
        self._chosen = tool
        self._is_spectrum_borrowed = False
        self.changed.emit()

    def choose_class(self, value: int) -> None:
        if self._case is not None and value not in (*self._case.state.classes, IGNORE):
            raise SkinsegError("This study has no such class. Add one with the + button.")
        # Every tool can draw an added class, so turning to one or back from one keeps the tool.
        is_turning = outlined_with(value) == value and {value, self.outlined} != {LESION}
        self.label = value
        if self._chosen == BORDER and self.tool != BORDER:
            self._chosen = None  # Or it would take over from Click once there is an outline.
        if self.tool == SPECTRUM or not (is_turning or self.tool in PAINTING):
            self.use(BRUSH)
        self.changed.emit()

    def set_size(self, size: float) -> None:
        if self.tool in self.sizes:
            self.sizes[self.tool] = round(min(max(size, SMALLEST_SIZE), LARGEST_SIZE))
            self.changed.emit()

    def resize(self, steps: int) -> None:
        self.set_size(self.sizes.get(self.tool, 0) * 1.2**steps + steps / 2)

    def measure(self, shape: str, then: Callable[[np.ndarray], object]) -> None:
        """Let the next drag be one "line" or "rectangle". `then` gets its (row, column) ends."""
        self.cancel()
        self._measuring = shape, then

    def end_drag(self) -> None:
        """Keep what has been painted so far, and drop a line that is being drawn."""
        gesture = self._gesture
        self._gesture = None
        if gesture is not None:
            gesture.cancel()
            self.sketched.emit(None)

    def cancel(self) -> None:
        self.end_drag()
        if self._corners:
            self.sketched.emit(None)
        self._corners = []
        self._measuring = None

    def close_polygon(self) -> None:
        corners = np.array(self._corners)
        if self._case is not None and len(corners) > 2:
            self.cancel()
            footprint = footprints.polygon(self._case.cube.size, corners)
            self._case.apply(commands.Stroke(footprint, self.label))

    def edits(self, event: Any) -> bool:
        """Whether a press could change the mask."""
        return self.tool != SPECTRUM and self._point(event) is not None and self._has_the_mouse()

    def press(self, event: Any) -> Iterator[None]:
        """One of napari's drag callbacks. A drag that no tool takes pans the picture."""
        cube = self._cube
        start = np.array(event.pos)
        point = self._point(event)
        plain = event.button == 1 and not event.modifiers
        if point is None or not self._has_the_mouse():
            return
        with self._refusals():
            if plain and (gesture := self._begin(point)) is not None:
                yield from self._drag(gesture, event)
                return
            yield
            while event.type == "mouse_move":
                if np.abs(event.pos - start).max() > gestures.CLICK_PIXELS:
                    return
                yield
            if cube is self._cube and (pixel := self._pixel(point)) is not None:
                self._click(pixel, plain)

    def _double_click(self, viewer: ViewerModel, event: Any) -> None:
        """napari zooms on a double click, which two quick clicks of a tool must not do."""
        if self._case is None:
            for callback in self._napari_double_clicks:
                callback(viewer, event)
        elif self.tool == POLYGON:
            self.close_polygon()

    def _hover(self, viewer: ViewerModel, event: Any) -> None:
        point = self._point(event)
        self.hovered.emit(None if point is None else self._pixel(point))
        if self._corners and point is not None:
            self.sketched.emit(np.array([*self._corners, point, self._corners[0]]))

    def _begin(self, point: np.ndarray) -> gestures.Gesture | None:
        case = self._case
        tool = self.tool
        zoom = self._viewer.scene.camera.zoom
        if self._measuring is not None:
            shape, then = self._measuring
            self._measuring = None
            return gestures.Measuring(point, shape, then)
        if case is None or tool == SPECTRUM:
            return gestures.RegionDrag(point, zoom, self._pick) if self.draws_regions else None
        if tool in (BRUSH, ERASE):
            value = self.label if tool == BRUSH else self.outlined
            return gestures.Painting(case, point, self.sizes[tool] / zoom, value, tool == ERASE)
        if tool == BORDER:
            return gestures.BorderDrag.near(
                case, self.outlined, point, self.sizes[tool] / 2 / zoom, zoom
            )
        if tool == LASSO:
            viewport = viewport_of(self._viewer, case.cube.size)
            return gestures.Lasso(case, self.outlined, point, viewport, self.cling)
        return None

    def _drag(self, gesture: gestures.Gesture, event: Any) -> Iterator[None]:
        camera = self._viewer.scene.camera
        self._gesture = gesture
        camera.mouse_pan = False
        try:
            yield
            is_moving = event.type == "mouse_move"
            # The release counts as a move too, since a busy napari drops the last ones.
            while is_moving:
                point = self._point(event) if self._gesture is gesture else None
                if point is not None and (line := gesture.move(point)) is not None:
                    self.sketched.emit(line)
                if is_moving := event.type == "mouse_move":
                    yield
            if self._gesture is gesture:
                gesture.finish()
        finally:
            camera.mouse_pan = True
            if self._gesture is gesture:
                self.cancel()

    def _click(self, pixel: Pixel, plain: bool) -> None:
        case = self._case
        tool = self.tool
        if case is None or tool == SPECTRUM:
            if plain:
                self.picked.emit([pixel])
        elif tool == CLICK:
            case.apply(commands.AddClick(pixel, plain, self.outlined))
        elif tool == FILL and plain:
            shown = case.state.on_screen
            labels = shown.joined if self.label in case.state.parts else shown.labels
            case.apply(commands.Stroke(footprints.region(labels, pixel), self.label))
        elif tool == POLYGON and plain:
            self._corners.append(np.array(pixel, float))
            self.sketched.emit(np.array(self._corners))

    def _pick(self, corners: np.ndarray) -> None:
        """A region is cut to the picture, and one that misses it is no region."""
        assert self._cube is not None
        pixels = np.floor(corners + 0.5).astype(int)
        last = np.subtract(self._cube.size, 1)
        if (pixels.max(0) >= 0).all() and (pixels.min(0) <= last).all():
            inside = map(tuple, pixels.clip(0, last).tolist())
            self.picked.emit([corner for corner, _ in groupby(inside)])

    def _has_the_mouse(self) -> bool:
        """False while the user pans, or draws in a layer of their own."""
        active = self._viewer.layers.selection.active
        return not self.panning and (active is None or active.mode == "pan_zoom")

    def _point(self, event: Any) -> np.ndarray | None:
        shown = self._cube is not None and self._layers.face_on
        return np.array(event.position[-2:], float) if shown else None

    def _pixel(self, point: np.ndarray) -> Pixel | None:
        assert self._cube is not None
        row, column = np.floor(point + 0.5).astype(int).tolist()
        rows, columns = self._cube.size
        return (row, column) if 0 <= row < rows and 0 <= column < columns else None

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except SkinsegError as refusal:
            self.refused.emit(refusal)

"""What the mouse does on the canvas."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Shapes
from psygnal import Signal

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.workbench.background import Background
from napari_skinseg.workbench.labelling import Labelling
from napari_skinseg.workbench.layers import Layers
from napari_skinseg.workbench.scene import Scene
from napari_skinseg.workbench.spectra import Spectra

SPECTRUM, CLICK, BRUSH = "Spectrum", "Click", "Brush"
MODES = {
    SPECTRUM: "pan_zoom",
    CLICK: "pan_zoom",
    BRUSH: "paint",
    "Fill": "fill",
    "Polygon": "polygon",
    "Erase": "erase",
}

_DRAG_PIXELS = 4


class Tools:
    """Painting is napari's own. A click counts only while nothing can paint, so picking never
    paints."""

    changed = Signal()

    def __init__(
        self,
        viewer: ViewerModel,
        layers: Layers,
        scene: Scene,
        spectra: Spectra,
        labelling: Labelling,
        background: Background,
    ) -> None:
        self._viewer = viewer
        self._layers = layers
        self._scene = scene
        self._spectra = spectra
        self._labelling, self._background = labelling, background
        self._pointer = SPECTRUM
        self._watched: Any = None
        self._drawing: Shapes | None = None
        scene.opened.connect(self._stop_drawing)
        labelling.changed.connect(self._watch_mask)

    @property
    def tool(self) -> str:
        layer = self._layers.get("mask")
        mode = "pan_zoom" if layer is None else str(layer.mode)
        return (
            self._pointer
            if mode == "pan_zoom"
            else next((name for name in MODES if MODES[name] == mode), "")
        )

    @property
    def label(self) -> int:
        layer = self._layers.get("mask")
        return LESION if layer is None else int(layer.selected_label)

    def use(self, tool: str) -> None:
        self._stop_drawing()
        if tool != SPECTRUM or self._labelling.editor is not None:
            layer = self._labelling.mask_layer()
            self._watch_mask()
            self._viewer.layers.selection.active = layer
            layer.visible, layer.mode = True, MODES[tool]
        if MODES[tool] == "pan_zoom":
            self._pointer = tool
        self.changed.emit()

    def choose_class(self, value: int) -> None:
        self._labelling.mask_layer().selected_label = value
        self.use(self.tool if self.tool in ("Fill", "Polygon") else BRUSH)

    def draw(self, shape: str, then: Callable[[np.ndarray], object]) -> None:
        """Let the user drag one "line" or "rectangle"; `then` gets its (row, column) corners."""
        if self._scene.cube is None:
            raise SkinsegError("Open a case first.")
        self._stop_drawing()
        layer: Shapes = self._viewer.add_shapes(
            name=f"draw a {shape}", ndim=2, edge_color="yellow", face_color="transparent"
        )

        self._drawing = layer

        def finish() -> None:
            if self._drawing is not None and layer is self._drawing and len(layer.data):
                corners = np.array(layer.data[0])
                self.use(SPECTRUM)
                then(corners)

        def changed(event: Any) -> None:
            if event.action == "added":
                self._background.post(finish)

        layer.events.data.connect(changed)
        layer.mode = f"add_{shape}"

    def press(self, event: Any) -> Iterator[None]:
        start = np.array(event.pos)
        modifiers = set(event.modifiers)
        button = event.button
        active = self._viewer.layers.selection.active
        pixel = (
            self._scene.pixel_at(event.position)
            if active is None or active.mode == "pan_zoom"
            else None
        )
        yield
        while event.type == "mouse_move":
            pixel = pixel if np.abs(event.pos - start).max() <= _DRAG_PIXELS else None
            yield
        if pixel is not None:
            self._background.post(
                self._clicked, self._scene.cube, pixel, button == 1 and not modifiers
            )

    def move(self, event: Any) -> None:
        self._spectra.hover(self._scene.pixel_at(event.position))

    def _clicked(self, cube: object, pixel: tuple[int, int], plain: bool) -> None:
        if cube is not self._scene.cube:
            return
        if self._pointer == CLICK and self._labelling.editor is not None:
            self._labelling.click(pixel, inside=plain)
        elif plain:
            self._spectra.pick(pixel)

    def _stop_drawing(self) -> None:
        layer, self._drawing = self._drawing, None
        if layer is not None and layer in self._viewer.layers:
            self._viewer.layers.remove(layer)

    def _watch_mask(self) -> None:
        layer = self._layers.get("mask")
        if layer is not None and layer is not self._watched:
            self._watched = layer
            layer.events.mode.connect(self._announce)
            layer.events.selected_label.connect(self._announce)
            self.changed.emit()

    def _announce(self, event: Any) -> None:
        self.changed.emit()

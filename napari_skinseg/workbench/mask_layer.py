"""The labels layer that napari paints in, kept in step with a `MaskEditor`."""

from collections.abc import Callable
from typing import Any

from napari.layers import Labels

from napari_skinseg.formats.masks import Mask
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.workbench.layer_data import MASK_KEY
from napari_skinseg.workbench.layers import Layers, class_colours
from napari_skinseg.workbench.mask_editor import MaskEditor


class MaskLayer:
    """`undo` and `redo` take the place of the layer's own."""

    def __init__(self, layers: Layers, undo: Callable[[], None], redo: Callable[[], None]) -> None:
        self._layers, self._undo, self._redo = layers, undo, redo
        self.editor: MaskEditor | None = None
        self._wired: Labels | None = None
        self._mode = "pan_zoom"
        self._edit_is_coming = self._may_hold_corners = False

    def show(self, editor: MaskEditor, classes: dict[int, str]) -> Labels:
        self.editor = editor
        first = {} if self._layers.get("mask") else {"opacity": 0.35}
        metadata = {MASK_KEY: lambda: Mask(editor.canvas, editor.annotation.lesion_only, classes)}
        layer = self._layers.labels(
            "mask", "labels", editor.canvas, class_colours(classes), metadata=metadata, **first
        )
        if layer is not self._wired:
            self._wire(layer)
        return layer

    def close(self) -> None:
        self.absorb()
        self.editor = None
        if self._may_hold_corners:
            # An unfinished polygon stays with its layer, and napari has no public way to drop it.
            self._may_hold_corners = False
            self._layers.remove("mask")

    def absorb(self, finished: bool = True) -> None:
        layer, editor = self._layers.get("mask"), self.editor
        if editor is None:
            return
        if layer is not None and layer.data is not editor.canvas:
            if layer.data.shape == editor.canvas.shape:
                editor.canvas[:] = layer.data
            layer.data = editor.canvas
        editor.absorb(finished)

    def _wire(self, layer: Labels) -> None:
        before, self._wired = self._wired, layer
        layer.undo, layer.redo = self._undo, self._redo
        layer.events.mode.connect(self._note_mode)
        layer.selected_label = LESION
        layer.brush_size = max(2, min(layer.data.shape) // 40)
        if before is not None and self._mode == "polygon":
            layer.selected_label, layer.mode = before.selected_label, self._mode
        layer.events.paint.connect(self._painted)
        layer.events.labels_update.connect(self._redrawn)
        layer.events.set_data.connect(self._redrawn)

    def _note_mode(self, event: Any) -> None:
        if self.editor is not None:
            self._mode = str(event.mode)
            self._may_hold_corners |= self._mode == "polygon"

    def _painted(self, event: Any) -> None:
        """napari announces a mouse stroke after making it, but other edits just before."""
        self._edit_is_coming = self.editor is not None and not self.editor.has_stroke()
        self.absorb()

    def _redrawn(self, event: Any) -> None:
        if self._edit_is_coming:
            self._edit_is_coming = False
            self.absorb()

"""The workbench's layers, by role. They only show things: none of them can be edited."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.colormaps import DirectLabelColormap

from napari_skinseg.workbench.drawing import Viewport

ROLES = (
    "bands",
    "colour",
    "view",
    "other colour",
    "heat",
    "labels",
    "other outlines",
    "outlines",
)
"""From the bottom up."""

_PICTURES = ("bands", "colour", "view")
_FAINT = 0.5


class Layers:
    """Layers are kept and refilled, as making a new one takes napari longer than reading a cube.

    The user may rename, hide, move or delete any of them.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._layers: dict[str, Layer] = {}
        self._names: dict[str, str] = {}

    def get(self, role: str) -> Layer | None:
        layer = self._layers.get(role)
        return layer if layer is not None and layer in self._viewer.layers else None

    def owns(self, layer: Layer) -> bool:
        return any(layer == own for own in self._layers.values())

    @property
    def face_on(self) -> bool:
        """Whether rows and columns are what the canvas shows."""
        dims = self._viewer.dims
        flat = set(dims.displayed) == {dims.ndim - 2, dims.ndim - 1}
        return flat and not self._viewer.canvas.grid.enabled

    def show_mask_clearly(self) -> bool:
        """Whether a picture shows, with the outlines on it and no other layer over either."""
        shown = [each for each in self._viewer.layers if each.visible and each.opacity > 0]
        pictures = [each for role in _PICTURES if (each := self.get(role)) in shown]
        outlines = self.get("outlines")
        if not (self.face_on and pictures and outlines in shown):
            return False
        above = shown[max(map(shown.index, pictures)) :]
        covers = [each for each in above if isinstance(each, Image | Labels)]
        clear = outlines is not None and outlines.opacity >= _FAINT
        clear &= all(
            each.blending.startswith("translucent") for each in [outlines, *pictures] if each
        )
        return clear and covers[-1] is outlines and all(map(self.owns, covers))

    def put_in_order(self) -> None:
        """Bring ours to the top of the stack, in order and opaque, and look at them face on."""
        stack = self._viewer.layers
        dims = self._viewer.dims
        ours = [layer for role in ROLES if (layer := self.get(role)) is not None]
        if ours != list(stack)[len(stack) - len(ours) :]:
            for layer in ours:
                stack.move(stack.index(layer), len(stack))
        for role in (*_PICTURES, "outlines"):
            if (layer := self.get(role)) is not None:
                if layer.opacity < _FAINT:
                    layer.opacity = 1
                if not layer.blending.startswith("translucent"):
                    layer.blending = "translucent"
        if not self.face_on:
            self._viewer.canvas.grid.enabled = False
            dims.ndisplay = 2
            dims.order = tuple(range(dims.ndim))

    def image(self, role: str, name: str, data: Any, **settings: Any) -> Image:
        """`data` is a list for a pyramid. `settings` must say whether it is `rgb`."""
        kind = {"rgb": settings.pop("rgb"), "multiscale": isinstance(data, list)}
        old = self.get(role)
        if old is not None and (old.rgb, old.multiscale) != tuple(kind.values()):
            self.remove(role)
        elif old is not None and "contrast_limits" in settings:
            old.contrast_limits_range = settings["contrast_limits"]
        return self._fill(role, name, data, settings, lambda: Image(data, **kind, **settings))

    def labels(self, data: Any, colours: Mapping[int, str], metadata: dict[str, Any]) -> Labels:
        """The mask itself, for napari's Save and for other plugins. It starts hidden."""
        clear = dict.fromkeys([None, 0], "transparent")
        settings = {"colormap": DirectLabelColormap(color_dict=clear | dict(colours))}
        return self._fill(
            "labels",
            "labels",
            data,
            settings | {"metadata": metadata},
            lambda: Labels(data, visible=False, opacity=0.35, metadata=metadata, **settings),
        )

    def remove(self, *roles: str) -> None:
        for role in roles:
            if (layer := self.get(role)) is not None:
                self._viewer.layers.remove(layer)
            self._layers.pop(role, None)

    def show(self, role: str, visible: bool) -> None:
        if (layer := self.get(role)) is not None and layer.visible != visible:
            layer.visible = visible

    def _fill(
        self, role: str, name: str, data: Any, settings: dict[str, Any], make: Callable[[], Layer]
    ) -> Layer:
        layer = self.get(role)
        if layer is None:
            layer = self._layers[role] = make()
            layer.name = self._names[role] = name
            self._insert(role, layer)
            return layer
        resized = np.shape(layer.data[0] if layer.multiscale else layer.data) != np.shape(
            data[0] if layer.multiscale else data
        )
        layer.data = data
        if resized and not layer.visible:
            # A hidden layer keeps its old extent, and the slider its range, until it is scaled.
            layer.scale = layer.scale
        for setting, value in settings.items():
            if setting not in ("scale", "translate") or np.any(getattr(layer, setting) != value):
                setattr(layer, setting, value)
        if self._names[role] != name:
            layer.name = self._names[role] = name
        return layer

    def _insert(self, role: str, layer: Layer) -> None:
        stack = self._viewer.layers
        selected = set(self._viewer.layers.selection)
        above = [
            stack.index(other)
            for later in ROLES[ROLES.index(role) + 1 :]
            if (other := self.get(later)) is not None
        ]
        camera = self._viewer.scene.camera
        view = camera.center, camera.zoom
        # napari sets these before its layer list has the new row, and Qt warns of an invalid range.
        with ExitStack() as blockers:
            for each in (*stack, layer):
                blockers.enter_context(each.events.scale_factor.blocker())
            stack.insert(min(above, default=len(stack)), layer)
        if len(stack) == 1:  # napari fits the view to its first layer, however small.
            camera.center, camera.zoom = view
        # A selected layer would take keys for napari's own tools, and advertise them.
        stack.selection = selected
        for name in ("editable", "help", "affine", "rotate", "shear"):
            getattr(layer.events, name).connect(_lock)
        _lock(layer)


def _lock(event: Any) -> None:
    """Keep a layer from being painted on or moved. napari unlocks it whenever it is refilled."""
    layer = event if isinstance(event, Layer) else event.source
    layer.editable = False
    layer.help = ""
    if not np.allclose(layer.affine.affine_matrix, np.eye(layer.ndim + 1)):
        layer.affine = np.eye(layer.ndim + 1)
    if not np.allclose(layer.rotate, np.eye(layer.ndim)):
        layer.rotate = np.eye(layer.ndim)
    if not np.allclose(layer.shear, 0):
        layer.shear = np.zeros_like(layer.shear)


def viewport_of(viewer: ViewerModel, size: tuple[int, int], shift: Any = 0) -> Viewport:
    """The part of a picture of that size that is on screen."""
    camera = viewer.scene.camera
    order = np.argsort(viewer.dims.displayed[-2:])
    centre = np.array(camera.center[-2:])[order] - shift
    return Viewport.of(size, centre, camera.zoom, np.array(viewer.canvas.size)[order])


def stretched_over(size: tuple[int, ...], shape: tuple[int, ...], shift: Any = 0) -> dict[str, Any]:
    """The settings that lay an image of `shape` over a picture of `size`."""
    zoom = np.divide(size, shape[:2])
    return {"scale": zoom, "translate": (zoom - 1) / 2 + shift}

"""The workbench's layers, by role. The user may rename, hide or delete any of them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Points
from napari.utils.colormaps import DirectLabelColormap

from napari_skinseg.imaging.classes import IGNORE, class_colour

ROLES = (
    "bands",
    "colour",
    "view",
    "other colour",
    "heat",
    "errors",
    "other model",
    "prediction",
    "proposal",
    "mask",
    "earlier",
    "marks",
    "picks",
)
"""From the bottom up."""


class Layers:
    """Layers are kept and refilled, as making a new one takes napari longer than reading a cube."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._layers: dict[str, Layer] = {}
        self._names: dict[str, str] = {}
        self._palettes: dict[str, Mapping[int, str]] = {}
        self.size = (1, 1)

    def get(self, role: str) -> Layer | None:
        layer = self._layers.get(role)
        return layer if layer is not None and layer in self._viewer.layers else None

    def owns(self, layer: Layer) -> bool:
        return any(layer == own for own in self._layers.values())

    def image(self, role: str, name: str, data: Any, rgb: bool, **settings: Any) -> Image:
        """`data` of any resolution is stretched over the cube."""
        old = self.get(role)
        if old is not None and old.rgb != rgb:
            self.remove(role)
        if rgb or data.ndim == 2:
            zoom = np.divide(self.size, data.shape[:2])
            settings |= {"scale": zoom, "translate": (zoom - 1) / 2 + settings.get("translate", 0)}
        if "contrast_limits" in settings and (old := self.get(role)) is not None:
            old.contrast_limits_range = settings["contrast_limits"]
        return self._fill(role, name, data, settings, lambda: Image(data, rgb=rgb, **settings))

    def labels(
        self, role: str, name: str, data: np.ndarray, colours: Mapping[int, str], **settings: Any
    ) -> Labels:
        """Only the mask can be painted on."""
        if self.get(role) is None or self._palettes.get(role) != colours:
            settings["colormap"] = DirectLabelColormap(
                color_dict=dict.fromkeys([None, 0], "transparent") | dict(colours)
            )
            self._palettes[role] = colours
        layer = self._fill(role, name, data, settings, lambda: Labels(data, **settings))
        if role != "mask":
            layer.editable = False
        return layer

    def points(
        self, role: str, points: list[tuple[int, int]], colours: list[str], symbol: str
    ) -> None:
        if not points:
            self.blank(role)
            return
        settings = {
            "face_color": colours,
            "size": max(self.size) / 60,
            "symbol": symbol,
            "border_color": "black",
            "visible": True,
        }
        layer = self._fill(
            role, role, np.array(points), settings, lambda: Points(np.array(points), **settings)
        )
        layer.selected_data, layer.editable = set(), False

    def blank(self, *roles: str) -> None:
        """Empty those layers at once, so that nothing of one case ever lies over another."""
        for layer in map(self.get, roles):
            if layer is None:
                continue
            layer.metadata = {}
            if isinstance(layer, Points):
                layer.data = np.empty((0, 2))
            elif layer.data.shape[:2] != (2, 2):
                layer.data = np.zeros((2, 2, *layer.data.shape[2:]), layer.data.dtype)
                layer.scale, layer.translate = (1e-3, 1e-3), (0, 0)

    def remove(self, *roles: str) -> None:
        for role in roles:
            if (layer := self.get(role)) is not None:
                self._viewer.layers.remove(layer)
            self._layers.pop(role, None)

    def show(self, role: str, visible: bool) -> None:
        if (layer := self.get(role)) is not None and layer.visible != visible:
            layer.visible = visible

    def adopt(self, role: str, layer: Layer) -> None:
        self.remove(role)
        self._layers[role], self._names[role] = layer, layer.name

    def _fill(
        self, role: str, name: str, data: Any, settings: dict[str, Any], make: Callable[[], Layer]
    ) -> Layer:
        layer = self.get(role)
        if layer is None:
            layer = self._layers[role] = make()
            layer.name = self._names[role] = name
            self._insert(role, layer)
            return layer
        if isinstance(layer, Labels):
            settings = {"scale": (1, 1), "translate": (0, 0)} | settings
        layer.data = data
        for setting, value in settings.items():
            if setting not in ("scale", "translate", "opacity", "visible") or not np.array_equal(
                getattr(layer, setting), value
            ):
                setattr(layer, setting, value)
        if self._names[role] != name:
            layer.name = self._names[role] = name
        return layer

    def _insert(self, role: str, layer: Layer) -> None:
        stack, active = self._viewer.layers, self._viewer.layers.selection.active
        above = [
            stack.index(other)
            for later in ROLES[ROLES.index(role) + 1 :]
            if (other := self.get(later)) is not None
        ]
        stack.insert(min(above, default=len(stack)), layer)
        if active is not None and role != "mask":
            stack.selection.active = active


def class_colours(classes: Mapping[int, str]) -> dict[int, str]:
    return {value: class_colour(value) for value in [*classes, IGNORE]}

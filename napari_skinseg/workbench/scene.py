"""The cube on screen: its bands, its colour picture and the other views of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from psygnal import Signal

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging import views
from napari_skinseg.imaging.colour import contrast_limits
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.workbench.background import Background
from napari_skinseg.workbench.band_cache import BandCache
from napari_skinseg.workbench.layer_data import CUBE_KEY, colour_name
from napari_skinseg.workbench.layers import Layers


class Scene:
    opened = Signal()
    digested = Signal()
    band_changed = Signal()
    view_changed = Signal()
    failed = Signal(object)

    def __init__(self, viewer: ViewerModel, layers: Layers, background: Background) -> None:
        self._viewer, self._layers, self._background = viewer, layers, background
        self.cube: Cube | None = None
        self.digest: Digest | None = None
        self.band, self.view, self.choices = 0, views.TRUE_COLOUR, views.Choices()
        self._bands: BandCache | None = None
        self._limits: list[float] | None = None
        self._settled = False
        for overlay in viewer.canvas.overlays.values():
            # napari leaves the brush cursor's box behind as a stray square, and drawing an
            # overlay's box after layers have been removed can crash OpenGL.
            overlay.box = False
        viewer.dims.events.current_step.connect(self._follow_slider)

    def open(self, cube: Cube, cache: Path | None, digest: Digest | None = None) -> None:
        """A band shows at once, and the colour picture as soon as there is a `digest`."""
        earlier = self.cube
        self._let_go()
        self.cube, self._layers.size = cube, cube.shape[1:]
        self._bands = BandCache(cube, partial(self._background.post, self.failed.emit))
        if earlier is None or earlier.shape[0] != cube.shape[0]:
            self.band, axis = cube.shape[0] // 2, views.band_axis(cube, cube.shape[0])
            self.choices = views.Choices(np.quantile(axis, [0.88, 0.5, 0.25]).round().tolist())
        self.choices = replace(self.choices, pixel=None)
        if self.view == views.ANGLE or views.VIEWS[self.view].obstacle(cube):
            self.view = views.TRUE_COLOUR
        self._layers.blank("view")
        self._show_bands(cube, covered=digest is not None and self.view != views.ONE_BAND)
        self.opened.emit()
        if digest is None:
            self._layers.blank("colour")
            self._background.run("digest", partial(digest_of, cube, cache), self._take_digest)
        else:
            self._take_digest(digest)
        if earlier is None or earlier.shape[1:] != cube.shape[1:]:
            self.fit_view()
            # And again, once the last case's other layers have been refilled.
            if earlier is not None:
                self._background.post(self.fit_view)

    def close(self) -> None:
        self._let_go()
        self._layers.remove("view", "colour", "bands")
        self._viewer.canvas.overlays.text.visible = False
        self.opened.emit()

    def fit_view(self) -> None:
        """The whole picture, with room above it for the caption."""
        self._viewer.reset_view(margin=0.12)

    def set_band(self, band: int) -> None:
        if (layer := self._layers.get("bands")) is not None:
            self._viewer.dims.set_point(
                self._viewer.dims.ndim - 3, int(np.clip(band, 0, layer.data.shape[0] - 1))
            )

    def set_view(self, name: str) -> None:
        if self.cube is None:
            return
        # Without true colour, that view falls back on the false-colour picture.
        if name != views.TRUE_COLOUR and (reason := views.VIEWS[name].obstacle(self.cube)):
            raise SkinsegError(f"{name} cannot be shown. {reason}")
        if name == views.ANGLE and self.choices.pixel is None:
            raise SkinsegError(
                "Pick a pixel with the Spectrum tool first: the angle is measured from it."
            )
        self.view = name
        self._show_view()

    def choose(self, **choices: Any) -> None:
        self.choices = replace(self.choices, **choices)
        if self.view == (views.ANGLE if "pixel" in choices else views.FALSE_COLOUR):
            self._show_view()

    def pixel_at(self, position: Sequence[float]) -> tuple[int, int] | None:
        """The (row, column) under a world position, if the picture is being looked at face on."""
        dims = self._viewer.dims
        if self.cube is None or set(dims.displayed) != {dims.ndim - 2, dims.ndim - 1}:
            return None
        row, column = (round(at) for at in position[-2:])
        return (
            (row, column)
            if 0 <= row < self.cube.shape[1] and 0 <= column < self.cube.shape[2]
            else None
        )

    def _let_go(self) -> None:
        self._background.drop("digest", "view", "ahead", "warm")
        if self._bands is not None:
            self._bands.close()
        self.cube = self.digest = self._bands = None
        self._settled = False

    def _show_bands(self, cube: Cube, covered: bool) -> None:
        assert self._bands is not None
        if cube.scale == "photograph":
            self._layers.remove("bands")
        else:
            # A hidden layer is not read, which matters most when the disk's cache is cold.
            self._layers.show("bands", False)
            limits = (
                {} if self._layers.get("bands") else {"contrast_limits": (0, 1), "visible": False}
            )
            self._layers.image(
                "bands",
                "bands",
                self._bands.data,
                rgb=False,
                metadata={CUBE_KEY: lambda: cube},
                **limits,
            )
            self._viewer.dims.set_axis_label(self._viewer.dims.ndim - 3, "band")
            self.set_band(self.band)
            self._limits = None
            if not covered:
                self._reveal_band()
        self._settled = True
        # Letters are slow to draw for the first time, so the band goes on screen ahead of them.
        self._background.post(self._caption)

    def _take_digest(self, digest: Digest) -> None:
        assert self.cube is not None and self._bands is not None
        self.digest = digest
        self._show_view()
        self._background.run("warm", self._bands.warm)
        self.digested.emit()

    def _show_view(self) -> None:
        cube, digest, name = self.cube, self.digest, self.view
        self._background.drop("view")
        if cube is not None and digest is not None:
            colour = self._layers.get("colour")
            if colour is None or colour.data is not digest.colour:
                self._layers.image("colour", colour_name(cube), digest.colour, rgb=True)
            self._layers.show("colour", name != views.ONE_BAND)
            if name in (views.TRUE_COLOUR, views.ONE_BAND):
                self._layers.show("view", False)
            else:
                self._background.run(
                    "view", partial(views.VIEWS[name].render, digest, self.choices), self._take_view
                )
        if name == views.ONE_BAND and cube is not None:
            if self._layers.get("bands") is None:
                self._show_bands(cube, covered=False)
            self._reveal_band()
        self._caption()
        self.view_changed.emit()

    def _take_view(self, picture: np.ndarray) -> None:
        shown = {
            "colormap": views.VIEWS[self.view].colormap,
            "contrast_limits": contrast_limits(picture),
        }
        self._layers.image(
            "view",
            self.view.lower(),
            picture,
            picture.ndim == 3,
            visible=True,
            **shown if picture.ndim == 2 else {},
        )

    def _follow_slider(self) -> None:
        dims = self._viewer.dims
        if (
            not self._settled
            or self.cube is None
            or self._bands is None
            or self._layers.get("bands") is None
            or dims.ndim < 3
        ):
            return
        band = int(np.clip(round(dims.point[-3]), 0, self.cube.shape[0] - 1))
        if band != self.band:
            self.band = band
            if self.view == views.ONE_BAND:
                self._reveal_band()
                self._caption()
            else:
                self.set_view(views.ONE_BAND)
            self._background.run("ahead", partial(self._bands.read_ahead, band))
            self.band_changed.emit()

    def _reveal_band(self) -> None:
        """Each band gets its own contrast, until the user sets one."""
        layer = self._layers.get("bands")
        if layer is None or self._bands is None:
            return
        if self._limits in (None, list(layer.contrast_limits)):
            low, high = contrast_limits(self._bands.band(self.band)[::5, ::5])
            layer.contrast_limits_range = min(low, 0), high + (high - low)
            layer.contrast_limits = low, high
            self._limits = list(layer.contrast_limits)
        self._layers.show("bands", True)

    def _caption(self) -> None:
        if self.cube is not None:
            overlay = self._viewer.canvas.overlays.text
            overlay.text = self._caption_for(self.cube)
            overlay.visible, overlay.position, overlay.font_size = True, "top_left", 9

    def _caption_for(self, cube: Cube) -> str:
        view = colour_name(cube) if self.view == views.TRUE_COLOUR else self.view.lower()
        if cube.scale == "photograph":
            return view
        band = (
            f"band {self.band + 1}"
            if cube.wavelengths is None
            else f"{cube.wavelengths[self.band]:.1f} nm"
        )
        one_band = self.view == views.ONE_BAND or self.digest is None
        return band if one_band else f"{view}  (slider at {band})"

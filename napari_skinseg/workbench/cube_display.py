"""The cube on screen: its bands, its colour picture and the other views of it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from psygnal import Signal

from napari_skinseg.errors import NotReadyError, SkinsegError
from napari_skinseg.imaging import views
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.imaging.classes import BACKGROUND
from napari_skinseg.imaging.colour import contrast_limits
from napari_skinseg.imaging.indices import MAP_COLOURS, index_map, obstacle
from napari_skinseg.imaging.named_maps import IndexMap
from napari_skinseg.imaging.pictures import is_large
from napari_skinseg.workbench.case_session import CaseSession
from napari_skinseg.workbench.cube_session import CubeSession
from napari_skinseg.workbench.layer_data import CUBE_KEY, colour_name
from napari_skinseg.workbench.layers import Layers, stretched_over

_WHOLE_RANGE = (0.0, 1.0)


@dataclass(frozen=True)
class ColourBar:
    colormap: str
    limits: tuple[float, float]
    unit: str


class CubeDisplay:
    """Fills the picture's layers. An `index` map or an explored one shows over the `view`.

    `changed` is for the view, the band and the colour bar. `contrast` is the part of a view's own
    range of values that is spread from dark to light.
    """

    changed = Signal()

    def __init__(self, viewer: ViewerModel, layers: Layers) -> None:
        self._viewer = viewer
        self._layers = layers
        self.session: CubeSession | None = None
        self._case: CaseSession | None = None
        self.band = 0
        self.view = views.TRUE_COLOUR
        self.index: IndexMap | None = None
        self._explored: tuple[str, np.ndarray] | None = None
        self.choices = views.Choices()
        self.contrast = _WHOLE_RANGE
        self._ranges: dict[str, tuple[float, float]] = {}
        self._map_bar: ColourBar | None = None
        self._limits: list[float] | None = None
        self._picture: np.ndarray | None = None
        self._filling = False
        viewer.dims.events.current_step.connect(self._follow_slider)

    @property
    def band_name(self) -> str:
        cube = self.session.cube if self.session else None
        if cube is None or cube.wavelengths is None:
            return f"band {self.band + 1}"
        return f"{cube.wavelengths[self.band]:.1f} nm"

    @property
    def caption(self) -> str:
        if self.session is None:
            return ""
        if self._shows_band():
            return self.band_name
        if self.index is None and self._explored is None and self.view == views.TRUE_COLOUR:
            return colour_name(self.session.cube).capitalize()
        waiting = self.session.digest is None or self.session.tasks.is_running("view")
        return f"{self._view_name} is being worked out…" if waiting else self._view_name

    @property
    def _view_name(self) -> str:
        if self._explored is not None:
            return self._explored[0]
        return self.index.name if self.index else self.view

    @property
    def colour_bar(self) -> ColourBar | None:
        bands = self._layers.get("bands")
        if self.session is not None and bands is not None and self._shows_band():
            limits = tuple(bands.contrast_limits)
            return ColourBar(bands.colormap.name, limits, self.session.cube.scale)
        view = self._layers.get("view")
        if self._map_bar is None or view is None:
            return None
        return replace(self._map_bar, limits=tuple(view.contrast_limits))

    def show(self, session: CubeSession | None, case: CaseSession | None) -> None:
        """A band shows at once, and the colour picture as soon as there is one."""
        earlier = self.session
        self.session = session
        self._case = case
        self._picture = self._map_bar = self._explored = None
        self.contrast = _WHOLE_RANGE
        if earlier is not None:
            earlier.changed.disconnect(self._show_view)
        if session is None:
            self._layers.remove("view", "colour", "bands")
            self.changed.emit()
            return
        cube = session.cube
        if earlier is None or earlier.cube.shape[0] != cube.shape[0]:
            self.band = cube.shape[0] // 2
            axis = band_axis(cube, cube.shape[0])
            self.choices = views.Choices(np.quantile(axis, [0.88, 0.5, 0.25]).round().tolist())
        self.choices = replace(self.choices, pixel=None)
        if self.view == views.ANGLE or views.VIEWS[self.view].obstacle(cube):
            self.view = views.TRUE_COLOUR
        if self.index is not None and obstacle(self.index, cube):
            self.index = None
        self._layers.remove("view")
        if earlier is not None and earlier.size != session.size and not session.pictures:
            self._layers.remove("colour")
        session.changed.connect(self._show_view)
        self._fill_bands(session)
        self._show_view()
        self.fit_view()

    def fit_view(self) -> None:
        """Zoom to the whole picture, and any copy beside it."""
        if self.session is None:
            return
        rows, columns = self.session.size
        size = np.array([rows, columns * (2.02 if self._layers.get("other colour") else 1)])
        order = np.argsort(self._viewer.dims.displayed[-2:])
        camera = self._viewer.scene.camera
        camera.center = (0, *((size - 1) / 2)[order])
        camera.zoom = 0.98 * np.min(np.divide(self._viewer.canvas.size, size[order]))

    def set_band(self, band: int) -> None:
        if (layer := self._layers.get("bands")) is not None:
            dims = self._viewer.dims
            dims.set_point(dims.ndim - 3, int(np.clip(band, 0, layer.data.shape[0] - 1)))

    def set_contrast(self, low: float, high: float) -> None:
        if low < high:
            self.contrast = low, high
            for role, limits in self._ranges.items():
                self._spread(role, limits)
            self.changed.emit()

    def set_view(self, name: str) -> None:
        if self.session is None:
            return
        # Without true colour, that view falls back on the false-colour picture.
        if name != views.TRUE_COLOUR and (reason := views.VIEWS[name].obstacle(self.session.cube)):
            raise SkinsegError(f"{name} cannot be shown. {reason}")
        if name == views.ANGLE and self.choices.pixel is None:
            raise SkinsegError(
                "Pick a pixel with the Spectrum tool first: the angle is measured from it."
            )
        self.view = name
        self.index = self._explored = None
        self._show_view()

    def set_index(self, index: IndexMap) -> None:
        if self.session is None:
            raise SkinsegError("Open a cube first.")
        if reason := obstacle(index, self.session.cube):
            raise SkinsegError(f"{index.name} cannot be shown. {reason}")
        self.view = views.TRUE_COLOUR
        self.index = index
        self._explored = None
        self._show_view()

    def set_explored(self, picture: np.ndarray | None, name: str = "") -> None:
        """Show a map or a picture that is worked out already. None takes it down."""
        if picture is not None:
            self.view = views.TRUE_COLOUR
            self.index = None
            self._explored = name, picture
            self._show_view()
        elif self._explored is not None:
            self.set_view(views.TRUE_COLOUR)

    def shown_values(self) -> np.ndarray:
        """The band, the map or the colours that are on screen, at the best resolution at hand."""
        session = self.session
        layer = self._layers.get("view")
        if session is None:
            raise SkinsegError("Open a picture first.")
        if self._shows_band():
            return session.bands.band(self.band)
        if session.digest is None or session.tasks.is_running("view"):
            raise NotReadyError
        return layer.data if layer is not None and layer.visible else session.digest.colour

    def choose(self, **choices: Any) -> None:
        self.choices = replace(self.choices, **choices)
        if self.view == (views.ANGLE if "pixel" in choices else views.FALSE_COLOUR):
            self._show_view()

    def restore(self) -> None:
        """Bring back whatever the user has hidden or deleted."""
        if self.session is not None:
            self._fill_bands(self.session)
            self._show_view()

    def _spread(self, role: str, limits: tuple[float, float]) -> None:
        """Note a layer's own range, and show the part of it that `contrast` says."""
        self._ranges[role] = limits
        if (layer := self._layers.get(role)) is not None:
            layer.contrast_limits = np.interp(self.contrast, _WHOLE_RANGE, limits).tolist()
            if role == "bands":
                self._limits = list(layer.contrast_limits)

    def _shows_band(self) -> bool:
        session = self.session
        waiting = (
            session is not None and not session.pictures and session.cube.scale != "photograph"
        )
        return self.view == views.ONE_BAND or waiting

    def _fill_bands(self, session: CubeSession) -> None:
        cube = session.cube
        if cube.scale == "photograph":
            self._layers.remove("bands")
            return
        self._filling = True
        try:
            # A hidden layer is not read, which matters most when the disk's cache is cold.
            self._layers.show("bands", False)
            new = {} if self._layers.get("bands") else {"contrast_limits": (0, 1), "visible": False}
            metadata = {CUBE_KEY: lambda: cube}
            self._layers.image(
                "bands", "bands", session.bands.data, rgb=False, metadata=metadata, **new
            )
            self.set_band(self.band)
            self._limits = None
        finally:
            self._filling = False

    def _show_view(self) -> None:
        session = self.session
        assert session is not None
        session.tasks.cancel("view")
        self._show_picture(session)
        if self._shows_band():
            if self._layers.get("bands") is None:
                self._fill_bands(session)
            self._reveal_band(session)
        else:
            self._layers.show("bands", False)
        if self._explored is not None:
            self._take_view(session, self._explored[1])
        elif self.index is not None and session.digest is not None:
            valid_mask = session.digest.valid_mask
            render = partial(index_map, session.cube, self.index.expression, valid_mask)
            session.tasks.run("view", render, partial(self._take_view, session))
        elif self.view in (views.TRUE_COLOUR, views.ONE_BAND):
            self._layers.show("view", False)
            self._map_bar = None
        elif session.digest is not None:
            render = partial(views.VIEWS[self.view].render, session.digest, self.choices)
            session.tasks.run("view", render, partial(self._take_view, session))
        self._announce()

    def _show_picture(self, session: CubeSession) -> None:
        pictures = session.pictures
        if pictures and (pictures[0] is not self._picture or not self._layers.get("colour")):
            self._picture = pictures[0]
            self._layers.image(
                "colour",
                colour_name(session.cube),
                pictures if is_large(session.size) else pictures[0],
                rgb=True,
                **stretched_over(session.size, pictures[0].shape),
            )
            self._spread("colour", _colour_range(pictures[0]))
        self._layers.show("colour", bool(pictures) and self.view != views.ONE_BAND)

    def _take_view(self, session: CubeSession, picture: np.ndarray) -> None:
        view = views.VIEWS[self.view]
        settings = stretched_over(session.size, picture.shape)
        self._map_bar = None
        if picture.ndim == 2:
            bar = ColourBar(view.colormap, contrast_limits(self._tissue(picture)), view.unit)
            if self.index is not None:
                bar = replace(bar, colormap=MAP_COLOURS, unit=self.index.expression)
            elif self._explored is not None:
                bar = replace(bar, colormap=MAP_COLOURS, unit=self._view_name)
            self._map_bar = bar
            settings |= {"colormap": bar.colormap, "contrast_limits": bar.limits}
        self._layers.image(
            "view",
            self._view_name.lower(),
            picture,
            rgb=picture.ndim == 3,
            visible=True,
            **settings,
        )
        self._spread("view", self._map_bar.limits if self._map_bar else _colour_range(picture))
        self.changed.emit()

    def _tissue(self, values: np.ndarray) -> np.ndarray:
        """A sample of a map, without the background, which would take up most of its colours."""
        if self._case is None:
            return values
        labels = self._case.state.annotation.labels
        rows, columns = (np.arange(0, side, 1 + side // 300) for side in values.shape)
        scale = np.divide(labels.shape, values.shape)
        sampled = labels.sample((rows * scale[0]).astype(int), (columns * scale[1]).astype(int))
        tissue = values[np.ix_(rows, columns)][sampled != BACKGROUND]
        return tissue if tissue.size else values

    def _follow_slider(self) -> None:
        dims = self._viewer.dims
        session = self.session
        if self._filling or session is None or not self._layers.get("bands") or dims.ndim < 3:
            return
        band = int(np.clip(round(dims.point[-3]), 0, session.cube.shape[0] - 1))
        if band != self.band:
            self.band = band
            self.set_view(views.ONE_BAND)
            session.tasks.run("ahead", partial(session.bands.read_ahead, band))

    def _reveal_band(self, session: CubeSession) -> None:
        """Each band gets its own contrast, until the user sets one in napari's controls."""
        layer = self._layers.get("bands")
        assert layer is not None
        if self._limits in (None, list(layer.contrast_limits)):
            sample = session.bands.band(self.band)[::5, ::5]
            valid = session.digest.valid_at(sample.shape) if session.digest else ...
            low, high = contrast_limits(sample[valid])
            layer.contrast_limits_range = min(low, 0), high + (high - low)
            self._spread("bands", (low, high))
        self._layers.show("bands", True)

    def _announce(self) -> None:
        dims = self._viewer.dims
        if self._layers.get("bands") is not None and dims.axis_labels[-3] != self.band_name:
            dims.set_axis_label(dims.ndim - 3, self.band_name)
        self.changed.emit()


def _colour_range(picture: np.ndarray) -> tuple[float, float]:
    return 0, 255 if picture.dtype == np.uint8 else 1

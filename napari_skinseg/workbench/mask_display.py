"""The layers that show the open case's mask. They follow its session, and never change it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from psygnal import Signal

from napari_skinseg.editing.borders import borders_of
from napari_skinseg.editing.commands import Suggestion
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.imaging.classes import IGNORE, class_colour
from napari_skinseg.scoring.doubt import uncertainty
from napari_skinseg.workbench import overlays
from napari_skinseg.workbench.case_session import CaseSession
from napari_skinseg.workbench.cube_display import ColourBar
from napari_skinseg.workbench.cube_session import CubeSession
from napari_skinseg.workbench.drawing import Drawing, Viewport
from napari_skinseg.workbench.layer_data import MASK_KEY, LabelsData
from napari_skinseg.workbench.layers import Layers, stretched_over, viewport_of
from napari_skinseg.workbench.margin_lines import MarginLines
from napari_skinseg.workbench.regions import ListedRegion
from napari_skinseg.workbench.settings import PROBABILITY, UNCERTAINTY, Settings
from napari_skinseg.workbench.specks import Pieces


class MaskDisplay:
    """`changed` is for the legend and the colour bar, `rearranged` for a second model's copy."""

    changed = Signal()
    rearranged = Signal()

    def __init__(self, viewer: ViewerModel, layers: Layers, settings: Settings) -> None:
        self._viewer = viewer
        self._layers = layers
        self._settings = settings
        self._cube: CubeSession | None = None
        self._case: CaseSession | None = None
        self._classes: dict[int, str] = {}
        self._regions: Sequence[ListedRegion] = ()
        self._sketch: np.ndarray | None = None
        self._selection: Tiles | None = None
        self._labels: LabelsData | None = None
        self._drawn: Viewport | None = None
        self._sources: dict[str, tuple[object, ...]] = {}
        self._camera_moved = False
        self._pieces: Pieces | None = None
        self._suggested: Suggestion | None = None
        self._seen_whole: Suggestion | None = None
        self.margins = MarginLines()
        self.margins.changed.connect(self.draw)
        self.legend: overlays.Legend = []
        self.colour_bar: ColourBar | None = None
        for event in (
            settings.events.filled,
            settings.events.hatched,
            settings.events.hidden,
            settings.events.overlay,
        ):
            event.connect(self.draw, max_args=0)
        camera = viewer.scene.camera.events
        for event in (
            camera.zoom,
            camera.center,
            viewer.canvas.events.size,
            viewer.dims.events.order,
        ):
            event.connect(self._note_camera)

    def show(self, cube: CubeSession | None, case: CaseSession | None) -> None:
        if self._case is not None:
            self._case.changed.disconnect(self.draw)
        self._cube = cube
        self._case = case
        self._regions = ()
        self._sketch = None
        self._selection = None
        self._pieces = self._suggested = None
        if case is not None:
            case.changed.connect(self.draw)
        if cube is not None:
            cube.changed.connect(self.draw)
        self.restore()

    def restore(self) -> None:
        """Bring back whatever the user has hidden or deleted."""
        if self._cube is None:
            self._layers.remove("outlines")
        elif self._case is not None and self._layers.get("outlines") is None:
            blank = np.zeros((2, 2, 4), np.uint8)
            self._layers.image("outlines", "outlines", blank, rgb=True)
        self._layers.show("outlines", True)
        self._sources = {}
        self._drawn = None
        self._add_labels()
        self.draw()

    def set_classes(self, classes: dict[int, str]) -> None:
        if classes != self._classes:
            self._classes = classes
            self._add_labels()

    def set_regions(self, listed: Sequence[ListedRegion]) -> None:
        here = [each for each in listed if each.is_here]
        if here != list(self._regions):
            self._regions = here
            self.draw()

    def whole_marks(self, width: int) -> tuple[np.ndarray, overlays.Legend]:
        """All that is drawn on the whole picture, as RGBA of that width, and its legend."""
        assert self._cube is not None
        size = self._cube.size
        zoom = width / self._cube.size[1]
        drawing = Drawing(Viewport.of(size, np.divide(size, 2), zoom, np.multiply(size, 2 * zoom)))
        legend = self._draw_marks(drawing)
        return drawing.rgba, legend + [(each.colour, each.title) for each in self._regions]

    def set_sketch(self, points: np.ndarray | None) -> None:
        """The line that a tool is drawing."""
        self._sketch = points
        self.draw()

    def set_selection(self, footprint: Tiles | None) -> None:
        if footprint is not self._selection:
            self._selection = footprint
            self.draw()

    def follow_camera(self) -> None:
        """Redraw if the camera has moved. A timer calls it, as one zoom is several moves."""
        if self._camera_moved and self._cube is not None:
            self._camera_moved = False
            if self._viewport() != self._drawn or self._layers.get("other outlines"):
                self.draw()

    def has_shown_suggestion(self) -> bool:
        """Whether all of the last suggestion has been in view, even if it is accepted by now."""
        suggestion = self._suggested
        if suggestion is None or suggestion is self._seen_whole:
            return True
        viewport = self._viewport()
        return all(viewport.holds(each.points) for each in borders_of(suggestion.annotation.labels))

    def draw(self) -> None:
        self._update_labels()
        self._show_heat()
        self._show_other_model()
        self.legend = []
        if self._case is not None:
            self._suggested = self._case.state.suggestion or self._suggested
        if self._cube is not None and (self._layers.get("outlines") or self._is_wanted()):
            drawing = Drawing(self._viewport())
            if not self._settings.hidden:
                self.legend = self._draw_marks(drawing) + self._ring_specks(drawing)
                corners = np.array([(0, 0), np.subtract(self._cube.size, 1)])
                if self._case is not None and drawing.viewport.holds(corners):
                    self._seen_whole = self._suggested
            self._put("outlines", "outlines", drawing, in_place=drawing.viewport == self._drawn)
            self._drawn = drawing.viewport
        self.changed.emit()

    def _is_wanted(self) -> bool:
        """Whether a cube in no study has anything to draw. A new layer takes 0.1 s to make."""
        predicted = self._cube is not None and self._cube.prediction is not None
        marked = bool(self._regions) or self._sketch is not None or self._selection is not None
        return self._case is None and (predicted or marked)

    def _draw_marks(self, drawing: Drawing) -> overlays.Legend:
        legend = []
        if self._selection is not None:
            legend += overlays.draw_selection(drawing, self._selection)
        if (case := self._case) is not None:
            legend += overlays.draw_case(drawing, case.state, case.comparisons, self._settings)
            legend += overlays.other_classes(case.state, case.comparisons, self._classes)
            legend += self.margins.draw(drawing, case)
            if other := case.comparisons.other_prediction:
                legend.append((overlays.MODEL, f"Model v{other.version}, on the right"))
        elif self._cube is not None and self._cube.prediction is not None:
            overlays.draw_labels(
                drawing, self._cube.prediction, self._settings.filled, overlays.MODEL
            )
            legend.append((overlays.MODEL, "The model's outline"))
        if self._settings.hatched and self._cube is not None and self._cube.digest is not None:
            drawing.hatch(~self._cube.digest.valid_mask, self._cube.size, overlays.LEFT_OUT)
            legend.append((overlays.LEFT_OUT, "Left out: saturated, empty or glaring"))
        for each in self._regions:
            corners = each.region.corners
            if each.region.is_pick:
                drawing.dot(corners[0], each.colour)
            else:
                drawing.line(np.array([*corners, corners[0]]), each.colour, 2)
        if self._sketch is not None:
            drawing.line(self._sketch, "#ffffff")
        return legend

    def _ring_specks(self, drawing: Drawing) -> overlays.Legend:
        if (case := self._case) is None:
            return []
        shown = case.comparisons.earlier_version or case.state.shown
        if not shown.is_complete:
            return []
        # Finding them reads the whole lesion, which a brush in mid-stroke must not wait for.
        if self._pieces is None or not (self._pieces.mask is shown or case.in_stroke):
            self._pieces = Pieces(shown)
        return overlays.ring_specks(drawing, self._pieces)

    def _put(self, role: str, name: str, drawing: Drawing, in_place: bool, shift: Any = 0) -> None:
        layer = self._layers.get(role)
        viewport = drawing.viewport
        if layer is not None and in_place and layer.data.shape == drawing.rgba.shape:
            layer.data[:] = drawing.rgba
            layer.refresh(thumbnail=False, extent=False, highlight=False)
        else:
            place = {"scale": [viewport.step] * 2, "translate": np.add(viewport.corner, shift)}
            self._layers.image(role, name, drawing.rgba, rgb=True, **place)

    def _viewport(self, shift: Any = 0) -> Viewport:
        assert self._cube is not None
        return viewport_of(self._viewer, self._cube.size, shift)

    def _note_camera(self, event: Any) -> None:
        self._camera_moved = True

    def _is_new(self, role: str, *sources: object) -> bool:
        """Whether a layer was last filled from anything else."""
        before = self._sources.get(role, ())
        self._sources[role] = sources
        return list(map(id, before)) != list(map(id, sources))

    def _add_labels(self) -> None:
        if self._case is None:
            self._layers.remove("labels")
            self._labels = None
            return
        self._labels = labels = LabelsData(self._case.state.annotation, self._classes)
        colours = {value: class_colour(value) for value in [*self._classes, IGNORE]}
        self._layers.labels(labels.array, colours, {MASK_KEY: lambda: labels.mask()})

    def _update_labels(self) -> None:
        if self._case is None or self._labels is None:
            return
        changed = self._labels.update(self._case.state.annotation)
        if changed and (layer := self._layers.get("labels")) is not None:
            layer.refresh()

    def _show_heat(self) -> None:
        model = self._case.comparisons.prediction if self._case else None
        overlay = self._settings.overlay
        if self._cube is None or model is None or overlay not in (PROBABILITY, UNCERTAINTY):
            self._layers.remove("heat")
            self._sources["heat"] = ()
            self.colour_bar = None
            return
        if self._is_new("heat", model, overlay):
            found = model.prediction
            unsure = overlay == UNCERTAINTY
            heat = uncertainty(found.probabilities) if unsure else found.lesion_probability
            self.colour_bar = ColourBar(
                "inferno", (0, 1), "uncertainty" if unsure else "probability"
            )
            self._layers.image(
                "heat",
                overlay.lower(),
                heat,
                rgb=False,
                colormap="inferno",
                contrast_limits=(0, 1),
                opacity=0.6,
                interpolation2d="linear",
                **stretched_over(self._cube.size, heat.shape),
            )
        self._layers.show("heat", not self._settings.hidden)

    def _show_other_model(self) -> None:
        """A second model's outlines, on a copy of the picture to the right."""
        other = self._case.comparisons.other_prediction if self._case else None
        was_shown = self._layers.get("other colour") is not None
        if self._cube is None or self._cube.digest is None or other is None:
            self._layers.remove("other outlines", "other colour")
        else:
            colour = self._cube.digest.colour
            shift = np.array([0, 1.02 * self._cube.size[1]])
            if self._is_new("other colour", colour) or not was_shown:
                place = stretched_over(self._cube.size, colour.shape, shift)
                self._layers.image("other colour", "copy of the picture", colour, rgb=True, **place)
            drawing = Drawing(self._viewport(shift))
            if not self._settings.hidden:
                overlays.draw_labels(drawing, other.labels, self._settings.filled, overlays.MODEL)
            self._put("other outlines", f"model v{other.version} (right)", drawing, False, shift)
        if was_shown != (self._layers.get("other colour") is not None):
            self.rearranged.emit()

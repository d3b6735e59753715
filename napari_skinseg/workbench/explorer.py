"""Exploring the open cube: a map of it, a selection in that map, and a suggestion from that."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from psygnal import Signal

from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import NoStudyError, NotReadyError, SkinsegError, problem_of
from napari_skinseg.formats.figures import SYNTHETIC, Chart
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.spectra.curves import sentences
from napari_skinseg.study.maps import maps_of
from napari_skinseg.workbench.case_session import CaseSession
from napari_skinseg.workbench.cube_display import CubeDisplay
from napari_skinseg.workbench.cube_session import CubeSession
from napari_skinseg.workbench.explored_maps import CLUSTERS, Endmember, ExploredMaps
from napari_skinseg.workbench.explored_views import (
    ExploredView,
    PlotLasso,
    Selection,
    Selector,
    with_lasso,
)
from napari_skinseg.workbench.regions import Regions
from napari_skinseg.workbench.spectra import Spectra
from napari_skinseg.workbench.study_session import StudySession

_VIEW = "explored view"
_SELECTION = "explored selection"


@dataclass(frozen=True)
class ExploreRequest:
    """A map's `name`, and any other map that it is plotted `against`.

    `count` is the number of clusters, and `unused` names the spectra that unmixing leaves out.
    """

    name: str = CLUSTERS
    against: str | None = None
    count: int = 4
    lesion_only: bool = False
    unused: frozenset[str] = frozenset()

    @property
    def names(self) -> list[str]:
        return [self.name, self.against] if self.against else [self.name]


class Explorer:
    """It works only while it is active. A view or a selection goes as soon as it is outdated.

    `problem` says why there is no `view`, and `selected` carries the selection's footprint.
    """

    changed = Signal()
    selected = Signal(object)

    def __init__(self, display: CubeDisplay, regions: Regions, spectra: Spectra) -> None:
        self._display = display
        self._regions = regions
        self._spectra = spectra
        self._study: StudySession | None = None
        self._cube: CubeSession | None = None
        self._case: CaseSession | None = None
        self._is_active = False
        self.request = ExploreRequest()
        self.maps: ExploredMaps | None = None
        self.view: ExploredView | None = None
        self.selector: Selector | None = None
        self.selection: Selection | None = None
        self.chart: Chart | None = None
        self.problem = ""
        self._region_edits: int | None = None
        regions.changed.connect(self.refresh, max_args=0)
        spectra.changed.connect(self.refresh)

    @property
    def has_just_suggested(self) -> bool:
        """Whether a suggestion is newer than any change to the regions, so that undo takes it."""
        return self._region_edits == self._regions.edits

    @property
    def endmembers(self) -> dict[str, Endmember]:
        """By name: this cube's picks and regions, and the reference spectra that are plotted."""
        cube = self._spectra.cube
        found: list[Endmember] = [each.region for each in self._regions.listed if each.is_here]
        if cube is not None and cube.wavelengths is not None and cube.scale == "reflectance":
            found += [each for each in self._spectra.references if each.shown]
        named: dict[str, Endmember] = {}
        for at, each in enumerate(found, 1):
            named[f"{each.name} ({at})" if each.name in named else each.name] = each
        return named

    def show(
        self, study: StudySession | None, cube: CubeSession | None, case: CaseSession | None
    ) -> None:
        self._start(None)
        self._study = study
        self._cube = cube
        self._case = case
        self._region_edits = None
        self.request = replace(self.request, unused=frozenset())
        if cube is not None:
            cube.changed.connect(self.refresh)
        if case is not None:
            case.changed.connect(self.refresh)
        self.refresh()

    def set_active(self, active: bool) -> None:
        self._is_active = active
        self.refresh()

    def ask(self, **changes: Any) -> None:
        self.request = replace(self.request, **changes)
        self._start(self._current_maps())

    def refresh(self) -> None:
        """Start again if anything that the view depends on has changed."""
        maps = self._current_maps()
        if maps is self.maps:
            return
        if maps and self.maps and maps.gives_same(self.maps, self.request.names):
            self.maps = maps
            self.changed.emit()
        else:
            self._start(maps)

    def select(self, selector: Selector | None) -> None:
        if self._cube is None or self.view is None:
            return
        self.selector = selector
        if selector is None:
            self._cube.tasks.cancel(_SELECTION)
            self._take_selection(None)
        else:
            work = partial(Selection.of, self.view, selector)
            self._cube.tasks.run(_SELECTION, work, self._take_selection)

    def suggest(self, value: int) -> None:
        """Suggest that the selected pixels are of that class."""
        if self._case is None:
            raise NoStudyError
        tasks = self._case.cube.tasks
        if tasks.is_running(_VIEW):
            raise NotReadyError
        if tasks.is_running(_SELECTION):  # As when this press has ended the typing of a limit.
            tasks.enqueue(_SELECTION, lambda: None, lambda _: self.suggest(value))
            return
        if self.selection is None or not self.selection.pixels:
            raise SkinsegError("No pixels are selected yet.")
        self._case.suggest_selection(self.selection.footprint, value)
        self._region_edits = self._regions.edits

    def _current_maps(self) -> ExploredMaps | None:
        """The same object as before, with what it has worked out, unless something has changed."""
        cube = self._cube
        if not self._is_active or not cube or not cube.digest or cube.cube.scale == "photograph":
            return None
        request = self.request
        maps = ExploredMaps(
            cube.cube,
            cube.digest,
            self._lesion(),
            request.count,
            {name: each for name, each in self.endmembers.items() if name not in request.unused},
            maps_of(self._study.study if self._study else None),
            self._display.choices.pixel,
        )
        return self.maps if maps == self.maps else maps

    def _lesion(self) -> Tiles | None:
        """The lesion on screen. A preview or an unfinished stroke does not change it."""
        case = self._case
        if case is None or not self.request.lesion_only:
            return None
        before = self.maps.lesion if self.maps else None
        if before is not None and (case.adjustment or case.in_stroke or case.state.awaiting):
            return before
        lesion = case.state.shown.labels.among([LESION])
        return before if before is not None and before.equals(lesion) else lesion

    def _start(self, maps: ExploredMaps | None) -> None:
        self.maps = maps
        self.view = self.selector = None
        self.problem = ""
        if self._cube is not None:
            self._cube.tasks.cancel(_VIEW, _SELECTION)
        if self._cube is None or maps is None:
            self._display.set_explored(None)
        else:
            if self.request.name not in maps.names:
                self.request = replace(self.request, name=CLUSTERS)
            if self.request.against not in maps.names:
                self.request = replace(self.request, against=None)
            work = partial(ExploredView.of, maps, self.request.names)
            self._cube.tasks.run(_VIEW, work, self._take_view, self._fail)
        self._take_selection(None)

    def _take_view(self, view: ExploredView) -> None:
        self.view = view
        self._display.set_explored(view.picture, self.request.name)
        self._take_selection(None)

    def _fail(self, error: BaseException) -> None:
        self.problem = problem_of(error).cause
        self._display.set_explored(None)
        self.changed.emit()

    def _take_selection(self, selection: Selection | None) -> None:
        self.selection = selection
        chart = self.view.chart if self.view else None
        if chart is not None and isinstance(self.selector, PlotLasso):
            chart = with_lasso(chart, self.selector)
        if chart is not None and self._spectra.is_synthetic:
            chart = replace(chart, caption=sentences(chart.caption, SYNTHETIC))
        self.chart = chart
        self.selected.emit(selection.footprint if selection else None)
        self.changed.emit()

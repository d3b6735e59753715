"""The plots of the whole study, which take the place of the open cube's while they show."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from psygnal import Signal

from napari_skinseg.errors import SkinsegError, problem_of
from napari_skinseg.formats.figures import Chart
from napari_skinseg.imaging.progress import Progress, ProgressCallback
from napari_skinseg.scoring.plot_settings import PlotSettings
from napari_skinseg.spectra.border_profiles import BorderProfile
from napari_skinseg.spectra.comparison import BandComparison, compare_bands
from napari_skinseg.spectra.curves import sentences
from napari_skinseg.spectra.groups import GroupSpectra, study_spectra
from napari_skinseg.study.folder import Study
from napari_skinseg.workbench.study_session import StudySession

_TASK = "study plot"


@dataclass(frozen=True)
class PlotRequest:
    """The arguments of `study_spectra`. A `pair` of groups asks where those two differ."""

    by: str = "class"
    of: str = "lesion"
    minus_skin: bool = False
    pair: tuple[str, str] | None = None


@dataclass(frozen=True)
class StudyPlot:
    """A chart, and what it shows in words. `result` is saved in its place if it holds more."""

    chart: Chart
    words: str = ""
    groups: tuple[str, ...] = ()
    result: BandComparison | GroupSpectra | BorderProfile | None = None
    is_outdated: bool = False


_Source = Callable[[PlotSettings, ProgressCallback, Study], StudyPlot]


class StudyPlots:
    """`plot` is None while the open cube's plot shows. `progressed` carries a sentence."""

    changed = Signal()
    progressed = Signal(str)

    def __init__(self) -> None:
        self._session: StudySession | None = None
        self._settings = PlotSettings()
        self._source: _Source = partial(_group_plot, PlotRequest())
        # Set to stop the work under way, which may be reading many cubes. It stays set while no
        # plot is wanted.
        self._stop = threading.Event()
        self._stop.set()
        self.request = PlotRequest()
        self.plot: StudyPlot | None = None

    def follow_study(self, session: StudySession | None) -> None:
        if session is not self._session:
            self.hide()
            self._session = session
            self.request = PlotRequest()
        self.refresh()

    def set_settings(self, settings: PlotSettings) -> None:
        self._settings = settings
        self.refresh()

    def ask(self, **changes: Any) -> None:
        self.request = replace(self.request, **changes)
        self.ask_with(partial(_group_plot, self.request))

    def show(self, source: Callable[[Study], StudyPlot]) -> None:
        """Show another plot of the study, which `source` makes in the background."""
        self.ask_with(lambda _settings, _on_progress, study: source(study))

    def refresh(self) -> None:
        if not self._stop.is_set():
            self.ask_with(self._source)

    def hide(self) -> None:
        self._stop.set()
        if self._session is not None:
            self._session.tasks.cancel(_TASK)
        if self.plot is not None:
            self._take(None)

    def ask_with(self, source: _Source) -> None:
        """As `show`, for a plot that depends on the settings and reports its progress."""
        self._source = source
        self._stop.set()
        self._stop = stop = threading.Event()
        if (session := self._session) is None:
            self._fail(SkinsegError("Open a study first."))
            return
        if session.blind:
            session.tasks.cancel(_TASK)
            self._fail(SkinsegError("Blind hides the diagnoses and others' masks."))
            return
        post = partial(session.tasks.post, self.progressed.emit)

        def on_progress(progress: Progress) -> None:
            if stop.is_set():
                raise SkinsegError("Stopped.")
            post(f"{progress.stage}: {progress.fraction:.0%}")

        work = partial(source, self._settings, on_progress, session.study)
        session.tasks.run(_TASK, work, self._take, self._fail)

    def _take(self, plot: StudyPlot | None) -> None:
        self.plot = plot
        self.changed.emit()

    def _fail(self, problem: BaseException) -> None:
        words = problem_of(problem).cause
        self._take(StudyPlot(Chart(caption=words), words))


def _group_plot(
    request: PlotRequest, settings: PlotSettings, on_progress: ProgressCallback, study: Study
) -> StudyPlot:
    spectra = study_spectra(
        study,
        request.by,
        request.of,
        request.minus_skin,
        settings.statistic,
        settings.form,
        on_progress,
    )
    groups = tuple(spectra.patients)
    left_out = sentences(*spectra.left_out)
    if request.pair is None:
        return StudyPlot(spectra.chart, left_out, groups, spectra)
    try:
        found = compare_bands(spectra, *request.pair)
    except SkinsegError as refusal:
        return StudyPlot(spectra.chart, str(refusal), groups, spectra)
    return StudyPlot(found.chart, sentences(found.message, left_out), groups, found)

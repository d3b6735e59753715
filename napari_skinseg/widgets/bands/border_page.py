"""The spectrum, or a map, against distance from the lesions' borders."""

from functools import partial

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.scoring.plot_settings import PlotSettings
from napari_skinseg.spectra.border_profiles import ProfileRequest, profile_of
from napari_skinseg.spectra.observations import groupings
from napari_skinseg.spectra.specs import ALL, SPECTRUM
from napari_skinseg.study.folder import Study
from napari_skinseg.study.maps import CHROMOPHORE_MAPS, maps_of
from napari_skinseg.widgets.bands.regions_page import StatisticChoice
from napari_skinseg.widgets.controls import View, column, refill, row, titled
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.study_plots import StudyPlot

_THIS_CASE = "This case"
_WHOLE = "The whole study"
_BY = "The study, by "


class BorderPage(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._request: ProfileRequest | None = None
        self.of = self.choice([], "The spectrum, or a map from the Maps page", self.plot)
        self.cases = self.choice([], "The outline on screen, or all approved ones", self.plot)
        self.minus_skin = self.tick(
            "Minus far skin", "Subtract the skin furthest from each lesion", self.plot
        )
        self.minus_skin.setChecked(True)
        self.words = FittedText(7)
        options = row(self.minus_skin, StatisticChoice(bench), stretch=0)
        fields = titled({"Plot": self.of, "for": self.cases})
        column(self, *fields, options, self.words).addStretch()
        self.follow(self._offer, bench.study_changed)
        self.follow(self._follow_case, bench.case_changed)
        self.follow(self._show, bench.study_plots.changed)
        self.follow(self._show_progress, bench.study_plots.progressed)
        self._offer()

    def plot(self, *_: object) -> None:
        self._request = self._wanted()
        self.bench.study_plots.ask_with(partial(_border_plot, self._request))

    def _wanted(self) -> ProfileRequest | None:
        """None if the open case is wanted, and there is none."""
        of = self.of.currentText()
        minus_skin = self.minus_skin.isChecked()
        if (chosen := self.cases.currentText()) != _THIS_CASE:
            by = ALL if chosen == _WHOLE else chosen.removeprefix(_BY)
            return ProfileRequest(of, by=by, minus_skin=minus_skin)
        if (case := self.bench.case) is None:
            return None
        return ProfileRequest(of, case=case.case_id, minus_skin=minus_skin, mask=case.state.shown)

    def _follow_case(self) -> None:
        if self.isVisible() and self._wanted() != self._request:
            self.plot()

    def _offer(self) -> None:
        study = self.bench.session.study if self.bench.session else None
        self.setEnabled(study is not None)
        maps = (each.name for each in (*maps_of(study), *CHROMOPHORE_MAPS))
        refill(self.of, [SPECTRUM.capitalize(), *maps], self.of.currentText())
        ways = [by for by in (groupings(study) if study else ()) if by not in ("class", "region")]
        refill(
            self.cases, [_THIS_CASE, _WHOLE, *(_BY + by for by in ways)], self.cases.currentText()
        )

    def _show(self) -> None:
        shown = self.bench.study_plots.plot
        self.words.setText(shown.words if shown else "")

    def _show_progress(self, words: str) -> None:
        self.words.setText(words)


def _border_plot(
    request: ProfileRequest | None,
    settings: PlotSettings,
    on_progress: ProgressCallback,
    study: Study,
) -> StudyPlot:
    if request is None:
        raise SkinsegError("No case is open.")
    profile = profile_of(request, settings, on_progress, study)
    words = "\n".join([*profile.findings, *profile.left_out])
    return StudyPlot(profile.chart, words, result=profile)

"""The study's spectra by group, and the wavelengths at which two groups differ."""

from qtpy.QtWidgets import QComboBox, QFormLayout

from napari_skinseg.imaging.classes import NAMES
from napari_skinseg.spectra.observations import GROUPINGS, groupings
from napari_skinseg.widgets.bands.regions_page import StatisticChoice
from napari_skinseg.widgets.controls import View, column, refill, row, text
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.workbench.bench import Workbench


class GroupsPage(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        plots = bench.study_plots
        self.of = self.choice(
            [], "The class whose spectra are plotted", lambda of: plots.ask(of=of)
        )
        self.by = self.choice([], "What makes a group", lambda by: plots.ask(by=by, pair=None))
        self.minus_skin = self.tick(
            "Minus its own skin",
            "Subtract the same case's skin, which takes out the patient's complexion",
            lambda on: plots.ask(minus_skin=on),
        )
        self.first = self.choice([], "A group to compare", self._change_pair)
        self.second = self.choice([], "A group to compare", self._change_pair)
        self.spectra = self.button(
            "Spectra", "Each group's spectrum", lambda: self._plot(None), checkable=True
        )
        self.compare = self.button(
            "Which wavelengths differ?",
            "Each band's effect size and tests, over patients",
            lambda: self._plot(self._pair()),
            checkable=True,
        )
        self.words = FittedText(5)
        self._by_title = text(wrap=False)
        which = row(self.of, self._by_title, self.by, stretch=0)
        which.setStretch(2, 1)
        pair = QFormLayout()  # A row each, as diagnoses have long names.
        pair.setSpacing(3)
        pair.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        pair.addRow("Compare", self.first)
        pair.addRow("against", self.second)
        options = row(self.minus_skin, StatisticChoice(bench), stretch=0)
        kinds = row(self.spectra, self.compare, stretch=1)
        column(self, which, options, pair, kinds, self.words).addStretch()
        self.follow(self._show, plots.changed, bench.study_changed)
        self.follow(self._show_progress, plots.progressed)
        self._show()

    def _pair(self) -> tuple[str, str]:
        return self.first.currentText(), self.second.currentText()

    def _change_pair(self, _: str) -> None:
        if self.compare.isChecked():
            self._plot(self._pair())

    def _plot(self, pair: tuple[str, str] | None) -> None:
        if pair != self.bench.study_plots.request.pair:
            self.bench.study_plots.ask(pair=pair)
        self._show_kind()

    def _show_kind(self) -> None:
        is_comparing = self.bench.study_plots.request.pair is not None
        self.compare.setChecked(is_comparing)
        self.spectra.setChecked(not is_comparing)

    def _show_progress(self, words: str) -> None:
        self.words.setText(words)

    def _show(self) -> None:
        session = self.bench.session
        plots = self.bench.study_plots
        request = plots.request
        shown = plots.plot
        self.setEnabled(session is not None)
        if shown is not None or not self.by.count():
            refill(self.by, groupings(session.study) if session else GROUPINGS, request.by)
        whole = request.by in ("class", "region")
        classes = list((session.study.classes if session else NAMES).values())
        refill(self.of, classes, request.of)
        self.of.setVisible(not whole)
        self._by_title.setText("Spectra by" if whole else "by")
        self.minus_skin.setChecked(request.minus_skin)
        groups = list(shown.groups) if shown else []
        if shown is not None:
            usual = ("lesion", "skin") if {"lesion", "skin"} <= {*groups} else (*groups, "", "")[:2]
            for box, name in zip((self.first, self.second), request.pair or usual, strict=True):
                _offer(box, groups, name)
        self.compare.setEnabled(len(groups) > 1 or request.pair is not None)
        self._show_kind()
        self.words.setText(shown.words if shown else "")


def _offer(box: QComboBox, groups: list[str], name: str) -> None:
    """The user's choice stays while the groups do."""
    if [box.itemText(at) for at in range(box.count())] != groups:
        refill(box, groups, name)

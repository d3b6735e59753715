"""Clusters, unmixing, thresholds and scatter plots, and a suggestion from what they select."""

import math
from functools import partial
from typing import Any

from qtpy.QtCore import QEvent, QSignalBlocker, Qt
from qtpy.QtWidgets import QDoubleSpinBox, QMenu, QWidget
from superqt import QRangeSlider

from napari_skinseg.imaging.classes import IGNORE, LESION
from napari_skinseg.imaging.colour import contrast_limits
from napari_skinseg.spectra.curves import COLOURS
from napari_skinseg.widgets.controls import View, column, pass_wheel_on, refill, row, text
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.widgets.keys import accept
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.explored_maps import CLUSTERS, is_unmixing
from napari_skinseg.workbench.explored_views import ChosenClusters, ExploredView, Threshold

_NOTHING = "nothing"
_STEPS = 200


class _NumberBox(QDoubleSpinBox):
    """Enter ends the typing, and does not reach the window's own key."""

    def event(self, event: Any) -> bool:
        is_override = event.type() == QEvent.Type.ShortcutOverride
        if is_override and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            event.accept()
            return True
        return super().event(event)


class ThresholdRow(View):
    """The two numbers are the threshold. The slider sets them, and passes over outliers."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.low = _NumberBox()
        self.high = _NumberBox()
        self.slider_ends = QRangeSlider(Qt.Orientation.Horizontal)
        self.slider_ends.setRange(0, _STEPS)
        self.slider_ends.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.slider_ends.valueChanged.connect(self._follow_slider)
        self._limits = 0.0, 1.0
        for box in (self.low, self.high):
            box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
            box.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
            box.setFixedWidth(72)
            box.editingFinished.connect(partial(self._follow_box, box))
        for part in (self.low, self.slider_ends, self.high):
            pass_wheel_on(part)
        self.setToolTip("Select the pixels whose value is in this range")
        column(self, row(self.low, self.slider_ends, self.high, stretch=1))

    def start(self, view: ExploredView) -> None:
        self._limits = low, high = contrast_limits(view.planes[0][::3, ::3])
        decimals = max(0, 3 - math.floor(math.log10(high - low)))
        unit = 10**decimals
        ends = math.floor(view.extent[0] * unit) / unit, math.ceil(view.extent[1] * unit) / unit
        for box, end in zip((self.low, self.high), ends, strict=True):
            box.setDecimals(decimals)
            box.setRange(*ends)
            box.setValue(end)
        with QSignalBlocker(self.slider_ends):
            self.slider_ends.setValue((0, _STEPS))

    def _follow_slider(self, steps: tuple[int, int]) -> None:
        low, high = self._limits
        for box, step in zip((self.low, self.high), steps, strict=True):
            if step != self._step_of(box):
                ends = {0: box.minimum(), _STEPS: box.maximum()}
                box.setValue(ends.get(step, low + (high - low) * step / _STEPS))
        self._select()

    def _follow_box(self, box: QDoubleSpinBox) -> None:
        with QSignalBlocker(self.slider_ends):
            self.slider_ends.setValue(tuple(sorted(map(self._step_of, (self.low, self.high)))))
        box.clearFocus()
        self._select()

    def _step_of(self, box: QDoubleSpinBox) -> int:
        low, high = self._limits
        return round(_STEPS * min(max((box.value() - low) / (high - low), 0), 1))

    def _select(self) -> None:
        self.bench.explorer.select(Threshold(self.low.value(), self.high.value()))


class ExplorePage(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        ask = bench.explorer.ask
        self.shown = self.choice(
            [], "Clusters, a share, a map or a band", lambda name: ask(name=name)
        )
        self.against = self.choice(
            [],
            "A second map makes a scatter plot",
            lambda name: ask(against=name if self.against.currentIndex() else None),
        )
        for box in (self.shown, self.against):
            box.setStyleSheet("combobox-popup: 0;")  # A long list scrolls.
            box.setMaxVisibleItems(20)
        counts = (f"{count} clusters" for count in range(2, len(COLOURS) + 1))
        self.count = self.choice(
            counts, "How many clusters", lambda _: ask(count=self.count.currentIndex() + 2)
        )
        self.spectra = self.button("Unmix by", "Which spectra are mixed", lambda: None)
        self.spectra.setMenu(QMenu(self))
        self.spectra.menu().aboutToShow.connect(self._list_spectra)
        for part in (self.count, self.spectra):
            part.setFixedWidth(114)
        self.lesion_only = self.tick(
            "Lesion only", "Keep to the outlined lesion", lambda on: ask(lesion_only=on)
        )
        self.threshold = ThresholdRow(bench)
        self.numbers = [
            self.button(str(at), "Select this cluster", self._select_clusters, checkable=True)
            for at in range(1, len(COLOURS) + 1)
        ]
        for button, colour in zip(self.numbers, COLOURS, strict=True):
            button.setStyleSheet(f"QPushButton {{ border-bottom: 4px solid {colour}; }}")
        self.clusters = QWidget()
        column(self.clusters, row(*self.numbers))
        self.words = FittedText(2)
        self.label = self.choice([], "The class to suggest", lambda _: None)
        self.suggest = self.button("Suggest as", "Preview the selection as a class", self._suggest)
        self.accept = self.button("Accept", "Keep the preview", partial(accept, bench), "A")
        self._view: ExploredView | None = None
        self._classes: dict[int, str] = {}
        parts = (
            row(text("Show", wrap=False), self.shown, self.count, self.spectra, stretch=1),
            row(text("against", wrap=False), self.against, self.lesion_only, stretch=1),
            self.threshold,
            self.clusters,
            self.words,
            row(self.suggest, self.label, self.accept, stretch=1),
        )
        column(self, *parts).addStretch()
        self.follow(self._show, bench.explorer.changed)
        self.follow(self._show_case, bench.case_changed, bench.study_changed)
        self._show()
        self._show_case()

    def _show(self) -> None:
        explorer = self.bench.explorer
        request = explorer.request
        view = explorer.view
        names = explorer.maps.names if explorer.maps else []
        refill(self.shown, names, request.name)
        refill(self.against, [_NOTHING, *names], request.against or _NOTHING)
        self.count.setCurrentIndex(request.count - 2)
        self.count.setVisible(request.name == CLUSTERS)
        self.spectra.setVisible(is_unmixing(request.name))
        self.lesion_only.setChecked(request.lesion_only and self.bench.case is not None)
        is_one_map = bool(view and view.pixels) and request.against is None
        self.clusters.setVisible(is_one_map and request.name == CLUSTERS)
        self.threshold.setVisible(is_one_map and request.name != CLUSTERS)
        if view is not self._view and view is not None and is_one_map:
            self.threshold.start(view)
            for at, button in enumerate(self.numbers):
                button.setChecked(False)
                button.setVisible(at < request.count)
        self._view = view
        self.words.setText(self._words())
        self.suggest.setEnabled(bool(explorer.selection and self.bench.case))

    def _show_case(self) -> None:
        case = self.bench.case
        classes = {**self.bench.require_study().study.classes, IGNORE: "ignore"} if case else {}
        if classes != self._classes:
            self._classes = classes
            refill(self.label, list(classes.values()), classes.get(LESION, ""))
        self.lesion_only.setEnabled(case is not None)
        self.accept.setEnabled(bool(case and case.adjustment))

    def _words(self) -> str:
        explorer = self.bench.explorer
        view = explorer.view
        if self.bench.spectra.cube is None:
            return "Open a hyperspectral cube. A photograph has no spectrum."
        if view is None:
            return explorer.problem or "Working it out…"
        if not view.pixels:
            return "No pixel has a value here."
        if (selection := explorer.selection) is not None:
            return (
                f"{selection.pixels:,} pixels are selected, {selection.pixels / view.pixels:.1%}."
            )
        if explorer.request.against:
            return "Draw round some points of the plot to see their pixels."
        if explorer.request.name == CLUSTERS:
            return "Press a cluster to select it. To unmix, pick two or more pixels in the picture."
        return "Move an end of the slider to select pixels."

    def _list_spectra(self) -> None:
        explorer = self.bench.explorer
        unused = explorer.request.unused
        menu = self.spectra.menu()
        menu.clear()
        for name in explorer.endmembers:
            entry = menu.addAction(name.replace("&", "&&"))
            entry.setCheckable(True)
            entry.setChecked(name not in unused)
            entry.triggered.connect(self.guarded(partial(explorer.ask, unused=unused ^ {name})))

    def _select_clusters(self) -> None:
        numbers = frozenset(at for at, each in enumerate(self.numbers, 1) if each.isChecked())
        self.bench.explorer.select(ChosenClusters(numbers) if numbers else None)

    def _suggest(self) -> None:
        self.bench.explorer.suggest(list(self._classes)[self.label.currentIndex()])

"""The study's preparation of spectra. Each change is stored, and plotted at once."""

from functools import partial
from typing import Any

from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import QLineEdit

from napari_skinseg.imaging.band_ranges import parse_ranges, ranges_text
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.operations.spectral import PreparationSpec
from napari_skinseg.study.preparing import noisy_ranges
from napari_skinseg.widgets.controls import View, column, refill, row, text
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.workbench import requests
from napari_skinseg.workbench.bench import Workbench

_WINDOWS = (0, 5, 7, 9, 11, 15, 21, 31)
_ORDERS = (1, 2, 3, 4)
_DERIVATIVES = ("No derivative", "1st derivative", "2nd derivative")
_USUAL_WINDOW = 7


class _RangesEntry(QLineEdit):
    """Enter ends the typing and gives the keys back to the panel, which has its own use for it."""

    def __init__(self) -> None:
        super().__init__()
        self.setPlaceholderText("such as 450-470, 760")
        self.setToolTip("The wavelengths to drop, in nm")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def event(self, event: Any) -> bool:
        is_key = event.type() in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress)
        if not is_key or event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            self.clearFocus()
        event.accept()
        return True


class PreparePage(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.dropped = _RangesEntry()
        self.dropped.editingFinished.connect(self.guarded(self._drop))
        self.smoothing = self.choice([], "A Savitzky-Golay filter's window", self._smooth)
        self.order = self.choice([], "The order of the filter's polynomial", self._set_order)
        self.derivative = self.choice(_DERIVATIVES, "Per nm, by the same filter", self._derive)
        self.snv = self.tick(
            "SNV",
            "Give each spectrum a mean of 0 and a standard deviation of 1",
            lambda on: self._change(snv=on),
        )
        self.own_skin = self.tick(
            "Divide by the case's own skin",
            "This takes out the patient's complexion and the lamp",
            lambda on: self._change(own_skin=on),
        )
        self.sentence = FittedText(4)
        suggest = self.button("Find noisy", "Add the dead and noisy bands", self._suggest)
        reset = self.button("Reset", "Use the spectra as recorded", self._reset)
        parts = (
            row(text("Drop", wrap=False), self.dropped, suggest, stretch=1),
            row(self.smoothing, self.order, stretch=0),
            row(self.derivative, reset, stretch=0),
            row(self.own_skin, self.snv, stretch=0),
        )
        column(self, *parts, self.sentence).addStretch()
        self._preparation = Preparation()
        self.follow(self._follow_study, bench.study_changed)
        self._follow_study()

    def _drop(self) -> None:
        if self.dropped.isModified():
            self._change(dropped=parse_ranges(self.dropped.text()))

    def _smooth(self, title: str) -> None:
        window = next((int(word) for word in title.split() if word.isdigit()), 0)
        self._change(window=window, derivative=self._preparation.derivative if window else 0)

    def _set_order(self, title: str) -> None:
        self._change(order=int(title.split()[-1]))

    def _derive(self, title: str) -> None:
        derivative = _DERIVATIVES.index(title)
        preparation = self._preparation
        window = preparation.window or (_USUAL_WINDOW if derivative else 0)
        self._change(derivative=derivative, window=window, order=max(preparation.order, derivative))

    def _reset(self) -> None:
        self._change(**dict(Preparation()))

    def _suggest(self) -> None:
        def take(noisy: list[tuple[float, float]]) -> None:
            self._change(dropped=[*self._preparation.dropped, *noisy])
            found = f"Dropped the noisy bands at {ranges_text(noisy)} nm."
            self.bench.say(found if noisy else "No band is dead, or much noisier than the others.")

        session = self.bench.require_study()
        session.tasks.run("noisy bands", partial(noisy_ranges, session.study), take)

    def _change(self, **changes: Any) -> None:
        try:
            preparation = self._preparation.updated(**changes)
            requests.run(self.bench, PreparationSpec.of(preparation))
            self._preparation = preparation
        finally:
            self._show()

    def _follow_study(self) -> None:
        session = self.bench.session
        self._preparation = session.study.manifest.preparation if session else Preparation()
        self.setEnabled(session is not None)
        self._show()

    def _show(self) -> None:
        preparation = self._preparation
        if not self.dropped.hasFocus():
            self.dropped.setText(ranges_text(preparation.dropped))
        windows = sorted({*_WINDOWS, preparation.window})
        refill(self.smoothing, list(map(_window_title, windows)), _window_title(preparation.window))
        orders = [f"order {each}" for each in sorted({*_ORDERS, preparation.order})]
        refill(self.order, orders, f"order {preparation.order}")
        self.order.setVisible(bool(preparation.window))
        self.derivative.setCurrentIndex(preparation.derivative)
        self.snv.setChecked(preparation.snv)
        self.own_skin.setChecked(preparation.own_skin)
        self.sentence.setText(
            f"{preparation.sentence()} Plots, tests and new models follow this."
            if self.bench.session
            else "The preparation is kept with a study. Open one first."
        )


def _window_title(window: int) -> str:
    return f"Smooth over {window} bands" if window else "No smoothing"

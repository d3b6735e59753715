"""The open case's quality card."""

from functools import partial

import numpy as np

from napari_skinseg.spectra.curves import COLOURS, axis_label, sentences
from napari_skinseg.study.quality import FIGURES, Quality, case_quality
from napari_skinseg.study.records import Case
from napari_skinseg.widgets.case_dialogs import require_chosen_case
from napari_skinseg.widgets.controls import View, table, text
from napari_skinseg.widgets.plots import Plot


def show_quality(view: View) -> None:
    _, case = require_chosen_case(view)
    work = partial(case_quality, view.bench.require_study().study, case)
    view.bench.require_case().tasks.run("quality card", work, partial(_show, view, case))


def _show(view: View, case: Case, card: Quality) -> None:
    figures = table([title for title, _ in FIGURES.values()], [card.cells()])
    figures.setFixedHeight(figures.minimumHeight())
    plot = Plot(view.bench.viewer)
    noise = 100 * np.array(card.noise_by_band, float)
    axis = card.wavelengths or np.arange(1, len(noise) + 1)
    plot.plot(axis, noise, pen=COLOURS[0], connect="finite")
    plot.setLabels(bottom=axis_label(bool(card.wavelengths)), left="noise (% of the signal)")
    plot.setFixedHeight(200)
    references = case.recording.calibration
    calibration = sentences(
        f"{card.calibration}: {references}." if references else f"{card.calibration}.",
        *(f"{doubt[0].upper()}{doubt[1:]}." for doubt in card.calibration_doubts),
    )
    hatch = partial(setattr, view.bench.settings, "hatched", True)
    parts = [figures, plot, text(calibration)]
    view.ask("Quality", parts, {"Hatch what is left out": hatch}, "Close", default=False)

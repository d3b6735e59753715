"""Clicks per case over time, which fall as the study's outlines improve."""

from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg

from napari_skinseg.study.click_counts import click_counts
from napari_skinseg.widgets.controls import View, column, text
from napari_skinseg.widgets.plots import Plot
from napari_skinseg.workbench.bench import Workbench

_CASES_AVERAGED = 10


class ClicksPlot(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.caption = text()
        self.plot = Plot(bench.viewer, ("approved case", "clicks"))
        self.plot.setFixedHeight(48)
        self.plot.hideAxis("bottom")
        self.plot.setToolTip("The clicks in each case that you approved, from first to last")
        self.counts = self.plot.plot(
            pen=None, symbol="o", symbolSize=4, symbolBrush="#888888", name="each case"
        )
        self.trend = self.plot.plot(pen=pg.mkPen("#3ad6ff", width=2), name="mean of the last ten")
        column(self, self.caption, self.plot)
        self.follow(self._count, bench.study_changed, bench.cases_changed)
        self._show([])

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._count()

    def _count(self, *_: object) -> None:
        session = self.bench.session
        if session is None or session.identity is None:
            self._show([])
        elif self.isVisible():
            count = partial(click_counts, session.study, session.identity.annotator)
            session.tasks.run("clicks", count, self._show)

    def _show(self, counts: list[int]) -> None:
        for part in (self.plot, self.caption):
            part.setVisible(bool(counts))
        self.caption.setText(_caption(counts))
        ends = range(1, len(counts) + 1)
        self.counts.setData(counts)
        self.trend.setData([np.mean(counts[:end][-_CASES_AVERAGED:]) for end in ends])
        most = max([1, *counts])
        self.plot.setYRange(0, most, padding=0.2)
        self.plot.getAxis("left").setTicks([[(0, "0"), (most, str(most))]])


def _caption(counts: list[int]) -> str:
    if not counts:
        return ""
    if len(counts) < 2 * _CASES_AVERAGED:
        return f"Clicks per case: {np.mean(counts):.1f} on average."
    first = np.mean(counts[:_CASES_AVERAGED])
    last = np.mean(counts[-_CASES_AVERAGED:])
    return f"Clicks per case: {first:.1f} in the first ten, {last:.1f} in the last ten."

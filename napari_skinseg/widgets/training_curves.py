"""The last training's error and held-out Dice, each on an axis of its own."""

import numpy as np
import pyqtgraph as pg

from napari_skinseg.widgets.controls import View, column, row, text
from napari_skinseg.widgets.plots import Plot
from napari_skinseg.workbench.bench import Workbench

# The error of one step is noisy, so a point is the mean of several.
_MOST_POINTS = 20


class _TrainingCurve(View):
    """One `field` of the job's progress. It shows only if the job has reported that."""

    def __init__(self, bench: Workbench, field: str, title: str, colour: str) -> None:
        super().__init__(bench)
        self._field = field
        self._title = title
        self.heading = text(wrap=False)
        self.plot = Plot(bench.viewer, ("training done (%)", title))
        self.plot.setFixedHeight(100)
        self.plot.setToolTip("From the start of the training to its end")
        self.plot.setXRange(0, 100, padding=0.16)
        self.plot.getAxis("bottom").setTicks([[(at, f"{at}%") for at in (0, 100)]])
        self.plot.getAxis("bottom").setStyle(hideOverlappingLabels=False)
        self.plot.setLimits(minYRange=0.1)  # Or a change of 0.001 would look like a collapse.
        self.plot.getAxis("left").setStyle(maxTickLevel=0)
        self.curve = self.plot.plot(
            pen=pg.mkPen(colour, width=2),
            name=title,
            antialias=True,
            symbol="o",
            symbolSize=4,
            symbolPen=None,
            symbolBrush=colour,
        )
        column(self, self.heading, self.plot).setSpacing(0)
        self.follow(self._show, bench.job_changed, bench.study_changed)
        self._show()

    def _show(self) -> None:
        job = self.bench.session and self.bench.session.modelling.job
        points = [
            (100 * each.fraction, value)
            for each in (job.progress if job else [])
            if (value := getattr(each, self._field)) is not None
        ]
        self.setHidden(not points)
        if points:
            runs = np.array_split(points, min(len(points), _MOST_POINTS))
            done, values = np.transpose([run.mean(0) for run in runs])
            self.heading.setText(f"{self._title}: {values[-1]:.2f}")
            self.curve.setData(done, values)


class TrainingCurves(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.loss = _TrainingCurve(bench, "loss", "Training error", "#ff7a1a")
        self.score = _TrainingCurve(bench, "score", "Rough Dice", "#2fc98e")
        self.score.plot.setLimits(yMin=-0.01, yMax=1.01)
        column(self, row(self.loss, self.score))

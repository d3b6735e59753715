"""Retrain, progress, and the last message."""

from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QPlainTextEdit, QProgressBar

from napari_skinseg.experiments.specs import TrainingSpec
from napari_skinseg.imaging.progress import Progress
from napari_skinseg.widgets.controls import View, column, row
from napari_skinseg.workbench.bench import Workbench


class JobBar(View):
    def __init__(self, bench: Workbench, spec: Callable[[], TrainingSpec]) -> None:
        super().__init__(bench)
        self._spec = spec
        self._errand: Progress | None = None
        self.retrain = self.button(
            "Retrain",
            "Train a new model in the background, on the labels as they are now",
            self.start,
            "R",
        )
        self.cancel = self.button("✕", "Cancel the job", lambda: bench.at_work().modelling.cancel())
        self.bar, self.message = QProgressBar(), QPlainTextEdit()
        self.bar.setRange(0, 1000)
        self.bar.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.bar.setStyleSheet("QProgressBar { margin: 0px; min-height: 20px; }")
        self.message.setReadOnly(True)
        self.message.setFrameShape(QFrame.Shape.NoFrame)
        self.message.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.message.setFixedHeight(72)
        self.message.setPlaceholderText("A research tool, not a medical device.")
        column(self, row(self.retrain, self.bar, self.cancel, stretch=1), self.message)
        self.follow(self._show, bench.job_changed)
        self.follow(self._show, bench.study_changed)
        self.follow(self._show_errand, bench.errand_changed)
        self.follow(self._say, bench.said)
        self._say("", False)
        self._show()

    def start(self) -> None:
        self.bench.at_work().start(self._spec())
        self.bench.say("Training has started. Keep labelling meanwhile.")

    def _say(self, message: str, problem: bool) -> None:
        self.message.setPlainText(message)
        if problem != self.message.property("problem"):
            self.message.setProperty("problem", problem)
            edge = "border-left: 3px solid #e8730c;" * problem
            self.message.setStyleSheet(
                f"QPlainTextEdit {{ background: transparent; padding: 0px; {edge} }}"
            )

    def _show_errand(self, progress: Progress | None) -> None:
        self._errand = progress
        self._show()

    def _show(self) -> None:
        modelling = self.bench.sitting.modelling if self.bench.sitting else None
        job = modelling.job if modelling and modelling.is_busy else None
        progress = self._errand or (job and (job.progress or [Progress("Starting", 0)])[-1])
        self.retrain.setEnabled(modelling is not None and job is None)
        self.cancel.setVisible(job is not None)
        self.bar.setVisible(bool(progress))
        if progress:
            self.bar.setValue(round(1000 * progress.fraction))
            self.bar.setFormat(progress.sentence().replace("%", "%\u200b"))

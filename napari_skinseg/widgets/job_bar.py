"""Retrain, progress, and the last message."""

from qtpy.QtCore import Qt, QUrl, Signal
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QPlainTextEdit, QProgressBar, QWidget

from napari_skinseg.imaging.progress import Progress
from napari_skinseg.widgets.controls import View, column, row
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.workbench.bench import Workbench


class JobBar(View):
    retrain_pressed = Signal()

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._task: Progress | None = None
        self.retrain = self.button(
            "Retrain",
            "Train a new model in the background, on the labels as they are now",
            self.retrain_pressed.emit,
            "R",
        )
        self.cancel = self.button("✕", "Cancel", lambda: bench.require_study().modelling.cancel())
        self.bar = QProgressBar()
        self.bar.setRange(0, 1000)
        self.bar.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.bar.setStyleSheet("QProgressBar { margin: 0px; min-height: 20px; }")
        self.message = FittedText(4)
        self.warning = QWidget()
        self.warning.setFixedWidth(3)
        self.warning.setStyleSheet("background: #e8730c;")
        self.open_result = self.button("Open", "Open what was written", self._open_result)
        self.read_all = self.button("Read all", "Show the whole message", self._read_all)
        column(
            self,
            row(self.retrain, self.bar, self.cancel, stretch=1),
            row(self.warning, self.message, self.open_result, self.read_all, stretch=1),
        )
        self.follow(self._show, bench.job_changed, bench.study_changed)
        self.follow(self._show_task, bench.task_changed)
        self.follow(self._say, bench.said)
        self._say()
        self._show()

    def _say(self) -> None:
        message = self.bench.message
        self.message.setText(message.text or "A research tool, not a medical device.")
        self.message.setEnabled(bool(message.text))
        self.warning.setVisible(message.is_problem)
        self.open_result.setVisible(message.result is not None)
        self.read_all.hide()
        self.layout().activate()
        self.read_all.setVisible(self.isVisible() and not self.message.fit())

    def _open_result(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.bench.message.result)))

    def _read_all(self) -> None:
        whole = QPlainTextEdit(self.bench.message.text)
        whole.setReadOnly(True)
        whole.setMinimumSize(560, 300)
        self.ask("Message", [whole], {}, "Close")

    def _show_task(self, progress: Progress | None) -> None:
        self._task = progress
        self._show()

    def _show(self) -> None:
        modelling = self.bench.session.modelling if self.bench.session else None
        job = modelling.job if modelling and modelling.is_busy else None
        progress = self._task or (job and (job.progress or [Progress("Starting", 0)])[-1])
        self.retrain.setEnabled(modelling is not None and job is None)
        self.cancel.setVisible(job is not None)
        self.bar.setVisible(bool(progress))
        if progress:
            self.bar.setValue(round(1000 * progress.fraction))
            self.bar.setFormat(progress.sentence().replace("%", "%\u200b"))

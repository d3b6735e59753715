"""Retrain, progress, and the last message."""

from functools import partial

from qtpy.QtCore import Qt, QTimer, QUrl, Signal
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QPlainTextEdit, QProgressBar, QPushButton, QWidget

from napari_skinseg.imaging.progress import Progress
from napari_skinseg.widgets.controls import View, column, row, text
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.widgets.operation_dialog import follow_remedy
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.keep_learning import KeepLearning
from napari_skinseg.workbench.modelling import Activity
from napari_skinseg.workbench.requests import request_for

# Long enough for a study to finish opening, and for a new model to outline the open case.
_WARM_UP_MS = 6000
_MESSAGE_LINES = 4
_ROW_HEIGHT = 20
_STATE_WIDTH = 72
_MOST_REMEDIES = 2


class JobBar(View):
    retrain_pressed = Signal()
    disputed_pressed = Signal()

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.retrain = self.button(
            "Retrain",
            "Train a new model in the background, on the labels as they are now",
            self.retrain_pressed.emit,
            "R",
        )
        self.automatic = self.tick(
            "Keep learning",
            "Go on training in the background, and take up a new model whenever it is better",
            lambda ticked: bench.require_study().modelling.keep_learning(ticked),
        )
        self.learning = text(wrap=False)
        self.learning.setFixedWidth(_STATE_WIDTH)
        self.learning.setToolTip("It rests when it stops improving, until you approve a case")
        self.disputed = self.button(
            "Still wrong",
            "List the approved cases that the model gets wrong. They are hard, or mislabelled",
            self.disputed_pressed.emit,
        )
        self.remedies: list[QPushButton] = []
        self._remedies = row()
        self._warm_up = QTimer(self, singleShot=True, timeout=self._keep_warm)
        self.message = FittedText(_MESSAGE_LINES)
        self.warning = QWidget()
        self.warning.setFixedWidth(3)
        self.warning.setStyleSheet("background: #e8730c;")
        self.open_result = self.button("Open", "Open what was written", self._open_result)
        self.read_all = self.button("Read all", "Show the whole message", self._read_all)
        column(
            self,
            row(self.retrain, self.disputed, self.automatic, self.learning, stretch=0),
            self._progress_row(),
            row(self.warning, self.message, self.open_result, self.read_all, stretch=1),
            self._remedies,
        )
        self.follow(self._show, bench.job_changed, bench.study_changed, bench.long_task.changed)
        self.follow(self._show_disputed, bench.cases_changed, bench.study_changed)
        self.follow(self._say, bench.said)
        self._say()
        self._show()
        self._show_disputed()

    def _progress_row(self) -> QWidget:
        self.bar = QProgressBar()
        self.bar.setRange(0, 1000)
        self.bar.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.bar.setStyleSheet("QProgressBar { margin: 0px; min-height: 16px; }")
        self.cancel = self.button(
            "✕", "Cancel", lambda: self.bench.require_study().modelling.cancel()
        )
        self.cancel.setStyleSheet("padding: 0px 4px;")
        self._progress = QWidget()
        self._progress.setFixedHeight(_ROW_HEIGHT)
        column(self._progress, row(self.bar, self.cancel, stretch=0))
        self._progress.hide()
        return self._progress

    def _say(self) -> None:
        """The progress bar or the remedies take their room from the message, so nothing moves."""
        message = self.bench.message
        self._show_remedies()
        has_row = bool(self.remedies) or not self._progress.isHidden()
        self.message.set_lines(_MESSAGE_LINES, has_row * (_ROW_HEIGHT + self.layout().spacing()))
        self.message.setText(message.text or "A research tool, not a medical device.")
        self.message.setEnabled(bool(message.text))
        self.warning.setVisible(message.is_problem)
        self.open_result.setVisible(message.result is not None)
        self.read_all.hide()
        self.layout().activate()
        self.read_all.setVisible(self.isVisible() and not self.message.fit())

    def _show_remedies(self) -> None:
        message = self.bench.message
        for button in self.remedies:
            button.hide()
            button.deleteLater()
        self.remedies = [
            self.button(each.action, "", partial(follow_remedy, self, each, message.refused))
            for each in message.remedies
            if self.bench.session and request_for(each, message.refused)
        ][:_MOST_REMEDIES]
        for button in self.remedies:
            button.setFixedHeight(_ROW_HEIGHT)
            button.setStyleSheet("padding: 0px 4px;")
            self._remedies.addWidget(button)

    def _show_disputed(self) -> None:
        """The count grows as the model outlines each case, which goes on after its training."""
        session = self.bench.session
        count = session.cases.tally["disputed"] if session else 0
        self.disputed.setText(f"{count} wrong")
        self.disputed.setVisible(bool(count))

    def _keep_warm(self) -> None:
        session = self.bench.session
        if session is not None and not session.blind and session.cases.tally["labelled"]:
            session.modelling.warm_up()
        elif session is not None:
            self._warm_up.start(_WARM_UP_MS)

    def _open_result(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.bench.message.result)))

    def _read_all(self) -> None:
        whole = QPlainTextEdit(self.bench.message.text)
        whole.setReadOnly(True)
        whole.setMinimumSize(560, 300)
        self.ask("Message", [whole], {}, "Close")

    def _show(self) -> None:
        modelling = self.bench.session.modelling if self.bench.session else None
        job = modelling.job if modelling and modelling.activity is Activity.JOB else None
        progress = self.bench.long_task.progress
        if progress is None and job is not None:
            progress = job.progress[-1] if job.progress else Progress("Starting", 0)
        self.retrain.setEnabled(job is None)
        for control in (self.retrain, self.automatic):
            control.setVisible(modelling is not None)
        learning = modelling.learning if modelling else KeepLearning()
        self.automatic.setChecked(learning.is_on)
        doing = "(training)" if learning.is_learning else "(resting)"
        self.learning.setText(doing if learning.is_on else "")
        if not self._warm_up.isActive():
            self._warm_up.start(_WARM_UP_MS)
        self.cancel.setVisible(job is not None)
        if self._progress.isHidden() == bool(progress):
            self._progress.setVisible(bool(progress))
            self._say()
        if progress:
            self.bar.setValue(round(1000 * progress.fraction))
            self.bar.setFormat(progress.sentence().replace("%", "%\u200b"))

"""The Review tab: the queue of doubtful cases, the outlines to compare, and the evidence."""

from contextlib import suppress
from functools import partial
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QHBoxLayout, QLabel, QWidget

from napari_skinseg.editing.commands import SettleTies
from napari_skinseg.evaluation.specs import EvaluationSpec
from napari_skinseg.evaluation.stored_evaluations import recent_results
from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.study.predictions import STARTER_VERSION
from napari_skinseg.widgets import case_dialogs
from napari_skinseg.widgets.case_grid import CaseGrid
from napari_skinseg.widgets.case_wall import wall_button
from napari_skinseg.widgets.controls import View, column, refill, row, text
from napari_skinseg.widgets.file_dialogs import choose_folder
from napari_skinseg.widgets.operation_dialog import ask_for
from napari_skinseg.workbench import guidance, requests
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.case_session import Comparisons
from napari_skinseg.workbench.settings import DISAGREEMENT, OUTLINE, OVERLAYS
from napari_skinseg.workbench.study_session import StudySession
from napari_skinseg.workbench.work_order import NARROWED, Queue

_ALONE = "One model"
_QUEUE_ROWS = 2
_QUEUE_COLUMNS = 3
_QUEUE_MILLISECONDS = 250


class ReviewTab(View):
    """It hides each control until the study has the model or the readers that it is for."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.doubt = text()
        self.doubt.setStyleSheet("font-weight: bold;")
        self.predicted = text()
        self.agreement = text()
        self.scoring = text()
        self.evaluation = text()
        self.overlay = self.choice(
            [], "What to lay over the case", partial(setattr, bench.settings, "overlay")
        )
        self.beside = self.choice([_ALONE], "Show another version side by side", self._compare)
        self.beside.setMinimumWidth(110)
        self.use_model = self.button(
            "Use the model's outline",
            "Suggest it in place of yours. Your own strokes stay",
            lambda: bench.require_case().suggest_prediction(),
        )
        self._set_up_queue()
        parts = (
            self._case_row(),
            self._queue_row(),
            self.scoring,
            self.queue,
            self.predicted,
            row(self.overlay, self.beside, stretch=0),
            self.use_model,
            self.agreement,
            self._consensus_row(),
        )
        self._controls = QWidget()
        layout = column(self._controls, *parts)
        layout.setStretchFactor(self.queue, 1)
        layout.addStretch()
        layout.addLayout(self._evidence_row())
        layout.addWidget(self.evaluation)
        self._why_empty = text()
        self._why_empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        column(self, self._controls, self._why_empty, margin=4)
        self.follow(self._show, bench.case_changed, bench.study_changed, bench.cases_changed)
        self.follow(self._catch_up, bench.study_changed)
        self._show()

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._catch_up()

    def _catch_up(self) -> None:
        """Start the slow work, which is only worth doing while the tab shows."""
        session = self.bench.session
        if session is None or session.blind:
            self.bench.tasks.cancel("evaluation")
            self._show_evaluation("")
        elif self.isVisible():
            session.review.score_cases()
            self._show_queue()
            read = partial(recent_results, session.study)
            self.bench.tasks.run("evaluation", read, self._show_evaluation)

    def _show_evaluation(self, words: str) -> None:
        with suppress(RuntimeError):  # The panel was closed meanwhile.
            _say(self.evaluation, words)

    def _set_up_queue(self) -> None:
        self.queue = CaseGrid(self.bench, _QUEUE_ROWS, _QUEUE_COLUMNS)
        self.queue.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.queue.setMinimumHeight(130)
        self.queue.setMaximumHeight(250)
        self.queue.chosen.connect(self._open)
        self._queue_timer = QTimer(self, singleShot=True, timeout=self._show_queue)

    def _case_row(self) -> QHBoxLayout:
        flag = self.button(
            "Flag…", "Mark this case with a note", partial(case_dialogs.flag, self), "Q"
        )
        skip = self.button(
            "Skip", "Go on to the next case", lambda: self.bench.require_study().skip(), "N"
        )
        return row(self.doubt, flag, skip, stretch=0)

    def _queue_row(self) -> QHBoxLayout:
        doubtful = self.button(
            "Most doubtful first",
            "Open the most doubtful unfinished case. Y and N then go on through the queue",
            lambda: self.bench.require_study().review_doubtful(),
        )
        return row(doubtful, wall_button(self), stretch=0)

    def _consensus_row(self) -> QHBoxLayout:
        bench = self.bench
        self.consensus = self.button(
            "Consensus",
            "Open it, drafting it first from the readers' majority. It counts once it is approved",
            lambda: bench.require_study().open_consensus(),
        )
        tips = {
            LESION: ("Include ties", "They become lesion, with any part that was drawn there"),
            SKIN: ("Exclude ties", "They become skin, or plain lesion where only a part is tied"),
        }
        self.ties = [
            self.button(title, tip, partial(self._settle_ties, value))
            for value, (title, tip) in tips.items()
        ]
        return row(self.consensus, *self.ties)

    def _settle_ties(self, value: int) -> None:
        self.bench.require_case().apply(SettleTies(value))

    def _evidence_row(self) -> QHBoxLayout:
        return row(
            self.button(
                "Cross-validate…",
                "Score methods by patient, in the background",
                lambda: ask_for(
                    self, "evaluate", {}, {"Score another study's model…": self._score}
                ),
            ),
            self.button(
                "Report…",
                "Write an evaluation as a web page and tables",
                partial(ask_for, self, "report"),
            ),
        )

    def _score(self) -> None:
        if folder := choose_folder(self, "Choose a model's folder, or another study"):
            requests.run(self.bench, EvaluationSpec(model=str(folder)))

    def _open(self, case_id: str) -> None:
        session = self.bench.require_study()
        session.order.go_by_doubt()
        self.guarded(partial(session.open_case, case_id))()

    def _show(self) -> None:
        session = self.bench.session
        is_usable = session is not None and not session.blind
        self._controls.setVisible(is_usable)
        why_empty = "Review is hidden while you are blind." if session else "No study is open."
        _say(self._why_empty, "" if is_usable else why_empty)
        if session is None or session.blind:
            return
        self.doubt.setText(_about_doubt(session))
        self._show_comparisons(session)
        if not self._queue_timer.isActive():
            self._queue_timer.start(_QUEUE_MILLISECONDS)

    def _show_comparisons(self, session: StudySession) -> None:
        case = session.open
        beside = case.comparisons if case else Comparisons()
        mask = case.state.annotation if case else None
        modelling = session.modelling
        has_readers = len(beside.annotators) > 1
        _say(self.predicted, guidance.about_prediction(beside.prediction))
        _say(self.agreement, guidance.about_annotators(self.bench))
        self.consensus.setVisible(has_readers)
        for button in self.ties:
            button.setVisible(mask is not None and mask.has_ties)
        is_suggested = self.bench.settings.from_prediction and not (mask and mask.is_complete)
        self.use_model.setVisible(beside.prediction is not None and not is_suggested)
        overlay = self.bench.settings.overlay
        overlays = [
            each
            for each in OVERLAYS
            if each in (OUTLINE, overlay)
            or (has_readers if each == DISAGREEMENT else modelling.current)
        ]
        refill(self.overlay, overlays, overlay)
        self.overlay.setVisible(len(overlays) > 1)
        others = [f"Beside v{each}" for each in modelling.cards if each != modelling.current]
        chosen = session.review.beside
        refill(self.beside, [_ALONE, *others], f"Beside v{chosen}" if chosen else _ALONE)
        self.beside.setVisible(bool(others))

    def _show_queue(self) -> None:
        session = self.bench.session
        if session is not None and self.queue.isVisible():
            case_id = session.case.id if session.case else None
            queue = session.order.queue(case_id, _QUEUE_ROWS * _QUEUE_COLUMNS)
            self.queue.set_cases(queue.next)
            is_predicting = session.modelling.is_predicting
            self.scoring.setText(_about_queue(queue, is_predicting))
            if is_predicting:  # No row changes when a prediction fails.
                self._queue_timer.start(_QUEUE_MILLISECONDS)

    def _compare(self, choice: str) -> None:
        version = None if choice == _ALONE else int(choice.rpartition("v")[2])
        self.bench.require_study().review.compare_with(version)


def _say(label: QLabel, words: str) -> None:
    label.setText(words)
    label.setVisible(bool(words))


def _about_doubt(session: StudySession) -> str:
    listed = session.cases.rows.get(session.case.id) if session.case else None
    if listed is None or listed.outliner is None:
        return ""
    if listed.doubt is None:
        return "This case is not scored yet." if listed.stale else "This case is not scored."
    version = listed.outliner.version
    whose = "starter" if version == STARTER_VERSION else f"v{version}"
    return f"This case: doubt {listed.doubt:.2f} ({whose})"


def _about_queue(queue: Queue, is_predicting: bool) -> str:
    total = queue.scored + queue.unscored
    if not total:
        return "No case is waiting for review."
    if not queue.unscored:
        progress = "Next, by doubt. Scoring is finished." if queue.next else "This is the last."
    elif is_predicting:
        progress = f"Scoring: {queue.scored:,} of {total:,} so far. The order may change."
    else:
        progress = f"{queue.unscored:,} of {total:,} could not be scored. Open one to see why."
    return f"{progress} {NARROWED}" if queue.is_narrowed else progress

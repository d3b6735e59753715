"""The Review tab: the model's and other annotators' outlines, the consensus, and the evidence."""

from contextlib import suppress
from functools import partial
from typing import Any

from qtpy.QtWidgets import QHBoxLayout

from napari_skinseg.editing.commands import SettleTies
from napari_skinseg.evaluation.specs import EvaluationSpec
from napari_skinseg.evaluation.stored_evaluations import recent_results
from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.widgets import case_dialogs
from napari_skinseg.widgets.controls import View, column, refill, row, text
from napari_skinseg.widgets.file_dialogs import choose_folder
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.widgets.operation_dialog import ask_for
from napari_skinseg.workbench import guidance, requests
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.case_session import Comparisons
from napari_skinseg.workbench.settings import OVERLAYS

_ALONE = "One model"


class ReviewTab(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.doubtful = self.button(
            "Most doubtful first",
            "Sort the cases by the model's doubt, and begin with the unfinished ones",
            lambda: bench.require_study().review_doubtful(),
        )
        self.predicted = FittedText(3)
        self.agreement = FittedText(2)
        self.evaluation = text()
        self.overlay = self.choice(
            OVERLAYS, "What to lay over the case", partial(setattr, bench.settings, "overlay")
        )
        self.beside = self.choice([_ALONE], "Show another version side by side", self._compare)
        parts = (
            self.doubtful,
            self.predicted,
            row(self.overlay, self.beside, stretch=0),
            self._verdict_row(),
            self.agreement,
            self._consensus_row(),
            text("For the paper"),
            self._evidence_row(),
            self.evaluation,
        )
        column(self, *parts, margin=4).addStretch()
        self.beside.setMinimumWidth(110)
        self.follow(self._show, bench.case_changed, bench.study_changed)
        self.follow(self._read_evaluation, bench.study_changed)
        self._show()

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._read_evaluation()

    def _read_evaluation(self) -> None:
        session = self.bench.session
        if session is None or session.blind:
            self.bench.tasks.cancel("evaluation")
            self.evaluation.clear()
        elif self.isVisible():
            read = partial(recent_results, session.study)
            self.bench.tasks.run("evaluation", read, self._show_evaluation)

    def _show_evaluation(self, words: str) -> None:
        with suppress(RuntimeError):  # The panel was closed meanwhile.
            self.evaluation.setText(words)

    def _verdict_row(self) -> QHBoxLayout:
        bench = self.bench
        self.use_model = self.button(
            "Use the model's outline",
            "Suggest it in place of yours. Your own strokes stay",
            lambda: bench.require_case().suggest_prediction(),
        )
        flag = self.button(
            "Flag…", "Mark this case with a note", partial(case_dialogs.flag, self), "Q"
        )
        skip = self.button(
            "Skip", "Go on to the next case", lambda: bench.require_study().step(1), "N"
        )
        return row(self.use_model, flag, skip, stretch=0)

    def _consensus_row(self) -> QHBoxLayout:
        bench = self.bench
        self.consensus = self.button(
            "Consensus",
            "Open it, drafting it first from the readers' majority. It counts once it is approved",
            lambda: bench.require_study().open_consensus(),
        )
        self.ties = [
            self.button(
                f"Ties are {name}",
                f"Settle all that the vote left open as {name}",
                lambda value=value: bench.require_case().apply(SettleTies(value)),  # type: ignore[misc]
            )
            for value, name in ((LESION, "lesion"), (SKIN, "skin"))
        ]
        return row(self.consensus, *self.ties)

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

    def _show(self) -> None:
        session = self.bench.session
        case = self.bench.case
        beside = case.comparisons if case else Comparisons()
        self.setEnabled(session is not None and not session.blind)
        self.predicted.setText(guidance.about_prediction(beside.prediction))
        self.agreement.setText(guidance.about_annotators(self.bench))
        self.use_model.setEnabled(beside.prediction is not None)
        self.consensus.setEnabled(len(beside.annotators) > 1)
        for button in self.ties:
            button.setEnabled(case is not None and case.state.annotation.has_ties)
        if session is None:
            return
        modelling = session.modelling
        chosen = session.review.beside
        self.doubtful.setEnabled(modelling.current is not None)
        self.overlay.setCurrentText(self.bench.settings.overlay)
        others = [
            f"Beside v{version}" for version in modelling.cards if version != modelling.current
        ]
        refill(self.beside, [_ALONE, *others], f"Beside v{chosen}" if chosen else _ALONE)

    def _compare(self, choice: str) -> None:
        version = None if choice == _ALONE else int(choice.rpartition("v")[2])
        self.bench.require_study().review.compare_with(version)

"""The Review tab: the queue, overlays, annotators and evidence."""

from functools import partial
from typing import Any

from qtpy.QtCore import QSize, Qt, QTimer, Signal
from qtpy.QtWidgets import QAbstractItemView, QHBoxLayout, QHeaderView, QTableView

from napari_skinseg.widgets import case_dialogs, experiment_dialogs
from napari_skinseg.widgets.controls import View, column, refill, row, tell, text
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.widgets.queue_table import COLUMNS, QueueTable
from napari_skinseg.workbench import guidance
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.case_session import Comparisons
from napari_skinseg.workbench.settings import OVERLAYS

_ALONE = "One model"


class ReviewTab(View):
    """`correcting` is set while a case is corrected in the Label tab, so that the order holds."""

    correct_pressed = Signal()

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.queue, self.table = QueueTable(), QTableView()
        self.correcting = False
        self._set_up_table()
        self.overlay = self.choice(
            OVERLAYS, "What to lay over the case", partial(setattr, bench.settings, "overlay")
        )
        self.beside = self.choice([_ALONE], "Show another version side by side", self._compare)
        self.agreement = text()
        self.predicted = FittedText(2)
        self.use_model = self.button(
            "Use model",
            "Suggest the model's outline in place of yours. Your own strokes stay",
            lambda: bench.require_case().suggest_prediction(),
        )
        self.consensus = self.button(
            "Make consensus",
            "The majority of the approved masks becomes the truth; the originals stay",
            lambda: bench.require_study().make_consensus(),
        )
        layout = column(
            self,
            self.table,
            self.predicted,
            self._verdict_row(),
            row(self.overlay, self.beside),
            self.agreement,
            self.consensus,
            self._evidence_row(),
            margin=4,
        )
        layout.setStretch(0, 1)
        self._resort = QTimer(self, singleShot=True, interval=700, timeout=self._show_queue)
        self.follow(self._show_row, bench.queue_changed)
        self.follow(self._show_case, bench.case_changed, bench.study_changed)
        self._show_queue()
        self._show_case()

    def stop_correcting(self) -> None:
        self.correcting = False

    def showEvent(self, event: Any) -> None:
        self._follow_order()

    def hideEvent(self, event: Any) -> None:
        if self.bench.session is not None and not self.correcting:
            self.bench.session.order = None

    def _verdict_row(self) -> QHBoxLayout:
        return row(
            self.button(
                "Correct", "Go to the Label tab to fix the outline", self.correct_pressed.emit, "W"
            ),
            self.button(
                "Flag…", "Mark this case with a note", partial(case_dialogs.flag, self), "Q"
            ),
            self.button(
                "Skip", "Go on to the next case", lambda: self.bench.require_study().step(1), "N"
            ),
            self.use_model,
        )

    def _evidence_row(self) -> QHBoxLayout:
        return row(
            self.button(
                "Cross-validate…",
                "Score methods by patient, in the background",
                partial(experiment_dialogs.evaluate, self),
            ),
            self.button(
                "Report…",
                "Write the latest evaluation as a web page and tables",
                partial(experiment_dialogs.report, self),
            ),
        )

    def _set_up_table(self) -> None:
        table = self.table
        table.setModel(self.queue)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.setIconSize(QSize(32, 24))
        table.setStyleSheet(
            "* { font-size: 11px; } QHeaderView::section, QTableView::item { padding: 0px; }"
        )
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(30)
        header = table.horizontalHeader()
        header.setMinimumSectionSize(30)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for at, width in enumerate((68, 36, 52), 1):
            header.resizeSection(at, width)
        header.setSortIndicator(len(COLUMNS) - 1, Qt.SortOrder.DescendingOrder)
        table.setSortingEnabled(True)
        table.setMinimumHeight(120)
        table.clicked.connect(
            self.guarded(
                lambda: self.bench.require_study().open_case(
                    self.queue.rows[table.currentIndex().row()].case
                )
            )
        )
        self.queue.modelReset.connect(self._follow_order)

    def _follow_order(self) -> None:
        if self.bench.session is not None and self.isVisible():
            self.bench.session.order = [each.case for each in self.queue.rows]
        self._mark_case()

    def _show_queue(self) -> None:
        session = self.bench.session
        self.queue.show(
            list(session.review.rows.values()) if session else [], bool(session and session.blind)
        )

    def _show_row(self, case_id: str | None) -> None:
        if case_id is None or self.bench.session is None:
            self._show_queue()
            return
        fresh = self.bench.session.review.rows[case_id]
        at = self.queue.places.get(case_id)
        if (at is None or self.queue.rows[at].doubt != fresh.doubt) and not self._resort.isActive():
            self._resort.start()
        self.queue.update(fresh)

    def _mark_case(self) -> None:
        case = self.bench.session and self.bench.session.case
        if case and case.id in self.queue.places:
            self.table.selectRow(self.queue.places[case.id])

    def _show_case(self) -> None:
        session, case = self.bench.session, self.bench.case
        beside = case.comparisons if case else Comparisons()
        self.predicted.setText(guidance.about_prediction(beside.prediction))
        self.use_model.setEnabled(beside.prediction is not None)
        self.setEnabled(session is not None)
        if session is None:
            self._show_queue()
            return
        self._mark_case()
        self.overlay.setCurrentText(self.bench.settings.overlay)
        others = [
            f"Beside v{version}"
            for version in session.modelling.cards
            if version != session.modelling.current
        ]
        refill(
            self.beside,
            [_ALONE, *others],
            f"Beside v{session.review.beside}" if session.review.beside else _ALONE,
        )
        for box in (self.overlay, self.beside):
            box.setEnabled(not session.blind)
        lines = [
            "{} and {}: Dice {:.2f}".format(*each.annotators, each.scores["dice"])
            + " (both began from one model)" * each.shared_start
            for each in beside.agreements
        ]
        tell(self.agreement, "\n".join(lines))
        self.consensus.setVisible(bool(lines))

    def _compare(self, choice: str) -> None:
        self.bench.require_study().compare_with(
            None if choice == _ALONE else int(choice.rpartition("v")[2])
        )

"""The Review tab: the queue, overlays, annotators and evidence."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtWidgets import QAbstractItemView, QHBoxLayout, QHeaderView, QTableView

from napari_skinseg.imaging.prediction import NO_LESION
from napari_skinseg.widgets import case_dialogs, experiment_dialogs
from napari_skinseg.widgets.controls import View, column, refill, row, tell, text
from napari_skinseg.widgets.queue_table import COLUMNS, QueueTable
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.overlays import OVERLAYS, Shown

_ALONE = "One model"


class ReviewTab(View):
    """`reviewing` is set while a case is corrected in the Label tab, so that the order holds."""

    def __init__(self, bench: Workbench, correct: Callable[[], None]) -> None:
        super().__init__(bench)
        self.queue, self.table = QueueTable(), QTableView()
        self.reviewing = False
        self._set_up_table()
        self.overlay = self.choice(OVERLAYS, "What to lay over the case", bench.overlays.choose)
        self.beside = self.choice([_ALONE], "Show another version side by side", self._compare)
        self.agreement = text()
        self.consensus = self.button(
            "Make consensus",
            "The majority of the approved masks becomes the truth; the originals stay",
            lambda: bench.at_work().make_consensus(),
        )
        layout = column(
            self,
            self.table,
            self._verdict_row(correct),
            row(self.overlay, self.beside),
            self.agreement,
            self.consensus,
            self._evidence_row(),
            margin=4,
        )
        layout.setStretch(0, 1)
        self._resort = QTimer(self, singleShot=True, interval=700, timeout=self._show_queue)
        self.follow(self._show_row, bench.queue_changed)
        self.follow(
            self._show_case, bench.case_changed, bench.overlays.changed, bench.study_changed
        )
        self._show_queue()

    def showEvent(self, event: Any) -> None:
        self._follow_order()

    def hideEvent(self, event: Any) -> None:
        if self.bench.sitting is not None and not self.reviewing:
            self.bench.sitting.order = None

    def _verdict_row(self, correct: Callable[[], None]) -> QHBoxLayout:
        return row(
            self.button("Correct", "Go to the Label tab with the brush", correct, "W"),
            self.button(
                "Flag…", "Mark this case with a note", partial(case_dialogs.flag, self), "Q"
            ),
            self.button(
                "Skip", "Go on to the next case", lambda: self.bench.at_work().step(1), "N"
            ),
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
        table.setWordWrap(False)
        table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        table.setStyleSheet(
            "* { font-size: 11px; } QHeaderView::section, QTableView::item { padding: 0px; }"
        )
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(28)
        header = table.horizontalHeader()
        header.setMinimumSectionSize(30)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for at, width in enumerate((50, 68, 36, 52), 1):
            header.resizeSection(at, width)
        header.setSortIndicator(len(COLUMNS) - 1, Qt.SortOrder.DescendingOrder)
        table.setSortingEnabled(True)
        table.setMinimumHeight(120)
        table.clicked.connect(
            self.guarded(
                lambda: self.bench.at_work().open_case(
                    self.queue.rows[table.currentIndex().row()].case
                )
            )
        )
        self.queue.modelReset.connect(self._follow_order)

    def _follow_order(self) -> None:
        if self.bench.sitting is not None and self.isVisible():
            self.bench.sitting.order = [each.case for each in self.queue.rows]
        self._mark_case()

    def _show_queue(self) -> None:
        sitting = self.bench.sitting
        self.queue.show(
            list(sitting.review.rows.values()) if sitting else [], bool(sitting and sitting.blind)
        )

    def _show_row(self, case_id: str | None) -> None:
        if case_id is None or self.bench.sitting is None:
            self._show_queue()
            return
        fresh = self.bench.sitting.review.rows[case_id]
        at = self.queue.places.get(case_id)
        if (at is None or self.queue.rows[at].doubt != fresh.doubt) and not self._resort.isActive():
            self._resort.start()
        self.queue.update(fresh)

    def _mark_case(self) -> None:
        case = self.bench.sitting and self.bench.sitting.case
        if case and case.id in self.queue.places:
            self.table.selectRow(self.queue.places[case.id])

    def _show_case(self) -> None:
        sitting, overlays = self.bench.sitting, self.bench.overlays
        self.setEnabled(sitting is not None)
        if sitting is None:
            self._show_queue()
            return
        self._mark_case()
        self.overlay.setCurrentText(overlays.overlay)
        others = [
            f"Beside v{version}"
            for version in sitting.modelling.cards
            if version != sitting.modelling.current
        ]
        refill(
            self.beside,
            [_ALONE, *others],
            f"Beside v{sitting.review.beside}" if sitting.review.beside else _ALONE,
        )
        for box in (self.overlay, self.beside):
            box.setEnabled(not sitting.blind)
        lines = [
            "{} and {}: Dice {:.2f}".format(*each.annotators, each.scores["dice"])
            + " (shared start)" * each.shared_start
            for each in overlays.agreements
        ]
        tell(self.agreement, "\n".join(lines))
        self.consensus.setVisible(bool(lines))

    def _compare(self, choice: str) -> None:
        self.bench.at_work().review.compare_with(
            None if choice == _ALONE else int(choice.rpartition("v")[2])
        )


def describe_prediction(shown: Shown | None) -> str:
    if shown is None:
        return ""
    found = shown.prediction
    line = f"Model v{shown.version} {'trained on' if shown.seen else 'has not seen'} this patient."
    if found.lesion_type == NO_LESION:
        return f"{line} It finds no lesion."
    chances = ", ".join(
        f"{name} {chance:.0%}"
        for name, chance in sorted(found.types.items(), key=lambda pair: -pair[1])[:3]
    )
    return f"{line} Type, for research only: {found.lesion_type} ({chances})." if chances else line

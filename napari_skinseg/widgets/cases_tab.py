"""The Cases tab: search, filter and sort the study, and tidy one case or many."""

from functools import partial

from qtpy.QtCore import QEvent, QItemSelectionModel, QModelIndex, QObject, QSize, Qt
from qtpy.QtWidgets import (
    QAbstractItemView,
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QTableView,
)

from napari_skinseg.errors import SkinsegError
from napari_skinseg.widgets import tidy_dialogs
from napari_skinseg.widgets.canvas import canvas_of
from napari_skinseg.widgets.case_order import OrderMenus
from napari_skinseg.widgets.case_table import CaseListModel
from napari_skinseg.widgets.case_wall import wall_button
from napari_skinseg.widgets.controls import View, column, row, text
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.case_list import Query

_LEAVING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape)


class CasesTab(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.model = CaseListModel(bench)
        self._marked: str | None = None
        self._set_up_table()
        self.search = QLineEdit(placeholderText="Search, or diagnosis:melanoma -patient:7")
        self.search.setToolTip("Words in any field, field:word for one, and -word to leave out")
        self.search.setClearButtonEnabled(True)
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.search.textChanged.connect(
            self.guarded(lambda: self._choose(search=self.search.text()))
        )
        self.search.installEventFilter(self)
        parts = (self.search, OrderMenus(bench), self.table, self._actions_row())
        column(self, *parts, margin=4).setStretchFactor(self.table, 1)
        self.follow(self._show_rows, bench.cases_changed)
        self.follow(self._show_query, bench.study_changed)
        self.follow(self._mark_case, bench.case_changed)
        self._show_rows(None)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """While the user types, every key is the search box's. Enter or Esc gives them back."""
        if event.type() == QEvent.Type.ShortcutOverride:
            event.accept()
            return True
        if event.type() == QEvent.Type.KeyPress and event.key() in _LEAVING_KEYS:
            canvas_of(self.window()).setFocus()
            return True
        return False

    def selected(self) -> list[str]:
        spans = self.table.selectionModel().selection()
        rows = sorted({at for span in spans for at in range(span.top(), span.bottom() + 1)})
        if not rows:
            raise SkinsegError("Select some cases first. Ctrl-click or Shift-click for several.")
        return [self.model.ids[at] for at in rows]

    def _set_up_table(self) -> None:
        self.table = QTableView()
        self.table.setModel(self.model)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.setShowGrid(False)
        self.table.setStyleSheet(
            "* { font-size: 11px; } QHeaderView::section, ::item { padding: 0px; }"
        )
        self.table.clicked.connect(self._open)
        self.table.setIconSize(QSize(44, 34))
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(42)
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setHighlightSections(False)
        header.resizeSection(1, 66)
        header.resizeSection(2, 78)
        header.sectionClicked.connect(self._sort_by_column)
        self.table.setMinimumHeight(120)

    def _actions_row(self) -> QHBoxLayout:
        def on_selection(action: tidy_dialogs.Tidying) -> None:
            action(self, self.selected())

        self.count = text(wrap=False)
        self.tidy = self.button(
            "Tidy", "Edit, exclude, assign or remove the selected cases", lambda: None
        )
        self.tidy.setMinimumWidth(64)
        groups = [
            {title: partial(on_selection, action) for title, action in group.items()}
            for group in tidy_dialogs.MENU
        ]
        self.tidy.setMenu(self.menu(*groups))
        self.select_all = self.button(
            "Select all", "Select every case that is listed", self.table.selectAll
        )
        return row(self.count, wall_button(self), self.select_all, self.tidy, stretch=0)

    def _choose(self, **changes: object) -> None:
        if self.bench.session is not None:
            self.bench.session.cases.choose(**changes)

    def _sort_by_column(self, section: int) -> None:
        title = ("Case", "Status", self.model.field)[section]
        query = self._query()
        self._choose(sort=title, descending=title == query.sort and not query.descending)

    def _query(self) -> Query:
        return self.bench.session.cases.query if self.bench.session else Query()

    def _open(self, index: QModelIndex) -> None:
        session = self.bench.session
        case_id = self.model.ids[index.row()]
        self._marked = case_id
        if session and self.selected_count() == 1 and not session.cases.rows[case_id].removed:
            self.guarded(partial(session.open_case, case_id))()

    def selected_count(self) -> int:
        return sum(
            span.height() for span in self.table.selectionModel().selection() if span.left() == 0
        )

    def _show_rows(self, case_id: str | None) -> None:
        session = self.bench.session
        sort = self._query().sort
        field = sort if sort not in (None, "Case", "Status") else self.model.field
        if session is None or field not in session.cases.fields:
            field = "Patient"
        shown = session.cases.shown if session and session.cases.rows else []
        if case_id is None and (shown != self.model.ids or field != self.model.field):
            self.model.reset(field)
            self._marked = None
            self._mark_case()
        if case_id is None:
            self._show_query()
        self.table.viewport().update()

    def _show_query(self) -> None:
        session = self.bench.session
        query = self._query()
        self.setEnabled(session is not None)
        self.tidy.setVisible(session is not None and not session.blind)
        self.select_all.setVisible(not self.tidy.isHidden())
        if self.search.text() != query.search:
            self.search.setText(query.search)
        if session is None and self.model.ids:
            self.model.reset("Patient")
        self.count.setText(f"{len(self.model.ids):,} listed")

    def _mark_case(self) -> None:
        case = self.bench.session.case if self.bench.session else None
        if case is not None and case.id != self._marked and case.id in self.model.ids:
            self._marked = case.id
            index = self.model.index(self.model.ids.index(case.id), 0)
            flags = QItemSelectionModel.SelectionFlag
            self.table.selectionModel().setCurrentIndex(index, flags.ClearAndSelect | flags.Rows)
            self.table.scrollTo(index)

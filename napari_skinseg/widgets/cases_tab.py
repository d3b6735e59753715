"""The Cases tab: search, filter and sort the study, and tidy one case or many."""

from functools import partial

from qtpy.QtCore import QEvent, QItemSelectionModel, QModelIndex, QObject, QSize, Qt
from qtpy.QtWidgets import (
    QAbstractItemView,
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QListView,
    QStackedWidget,
    QTableView,
)

from napari_skinseg.errors import SkinsegError
from napari_skinseg.widgets import tidy_dialogs
from napari_skinseg.widgets.canvas import canvas_of
from napari_skinseg.widgets.case_table import CaseListModel
from napari_skinseg.widgets.controls import View, column, refill, row, text
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.case_list import Query
from napari_skinseg.workbench.case_rows import QUALITY_FIELDS

_AS_ADDED = "As added"
_LEAVING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape)


class CasesTab(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.model = CaseListModel(bench)
        self._marked: str | None = None
        self._set_up_views()
        self.search = QLineEdit(placeholderText="Search, or diagnosis:melanoma -patient:7")
        self.search.setToolTip("Words in any field, field:word for one, and -word to leave out")
        self.search.setClearButtonEnabled(True)
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.search.textChanged.connect(
            self.guarded(lambda: self._choose(search=self.search.text()))
        )
        self.search.installEventFilter(self)
        self.only = self.choice([], "Which cases to list", lambda name: self._choose(only=name))
        self.sort = self.choice([], "The field to show and sort by", self._sort_by)
        self.reverse = self.button("↓", "Reverse the order", self._reverse, checkable=True)
        parts = (
            self.search,
            row(self.only, self.sort, self.reverse),
            self.views,
            self._actions_row(),
        )
        column(self, *parts, margin=4).setStretchFactor(self.views, 1)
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

    def _set_up_views(self) -> None:
        self.table = QTableView()
        self.wall = QListView()
        self.views = QStackedWidget()
        for view in (self.table, self.wall):
            view.setModel(self.model)
            view.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
            view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
            view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            view.setWordWrap(True)
            view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
            view.setStyleSheet(
                "* { font-size: 11px; } QHeaderView::section, ::item { padding: 0px; }"
            )
            view.clicked.connect(self._open)
            self.views.addWidget(view)
        self.wall.setSelectionModel(self.table.selectionModel())
        self.wall.setViewMode(QListView.ViewMode.IconMode)
        self.wall.setMovement(QListView.Movement.Static)
        self.wall.setResizeMode(QListView.ResizeMode.Adjust)
        self.wall.setLayoutMode(QListView.LayoutMode.Batched)
        self.wall.setUniformItemSizes(True)
        self.wall.setIconSize(QSize(96, 72))
        self.wall.setGridSize(QSize(101, 118))
        self.table.setIconSize(QSize(44, 34))
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(42)
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, 66)
        header.resizeSection(2, 78)
        header.sectionClicked.connect(self._sort_by_column)
        self.views.setMinimumHeight(120)

    def _actions_row(self) -> QHBoxLayout:
        def on_selection(action: tidy_dialogs.Tidying) -> None:
            action(self, self.selected())

        self.count = text(wrap=False)
        self.as_wall = self.button(
            "Wall", "Thumbnails in place of the table", self._switch, checkable=True
        )
        self.tidy = self.button(
            "Tidy", "Edit, exclude, assign or remove the selected cases", lambda: None
        )
        self.tidy.setMinimumWidth(64)
        groups = [
            {title: partial(on_selection, action) for title, action in group.items()}
            for group in tidy_dialogs.MENU
        ]
        self.tidy.setMenu(self.menu(*groups))
        everything = self.button(
            "Select all", "Select every case that is listed", self.table.selectAll
        )
        return row(self.count, self.as_wall, everything, self.tidy, stretch=0)

    def _switch(self) -> None:
        self.views.setCurrentWidget(self.wall if self.as_wall.isChecked() else self.table)

    def _choose(self, **changes: object) -> None:
        if self.bench.session is not None:
            self.bench.session.cases.choose(**changes)

    def _sort_by(self, title: str) -> None:
        worst_is_highest = title in {"Doubt", *QUALITY_FIELDS} - {"Focus"}
        self._choose(sort=None if title == _AS_ADDED else title, descending=worst_is_highest)

    def _sort_by_column(self, section: int) -> None:
        title = ("Case", "Status", self.model.field)[section]
        query = self._query()
        self._choose(sort=title, descending=title == query.sort and not query.descending)

    def _reverse(self) -> None:
        query = self._query()
        self._choose(sort=query.sort or "Case", descending=not query.descending)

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
        shown = session.cases.shown if session and session.cases.rows else []
        if case_id is None and (shown != self.model.ids or field != self.model.field):
            self.model.reset(field or "Patient")
            self._marked = None
            self._mark_case()
        if case_id is None:
            self._show_query()
        self.views.currentWidget().viewport().update()

    def _show_query(self) -> None:
        session = self.bench.session
        query = self._query()
        self.setEnabled(session is not None)
        self.tidy.setEnabled(session is not None and not session.blind)
        refill(self.only, list(session.cases.filters) if session else [], query.only)
        refill(
            self.sort,
            [_AS_ADDED, *(session.cases.fields if session else ())],
            query.sort or _AS_ADDED,
        )
        self.reverse.setChecked(query.descending)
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
            self.views.currentWidget().scrollTo(index)

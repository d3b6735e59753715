"""The table of what would be added, in which any cell can be corrected."""

import os
from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, QTimer, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QComboBox, QStyledItemDelegate, QTableView, QWidget

from napari_skinseg.intake.plan import Plan
from napari_skinseg.intake.table import CHOICES, FINDINGS, PATHS, Row, mask_cells, mask_file_in
from napari_skinseg.widgets.controls import plain_tip
from napari_skinseg.widgets.file_dialogs import choose_file

_USUAL = ("case", "image", "mask", "patient", "diagnosis", *FINDINGS)
_WHEN_FILLED = ("mask_part", "annotator", "mask_as")
_BROWSE = "Choose a file…"
_WIDEST_COLUMN = 170
_NARROWEST_REMARKS = 200
_Role = Qt.ItemDataRole


class PlanRows(QAbstractTableModel):
    """`corrected` carries a row's number and its new cells."""

    corrected = Signal(int, dict)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.titles: list[str] = []
        self.cells: list[Row] = []
        self._refused: set[int] = set()
        self._folders: dict[str, str] = {}
        self._masks: list[Row] = []

    def show(self, plan: Plan, every_column: bool) -> None:
        """An open editor stays, unless the table has another shape now."""
        cells = [entry.cells() for entry in plan.entries]
        filled = {name for name in _WHEN_FILLED if any(row.get(name) for row in cells)}
        titles = [name for name in plan.columns[1:] if every_column or name in {*_USUAL, *filled}]
        titles.sort(key="remarks".__eq__)
        is_reshaped = (titles, len(cells)) != (self.titles, len(self.cells))
        if is_reshaped:
            self.beginResetModel()
        self.titles = titles
        self.cells = cells
        self._refused = {at for at, entry in enumerate(plan.entries) if entry.refusal}
        used = set(map(mask_file_in, plan.rows))
        self._masks = [mask_cells(file) for file in sorted(plan.scan.masks, key=used.__contains__)]
        self._folders = {name: _shared_folder([*cells, *self._masks], name) for name in PATHS}
        if is_reshaped:
            self.endResetModel()
        elif cells:
            self.dataChanged.emit(self.index(0, 0), self.index(len(cells) - 1, len(titles) - 1))

    def choices(self, index: QModelIndex) -> dict[str, Row]:
        """By its title, the cells that each choice for a cell gives. Unused masks come first."""
        name = self.titles[index.column()]
        if name in CHOICES:
            return {each: {name: each} for each in ("", *CHOICES[name])}
        if name not in PATHS:
            return {}
        found = self._masks if name == "mask" else []
        choices: dict[str, Row] = {self._shown(self.cells[index.row()], name): {}, _BROWSE: {}}
        choices |= {
            f"{self._shown(each, name)} {each['mask_part']}".strip(): each for each in found
        }
        return choices | {"None": {name: ""}}

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.cells)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.titles)

    def headerData(self, section: int, orientation: Any, role: Any = None) -> Any:
        is_title = orientation == Qt.Orientation.Horizontal and role == _Role.DisplayRole
        return self.titles[section].replace("_", " ") if is_title else None

    def flags(self, index: QModelIndex) -> Any:
        flags = super().flags(index)
        if index.column() == 0:
            flags |= Qt.ItemFlag.ItemIsUserCheckable
        is_finding = self.titles[index.column()] in FINDINGS
        return flags if is_finding else flags | Qt.ItemFlag.ItemIsEditable

    def data(self, index: QModelIndex, role: Any = _Role.DisplayRole) -> Any:
        row = self.cells[index.row()]
        name = self.titles[index.column()]
        if role in (_Role.DisplayRole, _Role.EditRole):
            return self._shown(row, name)
        if role == _Role.ToolTipRole and row.get(name):
            return plain_tip(row[name])
        if role == _Role.ForegroundRole and name == "remarks" and index.row() in self._refused:
            return QColor("#e8730c")
        if role == _Role.CheckStateRole and index.column() == 0:
            return Qt.CheckState.Unchecked if row["add"] == "no" else Qt.CheckState.Checked
        return None

    def setData(self, index: QModelIndex, value: Any, role: Any = _Role.EditRole) -> bool:
        if role == _Role.CheckStateRole:
            value = {"add": "yes" if Qt.CheckState(value) == Qt.CheckState.Checked else "no"}
        cells = value if isinstance(value, dict) else {self.titles[index.column()]: value.strip()}
        row = self.cells[index.row()]
        if any(row.get(name, "") != cell for name, cell in cells.items()):
            row |= cells
            self.corrected.emit(index.row(), cells)
        return True

    def _shown(self, row: Row, name: str) -> str:
        return row.get(name, "").removeprefix(self._folders.get(name, ""))


class _Editors(QStyledItemDelegate):
    """A list for a cell that has choices, and a line of text for any other."""

    def createEditor(self, parent: QWidget, option: Any, index: QModelIndex) -> QWidget:
        rows = index.model()
        if not (choices := rows.choices(index)):
            return super().createEditor(parent, option, index)
        box = QComboBox(parent)
        box.addItems(list(choices))
        box.setCurrentText(index.data())
        box.view().setMinimumWidth(2 * _WIDEST_COLUMN)
        place = index.row(), index.column()

        def choose() -> None:
            title = box.currentText()
            self.closeEditor.emit(box)
            path = choose_file(parent, _BROWSE) if title == _BROWSE else None
            cells = {rows.titles[place[1]]: str(path)} if path else choices[title]
            rows.setData(rows.index(*place), cells)

        box.activated.connect(choose)
        QTimer.singleShot(0, box.showPopup)
        return box

    def setEditorData(self, editor: QWidget, index: QModelIndex) -> None:
        """A check that ends meanwhile must not undo what is being typed."""
        if not (isinstance(editor, QComboBox) or editor.isModified()):
            super().setEditorData(editor, index)

    def setModelData(self, editor: QWidget, model: Any, index: QModelIndex) -> None:
        if not isinstance(editor, QComboBox):
            super().setModelData(editor, model, index)


class PlanTable(QTableView):
    """Only the rows on show are measured, since measuring them all would hold the window."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = PlanRows(self)
        self.setModel(self.rows)
        self.setItemDelegate(_Editors(self))
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(24)
        self.verticalHeader().setDefaultSectionSize(24)
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalHeader().setResizeContentsPrecision(0)
        self.horizontalHeader().setResizeContentsPrecision(50)
        self.verticalScrollBar().valueChanged.connect(self._fit_rows)

    def show_plan(self, plan: Plan, every_column: bool) -> None:
        self.rows.show(plan, every_column)
        last = len(self.rows.titles) - 1
        for column in range(last):
            self.resizeColumnToContents(column)
            self.setColumnWidth(column, min(self.columnWidth(column) + 8, _WIDEST_COLUMN))
        self.setColumnWidth(last, _NARROWEST_REMARKS)
        self._fit_rows()

    def _fit_rows(self, *_: Any) -> None:
        row = max(0, self.rowAt(0))
        while row < self.rows.rowCount() and self.rowViewportPosition(row) <= self.height():
            self.resizeRowToContents(row)
            row += 1


def _shared_folder(rows: Sequence[Row], name: str) -> str:
    shared = os.path.commonprefix([row[name] for row in rows if row.get(name)])  # noqa: RUF071
    return shared[: shared.rfind(os.sep) + 1]

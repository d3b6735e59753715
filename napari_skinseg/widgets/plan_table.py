"""The table of what would be added. It holds thousands of rows, and cuts no text off."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QAbstractItemView, QTableView

_WIDEST_COLUMN = 230
_REMARKS = 260
_MARGIN = 16
_WIDEST_TABLE = 1240
_LONG_WORD = re.compile(r"\S{24,}")


class TextRows(QAbstractTableModel):
    """With `unticked`, which holds row numbers, each row has a tick box."""

    def __init__(
        self, titles: Sequence[str], rows: Sequence[Sequence[object]], unticked: set[int] | None
    ) -> None:
        super().__init__()
        self.titles = titles
        self.cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
        self.unticked = unticked

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.cells)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.titles)

    def headerData(self, section: int, orientation: Any, role: Any = None) -> Any:
        is_title = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self.titles[section] if is_title else None

    def flags(self, index: QModelIndex) -> Any:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsUserCheckable if self._has_box(index) else flags

    def data(self, index: QModelIndex, role: Any = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            # Qt wraps only between words, so a long name gets invisible places to break.
            cell = self.cells[index.row()][index.column()]
            return _LONG_WORD.sub(lambda word: "\u200b".join(word[0]), cell)
        if role == Qt.ItemDataRole.CheckStateRole and self._has_box(index):
            is_unticked = index.row() in (self.unticked or ())
            return Qt.CheckState.Unchecked if is_unticked else Qt.CheckState.Checked
        return None

    def setData(self, index: QModelIndex, value: Any, role: Any = None) -> bool:
        self.tick([index.row()], Qt.CheckState(value) == Qt.CheckState.Checked)
        return True

    def tick(self, rows: Collection[int], ticked: bool) -> None:
        if self.unticked is None:
            return
        if ticked:
            self.unticked.difference_update(rows)
        else:
            self.unticked.update(rows)
        self.dataChanged.emit(self.index(0, 0), self.index(len(self.cells) - 1, 0))

    def _has_box(self, index: QModelIndex) -> bool:
        return self.unticked is not None and index.column() == 0


class WrappingTable(QTableView):
    """Only the rows on show are measured, since measuring them all would hold the window."""

    def __init__(self, rows: TextRows) -> None:
        super().__init__()
        rows.setParent(self)
        self.setModel(rows)
        self.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(24)
        self.verticalHeader().setMinimumSectionSize(24)
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalScrollBar().valueChanged.connect(self._fit_rows)
        self.horizontalHeader().sectionResized.connect(self._fit_rows)
        self.setMinimumHeight(min(170, 60 + 24 * len(rows.cells)))
        self._size_columns(rows)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fit_rows()

    def _size_columns(self, rows: TextRows) -> None:
        columns = zip(rows.titles, *rows.cells, strict=True)
        longest = [max(cells, key=len) for cells in columns]
        # The style sheet's font may be larger than the one that the table has so far.
        widths = [round(1.15 * self.fontMetrics().horizontalAdvance(each)) for each in longest]
        widths = [min(_WIDEST_COLUMN, width) + _MARGIN for width in widths]
        if rows.unticked is not None:
            widths[0] += 24
        squeeze = min(1, (_WIDEST_TABLE - _REMARKS) / sum(widths[:-1]))
        for column, width in enumerate(widths[:-1]):
            self.setColumnWidth(column, int(width * squeeze))
        self.setMinimumWidth(int(sum(widths[:-1]) * squeeze) + min(_REMARKS, widths[-1]) + 30)

    def _fit_rows(self, *_: Any) -> None:
        row = max(0, self.rowAt(0))
        while row < self.model().rowCount() and self.rowViewportPosition(row) <= self.height():
            self.resizeRowToContents(row)
            row += 1

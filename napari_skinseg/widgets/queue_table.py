"""The review queue as a sortable table."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor, QIcon, QPixmap

from napari_skinseg.formats.text import natural_order
from napari_skinseg.widgets.controls import plain_tip
from napari_skinseg.workbench.queue import QueueRow

COLUMNS = ("name", "status", "dice", "doubt")
_TITLES = ("Case", "Status", "Dice", "Doubt")
_Role = Qt.ItemDataRole


class QueueTable(QAbstractTableModel):
    """When `blind`, nothing that comes from the model is shown or sorted by."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[QueueRow] = []
        self.places: dict[str, int] = {}
        self.blind = False
        self._sorted_by = len(COLUMNS) - 1, Qt.SortOrder.DescendingOrder

    def show(self, rows: list[QueueRow], blind: bool) -> None:
        self.blind = blind
        self._arrange(rows)

    def update(self, row: QueueRow) -> None:
        if (at := self.places.get(row.case)) is not None:
            self.rows[at] = row
            self.dataChanged.emit(self.index(at, 0), self.index(at, len(COLUMNS) - 1))

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        self._sorted_by = column, order
        self._arrange(self.rows)

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(COLUMNS)

    def headerData(
        self, section: int, orientation: Any, role: Any = _Role.DisplayRole
    ) -> str | None:
        return (
            _TITLES[section]
            if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal
            else None
        )

    def data(self, index: QModelIndex, role: Any = _Role.DisplayRole) -> Any:
        row, name = self.rows[index.row()], COLUMNS[index.column()]
        warning = (
            None if self.blind else "disputed" if row.disputed else "flagged" if row.flag else None
        )
        if role == _Role.DisplayRole and name == "name":
            return "\u200b".join(row.name)  # So that a long id wraps, and is not cut off.
        if role == _Role.DisplayRole:
            value = (name == "status" and warning) or self._value(row, name)
            return f"{value:.2f}" if isinstance(value, float) else value
        if role == _Role.DecorationRole and name == "name" and row.thumbnail.exists():
            return _icon(row.thumbnail, row.thumbnail.stat().st_mtime_ns)
        if role == _Role.ForegroundRole and name == "status" and warning:
            return QColor("#e8730c")
        if role == _Role.ToolTipRole:
            notes = (
                [row.disputed and "The model strongly disagrees with the approved mask.", row.flag]
                if warning
                else []
            )
            return plain_tip(
                " · ".join(map(str, filter(None, [row.name, row.patient, row.status, *notes])))
            )
        return None

    def _value(self, row: QueueRow, name: str) -> Any:
        return None if self.blind and name in ("dice", "doubt") else getattr(row, name)

    def _arrange(self, rows: list[QueueRow]) -> None:
        name = COLUMNS[self._sorted_by[0]]
        known = [row for row in rows if self._value(row, name) is not None]
        known.sort(
            key=lambda row: (
                value if isinstance(value := getattr(row, name), float) else natural_order(value)
            ),
            reverse=self._sorted_by[1] == Qt.SortOrder.DescendingOrder,
        )
        self.beginResetModel()
        self.rows = known + [row for row in rows if self._value(row, name) is None]
        self.places = {row.case: at for at, row in enumerate(self.rows)}
        self.endResetModel()


@lru_cache(maxsize=300)
def _icon(path: Path, changed: int) -> QIcon:
    return QIcon(QPixmap(str(path), "PNG"))

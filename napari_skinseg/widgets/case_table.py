"""The case list as a Qt model."""

from collections.abc import Mapping
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor, QIcon, QPixmap

from napari_skinseg.widgets.controls import as_pixmap, plain_tip
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.case_rows import CaseListRow, Field
from napari_skinseg.workbench.thumbnails import Thumbnail

_Role = Qt.ItemDataRole
_ROOM = (68, 88)


class CaseListModel(QAbstractTableModel):
    """Its columns are the case, its status, and one `field` of the user's choice."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench
        self._blank = QPixmap(*_ROOM[::-1])
        self._blank.fill(QColor(128, 128, 128, 50))
        self.ids: list[str] = []
        self.field = "Patient"

    def reset(self, field: str) -> None:
        session = self._bench.session
        self.beginResetModel()
        self.ids = session.cases.shown if session and session.cases.rows else []
        self.field = field
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.ids)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return 3

    def headerData(self, section: int, orientation: Any, role: Any = _Role.DisplayRole) -> Any:
        if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return ("Case", "Status", self.field)[section]
        return None

    def data(self, index: QModelIndex, role: Any = _Role.DisplayRole) -> Any:
        session = self._bench.session
        column = index.column()
        row = session.cases.rows.get(self.ids[index.row()]) if session else None
        if session is None or session.identity is None or row is None:
            return None
        warning = warning_of(row)
        if role == _Role.DisplayRole:
            field = session.cases.fields.get(self.field)
            if column == 1:
                state = warning or row.state
                return f"{state}\ntest set" if row.case.test else state
            return _wrappable(row.case.name if column == 0 else field and field(row))
        if role == _Role.DecorationRole and column == 0:
            picture = session.thumbnails.of(
                Thumbnail(row.case.id, session.identity.annotator, _ROOM)
            )
            return QIcon(self._blank if picture is None else as_pixmap(picture))
        if role == _Role.ForegroundRole and (not row.counts or (column == 1 and warning)):
            return QColor("#e8730c" if row.counts else "#888888")
        if role == _Role.ToolTipRole:
            return case_tip(row, session.cases.fields)
        return None


def case_tip(row: CaseListRow, fields: Mapping[str, Field]) -> str:
    values = {title: field(row) for title, field in fields.items()}
    facts = (
        f"{title}: {_text(value)}" for title, value in values.items() if value not in (None, "")
    )
    return plain_tip(" · ".join(facts))


def warning_of(row: CaseListRow) -> str | None:
    if not row.counts:
        return None
    return "model wrong" if row.disputed else "flagged" if row.case.flag else None


def _text(value: object) -> str:
    return f"{value:.2f}" if isinstance(value, float) else str(value or "")


def _wrappable(value: object) -> str:
    """A long id has no spaces, and would be cut off where it cannot wrap."""
    text = _text(value)
    return "\u200b".join(text) if len(text) > 12 else text

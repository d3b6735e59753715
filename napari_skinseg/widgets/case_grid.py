"""Cases as tiles with their outlines. Only those in view cost anything."""

import math
from collections.abc import Iterator
from typing import Any

from qtpy.QtCore import QEvent, QPoint, QRect, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from napari_skinseg.widgets.case_table import case_tip, warning_of
from napari_skinseg.widgets.controls import as_pixmap
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.case_rows import CaseListRow
from napari_skinseg.workbench.thumbnails import Thumbnail

_GAP = 2
_CAPTION_PIXELS = 11
_CAPTION_HEIGHT = 16
_PLATE = QColor(128, 128, 128, 40)
# A narrower tile is drawn this wide and then shrunk, or its outline would hide the lesion.
_LEAST_SIDE = 150
_BRIEFLY = {"unlabelled": "", "approved": "✓"}
_OPEN = QColor("#25915f")


class CaseGrid(QAbstractScrollArea):
    """Shows `rows` by `columns` cases at a time, and scrolls by rows. `chosen` carries an id."""

    chosen = Signal(str)

    def __init__(self, bench: Workbench, rows: int, columns: int) -> None:
        super().__init__()
        self._bench = bench
        self._rows = rows
        self._columns = columns
        self._pressed: str | None = None
        self.ids: list[str] = []
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.verticalScrollBar().setPageStep(rows)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)

    def set_cases(self, ids: list[str]) -> None:
        self.ids = ids
        rows = math.ceil(len(ids) / self._columns)
        self.verticalScrollBar().setMaximum(max(0, rows - self._rows))
        self.viewport().update()

    def turn_to(self, place: int) -> None:
        """Show the page that holds that place in the list."""
        self.verticalScrollBar().setValue(place // (self._rows * self._columns) * self._rows)

    @property
    def in_view(self) -> range:
        first = self.verticalScrollBar().value() * self._columns
        return range(first, min(first + self._rows * self._columns, len(self.ids)))

    def tiles(self) -> Iterator[tuple[CaseListRow, QRect]]:
        rows = self._bench.session.cases.rows if self._bench.session else {}
        width = self.viewport().width() // self._columns
        height = self.viewport().height() // self._rows
        for at, place in enumerate(self.in_view):
            down, across = divmod(at, self._columns)
            cell = QRect(across * width, down * height, width, height)
            if row := rows.get(self.ids[place]):
                yield row, cell.adjusted(_GAP, _GAP, -_GAP, -_GAP)

    def paintEvent(self, event: Any) -> None:
        with QPainter(self.viewport()) as painter:
            font = painter.font()
            font.setPixelSize(_CAPTION_PIXELS)
            painter.setFont(font)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            # Backwards, since the last thumbnail that is asked for is made first.
            for row, tile in reversed(list(self.tiles())):
                self._draw_tile(painter, row, tile)

    def mousePressEvent(self, event: Any) -> None:
        row = self._row_at(event.pos()) if event.button() == Qt.MouseButton.LeftButton else None
        self._pressed = row.case.id if row and not row.removed else None

    def mouseDoubleClickEvent(self, event: Any) -> None:
        """The first click has opened a case, and another may have moved under the cursor."""
        self._pressed = None

    def mouseReleaseEvent(self, event: Any) -> None:
        row = self._row_at(event.pos())
        if row and row.case.id == self._pressed:
            self.chosen.emit(row.case.id)

    def viewportEvent(self, event: Any) -> bool:
        session = self._bench.session
        if event.type() == QEvent.Type.ToolTip and session and (row := self._row_at(event.pos())):
            QToolTip.showText(event.globalPos(), case_tip(row, session.cases.fields), self)
            return True
        return super().viewportEvent(event)

    def _row_at(self, point: QPoint) -> CaseListRow | None:
        return next((row for row, tile in self.tiles() if tile.contains(point)), None)

    def _draw_tile(self, painter: QPainter, row: CaseListRow, tile: QRect) -> None:
        session = self._bench.require_study()
        painter.fillRect(tile, _PLATE)
        frame = tile.adjusted(0, 0, 0, -_CAPTION_HEIGHT)
        density = max(self.devicePixelRatioF(), _LEAST_SIDE / max(1, frame.width()))
        room = max(2, int(frame.height() * density)), max(2, int(frame.width() * density))
        outliner = row.outliner if row.counts and row.status != "approved" else None
        asked = Thumbnail(row.case.id, session.require_identity().annotator, room, outliner)
        if (picture := session.thumbnails.of(asked)) is not None:
            pixmap = as_pixmap(picture)
            place = QRect(QPoint(), pixmap.size() / density)
            place.moveCenter(frame.center())
            painter.drawPixmap(place, pixmap)
        caption = tile.adjusted(3, frame.height(), -3, 0)
        note = _note(row)
        metrics = painter.fontMetrics()
        width = caption.width() - metrics.horizontalAdvance(f" {note}")
        name = metrics.elidedText(row.case.name, Qt.TextElideMode.ElideMiddle, width)
        painter.setPen(self.palette().windowText().color())
        painter.drawText(caption, Qt.AlignmentFlag.AlignVCenter, name)
        painter.drawText(caption, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, note)
        if session.case is not None and session.case.id == row.case.id:
            painter.setPen(QPen(_OPEN, 2 * _GAP))
            painter.drawRect(tile)


def _note(row: CaseListRow) -> str:
    """The case's state, unless it is merely unlabelled, and its doubt."""
    state = warning_of(row) or _BRIEFLY.get(row.state, row.state)
    if row.doubt is not None:
        return f"{state} {row.doubt:.2f}"
    return state or ("not scored" if row.stale else "")

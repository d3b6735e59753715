"""Text that keeps its room, so that nothing around it shifts."""

import bisect
import math
from typing import Any

from qtpy.QtCore import QRectF, QSize, Qt
from qtpy.QtGui import QFont, QPainter, QTextDocument, QTextOption
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_skinseg.widgets.controls import plain_tip

_SMALLEST = 0.7
# A longer text begins at the top of its room, beside what it is about.
_MOST_CENTRED_LINES = 3


class FittedText(QWidget):
    """Plain text in a fixed number of lines.

    Longer text gets smaller letters, and at worst ends in "…". A tooltip then has all of it.
    """

    def __init__(self, lines: float, centred: bool = False, bold: bool = False) -> None:
        super().__init__()
        self._lines = lines
        self._pixels_less = 0
        self._bold = bold
        self._text = ""
        self._document = QTextDocument(self)
        self._document.setDocumentMargin(0)
        side = Qt.AlignmentFlag.AlignHCenter if centred else Qt.AlignmentFlag.AlignLeft
        option = QTextOption(side)
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self._document.setDefaultTextOption(option)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def text(self) -> str:
        return self._text

    def setText(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self.setAccessibleName(text)
            self.fit()
            self.update()

    def set_lines(self, lines: float, pixels_less: int = 0) -> None:
        self._lines = lines
        self._pixels_less = pixels_less
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        return QSize(
            40, round(self._lines * self.fontMetrics().lineSpacing()) + 3 - self._pixels_less
        )

    def fit(self) -> bool:
        """Choose the size of the letters, and say whether all of the text then shows."""
        self._document.setPlainText(self._text)
        self._document.setTextWidth(self.width())
        full = self.fontInfo().pixelSize()
        font = QFont(self.font())
        font.setBold(self._bold)
        for size in range(full, math.ceil(_SMALLEST * full) - 1, -1):
            font.setPixelSize(size)
            self._document.setDefaultFont(font)
            if not self._overflows():
                self.setToolTip(plain_tip(self._text) if size < full else "")
                return True
        self.setToolTip(plain_tip(self._text))
        self._shorten()
        return False

    def _overflows(self) -> bool:
        return self._document.size().height() > self.height()

    def _shorten(self) -> None:
        def overflows_at(length: int) -> bool:
            self._document.setPlainText(f"{self._text[:length]}…")
            return self._overflows()

        too_long = bisect.bisect_left(range(len(self._text)), True, key=overflows_at)
        self._document.setPlainText(f"{self._text[: max(0, too_long - 1)]}…")

    def paintEvent(self, event: Any) -> None:
        self.fit()
        painter = QPainter(self)
        if self._lines <= _MOST_CENTRED_LINES:
            painter.translate(0, max(0, (self.height() - self._document.size().height()) // 2))
        context = self._document.documentLayout().PaintContext()
        context.palette.setColor(
            context.palette.ColorRole.Text, self.palette().windowText().color()
        )
        context.clip = QRectF(self.rect())
        self._document.documentLayout().draw(painter, context)

"""What lies on napari's canvas: the caption, the legend, two scales, the cursor and held keys."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.utils.colormaps import ensure_colormap
from qtpy.QtCore import QEvent, QObject, QRect, QRegularExpression, Qt
from qtpy.QtGui import QColor, QCursor, QLinearGradient, QPainter, QPen, QPixmap
from qtpy.QtWidgets import QWidget

from napari_skinseg.formats.figures import round_length
from napari_skinseg.widgets.controls import View
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.overlays import SUGGESTED
from napari_skinseg.workbench.tools import SPECTRUM

_MARGIN = 8
_PAD = 6
_LONGEST_SCALE = 160
_CENTRE = Qt.AlignmentFlag.AlignCenter


def canvas_of(window: QWidget) -> QWidget:
    return next(each for each in window.findChildren(QWidget) if each.inherits("QOpenGLWidget"))


class RemovalGuard(QObject):
    """Makes the canvas's OpenGL context current before any layer is removed.

    napari sends its waiting OpenGL commands then, to whichever context Qt used last. If that is
    another, the canvas loses a buffer and the next frame crashes the process.
    """

    def __init__(self, viewer: ViewerModel, canvas: QWidget) -> None:
        super().__init__(canvas)
        viewer.layers.events.removing.connect(self._make_current)

    def _make_current(self, event: Any) -> None:
        self.parent().makeCurrent()


class _Note(QWidget):
    """White on a dark plate, which reads on any picture. Qt draws it, not OpenGL."""

    def __init__(self, canvas: QWidget) -> None:
        super().__init__(canvas)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.content: Any = None
        self.hide()

    def set(self, content: Any) -> None:
        if content != self.content:
            self.content = content
            self.update()
        self.setVisible(bool(content))
        if content:
            self.place(self.parentWidget().rect())

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(0, 0, 0, 185))
        painter.drawRoundedRect(self.rect(), 4, 4)
        painter.setPen(QColor("white"))
        if self.content:
            self.draw(painter, self.fontMetrics().height())

    def place(self, canvas: QRect) -> None:
        raise NotImplementedError

    def draw(self, painter: QPainter, line: int) -> None:
        raise NotImplementedError


class _Legend(_Note):
    """Its content is rows of a colour, or None, and words."""

    def place(self, canvas: QRect) -> None:
        metrics = self.fontMetrics()
        width = max(
            metrics.horizontalAdvance(words) + _indent(colour) for colour, words in self.content
        )
        self.setGeometry(
            _MARGIN, _MARGIN, width + 2 * _PAD, len(self.content) * metrics.height() + _PAD
        )

    def draw(self, painter: QPainter, line: int) -> None:
        for at, (colour, words) in enumerate(self.content):
            top = _PAD // 2 + at * line
            if colour:
                for left, length in ((0, 5), (9, 5)) if colour == SUGGESTED else ((0, 14),):
                    painter.fillRect(_PAD + left, top + line // 2 - 1, length, 3, QColor(colour))
            painter.drawText(_PAD + _indent(colour), top + self.fontMetrics().ascent(), words)


class _ColourBar(_Note):
    def place(self, canvas: QRect) -> None:
        width = max(190, self.fontMetrics().horizontalAdvance(self._unit()) + 2 * _PAD)
        height = 2 * self.fontMetrics().height() + 10 + _PAD
        self.setGeometry(
            canvas.width() - width - _MARGIN, canvas.height() - height - _MARGIN, width, height
        )

    def draw(self, painter: QPainter, line: int) -> None:
        bar = QRect(_PAD, line + _PAD // 2, self.width() - 2 * _PAD, 10)
        gradient = QLinearGradient(bar.left(), 0, bar.right(), 0)
        stops = np.linspace(0, 1, 17)
        for stop, colour in zip(
            stops, ensure_colormap(self.content.colormap).map(stops), strict=True
        ):
            gradient.setColorAt(stop, QColor.fromRgbF(*map(float, colour[:3])))
        painter.fillRect(bar, gradient)
        painter.drawText(QRect(0, 1, self.width(), line), _CENTRE, self._unit())
        numbers = QRect(bar.left(), bar.bottom() + 2, bar.width(), line)
        sides = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight
        for side, limit in zip(sides, self.content.limits, strict=True):
            painter.drawText(numbers, side, f"{limit:.3g}" if abs(limit) < 1000 else f"{limit:.0f}")

    def _unit(self) -> str:
        return self.fontMetrics().elidedText(self.content.unit, Qt.TextElideMode.ElideRight, 360)


class _ScaleBar(_Note):
    """Its content is a length in pixels of the screen, and that length in words."""

    def place(self, canvas: QRect) -> None:
        height = self.fontMetrics().height() + 12
        self.setGeometry(
            _MARGIN, canvas.height() - height - _MARGIN, self.content[0] + 2 * _PAD, height
        )

    def draw(self, painter: QPainter, line: int) -> None:
        painter.drawText(QRect(0, 1, self.width(), line), _CENTRE, self.content[1])
        painter.fillRect(_PAD, line + 3, self.content[0], 3, QColor("white"))


class CanvasNotes(View):
    """Keeps the notes and the cursor in step with the workbench, and watches the held keys."""

    def __init__(self, bench: Workbench, canvas: QWidget, parent: QWidget) -> None:
        super().__init__(bench, parent)
        self.hide()
        self._canvas = canvas
        self._released = 0, 0
        self._cursor_size: int | None = None
        self.legend = _Legend(canvas)
        self.colour_bar = _ColourBar(canvas)
        self.scale_bar = _ScaleBar(canvas)
        for note in (self.legend, self.colour_bar, self.scale_bar):
            self.destroyed.connect(note.deleteLater)
        canvas.installEventFilter(self)
        canvas.window().installEventFilter(self)
        self.follow(self._show, bench.cube_display.changed, bench.mask_display.changed)
        self.follow(self._show, bench.study_changed, bench.tools.changed)
        self.follow(self._hide_band_counter, bench.cube_display.changed)
        self._show()

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        kind = event.type()
        if kind == QEvent.Type.KeyRelease:
            self._released = event.key(), event.timestamp()
        elif kind == QEvent.Type.ShortcutOverride and self._is_unflagged_repeat(event):
            event.accept()
            return True
        if kind in (QEvent.Type.WindowDeactivate, QEvent.Type.WindowBlocked):
            # Whatever is held will be released elsewhere.
            self.bench.settings.hidden = self.bench.tools.panning = False
            self.bench.tools.end_drag()
        elif kind in (QEvent.Type.KeyPress, QEvent.Type.KeyRelease) and not event.isAutoRepeat():
            if event.key() == Qt.Key.Key_H:
                self.bench.settings.hidden = kind == QEvent.Type.KeyPress
            elif event.key() == Qt.Key.Key_Space:
                self.bench.tools.panning = kind == QEvent.Type.KeyPress
        elif kind == QEvent.Type.Resize and watched is self._canvas:
            self._show()
        return False

    def _is_unflagged_repeat(self, event: Any) -> bool:
        """X11 repeats a key as a release and a press at one instant, which Qt can take for real."""
        key, released = self._released
        return (
            event.key() == key
            and event.text() not in ("[", "]")
            and released > 0
            and 0 <= event.timestamp() - released <= 2
        )

    def _show(self) -> None:
        cube = self.bench.cube_display
        mask = self.bench.mask_display
        shown = cube.session is not None and not self.bench.settings.hidden
        self.legend.set(shown and [(None, cube.caption), *mask.legend])
        self.colour_bar.set(shown and (mask.colour_bar or cube.colour_bar))
        case = self.bench.session and self.bench.session.case
        zoom = self.bench.viewer.scene.camera.zoom
        self.scale_bar.set(shown and case and case.pixel_mm and _scale(zoom / case.pixel_mm))
        self._show_cursor()

    def _hide_band_counter(self) -> None:
        """napari counts a slider's steps from 0. The label before it gives the wavelength."""
        for part in self._canvas.window().findChildren(QWidget, QRegularExpression("^slice_label")):
            part.setVisible(self.bench.layers.get("bands") is None)

    def _show_cursor(self) -> None:
        tools = self.bench.tools
        pans = tools.tool == SPECTRUM and not tools.draws_regions
        size = None if pans else tools.sizes.get(tools.tool, 0)
        if size != self._cursor_size:
            self._cursor_size = size
            plain = Qt.CursorShape.ArrowCursor if size is None else Qt.CursorShape.CrossCursor
            self._canvas.setCursor(_ring(size) if size else QCursor(plain))


def _indent(colour: str | None) -> int:
    """The room that a row of the legend leaves for its colour."""
    return 20 if colour else 0


def _scale(pixels_per_mm: float) -> tuple[int, str]:
    length = round_length(_LONGEST_SCALE / pixels_per_mm)
    return round(length * pixels_per_mm), f"{length:g} mm"


def _ring(diameter: int) -> QCursor:
    picture = QPixmap(diameter + 6, diameter + 6)
    picture.fill(Qt.GlobalColor.transparent)
    painter = QPainter(picture)
    middle = 3 + diameter // 2
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for colour, width in (("black", 3), ("white", 1)):
        painter.setPen(QPen(QColor(colour), width))
        painter.drawEllipse(3, 3, diameter, diameter)
        painter.drawPoint(middle, middle)
    painter.end()
    return QCursor(picture, middle, middle)

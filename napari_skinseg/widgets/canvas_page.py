"""A page that takes the canvas's place for a while, such as the wall of cases."""

from functools import reduce
from typing import Any

from qtpy.QtCore import QEvent, QObject, QRect, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication, QDockWidget, QFrame, QMainWindow, QWidget

from napari_skinseg.widgets.canvas import canvas_of
from napari_skinseg.widgets.controls import View, column, row, text


class CanvasPage(View):
    """Shows `content` over the canvas until Esc, its Close button, or another case is opened.

    The open case is hidden meanwhile, so the plugin's docks are disabled, and their keys with
    them. The page holds every control that it needs: `controls` go beside its title. `opener` is
    any view in a dock. The page owns the widgets, and deletes them after `closed`.
    """

    closed = Signal()

    def __init__(self, opener: View, title: str, content: QWidget, *controls: QWidget) -> None:
        window = _main_window(opener)
        super().__init__(opener.bench, window)
        self.is_open = True
        self._hidden = self.bench.session, self.bench.cube
        self._enable_docks(False)
        opener.destroyed.connect(self.leave)
        self.title = text(title, wrap=False)
        self.title.setStyleSheet("font-weight: bold;")
        self.title.setMinimumWidth(1)  # A long title must not push Close out of the page.
        close = self.button("Close", "Back to the open case", self.leave, "Esc")
        self._sheet = QFrame()
        heading = row(self.title, *controls, close, stretch=0)
        column(self._sheet, heading, content, margin=4).setStretchFactor(content, 1)
        column(self, self._sheet)
        self.key("Esc", self.leave)
        self.follow(self._leave_if_outdated, self.bench.case_changed)
        for covered in self._covered():
            covered.installEventFilter(self)
        self._fit()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.show()
        self.setFocus()

    def leave(self) -> None:
        if not self.is_open:
            return
        self.is_open = False
        self._sheet.hide()
        self._enable_docks(True)
        canvas_of(self.window()).setFocus()
        # It stays a moment, clear and disabled, so that a double click does not mark the case.
        self.setEnabled(False)
        QTimer(self, timeout=self.deleteLater).start(QApplication.doubleClickInterval())
        self.closed.emit()

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Move):
            self._fit()
        return False

    def keyPressEvent(self, event: Any) -> None:
        """Keys that the content has no use for must not reach napari."""
        event.accept()

    def _leave_if_outdated(self) -> None:
        if self._hidden != (self.bench.session, self.bench.cube):
            self.leave()

    def _docks(self) -> list[QDockWidget]:
        docks = self.window().findChildren(QDockWidget)
        return [dock for dock in docks if isinstance(dock.widget(), View)]

    def _enable_docks(self, is_enabled: bool) -> None:
        for dock in self._docks():
            dock.widget().setEnabled(is_enabled)

    def _covered(self) -> list[QWidget]:
        """The canvas, and the open case's spectrum if that is docked under it."""
        window = self.window()
        below = [
            dock
            for dock in self._docks()
            if window.dockWidgetArea(dock) == Qt.DockWidgetArea.BottomDockWidgetArea
            and dock.isVisible()
            and not dock.isFloating()
        ]
        return [window.centralWidget(), *below]

    def _fit(self) -> None:
        self.setGeometry(reduce(QRect.united, (each.geometry() for each in self._covered())))


def _main_window(widget: QWidget) -> QMainWindow:
    """Not `window()`, which is the dock itself while that floats."""
    while not isinstance(widget, QMainWindow):
        widget = widget.parentWidget()
    return widget

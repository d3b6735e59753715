"""Mouse and keys on the real widgets."""

from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import QApplication, QDialog, QPushButton, QWidget

from benchmarks.real_window import canvas_of, dragging
from napari_skinseg.widgets.panel import Panel

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


class Driver:
    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot, self.answers = viewer, qtbot, []
        self.open_panel()
        self.bench = self.panel.bench
        self.panel.window().resize(1366, 740)
        self.focus()

    def open_panel(self):
        self.panel = Panel(self.viewer)
        self.viewer.window.add_dock_widget(self.panel, name="Skin segmentation")

    def close_panel(self):
        self.viewer.window.remove_dock_widget(self.panel)
        self.panel.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    @property
    def canvas(self):
        return canvas_of(self.panel)

    @property
    def message(self):
        return self.panel.job_bar.message.toPlainText()

    def focus(self):
        self.panel.window().activateWindow()
        self.until(self.panel.window().isActiveWindow)

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)

    def settle(self):
        self.qtbot.wait(20)
        self.until(
            lambda: (
                not self.bench.background.is_busy()
                and (not self.bench.sitting or self.bench.sitting.autosave.is_clean)
            )
        )

    def dialog(self):
        self.settle()
        return [each for each in self.panel.findChildren(QDialog) if each.isVisible()][-1]

    def field(self, name):
        """A control of the open dialog's form."""
        return self.dialog().findChild(QWidget, name)

    def press(self, name, within=None):
        def shown():
            return [
                each
                for each in (within or self.panel).findChildren(QPushButton, name)
                if each.isVisible()
            ]

        self.until(shown)
        button = shown()[0]
        assert button.isEnabled()
        self.qtbot.mouseClick(button, LEFT)
        self.settle()

    def menu(self, title, *answers):
        self.answers += answers
        next(
            action for action in self.panel.study_menu.menu.actions() if action.text() == title
        ).trigger()
        self.settle()

    def key(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.focus()
        self.qtbot.keyClick(self.canvas, getattr(Qt.Key, f"Key_{key}"), modifier)
        self.settle()

    def drag(self, *pixels, button=LEFT):
        for _ in dragging(self.panel, pixels, button):
            self.qtbot.wait(30)
        self.settle()

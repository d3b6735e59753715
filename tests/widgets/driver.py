"""Mouse and keys on the real widgets."""

import time

import numpy as np
from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import QAction, QApplication, QComboBox, QDialog, QPushButton, QWidget

from napari_skinseg.widgets.canvas import canvas_of
from napari_skinseg.widgets.panel import Panel
from napari_skinseg.workbench.case_session import LOOK_SECONDS
from tests.making import is_idle
from tests.widgets.mouse import dragging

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
        return canvas_of(self.panel.window())

    @property
    def message(self):
        return self.panel.job_bar.message.text()

    def focus(self):
        self.panel.window().activateWindow()
        self.until(self.panel.window().isActiveWindow)

    def until(self, condition):
        """A long wait looks less and less often, as each look at a job's progress repaints."""
        start = time.monotonic()

        def has_come_true():
            if condition():
                return True
            time.sleep(min(0.5, (time.monotonic() - start) / 10))
            return False

        self.qtbot.waitUntil(has_come_true, timeout=120_000)

    def settle(self):
        self.qtbot.wait(20)
        self.until(lambda: is_idle(self.bench))

    def look(self):
        self.settle()
        self.qtbot.wait(round(1000 * LOOK_SECONDS) + 50)

    def say_who(self, name):
        self.dialog().findChild(QComboBox).setCurrentText(name)
        self.press("Start", self.dialog())

    def more(self, title):
        next(
            each
            for each in self.panel.label_tab.more.menu().actions()
            if each.text().startswith(title)
        ).trigger()
        self.settle()

    @property
    def mask(self):
        return np.array(self.bench.viewer.layers["labels"].data)

    @property
    def legend(self):
        return [words for _, words in self.panel.notes.legend.content or []]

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
            action for action in self.panel.findChildren(QAction) if action.text() == title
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

"""napari's window with the panel in it."""

import sys
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QLineEdit, QWidget

from napari_skinseg.widgets.panel import Panel


def show_panel(viewer: napari.Viewer) -> Panel:
    docked = [each for each in viewer.window.dock_widgets.values() if isinstance(each, Panel)]
    panel = (
        docked[0]
        if docked
        else viewer.window.add_plugin_dock_widget("napari-skinseg", "Skin segmentation")[1]
    )
    panel.parentWidget().show()
    return panel


def show_panel_soon(viewer: napari.Viewer, path: Path | None) -> None:
    """After napari has finished with whatever called this."""

    def show() -> None:
        panel = show_panel(viewer)
        if path is not None:
            panel.guarded(lambda: panel.study_menu.open_paths([path]))()

    QTimer.singleShot(0, show)


def open_window(path: Path | None) -> tuple[napari.Viewer, Panel]:
    """`path` is a study or an image; None opens the sample study."""
    viewer = napari.Viewer(title="napari-skinseg", show=False)
    panel = show_panel(viewer)
    screen = panel.screen().availableGeometry()
    viewer.show()
    if screen.height() < 1000:
        panel.window().showMaximized()
    else:
        viewer.window.resize(min(1600, screen.width()), 950)
    QTimer.singleShot(500, panel.bench.scene.fit_view)  # Once the window has its final size.
    drops = _Drops(panel)
    for widget in panel.window().findChildren(QWidget):
        if widget.acceptDrops() and not isinstance(widget, QLineEdit):
            widget.installEventFilter(drops)
    panel.guarded(
        lambda: (
            panel.study_menu.open_paths([path.absolute()])
            if path
            else panel.study_menu.open_sample()
        )
    )()
    return viewer, panel


def run_window(path: Path | None) -> None:
    del sys.argv[1:]  # They are not Qt's to read, and some PyQt5 releases crash on them.
    _window = open_window(path)
    napari.run()


class _Drops(QObject):
    """Takes dropped files before napari can ask which of its readers should."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._panel = panel

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        if event.type() != QEvent.Type.Drop:
            return False
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if paths:
            self._panel.bench.background.post(self._panel.study_menu.open_paths, paths)
        return bool(paths)

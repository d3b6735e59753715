"""napari's window with the panel in it."""

import gc
import sys
import warnings
from pathlib import Path
from typing import Any

import napari
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QEvent, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QDockWidget, QLineEdit, QWidget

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
    """Show the panel, and open `path` in it, once napari has finished its own call."""

    def show() -> None:
        panel = show_panel(viewer)
        if path is not None:
            panel.study_menu.drop([path])

    QTimer.singleShot(0, show)


def open_window(path: Path | None, welcome: bool = False) -> tuple[napari.Viewer, Panel]:
    """`path` is a study or an image. With none, the sample study opens, or the `welcome` view."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "System theme detection")
        viewer = napari.Viewer(title="Skin segmentation", show=False)
    panel = show_panel(viewer)
    panel.toggle_layer_docks()
    # napari's note that it will drop PyQt5 is for us, not for the user.
    with notification_manager.notification_ready.blocker():
        viewer.show()
    # The geometry is for a screen with no window manager, which ignores the request.
    panel.window().setGeometry(panel.screen().availableGeometry())
    panel.window().showMaximized()
    for part in (panel, panel.spectrum):
        _keep_docked(part.parentWidget())
    panel.window().installEventFilter(_QuietClose(panel))
    drops = _Drops(panel)
    drops.dropped.connect(panel.study_menu.drop, Qt.ConnectionType.QueuedConnection)
    for widget in panel.window().findChildren(QWidget):
        if widget.acceptDrops() and not isinstance(widget, QLineEdit):
            widget.installEventFilter(drops)
    # napari collects garbage whenever a layer goes, and all of this stays until the program ends.
    gc.freeze()
    if path is not None:
        panel.study_menu.drop([path.absolute()])
    elif not welcome:
        panel.guarded(panel.study_menu.open_sample)()
    return viewer, panel


def run_window(path: Path | None, welcome: bool) -> None:
    del sys.argv[1:]  # They are not Qt's to read, and some PyQt5 releases crash on them.
    _window = open_window(path, welcome)
    napari.run()


def _keep_docked(dock: QDockWidget) -> None:
    """Here the docks are the program, so they have no button that closes them."""

    def remove_title(*_: object) -> None:
        dock.setTitleBarWidget(QWidget(dock))

    remove_title()
    dock.visibilityChanged.connect(remove_title)


class _QuietClose(QObject):
    """napari asks before it closes, as its layers may be unsaved. Here everything is saved."""

    def eventFilter(self, watched: Any, event: Any) -> bool:
        session = self.parent().bench.session
        if (
            event.type() != QEvent.Type.Close
            or not event.spontaneous()
            or (session and session.autosave.problem)
        ):
            return False
        event.ignore()
        QTimer.singleShot(0, watched.close)
        return True


class _Drops(QObject):
    """Takes dropped files before napari can ask which of its readers should."""

    dropped = Signal(list)

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        if event.type() != QEvent.Type.Drop:
            return False
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if paths:
            self.dropped.emit(paths)
        return bool(paths)

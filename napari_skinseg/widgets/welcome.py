"""The first thing on the canvas: recent studies, and the ways to begin."""

from functools import partial
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from napari_skinseg.widgets.controls import PRIMARY, View, column, row, text
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.preferences import recent_studies

NEW = "Start a study from a folder…"
OPEN = "Open a study…"
PACK = "Open a pack…"
SAMPLE = "Try the sample"
_TIPS = {
    NEW: "Choose a folder of cubes or photographs",
    OPEN: "Carry on with a study that is not listed here",
    PACK: "A pack is the folder that a colleague sent you to label",
    SAMPLE: "A small study of synthetic cubes, to practise on",
}


class Welcome(View):
    """Covers the empty canvas. `chosen` carries a button's title or a study's folder."""

    chosen = Signal(object)

    def __init__(self, bench: Workbench, canvas: QWidget) -> None:
        # Beside the canvas, not in it, as napari lays its own welcome over that.
        super().__init__(bench, canvas.parentWidget())
        self._canvas = canvas
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        title = text("Outline skin lesions")
        title.setStyleSheet("font-size: 22pt;")
        title.setIndent(3)  # The default grows with the font, out of line with the text below.
        buttons = {
            name: self.button(name, tip, partial(self.chosen.emit, name))
            for name, tip in _TIPS.items()
        }
        buttons[NEW].setStyleSheet(PRIMARY)
        self._recent = QVBoxLayout()
        card = self._card = QWidget()
        card.setFixedWidth(460)
        column(
            card,
            title,
            text(
                "Drop a folder of cubes or photographs here to start a study."
                " Your files are never changed.\n"
            ),
            buttons.pop(NEW),
            row(*buttons.values()),
            self._recent,
        )
        QHBoxLayout(self).addWidget(card, 0, Qt.AlignmentFlag.AlignCenter)
        canvas.installEventFilter(self)
        self.follow(self._show, bench.study_changed, bench.case_changed, bench.layers_changed)
        self._show()

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Move):
            self.setGeometry(self._canvas.geometry())
        return False

    def _show(self) -> None:
        wanted = not len(self.bench.viewer.layers)
        self._card.setVisible(self.bench.session is None)
        if wanted:
            self._list_recent()
            self.setGeometry(self._canvas.geometry())
            self.raise_()
        self.setVisible(wanted)

    def _list_recent(self) -> None:
        while item := self._recent.takeAt(0):
            item.widget().hide()
            item.widget().deleteLater()
        if folders := recent_studies():
            self._recent.addWidget(text("\nRecent studies"))
        for folder in folders:
            button = self.button(folder.name, str(folder), partial(self.chosen.emit, folder))
            self._recent.addWidget(button)

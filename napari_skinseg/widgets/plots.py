"""A pyqtgraph plot that follows napari's theme."""

from typing import Any

import pyqtgraph as pg
from napari.components import ViewerModel
from napari.utils.theme import get_theme


class Plot(pg.PlotWidget):
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(enableMenu=False)
        self._viewer, self.ink = viewer, "#888888"
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
        self._follow_theme()

    def changeEvent(self, event: Any) -> None:
        # napari restyles every widget when its theme changes.
        if event.type() == event.Type.StyleChange and "ink" in vars(self):
            self._follow_theme()
        super().changeEvent(event)

    def _follow_theme(self) -> None:
        theme = get_theme(self._viewer.theme)
        self.ink = "#{:02x}{:02x}{:02x}".format(*theme.text.as_rgb_tuple()[:3])
        self.setBackground(theme.background.as_rgb_tuple()[:3])
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(self.ink)
            self.getAxis(side).setTextPen(self.ink)

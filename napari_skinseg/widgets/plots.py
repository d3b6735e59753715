"""A pyqtgraph plot that follows napari's theme. A right click saves it as a figure."""

import html
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari.components import ViewerModel
from napari.utils.theme import get_theme
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QTextOption

from napari_skinseg.formats.figures import Chart, Curve
from napari_skinseg.imaging.bands import runs
from napari_skinseg.widgets.controls import View
from napari_skinseg.widgets.figure_saving import ask_to_save
from napari_skinseg.workbench.bench import Workbench

_MOST_SHADED = 12
_MOST_LARGE_POINTS = 500


class _WrappingAxis(pg.AxisItem):
    """An upright axis whose label goes on to further lines if it is longer than the axis."""

    def resizeEvent(self, event: Any = None) -> None:
        if self.label is not None and self.label.textWidth() != self.height():
            self.label.document().setDefaultTextOption(QTextOption(Qt.AlignmentFlag.AlignHCenter))
            self.label.setTextWidth(self.height())
            self.setWidth(None)  # Makes room for the label as it is now.
        super().resizeEvent(event)


class Plot(pg.PlotWidget):
    """`labels` are for a saved figure's axes, where the plot has no room for its own."""

    def __init__(self, viewer: ViewerModel, labels: tuple[str, str] = ("", "")) -> None:
        super().__init__(enableMenu=False, axisItems={"left": _WrappingAxis("left")})
        self.getPlotItem().layout.setContentsMargins(3, 6, 6, 3)
        self._viewer = viewer
        self._labels = labels
        self.ink = "#888888"
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
        self._follow_theme()
        self._view = View(Workbench.of(viewer), self)
        self._view.hide()
        self.menu = self._view.menu({"Save as a figure…": self.save})

    def save(self) -> None:
        ask_to_save(self, self._view.bench, self.writer())

    def writer(self) -> Callable[[Path], object]:
        """A function that writes the plot as it is now."""
        drawn = [item for item in self.listDataItems() if item.getData()[0] is not None]
        x_label, y_label = (
            self.getAxis(side).labelText or label
            for side, label in zip(("bottom", "left"), self._labels, strict=True)
        )
        return Chart(list(map(_as_curve, drawn)), x_label, y_label).save

    def contextMenuEvent(self, event: Any) -> None:
        self.menu.popup(event.globalPos())

    def changeEvent(self, event: Any) -> None:
        # napari restyles every widget when its theme changes.
        if event.type() == event.Type.StyleChange and "ink" in vars(self):
            self._follow_theme()
        super().changeEvent(event)

    def draw_chart(self, chart: Chart) -> None:
        """In place of all that it showed. The legend and the caption are the caller's."""
        self.clear()
        self.setLabel("bottom", html.escape(chart.x_label))
        self.setLabel("left", html.escape(chart.y_label))
        ticks = [(tick, str(tick)) for tick in chart.ticks]
        self.getAxis("bottom").setTicks([ticks] if ticks else None)
        for ends in chart.marked:
            shade = {"brush": (245, 183, 0, 40), "pen": pg.mkPen(None)}
            self.addItem(pg.LinearRegionItem(ends, movable=False, **shade))
        for curve in chart.curves:
            if len(chart.curves) <= _MOST_SHADED:
                self._draw_shading(curve)
            dashes = Qt.PenStyle.DashLine if curve.style == "dashed" else Qt.PenStyle.SolidLine
            pen = None if curve.style == "points" else pg.mkPen(curve.colour, width=2, style=dashes)
            points = {
                "symbol": "o",
                "symbolSize": 6 if len(curve.x) <= _MOST_LARGE_POINTS else 2,
                "symbolBrush": curve.colour,
                "symbolPen": None,
            }
            more = points if "points" in curve.style else {}
            self.plot(curve.x, curve.y, pen=pen, connect="finite", antialias=True, **more)

    def _draw_shading(self, curve: Curve) -> None:
        if curve.low is None or curve.high is None:
            return
        colour = QColor(curve.colour)
        colour.setAlpha(45)
        for run in runs(np.flatnonzero(np.isfinite(curve.low + curve.high))):
            edges = [pg.PlotCurveItem(curve.x[run], end[run]) for end in (curve.low, curve.high)]
            self.addItem(pg.FillBetweenItem(*edges, colour))

    def _follow_theme(self) -> None:
        theme = get_theme(self._viewer.theme)
        self.ink = "#{:02x}{:02x}{:02x}".format(*theme.text.as_rgb_tuple()[:3])
        self.setBackground(theme.background.as_rgb_tuple()[:3])
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(self.ink)
            self.getAxis(side).setTextPen(self.ink)


def _as_curve(item: pg.PlotDataItem) -> Curve:
    pen = pg.mkPen(item.opts["pen"])
    x, y = item.getData()
    name = html.unescape(item.name() or "")
    if pen.style() == Qt.PenStyle.NoPen:
        return Curve(
            name, x, y, pg.mkBrush(item.opts["symbolBrush"]).color().name(), style="points"
        )
    return Curve(name, x, y, pen.color().name())

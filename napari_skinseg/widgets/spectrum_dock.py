"""The spectrum plot under the canvas, and its enlarged copy."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QFrame, QListWidget, QListWidgetItem, QMainWindow, QWidget

from napari_skinseg.formats.figures import Chart, Curve
from napari_skinseg.widgets.controls import View, column, plain_tip, row, swatch
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.widgets.plots import Plot
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.explored_views import PlotLasso

_HEIGHT = 230
_SIDE_WIDTH = 356
_MOST_CAPTION_LINES = 7
# The axis names the values, which may be reflectance or counts.
_FORMS = {"As recorded": "reflectance", "Absorbance": "absorbance", "Normalised": "normalised"}
_MOST_CURVES = 120


class _ShownPlot(Plot):
    """The plot of the study if one has been asked for, else that of the open cube.

    In a scatter plot, a drag is a lasso and a click drops it.
    """

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench.viewer)
        self._bench = bench
        self._corners: list[tuple[float, float]] = []
        self._lasso = pg.PlotCurveItem(pen=pg.mkPen("#f5b700", width=2))

    @property
    def chart(self) -> Chart:
        bench = self._bench
        return bench.explorer.chart or (bench.study_plots.plot or bench.spectra).chart

    @property
    def is_scatter(self) -> bool:
        return bool(self._bench.explorer.chart and self._bench.explorer.request.against)

    def mousePressEvent(self, event: Any) -> None:
        if self.is_scatter and event.button() == Qt.MouseButton.LeftButton:
            self.addItem(self._lasso, ignoreBounds=True)
            self._add_corner(event)
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:
        if self._corners:
            self._add_corner(event)
        else:
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: Any) -> None:
        if not self._corners:
            super().mouseReleaseEvent(event)
            return
        corners = np.array(self._corners)
        self._corners = []
        self.removeItem(self._lasso)
        if self.is_scatter:
            self._bench.explorer.select(PlotLasso(corners) if len(corners) > 2 else None)

    def draw_chart(self, chart: Chart) -> None:
        self._corners = []  # A lasso belongs to the plot that it began in.
        super().draw_chart(chart)

    def writer(self) -> Callable[[Path], object]:
        shown = self._bench.study_plots.plot
        return (shown.result if shown and shown.result else self.chart).save

    def _add_corner(self, event: Any) -> None:
        point = self.getViewBox().mapSceneToView(self.mapToScene(event.pos()))
        self._corners.append((point.x(), point.y()))
        self._lasso.setData(*np.transpose(self._corners))


class ChartView(View):
    """The plot with its legend and caption, the cursor's spectrum, and the band on screen."""

    def __init__(self, bench: Workbench, caption_lines: int) -> None:
        super().__init__(bench)
        self.plot = _ShownPlot(bench)
        self.plot.setToolTip("Drag the upright line to change the band. Right-click to save.")
        self.caption = FittedText(caption_lines)
        self.legend = QListWidget()
        self.legend.setFrameShape(QFrame.Shape.NoFrame)
        self.legend.setStyleSheet("background: transparent;")
        self.legend.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.legend.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.legend.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.legend.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.mark = pg.InfiniteLine(
            movable=True, pen=pg.mkPen("#999999", width=2), hoverPen=pg.mkPen("#f5b700", width=4)
        )
        self.mark.sigDragged.connect(self._drag_band)
        self.cursor_curve = pg.PlotCurveItem(
            pen=pg.mkPen("#999999", style=Qt.PenStyle.DotLine, width=2), connect="finite"
        )
        self._drawn: Chart | None = None
        self.follow(
            self.draw, bench.spectra.changed, bench.study_plots.changed, bench.explorer.changed
        )
        self.follow(self._draw_cursor, bench.spectra.hovered)
        self.follow(self._place_mark, bench.cube_display.changed)

    def draw(self) -> None:
        chart = self.plot.chart
        axis = self.bench.spectra.axis
        if chart is self._drawn:
            return
        self._drawn = chart
        if len(chart.curves) > _MOST_CURVES:
            cut = (
                f"Only {_MOST_CURVES} of {len(chart.curves):,} lines are drawn, but all are saved."
            )
            chart = replace(
                chart, curves=chart.curves[:_MOST_CURVES], caption=f"{cut} {chart.caption}"
            )
        self.plot.draw_chart(chart)
        self.caption.setText(chart.caption)
        self.legend.clear()
        for curve in chart.curves:
            item = QListWidgetItem(swatch(curve.colour), curve.name, self.legend)
            item.setToolTip(plain_tip(curve.name))
        self.cursor_curve.clear()
        self.plot.enableAutoRange()
        if chart is self.bench.spectra.chart and len(axis):
            self.plot.addItem(self.cursor_curve)
            self.plot.addItem(self.mark, ignoreBounds=True)
            self.mark.setBounds((axis[0], axis[-1]))
            self._place_mark()
            if not any(curve.x[0] < axis[0] or curve.x[-1] > axis[-1] for curve in chart.curves):
                self.plot.setXRange(axis[0], axis[-1], padding=0.01)

    def _draw_cursor(self, curve: Curve | None) -> None:
        if curve is None:
            self.cursor_curve.clear()
        else:
            self.cursor_curve.setData(curve.x, curve.y)

    def _place_mark(self) -> None:
        if not self.mark.moving and self.bench.cube_display.band < len(self.bench.spectra.axis):
            self.mark.setValue(self.bench.spectra.axis[self.bench.cube_display.band])

    def _drag_band(self) -> None:
        self.bench.cube_display.set_band(
            int(np.abs(self.bench.spectra.axis - self.mark.value()).argmin())
        )


class EnlargedPlot(ChartView):
    """A window of its own, which follows the dock. The wheel zooms it, and a drag moves it."""

    def __init__(self, bench: Workbench, parent: QWidget) -> None:
        super().__init__(bench, 3)
        self.setParent(parent, Qt.WindowType.Window)
        self.setWindowTitle("Spectrum")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.plot.setMouseEnabled(True, True)
        self.legend.setFixedWidth(260)
        buttons = (
            self.button("Show all", "Undo the zoom", self.plot.enableAutoRange),
            self.button("Save…", "As PNG, SVG or PDF, or its numbers as CSV", self.plot.save),
            self.button("Close", "Close this window", self.close),
        )
        parts = row(self.plot, self.legend, stretch=0), row(self.caption, *buttons, stretch=0)
        column(self, *parts, margin=8)
        self.resize(self.screen().availableSize() * 0.8)
        self.key("Esc", self.close)
        self.draw()


class SpectrumDock(ChartView):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, _MOST_CAPTION_LINES)
        spectra = bench.spectra
        self._is_wanted: bool | None = None
        self.form = self.choice(
            _FORMS, "How spectra are drawn", lambda title: spectra.choose(form=_FORMS[title])
        )
        self.form.setMinimumWidth(132)
        self._clear = self.button(
            "Clear picks", "Remove the unnamed picks", bench.regions.clear_picks
        )
        controls = row(
            self.form,
            self._clear,
            self.button("Enlarge", "Show the plot in a window of its own", self._enlarge),
            self.button("Save…", "As PNG, SVG or PDF, or its numbers as CSV", self.plot.save),
            stretch=0,
        )
        side = QWidget()
        side.setFixedWidth(_SIDE_WIDTH)
        column(side, controls, self.legend, self.caption)
        column(self, row(self.plot, side, stretch=0), margin=2)
        self.legend.setMinimumHeight(20)
        # Room for the longest caption, so that a new one never moves the picture under a stroke.
        self.caption.set_lines(_MOST_CAPTION_LINES)
        self.setMinimumHeight(self.minimumSizeHint().height())
        self.follow(self.follow_cube, spectra.changed, bench.study_changed)
        self.follow(self._show_clear, bench.regions.changed)
        self._show_clear()
        self.draw()

    def sizeHint(self) -> QSize:
        return QSize(500, _HEIGHT)

    def draw(self) -> None:
        """A short caption leaves its room to the legend."""
        super().draw()
        lines = self.fontMetrics().horizontalAdvance(self.caption.text()) // _SIDE_WIDTH + 2
        self.caption.set_lines(min(lines, _MOST_CAPTION_LINES))

    def follow_cube(self) -> None:
        """The dock comes and goes with the cubes. In between, the user may hide it.

        It stays over a photograph in a study of cubes, so that no plot resizes the picture.
        """
        session = self.bench.session if self.bench.cube else None
        scales = (case.recording.scale for case in (session.study.cases if session else ()))
        has_cubes = any(scale != "photograph" for scale in scales)
        is_wanted = self.bench.spectra.cube is not None or has_cubes
        if is_wanted != self._is_wanted and self.parentWidget() is not None:
            self._is_wanted = is_wanted
            self.parentWidget().setVisible(is_wanted)

    def showEvent(self, event: Any) -> None:
        # Under the canvas only: on a small screen, the side panels need the full height.
        if isinstance(window := self.window(), QMainWindow):
            window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
            window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)

    def _show_clear(self) -> None:
        listed = self.bench.regions.listed
        self._clear.setVisible(any(each.is_here and each.region.is_pick for each in listed))

    def _enlarge(self) -> None:
        enlarged = self.findChild(EnlargedPlot) or EnlargedPlot(self.bench, self)
        enlarged.show()
        enlarged.raise_()
        enlarged.activateWindow()

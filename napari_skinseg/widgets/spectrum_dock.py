"""The spectrum plot under the canvas."""

import html
from typing import Any, cast, get_args

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHBoxLayout, QMainWindow, QWidget

from napari_skinseg.imaging.classes import class_colour
from napari_skinseg.widgets.controls import View, column
from napari_skinseg.widgets.file_dialogs import name_new
from napari_skinseg.widgets.plots import Plot
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.spectra import Form, in_form


class SpectrumDock(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        spectra = bench.spectra
        self.plot = Plot(bench.viewer)
        self.plot.setToolTip(
            "Picks over each class's mean ± spread. Shading marks where lesion and skin differ"
            " most. Drag the upright line to change the band."
        )
        self.mark = pg.InfiniteLine(
            movable=True, pen=pg.mkPen("#999999", width=2), hoverPen=pg.mkPen("#f5b700", width=4)
        )
        self.mark.sigDragged.connect(self._drag_band)
        self.cursor_curve = pg.PlotCurveItem(
            pen=pg.mkPen("#999999", style=Qt.PenStyle.DotLine, width=2), connect="finite"
        )
        self.pick_curves: list[Any] = []
        self._has_cube: bool | None = None
        side = QWidget()
        column(
            side,
            self.choice(
                get_args(Form),
                "How spectra are drawn",
                lambda form: spectra.set_form(cast(Form, form)),
            ),
            self.button("Clear picks", "Remove the picked spectra", spectra.clear),
            self.button("Export picks…", "Save the picked spectra as CSV", self._export),
        ).addStretch()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(2, 2, 2, 6)
        self.plot.addLegend(offset=(2, 1), colCount=6, labelTextColor="#999999")
        layout.addWidget(self.plot, 1)
        layout.addWidget(side)
        self.plot.setMinimumHeight(140)
        self.follow(self._draw, spectra.changed)
        self.follow(self.follow_cube, spectra.changed)
        self.follow(self._draw_cursor, spectra.hovered)
        self.follow(self._place_mark, bench.cube_display.changed)
        self._draw()

    def sizeHint(self) -> QSize:
        return QSize(500, 150)

    def follow_cube(self) -> None:
        """The dock comes and goes with the cubes. In between, the user may hide it."""
        has_cube = self.bench.spectra.cube is not None
        if has_cube != self._has_cube and self.parentWidget() is not None:
            self._has_cube = has_cube
            self.parentWidget().setVisible(has_cube)

    def showEvent(self, event: Any) -> None:
        # Under the canvas only: on a small screen, the side panels need the full height.
        if isinstance(window := self.window(), QMainWindow):
            window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
            window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)

    def _draw(self) -> None:
        spectra = self.bench.spectra
        cube = spectra.cube
        axis = self.bench.spectra.axis
        self.plot.clear()
        if cube is None:
            return
        self.plot.setLabel("bottom", "band" if cube.wavelengths is None else "wavelength (nm)")
        self.plot.setLabel(
            "left", cube.scale if spectra.form == "Reflectance" else spectra.form.lower()
        )
        self.plot.setXRange(axis[0], axis[-1], padding=0.01)
        if spectra.classes is not None:
            self._draw_classes(axis)
        self.pick_curves = [
            pg.PlotCurveItem(
                axis,
                in_form(pick.spectrum, spectra.form),
                pen=pg.mkPen(pick.colour, width=2),
                connect="finite",
            )
            for pick in spectra.picks
        ]
        self.cursor_curve.clear()
        for item in (*self.pick_curves, self.cursor_curve, self.mark):
            self.plot.addItem(item)
        self.mark.setBounds((axis[0], axis[-1]))
        self._place_mark()

    def _draw_classes(self, axis: np.ndarray) -> None:
        classes = self.bench.spectra.classes
        assert classes is not None
        names = self.bench.require_study().study.classes
        edges = np.interp(np.arange(len(axis) + 1) - 0.5, np.arange(len(axis)), axis)
        for run in np.flatnonzero(np.diff(classes.differing, prepend=False, append=False)).reshape(
            -1, 2
        ):
            self.plot.addItem(
                pg.LinearRegionItem(
                    edges[run].tolist(), movable=False, brush=(245, 183, 0, 30), pen=pg.mkPen(None)
                )
            )
        for value, (mean, spread) in classes.summaries.items():
            colour = QColor(class_colour(value))
            self.plot.addItem(
                pg.PlotCurveItem(
                    axis, mean, pen=pg.mkPen(colour), name=html.escape(names.get(value, ""))
                )
            )
            colour.setAlpha(45)
            self.plot.addItem(
                pg.FillBetweenItem(
                    pg.PlotCurveItem(axis, mean - spread),
                    pg.PlotCurveItem(axis, mean + spread),
                    colour,
                )
            )

    def _draw_cursor(self, spectrum: np.ndarray | None) -> None:
        if spectrum is None:
            self.cursor_curve.clear()
        else:
            self.cursor_curve.setData(self.bench.spectra.axis, spectrum)

    def _place_mark(self) -> None:
        if not self.mark.moving and self.bench.cube_display.band < len(self.bench.spectra.axis):
            self.mark.setValue(self.bench.spectra.axis[self.bench.cube_display.band])

    def _drag_band(self) -> None:
        self.bench.cube_display.set_band(
            int(np.abs(self.bench.spectra.axis - self.mark.value()).argmin())
        )

    def _export(self) -> None:
        if path := name_new(self, "Export picks", "picks.csv", "CSV (*.csv)"):
            self.bench.spectra.export(path)

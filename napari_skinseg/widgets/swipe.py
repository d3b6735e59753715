"""Two visits' pictures in one view: on each other with a swipe, or side by side."""

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QRectF, Qt
from qtpy.QtWidgets import QGraphicsItem, QGraphicsRectItem

from napari_skinseg.imaging.growth import EARLIER_COLOUR, LATER_COLOUR, outlines_of
from napari_skinseg.study.visits import Visit, VisitPair

_COLOURS = (EARLIER_COLOUR, LATER_COLOUR)


class Swipe(pg.GraphicsView):
    """The wheel zooms and a drag pans. `divider` is the line to drag, if the pair is registered."""

    def __init__(self) -> None:
        super().__init__(background="black")
        self.box = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False)
        self.setCentralItem(self.box)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._map = pg.ImageItem()
        self.divider: pg.InfiniteLine | None = None

    def clear(self) -> None:
        self.box.clear()
        self._map = pg.ImageItem()
        self.divider = None

    def show_map(self, is_shown: bool) -> None:
        self._map.setVisible(is_shown)

    def show_pair(self, pair: VisitPair) -> None:
        self.clear()
        if (growth := pair.growth) is None:
            self._show_side_by_side(pair.earlier, pair.later)
            return
        place = QRectF(0, 0, *growth.earlier.shape[::-1])
        self.box.addItem(_image(pair.earlier.surroundings.picture, place))
        curtain = QGraphicsRectItem()
        curtain.setFlag(QGraphicsItem.GraphicsItemFlag.ItemClipsChildrenToShape)
        curtain.setPen(pg.mkPen(None))
        _image(growth.picture, place).setParentItem(curtain)
        self.box.addItem(curtain)
        self._map = _image(growth.map(), place)
        self.box.addItem(self._map)
        self._outline(growth.earlier, place, EARLIER_COLOUR)
        self._outline(growth.later, place, LATER_COLOUR)
        either = np.argwhere(growth.earlier | growth.later)[:, ::-1]
        self.divider = _divider(pair, curtain, place)
        self.divider.setValue(either[:, 0].mean())
        self.box.addItem(self.divider)
        lesion = QRectF(*either.min(0).tolist(), *np.ptp(either, 0).tolist())
        reach = max(lesion.width(), lesion.height()) * 0.6
        self.box.setRange(lesion.adjusted(-reach, -reach, reach, reach) & place, padding=0)

    def _show_side_by_side(self, *visits: Visit) -> None:
        """At one scale if both pixel sizes are known, and else at one height."""
        is_calibrated = all(visit.case.pixel_mm for visit in visits)
        whole = QRectF()
        for visit, colour in zip(visits, _COLOURS, strict=True):
            rows, columns = visit.surroundings.size
            pixel = (is_calibrated and visit.case.pixel_mm) or 1 / rows
            place = QRectF(whole.width() * 1.02, 0, columns * pixel, rows * pixel)
            self.box.addItem(_image(visit.surroundings.picture, place))
            self._outline(visit.surroundings.lesion, place, colour)
            title = pg.TextItem(visit.title, colour, anchor=(0, 1))
            title.setPos(place.topLeft())
            self.box.addItem(title)
            whole |= place
        self.box.setRange(whole)

    def _outline(self, lesion: np.ndarray, place: QRectF, colour: str) -> None:
        gap = np.full((1, 2), np.nan)
        points = np.vstack([part for line in outlines_of(lesion) for part in (line, gap)])
        x, y = (points * place.width() / lesion.shape[1] + (place.left(), place.top())).T
        pens = {"pen": pg.mkPen(colour, width=2), "shadowPen": pg.mkPen("#000000c8", width=4)}
        self.box.addItem(pg.PlotCurveItem(x, y, connect="finite", antialias=True, **pens))


def _image(pixels: np.ndarray, place: QRectF) -> pg.ImageItem:
    return pg.ImageItem(pixels, axisOrder="row-major", levels=(0, 255), rect=place)


def _divider(pair: VisitPair, curtain: QGraphicsRectItem, place: QRectF) -> pg.InfiniteLine:
    """A line that draws the curtain, to the right of which the later picture shows."""
    pens = {"pen": pg.mkPen("white", width=3), "hoverPen": pg.mkPen("white", width=6)}
    line = pg.InfiniteLine(movable=True, bounds=(0, place.width()), **pens)
    line.addMarker("<|>", size=14)
    line.setCursor(Qt.CursorShape.SplitHCursor)
    line.sigPositionChanged.connect(
        lambda moved: curtain.setRect(place.adjusted(moved.value(), 0, 0, 0))
    )
    for visit, colour, side in zip(
        (pair.earlier, pair.later), _COLOURS, (1.05, -0.05), strict=True
    ):
        # The label is a format string.
        title = visit.title.replace("{", "{{").replace("}", "}}")
        pg.InfLineLabel(
            line, title, position=0.04, anchors=[(side, 0.5)] * 2, color=colour, fill="#000000b4"
        )
    return line

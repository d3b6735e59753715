"""The study's margin round the lesions on screen. It is worked out in the background."""

from functools import partial

import numpy as np
import shapely
from psygnal import Signal
from shapely.affinity import translate

from napari_skinseg.editing.footprints import window_around
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.imaging.classes import IGNORE, LESION
from napari_skinseg.scoring.lesions import NO_PIXEL_SIZE, lesion_map
from napari_skinseg.scoring.margins import leaves_frame, lines_within, margins_of
from napari_skinseg.workbench.case_session import CaseSession
from napari_skinseg.workbench.drawing import Drawing

_COLOUR = "#4dffc3"
_CLEAR = "#00000000"
_TASK = "margin"


class MarginLines:
    changed = Signal()

    def __init__(self) -> None:
        self._case: CaseSession | None = None
        self._margin_mm: float | None = None
        self._pixel_mm: float | None = None
        self._labels: Tiles | None = None
        self._margins: list[shapely.Polygon] = []

    def follow(
        self, case: CaseSession | None, margin_mm: float | None, pixel_mm: float | None
    ) -> None:
        """Catch up with the case's outline, the study's margin and the size of a pixel."""
        if not margin_mm:
            case = pixel_mm = None
        if (case, margin_mm, pixel_mm) != (self._case, self._margin_mm, self._pixel_mm):
            if self._case is not None:
                self._case.tasks.cancel(_TASK)
            self._case = case
            self._margin_mm = margin_mm
            self._pixel_mm = pixel_mm
            self._labels = None
            self._take([])
        self._refresh()

    def draw(self, drawing: Drawing, case: CaseSession) -> list[tuple[str, str]]:
        """Draw the lines, and return their legend."""
        if case is not self._case:
            return []
        if not self._pixel_mm:
            return [(_CLEAR, f"No margin: {NO_PIXEL_SIZE}")]
        if not self._margins:
            return []
        viewport = drawing.viewport
        top, left = viewport.corner
        height, width = np.multiply(viewport.shape, viewport.step)
        for line in lines_within(self._margins, (left, top, left + width + 1, top + height + 1)):
            drawing.line(shapely.get_coordinates(line)[:, ::-1] - 0.5, _COLOUR, 2)
        is_cut = any(leaves_frame(each, case.cube.size) for each in self._margins)
        return [(_COLOUR, f"{self._margin_mm:g} mm margin{', cut by the frame' if is_cut else ''}")]

    def _refresh(self) -> None:
        case = self._case
        # Work under way is not replaced, or a long stroke would never move the line.
        if not (case and self._margin_mm and self._pixel_mm) or case.tasks.is_running(_TASK):
            return
        labels = (case.comparisons.earlier_version or case.state.shown).labels
        if labels is not self._labels:
            self._labels = labels
            work = partial(_margins_round, labels, self._margin_mm / self._pixel_mm)
            case.tasks.run(_TASK, work, self._take)

    def _take(self, margins: list[shapely.Polygon]) -> None:
        self._margins = margins
        self.changed.emit()
        self._refresh()


def _margins_round(labels: Tiles, distance: float) -> list[shapely.Polygon]:
    """The same as an export's, from only the part of the picture that they depend on."""
    if (bounds := labels.among([LESION, IGNORE]).bounds(1)) is None:
        return []
    corners = np.array([[part.start for part in bounds], [part.stop for part in bounds]])
    rows, columns = window = window_around(corners, 1, labels.shape)
    margins = margins_of(lesion_map(labels.crop(window)), distance).values()
    return [translate(each, columns.start, rows.start) for each in margins]

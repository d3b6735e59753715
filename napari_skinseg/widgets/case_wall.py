"""The wall: the listed cases on the whole canvas, so that wrong outlines stand out."""

from functools import partial

from qtpy.QtWidgets import QPushButton

from napari_skinseg.widgets.canvas_page import CanvasPage
from napari_skinseg.widgets.case_grid import CaseGrid
from napari_skinseg.widgets.case_order import OrderMenus
from napari_skinseg.widgets.controls import View
from napari_skinseg.workbench.case_rows import DOUBT

_ROWS = 4
_COLUMNS = 6


def wall_button(view: View) -> QPushButton:
    tip = f"See {_ROWS * _COLUMNS} cases at a time with their outlines, and click one to open it"
    return view.button("Wall", tip, partial(Wall, view))


class Wall(CanvasPage):
    """Its tiles keep their places while scores arrive, or they would move under the cursor."""

    def __init__(self, opener: View) -> None:
        self._session = opener.bench.require_study()
        self._session.require_identity()
        self._query = self._session.cases.query
        self.grid = CaseGrid(opener.bench, _ROWS, _COLUMNS)
        self.sort_again = opener.button(
            "Sort again", "Take in the scores that have come since", self._take_list
        )
        menus = OrderMenus(opener.bench)
        menus.setFixedWidth(300)
        super().__init__(opener, "", self.grid, self.sort_again, menus)
        self.grid.chosen.connect(self._open)
        self.grid.verticalScrollBar().valueChanged.connect(self._show_title)
        self.follow(self._follow_list, self.bench.cases_changed)
        self._take_list()
        case = self._session.case
        if case is not None and case.id in self.grid.ids:
            self.grid.turn_to(self.grid.ids.index(case.id))
        self.grid.setFocus()

    def _open(self, case_id: str) -> None:
        self.leave()
        if self.bench.case is None or self.bench.case.case_id != case_id:
            self.guarded(partial(self._session.open_case, case_id))()

    def _take_list(self) -> None:
        self._query = self._session.cases.query
        self.grid.set_cases(self._session.cases.shown)
        self.grid.turn_to(0)
        self._follow_list(None)

    def _follow_list(self, case_id: str | None) -> None:
        cases = self._session.cases
        if cases.query != self._query:
            self._take_list()
        elif case_id is None:
            self.sort_again.setVisible(cases.shown != self.grid.ids)
            self._show_title()
        self.grid.viewport().update()

    def _show_title(self) -> None:
        places = self.grid.in_view
        title = f"Cases {places.start + 1:,} to {places.stop:,} of {len(self.grid.ids):,}"
        if self._query.search:
            title += f" that match “{self._query.search}”"
        rows = self._session.cases.rows.values()
        if self._query.sort == DOUBT and any(row.stale for row in rows):
            title += ". Some are not scored yet."
        elif not self._session.blind:
            title += ". Dashes are suggested; the number is doubt."
        self.title.setText(title if places else "No case is listed.")

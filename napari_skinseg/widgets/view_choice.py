"""The list of ways to see the open cube: the built-in views, and the index maps."""

from functools import partial

from qtpy.QtCore import Qt

from napari_skinseg.imaging import indices
from napari_skinseg.imaging.views import VIEWS
from napari_skinseg.study.maps import maps_of
from napari_skinseg.widgets.controls import View, column, plain_tip, refill
from napari_skinseg.workbench.bench import Workbench

_TITLES = {name: f"{name}  (F{at})" for at, name in enumerate(VIEWS, 1)}


class ViewChoice(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.box = self.choice([], "How to see the lesion", self._choose)
        self.box.setMaxVisibleItems(20)
        self._maps = maps_of(None)
        column(self, self.box)
        self.follow(self._show, bench.cube_display.changed, bench.study_changed)
        self._show()

    def _choose(self, title: str) -> None:
        display = self.bench.cube_display
        at = self.box.currentIndex()
        try:
            if at < len(VIEWS):
                display.set_view(list(VIEWS)[at])
            else:
                display.set_index(self._maps[at - len(VIEWS)])
        finally:
            self._show()

    def _show(self) -> None:
        display = self.bench.cube_display
        session = self.bench.session
        self._maps = maps_of(session.study if session else None, display.index)
        current = display.index.name if display.index else _TITLES[display.view]
        refill(self.box, [*_TITLES.values(), *(each.name for each in self._maps)], current)
        self.box.setEnabled(display.session is not None)
        obstacles = [each.obstacle for each in VIEWS.values()]
        for at, obstacle in enumerate(
            obstacles + [partial(indices.obstacle, each) for each in self._maps]
        ):
            reason = obstacle(display.session.cube) if display.session else None
            self.box.model().item(at).setEnabled(not reason or at == 0)
            self.box.setItemData(at, reason and plain_tip(reason), Qt.ItemDataRole.ToolTipRole)

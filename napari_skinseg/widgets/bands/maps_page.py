"""The usual index maps, and the study's own."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QLineEdit, QListWidget, QListWidgetItem

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.expressions import EXAMPLE
from napari_skinseg.imaging.indices import obstacle
from napari_skinseg.imaging.named_maps import IndexMap
from napari_skinseg.imaging.views import TRUE_COLOUR
from napari_skinseg.operations.spectral import MapSpec
from napari_skinseg.study.maps import checked_map, maps_of
from napari_skinseg.widgets.controls import QUIET_LIST, View, column, row, text, titled
from napari_skinseg.widgets.figure_saving import save_view
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.widgets.measure_dialog import measure
from napari_skinseg.workbench import requests
from napari_skinseg.workbench.bench import Workbench

_GREY = QColor("#909090")
_GRAMMAR = (
    "R800 is the band nearest to 800 nm, R540:580 the mean over that range, and A800 the"
    " absorbance, −log10(R800). Combine them with numbers, + − * / ^, brackets, log10, ln, exp,"
    " sqrt and abs."
)


class MapsPage(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.list = QListWidget()
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setMinimumHeight(60)
        self.list.setStyleSheet(QUIET_LIST)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.itemClicked.connect(self.guarded(self._choose))
        self.about = FittedText(2)
        self._maps: list[IndexMap] = []
        self.edit = self.button("Edit…", "Start from this map's expression", self._edit_chosen)
        self.delete = self.button("Delete", "Delete this map of your own", self._delete)
        self.new = self.button("New map…", "From an expression", partial(self._edit, "", EXAMPLE))
        self.measure = self.button(
            "Measure…", "Each lesion's mean of each map", partial(measure, self)
        )
        self.save = self.button(
            "Save the view…", "As a figure, or as numbers", partial(save_view, self)
        )
        editing = row(self.new, self.edit, self.delete)
        column(self, self.list, self.about, editing, row(self.measure, self.save))
        self.follow(self._show, bench.study_changed, bench.cube_display.changed)
        self._show()

    def _chosen(self) -> IndexMap | None:
        at = self.list.currentRow() - 1  # The first row is "No map".
        return self._maps[at] if 0 <= at < len(self._maps) else None

    def _choose(self) -> None:
        if (chosen := self._chosen()) is None:
            self.bench.cube_display.set_view(TRUE_COLOUR)
        else:
            self._describe()
            self.bench.cube_display.set_index(chosen)

    def _show(self) -> None:
        display = self.bench.cube_display
        session = self.bench.session
        maps = maps_of(session.study if session else None, display.index)
        self.measure.setEnabled(self.bench.case is not None)
        for button in (self.new, self.save):
            button.setEnabled(display.session is not None)
        if maps != self._maps:
            self._maps = maps
            self.list.clear()
            for name in ("No map", *(each.name for each in maps)):
                QListWidgetItem(name, self.list)
        for at, each in enumerate(maps, 1):
            unfit = display.session is None or obstacle(each, display.session.cube)
            self.list.item(at).setData(Qt.ItemDataRole.ForegroundRole, _GREY if unfit else None)
        self.list.setCurrentRow(maps.index(display.index) + 1 if display.index else 0)
        self._describe()

    def _describe(self) -> None:
        chosen = self._chosen()
        self.edit.setVisible(chosen is not None)
        self.delete.setVisible(bool(chosen and not chosen.source and self.bench.session))
        if chosen is None:
            self.about.setText("Click a map to show it.")
        elif chosen.source:
            self.about.setText(f"{chosen.expression}  ({chosen.source})")
        else:
            self.about.setText(chosen.expression)

    def _edit_chosen(self) -> None:
        if (chosen := self._chosen()) is not None:
            self._edit("" if chosen.source else chosen.name, chosen.expression)

    def _edit(self, old_name: str, old_expression: str) -> None:
        name = QLineEdit(old_name)
        expression = QLineEdit(old_expression)
        name.setObjectName("name")
        expression.setObjectName("expression")

        def keep() -> None:
            new = checked_map(name.text(), expression.text())
            session = self.bench.session
            taken = {each.name.casefold() for each in self._maps} - {old_name.casefold()}
            if new.name.casefold() in taken:
                raise SkinsegError(f"There is a map called '{new.name}'. Choose another name.")
            self.bench.cube_display.set_index(new)
            if session is not None:
                spec = MapSpec(name=new.name, expression=new.expression, replaces=old_name)
                requests.run(self.bench, spec)

        parts = [*titled({"Name": name, "Expression": expression}), text(_GRAMMAR)]
        self.ask("Map", parts, {"Show it": keep}).setMinimumWidth(480)

    def _delete(self) -> None:
        if (chosen := self._chosen()) is not None:
            requests.run(self.bench, MapSpec(name=chosen.name, remove=True))

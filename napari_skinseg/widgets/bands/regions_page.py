"""The open case's picks and regions, the pinned ones, and reference spectra."""

from functools import partial
from typing import get_args

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLineEdit, QListWidget, QListWidgetItem

from napari_skinseg.scoring.summaries import Statistic
from napari_skinseg.widgets.bands.library_dialog import manage_library
from napari_skinseg.widgets.controls import QUIET_LIST, View, column, row, swatch
from napari_skinseg.widgets.file_dialogs import name_new
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.regions import ListedRegion
from napari_skinseg.workbench.saving_figures import save_figure


class StatisticChoice(View):
    """The mean or the median, for every plot."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.box = self.choice(
            map(str.capitalize, get_args(Statistic)),
            "The mean ± a standard deviation, or the median and the middle half",
            lambda name: bench.spectra.choose(statistic=name.lower()),
        )
        self.box.setFixedWidth(96)
        column(self, self.box)
        self.follow(self._show, bench.spectra.settings_changed)
        self._show()

    def _show(self) -> None:
        self.box.setCurrentText(self.bench.spectra.settings.statistic.capitalize())


class RegionsPage(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.help = FittedText(2.2)
        self.list = QListWidget()
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setMinimumHeight(60)
        self.list.setStyleSheet(QUIET_LIST)
        self.list.itemDoubleClicked.connect(self.guarded(self._rename))
        self.list.itemSelectionChanged.connect(self._show_buttons)
        self._listed: list[ListedRegion] = []
        self.pin = self.button("Pin", "Plot it beside every other case too", self._pin)
        self._editing = (
            self.button("Rename…", "Regions of one name are a group across cases", self._rename),
            self.pin,
            self.button("Delete", "Delete the chosen picks and regions", self._delete),
        )
        self.references = self.button(
            "References…", "Spectra from a file", partial(manage_library, self)
        )
        self.export = self.button("Export picks…", "Save the values as read, as CSV", self._export)
        self.statistic = StatisticChoice(bench)
        top = row(self.help, self.statistic, stretch=0)
        column(self, top, self.list, row(*self._editing), row(self.references, self.export))
        self.follow(self._show, bench.regions.changed)
        self.follow(self._show_help, bench.tools.changed, bench.case_changed, bench.study_changed)
        self._show()
        self._show_help()

    def _chosen(self) -> list[ListedRegion]:
        return [self._listed[index.row()] for index in self.list.selectedIndexes()]

    def _show(self) -> None:
        """Refill the list. A new region is selected, as naming it comes next."""
        before = {each.region.id for each in self._listed}
        chosen = {each.region.id for each in self._chosen()}
        self.list.clear()
        self._listed = self.bench.regions.listed
        new = [each.region.id for each in self._listed if each.region.id not in before][-1:]
        for each in self._listed:
            title = f"{each.title} · pinned" if each.region.pinned else each.title
            item = QListWidgetItem(swatch(each.colour), title, self.list)
            item.setSelected(each.region.id in (new or chosen))
        if items := self.list.selectedItems():
            self.list.scrollToItem(items[0])
        self._show_buttons()

    def _show_buttons(self) -> None:
        chosen = self._chosen()
        for button in self._editing:
            button.setVisible(bool(self._listed))
            button.setEnabled(bool(chosen))
        self.export.setVisible(any(each.is_here for each in self._listed))
        self.pin.setText(
            "Unpin" if chosen and all(each.region.pinned for each in chosen) else "Pin"
        )

    def _show_help(self) -> None:
        self.references.setEnabled(self.bench.session is not None)
        if self.bench.spectra.cube is None:
            self.help.setText("Open a hyperspectral cube. A photograph has no spectrum.")
        elif self.bench.tools.draws_regions:
            self.help.setText("Click a pixel, drag a rectangle, or draw round a region.")
        else:
            self.help.setText("Press K to pick pixels and draw regions.")

    def _rename(self) -> None:
        listed = self._chosen()[0]
        name = QLineEdit(listed.region.name)
        name.selectAll()
        self.ask(
            "Rename", [name], {"Rename": lambda: self.bench.regions.rename(listed, name.text())}
        )

    def _pin(self) -> None:
        pinned = self.pin.text() == "Pin"
        for each in self._chosen():
            self.bench.regions.pin(each, pinned)

    def _delete(self) -> None:
        for each in self._chosen():
            self.bench.regions.remove(each)

    def _export(self) -> None:
        write = self.bench.spectra.exporter()
        if path := name_new(self, "Export picks", "picks.csv", "CSV (*.csv)"):
            save_figure(self.bench, write, path)

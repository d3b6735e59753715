"""Importing reference spectra, and choosing which are drawn."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_skinseg.operations.spectral import LibrarySpec
from napari_skinseg.widgets.controls import View, text
from napari_skinseg.widgets.file_dialogs import choose_file
from napari_skinseg.workbench import requests

_KINDS = "Spectra (*.csv *.tsv *.txt *.xlsx *.sli *.hdr);;All files (*)"


def manage_library(view: View) -> None:
    view.bench.require_study()
    spectra = view.bench.spectra.references
    if not spectra:
        _import(view)
        return
    listed = QListWidget()
    for each in spectra:
        item = QListWidgetItem(each.name, listed)
        item.setCheckState(Qt.CheckState.Checked if each.shown else Qt.CheckState.Unchecked)

    def names(ticked: bool) -> list[str]:
        items = map(listed.item, range(listed.count()))
        return [
            each.text() for each in items if (each.checkState() == Qt.CheckState.Checked) == ticked
        ]

    def show() -> None:
        requests.run(view.bench, LibrarySpec(show=names(True), hide=names(False)))

    def remove() -> None:
        requests.run(view.bench, LibrarySpec(remove=names(False)))

    actions = {"Show the ticked": show, "Delete the others": remove}
    about = text("Reference spectra are drawn dashed, over the plots of cases and of groups.")
    view.ask("Reference spectra", [about, listed], actions | {"Import…": partial(_import, view)})


def _import(view: View) -> None:
    if path := choose_file(view, "Choose a table of spectra, or an ENVI spectral library", _KINDS):
        requests.run(view.bench, LibrarySpec(files=[path]))

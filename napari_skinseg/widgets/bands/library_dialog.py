"""Importing reference spectra, and choosing which are drawn."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_skinseg.formats.text import pluralise
from napari_skinseg.study import library
from napari_skinseg.study.folder import Study
from napari_skinseg.widgets.controls import View, text
from napari_skinseg.widgets.file_dialogs import choose_file

_KINDS = "Spectra (*.csv *.tsv *.txt *.xlsx *.sli *.hdr);;All files (*)"


def manage_library(view: View) -> None:
    session = view.bench.require_study()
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
        for shown in (True, False):
            session.change(partial(library.show_reference_spectra, names=names(shown), shown=shown))

    def remove() -> None:
        session.change(partial(library.remove_reference_spectra, names=names(False)))

    actions = {"Show the ticked": show, "Delete the others": remove}
    about = text("Reference spectra are drawn dashed, over the plots of cases and of groups.")
    view.ask("Reference spectra", [about, listed], actions | {"Import…": partial(_import, view)})


def _import(view: View) -> None:
    session = view.bench.require_study()
    if path := choose_file(view, "Choose a table of spectra, or an ENVI spectral library", _KINDS):

        def add(study: Study) -> str:
            notes: list[str] = []
            names = library.add_reference_spectra(study, path, notes.append)
            count = pluralise(len(names), "reference")
            advice = "Press References… to choose which are drawn."
            return " ".join([f"Imported {count}.", *notes, advice])

        session.change(add)

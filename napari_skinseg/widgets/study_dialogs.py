"""Dialogs about the open study as a whole."""

from functools import partial

from qtpy.QtWidgets import QCheckBox, QLineEdit

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.text import pluralise
from napari_skinseg.study import packs
from napari_skinseg.study.folder import Study
from napari_skinseg.study.merging import merge
from napari_skinseg.study.relinking import relink
from napari_skinseg.widgets.controls import View, text
from napari_skinseg.widgets.file_dialogs import choose_folder, name_new
from napari_skinseg.workbench import estimates


def relink_cubes(view: View) -> None:
    study = view.bench.require_study().saved_study()

    def done(outcome: tuple[list[str], list[str]]) -> None:
        found, lost = outcome
        missing = f" Still missing: {', '.join(lost)}." if lost else ""
        view.bench.catch_up(f"Relinked {pluralise(len(found), 'case')}.{missing}", bool(lost))

    if folder := choose_folder(view, "Where are the cubes now?"):
        view.bench.long_task.run(partial(relink, study, folder), done)


def pack_study(view: View) -> None:
    bench = view.bench
    session = bench.require_study()
    session.refuse_if_blind("the others' masks, which a pack would show")
    study = session.saved_study()
    annotator = QLineEdit(placeholderText="Who will label in it")
    blind = QCheckBox("Blind: they see no suggestions or other people's outlines")
    identified = QCheckBox("Keep case names, patient ids and diagnoses")

    def start() -> None:
        name = annotator.text().strip() or None
        if blind.isChecked() and name is None:
            raise SkinsegError("Type the name of the person who will label blind.")
        if out := name_new(view, "Name the pack's folder", "pack"):
            work = partial(
                packs.pack, study, out, identified.isChecked(), name, blind=blind.isChecked()
            )
            bench.long_task.run(work, lambda _: bench.say(f"The pack is in {out}", result=out))

    length = estimates.in_words(estimates.pack_seconds(study))
    about = text(
        f"A small copy for a colleague, which needs no cubes. {packs.APPROXIMATE} Making it takes"
        f" {length}."
    )
    view.ask("Pack", [about, annotator, blind, identified], {"Name the pack…": start})


def merge_pack(view: View) -> None:
    bench = view.bench
    study = bench.require_study().saved_study()
    if folder := choose_folder(view, "Choose the pack"):
        bench.long_task.run(
            partial(merge, study, Study(folder)),
            lambda lines: bench.catch_up("\n".join(lines) or "There was nothing new to merge."),
        )

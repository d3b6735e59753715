"""Dialogs about the open study as a whole."""

from functools import partial
from typing import cast, get_args

from qtpy.QtWidgets import QCheckBox, QComboBox, QLineEdit

from napari_skinseg.study import packs
from napari_skinseg.study.export import MaskFormat, export
from napari_skinseg.study.folder import Study
from napari_skinseg.study.relinking import relink
from napari_skinseg.widgets.controls import View, text, titled
from napari_skinseg.widgets.file_dialogs import choose_folder, name_new


def change_annotator(view: View) -> None:
    sitting = view.bench.at_work()
    lead = sitting.study.manifest.lead_annotator
    name = QComboBox()
    name.setEditable(True)
    name.addItems(list(dict.fromkeys([sitting.annotator, lead, *sitting.annotators()])))
    blind = QCheckBox("Blind: hide the model, the diagnosis and other annotators")
    blind.setChecked(sitting.blind)
    about = f"Each annotator has their own masks. The truth is the consensus, else that of {lead}."
    actions = {"Work as": lambda: sitting.work_as(name.currentText(), blind.isChecked())}
    view.ask("Annotator", [text(about), name, blind], actions)


def settings(view: View) -> None:
    study = view.bench.at_work().saved_study()
    lead = QLineEdit(study.manifest.lead_annotator)
    risks = QLineEdit(", ".join(study.manifest.risk_order), placeholderText="melanoma, nevus")
    added = QLineEdit(placeholderText="marker ink")

    def save() -> None:
        study.configure(lead.text(), risks.text().split(","))
        if added.text().strip():
            study.add_class(added.text())
        view.bench.catch_up("The settings are saved.")

    fields = {"Lead annotator": lead, "Diagnoses, riskiest first": risks, "Add a class": added}
    view.ask("Settings", titled(fields), {"Save": save})


def relink_cubes(view: View) -> None:
    study = view.bench.at_work().saved_study()

    def done(outcome: tuple[list[str], list[str]]) -> None:
        found, lost = outcome
        missing = f" Still missing: {', '.join(lost)}." if lost else ""
        view.bench.catch_up(f"Relinked {len(found)} cases.{missing}", bool(lost))

    if folder := choose_folder(view, "Where are the cubes now?"):
        view.bench.errand(partial(relink, study, folder), done)


def export_results(view: View) -> None:
    bench = view.bench
    study, kind = bench.at_work().saved_study(), QComboBox()
    kind.addItems(get_args(MaskFormat))
    cubes = QCheckBox("Calibrated cubes, as ENVI")
    nnunet = QCheckBox("The study and its folds for nnU-Net")

    def start() -> None:
        wanted = cast(MaskFormat, kind.currentText()), cubes.isChecked(), nnunet.isChecked()
        if out := choose_folder(view, "Choose a folder to export to"):
            bench.errand(
                partial(export, study, out, *wanted),
                lambda left: bench.say(" ".join([f"Exported to {out}", *left]), bool(left)),
            )

    about = text("Approved masks, class spectra and lesion measurements.")
    parts = [about, *titled({"Masks as": kind}), cubes, nnunet]
    view.ask("Export", parts, {"Choose a folder…": start})


def pack_study(view: View) -> None:
    bench = view.bench
    study = bench.at_work().saved_study()
    annotator = QLineEdit(placeholderText="Who will label in it")
    identified = QCheckBox("Keep case names, patient ids and diagnoses")

    def start() -> None:
        wanted = identified.isChecked(), annotator.text().strip() or None
        if out := name_new(view, "Name the pack's folder", "pack"):
            work = partial(packs.pack, study, out, *wanted)
            bench.errand(work, lambda _: bench.say(f"The pack is in {out}"))

    about = text(f"A small copy that needs no cubes. {packs.APPROXIMATE}")
    view.ask("Pack", [about, annotator, identified], {"Name the pack…": start})


def merge_pack(view: View) -> None:
    bench = view.bench
    study = bench.at_work().saved_study()
    if folder := choose_folder(view, "Choose the pack"):
        bench.errand(
            partial(packs.merge, study, Study(folder)),
            lambda lines: bench.catch_up("\n".join(lines) or "There was nothing new to merge."),
        )

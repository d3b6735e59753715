"""Choosing what to export, and where."""

from functools import partial
from typing import cast, get_args

from qtpy.QtWidgets import QCheckBox, QComboBox

from napari_skinseg.study.export import MaskFormat, export
from napari_skinseg.widgets.controls import View, text, titled
from napari_skinseg.widgets.file_dialogs import choose_folder
from napari_skinseg.workbench import estimates


def export_results(view: View) -> None:
    bench = view.bench
    study, kind = bench.require_study().saved_study(), QComboBox()
    kind.addItems(get_args(MaskFormat))
    cubes = QCheckBox("Calibrated cubes, as ENVI")
    nnunet = QCheckBox("The study and its folds for nnU-Net")

    def start() -> None:
        wanted = cast(MaskFormat, kind.currentText()), cubes.isChecked(), nnunet.isChecked()
        if out := choose_folder(view, "Choose a folder to export to"):
            bench.run_task(
                partial(export, study, out, *wanted),
                lambda left: bench.say(" ".join([f"Exported to {out}", *left]), bool(left), out),
            )

    about = text("Approved masks, class spectra and lesion measurements.")
    length = text()

    def estimate() -> None:
        seconds = estimates.export_seconds(study, cubes.isChecked() + nnunet.isChecked())
        length.setText(f"This takes {estimates.in_words(seconds)}.")

    estimate()
    cubes.toggled.connect(estimate)
    nnunet.toggled.connect(estimate)
    parts = [about, *titled({"Masks as": kind}), cubes, nnunet, length]
    view.ask("Export", parts, {"Choose a folder…": start})

"""Choosing what to export, and where."""

from functools import partial

from qtpy.QtWidgets import QCheckBox, QComboBox

from napari_skinseg.formats.text import grouped
from napari_skinseg.study.export import MaskFormat
from napari_skinseg.study.folder import Study
from napari_skinseg.study.versions import model_versions
from napari_skinseg.widgets.controls import View, text, titled
from napari_skinseg.widgets.file_dialogs import choose_folder
from napari_skinseg.workbench import estimates
from napari_skinseg.workbench.exporting import export_masks

_FORMATS: dict[MaskFormat, str] = {
    "png": "PNG of label values (2 skin, 3 lesion; looks black)",
    "binary": "Black and white PNG",
    "overlay": "Pictures with their outlines",
    "geojson": "GeoJSON, for QuPath",
    "imagej": "ROIs, for ImageJ and Fiji",
    "coco": "COCO",
    "tiff": "TIFF of label values",
    "envi": "ENVI classification",
}


def export_results(view: View) -> None:
    bench = view.bench
    session = bench.require_study()
    session.refuse_if_blind("the diagnoses and the others' masks, which an export would show")
    study = session.saved_study()
    whose = _sources(study)
    kind = QComboBox(objectName="format")
    for name, title in _FORMATS.items():
        kind.addItem(title, name)
    cubes = QCheckBox("Calibrated cubes, as ENVI")
    nnunet = QCheckBox("The truth and its folds for nnU-Net")
    anonymous = QCheckBox("Anonymous: no names, dates, columns or rare diagnoses")
    boxes = cubes, nnunet, anonymous
    cubes.setEnabled(any(case.recording.scale != "photograph" for case in study.cases))

    def start() -> None:
        wanted = whose.currentData(), kind.currentData(), *(each.isChecked() for each in boxes)
        if out := choose_folder(view, "Choose a folder to export to"):
            bench.long_task.run(
                partial(export_masks, study, out, *wanted),
                lambda left: bench.say(
                    " ".join([f"Exported to {out}", *grouped(left)]), bool(left), out
                ),
            )

    length = text()

    def estimate() -> None:
        seconds = estimates.export_seconds(study, cubes.isChecked() + nnunet.isChecked())
        is_model = isinstance(whose.currentData(), int)
        predicting = ", after the model has predicted" if is_model else ""
        length.setText(f"This takes {estimates.in_words(seconds)}{predicting}.")

    estimate()
    for signal in (cubes.toggled, nnunet.toggled, whose.currentIndexChanged):
        signal.connect(estimate)
    about = text(
        "Masks, class spectra and lesion measurements. Excluded cases are at most listed by name."
        " Outlined pictures, cubes and nnU-Net's files show the skin, even in an anonymous export."
    )
    parts = [about, *titled({"Masks of": whose, "Masks as": kind}), *boxes, length]
    view.ask("Export", parts, {"Choose a folder…": start})


def _sources(study: Study) -> QComboBox:
    box = QComboBox(objectName="whose")
    box.addItem("The approved truth", None)
    for annotator in study.people:
        box.addItem(f"{annotator.name}, where approved", annotator.id)
    for version in reversed(model_versions(study)):
        box.addItem(f"Model v{version}, for every case", version)
    return box

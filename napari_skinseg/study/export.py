"""Handing a study's results to other programs."""

import os
import re
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_skinseg.errors import SkinsegError, WriteError
from napari_skinseg.formats.cubes.envi import write_cube
from napari_skinseg.formats.masks.files import Mask, write_mask
from napari_skinseg.formats.outputs import guard_outputs, is_ours
from napari_skinseg.formats.tables.files import write_table
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.scoring import lesions
from napari_skinseg.scoring.class_spectra import class_spectra
from napari_skinseg.storage import writing
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.cubes import input_files, open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_import import origin_notes
from napari_skinseg.study.nnunet import export_nnunet
from napari_skinseg.study.records import Case

MaskFormat = Literal["png", "tiff", "envi"]

_SUFFIXES = {"png": [".png"], "tiff": [".tif"], "envi": [".hdr", ".img"]}
_TABLES = {
    "cases.csv": ("case", "patient", "diagnosis", "status", "truth", "filled_by", "calibration"),
    "measurements.csv": ("case", *lesions.COLUMNS),
    "class_spectra.csv": ("case", "class", "pixels", "band", "wavelength_nm", "mean", "sd"),
}


def export(
    study: Study,
    out: str | os.PathLike[str],
    mask_format: MaskFormat = "png",
    cubes: bool = False,
    nnunet: bool = False,
    watch: ProgressCallback = ignore_progress,
) -> list[str]:
    """Write the approved truth and tables into `out`. Returns what had to be left out, and why."""
    out, suffixes = Path(out), _SUFFIXES[mask_format]
    approved = [case for case in study.cases if study.status(case.id) == "approved"]
    targets = [out / "masks" / f"{case.id}{suffix}" for case in approved for suffix in suffixes]
    targets += [
        out / "cubes" / f"{case.id}{end}"
        for case in study.cases
        for end in (".hdr", ".img")
        if cubes
    ]
    openings = [",".join(columns) for columns in _TABLES.values()]
    guard_outputs([*targets, *(out / name for name in _TABLES)], input_files(study), openings)
    if nnunet:
        export_nnunet(study, approved, out / "nnunet", watch)
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in _TABLES}
    problems = []
    for case in counting(study.cases, "Exporting", watch):
        try:
            _export_case(study, case, out, suffixes[0], cubes, rows)
        except WriteError:
            raise
        except SkinsegError as problem:
            problems.append(str(problem))
    kept = list(dict.fromkeys(_kept_title(name) for case in study.cases for name in case.columns))
    for name, columns in _TABLES.items():
        extra = kept if name == "cases.csv" else []
        write_table(out / name, [*columns, *extra], rows[name])
    return problems


def _export_case(
    study: Study,
    case: Case,
    out: Path,
    suffix: str,
    cubes: bool,
    rows: dict[str, list[dict[str, Any]]],
) -> None:
    row: dict[str, Any] = {
        _kept_title(name): _without_folders(text) for name, text in case.columns.items()
    }
    row |= {
        "patient": case.patient,
        "diagnosis": case.diagnosis,
        "calibration": case.recording.calibration,
        "case": case.id,
        "status": study.status(case.id),
        "truth": study.annotator_name(study.truth_annotator(case.id)),
    }
    if case.recording.digest_only:
        row["calibration"] = "approximate spectra, from a pack"
    rows["cases.csv"].append(row)
    truth = load_annotation(study, case.id)
    if truth and truth.approved:
        labels = np.asarray(truth.labels)
        fillers = (str(origin) for origin in truth.origins if not origin.by_hand)
        row["filled_by"] = "; ".join(dict.fromkeys(fillers))
        mask = Mask(labels, truth.lesion_only, study.classes, origin_notes(truth.origins))
        write_mask(out / "masks" / f"{case.id}{suffix}", mask)
        cube = open_case(study, case)
        picture = digest_of(cube, study.digest_folder).colour
        for name, found in (
            ("measurements.csv", lesions.measure_lesions(labels, picture, case.pixel_mm)),
            ("class_spectra.csv", class_spectra(cube, labels, study.classes)),
        ):
            rows[name] += [{"case": case.id} | each for each in found]
    else:
        _withdraw_mask(study, case, out)
    if cubes:
        write_cube(out / "cubes" / f"{case.id}.hdr", open_case(study, case))


def _withdraw_mask(study: Study, case: Case, out: Path) -> None:
    """A mask from an earlier export must not pass for the truth."""
    # The data file goes before its header, by which it is known as ours.
    for suffix in (".png", ".tif", ".img", ".hdr"):
        stale = out / "masks" / f"{case.id}{suffix}"
        if not (stale.exists() and is_ours(stale)):
            continue
        inputs = {(study.folder / each).resolve() for each in study.manifest.inputs}
        if stale.resolve() not in inputs:
            with writing(stale):
                stale.unlink()


def _kept_title(name: str) -> str:
    return f"{name} (table)" if name in _TABLES["cases.csv"] else name


def _without_folders(text: str) -> str:
    """A kept column may hold the paths of the cubes."""
    return re.split(r"[\\/]", text)[-1] if re.match(r"(/|~/|[A-Za-z]:[\\/]|\\\\)\S", text) else text

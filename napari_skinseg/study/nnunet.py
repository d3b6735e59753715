"""A study and its folds in the raw layout of nnU-Net 2."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes.channel_files import COLOURS
from napari_skinseg.formats.export_record import ExportRecord
from napari_skinseg.imaging.classes import BACKGROUND, LESION, NOT_LESION, SKIN
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest_cache import valid_pixels
from napari_skinseg.imaging.parts import join_parts
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.storage import atomically
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.patients import Roles
from napari_skinseg.study.records import Case
from napari_skinseg.study.splits import make_folds

_DATASET = "Dataset001_Skinseg"


def export_nnunet(
    study: Study,
    cases: Sequence[Case],
    roles: Roles,
    out: Path,
    record: ExportRecord,
    on_progress: ProgressCallback,
) -> list[str]:
    """One float TIFF a band, with `evaluate`'s default folds, and the test set apart.

    Returns why any part of a lesion was left out.
    """
    record.guard(_files_in(out))
    recordings = [case.recording for case in cases]
    if len({(each.shape[0], each.wavelength_range, each.scale) for each in recordings}) > 1:
        raise SkinsegError(
            "nnU-Net needs the same bands and value scale in every case, and these differ."
        )
    splits, training = _splits(cases, roles)
    is_lumped = False
    parts = study.parts
    for case in cases:
        truth = _truth(study, case)
        is_lumped |= truth.lesion_only
        parts = {value: name for value, name in parts.items() if value in truth.checked_parts}
    names, table = _labels(study, parts, is_lumped)
    record.withdraw_earlier([out.name])
    with atomically(out, durable=False) as scratch:
        raw, preprocessed = (
            scratch / part / _DATASET for part in ("nnUNet_raw", "nnUNet_preprocessed")
        )
        preprocessed.mkdir(parents=True)
        for case in counting(cases, "Writing for nnU-Net", on_progress):
            part = "Tr" if case.id in training else "Ts"
            cube = open_case(study, case)
            _write_bands(cube, raw / f"images{part}", case.name)
            truth = _truth(study, case)
            targets = join_parts(truth.targets(), np.asarray(truth.parts))
            labels = table[targets * valid_pixels(cube, study.digest_folder)]
            _write(raw / f"labels{part}" / f"{case.name}.tif", labels)
        dataset = {
            "channel_names": dict(enumerate(_channel_names(cube))),
            "labels": names,
            "numTraining": len(training),
            "file_ending": ".tif",
            "overwrite_image_reader_writer": "NaturalImage2DIO",
        }
        if parts:
            dataset["regions_class_order"] = list(range(1, len(names) - 1))
        (raw / "dataset.json").write_text(json.dumps(dataset, indent=1))
        (preprocessed / "splits_final.json").write_text(json.dumps(splits, indent=1))
    record.add(_files_in(out))
    return [
        f"The part '{name}' is plain lesion for nnU-Net, as some masks say nothing of it. Approve"
        " those again."
        for value, name in study.parts.items()
        if value not in parts
    ]


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _splits(cases: Sequence[Case], roles: Roles) -> tuple[list[dict[str, list[str]]], set[str]]:
    """Each fold's case names, and the ids in any fold. A test case's patient is in none."""
    groups = roles.patient
    training = [case for case in cases if case.id in roles.trainable]
    patients = len({groups[case.id] for case in training})
    if patients < 2:
        raise SkinsegError(
            "nnU-Net needs approved masks of at least two patients outside the test set, and this"
            f" study has {patients}. Approve more cases."
        )
    folds = make_folds(training, groups, min(5, patients), seed=0)
    splits = [
        {
            "train": [case.name for case in training if case.id not in fold],
            "val": [case.name for case in training if case.id in fold],
        }
        for fold in map(set, folds)
    ]
    return splits, {case.id for case in training}


def _channel_names(cube: Cube) -> list[str]:
    if cube.scale == "photograph":
        return COLOURS
    if cube.wavelengths is None:
        return [f"band {band}" for band in range(cube.shape[0])]
    return [f"{at:g} nm" for at in cube.wavelengths]


def _write_bands(cube: Cube, folder: Path, name: str) -> None:
    for band in range(cube.shape[0]):
        plane = cube.data[band]
        _write(folder / f"{name}_{band:04d}.tif", np.where(np.isfinite(plane), plane, 0))


def _labels(
    study: Study, parts: Mapping[int, str], is_lumped: bool
) -> tuple[dict[str, Any], np.ndarray]:
    """nnU-Net's number for each class name, and a table from our label values to those.

    It counts classes from a background of 0, and wants its ignore label last. With `parts`, the
    lesion is what it calls a region, and they come after it so as to be drawn over it.
    """
    values = [value for value in study.flat_classes if not (is_lumped and value == SKIN)]
    values += parts
    table = np.full(256, len(values), np.uint8)
    table[list(study.parts)] = values.index(LESION)
    table[values] = range(len(values))
    if is_lumped:
        table[[SKIN, NOT_LESION]] = table[BACKGROUND]
    names: dict[str, Any] = {study.classes[value]: number for number, value in enumerate(values)}
    if parts:
        names[study.classes[LESION]] = table[[LESION, *parts]].tolist()
    return names | {"ignore": len(values)}, table


def _truth(study: Study, case: Case) -> Annotation:
    truth = load_annotation(study, case.id)
    assert truth is not None
    return truth


def _write(path: Path, plane: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, plane, photometric="minisblack")

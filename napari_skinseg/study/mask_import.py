"""Bringing a mask or a prediction from outside into a study's terms."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.masks.files import Mask, Values, read_mask
from napari_skinseg.imaging.classes import FIRST_ADDED, IGNORE, UNLABELLED
from napari_skinseg.study.annotations import (
    SaveRecord,
    read_save_record,
    read_version,
    save_annotation,
)
from napari_skinseg.study.folder import Study
from napari_skinseg.study.format_1.masks import origins_named
from napari_skinseg.study.records import Case

_ORIGINS = TypeAdapter(tuple[Origin, ...])


def origin_notes(origins: tuple[Origin, ...]) -> dict[str, object]:
    """For an exported mask, so that a study which imports it knows what drew it."""
    return {"origins": _ORIGINS.dump_python(origins, mode="json")}


def mask_for(case: Case, path: Path, values: Values, classes: Mapping[int, str]) -> Mask:
    mask = read_mask(path, values, classes)
    if mask.labels.shape != case.size:
        raise SkinsegError(
            "The mask {} has a size of {} × {} pixels, but {} has {} × {}. Export the mask at the "
            "size of its image.".format(path, *mask.labels.shape, case.name, *case.size)
        )
    present = np.flatnonzero(np.bincount(mask.labels.ravel())).tolist()
    if strays := set(present) - {*mask.classes, UNLABELLED, IGNORE}:
        raise SkinsegError(f"{path} holds the value {min(strays)}, which is none of its classes.")
    return mask


def import_mask(study: Study, case: Case, path: Path, values: Values, annotator: str) -> None:
    """A complete mask counts as approved. Importing one again never undoes corrections to it."""
    mask = mask_for(case, path, values, study.classes)
    complete = bool(mask.labels.all())
    origin = Origin("import" if complete else "imported strokes", lesion_only=mask.lesion_only)
    annotation = in_study_classes(study, Annotation.of(mask.labels, origin, complete), mask.classes)
    with reading(path):
        earlier_origins = _ORIGINS.validate_python(
            mask.notes.get("origins") or origins_named(mask.notes.get("filled_by", ()), False)
        )
    annotation = replace(annotation, origins=tuple(dict.fromkeys([origin, *earlier_origins])))
    for version in reversed(study.mask_versions(case.id, annotator)):
        with suppress(SkinsegError):
            if read_version(version).same_as(annotation):
                return
            if read_save_record(version).arrived == "imported":
                break
    save_annotation(study, case.id, annotator, annotation, SaveRecord(arrived="imported"))


def in_study_classes(
    study: Study, annotation: Annotation, classes: Mapping[int, str]
) -> Annotation:
    """Renumber another study's added classes by name, adding those that this one lacks."""
    table = np.arange(256, dtype=np.uint8)
    for value, name in classes.items():
        if FIRST_ADDED <= value < IGNORE and value in annotation.labels.values:
            table[value] = study.class_for(value, name) or study.add_class(name)
    return replace(annotation, labels=annotation.labels.mapped(table))

"""Bringing a mask or a prediction from outside into a study's terms."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.masks.files import Mask
from napari_skinseg.imaging.classes import FIRST_ADDED, IGNORE
from napari_skinseg.study.annotations import (
    SaveRecord,
    read_save_record,
    read_version,
    save_annotation,
)
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_files import MaskVersion
from napari_skinseg.study.old_formats.masks import origins_named

_ORIGINS = TypeAdapter(tuple[Origin, ...])


def origin_notes(origins: tuple[Origin, ...]) -> dict[str, object]:
    """For an exported mask, so that a study which imports it knows what drew it."""
    return {"origins": _ORIGINS.dump_python(origins, mode="json")}


def was_imported(versions: list[MaskVersion], labels: np.ndarray) -> bool:
    """Whether the last import was this very mask, and someone has worked on it since."""
    for version in reversed(versions):
        with suppress(SkinsegError):
            if read_save_record(version).arrived == "imported":
                same = np.array_equal(read_version(version).labels, labels)
                return same and version is not versions[-1]
    return False


def import_mask(
    study: Study, case_id: str, annotator: str, mask: Mask, source: Path, is_doubtful: bool
) -> None:
    """Store a mask, approved if it is complete. This never undoes corrections to it."""
    complete = bool(mask.labels.all())
    # A draft's strokes are trained on, so a doubtful mask must not count as strokes.
    is_strokes = not complete and not is_doubtful
    origin = Origin("imported strokes" if is_strokes else "import", lesion_only=mask.lesion_only)
    annotation = Annotation.of(mask.labels, origin, complete and not is_doubtful)
    annotation = in_study_classes(study, annotation, mask.classes)
    with reading(source):
        earlier_origins = _ORIGINS.validate_python(
            mask.notes.get("origins") or origins_named(mask.notes.get("filled_by", ()), False)
        )
    annotation = replace(annotation, origins=tuple(dict.fromkeys([origin, *earlier_origins])))
    versions = study.mask_versions(case_id, annotator)
    if was_imported(versions, mask.labels) or (
        versions and _adds_nothing(annotation, versions[-1])
    ):
        return
    save_annotation(study, case_id, annotator, annotation, SaveRecord(arrived="imported"))


def _adds_nothing(annotation: Annotation, version: MaskVersion) -> bool:
    """Whether the stored version has the same labels, and is trusted at least as far."""
    stored = read_version(version)
    if annotation.approved > stored.approved or annotation.has_strokes > stored.has_strokes:
        return False
    return stored.labels.equals(annotation.labels)


def in_study_classes(
    study: Study, annotation: Annotation, classes: Mapping[int, str], ours: bool = False
) -> Annotation:
    """Renumber another study's added classes by name, adding those that this one lacks."""
    table = np.arange(256, dtype=np.uint8)
    for value, name in classes.items():
        if FIRST_ADDED <= value < IGNORE and value in annotation.labels.values:
            table[value] = study.class_for(value, name, ours) or study.add_class(name)
    return replace(annotation, labels=annotation.labels.mapped(table))

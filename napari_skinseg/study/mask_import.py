"""Bringing a mask or a prediction from outside into a study's terms."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.errors import Remedy, SkinsegError, reading
from napari_skinseg.formats.masks.files import Mask
from napari_skinseg.imaging.classes import FIRST_ADDED, IGNORE
from napari_skinseg.study.annotations import (
    SaveRecord,
    read_save_record,
    read_version,
    save_annotation,
    with_parts_of,
)
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_files import MaskVersion
from napari_skinseg.study.old_formats.masks import origins_named

_ORIGINS = TypeAdapter(tuple[Origin, ...])


def origin_notes(origins: tuple[Origin, ...]) -> dict[str, object]:
    """For an exported mask, so that a study which imports it knows what drew it."""
    return {"origins": _ORIGINS.dump_python(origins, mode="json")}


def was_imported(versions: list[MaskVersion], joined: np.ndarray) -> bool:
    """Whether the last import was this very mask, and someone has worked on it since."""
    for version in reversed(versions):
        with suppress(SkinsegError):
            if read_save_record(version).arrived == "imported":
                same = np.array_equal(read_version(version).joined, joined)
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
    plain = mask.classes.keys() - mask.part_values
    annotation = in_study_classes(study, with_parts_of(mask, annotation), mask.classes, plain)
    with reading(source):
        earlier_origins = _ORIGINS.validate_python(
            mask.notes.get("origins") or origins_named(mask.notes.get("filled_by", ()), False)
        )
    annotation = replace(annotation, origins=tuple(dict.fromkeys([origin, *earlier_origins])))
    versions = study.mask_versions(case_id, annotator)
    if was_imported(versions, mask.joined) or (
        versions and _adds_nothing(annotation, versions[-1])
    ):
        return
    save_annotation(study, case_id, annotator, annotation, SaveRecord(arrived="imported"))


def _adds_nothing(annotation: Annotation, version: MaskVersion) -> bool:
    """Whether the stored version has the same labels, and is trusted at least as far."""
    stored = read_version(version)
    if annotation.approved > stored.approved or annotation.has_strokes > stored.has_strokes:
        return False
    is_as_checked = annotation.checked_parts <= stored.checked_parts
    return is_as_checked and stored.joined.equals(annotation.joined)


def in_study_classes(
    study: Study,
    annotation: Annotation,
    classes: Mapping[int, str],
    plain: Collection[int],
    ours: bool = False,
) -> Annotation:
    """Renumber another study's added classes by name, adding those that this one lacks.

    The `plain` classes were looked for there, and may be parts here.
    """
    parts = annotation.parts.values | annotation.checked_parts
    values = {}
    for value, name in classes.items():
        if FIRST_ADDED <= value < IGNORE:
            found = study.class_for(value, name, ours)
            is_used = value in annotation.joined.values
            if found is None and (is_used or (value in parts and not ours)):
                found = study.add_class(name, part=value in parts)
            if is_used and value in parts and found not in study.parts:
                raise SkinsegError(
                    f"'{name}' is a part of a lesion in this mask, but a class outside the lesion"
                    " in the study.",
                    Remedy("Make it a part", "add_part", value=name, operation="configure"),
                )
            values[value] = found
    new_parts = study.parts.keys() & map(values.get, plain)
    annotation = annotation.renumbered(values).with_classes_as_parts(new_parts)
    checked = (annotation.checked_parts | annotation.parts.values).intersection(study.parts)
    return replace(annotation, checked_parts=checked)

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
from napari_skinseg.imaging.classes import FIRST_ADDED, IGNORE, LESION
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
    annotation = in_study_classes(study, with_parts_of(mask, annotation), mask.classes)
    # Whoever had a plain class by a part's name was looking for it.
    plain = (name for value, name in mask.classes.items() if value not in mask.part_values)
    looked_for = {study.class_named(name) or 0 for name in plain} & set(study.parts)
    annotation = replace(annotation, checked_parts=annotation.checked_parts | looked_for)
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
    study: Study, annotation: Annotation, classes: Mapping[int, str], ours: bool = False
) -> Annotation:
    """Renumber another study's added classes by name, adding those that this one lacks."""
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
                    " in the study. Rename the study's class."
                )
            values[value] = found
    annotation = annotation.renumbered(values)
    # What is a plain class there may be a part here.
    is_part = annotation.labels.among(study.parts)
    joined = annotation.joined
    return replace(
        annotation,
        labels=annotation.labels.where(is_part, LESION),
        parts=annotation.parts.where(is_part, joined),
        checked_parts=frozenset(annotation.checked_parts | joined.values) & set(study.parts),
    )

"""Bringing a mask or a prediction from outside into a study's terms."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.masks.files import Mask, read_mask
from napari_skinseg.formats.masks.shades import fills_the_border, values_in
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.imaging.classes import FIRST_ADDED, IGNORE, LESION, SKIN, UNLABELLED
from napari_skinseg.study.annotations import (
    SaveRecord,
    read_save_record,
    read_version,
    save_annotation,
)
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_files import MaskVersion
from napari_skinseg.study.old_formats.masks import origins_named
from napari_skinseg.study.plans import Intake, PlannedMask
from napari_skinseg.study.records import Case

_ORIGINS = TypeAdapter(tuple[Origin, ...])


def origin_notes(origins: tuple[Origin, ...]) -> dict[str, object]:
    """For an exported mask, so that a study which imports it knows what drew it."""
    return {"origins": _ORIGINS.dump_python(origins, mode="json")}


def mask_for(
    case: Case, image: Path, file: MaskFile, intake: Intake, classes: Mapping[int, str]
) -> Mask:
    mask = read_mask(file, intake.mask_values, classes, case.size, image)
    if mask.labels.shape != case.size:
        raise SkinsegError(
            "The mask {} has a size of {} × {} pixels, but {} has {} × {}. Export the mask at the "
            "size of its image.".format(file, *mask.labels.shape, case.name, *case.size)
        )
    if strays := set(values_in(mask.labels)) - {*mask.classes, UNLABELLED, IGNORE}:
        raise SkinsegError(f"{file} holds the value {min(strays):g}, which is none of its classes.")
    if intake.doubtful_masks == "invert" and looks_inverted(mask):
        swap = np.arange(256, dtype=np.uint8)
        swap[[SKIN, LESION]] = LESION, SKIN
        return replace(mask, labels=swap[mask.labels])
    return mask


def looks_inverted(mask: Mask) -> bool:
    """Whether its lesion was only assumed, and lies where the skin should."""
    return mask.assumed is not None and fills_the_border(mask.labels == LESION)


def was_imported(versions: list[MaskVersion], mask: Mask) -> bool:
    """Whether the last import was this very mask, and someone has worked on it since."""
    for version in reversed(versions):
        with suppress(SkinsegError):
            if read_save_record(version).arrived == "imported":
                same = np.array_equal(read_version(version).labels, mask.labels)
                return same and version is not versions[-1]
    return False


def import_mask(
    study: Study, case: Case, image: Path, planned: PlannedMask, intake: Intake, annotator: str
) -> None:
    """Store a planned mask, approved if it is complete. This never undoes corrections to it."""
    mask = mask_for(case, image, planned.file, intake, study.classes)
    complete = bool(mask.labels.all())
    # A draft's strokes are trained on, so a doubtful mask must not count as strokes.
    is_strokes = not complete and not planned.doubt
    origin = Origin("imported strokes" if is_strokes else "import", lesion_only=mask.lesion_only)
    annotation = Annotation.of(mask.labels, origin, complete and not planned.doubt)
    annotation = in_study_classes(study, annotation, mask.classes)
    with reading(planned.file.path):
        earlier_origins = _ORIGINS.validate_python(
            mask.notes.get("origins") or origins_named(mask.notes.get("filled_by", ()), False)
        )
    annotation = replace(annotation, origins=tuple(dict.fromkeys([origin, *earlier_origins])))
    versions = study.mask_versions(case.id, annotator)
    if versions and versions[-1].number != planned.newest:
        raise SkinsegError(f"The mask of {case.name} has just been edited, so it stays. Add again.")
    if was_imported(versions, mask) or (versions and _adds_nothing(annotation, versions[-1])):
        return
    save_annotation(study, case.id, annotator, annotation, SaveRecord(arrived="imported"))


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

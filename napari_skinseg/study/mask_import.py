"""Bringing an outside mask into a study."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.masks import Mask, Values, read_mask
from napari_skinseg.imaging.classes import FIRST_ADDED, IGNORE, UNLABELLED
from napari_skinseg.study.annotations import Annotation, read_version, save_annotation
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import Case


def mask_for(case: Case, path: Path, values: Values, classes: Mapping[int, str]) -> Mask:
    mask = read_mask(path, values, classes)
    if mask.labels.shape != case.shape[1:]:
        raise SkinsegError(
            "The mask {} has a size of {} × {} pixels, but {} has {} × {}. Export the mask at the "
            "size of its image.".format(path, *mask.labels.shape, case.id, *case.shape[1:])
        )
    return mask


def import_mask(study: Study, case: Case, path: Path, values: Values, annotator: str) -> None:
    """A complete mask counts as approved. Importing one again never undoes corrections to it."""
    mask = mask_for(case, path, values, study.classes)
    labels = in_study_classes(study, mask.labels, mask.classes)
    sources = tuple(map(str, mask.notes.get("filled_by", ())))
    annotation = Annotation(labels, labels != UNLABELLED, bool(labels.all()), mask.lesion_only)
    for version in reversed(study.mask_versions(case.id, annotator)):
        with suppress(SkinsegError):
            earlier = read_version(version)
            if earlier.same_as(annotation):
                return
            if earlier.arrived == "imported":
                break
    save_annotation(
        study, case.id, annotator, replace(annotation, filled_by=sources, arrived="imported")
    )


def in_study_classes(study: Study, labels: np.ndarray, classes: Mapping[int, str]) -> np.ndarray:
    """Renumber another study's added classes by name, adding those that this one lacks."""
    table = np.arange(256, dtype=np.uint8)
    for value, name in classes.items():
        if FIRST_ADDED <= value < IGNORE and (labels == value).any():
            if name.casefold() not in map(str.casefold, study.classes.values()):
                study.add_class(name)
            table[value] = next(
                at for at, known in study.classes.items() if known.casefold() == name.casefold()
            )
    return table[labels]

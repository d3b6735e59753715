"""Renaming and removing the classes that were added to a study, and making them parts."""

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.text import abbreviate_list
from napari_skinseg.imaging.classes import FIRST_ADDED, IGNORE, LESION
from napari_skinseg.imaging.regions import touching
from napari_skinseg.study.annotations import follow_lesions, load_annotation
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.records import Case


def rename_class(study: StudyLike, old: str, new: str) -> None:
    """Rename an added class.

    Parameters
    ----------
    study
        The study to change.
    old, new
        The class's name now, and its new one.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> value = study.add_class("ink")
    >>> skinseg.rename_class(study, "ink", "marker")
    >>> study.classes[value]
    'marker'
    """
    study = as_study(study)
    with study.editing() as manifest:
        value = _added_class(study, old)
        new = study.checked_class_name(new, value)
        manifest.classes = [
            each.renamed(new) if each.value == value else each for each in manifest.classes
        ]


def remove_class(study: StudyLike, name: str) -> None:
    """Remove an added class that no mask uses. Its value is never given to another.

    Parameters
    ----------
    study
        The study to change.
    name
        The class's name.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> value = study.add_class("ink")
    >>> skinseg.remove_class(study, "ink")
    >>> value in study.classes
    False
    """
    study = as_study(study)
    with study.editing() as manifest:
        value = _added_class(study, name)
        users = [
            case.name
            for case in study.known_cases
            for annotator in study.annotators(case.id)
            if (mask := load_annotation(study, case.id, annotator)) and value in mask.joined.values
        ]
        if users:
            raise SkinsegError(
                f"The class '{name}' is painted in {abbreviate_list(dict.fromkeys(users), 8)}."
                " Paint it over there first, or rename it instead."
            )
        manifest.classes = [
            each.model_copy(update={"removed": True}) if each.value == value else each
            for each in manifest.classes
        ]


def make_part(study: Study, name: str) -> list[Case]:
    """Turn a plain class into a part of a lesion. Returns the cases whose truth has it.

    No mask is rewritten: each says what its classes were, and is read as the study now has them.
    """
    with study.editing() as manifest:
        value = _added_class(study, name)
        changed = []
        apart = []
        for case in study.known_cases:
            for annotator in study.annotators(case.id):
                mask = load_annotation(study, case.id, annotator)
                if mask and mask.approved and value in mask.labels.values:
                    if annotator == study.truth_annotator(case.id):
                        changed.append(case)
                    if _lies_apart(value, np.asarray(mask.labels)):
                        apart.append(case.name)
        if apart:
            raise SkinsegError(
                f"In {abbreviate_list(dict.fromkeys(apart), 8)}, some of the class '{name}' touches"
                " no lesion, so as a part it would make a new one. Paint it over there first, or"
                " paint lesion beside it."
            )
        manifest.classes = [
            each.model_copy(update={"part": True}) if each.value == value else each
            for each in manifest.classes
        ]
    for case in changed:
        follow_lesions(study, case.id)
    return changed


def _lies_apart(value: int, labels: np.ndarray) -> bool:
    """Whether any piece of a class is joined to no lesion, even under a hair."""
    joined = touching(np.isin(labels, [value, LESION, IGNORE]), labels == LESION)
    return bool((labels[~joined] == value).any())


def _added_class(study: Study, name: str) -> int:
    value = study.class_named(name)
    if value is None or value < FIRST_ADDED:
        added = [known for at, known in study.classes.items() if at >= FIRST_ADDED]
        raise SkinsegError(
            f"'{name}' is not a class that was added to this study. Background, skin and lesion"
            f" are fixed. Added: {', '.join(added) or 'none'}."
        )
    return value

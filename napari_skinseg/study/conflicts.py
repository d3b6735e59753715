"""What a study holds but does not use, as when a sync tool brings in another computer's files."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL.PngImagePlugin import PngImageFile

from napari_skinseg.errors import Problem, Remedy, SkinsegError, reading
from napari_skinseg.formats.model_cards import CARD
from napari_skinseg.study import versions
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.manifest_file import FORMAT_1_BACKUP, MANIFEST
from napari_skinseg.study.mask_files import MaskVersion, entries, unknown_class, versions_in
from napari_skinseg.study.mask_history import CaseMasks, bypassed
from napari_skinseg.study.names import name_key
from napari_skinseg.study.records import Case

_ADD_MASK = Remedy("Then add it", "masks", "FILE", operation="add")


def find_conflicts(study: StudyLike) -> list[Problem]:
    """List the work in a study's folder that is not shown, or not used, and say why.

    Conflicts arise when two computers change a study in a synced folder.

    Parameters
    ----------
    study
        The study, which is only read.

    Returns
    -------
    list
        A problem for each, whose text gives the cause and the way out. Its `code` names the kind of
        conflict, and its `subject` the file or the case.

    Examples
    --------
    >>> skinseg.find_conflicts("study")
    []
    """
    study = as_study(study)
    found = [*_manifest_copies(study), *_unlisted_cases(study), *_model_conflicts(study)]
    return found + [each for case in study.cases for each in case_conflicts(study, case)]


def case_conflicts(study: Study, case: Case) -> Iterator[Problem]:
    masks = study.masks_of(case)
    for person, folders in masks.folders().items():
        for folder in folders:
            stored = list(versions_in(folder))
            yield from _disbelieved(masks, stored)
            for name in sorted(set(entries(folder)) - {each.path.name for each in stored}):
                if name.endswith(".png"):
                    yield _misplaced(folder / name, case)
        if history := masks.history(person):
            yield from _history_conflicts(study, case, person, history)
    if case.erased_lesions:
        with suppress(SkinsegError):  # Whatever keeps the mask from being read is named elsewhere.
            yield from _lost_diagnoses(study, case)


def _manifest_copies(study: Study) -> Iterator[Problem]:
    for name in sorted(set(entries(study.folder)) - {MANIFEST, FORMAT_1_BACKUP}):
        if name.startswith("study") and name.endswith(".json"):
            yield Problem(
                f"{study.folder / name} looks like a sync tool's copy of {MANIFEST}, whose changes"
                " are not in this study. Compare the two, then delete the copy.",
                code="manifest-copy",
                subject=str(study.folder / name),
            )


def _unlisted_cases(study: Study) -> Iterator[Problem]:
    annotations = study.folder / "annotations"
    # A file system may change the letter case of a folder's name, or the form of its accents.
    known = {name_key(case.id) for case in study.known_cases}
    for name in sorted(entries(annotations)):
        if name_key(name) not in known and any((annotations / name).glob("*/*.png")):
            yield Problem(
                f"{annotations / name} holds masks of a case that this study does not list. They"
                f" show once its picture is added as '{name}'.",
                (Remedy("Add the picture", example="IMAGE", operation="add"),),
                "unlisted-case",
                str(annotations / name),
            )


def _model_conflicts(study: Study) -> Iterator[Problem]:
    for path in sorted(study.folder.glob(f"models/v*/{CARD.removesuffix('.json')}?*.json")):
        yield Problem(
            f"{path} looks like a sync tool's copy of a model's card, so two computers may have"
            " trained that version. Delete the files of the one that you do not want.",
            code="model-copy",
            subject=str(path),
        )
    if study.manifest.current_model is not None:
        try:
            versions.checked_card(study, study.manifest.current_model)
        except SkinsegError as refusal:
            yield refusal.problem


def _disbelieved(masks: CaseMasks, stored: list[MaskVersion]) -> Iterator[Problem]:
    """The newest of a folder's masks of another picture, and of those by another author."""
    foreign = [each for each in stored if not masks.is_of_picture(each)]
    for version in foreign[:1]:
        yield Problem(
            f"{version.path} was drawn on another picture than {masks.case.name}, so it is not"
            " used. Move it out of the study, and name it after the case that has its picture.",
            (_ADD_MASK,),
            "other-picture",
            str(version.path),
        )
    misplaced = [each for each in stored if not masks.is_believed(each) and each not in foreign]
    for version in misplaced[:1]:
        yield _misplaced(version.path, masks.case)


def _misplaced(path: Path, case: Case) -> Problem:
    return Problem(
        f"{path} was not saved there by this program, and is not used. Delete it, or move it out of"
        f" the study and name it after {case.name}.",
        (_ADD_MASK,),
        "misplaced-mask",
        str(path),
    )


def _history_conflicts(
    study: Study, case: Case, person: str, history: list[MaskVersion]
) -> Iterator[Problem]:
    current = history[-1]
    if not study.manifest.lists(person):
        yield Problem(
            f"'{person}' has a mask of {case.name}, but is not one of this study's annotators, so"
            " it counts in no agreement or consensus.",
            (Remedy("List them", "rename_annotator", "", {person: person}, "configure"),),
            "unlisted-annotator",
            str(current.path),
        )
    if None in current.renumbering.values():
        with suppress(SkinsegError), reading(current.path), PngImageFile(current.path) as image:
            if refusal := unknown_class(current, np.unique(image).tolist()):
                yield refusal.problem
    for version in bypassed(history):
        yield Problem(
            f"{study.annotator_name(person)} has two masks of {case.name} that were made apart."
            f" {current.path.name} is used, and {version.path} is in the case's history. Restore or"
            " change either to settle it, or delete the unused file.",
            code="parallel-masks",
            subject=str(version.path),
        )


def _lost_diagnoses(study: Study, case: Case) -> Iterator[Problem]:
    """Erased lesions that may only have been drawn elsewhere, or joined to another."""
    # Slow to import, and few cases have an erased lesion.
    from napari_skinseg.study.annotations import load_annotation
    from napari_skinseg.study.lesion_matching import footprint, lesions_in

    truth = load_annotation(study, case.id)
    if truth is None or not truth.approved:
        return
    numbers, lesions = lesions_in(case, np.asarray(truth.labels))
    shown = {lesions[number - 1].diagnosis for number in np.unique(numbers[numbers > 0]).tolist()}
    for lesion in case.erased_lesions:
        is_lost = lesion.diagnosis is not None and lesion.diagnosis not in shown
        if is_lost and (None in shown or numbers[footprint(lesion, case.size)].any()):
            yield Problem(
                f"A lesion of {case.name} that had a diagnosis has been erased, moved or joined to"
                " another. Check the diagnosis of each lesion that is left.",
                code="erased-lesion",
                subject=case.name,
            )
            return

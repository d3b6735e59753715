"""Renaming and merging annotators, and changing the lead."""

from napari_skinseg.errors import SkinsegError, WriteError
from napari_skinseg.study.annotations import (
    DrawnOn,
    follow_lesions,
    read_save_record,
    read_version,
    save_annotation,
)
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.mask_files import MaskVersion, annotators_in
from napari_skinseg.study.names import checked_name, tidy_name
from napari_skinseg.study.records import CONSENSUS, Case


def rename_annotator(study: StudyLike, old: str, new: str) -> list[str]:
    """Give an annotator another name. If someone has it already, the two become one person.

    Parameters
    ----------
    study
        The study to change.
    old, new
        The annotator's name now, and the new one.

    Returns
    -------
    list of str
        A line for each case whose truth changed, or of which both had a mask.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.rename_annotator(study, "sample", "Reader A")
    []
    """
    study = as_study(study)
    new = checked_name(new)
    with study.locked():
        study.reload()
        annotator = _known(study, old)
        other = study.annotator_named(new)
        if other == CONSENSUS:
            raise SkinsegError(f"'{new}' cannot name an annotator. Choose another name.")
        lines = []
        if other is not None and other != annotator:
            # The lead's masks stay where they are, so that no approved truth changes.
            if annotator == study.manifest.lead_annotator:
                lines = _merge(study, gone=other, kept=annotator)
            else:
                lines = _merge(study, gone=annotator, kept=other)
                annotator = other
        with study.editing() as manifest:
            manifest.annotators = [
                each.renamed(new) if each.id == annotator else each for each in manifest.annotators
            ]
    return lines


def lead_change(study: Study, name: str) -> str:
    """What making that annotator the lead would do to the truth, in words."""
    before = study.manifest.lead_annotator
    after = study.annotator_named(name)
    statuses = [study.statuses(case.id) for case in study.cases]
    counts = [
        sum("approved" in (each.get(CONSENSUS), each.get(lead or "")) for each in statuses)
        for lead in (before, after)
    ]
    return (
        f"With {study.annotator_name(before)} as the lead, {counts[0]} of {len(statuses)} cases"
        f" have an approved truth. With {tidy_name(name)}, {counts[1]} do."
    )


def _known(study: Study, name: str) -> str:
    """The id of whoever has that name, or has masks under it that another computer made."""
    annotator = study.annotator_named(name)
    is_unlisted = annotator is None and not study.manifest.lists(study.person(name))
    if is_unlisted and name in annotators_in(study.folder / "annotations"):
        study.prepare_for_mask(name, {})
        return name
    if annotator is None or annotator == CONSENSUS:
        names = ", ".join(each.name for each in study.people)
        raise SkinsegError(f"Nobody here is called '{name}'. The annotators are {names}.")
    return annotator


def _merge(study: Study, gone: str, kept: str) -> list[str]:
    """Make one annotator's masks another's. The files stay, and reading follows the merge."""
    before = [(case, study.masks_of(case).current()) for case in study.known_cases]
    with study.editing() as manifest:
        manifest.annotators = [
            each.model_copy(update={"merged_into": kept})
            if gone in (each.id, each.merged_into)
            else each
            for each in manifest.annotators
        ]
    return [
        f"{case.name}: {line}"
        for case, masks in before
        if gone in masks and (line := _settle(study, case, masks[gone], masks.get(kept)))
    ]


def _settle(study: Study, case: Case, theirs: MaskVersion, ours: MaskVersion | None) -> str | None:
    """Say what a merge did to a case. If both had a mask, store the one that stays over both."""
    kept = study.person(theirs.annotator)
    is_theirs = ours is None or theirs.approved > ours.approved
    if ours is not None:
        winner = theirs if is_theirs else ours
        try:
            mask = read_version(winner)
            drawn_on = DrawnOn.of_copy(study, case.id, winner.plain_classes)
            save_annotation(study, case.id, kept, mask, read_save_record(winner), drawn_on)
            if read_version(ours).same_as(read_version(theirs)):
                return None
        except WriteError:
            raise
        except SkinsegError as problem:
            return str(problem)
    if is_theirs and theirs.approved and study.truth_annotator(case.id) == kept:
        follow_lesions(study, case.id)
        return f"the approved mask of {study.annotator_name(theirs.annotator)} is now its truth."
    if ours is None:
        return None
    loser = study.annotator_name((ours if is_theirs else theirs).annotator)
    return f"both had a mask. That of {loser} is in its History."

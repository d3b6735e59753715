"""Renaming and merging annotators, and changing the lead."""

from napari_skinseg.errors import SkinsegError
from napari_skinseg.study.annotations import read_save_record, read_version, save_annotation
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.names import checked_name, tidy_name
from napari_skinseg.study.records import CONSENSUS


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
    annotator = study.annotator_named(name)
    if annotator is None or annotator == CONSENSUS:
        names = ", ".join(each.name for each in study.people)
        raise SkinsegError(f"Nobody here is called '{name}'. The annotators are {names}.")
    return annotator


def _merge(study: Study, gone: str, kept: str) -> list[str]:
    """Copy one annotator's masks to another. The files stay, as stored evaluations name them."""
    lines = [
        line for case in study.known_cases if (line := _merge_case(study, case.id, gone, kept))
    ]
    with study.editing() as manifest:
        manifest.annotators = [
            each.model_copy(update={"merged_into": kept})
            if gone in (each.id, each.merged_into)
            else each
            for each in manifest.annotators
        ]
    return lines


def _merge_case(study: Study, case_id: str, gone: str, kept: str) -> str | None:
    theirs, ours = (study.mask_versions(case_id, each)[-1:] for each in (gone, kept))
    if not theirs:
        return None
    name = study.case(case_id).name
    mask = read_version(theirs[0])
    if ours and read_version(ours[0]).same_as(mask):
        return None
    if ours and ours[0].approved >= theirs[0].approved:
        save_annotation(study, case_id, kept, mask, read_save_record(theirs[0]), beneath=ours[0])
        return f"{name}: both had a mask. That of {study.annotator_name(gone)} is in its History."
    save_annotation(study, case_id, kept, mask, read_save_record(theirs[0]))
    if mask.approved and study.truth_annotator(case_id) == kept:
        return f"{name}: the approved mask of {study.annotator_name(gone)} is now its truth."
    if ours:
        return f"{name}: both had a mask. That of {study.annotator_name(kept)} is in its History."
    return None

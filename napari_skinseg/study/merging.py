"""Bringing back the work that was done in a pack."""

from collections.abc import Iterator
from itertools import chain, count

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.errors import SkinsegError, WriteError
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.study import versions
from napari_skinseg.study.annotations import (
    DrawnOn,
    SaveRecord,
    approved_version,
    looked_for,
    read_save_record,
    read_version,
    save_annotation,
)
from napari_skinseg.study.annotators import rename_annotator
from napari_skinseg.study.conflicts import case_conflicts
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.mask_files import MaskVersion
from napari_skinseg.study.mask_import import in_study_classes
from napari_skinseg.study.pack_edits import differing_settings, merge_details
from napari_skinseg.study.packs import alias
from napari_skinseg.study.records import CONSENSUS, Case
from napari_skinseg.study.regions import put_region


def merge(
    study: StudyLike, other: StudyLike, watch: ProgressCallback = ignore_progress
) -> list[str]:
    """Bring in the masks, notes, regions and models of a pack or a copy of the study.

    Details that were typed in a pack fill empty fields. Every other edit is named, and not taken.

    Parameters
    ----------
    study
        The study to change.
    other
        The pack or the copy, which is only read.
    watch
        Called with the progress.

    Returns
    -------
    list
        A line for each thing done or not done.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> pack = skinseg.pack(study, "pack", identified=True)
    >>> pack.update_case("sample_001", flag="blurred")
    >>> skinseg.merge(study, pack)
    ["sample_001: took the note 'blurred'."]
    """
    study = as_study(study)
    other = as_study(other)
    by_token = {case.token: case for case in study.known_cases}
    if not any(case.token in by_token for case in other.known_cases):
        raise SkinsegError(
            f"{other.folder} was not packed from this study, so nothing was merged. To bring in"
            " another study's masks, export them there and add them here."
        )
    done = _merge_names(study, other)
    for theirs in counting(other.known_cases, "Merging", watch):
        ours = by_token.get(theirs.token)
        if ours is None or ours.recording.fingerprint != theirs.recording.fingerprint:
            done.append(f"{theirs.name} matches no case here, and was left out.")
        else:
            done += _merge_case(study, ours, other, theirs)
    done += differing_settings(study, other) + _merge_models(study, other)
    study.announce_change()
    return done


def _merge_names(study: Study, other: Study) -> list[str]:
    """Follow names that were corrected there, or one person would come to count as two."""
    done = []
    for theirs in other.manifest.annotators:
        person = _our_person(study, other, theirs.id)
        ours = next((each for each in study.people if each.id == person), None)
        new = other.annotator_name(other.person(theirs.id))
        if ours is None or not (theirs.earlier_names or theirs.merged_into) or ours.was_called(new):
            continue
        if ours.id == _our_person(study, other, other.person(theirs.id)) and theirs.merged_into:
            continue
        lead = study.manifest.lead_annotator
        if not theirs.was_called(ours.name) or lead in (ours.id, study.annotator_named(new)):
            done.append(f"{ours.name} is called {new} in the pack, but keeps their name here.")
        else:
            done.append(f"{ours.name} is now called {new}, as in the pack.")
            done += rename_annotator(study, ours.name, new)
    return done


def _merge_models(study: Study, other: Study) -> list[str]:
    done = []
    for version in versions.model_cards(other):
        before = versions.model_versions(study)
        folder = versions.model_folder(other, version)
        try:
            number = versions.import_model(study, folder, may_be_current=False)
        except WriteError:
            raise
        except SkinsegError as problem:
            done.append(str(problem))
            continue
        if number not in before:
            done.append(f"Took model v{version} as v{number}.")
    return done


def _merge_case(study: Study, ours: Case, other: Study, theirs: Case) -> list[str]:
    done = [each.cause for each in case_conflicts(other, theirs)]
    # The consensus comes last, as it is weighed against the lead's mask.
    for annotator in sorted(other.annotators(theirs.id), key=lambda each: each == CONSENSUS):
        author = _our_name(study, other, annotator)
        truth = approved_version(study, ours)
        try:
            history = other.mask_versions(theirs.id, annotator)
            name = _merge_mask(study, ours, other, theirs, history, author)
        except WriteError:
            raise
        except SkinsegError as problem:
            done.append(str(problem))
            continue
        if name:
            done.append(f"{ours.name}: took the mask of {author}{_role(study, author, name)}.")
        if name and truth is not None and truth != (now := approved_version(study, ours)):
            done[-1] += (
                " Its approved truth has changed." if now else " Its truth is a draft again."
            )
    if notes := [each for each in theirs.notes if each not in ours.notes + ours.dropped_notes]:
        study.update_case(ours.id, flag="; ".join(ours.notes + notes))
        done.append(f"{ours.name}: took the note '{'; '.join(notes)}'.")
    done += _merge_regions(study, study.case(ours.id), other, theirs)
    return done + merge_details(study, ours.id, other, theirs)


def _role(study: Study, author: str, name: str) -> str:
    """The words that say where an author's mask went, given the name that it was stored under."""
    if name != author:
        return f", as '{name}', beside the one here"
    if study.annotator_named(name) in (study.manifest.lead_annotator, CONSENSUS):
        return ""
    return " as a second reading, which replaces nobody else's"


def _merge_regions(study: Study, ours: Case, other: Study, theirs: Case) -> list[str]:
    """New regions come in. Those that are here stay as they are, and deleted ones stay away."""
    known = {region.id for region in ours.regions} | set(ours.dropped_regions)
    new = [region for region in theirs.regions if region.id not in known]
    for region in new:
        author = region.annotator and study.add_annotator(
            _our_name(study, other, other.person(region.annotator))
        )
        put_region(study, ours.id, region.model_copy(update={"annotator": author}))
    return [f"{ours.name}: took the region '{region.name}'." for region in new]


def _our_name(study: Study, other: Study, annotator: str) -> str:
    person = _our_person(study, other, annotator)
    return study.annotator_name(person) if person else other.annotator_name(annotator)


def _our_person(study: Study, other: Study, annotator: str) -> str | None:
    """Our id for one of a pack's annotators, who may since have been renamed here or there."""
    theirs = next((each for each in other.manifest.annotators if each.id == annotator), None)
    names = [*theirs.earlier_names, theirs.name] if theirs else [annotator]
    ours = study.manifest.annotators
    aliased = (each.id for each in ours if annotator in {alias(study, each.id, n) for n in names})
    same = (each.id for each in ours if each.id == annotator and any(map(each.was_called, names)))
    named = filter(None, map(study.annotator_named, names))
    found = next(chain(aliased, same, named), None)
    return found and study.person(found)


def _merge_mask(
    study: Study, ours: Case, other: Study, theirs: Case, history: list[MaskVersion], author: str
) -> str | None:
    """The name under which the newest mask was stored, or None if there was nothing new."""
    newest = _translated(study, other, history[-1])
    is_overruling = (
        author == CONSENSUS and newest.approved and _lead_has_moved_on(study, ours, other, theirs)
    )
    for name in _names_for(author):
        annotator = study.annotator_named(name)
        here = study.mask_versions(ours.id, annotator) if annotator else []
        if here and _is_unchanged(read_version(here[-1]), newest, is_edited=len(history) > 1):
            return None
        is_barred = is_overruling and name == author
        if not is_barred and _may_replace(study, ours, here, other, history):
            break
        # A mask that they never touched, or was merged before, and has since been changed here.
        if any(
            (len(history) == 1 or read_save_record(each).arrived == "merged")
            and read_version(each).same_as(newest)
            for each in here
        ):
            return None
    record = SaveRecord(saved_at=read_save_record(history[-1]).saved_at, arrived="merged")
    had = looked_for(history[-1], read_version(history[-1])) & other.classes.keys()
    plain = [study.class_for(value, other.classes[value], ours=True) for value in had]
    drawn_on = DrawnOn.of_copy(study, ours.id, [*plain, *newest.labels.values])
    save_annotation(study, ours.id, study.add_annotator(name), newest, record, drawn_on)
    return name


def _is_unchanged(ours: Annotation, theirs: Annotation, is_edited: bool) -> bool:
    """Release 0.1 did not pack which skin may be background, so only an edit can tell that."""
    says_no_more = ours.means_same_as(theirs) and theirs.checked_parts <= ours.checked_parts
    return ours.same_as(theirs) and (not is_edited or says_no_more)


def _may_replace(
    study: Study, ours: Case, here: list[MaskVersion], other: Study, history: list[MaskVersion]
) -> bool:
    if not here or _came_from(study, here[-1], other, history):
        return True
    # Their own mask, as it was packed. Only the truth is never replaced from afar.
    is_truth = here[-1] == approved_version(study, ours)
    return not is_truth and read_version(here[-1]).same_as(_translated(study, other, history[0]))


def _lead_has_moved_on(study: Study, ours: Case, other: Study, theirs: Case) -> bool:
    """Whether the truth here is a mask of the lead's that the pack never held."""
    lead = study.manifest.lead_annotator
    here = study.mask_versions(ours.id, lead)
    if not here or study.truth_annotator(ours.id) == CONSENSUS:
        return False
    labels = read_version(here[-1]).joined
    return not any(
        _translated(study, other, version).joined.equals(labels)
        for annotator in other.annotators(theirs.id)
        if _our_person(study, other, annotator) == lead
        for version in reversed(other.mask_versions(theirs.id, annotator))
    )


def _names_for(author: str) -> Iterator[str]:
    """The annotators under whom an incoming mask may be stored, in order of preference."""
    yield author
    yield f"{author} (merged)"
    for number in count(2):
        yield f"{author} (merged {number})"


def _came_from(study: Study, latest: MaskVersion, other: Study, history: list[MaskVersion]) -> bool:
    """Whether our latest version came from their history, and nobody has touched it since."""
    record = read_save_record(latest)
    if record.arrived != "merged":
        return False
    if not latest.approved and len(history) < history[-1].number:
        # Their copy of that draft may have been thinned out.
        return record.saved_at <= read_save_record(history[-1]).saved_at
    ours = read_version(latest)
    return any(_translated(study, other, each).same_as(ours) for each in history)


def _translated(study: Study, other: Study, version: MaskVersion) -> Annotation:
    mask = read_version(version)
    return in_study_classes(study, mask, other.classes, looked_for(version, mask), ours=True)

"""The part of a plan that gives cases their masks."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from napari_skinseg.errors import AmbiguousMaskError, SkinsegError, describe
from napari_skinseg.formats.masks.files import Mask
from napari_skinseg.formats.masks.readers import MASK_FORMATS, ending_of
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.text import abbreviate_list, grouped, pluralise
from napari_skinseg.imaging.classes import LESION, NAMES
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.study.annotations import read_save_record, read_version
from napari_skinseg.study.case_names import CaseNames, name_of
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_doubts import is_unfilled, pairing_doubts
from napari_skinseg.study.mask_import import looks_inverted, mask_for, was_imported
from napari_skinseg.study.names import name_key
from napari_skinseg.study.naming_rules import Rule
from napari_skinseg.study.pairing import Pairing, named_path, pair_masks, rule_for_annotators
from napari_skinseg.study.plans import Change, Entry, Plan, PlannedMask
from napari_skinseg.study.records import CONSENSUS

_LOSSY = (".jpg", ".jpeg", ".webp", ".heic", ".heif")
# The Dice that a JPEG or a polygon still has with the mask that it was made from.
_SAME_OUTLINE = 0.9
_WHITES = {"255", "65535"}
_INVERTED = "may be inverted"

_Refusal = tuple[Entry, MaskFile, SkinsegError]


def attach_masks(
    plan: Plan,
    study: Study | None,
    entries: Mapping[str, Entry],
    names: CaseNames,
    wanted: Collection[str],
    files: Sequence[MaskFile],
    on_progress: ProgressCallback,
) -> None:
    """Give the `wanted` entries their masks, and note in the plan what was not used.

    Masks are paired with all of `entries`, so that another case's mask goes to none of those.
    """
    stated = Rule.parse(plan.intake.pair_by) if plan.intake.pair_by else None
    pairing = pair_masks(names, files, stated)
    others = [
        file for (key, _), found in pairing.masks.items() if key not in wanted for file in found
    ]
    claims = [
        (entries[key], who, found) for (key, who), found in pairing.masks.items() if key in wanted
    ]
    doubts = {} if plan.intake.doubtful_masks == "keep" else pairing_doubts(pairing, names.paths)
    copies: list[MaskFile] = []
    refusals: list[_Refusal] = []
    for entry, annotator, found in counting(claims, "Checking masks", on_progress):
        try:
            planned = _plan_mask(plan, study, entry, annotator, found)
        except SkinsegError as problem:
            refusals.append((entry, found[0], problem))
            continue
        planned.doubt = doubts.get(planned.file, planned.doubt)
        if planned.doubt:
            entry.flags.append(f"its mask {planned.doubt}, so it is a draft")
        entry.masks.append(planned)
        copies += [file for file in found if file != planned.file]
    _report_refusals(plan, refusals + _lone_values(entries, refusals))
    if copies:
        listed = abbreviate_list(file.name for file in copies)
        plan.notes.append(f"Second copies of a mask, which are not used: {listed}.")
    if others:
        listed = abbreviate_list(file.name for file in others)
        plan.notes.append(f"Masks of cases that are not being added: {listed}.")
    _report(plan, pairing, [entries[key] for key in wanted])
    _report_raters(plan, study, entries)


def _plan_mask(
    plan: Plan, study: Study | None, entry: Entry, annotator: str | None, found: list[MaskFile]
) -> PlannedMask:
    names = {name_of(named_path(file)) for file in found}
    share_a_file = len({file.path for file in found}) < len(found)
    if len(names) > 1 or share_a_file:
        raise _ambiguous(entry, found)
    found = sorted(found, key=_lossiness)
    if not entry.checked:
        return PlannedMask(found[0], annotator)
    file, mask = _best_copy(plan, study, entry, found)
    planned = PlannedMask(file, annotator, assumed=mask.assumed)
    if mask.doubt and plan.intake.doubtful_masks != "keep":
        planned.doubt = mask.doubt
    elif looks_inverted(mask) and not plan.intake.doubtful_masks:
        planned.doubt = _INVERTED
    elif is_unfilled(mask) and plan.intake.doubtful_masks != "keep":
        planned.doubt = "may be an outline that was not filled"
    elif mask.notes.get("draft") and mask.labels.all() and plan.intake.doubtful_masks != "keep":
        planned.doubt = "had not been approved"  # The viewer rescued it from a full disk.
    entry.flags += mask.remarks
    if not mask.labels.all():
        entry.flags.append("its mask has unlabelled pixels, so it is a draft")
    if study and not entry.new:
        _compare(plan, study, entry, planned, mask)
    return planned


def _lossiness(file: MaskFile) -> tuple[bool, bool]:
    """A sort key that puts exact pictures first, then outlines, then compressed pictures."""
    ending = ending_of(file.path)
    return ending in _LOSSY, ending in MASK_FORMATS


def _best_copy(
    plan: Plan, study: Study | None, entry: Entry, found: list[MaskFile]
) -> tuple[MaskFile, Mask]:
    """The first readable one of a case's files of one name, which must show the same outline.

    One that is not a mask is passed over, as it may be the photograph.
    """
    masks = {}
    problems = []
    for file in found:
        try:
            masks[file] = mask_for(
                entry.case, entry.path, file, plan.intake, study.classes if study else NAMES
            )
        except SkinsegError as problem:
            problems.append(problem)
    unclear = [problem for problem in problems if isinstance(problem, AmbiguousMaskError)]
    if unclear or not masks:
        raise (unclear or problems)[0]
    (best, mask), *others = masks.items()
    for _, other in others:
        first = mask.labels == LESION
        second = other.labels == LESION
        if 2 * np.sum(first & second) < _SAME_OUTLINE * (first.sum() + second.sum()):
            raise _ambiguous(entry, found)
    exact = [other for file, other in others if not any(_lossiness(file))]
    if any(not np.array_equal(other.labels, mask.labels) for other in exact):
        raise _ambiguous(entry, found)
    return best, mask


def _ambiguous(entry: Entry, found: list[MaskFile]) -> SkinsegError:
    listed = " or ".join(map(str, found[:4]))
    return SkinsegError(
        f"The mask of {entry.case.name} is ambiguous: it could be {listed}. Keep one, or if they"
        " are by several people, add them with a rule such as --pair-by"
        f' "{rule_for_annotators(found)}".'
    )


def _compare(plan: Plan, study: Study, entry: Entry, planned: PlannedMask, mask: Mask) -> None:
    """Find out whether the mask would take the place of an approved one, or of someone's work."""
    name = planned.annotator or plan.intake.annotator
    owner = study.annotator_named(name) if name else study.manifest.lead_annotator
    versions = study.mask_versions(entry.case.id, owner) if owner else []
    planned.newest = versions[-1].number if versions else 0
    if was_imported(versions, mask):
        entry.flags.append("its mask was added before and has been corrected since, which stays")
        return
    if owner == CONSENSUS and not versions:
        owner = study.truth_annotator(entry.case.id)
        versions = study.mask_versions(entry.case.id, owner)
    if not (owner and versions):
        return
    newest = versions[-1]
    old = np.asarray(read_version(newest).labels)
    is_work = newest.approved or (old.any() and read_save_record(newest).arrived != "imported")
    if is_work and not np.array_equal(old, mask.labels):
        planned.displaces = Change(
            entry.case.name,
            f"mask of {study.annotator_name(owner)}",
            f"{'approved' if newest.approved else 'a draft'} with {_lesion_pixels(old)}",
            f"{planned.file.name} with {_lesion_pixels(mask.labels)}",
        )
        entry.changes.append(planned.displaces)


def _lesion_pixels(labels: np.ndarray) -> str:
    return pluralise(int(np.count_nonzero(labels == LESION)), "lesion pixel")


def _lone_values(entries: Mapping[str, Entry], refusals: list[_Refusal]) -> list[_Refusal]:
    """Withdraw the masks that show only one of their data set's classes, such as normal tissue.

    Each looks like a plain lesion mask, but the other masks use its value for one of several.
    """
    planned = [(entry, mask) for entry in entries.values() for mask in entry.masks if mask.assumed]
    unclear = [each for _, _, each in refusals if isinstance(each, AmbiguousMaskError)]
    classes = {value for problem in unclear for value in problem.values}
    numbers = {str(mask.assumed) for _, mask in planned if str(mask.assumed).isdigit()} - _WHITES
    doubted = (classes | numbers if len(numbers) > 1 else classes) - _WHITES
    lone = [(entry, mask) for entry, mask in planned if mask.assumed in doubted]
    for entry, mask in lone:
        entry.masks.remove(mask)
        entry.changes = [change for change in entry.changes if change is not mask.displaces]
    return [(entry, mask.file, _one_of_several(mask)) for entry, mask in lone]


def _one_of_several(mask: PlannedMask) -> AmbiguousMaskError:
    return AmbiguousMaskError(
        f"{mask.file} holds only the value {mask.assumed}, one of several that these masks use."
        " Say what each is, in the form --mask-values VALUE=skin,VALUE=lesion",
        ["0", str(mask.assumed)],
    )


def _report_refusals(plan: Plan, refusals: list[_Refusal]) -> None:
    """Record refused masks as problems, or as notes if they were only found in a cube's file."""
    unasked = []
    for entry, file, problem in refusals:
        if isinstance(problem, AmbiguousMaskError):
            plan.unclear_values |= dict.fromkeys(problem.values)
        if file.path == entry.path and not plan.intake.masks:
            unasked.append(f"{file.part} was not read as a mask: {describe(problem)}")
        else:
            plan.problems.append(problem)
    plan.notes += grouped(unasked)


def _report(plan: Plan, pairing: Pairing, entries: list[Entry]) -> None:
    plan.problems += [
        SkinsegError(
            f"{file} is ambiguous: it could be the mask of {' or '.join(owners[:4])}. Name it after"
            " one of those."
        )
        for file, owners in pairing.ambiguous.items()
    ]
    plan.rules = [str(rule) for rule, _ in pairing.rules.most_common()]
    if pairing.rules:
        listed = abbreviate_list(
            f"{rule} ({count:,})" for rule, count in pairing.rules.most_common()
        )
        plan.notes.append(f"Masks were paired by the rule {listed}. --pair-by gives another rule.")
    if pairing.unmatched:
        plan.notes.append(
            f"Masks that match no case: {abbreviate_list(file.name for file in pairing.unmatched)}."
            " If they"
            " should, say how they are named, as in --pair-by scan_{name}=outline_{name}."
        )
    bare = [entry.case.name for entry in entries if entry.new and not entry.masks]
    if bare and (pairing.masks or pairing.unmatched):
        plan.notes.append(f"Cases with no mask: {abbreviate_list(bare)}.")
    doubted = defaultdict(list)
    for entry in entries:
        for doubt in {mask.doubt for mask in entry.masks} - {None}:
            doubted[doubt].append(entry.case.name)
    plan.notes += [
        f"Masks that {doubt} are drafts: {abbreviate_list(names)}. Say --doubtful-masks"
        f" {'invert or keep' if doubt == _INVERTED else 'keep'} to approve them."
        for doubt, names in doubted.items()
    ]


def _report_raters(plan: Plan, study: Study | None, entries: Mapping[str, Entry]) -> None:
    """Say whose masks are the truth. A new study's lead is the one who drew the most."""
    counts = Counter(mask.annotator for entry in entries.values() for mask in entry.masks)
    raters = [name for name, _ in counts.most_common() if name and name_key(name) != CONSENSUS]
    if not raters:
        return
    if study is None and not plan.intake.annotator and None not in counts:
        plan.lead = raters[0]
    lead = study.annotator_name(study.manifest.lead_annotator) if study else plan.lead
    plan.notes.append(
        f"The masks are by {pluralise(len(raters), 'annotator')}:"
        f" {abbreviate_list(sorted(raters), 20)}. The truth is the masks of the lead annotator,"
        f" {lead or plan.intake.annotator or 'you'}. The others' masks are not trained on or"
        " exported unless you choose another lead with 'skinseg configure STUDY --lead NAME'."
    )

"""Several annotators: how far they agree, and their consensus."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations

import numpy as np

from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, NOT_LESION, SKIN, UNLABELLED
from napari_skinseg.scoring.metrics import boundary, overlap
from napari_skinseg.study.annotations import keep_version, load_annotation, save_annotation
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.names import name_key
from napari_skinseg.study.records import CONSENSUS, Status


@dataclass(frozen=True)
class Agreement:
    """Lesion metrics between two masks. `assisted` counts those that began as a suggestion.

    Two annotators who take the same suggestion agree by design.
    """

    annotators: tuple[str, str]
    scores: dict[str, float]
    assisted: int


def independent_annotators(study: Study, statuses: Mapping[str, Status]) -> list[str]:
    """The ids of those with an approved mask. "Eva" and "Eva (merged)" count as one person."""
    people: dict[str, str] = {}
    lead = study.manifest.lead_annotator
    for annotator in sorted(statuses, key=lambda each: (each != lead, len(each))):
        name = re.sub(r" \(merged( \d+)?\)$", "", study.annotator_name(annotator))
        earlier = (each.id for each in study.manifest.annotators if each.was_called(name))
        person = study.annotator_named(name) or next(earlier, None)
        if person not in (None, CONSENSUS) and statuses[annotator] == "approved":
            known_as = study.annotator_name(study.person(person or ""))
            people.setdefault(name_key(known_as), annotator)
    return sorted(people.values())


def approved_masks(study: Study, case_id: str) -> dict[str, Annotation]:
    annotators = independent_annotators(study, study.statuses(case_id))
    return {each: mask for each in annotators if (mask := load_annotation(study, case_id, each))}


def agreements(masks: dict[str, Annotation], pixel_mm: float | None = None) -> list[Agreement]:
    found = []
    for (first, one), (second, other) in combinations(masks.items(), 2):
        ours = np.asarray(one.labels)
        theirs = np.asarray(other.labels)
        scored = (ours != IGNORE) & (theirs != IGNORE)
        pair = (ours == LESION) & scored, (theirs == LESION) & scored
        scores = overlap(*pair, int(scored.sum())) | boundary(*pair, scored, pixel_mm)
        found.append(Agreement((first, second), scores, one.is_assisted + other.is_assisted))
    return found


def make_consensus(study: StudyLike, case: str) -> int:
    """Draft a case's consensus: the majority's class at each pixel. The originals stay.

    Where the vote is tied the pixel is left unlabelled, for a person to settle. A mask that says
    only "not lesion" votes against lesion, and leaves the choice of another class to the others.
    Those who called a pixel lesion then vote on its part. A tie there stays lesion, and is also
    left for a person.

    Parameters
    ----------
    study
        The study that holds the case.
    case
        The name of a case that has two or more people's approved masks.

    Returns
    -------
    int
        How many pixels are tied.

    Examples
    --------
    >>> added = skinseg.add("study", [], masks="truth/masks", annotator="second reader")
    >>> skinseg.make_consensus(skinseg.Study("study"), "sample_001")
    0
    """
    study = as_study(study)
    found = study.find_case(case)
    masks = approved_masks(study, found.id)
    if len(masks) < 2:
        raise SkinsegError(
            f"A consensus needs two people's approved masks, and {found.name} has {len(masks)}."
        )
    if study.status(found.id, CONSENSUS) == "approved":
        raise SkinsegError(f"{found.name} has an approved consensus. Open it to change it.")
    labels = _majority([mask.targets() for mask in masks.values()], study.flat_classes)
    draft = Annotation.of(labels, Origin("consensus"))
    undecided = Tiles.of(labels == NOT_LESION)
    draft = draft.painted(undecided, SKIN, Origin("consensus", lesion_only=True))
    draft = _with_majority_parts(draft, list(masks.values()), study.parts)
    earlier = (each for mask in masks.values() for each in mask.origins)
    draft = replace(draft, origins=tuple(dict.fromkeys([*draft.origins, *earlier])))
    for displaced in study.mask_versions(found.id, CONSENSUS)[-1:]:
        keep_version(displaced)
    save_annotation(study, found.id, CONSENSUS, draft)
    return int(np.count_nonzero(draft.ties))


def _with_majority_parts(
    draft: Annotation, masks: Sequence[Annotation], parts: Collection[int]
) -> Annotation:
    """With the part that has most votes, against plain lesion and the other parts.

    Whoever did not call a pixel lesion, or did not look for that part, abstains.
    """
    voters = {value: [mask for mask in masks if value in mask.checked_parts] for value in parts}

    def count(value: int, among: Sequence[Annotation]) -> np.ndarray:
        nobody = np.zeros(draft.labels.shape, np.uint8)
        return sum((np.asarray(mask.joined.among([value])) for mask in among), nobody)

    votes = {value: count(value, voters[value]) for value in parts}
    labels = np.asarray(draft.labels)
    for value, own in votes.items():
        rivals = (each for other, each in votes.items() if other != value)
        against = reduce(np.maximum, rivals, count(LESION, voters[value]))
        won = (own > against) & (labels == LESION)
        tied = (own >= against.clip(1)) & np.isin(labels, [LESION, UNLABELLED]) & ~won
        draft = draft.with_parts(Tiles.of(won), value, Origin("consensus"))
        draft = draft.painted(Tiles.of(tied), draft.labels, Origin("consensus", tied_part=value))
    return draft


def _majority(masks: Sequence[np.ndarray], classes: Collection[int]) -> np.ndarray:
    """Each pixel's winning label, or UNLABELLED for a tie. Whoever ignored a pixel abstains.

    Skin, background and NOT_LESION first stand together against the other classes. Where they win,
    those who said skin or background decide between the two. If they do not, it is NOT_LESION.
    """
    votes = np.stack(masks)

    def count(value: int) -> np.ndarray:
        return np.asarray(np.sum(votes == value, 0, np.uint8))

    skin = count(SKIN)
    background = count(BACKGROUND)
    tallies = {NOT_LESION: skin + background + count(NOT_LESION), LESION: count(LESION)}
    for added in sorted(set(classes) - {BACKGROUND, SKIN, LESION}):
        # "Not lesion" agrees with a class such as ink, unless that annotator marked ink elsewhere.
        silent = votes[~(votes == added).any((1, 2))]
        marked = count(added)
        tallies[added] = marked + (marked > 0) * np.sum(silent == NOT_LESION, 0, np.uint8)
    tally = np.stack(list(tallies.values()))
    most = tally.max(0)
    winning = tally == most
    labels = np.select(list(winning), [np.uint8(label) for label in tallies], np.uint8(UNLABELLED))
    labels[np.sum(winning, 0, np.uint8) > 1] = UNLABELLED
    labels[most == 0] = IGNORE
    labels[(labels == NOT_LESION) & (skin > background)] = SKIN
    labels[(labels == NOT_LESION) & (background > skin)] = BACKGROUND
    return labels

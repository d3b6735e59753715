"""Several annotators: how far they agree, and their consensus."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, NOT_LESION, SKIN
from napari_skinseg.scoring.metrics import boundary, overlap
from napari_skinseg.study.annotations import keep_version, load_annotation, save_annotation
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.names import name_key
from napari_skinseg.study.records import CONSENSUS, Status


@dataclass(frozen=True)
class Agreement:
    """Lesion metrics between two masks. `assisted` counts those that began as a suggestion.

    Two readers who take the same suggestion agree by design.
    """

    annotators: tuple[str, str]
    scores: dict[str, float]
    assisted: int


def readers_among(study: Study, statuses: Mapping[str, Status]) -> list[str]:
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
    readers = readers_among(study, study.statuses(case_id))
    return {each: mask for each in readers if (mask := load_annotation(study, case_id, each))}


def agreements(masks: dict[str, Annotation]) -> list[Agreement]:
    found = []
    for (first, one), (second, other) in combinations(masks.items(), 2):
        ours = np.asarray(one.labels)
        theirs = np.asarray(other.labels)
        scored = (ours != IGNORE) & (theirs != IGNORE)
        pair = (ours == LESION) & scored, (theirs == LESION) & scored
        scores = overlap(*pair, int(scored.sum())) | boundary(*pair)
        found.append(Agreement((first, second), scores, one.is_assisted + other.is_assisted))
    return found


def make_consensus(study: StudyLike, case: str) -> int:
    """Draft a case's consensus: the majority's class at each pixel. The originals stay.

    Where the vote is tied the pixel is left unlabelled, for a person to settle.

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
    votes = _votes(masks)
    values = np.array([IGNORE, *study.classes], np.uint8)
    tally = np.array([np.sum(votes == value, 0, np.uint8) for value in values])
    most = tally.max(0)
    leading = (tally == most) & (most > 0)
    tied = np.sum(leading, 0, np.uint8) > 1
    # Between skin and background alone nobody need choose: it is known to be no lesion.
    undecided = tied & ~leading[~np.isin(values, [SKIN, BACKGROUND])].any(0)
    tied &= ~undecided
    origin = Origin("consensus", lesion_only=any(mask.lesion_only for mask in masks.values()))
    earlier = (each for mask in masks.values() for each in mask.origins)
    draft = Annotation.of(values[tally.argmax(0)] * ~tied, origin)
    draft = draft.painted(Tiles.of(undecided), SKIN, replace(origin, lesion_only=True))
    draft = replace(draft, origins=tuple(dict.fromkeys([*draft.origins, *earlier])))
    for displaced in study.mask_versions(found.id, CONSENSUS)[-1:]:
        keep_version(displaced)
    save_annotation(study, found.id, CONSENSUS, draft)
    return int(tied.sum())


def _votes(masks: dict[str, Annotation]) -> np.ndarray:
    """The labels as (annotator, row, column), with 0 where an annotator ignored the pixel.

    If any mask does not tell background from skin, both count as skin in all of them.
    """
    stack = np.stack([mask.targets() for mask in masks.values()])
    if (stack == NOT_LESION).any():
        stack[(stack == NOT_LESION) | (stack == BACKGROUND)] = SKIN
    return stack * (stack != IGNORE)

"""Several annotators: how far they agree, and their consensus."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, NOT_LESION, SKIN
from napari_skinseg.scoring.metrics import boundary, overlap
from napari_skinseg.study.annotations import load_annotation, save_annotation
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import CONSENSUS


@dataclass(frozen=True)
class Agreement:
    """Lesion metrics between two masks. Those with a `shared_start` agree partly by design."""

    annotators: tuple[str, str]
    scores: dict[str, float]
    shared_start: bool


def approved_masks(study: Study, case_id: str) -> dict[str, Annotation]:
    names = [name for name in study.annotators(case_id) if name != CONSENSUS]
    masks = {name: load_annotation(study, case_id, name) for name in names}
    return {name: mask for name, mask in masks.items() if mask and mask.approved}


def agreements(masks: dict[str, Annotation]) -> list[Agreement]:
    found = []
    for (first, one), (second, other) in combinations(masks.items(), 2):
        ours, theirs = np.asarray(one.labels), np.asarray(other.labels)
        scored = (ours != IGNORE) & (theirs != IGNORE)
        pair = (ours == LESION) & scored, (theirs == LESION) & scored
        scores = overlap(*pair, int(scored.sum())) | boundary(*pair)
        found.append(Agreement((first, second), scores, bool(one.models & other.models)))
    return found


def make_consensus(study: Study, case_id: str) -> None:
    """The majority's class at each pixel, with ties to the lead. The originals stay as they are."""
    masks = approved_masks(study, case_id)
    if len(masks) < 2:
        raise SkinsegError(
            f"A consensus needs two annotators' approved masks, and {case_id} has {len(masks)}."
        )
    stack = _votes(masks)
    weights = [3 if name == study.manifest.lead_annotator else 2 for name in masks]
    values = np.array([IGNORE, *sorted(study.classes, reverse=True)], np.uint8)
    tally = [
        sum(
            (plane == value) * np.uint16(weight)
            for plane, weight in zip(stack, weights, strict=True)
        )
        for value in values
    ]
    labels = values[np.argmax(tally, 0)]
    origin = Origin("consensus", lesion_only=any(mask.lesion_only for mask in masks.values()))
    earlier = (each for mask in masks.values() for each in mask.origins)
    consensus = replace(
        Annotation.of(labels, origin, approved=True),
        origins=tuple(dict.fromkeys([origin, *earlier])),
    )
    save_annotation(study, case_id, CONSENSUS, consensus)


def _votes(masks: dict[str, Annotation]) -> np.ndarray:
    """(annotator, row, column), 0 where one abstains. If any lumps background with skin, all do."""
    stack = np.stack([mask.targets() for mask in masks.values()])
    if (stack == NOT_LESION).any():
        stack[(stack == NOT_LESION) | (stack == BACKGROUND)] = SKIN
    return stack * (stack != IGNORE)

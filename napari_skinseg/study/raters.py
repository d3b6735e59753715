"""Several annotators: how far they agree, and their consensus."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, NOT_LESION, SKIN, UNLABELLED
from napari_skinseg.scoring.metrics import boundary, overlap
from napari_skinseg.study.annotations import Annotation, load_annotation, save_annotation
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
        scored = (one.labels != IGNORE) & (other.labels != IGNORE)
        pair = (one.labels == LESION) & scored, (other.labels == LESION) & scored
        scores = overlap(*pair, int(scored.sum())) | boundary(*pair)
        shared = (set(one.filled_by) & set(other.filled_by)) - {"fill"}
        found.append(Agreement((first, second), scores, bool(shared)))
    return found


def disagreement(masks: dict[str, Annotation]) -> np.ndarray:
    """The pixels to which two annotators gave different classes."""
    stack = _votes(masks)
    return stack.max(0) > np.where(stack == UNLABELLED, np.uint8(IGNORE), stack).min(0)


def make_consensus(study: Study, case_id: str) -> Annotation:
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
    sources = tuple(dict.fromkeys(source for mask in masks.values() for source in mask.filled_by))
    lesion_only = any(mask.lesion_only for mask in masks.values())
    consensus = Annotation(labels, np.ones(labels.shape, bool), True, lesion_only, sources)
    return save_annotation(study, case_id, CONSENSUS, consensus)


def _votes(masks: dict[str, Annotation]) -> np.ndarray:
    """(annotator, row, column), 0 where one abstains. If any lumps background with skin, all do."""
    stack = np.stack([mask.targets() for mask in masks.values()])
    if (stack == NOT_LESION).any():
        stack[(stack == NOT_LESION) | (stack == BACKGROUND)] = SKIN
    return stack * (stack != IGNORE)

"""Telling which region of a mask is which of a case's lesions, by how much they overlap."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_skinseg.scoring.lesions import deepest_pixel, lesion_map
from napari_skinseg.study.old_formats.lesions import anchored_regions
from napari_skinseg.study.records import Case, Lesion

# How far a stored outline may stray from the border, as a share of the border's length.
_OUTLINE_TOLERANCE = 0.002


def lesions_in(case: Case, labels: np.ndarray) -> tuple[np.ndarray, list[Lesion]]:
    """A map that numbers a mask's lesions from 1, and the record of each.

    The case's own records come first, whether the mask shows them or not, and one that has no place
    yet takes the largest region that is left. The other regions follow by size. Each has the record
    of the erased lesion that it brings back, or else one with no name or diagnosis.
    """
    by_size = lesion_map(labels)
    matched = _matched_regions([*case.lesions, *case.erased_lesions], labels, by_size)
    free = (at for at in range(1, int(by_size.max()) + 1) if at not in matched.values())
    regions = [matched.get(each.id, 0) if each.pixel else next(free, 0) for each in case.lesions]
    restored = {matched.get(each.id): each for each in case.erased_lesions}
    others = [at for at in range(1, int(by_size.max()) + 1) if at not in regions]
    numbers = np.zeros(by_size.max() + 1, by_size.dtype)
    numbers[regions + others] = range(1, len(regions + others) + 1)
    numbers[0] = 0
    return numbers[by_size], [*case.lesions, *(restored.get(at) or Lesion() for at in others)]


def placed(lesion: Lesion, inside: np.ndarray) -> Lesion:
    """The record with the outline of that region, if it is not empty."""
    if not inside.any():
        return lesion
    contours, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    border = max(contours, key=len)
    corners = cv2.approxPolyDP(border, _OUTLINE_TOLERANCE * len(border), closed=True)
    outline = [(row, column) for column, row in corners[:, 0].tolist()]
    return lesion.model_copy(update={"pixel": deepest_pixel(inside), "outline": outline})


def footprint(lesion: Lesion, size: tuple[int, ...]) -> np.ndarray:
    """The pixels within a lesion's stored outline."""
    inside = np.zeros(size, np.uint8)
    if lesion.outline:
        cv2.fillPoly(inside, [np.array([corner[::-1] for corner in lesion.outline], np.int32)], 1)
    return inside.view(bool)


def following(case: Case, labels: np.ndarray) -> Case:
    """The case once that mask is its truth: lesions follow their regions, are erased or return."""
    numbers, records = lesions_in(case, labels)
    shown = []
    for number, lesion in enumerate(records, 1):
        inside = numbers == number
        if lesion.pixel and inside.any():
            shown.append(placed(lesion, inside))
        elif not lesion.pixel and (lesion.name or lesion.diagnosis):
            shown.append(lesion)
    unplaced = [each for each in case.lesions if not each.pixel]
    return with_lesions(case, shown or unplaced or [Lesion()])


def with_lesions(case: Case, lesions: Sequence[Lesion]) -> Case:
    """The case with those lesions. Its others that have a place are kept as erased."""
    ids = {each.id for each in lesions}
    known = (*case.lesions, *case.erased_lesions)
    erased = [each for each in known if each.pixel and each.id not in ids]
    return case.updated(lesions=list(lesions), erased_lesions=erased)


def _matched_regions(
    lesions: Sequence[Lesion], labels: np.ndarray, by_size: np.ndarray
) -> dict[str, int]:
    """By id, each lesion's region. Pairs are made in order of their intersection over union."""
    anchored = anchored_regions(lesions, labels)
    pairs = []
    for lesion in (each for each in lesions if each.pixel):
        inside = anchored[lesion.id] if lesion.id in anchored else footprint(lesion, labels.shape)
        for region in set(np.unique(by_size[inside]).tolist()) - {0}:
            drawn = by_size == region
            overlap = np.count_nonzero(inside & drawn) / np.count_nonzero(inside | drawn)
            pairs.append((overlap, lesion.id, region))
    matched: dict[str, int] = {}
    for _, key, region in sorted(pairs, reverse=True):
        if key not in matched and region not in matched.values():
            matched[key] = region
    return matched

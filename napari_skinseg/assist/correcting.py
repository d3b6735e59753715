"""Bringing the lesions in a label image into agreement with strokes and clicks."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.adaptation import Adaptation
from napari_skinseg.assist.boxes import Box, Patch
from napari_skinseg.assist.finders import Finder
from napari_skinseg.assist.first_outline import ZOOM
from napari_skinseg.assist.marks import Marks
from napari_skinseg.assist.regions import (
    distance_to,
    parts_of,
    radius_of,
    signed_distance,
    touching,
)
from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.imaging.resizing import within

_OVERVIEW_PIXELS = 40_000
_MAX_STROKE_PARTS = 16

# A mark this many radii outside a lesion may start another, and one this far always does. A click
# may be in the middle of a large missed part, but a stroke there would reach towards the lesion.
_NEAR = 0.25
_FAR_CLICK = 3
_FAR_STROKE = 0.8

# A mark moves the border within this many times the sum of the lesion's radius and its own distance
# from the border. Over the last part of that reach the change fades out.
_REACH = 1.5
_FADE = 0.4
# A border that the network moves by less than this many cells stays where it is.
_LEAST_MOVE = 0.3
_SMOOTHING = 0.8


@dataclass(frozen=True)
class _Nearest:
    """The lesion nearest to some marks, with its distances in pixels.

    `gap` is how far the worst mark is on the wrong side of its border, and `depth` how far its
    innermost pixel is from the border.
    """

    region: Patch
    radius: float
    gap: float
    depth: float


class Correction:
    """Applies marks to `labels` in place, one after another, as the user saw them answered."""

    def __init__(
        self, finder: Finder, adaptation: Adaptation | None, labels: np.ndarray, marks: Marks
    ) -> None:
        self._finder = finder
        self._adaptation = adaptation
        self._labels = labels
        self._marks = marks
        self._whole = Box.whole(labels.shape)
        # The marks so far, by whether they are inside the lesion.
        self._applied = {True: marks.lesion_strokes, False: marks.other_strokes}

    def apply(self) -> None:
        for inside in (True, False):
            for stroke in self._stroke_parts(self._applied[inside]):
                self._correct(stroke, inside)
        # The order between the two lists of clicks is not known. People mend larger errors first.
        waiting = {True: self._marks.inside, False: self._marks.outside}
        while kinds := [inside for inside in waiting if len(waiting[inside])]:
            if len(kinds) > 1:
                kinds.sort(key=lambda inside: -self._error(waiting[inside][:1], inside))
            inside = kinds[0]
            click, waiting[inside] = np.split(waiting[inside], [1])
            self._applied[inside] = np.concatenate([self._applied[inside], click])
            self._correct(click, inside)

    def _stroke_parts(self, points: np.ndarray) -> list[np.ndarray]:
        if not len(points):
            return []
        grid = within(self._whole.shape, _OVERVIEW_PIXELS)
        cells = self._whole.cells(points, grid)
        parts = [points[part[cells]] for part in parts_of(self._whole.mask_of(points, grid))]
        return parts[:_MAX_STROKE_PARTS]

    def _wrong(self, points: np.ndarray, inside: bool) -> np.ndarray:
        return points[(self._labels[tuple(points.T)] == LESION) != inside]

    def _error(self, click: np.ndarray, inside: bool) -> float:
        if not len(self._wrong(click, inside)):
            return -1
        nearest = self._nearest(click, inside)
        return nearest.gap if nearest else np.inf

    def _correct(self, points: np.ndarray, inside: bool) -> None:
        wrong = self._wrong(points, inside)
        if not len(wrong):
            return
        nearest = self._nearest(wrong, inside)
        if inside and len(wrong) == len(points) and self._start_lesion(points, nearest):
            return
        if nearest is None:
            return
        if not inside and self._is_rejected(nearest):
            self._remove(nearest.region)
        else:
            self._move_border(wrong, inside, nearest)

    def _start_lesion(self, points: np.ndarray, nearest: _Nearest | None) -> bool:
        """Outline a lesion of its own around the marks, unless they belong to the nearest."""
        if nearest is not None and nearest.gap < _NEAR * nearest.radius:
            return False
        found = self._finder.find(points, self._applied[False], self._labels)
        far = _FAR_CLICK if len(points) == 1 else _FAR_STROKE
        if nearest is not None and nearest.gap < far * nearest.radius:
            known = nearest.region.on(found.lesion.box, found.lesion.level.shape) > 0
            if not found.sure or (known & found.lesion.mask).any():
                return False
        lesion = found.lesion
        if self._adaptation is not None:
            lesion = self._adaptation.apply(lesion, self._finder, self._whole.shape)
        lesion.paint(self._labels, LESION)
        return True

    def _is_rejected(self, nearest: _Nearest) -> bool:
        """Whether an outside mark lies deep in the lesion, with no inside mark to confirm it."""
        region = nearest.region
        confirmed = region.mask[region.box.cells(self._applied[True], region.level.shape)].any()
        return nearest.gap > 0.75 * nearest.depth and not confirmed

    def _remove(self, region: Patch) -> None:
        wider = cv2.dilate(region.level, np.ones((3, 3), np.uint8))
        Patch(region.box, wider).paint(self._labels, SKIN, over=LESION)

    def _move_border(self, wrong: np.ndarray, inside: bool, nearest: _Nearest) -> None:
        # The error reaches about as far beyond the marks as they are from the border.
        beyond = round(nearest.gap) if inside else 0
        extent = np.concatenate([nearest.region.bounds.corners, wrong - beyond, wrong + beyond])
        box = Box.holding(extent).window(ZOOM, self._whole.shape)
        before = box.coverage(self._labels, LESION)
        outline = before > 0.5
        seeds = box.mask_of(wrong)
        marks = {kind: box.mask_of(points) for kind, points in self._applied.items()}
        marks[not inside] &= ~seeds
        encoding = self._finder.encoding(box, outline)
        logits, _ = starter.answer(encoding, outline, marks[True], marks[False])
        # From here on, levels are positive on the side of the border that the marks belong to.
        sign = 1 if inside else -1
        level = sign * _border_distance(cv2.GaussianBlur(logits, (0, 0), _SMOOTHING))
        level = np.where(marks[inside], np.maximum(level, 0.4), level)
        level = np.where(marks[not inside], np.minimum(level, -0.4), level)
        cell = np.sqrt(box.height * box.width / level.size)
        reach = _REACH * (nearest.radius + nearest.gap) / cell + 2
        old_level = sign * _border_distance(6 * before - 3)
        change = Patch(box, _local_change(old_level, level, seeds, reach))
        if inside:
            change.paint(self._labels, LESION)
        else:
            change.paint(self._labels, SKIN, over=LESION)

    def _nearest(self, points: np.ndarray, inside: bool) -> _Nearest | None:
        """Look close up first, since a tiny lesion does not show in an overview of the image."""
        marked = Box.holding(points)
        side = 200 + max(marked.shape)
        while 3 * side < min(self._whole.shape):
            nearest = self._nearest_in(marked.resized(side, self._whole.shape), points, inside)
            if nearest and 4 * (nearest.radius + nearest.gap) < side:
                return nearest
            side *= 4
        return self._nearest_in(self._whole, points, inside)

    def _nearest_in(self, box: Box, points: np.ndarray, inside: bool) -> _Nearest | None:
        grid = within(box.shape, _OVERVIEW_PIXELS)
        lesions = box.sample(self._labels, grid) == LESION
        if not lesions.any():
            return None
        seeds = box.mask_of(points, grid)
        distance = np.where(lesions, distance_to(seeds), np.inf)
        lesion = touching(lesions, distance == distance.min())
        depth = distance_to(~lesion).clip(0, max(grid))
        gap = distance_to(lesion) if inside else depth
        cell = box.height / grid[0]
        return _Nearest(
            Patch(box, lesion - np.float32(0.5)),
            cell * radius_of(lesion),
            cell * float(gap[seeds].max()),
            cell * float(depth.max()),
        )


def _local_change(old: np.ndarray, new: np.ndarray, seeds: np.ndarray, reach: float) -> np.ndarray:
    """The level of what a region gains: the strip that holds the seeds, within `reach` cells."""
    gained = (new - old > _LEAST_MOVE) & (new > -1) & (old < 1)
    beside_strip = 1 - distance_to(touching(gained | seeds, seeds)) / 4
    weight = np.minimum(beside_strip, (1 - distance_to(seeds) / reach) / _FADE).clip(0, 1)
    level = np.where(weight > 0, weight * new + (1 - weight) * old, -1).astype(np.float32)
    return np.where(touching(level > 0, seeds), level, np.minimum(level, -0.1))


def _border_distance(logits: np.ndarray) -> np.ndarray:
    """The signed distance from the logits' border, to a fraction of a cell."""
    distance = signed_distance(logits > 0)
    return np.where(np.abs(distance) < 1, np.tanh(logits / 3), distance)

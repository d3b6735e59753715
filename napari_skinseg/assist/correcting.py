"""Bringing the lesions in a label image into agreement with strokes and clicks."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_skinseg.assist.boxes import Box, Patch
from napari_skinseg.assist.marks import Marks
from napari_skinseg.assist.prompts import GRID
from napari_skinseg.assist.viewing import MarkViewer
from napari_skinseg.imaging.classes import IGNORE, LESION, SKIN, UNLABELLED
from napari_skinseg.imaging.regions import (
    distance_to,
    nearest_values,
    radius_of,
    signed_distance,
    touching,
    without_specks,
)
from napari_skinseg.imaging.resizing import resize_labels, within

_OVERVIEW_PIXELS = 40_000
# Scattered labels may be thousands of strokes. Those past this many keep only their own pixels.
_MOST_STROKES_ANSWERED = 100
_CLOSER_RATIO = 3
_SMALLEST_WINDOW = 30
_MAX_REFRAMINGS = 3
# In pixels, of the lesion that a click makes where the network sees none.
_LEAST_RADIUS = 2
# A change fades out over this last share of a mark's reach.
_FADE = 0.4


@dataclass(frozen=True)
class _Nearest:
    """The lesion nearest to a mark, with its distances in pixels.

    `gap` is how far the mark is on the wrong side of its border, and `depth` how far its innermost
    pixel is from the border.
    """

    region: Patch
    radius: float
    gap: float
    depth: float


@dataclass(frozen=True)
class _Change:
    """What a mark adds or takes away. `is_apart` says that it touches no lesion."""

    region: Patch
    quality: float
    is_apart: bool


Steps = Mapping[int, tuple[Patch, list[Box]]]
"""The change that each mark made and the windows seen by then, by a checksum of all before it."""


class Correction:
    """Applies marks to `labels` in place, one after another, as the user saw them answered.

    `windows` are those that the network has encoded already, and so answers in at once.
    """

    def __init__(
        self, viewer: MarkViewer, windows: Sequence[Box], labels: np.ndarray, marks: Marks
    ) -> None:
        self._viewer = viewer
        self._settings = viewer.settings
        self._windows = list(windows)
        self._labels = labels
        self._marks = marks
        self._whole = Box.whole(labels.shape)
        # The marks so far, by whether they are inside the lesion.
        self._applied = {True: marks.lesion_strokes, False: marks.other_strokes}
        self._known: Steps = {}
        self._steps: dict[int, tuple[Patch, list[Box]]] = {}
        self._checksum = viewer.networks[-1].decoder.checksum
        for given in (labels, marks.painted, marks.values):
            self._checksum = zlib.crc32(given.data, self._checksum)

    def apply(self, known: Steps) -> Steps:
        """Given the steps of the last call, only a new mark has to be put to the network."""
        self._known = known
        for inside in (True, False):
            for stroke in self._stroke_parts(self._applied[inside]):
                if len(self._steps) < _MOST_STROKES_ANSWERED:
                    self._correct(stroke, inside)
        waiting = {True: self._marks.inside, False: self._marks.outside}
        order = iter(self._marks.order)
        while kinds := [inside for inside in waiting if len(waiting[inside])]:
            inside = next(order, kinds[0])
            if len(kinds) > 1 and not self._marks.order:
                # People mend larger errors first.
                inside = max(kinds, key=lambda kind: self._error(waiting[kind][:1], kind))
            click, waiting[inside] = np.split(waiting[inside], [1])
            self._applied[inside] = np.concatenate([self._applied[inside], click])
            self._correct(click, inside)
        return self._steps

    def _stroke_parts(self, points: np.ndarray) -> list[np.ndarray]:
        """The points of each connected stroke, the largest first."""
        grid = within(self._whole.shape, _OVERVIEW_PIXELS)
        _, parts = cv2.connectedComponents(self._whole.mask_of(points, grid).view(np.uint8))
        numbers = parts[self._whole.cells(points, grid)]
        ends = np.cumsum(np.bincount(numbers))[1:-1]
        return sorted(np.split(points[np.argsort(numbers, kind="stable")], ends), key=len)[::-1]

    def _wrong(self, points: np.ndarray, inside: bool) -> np.ndarray:
        return points[(self._labels[tuple(points.T)] == LESION) != inside]

    def _error(self, click: np.ndarray, inside: bool) -> float:
        if not len(self._wrong(click, inside)):
            return -1
        nearest = self._nearest(click, inside)
        return nearest.gap if nearest else np.inf

    def _correct(self, points: np.ndarray, inside: bool) -> None:
        key = self._checksum = zlib.crc32(points.tobytes() + bytes([inside]), self._checksum)
        wrong = self._wrong(points, inside)
        if not len(wrong):
            return
        if key in self._known:
            region, windows = self._known[key]
            self._windows = list(windows)
        elif inside:
            region = self._addition(wrong, self._nearest(wrong, inside))
        elif nearest := self._nearest(wrong, inside):
            region = self._removal(wrong, nearest)
        else:
            return
        self._steps[key] = region, list(self._windows)
        if inside:
            region.paint(self._labels, LESION)
        else:
            _release(self._labels, region, wrong)

    def _addition(self, mark: np.ndarray, nearest: _Nearest | None) -> Patch:
        """Extend the nearest lesion, or else outline a new one at whatever size it has."""
        settings = self._settings
        best = self._change(self._window(mark, nearest), mark, True, nearest)
        if not best.is_apart and nearest and nearest.gap < settings.near * nearest.radius:
            return best.region
        marked = Box.holding(mark)
        side: float = min(best.region.box.shape)
        # An answer that joins the mark to a lesion gives way only to a sure lesion of its own.
        score = best.quality if best.is_apart else settings.sure_quality
        is_sure = best.is_apart and score > settings.sure_quality
        penalty = 0.0
        while not is_sure and (side := side / _CLOSER_RATIO) >= max(
            _SMALLEST_WINDOW, *marked.shape
        ):
            penalty += settings.closer_penalty
            closer = self._change(marked.resized(side, self._whole.shape), mark, True, nearest)
            if closer.is_apart and closer.quality - penalty > score:
                best = closer
                score = closer.quality - penalty
            is_sure = closer.quality > settings.sure_quality or not best.is_apart
        if not best.is_apart:
            return best.region
        for _ in range(_MAX_REFRAMINGS):
            framed = self._change(
                self._framing(best.region.bounds), mark, True, nearest, best.region
            )
            if framed.quality < best.quality - settings.closer_penalty:
                break
            best = framed
            if self._framing(best.region.bounds) == best.region.box:
                break
        return best.region

    def _removal(self, mark: np.ndarray, nearest: _Nearest) -> Patch:
        region = nearest.region
        is_confirmed = region.mask[region.box.cells(self._applied[True], region.mask.shape)].any()
        if nearest.gap > self._settings.middle * nearest.depth and not is_confirmed:
            return Patch(region.box, cv2.dilate(region.logits, np.ones((3, 3), np.uint8)))
        return self._change(self._window(mark, nearest), mark, False, nearest).region

    def _window(self, mark: np.ndarray, nearest: _Nearest | None) -> Box:
        if nearest is None:
            return self._whole
        # A missed part reaches about as far beyond the mark as that is from the border.
        beyond = round(nearest.gap) * (self._labels[tuple(mark[0])] != LESION)
        corners = np.concatenate([nearest.region.bounds.corners, mark - beyond, mark + beyond])
        return self._framing(Box.holding(corners.clip(0, self._whole.corners[1])))

    def _framing(self, bounds: Box) -> Box:
        """A window that shows these bounds well, and if possible one that has been seen."""
        least, ideal, most = (
            bounds.window(zoom, self._whole.shape)
            for zoom in self._settings.zoom ** np.array([0.25, 1, 1.75])
        )
        suitable = [
            box
            for box in self._windows
            if box.contains(least.corners).all() and box.area <= most.area
        ]
        if not suitable:
            self._windows.append(ideal)
        return min(suitable, key=lambda box: box.area, default=ideal)

    def _change(
        self,
        box: Box,
        mark: np.ndarray,
        inside: bool,
        nearest: _Nearest | None,
        earlier: Patch | None = None,
    ) -> _Change:
        """Ask the network, and keep the part of its change that holds the mark.

        An `earlier` answer is a better sample of the lesion's spectrum than the mark is.
        """
        settings = self._settings
        before = box.coverage(self._labels, LESION)
        seeds = box.mask_of(mark)
        marks = {kind: box.mask_of(points) for kind, points in self._applied.items()}
        marks[not inside] &= ~seeds
        outline = np.where(seeds, not inside, before > 0.5)
        sample = seeds if earlier is None else seeds | ((earlier.resample(box) > 0) & ~outline)
        prompted = dict(marks)
        if earlier is not None and len(mark) > 1:
            # The network places a border better from a click in the middle than from a stroke.
            prompted[True] = np.zeros_like(seeds)
            prompted[True].flat[distance_to(~sample).argmax()] = True
        logits, quality = self._viewer.answer(box, outline, prompted, sample)
        # From here on, levels are positive on the side of the border that the mark belongs to.
        sign = 1 if inside else -1
        old = sign * _border_distance(6 * before - 3)
        new = sign * _border_distance(logits)
        distance = distance_to(seeds)
        cell = math.sqrt(box.area) / GRID
        is_apart = not (touching((new > 0) | seeds, seeds) & (old > 0)).any()
        least = _LEAST_RADIUS / cell
        reach = np.inf
        is_new = inside and is_apart
        if nearest is not None and not (is_new and nearest.gap > settings.near * nearest.radius):
            reach = settings.reach * (nearest.radius + nearest.gap) / cell + 2
            # A hole or an island would hardly be seen, so the click reaches as far as the border.
            least = nearest.gap / cell + 1.5 if is_apart else 0
            is_apart = False
        if len(mark) == 1:
            new = np.maximum(new, least - distance)
        if marks[not inside].any():
            # An earlier mark keeps what is much nearer to it.
            new = np.minimum(new, settings.kept_ratio * distance_to(marks[not inside]) - distance)
        new = np.where(seeds, np.maximum(new, 0.4), new)
        lesion_logits = _local_change(old, new, seeds, reach)
        # Specks that the change cuts off from the other side go with it, unless they are marked.
        left = touching(old <= 0, seeds) & (lesion_logits <= 0)
        specks = left & ~without_specks(left) & ~touching(left, marks[not inside])
        lesion_logits[cv2.dilate(specks.view(np.uint8), None).view(bool) & (lesion_logits < 1)] = 1
        return _Change(Patch(box, lesion_logits), quality, is_apart)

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


def _release(labels: np.ndarray, region: Patch, mark: np.ndarray) -> None:
    """Let the marked lesion's pixels in a region rejoin the class that is nearest to them."""
    if not region.mask.any():
        return
    box, pixels = region.pixels()
    around = box.window(2, labels.shape)
    sample = around.sample(labels, within(around.shape, _OVERVIEW_PIXELS))
    nearest = nearest_values(sample, ~np.isin(sample, (UNLABELLED, LESION, IGNORE)), SKIN)
    inner = Box(box.top - around.top, box.left - around.left, *box.shape)
    part = labels[box.slices]
    rejoined = resize_labels(nearest, around.shape)[inner.slices]
    np.copyto(part, rejoined, where=pixels & touching(part == LESION, box.cells(mark, box.shape)))


def _local_change(old: np.ndarray, new: np.ndarray, seeds: np.ndarray, reach: float) -> np.ndarray:
    """The logits of what a region gains: the strip that holds the seeds, within `reach` cells."""
    gained = (new - old > 0.4) & (new > -1) & (old < 1)
    beside_strip = 1 - distance_to(touching(gained | seeds, seeds)) / 5
    weight = np.minimum(beside_strip, (1 - distance_to(seeds) / reach) / _FADE).clip(0, 1)
    lesion_logits = np.where(weight > 0, weight * new + (1 - weight) * old, -1).astype(np.float32)
    return np.where(
        touching(lesion_logits > 0, seeds), lesion_logits, np.minimum(lesion_logits, -0.1)
    )


def _border_distance(logits: np.ndarray) -> np.ndarray:
    """The signed distance from the logits' border, to a fraction of a cell."""
    distance = signed_distance(logits > 0)
    return np.where(np.abs(distance) < 1, np.tanh(logits / 3), distance)

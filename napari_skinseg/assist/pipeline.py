"""The one way to an outline: a look at the whole picture, and then a close look at each lesion."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import cv2
import numpy as np
from scipy.special import expit, logsumexp, softmax

from napari_skinseg.assist.boxes import Box, Patch
from napari_skinseg.assist.settings import OutlineSettings
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.regions import edge_of, filled, touching, without_specks
from napari_skinseg.imaging.resizing import likeliest, resize, within

Role = Literal["whole", "tile", "close"]

Look = Callable[[Box, Role, np.ndarray | None], np.ndarray]
"""A version's (output, row, column) logits for a window. A close one comes with a rough mask."""

_PROBABILITY_PIXELS = 100_000
_MAX_LOGIT = 10.0
_TILE_STRIDE = 0.75


@dataclass(frozen=True, eq=False)
class Outline:
    """The `lesions` in a picture, and the logits of the first look at the `whole` of it.

    `values` gives each output's label. Several outputs may be lesion, one for each diagnosis.
    """

    whole: Box
    values: np.ndarray
    logits: np.ndarray
    lesions: list[Patch]

    def surroundings(self) -> np.ndarray:
        """Labels for every pixel, as if there were no lesion."""
        rest = self.values != LESION
        return likeliest(self.logits[rest], self.values[rest].tolist(), self.whole.shape)

    def labels(self) -> np.ndarray:
        labels = self.surroundings()
        for lesion in self.lesions:
            lesion.paint(labels, LESION)
        return labels

    def probabilities(self, tiles: int = 0) -> np.ndarray:
        """(class, row, column) in the order of the labels, in agreement with `labels`."""
        grid = within(self.whole.shape, _PROBABILITY_PIXELS * max(1, tiles))
        lesion_logits = np.minimum(resize(lesion_logits_of(self.logits, self.values), grid), -0.2)
        for lesion in self.lesions:
            lesion_logits = np.maximum(lesion_logits, lesion.resample(self.whole, grid))
        rest = resize(softmax(self.logits[self.values != LESION], 0), grid) * expit(-lesion_logits)
        return np.insert(rest, np.argmax(self.values == LESION), expit(lesion_logits), 0)


def lesion_logits_of(logits: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The logit of lesion against all other outputs."""
    lesion_logits = logsumexp(logits[values == LESION], 0) - logsumexp(logits[values != LESION], 0)
    return lesion_logits.clip(-_MAX_LOGIT, _MAX_LOGIT).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Pipeline:
    """One model version on one picture."""

    look: Look
    whole: Box
    values: Sequence[int]
    settings: OutlineSettings

    def outline(self) -> Outline:
        values = np.array(self.values)
        logits = self.look(self.whole, "whole", None)
        rough = self._rough_lesions(lesion_logits_of(logits, values))
        count = self.settings.close_looks
        lesions = [*filter(None, map(self.refine, rough[:count])), *rough[count:]]
        return Outline(self.whole, values, logits, lesions)

    def refine(self, rough: Patch, again: bool = True) -> Patch | None:
        """The border as the lesion's own window shows it."""
        box = rough.box
        lesion_logits = self._logits_in(box, "close", rough.mask)
        # In an enlarged window, the noise of single pixels would fray the border.
        lesion_logits = cv2.GaussianBlur(
            lesion_logits, (0, 0), 0.6 * len(lesion_logits) / box.height + 0.01
        )
        weight = self.settings.rough_weight * math.sqrt(box.area / self.whole.area)
        rough_logits = resize(rough.logits, lesion_logits.shape)
        lesion_logits += weight * (rough_logits - lesion_logits)
        kept = without_specks(touching(lesion_logits > 0, rough_logits > 0))
        if not kept.any():
            return None if self.settings.confirms else rough
        lesion = self._patch(box, lesion_logits, kept)
        wider = lesion.bounds.window(self.settings.zoom, self.whole.shape)
        is_cut_off = (kept & edge_of(kept.shape)).any() and wider != box
        if again and (is_cut_off or wider.height > 1.4 * box.height):
            return self.refine(
                Patch(wider, lesion.resample(wider, lesion_logits.shape)), again=False
            )
        return lesion

    def _logits_in(self, box: Box, role: Role, rough: np.ndarray | None = None) -> np.ndarray:
        return lesion_logits_of(self.look(box, role, rough), np.array(self.values))

    def _rough_lesions(self, lesion_logits: np.ndarray) -> list[Patch]:
        """The most convincing first."""
        settings = self.settings
        small = settings.small_share * self.whole.area if settings.tiles else 0
        found = self._regions(
            lesion_logits, len(lesion_logits), settings.second_logit, settings.second_share
        )
        lesions = [each for each in found if each.area > small]
        if not settings.tiles:
            return lesions
        core = small / (4 * settings.tiles) ** 2
        return lesions + [
            each
            for each in self._regions(
                self._tiled_logits(len(lesion_logits)), len(lesion_logits), 0, 0
            )
            if each.area < 4 * small
            and _core_logit(each, core) > settings.small_logit
            and not any(each.overlaps(other) for other in lesions)
        ]

    def _regions(
        self, lesion_logits: np.ndarray, side: int, second_logit: float, second_share: float
    ) -> Iterator[Patch]:
        """The convincing regions of the whole picture's logits, each in its close window."""
        _, parts = cv2.connectedComponents((lesion_logits > 0).view(np.uint8))
        areas = np.bincount(parts.ravel())
        totals = np.bincount(parts.ravel(), lesion_logits.ravel())
        convincing = np.unique(parts[lesion_logits > max(0, self.settings.lesion_logit)])
        order = convincing[np.argsort(-totals[convincing])]
        for part in order:
            if part == order[0] or (
                totals[part] >= second_logit * areas[part]
                and areas[part] >= second_share * areas[order[0]]
            ):
                own = np.where(
                    (parts == part) | (parts == 0), lesion_logits, np.float32(-_MAX_LOGIT)
                )
                box = self.whole.around(parts == part).window(self.settings.zoom, self.whole.shape)
                close = self.whole.project(own, box, (side, side))
                if (close > 0).any():
                    yield self._patch(box, close, close > 0)

    def _tiled_logits(self, side: int) -> np.ndarray:
        """The whole picture's logits, blended from overlapping tiles."""
        tile = math.sqrt(self.whole.area) / self.settings.tiles
        rows, columns = (max(side, round(each * side / tile)) for each in self.whole.shape)
        taper = np.outer(*[np.hanning(side) + 0.01] * 2).astype(np.float32)
        total, weight = np.zeros((2, rows, columns), np.float32)
        for top, left in product(_tile_starts(side, rows), _tile_starts(side, columns)):
            cells = Box(top, left, side, side)
            box = self.whole.covered_by(cells, (rows, columns))
            total[cells.slices] += taper * self._logits_in(box, "tile")
            weight[cells.slices] += taper
        return total / weight

    def _patch(self, box: Box, lesion_logits: np.ndarray, mask: np.ndarray) -> Patch:
        return Patch.of(box, lesion_logits, filled(mask) if self.settings.fill_holes else mask)


def _tile_starts(side: int, length: int) -> list[int]:
    strides = math.ceil((length - side) / (_TILE_STRIDE * side))
    return np.linspace(0, length - side, 1 + strides).astype(int).tolist()


def _core_logit(patch: Patch, area: float) -> float:
    """The logit that the patch reaches over at least `area` of the picture's pixels."""
    return float(np.quantile(patch.logits, 1 - min(1, area / patch.box.area)))

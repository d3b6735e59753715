"""Finding lesions: by the starter in a photograph, and by their spectrum in a cube."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from napari_skinseg.assist import outlining, starter
from napari_skinseg.assist.boxes import Box, Patch
from napari_skinseg.assist.features import Features, make_features
from napari_skinseg.assist.first_outline import ZOOM, refine_lesion, rough_lesions, seeded_patch
from napari_skinseg.assist.picture import Picture
from napari_skinseg.assist.prompts import SIDE
from napari_skinseg.assist.regions import edge_of, radius_of, signed_distance
from napari_skinseg.assist.starter import Encoding
from napari_skinseg.imaging.classes import BACKGROUND
from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.digest import make_digest

_SMALLEST_WINDOW = 40
_WINDOW_RATIO = 3
_MAX_REFRAMINGS = 3
_SURE_QUALITY = 0.72
# From close up a crust looks like a lesion, so each closer window must do this much better.
_CLOSER_WINDOW_PENALTY = 0.08

_SURE_SCORE = -1.5
_SMALL_RADIUS = 8
_SKIN_COLOUR = np.array([215, 170, 150], np.float32)
_SPOT_ABSORBANCE = np.array([0.4, 0.6, 0.7], np.float32)


@dataclass(frozen=True)
class Found:
    """`sure` says that the picture itself shows this lesion, and not only the marks."""

    lesion: Patch
    sure: bool


class Finder(Protocol):
    """Marks are (count, 2) rows and columns."""

    @property
    def first_lesions(self) -> list[Patch]:
        """The lesions that show with no mark."""

    def find(self, inside: np.ndarray, outside: np.ndarray, labels: np.ndarray) -> Found:
        """Outline the lesion that holds the `inside` marks, at whatever size it has."""

    def encoding(self, box: Box, outline: np.ndarray) -> Encoding:
        """What the click network should see of a window, in which `outline` is the lesion."""


class PhotographFinder:
    def __init__(self, picture: Picture) -> None:
        self._picture = picture

    @cached_property
    def first_lesions(self) -> list[Patch]:
        lesions = [refine_lesion(self._picture, each) for each in rough_lesions(self._picture)]
        return [lesion for lesion in lesions if lesion.mask.any()]

    def find(self, inside: np.ndarray, outside: np.ndarray, labels: np.ndarray) -> Found:
        """Look through ever closer windows until one shows a lesion, then frame that."""
        shape = self._picture.shape
        marked = Box.holding(inside)
        best, quality = self._outline_in(self._picture.whole, inside, outside)
        best_score = quality
        side = min(shape) / _WINDOW_RATIO
        penalty = 0.0
        while quality < _SURE_QUALITY and side >= max(_SMALLEST_WINDOW, *marked.shape):
            penalty += _CLOSER_WINDOW_PENALTY
            lesion, quality = self._outline_in(marked.resized(side, shape), inside, outside)
            if quality - penalty > best_score:
                best = lesion
                best_score = quality - penalty
            side /= _WINDOW_RATIO
        for _ in range(_MAX_REFRAMINGS):
            box = best.bounds.window(ZOOM + 0.4, shape)
            best, quality = self._outline_in(box, inside, outside)
            if 0.6 < best.bounds.window(ZOOM + 0.4, shape).height / box.height < 1.3:
                break
        return Found(best, quality > _SURE_QUALITY)

    def encoding(self, box: Box, outline: np.ndarray) -> Encoding:
        return self._picture.encoding(box)

    def _outline_in(self, box: Box, inside: np.ndarray, outside: np.ndarray) -> tuple[Patch, float]:
        seeds = box.mask_of(inside)
        level, quality = starter.answer(
            self._picture.encoding(box), np.zeros_like(seeds), seeds, box.mask_of(outside) & ~seeds
        )
        return seeded_patch(box, np.where(seeds, np.maximum(level, 1), level), seeds), quality


class CubeFinder:
    """True colour may not show a lesion at all, so here the spectrum decides."""

    def __init__(self, picture: Picture, features: Features) -> None:
        self._picture = picture
        self._features = features

    @cached_property
    def first_lesions(self) -> list[Patch]:
        lesions = [self._refine_by_spectrum(each) for each in rough_lesions(self._picture)]
        return [lesion for lesion in lesions if lesion.mask.any()]

    def find(self, inside: np.ndarray, outside: np.ndarray, labels: np.ndarray) -> Found:
        whole = self._picture.whole
        cube = self._picture.cube
        found = _spectral_outline(self._features, whole, inside, outside, labels)
        reduction = whole.height / self._features.shape[0]
        radius = radius_of(found.lesion.mask)
        if cube is None or reduction < 1.5 or (found.sure and radius > _SMALL_RADIUS):
            return found
        # The working resolution is too coarse for a small lesion, so read its real pixels.
        marked = Box.holding(inside)
        box = marked.resized(4 * _SMALL_RADIUS * reduction + max(marked.shape), whole.shape)
        if box.height * box.width > self._features.usable.size:
            return found
        block = cube.read(ALL, *box.slices)
        digest = make_digest(Cube.from_array(block, cube.wavelengths, cube.scale))
        close = _spectral_outline(make_features(digest), box, inside, outside, labels)
        cut = (close.lesion.mask & edge_of(close.lesion.level.shape)).any()
        return close if not cut and (close.sure or radius <= _SMALL_RADIUS) else found

    def encoding(self, box: Box, outline: np.ndarray) -> Encoding:
        """Paint whatever has the outlined lesion's spectrum as a brown spot, and encode that."""
        whole = self._picture.whole
        planes = [whole.project(plane, box, outline.shape) for plane in self._features.planes]
        similarity = outlining.lesion_similarity(np.dstack(planes), outline, np.ones_like(outline))
        colours = _SKIN_COLOUR * np.exp(-similarity.clip(-0.2, 1.5)[..., None] * _SPOT_ABSORBANCE)
        return starter.encode(cv2.resize(colours.astype(np.uint8), (SIDE, SIDE)))

    def _refine_by_spectrum(self, lesion: Patch) -> Patch:
        """Let the spectrum place the border, if it shows the same lesion as the colours do."""
        features = self._features
        seen = lesion.on(self._picture.whole, features.shape) > 0
        depth = signed_distance(seen)
        core = depth > 0.6 * depth.max()
        if not core.any():
            return lesion
        found = outlining.outline(features, core, np.zeros_like(core), features.usable)
        agreed = np.count_nonzero(found.mask & seen) > 0.6 * np.count_nonzero(found.mask | seen)
        if agreed:
            return Patch(self._picture.whole, found.evidence)
        return refine_lesion(self._picture, lesion)


def _spectral_outline(
    features: Features, box: Box, inside: np.ndarray, outside: np.ndarray, labels: np.ndarray
) -> Found:
    seeds = box.mask_of(inside, features.shape)
    usable = features.usable
    body = box.sample(labels, features.shape) != BACKGROUND
    if body[seeds].all():
        usable = usable & body
    found = outlining.outline(
        features, seeds, box.mask_of(outside, features.shape) & ~seeds, usable
    )
    return Found(Patch(box, found.evidence), found.score > _SURE_SCORE)

"""The windows of a labelled case that `auto` trains on. The first ones are cached, so that a short
Retrain reads only the cases that have changed."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Box
from napari_skinseg.assist.network import Network
from napari_skinseg.assist.prompts import GRID, SIDE
from napari_skinseg.assist.settings import OutlineSettings
from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.imaging.resizing import Shape, shares
from napari_skinseg.methods.auto.spectral import skin_spectrum, window_spectra
from napari_skinseg.methods.contract import Arrays, Example, Fit
from napari_skinseg.methods.example_cache import cached
from napari_skinseg.methods.mask_summary import MaskSummary, summarise
from napari_skinseg.methods.scans import input_settings, uses_colour_input

SMALLEST_SEEN = 7
"""The width, in a window's pixels, of the smallest lesion that the network finds reliably."""

LABEL_GRID = (2 * GRID, 2 * GRID)

_MOST_TILES = 8
_MOST_LESIONS = 4
_OTHER_TILES = 4


@dataclass(frozen=True, eq=False)
class LabelledWindows:
    """Arrays with a row for each window, of which the first shows the whole picture.

    `skin` is the picture's own skin. Neither it nor `spectra` has any bins for a photograph.
    """

    tokens: np.ndarray
    colours: np.ndarray
    spectra: np.ndarray
    labels: np.ndarray
    skin: np.ndarray


def planned_settings(
    summaries: Sequence[MaskSummary], types: list[str], flips: bool
) -> OutlineSettings:
    """A study's network has learnt whether lesions have holes or company, so no rule says so."""
    picture_side = float(np.median([math.sqrt(math.prod(each.shape)) for each in summaries]))
    smallest = [each.area_shares[-1] for each in summaries if each.lesions] or [1]
    # Never the very smallest, so that one slip cannot turn the search for small lesions on.
    width = SIDE * math.sqrt(4 * np.percentile(smallest, 25, method="higher") / math.pi)
    tiles = min(math.ceil(SMALLEST_SEEN / width), _MOST_TILES, math.ceil(picture_side / SIDE))
    changes = {"tiles": tiles if tiles > 1 else 0, "types": types, "fill_holes": False}
    # The starter must be sure, as it meets any skin. A study's model has a close look to decide.
    changes |= {"lesion_logit": 1}
    changes |= {"flips": flips, "confirms": True, "second_logit": 0, "second_share": 0}
    return OutlineSettings(**dict(starter.settings()) | changes)


@dataclass(frozen=True, eq=False)
class WindowReader:
    """Cuts a case into windows and encodes them. Their number is the same every time."""

    fit: Fit
    spec: ModelSpec
    network: Network
    settings: OutlineSettings

    def count(self, example: Example) -> int:
        return len(list(self._boxes(example, np.random.default_rng(0))))

    def read(self, example: Example) -> LabelledWindows:
        """The case's first windows, which are cached."""
        settings = self.settings
        hair = self.spec.options.get("remove_hair")
        key = (input_settings(self.spec), hair, settings.zoom, settings.tiles)
        random = np.random.default_rng(zlib.crc32(example.fingerprint.encode()))
        cut = partial(self._cut, example, random, is_varied=False)
        described = ("windows", self.network.encoder.checksum, *key)
        return LabelledWindows(**cached(self.fit.cache, example, described, cut))

    def vary(self, example: Example, random: np.random.Generator) -> LabelledWindows:
        """New windows, turned and relit."""
        return LabelledWindows(**self._cut(example, random, is_varied=True))

    def _cut(self, example: Example, random: np.random.Generator, is_varied: bool) -> Arrays:
        scan, targets = self.fit.load(example, self.spec)
        is_colour = uses_colour_input(self.spec)
        boxes = list(self._boxes(example, random))
        if is_varied:
            boxes[0] = _moved(boxes[0], random.uniform(0.75, 1.1), targets.shape, random)
        windows = []
        for box in boxes:
            pixels = scan.picture.pixels(box)
            spectra = np.zeros((0, GRID, GRID), np.float32)
            if not is_colour:
                spectra = window_spectra(scan, box, (GRID, GRID)).clip(-6e4, 6e4)
            labels = box.sample(targets, LABEL_GRID)
            if not example.complete:
                labels = _strokes(targets[box.slices])
            if is_varied:
                turns = int(random.integers(4))
                pixels = _relit(np.rot90(pixels, turns), random)
                spectra = np.rot90(spectra, turns, (1, 2))
                labels = np.rot90(labels, turns)
            windows.append((*self.network.encode(pixels), spectra, labels))
        tokens, colours, all_spectra, all_labels = zip(*windows, strict=True)
        return {
            "tokens": np.array(tokens, np.float16),
            "colours": np.array(colours, np.float16),
            "spectra": np.array(all_spectra, np.float16),
            "labels": np.array(all_labels),
            "skin": np.zeros(0, np.float32) if is_colour else skin_spectrum(scan),
        }

    def _boxes(self, example: Example, random: np.random.Generator) -> Iterator[Box]:
        mask = summarise(self.fit, example)
        yield Box.whole(mask.shape)
        # The largest lesion, and then the smallest, which the whole picture shows worst.
        lesions = [*mask.lesions[:1], *mask.lesions[:0:-1]][:_MOST_LESIONS]
        for lesion in lesions:
            # A prediction frames a lesion by a rough outline, which is often too large.
            scale = 2 ** random.uniform(-0.5, 1)
            yield _moved(lesion.window(self.settings.zoom, mask.shape), scale, mask.shape, random)
        if self.settings.tiles and example.complete:
            side = math.sqrt(math.prod(mask.shape)) / self.settings.tiles
            places = [
                each.corners.mean(0) + random.uniform(-0.4, 0.4, 2) * side for each in lesions
            ]
            for row, column in [*places, *random.uniform(0, mask.shape, (_OTHER_TILES, 2))]:
                yield Box(int(row), int(column), 1, 1).resized(side, mask.shape)


def _moved(box: Box, scale: float, image: Shape, random: np.random.Generator) -> Box:
    sides = scale * np.exp(random.uniform(-0.15, 0.15, 2)) * box.shape
    down, across = (random.normal(0, 0.08, 2) * sides).astype(int).tolist()
    return Box(box.top + down, box.left + across, *box.shape).resized(sides, image)


def _relit(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As another lamp and camera might show them."""
    gains = np.exp(random.normal(0, 0.12) + random.normal(0, 0.05, 3))
    return cv2.transform(np.ascontiguousarray(pixels), np.diag(gains))


def _strokes(targets: np.ndarray) -> np.ndarray:
    """A draft's labels, reduced so that even the thinnest stroke remains."""
    values = np.flatnonzero(np.bincount(targets.ravel(), minlength=2)[1:]) + 1
    if not len(values):
        return np.zeros(LABEL_GRID, np.uint8)
    coverage = shares(targets, values.tolist(), LABEL_GRID)
    return np.where(coverage.max(0) > 0, values[coverage.argmax(0)], 0).astype(np.uint8)

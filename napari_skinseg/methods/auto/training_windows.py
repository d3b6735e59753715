"""The windows of a labelled case that `auto` trains on. They are cached, which makes a Retrain
read only the cases that have changed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_skinseg.assist.boxes import Box
from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.resizing import Shape, shares
from napari_skinseg.methods.auto.windows import ZOOM, Role, Window, cut_window, skin_spectrum
from napari_skinseg.methods.contract import Arrays, Example, Fit
from napari_skinseg.methods.example_cache import cached
from napari_skinseg.methods.mask_summary import MaskSummary, summarise
from napari_skinseg.methods.networks.layout import LesionLayout, plan_lesions
from napari_skinseg.methods.options import NetworkOptions
from napari_skinseg.methods.scans import input_settings

MARGIN = 4 / 3
"""Stored windows are this much larger than the network's, which leaves room to vary the crops."""

SMALLEST_SEEN = 7
"""The width, in a window's pixels, of the smallest lesion that the network finds reliably."""

_SIDES = (96, 192)
_MOST_TILES = 8
_MOST_LESIONS = 4
_OTHER_TILES = 4


class WindowLayout(LesionLayout):
    """Windows have `side` pixels. If some training lesions are too small to show in the whole
    picture, it is also searched in square tiles, of which `tiles` span its mean side."""

    side: int
    tiles: int

    @property
    def stored_shape(self) -> Shape:
        side = round(self.side * MARGIN / 2) * 2
        return side, side

    def tile_side(self, image: Shape) -> float:
        return math.sqrt(image[0] * image[1]) / self.tiles


@dataclass(frozen=True, eq=False)
class LabelledWindows:
    """The first window shows the whole picture. `skin` is the picture's own skin."""

    windows: list[Window]
    labels: np.ndarray
    skin: np.ndarray


def plan_windows(
    examples: Sequence[Example], summaries: Sequence[MaskSummary], options: NetworkOptions
) -> WindowLayout:
    picture_side = float(np.median([math.sqrt(math.prod(each.shape)) for each in summaries]))
    wanted = options.size or np.clip(1.5 * picture_side, *_SIDES)
    side = 32 * max(2, round(wanted / 32))
    smallest = min((each.area_shares[-1] for each in summaries if each.lesions), default=1)
    width = side * math.sqrt(4 * smallest / math.pi)
    tiles = min(math.ceil(SMALLEST_SEEN / width), _MOST_TILES, math.ceil(picture_side / side))
    lesions = plan_lesions(examples, summaries, options)
    return WindowLayout(**dict(lesions), side=side, tiles=tiles if tiles > 1 else 0)


def training_windows(
    fit: Fit, example: Example, spec: ModelSpec, layout: WindowLayout
) -> LabelledWindows:
    hair = spec.options.get("remove_hair")
    settings = ("windows", input_settings(spec), hair, layout.side, layout.tiles)
    stored = cached(fit.cache, example, settings, partial(_cut, fit, example, spec, layout))
    parts = zip(
        stored["roles"], stored["pictures"], stored["spectra"], stored["likeness"], strict=True
    )
    windows = [Window(Role(role), *planes) for role, *planes in parts]
    return LabelledWindows(windows, stored["labels"], stored["skin"])


def count_windows(mask: MaskSummary, layout: WindowLayout, complete: bool) -> int:
    return len(list(_boxes(mask, layout, complete)))


def _cut(fit: Fit, example: Example, spec: ModelSpec, layout: WindowLayout) -> Arrays:
    scan, targets = fit.load(example, spec)
    shape = layout.stored_shape
    windows, labels = [], []
    for role, box in _boxes(summarise(fit, example), layout, example.complete):
        labels.append(box.sample(targets, shape) if example.complete else _strokes(targets, shape))
        lesion = labels[-1] == LESION if role == Role.CLOSE else None
        windows.append(cut_window(scan, box, shape, role, lesion))
    return {
        "roles": np.array([window.role for window in windows]),
        "pictures": np.array([window.picture for window in windows]),
        "spectra": np.array([window.spectra.clip(-6e4, 6e4) for window in windows], np.float16),
        "likeness": np.array([window.likeness for window in windows], np.float16),
        "labels": np.array(labels),
        "skin": skin_spectrum(scan),
    }


def _strokes(targets: np.ndarray, shape: Shape) -> np.ndarray:
    """A draft's whole picture, reduced so that even the thinnest stroke remains."""
    values = np.flatnonzero(np.bincount(targets.ravel(), minlength=2)[1:]) + 1
    if not len(values):
        return np.zeros(shape, np.uint8)
    coverage = shares(targets, values.tolist(), shape)
    return np.where(coverage.max(0) > 0, values[coverage.argmax(0)], 0).astype(np.uint8)


def _boxes(mask: MaskSummary, layout: WindowLayout, complete: bool) -> Iterator[tuple[Role, Box]]:
    yield Role.WHOLE, Box.whole(mask.shape)
    # The largest lesion, and then the smallest, which the whole picture shows worst.
    lesions = [*mask.lesions[:1], *mask.lesions[:0:-1]][:_MOST_LESIONS]
    for lesion in lesions:
        yield Role.CLOSE, lesion.window(ZOOM * 1.15, mask.shape)
    if layout.tiles and complete:
        random = np.random.default_rng(mask.areas.tolist())
        side = layout.tile_side(mask.shape) * MARGIN
        places = [
            lesion.corners.mean(0) + random.uniform(-0.2, 0.2, 2) * side for lesion in lesions
        ]
        places += list(random.uniform(0, mask.shape, (_OTHER_TILES, 2)))
        for row, column in places:
            yield Role.TILE, Box(int(row), int(column), 1, 1).resized(side, mask.shape)

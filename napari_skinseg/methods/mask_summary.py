"""The few facts about each training mask that a model is planned from."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_skinseg.assist.boxes import Box
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.preparation import select_bands
from napari_skinseg.imaging.regions import SPECK_SHARE, distance_to, filled
from napari_skinseg.imaging.resizing import Shape
from napari_skinseg.methods.contract import Arrays, Example, Fit
from napari_skinseg.methods.example_cache import cached
from napari_skinseg.methods.scans import selected_digest

_FEWEST_PIXELS = 30
# Further from the largest part than this share of the picture's side, a speck is a small lesion.
_SPECK_REACH = 0.1


@dataclass(frozen=True)
class MaskSummary:
    """The labels and the lesions in one mask.

    `values` are the labels on valid pixels. `lesions` and their `areas` are largest first
    and without specks. A mask of strokes has none.
    """

    shape: Shape
    has_data: bool
    values: set[int]
    lesions: list[Box]
    areas: np.ndarray
    has_holes: bool

    @property
    def area_shares(self) -> np.ndarray:
        return self.areas / (self.shape[0] * self.shape[1])


def summarise(fit: Fit, example: Example) -> MaskSummary:
    settings = ("summary", fit.preparation)
    found = cached(fit.cache, example, settings, lambda: _measure(fit, example))
    return MaskSummary(
        tuple(found["shape"].tolist()),
        bool(found["has_data"]),
        set(found["values"].tolist()),
        [Box(top, left, height, width) for left, top, width, height, _ in found["parts"].tolist()],
        found["parts"][:, 4],
        bool(found["has_holes"]),
    )


def _measure(fit: Fit, example: Example) -> Arrays:
    cube = example.open()
    digest = selected_digest(cube, select_bands(cube, fit.preparation), fit.cache)
    labels = example.training_targets()
    lesion = (labels == LESION) & example.complete
    counts = cv2.calcHist([digest.measured(labels)], [0], None, [256], [0, 256])
    return {
        "shape": np.array(labels.shape),
        "has_data": np.array(
            digest.valid_mask.any() and (digest.mean.any() or digest.scores.any())
        ),
        "values": np.flatnonzero(counts),
        "parts": _parts(lesion),
        "has_holes": np.array(np.count_nonzero(filled(lesion)) > 1.02 * np.count_nonzero(lesion)),
    }


def _parts(lesion: np.ndarray) -> np.ndarray:
    """(lesion, 5): the left, top, width, height and area of each."""
    _, numbers, parts, _ = cv2.connectedComponentsWithStats(lesion.view(np.uint8))
    order = 1 + np.argsort(-parts[1:, 4], kind="stable")
    parts = parts[order]
    if len(parts) < 2:
        return parts
    gaps = distance_to(numbers == order[0])[parts[:, 1], parts[:, 0]]
    beside = gaps < _SPECK_REACH * lesion.size**0.5
    is_speck = (parts[:, 4] < _FEWEST_PIXELS) | (beside & (parts[:, 4] < SPECK_SHARE * parts[0, 4]))
    is_speck[0] = False
    return parts[~is_speck]

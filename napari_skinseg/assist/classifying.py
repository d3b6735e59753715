"""Sorting every pixel into the classes that have strokes."""

from collections.abc import Mapping

import cv2
import numpy as np

from napari_skinseg.assist.features import Features, blur, disc
from napari_skinseg.assist.regions import edge_of, signed_distance, touching
from napari_skinseg.imaging.classes import BACKGROUND, LESION, SKIN

_SAMPLES = 600


def classify(features: Features, strokes: Mapping[int, np.ndarray]) -> np.ndarray:
    """Linear discriminants, learnt first from the strokes and then from the regions they give."""
    values, taught = np.array(list(strokes), np.uint8), dict(strokes)
    for _ in range(2):
        scores = _scores(features, list(taught.values()))
        labels = values[np.argmax(scores, 0)]
        for value, marks in strokes.items():
            core = cv2.erode((labels == value).view(np.uint8), disc(2)).view(bool)
            taught[value] = touching(core | marks, marks)
    if BACKGROUND in strokes and SKIN in strokes:
        # A backdrop lies around the body, so islands that merely share its colour are not backdrop.
        backdrop = labels == BACKGROUND
        solid = cv2.morphologyEx(backdrop.view(np.uint8), cv2.MORPH_OPEN, disc(2)).view(bool)
        body = ~touching(solid | strokes[BACKGROUND], strokes[BACKGROUND] | edge_of(labels.shape))
        labels[backdrop & body] = SKIN
        own = np.any([marks for value, marks in strokes.items() if value != BACKGROUND], 0)
        labels[body & ~touching(body, own) & _small(body)] = BACKGROUND
    return labels


def spread_from(
    features: Features, labels: np.ndarray, marks: np.ndarray, value: int
) -> np.ndarray | None:
    """The patch around wrongly labelled `marks` that looks more like them than like its class.
    None if the picture shows no such patch."""
    wrong = int(np.bincount(labels[marks]).argmax())
    rest = (labels == wrong) & (signed_distance(marks) < -3)
    if np.count_nonzero(rest) < 10:
        return None
    scores = _scores(features, [marks, rest])
    patch = touching(((scores[0] > scores[1]) & (labels == wrong)) | marks, marks)
    distinct = np.median((scores[0] - scores[1])[marks]) > 6
    contained = (
        np.count_nonzero(patch) < 0.4 * np.count_nonzero(labels == wrong) and value != LESION
    ) or not (patch & edge_of(patch.shape)).any()
    return patch if distinct and contained else None


def _small(mask: np.ndarray) -> np.ndarray:
    _, parts, facts, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return (facts[:, 4] < 0.01 * mask.size)[parts]


def _scores(features: Features, regions: list[np.ndarray]) -> list[np.ndarray]:
    pixels = features.values.reshape(-1, features.values.shape[2])
    samples = [pixels[at[:: 1 + len(at) // _SAMPLES]] for at in map(np.flatnonzero, regions)]
    centres = np.array([np.median(sample, 0) for sample in samples])
    residuals = np.concatenate(
        [sample - centre for sample, centre in zip(samples, centres, strict=True)]
    )
    spread = residuals.T @ residuals / len(residuals) + np.eye(pixels.shape[1], dtype=np.float32)
    weights = np.linalg.solve(spread, centres.T).T
    scores = weights @ pixels.T - 0.5 * (weights * centres).sum(1, keepdims=True)
    return [blur(score.reshape(features.shape), 1) for score in scores]

"""Classifying every pixel into the classes that have strokes."""

from collections.abc import Mapping

import cv2
import numpy as np

from napari_skinseg.assist.features import Features, blur, disc
from napari_skinseg.assist.regions import edge_of, signed_distance, touching
from napari_skinseg.imaging.classes import BACKGROUND, LESION, SKIN

_SAMPLES = 600


def classify(features: Features, strokes: Mapping[int, np.ndarray]) -> np.ndarray:
    """Label each pixel by linear discriminants, fitted to the strokes and then to their regions."""
    values = np.array(list(strokes), np.uint8)
    training_masks = dict(strokes)
    for _ in range(2):
        scores = _discriminant_scores(features, list(training_masks.values()))
        labels = values[np.argmax(scores, 0)]
        for value, marks in strokes.items():
            core = cv2.erode((labels == value).view(np.uint8), disc(2)).view(bool)
            training_masks[value] = touching(core | marks, marks)
    if BACKGROUND in strokes and SKIN in strokes:
        # Background lies around the body, so islands that merely share its colour are skin.
        background = labels == BACKGROUND
        solid = cv2.morphologyEx(background.view(np.uint8), cv2.MORPH_OPEN, disc(2)).view(bool)
        body = ~touching(solid | strokes[BACKGROUND], strokes[BACKGROUND] | edge_of(labels.shape))
        labels[background & body] = SKIN
        foreground_marks = np.any(
            [marks for value, marks in strokes.items() if value != BACKGROUND], 0
        )
        labels[body & ~touching(body, foreground_marks) & _small_components(body)] = BACKGROUND
    return labels


def grow_patch(
    features: Features, labels: np.ndarray, marks: np.ndarray, value: int
) -> np.ndarray | None:
    """The patch around wrongly labelled `marks` that looks more like them than like its class.
    None if the picture shows no such patch."""
    current_value = int(np.bincount(labels[marks]).argmax())
    rest = (labels == current_value) & (signed_distance(marks) < -3)
    if np.count_nonzero(rest) < 10:
        return None
    scores = _discriminant_scores(features, [marks, rest])
    patch = touching(((scores[0] > scores[1]) & (labels == current_value)) | marks, marks)
    distinct = np.median((scores[0] - scores[1])[marks]) > 6
    contained = (
        np.count_nonzero(patch) < 0.4 * np.count_nonzero(labels == current_value)
        and value != LESION
    ) or not (patch & edge_of(patch.shape)).any()
    return patch if distinct and contained else None


def _small_components(mask: np.ndarray) -> np.ndarray:
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return (stats[:, 4] < 0.01 * mask.size)[parts]


def _discriminant_scores(features: Features, regions: list[np.ndarray]) -> list[np.ndarray]:
    pixels = features.values.reshape(-1, features.values.shape[2])
    samples = [
        pixels[indices[:: 1 + len(indices) // _SAMPLES]] for indices in map(np.flatnonzero, regions)
    ]
    centres = np.array([np.median(sample, 0) for sample in samples])
    residuals = np.concatenate(
        [sample - centre for sample, centre in zip(samples, centres, strict=True)]
    )
    covariance = residuals.T @ residuals / len(residuals) + np.eye(
        pixels.shape[1], dtype=np.float32
    )
    weights = np.linalg.solve(covariance, centres.T).T
    scores = weights @ pixels.T - 0.5 * (weights * centres).sum(1, keepdims=True)
    return [blur(score.reshape(features.shape), 1) for score in scores]

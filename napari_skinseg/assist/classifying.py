"""Telling the classes other than lesion apart, by their strokes."""

from collections.abc import Mapping

import cv2
import numpy as np

from napari_skinseg.assist.boxes import Box, Patch
from napari_skinseg.assist.features import Features, blur, disc
from napari_skinseg.assist.marks import Marks
from napari_skinseg.assist.regions import distance_to, edge_of, parts_of, touching
from napari_skinseg.imaging.classes import BACKGROUND, LESION, SKIN
from napari_skinseg.imaging.resizing import Shape

_SAMPLES = 600


def label_surroundings(
    features: Features, marks: Marks, surrounding: int, shape: Shape
) -> np.ndarray:
    """Give every pixel one of the classes that have strokes. Lesions become `surrounding`."""
    whole = Box.whole(shape)
    strokes = {value: whole.mask_of(each, features.shape) for value, each in marks.strokes.items()}
    working_labels = _classify(features, strokes)
    working_labels[working_labels == LESION] = surrounding
    labels = np.full(shape, surrounding, np.uint8)
    for value in strokes.keys() - {surrounding, LESION}:
        _smooth(whole, working_labels == value).paint(labels, value)
    return labels


def relabel_around_strokes(features: Features, labels: np.ndarray, marks: Marks) -> None:
    """Where a stroke lies in another class, give it the patch around it. Lesions stay."""
    whole = Box.whole(labels.shape)
    for value, points in marks.strokes.items():
        if value == LESION:
            continue
        others = [each for other, each in marks.strokes.items() if other != value]
        opposed = whole.mask_of(np.concatenate([marks.inside, *others]), features.shape)
        working_labels = whole.sample(labels, features.shape)
        wrong = whole.mask_of(points, features.shape) & ~np.isin(working_labels, (value, LESION))
        for part in parts_of(wrong):
            current_value = int(np.bincount(working_labels[part]).argmax())
            if current_value != value:
                patch = _grow_patch(features, working_labels == current_value, part) & ~opposed
                working_labels[patch] = value
                # With the class's own pixels beside it, the patch joins them without a seam.
                beside = cv2.dilate(patch.view(np.uint8), disc(2)).view(bool)
                joined = _smooth(whole, beside & (working_labels == value))
                joined.paint(labels, value, over=current_value)


def _smooth(box: Box, mask: np.ndarray) -> Patch:
    return Patch(box, cv2.GaussianBlur(mask - np.float32(0.5), (3, 3), 0.7))


def _classify(features: Features, strokes: Mapping[int, np.ndarray]) -> np.ndarray:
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


def _grow_patch(features: Features, region: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The patch of `region` that looks more like the marks than like the rest of it.

    If the picture shows no such patch, it is just the marks' neighbourhood.
    """
    distance = distance_to(marks)
    neighbourhood = region & (distance < max(3, min(region.shape) / 40))
    rest = region & (distance > 3)
    if np.count_nonzero(rest) < 10:
        return neighbourhood
    scores = _discriminant_scores(features, [marks, rest])
    patch = touching(((scores[0] > scores[1]) & region) | marks, marks)
    distinct = np.median((scores[0] - scores[1])[marks]) > 6
    small = np.count_nonzero(patch) < 0.4 * np.count_nonzero(region)
    contained = small or not (patch & edge_of(patch.shape)).any()
    return patch if distinct and contained else neighbourhood


def _small_components(mask: np.ndarray) -> np.ndarray:
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return (stats[:, cv2.CC_STAT_AREA] < 0.01 * mask.size)[parts]


def _discriminant_scores(features: Features, regions: list[np.ndarray]) -> list[np.ndarray]:
    pixels = features.values.reshape(-1, features.values.shape[2])
    samples = [
        pixels[indices[:: 1 + len(indices) // _SAMPLES]] for indices in map(np.flatnonzero, regions)
    ]
    centres = np.array([np.median(sample, 0) for sample in samples])
    residuals = np.concatenate(
        [sample - centre for sample, centre in zip(samples, centres, strict=True)]
    )
    ridge = np.eye(pixels.shape[1], dtype=np.float32)
    covariance = residuals.T @ residuals / len(residuals) + ridge
    weights = np.linalg.solve(covariance, centres.T).T
    scores = weights @ pixels.T - 0.5 * (weights * centres).sum(1, keepdims=True)
    return [blur(score.reshape(features.shape), 1) for score in scores]

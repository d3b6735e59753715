"""Scoring a model on cases that it has not seen."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from napari_skinseg.experiments.results import CaseResult, FoldResult, LesionResult
from napari_skinseg.experiments.starter_model import StarterModel
from napari_skinseg.imaging.classes import BACKGROUND, LESION, NOT_LESION, SKIN
from napari_skinseg.imaging.prediction import NO_LESION, Prediction
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.imaging.resizing import resize, resize_labels, within
from napari_skinseg.methods.contract import Example
from napari_skinseg.methods.model import Model
from napari_skinseg.scoring import metrics
from napari_skinseg.scoring.doubt import doubt
from napari_skinseg.scoring.lesions import lesion_map, nearest_lesion


def score_model(
    model: Model | StarterModel,
    tests: Mapping[str, Example],
    classes: Mapping[int, str],
    ours: Mapping[int, int],
    cache: Path,
    patients: int,
    on_progress: ProgressCallback,
) -> FoldResult:
    """`ours` gives the study's value for each of the model's, which may be another study's."""
    results, seconds = [], 0.0
    table = np.arange(256, dtype=np.uint8)
    table[list(ours)] = list(ours.values())
    for case_id in counting(list(tests), "Scoring", on_progress):
        began = time.perf_counter()
        found = model.predict(tests[case_id].open(), cache)
        seconds += time.perf_counter() - began
        found = replace(found, labels=table[found.labels], values=tuple(ours.values()))
        targets = tests[case_id].targets()
        result = score_prediction(case_id, targets, found, classes)
        result.lesions = score_lesions(
            targets, found, [pixel for pixel, _ in tests[case_id].lesions]
        )
        results.append(result)
    return FoldResult(
        cases=results,
        training_patients=patients,
        parameters=model.card.parameters,
        steps=model.card.steps,
        training_seconds=model.card.seconds,
        prediction_seconds=seconds / len(tests),
    )


def score_prediction(
    case_id: str, targets: np.ndarray, prediction: Prediction, classes: Mapping[int, str]
) -> CaseResult:
    lumped = bool((targets == NOT_LESION).any())
    truth, predicted = metrics.scorable(targets, prediction.labels)
    scored, scores, counts = truth > 0, {}, {}
    for value, name in classes.items():
        if lumped and value == BACKGROUND:
            continue
        own = [
            each == value or (lumped and (each, value) == (BACKGROUND, SKIN))
            for each in prediction.values
        ]
        probability = resize(prediction.probabilities[own].sum(0), truth.shape).clip(0, 1)
        counts[value] = metrics.histograms(truth[scored] == value, probability[scored])
        scores[name] = metrics.class_scores(truth, predicted, value) | {
            "auc": metrics.auc(counts[value])
        }
    return CaseResult(
        case=case_id,
        scores=scores,
        confusion=metrics.confusion(truth, predicted, list(classes)).tolist(),
        counts=counts[LESION].tolist(),
        outline=_outline(prediction.labels == LESION),
        doubt=doubt(prediction.lesion_probability),
        lesion_type=prediction.lesion_type,
        types=prediction.types,
    )


def score_lesions(
    targets: np.ndarray, prediction: Prediction, anchors: Sequence[tuple[int, int] | None]
) -> list[LesionResult]:
    """Each true lesion against the predicted pixels that lie nearer to it than to another.

    Empty for the usual case, which shows one lesion and is scored as a whole.
    """
    numbers = lesion_map(targets, anchors)
    if numbers.max() < 2:
        return []
    zones, results = nearest_lesion(numbers), []
    for number in np.unique(numbers[numbers > 0]).tolist():
        own = zones == number
        dice = metrics.lesion_dice(targets * own, prediction.labels * own)
        types = [each.lesion_type for each in prediction.lesions if own[each.pixel]]
        lesion_type = next(iter(types), prediction.lesion_type)
        if prediction.lesion_type and not dice:
            lesion_type = NO_LESION
        results.append(LesionResult(number=number, dice=dice, lesion_type=lesion_type))
    return results


def _outline(lesion: np.ndarray) -> list[list[tuple[float, float]]]:
    small = resize_labels(lesion, within(lesion.shape, 100_000)).astype(np.uint8)
    contours = sorted(cv2.findContours(small, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)[
        -40:
    ]
    return [
        ((cv2.approxPolyDP(each, 0.8, True)[:, 0] + 0.5) / small.shape[::-1]).round(3).tolist()
        for each in contours
    ]

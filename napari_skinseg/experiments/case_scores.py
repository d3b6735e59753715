"""Scoring a model on cases that it has not seen."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from napari_skinseg.experiments.results import CaseResult, FoldResult
from napari_skinseg.imaging.classes import BACKGROUND, LESION, NOT_LESION, SKIN
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.imaging.resizing import resize, resize_labels, within
from napari_skinseg.methods.contract import Example
from napari_skinseg.methods.model import Model
from napari_skinseg.scoring import metrics
from napari_skinseg.scoring.doubt import doubt


def score_model(
    model: Model,
    tests: Mapping[str, Example],
    classes: Mapping[int, str],
    cache: Path,
    patients: int,
    on_progress: ProgressCallback,
) -> FoldResult:
    results, seconds = [], 0.0
    # A model from another study may number its added classes differently.
    by_name = {name.casefold(): value for value, name in classes.items()}
    ours = {value: by_name.get(name.casefold(), SKIN) for value, name in model.card.classes.items()}
    table = np.arange(256, dtype=np.uint8)
    table[list(ours)] = list(ours.values())
    for case_id in counting(list(tests), "Scoring", on_progress):
        began = time.perf_counter()
        found = model.predict(tests[case_id].open(), cache)
        seconds += time.perf_counter() - began
        found = replace(found, labels=table[found.labels], values=tuple(ours.values()))
        results.append(score_prediction(case_id, tests[case_id].targets(), found, classes))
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


def _outline(lesion: np.ndarray) -> list[list[tuple[float, float]]]:
    small = resize_labels(lesion, within(lesion.shape, 100_000)).astype(np.uint8)
    contours = sorted(cv2.findContours(small, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)[
        -40:
    ]
    return [
        ((cv2.approxPolyDP(each, 0.8, True)[:, 0] + 0.5) / small.shape[::-1]).round(3).tolist()
        for each in contours
    ]

"""Scoring a model on cases that it has not seen."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from napari_skinseg.evaluation.descriptions import describe_model
from napari_skinseg.evaluation.fold_results import CaseResult, FoldResult, LesionResult
from napari_skinseg.imaging.classes import BACKGROUND, LESION, NOT_LESION, SKIN
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.imaging.resizing import resize, resize_labels, within
from napari_skinseg.methods.contract import Example
from napari_skinseg.methods.model import Model
from napari_skinseg.scoring import metrics
from napari_skinseg.scoring.lesions import count_false_lesions, lesion_map, nearest_lesion
from napari_skinseg.study.folder import Study
from napari_skinseg.training.held_out import predict_cases, score_parts
from napari_skinseg.training.starter_model import StarterModel

_OUTLINE_PIXELS = 100_000
_MOST_CONTOURS = 40


def score_model(
    model: Model | StarterModel,
    study: Study,
    tests: Mapping[str, Example],
    patients: int,
    on_progress: ProgressCallback,
) -> FoldResult:
    """Every metric of every case. `patients` is how many the model trained on."""
    results = []
    total_seconds = 0.0
    predictions = predict_cases(model, study, tests, on_progress, with_type=True)
    for key, found, valid_mask, seconds in predictions:
        targets = tests[key].targets()
        result = score_prediction(
            key, targets, valid_mask, found, study.flat_classes, study.case(key).pixel_mm
        )
        anchors = [pixel for pixel, _ in tests[key].lesions]
        result.lesions = score_lesions(targets, found, anchors, valid_mask)
        if isinstance(model, Model) and study.parts:
            parts = score_parts(tests[key], found, valid_mask, study.case(key).pixel_mm)
            result.add_parts({name: parts[at] for at, name in study.parts.items() if at in parts})
        results.append(result)
        total_seconds += seconds
    return FoldResult(
        cases=results,
        training_patients=patients,
        parameters=model.card.parameters,
        steps=model.card.steps,
        training_seconds=model.card.seconds,
        prediction_seconds=total_seconds / len(tests),
        description=describe_model(model),
    )


def score_prediction(
    case_id: str,
    targets: np.ndarray,
    valid_mask: np.ndarray,
    prediction: Prediction,
    classes: Mapping[int, str],
    pixel_mm: float | None,
) -> CaseResult:
    # A mask that only outlines the lesion does not tell skin from background.
    outline_only = bool((targets == NOT_LESION).any())
    truth, predicted = metrics.scorable(targets * valid_mask, prediction.labels)
    scored = truth > 0
    scores = {}
    for value, name in classes.items():
        if outline_only and value == BACKGROUND:
            continue
        values = [SKIN, BACKGROUND] if outline_only and value == SKIN else [value]
        planes = prediction.probabilities[np.isin(prediction.values, values)]
        probability = resize(planes.sum(0), truth.shape).clip(0, 1)
        scores[name] = metrics.class_scores(truth, predicted, value, pixel_mm)
        scores[name]["auc"] = metrics.auc(truth[scored] == value, probability[scored])
    return CaseResult(
        case=case_id,
        scores=scores,
        confusion=metrics.confusion(truth, predicted, list(classes)).tolist(),
        lesion_pixels=np.count_nonzero(targets == LESION),
        false_lesions=count_false_lesions(targets, prediction.labels),
        tolerance_mm=pixel_mm and max(pixel_mm, metrics.TOLERANCE_MM),
        outline=_outline(prediction.labels == LESION),
        lesion_type=prediction.lesion_type,
        types=prediction.types,
    )


def score_lesions(
    targets: np.ndarray,
    prediction: Prediction,
    anchors: Sequence[tuple[int, int] | None],
    valid_mask: np.ndarray | bool = True,
) -> list[LesionResult]:
    """Each true lesion against the predicted pixels that lie nearer to it than to another.

    Empty for the usual case, which shows one lesion and is scored as a whole.
    """
    numbers = lesion_map(targets, anchors)
    if numbers.max() < 2:
        return []
    zones = nearest_lesion(numbers)
    results = []
    for number in np.unique(numbers[numbers > 0]).tolist():
        own = zones == number
        dice = metrics.lesion_dice(targets * (own & valid_mask), prediction.labels * own)
        typed = next((each for each in prediction.lesions if own[each.pixel]), prediction)
        results.append(
            LesionResult(number=number, dice=dice, lesion_type=typed.lesion_type, types=typed.types)
        )
    return results


def _outline(lesion: np.ndarray) -> list[list[tuple[float, float]]]:
    """The longest contours, simplified, as (x, y) shares of the picture."""
    small = resize_labels(lesion, within(lesion.shape, _OUTLINE_PIXELS)).astype(np.uint8)
    contours, _ = cv2.findContours(small, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    longest = sorted(contours, key=len)[-_MOST_CONTOURS:]
    return [
        ((cv2.approxPolyDP(each, 0.8, True)[:, 0] + 0.5) / small.shape[::-1]).round(3).tolist()
        for each in longest
    ]

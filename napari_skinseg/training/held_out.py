"""A study's held-out patients, and what a model makes of cases that it has not seen."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Protocol

import numpy as np

from napari_skinseg.formats.model_cards import ModelCard, SeenCases
from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest_cache import valid_pixels
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.methods.contract import Example
from napari_skinseg.scoring.intervals import mean_over_patients
from napari_skinseg.scoring.metrics import lesion_dice, region_scores, scorable
from napari_skinseg.study import versions
from napari_skinseg.study.folder import Study
from napari_skinseg.study.patients import roles_of
from napari_skinseg.study.predictions import in_study_values
from napari_skinseg.study.reserving import RARE, reserve_unlabelled
from napari_skinseg.study.splits import FEWEST_TO_HOLD_OUT, hold_out
from napari_skinseg.training.starter_model import seen_by_starter


class Predicting(Protocol):
    """A trained model, or the starter."""

    @property
    def card(self) -> ModelCard: ...

    def predict(self, cube: Cube, cache: Path | None, with_type: bool) -> Prediction: ...


def held_out(study: Study, examples: Mapping[str, Example]) -> set[str]:
    """Top up and store the study's held-out cases."""
    current = versions.model_cards(study).get(study.manifest.current_model or 0)
    candidates = _candidates(study, examples)
    with study.editing() as manifest:
        roles = roles_of(manifest, current or SeenCases())
        manifest.held_out = hold_out(study.known_cases, roles, candidates, manifest.held_out)
    return reserve_unlabelled(study)


def _candidates(study: Study, examples: Mapping[str, Example]) -> set[str]:
    """The cases that may be held out: approved ones that no model drew.

    A study's only lesions stay in training. If enough other cases remain, so do rare diagnoses and
    the images that the starter trained on.
    """
    counts = Counter(name for example in examples.values() for name in example.diagnoses)
    fair = {key for key, each in examples.items() if each.complete and each.drawn_by != "model"}
    with_lesion = (key for key, each in examples.items() if (each.targets() == LESION).any())
    if len(first := set(islice(with_lesion, RARE + 1))) <= RARE:
        fair -= first
    common = {
        key
        for key in fair
        if all(name is None or counts[name] > RARE for name in examples[key].diagnoses)
    }
    for choice in (common - seen_by_starter(study), common):
        if len({examples[key].patient for key in choice}) >= FEWEST_TO_HOLD_OUT:
            return choice
    return fair


def predict_cases(
    model: Predicting,
    study: Study,
    tests: Mapping[str, Example],
    on_progress: ProgressCallback,
    with_type: bool,
) -> Iterator[tuple[str, Prediction, np.ndarray, float]]:
    """Each case's id, prediction in the study's label values, valid pixels and seconds taken."""
    for key in counting(list(tests), "Scoring", on_progress):
        began = time.perf_counter()
        cube = tests[key].open()
        found = model.predict(cube, study.digest_folder, with_type)
        seconds = time.perf_counter() - began
        found = in_study_values(study, model.card, found, SKIN)
        yield key, found, valid_pixels(cube, study.digest_folder), seconds


def score_cases(
    model: Predicting, study: Study, tests: Mapping[str, Example], on_progress: ProgressCallback
) -> dict[str, float]:
    """Each case's lesion Dice. A case with no lesion scores 1 if none is predicted, else 0."""
    return {
        key: lesion_dice(tests[key].targets() * valid_mask, found.labels)
        for key, found, valid_mask, _ in predict_cases(
            model, study, tests, on_progress, with_type=False
        )
    }


def score_parts(
    example: Example, found: Prediction, valid_mask: np.ndarray, pixel_mm: float | None = None
) -> dict[int, dict[str, float]]:
    """The metrics of each part that was looked for in a case.

    Where the case has none, its sensitivity is NaN, and its Dice is 1 unless one was predicted.
    """
    if not (parts := example.parts()):
        return {}
    scored = scorable(example.targets() * valid_mask, found.labels)[0] > 0
    predicted = np.zeros_like(found.labels) if found.parts is None else found.parts
    return {
        value: region_scores(pixels, predicted == value, scored, pixel_mm)
        for value, pixels in parts.items()
    }


def mean_score(scores: Mapping[str, float], examples: Mapping[str, Example]) -> float:
    """The mean of scores by case id, in which every patient weighs the same."""
    return mean_over_patients(list(scores.values()), [examples[key].patient for key in scores])

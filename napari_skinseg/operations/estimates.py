"""Rough times for long operations on a laptop, to tell the user before one starts."""

import math
from collections.abc import Callable
from typing import Any

from napari_skinseg.evaluation.specs import BandCurveSpec, EvaluationSpec
from napari_skinseg.methods.registry import find_method
from napari_skinseg.study.folder import Study
from napari_skinseg.training.specs import FitSpec

# Seconds, as measured on two cores. Cubes are counted in billions of values.
_START_SECONDS = 10
_CASE_SECONDS = 0.03
_EXPORT_SECONDS = 1.5
_WRITE_SECONDS = 6
_PACK_SECONDS = 4.2


def duration(seconds: Callable[[Study, Any, int], float]) -> Callable[[Study, Any, int], str]:
    return lambda *request: f"This takes {in_words(seconds(*request))}."


def fit_seconds(study: Study, spec: FitSpec, cases: int, method: str | None = None) -> float:
    from napari_skinseg.training.examples import budget_for

    options = find_method(method or spec.recipe(study.manifest.recipe).method).options()
    budget = budget_for(spec, options, cases)
    pace = options.usual_length(cases, False).step_seconds
    return _START_SECONDS + min(budget.seconds or math.inf, pace * (budget.steps or math.inf))


def evaluation_seconds(study: Study, spec: EvaluationSpec, cases: int) -> float:
    has_bands = any(case.recording.scale != "photograph" for case in study.cases)
    seconds = [fit_seconds(study, spec, cases, method) for method in spec.methods]
    repeats_of_first = 1 if spec.rgb and has_bands else 0
    if spec.learning_curve:
        repeats_of_first += 2
    return spec.folds * (sum(seconds) + repeats_of_first * sum(seconds[:1]))


def curve_seconds(study: Study, spec: BandCurveSpec, cases: int) -> float:
    """Each number of bands is trained in each fold, and so are RGB and all bands."""
    return spec.folds * (len(set(spec.counts)) + 2) * fit_seconds(study, spec, cases)


def export_seconds(study: Study, spec: Any, cases: int) -> float:
    writing = _WRITE_SECONDS * (spec.cubes + spec.nnunet)
    return _CASE_SECONDS * len(study.cases) + _billions(study) * (_EXPORT_SECONDS + writing)


def pack_seconds(study: Study, spec: Any, cases: int) -> float:
    return _CASE_SECONDS * len(study.cases) + _billions(study) * _PACK_SECONDS


def in_words(seconds: float) -> str:
    if seconds < 10:
        return "a few seconds"
    if seconds < 50:
        return f"about {round(seconds, -1):.0f} seconds"
    if seconds < 90:
        return "about a minute"
    if seconds < 6000:
        return f"about {seconds / 60:.0f} minutes"
    return f"about {seconds / 3600:.1f} hours"


def _billions(study: Study) -> float:
    return sum(math.prod(case.recording.shape) for case in study.cases) / 1e9

"""Tuning and cross-validating methods, and reporting their scores."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from napari_skinseg.errors import Remedy
from napari_skinseg.evaluation.specs import (
    REASONS,
    ClusterSpec,
    EvaluationSpec,
    ReportSpec,
    TuningSpec,
)
from napari_skinseg.formats.spec import Spec
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.operations.estimates import duration, evaluation_seconds
from napari_skinseg.operations.modelling import check_settings, method_choices
from napari_skinseg.operations.operation import Change, Choices, Outcome, Runner, operation
from napari_skinseg.study.folder import Study

_TRAINING_OPTIONS = ("methods", "folds", "minutes", "steps", "learning_curve", "options")


def run_fits[Result](
    experiment: Callable[..., Result], study: Study, spec: ClusterSpec, on_progress: Any
) -> tuple[Result, str]:
    """Run an experiment on the spec's cluster, if any. Also gives what to say of the device."""
    from napari_skinseg.methods.devices import device_notice
    from napari_skinseg.training.cluster import executor_at

    with executor_at(spec.scheduler) as executor:
        result = experiment(study, spec, executor, on_progress)
    return result, f"\n{device_notice()}".rstrip()


@operation(TuningSpec, "Tuning", runner=Runner.JOB, check=check_settings, choices=method_choices)
def tune(study: Study, spec: TuningSpec, on_progress: ProgressCallback) -> Outcome:
    """Search a method's settings. Running it again continues the search."""
    from napari_skinseg.evaluation.tuning import tune

    tuned, notice = run_fits(tune, study, spec, on_progress)
    train = Remedy(
        "Train on these settings",
        "options",
        value=spec.options | tuned.settings,
        operation="train",
        alongside={"method": tuned.method},
        flag="set",
    )
    return Outcome(tuned.message + notice, (train,), summary=asdict(tuned), change=Change.STUDY)


@operation(
    EvaluationSpec,
    "Cross-validation",
    runner=Runner.JOB,
    reveals="the scores",
    choices=method_choices,
    forecast=duration(evaluation_seconds),
    has_json=True,
)
def evaluate(study: Study, spec: EvaluationSpec, on_progress: ProgressCallback) -> Outcome:
    """Score methods on patients that they did not train on. An interrupted run resumes.

    The bands, and the settings of the study's method, are those of the study's recipe.
    """
    from napari_skinseg.evaluation.cross_validation import evaluate

    evaluation, notice = run_fits(evaluate, study, spec, on_progress)
    notes = []
    if spec.model and (unused := [each for each in _TRAINING_OPTIONS if each in spec.stated()]):
        notes.append(f"A stored model is not trained, so these were not used: {', '.join(unused)}.")
    return Outcome(
        evaluation.message() + notice,
        notes=tuple(notes),
        summary=evaluation.summary(),
        change=Change.STUDY,
    )


class EvaluationListSpec(Spec):
    pass


@operation(EvaluationListSpec, "Evaluations", reveals="the scores")
def evaluations(study: Study, spec: EvaluationListSpec, _: ProgressCallback) -> Outcome:
    """List the stored evaluations, with the numbers that report takes."""
    from napari_skinseg.evaluation.stored_evaluations import evaluation_titles, main_evaluation

    main = main_evaluation(study)
    rows = [
        [number, title, "reported by default" if number == main else ""]
        for number, title in evaluation_titles(study).items()
    ]
    return Outcome("" if rows else "The study has not been evaluated yet.", listing=rows)


def _report_choices(study: Study) -> dict[str, Choices]:
    from napari_skinseg.evaluation import stored_evaluations as stored
    from napari_skinseg.evaluation.band_results import BandCurve

    if (main := stored.main_evaluation(study)) is None and BandCurve.latest(study) is None:
        stored.read_evaluation(study)  # Refuses, as there is nothing to report.
    titles = reversed(stored.evaluation_titles(study).items())
    columns = sorted({name for case in study.cases for name in case.columns})
    if any(case.excluded for case in study.cases):
        columns.append(REASONS)
    return {
        "evaluation": Choices({number: f"{number}: {title}" for number, title in titles}, main),
        "by": Choices({name: name for name in columns}),
    }


@operation(
    ReportSpec,
    "Reporting",
    runner=Runner.JOB,
    reveals="the diagnoses and the others' masks, which a report would show",
    choices=_report_choices,
    is_read_only=True,
)
def report(study: Study, spec: ReportSpec, on_progress: ProgressCallback) -> Outcome:
    """Write an evaluation as one web page for a paper, with each table and figure as a file.

    Of the case table it shows the diagnosis and the chosen columns, with rare values pooled.
    """
    from napari_skinseg.reporting.page import report

    page: Path = report(study, watch=on_progress, **dict(spec))
    return Outcome(path=str(page))

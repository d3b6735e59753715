"""Running the experiment that a spec asks for.

Each experiment is imported only when it runs, so that a job shows that it lives before torch loads.
"""

from dataclasses import asdict
from typing import Any

from napari_skinseg.errors import SkinsegError
from napari_skinseg.evaluation import specs
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.jobs.cluster import executor_at
from napari_skinseg.jobs.specs import Spec
from napari_skinseg.spectra.specs import BandChoiceSpec
from napari_skinseg.study.folder import Study
from napari_skinseg.training.specs import PredictionSpec, TrainingSpec

Outcome = tuple[str, dict[str, Any]]
"""A job's message and result."""


def run_experiment(study: Study, spec: Spec, on_progress: ProgressCallback) -> Outcome:
    match spec:
        case TrainingSpec():
            from napari_skinseg.training.retrain import train

            trained = train(study, spec, on_progress)
            return trained.message, asdict(trained)
        case PredictionSpec():
            return _predict(study, spec, on_progress)
        case specs.ReportSpec():
            from napari_skinseg.reporting.page import report

            page = report(
                study,
                spec.out,
                spec.by,
                spec.identified,
                on_progress,
                pictures=spec.pictures,
                evaluation=spec.evaluation,
            )
            return f"The report is {page}", {"path": str(page)}
        case BandChoiceSpec():
            from napari_skinseg.spectra.band_choice import choose_bands

            choice = choose_bands(study, spec.count, spec.width, on_progress)
            return choice.message(), choice.summary()
        case specs.RelianceSpec():
            from napari_skinseg.evaluation.reliance import band_reliance

            reliance = band_reliance(study, spec.ranges, on_progress)
            return reliance.message(), reliance.summary()
        case _:
            return _run_fits(study, spec, on_progress)


def _predict(study: Study, spec: PredictionSpec, on_progress: ProgressCallback) -> Outcome:
    from napari_skinseg.training.prediction import predict

    found = predict(study, spec.images, spec.out, watch=on_progress)
    if not found.masks:
        raise SkinsegError(" ".join(found.problems))
    sentences = [f"The outlines of {pluralise(len(found.masks), 'picture')} are in {spec.out}"]
    sentences += [f"Left out: {problem}" for problem in found.problems]
    return " ".join(sentences), {"path": spec.out, "masks": list(map(str, found.masks))}


def _run_fits(
    study: Study,
    spec: specs.EvaluationSpec | specs.BandCurveSpec | specs.TuningSpec,
    on_progress: ProgressCallback,
) -> Outcome:
    """The experiments of many fits, which a cluster can share."""
    from napari_skinseg.evaluation.cross_validation import band_curve, evaluate
    from napari_skinseg.evaluation.tuning import tune
    from napari_skinseg.methods.devices import device_notice

    with executor_at(spec.scheduler) as executor:
        if isinstance(spec, specs.EvaluationSpec):
            evaluation = evaluate(study, spec, executor, on_progress)
            message, result = evaluation.message(), evaluation.summary()
        elif isinstance(spec, specs.BandCurveSpec):
            curve = band_curve(study, spec, executor, on_progress)
            message, result = curve.message(), curve.summary()
        else:
            tuned = tune(study, spec, executor, on_progress)
            message, result = tuned.message, asdict(tuned)
    return f"{message}\n{device_notice()}".rstrip(), result

"""Training a model, applying it, and choosing among its versions."""

from dataclasses import asdict
from pathlib import Path

from napari_skinseg.errors import Problem, SkinsegError
from napari_skinseg.formats.spec import Spec, option
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.methods.registry import METHODS, find_method
from napari_skinseg.operations.estimates import duration, fit_seconds
from napari_skinseg.operations.operation import Change, Choices, Outcome, Runner, operation
from napari_skinseg.study.folder import Study
from napari_skinseg.training.specs import FitSpec, TrainingSpec


def method_title(name: str) -> str:
    """The title with the name, which is what messages, reports and the manual use."""
    return f"{METHODS[name].title} ({name})" if name in METHODS else name


def method_choices(study: Study) -> dict[str, Choices]:
    methods = Choices({name: method_title(name) for name in METHODS}, study.manifest.recipe.method)
    return {"method": methods, "methods": methods}


def check_settings(study: Study, spec: FitSpec) -> None:
    recipe = spec.recipe(study.manifest.recipe)
    find_method(recipe.method).options(recipe.options)


def require_model(study: Study, *_: Spec) -> dict[str, Choices]:
    from napari_skinseg.study.versions import current_version

    current_version(study)
    return {}


@operation(
    TrainingSpec,
    "Training",
    runner=Runner.JOB,
    check=check_settings,
    choices=method_choices,
    forecast=duration(fit_seconds),
)
def train(study: Study, spec: TrainingSpec, on_progress: ProgressCallback) -> Outcome:
    """Train a new model version."""
    from napari_skinseg.training.retrain import train

    trained = train(study, spec, on_progress)
    change = Change.MODEL if trained.current else Change.STUDY
    return Outcome(trained.message, summary=asdict(trained), change=change)


class PredictionSpec(Spec):
    images: tuple[Path, ...]
    out: Path = option(..., "The folder to write to.", folder="Choose a folder for the masks")


@operation(
    PredictionSpec,
    "Outlining",
    runner=Runner.JOB,
    reveals="the model",
    check=require_model,
    has_command=False,
)
def predict(study: Study, spec: PredictionSpec, on_progress: ProgressCallback) -> Outcome:
    """Outline pictures with the current model, without adding them to the study."""
    from napari_skinseg.training.prediction import predict

    found = predict(study, spec.images, spec.out, watch=on_progress)
    if not found.masks:
        raise SkinsegError(" ".join(found.problems))
    return Outcome(
        f"The outlines of {pluralise(len(found.masks), 'picture')} are in {spec.out}",
        left_out=tuple(map(Problem, found.problems)),
        summary=list(map(str, found.masks)),
        path=str(spec.out),
    )


class ModelVersionSpec(Spec):
    restore: int | None = option(None, "Make this version current.", "VERSION")
    import_from: Path | None = option(
        None, "Add a colleague's model as a new version.", "DIR", flag="import", form="absent"
    )
    export_to: Path | None = option(
        None, "Copy the current model to a new folder.", "DIR", flag="export", form="absent"
    )
    version: int | None = option(
        None, "Export this version, and not the current one.", "VERSION", form="absent"
    )


def _version_choices(study: Study) -> dict[str, Choices]:
    from napari_skinseg.study.versions import model_versions

    return {"restore": Choices({each: f"v{each}" for each in reversed(model_versions(study))})}


@operation(ModelVersionSpec, "Model versions", choices=_version_choices)
def model(study: Study, spec: ModelVersionSpec, _: ProgressCallback) -> Outcome:
    """Restore, import or export a model version."""
    from napari_skinseg.study import versions

    before = study.manifest.current_model
    sentences = []
    if spec.import_from:
        sentences.append(f"Imported as v{versions.import_model(study, spec.import_from)}.")
    if spec.restore is not None:
        versions.make_current(study, spec.restore)
    version = spec.version or versions.current_version(study)
    if current := study.manifest.current_model:
        sentences.append(f"Model v{current} is current.")
    if spec.export_to:
        versions.export_model(study, version, spec.export_to)
        sentences.append(f"A copy of v{version} is in {spec.export_to}")
    change = Change.STUDY if current == before else Change.MODEL
    return Outcome(" ".join(sentences), path=str(spec.export_to or ""), change=change)

"""Asking for a Retrain or a prediction, and telling the user how long it takes."""

from collections.abc import Sequence
from pathlib import Path

from napari_skinseg.errors import SkinsegError
from napari_skinseg.methods.registry import find_method
from napari_skinseg.study import tidying, versions
from napari_skinseg.study.folder import Study
from napari_skinseg.training.specs import PredictionSpec, TrainingSpec
from napari_skinseg.workbench import estimates
from napari_skinseg.workbench.bench import Workbench


def retrain(bench: Workbench, spec: TrainingSpec) -> None:
    session = bench.require_study()
    recipe = spec.recipe(session.study.manifest.recipe)
    find_method(recipe.method).options(recipe.options)  # Refuses a wrong setting at once.
    session.start(spec)
    cases = session.cases.tally["labelled"]
    length = estimates.in_words(estimates.fit_seconds(spec, cases, recipe.method))
    bench.say(f"Training has started, and takes {length}. Keep labelling meanwhile.")


def leave_out_and_retrain(bench: Workbench, spec: TrainingSpec) -> None:
    """Exclude the cases that the last Retrain refused, and then retrain."""
    session = bench.require_study()
    ids = session.modelling.unusable_cases

    def exclude(study: Study) -> None:
        tidying.edit_cases(study, ids, excluded="It cannot be trained on")

    def retrain_once() -> None:
        if session.modelling.asked_job is None:
            retrain(bench, spec)

    if ids:
        session.change(exclude, ids, retrain_once)


def predict(bench: Workbench, images: Sequence[Path], out: Path) -> None:
    """Outline pictures with the current model, without adding them to the study."""
    session = bench.require_study()
    session.refuse_if_blind("the model")
    versions.current_version(session.study)  # Refuses if there is no model.
    session.start(PredictionSpec(images=tuple(map(str, images)), out=str(out)))
    bench.say("Outlining has started. It takes about ten seconds, and a second a cube.")


def predict_shown(bench: Workbench) -> None:
    if bench.cube is None or bench.case is not None:
        raise SkinsegError("Open a picture that is not in the study first, or drop one here.")
    out = bench.require_study().study.inside("cache", "outlined")
    predict(bench, [bench.cube.cube.path], out)

"""Cross-validation by patient from a cold start, and scoring a stored model on a study."""

from concurrent.futures import Executor
from pathlib import Path

from napari_skinseg.errors import SkinsegError
from napari_skinseg.evaluation.band_results import BandCurve
from napari_skinseg.evaluation.case_scores import score_model
from napari_skinseg.evaluation.fold_results import MethodResult
from napari_skinseg.evaluation.fold_running import FoldRunner, colour_row, holds_photographs
from napari_skinseg.evaluation.results import Evaluation
from napari_skinseg.evaluation.specs import BandCurveSpec, EvaluationSpec
from napari_skinseg.evaluation.stored_evaluations import store_evaluation
from napari_skinseg.imaging.progress import ProgressCallback, ignore_progress
from napari_skinseg.methods.model import Model
from napari_skinseg.methods.registry import changed_settings, find_method
from napari_skinseg.spectra.band_choice import BandChooser
from napari_skinseg.study.choices import chosen_on
from napari_skinseg.study.duplicates import linked_manifest
from napari_skinseg.study.folder import Study, StudyLike, as_study, is_study
from napari_skinseg.study.patients import roles_of, with_links
from napari_skinseg.training.examples import preparation_for
from napari_skinseg.training.prediction import locate_model
from napari_skinseg.training.specs import FitSpec
from napari_skinseg.training.starter_model import cases_behind, is_starter, starter_for

_FEWEST_FOR_SNV = 3


def evaluate(
    study: StudyLike,
    spec: EvaluationSpec | None = None,
    executor: Executor | None = None,
    watch: ProgressCallback = ignore_progress,
) -> Evaluation:
    """Cross-validate methods by patient, or score a stored model on patients it has not seen.

    Each finished fold is stored, so running it again takes up where it stopped. The result is
    added to the study's evaluations, of which `report` writes one up.

    Parameters
    ----------
    study
        The study whose approved masks are scored.
    spec
        The methods, the folds and the length of each fit. By default, five folds of the study's
        recipe.
    executor
        Runs the folds in parallel, such as Dask's `client.get_executor()`.
    watch
        A function that is given each `Progress`.

    Returns
    -------
    Evaluation
        The scores of each method on each case.

    Examples
    --------
    >>> spec = skinseg.EvaluationSpec(methods=("svm",), folds=2, steps=1, rgb=False)
    >>> evaluation = skinseg.evaluate(skinseg.Study("study"), spec)
    >>> evaluation.summary()["cases_with_class"]["lesion"]
    10
    """
    study = as_study(study)
    spec = spec or EvaluationSpec()
    if spec.model and spec.bands:
        raise SkinsegError(
            "A stored model keeps the bands that it was trained on. Choose no others."
        )
    with study.exclusively("cross-validation"):
        runner = FoldRunner(study, spec, executor, watch)
        if spec.model:
            evaluation = _score_stored(study, runner, Path(spec.model), watch)
        else:
            rows = _rows(study, spec)
            folds = runner.folds(spec.folds, rows)
            evaluation = runner.run(folds, rows, with_baseline=spec.baseline)
            if tests := runner.scorable(runner.tests, rows):
                whole = [row for row in rows if row.share == 1]
                evaluation.test = runner.run([tests], whole, None, spec.baseline)
        store_evaluation(study, evaluation)
    return evaluation


def band_curve(
    study: StudyLike,
    spec: BandCurveSpec | None = None,
    executor: Executor | None = None,
    watch: ProgressCallback = ignore_progress,
) -> BandCurve:
    """Cross-validate a method on a few bands, on RGB and on all bands, to find the cheapest camera.

    Each fold chooses its bands from its own training patients. The test set takes no part. Each
    finished fold is stored, and so is the curve, which `report` then includes.

    Parameters
    ----------
    study
        A study of cubes.
    spec
        The numbers of bands, their width, the method, the folds and the length of each fit.
    executor
        Runs the folds in parallel, such as Dask's `client.get_executor()`.
    watch
        A function that is given each `Progress`.

    Returns
    -------
    BandCurve
        Lesion Dice for each number of bands, and what can be claimed from it.

    Examples
    --------
    >>> spec = skinseg.BandCurveSpec(counts=(2,), method="svm", folds=2, steps=1)
    >>> skinseg.band_curve(skinseg.Study("study"), spec).table()["name"].tolist()
    ['2 bands', 'RGB', 'All bands']
    """
    study = as_study(study)
    spec = spec or BandCurveSpec()
    if spec.bands:
        raise SkinsegError("Each fold chooses its own bands. To score stated ones, use evaluate.")
    with study.exclusively("cross-validation"):
        runner = FoldRunner(study, spec, executor, watch)
        width = spec.band_width
        whole_cube = spec.model_copy(
            update={"options": spec.options | {"lesion_types": False}, "band_width": None}
        )
        (all_bands,) = _method_rows(study, whole_cube, ())
        folds = runner.folds(spec.folds, [all_bands])
        chooser = BandChooser(study, runner.masks, runner.examples, width, watch)
        usual = all_bands.preparation.updated(bands=(), width=None)
        all_bands.preparation = usual
        all_bands.chosen_on = chosen_on(study, all_bands.method, all_bands.changed, ())
        rows = [all_bands, colour_row(all_bands)]
        for count in sorted(set(spec.counts)):
            few = usual.updated(width=width, snv=usual.snv and count >= _FEWEST_FOR_SNV)
            rows.append(all_bands.model_copy(update={"band_count": count, "preparation": few}))
        curve = BandCurve(evaluation=runner.run(folds, rows, chooser))
        curve.store(study)
    return curve


def _rows(study: Study, spec: EvaluationSpec) -> list[MethodResult]:
    rows = _method_rows(study, spec, spec.methods if "methods" in spec.model_fields_set else ())
    first = rows[0]
    if spec.rgb and not holds_photographs(study):
        rows.append(colour_row(first))
    for share in (0.25, 0.5) if spec.learning_curve else ():
        options = first.options | {"lesion_types": False}
        rows.append(first.model_copy(update={"options": options, "share": share}))
    return rows


def _method_rows(study: Study, spec: FitSpec, names: tuple[str, ...]) -> list[MethodResult]:
    """A row for each method, else for the recipe's. A setting that none of them has is refused."""
    stored = study.manifest.recipe
    names = names or (spec.recipe(stored).method,)
    methods = list({method.name: method for method in map(find_method, names)}.values())
    known = {name for method in methods for name in method.options_type.model_fields}
    rows = []
    for method in methods:
        own = {
            name: value
            for name, value in spec.options.items()
            if name in method.options_type.model_fields or name not in known
        }
        recipe = spec.recipe(stored, method=method.name, options=own)
        options = method.options(recipe.options)
        method.require_weights(options)  # At once, and not an hour into the run.
        preparation = preparation_for(study, recipe)
        row = MethodResult(
            method=method.name, options=options.model_dump(), preparation=preparation
        )
        changed = changed_settings(row.method, row.options)
        row.changed = [name for name in changed if name in recipe.options]
        row.chosen_on = chosen_on(study, row.method, row.changed, preparation.bands)
        rows.append(row)
    return rows


def _score_stored(
    study: Study, runner: FoldRunner, source: Path, on_progress: ProgressCallback
) -> Evaluation:
    """Score a model on the approved cases, and on the test set, as far as it has not seen them."""
    model = starter_for(study, on_progress) if is_starter(source) else _load(source, on_progress)
    card = model.card
    seen_cases = cases_behind(study, card, on_progress)
    seen = roles_of(study.manifest, seen_cases).seen
    row = MethodResult(**card.model_dump(include={"method", "options", "preparation"}))
    changed = changed_settings(card.method, card.options)
    row.chosen_on = chosen_on(study, card.method, changed, card.preparation.bands)
    parts = []
    left_out = 0
    for examples in (runner.examples, runner.tests):
        approved = {key: each for key, each in examples.items() if each.complete}
        left_out += len(seen & approved.keys())
        if fair := {key: each for key, each in approved.items() if key not in seen}:
            result = score_model(model, study, fair, len(card.trained_on), on_progress)
            scored = row.model_copy(update={"folds": [result]})
            parts.append(runner.evaluation([list(fair)], [scored], [seen_cases]))
    if not parts:
        raise SkinsegError(
            f"{study.folder} has no approved case of a patient whom {source} did not train on, so"
            " there is nothing fair to score. Cross-validate instead. If other people merely have"
            " the same ids as that model's patients, give them ids of their own."
        )
    evaluation, *test = parts
    return evaluation.model_copy(update={"test": next(iter(test), None), "left_out": left_out})


def _load(source: Path, on_progress: ProgressCallback) -> Model:
    """The model, with what its own study has learnt of its patients since it was trained."""
    folder = locate_model(source)[0]
    model = Model.load(folder)
    if is_study(home := folder.parent.parent):
        model.card = with_links(linked_manifest(Study(home), on_progress), model.card)
    return model

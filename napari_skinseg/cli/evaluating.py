"""Commands that tune, evaluate and report."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.running import (
    Bands,
    BandWidth,
    Remember,
    UseRecipe,
    bands_from,
    checked_settings,
    run_as_job,
    stated,
)
from napari_skinseg.cli.terminal import print_json, print_note, print_table, printable, progress_bar
from napari_skinseg.errors import SkinsegError
from napari_skinseg.study.folder import Study

Folds = Annotated[int, Option(metavar="N", help="Grouped by patient, stratified by diagnosis.")]


def tune(
    study: p.StudyFolder,
    method: p.Method = None,
    search: Annotated[
        Literal["parzen", "whale", "random"], Option(help="How to choose the trials.")
    ] = "parzen",
    minutes: Annotated[
        float | None, Option(metavar="M", help="The time for the search; 10 by default.")
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="Stop at this many trials in all.")
    ] = None,
    steps: Annotated[
        int | None, Option(metavar="N", help="Steps in each trial; 100 by default.")
    ] = None,
    seed: p.Seed = 0,
    settings: p.Settings = None,
    use_recipe: UseRecipe = True,
    remember: Remember = False,
    scheduler: p.Scheduler = None,
) -> None:
    """Search a method's settings. Running it again continues the search."""
    from napari_skinseg.evaluation.specs import TuningSpec

    spec = TuningSpec(
        search=search,
        minutes=minutes,
        trials=trials,
        steps=steps,
        seed=seed,
        options=checked_settings(study, method, settings, use_recipe),
        use_recipe=use_recipe,
        remember=remember,
        scheduler=scheduler,
        **stated(method=method),
    )
    run_as_job(study, spec)


def evaluate(
    study: p.StudyFolder,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Repeat it to compare methods on the same folds."),
    ] = None,
    folds: Folds = 5,
    minutes: p.Minutes = None,
    steps: p.Steps = None,
    seed: p.Seed = 0,
    bands: Bands = None,
    band_width: BandWidth = None,
    rgb: Annotated[bool, Option(help="Also run the first method on colour alone.")] = True,
    learning_curve: Annotated[
        bool, Option("--learning-curve", help="Also train on a quarter and a half of the patients.")
    ] = False,
    baseline: Annotated[bool, Option(help="Also score the starter, where that is fair.")] = True,
    model: Annotated[
        Path | None,
        Option(metavar="STUDY|MODEL|starter", help="Score this model instead of training any."),
    ] = None,
    settings: p.Settings = None,
    use_recipe: UseRecipe = True,
    scheduler: p.Scheduler = None,
    as_json: p.Json = False,
) -> None:
    """Cross-validate by patient. An interrupted run resumes."""
    from napari_skinseg.evaluation.specs import EvaluationSpec
    from napari_skinseg.training.starter_model import is_starter

    spec = EvaluationSpec(
        folds=folds,
        minutes=minutes,
        steps=steps,
        seed=seed,
        rgb=rgb,
        baseline=baseline,
        learning_curve=learning_curve,
        model=model and str(model if is_starter(model) else model.absolute()),
        options=p.settings_from(settings),
        use_recipe=use_recipe,
        scheduler=scheduler,
        **stated(methods=method or None, bands=bands_from(bands), band_width=band_width),
    )
    if model:
        training = {
            "--method": method,
            "--folds": folds != EvaluationSpec().folds,
            "--minutes": minutes,
            "--steps": steps,
            "--learning-curve": learning_curve,
            "--set": settings,
        }
        if unused := ", ".join(option for option, given in training.items() if given):
            print_note(f"With --model nothing is trained, so these are not used: {unused}.")
    run_as_job(study, spec, as_json)


def bands(
    study: p.StudyFolder,
    count: Annotated[
        list[int] | None,
        Option(metavar="K", help="How many bands to choose; 5 by default. Repeat it for --curve."),
    ] = None,
    width: Annotated[
        float | None, Option(metavar="NM", help="Each band's width, as of a filter.")
    ] = None,
    curve: Annotated[
        bool,
        Option("--curve", help="Cross-validate each number of bands beside RGB and all bands."),
    ] = False,
    method: p.Method = None,
    folds: Folds = 5,
    minutes: p.Minutes = None,
    steps: p.Steps = None,
    seed: p.Seed = 0,
    settings: p.Settings = None,
    use_recipe: UseRecipe = True,
    scheduler: p.Scheduler = None,
    as_json: p.Json = False,
) -> None:
    """Choose the bands that best tell lesion from skin, or see how many are needed."""
    from napari_skinseg.evaluation.specs import BandCurveSpec
    from napari_skinseg.spectra.specs import BandChoiceSpec

    fits = BandCurveSpec(
        folds=folds,
        minutes=minutes,
        steps=steps,
        seed=seed,
        options=checked_settings(study, method, settings, use_recipe),
        use_recipe=use_recipe,
        scheduler=scheduler,
        **stated(method=method),
    )
    if curve:
        fields = fits.model_dump(exclude_unset=True) | stated(counts=count or None)
        run_as_job(study, BandCurveSpec(**fields, band_width=width), as_json)
    elif fits != BandCurveSpec() or len(count or ()) > 1:
        raise SkinsegError(
            "Choosing bands trains nothing, and takes only one --count, --width and --json. To"
            " train on the bands and compare them, add --curve."
        )
    else:
        run_as_job(study, BandChoiceSpec(count=count[0] if count else 5, width=width), as_json)


def reliance(
    study: p.StudyFolder,
    ranges: Annotated[
        int, Option(metavar="N", help="Into how many ranges the model's bands are divided.")
    ] = 8,
    as_json: p.Json = False,
) -> None:
    """Show how much the current model's Dice falls without each range of wavelengths."""
    from napari_skinseg.evaluation.specs import RelianceSpec

    run_as_job(study, RelianceSpec(ranges=ranges), as_json)


def evaluations(study: p.StudyFolder) -> None:
    """List the stored evaluations, with the numbers that report takes."""
    from napari_skinseg.evaluation.stored_evaluations import evaluation_titles, main_evaluation

    opened = Study(study)
    main = main_evaluation(opened)
    rows = [
        [number, title, "reported by default" if number == main else ""]
        for number, title in evaluation_titles(opened).items()
    ]
    if rows:
        print_table(rows)
    else:
        print("The study has not been evaluated yet.")


def report(
    study: p.StudyFolder,
    out: p.Out,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Show this column of the case table, and the scores by it."),
    ] = None,
    identified: Annotated[
        bool, Option("--identified", help="Show ids, annotators' names and rare values.")
    ] = False,
    pictures: Annotated[
        bool, Option("--pictures", help="Show the pictures of three cases.")
    ] = False,
    evaluation: Annotated[
        int | None, Option(metavar="N", help="Its number; by default the newest cross-validation.")
    ] = None,
) -> None:
    """Write an evaluation as one HTML page, with its tables and figures as files."""
    from napari_skinseg.reporting.page import report

    with progress_bar() as on_progress:
        page = report(
            Study(study),
            out,
            by or (),
            identified,
            on_progress,
            pictures=pictures,
            evaluation=evaluation,
        )
    print(page)


def spectra(
    table: Annotated[
        Path, Argument(help="CSV or Excel: a label, perhaps a patient, and a column for each band.")
    ],
    method: Annotated[str, Option(metavar="NAME", help="cnsvm or svm.")] = "cnsvm",
    test_share: Annotated[
        float, Option(metavar="SHARE", help="How much of the table to score on.")
    ] = 0.3,
    minutes: p.Minutes = None,
    steps: p.Steps = None,
    seed: p.Seed = 0,
    settings: p.Settings = None,
    as_json: p.Json = False,
) -> None:
    """Train and score a spectral classifier on a table of labelled spectra."""
    from napari_skinseg.spectra.spectra_table import classify_spectra

    with progress_bar() as on_progress:
        result = classify_spectra(
            table,
            method,
            test_share,
            on_progress,
            minutes=minutes,
            steps=steps,
            seed=seed,
            options=p.settings_from(settings),
        )
    if as_json:
        print_json(result)
    else:
        _show_classification(result)


def _show_classification(result: dict[str, Any]) -> None:
    from napari_skinseg.scoring.intervals import Estimate

    print(
        "{method}: {distinct} distinct spectra of {rows}; trained on {trained_on}, tested on"
        " {tested_on}.\n{bands} bands, {patients} patient ids.".format(**result)
    )
    if result["unused_columns"]:
        print(printable(f"Columns not used: {', '.join(result['unused_columns'])}."))
    print_table([[name, Estimate(**score)] for name, score in result["scores"].items()])


COMMANDS = (tune, evaluate, evaluations, bands, reliance, report, spectra)

"""Commands that train, apply and evaluate models."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.terminal import fail_if, print_table, printable, progress_bar
from napari_skinseg.study.folder import Study

if TYPE_CHECKING:
    from napari_skinseg.experiments.specs import Spec


def methods(
    name: Annotated[str | None, Argument(help="List this method's settings.")] = None,
) -> None:
    """List the methods, one a line."""
    from napari_skinseg.methods.registry import METHODS, find_method

    if name is None:
        print_table([[method.name, method.summary] for method in METHODS.values()])
        return
    options = find_method(name).options()
    print_table(
        [[f"{key}={value}", type(options).model_fields[key].description] for key, value in options]
    )


def train(
    study: p.StudyFolder,
    method: p.Method = "auto",
    minutes: p.Minutes = None,
    steps: p.Steps = None,
    seed: p.Seed = 0,
    everyone: Annotated[
        bool, Option("--all", help="Hold no patient out, for a final model.")
    ] = False,
    fresh: Annotated[bool, Option("--fresh", help="Do not build on the current model.")] = False,
    settings: p.Settings = None,
) -> None:
    """Train a new model version."""
    from napari_skinseg.experiments.specs import TrainingSpec

    options = _checked(method, settings)
    spec = TrainingSpec(
        method=method,
        minutes=minutes,
        steps=steps,
        seed=seed,
        all=everyone,
        fresh=fresh,
        options=options,
    )
    print(_run(study, spec)[0])


def predict(
    model: Annotated[
        Path,
        Argument(
            metavar="STUDY|MODEL|starter",
            help="A study, for its current model, a model's folder, or the built-in starter.",
        ),
    ],
    images: Annotated[
        list[Path], Argument(metavar="IMAGE...", help="Cubes, photographs or folders.")
    ],
    out: p.Out,
    scheduler: p.Scheduler = None,
    wavelengths: p.Wavelengths = None,
    variable: p.Variable = None,
    band_axis: p.BandAxis = None,
    reflectance_scale: p.FullScale = None,
    white: p.White = None,
    dark: p.Dark = None,
    white_region: p.WhiteRegion = None,
) -> None:
    """Write a mask for each image, and its lesion type if the model knows types."""
    from napari_skinseg.experiments.prediction import predict
    from napari_skinseg.jobs.cluster import executor_at

    options = p.reading_from(
        wavelengths,
        white,
        dark,
        white_region,
        variable=variable,
        band_axis=band_axis,
        reflectance_scale=reflectance_scale,
    )
    with progress_bar() as on_progress, executor_at(scheduler) as executor:
        predicted = predict(model, images, out, executor, on_progress, **options)
    for path in predicted.masks:
        print(path)
    fail_if(predicted.problems)


def tune(
    study: p.StudyFolder,
    method: p.Method = "auto",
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
    scheduler: p.Scheduler = None,
) -> None:
    """Search a method's settings. Running it again continues the search."""
    from napari_skinseg.experiments.specs import TuningSpec

    limits = {"minutes": minutes, "trials": trials, "steps": steps}
    spec = TuningSpec(
        method=method,
        search=search,
        seed=seed,
        options=_checked(method, settings),
        scheduler=scheduler,
        **limits,
    )
    print(_run(study, spec)[0])


def evaluate(
    study: p.StudyFolder,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Repeat it to compare methods on the same folds."),
    ] = None,
    folds: Annotated[
        int, Option(metavar="N", help="Grouped by patient, stratified by diagnosis.")
    ] = 5,
    minutes: p.Minutes = None,
    steps: p.Steps = None,
    seed: p.Seed = 0,
    rgb: Annotated[bool, Option(help="Also run the first method on colour alone.")] = True,
    learning_curve: Annotated[
        bool, Option("--learning-curve", help="Also train on a quarter and a half of the patients.")
    ] = False,
    model: Annotated[
        Path | None,
        Option(metavar="STUDY|MODEL|starter", help="Score this model instead of training any."),
    ] = None,
    settings: p.Settings = None,
    scheduler: p.Scheduler = None,
    as_json: p.Json = False,
) -> None:
    """Cross-validate by patient. An interrupted run resumes."""
    from napari_skinseg.experiments.specs import EvaluationSpec
    from napari_skinseg.experiments.starter_model import is_starter

    spec = EvaluationSpec(
        methods=tuple(method or ["auto"]),
        folds=folds,
        minutes=minutes,
        steps=steps,
        seed=seed,
        rgb=rgb,
        learning_curve=learning_curve,
        model=model and str(model if is_starter(model) else model.absolute()),
        options=p.settings_from(settings),
        scheduler=scheduler,
    )
    message, summary = _run(study, spec)
    print(json.dumps(summary, indent=1) if as_json else message)


def report(
    study: p.StudyFolder,
    out: p.Out,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Break the scores down by this column of the case table."),
    ] = None,
    identified: Annotated[bool, Option("--identified", help="Show case and patient ids.")] = False,
) -> None:
    """Write the latest evaluation as one HTML page, with its tables as CSV and LaTeX."""
    from napari_skinseg.experiments.report import report

    with progress_bar() as on_progress:
        page = report(Study(study), out, by or (), identified, on_progress)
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
    from napari_skinseg.experiments.spectra_table import classify_spectra
    from napari_skinseg.scoring.intervals import Estimate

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
        print(json.dumps(result, indent=1).replace("NaN", "null"))
        return
    print(
        "{method}: {distinct} distinct spectra of {rows}; trained on {trained_on}, tested on"
        " {tested_on}.".format(**result)
    )
    print(
        printable(
            "{bands} bands, {patients} patient ids. Columns not used: {unused_columns}".format(
                **result
            )
        )
    )
    print_table([[name, Estimate(**score)] for name, score in result["scores"].items()])


def model(
    study: p.StudyFolder,
    restore: Annotated[
        int | None, Option(metavar="VERSION", help="Make this version current.")
    ] = None,
    take: Annotated[
        Path | None,
        Option("--import", metavar="DIR", help="Add a colleague's model as a new version."),
    ] = None,
    give: Annotated[
        Path | None,
        Option("--export", metavar="DIR", help="Copy the current model to a new folder."),
    ] = None,
) -> None:
    """Restore, import or export a model version."""
    from napari_skinseg.study import versions

    opened = Study(study)
    if take:
        print(f"Imported as v{versions.import_model(opened, take)}.")
    if restore is not None:
        versions.make_current(opened, restore)
    if give:
        versions.export_model(opened, versions.current_version(opened), give)
    print(f"Model v{versions.current_version(opened)} is current.")


def _checked(method: str, settings: list[str] | None) -> dict[str, Any]:
    """Refuse a wrong name or value before torch is loaded."""
    from napari_skinseg.methods.registry import find_method

    stated = p.settings_from(settings)
    return find_method(method).options(stated).model_dump(include=set(stated))


def _run(folder: Path, spec: "Spec") -> tuple[str, dict[str, Any]]:
    """As a job, so that an open viewer shows it and can cancel it."""
    from napari_skinseg.jobs.files import Job
    from napari_skinseg.jobs.running import run_job

    study = Study(folder)
    with progress_bar() as on_progress:
        return run_job(study, Job.create(study, spec), on_progress)

"""Commands that train and apply models."""

from pathlib import Path
from typing import Annotated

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
from napari_skinseg.cli.terminal import fail_if, print_table, progress_bar
from napari_skinseg.study.folder import Study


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
    method: p.Method = None,
    minutes: p.Minutes = None,
    steps: p.Steps = None,
    seed: p.Seed = 0,
    everyone: Annotated[
        bool, Option("--all", help="Hold no patient out, for a final model.")
    ] = False,
    fresh: Annotated[bool, Option("--fresh", help="Do not build on the current model.")] = False,
    bands: Bands = None,
    band_width: BandWidth = None,
    settings: p.Settings = None,
    use_recipe: UseRecipe = True,
    remember: Remember = False,
) -> None:
    """Train a new model version."""
    from napari_skinseg.training.specs import TrainingSpec

    spec = TrainingSpec(
        minutes=minutes,
        steps=steps,
        seed=seed,
        fresh=fresh,
        options=checked_settings(study, method, settings, use_recipe),
        use_recipe=use_recipe,
        remember=remember,
        **stated(
            method=method, all=everyone or None, bands=bands_from(bands), band_width=band_width
        ),
    )
    run_as_job(study, spec)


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
    from napari_skinseg.jobs.cluster import executor_at
    from napari_skinseg.training.prediction import predict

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


def model(
    study: p.StudyFolder,
    restore: Annotated[
        int | None, Option(metavar="VERSION", help="Make this version current.")
    ] = None,
    import_from: Annotated[
        Path | None,
        Option("--import", metavar="DIR", help="Add a colleague's model as a new version."),
    ] = None,
    export_to: Annotated[
        Path | None,
        Option("--export", metavar="DIR", help="Copy the current model to a new folder."),
    ] = None,
) -> None:
    """Restore, import or export a model version."""
    from napari_skinseg.study import versions

    opened = Study(study)
    if import_from:
        print(f"Imported as v{versions.import_model(opened, import_from)}.")
    if restore is not None:
        versions.make_current(opened, restore)
    if export_to:
        versions.export_model(opened, versions.current_version(opened), export_to)
    print(f"Model v{versions.current_version(opened)} is current.")

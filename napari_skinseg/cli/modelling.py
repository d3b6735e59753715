"""Commands that list the methods, and apply any model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.commands import with_options_of
from napari_skinseg.cli.terminal import fail_if, print_table, progress_bar
from napari_skinseg.errors import Problem
from napari_skinseg.formats.reading_options import Reading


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


@with_options_of(Reading)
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
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A Dask scheduler, or 'slurm:queue=NAME,jobs=5'."),
    ] = None,
    pixel_mm: Annotated[
        float | None, Option(metavar="MM", help="The size of a pixel, for the measurements.")
    ] = None,
    **options: Any,
) -> None:
    """Write a mask for each image, its lesions' measurements, and any lesion types."""
    from napari_skinseg.training.cluster import executor_at
    from napari_skinseg.training.prediction import predict

    with progress_bar() as on_progress, executor_at(scheduler) as executor:
        predicted = predict(model, images, out, executor, on_progress, pixel_mm, **options)
    for path in predicted.masks:
        print(path)
    fail_if(map(Problem, predicted.problems))

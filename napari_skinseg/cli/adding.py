"""The command that adds files to a study."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.terminal import fail_if, print_table, printable, progress_bar
from napari_skinseg.errors import SkinsegError


def add(
    study: p.StudyFolder,
    images: Annotated[
        list[Path] | None, Argument(metavar="IMAGE...", help="Cubes, photographs or folders.")
    ] = None,
    masks: Annotated[Path | None, Option(metavar="DIR", help="Masks, paired by name.")] = None,
    mask_values: Annotated[
        str | None, Option(metavar="1=background,...", help="What a mask's values mean.")
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="CSV or Excel with case, patient and diagnosis.")
    ] = None,
    annotator: Annotated[
        str | None, Option(metavar="NAME", help="Whose masks these are; else the lead's.")
    ] = None,
    wavelengths: p.Wavelengths = None,
    variable: p.Variable = None,
    band_axis: p.BandAxis = None,
    reflectance_scale: p.FullScale = None,
    white: p.White = None,
    dark: p.Dark = None,
    white_region: p.WhiteRegion = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what was found, and change nothing.")
    ] = False,
) -> None:
    """Add images, masks or a case table, making the study if need be."""
    from napari_skinseg.formats.reading_options import Reading
    from napari_skinseg.study.intake import plan_intake

    if not (images or masks or table):
        raise SkinsegError("There is nothing to add. Name images or a folder, --masks or --table.")
    options = p.reading_from(
        wavelengths,
        white,
        dark,
        white_region,
        variable=variable,
        band_axis=band_axis,
        reflectance_scale=reflectance_scale,
    )
    with progress_bar() as on_progress:
        plan = plan_intake(
            study, images or [], masks, mask_values, table, Reading(**options), on_progress
        )
    if plan.entries:
        print_table([plan.COLUMNS, *plan.rows()])
    for note in plan.notes:
        print(printable(note))
    if plan.entries and not dry_run:
        with progress_bar() as on_progress:
            plan.commit(annotator, on_progress)
    print(("Found " if dry_run else "Added ") + plan.tally())
    fail_if(plan.problems)

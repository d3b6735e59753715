"""The command that adds files to a study."""

from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.terminal import fail_if, print_table, printable, progress_bar
from napari_skinseg.errors import Problem, SkinsegError, describe

if TYPE_CHECKING:
    from napari_skinseg.study.plans import Plan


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
    pair_by: Annotated[
        str | None, Option(metavar="RULE", help="How masks are named, such as {name}_{annotator}.")
    ] = None,
    doubtful_masks: Annotated[
        Literal["keep", "invert"] | None, Option(help="For masks that look inverted or misplaced.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            "--column",
            "--columns",
            metavar="FIELD=TITLE",
            help="For case, patient, diagnosis, lesion, date, split or mask.",
        ),
    ] = None,
    diagnosis_values: Annotated[
        str | None, Option(metavar="0=nevus,...", help="What a table's coded diagnoses mean.")
    ] = None,
    date_order: Annotated[
        Literal["day-first", "month-first"] | None, Option(help="For dates such as 01/02/2024.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Overwrite values and masks that differ in the study.")
    ] = False,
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
    from napari_skinseg.formats.tables.case_tables import TableOptions
    from napari_skinseg.formats.text import grouped
    from napari_skinseg.study.intake import commit, plan_intake
    from napari_skinseg.study.plans import Intake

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
    pairs = p.pairs_from(column, "--column diagnosis=dx")
    columns = {field.lower(): title for field, title in pairs}
    intake = Intake(
        study,
        images or [],
        masks,
        table,
        annotator,
        Reading(**options),
        mask_values,
        pair_by,
        doubtful_masks,
        TableOptions(columns, diagnosis_values, date_order),
    )
    with progress_bar() as on_progress:
        plan = plan_intake(intake, on_progress, preview=dry_run)
    _show(plan, replace)
    if plan.entries and not dry_run:
        with progress_bar() as on_progress:
            commit(plan, replace, on_progress)
    print(("Found " if dry_run else "Added ") + plan.tally())
    fail_if(map(Problem, grouped(map(describe, plan.problems))))


def _show(plan: Plan, replace: bool) -> None:
    if plan.entries:
        print_table([plan.COLUMNS, *plan.rows()])
    for note in plan.notes:
        print(printable(note))
    if plan.changes:
        print_table([plan.CHANGE_COLUMNS, *map(astuple, plan.changes)])
        kept = "These stay as they are in the study. To replace them, add again with --replace."
        print("With --replace, these are replaced." if replace else kept)

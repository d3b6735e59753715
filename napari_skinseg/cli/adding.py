"""The command that adds files to a study."""

from typing import Any

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.commands import with_options_of
from napari_skinseg.cli.terminal import fail_if, print_table, printable, progress_bar
from napari_skinseg.errors import Remedy, SkinsegError, summarise_problems
from napari_skinseg.intake.spec import AddSpec

_SHOWN = ("case", "size", "values", "mask", "patient", "diagnosis", "remarks")


@with_options_of(AddSpec)
def add(study: p.StudyFolder, **stated: Any) -> None:
    """Add images, masks or a case table, making the study if need be."""
    from napari_skinseg.intake.adding import run_intake
    from napari_skinseg.intake.table import mask_file_in

    spec = AddSpec(**stated)
    if not (spec.names_files or spec.plan):
        raise SkinsegError(
            "There is nothing to add. Name images or a folder.",
            Remedy("Add masks", "masks", "DIR"),
            Remedy("Add a case table", "table", "FILE"),
        )
    with progress_bar() as on_progress:
        plan = run_intake(study, spec, on_progress)
    rows = [entry.cells() for entry in plan.entries]
    rows = [row | {"mask": file.name} if (file := mask_file_in(row)) else row for row in rows]
    if rows:
        print_table([_SHOWN, *([row.get(name) or None for name in _SHOWN] for row in rows)])
    for remark in summarise_problems(plan.remarks):
        print(printable(remark.with_flags()))
    print(("Found " if spec.dry_run else "Added ") + plan.tally())
    if spec.dry_run and spec.names_files and spec.plan:
        print(printable(f"The table is in {spec.plan}. Correct it, then add with only --plan."))
    fail_if(refusal.problem for refusal in plan.problems)

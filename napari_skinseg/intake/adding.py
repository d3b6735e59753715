"""Adding to a study in one call: scan or read a table, check it, and commit or write it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.formats.discovery import as_paths
from napari_skinseg.formats.masks.mask_values import Values
from napari_skinseg.imaging.progress import ProgressCallback, ignore_progress
from napari_skinseg.intake.checking import check
from napari_skinseg.intake.committing import commit
from napari_skinseg.intake.plan import Plan
from napari_skinseg.intake.scanning import scan
from napari_skinseg.intake.spec import AddSpec
from napari_skinseg.intake.table import absolute, read_plan, stated_cells, tidied, write_plan
from napari_skinseg.study.folder import Study, StudyLike

PathLike = str | os.PathLike[str]


def add(
    study: StudyLike,
    images: PathLike | Iterable[PathLike] = (),
    masks: PathLike | None = None,
    mask_values: Values = None,
    table: PathLike | None = None,
    annotator: str | None = None,
    *,
    rows: Iterable[Mapping[str, Any]] | None = None,
    **options: Any,
) -> Plan:
    """Add cubes, masks and a case table to a study, which is made if need be.

    Parameters
    ----------
    study
        The study or its folder.
    images
        Cubes, photographs, or folders of them. With none, `masks` and `table` apply to the cases
        that the study has.
    masks
        A folder of masks, which are paired with the images by name, or one mask file.
    mask_values
        What the masks' values mean, as for `read_labels`.
    table
        A CSV or Excel file with each case's patient, diagnosis and other columns.
    annotator
        Who drew the masks. By default it is the lead annotator.
    rows
        The table of what to add, in place of images, such as a dry run's corrected `rows`.
    **options
        The other fields of `AddSpec`, such as `dry_run`, `plan`, `replace` and `wavelengths`.

    Returns
    -------
    Plan
        Its `rows` are the table. Its `problems` are the files that were left out, and its `notes`
        are worth reading. Its `changes` are the values and masks that differ from the study's.

    Examples
    --------
    >>> plan = skinseg.add("new", ["study/cubes"], masks="truth/masks", dry_run=True)
    >>> plan.rows[0]["patient"] = "P1"
    >>> skinseg.add("new", rows=plan.rows).problems, skinseg.Study("new").cases[0].patient
    ([], 'P1')
    """
    if not isinstance(table, str | os.PathLike | None):
        raise SkinsegError("The table must be a file. Save a DataFrame with to_csv, and name that.")
    options |= {"masks": masks, "mask_values": mask_values, "table": table, "annotator": annotator}
    stated = {name: value for name, value in options.items() if value is not None}
    folder = study.folder if isinstance(study, Study) else Path(study)
    plan = run_intake(folder, AddSpec(images=as_paths(images), **stated), rows=rows)
    if isinstance(study, Study):
        study.reload()
    return plan


def run_intake(
    folder: Path,
    spec: AddSpec,
    on_progress: ProgressCallback = ignore_progress,
    rows: Iterable[Mapping[str, Any]] | None = None,
) -> Plan:
    writes = spec.dry_run and spec.names_files and spec.plan
    preview = spec.dry_run and not writes
    if spec.plan and not writes and rows is None:
        rows = read_plan(spec.plan, spec.date_order)
    if rows is None:
        plan = scan(folder, spec, on_progress, preview)
    elif spec.names_files or spec.pair_by or spec.columns or spec.diagnosis_values:
        raise SkinsegError(
            "A plan says all that is added, so name no images, masks or case table beside it.",
            Remedy("To write a plan, make a dry run", "dry_run", value=True),
        )
    else:
        plan = Plan(absolute(folder), spec, [_filled(row, spec) for row in rows])
    plan = check(plan, on_progress, preview)
    if writes:
        write_plan(writes, plan.columns, [entry.cells() for entry in plan.entries])
    elif not spec.dry_run and (not plan.problems or any(entry.image for entry in plan.entries)):
        commit(plan, on_progress)
    return plan


def _filled(row: Mapping[str, Any], spec: AddSpec) -> dict[str, str]:
    """Options give only the cells that are empty."""
    return stated_cells(spec) | {name: cell for name, cell in tidied(row, Path()).items() if cell}

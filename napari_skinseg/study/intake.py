"""Adding cubes, masks and a case table to a study: first a plan to look at, then its commit."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from napari_skinseg.errors import SkinsegError, WriteError
from napari_skinseg.formats.discovery import TABLES, Found, as_paths, discover
from napari_skinseg.formats.listing import cached_listings
from napari_skinseg.formats.masks.mask_values import Values, parse_values
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.tables.case_tables import TableOptions
from napari_skinseg.formats.tables.dates import DateOrder
from napari_skinseg.formats.text import abbreviate_list, folded
from napari_skinseg.imaging.classes import NAMES
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.study.case_names import CaseNames
from napari_skinseg.study.cubes import paths_to_record, record_checksums
from napari_skinseg.study.folder import Study, StudyLike, is_study
from napari_skinseg.study.mask_import import import_mask
from napari_skinseg.study.planning_cases import GAP_FIELDS, inspect_files, known_entries
from napari_skinseg.study.planning_masks import attach_masks
from napari_skinseg.study.planning_rows import attach_rows, with_values
from napari_skinseg.study.plans import Change, Entry, Intake, Plan, Polarity
from napari_skinseg.study.records import Manifest

PathLike = str | os.PathLike[str]


def add(
    study: StudyLike,
    images: PathLike | Iterable[PathLike] = (),
    masks: PathLike | None = None,
    mask_values: Values = None,
    table: PathLike | None = None,
    annotator: str | None = None,
    *,
    pair_by: str | None = None,
    doubtful_masks: Polarity | None = None,
    columns: Mapping[str, str] | None = None,
    diagnosis_values: str | Mapping[Any, str] | None = None,
    date_order: DateOrder | None = None,
    replace: bool = False,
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
    pair_by
        How masks are named, such as "{name}_{annotator}", if that is not found without help.
    doubtful_masks
        "keep" or "invert" approves masks that look inverted or unfilled. Otherwise they are drafts.
    columns
        Which of the table's columns holds a field, such as {"diagnosis": "dx"}.
    diagnosis_values
        What the codes in the diagnosis column mean, such as {0: "nevus"}.
    date_order
        "day-first" or "month-first", for dates such as 01/02/2024.
    replace
        Whether values and masks that differ from the study's replace them.
    **options
        How to read the cubes: the fields of `Reading`.

    Returns
    -------
    Plan
        Its `problems` are the files that were left out, and its `notes` are worth reading. Its
        `changes` are the values and masks that differ from the study's.

    Examples
    --------
    >>> plan = skinseg.add("new", ["study/cubes"], masks="truth/masks", table="truth/cases.csv")
    >>> plan.problems, len(skinseg.Study("new").cases)
    ([], 12)
    """
    if not isinstance(table, str | os.PathLike | None):
        raise SkinsegError("The table must be a file. Save a DataFrame with to_csv, and name that.")
    intake = Intake(
        Path(study.folder if isinstance(study, Study) else study),
        as_paths(images),
        Path(masks) if masks else None,
        Path(table) if table else None,
        annotator,
        Reading(**options),
        mask_values,
        pair_by,
        doubtful_masks,
        TableOptions(columns or {}, diagnosis_values, date_order),
    )
    plan = plan_intake(intake)
    if plan.entries or not plan.problems:
        commit(plan, replace)
    if plan.changes and not replace:
        plan.notes.append(
            "These differ from the study and were left as they are:"
            f" {abbreviate_list(plan.changes, 20)}. To replace them, add again with replace=True."
        )
    if isinstance(study, Study):
        study.reload()
    return plan


@cached_listings()
def plan_intake(
    intake: Intake, on_progress: ProgressCallback = ignore_progress, preview: bool = False
) -> Plan:
    """Work out what adding would do, and change nothing.

    A `preview` reads only the headers of most new photographs.
    """
    if (answer := intake.doubtful_masks) and answer not in get_args(Polarity):
        raise SkinsegError(f"For doubtful masks, say 'keep' or 'invert', not '{answer}'.")
    intake = dataclasses.replace(intake, folder=Path(os.path.normpath(intake.folder.absolute())))
    study = Study(intake.folder) if is_study(intake.folder) else None
    plan = Plan(intake, (study.manifest.reading if study else Reading()).updated(intake.options))
    parse_values(intake.mask_values, study.classes if study else NAMES)
    found = discover(intake.images, intake.masks)
    known = known_entries(study)
    named = inspect_files(plan, study, found.cubes, known, preview, on_progress)
    everyone = known | named
    left_out = _removed(plan, study, named)
    plan.has_masks = bool(found.masks)
    names = CaseNames(
        {key: entry.path for key, entry in everyone.items()},
        {key: entry.case.name for key, entry in everyone.items()},
    )
    wanted = dict.fromkeys(key for key in named or everyone if key not in left_out)
    attach_masks(plan, study, everyone, names, wanted, found.masks, on_progress)
    present = [key for key in everyone if key not in left_out]
    with_row = attach_rows(plan, intake.table, everyone, names, present) if intake.table else set()
    plan.entries = [
        everyone[key] for key in present if key in named or key in with_row or everyone[key].masks
    ]
    _report_files(plan, found)
    return plan


@cached_listings()
def commit(
    plan: Plan, replace: bool = False, on_progress: ProgressCallback = ignore_progress
) -> Study:
    """Carry out a plan. With `replace`, its `changes` are made too.

    A preview is first worked out in full, and `plan` then tells what was really done.
    """
    shown = set(plan.changes) if replace else set()
    if not plan.is_checked:
        vars(plan).update(vars(plan_intake(plan.intake, on_progress)))
    plan.entries = [entry for entry in plan.entries if entry.path not in plan.intake.unticked]
    plan.replaced = replace
    study = Study.create(plan.intake.folder, plan.intake.annotator or plan.lead)
    with study.editing() as manifest:
        _store_cases(plan, manifest, shown)
    _store_masks(plan, study, shown, on_progress)
    return study


def _removed(plan: Plan, study: Study | None, named: dict[str, Entry]) -> set[str]:
    """The ids of the study's removed cases. The plan notes any that are being added again."""
    removed = {case.id for case in study.manifest.removed} if study else set()
    if again := [key for key in named if key in removed]:
        plan.notes.append(
            f"These cases were removed from the study, and stay removed: {abbreviate_list(again)}."
            f" Bring one back with 'skinseg case STUDY {again[0]} --restore'."
        )
    return removed


def _report_files(plan: Plan, found: Found) -> None:
    intake = plan.intake
    plan.problems += map(SkinsegError, found.problems)
    if intake.images and not found.cubes and not plan.problems:
        plan.problems.append(
            SkinsegError(f"No cube or photograph was found in {abbreviate_list(intake.images)}.")
        )
    if intake.masks and not found.masks:
        plan.problems.append(
            SkinsegError(
                f"{intake.masks} holds no mask that can be read. Masks may be pictures, arrays,"
                " ImageJ ROIs, or GeoJSON, labelme, COCO or CVAT outlines."
            )
        )
    if found.references:
        listed = abbreviate_list(dict.fromkeys(path.name for path in found.references))
        plan.notes.append(f"References, which are not cases: {listed}.")
    _report_unused(plan, found)
    if not plan.is_checked:
        checked = sum(entry.checked for entry in plan.entries)
        plan.notes.append(
            f"{checked:,} images and their masks were checked in full. The others are checked while"
            " they are added."
        )


def _report_unused(plan: Plan, found: Found) -> None:
    table = plan.intake.table and plan.intake.table.absolute()
    for reason, paths in found.passed_over.items():
        if names := [path.name for path in dict.fromkeys(paths) if path != table]:
            endings = {Path(name).suffix.lower(): name for name in reversed(names)}
            # One of each kind comes first, so that no kind is lost in "and 200 more".
            firsts = sorted(endings.values())
            ordered = firsts + [name for name in names if name not in firsts]
            way_out = " Choose one with --table." if reason == TABLES else ""
            plan.notes.append(
                f"Not used ({reason}): {abbreviate_list(ordered, max(5, len(firsts)))}.{way_out}"
            )


def _store_cases(plan: Plan, manifest: Manifest, replacing: set[Change]) -> None:
    cases = {case.id: case for case in manifest.cases}
    everyone = [*manifest.cases, *manifest.removed]
    taken = {folded(name) for case in everyone for name in (case.id, case.name)}
    for entry in plan.entries:
        key = entry.case.id
        is_outdated = folded(key) in taken if entry.new else key not in cases
        if is_outdated:
            raise SkinsegError(f"{key} has just been changed by another program. Add again.")
        cases[key] = with_values(cases.get(key, entry.case), entry.fills, overwrite=False)
        if replacing.issuperset(entry.changes):
            cases[key] = with_values(cases[key], entry.overwrites, overwrite=True)
    manifest.cases = list(cases.values())
    manifest.reading = Reading(**plan.options.model_dump(include=GAP_FIELDS))
    read = [plan.intake.table, *(mask.file.path for entry in plan.entries for mask in entry.masks)]
    inputs = [paths_to_record(plan.intake.folder, path)[0] for path in dict.fromkeys(read) if path]
    manifest.inputs = list(dict.fromkeys([*manifest.inputs, *inputs]))


def _store_masks(
    plan: Plan, study: Study, replacing: set[Change], on_progress: ProgressCallback
) -> None:
    planned = [
        (entry, mask)
        for entry in plan.entries
        for mask in entry.masks
        if mask.displaces is None or mask.displaces in replacing
    ]
    for entry, mask in counting(planned, "Storing masks", on_progress):
        name = mask.annotator or plan.intake.annotator
        try:
            owner = study.add_annotator(name) if name else study.manifest.lead_annotator
            import_mask(study, entry.case, entry.path, mask, plan.intake, owner)
        except WriteError:
            raise
        except SkinsegError as problem:
            plan.problems.append(problem)
            entry.masks.remove(mask)
    if planned:
        record_checksums(study, [entry.case.id for entry, _ in planned], on_progress)
        study.announce_change()

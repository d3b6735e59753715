"""The part of a plan that gives cases what a table says about them."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from napari_skinseg.errors import SkinsegError, summarise_problems
from napari_skinseg.formats.tables.case_tables import CaseRow, read_case_table
from napari_skinseg.formats.text import abbreviate_list, folded, pluralise
from napari_skinseg.scoring.risk import plain_diagnosis
from napari_skinseg.study.case_names import CaseNames
from napari_skinseg.study.plans import Change, Entry, Plan
from napari_skinseg.study.records import Case
from napari_skinseg.study.row_pairing import owners_of, pair_rows


def attach_rows(
    plan: Plan, path: Path, entries: Mapping[str, Entry], names: CaseNames, wanted: Collection[str]
) -> set[str]:
    """Give the `wanted` entries their rows of a table, and return the ids that had one."""
    names_a_case = lru_cache(maxsize=None)(lambda cell: bool(cell and owners_of(names, cell)))
    table = plan.table = read_case_table(path, plan.intake.table_options, names_a_case)
    paired, refusals, unclaimed, notes = pair_rows(names, table.rows, path)
    plan.problems += map(SkinsegError, refusals)
    with_row = [key for key in wanted if key in paired]
    for key in with_row:
        _take_row(plan, entries[key], paired[key])
    if unclaimed:
        listed = abbreviate_list(
            f"{next(iter(row.names), 'no name')} (line {row.line})" for row in unclaimed
        )
        plan.notes.append(f"Rows of {path.name} that match no case: {listed}.")
    if any(row.fields.get("patient") == "NA" for row in paired.values()):
        plan.notes.append(
            "'NA' is taken as one patient's id. If it means unknown, leave those cells empty."
        )
    _report_patients(plan, path, [entries[key] for key in wanted], paired)
    if tests := sum(row.fields.get("test") is True for row in paired.values()):
        plan.notes.append(f"{path.name} puts {pluralise(tests, 'case')} in the test set.")
    plan.notes += [each.with_flags() for each in summarise_problems(notes) + table.notes]
    return set(with_row)


def field_of(case: Case, name: str) -> Any:
    return case.lesions[0].name if name == "lesion" else getattr(case, name)


def with_values(case: Case, values: Mapping[str, Any], overwrite: bool) -> Case:
    """The case with new values for its fields, and with any `columns` added to its own.

    Unless `overwrite`, only what is empty changes, since the case may have been edited after the
    plan was made.
    """
    changes = {
        name: value
        for name, value in values.items()
        if overwrite or name in ("columns", "recording") or not field_of(case, name)
    }
    if columns := changes.get("columns"):
        filled = {title: text for title, text in case.columns.items() if text and not overwrite}
        changes["columns"] = case.columns | columns | filled
    return case.updated(**changes) if changes else case


def _take_row(plan: Plan, entry: Entry, row: CaseRow) -> None:
    """Plan to fill a case's empty fields from its row, and note the values that differ."""
    case = entry.case
    try:
        described = case.updated(**row.fields) if "pixel_mm" in row.fields else None
    except SkinsegError:
        where = f"{plan.intake.table}, line {row.line}"
        cause = f"the pixel size '{row.fields['pixel_mm']}' is not a positive number"
        plan.problems.append(SkinsegError(f"{where}: {cause}, so the row was not used."))
        return
    fields = row.fields | ({"pixel_mm": described.pixel_mm} if described else {})
    for name, new in fields.items():
        old = field_of(case, name)
        if not old:
            entry.fills[name] = new
        elif not _is_same(name, old, new):
            entry.overwrites[name] = new
            entry.changes.append(_change(case, name, old, new))
    for title, text in row.columns.items():
        if not case.columns.get(title):
            entry.fills.setdefault("columns", {})[title] = text
        elif text and text != case.columns[title]:
            entry.overwrites.setdefault("columns", {})[title] = text
            entry.changes.append(Change(case.name, title, repr(case.columns[title]), repr(text)))


def _is_same(name: str, old: Any, new: Any) -> bool:
    if name == "pixel_mm":
        return f"{old:.6g}" == f"{new:.6g}"
    plain = plain_diagnosis if name == "diagnosis" else folded
    return plain(str(old)) == plain(str(new))


def _change(case: Case, name: str, old: Any, new: Any) -> Change:
    if name == "test":
        return Change(case.name, "split", "test", "not test")
    return Change(case.name, name, repr(str(old)), repr(str(new)))


def _report_patients(plan: Plan, path: Path, entries: list[Entry], paired: Collection[str]) -> None:
    nameless = [entry for entry in entries if not entry.value("patient")]
    rowless = [entry for entry in entries if entry.case.id not in paired]
    if listed := [entry.case.name for entry in rowless if entry.new or not entry.value("patient")]:
        plan.notes.append(f"Cases with no row in {path.name}: {abbreviate_list(listed, 30)}.")
    unit = "lesion" if plan.table and plan.table.used["lesion"] else "case"
    if len(nameless) == len(entries):
        plan.notes.append(
            f"{path.name} gives no patient ids, so each {unit} counts as a patient of its own."
        )
    elif nameless:
        listed = [entry.case.name for entry in nameless]
        plan.notes.append(
            f"No patient id, so each {unit} counts as a patient of its own:"
            f" {abbreviate_list(listed, 30)}."
        )

"""Filling in the intake table from a case table."""

from collections import defaultdict
from functools import cache
from pathlib import Path, PurePosixPath

from napari_skinseg.errors import Problem, Remedy, SkinsegError
from napari_skinseg.formats.cubes.envi import DATA_SUFFIXES
from napari_skinseg.formats.cubes.readers import BY_SUFFIX, added_readers
from napari_skinseg.formats.discovery import Found
from napari_skinseg.formats.masks.naming import bare_name
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.tables.case_tables import (
    CaseRow,
    TableOptions,
    merge_rows,
    read_case_table,
)
from napari_skinseg.formats.text import folded, pluralise
from napari_skinseg.intake.case_names import CaseNames
from napari_skinseg.intake.fields import comparable
from napari_skinseg.intake.mask_rows import MaskGroups
from napari_skinseg.intake.plan import Scan
from napari_skinseg.intake.spec import AddSpec
from napari_skinseg.intake.table import Row, absolute, cell_of, column_for


def read_rows(path: Path, spec: AddSpec, cases: CaseNames, scan: Scan) -> dict[str, CaseRow]:
    """The case table's row for each case id. What was not used is noted in `scan`."""
    columns = {field.lower(): title for field, title in spec.columns.items()}
    options = TableOptions(columns, spec.diagnosis_values, spec.date_order)
    names_a_case = cache(lambda cell: bool(cell and _owners_of(cases, cell)))
    table = scan.case_table = read_case_table(path, options, names_a_case)
    claims = defaultdict(list)
    unclaimed = []
    for row in table.rows:
        owners = _row_owners(cases, row)
        if len(owners) == 1:
            claims[owners[0]].append(row)
        elif owners:
            cause = (
                f"{path}, line {row.line}, is ambiguous: it could mean {' or '.join(owners[:5])}."
            )
            scan.problems.append(SkinsegError(f"{cause} Write one of those.", code="row-ambiguous"))
        else:
            unclaimed.append(f"{next(iter(row.names), 'no name')} (line {row.line})")
    remedy = Remedy("Choose the case column", "columns", "case=TITLE", flag="column")
    scan.note(f"Rows of {path.name} that match no case", unclaimed, remedy)
    paired = {}
    for key, found in claims.items():
        if _agree(found):
            paired[key], notes = merge_rows(path, found)
            scan.remarks += notes
        else:
            lines = " and ".join(str(row.line) for row in found)
            cause = f"{path}, lines {lines}, disagree about {key}. Keep one of them."
            scan.problems.append(SkinsegError(cause, code="rows-disagree", subject=key))
    if any(row.fields.get("patient") == "NA" for row in paired.values()):
        cause = "'NA' is taken as one patient's id. If it means unknown, leave those cells empty."
        scan.remarks.append(Problem(cause))
    if tests := sum(row.fields.get("test") is True for row in paired.values()):
        scan.remarks.append(
            Problem(f"{path.name} puts {pluralise(tests, 'case')} in the test set.")
        )
    scan.remarks += table.notes
    return paired


def cells_of(row: CaseRow) -> Row:
    cells = {name: cell_of(value) for name, value in row.fields.items() if name != "test"}
    if "test" in row.fields:
        cells["split"] = "test" if row.fields["test"] else "train"
    return cells | {column_for(title): text for title, text in row.columns.items()}


def named_masks(rows: dict[str, CaseRow], table: Path, found: Found) -> MaskGroups:
    """The masks that the rows name, by a path from the table's folder or a found one's name."""
    by_name = defaultdict(list)
    for mask in found.masks:
        for name in {folded(mask.path.name), folded(mask.path.stem)}:
            by_name[name].append(mask)
    # A table among the images may name masks that lie elsewhere, under the images' own names.
    images = {*found.cubes} - {mask.path for mask in found.masks}
    named = {}
    for key, row in rows.items():
        for annotator, cell in row.masks.items():
            written = Path(cell.replace("\\", "/"))
            path = absolute(table.parent / written)
            alike = by_name[folded(written.name)]
            if path.is_file() and path not in images:
                alike = [mask for mask in alike if mask.path == path]
            elif written.parent.name:
                alike = [each for each in alike if each.path.parent.name == written.parent.name]
            named[key, annotator] = alike or [MaskFile(path)]
    return named


def _agree(rows: list[CaseRow]) -> bool:
    said = {(name, comparable(name, value)) for row in rows for name, value in row.fields.items()}
    said |= {(f"mask {name}", cell) for row in rows for name, cell in row.masks.items()}
    return len(said) == len(dict(said))


@cache
def _file_endings() -> tuple[str, ...]:
    added = (suffix for reader in added_readers() for suffix in reader.suffixes)
    return (*BY_SUFFIX, *added, *filter(None, DATA_SUFFIXES), ".ome")


def _owners_of(cases: CaseNames, cell: str) -> list[str]:
    """The cases that a cell may name, by an id, a file's name, a path or a folder's name."""
    written = PurePosixPath(cell.replace("\\", "/"))
    folders = written.parts[:-1]
    stem = written
    while stem.suffix.lower() in _file_endings():
        stem = stem.with_suffix("")
    return (
        cases.matching(bare_name(written.name), folders)
        or cases.matching(bare_name(stem.name), folders)
        or cases.in_folder(bare_name(written.name), folders)
    )


def _row_owners(cases: CaseNames, row: CaseRow) -> list[str]:
    """A file's name outranks a column that may only number the rows. Other cells must agree."""
    matches = {cell: set(_owners_of(cases, cell)) for cell in row.names}
    files = [found for cell, found in matches.items() if cell.lower().endswith(_file_endings())]
    some = [found for found in matches.values() if found]
    agreed = set.intersection(*some) if some else set()
    if files:
        return sorted(files[0] & agreed or files[0])
    return sorted(agreed or set().union(*some))

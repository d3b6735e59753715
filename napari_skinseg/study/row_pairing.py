"""Pairing the rows of a case table with cases."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from napari_skinseg.errors import Problem
from napari_skinseg.formats.cubes.envi import DATA_SUFFIXES
from napari_skinseg.formats.cubes.readers import BY_SUFFIX, added_readers
from napari_skinseg.formats.masks.naming import bare_name
from napari_skinseg.formats.tables.case_tables import CaseRow, merge_rows
from napari_skinseg.scoring.risk import plain_diagnosis
from napari_skinseg.study.case_names import CaseNames


@cache
def _file_endings() -> tuple[str, ...]:
    added = (suffix for reader in added_readers() for suffix in reader.suffixes)
    return (*BY_SUFFIX, *added, *filter(None, DATA_SUFFIXES), ".ome")


def pair_rows(
    cases: CaseNames, rows: Sequence[CaseRow], table: Path
) -> tuple[dict[str, CaseRow], list[str], list[CaseRow], list[Problem]]:
    """The row of each case, the pairings that were refused, the rows of no case, and notes."""
    claims = defaultdict(list)
    refusals = []
    unclaimed = []
    for row in rows:
        owners = _row_owners(cases, row)
        if len(owners) == 1:
            claims[owners[0]].append(row)
        elif owners:
            refusals.append(
                f"{table}, line {row.line}, is ambiguous: it could mean {' or '.join(owners[:5])}."
                " Write one of those."
            )
        else:
            unclaimed.append(row)
    paired = {}
    notes = []
    for case_id, found in claims.items():
        said = {
            (name, plain_diagnosis(str(value)))
            for row in found
            for name, value in row.fields.items()
        }
        fields = {name: value for row in found for name, value in row.fields.items()}
        if len(said) > len(fields):
            lines = " and ".join(str(row.line) for row in found)
            refusals.append(f"{table}, lines {lines}, disagree about {case_id}. Keep one of them.")
        else:
            paired[case_id], remarks = merge_rows(table, found)
            notes += remarks
    return paired, refusals, unclaimed, notes


def owners_of(cases: CaseNames, cell: str) -> list[str]:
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
    """The cases that a row may name.

    A file's name outranks a column that may only number the rows. Other cells must agree.
    """
    matches = {cell: set(owners_of(cases, cell)) for cell in row.names}
    files = [found for cell, found in matches.items() if cell.lower().endswith(_file_endings())]
    some = [found for found in matches.values() if found]
    agreed = set.intersection(*some) if some else set()
    if files:
        return sorted(files[0] & agreed or files[0])
    return sorted(agreed or set().union(*some))

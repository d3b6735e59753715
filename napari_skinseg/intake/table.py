"""The intake table: rows of text cells, what the cells mean, and the table as a CSV file."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.formats.masks.mask_values import Values
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.reading_options import REFERENCE_FIELDS, Reading
from napari_skinseg.formats.tables.case_tables import unless_blank
from napari_skinseg.formats.tables.dates import DateOrder, read_dates, read_serial_dates
from napari_skinseg.formats.tables.files import read_table, write_table
from napari_skinseg.formats.text import abbreviate_list, words
from napari_skinseg.intake.spec import AddSpec
from napari_skinseg.storage import writing

Row = dict[str, str]
"""An image and one of its masks, by column. A cell that is absent is empty."""

MASK_COLUMNS = ("mask", "mask_part", "annotator", "mask_values", "mask_as")
FIELDS = ("patient", "diagnosis", "lesion", "date", "split", "pixel_mm", "excluded")
READING_COLUMNS = tuple(name for name in Reading.model_fields if name != "band_shifts")
FINDINGS = ("size", "values", "remarks")
"""What checking found. These are written for people, and are not read back."""
COLUMNS = ("add", "case", "image", *MASK_COLUMNS, *FIELDS, *READING_COLUMNS, *FINDINGS)
PATHS = ("image", "mask", *REFERENCE_FIELDS)
CHOICES = {
    "add": ("yes", "no"),
    "mask_as": ("approved", "draft", "inverted"),
    "split": ("train", "test"),
    "band_axis": ("first", "last"),
    "find_references": ("yes", "no"),
    "align": ("yes", "no"),
}

_OWN = "column:"
_SYNONYMS = {"true": "yes", "1": "yes", "x": "yes", "false": "no", "0": "no"}
_NOT_TEXT = {*COLUMNS} - {"case", "patient", "lesion", "diagnosis", "annotator", "mask_part"}
# A spreadsheet would save ids such as 007, 1-2 and 3E5 as other numbers, or as dates.
_LIKE_A_NUMBER = re.compile(r"(?!0$|[1-9]\d{0,10}$)\d[\d\seE.,:/+-]*")


def absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def cell_of(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return " ".join(map(str, value))
    if isinstance(value, dict):
        return json.dumps({str(key): str(each) for key, each in value.items()}, ensure_ascii=False)
    return str(absolute(value) if isinstance(value, Path) else value)


def stated_cells(spec: AddSpec) -> Row:
    """The cells that the options give to every row."""
    names = ("annotator", "mask_values", *READING_COLUMNS)
    stated = spec.with_absolute_paths().model_dump(include=set(names), exclude_defaults=True)
    return {name: cell_of(value) for name, value in stated.items()}


def mask_cells(file: MaskFile) -> Row:
    return {"mask": str(file.path), "mask_part": file.part or ""}


def column_for(title: str) -> str:
    """The column for one of the user's own, whose title may be one of ours too."""
    return f"{_OWN}{title}" if _known(title) in COLUMNS else title


def own_columns(row: Row) -> dict[str, str]:
    return {name.removeprefix(_OWN): cell for name, cell in row.items() if name not in COLUMNS}


def choice_in(row: Row, column: str) -> str:
    typed = row.get(column, "").lower()
    if (choice := _SYNONYMS.get(typed, typed)) and choice not in CHOICES[column]:
        name = row.get("case") or row.get("image") or "no case"
        raise SkinsegError(
            f"The row of {name} has '{row[column]}' under {column}."
            f" Write {' or '.join(CHOICES[column])}.",
            code=f"cell-{column}",
            subject=name,
        )
    return choice


def mask_file_in(row: Row) -> MaskFile | None:
    return MaskFile(Path(row["mask"]), row.get("mask_part") or None) if row.get("mask") else None


def mask_values_in(cell: str) -> Values:
    try:
        return json.loads(cell) if cell.startswith("{") else cell
    except ValueError:
        raise SkinsegError(f"'{cell}' is not understood. Write it like 1=skin,2=lesion.") from None


def reading_in(row: Row) -> Reading:
    cells = {name: row[name] for name in READING_COLUMNS if row.get(name)}
    cells |= {name: choice_in(row, name) for name in cells.keys() & CHOICES}
    return _reading(tuple(cells.items()))


@lru_cache(maxsize=64)
def _reading(cells: tuple[tuple[str, str], ...]) -> Reading:
    return Reading(**dict(cells))


def write_plan(path: Path, columns: Sequence[str], rows: Sequence[Row]) -> None:
    """Files below the table's folder are named from there, so that they can move together."""
    if path.suffix.lower() != ".csv":
        raise SkinsegError(f"A plan is written as a CSV file. Give {path} the ending .csv.")
    folder = cell_of(path.parent) + os.sep

    def written(column: str, cell: str) -> str:
        if column not in _NOT_TEXT and _LIKE_A_NUMBER.fullmatch(cell):
            return f"'{cell}"
        return cell.removeprefix(folder) if column in PATHS else cell

    if path.exists():
        if not any({"add", *FINDINGS} <= {*map(_known, cells)} for _, cells in _lines(path)[:1]):
            raise SkinsegError(f"{path} exists already, and is not a plan. Choose another name.")
        backups = (Path(f"{path}.bak{number or ''}") for number in count())
        with writing(path):  # It may hold corrections, and so may an earlier backup.
            path.replace(next(each for each in backups if not each.exists()))
    write_table(path, columns, ({name: written(name, row[name]) for name in row} for row in rows))


def read_plan(path: Path, date_order: DateOrder | None) -> list[Row]:
    (_, header), *lines = _lines(path) or [(0, [])]
    columns = list(map(_column, header))
    if not {"image", "case"} & set(columns):
        raise SkinsegError(f"{path} is not a plan: it has no column called 'image' or 'case'.")
    if twice := [name for name in columns if name and columns.count(name) > 1]:
        raise SkinsegError(f"{path} has two columns called '{twice[0]}'. Remove one.")
    rows = []
    for line, cells in lines:
        row = dict(zip(columns, cells, strict=False))
        row.pop("", None)
        if sum(map(bool, cells)) > sum(map(bool, row.values())):
            raise SkinsegError(
                f"{path}, line {line}, has a cell under no title. Give its column a title, or put"
                " quotes around any text that holds the separator."
            )
        if cells != header:
            rows.append(tidied(row, path.parent))
    return _with_plain_dates(path, rows, date_order)


def tidied(row: Mapping[str, Any], folder: Path) -> Row:
    """A row as someone has typed it, with its paths made absolute from `folder`."""
    cells = {_column(title): _typed(cell) for title, cell in row.items()}
    for name, cell in cells.items():
        if name == "excluded":
            cells[name] = "" if _SYNONYMS.get(cell.lower(), cell.lower()) == "no" else cell
        elif name in FIELDS and not unless_blank(cell):
            cells[name] = ""
        elif cell and (name in PATHS or (name == "wavelengths" and (folder / cell).is_file())):
            cells[name] = cell_of(folder / cell.replace("\\", "/"))
        elif name not in _NOT_TEXT and cell[:1] == "'" and _LIKE_A_NUMBER.fullmatch(cell[1:]):
            cells[name] = cell[1:]
    return {name: cell for name, cell in cells.items() if name not in FINDINGS}


def _typed(cell: Any) -> str:
    """A DataFrame has NaN in its empty cells."""
    is_empty = cell is None or (isinstance(cell, float) and math.isnan(cell))
    return "" if is_empty else cell_of(cell).strip()


def _column(title: str) -> str:
    return _known(title) if _known(title) in COLUMNS else title


def _lines(path: Path) -> list[tuple[int, list[str]]]:
    return read_table(path, lambda cells: sum(_known(cell) in COLUMNS for cell in cells))


@lru_cache(maxsize=256)
def _known(title: str) -> str:
    return "_".join(words(title))


def _with_plain_dates(path: Path, rows: list[Row], order: DateOrder | None) -> list[Row]:
    """A spreadsheet saves dates in its own way, which only the whole column can show."""
    cells = [row.get("date", "") for row in rows]
    dates, unclear = read_dates(cells, order)
    dates |= read_serial_dates(cells)
    if unclear:
        raise SkinsegError(
            f"Either the day or the month may come first in these dates of {path}:"
            f" {abbreviate_list(unclear)}.",
            Remedy("Say which comes first", "date_order", "day-first"),
        )
    return [
        row | {"date": str(dates[row["date"]])} if row.get("date") in dates else row for row in rows
    ]

"""CSV and Excel tables: read as people save them, written so that no text becomes a formula."""

import csv
import datetime
import io
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.text import read_text
from napari_skinseg.storage import write_text

MAX_ROWS = 1_000_000

Row = tuple[int, list[str]]
"""A line number and its cells."""

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")

_TITLE_ROWS = 50
_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_UNCLOSED_QUOTE = re.compile(r'(^|[,;\t|])"[^"]*[\r\n][^"]*\S[^"]*\Z', re.MULTILINE)
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def read_table(path: Path, header_score: Callable[[list[str]], int]) -> list[Row]:
    """The header row and the non-empty rows below it, or nothing if no row scores as a header.

    Among sheets, separators and leading rows, the best-scoring header wins.
    """

    def best_score(rows: Sequence[list[str]]) -> int:
        return max(map(header_score, rows), default=0)

    best = 0
    table = []
    for rows in read_sheets(path, best_score):
        for at, (_, cells) in enumerate(rows[:_TITLE_ROWS]):
            if (score := header_score(cells)) > best:
                best = score
                table = rows[at:]
    return table


def read_sheets(path: Path, score: Callable[[Sequence[list[str]]], int]) -> list[list[Row]]:
    """The non-empty rows of each sheet.

    A text file is one sheet, split at the separator under which its first rows `score` best.
    """
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise SkinsegError(
            f"{path} is not a kind of table that can be read. Save it as .xlsx or .csv."
        )
    with reading(path):
        return _workbook_sheets(path) if is_workbook(path) else [_text_rows(path, score)]


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_escaped, columns))
    writer.writerows([_escaped(row.get(column)) for column in columns] for row in rows)
    content = text.getvalue()
    # Excel needs a byte order mark to read anything beyond ASCII.
    write_text(path, content, "utf-8" if content.isascii() else "utf-8-sig")


def _escaped(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    if isinstance(value, str) and (
        value.startswith(_FORMULA) or value.lstrip().startswith(_FORMULA)
    ):
        return f"'{value}"
    return value


def _tidy(rows: Iterable[tuple[int, Sequence[str]]], path: Path) -> list[Row]:
    kept: list[Row] = []
    for line, cells in rows:
        if len(kept) > MAX_ROWS:
            raise SkinsegError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")
        cells = [cell.translate(_INVISIBLE).strip() for cell in cells]
        cells = [
            cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA) else cell
            for cell in cells
        ]
        if any(cells):
            kept.append((line, cells))
    return kept


def _text_rows(path: Path, score: Callable[[Sequence[list[str]]], int]) -> list[Row]:
    text = read_text(path)
    # The csv module would silently take the rest of the file for one cell.
    if text.count('"') % 2 and _UNCLOSED_QUOTE.search(text):
        raise SkinsegError(f"{path} has a quotation mark that is never closed. Remove it.")
    head = text.splitlines()[: _TITLE_ROWS * 4]

    def fit(separator: str) -> int:
        rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
        return score([[cell.strip() for cell in cells] for cells in rows])

    lines = io.StringIO(text, newline=None)
    rows = csv.reader(lines, delimiter=max(",;\t|", key=fit), skipinitialspace=True)
    return _tidy(enumerate(rows, 1), path)


def _workbook_sheets(path: Path) -> list[list[Row]]:
    import openpyxl  # Slow to import, and most tables are CSV.

    workbook = openpyxl.load_workbook(path, data_only=True)
    return [_tidy(_filled_rows(path, sheet), path) for sheet in workbook.worksheets]


def _filled_rows(path: Path, sheet: Any) -> list[tuple[int, list[str]]]:
    # Every public way through a sheet makes each cell up to the last one that has a format.
    texts = {
        place: _cell_text(cell) for place, cell in sheet._cells.items() if cell.value is not None
    }
    lines = sorted({line for line, _ in texts})
    width = max((column for _, column in texts), default=0)
    if len(lines) * width > 20 * MAX_ROWS:
        raise SkinsegError(f"{path} has too many cells. Copy the table to a new workbook.")
    for merged in sheet.merged_cells.ranges:
        # A patient's cell is often merged down across their scans.
        text = texts.get((merged.min_row, merged.min_col), "")
        texts |= {
            (line, merged.min_col): text for line in range(merged.min_row, merged.max_row + 1)
        }
    return [(line, [texts.get((line, at + 1), "") for at in range(width)]) for line in lines]


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        padded = re.fullmatch("0+", cell.number_format)
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)

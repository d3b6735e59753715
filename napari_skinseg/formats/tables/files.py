"""CSV and Excel tables: read as people save them, written so that no text becomes a formula."""

import csv
import datetime
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.tables.cells import number_in
from napari_skinseg.formats.text import read_text
from napari_skinseg.storage import write_text

MAX_ROWS = 1_000_000

Row = tuple[int, list[str]]
"""A line number and its cells."""

HeaderScore = Callable[[Sequence[list[str]], int], tuple[int, ...]]
"""Of a table's first rows, how well the one at an index would do as the header. Empty if not."""

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")

_TITLE_ROWS = 50
_HEAD_ROWS = 200
_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_UNCLOSED_QUOTE = re.compile(r'(^|[,;\t|])"[^"]*[\r\n][^"]*\S[^"]*\Z', re.MULTILINE)
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def read_table(path: Path, header_score: Callable[[list[str]], int]) -> list[Row]:
    """As `find_table`, for a header that can be known by its own cells."""

    def score(rows: Sequence[list[str]], at: int) -> tuple[int, ...]:
        own = header_score(rows[at]) if at < _TITLE_ROWS else 0
        return (own,) if own > 0 else ()

    return find_table(path, score)


def find_table(path: Path, header_score: HeaderScore, spaces: bool = False) -> list[Row]:
    """The header row and the non-empty rows below it, or nothing if no row scores as a header.

    Among sheets, separators and leading rows, the best-scoring header wins. With `spaces`, those
    are tried as a separator too.
    """
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise SkinsegError(
            f"{path} is not a kind of table that can be read. Save it as .xlsx or .csv."
        )
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    best: tuple[int, ...] = ()
    table: Iterable[Row] = []
    with reading(path):
        for sheet in _workbook_sheets(path) if is_workbook else _splittings(path, spaces):
            rows = _tidy(sheet, path)
            head = list(islice(rows, _HEAD_ROWS))
            cells = [cells for _, cells in head]
            for at in range(len(head)):
                if (score := header_score(cells, at)) > best:
                    best = score
                    table = chain(head[at:], rows)
        return list(table)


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


def _tidy(rows: Iterable[Row], path: Path) -> Iterator[Row]:
    kept = 0
    for line, cells in rows:
        if kept > MAX_ROWS:
            raise SkinsegError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")
        cells = [cell.translate(_INVISIBLE).strip() for cell in cells]
        cells = [
            cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA) else cell
            for cell in cells
        ]
        if any(cells):
            kept += 1
            yield line, cells


def _splittings(path: Path, spaces: bool) -> Iterator[Iterable[Row]]:
    """The rows of a text file under each separator."""
    text = read_text(path)
    # The csv module would silently take the rest of the file for one cell.
    if text.count('"') % 2 and _UNCLOSED_QUOTE.search(text):
        raise SkinsegError(f"{path} has a quotation mark that is never closed. Remove it.")
    lines = io.StringIO(text, newline=None).readlines()
    for separator in ",;\t|":
        yield enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1)
    if spaces:
        yield _split_at_spaces(lines)


def _split_at_spaces(lines: list[str]) -> list[Row]:
    """Keeps a unit in brackets with its title, and drops sentences above the numbers."""
    plain = (line.lstrip("#%").strip() for line in lines)
    rows = [(at, re.split(r"\s+(?![\s(\[])", line)) for at, line in enumerate(plain, 1) if line]
    widths = {len(cells) for _, cells in rows if number_in(cells[0]) is not None}
    start = next((at for at, (_, cells) in enumerate(rows) if len(cells) in widths), 0)
    return rows[start:]


def _workbook_sheets(path: Path) -> list[list[Row]]:
    import openpyxl  # Slow to import, and most tables are CSV.

    workbook = openpyxl.load_workbook(path, data_only=True)
    return [_filled_rows(path, sheet) for sheet in workbook.worksheets]


def _filled_rows(path: Path, sheet: Any) -> list[Row]:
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

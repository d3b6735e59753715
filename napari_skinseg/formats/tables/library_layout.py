"""Finding the titles and the numbers in a table of reference spectra."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from napari_skinseg.formats.tables.cells import number_in
from napari_skinseg.formats.tables.files import Row, is_workbook, read_sheets
from napari_skinseg.formats.text import read_text

_HEAD_ROWS = 200
_WAVELENGTH = re.compile(r"(?<!micro)wave|lambda|λ|^\W*(nm|wl|[uµμ]m)\W*$", re.IGNORECASE)
_SETTING = re.compile(
    r"range|start|step|resolution|\b(end|min|max|units?)\b(?!\W*[nuµμ]m)", re.IGNORECASE
)
_BAND_TITLE = re.compile(r"[a-z]{0,4}[ _]?([\d.,]+)[ _]?(?:nm)?", re.IGNORECASE)


def header_and_rows(path: Path) -> tuple[list[str], list[Row]]:
    """The titles, which are empty if the table has none, and the rows below at the same width."""
    sheets = read_sheets(path, _number_score)
    if not is_workbook(path):
        sheets.append(_split_at_spaces(read_text(path)))
    rows = max(sheets, key=_sheet_score)
    numeric = [at for at, (_, cells) in enumerate(rows) if _count_numbers(cells) > 1]
    if not numeric:
        return [], []
    at = _header_place([cells for _, cells in rows[: min(numeric[-1], _HEAD_ROWS)]], numeric[0])
    header = [] if at is None else [unicodedata.normalize("NFKC", cell) for cell in rows[at][1]]
    rows = rows[numeric[0] if at is None else at + 1 :]
    width = max(len(header), *(len(cells) for _, cells in rows))
    return _padded(header, width), [(line, _padded(cells, width)) for line, cells in rows]


def is_wavelength_title(title: str) -> bool:
    """An instrument's setting above the table, such as "Wavelength range", is not one."""
    return bool(_WAVELENGTH.search(title)) and not _SETTING.search(title)


def band_columns(header: Sequence[str]) -> dict[int, float]:
    """The wavelength of each column that is titled by one, if three or more are and in order."""
    matches = (_BAND_TITLE.fullmatch(title) for title in header)
    numbers = (number_in(match[1]) if match else None for match in matches)
    bands = {at: number for at, number in enumerate(numbers) if number is not None}
    steps = {after > before for before, after in pairwise(bands.values())}
    return bands if len(bands) >= 3 and len(steps) == 1 and min(bands.values()) > 0 else {}


def quantity_in(cell: str) -> float | None:
    """A number, which may be followed by nm or be a percentage."""
    if cell.endswith("%"):
        percent = number_in(cell[:-1])
        return None if percent is None else percent / 100
    return number_in(cell.removesuffix("nm"))


def _header_place(rows: list[list[str]], first_numeric: int) -> int | None:
    """The fullest row that names or lists the wavelengths, else the fullest above the numbers."""
    filled = [sum(map(bool, cells)) for cells in rows]
    candidates = [at for at, count in enumerate(filled) if count > 1]
    titled = [
        at
        for at in candidates
        if _names_wavelengths(rows[at])
        # A row of values may be in order by chance, but then its titles lie above it.
        or _count_band_titles(rows[at]) > max(filled[:at], default=0)
    ]
    above = [at for at in candidates if at < first_numeric]
    return max(titled or above, key=lambda at: filled[at], default=None)


def _names_wavelengths(cells: list[str]) -> bool:
    is_setting = _SETTING.search(cells[0]) and not is_wavelength_title(cells[0])
    return not is_setting and any(is_wavelength_title(cell) and len(cell) < 30 for cell in cells)


def _count_band_titles(cells: list[str]) -> int:
    """Of a row that lists wavelengths in nm or µm, after a title for the spectra's names."""
    bands = band_columns(cells)
    if not bands or 0 in bands or max(bands.values()) > 100 * min(bands.values()):
        return 0
    return len(bands)


def _split_at_spaces(text: str) -> list[Row]:
    """Keeps a unit in brackets with its title, and drops sentences above the numbers."""
    lines = (line.lstrip("#%").strip() for line in text.splitlines())
    rows = [(at, re.split(r"\s+(?![\s(\[])", line)) for at, line in enumerate(lines, 1) if line]
    widths = {len(cells) for _, cells in rows if number_in(cells[0]) is not None}
    start = next((at for at, (_, cells) in enumerate(rows) if len(cells) in widths), 0)
    return rows[start:]


def _sheet_score(rows: list[Row]) -> tuple[bool, bool, int]:
    """Among sheets, one that names its wavelengths beats one with more numbers."""
    head = [cells for _, cells in rows[:_HEAD_ROWS]]
    has_columns = any(_count_numbers(cells) > 1 for cells in head)
    is_titled = any(len(cells) > 1 and _names_wavelengths(cells) for cells in head)
    return has_columns, is_titled, _number_score(head)


def _number_score(rows: Sequence[list[str]]) -> int:
    """The wrong separator gives few cells that are numbers, and leaves digits in the others."""
    with_digits = [cell for cells in rows for cell in cells if re.search(r"\d", cell)]
    return 2 * _count_numbers(with_digits) - len(with_digits)


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(quantity_in(cell) is not None for cell in cells)


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))

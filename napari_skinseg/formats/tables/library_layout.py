"""Finding the titles and the numbers in a table of reference spectra."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from napari_skinseg.formats.tables.cells import number_in
from napari_skinseg.formats.tables.files import Row, find_table

_WAVELENGTH = re.compile(r"(?<!micro)wave|lambda|λ|^\W*(nm|wl|[uµμ]m)\W*$", re.IGNORECASE)
_SETTING = re.compile(
    r"range|start|step|resolution|\b(end|min|max|units?)\b(?!\W*[nuµμ]m)", re.IGNORECASE
)
_BAND_TITLE = re.compile(r"[a-z]{0,4}[ _]?([\d.,]+)[ _]?(?:nm)?", re.IGNORECASE)


def header_and_rows(path: Path) -> tuple[list[str], list[Row]]:
    """The titles, which are empty if the table has none, and the rows below at the same width."""
    rows = find_table(path, _header_score, spaces=True)
    if not rows:
        return [], []
    header = []
    first = rows[0][1]
    if not _has_numbers([first]) or _names_wavelengths(first) or _count_band_titles(first):
        header = [unicodedata.normalize("NFKC", cell) for cell in rows.pop(0)[1]]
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


def _header_score(rows: Sequence[list[str]], at: int) -> tuple[int, ...]:
    """The fullest row that names or lists the wavelengths is best, then the fullest above the
    numbers. A table without titles begins at its first numbers."""
    cells = rows[at]
    filled = sum(map(bool, cells))
    if filled < 2 or not _has_numbers(rows[at + 1 :]):
        return ()
    bands = _count_band_titles(cells)
    # A row of values may be in order by chance, but then its titles lie above it.
    lists_bands = bands > 0 and all(sum(map(bool, above)) < bands for above in rows[:at])
    is_titled = lists_bands or _names_wavelengths(cells)
    if not is_titled and _has_numbers(rows[:at]):
        return ()
    return is_titled, _number_score(rows), is_titled or not _has_numbers([cells]), filled


def _has_numbers(rows: Sequence[list[str]]) -> bool:
    return any(_count_numbers(cells) > 1 for cells in rows)


def _names_wavelengths(cells: list[str]) -> bool:
    is_setting = _SETTING.search(cells[0]) and not is_wavelength_title(cells[0])
    return not is_setting and any(is_wavelength_title(cell) and len(cell) < 30 for cell in cells)


def _count_band_titles(cells: list[str]) -> int:
    """Of a row that lists wavelengths in nm or µm, after a title for the spectra's names."""
    bands = band_columns(cells)
    if not bands or 0 in bands or max(bands.values()) > 100 * min(bands.values()):
        return 0
    return len(bands)


def _number_score(rows: Sequence[list[str]]) -> int:
    """The wrong separator gives few cells that are numbers, and leaves digits in the others."""
    with_digits = [cell for cells in rows for cell in cells if re.search(r"\d", cell)]
    return 2 * _count_numbers(with_digits) - len(with_digits)


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(quantity_in(cell) is not None for cell in cells)


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))

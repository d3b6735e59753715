"""Tables of reference spectra, with a column or a row for each spectrum."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.tables.cells import is_total, refuse_thousands
from napari_skinseg.formats.tables.files import Row
from napari_skinseg.formats.tables.library_layout import (
    band_columns,
    header_and_rows,
    is_wavelength_title,
    quantity_in,
)
from napari_skinseg.formats.text import abbreviate_list, words

_OTHER_UNIT = re.compile(r"wave.?number|cm\W{0,2}1|1/cm|å|angstr|\b(ev|thz)\b", re.IGNORECASE)
_STATISTIC = re.compile(r"(mean|average|median|min(imum)?|max(imum)?|sd|std|count):?", re.I)
_NAME_WORDS = {"id", "name", "sample", "patient", "subject", "label"}
_INDEX_WORDS = {"id", "index", "no", "nr", "number", "row", "band", "pixel"}
_BLANKS = ("", "na", "n/a", "#n/a", "nan", "-", "–")


class StoredSpectrum(NamedTuple):
    """A spectrum as its file lists it, with wavelengths in any unit and NaN for gaps."""

    name: str
    wavelengths: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class LibraryTable:
    """A table's spectra, with the titles of the columns and the lines that were not read."""

    spectra: list[StoredSpectrum]
    unused_columns: list[str]
    unused_lines: list[int]

    def notes(self, path: Path) -> list[str]:
        notes = []
        if self.unused_columns:
            titles = abbreviate_list(self.unused_columns)
            notes.append(f"These columns of {path.name} were not read as spectra: {titles}.")
        if self.unused_lines:
            lines = abbreviate_list(self.unused_lines)
            notes.append(f"These lines of {path.name} were not read as spectra: {lines}.")
        return notes


def read_library_table(path: Path) -> LibraryTable:
    header, rows = header_and_rows(path)
    numeric = [at for at in range(len(header)) if _is_numeric([cells[at] for _, cells in rows])]
    read = _read_rows if _has_spectra_in_rows(header, rows, numeric) else _read_columns
    table = read(path, header, rows, numeric) if numeric else None
    if table is None or not table.spectra:
        raise SkinsegError(
            f"{path} holds no spectra. It needs a column of wavelengths, and one for each spectrum."
        )
    return table


def numbered_name(path: Path, number: int, count: int) -> str:
    """For one of `count` spectra that its file leaves unnamed."""
    return path.stem if count == 1 else f"{path.stem} {number}"


def _has_spectra_in_rows(header: list[str], rows: list[Row], numeric: list[int]) -> bool:
    """Columns titled s1, s2 and s3 are spectra if there is a column of wavelengths beside them."""
    bands = band_columns(header)
    others = [at for at in numeric if at not in bands]
    if not bands or any(is_wavelength_title(header[at]) for at in others):
        return False
    if 0 not in others or _NAME_WORDS.intersection(words(header[0])):
        return True
    return _is_counting(np.array([quantity_in(cells[0]) for _, cells in rows], float))


def _read_rows(path: Path, header: list[str], rows: list[Row], numeric: list[int]) -> LibraryTable:
    """Each row is a spectrum, named by the first column of text."""
    bands = band_columns(header)
    others = _filled_columns(header, rows, without=list(bands))
    name_at = min(others, key=lambda at: (at in numeric, at), default=None)
    used = [
        (line, cells)
        for line, cells in rows
        if cells != header
        and not is_total(_first_filled(cells))
        and any(quantity_in(cells[at]) is not None for at in bands)
    ]
    _refuse_thousands(path, used, list(bands), [header[at] for at in bands])
    wavelengths = np.array(list(bands.values()))
    spectra = []
    for number, (line, cells) in enumerate(used, 1):
        name = "" if name_at is None else cells[name_at]
        values = np.array([_number(path, line, cells[at]) for at in bands])
        name = name or numbered_name(path, number, len(used))
        spectra.append(StoredSpectrum(name, wavelengths, values))
    unused = [_title(header, at) for at in others if at != name_at]
    return LibraryTable(spectra, unused, _lines_without(rows, used))


def _read_columns(
    path: Path, header: list[str], rows: list[Row], numeric: list[int]
) -> LibraryTable:
    """Each column of numbers is a spectrum, or the wavelengths of those that follow it."""
    axes = [at for at in numeric if is_wavelength_title(header[at])] or numeric[:1]
    used = _measured_rows(path, header, rows, axes)
    _refuse_thousands(path, used, numeric, [cells[at] for _, cells in used for at in axes])
    columns = {
        at: np.array([_number(path, line, cells[at]) for line, cells in used]) for at in numeric
    }
    for at in axes:
        _check_wavelengths(path, header[at], columns[at])
    places = [at for at in numeric if at not in axes and _is_spectrum(header[at], columns[at])]
    spectra = []
    for number, at in enumerate(places, 1):
        axis = max((axis for axis in axes if axis < at), default=axes[0])
        name = header[at] or numbered_name(path, number, len(places))
        spectra.append(StoredSpectrum(name, columns[axis], columns[at]))
    unused = [_title(header, at) for at in _filled_columns(header, used, without=axes + places)]
    return LibraryTable(spectra, unused, _lines_without(rows, used))


def _measured_rows(path: Path, header: list[str], rows: list[Row], axes: list[int]) -> list[Row]:
    """The rows that have a wavelength. Others may be units, comments, totals or a footer."""
    rows = [(line, cells) for line, cells in rows if cells != header]
    captions = [_first_filled(cells) for _, cells in rows]
    rows = [
        row
        for row, caption in zip(rows, captions, strict=True)
        if not (
            is_total(caption) or (_STATISTIC.fullmatch(caption) and captions.count(caption) == 1)
        )
    ]
    used = [row for row in rows if any(quantity_in(row[1][at]) is not None for at in axes)]
    unused_lines = set(_lines_without(rows, used))
    for line, cells in rows:
        if line not in unused_lines or all(quantity_in(cell) is None for cell in cells):
            continue
        # Values between the others, or beside a mistyped wavelength, were meant to be read.
        cell = cells[axes[0]]
        is_inside = bool(used) and used[0][0] < line < used[-1][0]
        if cell.casefold() not in _BLANKS and (is_inside or re.search(r"\d", cell)):
            raise _not_a_number(path, line, cell)
    return used


def _check_wavelengths(path: Path, title: str, numbers: np.ndarray) -> None:
    numbers = numbers[np.isfinite(numbers)]
    if _OTHER_UNIT.search(title):
        raise SkinsegError(f"{path}: '{title:.30}' is not in nm or µm. Convert it to nm.")
    if len(np.unique(numbers)) < len(numbers):
        raise SkinsegError(f"{path} repeats wavelengths. Give each spectrum a column of its own.")
    steps = np.diff(numbers)
    is_ordered = np.all(steps > 0) or np.all(steps < 0)
    if _is_counting(numbers) or not (is_ordered or is_wavelength_title(title)):
        raise SkinsegError(
            f"{path} lists no wavelengths: its first column of numbers holds ids or band numbers."
            " Give the wavelengths in a column titled 'wavelength'."
        )


def _refuse_thousands(path: Path, rows: list[Row], places: list[int], axis: list[str]) -> None:
    # No wavelength is 400,123 nm, so such a one proves that commas are decimal.
    decimal_comma = any(re.match(r"\d{3},\d", cell) for cell in axis)
    numbers = ((line, cells[at]) for line, cells in rows for at in places)
    refuse_thousands(path, numbers, decimal_comma)


def _is_numeric(cells: Sequence[str]) -> bool:
    """Whether a column holds numbers. One or two among its words are only notes."""
    is_number = [quantity_in(cell) is not None for cell in cells]
    if not any(is_number):
        return False
    first = is_number.index(True)
    filled = sum(cell.casefold() not in _BLANKS for cell in cells[first:])
    return sum(is_number) > 2 or 2 * sum(is_number) >= filled


def _is_spectrum(title: str, numbers: np.ndarray) -> bool:
    is_index = _INDEX_WORDS.issuperset(words(title)) and _is_counting(numbers)
    return int(np.isfinite(numbers).sum()) > 1 and not is_index


def _is_counting(numbers: np.ndarray) -> bool:
    return bool(len(numbers) and numbers[0] in (0, 1) and np.all(np.diff(numbers) == 1))


def _filled_columns(header: list[str], rows: list[Row], without: list[int]) -> list[int]:
    places = sorted(set(range(len(header))) - set(without))
    return [at for at in places if header[at] or any(cells[at] for _, cells in rows)]


def _lines_without(rows: list[Row], used: list[Row]) -> list[int]:
    return sorted({line for line, _ in rows} - {line for line, _ in used})


def _first_filled(cells: list[str]) -> str:
    return next(filter(None, cells), "")


def _title(header: list[str], at: int) -> str:
    return header[at] or f"column {at + 1}"


def _number(path: Path, line: int, cell: str) -> float:
    number = np.nan if cell.casefold() in _BLANKS else quantity_in(cell)
    if number is None:
        raise _not_a_number(path, line, cell)
    return number


def _not_a_number(path: Path, line: int, cell: str) -> SkinsegError:
    return SkinsegError(f"{path}, line {line}: '{cell:.30}' is not a number. Correct or remove it.")

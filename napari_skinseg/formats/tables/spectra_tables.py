"""Tables of labelled spectra, one a row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.tables.cells import is_total, number_in, refuse_thousands
from napari_skinseg.formats.tables.columns import titled
from napari_skinseg.formats.tables.files import Row, read_table
from napari_skinseg.formats.text import words

_LABEL = {"label", "class", "diagnosis", "dx", "target"}
_PATIENT = {"patient", "subject", "participant"}
_TRAITS = {"age", "sex", "gender", "group", "type", "diagnosis", "site"}
_BAND = re.compile(
    r"(?:band|b|nm|wl|x|r)?[ _]?-?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?[ _]?(?:nm)?", re.IGNORECASE
)
_SHORTEST_NM = 200


@dataclass(frozen=True)
class SpectraTable:
    """`values` is (spectrum, band). A patient is empty where unknown. `unused` names the other
    columns, and `wavelengths` are the numbers in the bands' titles, if they have any."""

    values: np.ndarray
    labels: list[str]
    patients: list[str]
    unused: Sequence[str] = ()
    wavelengths: np.ndarray | None = None


def read_spectra(path: Path) -> SpectraTable:
    """Read columns titled by wavelength, a `label` and perhaps a `patient`.

    In a table with no header, the label is the last column.
    """
    table = _rows(path)
    header = table[0][1]
    label = _label_column(header)
    if label is None:
        return _read_without_header(path, table)
    patient = _patient_column(header)
    bands = [at for at, title in enumerate(header) if _BAND.fullmatch(title)]
    rows = [row for row in table if row[1] != header]
    if not rows:
        raise _no_spectra(path)
    _check_widths(path, rows, label, max(label, *bands), len(header))
    return SpectraTable(
        _values(path, rows, bands),
        _labels(rows, label),
        [_patient(cells, patient) for _, cells in rows],
        [title for at, title in enumerate(header) if title and at not in (label, patient, *bands)],
        _wavelengths([header[at] for at in bands]),
    )


def _read_without_header(path: Path, rows: list[Row]) -> SpectraTable:
    first = rows[0][1]
    label = max(at for at, cell in enumerate(first) if cell)
    classes = Counter(cells[label] for _, cells in rows if len(cells) > label)
    if classes[first[label]] == 1 and _are_titles(first[:label]):
        raise SkinsegError(f"{path} has no 'label' column. Give its column of classes that title.")
    if len(classes) > max(2, len(rows) / 2):
        raise SkinsegError(
            f"{path} has no 'label' column, and its last column holds no classes. Name one 'label'."
        )
    _check_widths(path, rows, label, label, len(first))
    return SpectraTable(_values(path, rows, range(label)), _labels(rows, label), [""] * len(rows))


def _are_titles(cells: list[str]) -> bool:
    """Whether the cells are words, or wavelengths or band numbers in order."""
    numbers = [number for number in map(number_in, cells) if number is not None]
    if len(numbers) < len(cells):
        return True
    steps = np.diff(numbers)
    is_ordered = np.all(steps > 0) or np.all(steps < 0)
    return bool(np.all(steps == 1) or (is_ordered and min(numbers) >= _SHORTEST_NM))


def _rows(path: Path) -> list[Row]:
    table = [
        (line, [unicodedata.normalize("NFKC", cell) for cell in cells])
        for line, cells in read_table(path, _header_score)
        if not is_total(cells[0])
    ]
    if len(table) < 2:
        raise _no_spectra(path)
    return table


def _no_spectra(path: Path) -> SkinsegError:
    return SkinsegError(
        f"{path} holds no spectra. It needs a 'label' column, and one column for each band."
    )


def _check_widths(path: Path, rows: list[Row], label: int, last_used: int, width: int) -> None:
    for line, cells in rows:
        if len(cells) <= last_used or not cells[label] or any(cells[width:]):
            raise SkinsegError(
                f"{path}, line {line}, has no label, or not as many cells as the first row."
                " Correct or remove that line."
            )


def _labels(rows: list[Row], label: int) -> list[str]:
    return [" ".join(cells[label].casefold().split()) for _, cells in rows]


def _patient(cells: list[str], at: int | None) -> str:
    return cells[at].casefold() if at is not None and at < len(cells) else ""


def _wavelengths(titles: list[str]) -> np.ndarray | None:
    """None if the titles only number the bands."""
    found = [re.sub(r"^\D+|\D+$", "", title).replace(",", ".") for title in titles]
    numbers = np.array(found, float)
    return numbers if len(numbers) and numbers.min() >= _SHORTEST_NM else None


def _values(path: Path, rows: list[Row], bands: Sequence[int]) -> np.ndarray:
    refuse_thousands(path, ((line, cells[at]) for line, cells in rows for at in bands))
    numbers = [[_number(path, line, cells[at]) for at in bands] for line, cells in rows]
    return np.array(numbers, np.float32)


def _label_column(header: list[str]) -> int | None:
    """A plain `diagnosis` comes before a `diagnosis date`."""
    found = _starting_with(header, _LABEL)
    return min(found, key=lambda at: len(words(header[at])) > 1, default=None)


def _patient_column(header: list[str]) -> int | None:
    """The patient's id, as in a case table, or else anything of theirs that may tell them apart."""
    others = [at for at in _starting_with(header, _PATIENT) if not _TRAITS & {*words(header[at])}]
    return next(iter(titled("patient", header) + others), None)


def _starting_with(header: list[str], names: set[str]) -> list[int]:
    return [at for at, title in enumerate(header) if names & set(words(title)[:1])]


def _header_score(cells: list[str]) -> int:
    if sum(bool(_BAND.fullmatch(cell)) for cell in cells) < 2:
        return 0
    return len(cells) + (1_000_000 if _starting_with(cells, _LABEL) else 0)


def _number(path: Path, line: int, cell: str) -> float:
    number = number_in(cell)
    if number is None:
        raise SkinsegError(
            f"{path}, line {line}: '{cell:.30}' is not a number. Correct or remove that row."
        )
    return number

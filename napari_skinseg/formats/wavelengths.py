"""Wavelengths in nanometres, from whatever a file or a user gives."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.sources import MAX_BANDS, refusal
from napari_skinseg.formats.tables.files import read_table
from napari_skinseg.formats.text import read_text

_NUMBER = r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_LEAST_IN_ANY_UNIT = 1e-12
_TITLE = re.compile(r"wave|lambda|^nm$|^wl$", re.IGNORECASE)
# A number, a unit or a comment.
_SOUND_CELL = re.compile(rf"{_NUMBER}(?:[nuµμ]m)?(?:$|[\s,;])|\W?[nuµμ]m\W?$|#\s")
_WITH_UNIT = re.compile(r"(\d+(?:[.,]\d+)?)[ _]?(nm|nano|[uµμ]m|micro)", re.IGNORECASE)


def to_nanometres(
    path: Path, values: Sequence[float] | np.ndarray, bands: int, unit: str = ""
) -> np.ndarray | None:
    """Convert wavelengths to nanometres. None if the values only number the bands.

    Light from skin lies between 200 and 20,000 nm, so magnitude tells metres, micrometres and
    nanometres apart more surely than a unit that a script copied from another header.
    """
    numbers = np.asarray(values, float).ravel()
    unit = unit.strip().casefold()
    if len(numbers) != bands:
        raise refusal(
            path,
            "bad-wavelengths",
            f"has {bands} bands but {len(numbers)} wavelengths are listed for it. "
            "Correct the wavelength list.",
        )
    counted = numbers[0] in (0, 1) and np.all(np.diff(numbers) == 1)
    if unit.startswith(("index", "band")) or counted or not numbers.any():
        return None
    if not (np.isfinite(numbers).all() and numbers.min() > _LEAST_IN_ANY_UNIT):
        raise refusal(
            path,
            "bad-wavelengths",
            "lists wavelengths that are not positive numbers. Correct them.",
        )
    if unit.replace(" ", "").startswith(("wavenumber", "cm-1", "cm^-1", "1/cm")):
        return 1e7 / numbers
    if unit.startswith(("angstr", "ångstr")):
        return numbers / 10
    if unit.endswith("hz"):
        raise refusal(
            path, "bad-wavelengths", f"gives its wavelengths in {unit}. Convert them to nanometres."
        )
    for below, factor in ((1e-4, 1e9), (0.02, 1e6), (30, 1e3)):
        if numbers.max() < below:
            return np.round(numbers * factor, 6)
    return numbers


def in_names(path: Path, names: Sequence[str]) -> np.ndarray | None:
    """Wavelengths from band or file names, if each name holds one."""
    found = [_WITH_UNIT.findall(name) for name in names]
    if names and all(found):
        values = [float(matches[-1][0].replace(",", ".")) for matches in found]
    elif names and all(re.fullmatch(_NUMBER, name.strip()) for name in names):
        values = [float(name) for name in names]
        if 3 < max(values) < 200:
            return None
    else:
        return None
    return to_nanometres(path, values, len(names))


def parse_wavelengths(stated: str) -> tuple[float, ...]:
    """Parse `FIRST:LAST:BANDS`, a list of numbers, or the name of a file that lists them."""
    if spread := re.fullmatch(rf"\s*({_NUMBER}):({_NUMBER}):(\d+)\s*", stated):
        first = float(spread[1])
        last = float(spread[2])
        bands = int(spread[3])
        return tuple(np.linspace(first, last, min(bands, MAX_BANDS)).tolist())
    if re.fullmatch(rf"[\s,;]*(?:{_NUMBER}(?:[\s,;]+|$))+", stated):
        return tuple(map(float, re.findall(_NUMBER, stated)))
    if not Path(stated).is_file():
        raise SkinsegError(
            f"The wavelengths '{stated}' are not understood. Give FIRST:LAST:BANDS in nm, such as "
            "450:850:120, or a list, or a file that lists them."
        )
    return listed_in(Path(stated))


def listed_in(path: Path, strict: bool = True) -> tuple[float, ...]:
    """Read one line of wavelengths, or one a line, each perhaps after its band's number."""
    text = read_text(path, 1 << 20)
    column = _titled_column(path)
    if column is not None:
        text = "\n".join(f'"{cell or "(empty)"}"' for cell in column)
    text = unicodedata.normalize("NFKC", text)
    text = re.sub(r'"(\d+),(\d{3}\.\d+)"', r"\1\2", text).replace('"', "")
    if strict:
        _refuse_bad_cells(path, text, titled=column is not None)
    lines = re.findall(r"^[ \t]*\d[\d \t.,;eE+-]*", text.replace("\r", "\n"), re.MULTILINE)
    if len(lines) == 1:
        line = lines[0].replace(",", ".") if ";" in lines[0] else lines[0]
        return tuple(map(float, re.findall(_NUMBER, line)))
    listed = _one_a_line(lines)
    if not listed or max(listed) > 100 * min(listed):
        raise refusal(
            path, "bad-wavelengths", "is not a list of wavelengths. Write one plain number a line."
        )
    return listed


def _titled_column(path: Path) -> list[str] | None:
    """The cells under a title such as `wavelength`, if the file has several titled columns."""

    def header_score(cells: list[str]) -> int:
        return len(cells) if len(cells) > 1 and any(map(_TITLE.search, cells)) else 0

    table = read_table(path, header_score)
    if not table:
        return None
    column = next(at for at, title in enumerate(table[0][1]) if _TITLE.search(title))
    return [cells[column] for _, cells in table[1:] if len(cells) > column]


def _one_a_line(lines: list[str]) -> tuple[float, ...]:
    rows = [re.findall(_NUMBER, line) for line in lines]
    if all(len(row) > 1 and float(row[0]) - at in (0, 1) for at, row in enumerate(rows)):
        rows = [row[1:] for row in rows]  # Without the bands' numbers.
    wavelengths = []
    for row, line in zip(rows, lines, strict=True):
        has_decimal_comma = "," in line and "." not in line
        wavelengths.append(float(".".join(row[:2]) if has_decimal_comma else row[0]))
    return tuple(wavelengths)


def _refuse_bad_cells(path: Path, text: str, titled: bool) -> None:
    """Refuse a cell that is no number, as skipping it would shift all later wavelengths."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    numbered = [at for at, line in enumerate(lines) if line[0].isdigit()]
    if not numbered:
        return
    cells = lines[0 if titled else numbered[0] : numbered[-1] + 1]
    if len(numbered) == 1:
        cells = re.split(r"[\s,;]+", cells[-1].rstrip(",; "))
    for cell in cells:
        if not _SOUND_CELL.match(cell):
            raise refusal(
                path,
                "bad-wavelengths",
                f"lists '{cell:.40}', which is not a wavelength. Correct it.",
            )

"""Numbers and totals in a table's cells, as spreadsheets in any country save them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from napari_skinseg.errors import SkinsegError

# The no-break spaces separate thousands.
_PLAIN_DIGITS = str.maketrans({",": ".", "−": "-", "\u00a0": None, "\u202f": None})
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum):?", re.IGNORECASE)


def number_in(cell: str) -> float | None:
    """The finite number that a cell holds, with a decimal point or comma. None for all else."""
    try:
        number = float(unicodedata.normalize("NFKC", cell.translate(_PLAIN_DIGITS)))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def is_total(cell: str) -> bool:
    """Whether a cell is the caption of a row of totals."""
    return bool(_TOTAL.fullmatch(cell))


def refuse_thousands(
    path: Path, cells: Iterable[tuple[int, str]], decimal_comma: bool = False
) -> None:
    """Refuse numbers, each with its line, in which a comma or a point may separate thousands.

    With `decimal_comma`, the commas are known not to.
    """
    commas = []
    points = []
    for line, cell in cells:
        if "," in cell:
            commas.append((line, cell))
        elif "." in cell:
            points.append((line, cell))
    if not commas:
        return
    # One number such as 0,125 or 450,5 proves that its mark is the decimal one.
    for marked in [points] if decimal_comma else [commas, points]:
        if marked and all(_THOUSANDS.fullmatch(cell) for _, cell in marked):
            line, cell = marked[0]
            raise SkinsegError(
                f"{path}, line {line}: '{cell}' may hold decimals or thousands. Save the numbers"
                " with a decimal point, and without thousands separators."
            )

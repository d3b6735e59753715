"""Giving a case what its row says of it."""

import datetime
import re
from collections.abc import Container
from typing import Any

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.tables.cells import number_in
from napari_skinseg.intake.plan import Difference
from napari_skinseg.intake.table import FIELDS, Row, choice_in, own_columns
from napari_skinseg.scoring.risk import plain_diagnosis
from napari_skinseg.study.names import id_key
from napari_skinseg.study.records import Case

_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")


def with_fields(
    case: Case, row: Row, replacing: Container[Difference] = (), is_new: bool = False
) -> tuple[Case, list[Difference]]:
    """The case with its empty fields filled in, and the values that differ from its own.

    Those stay as they are, unless they are among `replacing` or the case `is_new`.
    """
    differences = []

    def takes(title: str, old: Any, new: Any) -> bool:
        if is_new or not old:
            return True
        if comparable(title, old) == comparable(title, new):
            return False
        differences.append(Difference(case.name, title, repr(str(old)), repr(str(new))))
        return differences[-1] in replacing

    own = {"lesion": case.lesions[0].name, "split": "test" if case.test else None}
    stated = {name: _parsed(case, row, name) for name in FIELDS if row.get(name)}
    changes = {
        name: new
        for name, new in stated.items()
        if takes(name, own[name] if name in own else getattr(case, name), new)
    }
    if "split" in changes:
        changes["test"] = changes.pop("split") == "test"
    columns = {
        title: text
        for title, text in own_columns(row).items()
        if text and takes(title, case.columns.get(title), text)
    }
    if columns:
        changes["columns"] = case.columns | columns
    return case.updated(**changes) if changes else case, differences


def _parsed(case: Case, row: Row, name: str) -> Any:
    cell = row[name]
    if name == "split":
        return choice_in(row, name)
    if name == "pixel_mm" and (number_in(cell) or 0) <= 0:
        cause = f"The pixel size of {case.name}, '{cell}', is not a positive number."
        raise SkinsegError(cause, code="cell-pixel_mm", subject=case.name)
    if name in ("patient", "lesion") and _ROUNDED.fullmatch(cell):
        raise SkinsegError(
            f"The {name} id of {case.name}, '{cell}', is a long number that a spreadsheet has"
            " rounded, so it may stand for several. Format the column as text, and enter it again.",
            code=f"cell-{name}",
            subject=case.name,
        )
    if name == "date":
        try:
            return datetime.date.fromisoformat(cell)
        except ValueError:
            cause = (
                f"The date of {case.name}, '{cell}', is not understood. Write it like 2024-01-31."
            )
            raise SkinsegError(cause, code="cell-date", subject=case.name) from None
    return number_in(cell) if name == "pixel_mm" else cell


def comparable(title: str, value: Any) -> str:
    """What the ways of writing one value share."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return plain_diagnosis(value) if title == "diagnosis" else id_key(str(value))

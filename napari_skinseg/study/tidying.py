"""Editing, removing and restoring cases. No cube or mask is touched."""

import datetime
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.tables.dates import read_dates
from napari_skinseg.scoring.risk import plain_diagnosis
from napari_skinseg.study.folder import Study
from napari_skinseg.study.names import tidy_name
from napari_skinseg.study.records import CONSENSUS, Case, Manifest

FIELDS = ("name", "patient", "diagnosis", "lesion", "date", "split", "pixel_mm", "flag", "assigned")
_TEST, _WORKING = ("test",), ("", "train", "training", "validation", "none")


def edit_cases(study: Study, cases: Iterable[str], /, **fields: Any) -> None:
    """Change the details of some cases. All change, or none.

    Parameters
    ----------
    study
        The study to change.
    cases
        Their names.
    **fields
        Any of name, patient, diagnosis, lesion, date, split ("test" or "train"), pixel_mm, flag,
        assigned (annotators' names) and excluded (a reason), or a column of the case table. An
        empty value clears a field.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.edit_cases(study, ["sample_001"], diagnosis="nevus", site="arm")
    >>> study.case("sample_001").columns
    {'site': 'arm'}
    """
    ids = [study.find_case(name).id for name in cases]
    changes, columns = _parsed(study, fields)
    with study.editing() as manifest:
        if "name" in changes:
            _check_name(manifest, ids, changes["name"])

        def edited(case: Case) -> Case:
            cells = {name: text for name, text in (case.columns | columns).items() if text}
            try:
                return case.updated(**changes, columns=cells)
            except ValidationError as error:
                fault = error.errors()[0]
                raise SkinsegError(
                    f"'{fault['input']}' cannot be a case's {fault['loc'][0]}."
                ) from None

        _change(manifest, ids, edited)


def check_edit(study: Study, ids: list[str], fields: Mapping[str, Any]) -> None:
    """Refuse at once what `edit_cases` would, while the user still has the form open."""
    changes, _ = _parsed(study, fields)
    if "name" in changes:
        _check_name(study.manifest, ids, changes["name"])


def remove_cases(study: Study, cases: Iterable[str]) -> None:
    """Take cases out of the study. Their files, masks and links to patients stay.

    Parameters
    ----------
    study
        The study to change.
    cases
        Their names.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.remove_cases(study, ["sample_012"])
    >>> len(study.cases)
    11
    """
    ids = {study.find_case(name).id for name in cases}
    with study.editing() as manifest:
        manifest.removed += [case for case in manifest.cases if case.id in ids]
        manifest.cases = [case for case in manifest.cases if case.id not in ids]


def restore_cases(study: Study, cases: Iterable[str]) -> None:
    """Bring removed cases back, with their masks.

    Parameters
    ----------
    study
        The study to change.
    cases
        Their names.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.remove_cases(study, ["sample_012"])
    >>> skinseg.restore_cases(study, ["sample_012"])
    >>> len(study.cases)
    12
    """
    ids = {study.find_case(name).id for name in cases}
    with study.editing() as manifest:
        manifest.cases += [case for case in manifest.removed if case.id in ids]
        manifest.removed = [case for case in manifest.removed if case.id not in ids]


def rename_diagnosis(study: Study, old: str, new: str) -> int:
    """Respell a diagnosis everywhere, which merges it with any that has the new name.

    Parameters
    ----------
    study
        The study to change.
    old, new
        The diagnosis as it is now, in any letter case, and its new name.

    Returns
    -------
    int
        How many cases had it.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> skinseg.rename_diagnosis(study, "pigmented", "nevus")
    4
    """

    def respelled(name: str | None) -> str | None:
        return tidy_name(new) if name and plain_diagnosis(name) == plain_diagnosis(old) else name

    def edited(case: Case) -> Case:
        lesions = [
            each.model_copy(update={"diagnosis": respelled(each.diagnosis)})
            for each in case.lesions
        ]
        return case.updated(lesions=lesions)

    with study.editing() as manifest:
        ids = [
            case.id
            for case in study.known_cases
            if any(
                plain_diagnosis(each.diagnosis or "") == plain_diagnosis(old)
                for each in case.lesions
            )
        ]
        if not (ids and old.strip() and new.strip()):
            raise SkinsegError(f"No diagnosis '{old}' can become '{new}'. Check both spellings.")
        _change(manifest, ids, edited)
        manifest.risk_order = list(dict.fromkeys(filter(None, map(respelled, manifest.risk_order))))
    return len(ids)


def _change(manifest: Manifest, ids: Iterable[str], edited: Callable[[Case], Case]) -> None:
    chosen = set(ids)
    manifest.cases = [edited(case) if case.id in chosen else case for case in manifest.cases]
    manifest.removed = [edited(case) if case.id in chosen else case for case in manifest.removed]


def _check_name(manifest: Manifest, ids: list[str], name: str | None) -> None:
    if len(set(ids)) != 1 or not name:
        raise SkinsegError("Only one case at a time can be renamed, and it needs a name.")
    others = (case for case in (*manifest.cases, *manifest.removed) if case.id != ids[0])
    if any(name.casefold() in (case.id.casefold(), case.name.casefold()) for case in others):
        raise SkinsegError(f"Another case is called '{name}', or once was. Choose another name.")
    if set(name) & set('<>"|?*/\\:') or len(name.encode()) > 200:
        raise SkinsegError(f"'{name}' cannot name a case, as it cannot name its exported files.")


def _parsed(study: Study, fields: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The changes to fields, and those to columns of the case table."""
    changes: dict[str, Any] = {}
    columns = {}
    for title, value in fields.items():
        field = {"id": "name", "lesion_id": "lesion"}.get(_plain(title), _plain(title))
        value = (tidy_name(value) or None) if isinstance(value, str) else value
        if not f"{title}{value}".isprintable():
            raise SkinsegError(f"{title!a} holds characters that cannot be stored. Type it again.")
        if field == "split":
            changes["test"] = _is_test(value or "")
        elif field == "date":
            changes["date"] = _date(value)
        elif field == "assigned":
            changes["assigned"] = _readers(study, value or [])
        elif field == "pixel_mm" and isinstance(value, str):
            changes[field] = value.replace(",", ".")
        elif field in (*FIELDS, "excluded"):
            changes[field] = value
        else:
            columns[_column(study, title)] = "" if value is None else str(value)
    return changes, columns


def _plain(title: str) -> str:
    return "_".join(title.casefold().replace("-", " ").split())


def _column(study: Study, title: str) -> str:
    """A new column is refused if it is nearly a field's name, as that is likelier to be a slip."""
    known = {_plain(name): name for case in study.cases for name in case.columns}
    near = get_close_matches(
        _plain(title), [*FIELDS, "excluded", "status", "test", "removed"], 1, 0.8
    )
    if _plain(title) not in known and (near or not title.strip()):
        raise SkinsegError(f"'{title}' cannot be set. The fields are {', '.join(FIELDS)}.")
    return known.get(_plain(title), tidy_name(title))


def _is_test(split: str) -> bool:
    if split.casefold() not in _TEST + _WORKING:
        raise SkinsegError(f"A case's split is 'test' or 'train', not '{split}'.")
    return split.casefold() in _TEST


def _date(value: object) -> datetime.date | None:
    if value is None:
        return None
    if date := read_dates([str(value)], None)[0].get(str(value)):
        return date
    raise SkinsegError(f"Write the date '{value}' as year-month-day, like 2026-03-31.")


def _readers(study: Study, names: str | Iterable[str]) -> list[str]:
    listed = [
        name for name in (names.split(",") if isinstance(names, str) else names) if name.strip()
    ]
    return [each for each in dict.fromkeys(map(study.add_annotator, listed)) if each != CONSENSUS]

"""Editing, removing and restoring cases. No cube or mask is touched."""

import datetime
import math
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from numbers import Integral
from typing import Any

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.tables.dates import read_dates
from napari_skinseg.scoring.risk import plain_diagnosis
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.names import can_name_a_file, name_key, tidy_name
from napari_skinseg.study.records import CONSENSUS, Lesion, Manifest

FIELDS = ("name", "patient", "diagnosis", "lesion", "date", "split", "pixel_mm", "flag", "assigned")
_NOT_TEST = ("", "train", "training", "validation", "none")


def edit_cases(study: StudyLike, cases: Iterable[str], /, **fields: Any) -> None:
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
    study = as_study(study)
    ids = _ids_of(study, cases)
    changes, columns = _parsed(study, fields)
    with study.editing() as manifest:
        if "name" in changes:
            _check_name(manifest, ids, changes["name"])
        by_id = {}
        for case in map(study.case, ids):
            cells = {title: text for title, text in (case.columns | columns).items() if text}
            by_id[case.id] = changes | {"columns": cells}
        manifest.update_cases(by_id)


def check_edit(study: Study, ids: list[str], fields: Mapping[str, Any]) -> None:
    """Refuse at once what `edit_cases` would, while the user still has the form open."""
    changes, _ = _parsed(study, fields)
    if "name" in changes:
        _check_name(study.manifest, ids, changes["name"])


def remove_cases(study: StudyLike, cases: Iterable[str]) -> None:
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
    study = as_study(study)
    ids = set(_ids_of(study, cases))
    with study.editing() as manifest:
        manifest.removed += [case for case in manifest.cases if case.id in ids]
        manifest.cases = [case for case in manifest.cases if case.id not in ids]


def restore_cases(study: StudyLike, cases: Iterable[str]) -> None:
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
    study = as_study(study)
    ids = set(_ids_of(study, cases))
    with study.editing() as manifest:
        manifest.cases += [case for case in manifest.removed if case.id in ids]
        manifest.removed = [case for case in manifest.removed if case.id not in ids]


def rename_diagnosis(study: StudyLike, old: str, new: str) -> int:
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
    study = as_study(study)

    def is_old(name: str | None) -> bool:
        return name is not None and plain_diagnosis(name) == plain_diagnosis(old)

    def respelled(lesion: Lesion) -> Lesion:
        return lesion.model_copy(update={"diagnosis": new}) if is_old(lesion.diagnosis) else lesion

    new = tidy_name(new)
    with study.editing() as manifest:
        changes = {
            case.id: {
                "lesions": list(map(respelled, case.lesions)),
                "erased_lesions": list(map(respelled, case.erased_lesions)),
            }
            for case in study.known_cases
            if any(is_old(lesion.diagnosis) for lesion in (*case.lesions, *case.erased_lesions))
        }
        if not (changes and old.strip() and new):
            raise SkinsegError(f"No diagnosis '{old}' can become '{new}'. Check both spellings.")
        manifest.update_cases(changes)
        order = (new if is_old(name) else name for name in manifest.risk_order)
        manifest.risk_order = list(dict.fromkeys(order))
    return len(changes)


def _ids_of(study: Study, cases: Iterable[str]) -> list[str]:
    """One name by itself is not taken letter by letter, which would make "12" cases 1 and 2."""
    names = [cases] if isinstance(cases, str) else cases
    return [study.find_case(str(name)).id for name in names]


def _check_name(manifest: Manifest, ids: list[str], name: str | None) -> None:
    if len(set(ids)) != 1 or not name:
        raise SkinsegError("Only one case at a time can be renamed, and it needs a name.")
    others = (case for case in (*manifest.cases, *manifest.removed) if case.id != ids[0])
    if name_key(name) in (name_key(each) for case in others for each in (case.id, case.name)):
        raise SkinsegError(f"Another case is called '{name}', or once was. Choose another name.")
    if not can_name_a_file(name):
        raise SkinsegError(f"'{name}' cannot name a case, as it cannot name its exported files.")


def _parsed(study: Study, fields: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The changes to fields, and those to columns of the case table."""
    changes: dict[str, Any] = {}
    columns = {}
    for title, given in fields.items():
        field = {"id": "name", "lesion_id": "lesion"}.get(_plain(title), _plain(title))
        value = _tidied(given)
        if not f"{title}{value}".isprintable():
            raise SkinsegError(f"{title!a} holds characters that cannot be stored. Type it again.")
        if field == "split":
            changes["test"] = _is_test("" if value is None else str(value))
        elif field == "date":
            changes["date"] = _date(value)
        elif field == "assigned":
            changes["assigned"] = _assignees(study, value or [])
        elif field == "pixel_mm" and isinstance(value, str):
            changes[field] = value.replace(",", ".")
        elif field in (*FIELDS, "excluded"):
            changes[field] = value
        else:
            columns[_column(study, title)] = "" if value is None else str(value)
    return changes, columns


def _tidied(value: Any) -> Any:
    """As if it had been typed. A pandas table gives numbers for ids, and NaN for empty cells."""
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, str | Integral) and not isinstance(value, bool):
        return tidy_name(str(value)) or None
    return value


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
    if split.casefold() not in ("test", *_NOT_TEST):
        raise SkinsegError(f"A case's split is 'test' or 'train', not '{split}'.")
    return split.casefold() == "test"


def _date(value: object) -> datetime.date | None:
    if value is None:
        return None
    if date := read_dates([str(value)], None)[0].get(str(value)):
        return date
    raise SkinsegError(f"Write the date '{value}' as year-month-day, like 2026-03-31.")


def _assignees(study: Study, names: str | Iterable[str]) -> list[str]:
    if isinstance(names, str):
        names = names.split(",")
    listed = [name for name in names if name.strip()]
    return [each for each in dict.fromkeys(map(study.add_annotator, listed)) if each != CONSENSUS]

"""What was edited in a pack besides its masks. As with a table, only empty fields are filled."""

from collections.abc import Iterator, Mapping
from typing import Any

from napari_skinseg.study.folder import Study
from napari_skinseg.study.old_formats.packs import presumed_as_packed
from napari_skinseg.study.records import Case

Details = dict[str, str]
"""Values as text. A key is the words for a field, then any id on a line of its own."""

_FILLED = {"patient": "patient", "date": "date", "pixel size": "pixel_mm"}


def record_as_packed(pack: Study) -> None:
    with pack.editing() as manifest:
        manifest.as_packed = _settings(pack)
        manifest.cases = [case.updated(as_packed=_details(pack, case)) for case in pack.cases]


def merge_details(study: Study, case_id: str, other: Study, theirs: Case) -> list[str]:
    """Fill a case's empty fields from the pack, and return a line for each edit, taken or not."""
    ours = study.case(case_id)
    before = presumed_as_packed(theirs) if theirs.as_packed is None else theirs.as_packed
    edits = dict(_edits(before, _details(other, theirs), _details(study, ours)))
    # Without a record of what was packed, an empty field here may have been cleared since.
    if edits and theirs.as_packed is not None:
        study.update_case(case_id, **_fills(ours, theirs, before))
    here = _details(study, study.case(case_id))
    return [f"{ours.name}: {_described(key, value, here)}" for key, value in edits.items()]


def differing_settings(study: Study, other: Study) -> list[str]:
    """A line for each of the study's settings that was changed in the pack. None is taken."""
    before = other.manifest.as_packed
    here = _settings(study)
    edits = _edits(before, _settings(other), here) if before is not None else ()
    return [f"The study: {_described(key, value, here)}" for key, value in edits]


def _edits(before: Details, there: Details, here: Details) -> Iterator[tuple[str, str]]:
    for key in before | there:
        if (value := there.get(key, "")) not in (before.get(key, ""), here.get(key, "")):
            yield key, value


def _fills(ours: Case, theirs: Case, before: Details) -> dict[str, Any]:
    fills = {
        field: getattr(theirs, field)
        for words, field in _FILLED.items()
        if words not in before and getattr(ours, field) is None
    }
    added = {title: text for title, text in theirs.columns.items() if _column(title) not in before}
    fills["columns"] = ours.columns | {
        title: text for title, text in added.items() if not ours.columns.get(title)
    }
    was_described = any(key.startswith(("diagnosis\n", "lesion id\n")) for key in before)
    lesions = (*ours.lesions, *ours.erased_lesions)
    if not was_described and not any(each.name or each.diagnosis for each in lesions):
        fills |= {"lesions": theirs.lesions, "erased_lesions": theirs.erased_lesions}
    return fills


def _described(key: str, value: str, here: Details) -> str:
    words = key.partition("\n")[0]
    if value == here.get(key):
        return f"took the {words} '{value}'."
    there, ours = (f"'{each}'" if each else "empty" for each in (value, here.get(key)))
    return f"the {words} is {there} in the pack, but stays {ours} here."


def _details(study: Study, case: Case) -> Details:
    details: dict[str, object] = {words: getattr(case, field) for words, field in _FILLED.items()}
    details |= {
        "name": case.name,
        "split": case.test and "test",
        "reason for exclusion": case.excluded,
        "state": any(each.id == case.id for each in study.manifest.removed) and "removed",
        "assignment": ", ".join(study.annotator_name(study.person(each)) for each in case.assigned),
    }
    details |= {_column(title): text for title, text in case.columns.items()}
    details |= {f"note\n{note}": note for note in case.notes}
    for lesion in (*case.lesions, *case.erased_lesions):
        details[f"diagnosis\n{lesion.id}"] = lesion.diagnosis
        details[f"lesion id\n{lesion.id}"] = lesion.name
    for region in case.regions:
        details[f"region's name\n{region.id}"] = region.name
        details[f"region's place\n{region.id}"] = region.corners
    return _as_text(details)


def _settings(study: Study) -> Details:
    manifest = study.manifest
    settings: dict[str, object] = {
        "lead annotator": study.annotator_name(manifest.lead_annotator),
        "risk order": ", ".join(manifest.risk_order),
        "margin": manifest.margin_mm,
        "recipe": manifest.recipe.model_dump(exclude_defaults=True),
        "preparation": manifest.preparation.model_dump(exclude_defaults=True),
    }
    settings |= {f"class\n{name}": name for name in study.classes.values()}
    settings |= {f"map\n{each.name}": each.model_dump() for each in manifest.maps}
    return _as_text(settings)


def _column(title: str) -> str:
    return f"column {title}"


def _as_text(details: Mapping[str, object]) -> Details:
    return {key: str(value) for key, value in details.items() if value}

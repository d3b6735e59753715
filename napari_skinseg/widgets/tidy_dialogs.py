"""Editing, excluding, assigning and removing one case or many."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtWidgets import QCheckBox, QLineEdit

from napari_skinseg.operations.tidying import CaseEditSpec
from napari_skinseg.study.records import Case
from napari_skinseg.widgets.controls import View, text, titled
from napari_skinseg.widgets.visits_page import compare_visits
from napari_skinseg.workbench import requests

Tidying = Callable[[View, list[str]], None]

_MOST_FIELDS = 16


def edit(view: View, ids: list[str]) -> None:
    """Only the fields that the user changes are set."""
    session = view.bench.require_study()
    values = [_editable(session.study.case(case_id), session.blind) for case_id in ids]
    fields = {}
    for title in list(dict.fromkeys(title for each in values for title in each))[:_MOST_FIELDS]:
        found = {each.get(title, "") for each in values}
        field = fields[title] = QLineEdit(objectName=title)
        if len(found) > 1:
            field.setPlaceholderText("differs")
        else:
            field.setText(found.pop())
            field.setPlaceholderText("2026-03-31" if title == "Date" else "")
    if len(ids) > 1:
        del fields["Name"]
    before = {title: field.text() for title, field in fields.items()}

    def save() -> None:
        typed = {
            title: field.text() for title, field in fields.items() if field.text() != before[title]
        }
        _change(view, ids, fields=typed)

    view.ask(f"Edit {_named(view, ids)}", titled(fields), {"Save": save})


def exclude(view: View, ids: list[str]) -> None:
    reason = QLineEdit(placeholderText="out of focus")
    about = f"Why exclude {_named(view, ids)}? It will reach no training, score or exported truth."
    actions = {
        "Exclude": lambda: _change(view, ids, exclude=reason.text().strip() or "no reason given")
    }
    view.ask("Exclude", [text(about), reason], actions)


def assign(view: View, ids: list[str]) -> None:
    study = view.bench.require_study().study
    newcomer = QLineEdit(placeholderText="Someone new")
    boxes = {each.name: QCheckBox(each.name.replace("&", "&&")) for each in study.people}
    for each in study.people:
        boxes[each.name].setChecked(
            all(each.id in map(study.person, study.case(at).assigned) for at in ids)
        )

    def save() -> None:
        names = [name for name, box in boxes.items() if box.isChecked()]
        _change(view, ids, fields={"assigned": [*names, newcomer.text()]})

    about = text(f"Who should read {_named(view, ids)}? Y then takes them through their own cases.")
    view.ask("Assign", [about, *boxes.values(), newcomer], {"Assign": save})


def _change(view: View, ids: list[str], said: str = "", **request: Any) -> None:
    done = partial(view.bench.say, said.format(_named(view, ids))) if said else None
    requests.run(view.bench, CaseEditSpec(cases=ids, **request), done)


def _editable(case: Case, blind: bool) -> dict[str, str]:
    fields = {
        "Name": case.name,
        "Patient": case.patient or "",
        "Date": case.date.isoformat() if case.date else "",
    }
    if blind:
        return fields
    return (
        fields
        | {"Diagnosis": case.diagnosis or "", "Lesion id": case.lesions[0].name or ""}
        | case.columns
    )


def _named(view: View, ids: list[str]) -> str:
    if len(ids) == 1:
        return view.bench.require_study().study.case(ids[0]).name
    return f"{len(ids):,} cases"


MENU: list[dict[str, Tidying]] = [
    {
        "Edit…": edit,
        "Assign to readers…": assign,
        "Compare its visits…": compare_visits,
    },
    {
        "Put in the test set": partial(
            _change, said="Now in the test set: {}.", fields={"split": "test"}
        ),
        "Take out of the test set": partial(
            _change, said="No longer in the test set: {}.", fields={"split": "train"}
        ),
    },
    {
        "Exclude…": exclude,
        "Include again": partial(_change, said="Included again: {}.", include=True),
    },
    {
        "Remove from the study": partial(
            _change, said="Removed {}. No file was deleted: list “Removed” to restore.", remove=True
        ),
        "Restore": partial(_change, said="Restored: {}.", restore=True),
    },
]

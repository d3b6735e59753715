"""The dialog that asks for any operation's options, made from its spec."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.formats.spec import Presentation, Spec, options_of
from napari_skinseg.operations import OPERATIONS
from napari_skinseg.operations.operation import Operation, Runner
from napari_skinseg.widgets.controls import Action, View, advanced, text
from napari_skinseg.widgets.file_dialogs import choose_folder, name_new
from napari_skinseg.widgets.forms import SpecForm
from napari_skinseg.widgets.intake_dialog import start_intake
from napari_skinseg.workbench import requests


def ask_for(
    view: View,
    name: str,
    values: Mapping[str, Any] | None = None,
    more_actions: Mapping[str, Action] | None = None,
    then: Callable[[], object] | None = None,
) -> None:
    """Ask for an operation's options, and run it. The form starts from `values`."""
    operation = OPERATIONS[name]
    values = dict(values or {})
    session = view.bench.require_study()
    session.refuse_if_blind(operation.reveals)
    choices = operation.choices(session.saved_study())
    shown = {
        field: presentation
        for field, presentation in options_of(operation.spec).items()
        if field not in choices or choices[field].titles != {}
    }
    folders = {field: each for field, each in shown.items() if each.folder}

    def form(place: str) -> SpecForm:
        names = [field for field, each in shown.items() if each.form == place and not each.folder]
        return SpecForm(operation.spec, names, values, choices)

    main, more = form("main"), form("advanced")

    def spec(**chosen: Any) -> Spec:
        return operation.spec(**values | main.stated() | more.stated() | chosen)

    def draft() -> Spec:
        """The request as it stands, before its folders are asked for."""
        return spec(**dict.fromkeys(folders, ""))

    def start() -> None:
        operation.check(session.study, draft())
        chosen = {field: _choose_folder(view, each) for field, each in folders.items()}
        if all(chosen.values()):
            requests.run(view.bench, spec(**chosen), then)

    if not len(main):
        start()
        return
    forecast = text()

    def show_forecast() -> None:
        with suppress(SkinsegError):
            forecast.setText(requests.forecast(view.bench, draft()))

    show_forecast()
    for each in (main, more):
        each.changed.connect(show_forecast)
    parts = [text(_unwrapped(operation.about)), main.native]
    if len(more):
        parts.append(advanced(more.native))
    actions = {_verb(operation, folders): start, **(more_actions or {})}
    dialog = view.ask(operation.title, [*parts, forecast], actions)
    dialog.setMinimumWidth(460)


def follow_remedy(view: View, remedy: Remedy, refused: Spec | None) -> None:
    """Do what a remedy says, asking for what it leaves open. Then try the refused request again."""
    request = requests.request_for(remedy, refused)
    assert request is not None
    operation, values = request
    if operation.name == "add":  # Its table is looked at before anything is added.
        start_intake(view, view.bench.require_study().study.folder, **values)
        return
    retry = partial(requests.run, view.bench, refused) if refused and remedy.operation else None
    if remedy.value is not None:
        requests.run(view.bench, operation.spec(**values), retry)
    else:
        ask_for(view, operation.name, values, then=retry)


def _choose_folder(view: View, presentation: Presentation) -> Any:
    if presentation.new_name:
        return name_new(view, presentation.folder, presentation.new_name)
    return choose_folder(view, presentation.folder)


def _verb(operation: Operation, folders: Mapping[str, Presentation]) -> str:
    if folders:
        return "Choose a folder…"
    return "Save" if operation.runner is Runner.EDIT else "Start"


def _unwrapped(docstring: str) -> str:
    return " ".join(docstring.split())

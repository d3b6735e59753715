"""Correcting the names of a study's annotators, classes and diagnoses."""

from qtpy.QtWidgets import QComboBox, QLineEdit

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import FIRST_ADDED
from napari_skinseg.operations.tidying import SettingsSpec
from napari_skinseg.widgets.controls import Action, View, text, titled
from napari_skinseg.widgets.operation_dialog import ask_for
from napari_skinseg.workbench import requests


def rename(view: View) -> None:
    session = view.bench.require_study()
    if session.blind:
        own = session.study.annotator_name(session.require_identity().annotator)
        ask_for(view, "correct_name", {"old": own, "new": own})
        return
    study = session.saved_study()
    old = QComboBox()
    new = QLineEdit()
    diagnoses = {each.diagnosis for case in study.cases for each in case.lesions if each.diagnosis}
    names = [("Annotator", each.name) for each in study.people]
    names += [("Class", name) for value, name in study.classes.items() if value >= FIRST_ADDED]
    names += [("Diagnosis", name) for name in sorted(diagnoses)]
    old.addItems([f"{kind}: {name}" for kind, name in names])

    def apply() -> None:
        kind, name = names[old.currentIndex()]
        renaming = {f"rename_{kind.lower()}": {name: new.text().strip()}}
        requests.run(view.bench, SettingsSpec(**renaming))

    def remove() -> None:
        kind, name = names[old.currentIndex()]
        if kind != "Class":
            raise SkinsegError("Only an added class can be removed. Choose one in the list.")
        requests.run(view.bench, SettingsSpec(remove_class=name))

    about = text("Giving an annotator or a diagnosis a name that is in use merges the two.")
    actions: dict[str, Action] = {"Rename": apply, "Remove this class": remove}
    view.ask("Rename or merge", [about, *titled({"What": old, "New name": new})], actions)

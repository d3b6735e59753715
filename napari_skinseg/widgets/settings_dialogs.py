"""The study's settings, and correcting the names of its annotators, classes and diagnoses."""

from qtpy.QtWidgets import QComboBox, QLineEdit

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import FIRST_ADDED
from napari_skinseg.study import annotators, label_classes, tidying
from napari_skinseg.study.folder import Study
from napari_skinseg.widgets.controls import Action, View, text, titled


def settings(view: View) -> None:
    session = view.bench.require_study()
    study = session.saved_study()
    lead = QComboBox()
    effect = text()
    before = study.annotator_name(study.manifest.lead_annotator)
    lead.addItems([each.name for each in study.people])
    lead.setCurrentText(before)
    lead.setEnabled(not session.blind)
    lead.currentTextChanged.connect(
        lambda name: effect.setText("" if name == before else annotators.lead_change(study, name))
    )
    risks = QLineEdit(", ".join(study.manifest.risk_order), placeholderText="melanoma, nevus")
    added = QLineEdit(placeholderText="marker ink")

    def save() -> None:
        name = lead.currentText()
        order = risks.text().split(",")
        new_class = added.text()
        told = effect.text()

        def work(study: Study) -> str:
            study.configure(name, order)
            if new_class.strip():
                study.add_class(new_class)
            return f"The settings are saved. {told}"

        session.change(work)

    fields = {"Lead annotator": lead, "Diagnoses, riskiest first": risks, "Add a class": added}
    view.ask("Settings", [*titled(fields), effect], {"Save": save})


def rename(view: View) -> None:
    session = view.bench.require_study()
    session.refuse_if_blind("the diagnoses, which this would show")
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
        typed = new.text()
        session.change(lambda study: _renamed(study, kind, name, typed))

    def remove() -> None:
        kind, name = names[old.currentIndex()]
        if kind != "Class":
            raise SkinsegError("Only an added class can be removed. Choose one in the list.")
        session.change(lambda study: label_classes.remove_class(study, name))

    about = text("Giving an annotator or a diagnosis a name that is in use merges the two.")
    actions: dict[str, Action] = {"Rename": apply, "Remove this class": remove}
    view.ask("Rename or merge", [about, *titled({"What": old, "New name": new})], actions)


def _renamed(study: Study, kind: str, old: str, new: str) -> str:
    lines = []
    if kind == "Annotator":
        lines = annotators.rename_annotator(study, old, new)
    elif kind == "Class":
        label_classes.rename_class(study, old, new)
    else:
        tidying.rename_diagnosis(study, old, new)
    return " ".join([f"{old} is now {new.strip()}.", *lines])

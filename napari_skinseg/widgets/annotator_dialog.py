"""Asking who is labelling."""

from qtpy.QtWidgets import QCheckBox, QComboBox, QPushButton

from napari_skinseg.widgets.controls import View, text
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.workbench import identity


def ask_who(view: View) -> None:
    session = view.bench.require_study()
    study = session.study
    name = QComboBox()
    name.setObjectName("name")
    name.setEditable(True)
    name.setCompleter(None)
    name.addItems(identity.known_names(study))
    name.lineEdit().setPlaceholderText("Your name")
    as_lead = session.just_made or identity.lead_is_free(study)
    name.setCurrentText(identity.likely_name(study, session.identity, as_lead))
    name.lineEdit().selectAll()
    lead = QCheckBox("I lead this study: my outlines are the ones that count")
    lead.setChecked(as_lead)
    blind = QCheckBox("Blind: no suggestions, diagnoses or other people's outlines")
    role = FittedText(2)

    def follow_name() -> None:
        blind.setChecked(
            blind.isChecked()
            if study.annotator_named(name.currentText()) is None
            else identity.works_blind(study, name.currentText())
        )
        describe()

    def describe() -> None:
        role.setText(identity.role_of(study, name.currentText(), lead.isChecked()))

    name.currentTextChanged.connect(follow_name)
    lead.toggled.connect(describe)
    # Someone who asks to be blinded is seldom the one whose masks are already there.
    blind.clicked.connect(lambda on: lead.setChecked(lead.isChecked() and not on))
    follow_name()
    parts = [text("Who is labelling?"), name, blind]
    if identity.lead_is_unnamed(study):
        parts.append(lead)
    start = {
        "Start": lambda: session.work_as(name.currentText(), blind.isChecked(), lead.isChecked())
    }
    dialog = view.ask("Who is labelling?", [*parts, role], start)
    button = dialog.findChild(QPushButton, "Start")
    name.currentTextChanged.connect(lambda typed: button.setEnabled(bool(typed.strip())))
    button.setEnabled(bool(name.currentText().strip()))
    name.setFocus()

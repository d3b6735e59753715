"""Giving the open case's lesions their ids and diagnoses."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QLabel, QLineEdit, QScrollArea, QWidget

from napari_skinseg.errors import NotReadyError, SkinsegError
from napari_skinseg.operations import OPERATIONS
from napari_skinseg.operations.tidying import LesionNamesSpec
from napari_skinseg.study.lesion_matching import lesions_in
from napari_skinseg.study.records import Case, Lesion
from napari_skinseg.widgets.case_dialogs import require_chosen_case
from napari_skinseg.widgets.controls import View, as_pixmap, text
from napari_skinseg.workbench import requests
from napari_skinseg.workbench.thumbnails import close_up

_TALLEST_LIST = 540


def name_lesions(view: View) -> None:
    session, case = require_chosen_case(view)
    opened = view.bench.require_case()
    session.refuse_if_blind(OPERATIONS["name_lesions"].reveals)
    if not opened.cube.pictures:
        raise NotReadyError
    mask = opened.state.on_screen.labels
    picture = opened.cube.pictures[0]

    def find() -> tuple[np.ndarray, dict[int, tuple[Lesion, np.ndarray]]]:
        labels = np.asarray(mask)
        numbers, records = lesions_in(case, labels)
        present = np.unique(numbers[numbers > 0]).tolist()
        return labels, {
            at: (records[at - 1], close_up(picture, numbers == at, 80)) for at in present
        }

    opened.tasks.run("lesions", find, lambda found: _ask_names(view, case, *found))


def _ask_names(
    view: View, case: Case, labels: np.ndarray, found: dict[int, tuple[Lesion, np.ndarray]]
) -> None:
    if not found:
        raise SkinsegError("No lesion is outlined in this case yet.")
    sheet = QWidget()
    fields = {}
    grid = QGridLayout(sheet)
    for number, (lesion, picture) in found.items():
        fields[number] = {
            "name": QLineEdit(lesion.name or "", placeholderText="Lesion id"),
            "diagnosis": QLineEdit(lesion.diagnosis or "", placeholderText="Diagnosis"),
        }
        for place, part in enumerate([_picture(picture), *fields[number].values()]):
            grid.addWidget(part, number, place)

    def save() -> None:
        typed = {
            at: {name: field.text() for name, field in own.items()} for at, own in fields.items()
        }
        requests.run(view.bench, LesionNamesSpec(cases=[case.id], labels=labels, names=typed))

    about = text("Give a lesion the same id at each of its patient's visits, to compare them.")
    area = QScrollArea(widgetResizable=True)
    area.setWidget(sheet)
    area.setMinimumHeight(min(sheet.sizeHint().height() + 10, _TALLEST_LIST))
    view.ask(f"Lesions of {case.name}", [about, area], {"Save": save})


def _picture(pixels: np.ndarray) -> QLabel:
    label = QLabel()
    label.setPixmap(as_pixmap(pixels))
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return label

"""Choosing the open case's references, or its white tile."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QCheckBox

from napari_skinseg.operations.tidying import CalibrationSpec
from napari_skinseg.study.records import Case
from napari_skinseg.widgets.case_dialogs import require_chosen_case
from napari_skinseg.widgets.controls import Action, View, text
from napari_skinseg.widgets.file_dialogs import choose_file
from napari_skinseg.workbench import requests


def calibrate(view: View) -> None:
    _, case = require_chosen_case(view)
    everyone = QCheckBox("Every case that is in counts, or was calibrated")

    def from_files() -> None:
        to_all = everyone.isChecked()
        if white := choose_file(view, "Choose the white reference"):
            dark = choose_file(view, "Choose the dark reference, or cancel for none")
            _apply(view, case, to_all, white=white, dark=dark)

    def draw_tile() -> None:
        view.bench.tools.measure("rectangle", partial(_from_tile, view, case, everyone.isChecked()))
        view.bench.say("Drag a rectangle on the white tile.")

    actions: dict[str, Action] = {
        "Choose references…": from_files,
        "Draw the white tile": draw_tile,
        "Use those beside it": lambda: _apply(view, case, everyone.isChecked()),
        "None": lambda: _apply(view, case, everyone.isChecked(), find_references=False),
    }
    now = case.recording.calibration or f"{case.recording.scale}, as stored"
    view.ask("Calibrate", [text(f"Now: {now}."), everyone], actions)


def _from_tile(view: View, case: Case, to_all: bool, corners: np.ndarray) -> None:
    box = np.rint([corners.min(0), corners.max(0) + 1]).clip(0, case.size).astype(int)
    _apply(view, case, to_all, white_region=tuple(box.ravel().tolist()))


def _apply(view: View, case: Case, to_all: bool, **options: Any) -> None:
    study = view.bench.require_study().saved_study()
    raw = [
        each.id
        for each in study.cases
        if each.recording.scale == "counts" or each.recording.calibration
    ]
    ids = list(dict.fromkeys([case.id, *raw])) if to_all else [case.id]
    requests.run(view.bench, CalibrationSpec(cases=ids, reading=options))

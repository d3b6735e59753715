"""The open case's lesion measurements, and the size of its pixels."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QDoubleSpinBox

from napari_skinseg.errors import NotReadyError
from napari_skinseg.scoring import lesions
from napari_skinseg.study.lesions import measure_case
from napari_skinseg.study.records import Case
from napari_skinseg.widgets.case_dialogs import at_case
from napari_skinseg.widgets.controls import Action, View, table, text, titled

_UNITLESS = ("Asymmetry", "Border irregularity", "Colour spread")


def measure(view: View) -> None:
    _, case = at_case(view)
    opened = view.bench.require_case()
    if opened.cube.digest is None:
        raise NotReadyError
    shown, picture = opened.state.on_screen, opened.cube.digest.colour
    subject = "the suggested outline" if opened.state.suggestion else "your outline"
    opened.tasks.run(
        "measure",
        lambda: measure_case(case, np.asarray(shown.labels), picture),
        partial(_show, view, case, subject),
    )


def _show(view: View, case: Case, subject: str, found: list[dict[str, Any]]) -> None:
    size = _millimetres(case.pixel_mm or 0)

    def set_size() -> None:
        _set_pixel_size(view, case, size.value() or None)

    unit = "mm" if case.pixel_mm else "px"
    titles = ["Lesion", f"Area ({unit}²)", f"Diameter ({unit})", *_UNITLESS]
    cells = [
        [
            each["lesion_id"] or each["lesion"],
            *(f"{each[name]:.2f}" for name in lesions.COLUMNS[2:]),
        ]
        for each in found
    ]
    parts = [text(f"Of {subject}."), table(titles, cells), *titled({"Pixel size": size})]
    actions: dict[str, Action] = {
        "Set the pixel size": set_size,
        "Draw on a ruler": partial(_ruler, view),
    }
    view.ask("Measurements", parts, actions, "Close")


def _ruler(view: View) -> None:
    def drawn(ends: np.ndarray) -> None:
        _, case = at_case(view)
        length = _millimetres(10)
        pixels = max(1.0, float(np.hypot(*(ends[1] - ends[0]))))

        def apply(everywhere: bool) -> None:
            _set_pixel_size(view, case, length.value() / pixels or None, everywhere)

        view.ask(
            "Ruler",
            [text(f"The line is {pixels:.1f} pixels. How long is that?"), length],
            {"This case": partial(apply, False), "All cases": partial(apply, True)},
        )

    view.bench.tools.measure("line", drawn)
    view.bench.say("Drag a line along the ruler in the image.")


def _set_pixel_size(view: View, case: Case, size: float | None, everywhere: bool = False) -> None:
    session = view.bench.require_study()
    if everywhere:
        session.study.configure(pixel_mm=size)
    session.study.update_case(case.id, pixel_mm=size)
    session.reload()
    measure(view)


def _millimetres(value: float) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setDecimals(5)
    box.setRange(0, 10_000)
    box.setSuffix(" mm")
    box.setSpecialValueText("unknown")
    box.setValue(value)
    return box

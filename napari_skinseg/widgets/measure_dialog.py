"""The open case's lesion measurements, and the size of its pixels."""

from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QDoubleSpinBox, QTableWidget

from napari_skinseg.errors import NotReadyError
from napari_skinseg.imaging.flaws import NEAR_SKIN
from napari_skinseg.operations.tidying import CaseEditSpec
from napari_skinseg.scoring import lesions
from napari_skinseg.study.lesions import measure_case
from napari_skinseg.study.maps import map_means, maps_of
from napari_skinseg.study.records import Case
from napari_skinseg.widgets.case_dialogs import require_chosen_case
from napari_skinseg.widgets.controls import Action, View, table, text, titled
from napari_skinseg.workbench import requests

_UNITLESS = ("Asymmetry", "Border irregularity", "Colour spread")
_TALLEST_TABLE = 240

_Rows = list[dict[str, Any]]


def measure(view: View) -> None:
    _, case = require_chosen_case(view)
    opened = view.bench.require_case()
    if opened.cube.digest is None:
        raise NotReadyError
    shown = opened.state.on_screen
    cube = opened.cube.cube
    digest = opened.cube.digest
    subject = "the suggested outline" if opened.state.suggestion else "your outline"
    maps = maps_of(view.bench.require_study().study)

    def work() -> tuple[_Rows, _Rows]:
        mask = np.asarray(shown.labels)
        means = list(map_means(case, cube, digest, mask, maps, shown.lesion_only))
        return measure_case(case, mask, digest.painted_over().colour), means

    opened.tasks.run("measure", work, lambda found: _show(view, case, subject, *found))


def _show(view: View, case: Case, subject: str, found: _Rows, means: _Rows) -> None:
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
    tables = [table(titles, cells), *([_means_table(means)] if means else [])]
    for each in tables:
        each.setFixedHeight(min(each.minimumHeight(), _TALLEST_TABLE))
    parts = [text(f"Of {subject}."), *tables, *titled({"Pixel size": size})]
    actions: dict[str, Action] = {
        "Set the pixel size": set_size,
        "Draw on a ruler": partial(_ruler, view),
    }
    view.ask("Measurements", parts, actions, "Close")


def _means_table(means: _Rows) -> QTableWidget:
    cells = [
        [
            each["lesion_id"] or each["lesion"],
            each["map"],
            *(f"{each[name]:.4g}".replace("nan", "") for name in ("lesion_mean", "skin_mean")),
        ]
        for each in means
    ]
    skin = "the skin near it" if means[0]["skin_from"] == NEAR_SKIN else "the skin"
    return table(["Lesion", "Map", "Mean in the lesion", f"Mean in {skin}"], cells)


def _ruler(view: View) -> None:
    def drawn(ends: np.ndarray) -> None:
        _, case = require_chosen_case(view)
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
    cases = view.bench.require_study().study.cases if everywhere else [case]
    spec = CaseEditSpec(cases=[each.id for each in cases], fields={"pixel_mm": size})
    requests.run(view.bench, spec, partial(measure, view))


def _millimetres(value: float) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setDecimals(5)
    box.setRange(0, 10_000)
    box.setSuffix(" mm")
    box.setSpecialValueText("unknown")
    box.setValue(value)
    return box

"""The open case's lesion measurements, the size of its pixels, and the study's margin."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QDoubleSpinBox, QTableWidget

from napari_skinseg.errors import NotReadyError
from napari_skinseg.formats.spec import Spec
from napari_skinseg.formats.text import abbreviate_list, pluralise
from napari_skinseg.imaging.flaws import NEAR_SKIN
from napari_skinseg.operations.spectral import MarginSpec
from napari_skinseg.operations.tidying import CaseEditSpec
from napari_skinseg.spectra.curves import sentences
from napari_skinseg.study.annotations import as_mask
from napari_skinseg.study.lesion_matching import lesions_in
from napari_skinseg.study.lesions import measure_case
from napari_skinseg.study.maps import map_means, maps_of
from napari_skinseg.study.part_tables import part_columns, with_part_sizes
from napari_skinseg.study.records import WIDEST_MARGIN_MM, Case
from napari_skinseg.widgets.case_dialogs import require_chosen_case
from napari_skinseg.widgets.controls import Action, View, name_least_value, table, text, titled
from napari_skinseg.workbench import requests

_UNITLESS = {
    "asymmetry": ("Asymmetry", ".2f"),
    "border_irregularity": ("Border irregularity", ".2f"),
    "colour_spread": ("Colour spread", ".1f"),
}
_HEIGHT_OF_TABLES = 480

_Rows = list[dict[str, Any]]


def measure(view: View) -> None:
    session, case = require_chosen_case(view)
    case = session.visible(case)
    opened = view.bench.require_case()
    if opened.cube.digest is None:
        raise NotReadyError
    shown = opened.state.on_screen
    cube = opened.cube.cube
    digest = opened.cube.digest
    subject = "the suggested outline" if opened.state.suggestion else "your outline"
    study = session.study
    maps = maps_of(study)
    margin_mm = study.manifest.margin_mm

    def work() -> tuple[_Rows, _Rows]:
        mask = as_mask(shown, study.classes, study.parts)
        means = list(map_means(case, cube, digest, mask.labels, maps, shown.lesion_only))
        found = measure_case(case, mask.labels, digest.painted_over().colour, margin_mm)
        mask = replace(mask, checked_parts=shown.parts.values & {*study.parts})
        return with_part_sizes(found, lesions_in(case, mask.labels)[0], mask), means

    opened.tasks.run("measure", work, lambda found: _show(view, case, subject, *found))


def _show(view: View, case: Case, subject: str, found: _Rows, means: _Rows) -> None:
    margin_mm = view.bench.require_study().study.manifest.margin_mm
    size = _millimetres("pixel size", case.pixel_mm or 0, "unknown")
    margin = _millimetres("margin", margin_mm or 0, "none", 1, WIDEST_MARGIN_MM)
    margin.setToolTip("A line at this distance round each lesion. No mask changes.")
    # The boxes round what they show, which must not be stored unless it was changed.
    shown_size = size.value()
    shown_margin = margin.value()

    def apply() -> None:
        specs: list[Spec] = []
        if size.value() != shown_size:
            specs.append(_pixel_size([case], size.value()))
        if margin.value() != shown_margin:
            specs.append(MarginSpec(margin_mm=margin.value()))
        for spec in specs:
            requests.run(view.bench, spec, partial(measure, view) if spec is specs[-1] else None)

    tables = [_lesion_table(found, case, margin_mm)] if found else []
    tables += _parts_tables(found, case, view.bench.require_study().study.parts.values())
    tables += [_means_table(means)] if means else []
    for each in tables:
        each.setFixedHeight(min(each.minimumHeight(), _HEIGHT_OF_TABLES // len(tables)))
    words = text(_summary(found, case, subject, margin_mm))
    parts = [
        words,
        *tables,
        *titled({"Pixel size, in this case": size, "Margin, in every case": margin}),
    ]
    actions: dict[str, Action] = {"Apply": apply, "Draw on a ruler": partial(_ruler, view)}
    view.ask("Measurements", parts, actions, "Close")


def _summary(found: _Rows, case: Case, subject: str, margin_mm: float | None) -> str:
    """The count and the total, and what makes any figure less than it seems."""
    if not found:
        return f"There is no lesion in {subject}."
    area = _size_text(sum(each["area"] for each in found), case)
    total = f"{area} {found[0]['unit']}²{' in all' if len(found) > 1 else ''}"
    cut = abbreviate_list(_name(each) for each in found if each["cut_by_frame"])
    whole = (each for each in found if not each["cut_by_frame"])
    cut_margins = abbreviate_list(_name(each) for each in whole if each.get("margin_note"))
    return sentences(
        f"{subject.capitalize()} has {pluralise(len(found), 'lesion')}, of {total}.",
        cut and f"The frame cuts lesion {cut}, so only what shows is measured.",
        case.pixel_mm and cut_margins and f"The frame cuts the margin of lesion {cut_margins}.",
        margin_mm and not case.pixel_mm and "There is no margin until the pixel size is known.",
    )


def _lesion_table(found: _Rows, case: Case, margin_mm: float | None) -> QTableWidget:
    unit = found[0]["unit"]
    sizes = {"area": f"Area ({unit}²)", "diameter": f"Diameter ({unit})"}
    if margin_mm and case.pixel_mm:
        sizes["area_with_margin"] = f"With margin ({unit}²)"
    cells = [
        [
            f"{_name(each)} (cut)" if each["cut_by_frame"] else _name(each),
            *(_size_text(each[name], case) for name in sizes),
            *(f"{each[name]:{style}}".replace("nan", "") for name, (_, style) in _UNITLESS.items()),
        ]
        for each in found
    ]
    return table(["Lesion", *sizes.values(), *(title for title, _ in _UNITLESS.values())], cells)


def _parts_tables(found: _Rows, case: Case, parts: Collection[str]) -> list[QTableWidget]:
    cells = [
        [_name(each), name, _size_text(each[area], case), f"{each[share]:.1%}"]
        for each in found
        for name in parts
        for share, area in [part_columns([name])]
        if each.get(share)
    ]
    titles = ["Lesion", "Part", f"Area ({'mm' if case.pixel_mm else 'px'}²)", "Share of the lesion"]
    return [table(titles, cells)] if cells else []


def _name(lesion: dict[str, Any]) -> str:
    return str(lesion["lesion_id"] or lesion["lesion"])


def _size_text(size: float, case: Case) -> str:
    """Whole pixels, or millimetres to at least three digits."""
    return f"{size:#.3g}" if case.pixel_mm and size < 99.95 else f"{size:,.0f}"


def _means_table(means: _Rows) -> QTableWidget:
    cells = [
        [
            _name(each),
            each["map"],
            *_mean_texts(each["lesion_mean"], each["skin_mean"]),
        ]
        for each in means
    ]
    skin = "the skin near it" if means[0]["skin_from"] == NEAR_SKIN else "the skin"
    return table(["Lesion", "Map", "Mean in the lesion", f"Mean in {skin}"], cells)


def _mean_texts(*means: float) -> list[str]:
    """All with the decimals that give the largest four digits."""
    largest = max((abs(mean) for mean in means if math.isfinite(mean)), default=0) or 1
    decimals = max(0, 3 - math.floor(math.log10(largest)))
    return [f"{mean:z.{decimals}f}" if math.isfinite(mean) else "" for mean in means]


def _ruler(view: View) -> None:
    def drawn(ends: np.ndarray) -> None:
        view.bench.say("")
        _, case = require_chosen_case(view)
        length = _millimetres("length", 10, "unknown")
        pixels = max(1.0, float(np.hypot(*(ends[1] - ends[0]))))

        def apply(everywhere: bool) -> None:
            cases = view.bench.require_study().study.cases if everywhere else [case]
            spec = _pixel_size(cases, length.value() / pixels)
            requests.run(view.bench, spec, partial(measure, view))

        view.ask(
            "Ruler",
            [text(f"The line is {pixels:.1f} pixels. How long is that?"), length],
            {"This case": partial(apply, False), "All cases": partial(apply, True)},
        )

    view.bench.tools.measure("line", drawn)
    view.bench.say("Drag a line along the ruler in the image.")


def _pixel_size(cases: Sequence[Case], size: float) -> CaseEditSpec:
    return CaseEditSpec(cases=[each.id for each in cases], fields={"pixel_mm": size or None})


def _millimetres(
    name: str, value: float, if_zero: str, decimals: int = 5, most: float = 10_000
) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setObjectName(name)
    box.setDecimals(decimals)
    box.setRange(0, most)
    box.setSuffix(" mm")
    name_least_value(box, if_zero)
    box.setValue(value)
    return box

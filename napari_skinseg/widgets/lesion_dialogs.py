"""The open case's lesions, and a lesion's visits side by side."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QHBoxLayout, QLabel, QLineEdit, QScrollArea, QWidget

from napari_skinseg.errors import NotReadyError, SkinsegError
from napari_skinseg.operations import OPERATIONS
from napari_skinseg.operations.tidying import LesionNamesSpec
from napari_skinseg.study import lesions
from napari_skinseg.study.lesion_matching import lesions_in
from napari_skinseg.study.records import Case, Lesion
from napari_skinseg.widgets.case_dialogs import require_chosen_case
from napari_skinseg.widgets.controls import View, as_pixmap, column, text
from napari_skinseg.widgets.plots import Plot
from napari_skinseg.workbench import requests
from napari_skinseg.workbench.thumbnails import close_up

_TALLEST_LIST = 540
_VISIT_COLOURS = ("#00b8d9", "#f5b700", "#ff7a1a", "#c77dff", "#8ac926", "#ff66c4")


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


def compare_visits(view: View, ids: list[str] | None = None) -> None:
    """Show the visits of those cases' lesions, by default the open case's."""
    session = view.bench.require_study()
    session.refuse_if_blind(OPERATIONS["visits"].reveals)
    wanted = set(ids or [require_chosen_case(view)[1].id])
    study = session.saved_study()
    followed = [
        views
        for views in lesions.followed_lesions(study)
        if any(each.id in wanted for each, _ in views)
    ]
    if not followed:
        raise SkinsegError(
            "No other visit has this lesion's id. Give it the same id at each of its visits."
        )
    view.bench.long_task.run(
        lambda _: [lesions.visits_of(study, views) for views in followed],
        partial(_show_visits, view),
    )


def _show_visits(view: View, followed: list[list[lesions.Visit]]) -> None:
    if not any(len(seen) > 1 for seen in followed):
        raise SkinsegError("Approve the lesion's outline at two visits first.")
    page = QWidget()
    area = QScrollArea()
    column(page, *(part for seen in followed if seen for part in _history(view, seen))).addStretch()
    area.setWidget(page)
    area.setWidgetResizable(True)
    area.setMinimumSize(860, 600)
    view.ask("Visits", [area], {}, "Close")


def _history(view: View, seen: list[lesions.Visit]) -> list[QWidget | QHBoxLayout]:
    cards = QHBoxLayout()
    plot = Plot(view.bench.viewer)
    plot.addLegend(offset=(1, 1))
    plot.setLabel("bottom", "wavelength (nm)")
    plot.setFixedHeight(180)
    # At one scale, so that growth can be seen.
    calibrated = all(each.case.pixel_mm for each in seen)
    widths = [max(each.outline.shape) * ((calibrated and each.case.pixel_mm) or 1) for each in seen]
    for at, (visit, change) in enumerate(zip(seen, lesions.changes(seen), strict=True)):
        side = round(260 * widths[at] / max(widths))
        card = QWidget()
        picture = _picture(close_up(visit.picture, visit.outline, max(side, 24)))
        picture.setFixedSize(264, 264)
        column(card, picture, text(_describe(change), wrap=False)).addStretch()
        cards.addWidget(card)
        if visit.wavelengths is not None:
            pen = pg.mkPen(_VISIT_COLOURS[at % len(_VISIT_COLOURS)], width=2)
            plot.plot(
                visit.wavelengths, visit.spectrum, pen=pen, name=change["date"] or f"visit {at + 1}"
            )
    cards.addStretch()
    patient = seen[0].case.patient
    title = f"Lesion {seen[0].lesion.name}" + (f" of patient {patient}" if patient else "")
    parts = [text(f"{title}. Changes are against the first visit."), cards]
    if not calibrated:
        parts.append(
            text("Sizes are compared only where the pixel size is known. Set it under Measure.")
        )
    return [*parts, plot] if plot.listDataItems() else parts


def _describe(change: dict[str, object]) -> str:
    lines = [f"{change['date'] or 'No date'}", f"{change['case']}"]
    for name, power in (("area", "²"), ("diameter", "")):
        share = change[f"{name}_change"]
        grown = "" if share is None else f" ({share:+.0%})"
        size = f"{change[name]:.1f}" if change["unit"] == "mm" else f"{change[name]:.0f}"
        lines.append(f"{name.capitalize()} {size} {change['unit']}{power}{grown}")
    if change["spectral_angle"] is not None:
        lines.append(f"Spectrum turned {change['spectral_angle']:.1f}°")
    return "\n".join(lines)


def _picture(pixels: np.ndarray) -> QLabel:
    label = QLabel()
    label.setPixmap(as_pixmap(pixels))
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return label

"""Dialogs about the open case."""

from datetime import datetime
from functools import partial

import numpy as np
from qtpy.QtWidgets import QDoubleSpinBox, QLineEdit, QListWidget

from napari_skinseg.errors import IncompleteMaskError, SkinsegError
from napari_skinseg.scoring import lesions
from napari_skinseg.study.annotations import read_version
from napari_skinseg.study.records import Case
from napari_skinseg.widgets.controls import Action, View, row, table, text
from napari_skinseg.workbench.sitting import Sitting


def approve(view: View, trusting: bool = False) -> None:
    """Approve and move on. Unless `trusting`, anything not yet in the mask is asked about first."""
    sitting, _ = at_case(view)
    labelling = view.bench.labelling

    def after(step: Action) -> None:
        step()
        labelling.when_settled(sitting.approve_and_next)

    if labelling.clicks:
        after(labelling.accept)
        return
    try:
        sitting.approve_and_next()
    except IncompleteMaskError as refusal:
        if trusting and labelling.offer is not None:
            after(labelling.accept)
            return
        actions = (
            {"Accept what is shown": partial(after, labelling.accept)} if labelling.offer else {}
        )
        actions["Fill the rest as skin"] = partial(after, partial(labelling.finish, "Rest is skin"))
        view.ask("Approve", [text(str(refusal))], dict(actions))


def flag(view: View) -> None:
    sitting, case = at_case(view)
    note = QLineEdit(case.flag or "")
    actions = {"Flag": lambda: sitting.update_case(flag=note.text().strip() or "flagged")}
    if case.flag:
        actions["Remove the flag"] = lambda: sitting.update_case(flag=None)
    view.ask("Flag this case", [text("What should be looked at again?"), note], dict(actions))


def details(view: View) -> None:
    sitting, case = at_case(view)
    fields = {"patient": QLineEdit(case.patient or "")} | (
        {} if sitting.blind else {"diagnosis": QLineEdit(case.diagnosis or "")}
    )
    rows = [
        row(text(name.capitalize(), wrap=False), field, stretch=1) for name, field in fields.items()
    ]
    view.ask(
        "Case details",
        rows,
        {
            "Save": lambda: sitting.update_case(
                **{name: field.text().strip() or None for name, field in fields.items()}
            )
        },
    )


def history(view: View) -> None:
    sitting, case = at_case(view)
    sitting.save_now()
    labelling, versions = (
        view.bench.labelling,
        sitting.study.mask_versions(case.id, sitting.annotator)[::-1],
    )
    if not versions:
        raise SkinsegError("This mask has no earlier versions yet.")
    listing = QListWidget()
    for version in versions:
        saved = datetime.fromtimestamp(version.path.stat().st_mtime)
        listing.addItem(
            f"{version.number}   {saved:%d %b %H:%M:%S}  "
            f" {'approved' if version.approved else 'draft'}"
        )
    listing.setCurrentRow(0)
    listing.currentRowChanged.connect(
        view.guarded(lambda: labelling.preview(read_version(versions[listing.currentRow()])))
    )
    restore = {"Restore": lambda: labelling.restore(read_version(versions[listing.currentRow()]))}
    dialog = view.ask(
        "History",
        [text("Choose a version to see it. Restoring keeps all the others."), listing],
        dict(restore),
    )
    dialog.finished.connect(lambda: labelling.preview(None))


def measure(view: View) -> None:
    sitting, case = at_case(view)
    labelling, digest = view.bench.labelling, view.bench.scene.digest
    if labelling.editor is None or digest is None:
        raise SkinsegError("The cube is still being prepared. Try again in a moment.")
    mask = labelling.editor.annotation
    offer = None if mask.labels.all() else labelling.offer
    size = _millimetres(case.pixel_mm or 0)

    def set_size() -> None:
        sitting.update_case(pixel_mm=size.value() or None)
        measure(view)

    def show(found: list[dict[str, float | str]]) -> None:
        unit = "mm" if case.pixel_mm else "px"
        titles = [
            "Lesion",
            f"Area ({unit}²)",
            f"Diameter ({unit})",
            "Asymmetry",
            "Border irregularity",
            "Colour spread",
        ]
        cells = [
            [each["lesion"], *(f"{each[name]:.2f}" for name in lesions.COLUMNS[2:])]
            for each in found
        ]
        parts = [
            text(f"Of {'what is proposed' if offer else 'the mask'}."),
            table(titles, cells),
            row(text("Pixel size", wrap=False), size, stretch=1),
        ]
        view.ask(
            "Measurements",
            parts,
            {"Set the pixel size": set_size, "Draw on a ruler": partial(_ruler, view)},
            "Close",
        )

    view.bench.background.run(
        "measure",
        partial(lesions.measure_lesions, (offer or mask).labels, digest.colour, case.pixel_mm),
        show,
    )


def at_case(view: View) -> tuple[Sitting, Case]:
    sitting = view.bench.at_work()
    if sitting.case is None:
        raise SkinsegError("No case is open. Add some files, or step to a case.")
    return sitting, sitting.case


def _ruler(view: View) -> None:
    def drawn(ends: np.ndarray) -> None:
        sitting, length, pixels = (
            view.bench.at_work(),
            _millimetres(10),
            max(1.0, float(np.hypot(*(ends[1] - ends[0])))),
        )

        def apply(everywhere: bool) -> None:
            size = length.value() / pixels or None
            sitting.study.configure(pixel_mm=size if everywhere else None)
            sitting.update_case(pixel_mm=size)
            measure(view)

        view.ask(
            "Ruler",
            [text(f"The line is {pixels:.1f} pixels. How long is that?"), length],
            {"This case": partial(apply, False), "All cases": partial(apply, True)},
        )

    view.bench.tools.draw("line", drawn)
    view.bench.say("Drag a line along the ruler in the image.")


def _millimetres(value: float) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setDecimals(5)
    box.setRange(0, 10_000)
    box.setSuffix(" mm")
    box.setSpecialValueText("unknown")
    box.setValue(value)
    return box

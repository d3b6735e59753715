"""Adding files: what was found and paired is shown before anything changes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QComboBox, QLineEdit, QPlainTextEdit

from napari_skinseg.errors import AmbiguousCubeError, AmbiguousMaskError
from napari_skinseg.formats.cubes.wavelengths import parse_wavelengths
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.imaging.classes import NAMES
from napari_skinseg.study.folder import Study, is_study
from napari_skinseg.study.intake import Plan, plan_intake
from napari_skinseg.widgets.controls import Action, View, table, text, titled
from napari_skinseg.widgets.file_dialogs import choose_folder, choose_table, name_new


@dataclass(frozen=True)
class Intake:
    folder: Path
    images: Sequence[Path] = ()
    masks: Path | None = None
    mask_values: dict[str, str] | None = None
    table: Path | None = None
    options: Reading = field(default_factory=Reading)


def start_intake(view: View, intake: Intake) -> None:
    work = partial(
        plan_intake,
        intake.folder,
        intake.images,
        intake.masks,
        intake.mask_values,
        intake.table,
        intake.options,
    )
    view.bench.run_task(work, partial(_show_plan, view, intake))


def _show_plan(view: View, intake: Intake, plan: Plan) -> None:
    def again(**changes: Any) -> None:
        start_intake(
            view, replace(intake, **{name: value for name, value in changes.items() if value})
        )

    remarks = QPlainTextEdit(
        "\n".join([*(f"Left out: {problem}" for problem in plan.problems), *plan.notes])
    )
    remarks.setReadOnly(True)
    remarks.setMinimumHeight(
        min(180, 40 + 20 * remarks.blockCount() + len(remarks.toPlainText()) // 4)
    )
    actions: dict[str, Action] = {"Add": partial(_commit, view, plan)} if plan.entries else {}
    unclear = [problem for problem in plan.problems if isinstance(problem, AmbiguousMaskError)]
    if unclear:
        actions["Say what the mask values mean…"] = partial(_ask_mask_values, view, intake, unclear)
    choices = [
        name
        for problem in plan.problems
        if isinstance(problem, AmbiguousCubeError)
        for name in problem.choices
    ]
    actions["About the cubes…"] = partial(
        _ask_about_cubes, view, intake, list(dict.fromkeys(choices))
    )
    actions["Masks…"] = lambda: again(masks=choose_folder(view, "Choose the folder of masks"))
    actions["Case table…"] = lambda: again(table=choose_table(view))
    parts = [text(f"Found {plan.tally()}"), table(plan.COLUMNS, plan.rows())]
    if remarks.toPlainText():
        parts.append(remarks)
    if not is_study(plan.folder):
        parts.append(text(f"The new study, with your outlines, will be kept in {plan.folder}"))
        actions["Keep it elsewhere…"] = lambda: again(
            folder=name_new(view, "Name the new study's folder", plan.folder.name)
        )
    view.ask("Add to the study", parts, actions)


def _commit(view: View, plan: Plan) -> None:
    bench = view.bench
    if bench.session is not None:
        bench.session.save_now()
    reader = (
        bench.session.reader
        if bench.session and bench.session.study.folder == plan.folder
        else None
    )
    annotator = (
        bench.session.study.annotator_name(reader.annotator) if bench.session and reader else None
    )

    def done(study: Study) -> None:
        bench.open_study(study, plan.entries[0].case.id)
        left_out = f" Left out: {plan.problems[0]}" if plan.problems else ""
        bench.say(f"Added {plan.tally()}{left_out}", bool(left_out))

    bench.run_task(partial(plan.commit, annotator), done)


def _ask_mask_values(view: View, intake: Intake, unclear: list[AmbiguousMaskError]) -> None:
    classes = view.bench.session.study.classes if view.bench.session else NAMES
    boxes = {value: QComboBox() for problem in unclear for value in problem.values}
    for box in boxes.values():
        box.addItems(["unlabelled", *classes.values(), "ignore"])
    rows = titled({f"Value {value} is": box for value, box in boxes.items()})

    def again() -> None:
        start_intake(
            view,
            replace(intake, mask_values={value: box.currentText() for value, box in boxes.items()}),
        )

    view.ask("Mask values", rows, {"Use these": again})


def _ask_about_cubes(view: View, intake: Intake, choices: list[str]) -> None:
    variable = QComboBox()
    axis = QComboBox()
    wavelengths = QLineEdit()
    full_scale = QComboBox()
    variable.addItems(choices)
    variable.setEnabled(bool(choices))
    axis.addItems(["", "first", "last"])
    full_scale.addItems(["", "100", "255", "4095", "10000", "65535"])
    wavelengths.setPlaceholderText("450:850:120, or a list")
    fields = {
        "The cube is": variable,
        "Its band axis is": axis,
        "Wavelengths in nm": wavelengths,
        "100 % reflectance is": full_scale,
    }

    def again() -> None:
        stated = Reading.model_validate(
            {
                "variable": variable.currentText() or None,
                "band_axis": axis.currentText() or None,
                "wavelengths": parse_wavelengths(wavelengths.text())
                if wavelengths.text().strip()
                else None,
                "reflectance_scale": full_scale.currentText() or None,
            }
        )
        start_intake(view, replace(intake, options=intake.options.updated(stated)))

    view.ask(
        "About the cubes",
        [text("Only for files that do not say. It holds for the whole study."), *titled(fields)],
        {"Use these": again},
    )

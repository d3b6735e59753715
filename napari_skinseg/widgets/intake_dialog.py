"""Adding files: what was found and paired is shown before anything changes."""

from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QWidget,
)

from napari_skinseg.errors import SkinsegError, describe
from napari_skinseg.formats.text import grouped, pluralise
from napari_skinseg.imaging.progress import Progress, ProgressCallback
from napari_skinseg.study.folder import Study, is_study
from napari_skinseg.study.intake import commit, plan_intake
from napari_skinseg.study.mask_previews import mask_previews
from napari_skinseg.study.plans import Intake, Plan
from napari_skinseg.widgets import intake_questions as questions
from napari_skinseg.widgets.controls import Action, View, as_pixmap, column, plain_tip, row, text
from napari_skinseg.widgets.file_dialogs import choose_folder, choose_table, name_new
from napari_skinseg.widgets.plan_table import TextRows, WrappingTable

Previews = list[tuple[str, np.ndarray]]

_POLARITIES = {None: "Add them as drafts", "invert": "Invert them", "keep": "They are right"}
_DIALOG_HEIGHT = 800
# A message ends with its way out on the command line. Here, a control stands for each option.
_WAYS_OUT = {
    "--pair-by": "Press Naming rule… to change how masks are paired.",
    "--mask-values": "Press Say what the mask values mean… to explain them.",
    "--doubtful-masks": "Say what to do in the list above.",
    "--table": "Press Case table… to use one.",
    "--columns": "Press Columns… to choose it.",
    "--diagnosis-values": "Press Columns… to name them.",
    "--date-order": "Press Columns… to say which.",
    "--variable": "Press About the cubes… to say which.",
    "--band-axis": "Press About the cubes… to say which.",
}


def start_intake(view: View, intake: Intake, before: Intake | None = None) -> None:
    """Plan an intake and show the plan. If it is refused, show `before`'s, with the reason."""
    session = view.bench.session
    if session is not None and session.study.folder == intake.folder:
        session.save_now()
        if session.reader:
            annotator = session.study.annotator_name(session.reader.annotator)
            intake = replace(intake, annotator=annotator)

    def work(on_progress: ProgressCallback) -> tuple[Plan, Previews]:
        try:
            plan = plan_intake(intake, _by_percent(on_progress), preview=True)
        except SkinsegError as refusal:
            if before is None:
                raise
            plan = plan_intake(before, _by_percent(on_progress), preview=True)
            plan.problems.insert(0, refusal)
        return plan, mask_previews(plan)

    view.bench.long_task.run(work, lambda outcome: _show_plan(view, *outcome))


def _by_percent(on_progress: ProgressCallback) -> ProgressCallback:
    """A report for each of 10,000 files would keep the window busy drawing them."""
    last = None

    def report(progress: Progress) -> None:
        nonlocal last
        if (now := (progress.stage, int(100 * progress.fraction))) != last:
            last = now
            on_progress(progress)

    return report


def _show_plan(view: View, plan: Plan, previews: Previews) -> None:
    before = plan.intake
    # Unticked cases stay in the table, so they are told to the plan only when it is committed.
    unticked = {at for at, entry in enumerate(plan.entries) if entry.path in before.unticked}
    rows = TextRows(plan.COLUMNS, plan.rows(), unticked)

    def current(**changes: Any) -> Intake:
        return replace(before, unticked={plan.entries[at].path for at in unticked}, **changes)

    def again(intake: Intake) -> None:
        start_intake(view, intake, current())

    everyone = QCheckBox("Tick all", checked=not unticked)
    everyone.clicked.connect(lambda ticked: rows.tick(range(len(plan.entries)), ticked))
    parts: list[Any] = [
        row(text(f"Found {plan.tally()}"), everyone, stretch=0),
        WrappingTable(rows),
    ]
    polarity = _polarity_choice(plan)
    parts += _below_the_table(plan, previews, polarity)

    def add() -> None:
        plan.intake = current()
        _confirm(view, plan)

    actions: dict[str, Action] = {"Add": add} if plan.entries else {}
    dialog = view.ask("Add to the study", parts, actions | _questions(view, plan, current, again))
    _fit(dialog, len(plan.entries))
    if polarity is not None:
        polarity.activated.connect(dialog.reject)
        polarity.activated.connect(
            view.guarded(lambda: again(current(doubtful_masks=polarity.currentData())))
        )


def _below_the_table(plan: Plan, previews: Previews, polarity: QComboBox | None) -> list[Any]:
    parts: list[Any] = [_pictures(previews)] if previews else []
    if polarity is not None:
        parts.append(row(text("Some masks are doubtful:", wrap=False), polarity, stretch=1))
    if remarks := [
        *(f"Left out: {each}" for each in grouped(map(describe, plan.problems))),
        *plan.notes,
    ]:
        parts.append(_remarks(remarks))
    if not is_study(folder := plan.intake.folder):
        parts.append(text(f"The new study, with your outlines, will be kept in {folder}"))
    return parts


def _questions(
    view: View, plan: Plan, current: Callable[..., Intake], again: questions.Again
) -> dict[str, Action]:
    def asking(ask: Callable[..., None], about: object = plan) -> Action:
        return lambda: ask(view, about, current(), again)

    def choosing(name: str, choose: Callable[[], object]) -> Action:
        return lambda: again(current(**{name: choose() or getattr(plan.intake, name)}))

    actions = {}
    if plan.unclear_values:
        actions["Say what the mask values mean…"] = asking(questions.ask_mask_values)
    scales = {entry.case.recording.scale for entry in plan.entries}
    if plan.problems or scales != {"photograph"}:
        actions["About the cubes…"] = asking(questions.ask_about_cubes)
    actions["Masks…"] = choosing(
        "masks", partial(choose_folder, view, "Choose the folder of masks")
    )
    if plan.has_masks:
        actions["Naming rule…"] = asking(questions.ask_naming_rule)
    actions["Case table…"] = choosing("table", partial(choose_table, view))
    if plan.table:
        actions["Columns…"] = asking(questions.ask_columns, plan.table)
    if not is_study(folder := plan.intake.folder):
        elsewhere = partial(name_new, view, "Name the new study's folder", folder.name)
        actions["Keep it elsewhere…"] = choosing("folder", elsewhere)
    return actions


def _fit(dialog: QDialog, rows: int) -> None:
    """As wide as its table needs, as tall as the screen allows, and in the middle of it."""
    screen = dialog.screen().availableGeometry()
    least = dialog.layout().minimumSize()
    dialog.setMinimumWidth(least.width())
    height = min(dialog.height() + 24 * max(0, rows - 5), screen.height() - 60, _DIALOG_HEIGHT)
    dialog.resize(least.width(), height)
    dialog.move(screen.center() - dialog.rect().center())


def _polarity_choice(plan: Plan) -> QComboBox | None:
    chosen = plan.intake.doubtful_masks
    if not (chosen or any(mask.doubt for entry in plan.entries for mask in entry.masks)):
        return None
    box = QComboBox(objectName="polarity")
    for polarity, title in _POLARITIES.items():
        box.addItem(title, polarity)
    box.setCurrentText(_POLARITIES[chosen])
    return box


def _pictures(previews: Previews) -> QHBoxLayout:
    strip = row()
    for name, picture in previews:
        width = picture.shape[1]
        shown = QLabel(objectName="mask preview")
        holder = QWidget()
        shown.setPixmap(as_pixmap(picture))
        holder.setToolTip(plain_tip(f"{name}: what is tinted will be the lesion."))
        caption = shown.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, width)
        column(holder, shown, text(caption, wrap=False))
        strip.addWidget(holder)
    strip.addStretch()
    return strip


def _remarks(lines: list[str]) -> QPlainTextEdit:
    box = QPlainTextEdit("\n".join(lines), readOnly=True)
    box.setFixedHeight(min(150, 24 + 18 * sum(1 + len(line) // 110 for line in lines)))
    return box


def _confirm(view: View, plan: Plan) -> None:
    """Show old and new before anything in the study is overwritten."""
    ticked = [entry for entry in plan.entries if entry.path not in plan.intake.unticked]
    changes = [astuple(change) for entry in ticked for change in entry.changes]
    if not changes:
        _commit(view, plan, replace=False)
        return
    about = text(
        f"The study differs from what you are adding in {pluralise(len(changes), 'place')}. A mask"
        " that is replaced stays in its case's history."
    )
    table = WrappingTable(TextRows(plan.CHANGE_COLUMNS, changes, None))
    actions: dict[str, Action] = {
        "Keep what is in the study": partial(_commit, view, plan, replace=False),
        "Replace": partial(_commit, view, plan, replace=True),
    }
    _fit(view.ask("Replace?", [about, table], actions), len(changes))


def _commit(view: View, plan: Plan, replace: bool) -> None:
    bench = view.bench
    if bench.session is not None:
        bench.session.save_now()

    is_new = not is_study(plan.intake.folder)

    def done(study: Study) -> None:
        bench.open_study(study, plan.entries[0].case.id if plan.entries else None, is_new)
        warnings = _warnings(plan, study)
        bench.say(" ".join([f"Added {plan.tally()}", *warnings]), bool(warnings))
        # What a preview had not checked must be told too.
        if unseen := [each for each in map(str, plan.problems) if each not in seen]:
            view.ask("Left out", [_remarks(grouped(unseen))], {}, close="Close")

    seen = set(map(str, plan.problems))
    bench.long_task.run(lambda on_progress: commit(plan, replace, _by_percent(on_progress)), done)


def _warnings(plan: Plan, study: Study) -> list[str]:
    warnings = []
    if problems := grouped(map(describe, plan.problems)):
        warnings.append(f"Left out: {problems[0]}")
    masks = [mask for entry in plan.entries for mask in entry.masks]
    if doubtful := sum(bool(mask.doubt) for mask in masks):
        warnings.append(f"Doubtful masks, which are drafts: {doubtful}.")
    names = {mask.annotator for mask in masks}
    lead = study.manifest.lead_annotator
    if names and not any(not name or study.annotator_named(name) == lead for name in names):
        warnings.append("These masks do not count until one of their annotators is the lead.")
    return warnings

"""Adding files: what was found is shown as a table to correct, before anything changes."""

from collections.abc import Callable, Collection
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QCheckBox, QDialog, QLabel, QPushButton, QScrollArea, QWidget

from napari_skinseg.errors import Problem, Remedy, joined, problem_of, summarise_problems
from napari_skinseg.imaging.progress import Progress, ProgressCallback
from napari_skinseg.intake.checking import check
from napari_skinseg.intake.committing import commit
from napari_skinseg.intake.corrections import Corrections
from napari_skinseg.intake.plan import Plan
from napari_skinseg.intake.previews import mask_previews
from napari_skinseg.intake.scanning import scan
from napari_skinseg.intake.spec import AddSpec
from napari_skinseg.intake.table import READING_COLUMNS, Row, cell_of
from napari_skinseg.operations import OPERATIONS
from napari_skinseg.study.folder import Study, is_study
from napari_skinseg.widgets.controls import PRIMARY, View, as_pixmap, column, plain_tip, row, text
from napari_skinseg.widgets.file_dialogs import name_new
from napari_skinseg.widgets.intake_questions import ask_options
from napari_skinseg.widgets.plan_table import PlanTable
from napari_skinseg.workbench import requests
from napari_skinseg.workbench.background import Tasks

_SIZE = (1180, 720)
_OPTIONS = {
    "Another folder of images…": ["images"],
    "Naming rule…": ["pair_by"],
    "Columns of the case table…": ["columns"],
    "About the cubes…": ["wavelengths", "variable", "band_axis", "reflectance_scale", "mosaic"],
}


def start_intake(
    view: View, folder: Path, only: Collection[Path] | None = None, **options: Any
) -> None:
    """Open the dialog for the study in `folder`. `options` are those of `AddSpec`."""
    session = view.bench.session
    if session is not None and session.study.folder == folder:
        session.save_now()
        if session.identity:
            session.refuse_if_blind(OPERATIONS["add"].reveals)
            options["annotator"] = session.study.annotator_name(session.identity.annotator)
    dialog = QDialog(view, windowTitle="Add to the study")
    content = IntakeView(view, dialog, Plan(folder, AddSpec(**options)), only)
    column(dialog, content, margin=10)
    room = dialog.screen().availableGeometry()
    dialog.resize(min(_SIZE[0], room.width() - 40), min(_SIZE[1], room.height() - 70))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()


class IntakeView(View):
    """`_scanned` is the plan as it was guessed. The table shows it corrected and checked."""

    def __init__(
        self, view: View, dialog: QDialog, plan: Plan, only: Collection[Path] | None
    ) -> None:
        super().__init__(view.bench)
        self._scanned = self._plan = plan
        self._only = only
        self._pictures: list[Any] = []
        self._corrections = Corrections()
        self._progress: Progress | None = None
        self._tasks = Tasks(self.bench.background)
        dialog.finished.connect(lambda: self._tasks.close())
        self._lay_out(dialog)
        QTimer(self, interval=100, timeout=self._show_progress).start()
        self._scan(plan.folder, plan.spec)

    def _lay_out(self, dialog: QDialog) -> None:
        self.table = PlanTable()
        self.table.rows.corrected.connect(self._correct)
        self._every_column = QCheckBox("All columns")
        self._every_column.toggled.connect(lambda shown: self.table.show_plan(self._plan, shown))
        everyone = QCheckBox("Tick all", checked=True)
        everyone.clicked.connect(self._tick_all)
        options = self.button("Options", "Say how the files are named and read", lambda: None)
        options.setMenu(
            self.menu({title: partial(self._ask, names) for title, names in _OPTIONS.items()})
        )
        self._elsewhere = self.button("Keep it elsewhere…", "Choose the study's folder", self._move)
        self._add = self.button("Add", "Add the ticked rows to the study", self._commit)
        self._add.setStyleSheet(PRIMARY)
        self._add.setMinimumWidth(160)
        self._status = text()
        self._home = text()
        self._previews = QScrollArea(widgetResizable=True)
        self._previews.setFixedHeight(150)
        self._remarks = QScrollArea(widgetResizable=True)
        self._remarks.setFixedHeight(130)
        masks = self.button("Masks…", "Choose a folder of masks", partial(self._ask, ["masks"]))
        cases = self.button(
            "Case table…", "Choose a table of patients and diagnoses", partial(self._ask, ["table"])
        )
        cancel = self.button("Cancel", "Add nothing", dialog.reject)
        parts = (self.table, self._remarks, self._add, self._elsewhere)
        self._idle_while_scanning = (*parts, everyone, masks, cases, options)
        top = row(self._status, everyone, self._every_column, masks, cases, options, stretch=0)
        bottom = row(self._home, self._elsewhere, cancel, self._add, stretch=0)
        column(self, top, self.table, self._previews, self._remarks, bottom)
        for button in self.findChildren(QPushButton):
            button.setAutoDefault(False)  # Enter ends the editing of a cell.

    def _run(
        self, work: Callable[[ProgressCallback], Any], then: Callable[[Any], object], tried: Plan
    ) -> None:
        """Only the newest request counts. If it is refused, the table stays as it was."""

        def refused(error: BaseException) -> None:
            self._show(self._plan, self._pictures)
            self._show_remarks(problem_of(error), tried)
            self._status.setText("That did not work. The reason is under the table.")

        self._progress = None
        self._tasks.run("intake", partial(work, partial(setattr, self, "_progress")), then, refused)

    def _scan(self, folder: Path, spec: AddSpec) -> None:
        def scanned(plan: Plan) -> None:
            self._scanned = plan
            self._preview()

        for part in self._idle_while_scanning:
            part.setEnabled(False)
        self._status.setText("Looking at the files…")
        self._run(
            partial(scan, folder, spec, preview=True, only=self._only), scanned, Plan(folder, spec)
        )

    def _preview(self, first: int | None = None) -> None:
        corrected = self._corrections.applied_to(self._scanned)

        def work(on_progress: ProgressCallback) -> tuple[Plan, list[Any]]:
            plan = check(corrected, on_progress, preview=True)
            return plan, mask_previews(plan, first)

        self._run(work, lambda outcome: self._show(*outcome), corrected)

    def _correct(self, at: int, cells: Row) -> None:
        self._corrections.record(self._scanned.rows[at], cells)
        self._preview(at)

    def _tick_all(self, ticked: bool) -> None:
        for each in self._scanned.rows:
            self._corrections.record(each, {"add": "yes" if ticked else "no"})
        self._preview()

    def _ask(self, names: list[str], plan: Plan | None = None) -> None:
        ask_options(self, plan or self._plan, names, partial(self._state, plan or self._plan))

    def _state(self, plan: Plan, options: dict[str, Any]) -> None:
        self._scan(plan.folder, AddSpec(**plan.spec.stated() | options))

    def _move(self) -> None:
        if folder := name_new(self, "Name the new study's folder", self._plan.folder.name):
            self._scan(folder, self._plan.spec)

    def _follow(self, remedy: Remedy, plan: Plan) -> None:
        if remedy.operation:
            requests.run(
                self.bench, OPERATIONS[remedy.operation].spec(**remedy.options), self._preview
            )
        elif remedy.value is None:
            self._ask([remedy.option], plan)
        elif remedy.option in READING_COLUMNS and (places := plan.rows_offering(remedy)):
            for at in places:
                cells = {remedy.option: cell_of(remedy.value)}
                self._corrections.record(self._scanned.rows[at], cells)
            self._preview()
        else:
            self._state(plan, remedy.options)

    def _show_progress(self) -> None:
        if (progress := self._progress) and self._tasks.is_running("intake"):
            self._status.setText(f"{progress.stage}: {progress.fraction:.0%}")

    def _show(self, plan: Plan, previews: list[Any]) -> None:
        self._plan = plan
        self._pictures = previews
        for part in self._idle_while_scanning:
            part.setEnabled(True)
        self._add.setEnabled(bool(plan.rows))
        self._status.setText(f"Found {plan.tally()} Double-click a cell to correct it.")
        is_new = not is_study(plan.folder)
        self._home.setText(f"The new study will be kept in {plan.folder}" if is_new else "")
        self._elsewhere.setVisible(is_new)
        strip = row(*(_preview(name, picture) for name, picture in previews))
        strip.addStretch()
        _fill(self._previews, strip)
        self._previews.setVisible(bool(previews))
        self._show_remarks()
        self.table.show_plan(plan, self._every_column.isChecked())

    def _show_remarks(self, refusal: Problem | None = None, tried: Plan | None = None) -> None:
        plan = self._plan
        lines = [self._remark(refusal, tried, "")] if refusal and tried else []
        left_out = summarise_problems(each.problem for each in plan.problems)
        lines += [self._remark(each, plan, "Left out: ") for each in left_out]
        lines += [self._remark(each, plan) for each in summarise_problems(plan.remarks)]
        _fill(self._remarks, *lines)
        self._remarks.setVisible(bool(lines))

    def _remark(self, problem: Problem, plan: Plan, warning: str | None = None) -> Any:
        """The remark, with a button for each of its remedies."""
        words = text(f"{warning or ''}{problem.cause}")
        words.setStyleSheet("" if warning is None else "color: #e8730c;")
        buttons = [
            self.button(each.action.rstrip(","), problem.cause, partial(self._follow, each, plan))
            for each in problem.remedies
            if each.operation in OPERATIONS or each.option in AddSpec.model_fields
        ]
        for button in buttons:
            button.setAutoDefault(False)
        return row(words, *buttons, stretch=0)

    def _commit(self) -> None:
        bench = self.bench
        dialog = self.window()
        self.table.setFocus()  # This takes in a cell that is still being typed.
        if bench.session is not None:
            bench.session.save_now()
        corrected = self._corrections.applied_to(self._scanned)
        is_new = not is_study(corrected.folder)

        def work(on_progress: ProgressCallback) -> tuple[Plan, Study]:
            plan = check(corrected, _by_percent(on_progress))
            return plan, commit(plan, _by_percent(on_progress))

        def done(outcome: tuple[Plan, Study]) -> None:
            plan, study = outcome
            dialog.reject()
            first = next((each.image.case.id for each in plan.entries if each.image), None)
            bench.open_study(study, first, is_new)
            warnings = [Problem("Left out:")] if plan.problems else []
            warnings += [each.problem for each in plan.problems]
            # What the preview had not read must be told too.
            seen = set(self._plan.remarks)
            warnings += [each for each in plan.remarks if each.code and each not in seen]
            bench.say(joined([Problem(f"Added {plan.tally()}"), *warnings]).cause, bool(warnings))

        def failed(error: BaseException) -> None:
            self._show_remarks(problem_of(error), corrected)
            dialog.open()

        bench.long_task.run(work, done, failed)
        dialog.hide()


def _by_percent(on_progress: ProgressCallback) -> ProgressCallback:
    """A report for each of 10,000 files would keep the window busy drawing them."""
    report = lru_cache(1)(lambda stage, percent: on_progress(Progress(stage, percent / 100)))
    return lambda progress: report(progress.stage, int(100 * progress.fraction))


def _fill(area: QScrollArea, *parts: Any) -> None:
    holder = QWidget()
    column(holder, *parts, margin=2).addStretch()
    if earlier := area.takeWidget():
        earlier.deleteLater()
    area.setWidget(holder)


def _preview(name: str, picture: Any) -> QWidget:
    shown = QLabel(objectName="mask preview")
    shown.setPixmap(as_pixmap(picture))
    holder = QWidget(toolTip=plain_tip(f"{name}: what is tinted will be the lesion."))
    caption = shown.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, picture.shape[1])
    column(holder, shown, text(caption, wrap=False))
    return holder

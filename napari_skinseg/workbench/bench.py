"""The workbench of one viewer. It outlives the panel, so closing the panel loses nothing."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image
from psygnal import Signal

from napari_skinseg.errors import (
    OUTLINE_AWAITED,
    NoStudyError,
    Problem,
    SkinsegError,
    UnseenError,
    joined,
    problem_of,
)
from napari_skinseg.formats.spec import Spec
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.views import TRUE_COLOUR
from napari_skinseg.jobs.files import Job
from napari_skinseg.operations.modelling import PredictionSpec
from napari_skinseg.operations.operation import Change, Outcome
from napari_skinseg.study.folder import Study
from napari_skinseg.study.maps import maps_of
from napari_skinseg.training.specs import TrainingSpec
from napari_skinseg.workbench.background import Background, Tasks
from napari_skinseg.workbench.case_session import MODEL_AWAITED, CaseSession, Clock
from napari_skinseg.workbench.cube_display import CubeDisplay
from napari_skinseg.workbench.cube_session import CubeSession, Prefetched
from napari_skinseg.workbench.dropped_cubes import is_dropped_cube, take_dropped_cubes
from napari_skinseg.workbench.explorer import Explorer
from napari_skinseg.workbench.layers import Layers
from napari_skinseg.workbench.long_task import LongTask
from napari_skinseg.workbench.mask_display import MaskDisplay
from napari_skinseg.workbench.messages import Message
from napari_skinseg.workbench.preferences import remember_study
from napari_skinseg.workbench.regions import Regions
from napari_skinseg.workbench.settings import Settings
from napari_skinseg.workbench.spectra import Spectra
from napari_skinseg.workbench.study_plots import StudyPlots
from napari_skinseg.workbench.study_session import StudySession
from napari_skinseg.workbench.tools import Tools


class Workbench:
    """Holds the sessions, and connects the displays to them. Call `poll` often.

    `unassigned_files` lists the files that were opened outside any study. `case_changed` is for
    any change to the open case.
    """

    said = Signal(object)
    study_changed = Signal()
    case_changed = Signal()
    cases_changed = Signal(object)
    job_changed = Signal()
    job_finished = Signal(object)
    layers_changed = Signal()
    study_opened = Signal()

    def __init__(
        self,
        viewer: ViewerModel,
        background: Background | None = None,
        clock: Clock = time.monotonic,
    ) -> None:
        self.viewer = viewer
        self.background = background or Background()
        self.tasks = Tasks(self.background)
        self.long_task = LongTask(self.background)
        self.settings = Settings()
        self.layers = Layers(viewer)
        self.cube_display = CubeDisplay(viewer, self.layers)
        self.mask_display = MaskDisplay(viewer, self.layers, self.settings)
        self.regions = Regions()
        self.spectra = Spectra()
        self.study_plots = StudyPlots()
        self.explorer = Explorer(self.cube_display, self.regions, self.spectra)
        self.tools = Tools(viewer, self.layers)
        self.session: StudySession | None = None
        self.unassigned_files: list[Path] = []
        self.message = Message()
        self._is_remark = False
        self._is_unread_result = False
        self._unassigned: CubeSession | None = None
        self._clock = clock
        self._connect()
        self.tasks.post(self._adopt_dropped)
        # napari's first layer loads its table of units, which is better done before a cube waits.
        self.tasks.post(Image, np.zeros((2, 2), np.uint8))

    @classmethod
    def of(cls, viewer: ViewerModel) -> Workbench:
        """The viewer's workbench, made on first use. The viewer's mouse callbacks keep it alive."""
        # Plugins get a proxy, whose layers would be new objects at every look.
        viewer = getattr(viewer, "__wrapped__", viewer)
        owners = (getattr(callback, "__self__", None) for callback in viewer.mouse_drag_callbacks)
        return next((owner for owner in owners if isinstance(owner, cls)), None) or cls(viewer)

    @property
    def case(self) -> CaseSession | None:
        return self.session.open if self.session else None

    @property
    def cube(self) -> CubeSession | None:
        return self.case.cube if self.case else self._unassigned

    def require_study(self) -> StudySession:
        if self.session is None:
            raise SkinsegError("No study is open. Start or open one first.")
        return self.session

    def require_case(self) -> CaseSession:
        if self.case is None:
            raise SkinsegError("No case is open.") if self.session else NoStudyError()
        return self.case

    def poll(self) -> None:
        self.background.deliver()
        self.mask_display.follow_camera()
        if self.session is not None:
            try:
                self.session.poll()
            except (SkinsegError, OSError) as problem:
                self.complain(problem)

    def say(
        self,
        words: str | Problem,
        is_problem: bool = False,
        result: Path | None = None,
        refused: Spec | None = None,
    ) -> None:
        said = Problem(words) if isinstance(words, str) else words
        self.message = Message(said.cause, is_problem, result, said.remedies, refused, said.code)
        self._is_unread_result = result is not None
        self._is_remark = False
        self.said.emit(self.message)

    def dismiss(self) -> None:
        """The user has moved on, so take down any refusal, or remark on their last step."""
        if self.message.is_problem or self._is_remark:
            self.say("")

    def complain(self, error: BaseException, refused: Spec | None = None) -> None:
        self.say(problem_of(error), True, refused=refused)

    def report(self, outcome: Outcome) -> None:
        """Say what an operation did, if there is anything to say."""
        path = Path(outcome.path) if outcome.path else None
        done = outcome.message or (f"The result is in {path}" if path else "")
        done = "\n".join([done, *outcome.notes]).strip()
        left_out = [Problem("Left out:"), *outcome.left_out] if outcome.left_out else []
        if done or left_out:
            self.say(joined([Problem(done, outcome.next_steps), *left_out]), bool(left_out), path)
            # Notes alone tell how things stand, which the next step may change.
            self._is_remark = not (outcome.message or path)

    def open_study(
        self, study: Study, case_id: str | None = None, just_made: bool = False
    ) -> StudySession:
        """Open a study at that case, else at the first that is not approved."""
        if self.session is None or self.session.study.folder != study.folder:
            self.close_study()
            self.session = self._start_session(study)
        session = self.session
        self.unassigned_files = []
        session.just_made |= just_made
        remember_study(study)
        session.reload()
        self.job_changed.emit()
        try:
            if case_id or session.case is None:
                session.open_first(case_id)
        finally:
            if study.notice:
                self.say(study.notice, True)
            session.name_conflicts()
            self.study_opened.emit()
        return session

    def close_study(self) -> None:
        """Refused while any edit cannot be saved."""
        if self.session is not None:
            self.session.close()
            self.session = None
        self.unassigned_files = []
        self.study_plots.follow_study(None)
        self._show(None)
        self.say("")
        self.study_changed.emit()

    def show_cube(self, cube: Cube) -> None:
        """Look at a cube that is in no study."""
        if self.session is not None:
            self.session.leave_case()
        if cube.files and cube.path not in self.unassigned_files:
            self.unassigned_files.append(cube.path)
        self._show(CubeSession(Prefetched(cube), None, self.background))

    def approve_and_next(self) -> None:
        case = self.require_case()
        if self._restore_layers():
            raise UnseenError("The picture or its outline was hidden.")
        if not self.mask_display.has_shown_suggestion():
            self.cube_display.fit_view()
            case.wait_to_be_seen()
            raise UnseenError("Part of the suggested outline was out of view.")
        self.require_study().approve_and_next()
        self._is_unread_result = False

    def adjust(self, growth: int = 0, smoothing: int = 0) -> None:
        """Preview the outline grown or smoothed by that many steps of the chosen distance."""
        step = self.settings.distance
        self.require_case().adjust(growth * step, smoothing * step, self.tools.outlined)

    def undo(self) -> None:
        """Undo in the mask, or only in the regions while those are being drawn."""
        if not self._undoes_regions:
            self.require_case().undo()
        elif not self.regions.undo():
            raise SkinsegError(
                "There is no region to undo. To undo in the mask, take another tool."
            )

    def redo(self) -> None:
        if self._undoes_regions:
            raise SkinsegError("A region cannot be redone. To redo in the mask, take another tool.")
        self.require_case().redo()

    def escape(self) -> None:
        """Drop whatever has been begun and not finished."""
        self.tools.cancel()
        if self.case is not None:
            self.case.drop_preview()

    @property
    def _undoes_regions(self) -> bool:
        return self.tools.draws_regions and not self.explorer.has_just_suggested

    def _connect(self) -> None:
        viewer = self.viewer
        tools = self.tools
        viewer.mouse_drag_callbacks.append(self._press)
        viewer.layers.events.inserted.connect(self._notice_layer)
        viewer.layers.events.removed.connect(self._notice_layer)
        viewer.canvas.events.size.connect(self._refit)
        self.background.failed.connect(self.complain)
        self.mask_display.rearranged.connect(self.cube_display.fit_view)
        self.regions.changed.connect(self.mask_display.set_regions)
        self.regions.changed.connect(self.spectra.set_regions)
        self.spectra.settings_changed.connect(self.study_plots.set_settings)
        self.explorer.selected.connect(self.mask_display.set_selection)
        self.case_changed.connect(self._follow_suggestion)
        self.cases_changed.connect(self.study_plots.refresh, max_args=0)
        for signal in (self.case_changed, self.cases_changed, self.study_changed):
            signal.connect(self._follow_margin, max_args=0)
        tools.refused.connect(self.complain)
        tools.sketched.connect(self.mask_display.set_sketch)
        tools.hovered.connect(self.spectra.hover)
        tools.picked.connect(self._pick)

    def _start_session(self, study: Study) -> StudySession:
        session = StudySession(study, self.settings, self.background, self._clock)
        session.said.connect(self._remark)
        session.changed.connect(self._follow_study)
        session.case_opened.connect(self._follow_case)
        session.autosave.problem_changed.connect(self.case_changed)
        session.cases.changed.connect(self.cases_changed)
        session.thumbnails.ready.connect(self.cases_changed)
        session.modelling.job_changed.connect(self.job_changed)
        session.job_finished.connect(self._report_job)
        return session

    def _report_job(self, job: Job) -> None:
        """A round of Keep learning speaks only of a failure or a better model."""
        outcome = job.outcome
        is_news = outcome.change is Change.MODEL and not self._is_unread_result
        if job.state == "failed":
            self.say(job.problem or "", True, refused=job.spec)
        elif job.problem and not job.is_automatic:
            self.say(job.problem)
        elif is_news or not job.is_automatic:
            self.report(outcome)
            self._is_unread_result = not isinstance(job.spec, TrainingSpec)
        if self._unassigned is not None and outcome.path:
            spec = job.spec
            if isinstance(spec, PredictionSpec) and spec.images == (self._unassigned.cube.path,):
                self._unassigned.show_prediction(Path(outcome.summary[0]))
        self.job_finished.emit(job)

    def _follow_study(self) -> None:
        self.mask_display.set_classes(self.require_study().study.classes)
        self.regions.refresh()
        self.spectra.follow_study(self.session)
        self.study_plots.follow_study(self.session)
        index = self.cube_display.index
        if index is not None and index not in maps_of(self.require_study().study):
            self.cube_display.set_view(TRUE_COLOUR)
        self.study_changed.emit()

    def _follow_margin(self) -> None:
        session = self.session
        margin_mm = session.study.manifest.margin_mm if session else None
        pixel_mm = session.case.pixel_mm if session and session.case else None
        self.mask_display.margins.follow(self.case, margin_mm, pixel_mm)

    def _follow_suggestion(self) -> None:
        """Take down a refusal that asked the user to wait, once the wait is over."""
        case = self.case
        if case is None or case.state.awaiting:
            return
        if self.message.code == OUTLINE_AWAITED:
            self.say("The outline is ready now. Look at it, then try again.", True)
        elif self.message.code == MODEL_AWAITED and not case.must_wait_for_model:
            self.dismiss()

    def _follow_case(self) -> None:
        if self.case is not None:
            self.case.changed.connect(self.case_changed)
        self.dismiss()
        self._show(None)

    def _show(self, unassigned: CubeSession | None) -> None:
        if self._unassigned is not None:
            self._unassigned.close()
        self._unassigned = unassigned
        shown = self.cube_display.session
        if self.cube is not None and (shown is None or shown.size != self.cube.size):
            self.settings.distance = max(1, round(min(self.cube.size) / 150))
        self.explorer.show(None, None, None)
        self.tools.attach(self.cube, self.case)
        self.layers.put_in_order()
        self.cube_display.show(self.cube, self.case)
        self.mask_display.show(self.cube, self.case)
        self.spectra.show(self.session, self.cube, self.case)
        self.regions.show(self.session, self.case.case_id if self.case else None)
        self.explorer.show(self.session, self.cube, self.case)
        self.case_changed.emit()

    def _remark(self, words: str | Problem, is_problem: bool) -> None:
        self.say(words, is_problem)
        self._is_remark = True

    def _restore_layers(self) -> bool:
        """Bring back the picture and its outlines, and say whether that was needed."""
        if self.cube is None or not self.cube.pictures or self.layers.show_mask_clearly():
            return False
        self.layers.put_in_order()
        self.cube_display.restore()
        self.mask_display.restore()
        self.cube_display.fit_view()
        if self.case is not None:
            self.case.wait_to_be_seen()
        return True

    def _pick(self, corners: list[tuple[int, int]]) -> None:
        if len(corners) == 1:
            self.cube_display.choose(pixel=corners[0])
        if self.spectra.cube is not None:
            self.regions.add(corners)

    def _press(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        self.dismiss()
        if self.tools.edits(event) and self._restore_layers():
            self.say("The picture or its outline was hidden, and is back. Try again.", True)
        else:
            yield from self.tools.press(event)

    def _notice_layer(self, event: Any) -> None:
        self.layers_changed.emit()
        if is_dropped_cube(event.value, self.layers):
            self.tasks.post(self._adopt_dropped)

    def _refit(self, event: Any) -> None:
        self.tasks.post(self.cube_display.fit_view)

    def _adopt_dropped(self) -> None:
        """Show the cubes that napari's reader opened, in place of its layers."""
        cubes = take_dropped_cubes(self.viewer, self.layers, self.cube.cube if self.cube else None)
        self.unassigned_files += [cube.path for cube in cubes[:-1] if cube.files]
        if cubes:
            self.show_cube(cubes[-1])

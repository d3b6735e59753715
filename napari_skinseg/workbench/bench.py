"""The workbench of one viewer. It outlives the panel, so closing the panel loses nothing."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from napari.components import ViewerModel
from napari.layers import Points
from psygnal import Signal

from napari_skinseg.errors import SkinsegError, describe
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.progress import Progress, ProgressCallback
from napari_skinseg.study.folder import Study
from napari_skinseg.workbench.background import Background
from napari_skinseg.workbench.labelling import Labelling
from napari_skinseg.workbench.layer_data import CUBE_KEY
from napari_skinseg.workbench.layers import Layers
from napari_skinseg.workbench.overlays import Overlays
from napari_skinseg.workbench.scene import Scene
from napari_skinseg.workbench.sitting import Sitting
from napari_skinseg.workbench.spectra import Spectra
from napari_skinseg.workbench.tools import Tools

Result = TypeVar("Result")


class Workbench:
    """Call `poll` often, on the viewer's thread. `said` carries a message and whether it is a
    problem.

    `loose` lists the files that were opened outside any study.
    """

    said = Signal(str, bool)
    study_changed = Signal()
    case_changed = Signal()
    queue_changed = Signal(object)
    job_changed = Signal()
    job_finished = Signal(object)
    errand_changed = Signal(object)

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.background, self.layers = Background(self.complain), Layers(viewer)
        self.scene = Scene(viewer, self.layers, self.background)
        self.spectra = Spectra(self.scene, self.layers, self.background)
        self.labelling = Labelling(self.scene, self.layers, self.background)
        self.overlays = Overlays(self.layers, self.scene, self.labelling)
        self.tools = Tools(
            viewer, self.layers, self.scene, self.spectra, self.labelling, self.background
        )
        self.sitting: Sitting | None = None
        self.loose: list[Path] = []
        self.is_dragging = self._complained = False
        self.scene.failed.connect(self.complain)
        viewer.mouse_drag_callbacks.append(self._press)
        viewer.mouse_move_callbacks.append(self._move)
        viewer.layers.events.inserted.connect(self._notice_layer)
        viewer.layers.events.removing.connect(self._before_removal)
        self.background.post(self._adopt_dropped)
        # napari's first layer loads its table of units, which is better done before a cube is
        # waiting.
        self.background.post(Points)

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Workbench":
        """The viewer's workbench, made on first use. The viewer's mouse callbacks keep it alive."""
        # Plugins get a proxy, whose layers would be new objects at every look.
        viewer = getattr(viewer, "__wrapped__", viewer)
        owners = (getattr(callback, "__self__", None) for callback in viewer.mouse_drag_callbacks)
        return next((owner for owner in owners if isinstance(owner, cls)), None) or cls(viewer)

    def poll(self) -> None:
        self.background.deliver()
        if self.sitting is not None:
            try:
                self.sitting.poll()
            except (SkinsegError, OSError) as problem:
                self.complain(problem)

    def say(self, message: str, problem: bool = False) -> None:
        self._complained = problem
        self.said.emit(message, problem)

    def dismiss(self) -> None:
        """The user has moved on, so take down any refusal that is showing."""
        if self._complained:
            self.say("")

    def complain(self, error: BaseException) -> None:
        self.say(describe(error), True)

    def at_work(self) -> Sitting:
        if self.sitting is None:
            raise SkinsegError("No study is open. Start or open one first.")
        return self.sitting

    def open_study(self, study: Study, case_id: str | None = None) -> Sitting:
        """On that case, else on the first that is not approved."""
        if self.sitting is None or self.sitting.study.folder != study.folder:
            self.close_study()
            self.sitting = Sitting(self, study)
        sitting, self.loose = self.sitting, []
        sitting.reload()
        self.job_changed.emit()
        job = sitting.modelling.job
        if study.notice or (job and job.message):
            self.say(
                study.notice or f"Last job: {job and job.message}",
                bool(study.notice or (job and job.state == "failed")),
            )
        if study.cases and (case_id or sitting.case is None):
            waiting = (case.id for case in study.cases if sitting.status(case.id) != "approved")
            sitting.open_case(case_id or next(waiting, study.cases[0].id))
        return sitting

    def close_study(self) -> None:
        """Refused while any edit cannot be saved."""
        if self.sitting is not None:
            self.sitting.save_now()
            self.sitting.close()
            self.sitting = None
        self.scene.close()
        self.layers.remove(
            "heat",
            "errors",
            "other model",
            "other colour",
            "prediction",
            "proposal",
            "marks",
            "picks",
        )
        self.study_changed.emit()
        self.case_changed.emit()

    def show_cube(self, cube: Cube) -> None:
        """Look at a cube that is in no study."""
        if self.sitting is not None:
            self.sitting.leave_case()
        if cube.files and cube.path not in self.loose:
            self.loose.append(cube.path)
        self.scene.open(cube, None)
        self.case_changed.emit()

    def errand(
        self, work: Callable[[ProgressCallback], Result], then: Callable[[Result], object]
    ) -> None:
        """Run something long, such as an export, with its progress on `errand_changed`."""
        if self.background.is_busy("errand"):
            raise SkinsegError("The last task is still running. Wait for it to finish.")

        def end(call: Callable[[Any], object], outcome: Any) -> None:
            self.errand_changed.emit(None)
            call(outcome)

        self.errand_changed.emit(Progress("Starting", 0))
        on_progress = partial(self.background.post, self.errand_changed.emit)
        self.background.run(
            "errand", partial(work, on_progress), partial(end, then), partial(end, self.complain)
        )

    def catch_up(self, message: str, problem: bool = False) -> None:
        """After an errand that may have changed the open case or its mask."""
        if (sitting := self.sitting) is not None:
            sitting.reload()
            if sitting.case is not None:
                sitting.open_case(sitting.case.id)
        self.say(message, problem)

    def _press(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        self.is_dragging = True
        try:
            yield from self.tools.press(event)
        finally:
            self.is_dragging = False

    def _move(self, viewer: ViewerModel, event: Any) -> None:
        self.tools.move(event)

    def _before_removal(self, event: Any) -> None:
        if self.viewer.layers[event.index] is self.layers.get("mask"):
            self.labelling.absorb()

    def _notice_layer(self, event: Any) -> None:
        if CUBE_KEY in event.value.metadata and not self.layers.owns(event.value):
            self.background.post(self._adopt_dropped)

    def _adopt_dropped(self) -> None:
        """Take over the layers that napari's reader made."""
        dropped = [
            layer
            for layer in self.viewer.layers
            if CUBE_KEY in layer.metadata and not self.layers.owns(layer)
        ]
        fresh = [layer for layer in dropped if layer.metadata[CUBE_KEY]() is not self.scene.cube]
        cubes = list(dict.fromkeys(layer.metadata[CUBE_KEY]() for layer in fresh))
        self.loose += [cube.path for cube in cubes[:-1] if cube.files]
        for layer in fresh:
            self.layers.adopt("colour" if layer.rgb else "bands", layer)
        if cubes:
            self.show_cube(cubes[-1])

"""The open case. Closing it cancels all its work, and nothing can change its mask after that."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from typing import Any

from psygnal import Signal

from napari_skinseg.assist.assistant import Assistant
from napari_skinseg.editing import commands
from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.editing.commands import Command, State, Suggestion
from napari_skinseg.editing.document import Document
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import NotReadyError, SkinsegError, UnseenError, problem_of
from napari_skinseg.imaging.classes import LESION, outlined_with
from napari_skinseg.study.agreement import Agreement
from napari_skinseg.workbench import suggestions
from napari_skinseg.workbench.background import Background, Tasks
from napari_skinseg.workbench.cube_session import CubeSession
from napari_skinseg.workbench.modelling import ModelPrediction
from napari_skinseg.workbench.settings import Settings
from napari_skinseg.workbench.suggestions import Marks, Plan, Start

Clock = Callable[[], float]


class Unavailable(Enum):
    """Why there is no assistant."""

    LOADING = auto()
    FAILED = auto()


# How long something must have been on screen before it can be approved. The answer to the user's
# own mark is expected, and needs less.
LOOK_SECONDS = 0.4
_GLANCE_SECONDS = 0.1
# A model that hangs must not hold up labelling for longer than this.
_MODEL_WAIT_SECONDS = 60

MODEL_AWAITED = "model-awaited"
UNASSISTED = "Nothing is suggested while you are blind, or in a consensus."


@dataclass(frozen=True)
class Comparisons:
    """What can be seen beside the mask. `annotators` holds each annotator's labels, by name."""

    prediction: ModelPrediction | None = None
    other_prediction: ModelPrediction | None = None
    annotators: dict[str, Tiles] = field(default_factory=dict)
    agreements: list[Agreement] = field(default_factory=list)
    earlier_version: Annotation | None = None


class CaseSession:
    """Edits one annotator's mask of one case, and keeps its suggestion up to date.

    `edited` carries each new mask, and whether it is in mid-stroke. `changed` is for views.
    Unless it is `assisted`, nothing is suggested. `awaited_model` is the version whose outline is
    on its way.
    """

    edited = Signal(object, bool)
    changed = Signal()
    replaced = Signal()
    said = Signal(str)

    def __init__(
        self,
        key: tuple[str, str],
        document: Document,
        cube: CubeSession,
        assisted: bool,
        settings: Settings,
        background: Background,
        clock: Clock,
    ) -> None:
        self.case_id, self.annotator = key
        self.cube = cube
        self.assisted = assisted
        self.comparisons = Comparisons()
        self.awaited_model: int | None = None
        self.tasks = Tasks(background)
        self.document = document
        self._settings = settings
        self._clock = clock
        self._assistant: Assistant | Unavailable = Unavailable.LOADING
        self._adjustment: suggestions.Adjustment | None = None
        self.in_stroke = False
        self._seen_at = 0.0
        self._model_deadline: float | None = None
        self._undrawn = 0
        self._has_picture = False
        cube.changed.connect(self._follow_cube)
        settings.events.follow_strokes.connect(self._suggest, max_args=0)
        settings.events.like_strokes.connect(self._suggest, max_args=0)
        settings.events.from_prediction.connect(self._suggest, max_args=0)
        self._follow_cube()
        self._suggest()

    @property
    def key(self) -> tuple[str, str]:
        return self.case_id, self.annotator

    @property
    def state(self) -> State:
        return self.document.state

    @property
    def adjustment(self) -> suggestions.Adjustment | None:
        """The selection, growth and smoothing that are being previewed."""
        return self._adjustment

    @property
    def is_interim(self) -> bool:
        """Whether the awaited model's outline is going to replace what is on screen."""
        replaceable = self._settings.from_prediction and not self.state.annotation.is_complete
        return self.awaited_model is not None and self.assisted and replaceable

    @property
    def must_wait_for_model(self) -> bool:
        """Whether "no lesion" is only an interim answer, which must not become the truth."""
        if self._model_deadline is None:
            return False
        shown = self.state.shown
        was_accepted = bool(shown.models) and not shown.approved
        return (self.is_interim or was_accepted) and LESION not in shown.labels.values

    def await_model(self, version: int | None) -> None:
        if version != self.awaited_model:
            self.awaited_model = version
            self._model_deadline = self._clock() + _MODEL_WAIT_SECONDS if version else None
            self.changed.emit()

    def poll(self) -> None:
        if self._model_deadline is not None and self._clock() > self._model_deadline:
            self._model_deadline = None
            self.changed.emit()

    def close(self) -> None:
        self.tasks.close()
        self.cube.close()

    def apply(self, command: Command, gesture: object = None) -> None:
        """Commands that share a `gesture` are one stroke, which `end_stroke` finishes."""
        if isinstance(command, commands.Accept):
            self._refuse_if_model_awaited()
        self._change(partial(self.document.apply, command, gesture), gesture is not None)

    def end_stroke(self) -> None:
        if self.in_stroke and not self.tasks.closed:
            self._announce_edit(in_stroke=False)

    def undo(self) -> None:
        """Drop the preview if there is one, else undo the last change."""
        if self._adjustment is not None:
            self.drop_preview()
        else:
            self._change(self.document.undo)

    def redo(self) -> None:
        self._change(self.document.redo)

    def approve(self) -> None:
        """Approve what is on screen, once it has been there long enough to be seen."""
        self._refuse_if_model_awaited()
        if commands.Approve().result(self.state) is self.state.annotation:
            return
        if not self._has_picture:
            raise NotReadyError
        hidden = self._settings.hidden or self.comparisons.earlier_version is not None
        if hidden or self._undrawn or self._clock() < self._seen_at:
            # Each hasty press starts the wait again, so that a held key approves nothing.
            self.wait_to_be_seen()
            raise UnseenError
        self.apply(commands.Approve())

    def clean_up(self, name: str, value: int = LESION) -> None:
        shown = self._outlined(value)
        revision = self.state.revision
        if isinstance(self._assistant, Unavailable):
            raise NotReadyError
        self._work_out(
            partial(suggestions.cleaned, shown, self.state.chosen(value), name, self._assistant),
            lambda cleaned: self._apply_clean_up(commands.CleanUp(revision, cleaned)),
        )

    def adjust(self, growth: int = 0, smoothing: float = 0, value: int = LESION) -> None:
        """Preview a class grown, shrunk or smoothed by that many more pixels."""
        chosen = self.state.chosen(value)
        start = self._adjustment
        if start is None or start.chosen != chosen:
            start = suggestions.Adjustment(self._outlined(value), chosen)
        self._preview(start.further(growth, smoothing))

    def suggest_selection(self, footprint: Tiles, value: int) -> None:
        """Preview what is on screen with that class under a footprint, in place of any preview."""
        if not self.assisted:
            raise SkinsegError(UNASSISTED)
        chosen = self.state.chosen(value)
        start = self._adjustment.start if self._adjustment else self.state.on_screen
        if chosen.is_part and not start.labels.among([LESION], footprint).any():
            raise SkinsegError("A part lies in a lesion, and none of the selection does.")
        if not chosen.as_lesion(start).among(set(range(256)) - {LESION}, footprint).any():
            raise SkinsegError("All of the selected pixels are of that class already.")
        outlined = self.state.chosen(outlined_with(value))
        self._preview(suggestions.Adjustment(start, outlined, selection=(footprint, chosen)))

    def drop_preview(self) -> None:
        self._suggest()

    def suggest_prediction(self) -> None:
        """Offer the model's outline in place of a whole mask's."""
        prediction = self.comparisons.prediction
        if prediction is None:
            raise SkinsegError("No model has outlined this case yet.")
        self._adjustment = None
        work = partial(suggestions.suggestion_for, self.state, None, prediction, False)
        self._work_out(work, self._show)

    def compare(self, **changes: Any) -> None:
        """Change fields of `comparisons`."""
        before = self.comparisons
        self.comparisons = replace(before, **changes)
        if before.earlier_version is not self.comparisons.earlier_version:
            self.wait_to_be_seen(_GLANCE_SECONDS)
        outdated = before.prediction is not self.comparisons.prediction and not self._adjustment
        if outdated and not self.state.annotation.is_complete:
            self._suggest(LOOK_SECONDS)
        else:
            self.changed.emit()

    def load(self, annotation: Annotation) -> None:
        """Show a version that another program stored. `replaced` ends any drag on the old one."""
        self.document.load(annotation)
        self.in_stroke = False
        self.replaced.emit()
        self.wait_to_be_seen()
        self._suggest()

    def set_classes(self, classes: dict[int, str], parts: dict[int, str]) -> None:
        self.document.set_classes(classes, parts)

    def _preview(self, adjustment: suggestions.Adjustment) -> None:
        self._adjustment = adjustment
        revision = self.state.revision
        self._work_out(lambda: Suggestion("preview", revision, adjustment.result()), self._show)

    def _refuse_if_model_awaited(self) -> None:
        if self.must_wait_for_model:
            raise SkinsegError(
                "The study's model is still outlining this case, and may find a lesion. Wait for"
                " it.",
                code=MODEL_AWAITED,
            )

    def _outlined(self, value: int) -> Annotation:
        shown = self.state.on_screen
        if not self.state.chosen(value).is_in(shown):
            subject = "the lesion" if value == LESION else "or draw the chosen class"
            raise SkinsegError(f"There is no outline to change yet. Click {subject} first.")
        return shown

    def _change(self, edit: Callable[[], bool], in_stroke: bool = False) -> None:
        if not self.tasks.closed and edit():
            self._announce_edit(in_stroke)

    def _announce_edit(self, in_stroke: bool) -> None:
        self.in_stroke = in_stroke
        self.edited.emit(self.state.annotation, in_stroke)
        self._suggest()

    def _apply_clean_up(self, command: Command) -> None:
        self.document.apply(command)
        self._announce_edit(in_stroke=False)

    def _suggest(self, look_seconds: float = _GLANCE_SECONDS) -> None:
        """Bring the suggestion up to date with the mask, the prediction and the settings."""
        self.tasks.cancel("suggestion")
        self._adjustment = None
        plan = self._plan()
        assistant = self._assistant if isinstance(self._assistant, Assistant) else None
        is_loading = assistant is None and plan.marks is not Marks.NONE
        if assistant is None and plan.start is Start.STARTER:
            plan = replace(plan, start=Start.MASK)  # It comes when the assistant does.
        if plan == Plan(Start.MASK, Marks.NONE):
            self.document.suggest(None)
            self.changed.emit()
        elif self.in_stroke or is_loading:
            self.document.await_suggestion()
            self.changed.emit()
        else:
            shown = self.state.suggestion
            if plan.start is Start.STARTER and (shown is None or shown.kind != "starter"):
                look_seconds = LOOK_SECONDS
            work = partial(plan.suggestion, self.state, assistant, self.comparisons.prediction)
            self._work_out(work, partial(self._show, look_seconds=look_seconds))

    def _plan(self) -> Plan:
        if not self.assisted:
            return Plan(Start.MASK, Marks.NONE)
        return Plan.of(
            self.state.annotation,
            self._settings,
            has_prediction=self.comparisons.prediction is not None,
            has_assistant=self._assistant is not Unavailable.FAILED,
        )

    def _work_out(self, work: Callable[[], Any], then: Callable[[Any], object]) -> None:
        """Work out a suggestion. An edit cancels that, and approval waits for it."""
        self.document.await_suggestion()
        self.changed.emit()
        self.tasks.run("suggestion", work, then, self._fail)

    def _show(self, suggestion: Suggestion | None, look_seconds: float = _GLANCE_SECONDS) -> None:
        if self.document.suggest(suggestion):
            self.wait_to_be_seen(look_seconds)
            self.changed.emit()

    def _fail(self, problem: BaseException) -> None:
        self._adjustment = None
        self._show(None, LOOK_SECONDS)
        raise SkinsegError(
            f"No outline could be worked out. {problem_of(problem).cause}"
        ) from problem

    def wait_to_be_seen(self, seconds: float = LOOK_SECONDS) -> None:
        """Hold back approval. The time counts from the window's next turn, when it has drawn."""

        def start() -> None:
            self._undrawn -= 1
            self._seen_at = max(self._seen_at, self._clock() + seconds)

        self._undrawn += 1
        self.tasks.post(start)

    def _follow_cube(self) -> None:
        if self.cube.pictures and not self._has_picture:
            self._has_picture = True
            self.wait_to_be_seen()
        if self.cube.problem is not None:
            self._take_assistant(Unavailable.FAILED)
        elif (
            self.cube.digest
            and isinstance(self._assistant, Unavailable)
            and not self.tasks.is_running("assistant")
        ):
            prepare = partial(Assistant, self.cube.cube, digest=self.cube.digest)
            self.tasks.run("assistant", prepare, self._take_assistant, self._lose_assistant)

    def _take_assistant(self, assistant: Assistant | Unavailable) -> None:
        self._assistant = assistant
        waiting = self.state.awaiting and not self.tasks.is_running("suggestion")
        if waiting or (self._plan().start is Start.STARTER and self._adjustment is None):
            self._suggest(LOOK_SECONDS)

    def _lose_assistant(self, problem: BaseException) -> None:
        self._take_assistant(Unavailable.FAILED)
        raise SkinsegError(
            f"Outlines cannot be proposed here. {problem_of(problem).cause}"
        ) from problem

"""Working out what a mask would become. These are slow and pure, so they run in the background."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import cv2
import numpy as np

from napari_skinseg.assist import finishing, starter
from napari_skinseg.assist.assistant import Assistant
from napari_skinseg.assist.network import Network
from napari_skinseg.assist.other_classes import clicked_region
from napari_skinseg.editing import borders, footprints
from napari_skinseg.editing.annotation import Annotation, Click, Origin
from napari_skinseg.editing.chosen_class import ChosenClass
from napari_skinseg.editing.commands import State, Suggestion
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, SKIN, UNLABELLED
from napari_skinseg.imaging.regions import distance_to, touching, without_specks
from napari_skinseg.workbench.drawing import Viewport
from napari_skinseg.workbench.modelling import ModelPrediction
from napari_skinseg.workbench.settings import Settings
from napari_skinseg.workbench.specks import ringed

SNAP = "Snap to edge"
FILL_HOLES = "Fill holes"
DROP_SPECKS = "Drop specks"

CLEAN_UPS: dict[str, Callable[[np.ndarray, Assistant], np.ndarray]] = {
    SNAP: lambda labels, assistant: finishing.snap_border(labels, assistant.picture),
    FILL_HOLES: lambda labels, _: finishing.fill_holes(labels),
    DROP_SPECKS: lambda labels, _: finishing.drop_specks(labels),
}


@dataclass(frozen=True)
class Adjustment:
    """A mask with one class smoothed, then grown or shrunk, by distances in pixels.

    Before that, any `selection`, a footprint and a class, is filled in around a person's strokes.
    """

    start: Annotation
    chosen: ChosenClass = field(default_factory=ChosenClass)
    growth: int = 0
    smoothing: float = 0
    selection: tuple[Tiles, ChosenClass] | None = None

    def result(self) -> Annotation:
        mask = self.start if self.selection is None else _selected(self.start, *self.selection)
        shape = mask.labels.shape
        chosen = self.chosen
        if self.smoothing:
            for border in borders.borders_of(chosen.as_lesion(mask)):
                points = borders.smoothed(border, shape, self.smoothing)
                mask = chosen.reshaped(mask, *borders.moved(shape, border, points), "clean-up")
        if self.growth:
            change = borders.offset(chosen.as_lesion(mask), self.growth)
            mask = chosen.reshaped(mask, *change, "clean-up")
        return mask

    def further(self, growth: int, smoothing: float) -> Adjustment:
        return replace(self, growth=self.growth + growth, smoothing=self.smoothing + smoothing)


class Start(Enum):
    """What a suggestion starts from. The starter outlines until the study's model has."""

    MASK = auto()
    STARTER = auto()
    MODEL = auto()


class Marks(Enum):
    """Which of the user's marks correct it. Clicks count with strokes too."""

    NONE = auto()
    CLICKS = auto()
    STROKES = auto()
    LIKE_STROKES = auto()


@dataclass(frozen=True)
class Plan:
    """How the next suggestion is made."""

    start: Start
    marks: Marks

    @classmethod
    def of(
        cls, mask: Annotation, settings: Settings, has_prediction: bool, has_assistant: bool
    ) -> Plan:
        start = Start.MASK
        if settings.from_prediction and not mask.is_complete:
            if has_prediction:
                start = Start.MODEL
            elif has_assistant:
                start = Start.STARTER
        strokes = mask.has_strokes and not mask.is_complete
        if not has_assistant:
            return cls(start, Marks.NONE)
        if strokes and settings.like_strokes:
            return cls(start, Marks.LIKE_STROKES)
        if strokes and settings.follow_strokes:
            return cls(start, Marks.STROKES)
        return cls(start, Marks.CLICKS if mask.open_clicks else Marks.NONE)

    def suggestion(
        self, state: State, assistant: Assistant | None, prediction: ModelPrediction | None
    ) -> Suggestion | None:
        """The lesions are outlined first, and then any added class that has been clicked."""
        found = self._lesions(state, assistant, prediction)
        clicks = [each for each in state.annotation.open_clicks if each.value != LESION]
        if assistant is None or not clicks:
            return found
        mask = found.annotation if found else state.annotation
        for value in dict.fromkeys(each.value for each in clicks if each.value in state.classes):
            own = [each for each in clicks if each.value == value]
            mask = _clicked(mask, state.chosen(value), own, assistant)
        return Suggestion(found.kind if found else "proposal", state.revision, mask)

    def _lesions(
        self, state: State, assistant: Assistant | None, prediction: ModelPrediction | None
    ) -> Suggestion | None:
        strokes = self.marks is Marks.STROKES
        if assistant is not None and self.marks is Marks.LIKE_STROKES:
            return like_strokes(state, assistant)
        if assistant is not None and self.start is Start.STARTER:
            return starter_suggestion(state, assistant, strokes)
        return suggestion_for(
            state,
            None if self.marks is Marks.NONE else assistant,
            prediction if self.start is Start.MODEL else None,
            strokes,
        )


def suggestion_for(
    state: State, assistant: Assistant | None, prediction: ModelPrediction | None, strokes: bool
) -> Suggestion | None:
    """The `prediction`, or with an `assistant` its answer to the open clicks and any `strokes`."""
    mask = state.annotation
    if prediction is not None:
        mask = mask.filled(prediction.labels, prediction.origin)
    if assistant is not None and (strokes or _lesion_clicks(mask)):
        start = prediction.labels if prediction else mask.labels if mask.is_complete else None
        network = prediction.network if prediction else None
        labels = _corrected(start, state.annotation, assistant, strokes, network)
        # Until a backdrop is found or marked, "skin" may be either.
        painted = mask.strokes().values if strokes else set()
        may_be_either = start is None and SKIN not in painted and BACKGROUND not in labels.values
        mask = mask.filled(
            labels, Origin("assistant", lesion_only=may_be_either or mask.lesion_only)
        )
    if prediction is not None and prediction.parts is not None:
        mask = mask.filled_with_parts(prediction.parts, prediction.origin)
    if mask is state.annotation:
        return None
    return Suggestion("prediction" if prediction else "proposal", state.revision, mask)


def starter_suggestion(state: State, assistant: Assistant, strokes: bool) -> Suggestion:
    """The starter's outline, corrected by the open clicks and any `strokes`."""
    first = Tiles.of(assistant.outline())
    labels = first
    if strokes or _lesion_clicks(state.annotation):
        labels = _corrected(first, state.annotation, assistant, strokes)
    lesion_only = BACKGROUND not in labels.values
    mask = state.annotation.filled(first, Origin.of_model(starter.NAME, None, lesion_only))
    mask = mask.filled(labels, Origin("assistant", lesion_only=lesion_only))
    return Suggestion("starter", state.revision, mask)


def like_strokes(state: State, assistant: Assistant) -> Suggestion:
    """All that is like the strokes, corrected by the open clicks."""
    mask = state.annotation
    strokes = mask.strokes()
    if strokes.values <= {UNLABELLED, IGNORE}:
        return starter_suggestion(state, assistant, strokes=True)
    labels = _corrected(
        Tiles.of(assistant.like_strokes(np.asarray(strokes))), mask, assistant, True
    )
    may_be_either = SKIN not in strokes.values and BACKGROUND not in labels.values
    origin = Origin("assistant", lesion_only=may_be_either or mask.lesion_only)
    return Suggestion("proposal", state.revision, mask.filled(labels, origin))


def _corrected(
    start: Tiles | None,
    mask: Annotation,
    assistant: Assistant,
    strokes: bool,
    network: Network | None = None,
) -> Tiles:
    """`start` in agreement with the mask's open clicks, and with its strokes if they count."""
    clicks = _lesion_clicks(mask)
    labels = assistant.propose(
        np.asarray(mask.strokes()) if strokes and mask.has_strokes else None,
        [click.pixel for click in clicks if click.inside],
        [click.pixel for click in clicks if not click.inside],
        None if start is None else np.asarray(start),
        [click.inside for click in clicks],
        network,
    )
    return Tiles.of(labels)


def _lesion_clicks(mask: Annotation) -> list[Click]:
    return [click for click in mask.open_clicks if click.value == LESION]


def _clicked(
    mask: Annotation, chosen: ChosenClass, clicks: Sequence[Click], assistant: Assistant
) -> Annotation:
    """With an added class in agreement with its clicks, around a person's strokes of it."""
    before = chosen.as_lesion(mask)
    room = mask.joined.among([chosen.value, *chosen.may_cover(by_hand=False)])
    marks = [(click.pixel, click.inside) for click in clicks]
    region = Tiles.of(
        clicked_region(assistant.picture, np.asarray(before) == LESION, np.asarray(room) > 0, marks)
    )
    return chosen.reshaped(mask, region, region.among([0]).where(mask.hand_drawn(), 0), "assistant")


def _selected(mask: Annotation, footprint: Tiles, chosen: ChosenClass) -> Annotation:
    if chosen.is_part:
        return mask.filled_with_parts(
            Tiles.full(footprint.shape).where(footprint, chosen.value), Origin("assistant")
        )
    origin = Origin("assistant", lesion_only=mask.lesion_only)
    return mask.filled(mask.labels.where(footprint, chosen.value), origin)


def cleaned(mask: Annotation, chosen: ChosenClass, name: str, assistant: Assistant) -> Annotation:
    region = Tiles.of(CLEAN_UPS[name](np.asarray(chosen.as_lesion(mask)), assistant).view(np.uint8))
    return chosen.reshaped(mask, region, region.among([0]), "clean-up")


def without_suggested_specks(
    state: State, change: borders.BorderChange, viewport: Viewport
) -> tuple[borders.BorderChange, int]:
    """A change that also takes away the unmarked specks that are ringed on screen, and how many."""
    added, removed = change
    after = state.on_screen.labels.where(added, LESION).where(removed, SKIN)
    if (window := after.bounds(LESION)) is None:
        return change, 0
    mask = state.annotation
    marked = mask.labels.among([LESION]).where(mask.computed(), 0).where(added, 1)
    for click in mask.clicks:
        if click.inside:
            marked = marked.where(footprints.brush(after.shape, np.array([click.pixel]), 1), 1)
    # A person who only trims a suggested lesion leaves their mark beside it.
    beside_stroke = distance_to(mask.hand_drawn().crop(window) > 0) < 2
    trimmed = beside_stroke & (mask.labels.crop(window) == LESION)
    lesions = after.crop(window) == LESION
    corner = window[0].start, window[1].start
    specks = ringed(lesions & ~without_specks(lesions), corner, viewport)
    specks &= ~touching(specks, (marked.crop(window) > 0) | trimmed)
    count = cv2.connectedComponents(specks.view(np.uint8))[0] - 1
    return (added, removed.marked(window, specks)), count

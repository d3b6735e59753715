"""Working out what a mask would become. These are slow and pure, so they run in the background."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from napari_skinseg.assist import finishing
from napari_skinseg.assist.assistant import Assistant
from napari_skinseg.editing import borders
from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.editing.commands import State, Suggestion, reshaped
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.imaging.classes import BACKGROUND, LESION, SKIN
from napari_skinseg.workbench.modelling import ModelPrediction

SNAP, FILL_HOLES, DROP_SPECKS = "Snap to the edge", "Fill holes", "Drop specks"

CLEAN_UPS: dict[str, Callable[[np.ndarray, Assistant], np.ndarray]] = {
    SNAP: lambda labels, assistant: finishing.snap_border(labels, assistant.features),
    FILL_HOLES: lambda labels, _: finishing.fill_holes(labels),
    DROP_SPECKS: lambda labels, _: finishing.drop_specks(labels),
}


@dataclass(frozen=True)
class Adjustment:
    """A mask with its lesions smoothed, then grown or shrunk, by distances in pixels."""

    start: Annotation
    growth: int = 0
    smoothing: float = 0

    def result(self) -> Annotation:
        mask, shape = self.start, self.start.labels.shape
        if self.smoothing:
            for border in borders.borders_of(mask.labels):
                points = borders.smoothed(border, shape, self.smoothing)
                mask = reshaped(mask, *borders.moved(shape, border, points), "clean-up")
        if self.growth:
            mask = reshaped(mask, *borders.offset(mask.labels, self.growth), "clean-up")
        return mask

    def further(self, growth: int, smoothing: float) -> "Adjustment":
        return replace(self, growth=self.growth + growth, smoothing=self.smoothing + smoothing)


def suggestion_for(
    state: State, assistant: Assistant | None, prediction: ModelPrediction | None, strokes: bool
) -> Suggestion | None:
    """The `prediction`, or with an `assistant` its answer to the open clicks and any `strokes`."""
    mask = state.annotation
    if prediction is not None:
        mask = mask.filled(prediction.labels, prediction.origin)
    if assistant is not None:
        clicks = mask.open_clicks
        scribbles = mask.strokes() if strokes else Tiles.full(mask.labels.shape)
        start = prediction.labels if prediction else mask.labels if mask.is_complete else None
        labels = assistant.propose(
            np.asarray(scribbles) if scribbles.any() else None,
            [click.pixel for click in clicks if click.inside],
            [click.pixel for click in clicks if not click.inside],
            None if start is None else np.asarray(start),
        )
        # Clicks and lesion strokes cannot tell skin from a backdrop.
        blind_to_skin = start is None and scribbles.values.isdisjoint([SKIN, BACKGROUND])
        origin = Origin("assistant", lesion_only=blind_to_skin or mask.lesion_only)
        mask = mask.filled(Tiles.of(labels), origin)
    if mask is state.annotation:
        return None
    return Suggestion("prediction" if prediction else "proposal", state.revision, mask)


def cleaned(mask: Annotation, name: str, assistant: Assistant) -> Annotation:
    lesion = Tiles.of(CLEAN_UPS[name](np.asarray(mask.labels), assistant)).among([LESION])
    return reshaped(mask, lesion, lesion.among([0]), "clean-up")

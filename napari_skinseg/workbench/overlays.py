"""What is drawn over the open case, and the legend that names it."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np

from napari_skinseg.editing.commands import State
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.classes import IGNORE, LESION, SKIN, UNLABELLED, class_colour
from napari_skinseg.scoring.metrics import scorable
from napari_skinseg.workbench.case_session import Comparisons
from napari_skinseg.workbench.drawing import Drawing
from napari_skinseg.workbench.settings import DISAGREEMENT, ERRORS, OUTLINE, Settings
from napari_skinseg.workbench.specks import Pieces

Legend = list[tuple[str, str]]
"""Colours, and what each stands for."""

# White with a dark edge shows on any skin, and to any eye. A suggestion differs by its dashes too.
OWN = "#ffffff"
SUGGESTED = "#ffe14d"
RINGED = "#ff9cf5"
SELECTED = "#c8ffc0"
MODEL = "#3ad6ff"
LEFT_OUT = "#ff5cf0"
_MISSED = "#ff9f1c"
_FALSE = "#3ad6ff"
_DIMMED = "#00000090"
_TIED = "#b57bff"
_READERS = ("#3ad6ff", "#ff7a1a", "#d67bff", "#9be564", "#ff8fb1")
# Opacities, as the last two digits of a colour.
_WASH = "55"
_STROKE = "b0"
_OUTDATED = "70"


def draw_case(drawing: Drawing, state: State, beside: Comparisons, settings: Settings) -> Legend:
    if beside.earlier_version is not None:
        draw_labels(
            drawing,
            beside.earlier_version.labels,
            settings.filled,
            parts=beside.earlier_version.parts,
        )
        return [(OWN, "An earlier version")]
    mask = state.annotation
    suggestion = state.suggestion
    legend = _draw_comparison(drawing, state, beside, settings.overlay)
    if suggestion is None and mask.is_complete and not mask.has_ties:
        draw_labels(drawing, mask.labels, settings.filled, parts=mask.parts)
        legend.append((OWN, "Approved" if mask.approved else "Your outline"))
    elif suggestion is not None:
        if mask.is_complete:
            _outline_lesion(drawing, mask.labels, OWN + _OUTDATED)
        colour = SUGGESTED + (_OUTDATED if state.awaiting else "")
        draw_labels(drawing, state.shown.labels, settings.filled, colour, state.shown.parts)
        legend.append((SUGGESTED, _title(suggestion.kind, beside)))
    if mask.has_ties:
        draw_labels(drawing, mask.labels, settings.filled, parts=mask.parts)
        drawing.wash(drawing.viewport.sample(mask.ties) > 0, _TIED + _WASH)
        legend += [
            (OWN, "The majority's outline"),
            (_TIED, "Tied: for you to settle"),
        ]
    elif not mask.is_complete:
        _wash(drawing, drawing.viewport.sample(mask.joined), mask.joined, _STROKE)
    for click in mask.open_clicks:
        colour = class_colour(click.value if click.inside else SKIN)
        drawing.dot(click.pixel, colour, "+" if click.inside else "-")
    return legend


def ring_specks(drawing: Drawing, pieces: Pieces) -> Legend:
    specks = pieces.specks(1 / drawing.viewport.step)
    if not len(specks):
        return []
    drawing.rings(specks, RINGED)
    return [(RINGED, f"Ringed: {pluralise(len(specks), 'speck')}")]


def draw_selection(drawing: Drawing, footprint: Tiles) -> Legend:
    """Light up the selected pixels, and dim the rest."""
    selected = drawing.viewport.sample(footprint) > 0
    drawing.wash(~selected, _DIMMED)
    drawing.wash(selected, SELECTED + _WASH)
    return [(SELECTED, "Selected")]


def other_classes(state: State, beside: Comparisons, names: Mapping[int, str]) -> Legend:
    """The classes beyond lesion and skin that `draw_case` shows."""
    shown = beside.earlier_version or (state.suggestion or state).annotation
    return [
        (class_colour(value), name[:1].upper() + name[1:])
        for value, name in {**names, IGNORE: "ignored"}.items()
        if value in shown.joined.values - {SKIN, LESION}
    ]


def draw_labels(
    drawing: Drawing,
    labels: Tiles,
    filled: bool,
    lesion_colour: str = OWN,
    parts: Tiles | None = None,
) -> None:
    """Outline each class but skin, whose edge the other outlines show."""
    dashed = lesion_colour.startswith(SUGGESTED)
    sampled = drawing.viewport.sample(labels)
    if filled:
        _wash(drawing, sampled, labels, _WASH)
    for value in sorted(labels.values - {UNLABELLED, SKIN, LESION}):
        drawing.outline(sampled == value, class_colour(value))
    dashed = lesion_colour.startswith(SUGGESTED)
    if parts is not None and parts.any():
        sampled_parts = drawing.viewport.sample(parts)
        if filled:
            _wash(drawing, sampled_parts, parts, _WASH)
        for value in sorted(parts.values - {UNLABELLED}):
            drawing.outline(sampled_parts == value, class_colour(value), dashed=dashed)
    drawing.outline(sampled == LESION, lesion_colour, closed=True, dashed=dashed)


def _draw_comparison(drawing: Drawing, state: State, beside: Comparisons, overlay: str) -> Legend:
    mask = state.annotation
    model = beside.prediction
    if overlay == DISAGREEMENT:
        legend = list(zip(cycle(_READERS), beside.annotators, strict=False))
        for colour, name in legend:
            _outline_lesion(drawing, beside.annotators[name], colour)
        return legend
    if model is None:
        return []
    # Only beside an approved mask, where it cannot be taken for something to approve.
    if overlay == OUTLINE and mask.approved and state.suggestion is None:
        _outline_lesion(drawing, model.labels, MODEL)
        return [(MODEL, f"Model v{model.version}, to compare")]
    if overlay == ERRORS:
        truth, found = scorable(*map(drawing.viewport.sample, (mask.labels, model.labels)))
        drawing.wash((truth == LESION) & (found != LESION), _MISSED + _STROKE)
        drawing.wash((truth != LESION) & (found == LESION), _FALSE + _STROKE)
        return [(_MISSED, "The model misses this"), (_FALSE, "The model adds this")]
    return []


def _outline_lesion(drawing: Drawing, labels: Tiles, colour: str) -> None:
    drawing.outline(drawing.viewport.sample(labels) == LESION, colour, closed=True)


def _wash(drawing: Drawing, sampled: np.ndarray, labels: Tiles, opacity: str) -> None:
    for value in labels.values - {UNLABELLED}:
        drawing.wash(sampled == value, class_colour(value) + opacity)


def _title(kind: str, beside: Comparisons) -> str:
    if kind == "prediction" and beside.prediction is not None:
        return f"Suggested by model v{beside.prediction.version}"
    if kind == "starter":
        return "Suggested by the built-in starter"
    return "Preview" if kind == "preview" else "Suggested from your marks"

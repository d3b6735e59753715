"""The mask being edited: which pixels were painted, and its undo history.

napari's own history knows nothing of painted against accepted pixels, says nothing when it undoes,
and outlives a change of data. So the layer's undo and redo are routed here instead.
"""

import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_skinseg.formats.model_cards import now
from napari_skinseg.imaging.classes import UNLABELLED
from napari_skinseg.study.annotations import Annotation

_STEPS_KEPT = 200


@dataclass(frozen=True)
class _Step:
    pixels: bytes
    filled_by: tuple[str, ...]
    lesion_only: bool


class MaskEditor:
    """`canvas` is the array that napari paints in. `changed` hears of every new `annotation`."""

    def __init__(self, annotation: Annotation, changed: Callable[[Annotation], None]) -> None:
        self.annotation = annotation
        self.canvas = annotation.labels.copy()
        self._changed = changed
        self._undo, self._redo = deque[_Step](maxlen=_STEPS_KEPT), deque[_Step]()
        self._mid_stroke = False

    def has_stroke(self) -> bool:
        """Whether anything has been painted since the last finished stroke."""
        return self._mid_stroke or not np.array_equal(self.canvas, self.annotation.labels)

    def absorb(self, finished: bool = True) -> None:
        """Take in what was painted. An unfinished stroke is saved too, but stays one undo step."""
        moved = self.canvas != self.annotation.labels
        if moved.any():
            if not self._mid_stroke:
                self._remember()
            labels = self.canvas.copy()
            self._become(labels, (self.annotation.painted | moved) & (labels != UNLABELLED))
            self._mid_stroke = True
        self._mid_stroke = self._mid_stroke and not finished

    def accept(self, labels: np.ndarray, source: str) -> None:
        """Fill every pixel that was not painted."""
        self.absorb()
        before = self.annotation
        self._remember()
        sources = tuple(dict.fromkeys([*before.filled_by, source]))
        self._become(
            np.where(before.painted, before.labels, labels), before.painted, filled_by=sources
        )

    def rework(self, labels: np.ndarray) -> None:
        """A change that the user asked for by name, which may move painted pixels too."""
        self.absorb()
        self.canvas[:] = labels
        self.absorb()

    def restore(self, earlier: Annotation) -> None:
        self.absorb()
        self._remember()
        self._become(
            earlier.labels,
            earlier.painted,
            filled_by=earlier.filled_by,
            lesion_only=earlier.lesion_only,
        )

    def approve(self) -> None:
        self.absorb()
        if not self.annotation.approved:
            self._become(self.annotation.labels, self.annotation.painted, approved=True)

    def undo(self) -> None:
        self._travel(self._undo, self._redo)

    def redo(self) -> None:
        self._travel(self._redo, self._undo)

    def _travel(self, source: deque[_Step], target: deque[_Step]) -> None:
        self.absorb()
        if source:
            target.append(self._step())
            step = source.pop()
            labels, painted = np.frombuffer(zlib.decompress(step.pixels), np.uint8).reshape(
                2, *self.canvas.shape
            )
            self._become(
                labels, painted.view(bool), filled_by=step.filled_by, lesion_only=step.lesion_only
            )

    def _remember(self) -> None:
        self._undo.append(self._step())
        self._redo.clear()

    def _step(self) -> _Step:
        mask = self.annotation
        pixels = zlib.compress(mask.labels.tobytes() + mask.painted.tobytes(), 1)
        return _Step(pixels, mask.filled_by, mask.lesion_only)

    def _become(self, labels: np.ndarray, painted: np.ndarray, **facts: Any) -> None:
        facts = {"approved": False, "arrived": None, "saved_at": now(), **facts}
        self.annotation = replace(self.annotation, labels=labels, painted=painted, **facts)
        self.canvas[:] = labels
        self._changed(self.annotation)

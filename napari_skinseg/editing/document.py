"""The mask that is being edited, with its undo history and its one suggestion."""

from collections import deque
from collections.abc import Collection
from dataclasses import replace

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.editing.commands import Command, State, Suggestion

_STEPS_KEPT = 200


class Document:
    """One annotator's mask of one case. Every change gives it a new revision number."""

    def __init__(
        self, annotation: Annotation, classes: Collection[int], parts: Collection[int] = ()
    ) -> None:
        self._state = State(annotation, classes, parts=parts)
        self._undo: deque[Annotation] = deque(maxlen=_STEPS_KEPT)
        self._redo: list[Annotation] = []
        self._gesture: object = None

    @property
    def state(self) -> State:
        return self._state

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    @property
    def nbytes(self) -> int:
        """The memory that the mask and its undo steps hold."""
        sizes: dict[int, int] = {}
        for each in (self._state.annotation, *self._undo, *self._redo):
            sizes |= each.labels.sizes() | each.origin_map.sizes() | each.parts.sizes()
        return sum(sizes.values())

    def copy(self) -> Document:
        """The same mask and undo steps, with no suggestion."""
        copy = Document(self._state.annotation, self._state.classes, self._state.parts)
        copy._undo.extend(self._undo)
        copy._redo.extend(self._redo)
        return copy

    def apply(self, command: Command, gesture: object = None) -> bool:
        """Carry out a command, and say whether it changed anything.

        Commands in a row with the same `gesture`, such as the parts of a drag, are one undo step.
        """
        before = self._state.annotation
        after = command.result(self._state)
        if after is before:
            return False
        if gesture is None or gesture is not self._gesture:
            self._undo.append(before)
        self._redo.clear()
        self._become(after, gesture)
        return True

    def undo(self) -> bool:
        if not self._undo:
            return False
        self._redo.append(self._state.annotation)
        self._become(self._undo.pop())
        return True

    def redo(self) -> bool:
        if not self._redo:
            return False
        self._undo.append(self._state.annotation)
        self._become(self._redo.pop())
        return True

    def load(self, annotation: Annotation) -> None:
        """Take a mask that was stored by someone else. Undo does not reach back past it."""
        self._undo.clear()
        self._redo.clear()
        self._become(annotation)

    def set_classes(self, classes: Collection[int], parts: Collection[int]) -> None:
        """A class that has become a part becomes one in the mask, and in every undo step."""
        before = self._state
        self._state = replace(before, classes=classes, parts=parts)

        def updated(step: Annotation) -> Annotation:
            # A step without the class may be older than it, and so has not looked for it.
            return step.with_classes_as_parts(before.new_parts(parts) & step.labels.values)

        if before.new_parts(parts):
            self._undo = deque(map(updated, self._undo), _STEPS_KEPT)
            self._redo = list(map(updated, self._redo))
            self._become(updated(before.annotation))

    def await_suggestion(self) -> None:
        """Until `suggest` answers, nothing on screen can be accepted or approved."""
        self._state = replace(self._state, awaiting=True)

    def suggest(self, suggestion: Suggestion | None) -> bool:
        """Replace the suggestion, unless this one answers an earlier revision."""
        if suggestion is not None and suggestion.revision != self._state.revision:
            return False
        self._state = replace(self._state, suggestion=suggestion, awaiting=False)
        return True

    def _become(self, annotation: Annotation, gesture: object = None) -> None:
        self._gesture = gesture
        self._state = replace(self._state, annotation=annotation, revision=self._state.revision + 1)

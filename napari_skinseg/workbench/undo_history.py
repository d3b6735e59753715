"""The undo steps of the cases that the user has left."""

from napari_skinseg.editing.document import Document
from napari_skinseg.workbench.autosave import Key

_MOST_BYTES = 200_000_000


class UndoHistories:
    """Past `most_bytes`, the cases that were left longest ago lose their steps."""

    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._most_bytes = most_bytes
        self._kept: dict[Key, tuple[Document, int]] = {}

    def keep(self, key: Key, document: Document) -> None:
        if document.can_undo or document.can_redo:
            # A copy, which the closed case's late work cannot reach.
            self._kept[key] = document.copy(), document.nbytes
        while sum(size for _, size in self._kept.values()) > self._most_bytes:
            del self._kept[next(iter(self._kept))]

    def take(self, key: Key) -> Document | None:
        return self._kept.pop(key)[0] if key in self._kept else None

    def clear(self) -> None:
        self._kept.clear()

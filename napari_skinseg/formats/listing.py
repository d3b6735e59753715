"""What a folder holds, remembered only for the length of one task.

A folder's time says nothing about its content, since FAT drives do not update it.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

from napari_skinseg.formats.text import folded

Answer = TypeVar("Answer")

_ANSWERS: ContextVar[dict[Any, Any] | None] = ContextVar("answers", default=None)


@contextmanager
def remembering() -> Iterator[None]:
    """Within this, a `remembered` function looks at each path once."""
    answers = _ANSWERS.get()
    token = _ANSWERS.set({} if answers is None else answers)
    try:
        yield
    finally:
        _ANSWERS.reset(token)


def remembered(look: Callable[[Path], Answer]) -> Callable[[Path], Answer]:
    @wraps(look)
    def recall(path: Path) -> Answer:
        answers = _ANSWERS.get()
        if answers is None:
            return look(path)
        key = look, str(path)
        if key not in answers:
            answers[key] = look(path)
        return answers[key]

    return recall


@remembered
def names_in(folder: Path) -> list[str]:
    """The visible entries of a folder."""
    with os.scandir(folder) as entries:
        return sorted(entry.name for entry in entries if not entry.name.startswith("."))


def namesakes(folder: Path, name: str) -> list[Path]:
    """The entries whose names agree with `name` up to the first dot, in any letter case."""
    return [folder / each for each in _by_root(folder).get(_root(name), [])]


@remembered
def _by_root(folder: Path) -> dict[str, list[str]]:
    index = defaultdict(list)
    for name in names_in(folder):
        index[_root(name)].append(name)
    return index


def _root(name: str) -> str:
    return folded(name.partition(".")[0])

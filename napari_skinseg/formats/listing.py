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
from typing import Any

from napari_skinseg.formats.text import folded

_CACHE: ContextVar[dict[Any, Any] | None] = ContextVar("cache", default=None)


@contextmanager
def cached_listings() -> Iterator[None]:
    """Cache the results of `remembered` functions until the block ends."""
    cache = _CACHE.get()
    token = _CACHE.set({} if cache is None else cache)
    try:
        yield
    finally:
        _CACHE.reset(token)


def remembered[Result](function: Callable[[Path], Result]) -> Callable[[Path], Result]:
    @wraps(function)
    def cached(path: Path) -> Result:
        cache = _CACHE.get()
        if cache is None:
            return function(path)
        key = function, str(path)
        if key not in cache:
            cache[key] = function(path)
        return cache[key]

    return cached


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

"""What is worked out from one labelled cube, kept until the cube or its mask changes."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.methods.contract import Arrays, Example
from napari_skinseg.storage import atomically

_LAYOUT = 3


def cached(
    cache: Path | None, example: Example, settings: object, compute: Callable[[], Arrays]
) -> Arrays:
    """The result of `compute`. The `repr` of `settings` must name all else that it depends on."""
    if cache is None or not (example.cube_key and example.mask_key):
        return compute()
    folder = cache / f"{example.cube_key}.examples"
    name = hashlib.sha256(repr([_LAYOUT, settings]).encode()).hexdigest()[:16]
    path = folder / f"{example.mask_key}.{name}.npz"
    with suppress(SkinsegError), reading(path), np.load(path) as stored:
        return dict(stored)
    arrays = compute()
    with suppress(SkinsegError, OSError):
        for outdated in folder.glob(f"*.{name}.npz"):
            outdated.unlink()
        with atomically(path, durable=False) as scratch, scratch.open("wb") as stream:
            np.savez(stream, allow_pickle=False, **arrays)
    return arrays

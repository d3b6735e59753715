"""Text and file names as people write them."""

import os
import re
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from charset_normalizer import from_bytes

from napari_skinseg.errors import SkinsegError, reading

MAX_TEXT_BYTES = 200 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    with reading(path):
        if path.stat().st_size > limit:
            raise SkinsegError(f"{path} is too large: the limit for this text is {limit >> 20} MB.")
        decoded = from_bytes(path.read_bytes(), threshold=1.0, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise SkinsegError(f"{path} is not text that can be read. Save it as UTF-8.")
    return str(decoded)


def words(name: str) -> list[str]:
    """The lower-case words and numbers in a name, however it joins them."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def natural_order(name: str) -> list[str]:
    """A sort key under which scan2 comes before scan10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())]


def names_in(folder: Path) -> Sequence[str]:
    """The visible entries of a folder, which each of its cubes asks for several times."""
    changed = folder.stat().st_mtime
    # A time stamp can be two seconds coarse, so only a folder that has been still is remembered.
    return (_listing if time.time() - changed > 2 else _listing.__wrapped__)(folder, changed)


@lru_cache(maxsize=16)
def _listing(folder: Path, changed: float) -> tuple[str, ...]:
    with os.scandir(folder) as entries:
        return tuple(sorted(entry.name for entry in entries if not entry.name.startswith(".")))

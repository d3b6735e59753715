"""Text and file names as people write them."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import chardet

from napari_skinseg.errors import SkinsegError, reading

MAX_TEXT_BYTES = 200 << 20
# What Excel and Notepad write. With Central Europe's or the rarer code pages among them, a short
# Western table is often misread: Muñoz becomes Muńoz.
_CODE_PAGES = ["cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030"]
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", *_CODE_PAGES]


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    with reading(path):
        if path.stat().st_size > limit:
            raise SkinsegError(f"{path} is too large: the limit for this text is {limit >> 20} MB.")
        data = path.read_bytes()
        sample = _telling(data)
        encoding = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=limit)["encoding"]
        # Text that is padded with zeros counts as binary, and has no encoding.
        return data.decode(encoding or "utf-8")


def _telling(data: bytes) -> bytes:
    """The first line and the cells beyond ASCII. The rest would make any table look Western."""
    if data.isascii() or b"\0" in data:  # UTF-16 has zeros, and cannot be split by its bytes.
        return data
    lines = (line for line in data.splitlines() if not line.isascii())
    cells = (cell for line in lines for cell in re.split(rb"[,;\t]", line) if not cell.isascii())
    return b"\n".join([data.partition(b"\n")[0], *dict.fromkeys(cells)])


def folded(name: str) -> str:
    """A name for comparing, whatever its letter case or a Mac's decomposed accents."""
    return unicodedata.normalize("NFC", name).casefold()


def words(name: str) -> list[str]:
    """The lower-case words and numbers in a name, however it joins them."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+|\d+", folded(spaced))


def natural_order(name: str) -> list[str]:
    """A sort key under which scan2 comes before scan10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())]


def abbreviate_list(names: Iterable[object], most: int = 5) -> str:
    """The first few names for a message, and how many more there are."""
    listed = list(map(str, names))
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def pluralise(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def stated_pairs(text: str) -> dict[str, str]:
    """Parse "a=1, b=2" as people type it."""
    parts = [part.partition("=") for part in re.split("[,;]", text) if part.strip()]
    return {name.strip(): value.strip() for name, _, value in parts}

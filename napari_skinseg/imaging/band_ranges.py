"""Ranges of wavelengths as people write them."""

import re
from collections.abc import Iterable

from napari_skinseg.errors import SkinsegError

_RANGE = re.compile(r"([0-9]+\.?[0-9]*) *(?:nm)? *(?:(?:[-–:]|to) *([0-9]+\.?[0-9]*) *(?:nm)?)?")


def parse_ranges(text: str) -> list[tuple[float, float]]:
    """Parse "450-470, 760" as people type it."""
    ranges = []
    for part in filter(None, map(str.strip, re.split("[,;]", text))):
        if not (ends := _RANGE.fullmatch(part)):
            raise SkinsegError(
                f"'{part}' is not a range. Write it like 450-470, or 760 for a band."
            )
        ranges.append((float(ends[1]), float(ends[2] or ends[1])))
    return ranges


def ranges_text(ranges: Iterable[tuple[float, float]]) -> str:
    return ", ".join(f"{a:g}" if a == b else f"{a:g}–{b:g}" for a, b in ranges)

"""A mask as its file holds it, before its values are given a meaning."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes.sources import check_size

NOTES_KEY = "napari-skinseg"

# A colour is stored as this plus its 24-bit RGB value, which is above any grey level.
COLOUR = 1 << 32

Size = tuple[int, int]


class MaskFile(NamedTuple):
    """`part` names an array of the file, or one image of a file that outlines many."""

    path: Path
    part: str | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.part})" if self.part else str(self.path)

    @property
    def name(self) -> str:
        return f"{self.path.name} ({self.part})" if self.part else self.path.name


@dataclass(frozen=True)
class Stored:
    """One number per pixel, the names that the file gives those, and the product's own notes.

    If `drawn`, the numbers only count the file's outlines or layers, and 0 is outside them all.
    """

    pixels: np.ndarray
    names: Mapping[float, str] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    drawn: bool = False
    remarks: tuple[str, ...] = ()
    doubt: str | None = None


class Layers:
    """Named regions of one picture, which may overlap."""

    def __init__(self, path: Path, size: Size | None) -> None:
        if size is None:
            raise SkinsegError(
                f"{path} holds outlines, and does not say how large their picture is. Add it to a"
                " study with its image, or give size=(rows, columns)."
            )
        check_size(path, (1, *size))
        self.path = path
        self.size = size
        self._regions: dict[str, np.ndarray] = {}
        self._passed_over: list[str] = []

    def add(self, name: str, region: np.ndarray) -> None:
        if region.shape != self.size:
            raise SkinsegError(f"The layers of {self.path} differ in size. Export it again.")
        self._regions[name] = self._regions.get(name, False) | (region != 0)

    def pass_over(self, kind: str) -> None:
        """Note a point, a line or another shape that encloses nothing."""
        self._passed_over.append(kind.lower())

    def stored(self) -> Stored:
        """Flatten the regions. A smaller one lies on top, as a lesion does on skin."""
        kinds = ", ".join(dict.fromkeys(self._passed_over))
        if kinds and not self._regions:
            raise SkinsegError(
                f"{self.path} holds no outline of an area, only this: {kinds}. Draw a polygon."
            )
        names = sorted(self._regions, key=lambda name: -np.count_nonzero(self._regions[name]))
        pixels = np.zeros(self.size, np.uint16)
        for value, name in enumerate(names, 1):
            pixels[self._regions[name]] = value
        remark = f"these shapes in its mask enclose no area, and were not read: {kinds}"
        remarks = (remark,) if kinds else ()
        return Stored(pixels, dict(enumerate(names, 1)), drawn=True, remarks=remarks)

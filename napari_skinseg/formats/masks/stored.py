"""A mask as its file holds it, before its values are given a meaning."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.sources import check_size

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

    def refusal(self, code: str, cause: str) -> SkinsegError:
        """`cause` continues a sentence that begins with the file."""
        return SkinsegError(f"{self} {cause}", code=code, subject=self.part or self.path)


@dataclass(frozen=True)
class Stored:
    """One number per pixel, the names that the file gives those, and the product's own notes.

    If `drawn`, the numbers only count the classes of the file's shapes, and 0 is outside them all.
    If `is_ours`, the product drew them, so their names are those of a study's classes.
    A `doubt` begins with "may", and says why it may not be what was drawn. `follows_exif`
    says whether the tool that made it shows photographs turned by their EXIF tag, if that is known.
    """

    pixels: np.ndarray
    names: Mapping[float, str] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    drawn: bool = False
    is_ours: bool = False
    remarks: tuple[str, ...] = ()
    doubt: str | None = None
    follows_exif: bool | None = None


def check_fit(file: MaskFile, declared: Size, picture: Size | None) -> None:
    """Refuse a mask of another size than its picture, before any memory is spent on it."""
    if picture and declared != picture:
        raise file.refusal(
            "mask-size",
            "has a size of {} × {} pixels, but its picture has {} × {}. Export the mask at the size"
            " of its image.".format(*declared, *picture),
        )
    check_size(file.path, (1, *declared))


def plane_of(file: MaskFile, shape: tuple[int, ...]) -> Size:
    """The two sides of an array of one slice."""
    sides = shape if len(shape) == 2 else [side for side in shape if side != 1]
    if len(sides) != 2:
        raise file.refusal(
            "not-a-mask",
            f"has the shape {shape}, but a mask has rows and columns only. Save one slice.",
        )
    return sides[0], sides[1]

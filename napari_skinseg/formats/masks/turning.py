"""Masks of photographs that their EXIF tag turns.

Some tools draw on such a photograph as it is shown and others on its stored pixels, and most
files do not say which.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.cubes import photographs, readers
from napari_skinseg.formats.masks.stored import Size, Stored


def read_upright(read: Callable[[Size], Stored], size: Size, image: Path) -> Stored:
    """The mask on the photograph as it is shown. `read` refuses a size that does not fit it.

    One that fits both ways is doubted. The photograph's colours are too poor a guide to decide.
    """
    orientation = _orientation(image)
    if orientation == 1:
        return read(size)

    def read_turned() -> Stored:
        stored = read((size[1], size[0]) if orientation > 4 else size)
        return replace(
            stored,
            pixels=np.ascontiguousarray(photographs.upright(stored.pixels, orientation)),
            remarks=(*stored.remarks, "its EXIF tag turns it, and its mask was turned likewise"),
        )

    try:
        as_shown = read(size)
    except SkinsegError as refusal:
        try:
            return read_turned()
        except SkinsegError as other:
            raise other if refusal.problem.code == "mask-size" else refusal from None
    if as_shown.notes or as_shown.follows_exif:
        return as_shown
    try:
        turned = read_turned()
    except SkinsegError:
        return as_shown
    if np.array_equal(turned.pixels, as_shown.pixels):
        return as_shown
    likelier = turned if as_shown.follows_exif is False else as_shown
    return replace(likelier, doubt="may not follow the photograph's EXIF turn")


def _orientation(image: Path) -> int:
    """1 for a cube, and for a picture that is out of reach."""
    if not image.is_file():
        return 1
    with reading(image):
        reader = readers.reader_of(image)
        if reader is readers.TIFF:
            with tifffile.TiffFile(image) as tiff:
                page = tiff.pages.first
                if page.samplesperpixel > 4 or page.tags.valueof("Orientation", 1) == 1:
                    return 1
        elif reader is not readers.PICTURE:
            return 1
        with photographs.open_image(image) as opened:
            return photographs.orientation_of(opened)

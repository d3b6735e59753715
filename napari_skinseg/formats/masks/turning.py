"""Masks of photographs that their EXIF tag turns.

Some tools draw on such a photograph as it is shown and others on its stored pixels, and their
files do not say which.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from PIL import ImageOps

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.cubes import photographs, readers
from napari_skinseg.formats.masks.stored import Size, Stored

_SIDE = 128


def read_upright(read: Callable[[Size], Stored], size: Size, image: Path) -> Stored:
    """The mask on the photograph as it is shown. `read` refuses a size that does not fit it.

    If it fits both ways, the photograph's colours decide, and a mask that they turn is doubted.
    """
    orientation = _orientation(image)
    if orientation == 1:
        return read(size)
    stored_size = (size[1], size[0]) if orientation > 4 else size

    def read_turned() -> Stored:
        stored = read(stored_size)
        pixels = np.ascontiguousarray(photographs.upright(stored.pixels, orientation))
        return _remarked(replace(stored, pixels=pixels), "and its mask was turned likewise")

    try:
        as_shown = read(size)
    except SkinsegError as refusal:
        try:
            return read_turned()
        except SkinsegError as other:
            raise other if refusal.problem.code == "mask-size" else refusal from None
    try:
        turned = read_turned()
    except SkinsegError:
        return as_shown
    if as_shown.notes or np.array_equal(turned.pixels, as_shown.pixels):
        return as_shown
    colours = _thumbnail(image)
    if _contrast(colours, turned.pixels) > _contrast(colours, as_shown.pixels):
        return replace(turned, doubt="may have been drawn before the photograph's EXIF turn")
    return _remarked(as_shown, "and its mask was taken to be upright already")


def _remarked(stored: Stored, outcome: str) -> Stored:
    return replace(stored, remarks=(*stored.remarks, f"its EXIF tag turns it, {outcome}"))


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


def _thumbnail(image: Path) -> np.ndarray:
    with reading(image), photographs.open_image(image) as opened:
        opened.draft(None, (_SIDE, _SIDE))
        return np.asarray(
            ImageOps.exif_transpose(opened).convert("RGB").resize((_SIDE, _SIDE)), float
        )


def _contrast(colours: np.ndarray, pixels: np.ndarray) -> float:
    """How much of the colours' variance lies between the mask's classes."""
    rows, columns = ((np.arange(_SIDE) + 0.5) * length // _SIDE for length in pixels.shape)
    small = pixels[np.ix_(rows.astype(int), columns.astype(int))]
    classes = np.unique(small, return_inverse=True)[1].ravel()
    deviations = (colours - colours.mean((0, 1))).reshape(-1, 3)
    sums = np.array([np.bincount(classes, channel) for channel in deviations.T])
    return float(np.sum(sums**2 / np.bincount(classes)))

"""Telling masks from images, by their names where those are sure and else by their pixels."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.cubes import envi, photographs, readers, tiff
from napari_skinseg.formats.cubes.containers import variables_in
from napari_skinseg.formats.cubes.references import stem_of
from napari_skinseg.formats.cubes.variables import is_cube, is_plane
from napari_skinseg.formats.masks.arrays import class_names, named_as_masks
from napari_skinseg.formats.masks.naming import MASK_WORDS, SURE_WORDS, bare_name
from napari_skinseg.formats.masks.shades import looks_like_mask
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.sources import check_size
from napari_skinseg.formats.text import words

# What a mask's file may take: bytes for each pixel, for each row and column, and for its header.
# A larger file is a photograph, and is not decoded to find that out.
_JPEG_BYTES = 0.02
_LOSSLESS_BYTES = 0.1
_EDGE_BYTES = 20
_HEADER_BYTES = 700
_ENOUGH_ALIKE = 20
_SAMPLE_SIDE = 2048


def is_mask_folder(name: str) -> bool:
    return bool(set(words(name)) & MASK_WORDS - {"lesion", "map", "ground", "classes"})


class Contents(NamedTuple):
    """Whether a file is an image, and the masks that it is or holds."""

    is_image: bool
    masks: list[MaskFile]


class Recogniser:
    """Tells masks from images. `names` are the bare names of the files outside mask folders."""

    def __init__(self, names: Collection[str] = ()) -> None:
        self._names = names
        self._alike: dict[tuple[object, ...], bool] = {}
        self._photographs = Counter[tuple[Path, str]]()

    def classify(self, path: Path, in_mask_folder: bool) -> Contents:
        reader = readers.BY_SUFFIX.get(path.suffix.lower())
        # Whatever cannot be read here is refused by name when it is opened.
        with suppress(SkinsegError), reading(path):
            if reader is readers.ARRAYS:
                return _classify_arrays(path)
            if reader is readers.ENVI and _is_class_map(path):
                return Contents(False, [MaskFile(path)])
            if reader in (readers.PICTURE, readers.TIFF) and self._is_mask(path, in_mask_folder):
                return Contents(False, [MaskFile(path)])
            return Contents(True, [])
        if is_mask_folder(path.parent.name) or _is_surely_named(path):
            return Contents(False, [MaskFile(path)])
        return Contents(True, [])

    def _is_mask(self, path: Path, in_mask_folder: bool) -> bool:
        """`arm_mask` is a mask. So are `arm_lesion` and `masks/arm`, if there is an `arm`."""
        name = bare_name(stem_of(path))
        hints = MASK_WORDS.intersection(words(stem_of(path)))
        if hints and _is_surely_named(path):
            return True
        if any(name.endswith(hint) and name[: -len(hint) - 1] in self._names for hint in hints):
            return True
        if in_mask_folder and name in self._names:
            return True
        if not (hints or in_mask_folder):
            return self._is_unnamed_mask(path)
        # One look does for all the files of a folder that are named and saved alike.
        group = path.parent, path.suffix, frozenset(hints)
        if group not in self._alike:
            self._alike[group] = _has_flat_tones(path, quickly=False)
        return self._alike[group] or self._is_unnamed_mask(path)

    def _is_unnamed_mask(self, path: Path) -> bool:
        """Judge by the pixels. After 20 photographs in a row, the rest of a series is not read."""
        series = path.parent, re.sub(r"\d+", "#", path.name)
        if self._photographs[series] >= _ENOUGH_ALIKE:
            return False
        is_mask = _has_flat_tones(path, quickly=True)
        self._photographs[series] = 0 if is_mask else self._photographs[series] + 1
        return is_mask


def _is_surely_named(path: Path) -> bool:
    name = [word for word in words(bare_name(stem_of(path), fold=False)) if not word.isdigit()]
    return bool(name) and (name[-1] in SURE_WORDS or name[0] in SURE_WORDS - {"gt", "truth"})


def _classify_arrays(path: Path) -> Contents:
    variables = variables_in(path)
    planes = list(filter(is_plane, variables))
    if cubes := [each for each in variables if is_cube(each) and not is_plane(each)]:
        sides = {side for cube in cubes for side in cube.shape} | {1}
        fitting = [each for each in named_as_masks(planes) if sides.issuperset(each.shape)]
        return Contents(True, [MaskFile(path, each.name) for each in fitting])
    if _is_surely_named(path) or (planes and looks_like_mask(planes[0].load().squeeze())):
        return Contents(False, [MaskFile(path)])
    return Contents(True, [])


def _is_class_map(path: Path) -> bool:
    header = envi.Header(path)
    if header.count("bands") > 1:
        return False
    if class_names(header) or _is_surely_named(path):
        return True
    return looks_like_mask(envi.open_counts(path, header).stored()[0])


def _has_flat_tones(path: Path, quickly: bool) -> bool:
    """Whether the pixels look like a mask's. `quickly` decodes only files that are likely to."""
    pixels = _tiff_pixels(path, quickly) if tiff.is_tiff(path) else _picture_pixels(path, quickly)
    # A blank picture with no hint in its name is an image that went wrong, not an empty mask.
    if pixels is None or (quickly and pixels.min() == pixels.max() == 0):
        return False
    return looks_like_mask(pixels)


def _tiff_pixels(path: Path, quickly: bool) -> np.ndarray | None:
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if page.photometric.name in ("RGB", "PALETTE") and page.bitspersample <= 8:
            return _picture_pixels(path, quickly) if page.samplesperpixel <= 4 else None
        if len(page.shape) > 2 or (quickly and file.pages.is_multipage):
            return None
        check_size(path, (1, *page.shape))
        return page.asarray()


def _picture_pixels(path: Path, quickly: bool) -> np.ndarray | None:
    with photographs.open_image(path) as image:
        if quickly and not _may_be_flat(path, image):
            return None
        image.draft(None, (256, 256))
        step = max(image.size) // _SAMPLE_SIDE + 1
        sides = max(1, image.width // step), max(1, image.height // step)
        sample = image.resize(sides, Image.Resampling.NEAREST)
    grey = len(sample.getbands()) == 1 and sample.mode != "P"
    pixels = np.asarray(sample if grey else sample.convert("RGBA"))
    if grey:
        return pixels
    # Where a picture has transparency, whatever is opaque counts as drawn, even in black.
    colours = pixels[..., :3]
    opaque = pixels[..., 3:] > 0
    return colours if opaque.all() else np.maximum(colours, 1) * opaque


def _may_be_flat(path: Path, image: Image.Image) -> bool:
    length = path.stat().st_size
    if len(image.getbands()) == 1:
        return True
    if length >= 3 * image.width * image.height and image.format in ("BMP", "TIFF"):
        return len(np.unique(np.fromfile(path, np.uint8, 4096, offset=length // 2))) < 32
    area = (_JPEG_BYTES if image.format == "JPEG" else _LOSSLESS_BYTES) * image.width * image.height
    return length < area + _EDGE_BYTES * (image.width + image.height) + _HEADER_BYTES

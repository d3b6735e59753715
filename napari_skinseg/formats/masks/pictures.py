"""Masks saved as pictures: PNG, JPEG, TIFF and the like."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from PIL import Image, ImageOps

from napari_skinseg.formats.cubes import photographs
from napari_skinseg.formats.masks.shades import MOST_CLASSES, fills_the_border, one_colour, two_tone
from napari_skinseg.formats.masks.shapes import Coverage, MaskDrawing, MaskShape
from napari_skinseg.formats.masks.stored import (
    COLOUR,
    NOTES_KEY,
    MaskFile,
    Size,
    Stored,
    check_fit,
    plane_of,
)
from napari_skinseg.formats.sources import BoundedFile

_PAGE_NAME_TAGS = (65001, "PageName")
_VOC_VOID = [224, 224, 192]


def read_picture(file: MaskFile, size: Size | None) -> Stored:
    path = file.path
    with photographs.open_image(path) as image:
        check_fit(file, photographs.upright_size(image), size)
        notes = json.loads(image.info.get(NOTES_KEY, "{}"))
        if notes and image.mode in ("L", "P"):
            return Stored(np.array(image), notes=notes)
        if image.mode == "RGB" and photographs.is_deep(image):
            colours = photographs.decode_deep(path)
            if colours.max() < 256:
                return Stored(_flatten(path, Image.fromarray(colours.astype(np.uint8)), False))
        lossy = image.format in ("JPEG", "MPO", "HEIF")
        pixels = _flatten(path, ImageOps.exif_transpose(image), lossy)
        check_fit(file, pixels.shape, size)  # A PNG's EXIF tag may come after its pixels.
        has_void = image.mode == "P" and (image.getpalette() or [])[765:] == _VOC_VOID
        is_turned = photographs.orientation_of(image) > 1
        return Stored(pixels, {255: "void"} if has_void else {}, follows_exif=is_turned or None)


def read_tiff(file: MaskFile, size: Size | None) -> Stored | MaskDrawing:
    with BoundedFile(file.path) as stream, tifffile.TiffFile(stream) as tiff:
        first = tiff.pages.first
        series = max(tiff.series, key=lambda each: each.size)
        if first.photometric.name not in ("MINISBLACK", "MINISWHITE"):
            return read_picture(file, size)
        if names := _page_names(tiff):
            shapes = [
                MaskShape(name, "page", partial(_page, file, at)) for at, name in enumerate(names)
            ]
            return MaskDrawing(shapes, plane_of(file, first.shape))
        plane = plane_of(file, series.shape)
        check_fit(file, plane, size)
        pixels = series.asarray().reshape(plane)
        if first.photometric.name == "MINISWHITE" and not tiff.is_imagej:
            # Programs differ on whether the stored ones or the white pixels are the object.
            shown = ~pixels if pixels.dtype.kind in "bu" else pixels
            pixels = shown if fills_the_border(pixels != 0) else pixels
        return Stored(pixels, notes=(tiff.shaped_metadata or [{}])[0].get(NOTES_KEY, {}))


def _page(file: MaskFile, number: int, size: Size) -> Coverage:
    with BoundedFile(file.path) as stream, tifffile.TiffFile(stream) as tiff:
        if tiff.is_imagej and len(tiff.pages) == 1:
            # ImageJ may describe a whole uncompressed stack with one page.
            return Coverage(tiff.asarray(out="memmap").reshape(-1, *size)[number] != 0)
        page = tiff.pages[number]
        check_fit(file, plane_of(file, page.shape), size)
        return Coverage(page.asarray().reshape(size) != 0)


def _page_names(tiff: Any) -> list[str]:
    """What each page shows, if the file has a page for each class."""
    if tiff.is_imagej:
        labels = tiff.imagej_metadata.get("Labels")
        return labels if isinstance(labels, list) and len(labels) > 1 else []
    for tag in _PAGE_NAME_TAGS:
        names = [page.aspage().tags.valueof(tag) for page in tiff.pages]
        # An editor may name the only page of any picture.
        if all(isinstance(name, str) for name in names) and (len(names) > 1 or tag == 65001):
            return names
    return []


def _flatten(path: Path, image: Image.Image, lossy: bool) -> np.ndarray:
    """One number per pixel: a grey level, a palette index or a colour."""
    if image.mode in ("1", "L", "I", "F") or image.mode.startswith("I;"):
        grey = np.asarray(image.convert("L") if image.mode == "1" else image)
        return two_tone(path, grey) if lossy else grey
    pixels = np.asarray(image.convert("RGBA"))
    colour = pixels[..., :3]
    alpha = pixels[..., 3]
    if image.mode == "P":
        indices = np.asarray(image)
        black = ~colour.any(-1) | (alpha == 0)
        # A black-and-white picture may have white first. Black at 255 is ImageJ's inverting LUT.
        inverted = len(np.unique(indices)) == 2 and black.any() and 0 < indices[black].min() < 255
        return (~black).astype(np.uint8) if inverted else indices
    if lossy:
        return one_colour(path, colour)
    shown = alpha > alpha.max() // 2 if alpha.min() < alpha.max() else np.ones(alpha.shape, bool)
    if shown.all() and np.array_equal(colour, cv2.merge([colour[..., 0]] * 3)):
        return colour[..., 0]
    packed = colour.astype(np.int64) @ [1 << 16, 1 << 8, 1]
    if not shown.all() and len(np.unique(packed[shown])) not in range(2, MOST_CLASSES):
        return shown.astype(np.uint8)
    if np.all(colour == colour[..., :1]):
        return colour[..., 0] * shown
    if len(np.unique(packed)) > MOST_CLASSES:
        return one_colour(path, colour * shown[..., None])
    return np.where((packed > 0) & shown, packed + COLOUR, 0)

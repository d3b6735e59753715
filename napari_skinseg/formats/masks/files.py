"""Masks: the product's own, which read back exactly, and everybody else's."""

import json
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image, ImageColor, ImageOps, PngImagePlugin

from napari_skinseg.errors import SkinsegError, reading, refuse_newer
from napari_skinseg.formats.cubes import envi, photographs, tiff
from napari_skinseg.formats.cubes.sources import check_size
from napari_skinseg.formats.masks import mask_values
from napari_skinseg.imaging.classes import IGNORE, NAMES, UNLABELLED, class_colour
from napari_skinseg.storage import atomically

FORMAT = 2
SUFFIXES = (*photographs.SUFFIXES, *tiff.SUFFIXES, ".hdr", ".npy")

Values = str | Mapping[Any, str | int] | None

_KEY = "napari-skinseg"


@dataclass(frozen=True)
class Mask:
    """uint8 (row, column) labels. If `lesion_only`, its skin may really be background."""

    labels: np.ndarray
    lesion_only: bool = False
    classes: Mapping[int, str] = field(default_factory=lambda: NAMES)
    notes: Mapping[str, Any] = field(default_factory=dict)


def read_labels(path: str | os.PathLike[str], values: Values = None) -> np.ndarray:
    """A mask as uint8 (row, column) labels.

    `values` says what a foreign mask's values mean: "0=skin,1=lesion" or {0: "skin", 1: "lesion"}.
    """
    return read_mask(Path(path), values).labels


def read_mask(path: Path, values: Values = None, classes: Mapping[int, str] = NAMES) -> Mask:
    with reading(path):
        pixels, notes, names = _load(path)
        if notes:
            named = {int(value): str(name) for value, name in notes["classes"].items()}
            return Mask(pixels.astype(np.uint8), bool(notes["lesion_only"]), named, notes)
    labels, lesion_only = mask_values.interpret(path, pixels, values, names, classes)
    return Mask(labels, lesion_only, classes)


def read_notes(path: Path) -> Mapping[str, Any]:
    """What the product recorded in a PNG of its own, without decoding the pixels."""
    with reading(path), photographs.open_image(path) as image:
        return _checked(path, json.loads(image.info[_KEY]))


def write_mask(path: Path, mask: Mask, durable: bool = False) -> list[Path]:
    """Write PNG, TIFF or ENVI classification, by the ending of `path`."""
    notes = {
        **mask.notes,
        "format": FORMAT,
        "lesion_only": mask.lesion_only,
        "classes": mask.classes,
    }
    suffix = path.suffix.lower()
    if suffix == ".hdr":
        return _write_classification(path, mask, notes)
    if suffix not in (".png", *tiff.SUFFIXES):
        raise SkinsegError(f"{path}: masks are written as .png, .tif or .hdr. Choose one of those.")
    with atomically(path, durable) as scratch:
        if suffix == ".png":  # With no palette, which many readers would turn into colours.
            image, chunks = Image.fromarray(mask.labels), PngImagePlugin.PngInfo()
            chunks.add_text(_KEY, json.dumps(notes))
            image.save(scratch, "PNG", pnginfo=chunks, compress_type=zlib.Z_RLE)
        else:
            tifffile.imwrite(scratch, mask.labels, compression="zlib", metadata={_KEY: notes})
    return [path]


def _palette() -> list[int]:
    return [level for value in range(256) for level in ImageColor.getrgb(class_colour(value))]


def _write_classification(path: Path, mask: Mask, notes: Mapping[str, Any]) -> list[Path]:
    names = {UNLABELLED: "Unclassified", IGNORE: "ignore"} | dict(mask.classes)
    count = max(int(mask.labels.max()), *mask.classes) + 1
    plain = [
        names.get(value, "unused").encode("ascii", "replace").decode() for value in range(count)
    ]
    entries = {
        "file type": "ENVI Classification",
        "classes": count,
        "class names": [name.translate(str.maketrans("{},\n", "()  ")) for name in plain],
        "class lookup": _palette()[: 3 * count],
        _KEY: json.dumps(notes).encode().hex(),
    }
    return envi.write_envi(path, [mask.labels[None]], entries)


def _checked(path: Path, notes: Mapping[str, Any]) -> Mapping[str, Any]:
    refuse_newer(path, notes.get("format"), FORMAT)
    return notes


def _load(path: Path) -> tuple[np.ndarray, Mapping[str, Any], list[str]]:
    """One value per pixel, the product's notes if it wrote the file, and any class names."""
    path.stat()
    if header_path := envi.header_of(path):
        header, cube = envi.Header(header_path), envi.open_envi(path)
        if cube.shape[0] != 1:
            raise SkinsegError(f"{path} has {cube.shape[0]} bands, but a mask has one.")
        notes = json.loads(bytes.fromhex(header.text(_KEY)) or b"{}")
        return cube.stored()[0], _checked(path, notes), header.names("class names")
    if path.suffix.lower() == ".npy":
        return _one_plane(path, np.load(path, mmap_mode="r")), {}, []
    if path.suffix.lower() in tiff.SUFFIXES:
        with tifffile.TiffFile(path) as file:
            if file.pages.first.photometric == tifffile.PHOTOMETRIC.MINISBLACK:
                check_size(
                    path, (len(file.pages), *file.pages.first.shape[:2]), file.series[0].dtype
                )
                notes = (file.shaped_metadata or [{}])[0].get(_KEY, {})
                return _one_plane(path, file.asarray()), _checked(path, notes), []
    with photographs.open_image(path) as image:
        notes = _checked(path, json.loads(image.info.get(_KEY, "{}")))
        if notes and image.mode in ("L", "P"):
            return np.array(image), notes, []
        if image.mode == "RGB" and photographs.is_deep(image):
            colours = photographs.decode_deep(path)
            if colours.max() < 256:
                return (
                    mask_values.flatten(path, Image.fromarray(colours.astype(np.uint8)), False),
                    {},
                    [],
                )
        lossy = image.format in ("JPEG", "MPO")
        return mask_values.flatten(path, ImageOps.exif_transpose(image), lossy), {}, []


def _one_plane(path: Path, array: np.ndarray) -> np.ndarray:
    plane = array if array.ndim == 2 else array.squeeze()
    if plane.ndim != 2:
        raise SkinsegError(
            f"{path} has the shape {array.shape}, but a mask has rows and columns only."
        )
    check_size(path, (1, *plane.shape))
    return np.array(plane)

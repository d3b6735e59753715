"""Masks: the product's own, which read back exactly, and everybody else's."""

import json
import os
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image, ImageColor, PngImagePlugin

from napari_skinseg.errors import UNCLEAR_MASK, SkinsegError, reading, refuse_newer
from napari_skinseg.formats.cubes import envi, photographs, tiff
from napari_skinseg.formats.masks.mask_values import Values, interpret
from napari_skinseg.formats.masks.readers import read_stored
from napari_skinseg.formats.masks.stored import NOTES_KEY, MaskFile, Size
from napari_skinseg.imaging.classes import FIRST_ADDED, IGNORE, NAMES, UNLABELLED, class_colour
from napari_skinseg.imaging.parts import join_parts, split_parts
from napari_skinseg.storage import atomically

FORMAT = 2


@dataclass(frozen=True)
class Mask:
    """uint8 (row, column) labels. If `lesion_only`, its skin may really be background.

    `assumed` is the stored value that was taken for the lesion though nothing said so. A `doubt`
    says why it may not be what was drawn, so that it must come in as a draft.

    `part_values` says which of its `classes` are parts of a lesion. Their pixels are LESION in
    `labels`, and have their own values in `parts`. The `checked_parts` were looked for.
    """

    labels: np.ndarray
    lesion_only: bool = False
    classes: Mapping[int, str] = field(default_factory=lambda: NAMES)
    notes: Mapping[str, Any] = field(default_factory=dict)
    assumed: str | None = None
    remarks: tuple[str, ...] = ()
    doubt: str | None = None
    parts: np.ndarray | None = None
    part_values: Collection[int] = ()
    checked_parts: Collection[int] = ()

    @property
    def joined(self) -> np.ndarray:
        """The labels as a file holds them."""
        return join_parts(self.labels, self.parts)

    def with_pixels(self, joined: np.ndarray) -> Mask:
        labels, parts = split_parts(joined, self.part_values)
        return replace(self, labels=labels, parts=parts)


def read_labels(
    path: str | os.PathLike[str], values: Values = None, size: Size | None = None
) -> np.ndarray:
    """Read a mask of any supported format.

    Parameters
    ----------
    path
        The mask's file.
    values
        What another program's values mean, as "0=skin,1=lesion" or {0: "skin", 1: "lesion"}.
    size
        The (rows, columns) of its picture, which GeoJSON and ImageJ's ROIs do not state.

    Returns
    -------
    numpy.ndarray
        uint8 (row, column): 0 unlabelled, 1 background, 2 skin, 3 lesion and 255 ignore.
        Added classes, such as the parts of a lesion, have their own values, from 4.

    Examples
    --------
    >>> labels = skinseg.read_labels("truth/masks/sample_001.png")
    >>> labels.shape, 3 in labels
    ((48, 64), True)
    """
    try:
        return read_mask(Path(path), values, size=size).joined
    except SkinsegError as refusal:
        if refusal.problem.code == UNCLEAR_MASK:
            remedies = tuple(replace(each, option="values") for each in refusal.problem.remedies)
            refusal.problem = replace(refusal.problem, remedies=remedies)
        raise


def read_mask(
    file: Path | MaskFile,
    values: Values = None,
    classes: Mapping[int, str] = NAMES,
    size: Size | None = None,
    image: Path | None = None,
    part_values: Collection[int] = (),
) -> Mask:
    """`size` and `image` are those of its picture. A photograph's EXIF tag may turn the mask.

    `classes` and `part_values` are for another program's mask. The product's own names its own.
    """
    file = file if isinstance(file, MaskFile) else MaskFile(file)
    with reading(file.path):
        stored = read_stored(file, size and (size[0], size[1]), image)
        if notes := _known_format(file.path, stored.notes):
            named = {int(value): str(name) for value, name in notes["classes"].items()}
            return Mask(
                stored.pixels,
                bool(notes["lesion_only"]),
                named,
                notes,
                part_values=_added_among(notes.get("parts", ()), named),
                checked_parts=_added_among(notes.get("checked_parts", ()), notes.get("parts", ())),
            ).with_pixels(stored.pixels.astype(np.uint8))
    found = interpret(file.path, stored, values, classes)
    return Mask(
        found.labels,
        found.lesion_only,
        classes,
        assumed=found.assumed,
        remarks=stored.remarks,
        doubt=stored.doubt,
        part_values=part_values,
        checked_parts=found.named & set(part_values),
    ).with_pixels(found.labels)


def is_as_written(mask: Mask) -> bool:
    """Whether the product wrote it, and no editor that keeps metadata has changed it since."""
    return bool(mask.notes) and mask.notes.get("checksum") in (None, _checksum(mask))


def read_notes(path: Path) -> Mapping[str, Any]:
    """What the product recorded in a PNG of its own, without decoding the pixels."""
    with reading(path), photographs.open_image(path) as image:
        return _known_format(path, json.loads(image.info[NOTES_KEY]))


def write_mask(path: Path, mask: Mask, durable: bool = False) -> list[Path]:
    """Write PNG, TIFF or ENVI classification, by the ending of `path`."""
    notes = {
        **mask.notes,
        "format": FORMAT,
        "lesion_only": mask.lesion_only,
        "classes": mask.classes,
        "parts": sorted(mask.part_values),
        "checked_parts": sorted(mask.checked_parts),
        "checksum": _checksum(mask),
    }
    suffix = path.suffix.lower()
    if suffix == ".hdr":
        return _write_classification(path, mask, notes)
    if suffix not in (".png", *tiff.SUFFIXES):
        raise SkinsegError(f"{path}: masks are written as .png, .tif or .hdr. Choose one of those.")
    with atomically(path, durable) as scratch:
        if suffix == ".png":  # With no palette, which many readers would turn into colours.
            image = Image.fromarray(mask.joined)
            chunks = PngImagePlugin.PngInfo()
            chunks.add_text(NOTES_KEY, json.dumps(notes))
            image.save(scratch, "PNG", pnginfo=chunks, compress_type=zlib.Z_RLE)
        else:
            tifffile.imwrite(scratch, mask.joined, compression="zlib", metadata={NOTES_KEY: notes})
    return [path]


def _added_among(values: Collection[int], known: Collection[int]) -> set[int]:
    return {value for value in map(int, values) if value >= FIRST_ADDED and value in known}


def _checksum(mask: Mask) -> int:
    return zlib.crc32(np.ascontiguousarray(mask.joined, np.uint8).data)


def _palette() -> list[int]:
    return [level for value in range(256) for level in ImageColor.getrgb(class_colour(value))]


def _write_classification(path: Path, mask: Mask, notes: Mapping[str, Any]) -> list[Path]:
    names = {UNLABELLED: "Unclassified", IGNORE: "ignore"} | dict(mask.classes)
    count = max(int(mask.joined.max()), *mask.classes) + 1
    plain = [
        names.get(value, "unused").encode("ascii", "replace").decode() for value in range(count)
    ]
    entries = {
        "file type": "ENVI Classification",
        "classes": count,
        "class names": [name.translate(str.maketrans("{},\n", "()  ")) for name in plain],
        "class lookup": _palette()[: 3 * count],
        NOTES_KEY: json.dumps(notes).encode().hex(),
    }
    return envi.write_envi(path, [mask.joined[None]], entries)


def _known_format(path: Path, notes: Mapping[str, Any]) -> Mapping[str, Any]:
    refuse_newer(path, notes.get("format"), FORMAT)
    return notes

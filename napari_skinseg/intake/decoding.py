"""Reading each image and mask once, however often the table is checked."""

import os
from compression import zstd
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from napari_skinseg.errors import Problem, SkinsegError
from napari_skinseg.formats.cubes.opening import open_with
from napari_skinseg.formats.masks.files import Mask, read_mask
from napari_skinseg.formats.masks.shades import fills_the_border, values_in
from napari_skinseg.formats.masks.stored import MaskFile, Size
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.imaging.classes import IGNORE, LESION, SKIN, UNLABELLED
from napari_skinseg.intake.screening import cautions, refuse_unusable
from napari_skinseg.intake.table import mask_values_in
from napari_skinseg.study.cubes import record_cube
from napari_skinseg.study.records import Recording

INVERTED = "may be inverted"

_FILLED_SHARE = 0.4


class DecodedImage(NamedTuple):
    """`file` is the real path of what was read, such as the cube in a camera's folder."""

    file: str
    recording: Recording
    pixel_mm: float | None
    remarks: tuple[Problem, ...]


@dataclass(frozen=True)
class DecodedMask:
    """A mask whose labels are compressed, since thousands may wait for the commit."""

    details: Mask
    packed: bytes
    size: Size
    is_complete: bool

    def unpacked(self, inverted: bool = False) -> Mask:
        labels = np.frombuffer(zstd.decompress(self.packed), np.uint8).reshape(self.size)
        if inverted:
            swap = np.arange(256, dtype=np.uint8)
            swap[[SKIN, LESION]] = LESION, SKIN
            labels = swap[labels]
        return self.details.with_pixels(labels)


class Decoder:
    """Keeps what it has read for as long as one plan lives."""

    def __init__(self) -> None:
        self.image = cache(_decode_image)
        self.mask = cache(_decode_mask)


def _decode_image(study_folder: Path, path: Path, options: Reading) -> DecodedImage:
    cube = open_with(path, options)
    refuse_unusable(cube, options)
    recording = record_cube(study_folder, path, cube, options)
    remarks = tuple(cautions(cube))
    cube.release()
    return DecodedImage(os.path.realpath(cube.path), recording, cube.pixel_mm, remarks)


def _decode_mask(
    file: MaskFile,
    values: str,
    classes: tuple[tuple[int, str], ...],
    parts: tuple[int, ...],
    image: Path,
    size: Size,
) -> DecodedMask:
    mask = read_mask(file, mask_values_in(values), dict(classes), size, image, parts)
    if mask.labels.shape != size:
        raise SkinsegError(
            "The mask {} has a size of {} × {} pixels, but {} has {} × {}. Export the mask at the "
            "size of its image.".format(file, *mask.labels.shape, image.name, *size),
            code="mask-size",
            subject=file.path,
        )
    present = set(values_in(mask.labels))
    if strays := present - {*mask.classes, UNLABELLED, IGNORE}:
        raise SkinsegError(f"{file} holds the value {min(strays):g}, which is none of its classes.")
    is_complete = UNLABELLED not in present
    details = replace(
        mask, labels=np.empty(0), parts=None, doubt=mask.doubt or _doubt(mask, is_complete)
    )
    return DecodedMask(details, zstd.compress(mask.joined.tobytes(), 1), size, is_complete)


def _doubt(mask: Mask, is_complete: bool) -> str | None:
    """Why its pixels may not be the lesion, in words that follow "that"."""
    if mask.notes.get("draft") and is_complete:
        return "had not been approved"  # The viewer rescued it from a full disk.
    if mask.assumed is None:
        return None
    lesion = mask.labels == LESION
    if fills_the_border(lesion):
        return INVERTED
    outer, _ = cv2.findContours(lesion.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    is_thin = np.count_nonzero(lesion) < _FILLED_SHARE * sum(map(cv2.contourArea, outer))
    return "may be an outline that was not filled" if is_thin else None

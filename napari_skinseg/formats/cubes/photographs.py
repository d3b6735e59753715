"""Ordinary pictures, turned upright."""

import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from napari_skinseg.formats.cubes.sources import Unpacked, check_size
from napari_skinseg.imaging.cube import Cube

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".gif")
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "GIF", "TIFF")


def open_image(path: Path) -> ImageFile.ImageFile:
    """Open without decoding, under our size limit rather than Pillow's."""
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image = Image.open(path, formats=_FORMATS)
    check_size(path, (3, image.height, image.width))
    return image


def is_deep(image: ImageFile.ImageFile) -> bool:
    """Whether it has 16 bits a channel, of which Pillow would keep eight if it is in colour."""
    return image.mode.startswith("I") or ";16" in str(image.tile[:1]).replace("BGR;16", "")


def decode_deep(path: Path) -> np.ndarray:
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    return cv2.imdecode(np.fromfile(path, np.uint8), flags)[..., ::-1]


def open_photograph(path: Path) -> Cube:
    with open_image(path) as image:
        # Asking a PNG for its EXIF data decodes it, so ask only if it has any.
        tagged = image.format != "PNG" or "exif" in image.info
        turned = tagged and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        columns, rows = image.size[::-1] if turned and image.format != "TIFF" else image.size
        deep = is_deep(image)

    def decode(_: int) -> np.ndarray:
        if deep:
            return decode_deep(path)
        with open_image(path) as image:
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))

    dtype = np.dtype("u2" if deep else "u1")
    source = Unpacked(path, decode).whole((rows, columns, 3), "rcb", dtype)
    return Cube(
        source, path, gain=1 / (65535 if deep else 255), stated_scale="photograph", files=(path,)
    )

"""Ordinary pictures, turned upright and brought to sRGB."""

import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps, UnidentifiedImageError

from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.sources import Unpacked, check_size
from napari_skinseg.imaging.cube import Cube

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".gif", ".heic", ".heif")
HEIF_SIGNATURE = rb"....ftyp(?:he[iv][cxms]|m[is]f1)"
_FLIPS = [(), (1,), (0, 1), (0,)]
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "GIF", "TIFF")


def open_image(path: Path) -> ImageFile.ImageFile:
    """Open without decoding, under our size limit rather than Pillow's."""
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            image = Image.open(path, formats=_FORMATS)
        except UnidentifiedImageError:
            import pi_heif  # Slow to import, and few photographs are HEIC.

            pi_heif.register_heif_opener()
            image = Image.open(path, formats=["HEIF"])
    check_size(path, (3, image.height, image.width))
    return image


def is_deep(image: ImageFile.ImageFile) -> bool:
    """Whether it has 16 bits a channel, of which Pillow would keep eight if it is in colour."""
    return image.mode.startswith("I") or ";16" in str(image.tile[:1]).replace("BGR;16", "")


def decode_deep(path: Path) -> np.ndarray:
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    return cv2.imdecode(np.fromfile(path, np.uint8), flags)[..., ::-1]


def orientation_of(image: ImageFile.ImageFile) -> int:
    """EXIF's number, from 1 to 8, for how the stored pixels are turned to show them."""
    # Asking a PNG for its EXIF data decodes it, so ask only if it has any.
    tagged = image.format != "PNG" or "exif" in image.info
    stated = image.getexif().get(ExifTags.Base.Orientation, 1) if tagged else 1
    return int(stated) if stated in range(1, 9) else 1


def upright_size(image: ImageFile.ImageFile) -> tuple[int, int]:
    """The rows and columns as it is shown. Pillow has turned a TIFF's size already."""
    is_sideways = orientation_of(image) > 4 and image.format != "TIFF"
    return image.size if is_sideways else (image.height, image.width)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Stored (row, column, ...) pixels as that orientation shows them."""
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    return np.flip(pixels, _FLIPS[(orientation - 1) % 4])


def open_photograph(path: Path, options: Reading) -> Cube:
    with open_image(path) as image:
        size = upright_size(image)
        deep = is_deep(image) and image.format != "HEIF"
        profile = None if options.as_first_release else image.info.get("icc_profile")

    def decode() -> np.ndarray:
        if deep:
            return in_srgb(decode_deep(path), profile)
        with open_image(path) as image:
            mode = "CMYK" if profile and image.mode == "CMYK" else "RGB"
            return in_srgb(np.asarray(ImageOps.exif_transpose(image).convert(mode)), profile)

    return photograph(path, size, np.dtype("u2" if deep else "u1"), decode)


def photograph(
    path: Path, size: tuple[int, int], dtype: np.dtype, decode: Callable[[], np.ndarray]
) -> Cube:
    """A photograph's cube. `decode` gives (row, column, 3) over the whole range of `dtype`."""
    source = Unpacked(path, lambda _: decode()).whole((*size, 3), "rcb", dtype)
    gain = 1 / np.iinfo(dtype).max
    return Cube(source, path, gain=gain, stated_scale="photograph", files=(path,))


def in_srgb(pixels: np.ndarray, profile: bytes | None) -> np.ndarray:
    """Grey, RGB or CMYK pixels as sRGB (row, column, 3), by their ICC profile if they have one."""
    if pixels.ndim == 2:
        return np.dstack([pixels] * 3)
    space = "rgb" if pixels.shape[2] == 3 else "cmyk"
    if profile and _needs_converting(profile, space):
        srgb = imagecodecs.cms_profile("srgb")
        return imagecodecs.cms_transform(
            np.ascontiguousarray(pixels), profile, srgb, colorspace=space, outcolorspace="rgb"
        )
    if space == "rgb":
        return pixels
    full = np.iinfo(pixels.dtype).max
    paper = 1 - pixels / np.float32(full)
    return np.rint(paper[..., :3] * paper[..., 3:] * full).astype(pixels.dtype)


def _needs_converting(profile: bytes, space: str) -> bool:
    """Whether a profile changes the colours. One that is damaged or of another space does not."""
    try:
        parsed = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile
    except OSError:
        return False
    is_srgb = re.match(r"sRGB(?!.*linear)", parsed.profile_description or "", re.IGNORECASE)
    return parsed.xcolor_space.strip().lower() == space and not is_srgb

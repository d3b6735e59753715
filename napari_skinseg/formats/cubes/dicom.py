"""DICOM photographs, with the size of their pixels and a hash of their patient's id."""

import hashlib
import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from napari_skinseg.formats.cubes.photographs import in_srgb, photograph
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.sources import BoundedFile, refusal
from napari_skinseg.imaging.cube import Cube

_PLACEHOLDER = re.compile(r"anon[a-z]*|unknown|none|n/?a|no ?id|[0\W_]*")
_PIXEL_MM = (1e-6, 1e3)
_UNDEFINED_LENGTH = 0xFFFFFFFF
# The transfer syntaxes that Pillow, on which pydicom relies, cannot decode.
_JPEG_LOSSLESS = ("1.2.840.10008.1.2.4.57", "1.2.840.10008.1.2.4.70")
_JPEG_LS = ("1.2.840.10008.1.2.4.80", "1.2.840.10008.1.2.4.81")
_FAST_JPEG_2000 = ("1.2.840.10008.1.2.4.201", "1.2.840.10008.1.2.4.202", "1.2.840.10008.1.2.4.203")
# It decodes these, except in colour of more than eight bits.
_JPEG_2000 = ("1.2.840.10008.1.2.4.90", "1.2.840.10008.1.2.4.91")


def open_dicom(path: Path, options: Reading) -> Cube:
    import pydicom  # Slow to import, and few photographs are DICOM.

    with BoundedFile(path) as stream:
        tags = pydicom.dcmread(stream, defer_size=1024)
    if "Rows" not in tags or int(tags.get("NumberOfFrames") or 1) > 1:
        raise refusal(
            path, "several-frames", "is not a single photograph. Export each picture by itself."
        )
    paletted = tags.PhotometricInterpretation == "PALETTE COLOR"
    bits = tags.RedPaletteColorLookupTableDescriptor[2] if paletted else tags.BitsStored
    if not 0 < bits <= 32:
        raise ValueError(f"its pixels claim {bits} bits")
    dtype = np.dtype("u1" if bits <= 8 else "u2")

    def decode() -> np.ndarray:
        with BoundedFile(path) as stream:
            pixels = _stored_pixels(stream)
        if paletted:
            pixels = pydicom.pixels.apply_color_lut(pixels, pydicom.dcmread(path))
        shares = pixels.clip(0) / np.float32(2**bits - 1)
        if tags.PhotometricInterpretation == "MONOCHROME1":
            shares = 1 - shares
        levels = np.rint(shares * np.iinfo(dtype).max).astype(dtype)
        return in_srgb(levels, tags.get("ICCProfile"))

    if options.reader_version > 2 and _is_mistagged(tags):
        raise refusal(
            path,
            "unclear-colours",
            "is tagged YBR_FULL_422 but holds three values a pixel, so its colours cannot be known."
            " Export it again.",
        )
    cube = photograph(path, (tags.Rows, tags.Columns), dtype, decode)
    cube = replace(cube, patient_hash=_hashed(str(tags.get("PatientID") or "")))
    return _with_pixel_size(cube, tags)


def _stored_pixels(stream: BoundedFile) -> np.ndarray:
    """Grey or palette values as (row, column), or RGB as (row, column, 3)."""
    import pydicom

    tags = pydicom.dcmread(stream)
    syntax = tags.file_meta.get("TransferSyntaxUID")
    in_colour = tags.SamplesPerPixel == 3
    if syntax in _JPEG_LOSSLESS:
        # Naming one colour space twice leaves the samples as they are, whatever its markers say.
        space = "RGB" if in_colour else "GRAYSCALE"
        codec: Any = partial(imagecodecs.jpeg8_decode, colorspace=space, outcolorspace=space)
    elif syntax in _JPEG_LS:
        codec = imagecodecs.jpegls_decode
    elif syntax in _FAST_JPEG_2000 or (syntax in _JPEG_2000 and in_colour and tags.BitsStored > 8):
        codec = imagecodecs.jpeg2k_decode
    else:
        stream.seek(0)
        return pydicom.pixels.pixel_array(stream)
    frame = pydicom.encaps.get_frame(tags.PixelData, 0, number_of_frames=1)
    shape = (tags.Rows, tags.Columns, 3)[: 2 + in_colour]
    # Given its array, a codec refuses a frame of another size before it spends memory on it.
    pixels = codec(frame, out=np.empty(shape, f"u{tags.BitsAllocated // 8}"))
    if tags.PixelRepresentation:
        pixels[pixels >> (tags.BitsStored - 1) > 0] = 0  # Negative values are black.
    if tags.PhotometricInterpretation.startswith("YBR_FULL"):
        return pydicom.pixels.convert_color_space(pixels, "YBR_FULL", "RGB")
    return pixels


def _is_mistagged(tags: Any) -> bool:
    """Programs that unpack a JPEG often leave its tag, and may or may not convert its colours."""
    stored = tags.get_item("PixelData", keep_deferred=True)
    length = getattr(stored, "length", 0)
    is_full = 3 * tags.Rows * tags.Columns <= length < _UNDEFINED_LENGTH
    return is_full and tags.PhotometricInterpretation == "YBR_FULL_422"


def _with_pixel_size(cube: Cube, tags: Any) -> Cube:
    try:
        spacing = tags.get("PixelSpacing") or tags.get("ImagerPixelSpacing") or (0, 0)
        down, across = np.broadcast_to(np.array(spacing, float), 2).tolist()
    except ValueError, OverflowError:
        down = across = math.nan
    if down == across == 0:
        return cube
    if not _PIXEL_MM[0] <= down <= _PIXEL_MM[1]:
        remark = "its pixel spacing is not a possible size, and was not taken"
    elif not math.isclose(down, across, rel_tol=0.01):
        remark = "its pixels are not square, so their size was not taken"
    else:
        return replace(cube, pixel_mm=down)
    return replace(cube, remarks=(*cube.remarks, remark))


def _hashed(patient: str) -> str | None:
    """Every study has the same salt, so that a model's patients are known in another."""
    plain = patient.strip().casefold()
    if _PLACEHOLDER.fullmatch(plain):
        return None
    digest = hashlib.pbkdf2_hmac("sha256", plain.encode(), b"napari-skinseg DICOM patient", 10_000)
    return f"dicom-{digest.hex()[:12]}"

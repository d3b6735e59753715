"""TIFF and OME-TIFF cubes, and TIFF photographs."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_skinseg.errors import UNCLEAR_CUBE, Remedy, SkinsegError
from napari_skinseg.formats.cubes.photographs import in_srgb, open_photograph, photograph, upright
from napari_skinseg.formats.cubes.variables import guess_axes
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.sources import (
    BlockSource,
    BoundedFile,
    RawFile,
    Unpacked,
    refusal,
)
from napari_skinseg.formats.wavelengths import in_names, to_nanometres
from napari_skinseg.imaging.cube import Cube

SUFFIXES = (".tif", ".tiff")
SIGNATURE = rb"II[*+]\0|MM\0[*+]"

_COLOURS = {"MINISBLACK": 1, "RGB": 3, "SEPARATED": 4}
# No data shrinks more than this under LZW, Deflate (which has two numbers) or PackBits.
_BEST_RATIOS = dict.fromkeys((5, 8, 32946, 32773), 4096)
_UEF_WAVELENGTHS = 65000
_GDAL_METADATA = 42112
_GDAL_NO_DATA = 42113


def is_tiff(path: Path) -> bool:
    with path.open("rb") as stream:
        return bool(re.match(SIGNATURE, stream.read(4)))


def open_tiff(path: Path, options: Reading) -> Cube:
    with tifffile.TiffFile(path) as file:
        _refuse_truncated(path, file)
        series = list(file.series)
        single = [each for each in series if len(each.shape) == 2]
        if len(single) > 1 and len({(each.shape, each.dtype) for each in single}) == 1:
            return _page_stack(path, file, [each.pages[0] for each in single])
        is_picture = _is_rgb if options.as_first_release else _is_picture
        cubes = [each for each in series if len(each.shape) > 2 and not is_picture(each)]
        # A thumbnail may come first.
        main = series[0] if options.as_first_release else max(series, key=_pixels)
        if not cubes and main.dtype.kind != "f":
            plain = main.dtype.kind == "u" and main.keyframe.bitspersample in (8, 16)
            if options.as_first_release or not plain or not _is_direct(main.keyframe):
                return open_photograph(path, options)
            return _photograph(path, main, series.index(main))
        if not cubes and len(main.shape) == 2:
            return _page_stack(path, file, [main.pages[0]])
        chosen = _choose(path, cubes or [main], options.variable)
        source = _source(path, file, chosen, options)
        if _has_alpha(chosen.keyframe) and not options.as_first_release:
            source = _without_last_band(source)
        return _cube(path, file, chosen.keyframe, source, picture=_is_rgb(chosen))


def _decode(path: Path, series: int) -> np.ndarray:
    with BoundedFile(path) as stream:
        return tifffile.imread(stream, series=series)


def _pixels(series: Any) -> int:
    return series.keyframe.imagelength * series.keyframe.imagewidth


def _has_alpha(page: Any) -> bool:
    return any(page.extrasamples[-1:])


def _without_last_band(source: BlockSource) -> BlockSource:
    sizes = zip(source.axes, source.stored_shape, strict=True)
    return replace(source, stored_shape=tuple(size - (axis == "b") for axis, size in sizes))


def _is_direct(page: Any) -> bool:
    """Whether its samples come out as grey, RGB or CMYK, with no palette or other coding."""
    kind = page.photometric.name
    return kind in _COLOURS or (kind == "YCBCR" and page.compression.name == "JPEG")


def _photograph(path: Path, series: Any, number: int) -> Cube:
    page = series.keyframe
    _refuse_missing_pixels(path, page)
    axes = series.axes
    orientation = int(page.tags.valueof("Orientation", 1))
    profile = page.tags.valueof("InterColorProfile")
    colours = _COLOURS.get(page.photometric.name, 3)
    rows = page.imagelength
    columns = page.imagewidth

    def decode() -> np.ndarray:
        pixels = _decode(path, number)
        if pixels.ndim == 3:
            pixels = np.moveaxis(pixels, axes.find("S"), -1)
            pixels = pixels[..., 0] if colours == 1 else pixels[..., :colours]
        return in_srgb(upright(pixels, orientation), profile)

    size = (columns, rows) if orientation > 4 else (rows, columns)
    return photograph(path, size, series.dtype, decode)


def _is_picture(series: Any) -> bool:
    page = series.keyframe
    colours = page.samplesperpixel - _has_alpha(page)
    return _is_rgb(series) or (
        series.shape == page.shape and colours == _COLOURS.get(page.photometric.name)
    )


def _is_rgb(series: Any) -> bool:
    colour = series.keyframe.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
    return colour and len(series.shape) == 3 and series.keyframe.samplesperpixel in (3, 4)


def _choose(path: Path, cubes: list[Any], stated: str | None) -> Any:
    names = [str(number) for number in range(1, len(cubes) + 1)]
    if len(cubes) > 1 and stated not in names:
        remedy = Remedy("Say which, by its number,", "variable", "1", choices=names)
        raise SkinsegError(
            f"{path} holds {len(cubes)} cubes.", remedy, code=UNCLEAR_CUBE, subject=path
        )
    chosen = cubes[names.index(stated) if stated in names else 0]
    if len(chosen.shape) != 3:
        raise refusal(
            path,
            "not-a-cube",
            f"has the axes {chosen.axes} of sizes {chosen.shape}, where a cube has rows, "
            "columns and bands. Export one cube a file.",
        )
    return chosen


def _source(path: Path, file: Any, series: Any, options: Reading) -> BlockSource:
    axes = "".join({"Y": "r", "X": "c"}.get(axis, "b") for axis in series.axes)
    if series.axes == "QYX" or sorted(axes) != ["b", "c", "r"]:
        # A bare array that a script wrote: its pages may be rows rather than bands.
        try:
            axes = guess_axes(path, series.shape, len(options.wavelengths or ()), options.band_axis)
        except SkinsegError:
            axes = "brc"
    if series.dataoffset is not None:
        dtype = series.dtype.newbyteorder(file.byteorder)
        return RawFile(path, series.dataoffset, dtype, series.shape).source(axes)
    if axes == "brc" and len(series.pages) == series.shape[0]:
        return _pages(path, list(series.pages))
    number = file.series.index(series)
    whole = Unpacked(path, lambda _: _decode(path, number))
    return whole.whole(series.shape, axes, series.dtype)


def _page_stack(path: Path, file: Any, pages: list[Any]) -> Cube:
    return _cube(path, file, pages[0], _pages(path, pages), picture=False)


def _pages(path: Path, pages: list[Any]) -> BlockSource:
    last = pages[-1]
    if last is None or last.dataoffsets[-1] + last.databytecounts[-1] > path.stat().st_size:
        raise refusal(
            path, "truncated", "is truncated: its last band is incomplete. Copy it again."
        )
    numbers = [page.index for page in pages]
    size = pages[0].shape

    def decode(band: int) -> np.ndarray:
        with BoundedFile(path) as stream, tifffile.TiffFile(stream) as file:
            page = file.pages[numbers[band]]
            if page.shape != size:
                raise refusal(path, "not-a-cube", "has bands of several sizes. Export it again.")
            return page.asarray()

    return Unpacked(path, decode).by_band((len(pages), *size), pages[0].dtype)


def _cube(path: Path, file: Any, page: Any, source: BlockSource, picture: bool) -> Cube:
    _refuse_missing_pixels(path, page)
    bands = source.shape[0]
    gdal = _gdal_items(page)
    no_data = page.tags.valueof(_GDAL_NO_DATA)
    return Cube(
        source,
        path,
        _wavelengths(path, file, page, bands),
        gain=np.array(gdal["scale"], float) if len(gdal.get("scale", ())) == bands else 1.0,
        offset=np.array(gdal["offset"], float) if len(gdal.get("offset", ())) == bands else 0.0,
        no_data=float(no_data) if no_data else None,
        stated_scale="photograph" if picture and bands == 3 else None,
        files=(path,),
    )


def _refuse_truncated(path: Path, file: Any) -> None:
    """Refuse a file that points past its end, which would otherwise seem to have fewer pages."""
    file.filehandle.seek(file.pages.next_page_offset)
    pointer = file.filehandle.read(file.tiff.offsetsize)
    page = file.pages.first
    # ImageJ may describe many images with one page.
    images = (file.imagej_metadata or {}).get("images", 1) if page.is_contiguous else 0
    short = page.dataoffsets[0] + images * page.nbytes > file.filehandle.size
    if pointer != bytes(file.tiff.offsetsize) or short:
        raise refusal(
            path, "truncated", "is truncated: some of its pages are missing. Copy it again."
        )


def _refuse_missing_pixels(path: Path, page: Any) -> None:
    """Refuse a page that its strips cannot fill, which tifffile would pad with zeros."""
    if page.is_contiguous:
        return
    strips = page.databytecounts
    most = len(strips) * max(strips) * _BEST_RATIOS.get(page.compression, math.inf)
    if len(strips) < math.prod(page.chunked) or page.nbytes > most:
        raise refusal(path, "truncated", "holds fewer pixels than it claims. Export it again.")


def _wavelengths(path: Path, file: Any, page: Any, bands: int) -> np.ndarray | None:
    listed = page.tags.valueof(_UEF_WAVELENGTHS)
    if listed is not None and not isinstance(listed, str | bytes):
        return to_nanometres(path, listed, bands)
    gdal = _gdal_items(page)
    names = gdal.get("wavelength") or gdal.get("description", [])
    if file.ome_metadata:
        channels = ElementTree.fromstring(file.ome_metadata).findall(".//{*}Channel")[:bands]
        names = [each.get("EmissionWavelength") or each.get("Name", "") for each in channels]
    elif file.imagej_metadata:
        names = file.imagej_metadata.get("Labels", [])
    elif file.shaped_metadata and "wavelengths" in file.shaped_metadata[0]:
        return to_nanometres(path, file.shaped_metadata[0]["wavelengths"], bands)
    return in_names(path, names) if len(names) == bands else None


def _gdal_items(page: Any) -> dict[str, list[str]]:
    items: dict[str, list[str]] = {}
    for item in ElementTree.fromstring(page.tags.valueof(_GDAL_METADATA) or "<none/>"):
        if item.get("sample") is not None:
            items.setdefault(item.get("name", "").lower(), []).append(item.text or "")
    return items

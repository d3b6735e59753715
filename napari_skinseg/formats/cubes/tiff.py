"""TIFF and OME-TIFF cubes."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_skinseg.errors import AmbiguousCubeError, SkinsegError
from napari_skinseg.formats.cubes.photographs import open_photograph
from napari_skinseg.formats.cubes.sources import BlockSource, RawFile, Unpacked
from napari_skinseg.formats.cubes.variables import guess_axes
from napari_skinseg.formats.cubes.wavelengths import in_names, to_nanometres
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.imaging.cube import Cube

SUFFIXES = (".tif", ".tiff")

_UEF_WAVELENGTHS = 65000
_GDAL_METADATA, _GDAL_NO_DATA = 42112, 42113


def open_tiff(path: Path, options: Reading) -> Cube:
    with tifffile.TiffFile(path) as file:
        _refuse_cut(path, file)
        series = list(file.series)
        single = [each for each in series if len(each.shape) == 2]
        if len(single) > 1 and len({(each.shape, each.dtype) for each in single}) == 1:
            return _page_stack(path, file, [each.pages[0] for each in single])
        cubes = [each for each in series if len(each.shape) > 2 and not _is_picture(each)]
        if not cubes and series[0].dtype.kind != "f":
            return open_photograph(path)
        chosen = _choose(path, cubes or series[:1], options.variable)
        source = _source(path, file, chosen, options)
        return _cube(path, file, chosen.keyframe, source, picture=_is_picture(chosen))


def _is_picture(series: Any) -> bool:
    colour = series.keyframe.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
    return colour and len(series.shape) == 3 and series.keyframe.samplesperpixel in (3, 4)


def _choose(path: Path, cubes: list[Any], stated: str | None) -> Any:
    names = [str(number) for number in range(1, len(cubes) + 1)]
    if len(cubes) > 1 and stated not in names:
        message = f"{path} holds {len(cubes)} cubes. Say which by its number, with --variable."
        raise AmbiguousCubeError(message, names)
    chosen = cubes[names.index(stated) if stated in names else 0]
    if len(chosen.shape) != 3:
        raise SkinsegError(
            f"{path} has the axes {chosen.axes} of sizes {chosen.shape}, where a cube has rows, "
            "columns and bands. Export one cube a file."
        )
    return chosen


def _source(path: Path, file: Any, series: Any, options: Reading) -> BlockSource:
    axes = "".join({"Y": "r", "X": "c"}.get(axis, "b") for axis in series.axes)
    if series.axes == "QYX" or sorted(axes) != ["b", "c", "r"]:
        # A bare array that a script wrote: its pages may be rows rather than bands.
        try:
            axes = guess_axes(path, series.shape, len(options.wavelengths or ()), options.band_axis)
        except AmbiguousCubeError:
            axes = "brc"
    if series.dataoffset is not None:
        dtype = series.dtype.newbyteorder(file.byteorder)
        return RawFile(path, series.dataoffset, dtype, series.shape).source(axes)
    if axes == "brc" and len(series.pages) == series.shape[0]:
        return _pages(path, list(series.pages))
    number = file.series.index(series)
    whole = Unpacked(path, lambda _: tifffile.imread(path, series=number))
    return whole.whole(series.shape, axes, series.dtype)


def _page_stack(path: Path, file: Any, pages: list[Any]) -> Cube:
    return _cube(path, file, pages[0], _pages(path, pages), picture=False)


def _pages(path: Path, pages: list[Any]) -> BlockSource:
    last = pages[-1]
    if last is None or last.dataoffsets[-1] + last.databytecounts[-1] > path.stat().st_size:
        raise SkinsegError(f"{path} is truncated: its last band is incomplete. Copy it again.")
    numbers = [page.index for page in pages]
    bands = Unpacked(path, lambda band: tifffile.imread(path, key=numbers[band]))
    return bands.by_band((len(pages), *pages[0].shape), pages[0].dtype)


def _cube(path: Path, file: Any, page: Any, source: BlockSource, picture: bool) -> Cube:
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


def _refuse_cut(path: Path, file: Any) -> None:
    """A cut file just seems to have fewer pages, unless its last one points past the end."""
    file.filehandle.seek(file.pages.next_page_offset)
    pointer, page = file.filehandle.read(file.tiff.offsetsize), file.pages.first
    # ImageJ may describe many images with one page.
    images = (file.imagej_metadata or {}).get("images", 1) if page.is_contiguous else 0
    short = page.dataoffsets[0] + images * page.nbytes > file.filehandle.size
    if pointer != bytes(file.tiff.offsetsize) or short:
        raise SkinsegError(f"{path} is truncated: some of its pages are missing. Copy it again.")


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

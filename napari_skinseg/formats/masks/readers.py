"""The table of mask readers, and what each kind of file holds."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes import envi
from napari_skinseg.formats.cubes import readers as cubes
from napari_skinseg.formats.listing import remembered
from napari_skinseg.formats.masks import arrays, coco, cvat, geojson, imagej, labelme, pictures
from napari_skinseg.formats.masks.legends import legend_for
from napari_skinseg.formats.masks.shades import values_in
from napari_skinseg.formats.masks.stored import MaskFile, Size, Stored

Reader = Callable[[MaskFile, Size | None], Stored]


def _read_outlines(file: MaskFile, size: Size | None) -> Stored:
    content = _outlines_in(file.path)
    if isinstance(content, coco.CocoFile | cvat.CvatFile):
        if file.part is None and len(content.images) != 1:
            raise SkinsegError(f"{file} outlines many images. Add it to a study, with --masks.")
        return content.read(file.part or next(iter(content.images)))
    if labelme.is_labelme(content):
        return labelme.read_labelme(file.path, content, size)
    if content is None:
        raise SkinsegError(f"{file} holds no GeoJSON, labelme, COCO or CVAT outlines.")
    return geojson.read_geojson(file.path, content, size)


# Formats that hold nothing but masks, by ending.
MASK_FORMATS: dict[str, Reader] = {
    ".geojson": _read_outlines,
    ".json": _read_outlines,
    ".xml": _read_outlines,
    ".roi": imagej.read_rois,
    ".zip": imagej.read_rois,
    ".nrrd": arrays.read_nrrd,
    ".nii": arrays.read_nifti,
    ".nii.gz": arrays.read_nifti,
}
# Formats that hold cubes and photographs too.
SHARED_FORMATS: dict[cubes.Reader | None, Reader] = {
    cubes.ENVI: arrays.read_envi,
    cubes.ARRAYS: arrays.read_container,
    cubes.TIFF: pictures.read_tiff,
    cubes.PICTURE: pictures.read_picture,
}


def ending_of(path: Path) -> str:
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def read_stored(file: MaskFile, size: Size | None, image: Path | None = None) -> Stored:
    path = file.path
    path.stat()
    reader = MASK_FORMATS.get(ending_of(path)) or SHARED_FORMATS.get(cubes.reader_of(path))
    if reader is None:
        if path.suffix.lower() in envi.DATA_SUFFIXES:
            raise SkinsegError(
                f"The ENVI header of {path} is missing. Put its .hdr file beside it."
            )
        raise SkinsegError(f"{path} is not a kind of mask that can be read. Save it as a PNG.")
    stored = reader(file, size)
    if stored.notes or stored.drawn:
        return stored
    legend = legend_for(path.absolute().parent)
    # Plain black-and-white masks may lie beside the class maps that a legend describes.
    if legend and 255 not in legend and values_in(stored.pixels) == [0, 255]:
        return stored
    return replace(stored, names={**legend, **stored.names})


def masks_in(path: Path) -> list[MaskFile]:
    """The masks, if any, in a file with one of the endings in `MASK_FORMATS`."""
    reader = MASK_FORMATS[ending_of(path)]
    if reader is _read_outlines:
        content = _outlines_in(path)
        if isinstance(content, coco.CocoFile | cvat.CvatFile):
            return [MaskFile(path, image) for image in content.images]
        return [] if content is None else [MaskFile(path)]
    return [] if ending_of(path) == ".zip" and not imagej.holds_rois(path) else [MaskFile(path)]


def _outlines_in(path: Path) -> Any:
    """Parse a file of outlines. One of many images is cached, since each image needs it."""
    cached = _cache_slot(path)
    if cached:
        return cached[0]
    content = _parse(path)
    if isinstance(content, coco.CocoFile | cvat.CvatFile):
        cached.append(content)
    return content


@remembered
def _cache_slot(path: Path) -> list[coco.CocoFile | cvat.CvatFile]:
    return []


def _parse(path: Path) -> Any:
    if path.suffix.lower() == ".xml":
        return cvat.CvatFile(path) if cvat.is_cvat(path) else None
    content = json.loads(path.read_bytes())
    if coco.is_coco(content):
        return coco.CocoFile(path, content)
    is_empty = content == [] and path.suffix.lower() == ".geojson"
    if is_empty or geojson.is_geojson(content) or labelme.is_labelme(content):
        return content
    return None

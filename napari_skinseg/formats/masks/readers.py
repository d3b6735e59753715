"""The table of mask readers, and what each kind of file holds."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari_skinseg.formats.cubes import envi
from napari_skinseg.formats.cubes import readers as cubes
from napari_skinseg.formats.listing import remembered
from napari_skinseg.formats.masks import (
    arrays,
    coco,
    cvat,
    geojson,
    imagej,
    labelme,
    pictures,
    volumes,
)
from napari_skinseg.formats.masks.legends import legend_for
from napari_skinseg.formats.masks.shades import values_in
from napari_skinseg.formats.masks.shapes import MaskDrawing, draw
from napari_skinseg.formats.masks.stored import MaskFile, Size, Stored
from napari_skinseg.formats.masks.turning import read_upright

MaskReader = Callable[[MaskFile, Size | None], Stored | MaskDrawing]
# How to read each drawing in a file, by its image's name. A file for one image gives no name.
_Drawings = Mapping[Any, Callable[[], MaskDrawing]]


def _read_outlines(file: MaskFile, size: Size | None) -> MaskDrawing:
    drawings = _drawings_in(file.path)
    if not drawings:
        raise file.refusal("not-a-mask", "holds no GeoJSON, labelme, COCO or CVAT outlines.")
    if file.part is None and len(drawings) > 1:
        raise file.refusal("many-masks", "outlines many images. Add it to a study with them.")
    return drawings[next(iter(drawings)) if file.part is None else file.part]()


# Formats that hold nothing but masks, by ending.
MASK_FORMATS: dict[str, MaskReader] = {
    ".geojson": _read_outlines,
    ".json": _read_outlines,
    ".xml": _read_outlines,
    ".roi": imagej.read_roi,
    ".zip": imagej.read_roi_set,
    ".nrrd": volumes.read_nrrd,
    ".nii": volumes.read_nifti,
    ".nii.gz": volumes.read_nifti,
}
# Formats that hold cubes and photographs too.
SHARED_FORMATS: dict[cubes.Reader | None, MaskReader] = {
    cubes.ENVI: arrays.read_envi,
    cubes.ARRAYS: arrays.read_container,
    cubes.TIFF: pictures.read_tiff,
    cubes.PICTURE: pictures.read_picture,
}


def ending_of(path: Path) -> str:
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def read_stored(file: MaskFile, size: Size | None, image: Path | None = None) -> Stored:
    """`size` and `image` are those of the mask's picture, if that is known."""
    path = file.path
    path.stat()
    if size and image:
        stored = read_upright(partial(_read, file), size, image)
    else:
        stored = _read(file, size)
    if stored.notes or stored.drawn:
        return stored
    legend = legend_for(path.absolute().parent)
    # Plain black-and-white masks may lie beside the class maps that a legend describes.
    if legend and 255 not in legend and values_in(stored.pixels) == [0, 255]:
        return stored
    return replace(stored, names={**legend, **stored.names})


def _read(file: MaskFile, size: Size | None) -> Stored:
    path = file.path
    reader = MASK_FORMATS.get(ending_of(path)) or SHARED_FORMATS.get(cubes.reader_of(path))
    if reader is None and path.suffix.lower() in envi.DATA_SUFFIXES:
        raise file.refusal("no-header", "is missing its ENVI header. Put its .hdr file beside it.")
    if reader is None:
        raise file.refusal("not-a-mask", "is no kind of mask that can be read. Save it as a PNG.")
    content = reader(file, size)
    return draw(file, content, size) if isinstance(content, MaskDrawing) else content


def masks_in(path: Path) -> list[MaskFile]:
    """The masks, if any, in a file with one of the endings in `MASK_FORMATS`."""
    if MASK_FORMATS[ending_of(path)] is _read_outlines:
        return [MaskFile(path, image) for image in _drawings_in(path)]
    return [] if ending_of(path) == ".zip" and not imagej.holds_rois(path) else [MaskFile(path)]


def _drawings_in(path: Path) -> _Drawings:
    """Only a file that names its images is kept, since each of them needs it."""
    kept = _kept_drawings(path)
    drawings = kept or _parse(path)
    if not kept and None not in drawings:
        kept.update(drawings)
    return drawings


@remembered
def _kept_drawings(path: Path) -> dict[str, Callable[[], MaskDrawing]]:
    return {}


def _parse(path: Path) -> _Drawings:
    if path.suffix.lower() == ".xml":
        return cvat.drawings_in(path) if cvat.is_cvat(path) else {}
    content = json.loads(path.read_bytes())
    if coco.is_coco(content):
        return coco.drawings_in(content)
    if labelme.is_labelme(content):
        return {None: partial(labelme.drawing_in, content)}
    if geojson.is_geojson(content) or (content == [] and path.suffix.lower() == ".geojson"):
        return {None: partial(geojson.drawing_in, content)}
    return {}

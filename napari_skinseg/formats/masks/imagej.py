"""ImageJ's ROIs: one in a .roi file, or the ROI Manager's set in a .zip."""

import re
import zipfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from napari_skinseg.formats.masks.polygons import box, ellipse, enclosed, outlines, rings_of
from napari_skinseg.formats.masks.stored import Layers, MaskFile, Size, Stored
from napari_skinseg.imaging.classes import class_colour
from napari_skinseg.storage import atomically

# A ROI that nobody named is called after its file, or has a number or a UUID.
_SERIAL = re.compile(r"^[0-9a-f-]{36}$|(-\d+)+$")
_MOVE_TO = 0
_LINE_TO = 1
_CLOSE = 4


def holds_rois(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return all(name.lower().endswith(".roi") for name in archive.namelist())


def read_rois(file: MaskFile, size: Size | None) -> Stored:
    layers = Layers(file.path, size)
    found = ImagejRoi.fromfile(file.path)
    for roi in found if isinstance(found, list) else [found]:
        if rings := _rings(roi):
            name = "" if roi.name == file.path.stem else _SERIAL.sub("", roi.name)
            layers.add(name, enclosed(layers, rings))
        else:
            layers.pass_over(roi.roitype.name)
    return layers.stored()


def write_rois(path: Path, labels: np.ndarray, classes: Mapping[int, str]) -> list[Path]:
    counts = Counter[int]()
    with atomically(path, durable=False) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for value, polygon in outlines(labels, classes):
            counts[value] += 1
            roi = _roi(rings_of(polygon))
            roi.name = f"{classes[value]}-{counts[value]}"
            roi.stroke_color = bytes.fromhex("ff" + class_colour(value)[1:])
            member = re.sub(r"[^\w -]", "_", roi.name) + ".roi"
            archive.writestr(zipfile.ZipInfo(member), roi.tobytes())
    return [path]


def _rings(roi: Any) -> list[np.ndarray]:
    edges = (roi.left, roi.top, roi.right, roi.bottom)
    if roi.composite or roi.roitype in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED):
        return list(roi.coordinates(multi=True))
    if roi.subpixelrect:
        edges = (roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd)
    if roi.roitype == ROI_TYPE.OVAL:
        return [ellipse(*edges)]
    return [box(*edges)] if roi.roitype == ROI_TYPE.RECT and not roi.subtype else []


def _roi(rings: list[np.ndarray]) -> Any:
    """A polygon, or for a region with holes what ImageJ calls a composite."""
    roi = ImagejRoi()
    roi.left, roi.top = rings[0].min(0).astype(int).tolist()
    roi.right, roi.bottom = rings[0].max(0).astype(int).tolist()
    if len(rings) == 1:
        roi.roitype = ROI_TYPE.POLYGON
        roi.n_coordinates = len(rings[0])
        roi.integer_coordinates = (rings[0] - [roi.left, roi.top]).astype(np.int32)
        return roi
    steps = []
    for first, *others in rings:
        steps += [_MOVE_TO, *first]
        steps += [number for point in others for number in (_LINE_TO, *point)]
        steps.append(_CLOSE)
    roi.roitype = ROI_TYPE.RECT
    roi.multi_coordinates = np.array(steps, np.float32)
    roi.shape_roi_size = len(steps)
    return roi

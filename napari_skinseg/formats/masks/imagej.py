"""ImageJ's ROIs: one in a .roi file, or the ROI Manager's set in a .zip."""

import re
import zipfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from napari_skinseg.formats.masks.polygons import outlines, rings_of
from napari_skinseg.formats.masks.shapes import (
    MaskDrawing,
    MaskShape,
    as_name,
    box,
    ellipse,
    polygon,
)
from napari_skinseg.formats.masks.stored import NOTES_KEY, MaskFile, Size
from napari_skinseg.imaging.classes import class_colour
from napari_skinseg.storage import atomically

# A ROI that nobody named is called after its file, or has numbers or a UUID. Namesakes are counted.
_SERIAL = re.compile(r"^[0-9a-f-]{36}$|^[\d-]+$|-\d+$")
_OUR_COMMENT = re.compile(rf"{NOTES_KEY} (\d+) (\d+)".encode())
_MAX_BYTES = 16 << 20
# The steps of a composite's path. Those between these are a quadratic and a cubic curve.
_MOVE_TO = 0
_LINE_TO = 1
_CLOSE = 4
_ALONG_A_CURVE = np.linspace(0, 1, 33)[1:, None]


def holds_rois(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return all(member.filename.lower().endswith(".roi") for member in _members(archive))


def read_roi(file: MaskFile, size: Size | None) -> MaskDrawing:
    _check_length(file, file.path.stat().st_size)
    return MaskDrawing([_shape(file, file.path.read_bytes())], follows_exif=False)


def read_roi_set(file: MaskFile, size: Size | None) -> MaskDrawing:
    with zipfile.ZipFile(file.path) as archive:
        members = _members(archive)
        _check_length(file, sum(member.file_size for member in members))
        ours = _OUR_COMMENT.fullmatch(archive.comment)
        shapes = []
        for member in members:
            with archive.open(member) as stream:
                shapes.append(_shape(file, stream.read(member.file_size), bool(ours)))
        if ours:
            return MaskDrawing(shapes, (int(ours[1]), int(ours[2])), is_ours=True)
        return MaskDrawing(shapes, follows_exif=False)


def write_rois(
    path: Path, labels: np.ndarray, classes: Mapping[int, str], parts: np.ndarray | None = None
) -> list[Path]:
    counts = Counter[str]()
    with atomically(path, durable=False) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.comment = "{} {} {}".format(NOTES_KEY, *labels.shape).encode()
        for value, outline in outlines(labels, classes, parts):
            stem = re.sub(r"[^\w -]", "_", classes[value])
            counts[stem] += 1
            roi = _roi(rings_of(outline))
            roi.name = f"{classes[value]}-{counts[stem]}"
            roi.stroke_color = bytes.fromhex("ff" + class_colour(value)[1:])
            archive.writestr(zipfile.ZipInfo(f"{stem}-{counts[stem]}.roi"), roi.tobytes())
    return [path]


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The files in it, without the hidden ones that a Mac adds."""
    files = [member for member in archive.infolist() if not member.is_dir()]
    return [each for each in files if not PurePosixPath(each.filename).name.startswith(".")]


def _check_length(file: MaskFile, length: int) -> None:
    if length > _MAX_BYTES:
        cause = f"is too large: the limit for ROIs is {_MAX_BYTES >> 20} MB. Save it as a PNG."
        raise file.refusal("too-large", cause)


def _shape(file: MaskFile, stored: bytes, is_ours: bool = False) -> MaskShape:
    roi = ImagejRoi.frombytes(stored)
    name = as_name(roi.name)
    if is_ours:
        name = name.rpartition("-")[0]
    else:
        name = "" if name == file.path.stem else _SERIAL.sub("", name)
    rings = _rings(roi)
    return polygon(name, rings) if rings else MaskShape(name, roi.roitype.name)


def _rings(roi: Any) -> list[np.ndarray]:
    if roi.composite:
        return _path_rings(roi.multi_coordinates.astype(float))
    if roi.roitype in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED):
        points = roi.coordinates().astype(float)
        is_smooth = roi.options & ROI_OPTIONS.SPLINE_FIT and len(points) > 2
        return [_spline(points) if is_smooth else points]
    edges = (roi.left, roi.top, roi.right, roi.bottom)
    if roi.subpixelrect:
        edges = (roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd)
    if roi.roitype == ROI_TYPE.OVAL:
        return [ellipse(*edges)]
    if roi.roitype == ROI_TYPE.RECT and not roi.subtype:
        return [_rounded(box(*edges), roi.rounded_rect_arc_size)]
    return []


def _rounded(corners: np.ndarray, diameter: int) -> np.ndarray:
    """A rectangle with a quarter of an ellipse at each corner."""
    if diameter <= 0:
        return corners
    sides = np.ptp(corners, axis=0)
    radii = np.minimum(diameter, sides) / 2
    circle = ellipse(-1, -1, 1, 1)
    return corners.mean(0) + circle * radii + np.copysign(sides / 2 - radii, circle)


def _spline(nodes: np.ndarray) -> np.ndarray:
    """ImageJ's closed spline, whose parameter grows by the square root of each side's length."""
    from scipy.interpolate import CubicSpline  # Slow to import, and few outlines are splines.

    closed = np.concatenate([nodes, nodes[:1]])
    steps = np.sqrt(np.hypot(*np.diff(closed, axis=0).T)).clip(0.001)
    knots = np.concatenate([[0], np.cumsum(steps)])
    spline = CubicSpline(knots, closed, bc_type="periodic")
    return spline(np.linspace(0, knots[-1], max(2000, 2 * len(nodes)), endpoint=False))


def _path_rings(path: np.ndarray) -> list[np.ndarray]:
    """The rings of a Java path, in which each step is its code and then its points."""
    rings: list[list[np.ndarray]] = []
    at = 0
    while at < len(path):
        step = path[at]
        if step not in range(_CLOSE + 1):
            raise ValueError(f"its path has the unknown step {step:g}")
        count = 0 if step == _CLOSE else max(1, int(step))
        points = path[at + 1 : at + 1 + 2 * count].reshape(count, 2)
        at += 1 + 2 * count
        if step == _MOVE_TO:
            rings.append([points])
        elif count:
            rings[-1].append(points if step == _LINE_TO else _curve(rings[-1][-1][-1], points))
    return [np.concatenate(ring) for ring in rings]


def _curve(start: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """Points along a Bézier curve, by De Casteljau's construction."""
    points = np.array([start, *controls])[:, None]
    while len(points) > 1:
        points = points[:-1] + _ALONG_A_CURVE * np.diff(points, axis=0)
    return points[0]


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

"""Masks saved as medical volumes of one slice: NRRD, with 3D Slicer's segments, and NIfTI."""

import bz2
import gzip
import io
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import nrrd
import numpy as np

from napari_skinseg.formats.masks.shapes import (
    MAX_CLASSES,
    Coverage,
    MaskDrawing,
    MaskShape,
    size_needed,
)
from napari_skinseg.formats.masks.stored import MaskFile, Size, Stored, check_fit, plane_of

_UNPACKERS: dict[str, Any] = {
    "gzip": gzip.open,
    "gz": gzip.open,
    "bzip2": bz2.open,
    "bz2": bz2.open,
}
_DATA_ELSEWHERE = ("datafile", "lineskip", "byteskip")
_WIDEST_VALUE = 8
# Slicer's record of the picture: a matrix of 16 numbers, and each axis's first and last pixel.
_REFERENCE = re.compile(r"Reference image geometry\|(?:[^;|]*;){16}0;(\d+);0;(\d+);")


@dataclass(frozen=True)
class _Grid:
    """Where a slice's two axes lie. `steps` has the vector from one voxel to the next along each.

    `space` names the ways in which x and y grow: "lp" for left and posterior, which in a picture
    are right and down, or "ra" for their opposites.
    """

    steps: np.ndarray
    origin: np.ndarray
    space: str


@dataclass(frozen=True)
class _Placement:
    """How a slice becomes (row, column) pixels. `flips` are among the stored axes."""

    x_first: bool = True
    flips: tuple[int, ...] = ()
    doubt: str | None = None

    def size(self, sides: Size) -> Size:
        return (sides[1], sides[0]) if self.x_first else sides

    def apply(self, plane: np.ndarray) -> np.ndarray:
        plane = np.flip(plane, self.flips)
        return np.ascontiguousarray(plane.T if self.x_first else plane)


def read_nifti(file: MaskFile, size: Size | None) -> Stored:
    import nibabel  # Slow to import, and few masks are NIfTI.

    volume: Any = nibabel.load(file.path, mmap=False)
    sides = plane_of(file, volume.shape)
    grid = None
    if volume.header["qform_code"] or volume.header["sform_code"]:
        steps = volume.affine[:3, _long_axes(volume.shape)].T
        grid = _Grid(steps, volume.affine[:3, 3], "ra")
    placement = _placement(file, sides, grid, size)
    return Stored(placement.apply(np.asarray(volume.dataobj).reshape(sides)), doubt=placement.doubt)


def read_nrrd(file: MaskFile, size: Size | None) -> Stored | MaskDrawing:
    with file.path.open("rb") as stream:
        header = nrrd.read_header(stream)
        shape = tuple(header["sizes"].tolist())
        if any(re.match(r"Segment\d+_", key) for key in header):
            return _read_segments(file, stream, header, size)
        sides = plane_of(file, shape)
        placement = _placement(file, sides, _nrrd_grid(header, _long_axes(shape)), size)
        pixels = _nrrd_data(stream, header).reshape(sides)
    return Stored(placement.apply(pixels), doubt=placement.doubt)


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    return [axis for axis, side in enumerate(shape) if side > 1 or len(shape) == 2]


def _placement(file: MaskFile, sides: Size, grid: _Grid | None, size: Size | None) -> _Placement:
    """Place a slice, and refuse it if it then does not fit its picture."""
    placement = _by_grid(sides, grid) if grid else _Placement()
    # A script may save an array with its rows first, under a header that says nothing.
    if placement == _Placement() and sides == size != placement.size(sides):
        placement = _Placement(x_first=False)
    check_fit(file, placement.size(sides), size)
    return placement


def _by_grid(sides: Size, grid: _Grid) -> _Placement:
    """Turn a slice as its header says.

    Medical tools have a picture's axes grow to the left and posterior, and scripts have them grow
    with x and y whatever those mean. Both put its first pixel at zero, which tells them apart.
    """
    along = np.abs(grid.steps).argmax(1)
    steps = grid.steps[[0, 1], along]
    doubt = "may lie another way round than the header suggests"
    if sorted(along) != [0, 1] or np.any(np.abs(steps) < 0.99 * np.abs(grid.steps).sum(1)):
        return _Placement(doubt=doubt)
    backwards = steps * [1 if grid.space[axis] in "lp" else -1 for axis in along] < 0
    first = grid.origin[along]
    last = first + steps * (np.array(sides) - 1)
    for flips in (backwards, steps < 0):
        if np.all(np.abs(np.where(flips, last, first)) <= np.abs(steps)):
            return _Placement(along[0] == 0, tuple(np.flatnonzero(flips)))
    flips = tuple(np.flatnonzero(backwards))
    return _Placement(along[0] == 0, flips, doubt if flips else None)


def _nrrd_grid(header: Mapping[str, Any], axes: list[int]) -> _Grid | None:
    if "space directions" not in header:
        return None
    steps = np.array([header["space directions"][axis] for axis in axes], float)
    origin = np.asarray(header.get("space origin", np.zeros(steps.shape[1])), float)
    space = header.get("space", "").lower()
    initials = "".join(word[:1] for word in space.split("-")) if "-" in space else space
    return _Grid(steps, origin, initials[:2] if initials[:2] in ("ra", "la") else "lp")


def _nrrd_data(stream: IO[bytes], header: dict[str, Any]) -> np.ndarray:
    """The array. pynrrd would unpack all that the file holds, whatever its header declares."""
    if any(key.replace(" ", "") in _DATA_ELSEWHERE and value for key, value in header.items()):
        raise ValueError("its data does not follow its header")
    if header["encoding"] not in _UNPACKERS:
        return nrrd.read_data(header, stream)
    with _UNPACKERS[header["encoding"]](stream) as unpacked:
        data = io.BytesIO(unpacked.read(math.prod(header["sizes"].tolist()) * _WIDEST_VALUE + 1))
    array = nrrd.read_data(header | {"encoding": "raw"}, data)
    if data.read(1):
        raise ValueError("it holds more data than its header describes")
    return array


def _read_segments(
    file: MaskFile, stream: IO[bytes], header: dict[str, Any], size: Size | None
) -> MaskDrawing:
    """3D Slicer puts segments that overlap in layers, along a first axis, and may crop them."""
    shape = tuple(header["sizes"].tolist())
    layered = len(shape) == 4 or header.get("kinds", [""])[0] == "list"
    layers = shape[0] if layered else 1
    sides = plane_of(file, shape[layered:][:2] if shape[layered + 2 :] == (1,) else shape[layered:])
    grid = _nrrd_grid(header, [axis + layered for axis in (0, 1)])
    offset, whole, doubt = _uncropped(file, header, sides, size)
    if grid:
        grid = replace(grid, origin=grid.origin - offset @ grid.steps)
    placement = _placement(file, whole, grid, size)
    if layers > MAX_CLASSES:
        raise file.refusal("too-large", f"has too many layers: the limit is {MAX_CLASSES}.")
    planes = _nrrd_data(stream, header).reshape(layers, *sides)

    def fill(layer: int, value: str | None, _: Size) -> Coverage:
        inside = planes[layer] != 0 if value is None else planes[layer] == int(value)
        padded = np.zeros((whole[0] + 2, whole[1] + 2), bool)
        Coverage(inside, *offset + 1).paint(padded, True)
        return Coverage(placement.apply(padded[1:-1, 1:-1]))

    shapes = []
    for number in {int(match[1]) for key in header if (match := re.match(r"Segment(\d+)_", key))}:
        # In older files, each segment has a layer to itself, and no value.
        layer = int(header.get(f"Segment{number}_Layer", number if layered else 0))
        value = header.get(f"Segment{number}_LabelValue", None if layered else number + 1)
        name = header.get(f"Segment{number}_Name", "")
        shapes.append(MaskShape(name, "segment", partial(fill, layer, value)))
    return MaskDrawing(shapes, placement.size(whole), doubt or placement.doubt)


def _uncropped(
    file: MaskFile, header: Mapping[str, Any], sides: Size, size: Size | None
) -> tuple[np.ndarray, Size, str | None]:
    """Where the segments start in their picture, that picture's sides, x first, and any doubt."""
    stated = header.get("Segmentation_ReferenceImageExtentOffset")
    if stated is None:
        return np.zeros(2, int), sides, None
    offset = np.array(stated.split()[:2], int)
    doubt = None
    if reference := _REFERENCE.search(header.get("Segmentation_ConversionParameters", "")):
        whole = int(reference[1]) + 1, int(reference[2]) + 1
    elif not offset.any() and size in (None, sides):
        whole = sides
    elif size is None:
        raise size_needed(file)
    else:
        whole = size[1], size[0]
        if not offset.any() and whole != sides:
            doubt = "may have been drawn on a smaller picture"
    # Slicer may leave a margin of one voxel around the picture.
    if offset.min() < -1 or np.any(offset + sides > np.add(whole, 1)):
        check_fit(file, (offset[1] + sides[1], offset[0] + sides[0]), (whole[1], whole[0]))
        raise ValueError("its segments lie outside their picture")
    return offset, whole, doubt

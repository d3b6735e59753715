"""The one way from shapes to pixels.

Every format of outlines or layers gives a `MaskDrawing`, and `draw` makes a mask of it. Points are
(x, y), and (0, 0) is the top left pixel's corner.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.formats.masks.naming import is_generic, label_named
from napari_skinseg.formats.masks.stored import MaskFile, Size, Stored, check_fit
from napari_skinseg.formats.text import abbreviate_list
from napari_skinseg.imaging.classes import LESION, NAMES

MAX_CLASSES = 255
MAX_SHAPES = 20_000
# These bound the time that drawing takes, and the memory for one outline.
_MAX_DRAWN_PIXELS = 2_000_000_000
_MAX_CROSSINGS = 4_000_000


class Coverage(NamedTuple):
    """The pixels that a shape covers, in a window of the picture."""

    inside: np.ndarray
    top: int = 0
    left: int = 0

    def paint(self, pixels: np.ndarray, value: int) -> None:
        rows, columns = self.inside.shape
        pixels[self.top : self.top + rows, self.left : self.left + columns][self.inside] = value


class MaskShape(NamedTuple):
    """`fill` is given the picture's size, and raises `ValueError` if the shape does not suit it.

    A point, a line or a bounding box has no `fill`. A higher `level` lies on top.
    """

    class_name: str
    kind: str
    fill: Callable[[Size], Coverage] | None = None
    level: int = 0


@dataclass(frozen=True)
class MaskDrawing:
    """The shapes on one picture, and the size of that picture if the file declares it.

    If `is_ours`, the product wrote it, so that having no shape means having no lesion.
    """

    shapes: Sequence[MaskShape]
    size: Size | None = None
    doubt: str | None = None
    is_ours: bool = False
    follows_exif: bool | None = None

    @classmethod
    def joined(cls, shapes: Sequence[MaskShape], sizes: Sequence[Size | None]) -> MaskDrawing:
        """The shapes of all of a file's entries for one picture, each of which gave a size."""
        if len(set(sizes)) > 1:
            raise ValueError("it lists a picture twice, with different sizes")
        doubt = "may join two pictures that are listed under one name" if sizes[1:] else None
        return cls(shapes, sizes[0], doubt)


def draw(file: MaskFile, drawing: MaskDrawing, picture: Size | None) -> Stored:
    """Draw the shapes by level. Within one, a smaller lies on top, as a lesion does on skin."""
    size = drawing.size or picture
    if size is None:
        raise size_needed(file)
    check_fit(file, size, picture)
    shapes = drawing.shapes
    areas = _areas(file, shapes, size)
    unfilled = [shape for shape, area in zip(shapes, areas, strict=True) if not area]
    unread = abbreviate_list(
        dict.fromkeys(f"{shape.class_name} {shape.kind.lower()}".strip() for shape in unfilled)
    )
    if shapes and not any(areas):
        raise file.refusal(
            "no-outline",
            f"holds no outline of an area of its picture, only this: {unread}. Draw a polygon, or"
            " export it in pixels.",
        )
    names = dict.fromkeys(shape.class_name for shape in shapes if shape.fill)
    values = {name: value for value, name in enumerate(names, 1)}
    pixels = np.zeros(size, np.uint8)
    for at in sorted(np.flatnonzero(areas), key=lambda at: (shapes[at].level, -areas[at])):
        _coverage(file, shapes[at], size).paint(pixels, values[shapes[at].class_name])
    remark = f"these shapes in its mask enclose no area, and were not read: {unread}"
    return Stored(
        pixels,
        {value: name for name, value in values.items()},
        drawn=True,
        is_ours=drawing.is_ours,
        remarks=(remark,) if unfilled else (),
        doubt=drawing.doubt or _doubt(drawing, values, pixels, areas),
        follows_exif=drawing.is_ours or drawing.follows_exif,
    )


def size_needed(file: MaskFile) -> SkinsegError:
    return SkinsegError(
        f"{file} does not say how large its picture is.",
        Remedy("Add it to a study with its image, or give the rows and columns", "size"),
        code="no-size",
        subject=file.path,
    )


def _areas(file: MaskFile, shapes: Sequence[MaskShape], size: Size) -> list[int]:
    """Each shape's pixels are only counted here, since keeping them all could fill the memory."""
    too_many = file.refusal(
        "too-large",
        f"has too many outlines for one picture: the limits are {MAX_SHAPES:,} outlines,"
        f" {MAX_CLASSES} classes and {_MAX_DRAWN_PIXELS:,} pixels in all. Save it as a PNG.",
    )
    if len(shapes) > MAX_SHAPES or len({shape.class_name for shape in shapes}) > MAX_CLASSES:
        raise too_many
    areas = []
    drawn_pixels = 0
    for shape in shapes:
        inside = _coverage(file, shape, size).inside
        areas.append(int(np.count_nonzero(inside)))
        drawn_pixels += inside.size
        if drawn_pixels > _MAX_DRAWN_PIXELS:
            raise too_many
    return areas


def _coverage(file: MaskFile, shape: MaskShape, size: Size) -> Coverage:
    try:
        return shape.fill(size) if shape.fill else Coverage(np.zeros((0, 0), bool))
    except ValueError as fault:
        raise file.refusal(
            "bad-outline",
            f"has an outline that cannot be drawn on its picture of {size[0]} × {size[1]} pixels:"
            f" {fault}. Export it again, in pixels and at the size of its image.",
        ) from fault


def _doubt(
    drawing: MaskDrawing, values: dict[str, int], pixels: np.ndarray, areas: list[int]
) -> str | None:
    """No lesion, or nothing but lesion, is believed only if the file was meant to say so."""
    if drawing.is_ours:
        return None
    if not drawing.shapes:
        return "may not have been outlined yet"
    whole = (each for each, area in zip(drawing.shapes, areas, strict=True) if area == pixels.size)
    if any(is_generic(shape.class_name) for shape in whole):
        return "may take a frame around the picture for a lesion"
    names = {shape.class_name for shape in drawing.shapes}
    lesions = [name for name in names if label_named(name, NAMES) in (LESION, None)]
    if lesions and not any(values[name] in pixels for name in lesions if name in values):
        return "may have lost a lesion whose outline is empty or hidden"
    return None


def as_name(stated: object) -> str:
    """A name from a file as printable text. Scripts also write numbers and null for names."""
    text = "" if stated is None else str(stated)
    return text.replace("\0", "").encode(errors="replace").decode()


def declared_size(rows: Any, columns: Any) -> Size | None:
    """None where a tool has left the size out, or has written 0 for it."""
    size = int(float(rows or 0)), int(float(columns or 0))
    return size if any(size) else None


def polygon(class_name: str, rings: Iterable[Any], level: int = 0) -> MaskShape:
    return MaskShape(class_name, "polygon", partial(enclosed, list(rings)), level)


def enclosed(rings: Sequence[Any], size: Size) -> Coverage:
    """The pixels whose centres lie inside an odd number of the rings."""
    rings = [checked_points(ring, size) for ring in rings if len(ring)]
    if not rings:
        return Coverage(np.zeros((0, 0), bool))
    x, y = np.concatenate(rings).T
    next_x, next_y = np.concatenate([np.roll(ring, -1, 0) for ring in rings]).T
    # Each edge crosses the middle of some rows; everything right of a crossing changes sides.
    first, last = _next_centre(np.sort([y, next_y], 0), 0, size[0])
    spans = last - first
    if spans.sum() > _MAX_CROSSINGS:
        raise ValueError("it winds up and down too many times")
    edge = np.repeat(np.arange(len(x)), spans)
    row = first[edge] + np.arange(len(edge)) - (np.cumsum(spans) - spans)[edge]
    at = x[edge] + (row + 0.5 - y[edge]) * (next_x - x)[edge] / (next_y - y)[edge]
    top = first.min()
    left, right = _next_centre(np.array([x.min(), x.max()]), 0, size[1])
    crossings = np.zeros((last.max() - top, right - left + 1), bool)
    np.logical_xor.at(crossings, (row - top, _next_centre(at, left, right) - left), True)
    return Coverage(np.logical_xor.accumulate(crossings, 1)[:, :-1], top, left)


def _next_centre(coordinates: np.ndarray, lowest: int, highest: int) -> np.ndarray:
    """The first pixel whose centre is at or past each coordinate."""
    return np.ceil(coordinates - 0.5).clip(lowest, highest).astype(int)


def checked_points(points: Any, size: Size) -> np.ndarray:
    """The points as an array. They may stray past the picture's edge, but not far."""
    points = np.asarray(points, float)
    if points.ndim != 2 or points.shape[1] < 2:
        raise ValueError("its points are not pairs of x and y")
    points = points[:, :2]
    extent = np.array(size[::-1])
    if not np.all(np.abs(points - extent / 2) <= 0.75 * extent):
        raise ValueError("it lies far outside")
    if np.abs(points).max() < 2 and np.any(points % 1):
        raise ValueError("its coordinates run from 0 to 1")
    return points


def from_runs(runs: Sequence[int], rows: int, columns: int) -> Coverage:
    """Decode the lengths of runs along the rows, which alternate from outside to inside."""
    if min(runs, default=-1) < 0 or sum(runs) != rows * columns:
        raise ValueError(f"its run lengths do not add up to its {rows * columns:,} pixels")
    # The empty rows above and below it are left out.
    lengths = np.array(runs)
    top, lengths[0] = divmod(runs[0], columns)
    if len(runs) % 2:
        lengths[-1] %= columns
    return Coverage(np.repeat(np.arange(len(runs)) % 2 == 1, lengths).reshape(-1, columns), top)


def box(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def ellipse(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    across = (left + right + (right - left) * np.cos(angles)) / 2
    down = (top + bottom + (bottom - top) * np.sin(angles)) / 2
    return np.column_stack([across, down])

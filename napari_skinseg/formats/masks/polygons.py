"""Between pixels and polygons. Points are (x, y), and (0, 0) is the top left pixel's corner."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import shapely

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.masks.stored import Layers
from napari_skinseg.imaging.classes import outlined_values


def outlines(labels: np.ndarray, classes: Mapping[int, str]) -> Iterator[tuple[int, Any]]:
    """Each lesion, and each region of an added class, as its label value and a shapely polygon.

    The polygon follows the pixels' edges, so that it encloses exactly those pixels.
    """
    for value in outlined_values(classes):
        steps = np.diff((labels == value).astype(np.int8), prepend=np.int8(0), append=np.int8(0))
        rows, starts = np.nonzero(steps == 1)
        runs = shapely.box(starts, rows, np.nonzero(steps == -1)[1], rows + 1)
        for polygon in shapely.get_parts(shapely.union_all(runs)):
            yield value, polygon.simplify(0)


def rings_of(polygon: Any) -> list[np.ndarray]:
    """A polygon's border and then its holes, each without the closing point."""
    return [np.array(ring.coords[:-1]) for ring in shapely.get_rings(polygon)]


def enclosed(layers: Layers, rings: Iterable[Any]) -> np.ndarray:
    """The pixels whose centres lie inside an odd number of the rings."""
    rows, columns = layers.size
    crossings = np.zeros((rows, columns + 1), np.uint8)
    for ring in rings:
        x, y = checked_points(layers, ring).T
        next_x = np.roll(x, -1)
        next_y = np.roll(y, -1)
        # Each edge crosses the middle of some rows; everything right of a crossing changes sides.
        first, last = np.ceil(np.sort([y, next_y], 0) - 0.5).clip(0, rows).astype(int)
        spans = last - first
        edge = np.repeat(np.arange(len(x)), spans)
        row = first[edge] + np.arange(len(edge)) - (np.cumsum(spans) - spans)[edge]
        at = x[edge] + (row + 0.5 - y[edge]) * (next_x - x)[edge] / (next_y - y)[edge]
        np.bitwise_xor.at(crossings, (row, np.ceil(at - 0.5).clip(0, columns).astype(int)), 1)
    return np.bitwise_xor.accumulate(crossings, 1)[:, :-1] > 0


def checked_points(layers: Layers, points: Any) -> np.ndarray:
    """The points as an array. They may stray past the picture's edge, but not far."""
    points = np.asarray(points, float)[:, :2]
    extent = np.array(layers.size[::-1])
    if not np.all(np.abs(points - extent / 2) <= 0.75 * extent):
        raise SkinsegError(
            f"An outline in {layers.path} lies far outside its picture of {layers.size[0]} ×"
            f" {layers.size[1]} pixels. Export it in pixels, at the size of its image."
        )
    return points


def box(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def ellipse(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    across = (left + right + (right - left) * np.cos(angles)) / 2
    down = (top + bottom + (bottom - top) * np.sin(angles)) / 2
    return np.column_stack([across, down])

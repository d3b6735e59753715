"""From pixels to polygons. Points are (x, y), and (0, 0) is the top left pixel's corner."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import shapely

from napari_skinseg.imaging.classes import outlined_values
from napari_skinseg.imaging.parts import pixels_of


def outlines(
    labels: np.ndarray, classes: Mapping[int, str], parts: np.ndarray | None = None
) -> Iterator[tuple[int, Any]]:
    """Each lesion, and each region of an added class, as its label value and a shapely polygon.

    The polygon follows the pixels' edges, so that it encloses exactly those pixels. A part's
    lies inside its lesion's.
    """
    for value in outlined_values(classes):
        steps = np.diff(
            pixels_of(value, labels, parts).astype(np.int8), prepend=np.int8(0), append=np.int8(0)
        )
        rows, starts = np.nonzero(steps == 1)
        runs = shapely.box(starts, rows, np.nonzero(steps == -1)[1], rows + 1)
        for polygon in shapely.get_parts(shapely.union_all(runs)):
            yield value, polygon.simplify(0)


def rings_of(polygon: Any) -> list[np.ndarray]:
    """A polygon's border and then its holes, each without the closing point."""
    return [np.array(ring.coords[:-1]) for ring in shapely.get_rings(polygon)]

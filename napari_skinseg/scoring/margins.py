"""The line at a given distance round each lesion.

Points are (x, y) in pixels, and (0, 0) is the top left pixel's corner, as in exported outlines.
"""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import shapely

# In pixels. It smooths away the border's stairs, which would make a large margin slow.
_BORDER_TOLERANCE = 0.9
_STEPS_IN_A_QUARTER_TURN = 32


def margins_of(numbers: np.ndarray, distance: float) -> dict[int, shapely.Polygon]:
    """By its number in a `lesion_map`, each lesion with all that lies within `distance` pixels.

    A margin has no holes, and goes on past the picture's edge.
    """
    inside = (numbers > 0).view(np.uint8)
    borders, tree = cv2.findContours(inside, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer = (border for at, border in enumerate(borders) if tree[0, at, 3] < 0)
    by_number = {int(numbers[border[0, 0, 1], border[0, 0, 0]]): border for border in outer}
    return {number: _grown(by_number[number], distance) for number in sorted(by_number)}


def _grown(border: np.ndarray, distance: float) -> shapely.Polygon:
    middles = cv2.approxPolyDP(border, _BORDER_TOLERANCE, closed=True)[:, 0] + 0.5
    # In two pieces, as a closed line that doubles back is buffered wrongly.
    line = shapely.MultiLineString([[middles[0], *middles], middles[[-1, 0]]])
    # It joins the outermost pixels' middles, which lie half a pixel within the border.
    grown = line.buffer(distance + 0.5, quad_segs=_STEPS_IN_A_QUARTER_TURN)
    return shapely.Polygon(grown.exterior)


def leaves_frame(margin: shapely.Polygon, size: Sequence[int]) -> bool:
    """Whether it goes past the edge of a picture of that many rows and columns."""
    return not shapely.box(0, 0, size[1], size[0]).covers(margin)


def lines_within(margins: Iterable[shapely.Polygon], box: Sequence[float]) -> np.ndarray:
    """The pieces of the margins' lines in a (left, top, right, bottom) box, as shapely lines."""
    return shapely.get_parts([shapely.clip_by_rect(each.boundary, *box) for each in margins])

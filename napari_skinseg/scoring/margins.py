"""The line at a given distance round each lesion.

Points are (x, y) in pixels, and (0, 0) is the top left pixel's corner, as in exported outlines.
"""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import shapely
from scipy.ndimage import find_objects

# In pixels. It smooths away the border's stairs, which would make a large margin slow.
_BORDER_TOLERANCE = 0.9
_STEPS_IN_A_QUARTER_TURN = 32


def margins_of(numbers: np.ndarray, distance: float) -> dict[int, shapely.Polygon]:
    """By its number in a `lesion_map`, each lesion with all that lies within `distance` pixels.

    A margin has no holes, and goes on past the picture's edge.
    """
    margins = {}
    for number, box in enumerate(find_objects(numbers), 1):
        if box is not None:
            inside = (numbers[box] == number).view(np.uint8)
            (border,), _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            corners = cv2.approxPolyDP(border, _BORDER_TOLERANCE, closed=True)[:, 0]
            middles = corners + np.add((box[1].start, box[0].start), 0.5)
            # In two pieces, as a closed line that doubles back is buffered wrongly.
            line = shapely.MultiLineString([[middles[0], *middles], middles[[-1, 0]]])
            # It joins the outermost pixels' middles, which lie half a pixel within the border.
            grown = line.buffer(distance + 0.5, quad_segs=_STEPS_IN_A_QUARTER_TURN)
            margins[number] = shapely.Polygon(grown.exterior)
    return margins


def leaves_frame(margin: shapely.Polygon, size: Sequence[int]) -> bool:
    """Whether it goes past the edge of a picture of that many rows and columns."""
    return not shapely.box(0, 0, size[1], size[0]).covers(margin)


def lines_within(margins: Iterable[shapely.Polygon], box: Sequence[float]) -> np.ndarray:
    """The pieces of the margins' lines in a (left, top, right, bottom) box, as shapely lines."""
    return shapely.get_parts([shapely.clip_by_rect(each.boundary, *box) for each in margins])

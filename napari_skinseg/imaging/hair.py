"""Hair removal by successive closings and flat-field correction."""

import cv2
import numpy as np
from scipy import ndimage


def remove_hair(planes: np.ndarray) -> np.ndarray:
    """(band, row, column) without hair, and evenly lit."""
    closed = close_over_hair(planes)
    return closed / _lighting(closed)


def close_over_hair(planes: np.ndarray) -> np.ndarray:
    """Close (band, row, column) with a disc, a diamond and a cuboid.

    Anything dark and narrower than about a fortieth of the picture goes, small lesions included.
    """
    radius = max(1, round(min(planes.shape[1:]) / 80))
    rows, columns = np.abs(np.mgrid[-radius : radius + 1, -radius : radius + 1])
    closed = planes
    for element in (np.hypot(rows, columns) <= radius + 0.3, rows + columns <= radius):
        kernel = element.astype(np.uint8)
        closed = np.stack([cv2.morphologyEx(plane, cv2.MORPH_CLOSE, kernel) for plane in closed])
    # The cuboid works on departures from each band's level, or it would wash the colour out.
    level = np.maximum(np.median(closed[:, ::4, ::4], (1, 2), keepdims=True), 1e-9)
    return ndimage.grey_closing(closed / level, (3 if len(planes) > 3 else 1, 3, 3)) * level


def _lighting(planes: np.ndarray) -> np.ndarray:
    rows, columns = planes.shape[1:]
    coarse = cv2.resize(planes.mean(0), (24, 24), interpolation=cv2.INTER_AREA)
    field = np.maximum(cv2.GaussianBlur(coarse, (0, 0), 10), 1e-9)
    return cv2.resize(field / field.mean(), (columns, rows))

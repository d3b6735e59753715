"""Size, shape and colour of each lesion in a mask."""

import math

import cv2
import numpy as np
from scipy.spatial.distance import pdist
from skimage.measure import perimeter_crofton

from napari_skinseg.imaging.classes import IGNORE, LESION
from napari_skinseg.imaging.colour import to_lab
from napari_skinseg.imaging.resizing import resize_picture

COLUMNS = (
    "lesion",
    "unit",
    "area",
    "diameter",
    "asymmetry",
    "border_irregularity",
    "colour_spread",
)
_SPECK_PIXELS = 9


def measure_lesions(
    labels: np.ndarray, picture: np.ndarray, pixel_mm: float | None = None
) -> list[dict[str, float | str]]:
    """Measure each lesion, largest first. `picture` is uint8 sRGB (row, column, 3).

    Diameter is the longest chord. Asymmetry is the share of the lesion left uncovered when it is
    folded along a principal axis, as a mean over both. Border irregularity is perimeter² over
    4π × area, so 1 for a disc. Colour spread is the root mean square CIELAB distance from its mean.
    """
    if picture.shape[:2] != labels.shape:
        picture = resize_picture(picture, labels.shape)
    count, regions, boxes, _ = cv2.connectedComponentsWithStats(_bridge_ignored(labels))
    size = pixel_mm or 1.0
    rows: list[dict[str, float | str]] = []
    for region in sorted(range(1, count), key=lambda region: -boxes[region, 4]):
        left, top, width, height, area = boxes[region].tolist()
        if area < _SPECK_PIXELS:
            break
        box = np.s_[top : top + height, left : left + width]
        inside = regions[box] == region
        colours = to_lab(picture[box])[inside & (labels[box] == LESION)].astype(float)
        hull = cv2.convexHull(cv2.findNonZero(inside.astype(np.uint8))).reshape(-1, 2)
        rows.append(
            {
                "lesion": len(rows) + 1,
                "unit": "mm" if pixel_mm else "px",
                "area": area * size**2,
                "diameter": (float(pdist(hull).max()) + 1) * size,
                "asymmetry": _asymmetry(inside),
                "border_irregularity": float(perimeter_crofton(inside)) ** 2 / (4 * math.pi * area),
                "colour_spread": math.sqrt(colours.var(0).sum()) if len(colours) else math.nan,
            }
        )
    return rows


def _bridge_ignored(labels: np.ndarray) -> np.ndarray:
    """The lesion, with the ignored pixels that are nearer to it than to any other class."""
    lesion = labels == LESION
    ignored = labels == IGNORE
    if not ignored.any():
        return lesion.astype(np.uint8)
    to_lesion, to_other = (
        cv2.distanceTransform((~side).astype(np.uint8), cv2.DIST_L2, 5)
        for side in (lesion, ~lesion & ~ignored)
    )
    return (to_lesion < to_other).astype(np.uint8)


def _asymmetry(inside: np.ndarray) -> float:
    points = np.argwhere(inside).astype(float)
    centre = points.mean(0)
    shares = []
    for axis in np.linalg.eigh(np.cov(points.T))[1].T:
        mirrored = np.rint(points - 2 * np.outer((points - centre) @ axis, axis)).astype(int)
        kept = mirrored[((mirrored >= 0) & (mirrored < inside.shape)).all(1)]
        shares.append(1 - np.count_nonzero(inside[tuple(kept.T)]) / len(points))
    return float(np.mean(shares))

"""Size, shape and colour of each lesion in a mask."""

import math
from collections.abc import Sequence
from itertools import chain

import cv2
import numpy as np
from scipy.ndimage import find_objects
from scipy.spatial.distance import pdist
from skimage.measure import perimeter_crofton

from napari_skinseg.imaging.classes import IGNORE, LESION, UNLABELLED
from napari_skinseg.imaging.colour import to_lab
from napari_skinseg.imaging.resizing import resize_picture
from napari_skinseg.scoring.margins import leaves_frame, margins_of

COLUMNS = (
    "lesion",
    "unit",
    "area",
    "diameter",
    "asymmetry",
    "border_irregularity",
    "colour_spread",
)
NO_PIXEL_SIZE = "no pixel size"
_MARGIN_COLUMNS = ("margin_mm", "area_with_margin", "margin_note")
_SPECK_PIXELS = 9
# A larger lesion's asymmetry and colour are taken from an even sample of about this many pixels.
_MOST_SAMPLED = 1_000_000


def measurement_columns(margin_mm: float | None, details: Sequence[str] = ()) -> list[str]:
    """The columns of a table of `measure_regions`, with a place for the lesions' `details`."""
    return [*COLUMNS, *details, "cut_by_frame", *(_MARGIN_COLUMNS if margin_mm else ())]


def lesion_map(labels: np.ndarray, anchors: Sequence[tuple[int, int] | None] = ()) -> np.ndarray:
    """Number a mask's lesions from 1, leaving out specks.

    The first numbers are those of the `anchors`: each gets the lesion that its (row, column) is
    in or near, or with None the largest that is left. The others follow by size.
    """
    count, regions, boxes, _ = cv2.connectedComponentsWithStats(_bridge_ignored(labels))
    areas = boxes[:, cv2.CC_STAT_AREA]
    free = sorted(range(1, count), key=lambda region: -areas[region])
    free = [region for region in free if areas[region] >= _SPECK_PIXELS]
    numbers = np.zeros(count, np.int32)
    gaps = [
        (_gap(regions, boxes[region], region, anchor), number, region)
        for number, anchor in enumerate(anchors, 1)
        if anchor is not None
        for region in free
    ]
    for gap, number, region in sorted(gaps):
        near = gap <= math.sqrt(areas[region]) / 2
        if near and not numbers[region] and number not in numbers:
            numbers[region] = number
    unanchored = [number for number, anchor in enumerate(anchors, 1) if anchor is None]
    rest = chain(unanchored, range(len(anchors) + 1, len(anchors) + count))
    for region in free:
        numbers[region] = numbers[region] or next(rest)
    return numbers[regions]


def count_false_lesions(truth: np.ndarray, predicted: np.ndarray) -> int:
    """How many predicted lesions, of any size, lie on scored pixels and touch no true lesion."""
    _, regions = cv2.connectedComponents(_bridge_ignored(predicted))
    called = (predicted == LESION) & (truth != UNLABELLED) & (truth != IGNORE)
    return len(np.setdiff1d(regions[called], regions[called & (truth == LESION)]))


def deepest_pixel(inside: np.ndarray) -> tuple[int, int] | None:
    """The (row, column) furthest from a region's border."""
    if not inside.any():
        return None
    depth = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    return int(row), int(column)


def nearest_lesion(numbers: np.ndarray) -> np.ndarray:
    """For every pixel, the number of the lesion in a `lesion_map` that is nearest to it."""
    _, zones = cv2.distanceTransformWithLabels((numbers == 0).view(np.uint8), cv2.DIST_L2, 5)
    table = np.zeros(zones.max() + 1, numbers.dtype)
    table[zones[numbers > 0]] = numbers[numbers > 0]
    return table[zones]


def measure_regions(
    numbers: np.ndarray,
    labels: np.ndarray,
    picture: np.ndarray,
    pixel_mm: float | None,
    margin_mm: float | None = None,
) -> list[dict[str, float | str]]:
    """A row for each lesion of a `lesion_map`. `picture` is uint8 sRGB (row, column, 3).

    Diameter is the longest chord. Asymmetry is the share of the lesion left uncovered when it is
    folded along a principal axis, as a mean over both. Border irregularity is perimeter² over
    4π × area, so 1 for a disc. Colour spread is the root mean square CIELAB distance from its mean.
    """
    if picture.shape[:2] != labels.shape:
        picture = resize_picture(picture, labels.shape)
    size = pixel_mm or 1.0
    margins = _measure_margins(numbers, pixel_mm, margin_mm)
    edges = np.concatenate([numbers[0], numbers[-1], numbers[:, 0], numbers[:, -1]])
    rows: list[dict[str, float | str]] = []
    for number, box in enumerate(find_objects(numbers), 1):
        if box is None:
            continue
        inside = numbers[box] == number
        area = int(np.count_nonzero(inside))
        sample = (slice(None, None, max(1, math.isqrt(area // _MOST_SAMPLED))),) * 2
        coloured = inside[sample] & (labels[box][sample] == LESION)
        colours = to_lab(picture[box][sample])[coloured].astype(float)
        hull = cv2.convexHull(cv2.findNonZero(inside.astype(np.uint8))).reshape(-1, 2)
        rows.append(
            {
                "lesion": number,
                "unit": "mm" if pixel_mm else "px",
                "area": area * size**2,
                "diameter": (float(pdist(hull).max()) + 1) * size,
                "asymmetry": _asymmetry(inside[sample]),
                "border_irregularity": float(perimeter_crofton(inside)) ** 2 / (4 * math.pi * area),
                "colour_spread": math.sqrt(colours.var(0).sum()) if len(colours) else math.nan,
                "cut_by_frame": number in edges,
                **margins.get(number, {}),
            }
        )
    return rows


def _measure_margins(
    numbers: np.ndarray, pixel_mm: float | None, margin_mm: float | None
) -> dict[int, dict[str, float | str]]:
    """By each lesion's number, its cells in the margin's columns."""
    if not margin_mm:
        return {}
    if not pixel_mm:
        return {number: {"margin_note": NO_PIXEL_SIZE} for number in range(1, numbers.max() + 1)}
    return {
        number: {
            "margin_mm": margin_mm,
            "area_with_margin": margin.area * pixel_mm**2,
            "margin_note": "cut by the frame" if leaves_frame(margin, numbers.shape) else "",
        }
        for number, margin in margins_of(numbers, margin_mm / pixel_mm).items()
    }


def _gap(regions: np.ndarray, box: np.ndarray, region: int, pixel: tuple[int, int]) -> float:
    if regions[min(pixel[0], len(regions) - 1), min(pixel[1], regions.shape[1] - 1)] == region:
        return 0.0
    left, top, width, height, _ = box.tolist()
    inside = np.argwhere(regions[top : top + height, left : left + width] == region)
    return float(np.hypot(*(inside + np.subtract((top, left), pixel)).T).min())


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

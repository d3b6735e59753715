"""Rings at even distances inside and outside each lesion's border, and means over them."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.imaging.colour import to_lab
from napari_skinseg.imaging.flaws import like_most
from napari_skinseg.scoring.lesions import nearest_lesion
from napari_skinseg.scoring.summaries import summarise

# Once this share of a ring is unlike the rest, the rest may soon be the backdrop.
_MOST_UNLIKE = 1 / 3
# Ink or a rim is dimmer than skin. Skin beyond a pale halo is too, but pigment makes it browner.
_DIMMED = 0.87  # As a ratio of L* + 16, which is two thirds of the light on any skin.
_BROWNER = 0.05  # As a rise in b* / (L* + 16), which dimming alone leaves as it is.


def ring_zones(numbers: np.ndarray, labels: np.ndarray, width: float, count: int) -> np.ndarray:
    """Divide a `lesion_map` into `count` rings of `width` pixels on each side of each border.

    The zones run from 1, outwards and lesion by lesion. Only lesion counts inside, and outside only
    skin, for the nearest lesion. All else is zone 0. The picture's edge is no border.
    """
    inside = numbers > 0
    distance = cv2.distanceTransform((~inside).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    distance -= cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    # Those are between pixels' middles, and the border lies half a pixel nearer.
    distance -= np.copysign(np.float32(0.5), distance)
    rings = np.floor((distance / width).clip(-count - 1, count)).astype(np.int32) + count
    counted = (
        np.where(inside, labels == LESION, labels == SKIN) & (rings >= 0) & (rings < 2 * count)
    )
    return counted * ((nearest_lesion(numbers) - 1) * 2 * count + rings + 1)


def keep_to_skin(zones: np.ndarray, picture: np.ndarray, count: int) -> None:
    """Take out of the outer rings, in place, what does not look like the skin so far.

    It is for a mask that calls the backdrop and ink skin. A pixel must be like most of its own
    ring, so that a halo stays, and not just dimmer than an inner ring, since ink may fill its own.
    The rings end at the first that is mixed.
    """
    order = np.argsort(zones, None, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(zones.ravel()))[:-1])[1:]
    colours = picture.reshape(-1, 3)
    for first in range(count, len(members), 2 * count):
        has_ended = False
        lightest = (0.0, 0.0)
        for pixels in filter(len, members[first : first + count]):
            lab = to_lab(colours[None, pixels])[0]
            lightness = lab[:, 0] + 16
            brownness = lab[:, 2] / lightness
            dimmed = (lightness < _DIMMED * lightest[0]) & (brownness < lightest[1] + _BROWNER)
            unlike = ~like_most(colours[pixels]) | dimmed
            has_ended |= bool(unlike.mean() > _MOST_UNLIKE)
            zones.flat[pixels if has_ended else pixels[unlike]] = 0
            lightest = max(lightest, (float(np.median(lightness)), float(np.median(brownness))))


def zone_means(
    blocks: Iterable[tuple[np.ndarray, np.ndarray]], shape: tuple[int, int]
) -> np.ndarray:
    """The (zone, band) means of finite values, without zone 0.

    Each block is (band, row, column) values, with their (row, column) zones.
    """
    totals, counts = np.zeros((2, shape[0] + 1, shape[1]))
    for block, zones in blocks:
        # Summing each run of a zone first is several times as quick as sorting the pixels.
        starts = np.flatnonzero(np.diff(zones.ravel(), prepend=-1))
        values = block.reshape(len(block), -1)
        known = np.isfinite(values)
        if known.all():
            sizes = np.diff(starts, append=zones.size)[None]
        else:
            sizes = np.add.reduceat(known, starts, 1, int)
            values = np.where(known, values, 0)
        np.add.at(totals, zones.flat[starts], np.add.reduceat(values, starts, 1).T.astype(float))
        np.add.at(counts, zones.flat[starts], sizes.T)
    return (totals / np.where(counts, counts, np.nan))[1:]


def far_skin(rings: np.ndarray) -> np.ndarray:
    """Of a lesion's (ring, band) means, the median of the furthest third of the outer rings."""
    outer = rings[len(rings) // 2 :]
    seen = outer[np.isfinite(outer).any(1)]
    return summarise(seen[2 * len(seen) // 3 :].T, "median").centre


def half_width(distances: np.ndarray, differences: np.ndarray) -> float:
    """The distance at which the first of those differences has fallen to half, or NaN."""
    known = np.isfinite(differences)
    if not known[0] or not differences[0]:
        return math.nan
    shares = differences[known] / differences[0]
    if not (after := int(np.argmax(shares <= 0.5))):
        return math.nan
    pair = [after, after - 1]
    return float(np.interp(0.5, shares[pair], distances[known][pair]))

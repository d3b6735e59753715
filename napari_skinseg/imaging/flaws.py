"""Finding the pixels of a cube that say nothing true of the skin, and filling in for them."""

import cv2
import numpy as np

from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.imaging.colour import brightest_surface, to_lab
from napari_skinseg.imaging.regions import distance_to
from napari_skinseg.imaging.resizing import resize, resize_labels, resize_picture, within
from napari_skinseg.imaging.saturation import at_limit

# A pixel's flaws are bits. Glare is often saturated too.
SATURATED = 1
GLARE = 2
EMPTY = 4

# These are reflectances in a pixel's darkest colour, which a mirrored lamp lifts most.
_PALEST_SKIN = 0.8
_WHITE_SURFACE = 0.9
_GLARE_EXCESS = 0.2
_FRINGE_EXCESS = 0.05
# Counts have no white, so the brighter skin is taken to reflect this much.
_USUAL_SKIN = 0.4
# As shares of the shorter side: anything wider than a spot is a surface.
_WIDEST_SPOT = 0.25
_FRINGE = 0.02
_COARSE_PIXELS = 40_000

NEAR_SKIN = "valid skin near the lesion"
# It lies between these distances from the lesion, in its radii.
_NEAR = (0.25, 1.0)
_RING_PIXELS = 250_000


def sensor_flaws(peaks: np.ndarray, shifts: np.ndarray | None = None) -> np.ndarray:
    """The saturated and the empty pixels, from each one's highest stored value.

    Aligning moves each band by its `shifts`, and its flaws with it.
    """
    flaws = at_limit(peaks) * np.uint8(SATURATED)
    flaws[peaks == 0] = EMPTY
    if shifts is None:
        return flaws
    reach = int(np.ceil(np.abs(shifts).max()))
    path = np.zeros((2 * reach + 1,) * 2, np.uint8)
    for rounded in (np.floor, np.ceil):
        path[tuple(rounded(shifts + reach).astype(int).T)] = 1
    return np.where(flaws == EMPTY, flaws, cv2.dilate(flaws & SATURATED, path))


def find_glare(linear: np.ndarray, flaws: np.ndarray, is_counts: bool) -> np.ndarray:
    """The spots that outshine their surroundings and are saturated or whiter than any skin.

    `linear` is the (3, row, column) colour, and `flaws` those that are known already.
    """
    has_data = resize_labels(flaws < EMPTY, within(flaws.shape, _COARSE_PIXELS))
    if not has_data.any():
        return np.zeros(flaws.shape, bool)
    if is_counts:
        skin = np.percentile(resize(linear, has_data.shape)[:, has_data], 80, axis=1)
        linear = linear * (_USUAL_SKIN / np.maximum(skin, 1e-9)).astype(np.float32)[:, None, None]
    whiteness = linear.min(0)
    coarse = resize(whiteness, has_data.shape)
    usual = float(np.percentile(coarse[has_data], 75))
    opened = cv2.morphologyEx(coarse, cv2.MORPH_OPEN, _square(_WIDEST_SPOT, coarse.shape))
    excess = whiteness - resize(opened.clip(usual, max(usual, _WHITE_SURFACE)), flaws.shape)
    core = (whiteness > _PALEST_SKIN) & (excess > _GLARE_EXCESS)
    core |= (flaws == SATURATED) & (excess > _GLARE_EXCESS / 2)
    if not core.any():
        return core
    beside = cv2.dilate(core.view(np.uint8), _square(2 * _FRINGE, core.shape)).view(bool)
    return core | (beside & (whiteness - resize(opened, flaws.shape) > _FRINGE_EXCESS))


def lamp_colour(linear: np.ndarray, flaws: np.ndarray) -> np.ndarray:
    """What stands for white in (3, row, column) counts. Glare has no say in it."""
    usable = flaws < GLARE
    return brightest_surface(linear[:, usable if usable.any() else ~usable])


def unseen(flaws: np.ndarray) -> np.ndarray:
    """The empty pixels, and glare with the faint halo that would otherwise be copied into it."""
    return (flaws >= EMPTY) | (cv2.dilate(flaws & GLARE, _square(_FRINGE, flaws.shape)) > 0)


def fill_from_nearest(planes: np.ndarray, hidden: np.ndarray) -> None:
    """Give each hidden pixel of (..., row, column) planes the nearest other pixel's values."""
    hidden = resize_labels(hidden, planes.shape[-2:])
    if hidden.any() and not hidden.all():
        _, nearest = cv2.distanceTransformWithLabels(
            hidden.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        # OpenCV numbers the other pixels from 1, row by row.
        rows, columns = np.divmod(np.flatnonzero(~hidden)[nearest[hidden] - 1], hidden.shape[1])
        planes[..., hidden] = planes[..., rows, columns]


def enclosed_by(region: np.ndarray) -> np.ndarray:
    """The region with its holes filled, and its cracks, such as a sensor's dead columns."""
    closed = cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(closed, outlines, -1, [1], cv2.FILLED).view(bool)


def skin_near_lesion(labels: np.ndarray, valid_mask: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """The valid skin in a ring round the lesion, less what is unlike most of that ring.

    The ring keeps clear of the lesion's rim. Without a lesion, or room for a ring, it is all skin.
    """
    size = within(labels.shape, _RING_PIXELS)
    skin = (labels == SKIN) & valid_mask
    small_skin = resize_labels(skin, size)
    lesion = resize_labels(labels == LESION, size)
    radius = max(np.sqrt(np.count_nonzero(lesion) / np.pi), 0.05 * min(size))
    distance = distance_to(lesion) / radius
    ring = small_skin & (distance > _NEAR[0]) & (distance <= _NEAR[1])
    ring = ring if ring.any() else small_skin
    if not ring.any():
        return skin
    ring[ring.copy()] = like_most(resize_picture(colour, size)[ring])
    return skin & resize_labels(ring, labels.shape)


def like_most(colours: np.ndarray) -> np.ndarray:
    """Which of those uint8 (pixel, 3) colours are like most of them."""
    lab = to_lab(colours[None])[0]
    unlikeness = np.linalg.norm(lab - np.median(lab, 0), axis=1)
    return unlikeness <= 3 * np.median(unlikeness) + 1


def pixels_used(is_near_skin: bool) -> str:
    """What a table says that a mean was taken from."""
    return NEAR_SKIN if is_near_skin else "all valid pixels"


def _square(share: float, shape: tuple[int, ...]) -> np.ndarray:
    side = 2 * max(1, round(share * min(shape) / 2)) + 1
    return np.ones((side, side), np.uint8)

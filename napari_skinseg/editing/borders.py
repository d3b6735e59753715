"""Moving a lesion's border: dragging it, redrawing it, and growing, shrinking or smoothing it.

Points are (row, column), and distances are in the picture's pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from napari_skinseg.editing import footprints
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import LESION

BorderChange = tuple[Tiles, Tiles]
"""The footprints that the lesion gains and loses."""

# A loop that covers this share of a lesion is meant as its new outline, not as a piece of it.
_REDRAWN_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Border:
    """The outermost pixels of a lesion, or those around a hole in one, in order."""

    points: np.ndarray
    is_hole: bool


def borders_of(labels: Tiles) -> list[Border]:
    window = labels.bounds(LESION)
    if window is None:
        return []
    contours, hierarchy = cv2.findContours(
        labels.among([LESION]).crop(window),
        cv2.RETR_CCOMP,
        cv2.CHAIN_APPROX_NONE,
        offset=(window[1].start, window[0].start),
    )
    return [
        Border(contour[:, 0, ::-1].astype(float), bool(parent >= 0))
        for contour, parent in zip(contours, hierarchy[0, :, 3], strict=True)
    ]


def nearest(borders: Sequence[Border], point: np.ndarray) -> tuple[Border, int, float]:
    """The border nearest to a point, the place along it, and the distance."""
    gaps = [np.hypot(*(border.points - point).T) for border in borders]
    which = int(np.argmin([each.min() for each in gaps]))
    return borders[which], int(gaps[which].argmin()), float(gaps[which].min())


def dragged(border: Border, held: int, to: np.ndarray, reach: float) -> np.ndarray:
    """The border's points with the `held` one moved, and those within `reach` of it following."""
    along = _lengths(np.vstack([border.points, border.points[:1]]))
    gap = np.abs(along[:-1] - along[held])
    gap = np.minimum(gap, along[-1] - gap)
    # On a small lesion the far side stays where it is.
    weight = np.cos(np.pi / 2 * np.minimum(gap / max(1, min(reach, along[-1] / 3)), 1)) ** 2
    return border.points + weight[:, None] * (to - border.points[held])


def moved(shape: tuple[int, int], border: Border, points: np.ndarray) -> BorderChange:
    """What changes if a border's points move to `points`, one for one."""
    moving = np.any(np.rint(points) != border.points, axis=1)
    moving |= np.roll(moving, 1) | np.roll(moving, -1)
    if not moving.any():
        return Tiles.full(shape), Tiles.full(shape)
    return _replaced(shape, border, points, np.vstack([points[moving], border.points[moving]]))


def lassoed(
    labels: Tiles, borders: Sequence[Border], path: np.ndarray, slack: float
) -> BorderChange:
    """What a lasso changes. Its ends count as meeting, or as on the border, within `slack`."""
    length = _lengths(path)[-1]
    gap = np.hypot(*(path[-1] - path[0]))
    if length > 3 * slack and gap < max(slack, 0.12 * length):
        return _looped(labels, borders, path)
    path = evenly(path, slack / 8)
    for border in sorted(borders, key=lambda border: -len(border.points))[:50]:
        if (rejoined := _rejoined(border, path, slack)) is not None:
            return _replaced(labels.shape, border, *rejoined)
    raise SkinsegError(
        "Start and end the lasso on the outline to add or cut a piece, or close the loop to draw"
        " a whole one."
    )


def offset(labels: Tiles, distance: int) -> BorderChange:
    """Grow every lesion by `distance`, or shrink it if that is negative."""
    nothing = Tiles.full(labels.shape)
    bounds = labels.bounds(LESION)
    radius = abs(distance)
    if bounds is None or not distance:
        return nothing, nothing
    corners = np.array([[part.start for part in bounds], [part.stop for part in bounds]])
    window = footprints.window_around(corners, radius + 1, labels.shape)
    # Whichever side gains takes all that lies within the distance of its own outermost pixels.
    gaining = {LESION} if distance > 0 else set(range(256)) - {LESION}
    contours, _ = cv2.findContours(
        labels.among(gaining).crop(window), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )
    lines = [cv2.approxPolyDP(contour, min(0.7, radius / 8), True) for contour in contours]
    band = cv2.polylines(footprints.blank_in(window), lines, True, 1, 2 * radius)
    footprint = nothing.marked(window, band.view(bool))
    return (footprint, nothing) if distance > 0 else (nothing, footprint)


def smoothed(border: Border, shape: tuple[int, int], distance: float) -> np.ndarray:
    """The border's points without its wiggles shorter than about `distance`."""
    sigma = min(distance, len(border.points) / 12)
    once = _blurred(border.points, sigma)
    # Blurring pulls a closed curve inwards. Adding back what a second pass takes undoes that.
    points = 2 * once - _blurred(once, sigma)
    return np.where(_on_edge(border.points, shape)[:, None], border.points, points)


def evenly(path: np.ndarray, step: float) -> np.ndarray:
    """A path with its points about `step` apart."""
    along = _lengths(path)
    places = np.linspace(0, along[-1], 2 + int(along[-1] / max(step, 0.25)))
    return np.column_stack([np.interp(places, along, axis) for axis in path.T])


def steadied(path: np.ndarray, tremor: float) -> np.ndarray:
    """A drawn path without the hand's shake, which is about `tremor` wide."""
    return gaussian_filter1d(evenly(path, tremor / 2), 3, axis=0, mode="nearest")


def _looped(labels: Tiles, borders: Sequence[Border], loop: np.ndarray) -> BorderChange:
    """A new lesion, which replaces any that it mostly covers or lies wholly inside."""
    added = footprints.polygon(labels.shape, loop)
    removed = Tiles.full(labels.shape)
    ring = loop.astype(np.float32)
    for border in borders:
        corners = border.points.astype(np.float32)
        samples = corners[:: 1 + len(corners) // 500]
        if not border.is_hole and _is_redrawn(samples, ring):
            removed = removed.where(footprints.polygon(labels.shape, corners), 1)
    return added, removed.where(added, 0)


def _is_redrawn(old: np.ndarray, loop: np.ndarray) -> bool:
    """Whether a loop is meant to replace an old outline, judged on a small drawing of both."""
    low = np.minimum(old.min(0), loop.min(0))
    factor = 250 / max(1, (np.maximum(old.max(0), loop.max(0)) - low).max())
    before, after = (
        footprints.inside((each - low) * factor, np.s_[0:252, 0:252]) for each in (old, loop)
    )
    shared = np.count_nonzero(before & after)
    return shared > _REDRAWN_SHARE * before.sum() or shared > 0.98 * after.sum()


def _rejoined(
    border: Border, path: np.ndarray, slack: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """The border with a stretch replaced by the path, and the points of both stretches."""
    gaps, places = KDTree(border.points, balanced_tree=False).query(
        path, distance_upper_bound=slack
    )
    touching = gaps <= max(1, slack / 8)
    touching[[0, -1]] |= gaps[[0, -1]] <= slack
    meetings = np.flatnonzero(touching)
    if len(meetings) < 2 or places[meetings[0]] == places[meetings[-1]]:
        return None
    first, last = meetings[[0, -1]]
    drawn = path[first : last + 1]
    ring = np.roll(border.points, -places[last], 0)
    split = (places[first] - places[last]) % len(ring)
    # Both ways lead from the path's end back to its start. The larger shape is the lesion.
    ways = ring[: split + 1], np.vstack([ring[:1], ring[: split - 1 : -1]])
    dropped, kept = sorted(ways, key=lambda way: _area(np.vstack([drawn, way])))
    return np.vstack([drawn, kept]), np.vstack([drawn, dropped])


def _replaced(
    shape: tuple[int, int], border: Border, points: np.ndarray, affected: np.ndarray
) -> BorderChange:
    window = footprints.window_around(affected, 1, shape)
    before, after = (footprints.inside(each, window) for each in (border.points, points))
    if border.is_hole:
        gained = before & ~after
        lost = after
    else:
        gained = after & ~before
        lost = before & ~after
    return Tiles.full(shape).marked(window, gained), Tiles.full(shape).marked(window, lost)


def _on_edge(points: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.any((points <= 0) | (points >= np.subtract(shape, 1)), axis=1)


def _blurred(ring: np.ndarray, sigma: float) -> np.ndarray:
    return gaussian_filter1d(ring, sigma, axis=0, mode="wrap", truncate=3)


def _lengths(path: np.ndarray) -> np.ndarray:
    """The distance along a path to each of its points."""
    return np.concatenate([[0], np.hypot(*np.diff(path, axis=0).T).cumsum()])


def _area(ring: np.ndarray) -> float:
    return cv2.contourArea(ring.astype(np.float32))

"""Registering two pictures of a lesion by the skin around it.

The lesion takes no part, since fitting it to itself would hide its growth. Keypoints propose a
turn and a scale. Patches of skin are then matched one by one, and a quadratic map is fitted to
them, which follows perspective and mild bending but is too stiff to swell with the lesion. The map
is believed only if the skin nearest to the lesion agrees with it on all sides, which a backdrop, a
dermoscope's rim or a ruler cannot do. `python -m benchmarks.visits` measures all this.

Points are (x, y) in the case's pixels, from the corner of the surroundings.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import find_objects

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.colour import to_lab
from napari_skinseg.imaging.copies import Landmarks, detail_of, with_keypoints
from napari_skinseg.imaging.regions import distance_to
from napari_skinseg.imaging.resizing import Shape, resize, resize_labels, resize_picture, within

_KEPT_PIXELS = 1_000_000
# Finer texture than this seldom survives a change of light or focus.
_WORKING_PIXELS = 80_000
# The skin that is used lies between these distances from the lesion, in its radii.
_NEAREST = 0.15
_FURTHEST = 2.0
# A small lesion needs more, which is given in the case's pixels.
_LEAST_REACH = 110
# These are in working pixels.
_CLEARANCE = 4
_PATCH = 25
_SEARCH = 7
_TOLERANCE = 1.5

_KEYPOINTS = 1500
_CLEARLY_NEARER = 0.9
_PROPOSALS = 3
_ROUNDS = 4
# These were chosen on the training pictures of the benchmark.
_LEAST_CORRELATION = 0.3
_FEWEST_PATCHES = 14
_DIRECTIONS = 12
_NEAREST_PATCHES = 5
_LEAST_DIRECTIONS = 9


class NotRegisteredError(SkinsegError):
    """Two pictures could not be registered. The text says why."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    """A lesion and what is around it. Each array covers `size` pixels, at its own resolution.

    `skin` is what may be registered by, and `is_cut` says that the lesion runs out of the picture.
    """

    picture: np.ndarray
    lesion: np.ndarray
    skin: np.ndarray
    corner: Shape
    size: Shape
    is_cut: bool

    @cached_property
    def centre(self) -> np.ndarray:
        return self.points(np.argwhere(self.lesion).mean(0)[::-1], self.lesion.shape)

    @cached_property
    def landmarks(self) -> Landmarks:
        grey = cv2.cvtColor(resize_picture(self.picture, self.skin.shape), cv2.COLOR_RGB2GRAY)
        return with_keypoints(grey, _KEYPOINTS, self.skin)

    @property
    def step(self) -> float:
        """The size of a working pixel."""
        return self.size[0] / len(self.skin)

    def skin_at(self, step: float) -> tuple[np.ndarray, np.ndarray]:
        """The grey picture and `skin`, in pixels of that size."""
        shape = within(self.size, self.size[0] * self.size[1] / step**2)
        grey = resize(self.landmarks.grey.astype(np.float32), shape)
        return grey, resize_labels(self.skin, shape)

    def points(self, places: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Where (x, y) places in an array of that shape are."""
        return (places + 0.5) * np.divide(self.size, shape[:2])[::-1]


@dataclass(frozen=True, eq=False)
class Registration:
    """A quadratic map from the points of `first` to the same skin in `second`.

    `error` is the root mean square distance of the agreeing patches from it, in the second's
    pixels.
    """

    first: Surroundings
    second: Surroundings
    coefficients: np.ndarray
    error: float = 0.0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return _terms(points - self.first.centre) @ self.coefficients

    @property
    def scale(self) -> float:
        """How many of the second's pixels one of the first's spans, at the lesion."""
        return float(np.sqrt(abs(np.linalg.det(self.coefficients[1:3]))))

    def warp(self, array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """A picture or mask of the second, laid on the first. What it does not show is 0."""
        if array.dtype == bool:
            return self.warp(array * np.uint8(255), shape) > 127
        grid = np.moveaxis(np.indices(shape[:2])[::-1], 0, -1)
        cells = np.divide(array.shape[:2], self.second.size)[::-1]
        places = self(self.first.points(grid, shape)) * cells - 0.5
        return cv2.remap(array, places.astype(np.float32), None, cv2.INTER_LINEAR)


def surroundings_of(picture: np.ndarray, lesion: np.ndarray, skin: np.ndarray) -> Surroundings:
    """From a uint8 picture and two masks of its size. `skin` may include a backdrop."""
    (box,) = find_objects(lesion.view(np.uint8))
    is_cut = any(
        at.start == 0 or at.stop == side for at, side in zip(box, lesion.shape, strict=True)
    )
    radius = np.sqrt(np.count_nonzero(lesion) / np.pi)
    reach = round(max(_FURTHEST * radius, _LEAST_REACH))
    rows, columns = (slice(max(0, at.start - reach), at.stop + reach) for at in box)
    picture, lesion, skin = (each[rows, columns] for each in (picture, lesion, skin))
    shape = within(lesion.shape, _WORKING_PIXELS)
    distance = distance_to(resize_labels(lesion, shape))
    clear = distance > _NEAREST * radius * shape[0] / len(lesion)
    usable = resize_labels(skin, shape) & clear
    usable = _like_nearest(resize_picture(picture, shape), usable, distance)
    kept = within(lesion.shape, _KEPT_PIXELS)
    return Surroundings(
        picture=resize_picture(picture, kept),
        lesion=resize_labels(lesion, kept),
        skin=distance_to(~usable) > _CLEARANCE,
        corner=(rows.start, columns.start),
        size=lesion.shape,
        is_cut=is_cut,
    )


def register(first: Surroundings, second: Surroundings) -> Registration:
    """Raises `NotRegisteredError` unless the skin agrees all round the lesion."""
    if first.is_cut or second.is_cut:
        raise NotRegisteredError("The lesion runs out of the picture.")
    most = 0
    for proposal in _proposals(first, second):
        registration, directions = _refined(proposal)
        if directions >= _LEAST_DIRECTIONS:
            return registration
        most = max(most, directions)
    if most >= _DIRECTIONS // 3:
        raise NotRegisteredError("The skin matches on only some sides of the lesion.")
    raise NotRegisteredError(
        "The skin around the lesion does not match. It may be other skin, or too little of it may"
        " be in view and in focus."
    )


def _like_nearest(picture: np.ndarray, skin: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Of what a mask calls skin, the part with about the colour of that nearest to the lesion."""
    if not skin.any():
        return skin
    # Freckles and hairs stay, and shade counts for less than hue.
    colours = to_lab(cv2.medianBlur(picture, 9)) * np.float32([0.4, 1, 1])
    near = skin & (distance <= np.percentile(distance[skin], 25))
    unlikeness = np.linalg.norm(colours - np.median(colours[near], 0), axis=2)
    return skin & (unlikeness <= 2 * np.median(unlikeness[near]) + 10)


def _proposals(first: Surroundings, second: Surroundings) -> Iterator[Registration]:
    """The turns and scales that most keypoints agree on, each from those that the last left."""
    ours = first.landmarks
    theirs = second.landmarks
    if min(len(ours.points), len(theirs.points)) < 2:
        return
    nearest = cv2.BFMatcher().knnMatch(
        ours.descriptors.astype(np.float32), theirs.descriptors.astype(np.float32), k=2
    )
    clear = [best for best, other in nearest if best.distance < _CLEARLY_NEARER * other.distance]
    # One match for each of theirs, or many could agree on a map that shrinks all to a point.
    pairs = {each.trainIdx: each.queryIdx for each in sorted(clear, key=lambda m: -m.distance)}
    here = first.points(ours.points[list(pairs.values())], ours.grey.shape) - first.centre
    there = second.points(theirs.points[list(pairs)], theirs.grey.shape)
    for _ in range(_PROPOSALS):
        if len(here) < 3:
            return
        matrix, inliers = cv2.estimateAffinePartial2D(
            here, there, ransacReprojThreshold=_SEARCH * second.step, maxIters=20_000
        )
        if matrix is None:
            return
        proposal = Registration(first, second, np.vstack([matrix.T[[2, 0, 1]], np.zeros((3, 2))]))
        if 1 / 4 < proposal.scale * first.step / second.step < 4:
            yield proposal
        here, there = (each[inliers[:, 0] == 0] for each in (here, there))


def _refined(registration: Registration) -> tuple[Registration, int]:
    """The map fitted to patches of skin, and in how many directions those agree with it."""
    first = registration.first
    # Both are seen at the resolution of the coarser.
    step = max(first.step, registration.second.step / registration.scale)
    tolerance = _TOLERANCE * step * registration.scale
    for _ in range(_ROUNDS):
        here, there = _matched_patches(registration, step)
        found = np.isfinite(there[:, 0])
        if found.sum() < _FEWEST_PATCHES:
            return registration, 0
        terms = _terms(here - first.centre)
        misses = np.linalg.norm(registration(here) - there, axis=1)
        # Least squares, in which patches that miss count for less and less.
        for softness in tolerance * np.geomspace(3, 0.7, 8):
            weights = 1 / (1 + (misses[found, None] / softness) ** 2)
            fit = np.linalg.lstsq(terms[found] * weights, there[found] * weights)[0]
            misses = np.linalg.norm(terms @ fit - there, axis=1)
        agrees = misses < tolerance
        if agrees.sum() < _FEWEST_PATCHES:
            return registration, 0
        error = float(np.sqrt(np.mean(misses[agrees] ** 2)))
        registration = replace(registration, coefficients=fit, error=error)
    return registration, _agreeing_directions(here - first.centre, agrees)


def _matched_patches(registration: Registration, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The middles of patches of skin that both show, and where each is in the second, or NaN."""
    first = registration.first
    grey, skin = first.skin_at(step)
    other, other_skin = registration.second.skin_at(step * registration.scale)
    both = skin & (distance_to(~registration.warp(other_skin, skin.shape)) > 1)
    ours = _texture(grey, both)
    theirs = np.pad(_texture(registration.warp(other, skin.shape), both), _SEARCH)
    half = _PATCH // 2
    cover = cv2.blur(both.astype(np.float32), (_PATCH, _PATCH))[half:-half:half, half:-half:half]
    corners = np.argwhere(cover > 0.5) * half
    shifts = np.zeros(corners.shape)
    wide = _PATCH + 2 * _SEARCH
    for at, (top, left) in enumerate(corners.tolist()):
        patch = ours[top : top + _PATCH, left : left + _PATCH]
        around = theirs[top : top + wide, left : left + wide]
        shifts[at] = _peak(cv2.matchTemplate(around, patch, cv2.TM_CCORR_NORMED)) - _SEARCH
    middles = corners[:, ::-1] + half
    here = first.points(middles, skin.shape)
    return here, registration(first.points(middles + shifts, skin.shape))


def _texture(grey: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """Only its sign, so that a hair or dust on the lens counts for no more than the skin."""
    return np.sign(detail_of(grey, 0.8, 2.5)) * skin


def _peak(correlation: np.ndarray) -> np.ndarray:
    """Its (x, y), to a fraction of a pixel. It is NaN if it is weak or on the edge."""
    _, height, _, (x, y) = cv2.minMaxLoc(correlation)
    if height < _LEAST_CORRELATION or not 0 < min(x, y) <= max(x, y) < len(correlation) - 1:
        return np.full(2, np.nan)
    before = correlation[[y, y - 1], [x - 1, x]]
    after = correlation[[y, y + 1], [x + 1, x]]
    # The top of a parabola along each axis.
    return np.array([x, y]) + (after - before) / (2 * (2 * height - before - after) + 1e-9)


def _agreeing_directions(offsets: np.ndarray, agrees: np.ndarray) -> int:
    """In how many directions from the lesion most of the nearest patches agree."""
    order = np.argsort(np.hypot(*offsets.T))
    directions = np.arctan2(*offsets[order].T) // (2 * np.pi / _DIRECTIONS) % _DIRECTIONS
    nearest = (agrees[order][directions == each][:_NEAREST_PATCHES] for each in range(_DIRECTIONS))
    # Neighbouring patches overlap, so one alone proves little.
    return sum(2 * each.sum() > max(len(each), 2) for each in nearest)


def _terms(offsets: np.ndarray) -> np.ndarray:
    x, y = np.moveaxis(offsets, -1, 0)
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], -1)

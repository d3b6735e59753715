"""Outlining the lesion that holds a stroke or a click.

The constants were set on the ISIC training images and on synthetic cubes.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_skinseg.assist.features import Features, blur
from napari_skinseg.assist.regions import edge_of, hull, radius_of, signed_distance, touching
from napari_skinseg.imaging.resizing import resize, resize_labels, within

_SEARCH_PIXELS, _FINAL_PIXELS = 4_500, 30_000
_CRISP_FRINGE = 2.2
_REACHES = (0.05, 0.1, 0.2, 0.35, 0.6, 3)

# How much each cue counts in a photograph, whose lesions fade into the skin. Set on the ISIC
# training images by `benchmarks/outline_weights.py`.
CUE_WEIGHTS = np.array(
    [-2.52, 1.56, 1.26, -1.61, 0.5, 0.05, -1.42, 1.76, 1.09, 2.99, 1.23, 2.47, -1.54], np.float32
)


@dataclass(frozen=True)
class Window:
    """A part of the picture at a resolution of its own. `barred` pixels are known not to be
    lesion."""

    box: tuple[slice, slice]
    values: np.ndarray
    seeds: np.ndarray
    barred: np.ndarray
    usable: np.ndarray
    far_skin: np.ndarray

    def fit(self, plane: np.ndarray) -> np.ndarray:
        """A whole-picture plane as this window sees it."""
        return resize(np.ascontiguousarray(plane[self.box], np.float32), self.seeds.shape)

    def paste(self, plane: np.ndarray, shape: tuple[int, int], elsewhere: float) -> np.ndarray:
        whole = np.full(shape, elsewhere, np.float32)
        whole[self.box] = resize(plane.astype(np.float32), whole[self.box].shape)
        return whole


@dataclass(frozen=True)
class Outline:
    """`evidence` is positive where a pixel looks like the lesion. `merit` compares outlines."""

    mask: np.ndarray
    evidence: np.ndarray
    merit: float


def outline(
    features: Features, seeds: np.ndarray, barred: np.ndarray, usable: np.ndarray
) -> Outline:
    """Try surroundings of several sizes, then refine the most convincing region at full detail."""
    rough, merit = search(features, seeds, barred, usable)
    window, region = close_up(features, rough, seeds, barred, usable)
    fading = features.photograph and _fringe(window, region) > _CRISP_FRINGE
    for _ in range(2):
        evidence = (
            cues(features, window, region) @ CUE_WEIGHTS if fading else _crisp(window, region)
        )
        region = _region(window, evidence, 0)
    evidence = np.where(region, np.maximum(evidence, 0.1), np.minimum(evidence, -0.1))
    evidence = window.paste(evidence, features.shape, -8)
    return Outline(evidence > 0, evidence, merit)


def search(
    features: Features, seeds: np.ndarray, barred: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, float]:
    best, highest, tried = seeds, -np.inf, set()
    for reach in _REACHES:
        window = _window(
            features, seeds, barred, usable, seeds, reach * min(features.shape), _SEARCH_PIXELS
        )
        if (corners := tuple((side.start, side.stop) for side in window.box)) in tried:
            continue
        tried.add(corners)
        inside = cv2.dilate(window.seeds.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        gap = -signed_distance(inside)
        starts = [gap > 0.55 * gap[window.usable | window.seeds].max()] + [window.barred] * bool(
            reach > 1 and window.barred.any()
        )
        for outside in starts:
            region, likeness = _grow(window, inside, outside & window.usable)
            if (merit := _merit(features, window, region, likeness)) > highest:
                best, highest = window.paste(region, features.shape, 0) > 0.5, merit
    return best | seeds, highest


def close_up(
    features: Features, rough: np.ndarray, seeds: np.ndarray, barred: np.ndarray, usable: np.ndarray
) -> tuple[Window, np.ndarray]:
    pixels = _FINAL_PIXELS // 3 if features.photograph else _FINAL_PIXELS
    window = _window(features, seeds, barred, usable, rough, 0.9 * radius_of(rough) + 4, pixels)
    return window, (window.fit(rough) > 0.5) | window.seeds


def cues(features: Features, window: Window, region: np.ndarray) -> np.ndarray:
    """(row, column, cue): likeness to the lesion at several scales, nearness to its level sets and
    their hull, unlikeness to skin, and texture."""
    radius, ring = radius_of(region), _ring(window, region)
    likeness, departure = _likeness(window, region, ring)
    likeness = blur(likeness, 0.7)
    clipped = likeness.clip(-0.2, 0.8)
    levels = [_region(window, blur(likeness, radius / 25), level) for level in (0.2, 0.4, 0.65)]
    nearness = [
        np.tanh(signed_distance(mask) / (0.4 * radius))
        for mask in (*levels, hull(levels[1]), region)
    ]
    texture = window.fit(features.texture)
    gain = np.median(texture[region]) - np.median(texture[ring])
    rough = (texture - np.median(texture[ring]) - gain / 2).clip(-1, 1) * np.clip(gain, 0, 1)
    beyond = (
        (window.values - window.far_skin)
        @ (toward := np.median(_thinned(window.values[region]), 0) - window.far_skin)
        / (toward @ toward + 1e-6)
    )
    soft = [
        blur(beyond.clip(-0.1, 0.6), radius / 20),
        clipped,
        blur(clipped, radius / 7),
        blur(likeness.clip(0, 0.3), radius / 20),
    ]
    return np.dstack(
        [
            np.ones_like(clipped),
            *soft,
            *nearness,
            np.log1p(blur(departure, 1)),
            rough,
            ~window.usable,
        ]
    ).astype(np.float32)


def _window(
    features: Features,
    seeds: np.ndarray,
    barred: np.ndarray,
    usable: np.ndarray,
    around: np.ndarray,
    margin: float,
    pixels: int,
) -> Window:
    left, top, width, height = cv2.boundingRect(around.view(np.uint8))
    pad = max(4, round(margin))
    rows = slice(max(0, top - pad), min(features.shape[0], top + height + pad))
    box = rows, slice(max(0, left - pad), min(features.shape[1], left + width + pad))
    shape = within(seeds[box].shape, pixels)
    values = np.dstack([resize(plane[box], shape) for plane in features.planes])
    held, shut = (resize(mask[box].astype(np.float32), shape) > 0 for mask in (seeds, barred))
    far = barred & usable if (barred & usable).any() else features.margin
    far_skin = np.median(_thinned(features.values[far]), 0)
    return Window(
        box,
        values,
        held,
        shut & ~held,
        resize_labels(np.ascontiguousarray(usable[box]), shape) | held,
        far_skin,
    )


def _grow(window: Window, inside: np.ndarray, outside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Learn the contrast from a region and its ring, redraw the region by it, and repeat."""
    outside = outside if outside.any() else edge_of(inside.shape)
    for _ in range(3):
        likeness = blur(_likeness(window, inside, outside)[0], 1.3)
        inside = _region(window, likeness, 0.36)
        outside = _ring(window, inside)
    return inside, likeness


def likeness_to(window: Window, region: np.ndarray) -> np.ndarray:
    """Each pixel's place from the skin just outside `region` (0) to the region itself (1)."""
    return _likeness(window, region, _ring(window, region, 0.6), caution=0.02)[0]


def _ring(window: Window, region: np.ndarray, radii: float = 1.2) -> np.ndarray:
    """The skin around a region, clear of its fringe."""
    gap, radius = -signed_distance(region), radius_of(region)
    for ring in ((gap > 0.11 * radius + 1) & (gap < radii * radius + 4) & window.usable, ~region):
        if np.count_nonzero(ring) > 8:
            return ring
    return edge_of(region.shape)


def _likeness(
    window: Window, inside: np.ndarray, outside: np.ndarray, caution: float = 0.2
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's place from skin (0) to lesion (1), and its distance from skin in any direction.

    `caution` discounts the directions in which the lesion itself varies.
    """
    skin = _thinned(window.values[outside])
    centre = np.median(skin, 0)
    skin = skin - centre
    size = np.square(skin).sum(1)
    skin = skin[size <= np.percentile(size, 75)]
    lesion = _thinned(window.values[inside]) - centre
    spread = 0.16 * skin.T @ skin / len(skin) + np.eye(len(centre), dtype=np.float32)
    contrast = np.median(lesion, 0)
    varied = lesion - contrast
    direction = np.linalg.solve(spread + caution * varied.T @ varied / len(varied), contrast)
    unit = max(np.percentile(lesion @ direction, 55), 0.3 * contrast @ direction) + 1e-6
    relative = window.values - centre
    departure = np.linalg.norm(relative @ np.linalg.inv(np.linalg.cholesky(spread)).T, axis=2)
    return relative @ (direction / unit).astype(np.float32), departure


def _fringe(window: Window, region: np.ndarray) -> float:
    """The mean width, in pixels, of what lies between skin and lesion around the border."""
    likeness, radius = blur(likeness_to(window, region), 0.5), radius_of(region)
    between = (np.abs(likeness - 0.5) < 0.35) & (np.abs(signed_distance(region)) < 3 + radius / 3)
    return np.count_nonzero(between) / (2 * np.pi * radius)


def _crisp(window: Window, region: np.ndarray) -> np.ndarray:
    """Evidence with the border halfway between the levels just inside and just outside it."""
    radius, depth = radius_of(region), signed_distance(region)
    likeness = blur(likeness_to(window, region), 0.6 + radius / 60)
    levels = []
    for side, usual in ((depth, 1), (-depth, 0)):
        band = ((side > 0.5 + radius / 12) & (side < 3 + radius / 3) & window.usable).astype(
            np.float32
        )
        total, weight = (
            cv2.blur(plane, (int(radius / 2) * 2 + 3,) * 2) for plane in (likeness * band, band)
        )
        levels.append((total + 0.02 * usual) / (weight + 0.02))
    return 8 * (likeness - np.clip(sum(levels) / 2, 0.25, 0.7))


def _region(window: Window, evidence: np.ndarray, level: float) -> np.ndarray:
    """What lies above `level` and hangs together with the seeds, without holes or thin tails."""
    above = (evidence > level) & window.usable & ~window.barred
    opened = cv2.morphologyEx(above.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)).view(
        bool
    )
    region = touching(opened | window.seeds, window.seeds)
    return ~touching(~region, edge_of(region.shape) | window.barred)


def _merit(features: Features, window: Window, region: np.ndarray, likeness: np.ndarray) -> float:
    """High for a large, compact region that differs from its surroundings and holds the strokes."""
    ring = _ring(window, region)
    inside, outside = (np.median(_thinned(window.values[mask]), 0) for mask in (region, ring))
    clutter = float(np.mean(np.abs(likeness[ring] - np.median(likeness[ring])).clip(0, 1)))
    rim = cv2.dilate(region.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~region
    cut = np.count_nonzero(region & edge_of(region.shape)) + np.count_nonzero(
        rim & (window.barred | ~window.usable)
    )
    cut_share = cut / (cut + np.count_nonzero(rim) + 1)
    zoom = (window.box[0].stop - window.box[0].start) / len(region)
    ragged = np.count_nonzero(rim) / (8 * radius_of(region))
    contrast = inside - outside
    # If the ring is itself part of the way from skin to lesion, the region is only a core.
    core = np.clip((outside - window.far_skin) @ contrast / (contrast @ contrast + 1e-6), 0, 1)
    return float(
        1.2 * np.log(np.linalg.norm(contrast) + 1e-3)
        + 0.6 * np.log(radius_of(region) * zoom / min(features.shape))
        - np.log(clutter + 0.05)
        - 1.3 * core
        - 11 * cut_share
        - 3.6 * ragged
        - 4.8 * np.mean(likeness[window.seeds] < 0.3)
    )


def _thinned(pixels: np.ndarray) -> np.ndarray:
    return pixels[:: 1 + len(pixels) // 400]

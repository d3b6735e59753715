"""Outlining a lesion in a cube, by how its spectrum differs from that of the skin around it.

The constants were set on the ISIC training images and on synthetic cubes.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_skinseg.assist.features import Features, blur
from napari_skinseg.assist.regions import edge_of, radius_of, signed_distance, touching
from napari_skinseg.imaging.resizing import resize, resize_labels, within

_SEARCH_PIXELS = 4_500
_FINAL_PIXELS = 30_000
_SEARCH_MARGINS = (0.05, 0.1, 0.2, 0.35, 0.6, 3)
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Window:
    """A part of the picture at a resolution of its own.

    `negative_mask` holds the pixels that are known not to be lesion.
    """

    box: tuple[slice, slice]
    values: np.ndarray
    seeds: np.ndarray
    negative_mask: np.ndarray
    usable: np.ndarray
    skin_reference: np.ndarray

    def crop(self, plane: np.ndarray) -> np.ndarray:
        """Crop and resize a whole-picture plane to this window."""
        return resize(np.ascontiguousarray(plane[self.box], np.float32), self.seeds.shape)

    def paste(self, plane: np.ndarray, shape: tuple[int, int], elsewhere: float) -> np.ndarray:
        whole = np.full(shape, elsewhere, np.float32)
        whole[self.box] = resize(plane.astype(np.float32), whole[self.box].shape)
        return whole


@dataclass(frozen=True)
class Outline:
    """One lesion's proposed mask.

    `evidence` is positive where a pixel looks like the lesion. `score` compares outlines.
    """

    mask: np.ndarray
    evidence: np.ndarray
    score: float


def outline(
    features: Features, seeds: np.ndarray, negative_mask: np.ndarray, usable: np.ndarray
) -> Outline:
    """Try surroundings of several sizes, then refine the best-scoring region at full detail."""
    coarse_mask, score = _search(features, seeds, negative_mask, usable)
    window, region = refinement_window(features, coarse_mask, seeds, negative_mask, usable)
    for _ in range(2):
        evidence = _border_evidence(window, region)
        region = _region(window, evidence, 0)
    evidence = np.where(region, np.maximum(evidence, 0.1), np.minimum(evidence, -0.1))
    evidence = window.paste(evidence, features.shape, -8)
    return Outline(evidence > 0, evidence, score)


def _search(
    features: Features, seeds: np.ndarray, negative_mask: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, float]:
    best = seeds
    best_score = -np.inf
    tried = set()
    for margin in _SEARCH_MARGINS:
        window = _window(
            features,
            seeds,
            negative_mask,
            usable,
            seeds,
            margin * min(features.shape),
            _SEARCH_PIXELS,
        )
        if (corners := tuple((side.start, side.stop) for side in window.box)) in tried:
            continue
        tried.add(corners)
        inside = cv2.dilate(window.seeds.view(np.uint8), _SQUARE).view(bool)
        gap = -signed_distance(inside)
        starts = [gap > 0.55 * gap[window.usable | window.seeds].max()]
        if margin > 1 and window.negative_mask.any():
            starts.append(window.negative_mask)
        for outside in starts:
            region, similarity = _grow(window, inside, outside & window.usable)
            if (score := _region_score(features, window, region, similarity)) > best_score:
                best = window.paste(region, features.shape, 0) > 0.5
                best_score = score
    return best | seeds, best_score


def refinement_window(
    features: Features,
    coarse_mask: np.ndarray,
    seeds: np.ndarray,
    negative_mask: np.ndarray,
    usable: np.ndarray,
) -> tuple[Window, np.ndarray]:
    window = _window(
        features,
        seeds,
        negative_mask,
        usable,
        coarse_mask,
        0.9 * radius_of(coarse_mask) + 4,
        _FINAL_PIXELS,
    )
    return window, (window.crop(coarse_mask) > 0.5) | window.seeds


def _window(
    features: Features,
    seeds: np.ndarray,
    negative_mask: np.ndarray,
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
    window_seeds, window_negatives = (
        resize(mask[box].astype(np.float32), shape) > 0 for mask in (seeds, negative_mask)
    )
    skin_mask = negative_mask & usable if (negative_mask & usable).any() else features.margin
    skin_reference = np.median(_subsample(features.values[skin_mask]), 0)
    return Window(
        box,
        values,
        window_seeds,
        window_negatives & ~window_seeds,
        resize_labels(np.ascontiguousarray(usable[box]), shape) | window_seeds,
        skin_reference,
    )


def _grow(window: Window, inside: np.ndarray, outside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Learn the contrast from a region and its ring, redraw the region by it, and repeat."""
    outside = outside if outside.any() else edge_of(inside.shape)
    for _ in range(3):
        similarity = blur(_similarity(window.values, inside, outside), 1.3)
        inside = _region(window, similarity, 0.36)
        outside = _ring(window.usable, inside)
    return inside, similarity


def lesion_similarity(values: np.ndarray, region: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Each pixel's place from the skin just outside `region` (0) to the region itself (1)."""
    return _similarity(values, region, _ring(usable, region, 0.6), lesion_variance_weight=0.02)


def _ring(usable: np.ndarray, region: np.ndarray, radii: float = 1.2) -> np.ndarray:
    """The skin around a region, clear of its border."""
    gap = -signed_distance(region)
    radius = radius_of(region)
    for ring in ((gap > 0.11 * radius + 1) & (gap < radii * radius + 4) & usable, ~region):
        if np.count_nonzero(ring) > 8:
            return ring
    return edge_of(region.shape)


def _similarity(
    values: np.ndarray, inside: np.ndarray, outside: np.ndarray, lesion_variance_weight: float = 0.2
) -> np.ndarray:
    """Each pixel's place from skin (0) to lesion (1).

    `lesion_variance_weight` discounts the directions in which the lesion itself varies.
    """
    skin = _subsample(values[outside])
    centre = np.median(skin, 0)
    skin = skin - centre
    size = np.square(skin).sum(1)
    skin = skin[size <= np.percentile(size, 75)]
    lesion = _subsample(values[inside] if inside.any() else values[0]) - centre
    covariance = 0.16 * skin.T @ skin / len(skin) + np.eye(len(centre), dtype=np.float32)
    contrast = np.median(lesion, 0)
    residuals = lesion - contrast
    direction = np.linalg.solve(
        covariance + lesion_variance_weight * residuals.T @ residuals / len(residuals), contrast
    )
    unit = max(np.percentile(lesion @ direction, 55), 0.3 * contrast @ direction) + 1e-6
    return (values - centre) @ (direction / unit).astype(np.float32)


def _border_evidence(window: Window, region: np.ndarray) -> np.ndarray:
    """Evidence with the border halfway between the levels just inside and just outside it."""
    radius = radius_of(region)
    depth = signed_distance(region)
    similarity = blur(lesion_similarity(window.values, region, window.usable), 0.6 + radius / 60)
    levels = []
    for side, prior in ((depth, 1), (-depth, 0)):
        near_border = (side > 0.5 + radius / 12) & (side < 3 + radius / 3)
        band = (near_border & window.usable).astype(np.float32)
        kernel = (int(radius / 2) * 2 + 3,) * 2
        total = cv2.blur(similarity * band, kernel)
        weight = cv2.blur(band, kernel)
        levels.append((total + 0.02 * prior) / (weight + 0.02))
    return 8 * (similarity - np.clip(sum(levels) / 2, 0.25, 0.7))


def _region(window: Window, evidence: np.ndarray, level: float) -> np.ndarray:
    """What lies above `level` and is connected to the seeds, without holes or thin tails."""
    above = (evidence > level) & window.usable & ~window.negative_mask
    opened = cv2.morphologyEx(above.view(np.uint8), cv2.MORPH_OPEN, _SQUARE).view(bool)
    region = touching(opened | window.seeds, window.seeds)
    return ~touching(~region, edge_of(region.shape) | window.negative_mask)


def _region_score(
    features: Features, window: Window, region: np.ndarray, similarity: np.ndarray
) -> float:
    """Score a region: high if it is large, compact, unlike its surroundings and holds the seeds."""
    ring = _ring(window.usable, region)
    inside, outside = (np.median(_subsample(window.values[mask]), 0) for mask in (region, ring))
    clutter = float(np.mean(np.abs(similarity[ring] - np.median(similarity[ring])).clip(0, 1)))
    rim = cv2.dilate(region.view(np.uint8), _SQUARE).view(bool) & ~region
    blocked = window.negative_mask | ~window.usable
    cut = np.count_nonzero(region & edge_of(region.shape)) + np.count_nonzero(rim & blocked)
    cut_share = cut / (cut + np.count_nonzero(rim) + 1)
    zoom = (window.box[0].stop - window.box[0].start) / len(region)
    irregularity = np.count_nonzero(rim) / (8 * radius_of(region))
    contrast = inside - outside
    # If the ring is itself part of the way from skin to lesion, the region is only a core.
    core = np.clip(
        (outside - window.skin_reference) @ contrast / (contrast @ contrast + 1e-6), 0, 1
    )
    return float(
        1.2 * np.log(np.linalg.norm(contrast) + 1e-3)
        + 0.6 * np.log(radius_of(region) * zoom / min(features.shape))
        - np.log(clutter + 0.05)
        - 1.3 * core
        - 11 * cut_share
        - 3.6 * irregularity
        - 4.8 * np.mean(similarity[window.seeds] < 0.3)
    )


def _subsample(pixels: np.ndarray) -> np.ndarray:
    return pixels[:: 1 + len(pixels) // 400]

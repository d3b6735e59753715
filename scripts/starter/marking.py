"""The annotator whom the click network learns from. Masks are boolean (GRID, GRID)."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from napari_skinseg.assist.prompts import GRID, prompt_planes
from napari_skinseg.assist.regions import radius_of, signed_distance
from scripts.starter.painting import noise


def _empty() -> np.ndarray:
    return np.zeros((GRID, GRID), bool)


@dataclass
class Correction:
    """One outline on its way to `target`, a share from 0 to 1 for each pixel."""

    target: np.ndarray
    outline: np.ndarray
    inside: np.ndarray = field(default_factory=_empty)
    outside: np.ndarray = field(default_factory=_empty)

    def prompts(self) -> np.ndarray:
        return prompt_planes(self.outline, self.inside, self.outside)

    def mark_largest_error(self, random: Generator) -> None:
        """Click in its middle or anywhere in it, or draw a stroke there."""
        truth = self.target > 0.5
        errors = [_largest(truth & ~self.outline), _largest(self.outline & ~truth)]
        missed = errors[0].sum() >= errors[1].sum()
        error = errors[0] if missed else errors[1]
        if not error.any():
            return
        marks = self.inside if missed else self.outside
        choice = random.random()
        if choice < 0.1:
            marks |= _stroke(random, error)
            return
        depth = _depth(error)
        least = depth.max() * (0.97 if choice < 0.72 else random.uniform(0, 0.7))
        marks.flat[random.choice(np.flatnonzero(depth > least))] = True


def begin(random: Generator, lesion: np.ndarray, first: np.ndarray, exact: bool) -> Correction:
    """Choose a target and a starting outline, given the true shares and the `first` outline.

    The picture network comes to know its training masks too well. So the target is often another
    annotator's plausible mask, which only the marks reveal.
    """
    truth = lesion > 0.5
    if not truth.any():
        correction = Correction(lesion, first)
        correction.inside.flat[random.integers(GRID * GRID)] = not first.any()
        return correction
    target = lesion
    if random.random() < (0.2 if exact else 0.55):
        looseness = random.normal(0.01, 0.08)
        target = _redrawn(random, truth, looseness, random.uniform(0, 0.09))
        if first.any() and random.random() < 0.25:
            first = _redrawn(random, first, looseness, 0) > 0.5
    choice = random.random()
    if choice < 0.22:
        first = _empty()
    elif choice < 0.4:
        first = _redrawn(random, target > 0.5, random.normal(0, 0.06), random.uniform(0.02, 0.2))
    correction = Correction(target, first > 0.5)
    _add_earlier_marks(random, correction)
    return correction


def _add_earlier_marks(random: Generator, correction: Correction) -> None:
    truth = correction.target > 0.5
    choice = random.random()
    if choice < 0.12:
        for marks, region in ((correction.inside, truth), (correction.outside, ~truth)):
            depth = _depth(region)
            marks |= _stroke(random, depth > 0.3 * depth.max())
    elif choice < 0.4 and correction.outline.any():
        depth = signed_distance(truth)
        near = np.flatnonzero((np.abs(depth) < 4) & (truth == correction.outline))
        for pixel in random.choice(near, min(len(near), random.integers(1, 7))):
            (correction.inside if truth.flat[pixel] else correction.outside).flat[pixel] = True
    elif choice < 0.6 and correction.outline.any():
        correction.inside.flat[_depth(truth).argmax()] = truth.any()


def _redrawn(random: Generator, mask: np.ndarray, looseness: float, wobble: float) -> np.ndarray:
    """Move the border, by amounts in radii."""
    radius = radius_of(mask)
    cells = int(np.clip(GRID / radius * random.uniform(0.7, 2), 2, 30))
    bumps = noise(random, cells, GRID)
    bumps = bumps * np.abs(bumps) if random.random() < 0.5 else bumps
    depth = cv2.GaussianBlur(signed_distance(mask), (0, 0), 0.8)
    return (0.5 + depth + radius * (looseness + wobble * bumps.clip(-3, 3))).clip(0, 1)


def _stroke(random: Generator, region: np.ndarray) -> np.ndarray:
    pixels = np.argwhere(region)
    if not len(pixels):
        return region
    start, end = pixels[random.integers(len(pixels), size=2), ::-1].tolist()
    line = cv2.line(np.zeros(region.shape, np.uint8), start, end, 1, int(random.integers(1, 4)))
    return line.view(bool) & region


def _largest(mask: np.ndarray) -> np.ndarray:
    count, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return parts == 1 + stats[1:, 4].argmax() if count > 1 else mask


def _depth(mask: np.ndarray) -> np.ndarray:
    padded = cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    return cv2.distanceTransform(padded, cv2.DIST_L2, 5)[1:-1, 1:-1]

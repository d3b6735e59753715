"""The annotator whom the decoder learns from. Masks are boolean (GRID, GRID)."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from napari_skinseg.assist.likeness import likeness_to_lesion
from napari_skinseg.assist.prompts import GRID, marked_prompts
from napari_skinseg.imaging.regions import radius_of, signed_distance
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

    def next_prompts(self, random: Generator, features: np.ndarray) -> np.ndarray:
        """Mark the largest error: in its middle, anywhere in it, or with a stroke."""
        truth = self.target > 0.5
        errors = [_largest(truth & ~self.outline), _largest(self.outline & ~truth)]
        missed = errors[0].sum() >= errors[1].sum()
        error = errors[0] if missed else errors[1]
        mark = _empty()
        choice = random.random()
        if not error.any():
            # A click on healthy skin, whose answer is of no quality.
            mark.flat[random.choice(np.flatnonzero(~truth | truth.all()))] = True
        elif choice < 0.1:
            mark = _stroke(random, error)
        else:
            depth = _depth(error)
            least = depth.max() * (0.97 if choice < 0.72 else random.uniform(0, 0.7))
            mark.flat[random.choice(np.flatnonzero(depth > least))] = True
        (self.inside if missed else self.outside)[mark] = True
        likeness = likeness_to_lesion(features, self.outline, mark)
        return marked_prompts(self.outline, self.inside, self.outside, likeness)


def begin(
    random: Generator, lesion: np.ndarray, first: np.ndarray, others: np.ndarray, exact: bool
) -> Correction:
    """Choose a target and a starting outline, given the true shares and the `first` outline.

    The network comes to know its training masks too well. So the target is often another
    annotator's plausible mask, which only the marks reveal. `others` are further lesions.
    """
    truth = lesion > 0.5
    if not truth.any():
        return Correction(lesion, first)
    target = lesion
    if random.random() < (0.12 if exact else 0.3):
        looseness = random.normal(0.01, 0.08)
        target = _redrawn(random, truth, looseness, random.uniform(0, 0.09))
    choice = random.random()
    if choice < (0.5 if exact else 0.2):
        first = _empty()
    elif choice < (0.7 if exact else 0.35):
        first = _redrawn(random, target > 0.5, random.normal(0, 0.1), random.uniform(0.02, 0.25))
    first = (first > 0.5) & (others == 0)
    # Some of the other lesions are outlined already, and one more may be wanted.
    count, parts = cv2.connectedComponents((others > 0.5).view(np.uint8))
    kept = (random.random(count) < random.uniform(0, 1.3))[parts] & (parts > 0)
    wanted = kept | ((parts == random.integers(1, max(2, count))) & first.any())
    correction = Correction(np.maximum(target, wanted), first | kept)
    _add_earlier_marks(random, correction)
    return correction


def _add_earlier_marks(random: Generator, correction: Correction) -> None:
    truth = correction.target > 0.5
    right = truth == correction.outline
    choice = random.random()
    if choice < 0.1:
        for marks, region in ((correction.inside, truth), (correction.outside, ~truth)):
            depth = _depth(region)
            marks |= _stroke(random, depth > 0.3 * depth.max())
    elif choice < 0.4 and correction.outline.any():
        near = np.flatnonzero((np.abs(signed_distance(truth)) < 6) & right)
        for pixel in random.choice(near, min(len(near), random.integers(1, 7))):
            (correction.inside if truth.flat[pixel] else correction.outside).flat[pixel] = True
    elif choice < 0.55 and (truth & right).any():
        correction.inside.flat[_depth(truth & right).argmax()] = True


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

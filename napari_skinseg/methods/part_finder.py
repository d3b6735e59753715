"""Finding the parts of a lesion, such as an ulcer, once any method has outlined it.

Each part has a small classifier of the pixels inside the lesion, so it cannot move an outline.
It sees their spectra and texture, and what the starter finds standing out among them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from warnings import catch_warnings

import cv2
import numpy as np
from scipy.ndimage import find_objects

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Box
from napari_skinseg.assist.picture import Picture
from napari_skinseg.assist.prompts import SIDE, unmarked_prompts
from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.progress import counting
from napari_skinseg.imaging.resizing import Shape, likeliest, resize_labels, within
from napari_skinseg.methods.contract import Arrays, Example, Fit, prefix, unprefix
from napari_skinseg.methods.example_cache import cached
from napari_skinseg.methods.scans import Scan, input_settings
from napari_skinseg.scoring.lesions import lesion_map

# Stored classifiers were fitted to the features that these and the starter give.
_BINS = 12
_CELLS = 128**2
_ZOOM = 1.2
_BLURS = (0.01, 0.03, 0.08)
"""As shares of the lesion's width."""

_MOST_LESIONS = 40
_PIXELS_PER_CASE = 600
_DRAWN_PER_SIDE = 2_000, 20_000
_HIDDEN_UNITS = 32
_EPOCHS = 15
_PENALTY = 0.1
_LEAST_SHARE = 0.01
"""A piece of a part that covers less of its lesion is taken for noise."""


class _Lesion(NamedTuple):
    """`features` is (row, column, feature), on the same grid over the `box` as `inside`."""

    box: Box
    pixels: np.ndarray
    inside: np.ndarray
    features: np.ndarray


@dataclass(frozen=True)
class PartFinder:
    """`heads` holds the weights of a network with one hidden layer for each part's value."""

    heads: Mapping[int, Arrays]

    @classmethod
    def restore(cls, values: Sequence[int], arrays: Arrays) -> PartFinder:
        return cls({value: unprefix(str(value), arrays) for value in values})

    def arrays(self) -> Arrays:
        heads = (prefix(str(value), head) for value, head in self.heads.items())
        return {name: array for head in heads for name, array in head.items()}

    def find(self, scan: Scan, labels: np.ndarray) -> np.ndarray | None:
        """Each part's value on its pixels and 0 elsewhere, or None if there is no part."""
        parts = np.zeros(labels.shape, np.uint8)
        for lesion in _lesions(scan, labels):
            logits = [_part_logits(head, lesion) for head in self.heads.values()]
            scores = np.stack([np.zeros_like(logits[0]), *logits])
            found = likeliest(scores, [0, *self.heads], lesion.box.shape)
            np.copyto(parts[lesion.box.slices], found, where=lesion.pixels)
        return parts if parts.any() else None


def fit_part_finder(fit: Fit, spec: ModelSpec) -> PartFinder | None:
    """Learn each part that an approved mask shows, from the masks in which it was looked for."""
    examples = [each for each in fit.examples if each.complete] if fit.parts else []
    samples = [
        cached(fit.cache, each, ("parts", input_settings(spec)), partial(_sample, fit, each, spec))
        for each in counting(examples, "Learning the parts of lesions", fit.on_progress)
    ]
    heads = {}
    for value in fit.parts:
        own = [found for each in samples if (found := unprefix(str(value), each))]
        if own:
            joined = {name: np.concatenate([each[name] for each in own]) for name in own[0]}
            if joined["is_part"].any():
                heads[value] = _fit_head(**joined, seed=fit.budget.seed)
    return PartFinder(heads) if heads else None


def _lesions(scan: Scan, labels: np.ndarray) -> Iterator[_Lesion]:
    numbers = lesion_map(labels)
    is_lesion = labels == LESION
    picture = Picture(scan.digest, None)
    for number, (rows, columns) in enumerate(find_objects(numbers)[:_MOST_LESIONS], 1):
        box = Box(rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start)
        pixels = (numbers[box.slices] == number) & is_lesion[box.slices]
        inside = resize_labels(pixels, within(box.shape, _CELLS))
        if inside.any():
            spectra = scan.binned_scores(picture.scores(box, inside.shape), _BINS)
            features = _features(np.dstack(list(spectra)), inside)
            salience = _standing_out(scan.picture, is_lesion, box, inside.shape)
            yield _Lesion(box, pixels, inside, np.dstack([features, salience]))


def _standing_out(picture: Picture, is_lesion: np.ndarray, box: Box, grid: Shape) -> np.ndarray:
    """What the starter takes for a lesion, from -1 to 1, once the skin has the lesion's tone."""
    window = box.window(_ZOOM, picture.shape)
    pixels = picture.pixels(window)
    inside = window.sample(is_lesion, (SIDE, SIDE))
    if inside.any():
        pixels = np.where(inside[..., None], pixels, np.median(pixels[inside], 0).astype(np.uint8))
    logits, _ = starter.network().answer(pixels, unmarked_prompts())
    return window.project(np.tanh(logits[-1] / 4), box, grid)


def _features(spectra: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Each cell's spectrum, how it departs from the lesion's at several scales, and its texture.

    Only the lesion's own cells count, so that the skin does not tint its rim.
    """
    weight = inside[..., None].astype(np.float32)

    def blurred(planes: np.ndarray, share: float) -> np.ndarray:
        weighted = np.dstack([planes * weight, weight]).astype(np.float32)
        sums = cv2.GaussianBlur(weighted, (0, 0), share * inside.sum() ** 0.5)
        return sums[..., :-1] / np.maximum(sums[..., -1:], 1e-4)

    # Shading changes the level of absorbance, and leaves its shape.
    level = spectra.mean(2, keepdims=True)
    spectra = np.dstack([spectra - level, level])
    usual = np.median(spectra[inside], 0)
    levels = [blurred(spectra, share) for share in _BLURS]
    roughness = np.abs(spectra - levels[1])
    roughness = np.dstack([roughness[..., :-1].mean(2), roughness[..., -1]])
    textures = [np.log(blurred(roughness, share) + 0.003) for share in _BLURS[1:]]
    return np.dstack([levels[0], *(each - usual for each in levels), *textures])


def _sample(fit: Fit, example: Example, spec: ModelSpec) -> Arrays:
    """For each part that was looked for, some pixels in it and out of it, weighted by area."""
    if not (parts := example.parts()):
        return {}
    scan = Scan(example.open(), spec, fit.cache)
    labels = example.targets()
    valid_mask = scan.digest.valid_at(labels.shape)
    lesions = list(_lesions(scan, labels))
    if not lesions:
        return {}
    counted = [each.inside & each.box.sample(valid_mask, each.inside.shape) for each in lesions]
    pairs = list(zip(lesions, counted, strict=True))
    features = np.concatenate([each.features[cells] for each, cells in pairs])
    random = np.random.default_rng(0)
    arrays: Arrays = {}
    for value, pixels in parts.items():
        is_part = np.concatenate(
            [each.box.sample(pixels, cells.shape)[cells] for each, cells in pairs]
        )
        sides = [np.flatnonzero(is_part), np.flatnonzero(~is_part)]
        drawn = [random.permutation(side)[: _PIXELS_PER_CASE // 2] for side in sides]
        shares = [
            len(side) / max(1, len(is_part) * len(few))
            for side, few in zip(sides, drawn, strict=True)
        ]
        chosen = np.concatenate(drawn)
        own = {
            "features": features[chosen].astype(np.float32),
            "is_part": is_part[chosen],
            "weights": np.repeat(shares, list(map(len, drawn))),
        }
        arrays |= prefix(str(value), own)
    return arrays


def _fit_head(features: np.ndarray, is_part: np.ndarray, weights: np.ndarray, seed: int) -> Arrays:
    from sklearn.exceptions import ConvergenceWarning  # Slow to import.
    from sklearn.neural_network import MLPClassifier

    centre = features.mean(0)
    spread = features.std(0) + 1e-4
    scaled = (features - centre) / spread
    # Drawn evenly from both sides, so that a small part is learnt too. The threshold undoes that.
    random = np.random.default_rng(seed)
    sides = [np.flatnonzero(side) for side in (is_part, ~is_part) if side.any()]
    count = int(np.clip(len(features), *_DRAWN_PER_SIDE))
    drawn = np.concatenate(
        [random.choice(side, count, p=weights[side] / weights[side].sum()) for side in sides]
    )
    network = MLPClassifier(
        (_HIDDEN_UNITS,),
        alpha=_PENALTY,
        max_iter=_EPOCHS,
        learning_rate_init=0.003,
        random_state=seed % 2**32,
    )
    with catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(scaled[drawn], is_part[drawn])
    hidden = network.coefs_[0] / spread[:, None]
    head = {
        "hidden": hidden,
        "hidden_bias": network.intercepts_[0] - centre @ hidden,
        "output": network.coefs_[1][:, 0],
        "output_bias": network.intercepts_[1],
    }
    head["output_bias"] -= _best_threshold(_logits(head, features), is_part, weights)
    return head


def _best_threshold(logits: np.ndarray, is_part: np.ndarray, weights: np.ndarray) -> float:
    """The logit above which calling pixels the part gives the highest Dice."""
    order = np.argsort(-logits)
    found = np.cumsum(weights[order])
    right = np.cumsum((weights * is_part)[order])
    last = int(np.argmax(right / (found + right[-1])))
    return float(logits[order[last : last + 2]].mean())


def _logits(head: Arrays, features: np.ndarray) -> np.ndarray:
    hidden = np.maximum(features @ head["hidden"] + head["hidden_bias"], 0)
    return (hidden @ head["output"] + head["output_bias"]).astype(np.float32)


def _part_logits(head: Arrays, lesion: _Lesion) -> np.ndarray:
    """On the lesion's grid, and negative on the pieces that are too small."""
    logits = _logits(head, lesion.features)
    _, pieces, boxes, _ = cv2.connectedComponentsWithStats(
        ((logits > 0) & lesion.inside).view(np.uint8)
    )
    is_kept = boxes[:, cv2.CC_STAT_AREA] >= _LEAST_SHARE * lesion.inside.sum()
    is_kept[0] = False
    near_kept = cv2.dilate(is_kept[pieces].view(np.uint8), None).view(bool)
    return np.where(near_kept, logits, -np.abs(logits))

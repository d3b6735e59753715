"""Fit the weights of the border features for lesions in photographs, on the ISIC training images.

python -m benchmarks.outline_weights
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

import napari_skinseg as skinseg
from benchmarks.data import isic_cases
from benchmarks.simulated_user import LESION, SKIN, depth_in, strokes_for
from napari_skinseg.assist import outlining
from napari_skinseg.imaging.resizing import resize, resize_labels


def fit_weights(cases: Iterable[tuple[Any, np.ndarray]]) -> np.ndarray:
    """Half of the examples start from strokes and half from a click."""
    random = np.random.default_rng(0)
    samples = []
    truths = []
    weights = []
    for assistant, labels in cases:
        features = assistant.features
        truth = resize_labels(labels, features.shape) == LESION
        strokes = strokes_for(labels, random)
        drawn = [
            resize((strokes == value).astype(np.float32), features.shape) > 0
            for value in (LESION, SKIN)
        ]
        click = np.arange(truth.size).reshape(truth.shape) == depth_in(truth).argmax()
        for seeds, negative_mask in (drawn, (click, np.zeros_like(click))):
            coarse_mask, _ = outlining.search(features, seeds, negative_mask, features.usable)
            window, region = outlining.refinement_window(
                features, coarse_mask, seeds, negative_mask, features.usable
            )
            inside = window.crop(truth).ravel() > 0.5
            if np.count_nonzero(coarse_mask & truth) > 0.35 * np.count_nonzero(coarse_mask | truth):
                chosen = random.integers(len(inside), size=1000)
                planes = outlining.border_features(features, window, region)
                samples.append(planes.reshape(len(inside), -1)[chosen])
                truths.append(inside[chosen])
                weights.append(np.full(len(chosen), 1 / inside.mean()))
    fitted = LogisticRegression(C=0.003, fit_intercept=False, max_iter=500)
    fitted.fit(np.concatenate(samples), np.concatenate(truths), np.concatenate(weights))
    return fitted.coef_[0]


if __name__ == "__main__":
    print(
        fit_weights((skinseg.Assistant(cube), labels) for cube, labels, _ in isic_cases("train"))
        .round(2)
        .tolist()
    )

"""Made-up spectra for a training window, so that the decoder learns how far to trust them."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from napari_skinseg.assist.likeness import likeness, spectral_features
from napari_skinseg.assist.prompts import GRID
from napari_skinseg.imaging.regions import signed_distance
from scripts.starter.painting import log_uniform, noise, step


def made_up_features(random: Generator, colours: np.ndarray, band: np.ndarray | None) -> np.ndarray:
    """The features of a photograph or of a cube with these (3, GRID, GRID) colours.

    In the boolean `band`, a further band absorbs that the colours do not show.
    """
    planes = list(-np.log(colours + 0.01))
    if band is None and random.random() < 0.6:
        return spectral_features(np.array(planes))
    grain = log_uniform(random, 0.002, 0.02)
    hidden = grain * log_uniform(random, 0.1, 3) * _patches(random)
    if band is not None and band.any():
        depth = grain * log_uniform(random, 1.5, 40) * random.choice([-1, 1])
        texture = 1 + random.uniform(0, 0.2) * noise(random, 14, GRID)
        hidden += depth * texture * step(signed_distance(band), log_uniform(random, 0.4, 2.5))
    planes += [hidden, *(np.zeros_like(hidden) for _ in range(random.integers(8)))]
    absorbance = np.array(planes, np.float32)
    absorbance += grain * random.standard_normal(absorbance.shape, np.float32)
    return spectral_features(absorbance)


def classifier_evidence(random: Generator, features: np.ndarray, lesion: np.ndarray) -> np.ndarray:
    """The probabilities that a study's pixel classifier might give, with its mistakes."""
    level = likeness(features, lesion, ~lesion) - 0.5 if lesion.any() else -0.5
    level += random.normal(0, 0.08) + log_uniform(random, 0.01, 0.2) * _patches(random)
    return expit(log_uniform(random, 4, 16) * level).astype(np.float32)


def _patches(random: Generator) -> np.ndarray:
    return noise(random, int(log_uniform(random, 3, 30)), GRID)

"""Putting a picture of skin on a limb, before a backdrop that is cut from real photographs."""

from functools import cache

import cv2
import numpy as np
import skimage.data
from numpy.random import Generator

from napari_skinseg.assist.prompts import SIDE
from napari_skinseg.imaging.regions import signed_distance
from scripts.starter import painting
from scripts.starter.painting import log_uniform

# These come with scikit-image, and are CC0 or in the public domain.
_PHOTOGRAPHS = ("brick", "grass", "gravel", "coffee", "rocket", "clock")


def limb(random: Generator, lesion: np.ndarray) -> np.ndarray:
    """The distance inside a limb or a rounded piece of skin that holds the lesion."""
    places = np.argwhere(lesion)
    middle = places.mean(0) if len(places) else random.uniform(0.3, 0.7, 2) * SIDE
    extent = np.linalg.norm(places - middle, axis=1).max() if len(places) else 10
    width = extent * 1.2 + log_uniform(random, 10, 70)
    body = painting.blob(random, middle + random.normal(0, width / 8, 2), width) > 0
    for _ in range(random.choice(3, p=[0.25, 0.45, 0.3])):
        angle = random.uniform(0, 7)
        end = middle + 2 * SIDE * np.array([np.sin(angle), np.cos(angle)])
        ends = np.array([middle, end]).astype(int)[:, ::-1].tolist()
        cv2.line(body.view(np.uint8), *ends, 1, round(2 * width * random.uniform(0.7, 1.1)))
    depth = np.maximum(signed_distance(body), signed_distance(lesion) + 6)
    return cv2.GaussianBlur(depth + 2 * painting.noise(random, 6), (0, 0), 3)


def backdrop(random: Generator) -> np.ndarray:
    """Up to three surfaces side by side."""
    picture = _surface(random)
    for _ in range(random.integers(3)):
        other = painting.blob(random, random.uniform(0, SIDE, 2), random.uniform(40, 160))
        picture = painting.blend(picture, painting.step(other, 1), _surface(random))
    return picture


def _surface(random: Generator) -> np.ndarray:
    choice = random.random()
    if choice < 0.15:
        return np.zeros((SIDE, SIDE, 3), np.float32)
    colour = log_uniform(random, 0.1, 1) * np.exp(
        random.normal(0, log_uniform(random, 0.02, 0.4), 3)
    )
    colour[0] = min(colour[0], 1.1 * colour[1:].max())
    if choice < 0.5:
        folds = np.abs(painting.noise(random, int(random.integers(2, 14))))
        flat = np.full((SIDE, SIDE, 3), colour, np.float32)
        return painting.absorb(flat, random.uniform(0, 0.3) * folds, np.ones(3))
    photograph = _photograph(random.choice(_PHOTOGRAPHS))
    side = int(min(photograph.shape[:2]) * random.uniform(0.15, 1))
    top, left = random.integers(np.subtract(photograph.shape[:2], side - 1))
    cut = cv2.resize(photograph[top : top + side, left : left + side], (SIDE, SIDE))
    return (np.rot90(cut, random.integers(4)) * colour / colour.max() ** 0.7).astype(np.float32)


@cache
def _photograph(name: str) -> np.ndarray:
    pixels = np.atleast_3d(getattr(skimage.data, name)()).astype(np.float32) / 255
    return pixels * np.ones(3, np.float32)

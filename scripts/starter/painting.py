"""Painting what dermoscopy lacks onto float32 (SIDE, SIDE, 3) sRGB pictures in 0 to 1."""

import cv2
import numpy as np
from numpy.random import Generator

from napari_skinseg.assist.prompts import SIDE
from napari_skinseg.imaging.regions import radius_of, signed_distance

ROWS, COLUMNS = np.indices((SIDE, SIDE), np.float32)

# How much of the red, green and blue each absorbs.
MELANIN = np.array([0.65, 1.0, 1.15], np.float32)
BLOOD = np.array([0.2, 1.0, 0.8], np.float32)


def noise(random: Generator, cells: int, side: int = SIDE) -> np.ndarray:
    grid = random.standard_normal((cells + 1, cells + 1), np.float32)
    return cv2.resize(grid, (side, side), interpolation=cv2.INTER_CUBIC)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def step(distance: np.ndarray, width: float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(distance / width)


def absorb(picture: np.ndarray, amount: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return picture * cv2.exp(cv2.merge([amount * -float(share) for share in colour]))


def blend(picture: np.ndarray, cover: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return picture + cv2.merge([cover] * 3) * (colour.astype(np.float32) - picture)


def blob(random: Generator, centre: np.ndarray, radius: float) -> np.ndarray:
    """Roughly the distance inside an irregular outline; negative outside it."""
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    radii = np.ones(64)
    roughness = random.uniform(-0.1, 0.55)
    for lobes in range(2, 10):
        amplitude = random.random() * max(0, roughness) / lobes**1.1
        radii += amplitude * np.cos(lobes * angles + random.uniform(0, 7))
    points = centre[::-1] + (radius * radii * np.array([np.cos(angles), np.sin(angles)])).T
    mask = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [(16 * points).astype(np.int32)], 1, 8, 4)
    return signed_distance(mask.view(bool))


def plain_skin(random: Generator) -> np.ndarray:
    tone = np.exp(-log_uniform(random, 0.08, 1.1) * MELANIN - random.uniform(0.03, 0.22) * BLOOD)
    return np.full((SIDE, SIDE, 3), tone, np.float32)


def weathered(random: Generator, picture: np.ndarray) -> np.ndarray:
    """Add the blotches, pores and freckles of sun-damaged skin."""
    damage = log_uniform(random, 0.005, 0.06)
    redness = noise(random, 4) + noise(random, 12) + 0.6 * noise(random, 40)
    picture = absorb(picture, damage * redness, BLOOD)
    freckles = np.maximum(noise(random, int(random.integers(20, 60))) - 1.7, 0)
    pigment = damage * (0.5 * noise(random, 9) + random.uniform(0, 8) * freckles)
    return absorb(picture, pigment + log_uniform(random, 0.003, 0.03) * noise(random, 100), MELANIN)


def with_spot(random: Generator, picture: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Paint an even lesion with a sharp border: mostly brown or red, but of any colour."""
    colour = (MELANIN, MELANIN, BLOOD, -0.4 * MELANIN, random.uniform(-0.6, 1, 3))[
        random.integers(5)
    ]
    amount = log_uniform(random, 0.1, 1.5) * step(depth, log_uniform(random, 0.4, 3))
    return absorb(picture, amount * (1 + random.uniform(0, 0.2) * noise(random, 14)), colour)


def with_carcinoma(random: Generator, picture: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Paint a pink or pearly lesion that is raised and shiny, and may have crusts and vessels."""
    radius = radius_of(depth > 0)
    cells = int(np.clip(SIDE / radius * random.uniform(1.2, 3), 4, 70))
    edge = depth + 0.06 * radius * noise(random, cells)
    cover = step(edge, log_uniform(random, 0.03, 0.2) * radius)
    redness = random.uniform(-0.04, 0.3) + random.uniform(0.02, 0.12) * noise(random, cells)
    redness += random.uniform(0, 0.3) * np.exp(-np.square(8 * noise(random, cells)))
    picture = absorb(picture, cover * redness, BLOOD)
    picture = absorb(picture, cover * random.uniform(-0.2, 0.1), MELANIN)
    if random.random() < 0.4:
        picture = absorb(picture, random.uniform(0, 0.15) * step(depth + radius / 3, radius), BLOOD)
    for colour in ([0.4, 0.1, 0.1], [0.2, 0.13, 0.13], [0.85, 0.75, 0.6]):
        if random.random() < 0.35:
            crust = noise(random, cells) + 2.5 * (depth / radius).clip(-1, 1)
            crust = step(crust - random.uniform(1.2, 2.4), 0.2) * cover * random.uniform(0.5, 1)
            picture = blend(picture, crust, np.array(colour) * random.uniform(0.7, 1.2))
    height = step(depth - 0.1 * radius, 0.25 * radius) * (1 + 0.15 * noise(random, cells))
    slope = np.gradient(cv2.GaussianBlur(height, (0, 0), 1.5), axis=random.integers(2)) * radius
    picture = absorb(picture, random.uniform(-0.13, 0.13) * slope, np.ones(3))
    shine = step(noise(random, min(90, 3 * cells)) - random.uniform(1.2, 2.8), 0.3)
    return blend(picture, shine * cover * random.uniform(0.2, 0.9), np.ones(3))


def with_core(random: Generator, picture: np.ndarray, lesion: np.ndarray) -> np.ndarray:
    """Give a lesion a blue-grey veil or a pale scar."""
    depth = signed_distance(lesion)
    depth = depth / max(1, depth.max())
    depth += random.uniform(0, 0.12) * noise(random, 8) - random.uniform(0.25, 0.6)
    core = step(depth, log_uniform(random, 0.01, 0.15)) * lesion
    skin = np.percentile(picture[::8, ::8], 85, axis=(0, 1))
    colour = skin if random.random() < 0.5 else np.array([0.42, 0.47, 0.58])
    return blend(picture, core * random.uniform(0.6, 1), colour * random.uniform(0.8, 1.15))


def with_hair(random: Generator, picture: np.ndarray) -> np.ndarray:
    hair = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(random.integers(1, 25)):
        heading = random.uniform(0, 7) + np.cumsum(random.normal(0.02, 0.08, 16))
        steps = np.column_stack([np.cos(heading), np.sin(heading)]) * random.uniform(3, 12)
        points = random.uniform(0, SIDE, 2) + np.cumsum(steps, 0)
        cv2.polylines(hair, [(points * 16).astype(np.int32)], False, 255, 1, cv2.LINE_AA, 4)
    cover = hair.astype(np.float32) * (random.uniform(0.3, 1) / 255)
    return blend(picture, cover, np.array([1, 0.85, 0.75]) * log_uniform(random, 0.05, 0.8))


def with_ink(random: Generator, picture: np.ndarray, lesion: np.ndarray) -> np.ndarray:
    """Draw a surgeon's ring or dots around the lesion."""
    radius = radius_of(lesion)
    gap = -signed_distance(lesion) + 0.08 * radius * noise(random, 5)
    width = 1 + radius * random.uniform(0.02, 0.12)
    ring = step(width - np.abs(gap - width - radius * random.uniform(0.2, 1)), 0.8)
    ring *= step(noise(random, 10) - random.uniform(-2, 0.8), 0.2) * ~lesion
    colour = np.array([0.25, 0.15, 0.5]) * random.uniform(0.2, 1.3, 3)
    return blend(picture, ring * random.uniform(0.4, 0.95), colour)


def with_rim(random: Generator, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add a dermoscope's rim, and say where it is."""
    row, column = random.normal(SIDE / 2, 4, 2).tolist()
    distance = np.hypot(ROWS - row, (COLUMNS - column) * random.uniform(1, 1.5))
    cover = step(distance - SIDE * random.uniform(0.5, 0.8), log_uniform(random, 0.7, 8))
    return blend(picture, cover, np.full(3, random.uniform(0, 0.1))), cover > 0.5


def with_backdrop(
    random: Generator, picture: np.ndarray, lesion: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Let the body end before the picture does, and say where the backdrop is."""
    angle = random.uniform(0, 7)
    across = ROWS * float(np.cos(angle)) + COLUMNS * float(np.sin(angle)) + 6 * noise(random, 2)
    beyond = across - across.max() + random.uniform(15, 75)
    if lesion.any():
        beyond -= max(0, beyond[lesion].max() + 5)
    picture = absorb(picture, random.uniform(0, 0.5) * step(beyond, 15), np.ones(3))
    colour = random.uniform(0.03, 0.8) * random.uniform(0.5, 1.3, 3)
    colour[0] = min(colour[0], 1.1 * colour[1:].max())
    return blend(picture, step(beyond, random.uniform(0.5, 3)), colour), beyond > 0


def photographed(random: Generator, picture: np.ndarray, shading: float) -> np.ndarray:
    """Vary the light, the colour balance, the contrast, the focus and the noise."""
    picture = absorb(picture, random.uniform(0, shading) * noise(random, 2), np.ones(3))
    saturation = log_uniform(random, 0.75, 1.3)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    mixing *= np.exp(random.normal(0, 0.06, (3, 1)) + random.normal(0, 0.12))
    contrast = log_uniform(random, 0.75, 1.3)
    offset = (1 - contrast) * mixing @ cv2.mean(picture)[:3]
    picture = cv2.transform(picture, np.column_stack([contrast * mixing, offset]))
    if random.random() < 0.25:
        picture += random.uniform(0, 0.025) * random.standard_normal(picture.shape, np.float32)
    if random.random() < 0.2:
        picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.5, 1.5))
    return picture.clip(0, 1)

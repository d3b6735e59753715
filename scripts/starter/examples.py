"""Random training windows: dermoscopy, synthetic cubes in true colour, and painted photographs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from napari_skinseg.assist.prompts import SIDE
from napari_skinseg.assist.regions import signed_distance
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, SKIN
from napari_skinseg.imaging.colour import colour_matrix, encode_srgb
from napari_skinseg.study.sample import sample_cases
from scripts.starter import painting
from scripts.starter.painting import log_uniform

SYNTHETIC_SEED = 7_000
SYNTHETIC_SHAPE = (200, 272, 17)

Source = tuple[np.ndarray, np.ndarray]
"""A uint8 picture and its labels. IGNORE marks what may be either skin or background."""


@dataclass(frozen=True)
class Example:
    """`other` is a second lesion, which the user may or may not want. `exact` says that the border
    is no matter of opinion. `visible` is the share of the lesion that lies in the window."""

    picture: np.ndarray
    labels: np.ndarray
    other: np.ndarray | None = None
    exact: bool = False
    visible: float = 1


def dermoscopy_source(picture: np.ndarray, labels: np.ndarray) -> Source:
    """The masks do not tell a rim from skin, so dark pixels outside the lesion are left open."""
    lightness = cv2.blur(picture.max(2), (5, 5))
    dark = (lightness < 0.6 * np.percentile(lightness, 80)) & (labels != LESION)
    return picture, np.where(dark, np.uint8(IGNORE), labels)


def synthetic_sources(count: int) -> list[Source]:
    sources = []
    for case in sample_cases(count, SYNTHETIC_SHAPE, SYNTHETIC_SEED, ("pigmented", "vascular")):
        matrix = colour_matrix(case.wavelengths, len(case.wavelengths))
        linear = np.tensordot(matrix, case.reflectance, 1)
        sources.append((cv2.merge([encode_srgb(plane) for plane in linear]), case.scene.labels))
    return sources


def draw_example(
    random: Generator, dermoscopy: Sequence[Source], synthetic: Sequence[Source]
) -> Example:
    kind = random.choice(["dermoscopy", "cube", "healthy", "painted"], p=[0.6, 0.07, 0.1, 0.23])
    source = dermoscopy[random.integers(len(dermoscopy))]
    if kind == "dermoscopy":
        example = _disturbed(random, _framed(random, source))
    elif kind == "cube":
        example = replace(_framed(random, synthetic[random.integers(len(synthetic))]), exact=True)
    elif kind == "healthy" and random.random() < 0.6 and (beside := _beside_lesion(random, source)):
        example = beside
    else:
        if random.random() < 0.15:
            source = synthetic[random.integers(len(synthetic))]
        example = _painted(random, _skin(random, source), healthy=kind == "healthy")
    picture = example.picture
    if random.random() < 0.12:
        picture = painting.with_hair(random, picture)
    if kind == "dermoscopy" and random.random() < 0.06:
        picture = picture * np.exp(-random.uniform(0.2, 0.7) * painting.MELANIN)
    shading = 0.05 if kind in ("dermoscopy", "cube") else 0.16
    return replace(example, picture=painting.photographed(random, picture, shading))


def _framed(random: Generator, source: Source) -> Example:
    """The whole picture, a window around the lesion, or now and then one within it."""
    size = np.array(source[1].shape[::-1], float)
    left, top, width, height = cv2.boundingRect((source[1] == LESION).view(np.uint8))
    choice = random.random()
    if choice < 0.42:
        extent = size * random.uniform(0.8, 1, 2)
        centre = random.uniform(extent / 2, size - extent / 2)
    else:
        zoom = log_uniform(random, 1.2, 2.6) if choice < 0.93 else log_uniform(random, 0.15, 1.1)
        extent = np.array([width, height]) ** 0.5 * (width * height) ** 0.25 * zoom
        extent = np.clip(extent * random.uniform(0.9, 1.1, 2), 12, size)
        centre = np.array([left + width / 2, top + height / 2]) + random.normal(0, 0.06, 2) * extent
        centre = np.clip(centre, extent / 2, size - extent / 2)
    clear = (extent < 0.8 * size).all()
    angle = random.uniform(0, 7) if random.random() < (0.8 if clear else 0.3) else 0
    example = _window(random, source, centre, extent, angle)
    area = np.mean(example.labels == LESION) * extent.prod()
    return replace(example, visible=min(1, area / np.count_nonzero(source[1] == LESION)))


def _window(
    random: Generator, source: Source, centre: np.ndarray, extent: np.ndarray, angle: float
) -> Example:
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    turn = random.permutation(np.eye(2)) * random.choice([-1, 1], 2)
    # Sampling at twice the side and then averaging matches how a large picture is shrunk.
    side = 2 * SIDE if extent.max() > 1.3 * SIDE else SIDE
    linear = np.diag(extent / side) @ rotation @ turn
    matrix = np.column_stack([linear, centre - 0.5 - linear @ np.full(2, (side - 1) / 2)])
    picture, labels = (
        cv2.warpAffine(
            planes, matrix, (side, side), None, flag | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT
        )
        for planes, flag in zip(source, (cv2.INTER_LINEAR, cv2.INTER_NEAREST), strict=True)
    )
    picture = cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    labels = cv2.resize(labels, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
    return Example(picture.astype(np.float32) / 255, labels)


def _disturbed(random: Generator, example: Example) -> Example:
    picture = example.picture
    labels = example.labels
    lesion = labels == LESION
    if random.random() < 0.1:
        picture = painting.with_core(random, picture, lesion)
    if random.random() < 0.1 and 0.01 < lesion.mean() < 0.7:
        picture = _recoloured(random, picture, lesion)
    if random.random() < 0.05:
        picture = painting.with_ink(random, picture, lesion)
    if random.random() < 0.08 and not (labels == IGNORE).any():
        picture, rim = painting.with_rim(random, picture)
        labels[rim] = BACKGROUND
    example = replace(example, picture=picture)
    return _with_second_lesion(random, example) if random.random() < 0.06 else example


def _recoloured(random: Generator, picture: np.ndarray, lesion: np.ndarray) -> np.ndarray:
    """Keep a real lesion's structure, but make it faint and pink, or paler than the skin."""
    skin = np.median(picture[::4, ::4][~lesion[::4, ::4]], 0) + 0.02
    absorbance = np.log(skin[1] / (picture[..., 1] + 0.02))
    absorbance *= random.uniform(0.12, 0.4) / max(0.12, absorbance[lesion].mean())
    colour = painting.BLOOD if random.random() < 0.75 else -0.6 * painting.MELANIN
    pale = painting.absorb(np.full_like(picture, skin), absorbance.clip(-0.5, 0.8), colour)
    return painting.weathered(random, 0.9 * pale + 0.1 * picture)


def _beside_lesion(random: Generator, source: Source, rim: bool = True) -> Example | None:
    """A window that is well clear of the lesion, if there is room. It may show the `rim`."""
    labels = source[1][::4, ::4]
    clear = np.pad(labels != LESION if rim else labels == SKIN, 1)
    room = 4 * cv2.distanceTransform(clear.view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1] - 12
    if room.max() < 28:
        return None
    places = np.argwhere(room >= 0.8 * room.max())
    place = places[random.integers(len(places))]
    return _window(random, source, 4.0 * place[::-1], np.full(2, 2.0 * room[tuple(place)]), 0)


def _skin(random: Generator, source: Source) -> np.ndarray:
    """A patch of real skin, or else painted skin."""
    patch = _beside_lesion(random, source, rim=False)
    if patch is None or random.random() < 0.25:
        return painting.weathered(random, painting.plain_skin(random))
    picture = patch.picture
    if random.random() < 0.4:
        mirrored = cv2.copyMakeBorder(picture, 0, SIDE, 0, SIDE, cv2.BORDER_REFLECT)
        picture = cv2.resize(mirrored, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return painting.weathered(random, picture) if random.random() < 0.6 else picture


def _painted(random: Generator, picture: np.ndarray, healthy: bool) -> Example:
    lesion = np.zeros((SIDE, SIDE), bool)
    exact = random.random() < 0.4
    if not healthy:
        radius = random.uniform(28, 68) if random.random() < 0.55 else log_uniform(random, 4, 35)
        centre = SIDE / 2 + random.normal(0, (SIDE / 2 - radius) / 4, 2).clip(-70, 70)
        depth = painting.blob(random, centre, radius)
        lesion = depth > 0
        paint = painting.with_spot if exact else painting.with_carcinoma
        picture = paint(random, picture, depth)
        if random.random() < 0.2:
            picture = painting.with_ink(random, picture, lesion)
    labels = np.where(lesion, np.uint8(LESION), np.uint8(SKIN))
    if random.random() < 0.25:
        picture, backdrop = painting.with_backdrop(random, picture, lesion)
        labels[backdrop] = BACKGROUND
    elif random.random() < 0.12:
        picture, rim = painting.with_rim(random, picture)
        labels[rim] = BACKGROUND
    example = Example(picture, labels, exact=exact)
    if not healthy and random.random() < 0.2:
        example = _with_second_lesion(random, example)
    if exact and random.random() < 0.3:
        # A lesion a few pixels wide is seen enlarged.
        side = int(random.integers(24, 96))
        small = cv2.resize(example.picture, (side, side), interpolation=cv2.INTER_AREA)
        small += random.uniform(0, 0.03) * random.standard_normal(small.shape, np.float32)
        example = replace(example, picture=cv2.resize(small, (SIDE, SIDE)))
    return example


def _with_second_lesion(random: Generator, example: Example) -> Example:
    radius = random.uniform(8, 28)
    gap = -signed_distance(example.labels == LESION)
    places = np.argwhere((gap > 1.3 * radius + 3) & (example.labels == SKIN))
    if not len(places):
        return example
    depth = painting.blob(random, places[random.integers(len(places))], radius)
    picture = painting.with_spot(random, example.picture, depth)
    return replace(example, picture=picture, other=(depth > 0) & (gap > 0))

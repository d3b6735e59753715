"""Random training windows: real photographs, synthetic cubes in true colour, and painted skin."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.random import Generator

from napari_skinseg.assist.prompts import SIDE
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, SKIN
from napari_skinseg.imaging.regions import radius_of, signed_distance
from napari_skinseg.imaging.resizing import resize_labels
from scripts.starter import backdrops, painting
from scripts.starter.painting import log_uniform
from scripts.starter.sources import Source, Sources

_KINDS = {
    "dermoscopy": 0.53,
    "phone": 0.22,
    "cube": 0.04,
    "healthy": 0.09,
    "painted": 0.09,
    "spots": 0.03,
}
_NOWHERE = np.zeros((SIDE, SIDE), bool)


@dataclass(frozen=True)
class Example:
    """`others` are further lesions, which the user may or may not want. `exact` says that the
    border is no matter of opinion, and `hidden` that the lesion does not show in colour. `visible`
    is the share of the lesion that lies in the window. A crowded one has no right first outline."""

    picture: np.ndarray
    labels: np.ndarray
    others: np.ndarray = field(default_factory=_NOWHERE.copy)
    exact: bool = False
    hidden: bool = False
    is_crowded: bool = False
    visible: float = 1


def draw_example(random: Generator, sources: Sources) -> Example:
    kind = random.choice(list(_KINDS), p=list(_KINDS.values()))
    is_phone = kind == "phone" or (kind != "dermoscopy" and random.random() < 0.5)
    source = _any_of(random, sources.phone if is_phone and sources.phone else sources.dermoscopy)
    if kind in ("dermoscopy", "phone"):
        frame = _off_centre if is_phone and random.random() < 0.3 else _framed
        example = _disturbed(random, frame(random, source))
        if random.random() < (0.3 if is_phone else 0.05):
            for _ in range(random.integers(1, 4)):
                other = _any_of(random, sources.phone or sources.dermoscopy)
                example = _with_second_lesion(random, example, other)
        if random.random() < (0.22 if is_phone else 0.03) and example.visible > 0.9:
            example = _on_a_limb(random, example)
    elif kind == "cube":
        example = replace(_framed(random, _any_of(random, sources.synthetic)), exact=True)
    else:
        if random.random() < 0.2:
            source = _any_of(random, sources.synthetic)
        draw = {"healthy": _healthy, "painted": _painted, "spots": _spotted}[kind]
        example = draw(random, source)
        if random.random() < 0.12 and not example.others.any():
            example = _on_a_limb(random, example)
    picture = example.picture
    if random.random() < 0.08:
        picture = painting.with_hair(random, picture)
    if random.random() < 0.1:
        picture = picture * np.exp(-random.uniform(0.2, 1) * painting.MELANIN)
    shading = 0.16 if kind in ("painted", "healthy") or random.random() < 0.2 else 0.04
    return replace(example, picture=painting.photographed(random, picture, shading))


def _any_of(random: Generator, sources: list[Source]) -> Source:
    return sources[random.integers(len(sources))]


def _framed(random: Generator, source: Source) -> Example:
    """The whole picture, a window around the lesion, or now and then one within it."""
    size = np.array(source[1].shape[::-1], float)
    left, top, width, height = cv2.boundingRect((source[1] == LESION).view(np.uint8))
    choice = random.random()
    if choice < 0.48:
        extent = size * random.uniform(0.8, 1, 2)
        centre = random.uniform(extent / 2, size - extent / 2)
    else:
        zoom = log_uniform(random, 1.3, 3) if choice < 0.95 else log_uniform(random, 0.15, 1.1)
        extent = np.array([width, height]) ** 0.5 * (width * height) ** 0.25 * zoom
        extent = np.clip(extent * random.uniform(0.9, 1.1, 2), 12, size)
        centre = np.array([left + width / 2, top + height / 2]) + random.normal(0, 0.06, 2) * extent
        centre = np.clip(centre, extent / 2, size - extent / 2)
    clear = (extent < 0.8 * size).all()
    angle = random.uniform(0, 7) if random.random() < (0.8 if clear else 0.3) else 0
    example = _window(random, source, centre, extent, angle)
    area = np.mean(example.labels == LESION) * extent.prod()
    return replace(example, visible=min(1, area / np.count_nonzero(source[1] == LESION)))


def _off_centre(random: Generator, source: Source) -> Example:
    """A lesion anywhere in the picture, often with its mirror images for company."""
    size = np.array(source[1].shape[::-1], float)
    centre = size * random.uniform(0.12, 0.88, 2)
    return _window(random, source, centre, size * log_uniform(random, 0.8, 1.7), 0)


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
    if random.random() < 0.03:
        picture = painting.with_core(random, picture, lesion)
    if random.random() < 0.06 and 0.01 < lesion.mean() < 0.7:
        picture = _recoloured(random, picture, lesion)
    if random.random() < 0.05:
        picture = painting.with_ink(random, picture, lesion)
    example = replace(example, picture=picture)
    if not (labels == IGNORE).any():
        example = _surrounded(random, example, 0.12)
    return example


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
        plain = painting.plain_skin(random)
        return painting.weathered(random, plain) if random.random() < 0.7 else plain
    picture = patch.picture
    if random.random() < 0.4:
        mirrored = cv2.copyMakeBorder(picture, 0, SIDE, 0, SIDE, cv2.BORDER_REFLECT)
        picture = cv2.resize(mirrored, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return painting.weathered(random, picture) if random.random() < 0.6 else picture


def _surrounded(random: Generator, example: Example, chance: float) -> Example:
    """By that chance, add a backdrop or a dermoscope's rim."""
    if random.random() > chance:
        return example
    if random.random() < 0.55:
        lesions = (example.labels == LESION) | example.others
        picture, background = painting.with_backdrop(random, example.picture, lesions)
    else:
        picture, background = painting.with_rim(random, example.picture)
    labels = np.where(background, np.uint8(BACKGROUND), example.labels)
    return replace(example, picture=picture, labels=labels, others=example.others & ~background)


def _on_a_limb(random: Generator, example: Example) -> Example:
    """As it would be seen from further away."""
    if (example.labels == BACKGROUND).any():
        return example
    side = round(SIDE * log_uniform(random, 0.3, 1))
    before = random.integers(SIDE - side + 1, size=2)
    margins = np.column_stack([before, SIDE - side - before])
    small = cv2.resize(example.picture, (side, side), interpolation=cv2.INTER_AREA)
    labels = np.pad(resize_labels(example.labels, (side, side)), margins, constant_values=SKIN)
    # Beyond its edges, the picture fades into plain skin of its own colour.
    within = signed_distance(np.pad(np.ones((side, side), bool), margins))
    cover = (np.maximum(within / (0.15 * side), signed_distance(labels == LESION) / 4 + 1)).clip(
        0, 1
    )
    rim = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    plain = painting.weathered(random, np.full_like(example.picture, np.median(rim, 0)))
    picture = painting.blend(plain, cover, np.pad(small, [*margins, (0, 0)], "edge"))
    depth = backdrops.limb(random, labels == LESION)
    shade = random.uniform(0, 0.6) * np.exp(-depth.clip(0) / random.uniform(4, 20))
    picture = painting.absorb(picture, shade, np.ones(3))
    picture = painting.blend(picture, painting.step(-depth, 0.8), backdrops.backdrop(random))
    labels[(depth < 0) & (labels != LESION)] = BACKGROUND
    others = np.pad(resize_labels(example.others, (side, side)), margins) & (depth > 0)
    return replace(example, picture=picture, labels=labels, others=others)


def _any_blob(random: Generator) -> np.ndarray:
    if random.random() < 0.1:
        return painting.blob(random, random.normal(SIDE / 2, 6, 2), random.uniform(80, 135))
    radius = random.uniform(32, 78) if random.random() < 0.55 else log_uniform(random, 2.5, 40)
    centre = SIDE / 2 + random.normal(0, (SIDE / 2 - radius) / 3, 2).clip(-90, 90)
    return painting.blob(random, centre, radius)


def _labels(lesion: np.ndarray) -> np.ndarray:
    return np.where(lesion, np.uint8(LESION), np.uint8(SKIN))


def _healthy(random: Generator, source: Source) -> Example:
    """Skin with nothing to see, which mostly has a lesion that only its spectra show."""
    example = _beside_lesion(random, source) if random.random() < 0.5 else None
    if example is None:
        example = _surrounded(random, Example(_skin(random, source), _labels(_NOWHERE)), 0.3)
    if random.random() < 0.25:
        return example
    lesion = (_any_blob(random) > 0) & (example.labels == SKIN)
    labels = np.where(lesion, np.uint8(LESION), example.labels)
    return replace(example, labels=labels, exact=True, hidden=True)


def _spotted(random: Generator, source: Source) -> Example:
    """Many small lesions that are alike, often on a round field."""
    picture = _skin(random, source)
    radius = log_uniform(random, 2.5, 24)
    spots = np.zeros((SIDE, SIDE), np.uint8)
    for number in range(1, int(log_uniform(random, 3, min(60, 400 / radius)))):
        centre = random.uniform(20, SIDE - 20, 2) if number > 1 else random.normal(SIDE / 2, 20, 2)
        depth = painting.blob(random, centre, radius * random.uniform(0.7, 1.3))
        if not spots[depth > -4].any():
            spots[depth > 0] = number
    if random.random() < 0.5:
        field_depth = painting.blob(random, np.full(2, SIDE / 2), random.uniform(70, 130))
        picture = painting.with_spot(random, picture, field_depth)
    picture = painting.with_spot(random, picture, signed_distance(spots > 0))
    return Example(picture, _labels(spots == 1), spots > 1, exact=True, is_crowded=True)


def _painted(random: Generator, source: Source) -> Example:
    depth = _any_blob(random)
    exact = random.random() < 0.6
    paint = painting.with_spot if exact else painting.with_carcinoma
    picture = paint(random, _skin(random, source), depth)
    if exact and random.random() < 0.25:
        picture = painting.with_core(random, picture, depth > 0)
    if random.random() < 0.2:
        picture = painting.with_ink(random, picture, depth > 0)
    example = _surrounded(random, Example(picture, _labels(depth > 0), exact=exact), 0.3)
    if random.random() < 0.2:
        example = _with_second_lesion(random, example)
    if exact and random.random() < 0.3:
        # A lesion a few pixels wide is seen enlarged.
        side = int(random.integers(24, 96))
        small = cv2.resize(example.picture, (side, side), interpolation=cv2.INTER_AREA)
        small += random.uniform(0, 0.03) * random.standard_normal(small.shape, np.float32)
        example = replace(example, picture=cv2.resize(small, (SIDE, SIDE)))
    return example


def _with_second_lesion(
    random: Generator, example: Example, source: Source | None = None
) -> Example:
    """Add the source's lesion, or else a painted one, close to the first or anywhere."""
    radius = log_uniform(random, 6, 30)
    gap = -signed_distance((example.labels == LESION) | example.others)
    furthest = 2.5 * radius + 6 if random.random() < 0.6 else np.inf
    places = np.argwhere((gap > 1.2 * radius + 3) & (gap < furthest) & (example.labels == SKIN))
    if not len(places):
        return example
    place = places[random.integers(len(places))]
    if source is None:
        depth = painting.blob(random, place, radius)
        picture = painting.with_spot(random, example.picture, depth)
    else:
        lesion = source[1] == LESION
        scale = radius_of(lesion) / radius
        centre = (np.argwhere(lesion).mean(0) - scale * (place - SIDE / 2))[::-1]
        picture, depth = _grafted(example.picture, source, centre, scale, radius)
    return replace(example, picture=picture, others=example.others | ((depth > 0) & (gap > 0)))


def _grafted(
    picture: np.ndarray, source: Source, centre: np.ndarray, scale: float, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """The picture with the source's lesion on its skin, and the distance inside that lesion."""
    matrix = np.column_stack([scale * np.eye(2), centre - scale * SIDE / 2])
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    smooth = cv2.GaussianBlur(source[0], (0, 0), 0.3 * scale)
    donor = cv2.warpAffine(smooth, matrix, (SIDE, SIDE), None, flags, cv2.BORDER_REPLICATE) + 5.0
    lesion = cv2.warpAffine((source[1] == LESION).view(np.uint8), matrix, (SIDE, SIDE), None, flags)
    depth = signed_distance(lesion.view(bool))
    ring = (depth < 0) & (depth > -0.3 * radius - 2)
    if ring.any():
        tinted = donor * np.median(picture[ring], 0) / np.median(donor[ring], 0)
        picture = painting.blend(picture, (1 + depth / (0.3 * radius + 1)).clip(0, 1), tinted)
    return picture, depth

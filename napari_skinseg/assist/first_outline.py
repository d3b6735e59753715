"""The lesions and the background that the starter sees with no mark at all."""

import cv2
import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Box, Patch
from napari_skinseg.assist.picture import Picture
from napari_skinseg.assist.regions import edge_of, filled, parts_of, touching

ZOOM = 1.7
"""How much wider than a lesion its window is."""

_MAX_LESIONS = 3
# Blemishes of healthy skin seldom reach this logit anywhere, and lesions nearly always do.
_LESION_LOGIT = 4
# A lesion beside the most convincing one needs this mean logit, and this share of its area.
_SECOND_LESION_LOGIT = 3
_SECOND_LESION_SHARE = 0.15


def rough_lesions(picture: Picture) -> list[Patch]:
    """The lesions that show in the whole picture, roughly outlined."""
    level = picture.encoding(picture.whole).lesion
    parts = sorted(parts_of(level > 0), key=lambda part: -level[part].sum())
    parts[1:] = [
        part
        for part in parts[1:_MAX_LESIONS]
        if level[part].mean() > _SECOND_LESION_LOGIT
        and part.sum() > _SECOND_LESION_SHARE * parts[0].sum()
    ]
    return [
        seeded_patch(picture.whole, level, part)
        for part in parts
        if level[part].max() > _LESION_LOGIT
    ]


def refine_lesion(picture: Picture, rough: Patch) -> Patch:
    """Average a rough outline with two from the lesion's own window, transposed and turned."""
    box = rough.bounds.window(ZOOM, picture.shape)
    pixels = picture.pixels(box)
    transposed = starter.encode(pixels.swapaxes(0, 1)).lesion.T
    turned = starter.encode(pixels[::-1, ::-1]).lesion[::-1, ::-1]
    first = rough.on(box)
    return seeded_patch(box, (first + transposed + turned) / 3, first > 0)


def seeded_patch(box: Box, level: np.ndarray, seeds: np.ndarray) -> Patch:
    """The parts of a level's region that hold a seed, without holes."""
    mask = filled(touching(level > 0, seeds))
    return Patch(box, np.where(mask == (level > 0), level, np.where(mask, 2, -2)).astype("f4"))


def first_background(picture: Picture) -> Patch:
    """The background around the body.

    In a photograph that is only a dermoscope's dark rim, since the starter knows no real backdrop.
    """
    level = picture.encoding(picture.whole).background
    if picture.is_photograph:
        lightness = picture.pixels(picture.whole).max(2).astype(np.float32)
        lightness = cv2.resize(lightness, level.shape, interpolation=cv2.INTER_AREA)
        level = np.minimum(level, (0.6 * np.percentile(lightness, 80) - lightness) / 8)
    background = touching(level > 0, edge_of(level.shape) & (level > 2))
    return Patch(picture.whole, np.where(background, level, np.minimum(level, -0.5)))

"""The lesions and the background that the starter sees with no mark at all."""

import cv2
import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Box, Patch
from napari_skinseg.assist.picture import Picture
from napari_skinseg.assist.regions import edge_of, filled, parts_of, touching

ZOOM = 1.8
"""How much wider than a lesion its window is."""

_MAX_LESIONS = 3
# A lesion beside the most convincing one needs this mean logit, and this share of its area.
_SECOND_LESION_LOGIT = 3
_SECOND_LESION_SHARE = 0.15


def first_lesions(picture: Picture) -> list[Patch]:
    """Find lesions in the whole picture, then look at each again through its own window."""
    overall = Patch(picture.whole, _logits(picture, picture.whole))
    parts = sorted(parts_of(overall.mask), key=lambda part: -overall.level[part].sum())
    parts[1:] = [
        part
        for part in parts[1:_MAX_LESIONS]
        if overall.level[part].mean() > _SECOND_LESION_LOGIT
        and part.sum() > _SECOND_LESION_SHARE * parts[0].sum()
    ]
    lesions = []
    for part in parts:
        box = picture.whole.around(part).window(ZOOM, picture.shape)
        level = (_logits(picture, box, transposed=True) + overall.on(box)) / 2
        seeds = Patch(picture.whole, part - np.float32(0.5)).on(box) > 0
        lesions.append(solid(box, level, seeds))
    return [lesion for lesion in lesions if lesion.mask.any()]


def solid(box: Box, level: np.ndarray, seeds: np.ndarray) -> Patch:
    """The parts of a level's region that hold a seed, without holes."""
    mask = filled(touching(level > 0, seeds))
    return Patch(box, np.where(mask == (level > 0), level, np.where(mask, 2, -2)).astype("f4"))


def first_background(picture: Picture, only_dark: bool) -> Patch:
    """What lies around the body. With `only_dark`, that is a dermoscope's rim."""
    level = picture.encoding(picture.whole).background
    if only_dark:
        lightness = picture.pixels(picture.whole).max(2).astype(np.float32)
        lightness = cv2.resize(lightness, level.shape, interpolation=cv2.INTER_AREA)
        level = np.minimum(level, (0.6 * np.percentile(lightness, 80) - lightness) / 8)
    background = touching(level > 0, edge_of(level.shape) & (level > 2))
    return Patch(picture.whole, np.where(background, level, np.minimum(level, -0.5)))


def _logits(picture: Picture, box: Box, transposed: bool = False) -> np.ndarray:
    """The mean over two orientations, which is steadier than either."""
    pixels = picture.pixels(box)
    if transposed:
        turned = starter.encode(pixels[::-1, ::-1].swapaxes(0, 1)).lesion.T[::-1, ::-1]
    else:
        turned = starter.encode(pixels[::-1, ::-1]).lesion[::-1, ::-1]
    return (picture.encoding(box).lesion + turned) / 2

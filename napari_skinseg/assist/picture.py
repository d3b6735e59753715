"""A photograph, or a cube's true colour, as the starter sees it through windows."""

from functools import lru_cache, partial

import cv2
import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Box
from napari_skinseg.assist.prompts import SIDE
from napari_skinseg.assist.starter import Encoding
from napari_skinseg.imaging.colour import as_picture
from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.digest import Digest

_REMEMBERED_WINDOWS = 48


class Picture:
    """`encoding(box)` runs the picture network on a window, and remembers the result.

    The digest of a large photograph is reduced, so small windows are read from `cube`.
    """

    def __init__(self, digest: Digest, cube: Cube | None) -> None:
        self.shape = digest.shape
        self.whole = Box.whole(digest.shape)
        self.pixels = partial(_pixels, digest, cube)
        self.encoding = lru_cache(_REMEMBERED_WINDOWS)(partial(_encoding, digest, cube))


def _encoding(digest: Digest, cube: Cube | None, box: Box) -> Encoding:
    return starter.encode(_pixels(digest, cube, box))


def _pixels(digest: Digest, cube: Cube | None, box: Box) -> np.ndarray:
    """The window as a uint8 (SIDE, SIDE, 3) picture."""
    reduction = digest.shape[0] / len(digest.colour)
    colour = digest.colour
    if reduction == 1:
        colour = colour[box.slices]
    elif (
        cube is not None and digest.scale == "photograph" and max(box.shape) < reduction * SIDE / 2
    ):
        colour = as_picture(np.nan_to_num(cube.read(ALL, *box.slices)))
    else:
        grid = (round(box.height / reduction) + 1, round(box.width / reduction) + 1)
        colour = Box.whole(digest.shape).project(colour, box, grid, 0)
    # Halving is much quicker than shrinking by any other factor.
    while min(colour.shape[:2]) >= 4 * SIDE:
        colour = cv2.resize(colour, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    method = cv2.INTER_AREA if min(colour.shape[:2]) > SIDE else cv2.INTER_LINEAR
    return cv2.resize(colour, (SIDE, SIDE), interpolation=method)

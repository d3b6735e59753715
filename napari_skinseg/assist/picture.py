"""A photograph, or a cube's true colour, as the starter sees it through windows."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Box
from napari_skinseg.assist.prompts import SIDE
from napari_skinseg.assist.starter import Encoding
from napari_skinseg.imaging.colour import as_picture
from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.resizing import Shape


@dataclass(frozen=True, eq=False)
class Picture:
    """An image's colours. A large one's digest is reduced, so small windows come from `cube`."""

    digest: Digest
    cube: Cube | None

    @property
    def shape(self) -> Shape:
        return self.digest.shape

    @property
    def whole(self) -> Box:
        return Box.whole(self.shape)

    @property
    def is_photograph(self) -> bool:
        return self.digest.scale == "photograph"

    def encoding(self, box: Box) -> Encoding:
        return starter.encode(self.pixels(box))

    def pixels(self, box: Box, shape: Shape = (SIDE, SIDE)) -> np.ndarray:
        """The window as a uint8 (row, column, 3) picture of that shape."""
        reduction = self.shape[0] / len(self.digest.colour)
        too_coarse = reduction > 1 and max(box.shape) < reduction * min(shape) / 2
        if too_coarse and self.cube is not None and self.is_photograph:
            return _resized(as_picture(np.nan_to_num(self.cube.read(ALL, *box.slices))), shape)
        # The smallest level of the pyramid that still has all the detail that the network takes.
        detail = min(box.shape) / reduction / (1.5 * min(shape))
        colour = self._pyramid[int(np.clip(np.log2(detail), 0, len(self._pyramid) - 1))]
        grid = np.maximum(np.multiply(box.shape, colour.shape[:2]) // self.shape, 2)
        return _resized(self.whole.project(colour, box, tuple(grid.tolist())), shape)

    @cached_property
    def _pyramid(self) -> list[np.ndarray]:
        levels = [self.digest.colour]
        while min(levels[-1].shape[:2]) >= 3 * SIDE:
            levels.append(cv2.resize(levels[-1], None, None, 0.5, 0.5, cv2.INTER_AREA))
        return levels


def _resized(colour: np.ndarray, shape: Shape) -> np.ndarray:
    method = cv2.INTER_AREA if min(colour.shape[:2]) > min(shape) else cv2.INTER_LINEAR
    return cv2.resize(colour, shape[::-1], interpolation=method)

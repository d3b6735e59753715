"""A cube or a photograph as the network sees it, through windows."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from napari_skinseg.assist.boxes import Box
from napari_skinseg.assist.likeness import BINS, spectral_features
from napari_skinseg.assist.prompts import GRID, SIDE
from napari_skinseg.imaging.bands import binning
from napari_skinseg.imaging.colour import as_picture, as_planes
from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.hair import remove_hair
from napari_skinseg.imaging.resizing import Shape, resize

_SMALLEST_HALVED = 576


@dataclass(frozen=True, eq=False)
class Picture:
    """An image's colours and spectra. A large one's digest is reduced, so small windows are read
    from `cube`. The digest has been `painted_over`."""

    digest: Digest
    cube: Cube | None
    without_hair: bool = False

    @property
    def shape(self) -> Shape:
        return self.digest.shape

    @property
    def whole(self) -> Box:
        return Box.whole(self.shape)

    def pixels(self, box: Box, shape: Shape = (SIDE, SIDE)) -> np.ndarray:
        """The window in true colour, as a uint8 (row, column, 3) picture of that shape."""
        real = None
        if self.digest.scale == "photograph":
            real = self._real_values(box, self.digest.colour.shape[:2], shape)
        if real is None:
            # The smallest level of the pyramid that still has all the detail that is asked for.
            detail = min(self._cells(box, self.digest.colour.shape[:2])) / (1.5 * min(shape))
            colour = self._pyramid[int(np.clip(np.log2(detail), 0, len(self._pyramid) - 1))]
            colour = self.whole.project(colour, box, self._cells(box, colour.shape[:2]))
        else:
            colour = as_picture(real)
        method = cv2.INTER_AREA if min(colour.shape[:2]) > min(shape) else cv2.INTER_LINEAR
        colour = cv2.resize(colour, shape[::-1], interpolation=method)
        return as_picture(remove_hair(as_planes(colour))) if self.without_hair else colour

    def scores(self, box: Box, grid: Shape = (GRID, GRID)) -> np.ndarray:
        """The window's spectra, as the digest's (component, row, column) scores."""
        digest = self.digest
        scores = digest.scores
        if (real := self._real_values(box, scores.shape[1:], grid)) is not None:
            scores = np.tensordot(digest.basis, real - digest.mean[:, None, None], 1)
        elif box != self.whole:
            cells = self._cells(box, scores.shape[1:])
            scores = np.stack([self.whole.project(plane, box, cells) for plane in scores])
        return resize(scores, grid)

    def features(self, box: Box, grid: Shape = (GRID, GRID)) -> np.ndarray:
        """The window's `spectral_features`."""
        window = replace(self.digest, scores=self.scores(box, grid))
        return spectral_features(window.absorbance(binning(window.bands, BINS)))

    def _cells(self, box: Box, reduced: tuple[int, ...]) -> Shape:
        """How many cells of a reduced copy of the image the box covers."""
        rows, columns = np.maximum(np.round(np.multiply(box.shape, reduced) / self.shape), 2)
        return int(rows), int(columns)

    def _real_values(self, box: Box, reduced: tuple[int, ...], wanted: Shape) -> np.ndarray | None:
        """The cube's own values, if the reduced copy has under half of the detail `wanted`."""
        if self.cube is None or max(self._cells(box, reduced)) >= min(min(wanted) / 2, *box.shape):
            return None
        values = self.cube.read(ALL, *box.slices)
        self.cube.release()
        return np.where(np.isfinite(values), values, self.digest.mean[:, None, None])

    @cached_property
    def _pyramid(self) -> list[np.ndarray]:
        levels = [self.digest.colour]
        while min(levels[-1].shape[:2]) >= _SMALLEST_HALVED:
            levels.append(cv2.resize(levels[-1], None, None, 0.5, 0.5, cv2.INTER_AREA))
        return levels

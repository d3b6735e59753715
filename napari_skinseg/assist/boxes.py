"""Rectangles of an image, and moving masks and marks between them and coarser grids."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_skinseg.assist.prompts import GRID
from napari_skinseg.imaging.resizing import Shape, resize, resize_labels

_MIN_SIDE = 24
_LEAST_ZOOM = 1.1


@dataclass(frozen=True)
class Box:
    """A rectangle in the image's pixels. Points are (count, 2) rows and columns in the image."""

    top: int
    left: int
    height: int
    width: int

    @classmethod
    def whole(cls, shape: Shape) -> Box:
        return cls(0, 0, *shape)

    @classmethod
    def holding(cls, points: np.ndarray) -> Box:
        return cls(*points.min(0).tolist(), *(np.ptp(points, axis=0) + 1).tolist())

    @property
    def shape(self) -> Shape:
        return self.height, self.width

    @property
    def area(self) -> int:
        return self.height * self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def corners(self) -> np.ndarray:
        """The first and the last pixel."""
        first = np.array([self.top, self.left])
        return np.array([first, first + self.shape - 1])

    def resized(self, sides: np.ndarray | float, image: Shape) -> Box:
        """A box with about the same centre and these sides, moved and cut to fit the image."""
        size = np.minimum(np.maximum(np.round(sides), _MIN_SIDE), image).astype(int)
        first = np.clip(self.corners[0] + (self.shape - size) // 2, 0, image - size)
        return Box(*first.tolist(), *size.tolist())

    def window(self, zoom: float, image: Shape) -> Box:
        """A squarer box, `zoom` times as large, in which the network sees this one well."""
        sides = np.array(self.shape, float)
        squarer = zoom * np.sqrt(sides * np.sqrt(sides.prod()))
        return self.resized(np.maximum(squarer, min(zoom, _LEAST_ZOOM) * sides), image)

    def contains(self, points: np.ndarray) -> np.ndarray:
        first, last = self.corners
        return ((points >= first) & (points <= last)).all(1)

    def cells(self, points: np.ndarray, grid: Shape = (GRID, GRID)) -> tuple[np.ndarray, ...]:
        """Index a grid laid over the box at those of the points that lie in it."""
        offsets = points[self.contains(points)] - self.corners[0]
        return tuple(((2 * offsets + 1) * grid // (2 * np.array(self.shape))).T)

    def mask_of(self, points: np.ndarray, grid: Shape = (GRID, GRID)) -> np.ndarray:
        """A grid laid over the box, which is true in the cells that hold a point."""
        mask = np.zeros(grid, bool)
        mask[self.cells(points, grid)] = True
        return mask

    def around(self, mask: np.ndarray) -> Box:
        """The bounds of a mask that is laid over the box, and is not empty."""
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        return self.covered_by(Box(top, left, height, width), mask.shape)

    def covered_by(self, cells: Box, grid: Shape) -> Box:
        """The pixels under some cells of a grid that is laid over the box."""
        first = cells.corners[0] * self.shape // grid
        end = -(-(cells.corners[1] + 1) * self.shape // grid)
        return Box(*(self.corners[0] + first).tolist(), *(end - first).tolist())

    def sample(self, labels: np.ndarray, grid: Shape) -> np.ndarray:
        """This part of the image's labels, on a grid."""
        return resize_labels(labels[self.slices], grid)

    def coverage(self, labels: np.ndarray, value: int) -> np.ndarray:
        """How much of each cell of the network's grid has this label."""
        fine = self.sample(labels, (2 * GRID, 2 * GRID)) == value
        return resize(fine.astype(np.float32), (GRID, GRID))

    def project(self, plane: np.ndarray, onto: Box, grid: Shape) -> np.ndarray:
        """Resample a plane or a picture that is laid over this box onto a grid over another."""
        cell = np.divide(self.shape, plane.shape[:2])
        scale = np.divide(onto.shape, grid) / cell
        shift = (onto.corners[0] - self.corners[0]) / cell + scale / 2 - 0.5
        matrix = np.array([[scale[1], 0, shift[1]], [0, scale[0], shift[0]]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, matrix, grid[::-1], None, flags, cv2.BORDER_REPLICATE)


@dataclass(frozen=True, eq=False)
class Patch:
    """A region: where `logits`, a float32 plane laid over `box`, is positive."""

    box: Box
    logits: np.ndarray

    @classmethod
    def of(cls, box: Box, logits: np.ndarray, mask: np.ndarray) -> Patch:
        """The region `mask`, whose border is that of `logits` wherever the two agree."""
        return cls(box, np.where(mask == (logits > 0), logits, 4 * mask - 2).astype(np.float32))

    @property
    def area(self) -> float:
        """In the image's pixels."""
        return float(self.mask.mean()) * self.box.area

    @property
    def mask(self) -> np.ndarray:
        return self.logits > 0

    @property
    def bounds(self) -> Box:
        return self.box.around(self.mask)

    def resample(self, box: Box, grid: Shape = (GRID, GRID)) -> np.ndarray:
        """The logits on a grid over another box. They are negative beyond this one."""
        logits = self.box.project(self.logits, box, grid)
        first, last = (self.box.corners - box.corners[0] + [[0], [1]]) * grid / box.shape
        for axis, lines in enumerate((logits, logits.T)):
            centres = np.arange(grid[axis]) + 0.5
            lines[(centres < first[axis]) | (centres > last[axis])] = -8
        return logits

    def overlaps(self, other: Patch) -> bool:
        return bool((other.resample(self.box, self.logits.shape)[self.mask] > 0).any())

    def pixels(self) -> tuple[Box, np.ndarray]:
        """The region at the image's resolution, in a box that is only as large as it needs."""
        box = self.box.around(cv2.dilate(self.mask.view(np.uint8), np.ones((3, 3), np.uint8)))
        return box, self.resample(box, box.shape) > 0

    def paint(self, labels: np.ndarray, value: int, over: int | None = None) -> None:
        """Give the region this label, or only its pixels that have the label `over`."""
        if not self.mask.any():
            return
        box, region = self.pixels()
        part = labels[box.slices]
        np.copyto(part, np.uint8(value), where=region if over is None else region & (part == over))

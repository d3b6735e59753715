"""Outlines and marks, drawn at the screen's resolution for the part of the picture that shows.

The cost is thus the same for any size of picture, and lines are as thin at any zoom.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageColor

from napari_skinseg.editing.tiles import Tiles

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_SQUARE = np.ones((3, 3), np.uint8)
_DARK = "#000000e6"
# In pixels of the screen.
_DASH = 7
_DASH_PERIOD = 14
_RING_GAP = 12


@dataclass(frozen=True)
class Viewport:
    """A grid of screen pixels. `corner` is the (row, column) of the first one's middle."""

    corner: tuple[float, float]
    step: float
    shape: tuple[int, int]

    @classmethod
    def of(
        cls, size: tuple[int, int], centre: np.ndarray, zoom: float, canvas: np.ndarray
    ) -> Viewport:
        """The part of a picture of `size` that a canvas of that many rows and columns shows."""
        step = 1 / zoom
        start = np.clip(centre - (canvas / 2 + 2) * step, -0.5, np.subtract(size, 1))
        stop = np.clip(centre + (canvas / 2 + 2) * step, 0, np.subtract(size, 0.5))
        rows, columns = (max(2, math.floor(side)) for side in (stop - start) * zoom + 1e-6)
        top, left = (start + step / 2).tolist()
        return cls((top, left), step, (rows, columns))

    def holds(self, points: np.ndarray) -> bool:
        """Whether those (row, column) points all show."""
        places = (points - self.corner) / self.step
        margin = 2 + 0.5 / self.step
        return bool(np.all((places >= -margin) & (places <= np.add(self.shape, margin))))

    def sample(self, tiles: Tiles) -> np.ndarray:
        rows, columns = (
            np.floor(first + 0.5 + self.step * np.arange(count)).astype(int).clip(0, side - 1)
            for first, count, side in zip(self.corner, self.shape, tiles.shape, strict=True)
        )
        return tiles.sample(rows, columns)

    def locate(self, points: np.ndarray) -> np.ndarray:
        """(row, column) points of the picture as whole (x, y) on this grid."""
        places = np.rint((np.atleast_2d(points) - self.corner) / self.step)
        return np.ascontiguousarray(places[:, ::-1].clip(-30_000, 30_000), np.int32)


class Drawing:
    """An RGBA image of a viewport. Lines are light with a dark edge, to read on any skin."""

    def __init__(self, viewport: Viewport) -> None:
        self.viewport = viewport
        self.rgba = np.zeros((*viewport.shape, 4), np.uint8)

    def wash(self, where: np.ndarray, colour: str) -> None:
        self._put(where.view(np.uint8), colour)

    def hatch(self, where: np.ndarray, size: tuple[int, int], colour: str) -> None:
        """Stripe a mask of any resolution, which covers a picture of that `size`."""
        cells = np.divide(where.shape, size)
        corner = (np.add(self.viewport.corner, 0.5) * cells - 0.5)[::-1]
        matrix = np.column_stack([np.diag(self.viewport.step * cells[::-1]), corner])
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        shown = cv2.warpAffine(where.view(np.uint8), matrix, self.rgba.shape[1::-1], flags=flags)
        rows, columns = (np.arange(side, dtype=np.uint16) for side in shown.shape)
        stripe = (rows[:, None] + columns) % 8
        self._put(shown & (stripe < 4), _DARK)
        self._put(shown & (stripe < 2), colour)

    def outline(
        self, region: np.ndarray, colour: str, closed: bool = False, dashed: bool = False
    ) -> None:
        """A `closed` one also runs along the edge of the picture, or a full frame shows none."""
        inside = region.view(np.uint8)
        core = cv2.erode(inside, _CROSS, borderValue=0 if closed else 1)
        edge = cv2.dilate(inside, _CROSS) - core
        if dashed:
            edge &= _dashes(inside)
        self._put(cv2.dilate(edge, _SQUARE), _DARK if len(colour) == 7 else "#00000040")
        self._put(edge, colour)

    def rings(self, circles: np.ndarray, colour: str) -> None:
        """Go round each row, column and radius, at a distance. Rings that overlap merge."""
        discs = np.zeros(self.viewport.shape, np.uint8)
        radii = np.rint(circles[:, 2] / self.viewport.step).astype(int) + _RING_GAP
        for centre, radius in zip(self.viewport.locate(circles[:, :2]), radii, strict=True):
            cv2.circle(discs, centre, radius, 1, -1)
        self.outline(discs.view(bool), colour)

    def line(self, points: np.ndarray, colour: str, width: int = 1) -> None:
        corners = [self.viewport.locate(np.vstack([points, points[-1:]]))]
        cv2.polylines(self.rgba, corners, False, _rgba(_DARK), width + 2, cv2.LINE_AA)
        cv2.polylines(self.rgba, corners, False, _rgba(colour), width, cv2.LINE_AA)

    def dot(self, pixel: tuple[int, int], colour: str, sign: str = "") -> None:
        """`sign` is "+" or "-", so that two kinds of dot differ in more than colour."""
        x, y = self.viewport.locate(np.array(pixel))[0].tolist()
        cv2.circle(self.rgba, (x, y), 7, _rgba(_DARK), -1, cv2.LINE_AA)
        cv2.circle(self.rgba, (x, y), 5, _rgba(colour), -1, cv2.LINE_AA)
        if sign:
            cv2.line(self.rgba, (x - 3, y), (x + 3, y), _rgba("#000000"))
        if sign == "+":
            cv2.line(self.rgba, (x, y - 3), (x, y + 3), _rgba("#000000"))

    def over(self, picture: np.ndarray) -> np.ndarray:
        """Laid on an RGB picture of the same size."""
        below = Image.fromarray(picture).convert("RGBA")
        return np.asarray(Image.alpha_composite(below, Image.fromarray(self.rgba)).convert("RGB"))

    def _put(self, where: np.ndarray, colour: str) -> None:
        left, top, width, height = cv2.boundingRect(where)
        box = np.s_[top : top + height, left : left + width]
        value = np.array(_rgba(colour), np.uint8).view(np.uint32)[0]
        np.copyto(self.rgba.view(np.uint32)[..., 0][box], value, where=where[box].view(bool))


def _dashes(inside: np.ndarray) -> np.ndarray:
    """1 beside every other stretch of a region's border."""
    dashes = np.zeros_like(inside)
    for contour in cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        x, y = contour[np.arange(len(contour)) % _DASH_PERIOD < _DASH, 0].T
        dashes[y, x] = 1
    return cv2.dilate(dashes, _SQUARE)


def _rgba(colour: str) -> tuple[int, ...]:
    return tuple(np.atleast_1d(ImageColor.getcolor(colour, "RGBA")).tolist())

"""The pixels that a brush, a polygon or a fill covers. Points are (row, column)."""

from itertools import pairwise

import cv2
import numpy as np

from napari_skinseg.editing.tiles import SIDE, Pixel, Tiles, Window


def window_around(points: np.ndarray, margin: float, shape: tuple[int, int]) -> Window:
    """The part of the picture within `margin` of the points' box. It may be empty."""
    start = np.floor(points.min(0) - margin).clip(0, shape).astype(int).tolist()
    stop = np.ceil(points.max(0) + margin + 1).clip(0, shape).astype(int).tolist()
    return slice(start[0], stop[0]), slice(start[1], stop[1])


def blank_in(window: Window) -> np.ndarray:
    return np.zeros([part.stop - part.start for part in window], np.uint8)


def for_opencv(points: np.ndarray, window: Window) -> np.ndarray:
    """As whole (x, y) from the window's corner."""
    corner = window[0].start, window[1].start
    return np.ascontiguousarray(np.rint(points - corner)[:, ::-1], np.int32)


def brush(shape: tuple[int, int], path: np.ndarray, width: float) -> Tiles:
    """What a round brush covers along a path. One point gives a dab."""
    footprint = Tiles.full(shape)
    for start, end in pairwise([path[0], *path]):
        # In short pieces, so that a long diagonal does not need a blank of its whole box.
        stops = np.linspace(start, end, 2 + int(np.abs(end - start).max() / (2 * SIDE + width)))
        for piece in map(np.array, pairwise(stops)):
            window = window_around(piece, width / 2 + 1, shape)
            if (mask := blank_in(window)).size:
                cv2.line(mask, *for_opencv(piece, window).tolist(), 1, max(1, round(width)))
                footprint = footprint.marked(window, mask.view(bool))
    return footprint


def polygon(shape: tuple[int, int], corners: np.ndarray) -> Tiles:
    window = window_around(corners, 1, shape)
    return Tiles.full(shape).marked(window, inside(corners, window))


def inside(corners: np.ndarray, window: Window) -> np.ndarray:
    """Which pixels of a window a polygon covers, its own line included."""
    mask = blank_in(window)
    if mask.size:
        cv2.fillPoly(mask, [for_opencv(corners, window)], 1)
    return mask.view(bool)


def region(labels: Tiles, pixel: Pixel) -> Tiles:
    """The connected pixels that have the same label as this one."""
    same = np.asarray(labels.among([int(labels[pixel])]))
    cv2.floodFill(same, None, pixel[::-1], 2)
    return Tiles.of(same).among([2])

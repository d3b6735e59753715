"""A cube's colour picture with every one of its pixels, for the screen."""

import cv2
import numpy as np

from napari_skinseg.imaging.bands import fill_gaps
from napari_skinseg.imaging.colour import as_picture, colour_matrix, encode_srgb
from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.digest import COLOUR_PIXELS
from napari_skinseg.imaging.flaws import GLARE, find_glare, lamp_colour, sensor_flaws


def full_picture(cube: Cube) -> np.ndarray:
    """uint8 sRGB (row, column, 3), made a strip at a time."""
    picture = np.empty((*cube.shape[1:], 3), np.uint8)
    if cube.scale == "photograph":
        for strip in cube.strips():
            picture[strip] = as_picture(np.nan_to_num(cube.read(ALL, strip), copy=False))
        return picture
    matrix = colour_matrix(cube.wavelengths, cube.shape[0])
    if cube.scale == "counts":
        sample = np.nan_to_num(cube.sample)[:, None]
        matrix = matrix / white_of_counts(np.tensordot(matrix, sample, 1), sample.max(0))[:, None]
    for strip in cube.strips():
        block = cube.read(ALL, strip)
        if not np.isfinite(block.sum()):
            fill_gaps(block)
        picture[strip] = cv2.merge(list(encode_srgb(np.tensordot(matrix, block, 1))))
    return picture


def white_of_counts(linear: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """The `lamp_colour` of (3, row, column) counts, given each pixel's highest value."""
    flaws = sensor_flaws(peaks)
    flaws[find_glare(linear, flaws, is_counts=True)] |= GLARE
    return lamp_colour(linear, flaws)


def is_large(size: tuple[int, ...]) -> bool:
    """Whether a picture of that many rows and columns is shown as a pyramid."""
    return size[0] * size[1] > COLOUR_PIXELS


def pyramid(picture: np.ndarray) -> list[np.ndarray]:
    """The picture, and for a large one its halvings down to about a screenful."""
    levels = [picture]
    while is_large(picture.shape) and levels[-1].size > 3_000_000 and min(levels[-1].shape[:2]) > 1:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return levels

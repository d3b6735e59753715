"""Masks drawn for the eye and for simple tools: on their picture, or in black and white."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageColor

from napari_skinseg.imaging.classes import LESION, class_colour, outlined_values
from napari_skinseg.imaging.parts import pixels_of
from napari_skinseg.storage import atomically


def outlined(
    picture: np.ndarray,
    labels: np.ndarray,
    classes: Mapping[int, str],
    parts: np.ndarray | None = None,
    tint: float = 0,
) -> np.ndarray:
    """The uint8 (row, column, 3) picture with a line inside each lesion and added class."""
    drawn = picture.copy()
    reach = 2 * max(1, round(max(labels.shape) / 400)) + 1
    # The lesion comes last, so that its line is whole where a part reaches it.
    for value in reversed(outlined_values(classes)):
        region = pixels_of(value, labels, parts)
        colour = np.array(ImageColor.getrgb(class_colour(value)))
        core = cv2.erode(region.astype(np.uint8), np.ones((reach, reach), np.uint8), borderValue=0)
        line = region & (core == 0)
        if tint:
            drawn[region] = (1 - tint) * drawn[region] + tint * colour
        # A dark edge makes the line read on any skin.
        drawn[cv2.dilate(line.view(np.uint8), np.ones((3, 3), np.uint8)) > 0] //= 4
        drawn[line] = colour
    return drawn


def write_picture(path: Path, pixels: np.ndarray) -> list[Path]:
    with atomically(path, durable=False) as scratch:
        Image.fromarray(pixels).save(scratch, "PNG", compress_level=3)
    return [path]


def write_binary(
    path: Path, labels: np.ndarray, classes: Mapping[int, str], parts: np.ndarray | None = None
) -> list[Path]:
    return write_picture(path, (labels == LESION) * np.uint8(255))

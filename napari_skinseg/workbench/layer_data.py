"""Cubes and labels in the form that napari's layers take."""

from typing import Any

import cv2
import numpy as np

from napari_skinseg.imaging.colour import as_picture, contrast_limits, has_true_colour
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.views import band_axis

# Layer metadata holds functions, not objects, so that copying a layer's state copies no cube.
CUBE_KEY = "skinseg cube"
MASK_KEY = "skinseg mask"


def colour_name(cube: Cube) -> str:
    if cube.scale == "photograph":
        return "photograph"
    return "true colour" if has_true_colour(cube.wavelengths) else "false colour"


def cube_layers(cube: Cube) -> list[tuple[Any, dict[str, Any], str]]:
    """The bands, and a quick colour picture that the panel refines."""
    metadata = {CUBE_KEY: lambda: cube}
    picture = quick_colour(cube)
    colour = picture, {"name": colour_name(cube), "rgb": True, "metadata": metadata}, "image"
    if cube.scale == "photograph":
        return [colour]
    limits = contrast_limits(cube.data[cube.shape[0] // 2])
    return [
        (
            cube.data,
            {"name": cube.path.stem, "rgb": False, "contrast_limits": limits, "metadata": metadata},
            "image",
        ),
        colour,
    ]


def quick_colour(cube: Cube) -> np.ndarray:
    """Three bands as red, green and blue."""
    if cube.scale == "photograph":
        return as_picture(cube.read())
    axis = band_axis(cube, cube.shape[0])
    aims = (
        (610, 545, 465)
        if has_true_colour(cube.wavelengths)
        else np.quantile(axis, [0.85, 0.5, 0.15])
    )
    planes = [cube.data[int(np.abs(axis - aim).argmin())] for aim in aims]
    whites = [
        1 if cube.scale == "reflectance" else contrast_limits(plane)[1] / 0.7 for plane in planes
    ]
    roots = [cv2.sqrt(cv2.max(np.ascontiguousarray(plane), 0.0)) for plane in planes]
    return cv2.merge(
        [
            cv2.convertScaleAbs(root, alpha=255 / abs(white) ** 0.5)
            for root, white in zip(roots, whites, strict=True)
        ]
    )

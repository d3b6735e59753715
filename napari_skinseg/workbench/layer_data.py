"""Cubes and labels in the form that napari's layers take."""

from typing import Any

import cv2
import numpy as np

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.formats.masks.files import Mask
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.imaging.colour import as_picture, contrast_limits, has_true_colour
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.pictures import white_of_counts
from napari_skinseg.study.annotations import as_mask
from napari_skinseg.study.mask_import import origin_notes

# Layer metadata holds functions, not objects, so that copying a layer's state copies no cube.
CUBE_KEY = "skinseg cube"
MASK_KEY = "skinseg mask"


_PLAIN_PIXELS = 4_000_000


class LabelsData:
    """The open mask as a read-only `array` that stays the same object through every edit.

    Other plugins expect an ordinary array, and get one unless filling it would hold up a stroke.
    """

    dtype = np.dtype(np.uint8)
    ndim = 2

    def __init__(self, annotation: Annotation, classes: dict[int, str]) -> None:
        self._annotation = annotation
        self._classes = classes
        self.shape = annotation.labels.shape
        self.size = annotation.labels.size
        self._plain = np.asarray(annotation.joined) if self.size <= _PLAIN_PIXELS else None

    def __getitem__(self, key: Any) -> Any:
        return self._annotation.joined[key]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._annotation.joined, dtype)

    @property
    def array(self) -> Any:
        return self if self._plain is None else np.broadcast_to(self._plain, self.shape)

    def update(self, annotation: Annotation) -> bool:
        """Show this mask, and say whether its labels are new."""
        changed = annotation.joined is not self._annotation.joined
        self._annotation = annotation
        if changed and self._plain is not None:
            self._plain[:] = annotation.joined
        return changed

    def mask(self) -> Mask:
        shown = self._annotation
        return as_mask(
            shown,
            self._classes,
            shown.checked_parts & {*self._classes},
            origin_notes(shown.origins),
        )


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
    whites = np.ones(3)
    if cube.scale == "counts":
        step = max(1, min(cube.shape[1:]) // 100)
        thinned = np.nan_to_num([plane[::step, ::step] for plane in planes])
        whites = white_of_counts(thinned, thinned.max(0))
    roots = [cv2.sqrt(cv2.max(np.ascontiguousarray(plane), 0.0)) for plane in planes]
    return cv2.merge(
        [
            cv2.convertScaleAbs(root, alpha=255 / float(white) ** 0.5)
            for root, white in zip(roots, whites, strict=True)
        ]
    )

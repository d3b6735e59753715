"""Reading cubes at a network's working resolution. All are turned to lie on their long side."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.imaging.classes import NOT_LESION
from napari_skinseg.imaging.hair import remove_hair
from napari_skinseg.imaging.progress import counting
from napari_skinseg.imaging.resizing import Shape, resize
from napari_skinseg.methods.contract import Example, Fit
from napari_skinseg.methods.networks.crops import Crops
from napari_skinseg.methods.scans import Scan

Inputs = Callable[[Scan, Shape], np.ndarray]
"""From a scan to a network's (input, row, column) planes of that shape."""


def band_inputs(scan: Scan, shape: Shape, without_hair: bool) -> np.ndarray:
    """The real bands, which the papers' methods read."""
    if not without_hair:
        return scan.bands(shape) / scan.white
    cleaned = remove_hair(scan.bands((2 * shape[0], 2 * shape[1])) / scan.white)
    return resize(np.stack([cv2.medianBlur(plane, 3) for plane in cleaned]), shape)


def landscape_inputs(inputs: Inputs, scan: Scan, shape: Shape) -> np.ndarray:
    planes = inputs(scan, shape[::-1] if _is_portrait(scan) else shape)
    return transpose_if_portrait(np.asarray(planes, np.float32), scan)


def transpose_if_portrait(planes: np.ndarray, scan: Scan) -> np.ndarray:
    return np.ascontiguousarray(planes.swapaxes(-1, -2)) if _is_portrait(scan) else planes


def read_pictures(
    fit: Fit, examples: Sequence[Example], spec: ModelSpec, inputs: Inputs, shape: Shape
) -> Crops:
    crops = None
    for picture, example in enumerate(counting(examples, "Reading cubes", fit.on_progress)):
        scan, labels = fit.load(example, spec)
        planes = landscape_inputs(inputs, scan, shape)
        crops = crops or Crops(len(examples), len(planes), [*spec.classes, NOT_LESION], shape)
        crops.put(picture, planes, transpose_if_portrait(labels, scan))
    assert crops is not None
    return crops


def _is_portrait(scan: Scan) -> bool:
    return scan.cube.shape[1] > scan.cube.shape[2]

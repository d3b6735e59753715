"""Each class's spectrum in a labelled cube."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from napari_skinseg.imaging.classes import SKIN
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.flaws import pixels_used


def class_spectra(
    cube: Cube, labels: np.ndarray, classes: dict[int, str], lesion_only: bool = False
) -> Iterator[dict[str, Any]]:
    """Each class's mean and spread in each real band, over the `Digest.measured` labels."""
    values = np.array(list(classes))
    count, total, squares = np.zeros((3, cube.shape[0], len(values)))
    for strip in cube.strips():
        block = cube.read(rows=strip).reshape(cube.shape[0], -1)
        member = (labels[strip].reshape(-1, 1) == values).astype(np.float32)
        finite = np.isfinite(block)
        if finite.all():
            count += member.sum(0)
        else:
            block[~finite] = 0
            count += finite @ member
        total += block @ member
        squares += np.square(block, out=block) @ member
    mean = total / np.where(count > 0, count, np.nan)
    deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
    wavelengths = [None] * cube.shape[0] if cube.wavelengths is None else cube.wavelengths.tolist()
    for index, (value, name) in enumerate(classes.items()):
        if not count[:, index].any():
            continue
        for band, wavelength in enumerate(wavelengths):
            yield {
                "class": name,
                "pixels": int(count[band, index]),
                "band": band + 1,
                "wavelength_nm": wavelength,
                "mean": float(mean[band, index]),
                "sd": float(deviation[band, index]),
                "taken_from": pixels_used(lesion_only and value == SKIN),
            }

"""Lifted cubes of real lesions, spoilt as a camera would spoil them."""

import numpy as np
from scipy import ndimage

from benchmarks.lifting import WAVELENGTHS, lifted

WHITE = 3000 * np.exp(-0.5 * ((WAVELENGTHS - 680) / 220) ** 2)[:, None, None]


def spoilt(case, seed):
    """Clean reflectance, the same with glare on skin and lesion, that glare, and the lesion."""
    lesion = case.lesion()
    clean = np.asarray(lifted((0.85 * case.picture()).astype(np.uint8), seed).data)
    random = np.random.default_rng(seed)
    rows, columns = np.indices(lesion.shape)
    depth = ndimage.distance_transform_edt(lesion)
    centres = [
        np.unravel_index(depth.argmax(), depth.shape),
        *random.permutation(np.argwhere(ndimage.distance_transform_edt(~lesion) > 10))[:2],
    ]
    widths = min(lesion.shape) * np.array([0.025, 0.05, 0.03])
    glare = sum(
        2.5 * np.exp(-((np.hypot(rows - row, columns - column) / width) ** 4) / 2)
        for (row, column), width in zip(centres, widths, strict=True)
    )
    return clean, (clean + glare).astype(np.float32), glare, lesion


def as_counts(reflectance):
    """What a 12-bit sensor records under a halogen lamp."""
    return np.clip(reflectance * WHITE, 1, 4095).astype(np.uint16)

"""Finding values that are at a sensor's limit."""

import numpy as np

from napari_skinseg.imaging.cube import ALL, Cube

_CEILINGS = {255, 1023, 4095, 16383, 32767, 65520, 65535}


def saturated_share(cube: Cube, region: tuple[int, int, int, int] | None = None) -> float:
    """The share of pixels with a band at the limit, in about twenty rows of the cube or a"
    " region."""
    top, left, bottom, right = region or (0, 0, *cube.shape[1:])
    rows = range(top, bottom, max(1, (bottom - top) // 20))
    lines = (cube.stored(ALL, slice(row, row + 1), slice(left, right)) for row in rows)
    peaks = np.hstack([line.max(0) for line in lines])
    return float(np.mean(peaks == peaks.max())) if peaks.max() in _CEILINGS else 0.0

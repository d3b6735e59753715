"""Reading the real spectra of many pixels at once."""

import math

import cv2
import numpy as np

from napari_skinseg.imaging.bands import runs
from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.resizing import resize_labels

SAMPLED_PIXELS = 1000
_SAMPLED_ROWS = 32
_MOST_VALUES = 30_000_000
_BLOCK_VALUES = 1_000_000


def sample_spectra(cube: Cube, inside: np.ndarray, limit: int = SAMPLED_PIXELS) -> np.ndarray:
    """(pixel, band): up to `limit` pixels under a mask, the same each time, in random order.

    They come from evenly spaced rows, which gives each the same chance and reads little.
    """
    per_row = np.count_nonzero(inside, axis=1)
    rows = np.flatnonzero(per_row)
    step = max(1, min(len(rows) // _SAMPLED_ROWS, int(per_row.sum()) // limit))
    rows = rows[step // 2 :: step]
    rng = np.random.default_rng(0)
    candidates = np.flatnonzero(inside[rows])
    chosen = np.zeros((len(rows), inside.shape[1]), bool)
    chosen.flat[rng.permutation(candidates)[:limit]] = True
    return rng.permutation(_read(cube, rows, chosen).T)


def polygon_spectra(
    cube: Cube, corners: np.ndarray, valid_mask: np.ndarray | None = None
) -> np.ndarray:
    """(band, pixel) within and on (row, column) corners. One corner is one pixel.

    Pixels outside `valid_mask` are left out, unless that leaves none: a pick on glare shows glare.
    Past 30 million values, only evenly spaced rows are read.
    """
    top, left = np.maximum(corners.min(0), 0)
    bottom, right = np.minimum(corners.max(0) + 1, cube.shape[1:])
    inside = np.zeros((max(1, bottom - top), max(1, right - left)), np.uint8)
    cv2.fillPoly(inside, [np.array(corners[:, ::-1] - (left, top), np.int32)], 1)
    if valid_mask is not None and not valid_mask.all():
        valid = resize_labels(valid_mask, cube.shape[1:])[top:bottom, left:right]
        if valid.shape == inside.shape and inside[valid].any():
            inside *= valid
    step = max(1, math.ceil(int(np.count_nonzero(inside)) * cube.shape[0] / _MOST_VALUES))
    rows = np.arange(step // 2, len(inside), step)
    return _read(cube, top + rows, inside[rows].view(bool), int(left))


def _read(cube: Cube, rows: np.ndarray, chosen: np.ndarray, left: int = 0) -> np.ndarray:
    """(band, pixel). `chosen` has a line for each of `rows`, which starts at column `left`."""
    values = np.empty((cube.shape[0], np.count_nonzero(chosen)), np.float32)
    height = max(1, _BLOCK_VALUES // (cube.shape[0] * cube.shape[2]))
    filled = 0
    used = chosen.any(1)
    lines = dict(zip(rows[used].tolist(), chosen[used], strict=True))
    for run in runs(rows[used]):
        for top in range(run.start, run.stop, height):
            block_rows = range(top, min(top + height, run.stop))
            columns = np.flatnonzero(np.any([lines[row] for row in block_rows], 0))
            first = int(columns[0])
            stop = int(columns[-1]) + 1
            block = cube.read(ALL, slice(top, block_rows.stop), slice(left + first, left + stop))
            for at, row in enumerate(block_rows):
                at_columns = np.flatnonzero(lines[row][first:stop])
                count = len(at_columns)
                # A slice is copied several times as fast, and most lines of a region are one.
                whole = at_columns[-1] - at_columns[0] + 1 == count
                taken = slice(at_columns[0], at_columns[-1] + 1) if whole else at_columns
                values[:, filled : filled + count] = block[:, at, taken]
                filled += count
    return values

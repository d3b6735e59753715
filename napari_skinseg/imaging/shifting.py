"""Reading a block of a cube whose bands are each shifted by some pixels."""

from collections.abc import Callable
from itertools import groupby

import numpy as np

Read = Callable[[slice, slice, slice], np.ndarray]


def read_shifted(
    read: Read, shape: tuple[int, int, int], shifts: np.ndarray, block: tuple[slice, ...]
) -> np.ndarray:
    """Interpolate each band at its pixels plus its (row, column) shift. Outside, it is NaN."""
    bands, rows, columns = (
        range(*part.indices(size)[:2]) for part, size in zip(block, shape, strict=True)
    )
    values = np.empty((len(bands), len(rows), len(columns)), np.float32)
    whole = np.floor(shifts).astype(int)
    # Neighbouring bands mostly need the same pixels, and one read of them is quicker than many.
    for (down, right), run in groupby(bands, lambda band: tuple(whole[band])):
        group = list(run)
        top, left = rows.start + down, columns.start + right
        padded = np.full((len(group), len(rows) + 1, len(columns) + 1), np.nan, np.float32)
        inside_rows = slice(*np.clip([top, top + len(rows) + 1], 0, shape[1]))
        inside_columns = slice(*np.clip([left, left + len(columns) + 1], 0, shape[2]))
        if inside_rows.start < inside_rows.stop and inside_columns.start < inside_columns.stop:
            padded[
                :,
                inside_rows.start - top : inside_rows.stop - top,
                inside_columns.start - left : inside_columns.stop - left,
            ] = read(slice(group[0], group[-1] + 1), inside_rows, inside_columns)
        for band, plane in zip(group, padded, strict=True):
            row_share, column_share = (shifts[band] - whole[band]).tolist()
            values[band - bands.start] = _between(_between(plane, row_share).T, column_share).T
    return values


def _between(lines: np.ndarray, share: float) -> np.ndarray:
    """A share of the way from each line to the next."""
    return lines[:-1] + share * (lines[1:] - lines[:-1]) if share else lines[:-1]

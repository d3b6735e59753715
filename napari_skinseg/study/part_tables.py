"""The size and the spectrum of each part of a lesion, for the tables of measurements."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from napari_skinseg.formats.masks.files import Mask
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.scoring.class_spectra import class_spectra

_Row = dict[str, Any]


def part_columns(names: Iterable[str]) -> list[str]:
    return [column for name in names for column in (f"{name}_share", f"{name}_area")]


def with_part_sizes(rows: Iterable[_Row], numbers: np.ndarray, mask: Mask) -> list[_Row]:
    """The rows of the lesions in a `lesion_map`, with each part that was looked for.

    A share is of the lesion's pixels that can be seen, so it also holds for those under a hair.
    """
    rows = [dict(row) for row in rows]
    seen = mask.labels == LESION
    for value in mask.checked_parts:
        share, area = part_columns([mask.classes[value]])
        is_part = mask.joined[seen] == value
        counts = np.bincount(numbers[seen], minlength=numbers.max() + 1)
        shares = np.bincount(numbers[seen], is_part, len(counts)) / np.maximum(counts, 1)
        for row in rows:
            row[share] = float(shares[row["lesion"]])
            row[area] = row[share] * row["area"]
    return rows


def part_spectra(cube: Cube, measured: np.ndarray, mask: Mask) -> Iterator[_Row]:
    """What `class_spectra` gives, for the parts."""
    if mask.parts is not None:
        names = {value: mask.classes[value] for value in sorted(mask.part_values)}
        yield from class_spectra(cube, mask.parts * (measured == LESION), names)

"""Where a cube's stored values come from."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Source(Protocol):
    """Stored values as (band, row, column). Slices come resolved, with a step of one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def read(self, bands: slice, rows: slice, columns: slice) -> np.ndarray: ...

    def release(self) -> None:
        """Let go of files and decoded pixels. Reading again still works."""


@dataclass(frozen=True)
class ArraySource:
    array: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def read(self, bands: slice, rows: slice, columns: slice) -> np.ndarray:
        return self.array[bands, rows, columns].copy()

    def release(self) -> None:
        """An array in memory holds no file."""

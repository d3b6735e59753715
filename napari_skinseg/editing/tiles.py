"""An immutable map of bytes that is cheap to change, however large it is."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import cv2
import numpy as np

SIDE = 256

Pixel = tuple[int, int]
"""Row and column."""

Window = tuple[slice, slice]


@dataclass(frozen=True, eq=False, slots=True)
class _Tile:
    """`pixels` is a single number if the tile holds only one value."""

    pixels: Any
    values: frozenset[int]


@cache
def _uniform(value: int) -> _Tile:
    return _Tile(np.uint8(value), frozenset([value]))


def _tile_of(pixels: np.ndarray) -> _Tile:
    low = int(pixels.min())
    high = int(pixels.max())
    if low == high:
        return _uniform(low)
    own = np.array(pixels, np.uint8)
    if high == low + 1:
        return _Tile(own, frozenset([low, high]))
    counts = cv2.calcHist([own], [0], None, [256], [0, 256])
    return _Tile(own, frozenset(np.flatnonzero(counts).tolist()))


@dataclass(frozen=True, eq=False)
class Tiles:
    """A uint8 (row, column) array, kept as square tiles that its changed copies share.

    A change costs only the tiles that it touches, an undo step holds little, and another thread
    can read a mask while the user paints on. `np.asarray` and slicing give ordinary arrays.
    """

    shape: tuple[int, int]
    _tiles: tuple[_Tile, ...]
    dtype = np.dtype(np.uint8)
    ndim = 2

    @classmethod
    def full(cls, shape: tuple[int, ...], value: int = 0) -> Tiles:
        rows, columns = shape
        return cls((rows, columns), (_uniform(value),) * (-(-rows // SIDE) * -(-columns // SIDE)))

    @classmethod
    def of(cls, array: np.ndarray) -> Tiles:
        blank = cls.full(array.shape)
        return cls(blank.shape, tuple(_tile_of(array[window]) for _, window in blank._within()))

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def values(self) -> frozenset[int]:
        """The values that occur."""
        return frozenset().union(*{tile.values for tile in self._tiles})

    def sizes(self) -> dict[int, int]:
        """The bytes of each tile by its id, so that a tile which copies share counts once."""
        return {id(tile): tile.pixels.nbytes for tile in self._tiles}

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.crop(self._whole), dtype)

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) == 2 and all(isinstance(part, int | np.integer) for part in parts):
            return self.sample(np.array(parts[:1]), np.array(parts[1:]))[0, 0]
        return np.asarray(self)[key]

    def equals(self, other: Tiles) -> bool:
        return self.shape == other.shape and all(
            ours is theirs or np.array_equal(ours.pixels, theirs.pixels)
            for ours, theirs in zip(self._tiles, other._tiles, strict=True)
        )

    def crop(self, window: Window) -> np.ndarray:
        array = np.empty([part.stop - part.start for part in window], np.uint8)
        for at, own in self._within(window):
            pixels = self._tiles[at].pixels
            shared = _overlap(own, window)
            array[_shifted(shared, window)] = (
                pixels[_shifted(shared, own)] if pixels.ndim else pixels
            )
        return array

    def sample(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The values where ascending `rows` and `columns` cross."""
        array = np.empty((len(rows), len(columns)), np.uint8)
        column_runs = list(_runs(columns))
        for down, row_run, inner_rows in _runs(rows):
            for along, column_run, inner_columns in column_runs:
                pixels = self._tiles[down * self._across + along].pixels
                array[row_run, column_run] = (
                    pixels.take(inner_rows, 0).take(inner_columns, 1) if pixels.ndim else pixels
                )
        return array

    def bounds(self, value: int) -> Window | None:
        """A window of whole tiles that holds every pixel of that value."""
        found = [at for at, tile in enumerate(self._tiles) if value in tile.values]
        if not found:
            return None
        down, along = np.divmod(found, self._across)
        rows = slice(int(down.min()) * SIDE, (int(down.max()) + 1) * SIDE)
        columns = slice(int(along.min()) * SIDE, (int(along.max()) + 1) * SIDE)
        return _overlap((rows, columns), self._whole)

    def marked(self, window: Window, mask: np.ndarray) -> Tiles:
        """With 1 wherever `mask`, which covers `window`, is set."""
        tiles = list(self._tiles)
        for at, own in self._within(window):
            shared = _overlap(own, window)
            part = mask[_shifted(shared, window)]
            if part.any():
                pixels = self.crop(own)
                pixels[_shifted(shared, own)] |= part.astype(bool, copy=False)
                tiles[at] = _tile_of(pixels)
        return Tiles(self.shape, tuple(tiles))

    def where(self, footprint: Tiles, value: int | Tiles) -> Tiles:
        """With `value` wherever `footprint` is not zero."""
        others = (value if isinstance(value, Tiles) else Tiles.full(self.shape, value))._tiles
        nothing = _uniform(0)

        def chosen(own: _Tile, mask: _Tile, other: _Tile) -> _Tile:
            if mask is nothing or own is other:
                return own
            if 0 not in mask.values:
                return other
            return _tile_of(np.where(mask.pixels, other.pixels, own.pixels))

        return Tiles(
            self.shape, tuple(map(chosen, self._tiles, footprint._tiles, others, strict=False))
        )

    def among(self, values: Collection[int], within: Tiles | None = None) -> Tiles:
        """1 where the value is one of those, and only `within` a footprint if one is given."""
        table = np.zeros(256, np.uint8)
        table[list(values)] = 1
        source = self if within is None else Tiles.full(self.shape).where(within, self)
        found = source.mapped(table)
        return found if within is None else Tiles.full(self.shape).where(within, found)

    def mapped(self, table: np.ndarray) -> Tiles:
        """Each value replaced by its entry in a uint8 table of 256."""
        entries = table.tolist()

        @cache
        def translated(tile: _Tile) -> _Tile:
            values = frozenset(entries[value] for value in tile.values)
            if len(values) == 1:
                return _uniform(*values)
            return _Tile(cv2.LUT(tile.pixels, table), values)

        return Tiles(self.shape, tuple(map(translated, self._tiles)))

    def differing_from(self, other: Tiles) -> Tiles:
        """1 where the two hold different values."""

        def compare(ours: _Tile, theirs: _Tile) -> _Tile:
            return _uniform(0) if ours is theirs else _tile_of(ours.pixels != theirs.pixels)

        return Tiles(self.shape, tuple(map(compare, self._tiles, other._tiles, strict=True)))

    def any(self) -> bool:
        return self.values != {0}

    @property
    def _across(self) -> int:
        return -(-self.shape[1] // SIDE)

    @property
    def _whole(self) -> Window:
        return slice(0, self.shape[0]), slice(0, self.shape[1])

    def _within(self, window: Window | None = None) -> Iterator[tuple[int, Window]]:
        """The position and own window of each tile that `window` touches."""
        rows, columns = window or self._whole
        height, width = self.shape
        for top in range(rows.start // SIDE * SIDE, rows.stop, SIDE):
            for left in range(columns.start // SIDE * SIDE, columns.stop, SIDE):
                own = slice(top, min(top + SIDE, height)), slice(left, min(left + SIDE, width))
                yield top // SIDE * self._across + left // SIDE, own


def _runs(positions: np.ndarray) -> Iterator[tuple[int, slice, np.ndarray]]:
    """For each tile that ascending `positions` meet: its number, which they are, and where."""
    tiles, inner = np.divmod(positions, SIDE)
    starts = [0, *(np.flatnonzero(np.diff(tiles)) + 1).tolist(), len(tiles)]
    for start, stop in pairwise(starts):
        yield int(tiles[start]), slice(start, stop), inner[start:stop]


def _overlap(first: Window, second: Window) -> Window:
    rows, columns = (
        slice(max(one.start, other.start), min(one.stop, other.stop))
        for one, other in zip(first, second, strict=True)
    )
    return rows, columns


def _shifted(window: Window, origin: Window) -> Window:
    rows, columns = (
        slice(part.start - outer.start, part.stop - outer.start)
        for part, outer in zip(window, origin, strict=True)
    )
    return rows, columns

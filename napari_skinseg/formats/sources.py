"""Ways to get at a cube's stored values, and the limits on their size."""

import io
import math
import mmap
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_skinseg.errors import Remedy, SkinsegError, reading

MAX_BANDS = 5_000
MAX_PIXELS = 120_000_000
MAX_DECODED_BYTES = 4 << 30

# A read that would fetch this much more than it needs goes through a memory map instead.
_WASTED_BYTES = 4 << 20


def refusal(path: Path, code: str, cause: str, *remedies: Remedy) -> SkinsegError:
    """`cause` continues a sentence that begins with the file."""
    return SkinsegError(f"{path} {cause}", *remedies, code=code, subject=path)


def check_size(path: Path, shape: Sequence[int], decoded_as: np.dtype | None = None) -> None:
    """Refuse a (band, row, column) shape past the limits, before anything is read."""
    bands, rows, columns = shape
    claim = f"claims a size of {rows} rows × {columns} columns × {bands} bands"
    if min(shape) < 1:
        raise refusal(
            path, "empty", f"{claim}, which is empty. Check its header, or export it again."
        )
    if bands > MAX_BANDS or rows * columns > MAX_PIXELS:
        raise refusal(
            path,
            "too-large",
            f"{claim}, which is too large: the limits are {MAX_BANDS:,} bands and "
            f"{MAX_PIXELS:,} pixels. Check its header, or crop it.",
        )
    if decoded_as is not None and math.prod(shape) * decoded_as.itemsize > MAX_DECODED_BYTES:
        raise refusal(
            path,
            "too-large",
            f"{claim}. It is compressed, and too large to unpack: the limit is "
            f"{MAX_DECODED_BYTES >> 30} GB. Save it as ENVI, which is read piece by piece.",
        )


class BoundedFile(io.BufferedReader):
    """For parsers that ask for as many bytes as a header claims, which Python would reserve."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(str(path)))
        self._length = path.stat().st_size

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size and min(size, self._length))


@dataclass
class BlockSource:
    """Blocks fetched by a function of three slices in the file's order.

    `axes` spells that order with b, r and c: line-interleaved data is "rbc".
    """

    fetch: Callable[[tuple[slice, ...]], np.ndarray]
    stored_shape: tuple[int, ...]
    axes: str
    release: Callable[[], None] = lambda: None
    bottom_up: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored_shape[self.axes.index(axis)] for axis in "brc")

    def read(self, bands: slice, rows: slice, columns: slice) -> np.ndarray:
        if self.bottom_up:
            rows = slice(self.shape[1] - rows.stop, self.shape[1] - rows.start)
        wanted = {"b": bands, "r": rows, "c": columns}
        block = self.fetch(tuple(wanted[axis] for axis in self.axes))
        block = block.transpose([self.axes.index(axis) for axis in "brc"])
        return block[:, ::-1] if self.bottom_up else block


@dataclass
class RawFile:
    """An uncompressed C-ordered array at an offset in a file.

    Plain reads come first: a memory map on a drive that vanishes kills the process.
    """

    path: Path
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]
    _map: mmap.mmap | None = field(default=None, init=False)

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.shape) * self.dtype.itemsize

    def source(self, axes: str, bottom_up: bool = False) -> BlockSource:
        source = BlockSource(self.fetch, self.shape, axes, self.release, bottom_up)
        check_size(self.path, source.shape)
        self.check_length()
        return source

    def check_length(self) -> None:
        with reading(self.path):
            length = self.path.stat().st_size
        if length < self.end:
            raise refusal(
                self.path,
                "truncated",
                f"is truncated: it has {length:,} bytes and its header describes "
                f"{self.end:,}. Copy or record it again.",
            )

    def fetch(self, window: tuple[slice, ...]) -> np.ndarray:
        self.check_length()
        outer, middle, inner = (range(part.start, part.stop) for part in window)
        unwanted = len(outer) * len(middle) * (self.shape[2] - len(inner)) * self.dtype.itemsize
        with reading(self.path):
            if unwanted > _WASTED_BYTES:
                return self._mapped()[window].copy()
            return self._read_runs(outer, middle)[:, :, window[2]]

    def release(self) -> None:
        self._map = None

    def _read_runs(self, outer: range, middle: range) -> np.ndarray:
        block = np.empty((len(outer), len(middle), self.shape[2]), self.dtype)
        line = self.shape[2] * self.dtype.itemsize
        # The usual buffer of 128 KB would be filled anew for each short run.
        with io.BufferedReader(io.FileIO(self.path), 4096) as stream:
            for index, run in zip(outer, block, strict=True):
                stream.seek(self.offset + (index * self.shape[1] + middle.start) * line)
                if stream.readinto(run.reshape(-1).view(np.uint8).data) != run.nbytes:
                    raise EOFError("it ended early")
        return block

    def _mapped(self) -> np.ndarray:
        mapping = self._map
        if mapping is None:
            with self.path.open("rb") as stream:
                mapping = self._map = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(self.shape, self.dtype, mapping, self.offset)


@dataclass
class Unpacked:
    """Arrays that can only be decoded whole, each kept from its first use until released."""

    path: Path
    decode: Callable[[int], np.ndarray]
    _parts: dict[int, np.ndarray] = field(default_factory=dict, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def whole(self, shape: tuple[int, ...], axes: str, dtype: np.dtype) -> BlockSource:
        """A source whose part 0 is the entire cube."""
        return self._source(lambda window: self._part(0)[window].copy(), shape, axes, dtype)

    def by_band(self, shape: tuple[int, ...], dtype: np.dtype) -> BlockSource:
        """A source whose parts are its bands."""

        def fetch(window: tuple[slice, ...]) -> np.ndarray:
            return np.stack([self._part(band)[window[1:]] for band in range(shape[0])[window[0]]])

        return self._source(fetch, shape, "brc", dtype)

    def _source(
        self,
        fetch: Callable[[tuple[slice, ...]], np.ndarray],
        shape: tuple[int, ...],
        axes: str,
        dtype: np.dtype,
    ) -> BlockSource:
        source = BlockSource(fetch, shape, axes, self._parts.clear)
        check_size(self.path, source.shape, dtype)
        return source

    def _part(self, index: int) -> np.ndarray:
        with self._lock, reading(self.path):
            part = self._parts.get(index)
            if part is None:
                part = self._parts[index] = self.decode(index)
            return part

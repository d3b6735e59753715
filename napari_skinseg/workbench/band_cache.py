"""Keeping the band slider smooth: recent bands in memory, and the next ones read ahead."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.cube import Cube, LazyBands

_CACHE_BYTES = 56 << 20
_AHEAD = 4
_ROWS_AT_ONCE = 128
_WARMED_BYTES = 3 << 30


class BandCache:
    """A cube's recent bands, held in memory.

    napari cannot take an error, so a band that cannot be read is blank, and `failed` is told why.
    """

    def __init__(self, cube: Cube, failed: Callable[[SkinsegError], None] = lambda _: None) -> None:
        self.cube = cube
        self.failed = failed
        self.closed = False
        self._bands: OrderedDict[int, np.ndarray] = OrderedDict()
        self._room = max(1, _CACHE_BYTES // (4 * cube.shape[1] * cube.shape[2]))
        self._lock = threading.Lock()
        self._last = 0

    @property
    def data(self) -> LazyBands:
        return LazyBands(self.cube.shape, self._read)

    def band(self, band: int) -> np.ndarray:
        plane = self._bands.get(band)
        if plane is None:
            try:
                plane = self._keep(band, self.cube.data[band])
            except SkinsegError as problem:
                self.failed(problem)
                return np.zeros(self.cube.shape[1:], np.float32)
        return plane

    def read_ahead(self, band: int) -> None:
        """Read the next bands in the slider's direction together, as they lie on disk."""
        step = 1 if band >= self._last else -1
        self._last = band
        wanted = [band + step * ahead for ahead in range(1, min(_AHEAD, self._room // 2) + 1)]
        missing = [
            each for each in wanted if 0 <= each < self.cube.shape[0] and each not in self._bands
        ]
        if missing and (wanted[0] in missing or 2 * len(missing) >= len(wanted)):
            planes = {each: np.empty(self.cube.shape[1:], np.float32) for each in missing}
            with suppress(SkinsegError):
                for top in range(0, self.cube.shape[1], _ROWS_AT_ONCE):
                    rows = slice(top, top + _ROWS_AT_ONCE)
                    block = self.cube.read(slice(min(missing), max(missing) + 1), rows)
                    for each, plane in planes.items():
                        plane[rows] = block[each - min(missing)]
                for each, plane in planes.items():
                    self._keep(each, plane)

    def warm(self) -> None:
        """Pull the files into the system's cache, since one band may be spread all over them."""
        files = [file for cube in (self.cube, *self.cube.references) for file in cube.files]
        buffer = bytearray(8 << 20)
        left = _WARMED_BYTES
        with suppress(OSError, SkinsegError):
            for file in files:
                with file.open("rb", buffering=0) as stream:
                    while not self.closed and left > 0 and stream.readinto(buffer):
                        left -= len(buffer)
            if not self.closed:
                self.cube.spectrum(0, 0)  # Unpacks a compressed cube.

    def close(self) -> None:
        self.closed = True
        self._bands = OrderedDict()
        self.cube.release()

    def _read(self, bands: slice, rows: slice, columns: slice) -> np.ndarray:
        wanted = range(self.cube.shape[0])[bands]
        if len(wanted) == 1:
            return self.band(wanted[0])[None, rows, columns]
        return self.cube.read(bands, rows, columns)

    def _keep(self, band: int, plane: np.ndarray) -> np.ndarray:
        with self._lock:
            self._bands[band] = plane = np.ascontiguousarray(plane)
            while len(self._bands) > self._room:
                self._bands.popitem(last=False)
        return plane

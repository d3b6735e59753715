"""A cube: lazy, calibrated, and always (band, row, column) by ascending wavelength."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.data_arrays import SHORTEST_NM, from_data_array, to_data_array
from napari_skinseg.imaging.lazy_bands import ALL, LazyBands
from napari_skinseg.imaging.shifting import read_shifted
from napari_skinseg.imaging.sources import ArraySource, Source

if TYPE_CHECKING:
    import xarray

Scale = Literal["reflectance", "counts", "photograph"]

# Only glare lifts reflectance past this, and no camera's counts stay so low.
_HIGHEST_REFLECTANCE = 2.0
_MOST_GLARE = 0.25
_STRIP_VALUES = 1_000_000
_SAMPLED_ROWS = 12


class NoSuchPixelError(SkinsegError, IndexError):
    """A pixel outside the cube was asked for."""


class Calibrator(Protocol):
    """Turns a block of counts into reflectance, in place."""

    @property
    def description(self) -> str: ...

    @property
    def cubes(self) -> list[Cube]: ...

    def apply(self, values: np.ndarray, bands: slice, rows: slice, columns: slice) -> None: ...

    def release(self) -> None: ...


@dataclass(frozen=True, eq=False, repr=False)
class Cube:
    """One hyperspectral cube or photograph, as (band, row, column) by ascending wavelength.

    Get one from `open_cube`, `Cube.from_array` or `Cube.from_xarray`.

    Attributes
    ----------
    path
        The file that it was opened from.
    remarks
        What in or beside that file was not used.
    pixel_mm
        The size of a pixel in millimetres, if the file states it.

    Examples
    --------
    >>> cube = skinseg.open_cube("study/cubes/sample_001.hdr")
    >>> cube.shape, cube.scale, cube.data[3].shape
    ((16, 48, 64), 'reflectance', (48, 64))
    """

    source: Source
    path: Path = Path("array")
    # These three follow the file's order of bands.
    stored_wavelengths: np.ndarray | None = None
    gain: np.ndarray | float = 1.0
    offset: np.ndarray | float = 0.0
    no_data: float | None = None
    stated_scale: Scale | None = None
    # Releases 0.1 and 0.2 allowed for little glare, and their cases keep their scale.
    has_old_scale_rule: bool = False
    exposure: float | None = None
    line_scan: bool = False
    calibration: Calibrator | None = None
    # The (row, column) shift that registers each band, by ascending wavelength.
    shifts: np.ndarray | None = None
    files: tuple[Path, ...] = ()
    remarks: tuple[str, ...] = ()
    pixel_mm: float | None = None
    # Stands for the patient id that the file states.
    patient_hash: str | None = None
    # Names the content and calibration for caches. It is empty for an array in memory.
    key: str = ""

    @classmethod
    def from_array(
        cls, array: np.ndarray, wavelengths: Any = None, scale: Scale | None = None
    ) -> Cube:
        """Make a cube from an array, without copying it.

        Parameters
        ----------
        array
            The values, as (band, row, column). NaN and masked values are no data.
        wavelengths
            Each band's wavelength in nanometres, in any order.
        scale
            "reflectance", "counts" or "photograph". By default the values decide.

        Returns
        -------
        Cube
            The cube, with its bands by ascending wavelength.

        Examples
        --------
        >>> skinseg.Cube.from_array(np.ones((2, 4, 5)), [700, 500]).wavelengths
        array([500., 700.])
        """
        if np.ma.isMaskedArray(array):
            array = np.ma.filled(array.astype(np.float32), np.nan)
        nanometres = None if wavelengths is None else np.asarray(wavelengths, float)
        fits = nanometres is None or nanometres.shape == array.shape[:1]
        if array.ndim != 3 or not array.size or not fits:
            raise SkinsegError(
                f"The array's shape is {array.shape}. A cube needs (band, row, column), and one"
                " wavelength for each band."
            )
        if nanometres is not None and not np.all(nanometres > SHORTEST_NM):
            raise SkinsegError(f"Give the wavelengths in nanometres, not {nanometres.min():g}.")
        if scale not in (None, *get_args(Scale)):
            raise SkinsegError(f"The scale '{scale}' is not one of {', '.join(get_args(Scale))}.")
        return cls(ArraySource(array), stored_wavelengths=nanometres, stated_scale=scale)

    @classmethod
    def from_xarray(cls, array: xarray.DataArray) -> Cube:
        """Make a cube from an xarray.

        Parameters
        ----------
        array
            It has three dimensions in any order, of which one is called `wavelength` or `band`.
            A `wavelength` coordinate is in nanometres unless its `units` say otherwise.

        Returns
        -------
        Cube
            The cube, with the `scale` and `pixel_mm` of the array's attributes.

        Examples
        --------
        >>> array = skinseg.open_cube("study/cubes/sample_001.hdr").to_xarray()
        >>> skinseg.Cube.from_xarray(array.isel(row=slice(10))).shape
        (16, 10, 64)
        """
        scale = next((each for each in get_args(Scale) if each == array.attrs.get("scale")), None)
        cube = cls.from_array(*from_data_array(array), scale)
        return replace(cube, pixel_mm=array.attrs.get("pixel_mm"))

    def to_xarray(self) -> xarray.DataArray:
        """Read the whole cube into an xarray.

        Returns
        -------
        xarray.DataArray
            Its dimensions are `wavelength` (or `band`, if there are none), `row` and `column`.

        Examples
        --------
        >>> array = skinseg.open_cube("study/cubes/sample_001.hdr").to_xarray()
        >>> array.sel(wavelength=576, method="nearest").dims
        ('row', 'column')
        """
        return to_data_array(
            self.read(), self.wavelengths, scale=self.scale, pixel_mm=self.pixel_mm
        )

    def __repr__(self) -> str:
        return f"<Cube {str(self.path)!r}, {self.shape} as (band, row, column)>"

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of bands, rows and columns."""
        bands, rows, columns = self.source.shape
        return bands, rows, columns

    @property
    def data(self) -> LazyBands:
        """Calibrated float32 values, NaN for no data. Only the part that is indexed is read."""
        return LazyBands(self.shape, self.read)

    @property
    def references(self) -> list[Cube]:
        """The recordings that calibrate it."""
        return self.calibration.cubes if self.calibration else []

    @cached_property
    def wavelengths(self) -> np.ndarray | None:
        """In nanometres and ascending, or None if they are not known."""
        return None if self.stored_wavelengths is None else np.sort(self.stored_wavelengths)

    @cached_property
    def scale(self) -> Scale:
        """What the values are: "reflectance", "counts" or "photograph"."""
        if self.calibration is not None:
            return "reflectance"
        if self.stated_scale is not None:
            return self.stated_scale
        # Each band with data has one vote, so that a dead or wild one decides nothing.
        bands = [band[np.isfinite(band)] for band in self.sample]
        usable = [band for band in bands if band.any()] or [band for band in bands if band.size]
        most = [
            0.01 if self.has_old_scale_rule else _MOST_GLARE * np.mean(band > 0) for band in usable
        ]
        votes = np.less_equal([np.mean(band > _HIGHEST_REFLECTANCE) for band in usable], most)
        return "reflectance" if usable and np.mean(votes) >= 0.5 else "counts"

    @cached_property
    def sample(self) -> np.ndarray:
        """A thin, even sample of pixels, as (band, pixel)."""
        step = max(1, self.shape[2] // 64)
        return np.hstack([self.read(ALL, row)[:, 0, ::step].copy() for row in self.sampled_rows()])

    def spectrum(self, row: int, column: int) -> np.ndarray:
        """Read one pixel's spectrum.

        Parameters
        ----------
        row, column
            The pixel, counted from 0 at the top left.

        Returns
        -------
        numpy.ndarray
            A value for each band.

        Examples
        --------
        >>> skinseg.open_cube("study/cubes/sample_001.hdr").spectrum(30, 40).shape
        (16,)
        """
        try:
            return self.data[:, row, column]
        except IndexError, TypeError:
            raise NoSuchPixelError(
                f"({row}, {column}) is no pixel of {self.path}, which has {self.shape[1]} rows and"
                f" {self.shape[2]} columns. Give whole numbers, counted from 0."
            ) from None

    def read(self, bands: slice = ALL, rows: slice = ALL, columns: slice = ALL) -> np.ndarray:
        """Calibrated float32 values of a block, NaN where there is no data."""
        if self.shifts is None:
            return self._read_in_place(bands, rows, columns)
        return read_shifted(self._read_in_place, self.shape, self.shifts, (bands, rows, columns))

    def shifted(self, shifts: np.ndarray) -> Cube:
        key = self.key and hashlib.sha256(self.key.encode() + shifts.tobytes()).hexdigest()[:32]
        return replace(self, shifts=shifts, key=key)

    def _read_in_place(self, bands: slice, rows: slice, columns: slice) -> np.ndarray:
        stored = self.stored(bands, rows, columns)
        missing = None if self.no_data is None else stored == self._no_data_as(stored.dtype)
        with np.errstate(all="ignore"):
            values = stored.astype(np.float32, copy=False)
            if np.any(self.gain != 1):
                values *= self.per_band(self.gain)[bands]
            if np.any(self.offset != 0):
                values += self.per_band(self.offset)[bands]
            if missing is not None:
                values[missing] = np.nan
            if self.calibration is not None:
                self.calibration.apply(values, bands, rows, columns)
        return values

    def stored(self, bands: slice = ALL, rows: slice = ALL, columns: slice = ALL) -> np.ndarray:
        """A fresh block of values as the file holds them, but by ascending wavelength."""
        bands, rows, columns = (
            slice(*part.indices(size)[:2])
            for part, size in zip((bands, rows, columns), self.shape, strict=True)
        )
        wanted = self._order[bands]
        first = int(wanted.min())
        block = self.source.read(slice(first, int(wanted.max()) + 1), rows, columns)
        return block if np.all(np.diff(wanted) == 1) else block[wanted - first]

    def strips(self, multiple: int = 1) -> Iterator[slice]:
        """Row ranges that cover the cube, each small enough to stay in the processor's cache."""
        bands, rows, columns = self.shape
        height = multiple * max(1, _STRIP_VALUES // (bands * columns * multiple))
        return (slice(top, min(top + height, rows)) for top in range(0, rows, height))

    def sampled_rows(self) -> list[slice]:
        """Up to a dozen evenly spaced rows."""
        middles = (np.arange(_SAMPLED_ROWS) + 0.5) * self.shape[1] / _SAMPLED_ROWS
        return [slice(row, row + 1) for row in np.unique(middles.astype(int)).tolist()]

    def middle(self, side: int) -> list[slice]:
        """The rows and columns of a square in the middle, or of as much of it as there is."""
        return [slice(max(0, (size - side) // 2), (size + side) // 2) for size in self.shape[1:]]

    def per_band(self, values: np.ndarray | float) -> np.ndarray:
        """A number, or one for each band in the file's order, as (band, 1, 1) by wavelength."""
        return np.broadcast_to(values, self.shape[0])[self._order, None, None].astype(np.float32)

    def release(self) -> None:
        self.source.release()
        if self.calibration is not None:
            self.calibration.release()

    @cached_property
    def _order(self) -> np.ndarray:
        if self.stored_wavelengths is None:
            return np.arange(self.shape[0])
        return np.argsort(self.stored_wavelengths, kind="stable")

    def _no_data_as(self, dtype: np.dtype) -> Any:
        # Headers round the lowest float32 to a decimal that lies just outside its range.
        if dtype.kind == "f" and self.no_data is not None:
            limit = float(np.finfo(dtype).max)
            return dtype.type(min(max(self.no_data, -limit), limit))
        return self.no_data

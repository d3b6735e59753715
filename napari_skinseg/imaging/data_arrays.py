"""A cube's values and wavelengths as an xarray, and back."""

import re
from typing import TYPE_CHECKING

import numpy as np

from napari_skinseg.errors import SkinsegError

if TYPE_CHECKING:
    import xarray

_WAVELENGTH = ("wavelength", "wavelengths")
_BAND = (*_WAVELENGTH, "band", "bands")
_COLUMN = ("x", "column", "columns", "col", "cols", "sample", "samples", "width")
_NANOMETRES_IN = {"nm|nano.*": 1, "[uμ]m|micro.*": 1e3, "m|met(er|re)s?": 1e9}
SHORTEST_NM = 100


def to_data_array(
    values: np.ndarray, wavelengths: np.ndarray | None, **attributes: object
) -> xarray.DataArray:
    import xarray  # Slow to import, and seldom needed.

    known = {name: value for name, value in attributes.items() if value is not None}
    if wavelengths is None:
        return xarray.DataArray(values, dims=("band", "row", "column"), attrs=known)
    coordinates = {"wavelength": ("wavelength", wavelengths, {"units": "nm"})}
    return xarray.DataArray(values, coordinates, ("wavelength", "row", "column"), attrs=known)


def from_data_array(array: xarray.DataArray) -> tuple[np.ndarray, np.ndarray | None]:
    """The values as (band, row, column), and the wavelengths in nanometres if it has any."""
    import xarray

    if not isinstance(array, xarray.DataArray):
        raise SkinsegError("A cube needs a DataArray. Of a Dataset, choose one: dataset[name].")
    named = [array[name] for name in array.coords if _holds_wavelengths(array[name])]
    bands = named[0].dims if named else [dim for dim in array.dims if str(dim).lower() in _BAND]
    if array.ndim != 3 or len(bands) != 1:
        raise SkinsegError(
            f"The array's dimensions are {array.dims}. A cube needs three, and one of them must"
            " be called 'wavelength' or 'band'."
        )
    plane = [dim for dim in array.dims if dim not in bands]
    plane.sort(key=lambda dim: str(dim).lower() in _COLUMN)
    return array.transpose(*bands, *plane).to_numpy(), _nanometres(named[0]) if named else None


def _holds_wavelengths(coordinate: xarray.DataArray) -> bool:
    """Without a unit, a coordinate called `band` may only number the bands."""
    name = str(coordinate.name).lower()
    return name in _WAVELENGTH or (name in _BAND and bool(_nanometres_in(coordinate, default="")))


def _nanometres_in(coordinate: xarray.DataArray, default: str) -> float:
    """The size of a coordinate's unit, or 0 if that is no length."""
    unit = str(coordinate.attrs.get("units", default)).casefold()
    return next((size for name, size in _NANOMETRES_IN.items() if re.fullmatch(name, unit)), 0)


def _nanometres(coordinate: xarray.DataArray) -> np.ndarray:
    factor = _nanometres_in(coordinate, default="nm")
    wavelengths = np.round(coordinate.to_numpy().astype(float) * factor, 6)
    if not np.all(wavelengths > SHORTEST_NM):
        raise SkinsegError(
            "The array's wavelengths cannot be read in their unit. Set the 'units' attribute of"
            f" '{coordinate.name}' to nm, um or m."
        )
    return wavelengths

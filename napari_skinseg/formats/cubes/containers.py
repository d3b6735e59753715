"""The named arrays in HDF5, netCDF, MATLAB and NumPy files."""

import math
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
import scipy.io

from napari_skinseg.errors import reading
from napari_skinseg.formats.cubes.cf import ATTRIBUTES, as_text
from napari_skinseg.formats.cubes.variables import Variable, cube_among
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.formats.sources import (
    BlockSource,
    BoundedFile,
    RawFile,
    Unpacked,
    check_size,
    refusal,
)
from napari_skinseg.imaging.cube import Cube

SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4", ".cdf", ".mat", ".npy", ".npz")

_MATLAB_TYPES = {"double": "f8", "single": "f4", "logical": "?"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
# Chunks up to this size are cheap enough to decompress again for each strip that crosses them.
_SMALL_CHUNK_SIDE = 32


def open_container(path: Path, options: Reading) -> Cube:
    return cube_among(path, variables_in(path), options)


def variables_in(path: Path) -> list[Variable]:
    with path.open("rb") as stream:
        magic = stream.read(6)
    if h5py.is_hdf5(path):
        return _hdf5(path, matlab=magic == b"MATLAB")
    for start, lister in (
        (b"CDF", _netcdf),
        (b"\x93NUMPY", _npy),
        (b"PK", _npz),
        (b"MATL", _matlab),
    ):
        if magic.startswith(start):
            return lister(path)
    raise refusal(
        path, "wrong-ending", "is not the kind of file that its name says. Export it again."
    )


def _in_memory(path: Path, name: str, shape: Any, dtype: Any, load: Callable[[], Any]) -> Variable:
    def source(axes: str) -> BlockSource:
        return Unpacked(path, lambda _: load()).whole(tuple(shape), axes, np.dtype(dtype))

    return Variable(name, tuple(shape), load, None if np.dtype(dtype).kind == "b" else source)


def _piecewise(path: Path, shape: Any, load: Callable[[Any], Any], axes: str) -> BlockSource:
    source = BlockSource(load, tuple(shape), axes)
    check_size(path, source.shape)
    return source


def _reversed(variable: Variable) -> Variable:
    """A column-major array as its maker saw it."""
    source = variable.source
    return replace(
        variable,
        shape=variable.shape[::-1],
        load=lambda: variable.load().T,
        source=source and (lambda axes: source(axes[::-1])),
    )


def _hdf5(path: Path, matlab: bool) -> list[Variable]:
    found: list[Variable] = []

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape and item.dtype.kind in "iufb":
            if item.external or item.is_virtual:
                raise refusal(
                    path, "unsupported", f"keeps '{name}' in other files. Save it as one file."
                )
            variable = _dataset(path, name, item)
            found.append(replace(_reversed(variable), matlab=True) if matlab else variable)
        list_attributes(name, item)

    def list_attributes(name: str, item: Any) -> None:
        for key in item.attrs:
            if key.lower().startswith(("wavelength", "band")):
                values = np.asarray(item.attrs[key])
                if values.dtype.kind in "iuf":
                    found.append(Variable(f"{name}/{key}", values.shape, values.copy))

    with h5py.File(path, "r") as file:
        file.visititems(visit)
        list_attributes("", file)
    return found


def _dataset(path: Path, name: str, dataset: Any) -> Variable:
    def load(window: Any = ...) -> np.ndarray:
        with reading(path), h5py.File(path, "r") as file:
            return file[name][window]

    shape = dataset.shape
    dtype = dataset.dtype
    offset = dataset.id.get_offset()
    chunks = dataset.chunks
    variable = _in_memory(path, name, shape, dtype, load)

    def source(axes: str) -> BlockSource:
        if offset is not None:
            return RawFile(path, offset, dtype, shape).source(axes)
        if chunks and chunks[axes.index("r")] > _SMALL_CHUNK_SIDE:
            if axes == "brc" and chunks[0] == 1:
                return Unpacked(path, load).by_band(shape, dtype)
            return Unpacked(path, lambda _: load()).whole(shape, axes, dtype)
        return _piecewise(path, shape, load, axes)

    dimensions = [
        axis.label or (axis[0].name.rpartition("/")[2] if len(axis) else "")
        for axis in dataset.dims
    ]
    attributes = {key: dataset.attrs[key] for key in ATTRIBUTES if key in dataset.attrs}
    return replace(
        variable, source=variable.source and source, dimensions=dimensions, attributes=attributes
    )


def _open_netcdf(path: Path) -> Any:
    return scipy.io.netcdf_file(BoundedFile(path), mmap=True)


def _netcdf(path: Path) -> list[Variable]:
    def load(name: str, window: Any = ...) -> np.ndarray:
        with reading(path), _open_netcdf(path) as file:
            unsigned = as_text(getattr(file.variables[name], "_Unsigned", "")) == "true"
            block = file.variables[name].data[window].copy()
        return block.view(block.dtype.str.replace("i", "u")) if unsigned else block

    def describe(name: str, stored: Any) -> Variable:
        source = partial(_piecewise, path, stored.shape, partial(load, name))
        attributes = {key: getattr(stored, key) for key in ATTRIBUTES if hasattr(stored, key)}
        return Variable(
            name, stored.shape, partial(load, name), source, stored.dimensions, attributes
        )

    with _open_netcdf(path) as file:
        return [describe(*item) for item in file.variables.items() if item[1].typecode() != "c"]


def _matlab(path: Path) -> list[Variable]:
    def load(name: str, *fields: str) -> Any:
        value = scipy.io.loadmat(path, variable_names=[name])[name]
        for field in fields:
            value = value[field].item()
        return value

    def fields_of(value: np.ndarray, *route: str) -> list[Variable]:
        if value.dtype.names and value.size == 1:
            inner = [fields_of(value[name].item(), *route, name) for name in value.dtype.names]
            return [variable for variables in inner for variable in variables]
        if value.dtype.kind not in "iuf":
            return []
        return [_in_memory(path, "/".join(route), value.shape, value.dtype, partial(load, *route))]

    found = []
    for name, shape, kind in scipy.io.whosmat(path):
        if kind in _MATLAB_TYPES:
            found.append(_in_memory(path, name, shape, _MATLAB_TYPES[kind], partial(load, name)))
        elif kind == "struct" and math.prod(shape) == 1:
            found += fields_of(load(name), name)
    return [replace(variable, matlab=True) for variable in found]


def _npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    layout = np.lib.format
    first = layout.read_magic(stream) == (1, 0)
    return (layout.read_array_header_1_0 if first else layout.read_array_header_2_0)(stream)


def _npy(path: Path) -> list[Variable]:
    with BoundedFile(path) as stream:
        shape, column_major, dtype = _npy_header(stream)
        raw = RawFile(path, stream.tell(), dtype, shape[::-1] if column_major else shape)
    if dtype.kind not in "iufb":
        return []

    def load() -> np.ndarray:
        return np.load(path).T if column_major else np.load(path)

    variable = Variable(path.stem, raw.shape, load, None if dtype.kind == "b" else raw.source)
    return [_reversed(variable) if column_major else variable]


def _npz(path: Path) -> list[Variable]:
    def load(name: str) -> np.ndarray:
        with np.load(path) as arrays:
            return arrays[name]

    found = []
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as stream:
                shape, _, dtype = _npy_header(stream)
            if dtype.kind in "iufb":
                name = member.removesuffix(".npy")
                found.append(_in_memory(path, name, shape, dtype, partial(load, name)))
    return found

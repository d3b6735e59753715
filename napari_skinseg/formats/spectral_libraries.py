"""Reference spectra, from a table or an ENVI spectral library."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes import envi
from napari_skinseg.formats.cubes.wavelengths import to_nanometres
from napari_skinseg.formats.tables.library_tables import (
    StoredSpectrum,
    numbered_name,
    read_library_table,
)

MOST_SPECTRA = 500


class ReferenceSpectrum(BaseModel):
    """`wavelengths` are in nm and ascend. Only those that are `shown` are drawn."""

    model_config = ConfigDict(frozen=True)

    name: str
    wavelengths: tuple[float, ...]
    values: tuple[float, ...]
    shown: bool = True


def read_library(
    path: Path, on_note: Callable[[str], None] = lambda note: None
) -> list[ReferenceSpectrum]:
    """Read a file's spectra. `on_note` is told of the rows and columns that were not read."""
    notes = []
    if header := envi.header_of(path):
        stored = _envi_library(path, header)
    else:
        table = read_library_table(path)
        stored = table.spectra
        notes = table.notes(path)
    if len(stored) > MOST_SPECTRA:
        raise SkinsegError(f"{path} has {len(stored):,} spectra, and the limit is {MOST_SPECTRA}.")
    spectra = [_in_nanometres(path, each) for each in stored]
    for note in notes:
        on_note(note)
    return spectra


def _in_nanometres(path: Path, stored: StoredSpectrum) -> ReferenceSpectrum:
    # The USGS libraries mark a deleted value with -1.23e34.
    known = np.isfinite(stored.wavelengths) & (np.abs(stored.values) < 1e30)
    if known.sum() < 2:
        raise SkinsegError(f"{path}: '{stored.name}' has fewer than two values. Remove it.")
    nanometres = to_nanometres(path, stored.wavelengths[known], int(known.sum()))
    if nanometres is None:
        raise _no_wavelengths(path)
    order = np.argsort(nanometres)
    return ReferenceSpectrum(
        name=stored.name,
        wavelengths=nanometres[order].tolist(),
        values=stored.values[known][order].tolist(),
    )


def _envi_library(path: Path, header_path: Path) -> list[StoredSpectrum]:
    header = envi.Header(header_path)
    if "library" not in header.text("file type").casefold():
        raise SkinsegError(f"{header_path} is a picture, not an ENVI spectral library (.sli).")
    wavelengths = header.numbers("wavelength")
    if not wavelengths.size:
        raise _no_wavelengths(path)
    # A library is stored as a picture of one band, whose rows are the spectra.
    header.entries.pop("wavelength", None)
    beside = header_path.with_suffix(".sli")
    cube = envi.open_counts(beside if path == header_path and beside.exists() else path, header)
    if cube.shape[0] != 1 or len(wavelengths) != cube.shape[2]:
        raise header.fault("'samples' must be the number of wavelengths, and 'bands' 1")
    values = cube.read()[0].astype(float) / (header.number("reflectance scale factor") or 1)
    cube.release()
    names = header.names("spectra names")
    if len(names) != len(values):
        names = [numbered_name(path, at + 1, len(values)) for at in range(len(values))]
    return [StoredSpectrum(name, wavelengths, row) for name, row in zip(names, values, strict=True)]


def _no_wavelengths(path: Path) -> SkinsegError:
    return SkinsegError(f"{path} lists no wavelengths, so its spectra cannot be placed.")

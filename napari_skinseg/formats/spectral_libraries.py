"""Reference spectra, from a table, or an ENVI spectral library or plot file."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.cubes import envi
from napari_skinseg.formats.sources import refusal
from napari_skinseg.formats.tables.library_tables import (
    StoredSpectrum,
    numbered_name,
    read_library_table,
)
from napari_skinseg.formats.text import read_text
from napari_skinseg.formats.wavelengths import to_nanometres

MOST_SPECTRA = 500

_PLOT_START = re.compile(rb"\W*ENVI\W+ASCII\W+Plot")
# A title may end in the style and colour of its line.
_PLOT_TITLE = re.compile(r"Column +\d+ *: *(.*?)(?:~~\d+)?(?:##[\d,]+)?")
_PLOT_AXIS = re.compile(r"wave(length|number)|x axis", re.IGNORECASE)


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
    with reading(path):
        if _is_envi_plot(path):
            stored = _envi_plot(path)
        elif header := envi.header_of(path):
            stored = _envi_library(path, header)
        else:
            table = read_library_table(path)
            stored = table.spectra
            notes = table.notes(path)
    if len(stored) > MOST_SPECTRA:
        raise refusal(
            path, "too-large", f"has {len(stored):,} spectra, and the limit is {MOST_SPECTRA}."
        )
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


def _is_envi_plot(path: Path) -> bool:
    with path.open("rb") as stream:
        return bool(_PLOT_START.match(stream.read(64).replace(b"\0", b"")))


def _envi_plot(path: Path) -> list[StoredSpectrum]:
    """A `Column` line titles each column of the numbers that follow. The first is the x axis."""
    text = read_text(path, 32 << 20).strip()
    lines = [" ".join(line.split()) for line in text.splitlines()[1:] if line.strip()]
    titles = [match[1].strip() for line in lines if (match := _PLOT_TITLE.fullmatch(line))]
    rows = [line.split() for line in lines[len(titles) :]]
    if len(titles) < 2 or {len(row) for row in rows} != {len(titles)}:
        raise refusal(
            path,
            "bad-library",
            f"titles {len(titles)} columns, but does not have a number for each in every"
            " row. Save the plot again.",
        )
    spectra = []
    wavelengths = None
    for at, (title, column) in enumerate(zip(titles, np.array(rows, float).T, strict=True)):
        if at == 0 or _PLOT_AXIS.match(title):
            wavelengths = to_nanometres(path, column, len(column), title)
        elif wavelengths is None:
            raise _no_wavelengths(path)
        else:
            name = title or numbered_name(path, at, len(titles) - 1)
            spectra.append(StoredSpectrum(name, wavelengths, column))
    return spectra


def _envi_library(path: Path, header_path: Path) -> list[StoredSpectrum]:
    header = envi.Header(header_path)
    if "library" not in header.text("file type").casefold():
        raise refusal(
            header_path, "bad-library", "is a picture, not an ENVI spectral library (.sli)."
        )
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
    return refusal(
        path, "bad-wavelengths", "lists no wavelengths, so its spectra cannot be placed."
    )

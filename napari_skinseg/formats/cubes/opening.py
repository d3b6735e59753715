"""`open_cube`: any supported file or folder, calibrated."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.cubes import containers, envi, photographs, tiff, tivita
from napari_skinseg.formats.cubes.band_folders import band_files, open_band_folder
from napari_skinseg.formats.cubes.packed_cubes import SUFFIX as PACKED_SUFFIX
from napari_skinseg.formats.cubes.packed_cubes import open_packed_cube
from napari_skinseg.formats.cubes.references import is_reference, references_beside, stem_of
from napari_skinseg.formats.cubes.variables import cube_among
from napari_skinseg.formats.cubes.wavelengths import listed_in, to_nanometres
from napari_skinseg.formats.reading_options import REFERENCE_FIELDS, Reading
from napari_skinseg.formats.text import names_in, words
from napari_skinseg.imaging.calibration import calibrated, mismatch
from napari_skinseg.imaging.cube import Cube

SUFFIXES = (".hdr", *photographs.SUFFIXES, *tiff.SUFFIXES, *containers.SUFFIXES, PACKED_SUFFIX)

_FINISHED = {"reflectance", "refl", "calibrated", "absorbance"}


def open_cube(path: str | os.PathLike[str], **options: Any) -> Cube:
    """Open a cube or photograph lazily. `options` are the fields of `Reading`."""
    return open_with(Path(path), Reading(**options))


def open_with(path: Path, options: Reading) -> Cube:
    with reading(path):
        cube = _open_stored(path.absolute(), options)
        if cube.stated_scale != "photograph":
            cube = _scaled(_calibrate(_with_wavelengths(cube, options), options), options)
        return replace(cube, key=_cache_key(cube, options))


def is_cube_file(path: Path) -> bool:
    """Whether a file's name marks it as a cube or photograph. ENVI counts by its header."""
    suffix = path.suffix.lower()
    return suffix in SUFFIXES or (
        suffix == ".dat" and not envi.header_of(path) and tivita.is_tivita(path)
    )


def recordings_in(folder: Path) -> list[Path]:
    """The cubes of a Specim recording's folder: its reflectance if it has any, else its capture."""
    inside = {name.lower(): folder / name for name in names_in(folder)}
    for part in ("results", "capture"):
        if "capture" in inside and part in inside and inside[part].is_dir():
            found = _cubes_in(inside[part])
            finished = [path for path in found if set(words(path.stem)) & _FINISHED]
            if finished or (found and part == "capture"):
                return finished or found
    return []


def _cubes_in(folder: Path) -> list[Path]:
    files = [folder / name for name in names_in(folder)]
    files = [file for file in files if file.suffix.lower() not in photographs.SUFFIXES]
    return [
        file for file in files if file.is_file() and is_cube_file(file) and not is_reference(file)
    ]


def _open_stored(path: Path, options: Reading) -> Cube:
    suffix = path.suffix.lower()
    path.stat()
    if path.is_dir():
        return _open_folder(path, options)
    if suffix in photographs.SUFFIXES:
        return photographs.open_photograph(path)
    if suffix in tiff.SUFFIXES:
        return tiff.open_tiff(path, options)
    if suffix in containers.SUFFIXES:
        return cube_among(path, containers.variables_in(path), options)
    if suffix == PACKED_SUFFIX:
        return open_packed_cube(path)
    if envi.header_of(path):
        return envi.open_envi(path)
    if tivita.is_tivita(path):
        return tivita.open_tivita(path)
    if suffix in (".cu3", ".cu3s"):
        raise SkinsegError(f"{path} needs Cubert's own software. Export it as ENVI or TIFF there.")
    if suffix in envi.DATA_SUFFIXES:
        raise SkinsegError(f"The header of {path} is missing. Put its .hdr file beside it.")
    raise SkinsegError(
        f"{path} is not a kind of file that can be opened. Save it as ENVI, TIFF, HDF5, netCDF, "
        "MATLAB, NumPy, PNG or JPEG."
    )


def _open_folder(folder: Path, options: Reading) -> Cube:
    found = recordings_in(folder)
    if not found and (bands := band_files(folder)):
        return open_band_folder(folder, bands)
    found = found or _cubes_in(folder)
    if len(found) != 1:
        held = f"{len(found)} cubes" if found else "no cube"
        raise SkinsegError(f"{folder} holds {held}. Open one file, or add the folder to a study.")
    return _open_stored(found[0], options)


def _with_wavelengths(cube: Cube, options: Reading) -> Cube:
    bands = cube.shape[0]
    if cube.wavelengths is None and (stated := options.wavelengths or _listed_beside(cube)):
        cube = replace(cube, stored_wavelengths=to_nanometres(cube.path, stated, bands))
    return cube


def _scaled(cube: Cube, options: Reading) -> Cube:
    if options.reflectance_scale and cube.scale == "counts":
        full = options.reflectance_scale
        cube = replace(
            cube, gain=cube.gain / full, offset=cube.offset / full, stated_scale="reflectance"
        )
    return cube


def _listed_beside(cube: Cube) -> tuple[float, ...]:
    folder = cube.path if cube.path.is_dir() else cube.path.parent
    for name in names_in(folder):
        if name.lower() in ("wavelengths.csv", "wavelengths.txt"):
            listed = listed_in(folder / name)
            return listed if len(listed) == cube.shape[0] else ()
    return ()


def _calibrate(cube: Cube, options: Reading) -> Cube:
    chosen = {kind: getattr(options, kind) for kind in REFERENCE_FIELDS}
    references = {
        kind: _open_reference(Path(path), options) for kind, path in chosen.items() if path
    }
    stated_white = options.white or options.white_region
    finished = cube.stated_scale == "reflectance" or set(words(stem_of(cube.path))) & _FINISHED
    if finished and stated_white:
        cube = replace(cube, stated_scale="reflectance")
    elif finished or (is_reference(cube.path) and not references):
        return cube
    if options.find_references:
        wanted = {"dark"} if stated_white else set(REFERENCE_FIELDS)
        references |= _found_references(cube, options, wanted - set(references))
    white = options.white_region or references.get("white")
    if white is None:
        if options.dark:
            raise SkinsegError(f"{cube.path} has a dark reference but no white. Choose --white.")
        return cube
    if isinstance(white, Cube) and white.scale == "counts" and cube.scale == "reflectance":
        if not stated_white:
            return cube
        cube = replace(cube, stated_scale="reflectance")
    return calibrated(cube, white, references.get("dark"), references.get("white_dark"))


def _found_references(cube: Cube, options: Reading, kinds: set[str]) -> dict[str, Cube]:
    """A stray reference of another camera setting is passed over; the cube's own must fit."""
    found = {}
    for kind, (path, own) in references_beside(cube.path, kinds).items():
        reference = _open_reference(path, options)
        if own or mismatch(cube, reference) is None:
            found[kind] = reference
    return found


def _open_reference(path: Path, options: Reading) -> Cube:
    with reading(path):
        return _open_stored(path.absolute(), options)


def _cache_key(cube: Cube, options: Reading) -> str:
    """Quick to compute, the same after a move, and different after any edit or recalibration."""
    recipe = options.model_dump_json(include={"variable", "band_axis", "white_region"})
    digest = hashlib.sha256(f"{recipe}{cube.shape}{np.sum(cube.gain)}{cube.stated_scale}".encode())
    digest.update(np.asarray(0 if cube.wavelengths is None else cube.stored_wavelengths).tobytes())
    for part in [cube, *cube.references]:
        for file in part.files:
            status = file.stat()
            digest.update(
                f"{file.name}{status.st_size}{status.st_mtime_ns}".encode(errors="replace")
            )
            with file.open("rb", buffering=0) as stream:
                for start in range(0, status.st_size, max(4096, status.st_size // 8)):
                    stream.seek(start)
                    digest.update(stream.read(4096))
    return digest.hexdigest()[:32]

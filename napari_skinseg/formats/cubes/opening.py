"""`open_cube`: any supported file or folder, calibrated."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_skinseg.errors import Remedy, SkinsegError, reading
from napari_skinseg.formats.cubes import envi, photographs
from napari_skinseg.formats.cubes.band_folders import band_files, open_band_folder
from napari_skinseg.formats.cubes.mosaics import demosaiced
from napari_skinseg.formats.cubes.readers import is_cube_file, open_file
from napari_skinseg.formats.cubes.references import is_reference, references_beside, stem_of
from napari_skinseg.formats.listing import cached_listings, names_in, namesakes
from napari_skinseg.formats.reading_options import REFERENCE_FIELDS, Reading
from napari_skinseg.formats.sources import refusal
from napari_skinseg.formats.text import words
from napari_skinseg.formats.wavelengths import listed_in, to_nanometres
from napari_skinseg.imaging.alignment import align_bands
from napari_skinseg.imaging.calibration import calibrated, mismatch
from napari_skinseg.imaging.cube import Cube, Scale

WAVELENGTH_LISTS = ("wavelengths.csv", "wavelengths.txt")

_SENSOR_CEILINGS = (1023, 4095, 16383)
_CALIBRATED_WORDS = {"reflectance", "refl", "calibrated", "absorbance"}


def open_cube(path: str | os.PathLike[str], **options: Any) -> Cube:
    """Open a cube or photograph, and calibrate it if its references lie beside it.

    Parameters
    ----------
    path
        A file of any supported format, a folder of bands, or a camera's recording folder.
    **options
        What the files do not say: the fields of `Reading`, such as `wavelengths` or `white`.

    Returns
    -------
    Cube
        The cube. Its values are read only when they are used.

    Examples
    --------
    >>> skinseg.open_cube("study/cubes/sample_001.hdr").shape
    (16, 48, 64)
    """
    return open_with(Path(path), Reading(**options))


def open_with(path: Path, options: Reading) -> Cube:
    with reading(path), cached_listings():
        cube = _open_stored(path.absolute(), options)
        if cube.stated_scale != "photograph":
            cube = _scaled(_calibrate(_with_wavelengths(cube, options), options), options)
        return _aligned(replace(cube, key=_cache_key(cube, options)), options)


def _aligned(cube: Cube, options: Reading) -> Cube:
    if options.band_shifts is None:
        return align_bands(cube) if options.align and cube.scale != "photograph" else cube
    if len(options.band_shifts) != cube.shape[0]:
        raise refusal(cube.path, "other-bands", "has other bands than when it was aligned.")
    return cube.shifted(np.array(options.band_shifts))


def recordings_in(folder: Path) -> list[Path]:
    """The cubes of a Specim recording's folder: its reflectance if it has any, else its capture."""
    inside = {name.lower(): folder / name for name in names_in(folder)}
    for part in ("results", "capture"):
        if "capture" in inside and part in inside and inside[part].is_dir():
            found = _cubes_in(inside[part])
            processed = [path for path in found if set(words(path.stem)) & _CALIBRATED_WORDS]
            if processed or (found and part == "capture"):
                return processed or found
    return []


def _cubes_in(folder: Path) -> list[Path]:
    files = [folder / name for name in names_in(folder)]
    files = [file for file in files if file.suffix.lower() not in photographs.SUFFIXES]
    return [
        file for file in files if file.is_file() and is_cube_file(file) and not is_reference(file)
    ]


def _open_stored(path: Path, options: Reading) -> Cube:
    path.stat()
    if path.is_dir():
        return _open_folder(path, options)
    cube = replace(open_file(path, options), has_old_scale_rule=options.reader_version < 3)
    side = int(options.mosaic[0]) if options.mosaic else 1
    return demosaiced(cube, side) if side > 1 else cube


def _open_folder(folder: Path, options: Reading) -> Cube:
    found = recordings_in(folder)
    if not found and (bands := band_files(folder)):
        cube = open_band_folder(folder, bands)
        return replace(cube, has_old_scale_rule=options.reader_version < 3)
    found = found or _cubes_in(folder)
    if len(found) != 1:
        held = f"{len(found)} cubes" if found else "no cube"
        raise refusal(
            folder, "not-one-cube", f"holds {held}. Open one file, or add the folder to a study."
        )
    return _open_stored(found[0], options)


def _with_remark(cube: Cube, remark: str) -> Cube:
    return replace(cube, remarks=(*cube.remarks, remark))


def _with_wavelengths(cube: Cube, options: Reading) -> Cube:
    if cube.wavelengths is not None:
        return cube
    bands = cube.shape[0]
    stated = options.wavelengths
    if not stated and (beside := _list_beside(cube)):
        try:
            stated = listed_in(beside, strict=not options.as_first_release)
        except SkinsegError as fault:
            return _with_remark(cube, f"it has no wavelengths, because {fault}")
        if len(stated) != bands:
            cause = f"lists {len(stated)} wavelengths for {bands} bands"
            return _with_remark(cube, f"{beside.name} {cause}, and was not used")
    if stated:
        return replace(cube, stored_wavelengths=to_nanometres(cube.path, stated, bands))
    return cube


def _scale_of(cube: Cube, options: Reading) -> Scale:
    """The cube's scale. Cases from the first release keep its rule, which pools all bands."""
    if not options.as_first_release or cube.stated_scale or cube.calibration:
        return cube.scale
    values = cube.sample[np.isfinite(cube.sample)]
    return "reflectance" if values.size and np.percentile(values, 99) <= 2 else "counts"


def _scaled(cube: Cube, options: Reading) -> Cube:
    if options.reflectance_scale and _scale_of(cube, options) == "counts":
        full = options.reflectance_scale
        cube = replace(
            cube, gain=cube.gain / full, offset=cube.offset / full, stated_scale="reflectance"
        )
    return cube


def _list_beside(cube: Cube) -> Path | None:
    files = namesakes(cube.path if cube.path.is_dir() else cube.path.parent, "wavelengths")
    return next((file for file in files if file.name.lower() in WAVELENGTH_LISTS), None)


def _calibrate(cube: Cube, options: Reading) -> Cube:
    chosen = {kind: getattr(options, kind) for kind in REFERENCE_FIELDS}
    references = {
        kind: _open_reference(Path(path), options) for kind, path in chosen.items() if path
    }
    stated_white = options.white or options.white_region
    processed = (
        cube.stated_scale == "reflectance" or set(words(stem_of(cube.path))) & _CALIBRATED_WORDS
    )
    if processed and (from_counts := _calibrate_scaled_counts(cube, references, options)):
        return from_counts
    if processed and stated_white:
        cube = replace(cube, stated_scale="reflectance")
    elif processed or (is_reference(cube.path) and not references):
        return cube
    cube, references = _with_found_references(cube, references, options)
    white = options.white_region or references.get("white")
    if white is None:
        if options.dark:
            raise refusal(
                cube.path,
                "no-white",
                "has a dark reference but no white.",
                Remedy("Choose the white reference", "white", "FILE"),
            )
        if references:
            return _with_remark(cube, "its dark reference was not used, as it has no white one")
        return cube
    raw_white = isinstance(white, Cube) and _scale_of(white, options) == "counts"
    if raw_white and _scale_of(cube, options) == "reflectance":
        if not stated_white:
            return _with_remark(cube, "it is reflectance already, so its references were not used")
        cube = replace(cube, stated_scale="reflectance")
    return calibrated(cube, white, references.get("dark"), references.get("white_dark"))


def _calibrate_scaled_counts(cube: Cube, chosen: dict[str, Cube], options: Reading) -> Cube | None:
    """Calibrate a raw capture that claims to be reflectance. None if the cube is not one.

    Some cameras state the sensor's highest count as a `reflectance scale factor`.
    """
    full = envi.stated_full_scale(cube)
    name = set(words(stem_of(cube.path)))
    if not full or name & _CALIBRATED_WORDS or is_reference(cube.path):
        return None
    stated_white = options.white or options.white_region
    if options.as_first_release and not stated_white:
        return None
    try:
        counts, references = _with_found_references(
            replace(cube, stated_scale=None), chosen, options
        )
    except SkinsegError as fault:
        return (
            None if stated_white else _with_remark(cube, f"no reference was used, because {fault}")
        )
    is_raw = (
        full in _SENSOR_CEILINGS
        or (stated_white and full in (255, 65535))
        or ("raw" in name and "rf" not in name)
        or ("white" in references and envi.stated_full_scale(references["white"]) == full)
    )
    references = {kind: envi.with_full_scale(each, full) for kind, each in references.items()}
    white = options.white_region or references.get("white")
    if white is None or not is_raw:
        return None
    return calibrated(counts, white, references.get("dark"), references.get("white_dark"))


def _with_found_references(
    cube: Cube, chosen: dict[str, Cube], options: Reading
) -> tuple[Cube, dict[str, Cube]]:
    """Add the references that lie beside the cube to the chosen ones.

    One that does not fit is passed over with a remark, unless it is named after this cube.
    """
    if not options.find_references:
        return cube, chosen
    wanted = {"dark"} if options.white or options.white_region else set(REFERENCE_FIELDS)
    references = dict(chosen)
    for kind, (path, own) in references_beside(cube.path, wanted - set(chosen)).items():
        reference = _open_reference(path, options)
        if not own and (cause := mismatch(cube, reference)):
            cube = _with_remark(cube, f"{path.name} does not fit and was not used: {cause}")
        else:
            references[kind] = reference
    return cube, references


def _open_reference(path: Path, options: Reading) -> Cube:
    with reading(path):
        return _open_stored(path.absolute(), options)


def _cache_key(cube: Cube, options: Reading) -> str:
    """A quick hash that survives a move, but no edit or recalibration."""
    recipe = options.model_dump_json(include={"variable", "band_axis", "white_region"})
    if not options.as_first_release:
        recipe += str(options.reader_version)
    gain = np.nansum(cube.gain)  # A bad band's gain is NaN, which would hide the others.
    digest = hashlib.sha256(f"{recipe}{cube.shape}{gain}{cube.stated_scale}".encode())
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

"""A case's cube: finding it, checking that it is still the same, and calibrating it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.formats.cubes.opening import open_with
from napari_skinseg.formats.reading_options import REFERENCE_FIELDS, Reading
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.fingerprints import checksum_of, fingerprint_of, header_hash_of
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.storage import write_text
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import Case, Recording

_QUICK_VALUES = 20_000_000


def locate(study: Study, case: Case) -> Path | None:
    places = (Path(os.path.normpath(study.folder / path)) for path in case.recording.paths)
    # `Path.exists` raises for a folder that may not be entered, such as a colleague's home.
    return next(filter(os.path.exists, places), None)


def open_case(study: Study, case: Case, thorough: bool = True) -> Cube:
    """Open a case's cube, and refuse it if it has changed since it was added.

    Unless `thorough`, the slow part of the check is left to `verify_values`.
    """
    path = locate(study, case)
    recording = case.recording
    if path is None:
        raise SkinsegError(
            f"The file of case {case.name} is missing from {recording.paths[0]}. Connect its"
            " drive.",
            Remedy("Find where it has moved", example="DIR", operation="relink"),
        )
    cube = open_with(path, reading_of(case, path))
    if cube.key != recording.key:
        _check_unchanged(case, cube)
        if thorough:
            verify_values(study, case, cube)
    # The recorded scale spares a look at the pixels, which may mean unpacking them all.
    return replace(cube, stated_scale=cube.stated_scale or recording.scale)


def reading_of(case: Case, path: Path) -> Reading:
    """The options with which a case's file, found at `path`, gives the labelled values."""
    recording = case.recording
    # References that appear later must not change values that were already labelled.
    changes: dict[str, Any] = {
        "find_references": recording.options.find_references and bool(recording.calibration)
    }
    for kind in REFERENCE_FIELDS:
        if reference := getattr(recording.options, kind):
            changes[kind] = os.path.normpath(path.parent / reference)
    return Reading() if recording.digest_only else recording.options.model_copy(update=changes)


def verify_values(study: Study, case: Case, cube: Cube) -> None:
    """Read every value of a cube whose files were copied or touched, once, and compare."""
    recording = case.recording
    if cube.key == recording.key or recording.checksum is None:
        return
    marker = study.inside("cache", "verified", f"{cube.key}.{recording.checksum}")
    if not marker.exists():
        if checksum_of(cube) != recording.checksum:
            raise _changed(case, cube, "its values have changed")
        with suppress(SkinsegError):
            write_text(marker, "")


def record_checksums(
    study: Study, case_ids: Iterable[str], on_progress: ProgressCallback = ignore_progress
) -> None:
    """Record the checksums of large cubes, which is put off until they have a mask."""
    found = {}
    cases = [study.case(case_id) for case_id in dict.fromkeys(case_ids)]
    due = [each for each in cases if not (each.recording.checksum or each.recording.digest_only)]
    if not due:
        return
    for case in counting(due, "Taking checksums", on_progress):
        with suppress(SkinsegError):  # Whoever needs the cube will say why it does not open.
            cube = open_case(study, case)
            found[case.recording.key] = {
                "checksum": checksum_of(cube),
                "header": header_hash_of(cube),
            }
    if found:
        with study.editing() as manifest:
            changes = {
                case.id: {"recording": case.recording.model_copy(update=found[case.recording.key])}
                for case in study.known_cases
                if case.recording.key in found
            }
            manifest.update_cases(changes)


def record_cube(study_folder: Path, path: Path, cube: Cube, options: Reading) -> Recording:
    chosen = {kind: getattr(options, kind) for kind in REFERENCE_FIELDS}
    beside = {kind: _relative(Path(file), path.parent) for kind, file in chosen.items() if file}
    # The shifts are kept and not worked out again, so that the bands stay where they were labelled.
    shifts = None if cube.shifts is None else tuple(map(tuple, cube.shifts.tolist()))
    wavelengths = cube.wavelengths
    is_quick = cube.data.size <= _QUICK_VALUES or cube.scale == "photograph"
    return Recording(
        paths=paths_to_record(study_folder, path),
        options=options.model_copy(update=beside | {"align": False, "band_shifts": shifts}),
        key=cube.key,
        fingerprint=fingerprint_of(cube),
        references=_reference_prints(cube),
        header=header_hash_of(cube),
        checksum=checksum_of(cube) if is_quick else None,
        dicom_patient=cube.patient_hash,
        shape=cube.shape,
        scale=cube.scale,
        wavelength_range=None if wavelengths is None else (wavelengths[0], wavelengths[-1]),
        calibration=cube.calibration.description if cube.calibration else None,
    )


def paths_to_record(study_folder: Path, path: Path) -> list[str]:
    """Ways to find a file again, whether the study moves with it or without it."""
    path = Path(os.path.normpath(path.absolute()))
    relative = _relative(path, study_folder)
    return [relative] if path.is_relative_to(study_folder) else [str(path), relative]


def recalibrate(study: Study, case_ids: list[str], options: Reading) -> None:
    """Give cases the references or the white region in `options`. All change, or none."""
    replaced = options.model_dump(include={*REFERENCE_FIELDS, "white_region", "find_references"})
    changes = {}
    for case in map(study.case, case_ids):
        path = locate(study, case) or Path(case.recording.paths[0])
        chosen = case.recording.options.model_copy(update=replaced)
        cube = open_with(path, chosen)
        if fingerprint_of(cube) != case.recording.fingerprint:
            raise _changed(case, cube, "it shows another scene")
        # A stated scale goes into the header's hash, and gives way to references.
        if not chosen.reflectance_scale:
            _check_header(case, cube)
        verify_values(study, case, cube)
        recording = record_cube(study.folder, path, cube, chosen)
        checksum = case.recording.checksum or recording.checksum
        changes[case.id] = {"recording": recording.model_copy(update={"checksum": checksum})}
    with study.editing() as manifest:
        manifest.update_cases(changes)


def input_files(study: Study) -> set[Path]:
    """Everything that the study has read from outside."""
    found = {study.folder / path for path in study.manifest.inputs}
    for case in study.known_cases:
        if path := locate(study, case):
            found |= {path, path.with_suffix(".hdr"), path.with_suffix(".img")}
    return found


def _check_unchanged(case: Case, cube: Cube) -> None:
    recording = case.recording
    if cube.shape != recording.shape:
        raise _changed(case, cube, "its size has changed")
    if recording.digest_only:
        return
    if fingerprint_of(cube) != recording.fingerprint:
        raise _changed(case, cube, "its values have changed")
    if _reference_prints(cube) != recording.references:
        raise SkinsegError(
            f"{case.name} was calibrated with {recording.calibration}, but the references beside"
            f" {cube.path} have changed. Put them back, or calibrate the case again."
        )
    _check_header(case, cube)


def _check_header(case: Case, cube: Cube) -> None:
    recording = case.recording
    # A case from format 1 has only the ends of its range to go by.
    ends = None if cube.wavelengths is None else cube.wavelengths[[0, -1]]
    known = recording.wavelength_range
    moved = known is not None and (ends is None or not np.allclose(ends, known, atol=0.01))
    if moved or recording.header not in (None, header_hash_of(cube)):
        raise _changed(case, cube, "its header gives other wavelengths or scaling")


def _changed(case: Case, cube: Cube, how: str) -> SkinsegError:
    return SkinsegError(
        f"{cube.path} is no longer the cube that was added as {case.name}: {how}. Put the original"
        " back, or relink the study to it."
    )


def _reference_prints(cube: Cube) -> list[str]:
    return [fingerprint_of(reference) for reference in cube.references]


def _relative(path: Path, start: Path) -> str:
    with suppress(ValueError):  # Windows has no relative path between drives.
        return Path(os.path.relpath(path, start)).as_posix()
    return str(path)

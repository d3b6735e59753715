"""Finding cubes again after they have moved."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes.opening import open_with
from napari_skinseg.formats.cubes.readers import is_cube_file
from napari_skinseg.formats.discovery import Found, discover
from napari_skinseg.formats.reading_options import REFERENCE_FIELDS, Reading
from napari_skinseg.imaging.fingerprints import fingerprint_of
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.study.cubes import locate, open_case, paths_to_record, record_cube
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.records import Case, Recording


def relink(
    study: StudyLike, folder: str | os.PathLike[str], watch: ProgressCallback = ignore_progress
) -> tuple[list[str], list[str]]:
    """Find a study's cubes again after they were moved or renamed, by their content.

    Parameters
    ----------
    study
        The study whose cubes are lost, or a pack.
    folder
        The folder to search.
    watch
        A function that is given each `Progress`.

    Returns
    -------
    found : list of str
        The cases that were found.
    lost : list of str
        The cases that are still lost.

    Examples
    --------
    >>> import os
    >>> os.rename("study/cubes", "moved")
    >>> found, lost = skinseg.relink(skinseg.Study("study"), "moved")
    >>> len(found), lost
    (12, [])
    """
    study = as_study(study)
    lost = [case for case in study.cases if case.recording.digest_only or not _opens(study, case)]
    found = discover([Path(os.path.normpath(Path(folder).absolute()))])
    candidates = _by_fingerprint(found, lost, watch)
    others = [*found.references, *found.cubes]
    # Each file stands for one case, even if two cases have the same fingerprint.
    lost_ids = {case.id for case in lost}
    taken = {locate(study, case) for case in study.cases if case.id not in lost_ids}
    pairs = [(case, path) for case in lost for path in candidates[case.recording.fingerprint]]
    moved = {}
    for case, path in sorted(pairs, key=lambda pair: -_shared_ending(*pair)):
        if case.id not in moved and path not in taken:
            find = _unpacked if case.recording.digest_only else moved_recording
            if (recording := find(study, case, path, others)) is not None:
                moved[case.id] = {"recording": recording}
                taken.add(path)
    with study.editing() as manifest:
        manifest.update_cases(moved)
    # A pack's case still opens, so it counts as lost only if its cube was there and did not fit.
    still_lost = [
        case.name
        for case in lost
        if case.id not in moved
        and (candidates[case.recording.fingerprint] or not case.recording.digest_only)
    ]
    return [study.case(case_id).name for case_id in moved], still_lost


def _by_fingerprint(
    found: Found, lost: list[Case], on_progress: ProgressCallback
) -> defaultdict[str, list[Path]]:
    """The files that have the shape of a lost case, when they are read as such a case was."""
    stated = {"variable", "band_axis", "wavelengths", "mosaic", "reader_version"}
    ways = {case.recording.options.model_dump_json(include=stated) for case in lost}
    shapes = {case.recording.shape for case in lost}
    # What would pass for a preview today may have been added by itself, or by an earlier release.
    skipped = (path for paths in found.passed_over.values() for path in paths)
    paths = [*found.cubes, *filter(is_cube_file, skipped)]
    candidates = defaultdict(list)
    for path in counting(paths, "Comparing cubes", on_progress):
        for options in map(Reading.model_validate_json, ways):
            with suppress(SkinsegError):
                cube = open_with(path, options.model_copy(update={"find_references": False}))
                if cube.shape in shapes:
                    candidates[fingerprint_of(cube)].append(path)
    return candidates


def moved_recording(study: Study, case: Case, path: Path, others: list[Path]) -> Recording | None:
    """A case's recording for its file's new `path`, or None if it does not open there.

    Chosen references that moved differently are looked for by name among `others`.
    """
    references = {}
    for kind in REFERENCE_FIELDS:
        before = getattr(case.recording.options, kind)
        if before and not (path.parent / before).exists():
            namesakes = [other for other in others if other.name == Path(before).name]
            if len(namesakes) == 1:
                references[kind] = os.path.relpath(namesakes[0], path.parent)
            elif Path(case.recording.paths[0]).is_absolute():
                references[kind] = os.path.normpath(Path(case.recording.paths[0]).parent / before)
    changes = {
        "paths": paths_to_record(study.folder, path),
        "options": case.recording.options.model_copy(update=references),
    }
    recording = case.recording.model_copy(update=changes)
    return recording if _opens(study, case.updated(recording=recording)) else None


def _unpacked(study: Study, case: Case, path: Path, others: list[Path]) -> Recording | None:
    """The recording of a pack's case as its real cube, if that can be calibrated as it was."""
    options = case.recording.options
    ways = [options, options.model_copy(update={"find_references": False})]
    if prints := case.recording.references:
        files = {_fingerprint(other): str(other.absolute()) for other in others}
        kinds = ["dark"] if options.white_region else REFERENCE_FIELDS
        ways.append(
            options.model_copy(update=dict(zip(kinds, map(files.get, prints), strict=False)))
        )
    packed = np.nanmedian(open_case(study, case).sample)
    for way in ways:
        with suppress(SkinsegError):
            cube = open_with(path, way)
            if cube.scale == case.recording.scale and np.isclose(
                np.nanmedian(cube.sample), packed, rtol=0.05
            ):
                return record_cube(study.folder, path, cube, way)
    return None


def _fingerprint(path: Path) -> str | None:
    with suppress(SkinsegError):
        return fingerprint_of(open_with(path, Reading(find_references=False)))
    return None


def _shared_ending(case: Case, path: Path) -> int:
    """How many characters at the end of `path` are as in the case's old one."""
    before = case.recording.paths[0].replace("\\", "/")
    return len(os.path.commonprefix([path.as_posix()[::-1], before[::-1]]))  # noqa: RUF071


def _opens(study: Study, case: Case) -> bool:
    with suppress(SkinsegError):
        open_case(study, case).release()
        return True
    return False

"""Finding cubes again after they have moved."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes.opening import open_with
from napari_skinseg.formats.discovery import discover
from napari_skinseg.formats.reading_options import REFERENCE_FIELDS
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.study.cubes import open_case, places
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import Case, Recording


def relink(
    study: Study, folder: str | os.PathLike[str], watch: ProgressCallback = ignore_progress
) -> tuple[list[str], list[str]]:
    """Match lost cases by content to the cubes under `folder`. Gives the ids found and still
    lost."""
    lost = [case for case in study.cases if case.recording.digest_only or not _opens(study, case)]
    found = discover([Path(folder)])
    ways = {
        case.recording.options.model_dump_json(include={"variable", "band_axis", "wavelengths"})
        for case in lost
    }
    shapes, by_scene = {case.recording.shape for case in lost}, defaultdict(list)
    for path in counting(found.cubes, "Comparing cubes", watch):
        for way in ways:
            with suppress(SkinsegError):
                options = study.manifest.reading.model_validate_json(way)
                cube = open_with(path, options.model_copy(update={"find_references": False}))
                if cube.shape in shapes:
                    by_scene[cube.fingerprint()].append(path)
    moved = {}
    for case in lost:
        candidates = sorted(
            by_scene[case.recording.fingerprint],
            key=lambda path: -_kinship(path, case.recording.paths[0]),
        )
        attempts = (
            _pointed(study, case, path, [*found.references, *found.cubes]) for path in candidates
        )
        if relinked := next((attempt for attempt in attempts if _opens(study, attempt)), None):
            moved[case.id] = {"recording": _rekeyed(study, relinked, case)}
    with study.editing() as manifest:
        manifest.cases = [case.model_copy(update=moved.get(case.id)) for case in manifest.cases]
    return list(moved), [
        case.id for case in lost if case.id not in moved and not case.recording.digest_only
    ]


def _pointed(study: Study, case: Case, path: Path, others: list[Path]) -> Case:
    """The case at `path`, with chosen references found by name if they moved differently."""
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
        "paths": places(study.folder, path),
        "options": case.recording.options.model_copy(update=references),
        "digest_only": False,
    }
    return case.updated(recording=case.recording.model_copy(update=changes))


def _rekeyed(study: Study, relinked: Case, before: Case) -> Recording:
    """Results from a pack's approximate cube do not hold for the real one."""
    if not before.recording.digest_only:
        return relinked.recording
    return relinked.recording.model_copy(update={"key": open_case(study, relinked).key})


def _kinship(path: Path, before: str) -> int:
    return len(os.path.commonprefix([path.as_posix()[::-1], before[::-1]]))  # noqa: RUF071


def _opens(study: Study, case: Case) -> bool:
    with suppress(SkinsegError):
        open_case(study, case).release()
        return True
    return False

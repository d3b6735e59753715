"""The cube that is likely to be opened next, read while the user labels."""

from contextlib import suppress
from functools import partial

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import Case
from napari_skinseg.workbench.background import Tasks
from napari_skinseg.workbench.cube_session import Prefetched


class Prefetch:
    def __init__(self, study: Study, tasks: Tasks) -> None:
        self._study = study
        self._tasks = tasks
        self._ready: tuple[Case, Prefetched] | None = None

    def start(self, case: Case) -> None:
        self._tasks.run("next", partial(_load, self._study, case), self._keep)

    def take(self, case: Case) -> Prefetched:
        """That case's cube, which is opened now if it was not the one prepared."""
        ready = self._ready
        self._ready = None
        if ready is not None and reads_alike(ready[0], case):
            return ready[1]
        return Prefetched(open_case(self._study, case, thorough=False))

    def _keep(self, ready: tuple[Case, Prefetched] | None) -> None:
        self._ready = ready


def reads_alike(one: Case, other: Case) -> bool:
    """Whether both give the same values from the same files."""
    fields = {"key", "paths"}
    return one.recording.model_dump(include=fields) == other.recording.model_dump(include=fields)


def _load(study: Study, case: Case) -> tuple[Case, Prefetched] | None:
    with suppress(SkinsegError):
        cube = open_case(study, case)
        return case, Prefetched(cube, digest_of(cube, study.digest_folder))
    return None

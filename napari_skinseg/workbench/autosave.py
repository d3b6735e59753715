"""Getting every edit to the disk, and holding on to those that will not go."""

import atexit
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

from napari_skinseg.errors import SkinsegError
from napari_skinseg.study.annotations import Annotation, save_annotation
from napari_skinseg.study.folder import Study

Key = tuple[str, str]
"""A case id and an annotator."""


class Autosave:
    """`problem` says why the last save failed. `clashes` lists masks that someone else also
    changed."""

    def __init__(self, study: Study) -> None:
        self._study = Study(study.folder)
        self._waiting: dict[Key, Annotation] = {}
        self._versions: dict[Key, int] = {}
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._worker = ThreadPoolExecutor(1, "skinseg-autosave")
        self.problem: str | None = None
        self.clashes: list[Key] = []
        self.saved: list[Key] = []
        _LIVING.add(self)

    @property
    def is_clean(self) -> bool:
        return not self._waiting

    def unsaved(self, key: Key) -> Annotation | None:
        return self._waiting.get(key)

    def opened(self, key: Key, version: int) -> None:
        self._versions[key] = version

    def save(self, key: Key, annotation: Annotation) -> None:
        with self._lock:
            self._waiting[key] = annotation
        self.retry()

    def retry(self) -> None:
        self._worker.submit(self.flush)

    def flush(self) -> None:
        """Write whatever is waiting, here and now."""
        with self._writing:
            problem = None
            for key, annotation in self._waiting.copy().items():
                try:
                    self._write(key, annotation)
                except SkinsegError as error:
                    problem = str(error)
            self.problem = problem

    def _write(self, key: Key, annotation: Annotation) -> None:
        self._study.refresh()
        version = save_annotation(self._study, *key, annotation).version
        if version > self._versions.get(key, version) + 1:
            self.clashes.append(key)
        with self._lock:
            self._versions[key] = version
            if self._waiting.get(key) is annotation:
                del self._waiting[key]
        self.saved.append(key)


_LIVING: weakref.WeakSet[Autosave] = weakref.WeakSet()


@atexit.register
def _last_chance() -> None:
    for autosave in list(_LIVING):
        autosave.flush()

"""Getting every edit to the disk, and holding on to those that will not go."""

import atexit
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.masks import Mask, write_mask
from napari_skinseg.storage import user_folder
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

    def rescue(self) -> list[Path]:
        """Put whatever still cannot be saved in the user's own folder, for adding later."""
        self.flush()
        folder = (
            user_folder()
            / "rescued"
            / f"{self._study.folder.name}-{time.strftime('%Y%m%d-%H%M%S')}"
        )
        written = []
        for key, annotation in self._waiting.items():
            name = self._study.mask_folder(*key).name
            mask = Mask(
                annotation.labels,
                annotation.lesion_only,
                self._study.classes,
                {"filled_by": annotation.filled_by},
            )
            written += write_mask(folder / name / f"{key[0]}.png", mask)
        return written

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
        for path in autosave.rescue():
            print(f"A mask that could not be saved in its study is in {path}", file=sys.stderr)

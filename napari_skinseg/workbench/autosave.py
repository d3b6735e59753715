"""Saving every edit in the background, and keeping those that cannot be saved yet."""

import atexit
import sys
import threading
import time
import weakref
from contextlib import suppress
from functools import partial
from pathlib import Path

from psygnal import Signal

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.masks.files import write_mask
from napari_skinseg.storage import user_folder
from napari_skinseg.study.annotations import DrawnOn, as_mask, recover_annotation, save_annotation
from napari_skinseg.study.cubes import record_checksums
from napari_skinseg.study.folder import Study
from napari_skinseg.study.mask_files import MaskVersion, renumbering
from napari_skinseg.study.mask_import import origin_notes
from napari_skinseg.study.records import Status
from napari_skinseg.workbench.background import Tasks

Key = tuple[str, str]
"""A case's id and an annotator's."""


class Autosave:
    """Holds each edited mask until it is on disk.

    `saved` carries a case's id. `problem` says why the last save failed.
    """

    saved = Signal(str)
    said = Signal(str, bool)
    problem_changed = Signal()

    def __init__(self, study: Study, tasks: Tasks) -> None:
        self._study = study
        self._tasks = tasks
        self._waiting: dict[Key, Annotation] = {}
        self._versions: dict[Key, MaskVersion | None] = {}
        self._drawn_on: dict[Key, DrawnOn] = {}
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        self.problem: str | None = None
        self._announced_problem: str | None = None
        _INSTANCES.add(self)

    @property
    def is_clean(self) -> bool:
        return not self._waiting

    def status(self, key: Key) -> Status:
        if (waiting := self._waiting.get(key)) is not None:
            return "approved" if waiting.approved else "draft"
        return self._study.status(*key)

    def load(self, key: Key) -> tuple[Annotation, str | None]:
        """The newest mask, saved or not, and a notice if it had to be recovered."""
        if key in self._waiting and not self._fits_study(key):
            self.write_now()
        if (waiting := self._waiting.get(key)) is not None:
            return waiting, None
        self._drawn_on[key] = DrawnOn.now(self._study, key[0])
        annotation, version, notice = recover_annotation(self._study, *key)
        self._versions[key] = version
        return annotation, notice

    def is_outdated(self, key: Key) -> bool:
        """Whether another program has stored a version since, or changed what this one means."""
        if key in self._waiting:
            return False
        return self._stored(key) != self._versions.get(key) or not self._fits_study(key)

    def is_unchanged(self, key: Key) -> bool:
        """Whether the mask and its meaning are as this session last loaded or edited them."""
        return self._fits_study(key) and not self.is_outdated(key)

    def hold(self, key: Key, annotation: Annotation) -> None:
        """Keep a mask for the next write."""
        picture, classes = self._drawn_on[key]
        with self._lock:
            self._drawn_on[key] = DrawnOn(picture, self._study.classes | classes)
            self._waiting[key] = annotation

    def poll(self) -> None:
        self.write_soon()
        if self.problem != self._announced_problem:
            self._announced_problem = self.problem
            self.problem_changed.emit()

    def write_soon(self) -> None:
        if self._waiting:
            self._tasks.run("save", self.write_now)

    def write_now(self) -> None:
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
        self.write_now()
        study = self._study
        folder = user_folder() / "rescued" / f"{study.folder.name}-{time.strftime('%Y%m%d-%H%M%S')}"
        written = []
        for key, held in self._waiting.items():
            notes = origin_notes(held.origins) | {"draft": not held.approved}
            mask = as_mask(held, self._drawn_on[key].classes, study.parts, notes)
            written += write_mask(folder / study.mask_folder(*key).name / f"{key[0]}.png", mask)
        return written

    def _stored(self, key: Key) -> MaskVersion | None:
        return next(reversed(self._study.mask_versions(*key)), None)

    def _fits_study(self, key: Key) -> bool:
        """Whether the study's picture and classes are still those that the mask is drawn on."""
        picture, classes = self._drawn_on[key]
        with suppress(SkinsegError):  # Another computer's list of cases may lack this one.
            is_same_picture = picture == self._study.case(key[0]).recording.fingerprint
            return is_same_picture and not renumbering(classes, self._study.manifest.classes)
        return False

    def _write(self, key: Key, annotation: Annotation) -> None:
        stored = self._stored(key)
        clashed = stored != self._versions.get(key, stored)
        version = save_annotation(self._study, *key, annotation, drawn_on=self._drawn_on[key])
        with self._lock:
            self._versions[key] = version
            if self._waiting.get(key) is annotation:
                del self._waiting[key]
        self._tasks.post(self._after_write, key[0], clashed)

    def _after_write(self, case_id: str, clashed: bool) -> None:
        self.saved.emit(case_id)
        case = self._study.case(case_id)
        needs_checksum = not (case.recording.checksum or case.recording.digest_only)
        if needs_checksum and not self._tasks.is_running("checksum"):
            self._tasks.run(
                "checksum",
                partial(record_checksums, self._study, [case_id]),
                otherwise=lambda _: None,
            )
        if clashed:
            self.said.emit(
                f"Another program changed the mask of {case.name} too. Its version is in History.",
                True,
            )


_INSTANCES: weakref.WeakSet[Autosave] = weakref.WeakSet()


@atexit.register
def _rescue_at_exit() -> None:
    for autosave in list(_INSTANCES):
        for path in autosave.rescue():
            print(f"A mask that could not be saved in its study is in {path}", file=sys.stderr)

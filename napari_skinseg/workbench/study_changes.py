"""Changing the study in the background, and noticing when another program changes it."""

from collections.abc import Callable

from psygnal import Signal

from napari_skinseg.errors import describe
from napari_skinseg.study.folder import Study
from napari_skinseg.workbench.background import Tasks

# For more cases than this, it is quicker to read the whole case list again.
_FEW_CASES = 100

Change = Callable[[Study], str | None]
"""Changes a study, and may return a message for the user."""


class StudyChanges:
    """`changed` carries the ids of the cases that changed, or None if anything may have."""

    changed = Signal(object)
    said = Signal(str, bool)

    def __init__(self, study: Study, tasks: Tasks) -> None:
        self._study = study
        self._tasks = tasks
        self._stamp = study.stamp()
        self._under_way = 0

    def run(self, work: Change, only: list[str] | None, then: Callable[[], object] | None) -> None:
        def finish(message: str | None, failed: bool) -> None:
            self._under_way -= 1
            self._announce(only if only and len(only) <= _FEW_CASES else None)
            if message:
                self.said.emit(message, failed)
            if then is not None and not failed:
                then()

        self._under_way += 1
        self._tasks.enqueue(
            "change",
            lambda: work(self._study),
            lambda message: finish(message, failed=False),
            lambda problem: finish(describe(problem), failed=True),
        )

    def reload(self) -> None:
        self._study.reload()
        self._announce(None)

    def poll(self) -> None:
        if not self._under_way and (stamp := self._study.stamp()) != self._stamp:
            self._stamp = stamp
            self._tasks.run("reload", self._study.reload, lambda _: self._announce(None))

    def _announce(self, only: list[str] | None) -> None:
        self._stamp = self._study.stamp()
        self.changed.emit(only)

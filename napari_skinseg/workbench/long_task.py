"""The one long task that runs at a time, such as an export, and its progress."""

from collections.abc import Callable
from functools import partial
from typing import Any

from psygnal import Signal

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.progress import Progress, ProgressCallback
from napari_skinseg.workbench.background import Background, Tasks


class LongTask:
    """`progress` is None while nothing runs."""

    changed = Signal()

    def __init__(self, background: Background) -> None:
        self._tasks = Tasks(background)
        self._failed = background.failed
        self.progress: Progress | None = None

    def run[Result](
        self,
        work: Callable[[ProgressCallback], Result],
        then: Callable[[Result], object],
        otherwise: Callable[[BaseException], object] | None = None,
    ) -> None:
        if self.progress is not None:
            raise SkinsegError("The last task is still running. Wait for it to finish.")
        self._set_progress(Progress("Starting", 0))
        on_progress = partial(self._tasks.post, self._set_progress)
        self._tasks.run(
            "long task",
            partial(work, on_progress),
            partial(self._finish, then),
            partial(self._finish, otherwise or self._failed.emit),
        )

    def _set_progress(self, progress: Progress | None) -> None:
        self.progress = progress
        self.changed.emit()

    def _finish(self, then: Callable[[Any], object], outcome: Any) -> None:
        self._set_progress(None)
        then(outcome)

"""Changing the study in the background, and noticing when another program changes it."""

from collections.abc import Callable

from psygnal import Signal

from napari_skinseg.operations.operation import Change, Outcome
from napari_skinseg.study.folder import Study
from napari_skinseg.workbench.background import Tasks

# For more cases than this, it is quicker to read the whole case list again.
_FEW_CASES = 100


class StudyChanges:
    """`changed` carries the ids of the cases that changed, or None if anything may have."""

    changed = Signal(object)

    def __init__(self, study: Study, tasks: Tasks) -> None:
        self._study = study
        self._tasks = tasks
        self._stamp = study.stamp()
        self._under_way = 0

    def run(
        self,
        edit: Callable[[], Outcome],
        then: Callable[[Outcome], object] = lambda _: None,
        otherwise: Callable[[BaseException], object] | None = None,
    ) -> None:
        """Make an edit after the earlier ones, and announce what it changed."""

        def finish(outcome: Outcome) -> None:
            self._under_way -= 1
            is_few = outcome.change is Change.CASES and len(outcome.cases) <= _FEW_CASES
            self._announce(list(outcome.cases) if is_few else None)
            then(outcome)

        def fail(error: BaseException) -> None:
            self._under_way -= 1
            self._announce(None)
            if otherwise is None:
                raise error
            otherwise(error)

        self._under_way += 1
        self._tasks.enqueue("change", edit, finish, fail)

    def take(self, outcome: Outcome) -> None:
        """Catch up with what a task or a job has changed."""
        if outcome.change is not Change.NOTHING and not self._tasks.closed:
            self.reload()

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

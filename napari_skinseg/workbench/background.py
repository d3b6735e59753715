"""Work off the window's thread, with its results handed back on it."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from napari_skinseg.errors import SkinsegError

Result = TypeVar("Result")


class Background:
    """Each named lane runs one piece of work at a time, and only its newest piece counts."""

    def __init__(self, on_failure: Callable[[BaseException], None]) -> None:
        self._on_failure = on_failure
        self._lanes: dict[str, ThreadPoolExecutor] = {}
        self._newest: dict[
            str, tuple[Future[Any], Callable[[Any], object], Callable[[BaseException], object]]
        ] = {}
        self._posted: deque[Callable[[], object]] = deque()

    def run(
        self,
        lane: str,
        work: Callable[[], Result],
        then: Callable[[Result], object] = lambda _: None,
        otherwise: Callable[[BaseException], object] | None = None,
    ) -> None:
        self.drop(lane)
        if lane not in self._lanes:
            self._lanes[lane] = ThreadPoolExecutor(1, f"skinseg-{lane}")
        self._newest[lane] = self._lanes[lane].submit(work), then, otherwise or self._on_failure

    def drop(self, *lanes: str) -> None:
        """Forget what those lanes are doing: its result will never arrive."""
        for lane in lanes:
            if lane in self._newest:
                self._newest.pop(lane)[0].cancel()

    def post(self, call: Callable[..., object], *arguments: Any) -> None:
        """From any thread, for the next `deliver`."""
        self._posted.append(partial(call, *arguments))

    def is_busy(self, *lanes: str) -> bool:
        """Whether those lanes, or with none named any lane, still owe a result."""
        return (
            any(lane in self._newest for lane in lanes)
            if lanes
            else bool(self._newest or self._posted)
        )

    def deliver(self) -> None:
        """Safe to re-enter, as happens when a result opens a dialog."""
        while self._posted:
            self._guarded(self._posted.popleft())
        for lane in list(self._newest):
            if lane in self._newest and self._newest[lane][0].done():
                future, then, otherwise = self._newest.pop(lane)
                error = future.exception()
                self._guarded(
                    partial(otherwise, error) if error else partial(then, future.result())
                )

    def _guarded(self, call: Callable[[], object]) -> None:
        try:
            call()
        except (SkinsegError, OSError) as refusal:
            self._on_failure(refusal)

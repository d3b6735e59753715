"""Work off the window's thread. Every result comes back to it through `Background.deliver`."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from psygnal import Signal

from napari_skinseg.errors import SkinsegError

Result = TypeVar("Result")


class Background:
    """A thread for each task key, and the calls that wait for the window's thread."""

    failed = Signal(object)

    def __init__(self) -> None:
        self._threads: dict[str, ThreadPoolExecutor] = {}
        self._unfinished: set[Future[Any]] = set()
        self._posted: deque[Callable[[], object]] = deque()

    def submit(self, key: str, work: Callable[[], Any]) -> Future[Any]:
        if key not in self._threads:
            self._threads[key] = ThreadPoolExecutor(1, f"skinseg-{key}")
        future = self._threads[key].submit(work)
        self._unfinished.add(future)
        future.add_done_callback(lambda done: self.post(partial(self._unfinished.discard, done)))
        return future

    def post(self, call: Callable[[], object]) -> None:
        """From any thread, for the next `deliver`."""
        self._posted.append(call)

    def is_busy(self) -> bool:
        return bool(self._unfinished or self._posted)

    def deliver(self) -> None:
        """Make the calls that are waiting. Those that they post wait until the window has drawn."""
        for _ in range(len(self._posted)):
            try:
                if self._posted:  # A call that opens a dialog may have delivered the rest.
                    self._posted.popleft()()
            except (SkinsegError, OSError) as refusal:
                self.failed.emit(refusal)


class Tasks:
    """One owner's background work. Only the newest task of a key counts, and none after `close`."""

    def __init__(self, background: Background) -> None:
        self._background = background
        self._newest: dict[
            str, tuple[Future[Any], Callable[..., object], Callable[..., object]]
        ] = {}
        self.closed = False

    def run(
        self,
        key: str,
        work: Callable[[], Result],
        then: Callable[[Result], object] = lambda _: None,
        otherwise: Callable[[BaseException], object] | None = None,
    ) -> None:
        self.cancel(key)
        if not self.closed:
            future = self._background.submit(key, work)
            self._newest[key] = future, then, otherwise or self._background.failed.emit
            future.add_done_callback(partial(self.post, self._finish, key))

    def enqueue(
        self, key: str, work: Callable[[], Result], then: Callable[[Result], object]
    ) -> None:
        """For work that must all be done, in order, whatever comes after it."""
        future = self._background.submit(key, work)
        future.add_done_callback(partial(self.post, _conclude, then, self._background.failed.emit))

    def post(self, call: Callable[..., object], *arguments: Any) -> None:
        """From any thread."""
        self._background.post(lambda: self.closed or call(*arguments))

    def is_running(self, *keys: str) -> bool:
        return any(key in self._newest for key in keys)

    def cancel(self, *keys: str) -> None:
        for key in keys:
            if key in self._newest:
                self._newest.pop(key)[0].cancel()

    def close(self) -> None:
        self.closed = True
        self.cancel(*self._newest)

    def _finish(self, key: str, future: Future[Any]) -> None:
        if key in self._newest and self._newest[key][0] is future:
            _, then, otherwise = self._newest.pop(key)
            _conclude(then, otherwise, future)


def _conclude(
    then: Callable[..., object], otherwise: Callable[..., object], future: Future[Any]
) -> None:
    if (error := future.exception()) is not None:
        otherwise(error)
    else:
        then(future.result())

"""A resident process that predicts a study's cases, so that the viewer never imports torch."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from napari_skinseg.errors import problem_of
from napari_skinseg.jobs.processes import PIPES, start_python
from napari_skinseg.study.folder import Study

Request = tuple[int, str]
"""A model version and a case id."""

_DIED = "The prediction process stopped, perhaps out of memory. Open the case again to retry."


class Predictor:
    """Predicts cases one after another, into the study's cache.

    `done` is called on another thread with each request, and with its refusal or None.
    """

    def __init__(self, folder: Path, done: Callable[[Request, str | None], None]) -> None:
        self._folder = folder
        self._done = done
        self._queue: list[Request] = []
        self._change = threading.Condition()
        self._is_answering = False
        self._closed = False
        self._process: subprocess.Popen[bytes] | None = None
        threading.Thread(target=self._serve, daemon=True).start()

    @property
    def is_busy(self) -> bool:
        with self._change:
            return self._is_answering or bool(self._queue)

    def request(self, requests: Iterable[Request], urgent: bool = False) -> None:
        with self._change:
            queue = [*requests, *self._queue] if urgent else [*self._queue, *requests]
            self._queue = list(dict.fromkeys(queue))
            self._change.notify()

    def forget(self) -> None:
        with self._change:
            self._queue = []

    def start(self) -> subprocess.Popen[bytes]:
        """Load torch now, ahead of the first request."""
        with self._change:
            if self._process is None or (self._process.poll() is not None and not self._closed):
                self._process = start_python(__name__, self._folder, **PIPES)
            return self._process

    def close(self) -> None:
        with self._change:
            self._closed = True
            self._change.notify()
            if self._process is not None:
                self._process.kill()

    def _serve(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._queue or self._closed)
                if self._closed:
                    break
                request = self._queue.pop(0)
                self._is_answering = True
            problem = self._ask(request)
            self._is_answering = False
            if not self._closed:
                self._done(request, problem)
        if self._process is not None:
            with suppress(OSError):
                self._process.communicate()

    def _ask(self, request: Request) -> str | None:
        try:
            process = self.start()
        except OSError as error:
            return problem_of(error).cause
        assert process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())
        except OSError, ValueError:
            process.kill()
            process.wait()
            self.forget()
            return _DIED


def _answer_requests(folder: Path) -> None:
    answers = sys.stdout
    sys.stdout = sys.stderr  # What a library prints must not be read as an answer.
    from napari_skinseg.training.prediction import predict_case

    open_study = cache(Study)  # Reading a large manifest takes longer than a prediction.
    for line in sys.stdin:
        problem = None
        try:
            study = open_study(folder)
            study.reload()
            predict_case(study, *json.loads(line))
        except Exception as error:
            problem = problem_of(error).cause
        print(json.dumps(problem), file=answers, flush=True)


if __name__ == "__main__":
    _answer_requests(Path(sys.argv[1]))

"""A job as files: its spec, its events, a cancel request, and a lock that shows it lives."""

import json
import os
import shutil
import tempfile
import time
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from napari_skinseg.errors import Problem, SkinsegError, reading
from napari_skinseg.formats.spec import Spec
from napari_skinseg.imaging.progress import Progress
from napari_skinseg.operations import OPERATIONS, operation_of
from napari_skinseg.operations.operation import Operation, Outcome
from napari_skinseg.storage import write_text, writing
from napari_skinseg.study.folder import Study

State = Literal["running", "done", "failed", "cancelled"]

# A process may first have to load torch, past an antivirus.
_START_SECONDS = 180
_JOBS_KEPT = 20
_DIED = (
    "The job stopped unexpectedly: it was killed, or the computer ran out of memory or disk"
    " space. The last model is still in place. Close other programs and try again."
)


@dataclass
class Job:
    """One job's folder. `refresh` brings its `progress` and `state` up to date.

    One that is done has an `outcome`, and one that failed or was cancelled a `problem`.
    """

    folder: Path
    progress: list[Progress] = field(default_factory=list)
    state: State = "running"
    outcome: Outcome = field(default_factory=Outcome)
    problem: Problem | None = None
    _bytes_read: int = 0

    @classmethod
    def create(cls, study: Study, spec: Spec) -> Job:
        """A round of Keep learning makes way for the new job."""
        for old in _folders(study)[:-_JOBS_KEPT]:
            if cls(old).refresh() != "running":
                shutil.rmtree(old, ignore_errors=True)
        name = f"{time.time_ns()}-{operation_of(spec).name}-{uuid.uuid4().hex[:6]}"
        job = cls(study.inside("jobs", name))
        # What is not stated stays so, for the study's recipe to fill.
        write_text(job.folder / "spec.json", spec.model_dump_json(exclude_unset=True))
        for other in cls.all_of(study):
            if other != job and other.refresh() == "running" and other.is_automatic:
                other.cancel()
        return job

    @classmethod
    def all_of(cls, study: Study) -> list[Job]:
        """Oldest first."""
        return [cls(folder) for folder in _folders(study)]

    @property
    def operation(self) -> Operation:
        return OPERATIONS[self.folder.name.split("-")[1]]

    @property
    def spec(self) -> Spec:
        with reading(self.folder / "spec.json"):
            return self.operation.spec(**json.loads((self.folder / "spec.json").read_bytes()))

    @cached_property
    def is_automatic(self) -> bool:
        """Whether it is a round of Keep learning."""
        with suppress(SkinsegError):
            return getattr(self.spec, "automatic", False)
        return False

    @property
    def cancel_requested(self) -> bool:
        return (self.folder / "cancel").exists()

    def lock(self, timeout: float) -> FileLock:
        return FileLock(self.folder / "alive.lock", timeout=timeout)

    def cancel(self) -> None:
        with writing(self.folder), suppress(FileExistsError):
            (self.folder / "cancel").open("x").close()

    def emit(self, **event: Any) -> None:
        # A full disk must not stop a fit that may still be able to report through its exit.
        with (
            suppress(OSError),
            (self.folder / "events.jsonl").open("a", encoding="utf-8") as stream,
        ):
            stream.write(json.dumps(event, default=asdict) + "\n")

    def refresh(self) -> State:
        if self.state == "running":
            self._read_events()
        if self.state == "running" and not self._is_alive():
            self._read_events()  # It may have ended properly since the last read.
            if self.state == "running":
                self.state = "cancelled" if self.cancel_requested else "failed"
                self.problem = Problem("Cancelled." if self.cancel_requested else _DIED)
        return self.state

    def _is_alive(self) -> bool:
        try:
            if not self._bytes_read and not self.cancel_requested and self._is_starting():
                return True
            if (self.folder / "alive.lock").is_symlink():
                return False
            with self.lock(timeout=0):
                return False
        except Timeout:
            return True
        except OSError:
            return False

    def _is_starting(self) -> bool:
        # A file server has its own clock, which only a new file shows.
        with tempfile.TemporaryFile(dir=self.folder) as new:
            now = os.fstat(new.fileno()).st_mtime
        return abs(now - (self.folder / "spec.json").stat().st_mtime) < _START_SECONDS

    def _read_events(self) -> None:
        with suppress(OSError), (self.folder / "events.jsonl").open("rb") as stream:
            stream.seek(self._bytes_read)
            for line in stream:
                if line.endswith(b"\n"):
                    self._bytes_read += len(line)
                    with suppress(ValueError, TypeError, KeyError):
                        self._apply_event(json.loads(line))

    def _apply_event(self, event: dict[str, Any]) -> None:
        if "state" in event:
            self.state = event["state"]
            if self.state == "done":
                self.outcome = TypeAdapter(Outcome).validate_python(event["outcome"])
            else:
                self.problem = TypeAdapter(Problem).validate_python(event["problem"])
        else:
            self.progress.append(Progress(**event))


def _folders(study: Study) -> list[Path]:
    return sorted(
        path
        for path in study.inside("jobs").glob("*-*-*")
        if path.name.split("-")[1] in OPERATIONS and path.is_dir() and not path.is_symlink()
    )

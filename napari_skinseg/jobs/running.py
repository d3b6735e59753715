"""Running a job in this process, for the command line and for a launched child alike."""

import os
import sys
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

from napari_skinseg.errors import Problem, SkinsegError, problem_of
from napari_skinseg.imaging.progress import Progress, ProgressCallback, ignore_progress
from napari_skinseg.jobs.files import Job
from napari_skinseg.operations.operation import Outcome
from napari_skinseg.study.folder import Study

_EVENT_SECONDS = 0.1


def run_job(study: Study, job: Job, on_progress: ProgressCallback = ignore_progress) -> Outcome:
    """Run the job, and record its progress and its end. A cancel request ends the whole process."""
    finished = threading.Event()
    last = 0.0

    def record(progress: Progress) -> None:
        nonlocal last
        on_progress(progress)
        if progress.score is not None or time.monotonic() - last > _EVENT_SECONDS:
            last = time.monotonic()
            job.emit(**asdict(progress))

    with job.lock(timeout=5):
        threading.Thread(
            target=_exit_if_cancelled, args=(study, job, finished), daemon=True
        ).start()
        try:
            record(Progress("Starting", 0))
            outcome = job.operation.run(study, job.spec, record)
            job.emit(state="done", outcome=outcome)
            return outcome
        except KeyboardInterrupt:
            job.emit(state="cancelled", problem=Problem("Cancelled."))
            raise
        except Exception as error:
            job.emit(state="failed", problem=problem_of(error))
            raise
        finally:
            finished.set()


def _exit_if_cancelled(study: Study, job: Job, finished: threading.Event) -> None:
    """End the process as soon as it is cancelled, as one step of a big network can take long."""
    while not finished.wait(0.05):
        if job.cancel_requested:
            with ExitStack() as held:
                with suppress(SkinsegError):  # The lock keeps this from cutting into a save.
                    held.enter_context(study.locked())
                cancelled = Problem("Cancelled. The current model is still in place.")
                job.emit(state="cancelled", problem=cancelled)
                os._exit(130)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    run_job(Study(folder.parents[1]), Job(folder))

"""Running independent tasks here, or on whatever executor the caller brings."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from pathlib import Path
from typing import TypeVar

from napari_skinseg.imaging.progress import Progress, Watcher, unwatched
from napari_skinseg.methods.encoders import staged_weights

Result = TypeVar("Result")
Task = Callable[[Watcher], Result]


def run_tasks(
    tasks: Mapping[str, Task[Result]],
    executor: Executor | None,
    watch: Watcher,
    weights: Path | None = None,
) -> Iterator[tuple[str, Result]]:
    """Each task's name and result, as it finishes. Workers look for pretrained `weights` there."""
    if executor is None:
        for done, (name, task) in enumerate(tasks.items()):
            yield name, task(_part_of(watch, name, done, len(tasks)))
        return
    futures = {executor.submit(_on_worker, task, weights): name for name, task in tasks.items()}
    try:
        watch(Progress("Waiting for the workers", 0))
        for done, future in enumerate(as_completed(futures), 1):
            yield futures[future], future.result()
            watch(Progress("Waiting for the workers", done / len(futures)))
    finally:
        for future in futures:
            future.cancel()


def _on_worker(task: Task[Result], weights: Path | None) -> Result:
    staged_weights.set(weights)
    return task(unwatched)


def _part_of(watch: Watcher, name: str, done: int, total: int) -> Watcher:
    def watch_part(progress: Progress) -> None:
        within = progress.fraction if progress.loss is not None else 0
        watch(Progress(f"{name}: {progress.stage}", (done + within) / total, None, progress.loss))

    return watch_part

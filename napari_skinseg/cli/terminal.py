"""Progress on standard error, results on standard output."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer

from napari_skinseg.errors import Problem, summarise_problems
from napari_skinseg.imaging.progress import Progress, ProgressCallback

_LOG_SECONDS = 10


@contextmanager
def progress_bar() -> Iterator[ProgressCallback]:
    """A live bar in a terminal, and a line now and then in a log."""
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda now: bar.update(task, description=now.sentence(), completed=now.fraction)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable("–" if cell is None else cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths, strict=False)).rstrip())


def print_json(value: object) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    strict = json.loads(json.dumps(value), parse_constant=lambda _: None)
    print(json.dumps(strict, indent=1))


def print_note(note: str) -> None:
    print(printable(note), file=sys.stderr)


def print_lines(text: str) -> None:
    if text:
        print(*map(printable, text.split("\n")), sep="\n")


def printable(value: object) -> str:
    """The text without control characters, by which a name could steer the terminal."""
    return "".join(each if each.isprintable() else " " for each in str(value))


def fail_if(problems: Iterable[Problem]) -> None:
    """If there are any problems, list them and exit with an error."""
    if listed := summarise_problems(problems):
        print(
            "Left out:",
            *(f"- {printable(problem.with_flags())}" for problem in listed),
            sep="\n",
            file=sys.stderr,
        )
        raise typer.Exit(1)


def _log_lines() -> ProgressCallback:
    last = time.monotonic()
    stages = set[str]()

    def log(progress: Progress) -> None:
        nonlocal last
        step = progress.stage.rpartition(": ")[2]
        new_stage = step not in stages
        if new_stage or time.monotonic() - last > _LOG_SECONDS:
            last = time.monotonic()
            stages.add(step)
            print(f"{progress.fraction:4.0%} {printable(progress.sentence())}", file=sys.stderr)

    return log

"""Running an operation on the open study."""

from collections.abc import Callable
from functools import partial
from typing import Any

from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.formats.spec import Spec
from napari_skinseg.imaging.progress import ignore_progress
from napari_skinseg.operations import OPERATIONS, operation_of
from napari_skinseg.operations.modelling import PredictionSpec
from napari_skinseg.operations.operation import Operation, Outcome, Runner
from napari_skinseg.workbench.bench import Workbench


def run(bench: Workbench, spec: Spec, then: Callable[[], object] | None = None) -> None:
    """Start it, or refuse at once. `then` is called when an edit or a task has succeeded."""
    session = bench.require_study()
    operation = operation_of(spec)
    session.refuse_if_blind(operation.reveals)
    operation.check(session.study, spec)
    work = partial(operation.run, session.saved_study(), spec)
    fail = partial(bench.complain, refused=spec)

    def finish(outcome: Outcome) -> None:
        bench.report(outcome)
        if then is not None:
            then()

    def finish_task(outcome: Outcome) -> None:
        session.changes.take(outcome)
        finish(outcome)

    match operation.runner_for(spec):
        case Runner.EDIT:
            session.changes.run(partial(work, ignore_progress), finish, fail)
        case Runner.TASK:
            bench.long_task.run(work, finish_task, fail)
        case Runner.JOB:
            session.modelling.start(spec)
            started = f"{operation.title} has started. {forecast(bench, spec)}"
            bench.say(f"{started.rstrip()} Keep labelling meanwhile.")


def forecast(bench: Workbench, spec: Spec) -> str:
    """What the user should know before it starts, such as how long it takes."""
    session = bench.require_study()
    return operation_of(spec).forecast(session.study, spec, session.cases.tally["labelled"])


def request_for(remedy: Remedy, refused: Spec | None) -> tuple[Operation, dict[str, Any]] | None:
    """The operation and the options that a remedy asks for, if the window can do it."""
    if remedy.operation in OPERATIONS:
        return OPERATIONS[remedy.operation], remedy.options
    if remedy.operation or refused is None or remedy.option not in type(refused).model_fields:
        return None
    return operation_of(refused), refused.stated() | remedy.options


def predict_shown(bench: Workbench) -> None:
    if bench.cube is None or bench.case is not None:
        raise SkinsegError("Open a picture that is not in the study first, or drop one here.")
    out = bench.require_study().study.inside("cache", "outlined")
    run(bench, PredictionSpec(images=[bench.cube.cube.path], out=out))

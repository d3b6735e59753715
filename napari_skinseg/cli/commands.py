"""Commands and their options, made from the operations and their specs."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer import Argument, Option

from napari_skinseg.cli import parameters as p
from napari_skinseg.cli.terminal import (
    fail_if,
    print_json,
    print_lines,
    print_note,
    print_table,
    progress_bar,
)
from napari_skinseg.errors import Problem
from napari_skinseg.formats.spec import Presentation, Spec, options_of, value_type
from napari_skinseg.operations import operation_of
from napari_skinseg.operations.operation import Operation, Runner
from napari_skinseg.study.folder import Study

Command = Callable[..., None]


def with_options_of(*specs: type[BaseModel]) -> Callable[[Command], Command]:
    """Give a command the specs' options. Its `**stated` gets those that the user typed."""

    def decorate(run: Command) -> Command:
        own = inspect.signature(run).parameters.values()
        derived = {
            name: _parameter(name, spec.model_fields[name], presentation)
            for spec in specs
            for name, presentation in options_of(spec).items()
        }
        parameters = [
            *(
                each.replace(kind=each.KEYWORD_ONLY)
                for each in own
                if each.kind != each.VAR_KEYWORD
            ),
            *derived.values(),
        ]

        def command(**given: Any) -> None:
            run(
                **{
                    name: each
                    for name, each in given.items()
                    if name not in derived or each is not None
                }
            )

        vars(command)["__signature__"] = inspect.Signature(parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        command.__name__ = run.__name__
        command.__doc__ = run.__doc__
        return command

    return decorate


def command_for(operation: Operation) -> Command:
    def plain(study: p.StudyFolder, **stated: Any) -> None:
        run_operation(study, operation.spec(**stated))

    def with_json(study: p.StudyFolder, as_json: p.Json = False, **stated: Any) -> None:
        run_operation(study, operation.spec(**stated), as_json)

    run: Command = with_json if operation.has_json else plain
    run.__name__ = operation.name
    run.__doc__ = operation.about
    return with_options_of(operation.spec)(run)


def run_operation(folder: Path, spec: Spec, as_json: bool = False) -> None:
    """Run it here, and print its outcome. An open viewer shows a job, and can cancel it."""
    operation = operation_of(spec)
    study = Study(folder)
    operation.check(study, spec)
    with progress_bar() as on_progress:
        if operation.runner_for(spec) is Runner.JOB and not operation.is_read_only:
            from napari_skinseg.jobs.files import Job
            from napari_skinseg.jobs.running import run_job

            outcome = run_job(study, Job.create(study, spec), on_progress)
        else:
            outcome = operation.run(study, spec, on_progress)
    for note in outcome.notes:
        print_note(note)
    if as_json:
        print_json(outcome.summary)
    else:
        print_table(outcome.listing)
        print_lines(Problem(outcome.message or outcome.path, outcome.next_steps).with_flags())
    fail_if(outcome.left_out)


def _parameter(name: str, field: FieldInfo, presentation: Presentation) -> inspect.Parameter:
    """An option that is None unless it is typed, so that the spec knows what was stated."""
    kind = str if presentation.is_text else _typed_as(value_type(field))
    details: dict[str, Any] = {"metavar": presentation.metavar or None, "help": field.description}
    if field.default is not None and (kind in (int, float) or get_origin(kind) is Literal):
        details["help"] += f" By default it is {field.default}."
    flag = presentation.flag or name.replace("_", "-")
    if presentation.is_argument:
        declared = Argument(**details)
    elif kind is bool and field.default is not False:
        declared = Option(f"--{flag}/--no-{flag}", **details)
    else:
        declared = Option(f"--{flag}", **details)
    annotation: Any = Annotated[kind | None, declared]
    default = inspect.Parameter.empty if field.is_required() else None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _typed_as(kind: Any) -> Any:
    """A tuple or a dictionary is an option that may be repeated."""
    if get_origin(kind) is Annotated:
        return _typed_as(get_args(kind)[0])
    if get_origin(kind) is tuple:
        return list[_typed_as(get_args(kind)[0])]  # type: ignore[misc]
    return list[str] if get_origin(kind) is dict else kind

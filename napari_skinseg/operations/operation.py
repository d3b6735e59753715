"""How an operation is declared, and what it answers."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any

from napari_skinseg.errors import Problem, Remedy
from napari_skinseg.formats.spec import Spec
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.study.folder import Study


class Change(StrEnum):
    """What an operation changed in the study. `MODEL` means that another model is current."""

    NOTHING = auto()
    CASES = auto()
    STUDY = auto()
    MODEL = auto()


@dataclass(frozen=True)
class Outcome:
    """What an operation did.

    `message` is for every interface, and `next_steps` are what the user may want to do now.
    `notes` are no part of the result, so a terminal gets them on standard error.
    `left_out` names what it had to pass over. `listing` holds the rows of a table for the terminal,
    and `summary` is its JSON. `path` is what was written outside the study. `cases` are the ids of
    those that changed, if the `change` is to cases alone.
    """

    message: str = ""
    next_steps: tuple[Remedy, ...] = ()
    notes: tuple[str, ...] = ()
    left_out: tuple[Problem, ...] = ()
    listing: list[list[Any]] = field(default_factory=list)
    summary: Any = None
    path: str = ""
    change: Change = Change.NOTHING
    cases: tuple[str, ...] = ()


class Runner(Enum):
    """Where the window runs an operation.

    An edit is quick, and waits for earlier edits. A task shows its progress on another thread. A
    job has its own process, which may load torch and outlives the window.
    """

    EDIT = auto()
    TASK = auto()
    JOB = auto()


@dataclass(frozen=True)
class Choices:
    """The title of each value that an option can take in this study, and the usual one.

    Without `titles`, it can take any.
    """

    titles: Mapping[Any, str] | None
    usual: Any = None


Run = Callable[[Study, Any, ProgressCallback], Outcome]


@dataclass(frozen=True)
class Operation:
    """One thing that can be done to a study. Its command, form and job are all made from this.

    `run` does it, and its docstring is the command's help and the form's introduction. `reveals` is
    what it would show a blind annotator, who is therefore refused. `check` refuses at once what
    would only be refused later. `choices` gives the form's lists by option, or refuses if there is
    nothing to ask yet. `forecast` is told how many cases are labelled, and says what to expect,
    such as how long it takes. A job that `is_read_only` leaves no record when a command runs it.
    """

    run: Run
    spec: type[Spec]
    title: str
    runner: Runner | Callable[[Any], Runner] = Runner.EDIT
    reveals: str = ""
    check: Callable[[Study, Any], object] = lambda study, spec: None
    choices: Callable[[Study], dict[str, Choices]] = lambda study: {}
    forecast: Callable[[Study, Any, int], str] = lambda study, spec, cases: ""
    is_read_only: bool = False
    has_command: bool = True
    has_json: bool = False

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def about(self) -> str:
        return inspect.getdoc(self.run) or ""

    def runner_for(self, spec: Spec) -> Runner:
        return self.runner if isinstance(self.runner, Runner) else self.runner(spec)


def operation(spec: type[Spec], title: str, **details: Any) -> Callable[[Run], Operation]:
    """Declare a function as the operation of that name."""
    return lambda run: Operation(run, spec, title, **details)

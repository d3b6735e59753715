"""Refusals that a user can act on."""

import errno
import re
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

IN_USE = "it is open in another program, such as Excel, an antivirus or OneDrive"
OUTLINE_AWAITED = "outline-awaited"
UNCLEAR_CUBE = "unclear-cube"
UNCLEAR_MASK = "unclear-mask-values"

# The words of torch on Linux, Windows and GPUs, of OpenCV, of ONNX Runtime and of C++.
_NO_MEMORY = re.compile(
    r"allocate memory|not enough memory|out of memory|insufficient memory|bad.alloc"
    r"|could not create a primitive$"  # oneDNN, which runs torch's convolutions.
    r"|WinError 1455",  # The paging file is too small, in the user's language.
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Remedy:
    """A way out of a problem: a flag in a terminal, a keyword in Python, a button in the window.

    `action` says what to do in a few words, such as "Choose the white reference". It means giving
    `option`, a field of the spec of the operation that was refused, or else of `operation`, for
    the given `cases`. `value` is what to give it, if that is known. If not, `example` shows the
    form, as it would be typed. `alongside` holds any other options to give, and `flag` is the
    option's name on the command line, where that differs. `choices` are the names in the file that
    the user must choose from or explain.
    """

    action: str
    option: str = ""
    example: str = ""
    value: Any = field(default=None, hash=False)
    operation: str = ""
    cases: tuple[str, ...] = ()
    alongside: dict[str, Any] = field(default_factory=dict, hash=False)
    flag: str = ""
    choices: Sequence[str] = field(default=(), compare=False)

    @property
    def options(self) -> dict[str, Any]:
        """Those whose values are known, as keywords of the operation's spec."""
        own = {} if self.value is None else {self.option: self.value}
        return own | self.alongside | ({"cases": self.cases} if self.cases else {})

    def as_flag(self) -> str:
        flags = [_typed(name, value) for name, value in self.alongside.items()]
        if self.option:
            given = self.example if self.value is None else self.value
            flags.insert(0, _typed(self.flag or self.option, given))
        elif self.example:
            flags.insert(0, self.example)
        if not self.operation:
            return f"{self.action} with {' '.join(flags)}."
        command = " ".join(["skinseg", self.operation, "STUDY", *map(_quoted, self.cases), *flags])
        return f"{self.action} with '{command}'."

    def as_keyword(self) -> str:
        if self.operation:
            return self.as_flag()
        return f"{self.action} with {self.option}={'' if self.value is None else repr(self.value)}."


def _typed(option: str, value: Any) -> str:
    """An option and its value, as they are typed in a terminal."""
    flag = f"--{option.replace('_', '-')}"
    if isinstance(value, dict):
        pairs = (
            f"{name}={str(each).lower() if isinstance(each, bool) else each}"
            for name, each in value.items()
        )
        return " ".join(f"{flag} {_quoted(pair)}" for pair in pairs)
    if isinstance(value, list | tuple):
        value = ",".join(f"{each:g}" if isinstance(each, float) else str(each) for each in value)
    return flag if value is True or value == "" else f"{flag} {_quoted(str(value))}"


def _quoted(word: str) -> str:
    """Double quotes work in every system's shell."""
    return f'"{word}"' if " " in word else word


@dataclass(frozen=True)
class Problem:
    """What went wrong. `cause` is whole sentences, and names no flag, keyword or button.

    `subject` is the file or case that it is about. `code` names the kind of problem, for code that
    must recognise it or that sums up many of one kind.
    """

    cause: str
    remedies: tuple[Remedy, ...] = ()
    code: str = ""
    subject: str = ""

    def __str__(self) -> str:
        return " ".join([self.cause, *(each.as_keyword() for each in self.remedies)])

    def in_words(self) -> str:
        """For a form, where the options that would mend it are at hand."""
        return " ".join([self.cause, *(f"{each.action}." for each in self.remedies)])

    def with_flags(self) -> str:
        return " ".join([self.cause, *(each.as_flag() for each in self.remedies)])


def joined(problems: Iterable[Problem]) -> Problem:
    """Several problems as one message, with each of their remedies once."""
    problems = summarise_problems(problems)
    remedies = dict.fromkeys(remedy for each in problems for remedy in each.remedies)
    return Problem(" ".join(each.cause for each in problems if each.cause), tuple(remedies))


def summarise_problems(problems: Iterable[Problem], most: int = 5) -> list[Problem]:
    """Where more than `most` problems share a code, the first stands for them all."""
    kinds = defaultdict(list)
    for problem in problems:
        kinds[problem.code or problem.cause].append(problem)
    summary = []
    for first, *others in kinds.values():
        if len(others) < most:
            summary += [first, *others]
            continue
        names = [Path(each.subject).name for each in others[:most] if each.subject]
        listed = f", such as {', '.join(names)}" if names else ""
        summary.append(
            replace(first, cause=f"{first.cause} Likewise {len(others):,} more{listed}.")
        )
    return summary


class SkinsegError(Exception):
    """A refusal. Its text names the file, the cause and the way out.

    Parameters
    ----------
    cause, *remedies, code, subject
        The parts of its `problem`, which holds them as data.

    Examples
    --------
    >>> try:
    ...     skinseg.open_cube("lost.hdr")
    ... except skinseg.SkinsegError as refusal:
    ...     print(refusal)
    lost.hdr was not found. Check the name, and that its drive is connected.
    """

    def __init__(
        self, cause: str = "", *remedies: Remedy, code: str = "", subject: object = ""
    ) -> None:
        super().__init__(cause)
        self.problem = Problem(cause, remedies, code, str(subject))

    def __str__(self) -> str:
        return str(self.problem)


class IncompleteMaskError(SkinsegError):
    """A mask has unlabelled pixels, so it cannot be approved."""


class StaleSuggestionError(SkinsegError):
    def __init__(self) -> None:
        super().__init__(
            "The outline is still being drawn. Look at it, then try again.", code=OUTLINE_AWAITED
        )


class UnseenError(SkinsegError):
    """Approve was pressed for something that the user cannot have seen."""

    def __init__(self, cause: str = "The outline was not on screen long enough.") -> None:
        super().__init__(f"Not approved. {cause} Look at it, then press Y again.")


class NoStudyError(SkinsegError):
    def __init__(self) -> None:
        super().__init__(
            "Labelling needs a study, so that every stroke is saved. Start or open one first."
        )


class NotReadyError(SkinsegError):
    def __init__(self) -> None:
        super().__init__("The picture is still being prepared. Try again in a moment.")


class BusyError(SkinsegError):
    """A study runs one job at a time. The argument is the title of the job that is running."""

    def __init__(self, job: str) -> None:
        super().__init__(
            f"{job.capitalize()} is already running on this study. Wait for it, or cancel it."
        )


class WriteError(SkinsegError):
    """The disk is full, read-only or gone, so there is no point in going on to the next file."""


class IntactFileError(SkinsegError):
    """A file cannot be read but is not damaged, so no backup or older version may stand in."""


class NewerFormatError(IntactFileError):
    """A file was stored by a later release, and must be left untouched."""


def refuse_newer(path: Path, found: object, known: int) -> None:
    if isinstance(found, int) and found > known:
        raise NewerFormatError(
            f"{path} was stored by a newer napari-skinseg (format {found}; this one reads up to "
            f"{known}). It was left untouched. Upgrade napari-skinseg to open it."
        )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a parser raises on a missing or damaged file into a refusal."""
    try:
        yield
    except SkinsegError:
        raise
    except FileNotFoundError as error:
        raise SkinsegError(
            f"{path} was not found. Check the name, and that its drive is connected.",
            code="not-found",
            subject=path,
        ) from error
    except PermissionError as error:
        raise IntactFileError(
            f"{path} cannot be opened: you may not read it, or {IN_USE}. Close that program or"
            " wait for it, then try again.",
            code="in-use",
            subject=path,
        ) from error
    except Exception as error:
        if _is_out_of_memory(error):
            raise
        if _could_not_open(error):
            raise IntactFileError(
                f"{path} cannot be opened ({getattr(error, 'strerror', error)}). Check that its"
                " drive is connected and that it is not kept only online, then try again.",
                code="not-opened",
                subject=path,
            ) from error
        cause = str(error).strip().split("\n")[0] or type(error).__name__
        raise SkinsegError(
            f"{path} cannot be read ({cause}). Copy it again, or save it anew from its program.",
            code="unreadable",
            subject=path,
        ) from error


def problem_of(error: BaseException) -> Problem:
    """Any failure, in a few lines for the user."""
    return error.problem if isinstance(error, SkinsegError) else Problem(_describe(error))


def _describe(error: BaseException) -> str:
    if _is_out_of_memory(error):
        return "The computer ran out of memory. Close other programs, or lower the batch size."
    if isinstance(error, OSError):
        return f"{error.filename or 'A file'}: {error.strerror or error}."
    frames = traceback.extract_tb(error.__traceback__)
    where = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
    return f"Unexpected {type(error).__name__}{where}: {error}"


def _could_not_open(error: Exception) -> bool:
    """The system's errors name their file. Parsers raise `OSError` too, but without one."""
    is_folder = isinstance(error, IsADirectoryError | NotADirectoryError)
    return isinstance(error, OSError) and error.filename is not None and not is_folder


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    return bool(_NO_MEMORY.search(str(error)))

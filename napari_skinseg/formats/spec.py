"""The typed options of an operation, from which its command and its form are made."""

import inspect
import re
from dataclasses import dataclass
from types import NoneType
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.checked import Checked


@dataclass(frozen=True)
class Presentation:
    """How an option is asked for.

    On the command line, `metavar` stands for its value, and `flag` replaces its name. `is_text`
    makes it one piece of text that the spec parses. `form` is its place in the window's form. With
    a `folder`, the window asks for it by a dialog of that title, which suggests `new_name` if the
    folder must not exist yet.
    """

    metavar: str = ""
    flag: str = ""
    is_argument: bool = False
    is_text: bool = False
    form: Literal["main", "advanced", "absent"] = "main"
    folder: str = ""
    new_name: str = ""


def option(default: Any, description: str, metavar: str = "", **details: Any) -> Any:
    """A field that the user may state. `details` are of `Presentation`, or of pydantic's"
    " `Field`."""
    own = {name: details.pop(name) for name in Presentation.__dataclass_fields__.keys() & details}
    field = Field(default, description=description, **details)
    field.metadata.append(Presentation(metavar, **own))
    return field


def options_of(spec: type[BaseModel]) -> dict[str, Presentation]:
    """The fields that the user may state, with those that are the spec's own first."""
    fields = spec.model_fields
    names = (
        name
        for cls in spec.__mro__
        if cls is not BaseModel
        for name in inspect.get_annotations(cls)
        if name in fields
    )
    return {
        name: each
        for name in names
        for each in fields[name].metadata
        if isinstance(each, Presentation)
    }


def value_type(field: FieldInfo) -> Any:
    """The field's type, apart from None."""
    kinds = get_args(field.annotation)
    return kinds[0] if NoneType in kinds else field.annotation


class Spec(Checked):
    """What an operation is asked to do. Fields that are not made by `option` are the program's."""

    # Each command would otherwise wait for every spec's validator to be built.
    model_config = ConfigDict(defer_build=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        """Add the fields' descriptions to a public spec's docstring, before its examples."""
        about, heading, examples = inspect.cleandoc(cls.__doc__ or "").partition("Examples\n")
        if heading:
            fields = [f"{name}\n    {each.description}" for name, each in cls.model_fields.items()]
            cls.__doc__ = "\n".join(
                [f"{about}Parameters\n----------", *fields, "", heading + examples]
            )

    def stated(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}


def whole_numbers(text: str, separator: str, count: int, example: str) -> tuple[Any, ...]:
    parts = text.lower().replace("×", "x").split(separator)
    if len(parts) != count or not all(part.strip().isdecimal() for part in parts):
        raise SkinsegError(f"'{text}' is not understood. Write it like {example}.")
    return tuple(map(int, parts))


def _split_numbers(typed: Any) -> Any:
    if not isinstance(typed, str):
        return typed
    words = re.sub(r"nm|[,;]", " ", typed.lower()).split()
    if not words or not all(re.fullmatch(r"\d+\.?\d*", word) for word in words):
        raise SkinsegError(f"'{typed}' is not a list of numbers. Write it like 540,577,800.")
    return words


def _split_pairs(typed: Any) -> Any:
    if not isinstance(typed, list):
        return typed
    pairs = {}
    for text in typed:
        name, equals, value = text.partition("=")
        if not equals:
            raise SkinsegError(f"'{text}' is not understood. Write it like NAME=VALUE.")
        pairs[name.strip()] = value.strip()
    return pairs


FROM_LIST = BeforeValidator(_split_numbers)
"""Lets a tuple of numbers be typed as "540, 577 nm"."""

Pairs = Annotated[dict[str, Any], BeforeValidator(_split_pairs)]
"""May be given as a list of "NAME=VALUE"."""

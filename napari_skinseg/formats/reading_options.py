"""What a user can state about a cube that its files do not say."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, FiniteFloat, PositiveFloat

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.spec import Spec, option, whole_numbers

REFERENCE_FIELDS = ("white", "dark", "white_dark")

_File = Annotated[
    str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)
]


def _wavelengths(typed: Any) -> Any:
    if not isinstance(typed, str):
        return typed
    from napari_skinseg.formats.wavelengths import parse_wavelengths

    return parse_wavelengths(typed)


def _region(typed: Any) -> Any:
    if not isinstance(typed, str):
        return typed
    return whole_numbers(re.sub(r"[\s,;]+", ",", typed.strip()), ",", 4, "10,20,60,90")


def _mosaic(typed: Any) -> str | None:
    if typed is None:
        return None
    rows, columns = whole_numbers(str(typed), "x", 2, "4x4")
    if rows != columns or not 1 <= rows <= 9:
        raise SkinsegError(f"A mosaic is a square of up to 9x9 filters, and not {typed}.")
    return f"{rows}x{columns}"


class Reading(Spec):
    """What you can state about a cube that its files do not say.

    `open_cube`, `add` and `predict` take these as keywords. The first five only fill gaps.

    Examples
    --------
    >>> skinseg.Reading(band_axis="last").find_references
    True
    """

    variable: str | None = option(None, "Which array is the cube, in a file of several.", "NAME")
    band_axis: Literal["first", "last"] | None = option(None, "Which axis holds an array's bands.")
    wavelengths: Annotated[tuple[PositiveFloat, ...] | None, BeforeValidator(_wavelengths)] = (
        option(
            None,
            "The wavelengths in nm, for files that hold none: 450:850:120, a list or a file.",
            "FIRST:LAST:BANDS",
            is_text=True,
        )
    )
    reflectance_scale: PositiveFloat | None = option(
        None, "The stored value that means 100 % reflectance.", "VALUE"
    )
    mosaic: Annotated[str | None, BeforeValidator(_mosaic)] = option(
        None,
        "The square of filters on a snapshot camera's raw frames. List their wavelengths row by"
        " row. 1x1 means that there is none.",
        "4x4",
    )
    white: _File | None = option(None, "The white reference.", "FILE")
    dark: _File | None = option(None, "The dark reference.", "FILE")
    white_dark: _File | None = option(None, "The white reference's own dark.", "FILE")
    white_region: Annotated[tuple[int, int, int, int] | None, BeforeValidator(_region)] = option(
        None, "Where a white tile lies in the picture.", "TOP,LEFT,BOTTOM,RIGHT", is_text=True
    )
    find_references: bool = Field(True, description="Use references that lie beside the cube.")
    align: bool = option(False, "Register the bands, if the patient moved between them.")
    band_shifts: tuple[tuple[FiniteFloat, FiniteFloat], ...] | None = Field(
        None, description="What aligning found: each band's shift in rows and columns."
    )
    reader_version: int = Field(
        3,
        ge=1,
        le=3,
        description="A case keeps the version that it was added with, and so the values it was"
        " labelled on. Version 1 knew no bad bands, ICC profiles, valid ranges, thumbnails or wrong"
        " endings. Version 2 misread some exposures.",
    )

    @property
    def as_first_release(self) -> bool:
        return self.reader_version == 1

    def updated(self, other: Reading) -> Reading:
        return self.model_copy(update=other.model_dump(exclude_defaults=True))

    def with_absolute_paths(self) -> Reading:
        files = self.model_dump(include=set(REFERENCE_FIELDS), exclude_none=True)
        absolute = {kind: os.path.normpath(Path(file).absolute()) for kind, file in files.items()}
        return self.model_copy(update=absolute)

"""What a user can state about a cube that its files do not say."""

import os
from typing import Annotated, Literal

from pydantic import BeforeValidator, PositiveFloat

from napari_skinseg.formats.checked import Checked

_File = Annotated[
    str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)
]


class Reading(Checked):
    """`variable`, `band_axis`, `wavelengths` and `reflectance_scale` only fill gaps in a file."""

    variable: str | None = None
    band_axis: Literal["first", "last"] | None = None
    wavelengths: tuple[PositiveFloat, ...] | None = None
    reflectance_scale: PositiveFloat | None = None
    white: _File | None = None
    dark: _File | None = None
    white_dark: _File | None = None
    white_region: tuple[int, int, int, int] | None = None
    find_references: bool = True

    def updated(self, other: "Reading") -> "Reading":
        return self.model_copy(update=other.model_dump(exclude_defaults=True))


REFERENCE_FIELDS = ("white", "dark", "white_dark")

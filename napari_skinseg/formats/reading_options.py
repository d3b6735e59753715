"""What a user can state about a cube that its files do not say."""

import os
from typing import Annotated, Literal

from pydantic import BeforeValidator, PositiveFloat

from napari_skinseg.formats.checked import Checked

_File = Annotated[
    str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)
]


class Reading(Checked):
    """`variable`, `band_axis`, `wavelengths` and `reflectance_scale` only fill gaps in a file.

    A case keeps the `reader_version` that it was added with, and so the values it was labelled on.
    Version 1 knew no bad bands, ICC profiles, valid ranges, thumbnails or wrong endings.
    """

    variable: str | None = None
    band_axis: Literal["first", "last"] | None = None
    wavelengths: tuple[PositiveFloat, ...] | None = None
    reflectance_scale: PositiveFloat | None = None
    white: _File | None = None
    dark: _File | None = None
    white_dark: _File | None = None
    white_region: tuple[int, int, int, int] | None = None
    find_references: bool = True
    reader_version: Literal[1, 2] = 2

    @property
    def as_first_release(self) -> bool:
        return self.reader_version == 1

    def updated(self, other: "Reading") -> "Reading":
        return self.model_copy(update=other.model_dump(exclude_defaults=True))


REFERENCE_FIELDS = ("white", "dark", "white_dark")

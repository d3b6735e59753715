"""What a user can state about a cube that its files do not say."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat


class Reading(BaseModel):
    """`variable`, `band_axis`, `wavelengths` and `reflectance_scale` only fill gaps in a file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    variable: str | None = None
    band_axis: Literal["first", "last"] | None = None
    wavelengths: tuple[PositiveFloat, ...] | None = None
    reflectance_scale: PositiveFloat | None = None
    white: str | None = None
    dark: str | None = None
    white_dark: str | None = None
    white_region: tuple[int, int, int, int] | None = None
    find_references: bool = True

    def updated(self, other: "Reading") -> "Reading":
        return self.model_copy(update=other.model_dump(exclude_defaults=True))


REFERENCE_FIELDS = ("white", "dark", "white_dark")

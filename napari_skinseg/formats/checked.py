"""Frozen records of what a user asked for."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from napari_skinseg.errors import SkinsegError


class Checked(BaseModel):
    """A frozen record that raises `SkinsegError` for a wrong name or value."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = (
                "there is no such setting"
                if fault["type"] == "extra_forbidden"
                else fault["msg"].lower()
            )
            raise SkinsegError(f"'{fault['loc'][0]}' is not valid: {cause}.") from None

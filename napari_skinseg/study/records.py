"""What `study.json` holds."""

import uuid
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, PositiveFloat

from napari_skinseg.formats.reading_options import Reading

FORMAT = 1
CONSENSUS = "consensus"

Status = Literal["unlabelled", "draft", "approved"]


def _plain_name(name: str) -> str:
    if not name.strip(". ") or set(name) & set("/\\:\0"):
        raise ValueError(f"{name!r} cannot name a case")
    return name


class Case(BaseModel):
    """One cube or photograph.

    `paths` lists where to look for it, absolute or from the study's folder. `shape` is (band, row,
    column). `fingerprint` names its content and `references` that of its references, `key` the
    files as they were when it was added, and `token` the case itself, in a pack too.
    """

    id: Annotated[str, AfterValidator(_plain_name)]
    token: str = Field(default_factory=lambda: uuid.uuid4().hex)
    paths: list[str] = Field(min_length=1)
    fingerprint: str
    key: str = ""
    shape: tuple[int, int, int]
    scale: Literal["reflectance", "counts", "photograph"]
    wavelength_range: tuple[float, float] | None = None
    reading: Reading = Reading()
    calibration: str | None = None
    references: list[str] = []
    patient: str | None = None
    diagnosis: str | None = None
    columns: dict[str, str] = {}
    pixel_mm: PositiveFloat | None = None
    flag: str | None = None
    synthetic: bool = False
    stand_in: bool = False

    @property
    def values(self) -> str:
        """The scale of its values and their calibration, in words."""
        return f"{self.scale} ({self.calibration})" if self.calibration else self.scale


class Manifest(BaseModel):
    """`held_out` lists case ids; `inputs` the masks and tables that were read, never to be
    replaced."""

    format: int = FORMAT
    lead_annotator: str
    default_annotator: str | None = None
    added_classes: list[str] = Field(default=[], max_length=200)
    risk_order: list[str] = []
    reading: Reading = Reading()
    held_out: list[str] = []
    current_model: int | None = None
    inputs: list[str] = []
    cases: list[Case] = []

"""What a stored model says about itself. Reading it needs no torch."""

import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from napari_skinseg.storage import read_record

FORMAT = 1
CARD, WEIGHTS = "model.json", "weights.safetensors"
TYPES_CARD, TYPES_WEIGHTS = "lesion-types.json", "lesion-types.safetensors"
ADAPTATION = "starter.json"
MODEL_FILES = (CARD, WEIGHTS, TYPES_CARD, TYPES_WEIGHTS, ADAPTATION)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class ModelCard(BaseModel):
    """`trained_on` and `scores` name cases by fingerprint, and include any earlier model's."""

    format: int = FORMAT
    token: str = Field(default_factory=lambda: uuid.uuid4().hex, pattern="^[0-9a-f]{32}$")
    created: str = Field(default_factory=now)
    method: str
    options: dict[str, Any]
    classes: dict[int, str]
    wavelengths: list[float] | None
    bands: int
    scale: Literal["reflectance", "counts", "photograph"]
    layout: dict[str, Any] = {}
    steps: int = 0
    seconds: float = 0
    seed: int = 0
    parameters: int = 0
    trained_on: list[str] = []
    scores: dict[str, float] = {}
    synthetic: bool = False
    started_from: str | None = None
    verdict: str = ""

    @property
    def dice(self) -> float | None:
        """Mean lesion Dice on the held-out cases."""
        return sum(self.scores.values()) / len(self.scores) if self.scores else None


def read_card(folder: Path) -> ModelCard:
    return read_record(folder / CARD, ModelCard, FORMAT)

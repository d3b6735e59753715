"""What a stored model says about itself. Reading it needs no torch."""

import json
import uuid
import zlib
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from napari_skinseg.errors import Remedy, SkinsegError, reading
from napari_skinseg.imaging.cube import Scale
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.storage import read_json, read_record

FORMAT = 3
CARD = "model.json"
WEIGHTS = "weights.safetensors"
TYPES_CARD = "lesion-types.json"
TYPES_WEIGHTS = "lesion-types.safetensors"
PARTS_WEIGHTS = "parts.safetensors"
MODEL_FILES = (CARD, WEIGHTS, TYPES_CARD, TYPES_WEIGHTS, PARTS_WEIGHTS)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class ModelSpec(BaseModel):
    """What a model is, as settled before it is trained: its method, its input and its classes.

    `wavelengths` and `bands` are those that `preparation` leaves.
    """

    model_config = ConfigDict(frozen=True)

    method: str
    options: dict[str, Any]
    classes: dict[int, str]
    wavelengths: list[float] | None
    bands: int
    scale: Scale
    preparation: Preparation = Preparation()


class SeenCases(BaseModel):
    """The cases that something learnt from, without their names.

    `trained_on` holds their fingerprints. The rest lets another study recognise their patients:
    `links` are hashes, with this `salt`, of those patients' ids and fingerprints, and
    `picture_hashes` are the perceptual hashes of their pictures.
    """

    trained_on: list[str] = []
    salt: str = Field("", pattern="^[0-9a-f]{0,32}$")
    links: list[str] = []
    picture_hashes: list[Annotated[str, Field(pattern="^[0-9a-f]{64}$")]] = []

    @property
    def seen_cases(self) -> SeenCases:
        return SeenCases(**{name: getattr(self, name) for name in SeenCases.model_fields})


class ModelCard(ModelSpec, SeenCases):
    """A model's spec, and how its training went.

    Cases are named by their fingerprints. `trained_on` includes the cases of the model that it
    `started_from`. `masks` says which mask each case had when it was trained on or scored.
    `files` gives the CRC-32 of each file that was stored with it, which older cards do not.
    `parts` names the parts that it finds in a lesion. They are not among its method's `classes`.
    """

    format: int = FORMAT
    token: str = Field(default_factory=lambda: uuid.uuid4().hex, pattern="^[0-9a-f]{32}$")
    created: str = Field(default_factory=now)
    steps: int = 0
    seconds: float = 0
    seed: int = 0
    parameters: int = 0
    masks: dict[str, str] = {}
    scores: dict[str, float] = {}
    mean_score: float | None = None
    synthetic: bool = False
    from_starter: bool = False
    started_from: str | None = None
    automatic: bool = False
    verdict: str = ""
    files: dict[str, int] = {}
    parts: dict[int, str] = {}

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec(**{name: getattr(self, name) for name in ModelSpec.model_fields})

    @property
    def dice(self) -> float | None:
        """Mean lesion Dice of the held-out patients, or before release 0.3 of their cases."""
        if self.mean_score is not None:
            return self.mean_score
        return sum(self.scores.values()) / len(self.scores) if self.scores else None


def read_card(folder: Path) -> ModelCard:
    if folder.is_dir() and not (folder / CARD).exists():
        raise SkinsegError(
            f"{folder} is not a model's folder: it has no {CARD}. Choose a model that was exported,"
            " or one of the folders under a study's 'models'."
        )
    return read_record(folder / CARD, ModelCard, FORMAT)


def checksums(folder: Path) -> dict[str, int]:
    """For the files of a model's folder, apart from its card."""
    with reading(folder):
        paths = (folder / name for name in MODEL_FILES if name != CARD)
        return {path.name: zlib.crc32(path.read_bytes()) for path in paths if path.is_file()}


def check_files(folder: Path, card: ModelCard) -> None:
    """Refuse a model whose weights are missing, or are not those that its card was stored with."""
    found = checksums(folder)
    if missing := sorted({WEIGHTS, *card.files} - set(found)):
        raise _unusable(folder, f"has no {missing[0]}", "missing-weights")
    if card.files and (other := [name for name in found if found[name] != card.files.get(name)]):
        cause = f"has a {other[0]} that is damaged, or belongs to another model than its {CARD}"
        raise _unusable(folder, cause, "wrong-weights")


def _unusable(folder: Path, cause: str, code: str) -> SkinsegError:
    return SkinsegError(
        f"The model {folder} {cause}. Wait until the folder has synced, or copy all of it again.",
        Remedy("Use another version", "restore", "VERSION", operation="model"),
        Remedy("Train a new model", "fresh", value=True, operation="train"),
        code=code,
        subject=folder,
    )


def read_layout(folder: Path) -> dict[str, Any]:
    """What a model's method decided while fitting, which is stored with its card."""
    with reading(folder / CARD):
        return dict(read_json(folder / CARD, FORMAT)["layout"])


def write_card(folder: Path, card: ModelCard, layout: Mapping[str, Any]) -> None:
    described = card.model_dump(mode="json") | {"layout": layout}
    (folder / CARD).write_text(json.dumps(described, indent=1), encoding="utf-8")

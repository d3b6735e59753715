"""What one method made of each case, fold by fold."""

import math
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.preparation import Preparation


class Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")


class LesionResult(Record):
    number: int
    dice: float
    lesion_type: str | None
    types: dict[str, float] = {}


class CaseResult(Record):
    """`scores` is by class and metric, and NaN for a class that the truth lacks.

    `confusion` counts pixels in the order of the study's classes, and `outline` holds the predicted
    lesion's contours as shares of the picture. `lesions` scores each on its own, if there are
    several. `tolerance_mm` is that of boundary F1, if the size of a pixel was known. Releases
    before 0.3 did not count `false_lesions`, or the `lesion_pixels`, which include invalid ones.

    A part of a lesion is in `scores` only if it was looked for in this case. `false_parts` were
    predicted though the truth has none.
    """

    case: str
    scores: dict[str, dict[str, float]]
    confusion: list[list[int]]
    lesion_pixels: int | None = None
    false_lesions: int | None = None
    tolerance_mm: float | None = None
    outline: list[list[tuple[float, float]]]
    lesion_type: str | None
    types: dict[str, float]
    lesions: list[LesionResult] = []
    false_parts: list[str] = []

    @model_validator(mode="after")
    def _score_only_true_classes(self) -> Self:
        # Here, so that it also holds for stored results that scored an absent class as perfect.
        for name, scores in self.scores.items():
            if not self.has(name):
                self.scores[name] = dict.fromkeys(scores, math.nan)
        return self

    def add_parts(self, parts: dict[str, dict[str, float]]) -> None:
        self.scores |= parts
        for name, scores in parts.items():
            if not self.has(name):
                self.scores[name] = dict.fromkeys(scores, math.nan)
                if not scores["dice"]:
                    self.false_parts.append(name)

    def has(self, name: str) -> bool:
        """Whether the truth has any pixel of that class."""
        return not math.isnan(self.scores.get(name, {}).get("sensitivity", math.nan))


class FoldResult(Record):
    """`bands` are those chosen in this fold, and `description` is the model's, for a paper."""

    cases: list[CaseResult]
    training_patients: int
    parameters: int
    steps: int
    training_seconds: float
    prediction_seconds: float
    bands: list[float] = []
    description: dict[str, str] = {}


class MethodResult(Record):
    """One method under one condition, over all folds.

    `share` is of the training patients, and `band_count` the number of bands that each fold
    chose. `changed` names the searchable settings that were not the defaults, and `tuned` those
    that were chosen on patients that score it, if that is known. `chosen_on` has, for each setting
    that was chosen in this study, the fingerprints of the cases that chose it.
    """

    method: str
    options: dict[str, Any] = {}
    preparation: Preparation = Preparation()
    colour_only: bool = False
    share: float = 1
    band_count: int | None = None
    changed: list[str] = []
    tuned: list[str] | None = None
    chosen_on: dict[str, list[str]] = {}
    folds: list[FoldResult] = []

    @property
    def title(self) -> str:
        if self.colour_only:
            return f"{self.method} (RGB only)"
        if self.band_count:
            return f"{self.method} ({pluralise(self.band_count, 'band')})"
        return f"{self.method} ({self.share:.0%} of the data)" if self.share < 1 else self.method

    @property
    def cases(self) -> dict[str, CaseResult]:
        return {result.case: result for fold in self.folds for result in fold.cases}

"""The stored outcome of an evaluation, case by case."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from napari_skinseg.errors import SkinsegError
from napari_skinseg.scoring.intervals import Estimate, mean_interval
from napari_skinseg.scoring.risk import is_melanoma
from napari_skinseg.storage import read_record, write_text
from napari_skinseg.study.folder import Study

FORMAT = 1


class _Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")


class CaseResult(_Record):
    """`scores` is by class and metric. `confusion` counts pixels in the order of the study's
    classes, `counts` is the lesion's probability histogram, and `outline` its contours as shares
    of the picture."""

    case: str
    scores: dict[str, dict[str, float]]
    confusion: list[list[int]]
    counts: list[list[int]]
    outline: list[list[tuple[float, float]]]
    doubt: float
    lesion_type: str | None
    types: dict[str, float]


class FoldResult(_Record):
    cases: list[CaseResult]
    training_patients: int
    parameters: int
    steps: int
    training_seconds: float
    prediction_seconds: float


class MethodResult(_Record):
    """One method under one condition, over all folds."""

    method: str
    options: dict[str, Any] = {}
    colour_only: bool = False
    share: float = 1
    folds: list[FoldResult] = []

    @property
    def title(self) -> str:
        return (
            self.method
            + " (RGB only)" * self.colour_only
            + f" ({self.share:.0%} of patients)" * (self.share < 1)
        )

    @property
    def cases(self) -> dict[str, CaseResult]:
        return {result.case: result for fold in self.folds for result in fold.cases}

    def values(
        self, cases: Sequence[str], name: str = "lesion", metric: str = "dice"
    ) -> list[float]:
        results = self.cases
        return [results[case].scores.get(name, {}).get(metric, math.nan) for case in cases]


class CaseFacts(_Record):
    patient: str
    diagnosis: str | None
    annotator: str
    version: int
    began_as_prediction: bool


class Evaluation(_Record):
    format: int = FORMAT
    created: str
    data_hash: str
    seed: int
    minutes: float | None
    steps: int | None
    synthetic: bool
    cross_validated: bool
    classes: list[str]
    software: dict[str, str]
    folds: list[list[str]]
    facts: dict[str, CaseFacts]
    rows: list[MethodResult]

    @property
    def full_rows(self) -> list[MethodResult]:
        """Without the learning curve's."""
        return [row for row in self.rows if row.share == 1]

    @property
    def methods(self) -> list[MethodResult]:
        return [row for row in self.full_rows if not row.colour_only]

    def began_as_prediction(self, began: bool = True) -> list[str]:
        """The cases whose masks did, or did not."""
        return [case for case, facts in self.facts.items() if facts.began_as_prediction == began]

    def patients(self, cases: Iterable[str]) -> int:
        return len({self.facts[case].patient for case in cases})

    def estimate(
        self,
        row: MethodResult,
        name: str = "lesion",
        metric: str = "dice",
        cases: Sequence[str] | None = None,
    ) -> Estimate:
        cases = list(self.facts) if cases is None else cases
        return mean_interval(
            row.values(cases, name, metric), [self.facts[case].patient for case in cases]
        )

    def gain(self, row: MethodResult, over: MethodResult) -> Estimate:
        """The paired difference in lesion Dice."""
        gaps = np.subtract(row.values(list(self.facts)), over.values(list(self.facts)))
        return mean_interval(gaps.tolist(), [facts.patient for facts in self.facts.values()])

    def melanomas(self, row: MethodResult) -> tuple[list[str], list[str]]:
        """The melanomas, and those that were called something else or in which no lesion was
        found."""
        results = row.cases
        known = [
            case
            for case, facts in self.facts.items()
            if is_melanoma(facts.diagnosis or "") and results[case].lesion_type
        ]
        return known, [case for case in known if not is_melanoma(results[case].lesion_type or "")]

    def message(self) -> str:
        patients = self.patients(self.facts)
        kind = ", synthetic data" * self.synthetic
        lines = [
            f"Lesion Dice (95 % interval) on {len(self.facts)} cases of {patients} patients{kind}:"
        ]
        lines += [f"{row.title}: {self.estimate(row)}" for row in self.rows]
        if apart := len(self.began_as_prediction()):
            lines.append(
                f"{apart} masks began as a prediction, which flatters these. The report counts them"
                " apart."
            )
        return "\n".join(lines)

    def summary(self) -> dict[str, Any]:
        """Means over cases, as `evaluate --json` prints them."""
        apart, rest = self.began_as_prediction(), self.began_as_prediction(False)
        summary: dict[str, Any] = {
            "folds": self.folds,
            "synthetic": self.synthetic,
            "began_as_prediction": apart,
        }
        summary["methods"] = {
            row.method: self._means(row, list(self.facts)) for row in self.methods
        }
        summary["rgb_only"] = {
            row.method: self._means(row, list(self.facts)) for row in self.rows if row.colour_only
        }
        if apart:
            summary["without_those"] = {row.method: self._means(row, rest) for row in self.methods}
        summary["missed_melanomas"] = {row.method: self.melanomas(row)[1] for row in self.methods}
        return summary

    def _means(self, row: MethodResult, cases: Sequence[str]) -> dict[str, dict[str, float | None]]:
        found: dict[str, dict[str, list[float]]] = {}
        results = row.cases
        for case in cases:
            for name, scores in results[case].scores.items():
                for metric, value in scores.items():
                    found.setdefault(name, {}).setdefault(metric, []).extend(
                        [value] * math.isfinite(value)
                    )
        return {
            name: {
                metric: sum(values) / len(values) if values else None
                for metric, values in metrics.items()
            }
            for name, metrics in found.items()
        }


def store_evaluation(study: Study, evaluation: Evaluation) -> None:
    write_text(study.inside("evaluations", "latest.json"), evaluation.model_dump_json())


def latest_evaluation(study: Study) -> Evaluation:
    path = study.inside("evaluations", "latest.json")
    if not path.exists():
        raise SkinsegError(
            f"{study.folder} has not been evaluated yet. Press Cross-validate, or run 'skinseg"
            " evaluate'."
        )
    return read_record(path, Evaluation, FORMAT)

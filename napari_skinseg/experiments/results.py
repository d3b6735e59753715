"""The stored outcome of an evaluation, case by case."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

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


class LesionResult(_Record):
    number: int
    dice: float
    lesion_type: str | None


class CaseResult(_Record):
    """`scores` is by class and metric. `confusion` counts pixels in the order of the study's
    classes, `counts` is the lesion's probability histogram, and `outline` its contours as shares
    of the picture. `lesions` scores each on its own, if there are several."""

    case: str
    scores: dict[str, dict[str, float]]
    confusion: list[list[int]]
    counts: list[list[int]]
    outline: list[list[tuple[float, float]]]
    doubt: float
    lesion_type: str | None
    types: dict[str, float]
    lesions: list[LesionResult] = []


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
    """`diagnoses` has one for each lesion of a case whose lesions were told apart."""

    name: str | None = None
    diagnoses: list[str | None] = []
    patient: str
    diagnosis: str | None
    annotator: str
    version: int
    began_as_prediction: bool


class ScoredLesion(NamedTuple):
    case: str
    number: int
    diagnosis: str | None
    dice: float
    lesion_type: str | None


class Evaluation(_Record):
    """`test` holds the test set's scores, from models that trained on all the other cases."""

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
    left_out: int = 0
    facts: dict[str, CaseFacts]
    rows: list[MethodResult]
    test: "Evaluation | None" = None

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

    def without(self, cases: Collection[str]) -> "Evaluation":
        """As if those had not been scored."""
        kept = self.model_copy(deep=True)
        kept.facts = {key: each for key, each in self.facts.items() if key not in cases}
        kept.folds = [[key for key in fold if key not in cases] for fold in self.folds]
        for fold in (fold for row in kept.rows for fold in row.folds):
            fold.cases = [result for result in fold.cases if result.case not in cases]
        test = self.test.without(cases) if self.test else None
        kept.test = test if test and test.facts else None
        return kept

    def lesions(self, row: MethodResult) -> Iterator[ScoredLesion]:
        results = row.cases
        for case, facts in self.facts.items():
            result, diagnoses = results[case], facts.diagnoses or [facts.diagnosis]
            whole = LesionResult(
                number=1, dice=result.scores["lesion"]["dice"], lesion_type=result.lesion_type
            )
            for each in result.lesions or [whole]:
                diagnosis = diagnoses[each.number - 1] if each.number <= len(diagnoses) else None
                yield ScoredLesion(case, each.number, diagnosis, each.dice, each.lesion_type)

    def melanomas(self, row: MethodResult) -> tuple[list[str], list[str]]:
        """The case of each melanoma, and of each that was called something else or not found."""
        known = [
            each
            for each in self.lesions(row)
            if is_melanoma(each.diagnosis or "") and each.lesion_type
        ]
        missed = [each.case for each in known if not is_melanoma(each.lesion_type or "")]
        return [each.case for each in known], missed

    def message(self) -> str:
        patients = self.patients(self.facts)
        kind = ", synthetic data" * self.synthetic
        lines = [
            f"Lesion Dice (95 % interval) on {len(self.facts)} cases of {patients} patients{kind}:"
        ]
        lines += [f"{row.title}: {self.estimate(row)}" for row in self.rows]
        if test := self.test:
            scope = f"test set of {len(test.facts)} cases"
            lines += [f"{row.title}, {scope}: {test.estimate(row)}" for row in test.rows]
        if self.left_out:
            lines.append(
                f"{self.left_out} approved cases are left out, as the model trained on images of"
                " their patients."
            )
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
            "folds": [self._names(fold) for fold in self.folds],
            "synthetic": self.synthetic,
            "began_as_prediction": self._names(apart),
        }
        summary["methods"] = {
            row.method: self._means(row, list(self.facts)) for row in self.methods
        }
        summary["rgb_only"] = {
            row.method: self._means(row, list(self.facts)) for row in self.rows if row.colour_only
        }
        if apart:
            summary["without_those"] = {row.method: self._means(row, rest) for row in self.methods}
        summary["missed_melanomas"] = {
            row.method: self._names(self.melanomas(row)[1]) for row in self.methods
        }
        if self.test:
            scored = self.test.summary()
            summary["test"] = {"cases": scored.pop("folds")[0]} | scored
        return summary

    def _names(self, cases: Iterable[str]) -> list[str]:
        return [self.facts[case].name or case for case in cases]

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

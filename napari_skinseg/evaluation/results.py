"""The stored outcome of an evaluation, case by case."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import Field

from napari_skinseg.evaluation.fold_results import LesionResult, MethodResult, Record
from napari_skinseg.formats.model_cards import SeenCases
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.prediction import NO_LESION
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.scoring.intervals import (
    FEWEST_FOR_INTERVAL,
    Estimate,
    Limits,
    mean_interval,
    mean_over_patients,
)
from napari_skinseg.scoring.metrics import limits_of
from napari_skinseg.scoring.risk import is_melanoma

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
NO_IDS = (
    "No case has a patient id, so cases were grouped only where they show the same picture or"
    " lesion. If one person is in several groups, the scores are too high."
)


class CaseFacts(Record):
    """What was known of a case when it was scored.

    `diagnoses` has one for each lesion, if the case's lesions were told apart. `patient` is the
    id of the patient's first case, and `has_id` says whether that rests on a patient id.
    """

    name: str | None = None
    diagnoses: list[str | None] = Field(default_factory=list)
    patient: str
    diagnosis: str | None
    annotator: str
    version: int
    began_as_prediction: bool
    pixel_mm: float | None = None
    has_id: bool = True
    size: tuple[int, int] | None = None


class ScoredLesion(NamedTuple):
    case: str
    number: int
    diagnosis: str | None
    dice: float
    lesion_type: str | None
    types: dict[str, float]


class Evaluation(Record):
    """The scores of each method on each case, as `evaluate` returns them.

    `table` gives them as a DataFrame, `summary` as means, and `message` in words. If the study has
    a test set, `test` is its evaluation, from models that trained on all the other cases.
    `number` is its place among the study's evaluations, and `baseline` is the starter's row on the
    same cases, where that is fair.
    """

    format: int = FORMAT
    number: int = 0
    created: str
    data_hash: str
    seed: int
    minutes: float | None
    steps: int | None
    synthetic: bool
    cross_validated: bool
    classes: list[str]
    parts: list[str] = Field(default_factory=list)
    software: dict[str, str]
    folds: list[list[str]]
    left_out: int = 0
    drafts: int = 0
    seen_by_starter: int = 0
    # Release 0.2 scored those cases, but with another network.
    without_starter: bool = False
    facts: dict[str, CaseFacts]
    rows: list[MethodResult]
    # What each fold's models learnt from. Releases before 0.3 did not record it.
    seen: list[SeenCases] = Field(default_factory=list)
    baseline: MethodResult | None = None
    baseline_seen: SeenCases = SeenCases()
    why_no_baseline: str = ""
    test: Evaluation | None = None

    @property
    def full_rows(self) -> list[MethodResult]:
        """The rows that are no part of a learning curve or a band curve."""
        return [row for row in self.rows if row.share == 1 and not row.band_count]

    @property
    def compared_rows(self) -> list[MethodResult]:
        """The full rows and the baseline."""
        return [*self.full_rows, *filter(None, [self.baseline])]

    @property
    def all_rows(self) -> list[MethodResult]:
        return [*self.rows, *filter(None, [self.baseline])]

    @property
    def unit(self) -> str:
        """What its independent samples can be called."""
        parts = filter(None, [self, self.test])
        has_ids = any(each.has_id for part in parts for each in part.facts.values())
        return "patient" if has_ids else "group"

    @property
    def methods(self) -> list[MethodResult]:
        return [row for row in self.full_rows if not row.colour_only]

    @property
    def colour_row(self) -> MethodResult | None:
        return next((row for row in self.rows if row.colour_only), None)

    def cases_with_class(self, name: str = "lesion") -> list[str]:
        """The cases whose truth has that class."""
        results = self.rows[0].cases
        return [case for case in self.facts if results[case].has(name)]

    @property
    def lesion_free(self) -> list[str]:
        return sorted(self.facts.keys() - self.cases_with_class())

    def began_as_prediction(self, began: bool = True) -> list[str]:
        """The cases whose masks began as a prediction, or with False the others."""
        return [case for case, facts in self.facts.items() if facts.began_as_prediction == began]

    def patients_of(self, cases: Iterable[str]) -> list[str]:
        return [self.facts[case].patient for case in cases]

    def patients(self, cases: Iterable[str]) -> int:
        return len(set(self.patients_of(cases)))

    def values(
        self, row: MethodResult, cases: Iterable[str], name: str = "lesion", metric: str = "dice"
    ) -> list[float]:
        """Each case's score. `hausdorff95_mm` is NaN where the size of a pixel is not known."""
        results = row.cases
        return [self.score(key, results[key].scores.get(name, {}), metric) for key in cases]

    def score(self, case: str, scores: dict[str, float], metric: str) -> float:
        """One of a case's stored `scores`, or the distance among them in mm."""
        if metric == "hausdorff95_mm":
            return scores.get("hausdorff95", math.nan) * (self.facts[case].pixel_mm or math.nan)
        return scores.get(metric, math.nan)

    def estimate(
        self,
        row: MethodResult,
        name: str = "lesion",
        metric: str = "dice",
        cases: Sequence[str] | None = None,
    ) -> Estimate:
        cases = list(self.facts) if cases is None else cases
        values = self.values(row, cases, name, metric)
        return mean_interval(values, self.patients_of(cases), self.limits(metric, cases))

    def limits(self, metric: str, cases: Iterable[str]) -> Limits | None:
        """A metric's range. A distance is at most the longest diagonal, if that is known."""
        if not metric.startswith("hausdorff95"):
            return limits_of(metric)
        diagonals = [
            self.score(key, {"hausdorff95": math.hypot(*size)}, metric)
            for key in cases
            if (size := self.facts[key].size)
        ]
        longest = max(filter(math.isfinite, diagonals), default=None)
        return (0, longest) if longest else None

    def predicted_lesion(self, row: MethodResult, cases: Iterable[str]) -> np.ndarray:
        """The share of each case's scored pixels that was called lesion."""
        results = row.cases
        lesion = self.classes.index("lesion")
        called = [np.sum(results[case].confusion, 0) for case in cases]
        return np.array([each[lesion] / max(1, int(each.sum())) for each in called])

    def false_lesions(self, row: MethodResult) -> list[str]:
        """The lesion-free cases in which any pixel was called lesion."""
        free = self.lesion_free
        return [free[at] for at in np.flatnonzero(self.predicted_lesion(row, free))]

    def false_lesion_counts(self, row: MethodResult) -> dict[str, int]:
        """By case, the predicted lesions that touch no true one. Cases with none are left out."""
        return {key: each.false_lesions for key, each in row.cases.items() if each.false_lesions}

    def without(self, cases: Collection[str]) -> Evaluation:
        """A copy in which those cases were not scored."""
        kept = self.model_copy(deep=True)
        kept.facts = {key: each for key, each in kept.facts.items() if key not in cases}
        kept.folds = [[key for key in fold if key not in cases] for fold in self.folds]
        for fold in (fold for row in kept.all_rows for fold in row.folds):
            fold.cases = [result for result in fold.cases if result.case not in cases]
        test = self.test.without(cases) if self.test else None
        kept.test = test if test and test.facts else None
        return kept

    def lesions(self, row: MethodResult) -> Iterator[ScoredLesion]:
        results = row.cases
        for case in self.cases_with_class():
            result = results[case]
            facts = self.facts[case]
            diagnoses = dict(enumerate(facts.diagnoses or [facts.diagnosis], 1))
            whole = LesionResult(
                number=1,
                dice=result.scores["lesion"]["dice"],
                lesion_type=result.lesion_type,
                types=result.types,
            )
            for each in result.lesions or [whole]:
                found = ScoredLesion(case, diagnosis=diagnoses.get(each.number), **dict(each))
                # A type that was given to some other spot is no answer about this lesion.
                is_missed = each.lesion_type and not each.dice
                yield found._replace(lesion_type=NO_LESION, types={}) if is_missed else found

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
        cases = self.cases_with_class()
        scope = pluralise(len(cases), "case")
        if self.unit == "patient":
            scope += f" of {pluralise(self.patients(cases), 'patient')}"
        if self.synthetic:
            scope += ", synthetic data"
        lines = [f"Lesion Dice (95 % interval) on {scope}:"]
        lines += [f"{row.title}: {self.estimate(row)}" for row in self.all_rows]
        if test := self.test:
            scope = f"test set of {pluralise(len(test.cases_with_class()), 'case')}"
            lines += [f"{row.title}, {scope}: {test.estimate(row)}" for row in test.all_rows]
        for part in filter(None, [self, self.test]):
            lines += part._part_lines("" if part is self else " of the test set")
        return "\n".join([*lines, *self._caveats()])

    def summary(self) -> dict[str, Any]:
        """Means over the patients whose cases have each class, as `evaluate --json` prints them."""
        predicted = self.began_as_prediction()
        summary: dict[str, Any] = {
            "folds": [self._names(fold) for fold in self.folds],
            "synthetic": self.synthetic,
            "began_as_prediction": self._names(predicted),
            "cases_with_class": {
                name: len(self.cases_with_class(name)) for name in self.classes + self.parts
            },
            "lesion_free": self._names(self.lesion_free),
            "methods": {row.method: self._means(row, self.facts) for row in self.methods},
            "rgb_only": {r.method: self._means(r, self.facts) for r in self.rows if r.colour_only},
            "false_lesions": {r.method: self._names(self.false_lesions(r)) for r in self.methods},
            "false_lesion_counts": {
                row.method: {self._names([key])[0]: count for key, count in counts.items()}
                for row in self.methods
                for counts in [self.false_lesion_counts(row)]
            },
            "baseline": self.baseline and self._means(self.baseline, self.facts),
            "without_patient_id": self._names(k for k, e in self.facts.items() if not e.has_id),
            "missed_melanomas": {r.method: self._names(self.melanomas(r)[1]) for r in self.methods},
            "tuned_on_these_patients": {row.method: row.tuned for row in self.methods if row.tuned},
        }
        if predicted:
            rest = self.began_as_prediction(False)
            summary["without_those"] = {row.method: self._means(row, rest) for row in self.methods}
        if self.test:
            scored = self.test.summary()
            summary["test"] = {"cases": scored.pop("folds")[0]} | scored
        return summary

    def table(self) -> pd.DataFrame:
        """One row for each method, case and class that its truth has, with a column a metric."""
        import pandas as pd

        return pd.DataFrame(
            {"method": row.title, "case": self._names([key])[0], "fold": number, "class": name}
            | {metric: self.score(key, scores, metric) for metric in [*scores, "hausdorff95_mm"]}
            for row in self.rows
            for number, fold in enumerate(row.folds, 1)
            for key, result in ((result.case, result) for result in fold.cases)
            for name, scores in result.scores.items()
            if result.has(name)
        )

    def _part_lines(self, where: str) -> Iterator[str]:
        for name in self.parts:
            if not (cases := self.cases_with_class(name)):
                yield f"No scored case{where} shows the part '{name}'."
                continue
            scope = pluralise(len(cases), "case") + where
            yield f"Dice of the part '{name}' on the {scope} with it:"
            for row in self.full_rows:
                results = row.cases.values()
                without = [each for each in results if name in each.scores and not each.has(name)]
                false = sum(name in each.false_parts for each in without)
                wrong = f", and found in {false} of {len(without)} without it" if without else ""
                yield f"{row.title}: {self.estimate(row, name, cases=cases)}{wrong}"

    def _caveats(self) -> Iterator[str]:
        if self.rows[0].preparation != Preparation():
            yield self.rows[0].preparation.sentence()
        if skipped := self.rows[0].preparation.skipped_filter():
            yield skipped
        yield from self._about_units()
        if all(each.false_lesions is not None for each in self.rows[0].cases.values()):
            found = (f"{r.title} {len(self.false_lesion_counts(r))}" for r in self.compared_rows)
            yield f"Cases with a false lesion, of {len(self.facts)}: {', '.join(found)}."
        if free := len(self.lesion_free):
            found = (f"{r.title} in {len(self.false_lesions(r))}" for r in self.compared_rows)
            yield f"False lesions in {pluralise(free, 'lesion-free case')}: {', '.join(found)}."
        for part in filter(None, [self, self.test]):
            scored = f"these same {self.unit}s" if part is self else "cases of the test set"
            for row in (row for row in part.methods if row.tuned):
                yield (
                    f"Settings of {row.method} ({', '.join(row.tuned or ())}) were chosen on"
                    f" {scored}, so that score is optimistic. Only a test set that took no part in"
                    " the choice gives a fair one."
                )
        if self.why_no_baseline:
            yield self.why_no_baseline
        if self.without_starter:
            yield (
                "The starter trained on some of these pictures, so the folds started from general"
                " weights instead."
            )
        if self.seen_by_starter:
            yield (
                f"Not scored: {pluralise(self.seen_by_starter, 'approved case')} of patients whose"
                " pictures the starter trained on."
            )
        if self.left_out:
            cases = "approved case is" if self.left_out == 1 else "approved cases are"
            yield (
                f"{self.left_out} {cases} left out, as the model trained on the same pictures or"
                " on the same patient ids."
            )
        if predicted := len(self.began_as_prediction()):
            yield (
                f"{predicted} masks began as a prediction, which flatters these. The report counts"
                " them apart."
            )

    def _about_units(self) -> Iterator[str]:
        nameless = sum(not each.has_id for each in self.facts.values())
        if self.unit != "patient":
            yield NO_IDS
        elif nameless:
            yield (
                f"{nameless} of {len(self.facts)} cases lack a patient id. If some of those share a"
                " patient, the scores are too high."
            )
        if self.patients(self.cases_with_class()) < FEWEST_FOR_INTERVAL:
            yield f"An interval needs at least {FEWEST_FOR_INTERVAL} {self.unit}s."

    def _names(self, cases: Iterable[str]) -> list[str]:
        return [self.facts[case].name or case for case in cases]

    def _means(self, row: MethodResult, cases: Collection[str]) -> dict[str, Any]:
        results = row.cases
        patients = self.patients_of(cases)
        scored = {name: each for case in cases for name, each in results[case].scores.items()}
        return {
            name: {
                metric: or_none(mean_over_patients(self.values(row, cases, name, metric), patients))
                for metric in [*metrics, "hausdorff95_mm"]
            }
            for name, metrics in scored.items()
        }


def or_none(value: float) -> float | None:
    """JSON has no NaN."""
    return None if math.isnan(value) else value

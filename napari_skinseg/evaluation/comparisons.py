"""Whether one method's lesion Dice is really higher than another's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_skinseg.evaluation.fold_results import MethodResult
from napari_skinseg.evaluation.results import Evaluation
from napari_skinseg.scoring.intervals import (
    DIFFERENCE,
    Estimate,
    holm,
    is_mostly_negative,
    mean_interval,
    paired_p,
)

MARGIN = 0.02
"""A difference in Dice that is smaller is not worth a claim."""


class Comparison(NamedTuple):
    """The gain in lesion Dice of `row` over `other`.

    `sign` is 1 if `row` is clearly better, -1 if it is clearly worse, and else 0.
    """

    row: MethodResult
    other: MethodResult
    gain: Estimate
    p: float
    sign: int

    @property
    def verdict(self) -> str:
        return {1: "better", -1: "worse", 0: "no clear difference"}[self.sign]

    @property
    def is_firm(self) -> bool:
        """Whether the interval, which allows for failures that were not seen, excludes zero."""
        return self.gain.low * self.gain.high > 0

    @property
    def qualified_verdict(self) -> str:
        return f"probably {self.verdict}" if self.sign and not self.is_firm else self.verdict


def compare(
    evaluation: Evaluation, pairs: Sequence[tuple[MethodResult, MethodResult]]
) -> list[Comparison]:
    """Compare each pair on the same cases, with P values corrected for the number of pairs."""
    cases = evaluation.cases_with_class()
    patients = evaluation.patients_of(cases)
    gaps = [
        np.subtract(evaluation.values(row, cases), evaluation.values(other, cases)).tolist()
        for row, other in pairs
    ]
    corrected = holm([paired_p(gap, patients) for gap in gaps])
    comparisons = []
    for (row, other), gap, p in zip(pairs, gaps, corrected, strict=True):
        gain = mean_interval(gap, patients, DIFFERENCE)
        clear = p < 0.05 and abs(gain.value) >= MARGIN
        sign = 0
        if clear and finds_lesions(evaluation, row if gain.value > 0 else other):
            sign = 1 if gain.value > 0 else -1
        comparisons.append(Comparison(row, other, gain, p, sign))
    return comparisons


def finds_lesions(evaluation: Evaluation, row: MethodResult) -> bool:
    """Whether a method clearly beats calling all skin lesion.

    Of two methods that are both blind to a lesion, the one that paints more has the higher Dice.
    """
    cases = evaluation.cases_with_class()
    results = row.cases
    lesion, skin = map(evaluation.classes.index, ("lesion", "skin"))
    sizes = [np.sum(results[case].confusion, 1) for case in cases]
    blind = [2 * size[lesion] / (2 * size[lesion] + size[skin]) for size in sizes]
    shortfalls = np.subtract(blind, evaluation.values(row, cases)) + MARGIN
    return is_mostly_negative(shortfalls.tolist(), evaluation.patients_of(cases))


def against_colour(evaluation: Evaluation) -> Comparison | None:
    """The first method against RGB. It is the study's main question, so it is tested alone."""
    colour = evaluation.colour_row
    return compare(evaluation, [(evaluation.rows[0], colour)])[0] if colour else None

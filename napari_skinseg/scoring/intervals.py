"""Means with 95 % intervals, bootstrapped over patients."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "–"
        spread = "" if math.isnan(self.low) else f" ({self.low:.3f} to {self.high:.3f})"
        return f"{self.value:.3f}{spread}"


def mean_interval(values: Sequence[float], patients: Sequence[str], seed: int = 0) -> Estimate:
    """The mean over cases, leaving out NaN. For a paired comparison, pass the differences."""
    finite = np.isfinite(values)
    numbers = np.asarray(values, float)[finite]
    if not len(numbers):
        return Estimate(math.nan, math.nan, math.nan)
    patient = np.unique(np.asarray(patients)[finite], return_inverse=True)[1]
    totals = np.bincount(patient, numbers)
    counts = np.bincount(patient)
    if len(counts) < 2:
        return Estimate(float(numbers.mean()), math.nan, math.nan)
    resamples = np.random.default_rng(seed).integers(len(counts), size=(RESAMPLES, len(counts)))
    low, high = np.percentile(
        totals[resamples].sum(1) / counts[resamples].sum(1), [2.5, 97.5]
    ).tolist()
    return Estimate(float(numbers.mean()), low, high)


def interval(
    statistic: Callable[[np.ndarray], float], patients: Sequence[str], seed: int = 0
) -> Estimate:
    """Bootstrap any `statistic` of an array of case indices. It may give NaN where undefined."""
    patient = np.unique(patients, return_inverse=True)[1]
    members = np.split(np.argsort(patient), np.cumsum(np.bincount(patient))[:-1])
    resamples = np.random.default_rng(seed).integers(
        len(members), size=(RESAMPLES // 4, len(members))
    )
    values = np.array(
        [statistic(np.concatenate([members[index] for index in row])) for row in resamples]
    )
    finite = values[np.isfinite(values)]
    enough = len(members) > 1 and len(finite)
    low, high = np.percentile(finite, [2.5, 97.5]).tolist() if enough else (math.nan, math.nan)
    return Estimate(statistic(np.arange(len(patient))), low, high)

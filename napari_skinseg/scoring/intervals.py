"""95 % intervals and tests in which the patient is the unit."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

RESAMPLES = 2000
Z_95 = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return self.text(3)

    def text(self, decimals: int) -> str:
        if math.isnan(self.value):
            return "–"
        value, low, high = (f"{number:z.{decimals}f}" for number in self)
        return value if math.isnan(self.low) else f"{value} ({low} to {high})"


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


def share_interval(hits: Sequence[bool], patients: Sequence[str]) -> Estimate:
    """A proportion with Wilson's interval, which unlike a bootstrap stays wide at 5 of 5.

    Items of one patient count for less, as far as they agree: the sample size is the effective one.
    """
    if not len(hits):
        return Estimate(math.nan, math.nan, math.nan)
    share = float(np.mean(hits))
    residuals = np.bincount(np.unique(patients, return_inverse=True)[1], np.subtract(hits, share))
    variance = float(residuals @ residuals) / len(hits) ** 2
    size = min(share * (1 - share) / variance, len(hits)) if variance > 1e-12 else len(residuals)
    shrinkage = Z_95**2 / size
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    margin = math.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4) / (1 + shrinkage)
    return Estimate(share, max(0.0, centre - margin), min(1.0, centre + margin))


def paired_p(differences: Sequence[float], patients: Sequence[str]) -> float:
    """The two-sided P value of a t test on each patient's mean difference."""
    from scipy.special import stdtr  # Slow to import.

    if len(set(patients)) < 2:
        return math.nan
    patient = np.unique(patients, return_inverse=True)[1]
    means = np.bincount(patient, differences) / np.bincount(patient)
    error = max(means.std(ddof=1) / math.sqrt(len(means)), 1e-12)
    return float(2 * stdtr(len(means) - 1, -abs(means.mean()) / error))


def holm(p_values: Sequence[float]) -> list[float]:
    """P values corrected for their number, by Holm's method."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)].tolist()


def p_text(p: float, level: float) -> str:
    """A P value with two or three decimals, or as many as show its side of the test's level."""
    decimals = 3 if p < 0.1 else 2
    while decimals < 17 and np.sign(round(p, decimals) - level) != np.sign(p - level):
        decimals += 1
    return f"{p:.{decimals}f}"

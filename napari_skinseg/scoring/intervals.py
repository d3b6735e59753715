"""95 % intervals and tests in which the patient is the unit."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

Limits = tuple[float, float]
"""The lowest and the highest value that a score can take."""

SHARE: Limits = (0, 1)
DIFFERENCE: Limits = (-1, 1)
FEWEST_FOR_INTERVAL = 5
"""With fewer patients, an interval that holds would span most of the scale."""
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


def patient_means(values: Sequence[float], patients: Sequence[str]) -> np.ndarray:
    """Each patient's mean, leaving out NaN, in ascending order."""
    finite = np.isfinite(values)
    patient = np.unique(np.asarray(patients)[finite], return_inverse=True)[1]
    return np.sort(np.bincount(patient, np.asarray(values, float)[finite]) / np.bincount(patient))


def mean_over_patients(values: Sequence[float], patients: Sequence[str]) -> float:
    """The mean in which every patient weighs the same."""
    means = patient_means(values, patients)
    return float(means.mean()) if len(means) else math.nan


def mean_interval(
    values: Sequence[float], patients: Sequence[str], limits: Limits | None = SHARE
) -> Estimate:
    """The mean over patients. For a paired comparison, pass the differences and `DIFFERENCE`.

    A small sample often lacks the rare failures, and resampling alone cannot know of them. So each
    end comes from a Bayesian bootstrap with one more patient, who lies at that end's limit
    (Learned-Miller and Thomas, arXiv:1905.06208). Without `limits` no interval can hold.
    """
    means = patient_means(values, patients)
    mean = mean_over_patients(values, patients)
    if len(means) < FEWEST_FOR_INTERVAL or limits is None:
        return Estimate(mean, math.nan, math.nan)
    weights = _weights(len(means) + 1)
    seen = weights[:, 1:] @ means
    low = np.percentile(seen + weights[:, 0] * limits[0], 2.5)
    high = np.percentile(seen + weights[:, 0] * limits[1], 97.5)
    return Estimate(mean, float(low), float(high))


def is_mostly_negative(values: Sequence[float], patients: Sequence[str]) -> bool:
    """Whether the mean is below zero however these patients are weighted, or nearly so."""
    means = patient_means(values, patients)
    return len(means) > 0 and bool(np.percentile(_weights(len(means)) @ means, 97.5) < 0)


def _weights(count: int) -> np.ndarray:
    return np.random.default_rng(0).dirichlet(np.ones(count), RESAMPLES)


def interval(
    statistic: Callable[[np.ndarray], float],
    patients: Sequence[str],
    limits: Limits = SHARE,
) -> Estimate:
    """Any `statistic` of an array of case indices, which may give NaN where it is undefined.

    The patients are resampled. As in `mean_interval`, each end then moves towards its limit by
    the weight of one more patient.
    """
    patient = np.unique(patients, return_inverse=True)[1]
    value = statistic(np.arange(len(patient)))
    members = np.split(np.argsort(patient), np.cumsum(np.bincount(patient))[:-1])
    if len(members) < FEWEST_FOR_INTERVAL or math.isnan(value):
        return Estimate(value, math.nan, math.nan)
    random = np.random.default_rng(0)
    resamples = random.integers(len(members), size=(RESAMPLES // 4, len(members)))
    values = np.array(
        [statistic(np.concatenate([members[index] for index in row])) for row in resamples]
    )
    unseen = random.beta(1, len(members), len(values))
    low = np.nanpercentile(values + unseen * (limits[0] - values), 2.5)
    high = np.nanpercentile(values + unseen * (limits[1] - values), 97.5)
    return Estimate(value, float(low), float(high))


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
    from scipy.stats import ttest_1samp  # Slow to import.

    means = patient_means(differences, patients)
    if len(means) < 2:
        return math.nan
    if np.ptp(means) < 1e-12:  # The statistic would divide by zero.
        return float(abs(means[0]) < 1e-12)
    return float(ttest_1samp(means, 0).pvalue)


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

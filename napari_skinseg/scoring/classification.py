"""How well lesions were given their diagnoses, with 95 % intervals.

The intervals are score intervals, since a bootstrap of a few lesions that are all right or all
wrong would have no width.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from sklearn.metrics import roc_auc_score

from napari_skinseg.scoring.intervals import Z_95, Estimate, share_interval


@dataclass(frozen=True)
class Calls:
    """Each lesion's diagnosis, what it was called, each type's probability, and its patient.

    A call that is no diagnosis, such as "unsure", counts as negative for every diagnosis.
    """

    diagnoses: Sequence[str]
    calls: Sequence[str]
    probabilities: Sequence[Mapping[str, float]]
    patients: Sequence[str]

    def scores(self, name: str) -> tuple[Estimate, Estimate, Estimate, Estimate]:
        """Sensitivity, specificity, balanced accuracy and AUC of one diagnosis against the rest."""
        true = np.array(self.diagnoses) == name
        patients = np.array(self.patients)
        right = (np.array(self.calls) == name) == true
        sensitivity = share_interval(right[true].tolist(), patients[true].tolist())
        specificity = share_interval(right[~true].tolist(), patients[~true].tolist())
        auc = _auc(true, [each.get(name, 0.0) for each in self.probabilities], patients)
        return sensitivity, specificity, _mean_of_independent([sensitivity, specificity]), auc

    def overall(self) -> tuple[Estimate, Estimate]:
        """The mean sensitivity and the mean AUC of the diagnoses."""
        scores = [self.scores(name) for name in sorted(set(self.diagnoses))]
        # The AUCs share their lesions, so their errors are taken to move together.
        auc = Estimate(*np.mean([each[3] for each in scores], 0).tolist())
        return _mean_of_independent([each[0] for each in scores]), auc


def _mean_of_independent(parts: Sequence[Estimate]) -> Estimate:
    """The mean. Each side of its interval adds the parts' distances to that side in quadrature."""
    values, lows, highs = np.transpose(parts)
    mean = float(values.mean())
    below, above = (float(np.linalg.norm(ends - values)) / len(parts) for ends in (lows, highs))
    return Estimate(mean, mean - below, mean + above)


def _auc(true: np.ndarray, probability: Sequence[float], patients: np.ndarray) -> Estimate:
    """The AUC, with a score interval from the symmetric form of Hanley and McNeil's variance.

    The sizes of the two groups are counted in patients.
    """
    if true.all() or not true.any():
        return Estimate(math.nan, math.nan, math.nan)
    value = float(roc_auc_score(true, probability))
    positives = len(set(patients[true]))
    negatives = len(set(patients[~true]))

    def excess(area: float) -> float:
        overlap = ((positives + negatives) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
        variance = area * (1 - area) * (1 + overlap) / (positives * negatives)
        return (area - value) ** 2 - Z_95**2 * variance

    inside = min(max(value, 1e-9), 1 - 1e-9)
    return Estimate(value, brentq(excess, 0, inside), brentq(excess, inside, 1))

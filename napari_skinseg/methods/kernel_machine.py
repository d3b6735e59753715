"""An RBF support vector machine: tuned by scikit-learn, stored as arrays, applied as matrix
products."""

import time
import warnings
from itertools import combinations

import numpy as np
from scipy.special import log_expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GroupKFold
from sklearn.svm import SVC

from napari_skinseg.imaging.progress import Progress, ProgressCallback
from napari_skinseg.methods.contract import Arrays, Budget
from napari_skinseg.methods.options import SvmOptions
from napari_skinseg.methods.search import minimise, parzen_search

_MOST_TUNED_ON = 3000
_MOST_ITERATIONS = 200_000


def fit_machine(
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    options: SvmOptions,
    budget: Budget,
    on_progress: ProgressCallback,
) -> tuple[Arrays, int]:
    """The machine's arrays, and the trials that tuning made. No group spans two folds."""
    centre, spread = features.mean(0), features.std(0)
    spread = (spread + 0.01 * spread.mean() + 1e-12) * np.sqrt(features.shape[1])
    scaled = (features - centre) / spread
    few = np.random.default_rng(budget.seed).permutation(len(scaled))[:_MOST_TUNED_ON]
    point, trials = _tune(scaled[few], labels[few], groups[few], options, budget, on_progress)
    penalty, gamma = _settings(point)
    machine = SVC(C=penalty, gamma=gamma, max_iter=10 * _MOST_ITERATIONS).fit(scaled, labels)
    ends = np.cumsum([0, *machine.n_support_])
    pairs = list(combinations(range(len(machine.classes_)), 2))
    votes = np.zeros((len(machine.support_), len(pairs)))
    for pair, (first, second) in enumerate(pairs):
        for own, row in ((first, second - 1), (second, first)):
            votes[ends[own] : ends[own + 1], pair] = machine.dual_coef_[
                row, ends[own] : ends[own + 1]
            ]
    sign = -1 if len(pairs) == 1 else 1  # scikit-learn turns the two-class case around.
    arrays = {
        "centre": centre,
        "spread": spread,
        "support": machine.support_vectors_,
        "votes": sign * votes,
        "intercept": sign * machine.intercept_,
        "gamma": [gamma],
    }
    floats = {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
    return floats | {"classes": machine.classes_.astype(np.int64)}, trials


def machine_probabilities(machine: Arrays, features: np.ndarray, classes: int) -> np.ndarray:
    """(sample, class), from the margins of each pair of classes. They rank well but are not
    calibrated."""
    scaled = ((features - machine["centre"]) / machine["spread"]).astype(np.float32)
    kernel = euclidean_distances(scaled, machine["support"], squared=True)
    margins = (
        np.exp(kernel * -machine["gamma"], out=kernel) @ machine["votes"] + machine["intercept"]
    )
    known = machine["classes"]
    scores = np.zeros((len(features), len(known)), np.float32)
    for pair, (first, second) in enumerate(combinations(range(len(known)), 2)):
        scores[:, first] += log_expit(3 * margins[:, pair])
        scores[:, second] += log_expit(-3 * margins[:, pair])
    probabilities = np.zeros((len(features), classes), np.float32)
    probabilities[:, known] = softmax(scores, 1)
    return probabilities


def _settings(point: np.ndarray) -> tuple[float, float]:
    return float(10 ** (4 * point[0] - 1)), float(10 ** (4 * point[1] - 2.5))


def _tune(
    scaled: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    options: SvmOptions,
    budget: Budget,
    on_progress: ProgressCallback,
) -> tuple[np.ndarray, int]:
    if len(set(groups)) < 2:
        groups = np.arange(len(groups))
    splitter = GroupKFold(
        min(options.folds, len(set(groups))), shuffle=True, random_state=budget.seed
    )
    folds = [
        pair for pair in splitter.split(scaled, labels, groups) if len(set(labels[pair[0]])) > 1
    ]
    distances = euclidean_distances(scaled, squared=True)
    began, trials = time.perf_counter(), 0

    def error(point: np.ndarray) -> float:
        penalty, gamma = _settings(point)
        kernel, wrong = np.exp(-gamma * distances, dtype=float), np.intp(0)
        for known, unknown in folds:
            machine = SVC(C=penalty, kernel="precomputed", max_iter=_MOST_ITERATIONS)
            machine.fit(kernel[np.ix_(known, known)], labels[known])
            wrong += np.count_nonzero(
                machine.predict(kernel[np.ix_(unknown, known)]) != labels[unknown]
            )
        return float(wrong / len(labels))

    def more(done: int) -> bool:
        nonlocal trials
        trials, elapsed = done, time.perf_counter() - began
        spent = min(1.0, max(done / options.trials, budget.spent(done, elapsed * (1 + 2 / done))))
        on_progress(Progress("Tuning the SVM", spent, elapsed * (1 - spent) / spent))
        return spent < 1

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        point, _ = minimise(
            error, parzen_search(2, 1, options.trials, budget.seed, np.array([0.5, 0.6])), more
        )
    return point, trials

"""An RBF support vector machine: tuned by scikit-learn, stored as arrays, applied as matrix
products."""

import time
import warnings
from itertools import combinations, pairwise

import numpy as np
from scipy.special import log_expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GroupKFold
from sklearn.svm import SVC

from napari_skinseg.imaging.progress import Progress, ProgressCallback
from napari_skinseg.methods.contract import Arrays, Budget
from napari_skinseg.methods.papers.options import SvmOptions
from napari_skinseg.methods.search import minimise, parzen_search

_MAX_TUNING_SAMPLES = 3000
_MAX_ITERATIONS = 200_000


def fit_svm(
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    options: SvmOptions,
    budget: Budget,
    on_progress: ProgressCallback,
) -> tuple[Arrays, int]:
    """Tune and fit an SVM. Returns its arrays and the number of tuning trials.

    No group spans two folds.
    """
    centre = features.mean(0)
    spread = features.std(0)
    spread = (spread + 0.01 * spread.mean() + 1e-12) * np.sqrt(features.shape[1])
    scaled = (features - centre) / spread
    subset = np.random.default_rng(budget.seed).permutation(len(scaled))[:_MAX_TUNING_SAMPLES]
    point, trials = _tune(
        scaled[subset], labels[subset], groups[subset], options, budget, on_progress
    )
    penalty, gamma = _hyperparameters(point)
    svm = SVC(C=penalty, gamma=gamma, max_iter=10 * _MAX_ITERATIONS).fit(scaled, labels)
    sign = -1 if len(svm.classes_) == 2 else 1  # scikit-learn turns the two-class case around.
    arrays = {
        "centre": centre,
        "spread": spread,
        "support": svm.support_vectors_,
        "votes": sign * _pair_coefficients(svm),
        "intercept": sign * svm.intercept_,
        "gamma": [gamma],
    }
    floats = {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
    return floats | {"classes": svm.classes_.astype(np.int64)}, trials


def svm_probabilities(svm: Arrays, features: np.ndarray, classes: int) -> np.ndarray:
    """(sample, class) probabilities, from the margins of each pair of classes.

    They rank well but are not calibrated.
    """
    scaled = ((features - svm["centre"]) / svm["spread"]).astype(np.float32)
    kernel = euclidean_distances(scaled, svm["support"], squared=True)
    margins = np.exp(kernel * -svm["gamma"], out=kernel) @ svm["votes"] + svm["intercept"]
    fitted_classes = svm["classes"]
    scores = np.zeros((len(features), len(fitted_classes)), np.float32)
    for pair, (first, second) in enumerate(combinations(range(len(fitted_classes)), 2)):
        scores[:, first] += log_expit(3 * margins[:, pair])
        scores[:, second] += log_expit(-3 * margins[:, pair])
    probabilities = np.zeros((len(features), classes), np.float32)
    probabilities[:, fitted_classes] = softmax(scores, 1)
    return probabilities


def _pair_coefficients(svm: SVC) -> np.ndarray:
    """The (support vector, pair of classes) matrix, which scikit-learn stores packed."""
    own_vectors = [slice(*span) for span in pairwise(np.cumsum([0, *svm.n_support_]))]
    pairs = list(combinations(range(len(svm.classes_)), 2))
    coefficients = np.zeros((len(svm.support_), len(pairs)))
    for pair, (first, second) in enumerate(pairs):
        coefficients[own_vectors[first], pair] = svm.dual_coef_[second - 1, own_vectors[first]]
        coefficients[own_vectors[second], pair] = svm.dual_coef_[first, own_vectors[second]]
    return coefficients


def _hyperparameters(point: np.ndarray) -> tuple[float, float]:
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
    start_time = time.perf_counter()
    trials = 0

    def error(point: np.ndarray) -> float:
        penalty, gamma = _hyperparameters(point)
        kernel = np.exp(-gamma * distances, dtype=float)
        wrong = np.intp(0)
        for train, test in folds:
            svm = SVC(C=penalty, kernel="precomputed", max_iter=_MAX_ITERATIONS)
            svm.fit(kernel[np.ix_(train, train)], labels[train])
            wrong += np.count_nonzero(svm.predict(kernel[np.ix_(test, train)]) != labels[test])
        return float(wrong / len(labels))

    def should_continue(done: int) -> bool:
        nonlocal trials
        trials = done
        elapsed = time.perf_counter() - start_time
        spent = min(1.0, max(done / options.trials, budget.spent(done, elapsed * (1 + 2 / done))))
        on_progress(Progress("Tuning the SVM", spent, elapsed * (1 - spent) / spent))
        return spent < 1

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        point, _ = minimise(
            error,
            parzen_search(2, 1, options.trials, budget.seed, np.array([0.5, 0.6])),
            should_continue,
        )
    return point, trials

"""Training and scoring a spectral classifier on a table of labelled spectra."""

import math
import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.formats.tables.spectra_tables import SpectraTable, read_spectra
from napari_skinseg.imaging.progress import ProgressCallback, ignore_progress
from napari_skinseg.methods.contract import Budget
from napari_skinseg.methods.fitting import seeded
from napari_skinseg.methods.papers.svm import Svm
from napari_skinseg.methods.registry import find_method
from napari_skinseg.scoring.intervals import interval
from napari_skinseg.scoring.metrics import limits_of, overlap
from napari_skinseg.scoring.risk import usual_spellings
from napari_skinseg.scoring.splitting import split_patients
from napari_skinseg.study.patients import linked
from napari_skinseg.training.examples import stated_budget
from napari_skinseg.training.specs import FitSpec

_SECONDS = 180


def classify_spectra(
    table: str | os.PathLike[str] | SpectraTable,
    method: str = "cnsvm",
    test_share: float = 0.3,
    watch: ProgressCallback = ignore_progress,
    **fit: Any,
) -> dict[str, Any]:
    """Train a classifier on a table of spectra, and score it on a held-out share of the table.

    Repeated rows count once, and each patient stays on one side. With two classes, the later name
    in the alphabet is the positive one.

    Parameters
    ----------
    table
        A CSV or Excel file with a label, perhaps a patient, and a column for each band.
    method
        "cnsvm" or "svm".
    test_share
        How much of the table to score on.
    watch
        A function that is given each `Progress`.
    **fit
        `minutes`, `steps`, `seed` and `options`, as in `TrainingSpec`.

    Returns
    -------
    dict
        The sizes of the table and its parts, and under "scores" each metric's value with the low
        and high end of its 95 % interval. `pandas.DataFrame(result["scores"])` tabulates those.

    Examples
    --------
    >>> import pandas as pd
    >>> spectra = np.random.default_rng(0).normal(size=(40, 3)) + np.tile([[0], [9]], (20, 1))
    >>> table = pd.DataFrame(spectra, columns=[500, 600, 700])
    >>> table.assign(label=["skin", "tumour"] * 20).to_csv("spectra.csv", index=False)
    >>> skinseg.classify_spectra("spectra.csv", "svm", steps=2)["scores"]["accuracy"]["value"]
    1.0
    """
    start_time = time.perf_counter()
    spec = FitSpec(**fit)
    spectra = table if isinstance(table, SpectraTable) else read_spectra(Path(table))
    spelling = usual_spellings(spectra.labels)
    names, labels = np.unique([spelling[each] for each in spectra.labels], return_inverse=True)
    values, labels, groups = _deduplicate(spectra, labels)
    test = _test_mask(labels, groups, test_share, spec.seed)
    classifier = _classifier(method, spec.options, names.tolist(), values.shape[1])
    budget = stated_budget(spec) or Budget(_SECONDS, seed=spec.seed)
    with seeded(budget):
        classifier.fit_spectra(values[~test], labels[~test], groups[~test], budget, watch)
    probabilities = classifier.predict_spectra(values[test])
    truth = labels[test]
    scores = {
        name: interval(measure, groups[test].tolist(), limits_of(name))._asdict()
        for name, measure in _metrics(truth, probabilities).items()
    }
    return {
        "method": classifier.spec.method,
        "classes": names.tolist(),
        "bands": values.shape[1],
        "patients": len(set(spectra.patients) - {""}),
        "unused_columns": list(spectra.unused),
        "rows": len(spectra.labels),
        "distinct": len(values),
        "trained_on": int((~test).sum()),
        "tested_on": len(truth),
        "scores": scores,
        "seconds": time.perf_counter() - start_time,
    }


def _deduplicate(
    spectra: SpectraTable, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, labels and groups without the repeats. A shared spectrum or patient joins a group."""
    tags = [
        [row.tobytes(), *filter(None, [patient])]
        for row, patient in zip(spectra.values, spectra.patients, strict=True)
    ]
    _, firsts = np.unique(np.column_stack([spectra.values, labels]), axis=0, return_index=True)
    kept = np.sort(firsts)
    return spectra.values[kept], labels[kept], np.array(linked(tags))[kept]


def _classifier(method: str, options: Mapping[str, Any], names: list[str], bands: int) -> Svm:
    chosen = find_method(method)
    card = ModelSpec(
        method=chosen.name,
        options=dict(options),
        classes=dict(enumerate(names)),
        wavelengths=None,
        bands=bands,
        scale="reflectance",
    )
    classifier = chosen.segmenter(card)
    if not isinstance(classifier, Svm):
        raise SkinsegError(f"{method} needs images. For a table of spectra, choose cnsvm or svm.")
    return classifier


def _test_mask(labels: np.ndarray, groups: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Choose whole groups for testing, until each class has about its share there."""
    if not 0 < share < 1:
        raise SkinsegError("The test share must lie between 0 and 1, such as 0.3.")
    test = split_patients(groups, share, seed, labels)
    if not test.any() or len(set(labels[~test])) < 2:
        raise SkinsegError(
            "The table cannot be split: it needs two classes, and several patients or distinct"
            " spectra of each."
        )
    return test


def _metrics(
    truth: np.ndarray, probabilities: np.ndarray
) -> dict[str, Callable[[np.ndarray], float]]:
    """Each metric as a function of the rows that are scored, so that it can be bootstrapped."""
    predicted = probabilities.argmax(1)

    def kappa(indices: np.ndarray) -> float:
        if len(np.union1d(truth[indices], predicted[indices])) < 2:
            return math.nan
        return float(cohen_kappa_score(truth[indices], predicted[indices]))

    def accuracy(indices: np.ndarray) -> float:
        return float(np.mean(truth[indices] == predicted[indices]))

    def binary(metric: str, indices: np.ndarray) -> float:
        return overlap(truth[indices] == 1, predicted[indices] == 1, len(indices))[metric]

    def auc(indices: np.ndarray) -> float:
        if not np.ptp(truth[indices]):
            return math.nan
        return float(roc_auc_score(truth[indices], probabilities[indices, 1]))

    metrics: dict[str, Callable[[np.ndarray], float]] = {"accuracy": accuracy, "kappa": kappa}
    if probabilities.shape[1] == 2:
        metrics["sensitivity"] = partial(binary, "sensitivity")
        metrics["specificity"] = partial(binary, "specificity")
        metrics["auc"] = auc
    return metrics

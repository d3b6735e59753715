"""`svm`, and what every classifier of single spectra shares."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel
from sklearn.metrics import pairwise_distances_argmin

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import BACKGROUND, NOT_LESION, SKIN
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.imaging.resizing import shares, within
from napari_skinseg.imaging.whitening import whitening
from napari_skinseg.methods.contract import (
    Arrays,
    Budget,
    Effort,
    Fit,
    Output,
    Segmenter,
    prefix,
    unprefix,
)
from napari_skinseg.methods.papers.kernel_machine import fit_svm, svm_probabilities
from napari_skinseg.methods.papers.options import SvmOptions
from napari_skinseg.methods.scans import Scan
from napari_skinseg.scoring.separation import separation

_WORKING_PIXELS = 40_000
_MIN_BANDS = 8


class SpectralLayout(BaseModel):
    """`window` is the first band that is used, and the one after the last."""

    window: tuple[int, int]


class Svm(Segmenter):
    """An RBF SVM on each pixel's spectrum.

    `fit_spectra` and `predict_spectra` take (spectrum, band) arrays, with classes numbered from 0.
    """

    options: SvmOptions
    layout: SpectralLayout
    whitening: Arrays
    svm: Arrays

    def fit_spectra(
        self,
        spectra: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        budget: Budget,
        on_progress: ProgressCallback,
    ) -> Effort:
        start_time = time.perf_counter()
        self.layout = SpectralLayout(window=_window(spectra, labels, self.options.window))
        self.whitening = _whitening(spectra[:, slice(*self.layout.window)])
        steps = self.fit_windowed(self._windowed(spectra), labels, groups, budget, on_progress)
        return Effort(steps, time.perf_counter() - start_time)

    def predict_spectra(self, spectra: np.ndarray) -> np.ndarray:
        """(spectrum, class) probabilities."""
        parts = np.array_split(self._windowed(spectra), 1 + len(spectra) // 1024)
        return np.concatenate([self.predict_windowed(part) for part in parts])

    def fit_windowed(
        self,
        spectra: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        budget: Budget,
        on_progress: ProgressCallback,
    ) -> int:
        """Returns the number of steps, which for an SVM are its tuning trials."""
        self.svm, trials = fit_svm(spectra, labels, groups, self.options, budget, on_progress)
        return trials

    @property
    def parameters(self) -> int:
        return sum(self.svm[name].size for name in ("support", "votes") if name in self.svm)

    def predict_windowed(self, spectra: np.ndarray) -> np.ndarray:
        return svm_probabilities(self.svm, spectra, len(self.spec.classes))

    def fit(self, fit: Fit) -> Effort:
        random = np.random.default_rng(fit.budget.seed)
        classes = list(self.spec.classes)
        values = [*classes, NOT_LESION]
        per_class = math.ceil(self.options.spectra / (len(fit.examples) * len(classes)))
        spectra = []
        labels = []
        groups = []
        for example in counting(fit.examples, "Reading cubes", fit.on_progress):
            scan, targets = fit.load(example, self.spec)
            if BACKGROUND not in classes:
                targets[targets == NOT_LESION] = SKIN
            bands = _working_bands(scan)
            coverage = shares(targets, values, bands.shape[1:])
            for value, share in zip(values, coverage, strict=True):
                pure = np.flatnonzero((share > 0) & (share == coverage.sum(0)))
                chosen = random.permutation(pure)[:per_class]
                spectra.append(bands.reshape(len(bands), -1)[:, chosen].T)
                labels += [value] * len(chosen)
                groups += [example.patient] * len(chosen)
        if len(set(labels)) < 2:
            raise SkinsegError("The labelled regions are too small to sample. Paint wider strokes.")
        samples = np.concatenate(spectra)
        decided = _skin_or_background(samples, np.array(labels))
        indices = np.array([classes.index(value) for value in decided])
        return self.fit_spectra(samples, indices, np.array(groups), fit.budget, fit.on_progress)

    def predict(self, scan: Scan) -> Output:
        bands = _working_bands(scan)
        probabilities = self.predict_spectra(bands.reshape(len(bands), -1).T)
        return Output(np.ascontiguousarray(probabilities.T).reshape(-1, *bands.shape[1:]))

    def arrays(self) -> Arrays:
        return prefix("whitening", self.whitening) | prefix("machine", self.svm)

    def restore(self, layout: Mapping[str, Any], arrays: Arrays) -> None:
        self.layout = SpectralLayout.model_validate(layout)
        self.whitening = unprefix("whitening", arrays)
        self.svm = unprefix("machine", arrays)

    def _windowed(self, spectra: np.ndarray) -> np.ndarray:
        kept = spectra[:, slice(*self.layout.window)].astype(np.float32)
        return (kept - self.whitening["centre"]) @ self.whitening["matrix"]


def _skin_or_background(spectra: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each spectrum that is only "not lesion" the label of the nearest skin or background."""
    undecided = labels == NOT_LESION
    known = np.isin(labels, (SKIN, BACKGROUND))
    if not (undecided.any() and known.any()):
        return np.where(undecided, SKIN, labels)
    nearest = pairwise_distances_argmin(spectra[undecided], spectra[known], metric="cosine")
    decided = labels.copy()
    decided[undecided] = labels[known][nearest]
    return decided


def _working_bands(scan: Scan) -> np.ndarray:
    return scan.bands(within(scan.cube.shape[1:], _WORKING_PIXELS))


def _window(spectra: np.ndarray, labels: np.ndarray, share: float) -> tuple[int, int]:
    """The range from the first band to the last in which some class is well separated."""
    separations = np.array(
        [separation(spectra[labels == label], spectra[labels != label]) for label in set(labels)]
    )
    informative = np.flatnonzero((separations >= share * separations.max(1, keepdims=True)).any(0))
    start = max(0, min(int(informative[0]), spectra.shape[1] - _MIN_BANDS))
    return start, min(spectra.shape[1], max(int(informative[-1]) + 1, start + _MIN_BANDS))


def _whitening(spectra: np.ndarray) -> Arrays:
    """Damps what all bands share, such as brightness, and leaves each band in its place."""
    centre = spectra.mean(0, dtype=float)
    spread = spectra.std(0, dtype=float)
    spread += 0.01 * spread.mean() + 1e-12
    standard = (spectra - centre) / spread
    matrix = whitening(standard.T @ standard / len(standard), floor=1) / spread[:, None]
    return {"centre": centre.astype(np.float32), "matrix": matrix.astype(np.float32)}

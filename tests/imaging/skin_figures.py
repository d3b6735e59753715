"""Figures by which the sample's skin model is judged."""

import numpy as np
from scipy.optimize import least_squares
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import napari_skinseg as skinseg
from napari_skinseg.imaging.digest import make_digest
from napari_skinseg.imaging.optics import skin_reflectance
from napari_skinseg.imaging.views import VIEWS, Choices
from napari_skinseg.scoring.metrics import lesion_dice
from napari_skinseg.study.sample import sample_cases
from tests.making import SHARED


def nist_spectra(lowest: float = 450, highest: float = 950) -> tuple[np.ndarray, np.ndarray]:
    """Wavelengths, and reflectance as (band, person)."""
    table = np.loadtxt(
        SHARED / "data" / "nist-skin" / "subject_averages.csv", delimiter=",", skiprows=1
    )
    table = table[(table[:, 0] >= lowest) & (table[:, 0] <= highest)]
    return table[:, 0], table[:, 1:]


def nist_errors(every: int = 1) -> list[float]:
    """The root mean square error of the best fit to each person's spectrum."""
    wavelengths, spectra = nist_spectra()

    def error(measured: np.ndarray) -> float:
        fit = least_squares(
            lambda at: skin_reflectance(wavelengths, *at) - measured,
            [0.3, 0.01, 0.7, 1],
            bounds=(0, [5, 0.2, 1, 3]),
            diff_step=1e-3,
            x_scale=[1, 0.01, 1, 1],
        )
        return float(np.sqrt(np.mean(fit.fun**2)))

    return [error(measured) for measured in spectra.T[::every]]


def linear_dice(cases: int, shape: tuple[int, int, int]) -> float:
    """Of logistic regression on single pixels, on unseen patients."""
    known, unseen = (list(sample_cases(cases, shape, seed)) for seed in (0, 1))
    step = 1 + shape[0] * shape[1] // 1500
    spectra = np.concatenate([each.reflectance.reshape(shape[2], -1).T[::step] for each in known])
    labels = np.concatenate([each.scene.labels.ravel()[::step] for each in known])
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(spectra, labels)
    found = (linear.predict(each.reflectance.reshape(shape[2], -1).T) for each in unseen)
    return float(
        np.mean(
            [
                lesion_dice(each.scene.labels.ravel(), labels)
                for each, labels in zip(unseen, found, strict=True)
            ]
        )
    )


def chromophore_correlations(
    cases: int, shape: tuple[int, int, int]
) -> dict[str, tuple[float, list[float]]]:
    """Each map's correlation with the truth over bare skin: all cubes together, and in each."""
    pairs: dict[str, list[np.ndarray]] = {"Melanin": [], "Haemoglobin": []}
    for sample in sample_cases(cases, shape, seed=7):
        scene = sample.scene
        digest = make_digest(skinseg.Cube.from_array(sample.reflectance, sample.wavelengths))
        bare = scene.backdrop + scene.hair + scene.ink + scene.glare < 0.02
        assert digest.valid_mask[bare].mean() > 0.99
        bare &= digest.valid_mask
        for name, truth in (("Melanin", scene.melanin), ("Haemoglobin", scene.blood)):
            pairs[name].append(np.array([VIEWS[name].render(digest, Choices())[bare], truth[bare]]))
    return {
        name: (np.corrcoef(np.hstack(found))[0, 1], [np.corrcoef(each)[0, 1] for each in found])
        for name, found in pairs.items()
    }

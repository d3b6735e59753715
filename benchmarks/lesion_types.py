"""Lesion types on real pictures, beside a logistic regression on frozen DINOv2 features.

python -m benchmarks.lesion_types pad-ufes isic-2017

The probabilities are kept under benchmarks/work/results. Delete them to measure again.
"""

import argparse
import csv
from collections.abc import Sequence
from functools import partial

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import napari_skinseg as skinseg
from benchmarks.data import WORK, remembered
from benchmarks.real_skin import Photograph, photographs
from napari_skinseg.imaging.classes import LESION, NAMES, NOT_LESION
from napari_skinseg.methods.contract import Budget, Example, Fit
from napari_skinseg.methods.fitting import fit_model
from napari_skinseg.methods.planning import model_spec
from napari_skinseg.methods.weights import TEXTURE_ENCODER, weights_file
from napari_skinseg.scoring.splitting import patient_folds

SIDE = 224
OUTLINE_STEPS = 60
PENALTIES = np.geomspace(1, 10_000, 9)
RESAMPLES = 2000


def patients_of(cases: Sequence[Photograph]) -> list[str]:
    """A picture with no patient id counts as its lesion, or else as a patient of its own."""
    with (cases[0].path.parents[1] / "cases.csv").open(encoding="utf-8") as table:
        rows = {row["image_id"]: row for row in csv.DictReader(table)}
    names = [case.path.stem for case in cases]
    return [rows[name]["patient"] or rows[name].get("lesion") or name for name in names]


def labels_of(case: Photograph) -> np.ndarray:
    return np.where(case.lesion(), LESION, NOT_LESION).astype(np.uint8)


def ours(training: Sequence[Photograph], tests: Sequence[Photograph]) -> list[list[float]]:
    """The probabilities for the model's own outlines. They are all zero if it finds no lesion."""
    examples = [
        Example(
            partial(skinseg.open_cube, case.path),
            partial(labels_of, case),
            patient,
            case.path.stem,
            case.diagnosis,
        )
        for case, patient in zip(training, patients_of(training), strict=True)
    ]
    fit = Fit(examples, Budget(steps=OUTLINE_STEPS))
    model = fit_model(model_spec("auto", {}, fit, NAMES), fit)
    return [list(model.predict(skinseg.open_cube(case.path)).types.values()) for case in tests]


@torch.inference_mode()
def whole_picture_features(cases: Sequence[Photograph]) -> np.ndarray:
    """The last block's class token, and the mean of its patch tokens."""
    source = {"file": str(weights_file(TEXTURE_ENCODER))}
    encoder = timm.create_model(TEXTURE_ENCODER, True, pretrained_cfg_overlay=source, img_size=SIDE)
    mean, deviation = (torch.tensor(encoder.pretrained_cfg[name]) for name in ("mean", "std"))
    folder = WORK / "dinov2"
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{case.path.stem}.npy" for case in cases]
    for case, path in zip(cases, paths, strict=True):
        if not path.exists():
            picture = Image.fromarray(case.picture()).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
            inputs = (torch.tensor(np.array(picture)) / 255 - mean) / deviation
            tokens = encoder.eval().forward_features(inputs.permute(2, 0, 1)[None])[0]
            np.save(path, torch.cat([tokens[0], tokens[1:].mean(0)]).numpy())
    return np.array([np.load(path) for path in paths])


def baseline(training: Sequence[Photograph], tests: Sequence[Photograph]) -> list[list[float]]:
    """The probabilities if all diagnoses were equally common."""
    diagnoses = [case.diagnosis for case in training]
    folds = patient_folds(patients_of(training), diagnoses, 5, 0)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000)),
        {"logisticregression__alpha": PENALTIES},
        scoring="roc_auc_ovr",
        cv=[(np.setdiff1d(np.arange(len(training)), fold), fold) for fold in folds],
    )
    search.fit(whole_picture_features(training), diagnoses)
    print(f"The baseline chose {search.best_params_}, at an AUC of {search.best_score_:.3f}.")
    return search.predict_proba(whole_picture_features(tests)).tolist()


def normalised(values: np.ndarray) -> np.ndarray:
    return values / np.maximum(values.sum(1, keepdims=True), 1e-12)


def balanced_accuracy(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """A lesion that is not found counts as wrong."""
    right = (probabilities.argmax(1) == truth) & probabilities.any(1)
    return np.mean(np.bincount(truth, right * weights) / np.bincount(truth, weights))


def figures(
    truth: np.ndarray, probabilities: np.ndarray, shares: np.ndarray, weights: np.ndarray
) -> list[float]:
    """From probabilities that reflect the diagnoses' `shares` of the training set."""
    aucs = [
        roc_auc_score(truth == at, column, sample_weight=weights)
        for at, column in enumerate(probabilities.T)
    ]
    return [
        balanced_accuracy(truth, probabilities / shares, weights),
        balanced_accuracy(truth, probabilities, weights),
        np.mean(aucs),
        *aucs,
    ]


def resampled_weights(patients: Sequence[str], truth: np.ndarray) -> list[np.ndarray]:
    """How often each picture is drawn, in resamples of the patients that hold every diagnosis."""
    names, patient = np.unique(patients, return_inverse=True)
    probabilities = np.full(len(names), 1 / len(names))
    draws = np.random.default_rng(0).multinomial(len(names), probabilities, RESAMPLES)[:, patient]
    return [weights for weights in draws if np.bincount(truth, weights).all()]


def compare(source: str) -> None:
    training = photographs(f"{source}/fit") + photographs(f"{source}/validation")
    tests = photographs(f"{source}/test")
    names, counts = np.unique([case.diagnosis for case in training], return_counts=True)
    shares = counts / counts.sum()
    truth = np.searchsorted(names, [case.diagnosis for case in tests])
    found = np.array(remembered(f"types-{source}", partial(ours, training, tests)))
    plain = remembered(f"types-{source}-baseline", partial(baseline, training, tests))
    both = found, normalised(plain * shares)

    def score(weights: np.ndarray) -> np.ndarray:
        return np.array([figures(truth, each, shares, weights) for each in both])

    gains = [np.subtract(*score(each)) for each in resampled_weights(patients_of(tests), truth)]
    rows = ["Balanced accuracy", "The same, of the likeliest type", "Mean AUC"]
    rows += [
        f"AUC, {name} ({count})" for name, count in zip(names, np.bincount(truth), strict=True)
    ]
    print(f"{source}: {len(training)} to train, {len(tests)} to test. Ours, then the baseline.")
    for row, (first, second), (low, high) in zip(
        rows, score(np.ones(len(tests))).T, np.percentile(gains, [2.5, 97.5], 0).T, strict=True
    ):
        difference = f"{first - second:+.3f} ({low:+.3f} to {high:+.3f})"
        print(f"| {row} | {first:.3f} | {second:.3f} | {difference} |")
    confidence = found.max(1)
    right = (found.argmax(1) == truth) & found.any(1)
    sure = confidence >= 0.7
    print(
        f"No lesion is found in {np.sum(confidence == 0)}. The likeliest type has a mean"
        f" probability of {confidence.mean():.2f} and is right in {right.mean():.2f}. It reaches"
        f" 0.7 in {sure.mean():.2f}, and {right[sure].mean():.2f} of those are right.",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", choices=["pad-ufes", "isic-2017"])
    for source in parser.parse_args().sources:
        compare(source)


if __name__ == "__main__":
    main()

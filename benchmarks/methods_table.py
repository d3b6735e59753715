"""Every method at two minutes of training, on ISIC and on synthetic cubes. A stopped run resumes.

    python -m benchmarks.methods_table [--one-core]

With --one-core, each fit has one thread and is timed by the processor time that it uses, so that
one copy of this command can run for each core.
"""

import os
import shutil
import sys
import time
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

import napari_skinseg as skinseg
from benchmarks.data import WORK, isic_study, keep_to_one_core, remembered, synthetic_study
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.methods.registry import METHODS
from napari_skinseg.methods.weights import weights_available
from napari_skinseg.scoring.metrics import class_scores, scorable
from napari_skinseg.study.folder import Study
from napari_skinseg.study.versions import model_folder
from napari_skinseg.training.examples import snapshot, study_examples

SCORES = ("jaccard", "dice", "boundary_f1")
SYNTHETIC = {"synthetic": (24, 1), "synthetic-test": (24, 3)}
SETS = {"ISIC": ("train", "test"), "Synthetic cubes": ("synthetic", "synthetic-test")}
HEADER = (
    "| Method | Jaccard | Dice | Boundary F1 | Parameters | Steps | Training (s) | Prediction (s) |"
)
ROW = (
    "| {jaccard:.3f} | {dice:.3f} | {boundary_f1:.3f} | {parameters:,} | {steps} |"
    " {training_seconds:.0f} | {prediction_seconds:.2f} |"
)


def study_called(name: str) -> Any:
    return synthetic_study(*SYNTHETIC[name]) if name in SYNTHETIC else isic_study(name)


def measure(study: Any, unseen: Any, **spec: Any) -> dict[str, float]:
    trained = skinseg.train(study, skinseg.TrainingSpec(all=True, fresh=True, **spec))
    model = skinseg.Model.load(model_folder(study, trained.version))
    tests, _ = study_examples(unseen, snapshot(unseen))
    start_time = time.perf_counter()
    found = [model.predict(each.open()) for each in tests.values()]
    prediction_seconds = (time.perf_counter() - start_time) / len(found)
    scores = [
        class_scores(*scorable(each.targets(), prediction.labels), LESION)
        for prediction, each in zip(found, tests.values(), strict=True)
    ]
    figures = {name: np.nanmean([each[name] for each in scores]) for name in SCORES} | {
        "parameters": model.card.parameters,
        "steps": model.card.steps,
        "training_seconds": model.card.seconds,
        "prediction_seconds": prediction_seconds,
    }
    return {name: np.asarray(value).item() for name, value in figures.items()}


def run(method: str, learn: str, test: str) -> dict[str, float]:
    """In a study of its own, as a study trains one model at a time."""
    source = study_called(learn)
    folder = WORK / f"table-{os.getpid()}"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(
        source.folder,
        folder,
        ignore=shutil.ignore_patterns("models", "jobs", "*.lock"),
        copy_function=os.link,
    )
    weights = METHODS[method].weights
    pretrained = weights is None or weights_available(weights)
    options = {
        "pretrained": pretrained,
        "lesion_types": METHODS[method].recipe.get("type_classes", False),
    }
    figures = measure(Study(folder), study_called(test), method=method, minutes=2, options=options)
    shutil.rmtree(folder)
    return figures | {"pretrained": pretrained}


def main() -> None:
    kind = "table"
    if "--one-core" in sys.argv:
        kind = "one-core-table"
        keep_to_one_core()
    print(HEADER)
    for method in METHODS:
        for title, pair in SETS.items():
            name = f"{kind}-{method}-{pair[0]}"
            with suppress(Timeout), FileLock(WORK / "results" / f"{name}.lock", timeout=0):
                figures = remembered(name, partial(run, method, *pair))
                print(title, method, ROW.format(**figures), flush=True)


if __name__ == "__main__":
    main()

"""Train on one set, and score on patients that training never saw.

python -m benchmarks.accuracy small test --minutes 1 --seeds 3
python -m benchmarks.accuracy fit validation --minutes 2 --set encoder=mobilenet
python -m benchmarks.accuracy synthetic synthetic-test --minutes 2
"""

import argparse
import time
from typing import Any

import numpy as np

import napari_skinseg as skinseg
from benchmarks.data import isic_study, keep_to_one_core, synthetic_study
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.scoring.metrics import class_scores, scorable
from napari_skinseg.study.versions import model_folder
from napari_skinseg.training.examples import snapshot, study_examples

SCORES = ("jaccard", "dice", "boundary_f1")
SYNTHETIC = {"synthetic": (24, 1), "synthetic-validation": (18, 2), "synthetic-test": (24, 3)}


def study_called(name: str) -> Any:
    return synthetic_study(*SYNTHETIC[name]) if name in SYNTHETIC else isic_study(name)


def measure(study: Any, unseen: Any, **spec: Any) -> dict[str, float]:
    start_time = time.perf_counter()
    trained = skinseg.train(study, skinseg.TrainingSpec(all=True, fresh=True, **spec))
    wall = time.perf_counter() - start_time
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
        "wall_seconds": wall,
    }
    return {name: np.asarray(value).item() for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learn")
    parser.add_argument("test")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--one-core", action="store_true")
    arguments = parser.parse_args()
    if arguments.one_core:
        keep_to_one_core()
    options = dict(pair.split("=") for pair in arguments.set)
    runs = []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        runs.append(
            measure(
                study_called(arguments.learn),
                study_called(arguments.test),
                method=arguments.method,
                minutes=arguments.minutes,
                steps=arguments.steps,
                seed=seed,
                options=options,
            )
        )
        print(
            arguments.learn,
            arguments.minutes,
            options,
            f"seed {seed}:",
            {name: round(value, 4) for name, value in runs[-1].items()},
            flush=True,
        )
    if len(runs) > 1:
        print(f"Mean Jaccard over the seeds: {np.mean([run['jaccard'] for run in runs]):.4f}")


if __name__ == "__main__":
    main()

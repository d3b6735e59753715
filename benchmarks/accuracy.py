"""Train on one set, and score on patients that training never saw.

python -m benchmarks.accuracy small test --minutes 1 --seeds 3
python -m benchmarks.accuracy fit validation --minutes 2 --set encoder=mobilenet
python -m benchmarks.accuracy synthetic synthetic-test --minutes 2
"""

import argparse
import time
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import napari_skinseg as skinseg
from benchmarks.data import isic_study, keep_to_one_core, synthetic_study
from napari_skinseg.experiments.case_scores import score_model
from napari_skinseg.experiments.examples import snapshot, study_examples
from napari_skinseg.imaging.progress import ignore_progress
from napari_skinseg.study.versions import model_folder

SYNTHETIC = {"synthetic": (24, 1), "synthetic-validation": (18, 2), "synthetic-test": (24, 3)}


def study_called(name: str) -> Any:
    return synthetic_study(*SYNTHETIC[name]) if name in SYNTHETIC else isic_study(name)


def measure(study: Any, unseen: Any, **spec: Any) -> dict[str, float]:
    start_time = time.perf_counter()
    trained = skinseg.train(study, skinseg.TrainingSpec(all=True, fresh=True, **spec))
    wall = time.perf_counter() - start_time
    model = skinseg.Model.load(model_folder(study, trained.version))
    tests = study_examples(unseen, snapshot(unseen))
    result = score_model(model, tests, unseen.classes, unseen.digest_folder, 0, ignore_progress)
    scores = {
        name: np.array([case.scores["lesion"][name] for case in result.cases])
        for name in ("jaccard", "dice", "boundary_f1")
    }
    figures = {name: float(values.mean()) for name, values in scores.items()}
    figures |= {"under_0.65": float(np.mean(scores["jaccard"] < 0.65)), "wall_seconds": wall}
    figures |= result.model_dump(exclude={"cases", "training_patients"})
    diagnoses = np.array([tests[case.case].diagnosis for case in result.cases])
    if "infrared-only" in diagnoses:
        figures["infrared_dice"] = float(scores["dice"][diagnoses == "infrared-only"].mean())
    if "melanoma" in model.types:
        melanoma = diagnoses == "melanoma"
        predicted = np.array([case.lesion_type == "melanoma" for case in result.cases])
        figures["melanoma_auc"] = float(
            roc_auc_score(melanoma, [case.types["melanoma"] for case in result.cases])
        )
        figures |= {
            "sensitivity": float(predicted[melanoma].mean()),
            "specificity": float(1 - predicted[~melanoma].mean()),
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learn")
    parser.add_argument("test")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--one-core", action="store_true")
    arguments = parser.parse_args()
    if arguments.one_core:
        keep_to_one_core()
    options = dict(pair.split("=") for pair in arguments.set)
    runs = []
    for seed in range(arguments.seeds):
        runs.append(
            measure(
                study_called(arguments.learn),
                study_called(arguments.test),
                method=arguments.method,
                minutes=arguments.minutes,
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

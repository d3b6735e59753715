"""What Retrain learns from one synthetic cube of each kind of lesion.

python -m benchmarks.retraining [SEEDS]
"""

import os
import shutil
import sys
from collections import defaultdict

import numpy as np

import napari_skinseg as skinseg
from benchmarks.data import WORK
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.synthetic import LESION_KINDS
from napari_skinseg.study.sample import DEFAULT_SHAPE, sample_cases
from napari_skinseg.study.versions import model_folder
from tests.simulated_user import dice

SCRATCH = WORK / f"retraining-{os.getpid()}"


def kinds(seeds: int = 5) -> None:
    """One approved cube of each kind, scored on 30 cubes of other patients."""
    for seed in range(seeds):
        study = skinseg.make_sample(SCRATCH / f"kinds-{seed}", len(LESION_KINDS), seed=200 + seed)
        model = skinseg.Model.load(model_folder(study, skinseg.train(study).version))
        scores = defaultdict(list)
        for case in sample_cases(30, DEFAULT_SHAPE, 300 + seed):
            found = model.predict(skinseg.Cube.from_array(case.reflectance, case.wavelengths))
            scores[case.kind].append(dice(found.labels == LESION, case.scene.labels == LESION))
        print(seed, {kind: f"{np.mean(each):.3f}" for kind, each in scores.items()}, flush=True)


if __name__ == "__main__":
    SCRATCH.mkdir(parents=True, exist_ok=True)
    try:
        kinds(*map(int, sys.argv[1:]))
    finally:
        shutil.rmtree(SCRATCH)

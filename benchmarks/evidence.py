"""Whether the queue puts bad predictions first, over out-of-fold predictions for the ISIC training
images.

    python -m benchmarks.evidence

It also writes the example report, to benchmarks/work/isic-report.
"""

import numpy as np

import napari_skinseg as skinseg
from benchmarks.data import WORK, isic_study

if __name__ == "__main__":
    study = isic_study("train")
    evaluation = skinseg.evaluate(study, skinseg.EvaluationSpec(minutes=1, folds=4))
    cases = sorted(evaluation.rows[0].cases.values(), key=lambda case: -case.doubt)
    bad = np.array([case.scores["lesion"]["jaccard"] < 0.65 for case in cases])
    print(
        f"The most doubtful fifth holds {bad[: len(bad) // 5].sum()} of the {bad.sum()} cases under"
        " Jaccard 0.65"
    )
    print(evaluation.message(), skinseg.report(study, WORK / "isic-report"), sep="\n")

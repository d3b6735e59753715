"""Whether doubt finds the bad outlines, beside the doubt of release 0.2. It draws doubt.png.

python -m benchmarks.doubt [--validation]

Try a new kind of doubt on the validation parts, and score the test parts only at the end.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.stats import mannwhitneyu

import napari_skinseg as skinseg
from benchmarks.data import WORK, remembered
from benchmarks.real_skin import photographs
from napari_skinseg.assist import starter
from napari_skinseg.formats.figures import paper_style
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.reporting.plot import panels
from napari_skinseg.scoring.doubt import doubt
from napari_skinseg.training.starter_model import StarterModel
from tests.simulated_user import jaccard

BAD_JACCARD = 0.5
TRAINING_CASES = 40
TRAINING_STEPS = 100
RUNS = {
    "Phone photographs, starter": ("pad-ufes", False),
    "Phone photographs, retrained": ("pad-ufes", True),
    "Dermoscopy, starter": ("isic-2017", False),
    "Foot ulcers, starter": ("foot-ulcers", False),
    "Foot ulcers, retrained": ("foot-ulcers", True),
}
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "doubt.png"


def earlier_doubt(lesion_probability: np.ndarray) -> float:
    """One minus the Jaccard index between a strict and a lenient outline."""
    strict, lenient = (np.count_nonzero(lesion_probability > level) for level in (0.9, 0.1))
    return 1 - strict / max(1, lenient)


def retrained(source: str) -> Any:
    study = WORK / f"doubt-{source}"
    if not (study / "models" / "v1").exists():
        cases = photographs(f"{source}/fit")
        cases = [cases[at] for at in np.random.default_rng(0).permutation(len(cases))]
        masks = WORK / f"doubt-{source}-masks"
        masks.mkdir(parents=True, exist_ok=True)
        for case in cases[:TRAINING_CASES]:
            Image.fromarray(case.lesion()).save(masks / f"{case.path.stem}.png")
        skinseg.add(study, [case.path for case in cases[:TRAINING_CASES]], masks)
        skinseg.train(study, skinseg.TrainingSpec(steps=TRAINING_STEPS, seed=0))
    return skinseg.Model.load(study / "models" / "v1")


def measure(source: str, part: str, is_retrained: bool) -> list[list[float]]:
    """Each picture's Jaccard index, doubt and earlier doubt."""
    model = retrained(source) if is_retrained else StarterModel(starter.card())
    rows = []
    for case in photographs(f"{source}/{part}"):
        found = model.predict(skinseg.open_cube(case.path))
        score = float(jaccard(found.labels == LESION, case.lesion()))
        probability = found.lesion_probability
        rows.append([score, doubt(probability), earlier_doubt(probability)])
    return rows


def report(title: str, rows: list[list[float]], axes: Any) -> None:
    scores, now, earlier = np.transpose(rows)
    is_bad = scores < BAD_JACCARD
    bad = is_bad.sum()
    fifth = round(len(rows) / 5)
    print(f"{title}: {bad} of {len(rows)} are bad, and a fifth can hold {min(bad, fifth)}")
    reviewed = np.linspace(0, 100, len(rows) + 1)
    axes.plot(
        [0, 100 * is_bad.mean(), 100], [0, 100, 100], ":", color="grey", label="Best possible"
    )
    for name, doubts in (("Doubt", now), ("Doubt in 0.2", earlier)):
        found = np.cumsum([0, *is_bad[np.argsort(-doubts, kind="stable")]])
        area = mannwhitneyu(doubts[is_bad], doubts[~is_bad]).statistic / (bad * (len(rows) - bad))
        print(
            f"  {name}: {found[fifth]} in the first fifth, {found[len(rows) // 2]} in the first"
            f" half, AUC {area:.2f}; median doubt {np.median(doubts):.2f}",
            flush=True,
        )
        axes.plot(reviewed, 100 * found / bad, label=name)
    axes.plot([0, 100], [0, 100], "--", color="grey", linewidth=0.6, label="By chance")
    axes.axvline(20, color="lightgrey", zorder=0)
    axes.set(title=title, xlabel="Cases reviewed (%)", ylabel="Bad outlines found (%)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    part = "validation" if parser.parse_args().validation else "test"
    with paper_style():
        figure, all_axes = panels(len(RUNS))
        for (title, (source, is_retrained)), axes in zip(RUNS.items(), all_axes, strict=True):
            work = partial(measure, source, part, is_retrained)
            report(title, remembered(f"doubt, {title}, {part}", work), axes)
        all_axes[0].legend()
        if part == "test":
            figure.savefig(FIGURE, dpi=110)


if __name__ == "__main__":
    main()

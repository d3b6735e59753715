"""How Retrain learns from real pictures: with more cases, more time, slips, and corrections.

python -m benchmarks.learning [cases] [time] [unet] [phone] [rough] [lifted] [slips]
    [rounds] [pines] [plot]

Each result is kept under the benchmarks' folder, so a run that was stopped carries on. A seed
chooses the cases as well as the fit. With `--validation`, no test picture is used.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import napari_skinseg as skinseg
from benchmarks.data import SHARED, WORK, keep_to_one_core, remembered
from benchmarks.lifting import lifted
from benchmarks.real_skin import Photograph, photographs
from benchmarks.starter import MAX_CLICKS, as_cube
from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.formats.figures import paper_style
from napari_skinseg.imaging.classes import LESION, NAMES, SKIN
from napari_skinseg.methods.auto.recipe import AutoOptions
from napari_skinseg.methods.contract import Fit
from napari_skinseg.methods.fitting import fit_model, load_libraries
from napari_skinseg.methods.planning import model_spec
from napari_skinseg.reporting.plot import panels
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.training.examples import budget_for
from tests.methods.training import examples_of
from tests.simulated_user import clicking, dice, jaccard

ULCERS, PHONE = "foot-ulcers", "pad-ufes"
COUNTS = (5, 10, 20, 40, 160)
SECONDS = (15, 60, 300)
CLICKED_TO = 0.8
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "learning.png"

Result = dict[str, Any]


class Sets:
    """The pictures to learn from and to score on."""

    def __init__(self, is_tuning: bool) -> None:
        self.scored = "validation" if is_tuning else "test"
        self._learnt = ["fit"] if is_tuning else ["fit", "validation"]

    def training(self, source: str, count: int, seed: int) -> list[Photograph]:
        cases = [case for part in self._learnt for case in photographs(f"{source}/{part}")]
        return [cases[at] for at in np.random.default_rng(seed).permutation(len(cases))[:count]]

    def tests(self, source: str) -> list[Photograph]:
        return photographs(f"{source}/{self.scored}")


def retrained(
    sets: Sets, source: str, count: int, seconds: float | None, seed: int, steps: int | None = None
) -> Result:
    """One Retrain of a new study, which holds patients out as it always does."""
    cases = sets.training(source, count, seed)
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        masks = Path(folder, "masks")
        masks.mkdir()
        for case in cases:
            Image.fromarray(case.lesion()).save(masks / f"{case.path.stem}.png")
        skinseg.add(study := Path(folder, "study"), [case.path for case in cases], masks)
        began = time.perf_counter()
        minutes = seconds and seconds / 60
        skinseg.train(study, skinseg.TrainingSpec(minutes=minutes, steps=steps, seed=seed))
        wall = time.perf_counter() - began
        model = skinseg.Model.load(study / "models" / "v1")
    tests = ((as_cube(case.picture()), case.lesion()) for case in sets.tests(source))
    return {"jaccard": _jaccard(model, tests), "seconds": wall, "steps": model.card.steps}


def unet(sets: Sets, seed: int) -> Result:
    from benchmarks.plain_unet import unet_scores

    cases = sets.training(ULCERS, 40, seed)
    return {"jaccard": list(unet_scores(cases, sets.tests(ULCERS), SECONDS, seed))}


def lifted_forms(sets: Sets, seed: int) -> Result:
    """32 phone photographs in three forms, scored on every third test picture in that form."""
    forms = {
        "photographs": lambda case, _: as_cube(case.picture()),
        "lifted": lambda case, at: lifted(case.picture(), at),
        "planted": lambda case, at: lifted(case.picture(), at, case.lesion()),
    }
    result = {}
    for name, form in forms.items():
        cases = sets.training(PHONE, 32, seed)
        model = _fitted(
            [(form(case, at), _labels(case.lesion())) for at, case in enumerate(cases)], seed
        )
        tests = enumerate(sets.tests(PHONE)[seed % 3 :: 3], len(cases))
        result[name] = _jaccard(model, ((form(case, at), case.lesion()) for at, case in tests))
    return result


def slips(sets: Sets, seed: int) -> Result:
    """20 ulcers, as they are and with a slip in three masks: specks, a hole, another's mask."""
    cases = sets.training(ULCERS, 21, seed)
    masks = [case.lesion().copy() for case in cases]
    tests = [(as_cube(case.picture()), case.lesion()) for case in sets.tests(ULCERS)]
    cubes = [as_cube(case.picture()) for case in cases[:20]]
    clean = _jaccard(_fitted(zip(cubes, map(_labels, masks), strict=False), seed), tests)
    masks[0][40:46, 40:46] = masks[0][400:405, 90:96] = True
    row, column = np.argwhere(masks[1]).mean(0).astype(int)
    masks[1][row - 4 : row + 4, column - 4 : column + 4] = False
    masks[2] = masks[20]
    spoilt = _jaccard(_fitted(zip(cubes, map(_labels, masks), strict=False), seed), tests)
    return {"clean": clean, "spoilt": spoilt}


def rounds(sets: Sets, source: str, seed: int) -> Result:
    """Ten rounds of ten cases. Each is clicked to a Jaccard index of 0.8 and approved as it then
    is, and Retrain follows each round. The starter is also tried on every round, as a control."""
    cases = sets.training(source, 100, seed)
    result: Result = {"clicks": [], "starter": []}
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        for first in range(0, len(cases), 10):
            skinseg.add(folder, [case.path for case in cases[first : first + 10]])
            study = skinseg.Study(folder)
            model = skinseg.load_adaptation(study)
            counts = []
            for case in cases[first : first + 10]:
                cube = as_cube(case.picture())
                clicks, lesion = _clicked(skinseg.Assistant(cube, adaptation=model), case.lesion())
                counts.append([clicks, _clicked(skinseg.Assistant(cube), case.lesion())[0]])
                mask = Annotation.of(_labels(lesion), Origin("assistant", lesion_only=True))
                lead = study.manifest.lead_annotator
                save_annotation(study, case.path.stem, lead, replace(mask, approved=True))
            for name, mean in zip(result, np.mean(counts, 0), strict=True):
                result[name].append(mean)
            if first + 10 < len(cases):
                skinseg.train(study, skinseg.TrainingSpec(seed=seed))
    return result


def pines(seed: int) -> Result:
    """Soybean against the other crops in Indian Pines, from a tenth of the labelled pixels."""
    with np.load(SHARED / "data" / "indian-pines" / "indian_pines.npz") as stored:
        crops, order = stored["labels"], np.argsort(stored["wavelengths_nm"])
        bands = stored["cube"].transpose(2, 0, 1)[order].astype(np.float32)
        cube = skinseg.Cube.from_array(bands, stored["wavelengths_nm"][order], scale="counts")
    soybean = np.isin(crops, (10, 11, 12))
    given = (np.random.default_rng(seed).random(crops.shape) < 0.1) & (crops > 0)
    found = _fitted([(cube, _labels(soybean) * given)], seed).predict(cube).labels == LESION
    scored = (crops > 0) & ~given
    return {"dice": dice(found[scored], soybean[scored])}


def _labels(lesion: np.ndarray) -> np.ndarray:
    return np.where(lesion, LESION, SKIN).astype(np.uint8)


def _fitted(cases: Iterable[tuple[Any, np.ndarray]], seed: int) -> skinseg.Model:
    """The fit of a plain Retrain, on all of these cubes and labels."""
    examples = [
        replace(each, cube_key=each.patient, mask_key="mask") for each in examples_of(cases)
    ]
    budget = budget_for(skinseg.TrainingSpec(seed=seed), AutoOptions(), len(examples))
    with tempfile.TemporaryDirectory(dir=WORK) as cache:
        fit = Fit(examples, budget, cache=Path(cache))
        return fit_model(model_spec("auto", {}, fit, NAMES), fit)


def _jaccard(model: skinseg.Model, tests: Iterable[tuple[Any, np.ndarray]]) -> float:
    scores = [jaccard(model.predict(cube).labels == LESION, lesion) for cube, lesion in tests]
    return float(np.mean(scores))


def _clicked(assistant: skinseg.Assistant, truth: np.ndarray) -> tuple[int, np.ndarray]:
    start = assistant.outline()
    outlines = chain([start == LESION], clicking(assistant, truth, MAX_CLICKS, start))
    for clicks, lesion in enumerate(outlines):
        if jaccard(lesion, truth) >= CLICKED_TO:
            return clicks, lesion
    return MAX_CLICKS, lesion


def runs(sets: Sets) -> dict[str, dict[str, Callable[[int], Result]]]:
    """By part and by title, what to measure for a seed."""
    ulcers = partial(retrained, sets, ULCERS)
    return {
        "cases": {f"ulcers-{count}": partial(ulcers, count, None) for count in COUNTS},
        "time": {f"ulcers-40-{each}s": partial(ulcers, 40, each) for each in SECONDS},
        "unet": {"unet": partial(unet, sets)},
        "phone": {f"phone-{n}": partial(retrained, sets, PHONE, n, None) for n in (40, 654)},
        "rough": {"phone-40-1500-steps": partial(retrained, sets, PHONE, 40, None, steps=1500)},
        "lifted": {"lifted": partial(lifted_forms, sets)},
        "slips": {"slips": partial(slips, sets)},
        "rounds": {f"rounds-{each}": partial(rounds, sets, each) for each in (ULCERS, PHONE)},
        "pines": {"pines": pines},
    }


def plot(sets: Sets) -> None:
    """Draw the results that have been kept: a dot for each seed, and a line through the means."""

    def kept(title: str, figure: str) -> list[Any]:
        paths = sorted((WORK / "results").glob(f"{sets.scored}-{title}-seed-*.json"))
        return [json.loads(path.read_bytes())[figure] for path in paths]

    def curve(axes: Any, places: Sequence[float], scores: Sequence[Any], label: str) -> None:
        measured = {place: each for place, each in zip(places, scores, strict=True) if len(each)}
        (line,) = axes.plot(list(measured), list(map(np.mean, measured.values())), label=label)
        for place, each in measured.items():
            axes.plot([place] * len(each), each, ".", color=line.get_color())

    parts = runs(sets)
    with paper_style():
        figure, (by_cases, by_time) = panels(2)
        curve(by_cases, COUNTS, [kept(each, "jaccard") for each in parts["cases"]], "Retrain")
        curve(by_time, SECONDS, [kept(each, "jaccard") for each in parts["time"]], "Retrain")
        curve(by_time, SECONDS, np.transpose(kept("unet", "jaccard")), "A plain U-Net")
        for axes, ticks, label in (
            (by_cases, COUNTS, "Cases in the study"),
            (by_time, SECONDS, "Seconds of training, with 40 cases"),
        ):
            axes.set(xscale="log", xlabel=label, ylabel="Jaccard index", ylim=(0, 0.8))
            axes.set_xticks(ticks, list(map(str, ticks)))
            axes.minorticks_off()
        by_time.legend()
        figure.savefig(FIGURE, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", help="A part, or one title that it prints")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--one-core", action="store_true", help="Count processor time")
    arguments = parser.parse_args()
    if arguments.one_core:
        keep_to_one_core()
    sets = Sets(arguments.validation)
    parts = runs(sets)
    titles = {title: run for part in parts.values() for title, run in part.items()}
    WORK.mkdir(exist_ok=True)
    load_libraries()  # As the window does, before Retrain is pressed.
    for name in arguments.parts:
        if name == "plot":
            plot(sets)
            continue
        for title in parts.get(name, [name]):
            for seed in range(arguments.seeds):
                key = f"{sets.scored}-{title}-seed-{seed}"
                result = remembered(key, partial(titles[title], seed))
                print(
                    key, {each: np.round(result[each], 3).tolist() for each in result}, flush=True
                )


if __name__ == "__main__":
    main()

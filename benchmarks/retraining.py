"""What Retrain learns from little, how it bears a busy computer, and whether its verdicts hold.

python -m benchmarks.retraining kinds|small|busy|verdicts
"""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

import napari_skinseg as skinseg
from benchmarks.data import WORK, isic_cases, isic_images, isic_study
from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.imaging.classes import BACKGROUND, LESION, NAMES, SKIN
from napari_skinseg.imaging.synthetic import LESION_KINDS, Patient, draw_scene
from napari_skinseg.methods.auto.recipe import AutoOptions
from napari_skinseg.methods.contract import Example, Fit
from napari_skinseg.methods.fitting import fit_model
from napari_skinseg.methods.planning import model_spec
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.study.sample import DEFAULT_SHAPE, sample_cases
from napari_skinseg.study.versions import model_folder
from napari_skinseg.training.examples import budget_for
from tests.simulated_user import clicking, dice, jaccard

SCRATCH = WORK / f"retraining-{os.getpid()}"
SMALL_SHAPE = (1200, 1920)
WAVELENGTHS = np.linspace(450, 850, 24)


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


def spotted_cubes(count: int, seed: int) -> Iterator[tuple[skinseg.Cube, np.ndarray]]:
    """Cubes with six lesions of 12 to 40 px, two of each kind, among hair, ink and freckles.

    The freckles are as large as the lesions, so the pigmented lesions are darker than any of them.
    """
    rows, columns = np.indices(SMALL_SHAPE, np.float32)
    for number in range(count):
        random = np.random.default_rng([seed, number])
        patient = Patient.draw(random)
        scene = draw_scene(SMALL_SHAPE, "infrared-only", patient, random)
        labels = np.minimum(scene.labels, SKIN)
        melanin, blood, dip = scene.melanin, scene.blood, np.zeros(SMALL_SHAPE, np.float32)
        for kind in LESION_KINDS * 2:
            free = ndimage.minimum_filter(((labels == SKIN) & (scene.ink < 0.1))[::8, ::8], 11)
            centre = 8 * random.choice(np.argwhere(free[5:-5, 5:-5]) + 5)
            depth = random.uniform(6, 20) - np.hypot(rows - centre[0], columns - centre[1])
            spot = 0.5 + 0.5 * np.tanh(depth / 1.5)
            labels[depth > 0] = LESION
            if kind == "pigmented":
                melanin = melanin + spot * random.uniform(1, 1.8) * (1 + 0.3 * patient.melanin)
            elif kind == "vascular":
                blood = blood + spot * random.uniform(0.025, 0.08)
            else:
                dip += spot * random.uniform(0.08, 0.15)
        scene = replace(scene, melanin=melanin, blood=blood, infrared_dip=dip)
        yield skinseg.Cube.from_array(scene.render(WAVELENGTHS, random), WAVELENGTHS), labels


def small(training: int = 8, tests: int = 12, seed: int = 0) -> None:
    """A lesion is found if half of it is. A predicted region that touches none is false."""
    examples = [
        Example(partial(lambda cube: cube, cube), labels.copy, str(at), str(at))
        for at, (cube, labels) in enumerate(spotted_cubes(training, 2 * seed))
    ]
    fit = Fit(examples, budget_for(skinseg.TrainingSpec(), AutoOptions(), training))
    model = fit_model(model_spec("auto", {}, fit, NAMES), fit)
    found, false, scores = [], [], []
    for cube, labels in spotted_cubes(tests, 2 * seed + 1):
        predicted, truth = model.predict(cube).labels == LESION, labels == LESION
        lesions, count = ndimage.label(truth)
        found += list(ndimage.mean(predicted, lesions, range(1, count + 1)) >= 0.5)
        regions, count = ndimage.label(predicted, np.ones((3, 3)))
        false.append(count - len(set(regions[truth].tolist()) - {0}))
        scores.append(dice(predicted, truth))
    print(
        f"{sum(found)} of {len(found)} found, {np.mean(false):.2f} false a cube {false},"
        f" Dice {np.mean(scores):.3f}"
    )


def busy() -> None:
    """Steps in 15 s on the 40 ISIC images, alone and beside a process that never rests."""
    study = isic_study("small")
    spec = skinseg.TrainingSpec(minutes=0.25, all=True, options={"lesion_types": False})

    def steps() -> int:
        return skinseg.Model.load(
            model_folder(study, skinseg.train(study, spec).version)
        ).card.steps

    alone = steps()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        beside = steps()
        other.kill()
    print(f"{alone} steps alone, {beside} beside one busy process: {beside / alone:.0%}")


def verdicts(count: int = 10, each: int = 10, seed: int = 0) -> None:
    """A user approves ten ISIC test images a round: as they are if their Jaccard index reaches
    0.8, else after three clicks. The clinicians' masks of the other 50 judge every version."""
    cases = list(isic_cases("test"))
    images = isic_images("test")
    order = np.random.default_rng(seed).permutation(len(cases))
    labelled, unseen = order[: count * each], [cases[at] for at in order[count * each :]]
    skinseg.add(SCRATCH / "rounds", [images[at] for at in labelled])
    study = skinseg.Study(SCRATCH / "rounds")
    truths = {image.stem: case[1] == LESION for image, case in zip(images, cases, strict=True)}
    cubes = {image.stem: case[0] for image, case in zip(images, cases, strict=True)}
    quality, model = {}, None
    for first in range(0, len(labelled), each):
        for case in study.cases[first : first + each]:
            assisting = None if case.id in study.manifest.held_out else model
            mask = _approved(cubes[case.id], truths[case.id], assisting)
            save_annotation(study, case.id, study.manifest.lead_annotator, mask)
        before = study.manifest.current_model
        trained = skinseg.train(study)
        new = skinseg.Model.load(model_folder(study, trained.version))
        scores = [
            dice(new.predict(cube).labels == LESION, mask == LESION) for cube, mask, _ in unseen
        ]
        quality[trained.version] = np.mean(scores)
        is_wrong = not trained.current and quality[trained.version] > quality.get(before, 0)
        print(
            f"Dice {np.mean(scores):.4f}, worst {min(scores):.2f}, wrongly rejected: {is_wrong}.",
            trained.message,
            flush=True,
        )
        model = new if trained.current else model


def _approved(cube: skinseg.Cube, truth: np.ndarray, model: skinseg.Model | None) -> Annotation:
    """The mask with the origins that the window would give it."""
    assistant = skinseg.Assistant(cube)
    if model is None:
        labels = assistant.outline()
        origin = Origin.of_model("starter", None, BACKGROUND not in labels)
    else:
        labels = model.predict(cube).labels
        origin = Origin.of_model(model.card.token, None, BACKGROUND not in model.card.classes)
    mask = Annotation.of(labels, origin)
    if jaccard(labels == LESION, truth) < 0.8:
        *_, found = clicking(assistant, truth, 3, labels)
        corrected = np.where(found, LESION, np.minimum(labels, SKIN)).astype(np.uint8)
        mask = mask.filled(Tiles.of(corrected), Origin("assistant", lesion_only=mask.lesion_only))
    return replace(mask, approved=True)


if __name__ == "__main__":
    SCRATCH.mkdir(parents=True, exist_ok=True)
    try:
        {"kinds": kinds, "small": small, "busy": busy, "verdicts": verdicts}[sys.argv[1]](
            *map(int, sys.argv[2:])
        )
    finally:
        shutil.rmtree(SCRATCH)

"""How well a part of a lesion is learnt and clicked, inside the true outline.

No public pictures have their parts outlined. So a foot ulcer's wound stands for the part of a
made-up, off-centre outline, and an ulcer is planted in the lesions of synthetic cubes.

python -m benchmarks.parts
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import napari_skinseg as skinseg
from benchmarks.data import SHARED
from napari_skinseg.assist.other_classes import clicked_region
from napari_skinseg.imaging.classes import FIRST_ADDED, LESION, NAMES, SKIN
from napari_skinseg.imaging.regions import distance_to, radius_of
from napari_skinseg.methods.contract import Budget, Example, Fit
from napari_skinseg.methods.part_finder import fit_part_finder
from napari_skinseg.methods.planning import model_spec
from napari_skinseg.methods.scans import Scan
from tests.simulated_user import depth_in, dice, largest_error
from tests.ulcers import ulcerated

PART = FIRST_ADDED

Case = tuple[Any, np.ndarray, np.ndarray]
"""A cube, its labels, and the pixels of its part."""


def wounds(split: str, seed: int) -> Iterator[Case]:
    random = np.random.default_rng(seed)
    folder = SHARED / "data" / "foot-ulcers" / split
    for image in sorted((folder / "images").iterdir()):
        wound = skinseg.read_labels(folder / "masks" / f"{image.stem}_segmentation.png") == LESION
        if wound.any():
            labels = np.where(widened(wound, random), LESION, SKIN).astype(np.uint8)
            yield skinseg.open_cube(image), labels, wound


def widened(wound: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A rim round the wound, and a larger disc to one side of it."""
    radius = radius_of(wound)
    angle = random.uniform(0, 2 * np.pi)
    shift = random.uniform(1, 2) * radius * np.array([np.sin(angle), np.cos(angle)])
    offsets = np.indices(wound.shape).T - np.argwhere(wound).mean(0) - shift
    disc = np.hypot(*offsets.T) < random.uniform(1.3, 2) * radius
    return disc | (distance_to(wound) < random.uniform(0.2, 0.6) * radius + 2)


def planted(count: int, seed: int) -> Iterator[Case]:
    random = np.random.default_rng(seed)
    for number in range(count):
        values, wavelengths, labels = ulcerated(random, (160, 160, 30), number % 4 != 3)
        cube = skinseg.Cube.from_array(values, wavelengths, "reflectance")
        yield cube, np.minimum(labels, LESION), labels == PART


def learning(training: Sequence[Case], tests: Sequence[Case]) -> str:
    examples = [
        Example(partial(_same, cube), labels.copy, "", "", parts=partial(_same, {PART: part}))
        for cube, labels, part in training
    ]
    fit = Fit(examples, Budget(), parts={PART: "part"})
    spec = model_spec("auto", {}, fit, NAMES)
    finder = fit_part_finder(fit, spec)
    assert finder is not None
    found = [(finder.find(Scan(cube, spec), labels) == PART, part) for cube, labels, part in tests]
    scores = [dice(ours, part) for ours, part in found if part.any()]
    false = [np.any(ours) for ours, part in found if not part.any()]
    wrong = f", found in {sum(false)} of {len(false)} without it" if false else ""
    return f"Dice {np.mean(scores):.3f}{wrong}"


def clicking(cube: Any, labels: np.ndarray, part: np.ndarray) -> Iterator[float]:
    """The Dice after each of three clicks in the middle of the largest error."""
    picture = skinseg.Assistant(cube).picture
    found = nothing = np.zeros_like(part)
    clicks = []
    for _ in range(3):
        if (found != part).any():
            pixel = divmod(int(depth_in(largest_error(found, part)).argmax()), part.shape[1])
            clicks.append((pixel, bool(part[pixel])))
            found = clicked_region(picture, nothing, labels == LESION, clicks)
        yield dice(found, part)


def innermost(labels: np.ndarray, part: np.ndarray) -> float:
    """The Dice of a guess that sees no picture: the third of the outline that lies deepest."""
    depth = depth_in(labels == LESION)
    return dice(depth > np.quantile(depth[labels == LESION], 2 / 3), part)


def _same(value: Any) -> Any:
    return value


def main() -> None:
    sets = {
        "foot ulcers": (list(wounds("train", 0)), list(wounds("test", 1))),
        "synthetic": (list(planted(40, 10)), list(planted(40, 11))),
    }
    for name, (training, tests) in sets.items():
        shown = [case for case in tests if case[2].any()]
        guess = np.mean([innermost(*case[1:]) for case in shown])
        print(f"{name}, {len(shown)} test cases with the part. A blind guess has Dice {guess:.3f}.")
        for count in (10, 40):
            print(f"  learnt from {count}: {learning(training[:count], tests)}", flush=True)
        scores = np.mean([list(clicking(*case)) for case in shown], 0)
        print(f"  after 1, 2 and 3 clicks: {scores.round(3).tolist()}", flush=True)


if __name__ == "__main__":
    main()

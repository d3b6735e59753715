"""Outlines on real skin: the benchmark that every change to them is judged by.

python -m benchmarks.starter [outlines] [clicks] [cubes] [healthy] [speed] [peer] [--test]

It scores the validation parts of the training sets, which are for tuning. Give `--test` only when
the tuning is done. `peer` needs `pip install transformers`.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

import napari_skinseg as skinseg
from benchmarks.lifting import lifted
from benchmarks.real_skin import Photograph, photographs
from napari_skinseg.imaging.colour import as_picture, as_planes
from napari_skinseg.imaging.digest import make_digest
from napari_skinseg.imaging.regions import distance_to
from tests.simulated_user import LESION, SKIN, clicking, jaccard

PEER = "facebook/sam2.1-hiera-tiny"
MAX_CLICKS = 10
GOALS = {"isic-2017": 0.9, "pad-ufes": 0.8}
"""The Jaccard index that clicks are counted to. The phone photographs' masks are rough."""


class Sam:
    """The peer, given all clicks and its own last mask. Its first click takes the best of three."""

    def __init__(self, model: Any, processor: Any, cube: Any) -> None:
        self._model = model
        self._processor = processor
        self._sizes = [list(cube.shape[1:])]
        inputs = processor(images=as_picture(np.asarray(cube.data)), return_tensors="pt")
        self._embeddings = model.get_image_embeddings(inputs["pixel_values"])
        self._last = None

    def from_clicks(self, inside: list, outside: list, prediction: None = None) -> np.ndarray:
        first = len(inside) + len(outside) == 1
        inputs = self._processor(
            input_points=[[[[column, row] for row, column in inside + outside]]],
            input_labels=[[[1] * len(inside) + [0] * len(outside)]],
            original_sizes=self._sizes,
            return_tensors="pt",
        )
        output = self._model(
            input_points=inputs["input_points"],
            input_labels=inputs["input_labels"],
            input_masks=None if first else self._last,
            image_embeddings=self._embeddings,
            multimask_output=first,
        )
        self._last = output.pred_masks[:, :, output.iou_scores.argmax()]
        mask = self._processor.post_process_masks(self._last[None], self._sizes)[0]
        return np.where(mask.squeeze().numpy(), LESION, SKIN)


def as_cube(picture: np.ndarray) -> Any:
    return skinseg.Cube.from_array(as_planes(picture), scale="photograph")


def spread(cases: Sequence[Photograph], count: int | None) -> list[Photograph]:
    places = np.linspace(0, len(cases) - 1, min(count or len(cases), len(cases)))
    return [cases[at] for at in places.round().astype(int)]


def scores_of(assistant: Any, lesion: np.ndarray, goal: float = 0, random: Any = None) -> list:
    """The Jaccard index after 0, 1, 2, … clicks, to the goal but for three clicks at least."""
    start = assistant.outline() if hasattr(assistant, "outline") else None
    scores = [0 if start is None else jaccard(start == LESION, lesion)]
    for found in clicking(assistant, lesion, MAX_CLICKS, start, random):
        scores.append(jaccard(found, lesion))
        if len(scores) > 3 and max(scores) >= goal:
            break
    return scores


def summarise(title: str, rows: Sequence[list[float]], goal: float = 0) -> None:
    means = np.mean([row[:4] for row in rows], 0)
    line = f"{title}, {len(rows)} images: {means[[0, 1, 3]].round(3)} after 0, 1 and 3 clicks"
    if goal:
        needed = [np.argmax(np.append(row[:MAX_CLICKS], 1) >= goal) for row in rows]
        line += f"; {np.mean(needed):.2f} clicks to {goal}"
    print(line, flush=True)


def outlines(part: str, count: int | None) -> None:
    """The Jaccard index with no click, by set, diagnosis and Fitzpatrick type."""
    for source in ("isic-2017", "pad-ufes", "isic"):
        groups = defaultdict(list)
        for case in spread(photographs(f"{source}/{part}"), count):
            found = skinseg.Assistant(as_cube(case.picture())).outline() == LESION
            score = jaccard(found, case.lesion())
            for group in {"", case.diagnosis, case.fitzpatrick and f"type {case.fitzpatrick}"}:
                groups[group].append(score)
        for group, scores in sorted(groups.items()):
            print(
                f"{source} {group}, {len(scores)} images: {np.mean(scores):.3f}, and"
                f" {np.mean(np.less(scores, 0.3)):.1%} under 0.3",
                flush=True,
            )


def clicks(part: str, count: int | None, prepare: Callable[[Any], Any] = skinseg.Assistant) -> None:
    """Each click goes to the middle of the largest error, and then to anywhere in it."""
    for source, goal in GOALS.items():
        rows = defaultdict(list)
        random = np.random.default_rng(0)
        for case in spread(photographs(f"{source}/{part}"), count):
            assistant = prepare(as_cube(case.picture()))
            for title, chance in (("the middle", None), ("anywhere", random)):
                rows[title].append(scores_of(assistant, case.lesion(), goal, chance))
        for title, scores in rows.items():
            summarise(f"{source}, {title}", scores, goal)


def cubes(part: str, count: int | None) -> None:
    """Lifted cubes beside their own true colour. Their spectra are synthetic."""
    for source in ("isic", "pad-ufes"):
        rows = defaultdict(list)
        for seed, case in enumerate(spread(photographs(f"{source}/{part}"), count or 50)):
            lesion = case.lesion()
            cube = lifted(case.picture(), seed)
            inputs = {
                "true colour": as_cube(make_digest(cube).colour),
                "cube": cube,
                "cube with a planted band": lifted(case.picture(), seed, lesion),
            }
            for title, each in inputs.items():
                rows[title].append(scores_of(skinseg.Assistant(each), lesion))
        for title, scores in rows.items():
            summarise(f"{source}, {title}", scores)


def healthy(part: str, count: int | None) -> None:
    for source in ("isic", "pad-ufes"):
        patches = _healthy_patches(spread(photographs(f"{source}/{part}"), count))
        empty = [LESION not in skinseg.Assistant(as_cube(each)).outline() for each in patches]
        print(f"{source}, skin beside the lesion: {sum(empty)} of {len(empty)} outlines are empty")


def _healthy_patches(cases: Sequence[Photograph]) -> Iterator[np.ndarray]:
    """The largest square of each image that is clear of its lesion, if it is 120 px wide."""
    for case in cases:
        room = ndimage.distance_transform_cdt(np.pad(distance_to(case.lesion()) > 15, 1)) - 1
        row, column = np.subtract(np.unravel_index(room.argmax(), room.shape), 1)
        if (half := room.max()) >= 60:
            yield case.picture()[row - half : row + half, column - half : column + half]


def speed(part: str, count: int | None, prepare: Callable[[Any], Any] = skinseg.Assistant) -> None:
    """Medians, from the file to the first outline, and for each of the first three clicks."""
    opening = []
    answers = []
    for case in spread(photographs(f"pad-ufes/{part}"), count or 40):
        began = time.perf_counter()
        assistant = prepare(skinseg.open_cube(case.path))
        start = assistant.outline() if hasattr(assistant, "outline") else None
        opening.append(time.perf_counter() - began)
        timer = _Timer(assistant)
        list(clicking(timer, case.lesion(), 3, start))
        answers += timer.seconds
    print(
        f"Opening {np.median(opening):.3f} s; a click {1000 * np.median(answers):.0f} ms, and nine"
        f" in ten within {1000 * np.percentile(answers, 90):.0f} ms",
        flush=True,
    )


class _Timer:
    def __init__(self, assistant: Any) -> None:
        self._assistant = assistant
        self.seconds: list[float] = []

    def from_clicks(self, *arguments: Any) -> np.ndarray:
        began = time.perf_counter()
        labels = self._assistant.from_clicks(*arguments)
        self.seconds.append(time.perf_counter() - began)
        return labels


def peer(part: str, count: int | None) -> None:
    import torch
    from transformers import Sam2Model, Sam2Processor

    torch.set_grad_enabled(False)
    sam = partial(Sam, Sam2Model.from_pretrained(PEER).eval(), Sam2Processor.from_pretrained(PEER))
    for title, prepare in (("The starter", skinseg.Assistant), ("SAM 2.1", sam)):
        print(title)
        speed(part, 5, prepare)
        clicks(part, count or 40, prepare)


if __name__ == "__main__":
    measures = {each.__name__: each for each in (outlines, clicks, cubes, healthy, speed, peer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--count", type=int, help="use only this many images of each set")
    arguments = parser.parse_args()
    for name in arguments.measures:
        measures[name]("test" if arguments.test else "validation", arguments.count)

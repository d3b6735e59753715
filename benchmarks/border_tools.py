"""How many actions a user with a shaky hand needs to mend the worst one-click outlines.

python -m benchmarks.border_tools [validation|test]

The user sees the picture fitted to a canvas of 1000 × 700, knows the clinician's outline, and
tries each action in the mind, with a steady hand, before making the best with a shaky one.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from scipy import ndimage

import napari_skinseg as skinseg
from benchmarks.data import isic_cases
from napari_skinseg.editing import borders, footprints
from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.editing.chosen_class import ChosenClass
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.workbench import gestures
from napari_skinseg.workbench.suggestions import Adjustment
from tests.simulated_user import clicking, depth_in, jaccard

GOAL, MOST_ACTIONS, SHAKE = 0.95, 30, 3

Hand = Callable[[np.ndarray], np.ndarray]
Action = Callable[[Hand], Annotation]


def shaky(random: np.random.Generator, path: np.ndarray) -> np.ndarray:
    """A point every ten pixels, each off by up to three of the picture's pixels on each axis."""
    path = borders.evenly(path, 10) if len(path) > 1 else path
    return path + random.uniform(-SHAKE, SHAKE, path.shape)


def lesion_of(mask: Annotation) -> np.ndarray:
    return np.asarray(mask.labels) == 3


def traced(truth: np.ndarray) -> np.ndarray:
    found = borders.borders_of(Tiles.of(truth * np.uint8(3)))
    return max(found, key=lambda border: len(border.points)).points


def worst_errors(mask: Annotation, truth: np.ndarray) -> Iterator[np.ndarray]:
    for wrong in (truth & ~lesion_of(mask), ~truth & lesion_of(mask)):
        parts, count = ndimage.label(wrong)
        if count:
            yield parts == 1 + np.bincount(parts.ravel())[1:].argmax()


def with_border_tools(mask: Annotation, truth: np.ndarray, longest: float) -> Iterator[Action]:
    """`longest` is the share of the outline that one lasso may follow."""
    zoom, outline = min(np.divide((700, 1000), truth.shape)), traced(truth)
    found = borders.borders_of(mask.labels)

    def lasso(path: np.ndarray, hand: Hand) -> Annotation:
        return ChosenClass().reshaped(
            mask, *gestures.lasso_change(mask.labels, hand(path), zoom), "stroke"
        )

    def drag(to: np.ndarray, reach: float, hand: Hand) -> Annotation:
        border, held, _ = borders.nearest(found, hand(to[None])[0])
        points = borders.dragged(border, held, hand(to[None])[0], reach / zoom)
        return ChosenClass().reshaped(mask, *borders.moved(truth.shape, border, points), "stroke")

    if longest >= 1:
        yield partial(lasso, outline)
    for growth in (-24, -16, -12, -9, -6, -3, 3, 6, 9, 12, 16, 24):
        yield lambda _, growth=growth: Adjustment(mask, growth=growth).result()
    for start in range(0, len(outline), len(outline) // 12):
        for share in (1 / 6, min(longest, 0.5)):
            stretch = np.roll(outline, -start, 0)[: round(share * len(outline))]
            ends = [borders.nearest(found, stretch[at]) for at in (0, -1)] if found else []
            if ends:
                first, last = (border.points[place] for border, place, _ in ends)
                yield partial(lasso, np.vstack([first, stretch, last]))
        for reach in (70, 120) if found else ():
            yield partial(drag, outline[start], reach)


def with_the_brush(mask: Annotation, truth: np.ndarray, longest: float) -> Iterator[Action]:
    """Strokes along the true border on either side of it, and dabs in the middle of an error."""

    def stroke(path: np.ndarray, radius: float, value: int, hand: Hand) -> Annotation:
        footprint = footprints.brush(truth.shape, hand(path), 2 * radius)
        return mask.painted(footprint, value, Origin("stroke"))

    for wrong in worst_errors(mask, truth):
        side = truth if (wrong & truth).any() else ~truth
        value, depth = 3 if side is truth else 2, depth_in(wrong)
        deepest = np.array([np.unravel_index(depth.argmax(), depth.shape)], float)
        yield partial(stroke, deepest, depth.max(), value)
        for radius in (6, 12, 24, 48, 80):
            gap = ndimage.distance_transform_edt(side) > radius
            if (line := gap if side is truth else ~gap).any() and not line.all():
                path = traced(line)
                for start in range(0, len(path), 1 + len(path) // (1 if longest >= 1 else 8)):
                    stretch = np.roll(path, -start, 0)[: max(2, round(longest * len(path)))]
                    yield partial(stroke, stretch, radius, value)


def actions_needed(start: np.ndarray, truth: np.ndarray, tools: Callable, longest: float) -> int:
    mask, hand = (
        Annotation.of(start + np.uint8(2), Origin("assistant")),
        partial(shaky, np.random.default_rng(0)),
    )
    for done in range(MOST_ACTIONS):
        if jaccard(lesion_of(mask), truth) >= GOAL:
            return done
        scored = []
        for action in tools(mask, truth, longest):
            with suppress(skinseg.SkinsegError):
                scored.append((jaccard(lesion_of(action(lambda path: path)), truth), action))
        with suppress(skinseg.SkinsegError):
            mask = max(scored, key=lambda pair: pair[0])[1](hand)
    return MOST_ACTIONS


def main(part: str = "test") -> None:
    cases = [
        (next(clicking(skinseg.Assistant(cube), labels == 3, 1)), labels == 3)
        for cube, labels, _ in isic_cases(part)
    ]
    worst = sorted(cases, key=lambda case: jaccard(*case))[:20]
    print(f"The 20 worst start at Jaccard {jaccard(*worst[0]):.2f} to {jaccard(*worst[-1]):.2f}.")
    for longest, title in ((1, "Strokes of any length"), (1 / 3, "At most a third of the outline")):
        for tools in (with_border_tools, with_the_brush):
            counts = sorted(actions_needed(*case, tools, longest) for case in worst)
            print(
                f"{title}, {tools.__name__}: median {np.median(counts):g} of {counts}", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])

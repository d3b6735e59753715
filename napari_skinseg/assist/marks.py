"""Strokes and clicks, checked and gathered as points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import FIRST_ADDED, IGNORE, LESION, SKIN, UNLABELLED
from napari_skinseg.imaging.resizing import Shape

Point = Sequence[float]
"""Row and column."""

NO_POINTS = np.empty((0, 2), np.intp)

_MAX_STROKE_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Marks:
    """A person's clicks and strokes.

    `inside`, `outside` and each class's `strokes` are (count, 2) rows and columns, in which large
    strokes are thinned out. `painted` has all their flat positions, and `values` the label at each.
    If it is known, `order` says of each click in turn whether it was inside.
    """

    inside: np.ndarray
    outside: np.ndarray
    strokes: dict[int, np.ndarray]
    painted: np.ndarray
    values: np.ndarray
    order: Sequence[bool] = ()

    @property
    def lesion_strokes(self) -> np.ndarray:
        return self.strokes.get(LESION, NO_POINTS)

    @property
    def other_classes(self) -> list[int]:
        return [value for value in self.strokes if value != LESION]

    @property
    def other_strokes(self) -> np.ndarray:
        """Those that say where no lesion is. An added class, such as ink, may lie on one."""
        values = (each for each in self.other_classes if each < FIRST_ADDED)
        return np.concatenate([NO_POINTS, *(self.strokes[each] for each in values)])

    def is_empty(self) -> bool:
        return not (self.strokes or len(self.inside) or len(self.outside))

    def impose(self, labels: np.ndarray) -> None:
        """Make the labels agree with every mark."""
        in_lesion = labels[tuple(self.outside.T)] == LESION
        labels[tuple(self.outside[in_lesion].T)] = SKIN
        labels[tuple(self.inside.T)] = LESION
        labels.reshape(-1)[self.painted] = self.values


def read_marks(
    shape: Shape,
    scribbles: np.ndarray | None = None,
    inside: Iterable[Point] = (),
    outside: Iterable[Point] = (),
    order: Sequence[bool] = (),
) -> Marks:
    painted = np.empty(0, np.intp)
    values = np.empty(0, np.uint8)
    if scribbles is not None:
        painted = np.flatnonzero(checked_labels(scribbles, shape) > UNLABELLED)
        values = np.ravel(scribbles)[painted].astype(np.uint8)
    strokes = {}
    for value in np.flatnonzero(np.bincount(values)[:IGNORE]).tolist():
        pixels = painted[values == value]
        if len(pixels) > _MAX_STROKE_POINTS:
            # At random, since every nth pixel would fall into stripes.
            pixels = pixels[np.random.default_rng(0).integers(len(pixels), size=_MAX_STROKE_POINTS)]
        strokes[value] = np.column_stack(np.divmod(pixels, shape[1]))
    return Marks(_clicks(inside, shape), _clicks(outside, shape), strokes, painted, values, order)


def checked_labels(labels: np.ndarray, shape: Shape) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.shape != shape:
        raise SkinsegError(f"The labels have the shape {labels.shape}, but the image has {shape}.")
    if labels.dtype == bool:
        raise SkinsegError("Labels are numbers, such as 3 for lesion, and not True or False.")
    is_whole = labels.dtype.kind in "iuf" and (
        labels.dtype == np.uint8 or np.isin(labels, range(256)).all()
    )
    if not is_whole:
        raise SkinsegError("Labels are whole numbers from 0 to 255.")
    return labels


def _clicks(points: Iterable[Point], shape: Shape) -> np.ndarray:
    pixels = []
    for point in points:
        if np.shape(point) != (2,) or np.asarray(point).dtype.kind not in "iuf":
            raise SkinsegError(
                f"A click is a (row, column) pair, not {point}. Give a list of them, such as"
                " [(120, 340)]."
            )
        if not all(
            -0.5 <= coordinate < side - 0.5 for coordinate, side in zip(point, shape, strict=True)
        ):
            raise SkinsegError(
                f"The click {tuple(point)} is outside the image, whose rows and columns number"
                f" {shape}."
            )
        pixels.append((round(point[0]), round(point[1])))
    return np.array(pixels, np.intp).reshape(-1, 2)

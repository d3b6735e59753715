"""`Assistant`: a whole mask from a few strokes or clicks."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from napari_skinseg.assist import correcting
from napari_skinseg.assist.classifying import classify, spread_from
from napari_skinseg.assist.features import make_features
from napari_skinseg.assist.outlining import outline
from napari_skinseg.assist.regions import parts_of, radius_of, signed_distance, touching
from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, SKIN, UNLABELLED
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.resizing import resize_labels

Point = Sequence[float]
"""Row and column."""

# A mark this many radii from every lesion starts another; a nearer one only if it has this merit.
_FAR, _CONVINCING = 0.6, -1.5


class Assistant:
    """Prepares a cube once, then answers each set of marks afresh. `cache` is a folder for its
    digest.

    Labels are uint8 (row, column). With a `prediction`, marks amend it and leave the rest alone.
    """

    def __init__(self, cube: Cube | Digest, cache: str | os.PathLike[str] | None = None) -> None:
        digest = (
            cube if isinstance(cube, Digest) else digest_of(cube, Path(cache) if cache else None)
        )
        self.shape = digest.shape
        self.features = make_features(digest)

    def from_scribbles(
        self, scribbles: np.ndarray, prediction: np.ndarray | None = None
    ) -> np.ndarray:
        """`scribbles` holds label values where there are strokes, and 0 elsewhere."""
        return self.propose(scribbles, prediction=prediction)

    def from_clicks(
        self,
        inside: Iterable[Point],
        outside: Iterable[Point] = (),
        prediction: np.ndarray | None = None,
    ) -> np.ndarray:
        return self.propose(None, inside, outside, prediction)

    def propose(
        self,
        scribbles: np.ndarray | None = None,
        inside: Iterable[Point] = (),
        outside: Iterable[Point] = (),
        prediction: np.ndarray | None = None,
    ) -> np.ndarray:
        """From strokes and clicks together. The result agrees with every one of them."""
        painted = (
            np.empty(0, np.intp)
            if scribbles is None
            else np.flatnonzero(self._checked(scribbles) > UNLABELLED)
        )
        values = (
            np.empty(0, np.uint8)
            if scribbles is None
            else np.ravel(scribbles)[painted].astype(np.uint8)
        )
        strokes = {
            int(value): self._marks(painted[values == value])
            for value in np.flatnonzero(np.bincount(values)[:IGNORE])
        }
        ins, outs = self._pixels(inside), self._pixels(outside)
        if prediction is not None:
            labels = self._amend(self._checked(prediction).astype(np.uint8), strokes, ins, outs)
        elif strokes or len(ins) or len(outs):
            labels = self._draw(strokes, ins, outs)
        else:
            raise SkinsegError(
                "There is nothing to go on yet. Paint a stroke, or click in the lesion."
            )
        flat = labels.reshape(-1)
        flat[outs[flat[outs] == LESION]] = SKIN
        flat[ins] = LESION
        flat[painted] = values
        return labels

    def _draw(
        self, strokes: dict[int, np.ndarray], ins: np.ndarray, outs: np.ndarray
    ) -> np.ndarray:
        shape = self.features.shape
        others = {value: marks for value, marks in strokes.items() if value != LESION}
        around = SKIN if SKIN in others or not others or len(ins) else next(iter(others))
        small = np.full(shape, around, np.uint8)
        if len(others) > 1:
            small = classify(self.features, strokes)
            small[small == LESION] = around
            for value in others.keys() - {around}:
                self._bend(small, value, around, others)
        barred = np.any([np.zeros(shape, bool), *others.values()], 0)
        usable = self.features.usable & ((small != BACKGROUND) | (around == BACKGROUND))
        seeds = strokes.get(LESION, np.zeros(shape, bool)) & ~barred
        small[self._lesions(seeds, barred, usable, ins, outs)] = LESION
        return self._enlarged(small)

    def _lesions(
        self,
        seeds: np.ndarray,
        barred: np.ndarray,
        usable: np.ndarray,
        ins: np.ndarray,
        outs: np.ndarray,
    ) -> np.ndarray:
        """The first mark starts a lesion, and so does any later one that lies well clear of the
        others."""
        mask = np.zeros(seeds.shape, bool)
        evidence = np.full(seeds.shape, -8, np.float32)
        for marks in [*parts_of(seeds), *(self._marks(pixel[None]) for pixel in ins)]:
            if mask.any() and signed_distance(mask)[marks].max() > -1:
                continue
            found = outline(self.features, marks, barred, usable)
            if not mask.any() or self._stands_apart(found.mask, mask, marks, found.merit):
                mask, evidence = mask | found.mask, np.maximum(evidence, found.evidence)
        if not mask.any():
            return mask
        if seeds.any() or barred.any():
            mask = correcting.correct(mask, evidence, seeds, barred, correcting.STROKE)
        if len(ins) or len(outs):
            mask = correcting.correct(
                mask,
                evidence,
                self._marks(ins),
                self._marks(outs) & ~self._marks(ins),
                correcting.CLICK,
            )
        return mask

    @staticmethod
    def _stands_apart(
        found: np.ndarray, known: np.ndarray, marks: np.ndarray, merit: float
    ) -> bool:
        gap = -signed_distance(known)[marks].max() / radius_of(known)
        return bool(gap > _FAR or (not (found & known).any() and merit > _CONVINCING))

    def _amend(
        self,
        prediction: np.ndarray,
        strokes: dict[int, np.ndarray],
        ins: np.ndarray,
        outs: np.ndarray,
    ) -> np.ndarray:
        before = resize_labels(prediction, self.features.shape)
        small = before.copy()
        marked = [(value, marks, correcting.STROKE) for value, marks in strokes.items()]
        marked += [
            (LESION, self._marks(ins), correcting.LOCAL_CLICK),
            (SKIN, self._marks(outs) & (before == LESION), correcting.LOCAL_CLICK),
        ]
        for value, marks, push in marked:
            opposed = (
                np.any(
                    [np.zeros_like(marks), *(each for other, each, _ in marked if other != value)],
                    0,
                )
                & ~marks
            )
            for wrong in parts_of(marks & (small != value)):
                if (small[wrong] != value).any():
                    small[self._patch(small, wrong, opposed, value, push) & ~opposed] = value
        changed = resize_labels(
            cv2.dilate((small != before).view(np.uint8), np.ones((3, 3), np.uint8)), self.shape
        )
        return np.where(changed, self._enlarged(small), prediction)

    def _patch(
        self,
        small: np.ndarray,
        wrong: np.ndarray,
        opposed: np.ndarray,
        value: int,
        push: correcting.Push,
    ) -> np.ndarray:
        """What to relabel around one stroke or click that the prediction contradicts."""
        own = small == value
        far = not own.any() or -signed_distance(own)[wrong].max() > 0.5 * radius_of(own)
        if value == LESION and far:
            return outline(
                self.features, wrong, opposed, self.features.usable & (small != BACKGROUND)
            ).mask
        if value != LESION and (small[wrong] == LESION).all():
            lesion = touching(small == LESION, wrong)
            if (
                not (lesion & opposed).any()
                and signed_distance(lesion)[wrong].max() > 0.7 * signed_distance(lesion).max()
            ):
                return lesion  # A mark in the heart of a lesion says that there is none.
        patch = spread_from(self.features, small, wrong, value)
        if patch is not None:
            return patch
        reach = signed_distance(wrong) > -max(3, min(small.shape) / 40)
        if far:
            return reach
        radius = min(radius_of(own), radius_of(small == LESION))
        return correcting.correct(own, 0, wrong, opposed, push, radius)

    def _bend(
        self, small: np.ndarray, value: int, around: int, strokes: dict[int, np.ndarray]
    ) -> None:
        """Where a stroke of either class lies in the other, give it the patch around it."""
        for label, other in ((value, around), (around, value)):
            for wrong in parts_of(strokes[label] & (small == other)):
                patch = spread_from(self.features, small, wrong, label)
                small[wrong if patch is None else patch] = label

    def _enlarged(self, small: np.ndarray) -> np.ndarray:
        """To the cube's size, with smooth borders."""
        if small.shape == self.shape:
            return small.copy()
        counts = np.bincount(small.ravel())
        labels = np.full(self.shape, counts.argmax(), np.uint8)
        for value in np.flatnonzero(counts):
            if value != counts.argmax():
                soft = cv2.GaussianBlur((small == value) * np.uint8(255), (3, 3), 0.7)
                np.copyto(labels, np.uint8(value), where=cv2.resize(soft, self.shape[::-1]) > 127)
        return labels

    def _marks(self, pixels: np.ndarray) -> np.ndarray:
        """Flat positions in the cube, as a mask at working resolution."""
        marks = np.zeros(self.features.shape, bool)
        rows, columns = np.divmod(pixels, self.shape[1])
        marks[
            (2 * rows + 1) * len(marks) // (2 * self.shape[0]),
            (2 * columns + 1) * marks.shape[1] // (2 * self.shape[1]),
        ] = True
        return marks

    def _pixels(self, points: Iterable[Point]) -> np.ndarray:
        pixels = []
        for point in points:
            if len(point) != 2 or not all(
                -0.5 <= at < side - 0.5 for at, side in zip(point, self.shape, strict=True)
            ):
                raise SkinsegError(
                    f"The click {tuple(point)} is outside the image, whose rows and columns number"
                    f" {self.shape}."
                )
            pixels.append(round(point[0]) * self.shape[1] + round(point[1]))
        return np.array(pixels, np.intp)

    def _checked(self, labels: np.ndarray) -> np.ndarray:
        labels = np.asarray(labels)
        if labels.shape != self.shape:
            raise SkinsegError(
                f"The labels have the shape {labels.shape}, but the image has {self.shape}."
            )
        if labels.dtype != np.uint8 and not (labels.min() >= 0 and labels.max() <= IGNORE):
            raise SkinsegError("Labels are whole numbers from 0 to 255. See docs/python.md.")
        return labels

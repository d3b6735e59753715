"""`Assistant`: a whole mask from a few strokes or clicks."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from napari_skinseg.assist import correcting
from napari_skinseg.assist.classifying import classify, grow_patch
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

# A mark this many radii from every lesion starts another; a nearer one only if it has this score.
_NEW_LESION_DISTANCE = 0.6
_NEW_LESION_SCORE = -1.5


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
        """Propose labels from `scribbles`: label values on the strokes, and 0 elsewhere."""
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
        """Propose labels from strokes and clicks together, in agreement with all of them."""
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
            int(value): self._working_mask(painted[values == value])
            for value in np.flatnonzero(np.bincount(values)[:IGNORE])
        }
        inside_pixels = self._flat_indices(inside)
        outside_pixels = self._flat_indices(outside)
        if prediction is not None:
            labels = self._amend(
                self._checked(prediction).astype(np.uint8), strokes, inside_pixels, outside_pixels
            )
        elif strokes or len(inside_pixels) or len(outside_pixels):
            labels = self._segment(strokes, inside_pixels, outside_pixels)
        else:
            raise SkinsegError(
                "There is nothing to go on yet. Paint a stroke, or click in the lesion."
            )
        flat = labels.reshape(-1)
        flat[outside_pixels[flat[outside_pixels] == LESION]] = SKIN
        flat[inside_pixels] = LESION
        flat[painted] = values
        return labels

    def _segment(
        self, strokes: dict[int, np.ndarray], inside_pixels: np.ndarray, outside_pixels: np.ndarray
    ) -> np.ndarray:
        shape = self.features.shape
        others = {value: marks for value, marks in strokes.items() if value != LESION}
        surrounding = (
            SKIN if SKIN in others or not others or len(inside_pixels) else next(iter(others))
        )
        working_labels = np.full(shape, surrounding, np.uint8)
        if len(others) > 1:
            working_labels = classify(self.features, strokes)
            working_labels[working_labels == LESION] = surrounding
            for value in others.keys() - {surrounding}:
                self._enforce_strokes(working_labels, value, surrounding, others)
        negative_mask = np.any([np.zeros(shape, bool), *others.values()], 0)
        usable = self.features.usable & (
            (working_labels != BACKGROUND) | (surrounding == BACKGROUND)
        )
        seeds = strokes.get(LESION, np.zeros(shape, bool)) & ~negative_mask
        working_labels[
            self._lesion_mask(seeds, negative_mask, usable, inside_pixels, outside_pixels)
        ] = LESION
        return self._upsample(working_labels)

    def _lesion_mask(
        self,
        seeds: np.ndarray,
        negative_mask: np.ndarray,
        usable: np.ndarray,
        inside_pixels: np.ndarray,
        outside_pixels: np.ndarray,
    ) -> np.ndarray:
        """Outline every marked lesion.

        The first mark starts a lesion, and so does any later one well clear of the others.
        """
        mask = np.zeros(seeds.shape, bool)
        evidence = np.full(seeds.shape, -8, np.float32)
        for marks in [
            *parts_of(seeds),
            *(self._working_mask(pixel[None]) for pixel in inside_pixels),
        ]:
            if mask.any() and signed_distance(mask)[marks].max() > -1:
                continue
            found = outline(self.features, marks, negative_mask, usable)
            if not mask.any() or self._is_separate_lesion(found.mask, mask, marks, found.score):
                mask = mask | found.mask
                evidence = np.maximum(evidence, found.evidence)
        if not mask.any():
            return mask
        if seeds.any() or negative_mask.any():
            mask = correcting.correct(mask, evidence, seeds, negative_mask, correcting.STROKE)
        if len(inside_pixels) or len(outside_pixels):
            mask = correcting.correct(
                mask,
                evidence,
                self._working_mask(inside_pixels),
                self._working_mask(outside_pixels) & ~self._working_mask(inside_pixels),
                correcting.CLICK,
            )
        return mask

    @staticmethod
    def _is_separate_lesion(
        found: np.ndarray, known: np.ndarray, marks: np.ndarray, score: float
    ) -> bool:
        gap = -signed_distance(known)[marks].max() / radius_of(known)
        return bool(
            gap > _NEW_LESION_DISTANCE or (not (found & known).any() and score > _NEW_LESION_SCORE)
        )

    def _amend(
        self,
        prediction: np.ndarray,
        strokes: dict[int, np.ndarray],
        inside_pixels: np.ndarray,
        outside_pixels: np.ndarray,
    ) -> np.ndarray:
        before = resize_labels(prediction, self.features.shape)
        working_labels = before.copy()
        marked = [(value, marks, correcting.STROKE) for value, marks in strokes.items()]
        marked += [
            (LESION, self._working_mask(inside_pixels), correcting.LOCAL_CLICK),
            (SKIN, self._working_mask(outside_pixels) & (before == LESION), correcting.LOCAL_CLICK),
        ]
        for value, marks, settings in marked:
            opposing_marks = (
                np.any(
                    [np.zeros_like(marks), *(each for other, each, _ in marked if other != value)],
                    0,
                )
                & ~marks
            )
            for misclassified in parts_of(marks & (working_labels != value)):
                if (working_labels[misclassified] != value).any():
                    working_labels[
                        self._correction_patch(
                            working_labels, misclassified, opposing_marks, value, settings
                        )
                        & ~opposing_marks
                    ] = value
        changed = resize_labels(
            cv2.dilate((working_labels != before).view(np.uint8), np.ones((3, 3), np.uint8)),
            self.shape,
        )
        return np.where(changed, self._upsample(working_labels), prediction)

    def _correction_patch(
        self,
        working_labels: np.ndarray,
        misclassified: np.ndarray,
        opposing_marks: np.ndarray,
        value: int,
        settings: correcting.CorrectionSettings,
    ) -> np.ndarray:
        """What to relabel around one stroke or click that the prediction contradicts."""
        class_mask = working_labels == value
        far = not class_mask.any() or -signed_distance(class_mask)[
            misclassified
        ].max() > 0.5 * radius_of(class_mask)
        if value == LESION and far:
            return outline(
                self.features,
                misclassified,
                opposing_marks,
                self.features.usable & (working_labels != BACKGROUND),
            ).mask
        if value != LESION and (working_labels[misclassified] == LESION).all():
            lesion = touching(working_labels == LESION, misclassified)
            if (
                not (lesion & opposing_marks).any()
                and signed_distance(lesion)[misclassified].max()
                > 0.7 * signed_distance(lesion).max()
            ):
                return lesion  # A mark in the middle of a lesion says that there is none.
        patch = grow_patch(self.features, working_labels, misclassified, value)
        if patch is not None:
            return patch
        neighbourhood = signed_distance(misclassified) > -max(3, min(working_labels.shape) / 40)
        if far:
            return neighbourhood
        radius = min(radius_of(class_mask), radius_of(working_labels == LESION))
        return correcting.correct(class_mask, 0, misclassified, opposing_marks, settings, radius)

    def _enforce_strokes(
        self,
        working_labels: np.ndarray,
        value: int,
        surrounding: int,
        strokes: dict[int, np.ndarray],
    ) -> None:
        """Where a stroke of either class lies in the other, give it the patch around it."""
        for label, other in ((value, surrounding), (surrounding, value)):
            for misclassified in parts_of(strokes[label] & (working_labels == other)):
                patch = grow_patch(self.features, working_labels, misclassified, label)
                working_labels[misclassified if patch is None else patch] = label

    def _upsample(self, working_labels: np.ndarray) -> np.ndarray:
        """Resize labels to the cube's size, with smooth borders."""
        if working_labels.shape == self.shape:
            return working_labels.copy()
        counts = np.bincount(working_labels.ravel())
        labels = np.full(self.shape, counts.argmax(), np.uint8)
        for value in np.flatnonzero(counts):
            if value != counts.argmax():
                soft = cv2.GaussianBlur((working_labels == value) * np.uint8(255), (3, 3), 0.7)
                np.copyto(labels, np.uint8(value), where=cv2.resize(soft, self.shape[::-1]) > 127)
        return labels

    def _working_mask(self, pixels: np.ndarray) -> np.ndarray:
        """Flat positions in the cube, as a mask at working resolution."""
        marks = np.zeros(self.features.shape, bool)
        rows, columns = np.divmod(pixels, self.shape[1])
        marks[
            (2 * rows + 1) * len(marks) // (2 * self.shape[0]),
            (2 * columns + 1) * marks.shape[1] // (2 * self.shape[1]),
        ] = True
        return marks

    def _flat_indices(self, points: Iterable[Point]) -> np.ndarray:
        pixels = []
        for point in points:
            if len(point) != 2 or not all(
                -0.5 <= coordinate < side - 0.5
                for coordinate, side in zip(point, self.shape, strict=True)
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

"""`Assistant`: a whole mask from no mark at all, or from a few strokes or clicks."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Patch
from napari_skinseg.assist.classifying import class_scores
from napari_skinseg.assist.correcting import Correction, Steps
from napari_skinseg.assist.marks import Marks, Point, checked_labels, read_marks
from napari_skinseg.assist.network import Network
from napari_skinseg.assist.picture import Picture
from napari_skinseg.assist.pipeline import Outline
from napari_skinseg.assist.viewing import MarkViewer
from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import BACKGROUND, LESION, SKIN
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.imaging.regions import touching
from napari_skinseg.imaging.resizing import likeliest, within

_CLASSIFIED_PIXELS = 200_000


class TrainedModel(Protocol):
    @property
    def marking_network(self) -> Network | None: ...

    def predict(self, cube: Cube, cache: Path | None, with_type: bool) -> Prediction: ...


class Assistant:
    """Outlines lesions in one cube. Its answers depend only on the marks that it is given.

    Parameters
    ----------
    cube
        The cube or photograph. Its digest alone will do, except for tiny lesions in a large image.
    cache
        A folder for the cube's digest. By default it is the user's own cache.
    digest
        That digest, if the caller has it already.
    adaptation
        A study's model, from `load_adaptation`, to give the first outline in place of the starter,
        and to help it answer marks.

    Examples
    --------
    >>> skinseg.Assistant(skinseg.open_cube("study/cubes/sample_001.hdr")).shape
    (48, 64)
    """

    def __init__(
        self,
        cube: Cube | Digest,
        cache: str | os.PathLike[str] | None = None,
        *,
        digest: Digest | None = None,
        adaptation: TrainedModel | None = None,
    ) -> None:
        if not isinstance(cube, Cube | Digest):
            raise SkinsegError("An assistant needs a Cube, from open_cube or Cube.from_array.")
        self._cache = Path(cache) if cache else None
        if isinstance(cube, Cube):
            digest = digest or digest_of(cube, self._cache)
            self.picture = Picture(digest.painted_over(), cube)
        elif adaptation is None:
            self.picture = Picture(cube.painted_over(), None)
        else:
            raise SkinsegError("A study's model needs the cube itself, and not only its digest.")
        self.shape = self.picture.shape
        self._model = adaptation
        self._network = adaptation.marking_network if adaptation else None
        self._window_features = lru_cache(8)(self.picture.features)
        self._steps: Steps = {}

    def outline(
        self,
        scribbles: np.ndarray | None = None,
        inside: Iterable[Point] = (),
        outside: Iterable[Point] = (),
    ) -> np.ndarray:
        """Propose labels with no mark at all. On healthy skin they hold no lesion.

        Any marks correct that outline, and leave its other lesions in place.

        Parameters
        ----------
        scribbles
            Label values on the strokes, and 0 elsewhere, as (row, column).
        inside, outside
            The (row, column) of clicks in and out of the lesion, each in the order made.

        Returns
        -------
        numpy.ndarray
            A uint8 label for every (row, column).

        Examples
        --------
        >>> assistant = skinseg.Assistant(skinseg.open_cube("study/cubes/sample_001.hdr"))
        >>> assistant.outline().shape
        (48, 64)
        """
        return self.propose(scribbles, inside, outside, self._first_labels)

    def prediction(self) -> Prediction:
        """The starter's outline with its probabilities, as a trained model gives them."""
        labels = self._with_unseen_labelled(self._outline.labels())
        return Prediction(labels, self._outline.probabilities(), starter.VALUES)

    def from_scribbles(
        self, scribbles: np.ndarray, prediction: np.ndarray | None = None
    ) -> np.ndarray:
        """Propose labels from a few strokes.

        Parameters
        ----------
        scribbles
            Label values on the strokes, and 0 elsewhere, as (row, column).
        prediction
            Labels for the marks to amend. Without it, only the marked lesions are outlined.

        Returns
        -------
        numpy.ndarray
            A uint8 label for every (row, column).

        Examples
        --------
        >>> assistant = skinseg.Assistant(skinseg.open_cube("study/cubes/sample_001.hdr"))
        >>> scribbles = skinseg.read_labels("truth/masks/sample_001.png")
        >>> scribbles[1::2] = 0
        >>> np.array_equal(assistant.from_scribbles(scribbles)[::2], scribbles[::2])
        True
        """
        return self.propose(scribbles, prediction=prediction)

    def from_clicks(
        self,
        inside: Iterable[Point],
        outside: Iterable[Point] = (),
        prediction: np.ndarray | None = None,
    ) -> np.ndarray:
        """Propose labels from clicks in and out of the lesion.

        Parameters
        ----------
        inside, outside
            The (row, column) of clicks in and out of the lesion, each in the order made.
        prediction
            Labels for the marks to amend. Without it, only the marked lesions are outlined.

        Returns
        -------
        numpy.ndarray
            A uint8 label for every (row, column).

        Examples
        --------
        >>> assistant = skinseg.Assistant(skinseg.open_cube("study/cubes/sample_001.hdr"))
        >>> int(assistant.from_clicks(inside=[(24, 32)])[24, 32])
        3
        """
        return self.propose(None, inside, outside, prediction)

    def like_strokes(self, scribbles: np.ndarray) -> np.ndarray:
        """Find all that is like the strokes, anywhere in the picture.

        Each class that has strokes gets the pixels whose spectra, or colours, are most like them.
        The rest stays as it is in the first outline, though strokes of lesion replace its lesions.

        Parameters
        ----------
        scribbles
            Label values on the strokes, and 0 elsewhere, as (row, column).

        Returns
        -------
        numpy.ndarray
            A uint8 label for every (row, column).

        Examples
        --------
        >>> assistant = skinseg.Assistant(skinseg.open_cube("study/cubes/sample_001.hdr"))
        >>> scribbles = np.zeros(assistant.shape, np.uint8)
        >>> scribbles[24, 30:34] = 3
        >>> int(assistant.like_strokes(scribbles)[25, 32])
        3
        """
        marks = read_marks(self.shape, scribbles)
        if not marks.strokes:
            raise SkinsegError("There is nothing to go on yet. Paint a stroke.")
        labels = (self._surroundings if LESION in marks.strokes else self._first_labels).copy()
        scores = self._class_scores(marks, labels)
        found = likeliest(np.array(list(scores.values())), list(scores), self.shape)
        for value in marks.strokes:
            labels[found == value] = value
        self.picture.digest.label_unseen(labels)
        marks.impose(labels)
        return labels

    def propose(
        self,
        scribbles: np.ndarray | None = None,
        inside: Iterable[Point] = (),
        outside: Iterable[Point] = (),
        prediction: np.ndarray | None = None,
        order: Sequence[bool] = (),
        network: Network | None = None,
    ) -> np.ndarray:
        """Propose labels from strokes and clicks together, in agreement with all of them.

        `order` says of each click in turn whether it is inside, if that is known. `network` is
        that of the model which made the `prediction`, if it can answer marks.
        """
        marks = read_marks(self.shape, scribbles, inside, outside, order)
        if prediction is not None:
            start = checked_labels(prediction, self.shape)
        elif marks.is_empty():
            raise SkinsegError(
                "There is nothing to go on yet. Paint a stroke, or click in the lesion."
            )
        else:
            start = self._marked_part(marks)
        labels = start.astype(np.uint8, order="C")
        if not marks.is_empty():
            windows = [self.picture.whole, *(lesion.box for lesion in self._outline.lesions)]
            networks = list(filter(None, [starter.network(), network or self._network]))
            settings = starter.settings().marks
            viewer = MarkViewer(self.picture, self._window_features, networks, settings)
            self._steps = Correction(viewer, windows, labels, marks).apply(self._steps)
            self._relabel_surroundings(labels, marks)
            if not self.picture.digest.valid_mask.all():
                np.copyto(labels, self._with_unseen_labelled(labels), where=labels != start)
        marks.impose(labels)
        return labels

    def _with_unseen_labelled(self, labels: np.ndarray) -> np.ndarray:
        labels = labels.copy()
        self.picture.digest.label_unseen(labels)
        return labels

    @cached_property
    def _outline(self) -> Outline:
        return starter.viewer(self.picture).outline()

    @cached_property
    def _first_labels(self) -> np.ndarray:
        if self._model is None or self.picture.cube is None:
            return self._with_unseen_labelled(self._outline.labels())
        return self._model.predict(self.picture.cube, self._cache, False).labels

    @cached_property
    def _surroundings(self) -> np.ndarray:
        return self._outline.surroundings()

    @cached_property
    def _features(self) -> np.ndarray:
        return self.picture.features(self.picture.whole, within(self.shape, _CLASSIFIED_PIXELS))

    def _marked_part(self, marks: Marks) -> np.ndarray:
        """The first outline, without the lesions that hold no mark."""
        labels = self._surroundings.copy()
        if marks.strokes.keys() == {BACKGROUND, LESION}:
            # With no skin painted, "background" is the user's word for all that is no lesion.
            labels[:] = BACKGROUND
        marked = np.concatenate([marks.inside, marks.lesion_strokes])
        labels[touching(self._first_labels == LESION, tuple(marked.T))] = LESION
        return self._with_unseen_labelled(labels)

    def _class_scores(self, marks: Marks, labels: np.ndarray) -> dict[int, np.ndarray]:
        whole = self.picture.whole
        grid = self._features.shape[:2]
        strokes = {value: whole.mask_of(points, grid) for value, points in marks.strokes.items()}
        return class_scores(self._features, strokes, whole.sample(labels, grid))

    def _relabel_surroundings(self, labels: np.ndarray, marks: Marks) -> None:
        """A stroke that lies in another class takes the patch around it that is like it. If skin
        is painted too, it takes every such patch. Lesions stay."""
        misplaced = [
            value
            for value in marks.other_classes
            if not np.isin(labels[tuple(marks.strokes[value].T)], (value, LESION)).all()
        ]
        if not misplaced:
            return
        whole = self.picture.whole
        lesion = labels == LESION
        scores = self._class_scores(marks, labels)
        for value in misplaced:
            lesion_logits = scores[value]
            if value == SKIN or SKIN not in marks.strokes:
                seeds = whole.mask_of(marks.strokes[value], lesion_logits.shape)
                lesion_logits = Patch.of(
                    whole, lesion_logits, touching(lesion_logits > 0, seeds)
                ).logits
            Patch(whole, lesion_logits).paint(labels, value)
        labels[lesion] = LESION

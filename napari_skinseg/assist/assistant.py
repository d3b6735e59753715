"""`Assistant`: a whole mask from no mark at all, or from a few strokes or clicks."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.special import expit

from napari_skinseg.assist.adaptation import Adaptation, Border, BorderSamples
from napari_skinseg.assist.boxes import Patch
from napari_skinseg.assist.classifying import label_surroundings, relabel_around_strokes
from napari_skinseg.assist.correcting import Correction
from napari_skinseg.assist.features import Features, make_features
from napari_skinseg.assist.finders import CubeFinder, Finder, PhotographFinder
from napari_skinseg.assist.first_outline import first_background
from napari_skinseg.assist.marks import NO_POINTS, Marks, Point, checked_labels, read_marks
from napari_skinseg.assist.picture import Picture
from napari_skinseg.assist.regions import distance_to, parts_of, radius_of, touching
from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import BACKGROUND, LESION, SKIN
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.imaging.resizing import within

# A lesion mark within this many radii of a lesion in the first outline is about that lesion.
_NEAR = 0.6
_OVERVIEW_PIXELS = 100_000


class Assistant:
    """Outlines lesions in one cube. It prepares the cube once, and answers any marks afresh.

    Parameters
    ----------
    cube
        The cube or photograph. Its digest alone will do, except for tiny lesions in a large image.
    cache
        A folder for the cube's digest. By default it is the user's own cache.
    digest
        That digest, if the caller has it already.
    adaptation
        From `load_adaptation`, so that outlines follow the way that a study is drawn.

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
        adaptation: Adaptation | None = None,
    ) -> None:
        if not isinstance(cube, Cube | Digest):
            raise SkinsegError("An assistant needs a Cube, from open_cube or Cube.from_array.")
        if isinstance(cube, Digest):
            self._picture = Picture(cube, None)
        else:
            self._picture = Picture(digest or digest_of(cube, Path(cache) if cache else None), cube)
        self.shape = self._picture.shape
        self._adaptation = adaptation
        self._finder: Finder = (
            PhotographFinder(self._picture)
            if self._picture.is_photograph
            else CubeFinder(self._picture, self.features)
        )

    @cached_property
    def features(self) -> Features:
        return make_features(self._picture.digest)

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
        marks = read_marks(self.shape, scribbles, inside, outside)
        labels = self._initial_labels(marks, SKIN, self._first_lesions)
        self._picture.digest.ignore_missing(labels)
        return self._corrected(labels, marks)

    def prediction(self) -> Prediction:
        """The first outline with its probabilities, as a trained model gives them."""
        whole = self._picture.whole
        grid = within(self.shape, _OVERVIEW_PIXELS)
        levels = [each.on(whole, grid) for each in self._first_lesions]
        lesion = expit(np.max([np.full(grid, -8, np.float32), *levels], 0))
        background = (1 - lesion) * expit(self._background.on(whole, grid))
        probabilities = np.array([background, 1 - lesion - background, lesion])
        return Prediction(self.outline(), probabilities, (BACKGROUND, SKIN, LESION))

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

    def propose(
        self,
        scribbles: np.ndarray | None = None,
        inside: Iterable[Point] = (),
        outside: Iterable[Point] = (),
        prediction: np.ndarray | None = None,
    ) -> np.ndarray:
        """Propose labels from strokes and clicks together, in agreement with all of them."""
        marks = read_marks(self.shape, scribbles, inside, outside)
        if prediction is not None:
            labels = checked_labels(prediction, self.shape).astype(np.uint8, order="C")
            return self._corrected(labels, marks)
        if marks.is_empty():
            raise SkinsegError(
                "There is nothing to go on yet. Paint a stroke, or click in the lesion."
            )
        others = marks.other_classes
        surrounding = SKIN if SKIN in others or not others or len(marks.inside) else others[0]
        lesions = [lesion for lesion in self._first_lesions if _is_marked(lesion, marks)]
        return self._corrected(self._initial_labels(marks, surrounding, lesions), marks)

    def border_samples(self, labels: np.ndarray) -> BorderSamples | None:
        """Compare the largest lesion in `labels` with the one proposed for a click in its middle.

        None if there is no lesion, or the two have little in common.
        """
        drawn = self._picture.whole.sample(labels, within(self.shape, _OVERVIEW_PIXELS)) == LESION
        if not drawn.any():
            return None
        middle = np.unravel_index(distance_to(~parts_of(drawn)[0]).argmax(), drawn.shape)
        click = ((np.array([middle]) + 0.5) * self.shape / drawn.shape).astype(np.intp)
        marks = read_marks(self.shape, None, click, ())
        wanted = (lesion for lesion in self._finder.first_lesions if _is_marked(lesion, marks))
        lesion = next(wanted, None) or self._finder.find(click, NO_POINTS, labels).lesion
        return BorderSamples.of(Border.of(lesion, self._finder, self.shape), labels)

    @cached_property
    def _first_lesions(self) -> list[Patch]:
        lesions = self._finder.first_lesions
        if self._adaptation is None:
            return lesions
        return [self._adaptation.apply(lesion, self._finder, self.shape) for lesion in lesions]

    @cached_property
    def _background(self) -> Patch:
        return first_background(self._picture)

    def _initial_labels(self, marks: Marks, surrounding: int, lesions: list[Patch]) -> np.ndarray:
        """Label every pixel, before any lesion is corrected."""
        others = marks.other_classes
        classified = surrounding in others and len(others) > 1
        if classified:
            labels = label_surroundings(self.features, marks, surrounding, self.shape)
        else:
            labels = np.full(self.shape, surrounding, np.uint8)
        # A cube's spectra tell a marked background better than its colours do.
        if self._picture.is_photograph or not (classified and BACKGROUND in others):
            _unmarked_background(self._background, marks).paint(labels, BACKGROUND)
        for lesion in lesions:
            lesion.paint(labels, LESION)
        return labels

    def _corrected(self, labels: np.ndarray, marks: Marks) -> np.ndarray:
        Correction(self._finder, self._adaptation, labels, marks).apply()
        under_strokes = {
            value: labels[tuple(marks.strokes[value].T)] for value in marks.other_classes
        }
        if any((found != value).any() for value, found in under_strokes.items()):
            relabel_around_strokes(self.features, labels, marks)
        marks.impose(labels)
        return labels


def _unmarked_background(background: Patch, marks: Marks) -> Patch:
    """The background, without the parts that have a mark of the body well inside them."""
    body = [points for value, points in marks.strokes.items() if value != BACKGROUND]
    seeds = background.box.mask_of(np.concatenate([marks.inside, *body])) & (background.level > 3)
    return Patch(background.box, np.where(touching(background.mask, seeds), -1, background.level))


def _is_marked(lesion: Patch, marks: Marks) -> bool:
    """Whether the marks are about this lesion of the first outline."""
    inside = np.concatenate([marks.inside, marks.lesion_strokes])
    if not len(inside):
        return len(marks.outside) > 0
    grid = lesion.level.shape
    distance = distance_to(lesion.mask)
    near = distance[lesion.box.cells(inside, grid)] < _NEAR * radius_of(lesion.mask)
    return bool(near.any() or lesion.mask[lesion.box.cells(marks.outside, grid)].any())

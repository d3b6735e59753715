"""How a study's borders differ from the starter's: fitting that, and applying it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Box, Patch
from napari_skinseg.assist.finders import Finder
from napari_skinseg.assist.first_outline import ZOOM
from napari_skinseg.assist.regions import radius_of, signed_distance
from napari_skinseg.formats.model_cards import ADAPTATION
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.resizing import Shape, resize, within
from napari_skinseg.storage import read_record
from napari_skinseg.study import versions
from napari_skinseg.study.folder import StudyLike, as_study

FORMAT = 1

_GRID_PIXELS = 50_000
# Shifts are fitted within this many radii of the border, and never exceed twice as many.
_BAND = 0.15
_RIDGE = 4
# One or two lesions are no habit, so the fit counts in full only from this many.
_ENOUGH_LESIONS = 5
_SAMPLES = 400


class Adaptation(BaseModel):
    """A shift of the starter's borders towards those that a study's annotators draw.

    The border moves out by `margin` pixels, which is the annotator's habit, and by a linear
    function of the picture network's features, in radii, which follows the study's lesions.
    The features are those of the starter with this `checksum`.
    """

    format: int = FORMAT
    margin: float = Field(0, ge=-10_000, le=10_000)
    weights: list[FiniteFloat] = []
    bias: FiniteFloat = 0
    checksum: str = ""

    def save(self, folder: Path) -> None:
        """Write it into a model's folder."""
        (folder / ADAPTATION).write_text(self.model_dump_json(), encoding="utf-8")

    def apply(self, lesion: Patch, finder: Finder, image: Shape) -> Patch:
        border = Border.of(lesion, finder, image, self.margin)
        level = border.distance + max(self.margin, -border.radius / 2)
        if self.checksum == starter.checksum() and len(self.weights) == len(border.fine):
            shift = np.tensordot(np.array(self.weights, np.float32), border.fine, 1) + self.bias
            level += border.radius * resize(shift.clip(-2 * _BAND, 2 * _BAND), level.shape)
        return Patch(border.box, cv2.GaussianBlur(level, (0, 0), 0.8))


@dataclass(frozen=True, eq=False)
class Border:
    """A lesion in its window, with the signed `distance` from its border in the image's pixels."""

    box: Box
    distance: np.ndarray
    radius: float
    fine: np.ndarray

    @classmethod
    def of(cls, lesion: Patch, finder: Finder, image: Shape, margin: float = 0) -> "Border":
        box = lesion.bounds.window(ZOOM, image)
        if min(np.subtract(box.shape, lesion.bounds.shape)) < 3 * margin:
            box = box.resized(np.add(box.shape, 2 * margin), image)
        mask = lesion.on(box, within(box.shape, _GRID_PIXELS)) > 0
        cell = box.height / len(mask)
        fine = finder.encoding(box, lesion.on(box) > 0).fine
        return cls(box, cell * signed_distance(mask), cell * radius_of(mask), fine)


@dataclass(frozen=True, eq=False)
class BorderSamples:
    """Samples along one lesion's border.

    `shifts` is how many pixels further out it was drawn, and `features` is (place, feature).
    """

    shifts: np.ndarray
    features: np.ndarray
    radius: float

    @classmethod
    def of(cls, border: Border, labels: np.ndarray) -> "BorderSamples | None":
        """Sample the drawn border. None if the drawn lesion hardly overlaps the proposed one."""
        grid = border.distance.shape
        drawn = border.box.sample(labels, grid) == LESION
        found = border.distance > 0
        if np.count_nonzero(drawn & found) <= 0.3 * np.count_nonzero(drawn | found):
            return None
        shifts = signed_distance(drawn) * (border.box.height / grid[0]) - border.distance
        places = np.argwhere(np.abs(border.distance) < _BAND * border.radius + 1)
        if not len(places):
            return None
        places = places[:: 1 + len(places) // _SAMPLES]
        rows, columns = (places * border.fine.shape[1:] // grid).T
        return cls(shifts[tuple(places.T)], border.fine[:, rows, columns].T, border.radius)


def load_adaptation(study: StudyLike) -> Adaptation | None:
    """Load what the starter learned of a study's way of drawing, at its last Retrain.

    Parameters
    ----------
    study
        The study.

    Returns
    -------
    Adaptation or None
        For an `Assistant`. It is None if the current model has none, or there is no model.

    Examples
    --------
    >>> adaptation = skinseg.load_adaptation(skinseg.Study("study"))
    >>> cube = skinseg.open_cube("study/cubes/sample_011.hdr")
    >>> labels = skinseg.Assistant(cube, adaptation=adaptation).outline()
    """
    study = as_study(study)
    if study.manifest.current_model is None:
        return None
    path = versions.model_folder(study, study.manifest.current_model) / ADAPTATION
    return read_record(path, Adaptation, FORMAT) if path.is_file() else None


def fit_adaptation(lesions: Iterable[BorderSamples]) -> Adaptation:
    """The margin is the typical lesion's, and a ridge regression explains what is left."""
    lesions = list(lesions)
    if not lesions:
        return Adaptation()
    margin = float(np.median([np.median(each.shifts) for each in lesions]))
    features = np.concatenate([each.features for each in lesions])
    rest = np.concatenate([(each.shifts - margin) / each.radius for each in lesions])
    centre = features.mean(0)
    spread = features.std(0) + 0.05
    scaled = (features - centre) / spread
    gram = scaled.T @ scaled / len(scaled) + _RIDGE * np.eye(len(centre))
    moments = scaled.T @ rest.clip(-2 * _BAND, 2 * _BAND) / len(scaled)
    trust = min(1, len(lesions) / _ENOUGH_LESIONS)
    weights = trust * np.linalg.solve(gram, moments) / spread
    return Adaptation(
        margin=trust * margin,
        weights=weights.tolist(),
        bias=-float(weights @ centre),
        checksum=starter.checksum(),
    )

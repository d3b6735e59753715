"""A trained model of any method: storing and applying it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import safetensors.numpy

from napari_skinseg.assist.network import Network
from napari_skinseg.errors import reading
from napari_skinseg.formats import model_cards as files
from napari_skinseg.formats.model_cards import ModelCard
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.prediction import NO_LESION, Prediction, TypedLesion
from napari_skinseg.imaging.resizing import likeliest
from napari_skinseg.methods.auto.segmenter import marking_network
from napari_skinseg.methods.contract import Arrays, Segmenter
from napari_skinseg.methods.lesion_features import only_lesion
from napari_skinseg.methods.lesion_types import LesionTypes, TypesCard
from napari_skinseg.methods.part_finder import PartFinder
from napari_skinseg.methods.registry import find_method
from napari_skinseg.methods.scans import Scan
from napari_skinseg.scoring.lesions import deepest_pixel, lesion_map
from napari_skinseg.scoring.risk import choose_type

_MOST_TYPED = 12


@dataclass
class Model:
    """A trained model, which `Model.load` reads from its folder.

    Parameters
    ----------
    card
        Its method, classes, wavelengths, preparation and scores.
    segmenter
        The method's trained part.
    lesion_types
        The classifier of lesion types, if it has one.
    risk_order
        Diagnoses, riskiest first, for close calls between types.
    part_finder
        The classifier of the parts of a lesion, if it has one.

    Examples
    --------
    >>> skinseg.Model.load("study/models/v1").card.classes
    {1: 'background', 2: 'skin', 3: 'lesion'}
    """

    card: ModelCard
    segmenter: Segmenter
    lesion_types: LesionTypes | None = None
    risk_order: list[str] = field(default_factory=list)
    part_finder: PartFinder | None = None

    @property
    def types(self) -> list[str]:
        """The diagnoses that it tells apart."""
        return self.lesion_types.types if self.lesion_types else self.segmenter.types

    @cached_property
    def marking_network(self) -> Network | None:
        """What answers an `Assistant`'s clicks and strokes, if this model can."""
        return marking_network(self.card, self.segmenter.arrays)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Model:
        """Read a model.

        Parameters
        ----------
        folder
            A model's folder, such as a study's `models/v1`.

        Returns
        -------
        Model
            The model, ready to predict.

        Examples
        --------
        >>> skinseg.Model.load("study/models/v1").card.method
        'auto'
        """
        folder = Path(folder)
        card = files.read_card(folder)
        files.check_files(folder, card)
        model = cls(card, find_method(card.method).segmenter(card))
        with reading(folder / files.WEIGHTS):
            arrays = _read_arrays(folder / files.WEIGHTS)
        with reading(folder / files.CARD):
            model.segmenter.restore(files.read_layout(folder), arrays)
        if (folder / files.TYPES_CARD).exists():
            with reading(folder / files.TYPES_WEIGHTS):
                stored = TypesCard.model_validate_json((folder / files.TYPES_CARD).read_bytes())
                model.risk_order = stored.risk_order
                if stored.types:
                    arrays = _read_arrays(folder / files.TYPES_WEIGHTS)
                    model.lesion_types = LesionTypes.restore(stored, arrays)
        if card.parts:
            with reading(folder / files.PARTS_WEIGHTS):
                arrays = _read_arrays(folder / files.PARTS_WEIGHTS)
                model.part_finder = PartFinder.restore(list(card.parts), arrays)
        return model

    def save(self, folder: Path) -> None:
        layout = self.segmenter.layout.model_dump(mode="json", by_alias=True)
        _write_arrays(folder / files.WEIGHTS, self.segmenter.arrays())
        if self.types:
            stored = self.lesion_types.card if self.lesion_types else TypesCard(types=None)
            stored = stored.model_copy(update={"risk_order": self.risk_order})
            (folder / files.TYPES_CARD).write_text(stored.model_dump_json(), encoding="utf-8")
        if self.lesion_types:
            _write_arrays(folder / files.TYPES_WEIGHTS, self.lesion_types.arrays())
        if self.part_finder:
            _write_arrays(folder / files.PARTS_WEIGHTS, self.part_finder.arrays())
        card = self.card.model_copy(update={"files": files.checksums(folder)})
        files.write_card(folder, card, layout)

    def predict(
        self,
        cube: Cube,
        cache: Path | None = None,
        with_type: bool = True,
        digest: Digest | None = None,
    ) -> Prediction:
        """Segment a cube or a photograph. Pixels with no data are labelled ignore.

        Parameters
        ----------
        cube
            It must cover the model's wavelengths, on the model's value scale.
        cache
            A folder for the cube's digest, in place of the user's own cache.
        with_type
            Whether to give each lesion a type, if the model knows types.
        digest
            The cube's digest, if it is at hand already.

        Returns
        -------
        Prediction
            Its `labels`, `probabilities` and, with types, `lesion_type`, `types` and `lesions`.
            If it finds parts of a lesion, `parts` holds their values, and 0 elsewhere.

        Examples
        --------
        >>> cube = skinseg.open_cube("study/cubes/sample_011.hdr")
        >>> skinseg.Model.load("study/models/v1").predict(cube).labels.shape
        (48, 64)
        """
        scan = Scan(cube, self.card.spec, cache, recorded_digest=digest)
        if self.card.format == 2:
            scan = replace(scan, find_skin=resolve_name(f"{__package__}.auto.release_2:skin_mask"))
        values = tuple(self.card.classes)
        output = self.segmenter.predict(scan)
        labels = output.labels
        if labels is None:
            labels = likeliest(output.probabilities, values, cube.shape[1:])
        scan.digest.label_unseen(labels)
        parts = self.part_finder.find(scan, labels) if self.part_finder else None
        prediction = Prediction(
            labels, output.probabilities, values, sure_from=self._sure_from, parts=parts
        )
        if not (self.types and with_type):
            return prediction
        if self.lesion_types:
            types = self.lesion_types.probabilities(scan, labels)
        else:
            types = output.types if (labels == LESION).any() else {}
        if not types:
            return replace(prediction, lesion_type=NO_LESION, types=dict.fromkeys(self.types, 0.0))
        lesions = tuple(self._each_type(scan, labels))
        return replace(prediction, lesion_type=self._choose(types), types=types, lesions=lesions)

    @property
    def _sure_from(self) -> float:
        return self.lesion_types.card.sure_from if self.lesion_types else 0

    def _choose(self, types: dict[str, float]) -> str:
        return choose_type(types, self.risk_order, self._sure_from)

    def _each_type(self, scan: Scan, labels: np.ndarray) -> Iterator[TypedLesion]:
        numbers = lesion_map(labels)
        if self.lesion_types is None or numbers.max() < 2:
            return
        for number in range(1, min(numbers.max(), _MOST_TYPED) + 1):
            types = self.lesion_types.probabilities(scan, only_lesion(labels, numbers, number))
            if types and (pixel := deepest_pixel(numbers == number)):
                yield TypedLesion(pixel, self._choose(types), types)


@lru_cache(maxsize=2)
def stored_marking_network(folder: Path, token: str) -> Network | None:
    """What `Model.marking_network` gives, without the torch that loading a model may import."""
    card = files.read_card(folder)
    files.check_files(folder, card)
    with reading(folder / files.WEIGHTS):
        arrays = partial(_read_arrays, folder / files.WEIGHTS)
        if network := marking_network(card, arrays):
            network.check(outputs=1)
        return network


def _read_arrays(path: Path) -> Arrays:
    return {name: array.copy() for name, array in safetensors.numpy.load(path.read_bytes()).items()}


def _write_arrays(path: Path, arrays: Arrays) -> None:
    path.write_bytes(
        safetensors.numpy.save(
            {name: np.asarray(array, order="C") for name, array in arrays.items()}
        )
    )

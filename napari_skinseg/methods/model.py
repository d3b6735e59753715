"""A trained model of any method: fitting, storing and applying it."""

import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats import model_cards as files
from napari_skinseg.formats.model_cards import ModelCard
from napari_skinseg.imaging.classes import IGNORE, LESION, NOT_LESION, SKIN
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.prediction import NO_LESION, Prediction, TypedLesion
from napari_skinseg.imaging.progress import counting
from napari_skinseg.imaging.resizing import likeliest, resize_labels
from napari_skinseg.methods.contract import Arrays, Budget, Fit, Segmenter
from napari_skinseg.methods.encoders import resolve_encoder
from napari_skinseg.methods.lesion_types import LesionTypes, only_lesion
from napari_skinseg.methods.registry import find_method
from napari_skinseg.methods.scans import Scan, shared_bands
from napari_skinseg.scoring.lesions import deepest_pixel, lesion_map
from napari_skinseg.scoring.risk import choose_type

# torch's random state belongs to the whole process.
_FIT_LOCK = threading.Lock()
_MOST_TYPED = 12


@dataclass
class Model:
    segmenter: Segmenter
    lesion_types: LesionTypes | None = None
    risk_order: list[str] = field(default_factory=list)

    @property
    def card(self) -> ModelCard:
        return self.segmenter.card

    @property
    def types(self) -> list[str]:
        """The diagnoses that it tells apart."""
        return self.lesion_types.types if self.lesion_types else self.card.layout.get("types", [])

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Model":
        folder = Path(folder)
        card = files.read_card(folder)
        with reading(folder / files.WEIGHTS):
            model = cls(find_method(card.method).segmenter(card))
            model.segmenter.restore(_read_arrays(folder / files.WEIGHTS))
        if (folder / files.TYPES_CARD).exists():
            with reading(folder / files.TYPES_WEIGHTS):
                stored = json.loads((folder / files.TYPES_CARD).read_bytes())
                model.risk_order = stored["risk_order"]
                if stored["types"]:
                    arrays = _read_arrays(folder / files.TYPES_WEIGHTS)
                    model.lesion_types = LesionTypes.restore(stored["types"], arrays)
        return model

    def save(self, folder: Path) -> None:
        (folder / files.CARD).write_text(self.card.model_dump_json(indent=1), encoding="utf-8")
        _write_arrays(folder / files.WEIGHTS, self.segmenter.arrays())
        if self.types:
            stored = {"types": self.lesion_types and self.types, "risk_order": self.risk_order}
            (folder / files.TYPES_CARD).write_text(json.dumps(stored))
        if self.lesion_types:
            _write_arrays(folder / files.TYPES_WEIGHTS, self.lesion_types.arrays())

    def predict(self, cube: Cube, cache: Path | None = None, with_type: bool = True) -> Prediction:
        """Segment a cube.

        Pixels with no data are labelled ignore. `cache` is a folder for the cube's digest.
        """
        scan = Scan(cube, self.card, cache)
        values = tuple(self.card.classes)
        try:
            output = self.segmenter.predict(scan)
        except KeyError as entry:
            raise SkinsegError(
                f"This model's {files.CARD} is damaged: it lacks {entry}."
                " Restore another version, or retrain."
            ) from entry
        labels = likeliest(output.probabilities, values, cube.shape[1:])
        if not scan.digest.valid_mask.all():
            labels[~resize_labels(scan.digest.valid_mask, labels.shape)] = IGNORE
        prediction = Prediction(labels, output.probabilities, values)
        if not (self.types and with_type):
            return prediction
        if self.lesion_types:
            types = self.lesion_types.probabilities(scan.digest, labels)
        else:
            types = output.types if (labels == LESION).any() else {}
        if not types:
            return replace(prediction, lesion_type=NO_LESION, types=dict.fromkeys(self.types, 0.0))
        lesion_type, lesions = choose_type(types, self.risk_order), self._each_type(scan, labels)
        return replace(prediction, lesion_type=lesion_type, types=types, lesions=tuple(lesions))

    def _each_type(self, scan: Scan, labels: np.ndarray) -> Iterator[TypedLesion]:
        numbers = lesion_map(labels)
        if self.lesion_types is None or numbers.max() < 2:
            return
        for number in range(1, min(numbers.max(), _MOST_TYPED) + 1):
            types = self.lesion_types.probabilities(
                scan.digest, only_lesion(labels, numbers, number)
            )
            if types and (pixel := deepest_pixel(numbers == number)):
                yield TypedLesion(pixel, choose_type(types, self.risk_order), types)


def blank_card(
    method: str, changes: Mapping[str, Any], fit: Fit, classes: Mapping[int, str]
) -> ModelCard:
    """The card of a model that is about to be trained. Refuses cases that cannot train one."""
    chosen = find_method(method)
    options = chosen.options(changes)
    used = _labelled_classes(fit, classes)
    cubes = [example.open() for example in fit.examples]
    card = ModelCard.model_validate(
        shared_bands(cubes)
        | {
            "method": chosen.name,
            "options": resolve_encoder(options, fit.budget).model_dump(),
            "classes": used,
            "seed": fit.budget.seed,
            "trained_on": sorted({example.fingerprint for example in fit.examples}),
            "synthetic": any(example.synthetic for example in fit.examples),
        }
    )
    for cube in cubes:
        Scan(cube, card).band_map()
    return card


def _labelled_classes(fit: Fit, classes: Mapping[int, str]) -> dict[int, str]:
    present: set[int] = set()
    for example in counting(fit.examples, "Reading masks", fit.on_progress):
        present.update(
            np.flatnonzero(np.bincount(example.targets().ravel(), minlength=256)).tolist()
        )
    used = {
        value: name
        for value, name in classes.items()
        if value in present or (value == SKIN and NOT_LESION in present)
    }
    if not used:
        raise SkinsegError("Nothing is labelled yet. Paint some lesion and some skin, then train.")
    if len(used) < 2 or LESION not in used:
        labelled = " and ".join(used.values())
        if len(used) == 1:
            labelled = f"one class, {labelled},"
        raise SkinsegError(
            f"Only {labelled} is labelled in the training cases. Training needs at least two"
            " classes, lesion among them: paint lesion and skin."
        )
    return used


def can_continue(earlier: ModelCard, card: ModelCard) -> bool:
    same = {"method", "options", "classes", "wavelengths", "bands", "scale"}
    resumable = find_method(card.method).segmenter(card).resumable
    return resumable and earlier.model_dump(include=same) == card.model_dump(include=same)


def fit_model(
    card: ModelCard, fit: Fit, risk_order: Sequence[str] = (), start: Model | None = None
) -> Model:
    """Train the model that `card` describes, from scratch or on from `start`."""
    segmenter = find_method(card.method).segmenter(card)
    options = segmenter.options
    needs_type_classifier = options.lesion_types and not getattr(options, "type_classes", False)
    with seeded(fit.budget):
        if start is not None:
            card.layout = start.card.layout
            card.started_from = start.card.token
            card.trained_on = sorted({*card.trained_on, *start.card.trained_on})
            segmenter.restore(start.segmenter.arrays())
        segmenter.fit(fit)
        types = LesionTypes.fit(fit, card, options.pretrained) if needs_type_classifier else None
    return Model(segmenter, types, list(risk_order))


@contextmanager
def seeded(budget: Budget) -> Iterator[None]:
    with _FIT_LOCK, torch.random.fork_rng(devices=[]):
        torch.manual_seed(budget.seed)
        torch.set_num_threads(budget.threads)
        yield


def _read_arrays(path: Path) -> Arrays:
    return {name: array.copy() for name, array in safetensors.numpy.load(path.read_bytes()).items()}


def _write_arrays(path: Path, arrays: Arrays) -> None:
    path.write_bytes(
        safetensors.numpy.save(
            {name: np.asarray(array, order="C") for name, array in arrays.items()}
        )
    )

"""What a method is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from napari_skinseg.formats.model_cards import ModelCard, ModelSpec
from napari_skinseg.imaging.classes import BACKGROUND, NOT_LESION, SKIN
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.imaging.progress import ProgressCallback, ignore_progress
from napari_skinseg.imaging.threads import usable_threads
from napari_skinseg.methods.scans import Scan, merges_background
from napari_skinseg.scoring.splitting import split_patients

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Example:
    """One labelled cube. Both are fetched on demand, so that memory stays flat.

    `complete` says that every pixel is labelled. If its lesions were told apart, `lesions` holds
    a pixel in each and its diagnosis, and `diagnosis` is None unless they share one.

    `name` is for messages. `cube_key` and `mask_key` change whenever the cube or the mask does,
    and without them nothing is cached. Training draws the example `weight` times as often.

    `drawn_by` is "model" if a trained model had any part in the mask, and "assistant" if the
    starter or the assistant had. `is_corrected` is False for a model's outline, approved as it was.

    `parts` gives the pixels of each part of a lesion that was looked for, by its value.
    """

    open: Callable[[], Cube]
    targets: Callable[[], np.ndarray]
    patient: str
    fingerprint: str
    diagnosis: str | None = None
    complete: bool = True
    synthetic: bool = False
    lesions: tuple[tuple[tuple[int, int] | None, str | None], ...] = ()
    name: str = "A case"
    cube_key: str = ""
    mask_key: str = ""
    weight: int = 1
    drawn_by: Literal["person", "assistant", "model"] = "person"
    is_corrected: bool = True
    parts: Callable[[], dict[int, np.ndarray]] = dict

    def training_targets(self) -> np.ndarray:
        """Its targets. In a mask with background marked, the rest of "not lesion" is skin."""
        targets = self.targets()
        if (targets == BACKGROUND).any():
            return np.where(targets == NOT_LESION, np.uint8(SKIN), targets)
        return targets

    def is_known_to(self, card: ModelCard) -> bool:
        """Whether its cube and mask are as they were when that model was trained."""
        return card.masks.get(self.fingerprint) == self.mask_key

    @property
    def diagnoses(self) -> list[str | None]:
        return [diagnosis for _, diagnosis in self.lesions] or [self.diagnosis]


@dataclass(frozen=True)
class Budget:
    """The time and step limits of a fit, which ends at whichever comes first.

    `threads` is here because it changes the rounding.
    """

    seconds: float | None = None
    steps: int | None = None
    seed: int = 0
    threads: int = field(default_factory=usable_threads)

    def share(self, part: float) -> Budget:
        steps = self.steps and max(1, round(self.steps * part))
        return replace(self, seconds=self.seconds and self.seconds * part, steps=steps)

    def spent(self, steps: int, seconds: float) -> float:
        return max(steps / (self.steps or np.inf), seconds / (self.seconds or np.inf))


@dataclass(frozen=True)
class Fit:
    """The examples and budget of one training run.

    `validation_examples` feed the live score curve and must not influence the model. `cache` is
    the folder of the cubes' digests. `parts` names the parts of a lesion that are to be learnt.
    """

    examples: Sequence[Example]
    budget: Budget
    validation_examples: Sequence[Example] = ()
    on_progress: ProgressCallback = ignore_progress
    cache: Path | None = None
    preparation: Preparation = field(default_factory=Preparation)
    parts: Mapping[int, str] = field(default_factory=dict)

    def load(self, example: Example, spec: ModelSpec) -> tuple[Scan, np.ndarray]:
        """The scan and its targets, with only valid pixels labelled."""
        scan = Scan(example.open(), spec, self.cache)
        targets = example.training_targets()
        targets = targets * scan.digest.valid_at(targets.shape)
        if merges_background(spec):
            targets[targets == BACKGROUND] = NOT_LESION
        return scan, targets


@dataclass(frozen=True)
class Effort:
    """How long something trained.

    Parameters
    ----------
    steps, seconds
        The steps that were taken, and their time.

    Examples
    --------
    >>> (skinseg.Effort(steps=2) + skinseg.Effort(steps=3)).steps
    5
    """

    steps: int = 0
    seconds: float = 0

    def __add__(self, other: Effort) -> Effort:
        return Effort(self.steps + other.steps, self.seconds + other.seconds)


@dataclass(frozen=True)
class Output:
    """What a `Segmenter` predicts for one cube.

    Parameters
    ----------
    probabilities
        As (class, row, column) at any resolution, in the order of the model's classes.
    types
        Each diagnosis's probability, from a method that tells them apart by itself.
    labels
        At the cube's size, from a method that places borders more finely than its probabilities.

    Examples
    --------
    >>> skinseg.Output(np.full((2, 4, 5), 0.5)).types
    {}
    """

    probabilities: np.ndarray
    types: dict[str, float] = field(default_factory=dict)
    labels: np.ndarray | None = None


class Segmenter(ABC):
    """The base of every method's learner.

    A trained one is stored as its `arrays` and its `layout`, a pydantic record of what `fit`
    decided.

    Parameters
    ----------
    spec
        The model's classes, wavelengths and value scale.
    options
        The method's settings.

    Examples
    --------
    >>> sorted(skinseg.Segmenter.__abstractmethods__)
    ['arrays', 'fit', 'predict', 'restore']
    """

    layout: BaseModel

    resumable = False
    """Whether `fit` after `restore` carries on from those weights."""

    def __init__(self, spec: ModelSpec, options: Any) -> None:
        self.spec = spec
        self.options = options

    @property
    def types(self) -> list[str]:
        """The diagnoses that it tells apart by itself."""
        return []

    @property
    def parameters(self) -> int:
        return sum(array.size for array in self.arrays().values())

    @abstractmethod
    def fit(self, fit: Fit) -> Effort:
        """Learn, and set `layout`. `fit.load(example, self.spec)` gives a scan and its labels."""

    @abstractmethod
    def predict(self, scan: Scan) -> Output:
        """Label a scan, whose `bands(shape)` are on the model's wavelengths."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """What was learnt, by name, for storing."""

    @abstractmethod
    def restore(self, layout: Mapping[str, Any], arrays: Arrays) -> None:
        """Take up a stored `layout` and `arrays` again."""


def split_by_patient(
    examples: Sequence[Example], share: float, seed: int
) -> tuple[list[int], list[int]]:
    """Split into training and validation indices, the latter for about `share` of the patients."""
    complete = {example.patient for example in examples if example.complete}
    chosen = split_patients([each.patient for each in examples], share, seed, first=complete)
    return np.flatnonzero(~chosen).tolist(), np.flatnonzero(chosen).tolist()


def prefix(name: str, arrays: Arrays) -> Arrays:
    return {f"{name}.{key}": array for key, array in arrays.items()}


def unprefix(name: str, arrays: Arrays) -> Arrays:
    start = f"{name}."
    return {
        key.removeprefix(start): array for key, array in arrays.items() if key.startswith(start)
    }

"""What a method is given, and what it must do."""

import os
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_skinseg.formats.model_cards import ModelCard
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.progress import ProgressCallback, ignore_progress
from napari_skinseg.imaging.resizing import resize_labels
from napari_skinseg.methods.scans import Scan

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Example:
    """One labelled cube. Both are fetched on demand, so that memory stays flat.

    `complete` says that every pixel is labelled. If its lesions were told apart, `lesions` holds
    a pixel in each and its diagnosis, and `diagnosis` is None unless they share one.
    """

    open: Callable[[], Cube]
    targets: Callable[[], np.ndarray]
    patient: str
    fingerprint: str
    diagnosis: str | None = None
    complete: bool = True
    synthetic: bool = False
    lesions: tuple[tuple[tuple[int, int] | None, str | None], ...] = ()

    @property
    def diagnoses(self) -> list[str | None]:
        return [diagnosis for _, diagnosis in self.lesions] or [self.diagnosis]


def usable_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(8, cores or 1)


@dataclass(frozen=True)
class Budget:
    """The time and step limits of a fit, which ends at whichever comes first.

    `threads` is here because it changes the rounding.
    """

    seconds: float | None = None
    steps: int | None = None
    seed: int = 0
    threads: int = field(default_factory=usable_threads)

    def share(self, part: float) -> "Budget":
        steps = self.steps and max(1, round(self.steps * part))
        return replace(self, seconds=self.seconds and self.seconds * part, steps=steps)

    def spent(self, steps: int, seconds: float) -> float:
        return max(steps / (self.steps or np.inf), seconds / (self.seconds or np.inf))


@dataclass(frozen=True)
class Fit:
    """The examples and budget of one training run.

    `validation_examples` feed the live score curve and must not influence the model.
    """

    examples: Sequence[Example]
    budget: Budget
    validation_examples: Sequence[Example] = ()
    on_progress: ProgressCallback = ignore_progress
    cache: Path | None = None

    def load(self, example: Example, card: ModelCard) -> tuple[Scan, np.ndarray]:
        """The scan and its targets, with dead pixels unlabelled."""
        scan = Scan(example.open(), card, self.cache)
        targets = example.targets()
        return scan, targets * resize_labels(scan.digest.valid_mask, targets.shape)


@dataclass(frozen=True)
class Output:
    """(class, row, column) probabilities at any resolution, and a method's own lesion types."""

    probabilities: np.ndarray
    types: dict[str, float] = field(default_factory=dict)


class Segmenter(ABC):
    """A segmentation method.

    It keeps what is needed to rebuild it in `card.layout`, and counts its steps in the card.
    """

    resumable = False
    """Whether `fit` after `restore` carries on from those weights."""

    def __init__(self, card: ModelCard, options: Any) -> None:
        self.card = card
        self.options = options

    @abstractmethod
    def fit(self, fit: Fit) -> None: ...

    @abstractmethod
    def predict(self, scan: Scan) -> Output: ...

    @abstractmethod
    def arrays(self) -> Arrays: ...

    @abstractmethod
    def restore(self, arrays: Arrays) -> None: ...


def split_by_patient(
    examples: Sequence[Example], share: float, seed: int
) -> tuple[list[int], list[int]]:
    """Split into training and validation indices, the latter for about `share` of the patients."""
    patients = sorted({example.patient for example in examples})
    random.Random(seed).shuffle(patients)
    complete = {example.patient for example in examples if example.complete}
    patients.sort(key=lambda patient: patient not in complete)
    validation_patients = set(
        patients[: min(len(patients) - 1, max(1, round(share * len(patients))))]
    )
    is_validation = [example.patient in validation_patients for example in examples]
    training = [index for index, held_out in enumerate(is_validation) if not held_out]
    validation = [index for index, held_out in enumerate(is_validation) if held_out]
    return training, validation


def prefix(name: str, arrays: Arrays) -> Arrays:
    return {f"{name}.{key}": array for key, array in arrays.items()}


def unprefix(name: str, arrays: Arrays) -> Arrays:
    start = f"{name}."
    return {
        key.removeprefix(start): array for key, array in arrays.items() if key.startswith(start)
    }

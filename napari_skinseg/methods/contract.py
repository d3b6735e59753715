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

    `complete` says that every pixel is labelled.
    """

    open: Callable[[], Cube]
    targets: Callable[[], np.ndarray]
    patient: str
    fingerprint: str
    diagnosis: str | None = None
    complete: bool = True
    synthetic: bool = False


def usable_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(8, cores or 1)


@dataclass(frozen=True)
class Budget:
    """A fit ends at whichever limit comes first. `threads` is here as it changes the rounding."""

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
    """`watched` cases feed the live score curve and must influence nothing."""

    examples: Sequence[Example]
    budget: Budget
    watched: Sequence[Example] = ()
    on_progress: ProgressCallback = ignore_progress
    cache: Path | None = None

    def load(self, example: Example, card: ModelCard) -> tuple[Scan, np.ndarray]:
        """The scan and its targets, with dead pixels unlabelled."""
        scan, targets = Scan(example.open(), card, self.cache), example.targets()
        return scan, targets * resize_labels(scan.digest.valid_mask, targets.shape)


@dataclass(frozen=True)
class Output:
    """(class, row, column) probabilities at any resolution, and a method's own lesion types."""

    probabilities: np.ndarray
    types: dict[str, float] = field(default_factory=dict)


class Segmenter(ABC):
    """A method. It keeps what is needed to rebuild it in `card.layout`, and counts its steps
    there."""

    resumable = False
    """Whether `fit` after `restore` carries on from those weights."""

    def __init__(self, card: ModelCard, options: Any) -> None:
        self.card, self.options = card, options

    @abstractmethod
    def fit(self, fit: Fit) -> None: ...

    @abstractmethod
    def predict(self, scan: Scan) -> Output: ...

    @abstractmethod
    def arrays(self) -> Arrays: ...

    @abstractmethod
    def restore(self, arrays: Arrays) -> None: ...


def set_aside(examples: Sequence[Example], share: float, seed: int) -> tuple[list[int], list[int]]:
    """Positions to learn from, and those of about `share` of the patients to check against."""
    patients = sorted({example.patient for example in examples})
    random.Random(seed).shuffle(patients)
    complete = {example.patient for example in examples if example.complete}
    patients.sort(key=lambda patient: patient not in complete)
    aside = set(patients[: min(len(patients) - 1, max(1, round(share * len(patients))))])
    sides = [example.patient in aside for example in examples]
    return [at for at, out in enumerate(sides) if not out], [
        at for at, out in enumerate(sides) if out
    ]


def prefix(name: str, arrays: Arrays) -> Arrays:
    return {f"{name}.{key}": array for key, array in arrays.items()}


def unprefix(name: str, arrays: Arrays) -> Arrays:
    start = f"{name}."
    return {
        key.removeprefix(start): array for key, array in arrays.items() if key.startswith(start)
    }

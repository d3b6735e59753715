"""What a network trains on: its pictures, how they are varied, and the loss."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from torch import Tensor

from napari_skinseg.imaging.progress import between
from napari_skinseg.imaging.resizing import Shape
from napari_skinseg.methods.contract import Fit, split_by_patient
from napari_skinseg.methods.networks import augmentation
from napari_skinseg.methods.networks.crops import Batch, Crops
from napari_skinseg.methods.networks.objective import Objective
from napari_skinseg.methods.options import NetworkOptions

Relight = Callable[[Batch, Tensor], Tensor]
"""From a batch and a field of log brightness to its inputs under other light."""


@dataclass(frozen=True)
class Augmentation:
    """How crops are cut and varied. `style` is the option of that name."""

    patch_size: Shape
    geometry: augmentation.Geometry
    style: str = "none"
    relight: Relight | None = None

    def apply(self, batch: Batch) -> Batch:
        with batch.inputs.device:
            if self.style == "twente-noise":
                return replace(batch, inputs=augmentation.degrade(batch.inputs))
            if self.style != "standard" or self.relight is None:
                return batch
            light = augmentation.lighting(len(batch.inputs), self.patch_size)
            return replace(batch, inputs=self.relight(batch, light))


@dataclass(frozen=True)
class TrainingData:
    """A fit's pictures, with their augmentation and their loss.

    `crops` holds the training pictures, and then the validation pictures. `example_of` gives each
    training picture's place among the fit's examples.
    """

    fit: Fit
    options: NetworkOptions
    crops: Crops
    example_of: Sequence[int]
    objective: Objective
    augmentation: Augmentation

    @property
    def cases(self) -> list[int]:
        return sorted(set(self.example_of))

    @property
    def validation_pictures(self) -> list[int]:
        return list(range(len(self.example_of), len(self.crops.planes)))

    def pictures_of(self, cases: Sequence[int]) -> list[int]:
        wanted = set(cases)
        return [picture for picture, case in enumerate(self.example_of) if case in wanted]

    def split(self, cases: Sequence[int], share: float) -> tuple[list[int], list[int]]:
        """The cases to train on, and those of about `share` of the patients, who sit out."""
        examples = [self.fit.examples[case] for case in cases]
        training, others = split_by_patient(examples, share, self.fit.budget.seed)
        return [cases[at] for at in training], [cases[at] for at in others]

    def batches(self, cases: Sequence[int], size: int) -> Iterator[Batch]:
        pictures = self.pictures_of(cases)
        weights = [self.fit.examples[self.example_of[picture]].weight for picture in pictures]
        listed = np.repeat(pictures, weights).tolist()
        crops = self.crops.batches(
            listed, size, self.augmentation.patch_size, self.augmentation.geometry
        )
        return map(self.augmentation.apply, crops)

    def phases(self, shares: Sequence[float]) -> list[TrainingData]:
        """Split into consecutive phases, each with that share of the budget and of the progress."""
        starts = np.cumsum([0, *shares]) / sum(shares)
        phases = []
        for share, span in zip(shares, pairwise(starts.tolist()), strict=True):
            budget = self.fit.budget.share(share)
            fit = replace(self.fit, budget=budget, on_progress=between(self.fit.on_progress, *span))
            phases.append(replace(self, fit=fit))
        return phases

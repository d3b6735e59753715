"""The loss for labels that are partial, soft, or coarser than the network's outputs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from napari_skinseg.imaging.classes import BACKGROUND, LESION, NOT_LESION, SKIN
from napari_skinseg.methods.crops import Batch, Crops
from napari_skinseg.methods.options import NetworkOptions

Channel = tuple[int, str | None]
"""A network output: its label value, and its diagnosis if the lesion is split by type."""


class Objective:
    """Each kind of label is satisfied by a set of outputs, whose probabilities are summed."""

    def __init__(
        self,
        crops: Crops,
        channels: Sequence[Channel],
        diagnoses: Sequence[str | None],
        cases: Sequence[int],
        options: NetworkOptions,
    ) -> None:
        self.options, self.lesion = options, crops.kinds.index(LESION)
        self.is_lesion = torch.tensor([value == LESION for value, _ in channels])
        self.allowed = torch.tensor(
            [
                [
                    [_satisfies(channel, kind, diagnosis) for channel in channels]
                    for kind in crops.kinds
                ]
                for diagnosis in diagnoses
            ]
        ).float()
        self.counted = self.allowed[0].any(1).float()
        self.weights = self.counted.clone()
        if options.class_weights:
            pixels = crops.frequencies(cases)
            self.weights *= (pixels.sum() / (len(pixels) * pixels.clamp(min=1))).clamp(max=50)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """A mean over crops, so that a case with a few strokes counts as much as a full mask."""
        place = logits.device
        chances, targets = logits.float().softmax(1), batch.targets.to(place)
        by_kind = torch.einsum("nko,nohw->nkhw", self.allowed[batch.cases].to(place), chances)
        weight = self.weights.to(place)[:, None, None]
        if self.options.border_weight:
            nearness = batch.border.to(place)[:, None] * self.counted.to(place)[:, None, None]
            weight = weight + self.options.border_weight * nearness
        weighted = targets * weight
        entropy = -(weighted * (by_kind + 1e-7).log()).sum((1, 2, 3)) / (
            weighted.sum((1, 2, 3)) + 1
        )
        if not self.options.dice_weight:
            return entropy.mean()
        dice = self._dice(chances[:, self.is_lesion].sum(1), targets, smoothing=1.0)
        return (entropy + self.options.dice_weight * (1 - dice)).mean()

    def score(self, logits: Tensor, batch: Batch) -> Tensor:
        """Each crop's lesion Dice."""
        found = logits.float().softmax(1).cpu()[:, self.is_lesion].sum(1) > 0.5
        return self._dice(found, batch.targets, smoothing=1e-3)

    def _dice(self, found: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        truth = targets[:, self.lesion]
        labelled = (targets * self.counted.to(targets.device)[:, None, None]).sum(1)
        return (2 * (found * truth).sum((1, 2)) + smoothing) / (
            (found * labelled + truth).sum((1, 2)) + smoothing
        )


def _satisfies(channel: Channel, kind: int, diagnosis: str | None) -> bool:
    value, lesion_type = channel
    if kind == NOT_LESION:
        return value in (BACKGROUND, SKIN)
    return value == kind and (lesion_type is None or diagnosis is None or lesion_type == diagnosis)

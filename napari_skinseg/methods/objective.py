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
    """Cross-entropy plus Dice. A label's probability is the sum of the outputs that satisfy it."""

    def __init__(
        self,
        crops: Crops,
        channels: Sequence[Channel],
        diagnoses: Sequence[str | None],
        cases: Sequence[int],
        options: NetworkOptions,
    ) -> None:
        self.options = options
        self.lesion = crops.label_values.index(LESION)
        self.is_lesion = torch.tensor([value == LESION for value, _ in channels])
        self.allowed = torch.tensor(
            [
                [
                    [_satisfies(channel, label_value, diagnosis) for channel in channels]
                    for label_value in crops.label_values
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
        """The mean loss over crops, so that a few strokes count as much as a full mask."""
        device = logits.device
        probabilities = logits.float().softmax(1)
        targets = batch.targets.to(device)
        by_label = torch.einsum(
            "nko,nohw->nkhw", self.allowed[batch.cases].to(device), probabilities
        )
        weight = self.weights.to(device)[:, None, None]
        if self.options.border_weight:
            border_proximity = (
                batch.border.to(device)[:, None] * self.counted.to(device)[:, None, None]
            )
            weight = weight + self.options.border_weight * border_proximity
        weighted = targets * weight
        cross_entropy = -(weighted * (by_label + 1e-7).log()).sum((1, 2, 3)) / (
            weighted.sum((1, 2, 3)) + 1
        )
        if not self.options.dice_weight:
            return cross_entropy.mean()
        dice = self._dice(probabilities[:, self.is_lesion].sum(1), targets, smoothing=1.0)
        return (cross_entropy + self.options.dice_weight * (1 - dice)).mean()

    def score(self, logits: Tensor, batch: Batch) -> Tensor:
        """Each crop's lesion Dice."""
        predicted = logits.float().softmax(1).cpu()[:, self.is_lesion].sum(1) > 0.5
        return self._dice(predicted, batch.targets, smoothing=1e-3)

    def _dice(self, predicted: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        truth = targets[:, self.lesion]
        labelled = (targets * self.counted.to(targets.device)[:, None, None]).sum(1)
        return (2 * (predicted * truth).sum((1, 2)) + smoothing) / (
            (predicted * labelled + truth).sum((1, 2)) + smoothing
        )


def _satisfies(channel: Channel, label_value: int, diagnosis: str | None) -> bool:
    value, lesion_type = channel
    if label_value == NOT_LESION:
        return value in (BACKGROUND, SKIN)
    return value == label_value and (
        lesion_type is None or diagnosis is None or lesion_type == diagnosis
    )

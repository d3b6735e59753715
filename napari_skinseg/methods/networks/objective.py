"""The loss for labels that are partial, soft, or coarser than the network's outputs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from napari_skinseg.imaging.classes import LESION
from napari_skinseg.methods import devices
from napari_skinseg.methods.channels import Channel, allowed_outputs
from napari_skinseg.methods.networks.crops import Batch, Crops
from napari_skinseg.methods.options import NetworkOptions


class Objective:
    """Cross-entropy plus Dice. A label's probability is the sum of the outputs that satisfy it.

    Once a small lesion is missed, Dice has no slope there, and its few pixels hardly count in the
    cross-entropy. `recall_weight` adds the mean cross-entropy of the lesion's own pixels.
    """

    def __init__(
        self,
        crops: Crops,
        channels: Sequence[Channel],
        diagnoses: Sequence[str | None],
        pictures: Sequence[int],
        options: NetworkOptions,
        recall_weight: float = 0,
    ) -> None:
        self.recall_weight = recall_weight
        self.options = options
        self.lesion = crops.label_values.index(LESION)
        allowed = torch.tensor(
            [allowed_outputs(channels, crops.label_values, diagnosis) for diagnosis in diagnoses]
        ).float()
        counted = allowed[0].any(1).float()
        weights = counted.clone()
        if options.class_weights:
            pixels = crops.frequencies(pictures).cpu()
            weights *= (pixels.sum() / (len(pixels) * pixels.clamp(min=1))).clamp(max=50)
        self.allowed = allowed.to(devices.device())
        self.counted = counted.to(devices.device())[:, None, None]
        self.weights = weights.to(devices.device())[:, None, None]
        outputs = [at for at, (value, _) in enumerate(channels) if value == LESION]
        self.lesion_outputs = slice(outputs[0], outputs[-1] + 1)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """The mean loss over crops, so that a few strokes count as much as a full mask."""
        probabilities = logits.float().softmax(1)
        targets = batch.targets
        by_label = torch.einsum("nko,nohw->nkhw", self.allowed[batch.pictures], probabilities)
        weight = self.weights
        if self.options.border_weight:
            weight = weight + self.options.border_weight * batch.border[:, None] * self.counted
        weighted = targets * weight
        errors = -(by_label + 1e-7).log()
        cross_entropy = (weighted * errors).sum((1, 2, 3)) / (weighted.sum((1, 2, 3)) + 1)
        if self.recall_weight:
            lesion = targets[:, self.lesion]
            missed = (lesion * errors[:, self.lesion]).sum((1, 2)) / (lesion.sum((1, 2)) + 1)
            cross_entropy = cross_entropy + self.recall_weight * missed
        if not self.options.dice_weight:
            return cross_entropy.mean()
        dice = self._dice(probabilities[:, self.lesion_outputs].sum(1), targets, smoothing=1.0)
        return (cross_entropy + self.options.dice_weight * (1 - dice)).mean()

    def score(self, logits: Tensor, batch: Batch) -> Tensor:
        """Each crop's lesion Dice."""
        predicted = logits.float().softmax(1)[:, self.lesion_outputs].sum(1) > 0.5
        return self._dice(predicted, batch.targets, smoothing=1e-3)

    def _dice(self, predicted: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        truth = targets[:, self.lesion]
        labelled = (targets * self.counted).sum(1)
        return (2 * (predicted * truth).sum((1, 2)) + smoothing) / (
            (predicted * labelled + truth).sum((1, 2)) + smoothing
        )

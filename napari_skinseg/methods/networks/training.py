"""Training a segmentation network, with early stopping and averaged branches if asked."""

import copy
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from napari_skinseg.methods import devices, trainer
from napari_skinseg.methods.contract import Effort
from napari_skinseg.methods.networks.tiling import tiled
from napari_skinseg.methods.networks.training_data import TrainingData

_STOPPING_SHARE = 0.15
_SCORED_AT_ONCE = 6


def train_network(network: nn.Module, data: TrainingData, cases: Sequence[int]) -> Effort:
    """Train on `cases`. Any `branches` each continue a first phase, and are averaged."""
    count = data.options.branches + 1
    first_phase, *phases = data.phases([1 / count] * count)
    effort = _train_phase(network, first_phase, cases)
    if phases:
        mean = AveragedModel(network, use_buffers=True)
        for phase in phases:
            branch = copy.deepcopy(network)
            effort += _train_phase(branch, phase, cases)
            mean.update_parameters(branch)
        network.load_state_dict(mean.module.state_dict())
    return effort


@torch.no_grad()
def score_network(network: nn.Module, data: TrainingData, pictures: Sequence[int]) -> float:
    """Mean lesion Dice at working resolution."""
    patch_size = data.augmentation.patch_size
    scores = []
    for start in range(0, len(pictures), _SCORED_AT_ONCE):
        batch = data.crops.whole(pictures[start : start + _SCORED_AT_ONCE])
        with devices.mixed_precision(data.options.bfloat16):
            logits = tiled(network, batch.inputs, patch_size)
        scores.append(data.objective.score(logits, batch))
    return float(torch.cat(scores).mean())


def _train_phase(network: nn.Module, data: TrainingData, cases: Sequence[int]) -> Effort:
    options = data.options
    budget = data.fit.budget
    checks = trainer.Checks(every=max(40, len(cases) // options.batch_size))
    if data.validation_pictures:
        checks.validation_score = partial(score_network, network, data, data.validation_pictures)
    if options.patience:
        training, stopping = data.split(cases, _STOPPING_SHARE)
        if stopping:
            cases = training
            checks.stopping_score = partial(
                score_network, network, data, data.pictures_of(stopping)
            )
    batches = data.batches(cases, options.batch_size)

    def next_loss() -> Tensor:
        batch = next(batches)
        with devices.mixed_precision(options.bfloat16):
            logits = network(batch.inputs)
        return data.objective.loss(logits, batch)

    return trainer.optimise(network, next_loss, options, budget, data.fit.on_progress, checks)

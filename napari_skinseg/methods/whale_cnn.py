"""`whale-cnn`: whales choose a small CNN's ten integer settings, then refine its last layer."""

import time
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from napari_skinseg.methods import trainer
from napari_skinseg.methods.contract import split_by_patient
from napari_skinseg.methods.layers import StandardisedNetwork, convolution, upsample_like
from napari_skinseg.methods.networks import NetworkSegmenter
from napari_skinseg.methods.options import WhaleOptions
from napari_skinseg.methods.search import minimise, whale_search
from napari_skinseg.methods.training_data import TrainingData

# For each of three stages: filters in eights, kernel radius and pooling. Then the dense width in
# eights.
_LOWEST = np.array([1, 1, 2, 2, 1, 2, 2, 1, 1, 2])
_HIGHEST = np.array([3, 2, 3, 6, 2, 2, 8, 3, 2, 8])
_REFINING_WHALES = 10
_REFINING_ROUNDS = 30
_REFINING_RANGE = 0.25


class WhaleCnn(NetworkSegmenter):
    options: WhaleOptions

    def build(self, pretrained: bool) -> StandardisedNetwork:
        return _SearchedNetwork(self.bands, len(self.channels), self.card.layout["design"])

    def fit_network(self, data: TrainingData) -> None:
        searching, training, refining = data.phases([0.35, 0.55, 0.05])
        self._search_architecture(searching)
        self.network = self.new_network(data)
        self.train(self.network, training, data.cases)
        self._refine(cast(_SearchedNetwork, self.network), refining)

    def _search_architecture(self, data: TrainingData) -> None:
        whales = self.options.whales
        rounds = self.options.generations
        seed = data.fit.budget.seed
        training, validation = split_by_patient(data.fit.examples, 0.2, seed)
        trials = iter(data.phases([1 / (whales * rounds)] * (whales * rounds)))

        def set_architecture(point: np.ndarray) -> None:
            self.card.layout["design"] = (
                np.rint(_LOWEST + point * (_HIGHEST - _LOWEST)).astype(int).tolist()
            )

        def cost(point: np.ndarray) -> float:
            set_architecture(point)
            network = self.new_network(data)
            self.train(network, next(trials), training)
            return 1 - self.score(network, data, (validation or training)[:24])

        search = whale_search(len(_LOWEST), whales, rounds, seed)
        set_architecture(minimise(cost, search, lambda done: done < rounds)[0])

    @torch.no_grad()
    def _refine(self, network: "_SearchedNetwork", data: TrainingData) -> None:
        """Refine the last layer by whale optimisation.

        One whale starts at the trained weights, so the result is never worse on these crops.
        """
        start_time = time.perf_counter()
        budget = data.fit.budget
        batch = next(data.crops.batches(data.cases, 24, self.card.layout["canvas"], "flips"))
        features = network.features(batch.inputs.to(trainer.device()))
        subsampled = replace(
            batch, targets=batch.targets[..., 1::4, 1::4], border=batch.border[..., 1::4, 1::4]
        )
        head = [network.head.weight, cast(nn.Parameter, network.head.bias)]
        trained = torch.cat([weight.flatten() for weight in head])

        def cost(point: np.ndarray) -> float:
            moved = (
                trained
                + torch.from_numpy(2 * point - 1).to(trained) * _REFINING_RANGE * trained.std()
            )
            for weight, values in zip(
                head, moved.split([each.numel() for each in head]), strict=True
            ):
                weight.copy_(values.view_as(weight))
            return float(
                data.objective.loss(
                    upsample_like(network.head(features), subsampled.targets), subsampled
                )
            )

        limit = replace(budget, steps=min(budget.steps or _REFINING_ROUNDS, _REFINING_ROUNDS))
        search = whale_search(
            len(trained),
            _REFINING_WHALES,
            _REFINING_ROUNDS,
            budget.seed,
            np.full(len(trained), 0.5),
        )
        best, _ = minimise(
            cost, search, lambda done: limit.spent(done, time.perf_counter() - start_time) < 1
        )
        cost(best)  # Leaves its weights in place.
        self.card.seconds += time.perf_counter() - start_time


class _SearchedNetwork(StandardisedNetwork):
    def __init__(self, bands: int, outputs: int, design: list[int]) -> None:
        super().__init__(bands)
        self.body = nn.Sequential()
        width = bands
        for filters, radius, pooling in np.reshape(design[:9], (3, 3)).tolist():
            self.body.extend(
                [convolution(width, 8 * filters, 2 * radius + 1), nn.MaxPool2d(pooling)]
            )
            width = 8 * filters
        self.body.append(convolution(width, 8 * design[9], 1))
        self.head = nn.Conv2d(8 * design[9], outputs, 1)

    def features(self, inputs: Tensor) -> Tensor:
        return self.body(self.standardise(inputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return upsample_like(self.head(self.features(inputs)).float(), inputs)

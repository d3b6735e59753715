"""`whale-cnn`: whales choose a small CNN's ten integer settings, then refine its last layer."""

import time
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from napari_skinseg.methods import trainer
from napari_skinseg.methods.contract import set_aside
from napari_skinseg.methods.layers import Standardised, convolution, enlarged
from napari_skinseg.methods.lesson import Lesson
from napari_skinseg.methods.networks import NetworkSegmenter
from napari_skinseg.methods.options import WhaleOptions
from napari_skinseg.methods.search import minimise, whale_search

# For each of three stages: filters in eights, kernel radius and pooling. Then the dense width in
# eights.
_LOWEST = np.array([1, 1, 2, 2, 1, 2, 2, 1, 1, 2])
_HIGHEST = np.array([3, 2, 3, 6, 2, 2, 8, 3, 2, 8])
_REFINING_WHALES, _REFINING_ROUNDS, _REFINING_REACH = 10, 30, 0.25


class WhaleCnn(NetworkSegmenter):
    options: WhaleOptions

    def build(self, pretrained: bool) -> Standardised:
        return _Network(self.bands, len(self.channels), self.card.layout["design"])

    def teach(self, lesson: Lesson) -> None:
        searching, training, refining = lesson.legs([0.35, 0.55, 0.05])
        self._design(searching)
        self.network = self.fresh_network(lesson)
        self.train(self.network, training, lesson.cases)
        self._refine(cast(_Network, self.network), refining)

    def _design(self, lesson: Lesson) -> None:
        whales, rounds, seed = self.options.whales, self.options.generations, lesson.fit.budget.seed
        kept, aside = set_aside(lesson.fit.examples, 0.2, seed)
        trials = iter(lesson.legs([1 / (whales * rounds)] * (whales * rounds)))

        def adopt(point: np.ndarray) -> None:
            self.card.layout["design"] = (
                np.rint(_LOWEST + point * (_HIGHEST - _LOWEST)).astype(int).tolist()
            )

        def cost(point: np.ndarray) -> float:
            adopt(point)
            network = self.fresh_network(lesson)
            self.train(network, next(trials), kept)
            return 1 - self.score(network, lesson, (aside or kept)[:24])

        search = whale_search(len(_LOWEST), whales, rounds, seed)
        adopt(minimise(cost, search, lambda done: done < rounds)[0])

    @torch.no_grad()
    def _refine(self, network: "_Network", lesson: Lesson) -> None:
        """One whale starts at the trained weights, so the result is never worse on these crops."""
        began, budget = time.perf_counter(), lesson.fit.budget
        batch = next(lesson.crops.batches(lesson.cases, 24, self.card.layout["canvas"], "flips"))
        features = network.features(batch.inputs.to(trainer.device()))
        thinned = replace(
            batch, targets=batch.targets[..., 1::4, 1::4], border=batch.border[..., 1::4, 1::4]
        )
        head = [network.head.weight, cast(nn.Parameter, network.head.bias)]
        trained = torch.cat([weight.flatten() for weight in head])

        def cost(point: np.ndarray) -> float:
            moved = (
                trained
                + torch.from_numpy(2 * point - 1).to(trained) * _REFINING_REACH * trained.std()
            )
            for weight, values in zip(
                head, moved.split([each.numel() for each in head]), strict=True
            ):
                weight.copy_(values.view_as(weight))
            return float(
                lesson.objective.loss(enlarged(network.head(features), thinned.targets), thinned)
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
            cost, search, lambda done: limit.spent(done, time.perf_counter() - began) < 1
        )
        cost(best)  # Leaves its weights in place.
        self.card.seconds += time.perf_counter() - began


class _Network(Standardised):
    def __init__(self, bands: int, outputs: int, design: list[int]) -> None:
        super().__init__(bands)
        self.body, width = nn.Sequential(), bands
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
        return enlarged(self.head(self.features(inputs)).float(), inputs)

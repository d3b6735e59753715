"""Whale optimisation as an Optuna sampler."""

from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler
from optuna.trial import FrozenTrial

from napari_skinseg.methods.search import whale_search

Space = dict[str, FloatDistribution | IntDistribution]


class WhaleSampler(RandomSampler):
    """Searches `space` on a log scale, for a study that maximises.

    The first whale starts at the first trial. Each `batch` of trials is one generation, which must
    end before the next is asked for. The whales' places follow from the seed and the trials'
    values, so a stored study resumes exactly.
    """

    def __init__(self, space: Space, batch: int, rounds: int, seed: int) -> None:
        super().__init__(seed)
        self._space = space
        self._batch = batch
        self._rounds = rounds
        self._seed = seed

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return dict(self._space)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        trials = study.get_trials(deepcopy=False)
        low, high = np.array([(each.low, each.high) for each in self._space.values()], float).T
        start = np.log([trials[0].params[name] for name in self._space] / low) / np.log(high / low)
        search = whale_search(len(low), self._batch, self._rounds, self._seed, start)
        whales = next(search)
        generation, whale = divmod(trial.number, self._batch)
        for first in range(0, generation * self._batch, self._batch):
            values = [each.value for each in trials[first : first + self._batch]]
            whales = search.send(-np.array(values, float))
        place = (low * (high / low) ** whales[whale]).clip(low, high).tolist()
        return {
            name: round(value) if isinstance(distribution, IntDistribution) else value
            for (name, distribution), value in zip(self._space.items(), place, strict=True)
        }

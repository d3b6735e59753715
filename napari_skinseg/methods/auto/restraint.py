"""Keeping a long fit from learning its masks' mistakes by heart.

On consistent masks, more training keeps helping. On rough ones it soon does harm, and weights part
of the way back to their start are better than either end (Wortsman et al., arXiv:2109.01903).
"""

from collections.abc import Callable, Mapping, Sequence

from torch import Tensor, nn

from napari_skinseg.methods.contract import Effort, Example
from napari_skinseg.methods.networks.training import train_network
from napari_skinseg.methods.networks.training_data import TrainingData

FEWEST_PATIENTS = 12
_JUDGING_SHARE = 0.3
_PHASES = (0.75, 0.25)
_KEPT_SHARES = (1, 0.7)

State = Mapping[str, Tensor]


def train_with_restraint(
    network: nn.Module, data: TrainingData, score: Callable[[Sequence[Example]], float]
) -> Effort:
    """Train, and keep the share of the change that did best on patients who sat out at first.

    `score` is that of the network's outlines, with its weights as they then are.
    """
    cases = data.cases
    start = _state_of(network)
    training, judging = data.split(cases, _JUDGING_SHARE)
    first, second = data.phases(_PHASES)
    effort = train_network(network, first, training)
    trained = _state_of(network)

    def score_with(share: float) -> float:
        network.load_state_dict(_between(start, trained, share))
        return score([data.fit.examples[case] for case in judging])

    kept = max(_KEPT_SHARES, key=score_with)
    network.load_state_dict(trained)
    effort += train_network(network, second, cases)
    network.load_state_dict(_between(start, network.state_dict(), kept))
    return effort


def _state_of(network: nn.Module) -> State:
    return {name: each.clone() for name, each in network.state_dict().items()}


def _between(start: State, end: State, share: float) -> State:
    return {name: start[name].lerp(end[name], share) for name in start}

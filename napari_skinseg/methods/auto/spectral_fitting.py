"""Fitting the spectral classifier to a sample of a study's pixels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_skinseg.assist.likeness import NOISE_FLOOR
from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import BACKGROUND, LESION, NOT_LESION, SKIN
from napari_skinseg.imaging.progress import counting, ignore_progress
from napari_skinseg.imaging.regions import distance_to
from napari_skinseg.imaging.resizing import shares
from napari_skinseg.imaging.whitening import robust_whitening
from napari_skinseg.methods import devices, trainer
from napari_skinseg.methods.auto.spectral import SpectralClassifier, perceptron_inputs
from napari_skinseg.methods.auto.windows import LabelledWindows, WindowReader
from napari_skinseg.methods.channels import allowed_outputs, output_channels
from napari_skinseg.methods.contract import Arrays, Budget, Example
from napari_skinseg.methods.options import GradientOptions

_WIDTH = 48
_STEPS = 200
_HALVES = 2
_BATCH = 512
_PER_WINDOW = 160
# The log probability of lesion above which a pixel of another class is a mistake.
_MISTAKEN = -1.5
_BORDER_PIXELS = 4
# With no skin painted, this share of a picture, the most like its own skin, is taken for skin.
_SKIN_SHARE = 0.8
# Shade, melanin and blood.
_USUAL_DIRECTIONS = 3
_USUAL_WEIGHT = 0.25
_FEWEST_BINS_TO_SHIFT = 12
# As a share of the whole range of wavelengths.
_MOST_SHIFT = 0.1
_OPTIONS = GradientOptions(learning_rate=0.01, pretrained=False)


class Samples(NamedTuple):
    """How (sample, bin) spectra differ from their pictures' skin, each one's label, and the half
    of the patients that it is from."""

    differences: np.ndarray
    labels: np.ndarray
    halves: np.ndarray

    @property
    def is_skin(self) -> np.ndarray:
        """Which are skin, or failing that, not lesion."""
        skin = np.isin(self.labels, (SKIN, NOT_LESION))
        return skin if skin.any() else self.labels != LESION


Choose = Callable[
    [np.ndarray, np.ndarray, Mapping[int, np.ndarray]], Iterator[tuple[int, np.ndarray]]
]
"""From a window's spectra, its picture's skin and each label's mask, to each label's pixels."""


@dataclass(frozen=True)
class FittedSpectra:
    """The `classifier` of all the patients, and for each patient one that has not seen them."""

    classifier: SpectralClassifier
    without_patient: Mapping[str, SpectralClassifier]

    def for_training_on(self, example: Example, random: np.random.Generator) -> SpectralClassifier:
        """Mostly one to which the case is new, so that the network learns what the evidence is
        worth on new cases. Among few patients, a kind of lesion may have no second example."""
        if random.random() * len(self.without_patient) < _HALVES:
            return self.classifier
        return self.without_patient.get(example.patient, self.classifier)


class _Perceptrons(nn.Module):
    """One that learns from everyone, and one for each half of the patients that learns without it.

    They are so small that training them side by side takes little longer than training one.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weights = nn.ParameterList()
        self.biases = nn.ParameterList()
        for before, after in pairwise((inputs, _WIDTH, _WIDTH // 2, outputs)):
            for values, columns in ((self.weights, before), (self.biases, 1)):
                start = torch.empty(1 + _HALVES, after, columns).uniform_(-1, 1)
                values.append(start / before**0.5)

    def forward(self, inputs: Tensor) -> Tensor:
        """(perceptron, class, sample) logits, for (sample, input) values."""
        values = inputs.T.expand(1 + _HALVES, -1, -1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = torch.baddbmm(bias, weight, values.relu() if layer else values)
        return values

    def classifier(self, at: int, whitening: np.ndarray) -> SpectralClassifier:
        state = trainer.state_arrays(self)
        arrays: Arrays = {"whitening": whitening}
        for layer in range(len(self.weights)):
            arrays[f"layers.{2 * layer}.weight"] = state[f"weights.{layer}"][at].copy()
            arrays[f"layers.{2 * layer}.bias"] = state[f"biases.{layer}"][at].flatten()
        return SpectralClassifier(arrays)


def fit_spectra(reader: WindowReader, examples: Sequence[Example]) -> FittedSpectra:
    """Fit to a sample of each label, and then again with the pixels that it got wrong.

    Those are freckles, ink and hair, which are too few to be sampled by chance.
    """
    classes = list(reader.spec.classes)
    patients = dict.fromkeys(example.patient for example in examples)
    half_of = {patient: at % _HALVES for at, patient in enumerate(patients)}
    random = np.random.default_rng(reader.fit.budget.seed)

    def sample(choose: Choose) -> Samples:
        parts = (
            part
            for each in counting(examples, "Learning the spectra", reader.fit.on_progress)
            for part in _sample(reader.read(each), half_of[each.patient], classes, choose)
        )
        return _joined(*parts)

    samples = sample(partial(_random_pixels, random))
    if BACKGROUND in classes and SKIN not in classes:
        samples = _joined(samples, sample(partial(_unlabelled_skin, random)))
    if not samples.is_skin.any():
        raise SkinsegError("Too little besides the lesions is labelled. Paint some more skin.")
    perceptrons = _Perceptrons(samples.differences.shape[1] + 1, len(classes)).to(devices.device())
    whitening = _whitening(samples)
    _train(perceptrons, whitening, samples, classes)
    mistakes = partial(_false_positives, random, perceptrons.classifier(0, whitening), classes)
    _train(perceptrons, whitening, _joined(samples, sample(mistakes)), classes)
    everyone, *others = (perceptrons.classifier(at, whitening) for at in range(1 + _HALVES))
    without_patient = {
        patient: others[half]
        for patient, half in half_of.items()
        # The other half may have only lesions marked.
        if len(patients) > _HALVES and (samples.halves[samples.is_skin] != half).any()
    }
    return FittedSpectra(everyone, without_patient)


def _sample(
    case: LabelledWindows, half: int, classes: Sequence[int], choose: Choose
) -> Iterator[Samples]:
    values = [*classes, NOT_LESION]
    for window, labels in zip(case.spectra, case.labels, strict=True):
        coverage = shares(labels, values, window.shape[1:])
        pure = (coverage > 0) & (coverage == coverage.sum(0))
        spectra = window.reshape(len(window), -1)
        for value, pixels in choose(window, case.skin, dict(zip(values, pure, strict=True))):
            differences = spectra[:, pixels].T - case.skin
            yield Samples(differences, np.full(len(pixels), value), np.full(len(pixels), half))


def _joined(*parts: Samples) -> Samples:
    return Samples(*map(np.concatenate, zip(*parts, strict=True)))


def _random_pixels(
    random: np.random.Generator,
    window: np.ndarray,
    skin: np.ndarray,
    masks: Mapping[int, np.ndarray],
) -> Iterator[tuple[int, np.ndarray]]:
    for value, mask in masks.items():
        if mask.any():
            yield value, random.choice(np.flatnonzero(mask), _PER_WINDOW)


def _unlabelled_skin(
    random: np.random.Generator,
    window: np.ndarray,
    skin: np.ndarray,
    masks: Mapping[int, np.ndarray],
) -> Iterator[tuple[int, np.ndarray]]:
    """Unlabelled pixels that are like the picture's own skin, for when nobody has painted any."""
    distance = np.square(window - skin[:, None, None]).sum(0)
    is_like_skin = distance <= np.quantile(distance, _SKIN_SHARE)
    pixels = np.flatnonzero(is_like_skin & ~np.any(list(masks.values()), 0))
    yield NOT_LESION, random.permutation(pixels)[:_PER_WINDOW]


def _false_positives(
    random: np.random.Generator,
    classifier: SpectralClassifier,
    classes: Sequence[int],
    window: np.ndarray,
    skin: np.ndarray,
    masks: Mapping[int, np.ndarray],
) -> Iterator[tuple[int, np.ndarray]]:
    """Pixels taken for lesion that are not even next to one."""
    evidence = classifier.log_probabilities(window, skin)[classes.index(LESION)]
    wrong = (evidence > _MISTAKEN) & (distance_to(masks[LESION]) > _BORDER_PIXELS)
    for value, mask in masks.items():
        yield value, random.permutation(np.flatnonzero(mask & wrong))[:_PER_WINDOW]


def _whitening(samples: Samples) -> np.ndarray:
    """The matrix that puts spectra in units of how skin varies.

    The ways in which skin varies most count for little. They show in colour, which the network
    judges far better than single pixels can.
    """
    variation = samples.differences[samples.is_skin]
    directions = np.linalg.eigh(variation.T @ variation)[1][:, ::-1]
    weights = np.ones(len(directions), np.float32)
    weights[: min(_USUAL_DIRECTIONS, len(directions) // 3)] = _USUAL_WEIGHT
    return directions * weights @ directions.T @ robust_whitening(variation, NOISE_FLOOR**2)


def _train(
    perceptrons: _Perceptrons, whitening: np.ndarray, samples: Samples, classes: Sequence[int]
) -> None:
    # All batches are drawn and varied at once, which is several times as fast as one by one.
    values, which, counts = np.unique(samples.labels, return_inverse=True, return_counts=True)
    drawn = torch.multinomial(torch.from_numpy(1 / counts[which]), _STEPS * _BATCH, True)
    differences = torch.from_numpy(samples.differences)
    labels = torch.from_numpy(samples.labels)[drawn, None]
    varied = _augment(differences[drawn], labels, differences[samples.is_skin])
    noise = 0.3 * torch.randn_like(varied).numpy()
    contrast = varied.numpy() @ whitening + noise
    inputs = torch.from_numpy(perceptron_inputs(contrast)).to(devices.device())
    allowed = torch.tensor(allowed_outputs(output_channels(classes, []), values.tolist()))
    wrong = ~allowed[torch.from_numpy(which)[drawn]].to(devices.device())
    counts_for = torch.from_numpy(samples.halves)[drawn, None] != torch.arange(-1, _HALVES)
    parts = (inputs, wrong, counts_for.to(devices.device()))
    batches = zip(*(each.split(_BATCH) for each in parts), strict=True)

    def next_loss() -> Tensor:
        batch, ruled_out, counted = next(batches)
        right = perceptrons(batch).log_softmax(1).masked_fill(ruled_out.T, -torch.inf).logsumexp(1)
        return -(right * counted.T).mean()

    trainer.optimise(perceptrons, next_loss, _OPTIONS, Budget(steps=_STEPS), ignore_progress)


def _augment(differences: Tensor, labels: Tensor, skin: Tensor) -> Tensor:
    """Vary the spectra as they vary between patients.

    Another patient's lesion is fainter or stronger, absorbs at slightly other wavelengths, and lies
    on other skin, before another backdrop.
    """
    count, bins = differences.shape

    def half_of(label: int) -> Tensor:
        return (labels == label) & (torch.rand(count, 1) < 0.5)

    if bins >= _FEWEST_BINS_TO_SHIFT:
        shift = half_of(LESION) * (2 * torch.rand(count, 1) - 1) * _MOST_SHIFT * bins
        places = (torch.arange(bins) + shift).clamp(0, bins - 1)
        below, above = (differences.gather(1, each.long()) for each in (places, places.ceil()))
        differences = torch.lerp(below, above, places.frac())
    differences = differences * torch.exp(
        (1.1 * torch.rand(count, 1) - 0.6) * (torch.rand(count, 1) < 0.4)
    )
    differences += 0.3 * half_of(LESION) * skin[torch.randint(len(skin), (count,))]
    tones = 0.3 * torch.randn(count, 1, 5) + 0.5 * torch.randn(count, 1, 1)
    tones = functional.interpolate(tones, bins, mode="linear", align_corners=True)[:, 0]
    return differences + half_of(BACKGROUND) * tones

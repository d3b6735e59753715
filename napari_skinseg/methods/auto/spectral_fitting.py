"""Fitting the spectral classifier to a sample of a study's pixels."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_skinseg.assist.likeness import NOISE_FLOOR
from napari_skinseg.assist.regions import distance_to
from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.classes import BACKGROUND, LESION, NOT_LESION, SKIN
from napari_skinseg.imaging.progress import counting, ignore_progress
from napari_skinseg.imaging.resizing import shares
from napari_skinseg.imaging.whitening import robust_whitening
from napari_skinseg.methods import devices, trainer
from napari_skinseg.methods.auto.spectral import SpectralClassifier, perceptron_inputs
from napari_skinseg.methods.auto.windows import LabelledWindows, WindowReader
from napari_skinseg.methods.channels import allowed_outputs, output_channels
from napari_skinseg.methods.contract import Budget, Example, prefix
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
    """How (sample, bin) spectra differ from their pictures' skin, and each one's label."""

    differences: np.ndarray
    labels: np.ndarray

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


def fit_spectra(reader: WindowReader, examples: Sequence[Example]) -> FittedSpectra:
    def fitted_to(some: Sequence[Example]) -> SpectralClassifier:
        def cases() -> Iterator[LabelledWindows]:
            return map(reader.read, counting(some, "Learning the spectra", reader.fit.on_progress))

        return _fit_classifier(cases, list(reader.spec.classes), reader.fit.budget.seed)

    classifier = fitted_to(examples)
    patients = list(dict.fromkeys(example.patient for example in examples))
    without_patient: dict[str, SpectralClassifier] = {}
    for half in range(_HALVES if len(patients) > _HALVES else 0):
        left_out = patients[half::_HALVES]
        with suppress(SkinsegError):  # The other half may have only lesions marked.
            other = fitted_to([each for each in examples if each.patient not in left_out])
            without_patient |= dict.fromkeys(left_out, other)
    return FittedSpectra(classifier, without_patient)


def _fit_classifier(
    cases: Callable[[], Iterable[LabelledWindows]], classes: Sequence[int], seed: int
) -> SpectralClassifier:
    """Fit to a sample of each label, and then again with the pixels that it got wrong.

    Those are freckles, ink and hair, which are too few to be sampled by chance.
    """
    random = np.random.default_rng(seed)
    values = [*classes, NOT_LESION]
    samples = _sample(cases(), values, partial(_random_pixels, random))
    if BACKGROUND in classes and SKIN not in classes:
        skin = _sample(cases(), values, partial(_unlabelled_skin, random))
        samples = _joined(samples, skin)
    if not samples.is_skin.any():
        raise SkinsegError("Too little besides the lesions is labelled. Paint some more skin.")
    bins = samples.differences.shape[1]
    layers = nn.Sequential(
        nn.Linear(bins + 1, _WIDTH),
        nn.ReLU(inplace=True),
        nn.Linear(_WIDTH, _WIDTH // 2),
        nn.ReLU(inplace=True),
        nn.Linear(_WIDTH // 2, len(classes)),
    ).to(devices.device())
    whitening = _whitening(samples)
    classifier = _trained(whitening, layers, samples, classes)
    mistakes = _sample(cases(), values, partial(_false_positives, random, classifier, classes))
    return _trained(whitening, layers, _joined(samples, mistakes), classes)


def _sample(cases: Iterable[LabelledWindows], values: Sequence[int], choose: Choose) -> Samples:
    parts = []
    for case in cases:
        for window, labels in zip(case.spectra, case.labels, strict=True):
            coverage = shares(labels, values, window.shape[1:])
            pure = (coverage > 0) & (coverage == coverage.sum(0))
            spectra = window.reshape(len(window), -1)
            for value, pixels in choose(window, case.skin, dict(zip(values, pure, strict=True))):
                parts.append(Samples(spectra[:, pixels].T - case.skin, np.full(len(pixels), value)))
    return _joined(*parts)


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


def _trained(
    whitening: np.ndarray, layers: nn.Module, samples: Samples, classes: Sequence[int]
) -> SpectralClassifier:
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
    batches = zip(inputs.split(_BATCH), wrong.split(_BATCH), strict=True)

    def next_loss() -> Tensor:
        batch, ruled_out = next(batches)
        return -layers(batch).log_softmax(1).masked_fill(ruled_out, -torch.inf).logsumexp(1).mean()

    trainer.optimise(layers, next_loss, _OPTIONS, Budget(steps=_STEPS), ignore_progress)
    arrays = prefix("layers", trainer.state_arrays(layers))
    return SpectralClassifier(arrays | {"whitening": whitening})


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

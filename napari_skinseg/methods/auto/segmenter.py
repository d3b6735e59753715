"""`auto` by default: the starter, retrained on a study's windows."""

import copy
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from napari_skinseg.imaging.classes import BACKGROUND, LESION, NOT_LESION
from napari_skinseg.imaging.progress import counting
from napari_skinseg.methods import devices, trainer
from napari_skinseg.methods.auto import network as planes
from napari_skinseg.methods.auto.network import GuidedNetwork, network_inputs
from napari_skinseg.methods.auto.passes import TwoPassPredictor
from napari_skinseg.methods.auto.recipe import AutoOptions
from napari_skinseg.methods.auto.spectral import (
    LEAST_EVIDENCE,
    SpectralClassifier,
    fit_classifier,
)
from napari_skinseg.methods.auto.training_windows import (
    MARGIN,
    LabelledWindows,
    WindowLayout,
    count_windows,
    plan_windows,
    training_windows,
)
from napari_skinseg.methods.auto.windows import BINS, Role
from napari_skinseg.methods.contract import (
    Arrays,
    Effort,
    Fit,
    Output,
    Segmenter,
    prefix,
    unprefix,
)
from napari_skinseg.methods.mask_summary import summarise
from napari_skinseg.methods.networks import augmentation
from napari_skinseg.methods.networks.crops import Batch, Crops
from napari_skinseg.methods.networks.inference import MIRRORS
from napari_skinseg.methods.networks.objective import Channel, Objective, output_channels
from napari_skinseg.methods.networks.training import train_network
from napari_skinseg.methods.networks.training_data import Augmentation, TrainingData
from napari_skinseg.methods.scans import Scan, uses_colour_input

_MAX_VALIDATION_EXAMPLES = 6
_STEPS_TO_OVERFIT = 750
_MOST_STEPS_A_SECOND = 20
_FEWEST_CASES = 8
_FORGOTTEN_EACH_ROUND = 0.15


class StarterSegmenter(Segmenter):
    options: AutoOptions
    layout: WindowLayout
    network: GuidedNetwork
    classifier: SpectralClassifier | None = None
    resumable = True

    @property
    def channels(self) -> list[Channel]:
        return output_channels(self.spec.classes, self.layout.types)

    @property
    def types(self) -> list[str]:
        return self.layout.types

    def fit(self, fit: Fit) -> Effort:
        summaries = [summarise(fit, example) for example in fit.examples]
        layout = plan_windows(fit.examples, summaries, self.options)
        is_new = not hasattr(self, "network") or layout.types != self.layout.types
        self.layout = layout
        if is_new:
            self.network = devices.on_device(self._build())
        if not uses_colour_input(self.spec):
            cases = partial(self._read_windows, fit)
            self.classifier = fit_classifier(cases, list(self.spec.classes), fit.budget.seed)
            if is_new:
                # The starter knows only skin, and in a tile it outlines any freckle.
                self.network.rely_on_spectra([Role.TILE] if self.classifier.own_skin else Role)
        # With no spectra to go by, the quirks of each round's corrections would add up.
        is_damped = not is_new and self.classifier is None and self.options.pretrained
        if is_damped:
            self.network.move_towards(self._as_the_starter(), _FORGOTTEN_EACH_ROUND)
        start = copy.deepcopy(self.network)
        data = self._training_data(fit)
        effort = train_network(self.network, data, data.cases)
        if self.options.pretrained:
            # Weights between a fit's start and its end overfit less (arXiv:2109.01903).
            share = 1 if is_damped else min(1, effort.steps / _STEPS_TO_OVERFIT)
            self.network.move_towards(start, share / 2)
        return effort

    def predict(self, scan: Scan) -> Output:
        mirrors = MIRRORS[:1]
        if self.options.flips_at_test:
            mirrors = MIRRORS if self.classifier is None else MIRRORS[::3]
        predictor = TwoPassPredictor(
            scan, self.network, self.classifier, self.layout, self.channels, mirrors
        )
        return predictor.predict()

    def arrays(self) -> Arrays:
        spectral = trainer.state_arrays(self.classifier) if self.classifier else {}
        return prefix("network", trainer.state_arrays(self.network)) | prefix("spectral", spectral)

    def restore(self, layout: Mapping[str, Any], arrays: Arrays) -> None:
        self.layout = WindowLayout.model_validate(layout)
        self.network = trainer.load_state_arrays(self._build(), unprefix("network", arrays))
        if not uses_colour_input(self.spec):
            classifier = SpectralClassifier(min(BINS, self.spec.bands), len(self.spec.classes))
            self.classifier = trainer.load_state_arrays(classifier, unprefix("spectral", arrays))

    def _build(self) -> GuidedNetwork:
        classes = [] if uses_colour_input(self.spec) else list(self.spec.classes)
        return GuidedNetwork(self.channels, classes, self.options.pretrained)

    def _as_the_starter(self) -> GuidedNetwork:
        network = devices.on_device(self._build())
        # These layers begin at random, and have no effect until the one after them has learnt.
        network.refine[:-1].load_state_dict(self.network.refine[:-1].state_dict())
        return network

    def _read_windows(self, fit: Fit) -> Iterator[LabelledWindows]:
        for example in counting(fit.examples, "Learning the spectra", fit.on_progress):
            yield training_windows(fit, example, self.spec, self.layout)

    def _training_data(self, fit: Fit) -> TrainingData:
        chosen = _cases_to_draw(fit, self.options.batch_size)
        validation = fit.validation_examples[:_MAX_VALIDATION_EXAMPLES]
        examples = [*(fit.examples[case] for case in chosen), *validation]
        counts = [
            count_windows(summarise(fit, each), self.layout, each.complete) for each in examples
        ]
        counts[len(chosen) :] = [1] * len(validation)
        channels = planes.LIKENESS.start + (1 + len(self.spec.classes) if self.classifier else 0)
        values = [*self.spec.classes, NOT_LESION]
        crops = Crops(sum(counts), channels, values, self.layout.stored_shape)
        starts = np.cumsum([0, *counts])
        for at, example in enumerate(counting(examples, "Reading cases", fit.on_progress)):
            case = training_windows(fit, example, self.spec, self.layout)
            for number, window in enumerate(case.windows[: counts[at]]):
                inputs = network_inputs(window, case.skin, self.classifier)
                crops.put(starts[at] + number, inputs, case.labels[number])
        example_of = np.repeat(chosen, counts[: len(chosen)]).tolist()
        diagnoses = [
            each.diagnosis
            for each, count in zip(examples, counts, strict=True)
            for _ in range(count)
        ]
        objective = Objective(crops, self.channels, diagnoses, range(len(example_of)), self.options)
        return TrainingData(fit, self.options, crops, example_of, objective, self._augmentation())

    def _augmentation(self) -> Augmentation:
        style = self.options.augmentation
        side = self.layout.side
        geometry = replace(augmentation.GEOMETRIES[style], centred=True)
        widest = math.log(MARGIN)
        if style == "standard":
            geometry = replace(geometry, zoom=(0.03, widest), shift=(0.08, 0.08))
        else:
            geometry = replace(geometry, zoom=(widest, widest))
        return Augmentation((side, side), geometry, style, self._relight, planes.COLOUR.stop)

    def _relight(self, batch: Batch, light: Tensor) -> Tensor:
        classes = list(self.spec.classes)
        inputs = batch.inputs
        lesion = batch.targets[:, classes.index(LESION), None]
        colour = augmentation.jitter_colour(
            inputs[:, planes.COLOUR], lesion, light, BACKGROUND not in classes
        )
        colour = colour.clamp(max=1)
        if self.classifier is None:
            return torch.cat([augmentation.jitter_camera(colour), inputs[:, planes.ROLE]], 1)
        guides = inputs[:, planes.ROLE], inputs[:, planes.LIKENESS]
        return torch.cat([colour, *guides, _jitter_evidence(inputs, classes.index(LESION))], 1)


def _jitter_evidence(inputs: Tensor, lesion: int) -> Tensor:
    """Weaken and shift the spectral evidence, which is surer of training cases than of new ones.

    The greater risk is a missed lesion in a whole picture, but a false one in one of many tiles.
    """
    count = len(inputs)
    evidence = inputs[:, planes.EVIDENCE] * (0.4 + 0.6 * torch.rand(count, 1, 1, 1))
    is_tile = inputs[:, planes.ROLE.start] > 0.5
    evidence[:, lesion] += 2.5 * torch.rand(count, 1, 1) - 1.5 + 1.5 * is_tile
    return evidence.log_softmax(1).clamp(min=LEAST_EVIDENCE)


def _cases_to_draw(fit: Fit, batch_size: int) -> list[int]:
    """Choose the cases to read, since a short fit cannot see every case of a large study."""
    weights = np.array([example.weight for example in fit.examples], float)
    steps = fit.budget.steps or math.inf
    if fit.budget.seconds and devices.device().type == "cpu":
        steps = min(steps, fit.budget.seconds * _MOST_STEPS_A_SECOND)
    most = max(_FEWEST_CASES, steps * batch_size / 2)
    if len(weights) <= most:
        return list(range(len(weights)))
    random = np.random.default_rng(fit.budget.seed)
    # Weighted cases are the new, corrected and rare ones, so they are taken first.
    order = np.argsort(-(weights + random.random(len(weights))))
    return sorted(order[: int(most)].tolist())

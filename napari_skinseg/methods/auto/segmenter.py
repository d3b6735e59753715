"""`auto` by default: the starter with its decoder retrained. It predicts without torch."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Box
from napari_skinseg.assist.network import Network
from napari_skinseg.assist.pipeline import Outline
from napari_skinseg.assist.prompts import GRID
from napari_skinseg.assist.settings import OutlineSettings
from napari_skinseg.assist.viewing import Viewer
from napari_skinseg.formats.model_cards import ModelCard
from napari_skinseg.imaging.classes import LESION, SKIN
from napari_skinseg.methods.auto.recipe import AutoOptions, is_from_release_2
from napari_skinseg.methods.auto.spectral import SpectralClassifier, skin_spectrum, window_spectra
from napari_skinseg.methods.auto.windows import planned_settings
from napari_skinseg.methods.channels import Channel, merge_channels, output_channels
from napari_skinseg.methods.contract import (
    Arrays,
    Effort,
    Fit,
    Output,
    Segmenter,
    unprefix,
)
from napari_skinseg.methods.mask_summary import summarise
from napari_skinseg.methods.networks.layout import plan_lesions
from napari_skinseg.methods.scans import Scan, uses_colour_input

_RARE_CLASS_LOGIT = -2.0


class StarterSegmenter(Segmenter):
    options: AutoOptions
    layout: OutlineSettings
    network: Network
    resumable = True

    @property
    def channels(self) -> list[Channel]:
        return output_channels(self.spec.classes, self.layout.types)

    @property
    def types(self) -> list[str]:
        return self.layout.types

    def fit(self, fit: Fit) -> Effort:
        from napari_skinseg.methods.auto.retraining import retrain  # Only this needs torch.

        summaries = [summarise(fit, example) for example in fit.examples]
        types = plan_lesions(fit.examples, summaries, self.options).types
        is_new = not hasattr(self, "network") or types != self.layout.types
        self.layout = planned_settings(summaries, types, self.options.flips_at_test)
        start = _starter_for(self.channels) if is_new else self.network
        arrays, effort = retrain(fit, self.spec, self.options, start, self.layout)
        self.restore(dict(self.layout), arrays)
        return effort

    def predict(self, scan: Scan) -> Output:
        evidence = None
        if not uses_colour_input(self.spec):
            evidence = partial(self._evidence, scan, skin_spectrum(scan))
        values = [value for value, _ in self.channels]
        outline = Viewer(scan.picture, self.network, values, self.layout, evidence).outline()
        return output_of(outline, self.channels, self.layout)

    def arrays(self) -> Arrays:
        return dict(self.network.arrays)

    def restore(self, layout: Mapping[str, Any], arrays: Arrays) -> None:
        self.layout = OutlineSettings.model_validate(layout)
        self.network = Network(arrays)
        self.network.check(len(self.channels))
        if not uses_colour_input(self.spec):
            self._classifier = SpectralClassifier(unprefix("spectral", arrays))
            self._spectral_weights = arrays["spectral_weights"].reshape(len(self.channels), 1, 1)

    def _evidence(self, scan: Scan, skin: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
        classes = list(self.spec.classes)
        evidence = self._classifier.evidence(window_spectra(scan, box, (GRID, GRID)), skin, classes)
        by_output = evidence[[classes.index(value) for value, _ in self.channels]]
        return expit(evidence[classes.index(LESION)]), self._spectral_weights * by_output


def output_of(outline: Outline, channels: list[Channel], settings: OutlineSettings) -> Output:
    types = merge_channels(softmax(outline.logits, 0), channels).types
    return Output(outline.probabilities(settings.tiles), types, outline.labels())


def marking_network(card: ModelCard, arrays: Callable[[], Arrays]) -> Network | None:
    """A model's network with its output for lesion alone, to answer clicks and strokes.

    There is none unless it is this starter, retrained on the picture that the user sees.
    """
    sees_another = card.preparation.selects or card.options.get("remove_hair")
    if not card.from_starter or is_from_release_2(card) or sees_another:
        return None
    weights = arrays()
    head = {name: weights[name] for name in ("head.weight", "head.bias")}
    if len(head["head.bias"]) > 4 * len(card.classes):
        return None  # Each diagnosis has an output of its own.
    first = 4 * list(card.classes).index(LESION)
    return Network(weights | {name: each[first : first + 4] for name, each in head.items()})


def _starter_for(channels: list[Channel]) -> Network:
    """The starter, with a head for these outputs. An added class begins as a rare kind of skin."""
    arrays = dict(starter.network().arrays)
    values = np.array([value for value, _ in channels])
    rows = [starter.VALUES.index(value if value <= LESION else SKIN) for value in values]
    weight, bias = (
        arrays[name].reshape(len(starter.VALUES), 4, *arrays[name].shape[1:])[rows]
        for name in ("head.weight", "head.bias")
    )
    bias[values > LESION] += _RARE_CLASS_LOGIT
    bias[values == LESION] -= np.log(np.count_nonzero(values == LESION))
    return Network(arrays | {"head.weight": np.concatenate(weight), "head.bias": bias.ravel()})

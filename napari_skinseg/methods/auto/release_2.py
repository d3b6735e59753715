"""The network of the `auto` models that release 0.2 stored. They predict, and train no further."""

import math
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_skinseg.assist import starter
from napari_skinseg.assist.boxes import Box
from napari_skinseg.assist.likeness import NOISE_FLOOR, sampled
from napari_skinseg.assist.picture import Picture
from napari_skinseg.assist.pipeline import Pipeline, Role
from napari_skinseg.assist.settings import OutlineSettings
from napari_skinseg.imaging.classes import BACKGROUND, LESION, SKIN
from napari_skinseg.imaging.colour import as_planes
from napari_skinseg.imaging.regions import radius_of, signed_distance
from napari_skinseg.imaging.resizing import resize, resize_labels
from napari_skinseg.imaging.whitening import whitening
from napari_skinseg.methods import trainer
from napari_skinseg.methods.auto.recipe import IMAGENET_ENCODERS
from napari_skinseg.methods.auto.segmenter import output_of
from napari_skinseg.methods.auto.spectral import SpectralClassifier, skin_spectrum, window_spectra
from napari_skinseg.methods.channels import Channel, output_channels
from napari_skinseg.methods.contract import Arrays, Effort, Fit, Output, Segmenter, unprefix
from napari_skinseg.methods.networks.inference import MIRRORS, mirrored_outputs
from napari_skinseg.methods.networks.layers import convolution, upsample_like
from napari_skinseg.methods.networks.layout import LesionLayout
from napari_skinseg.methods.pretrained import make_encoder
from napari_skinseg.methods.scans import Scan, uses_colour_input

_ROLES = {"close": -1, "whole": 0, "tile": 1}


class _Layout(LesionLayout):
    side: int
    tiles: int

    def converted(self, has_close_looks: bool) -> OutlineSettings:
        return OutlineSettings(
            marks=starter.settings().marks,
            zoom=2.2,
            close_looks=24 if has_close_looks else 0,
            rough_weight=0.4,
            lesion_logit=1,
            second_logit=3 if self.one_lesion else 0,
            second_share=0.15 if self.one_lesion else 0,
            fill_holes=self.no_holes,
            tiles=self.tiles,
            small_share=math.pi * (7 / self.side) ** 2,
            small_logit=4,
            types=self.types,
        )


class Release2Segmenter(Segmenter):
    layout: _Layout

    @property
    def types(self) -> list[str]:
        return self.layout.types

    def fit(self, fit: Fit) -> Effort:
        raise TypeError("Retrain starts afresh from a model of release 0.2.")

    def arrays(self) -> Arrays:
        return self._arrays

    def restore(self, layout: Mapping[str, Any], arrays: Arrays) -> None:
        self.layout = _Layout.model_validate(layout)
        self._arrays = arrays
        self._channels = output_channels(self.spec.classes, self.layout.types)
        classes = [] if uses_colour_input(self.spec) else list(self.spec.classes)
        self._classifier = SpectralClassifier(unprefix("spectral", arrays)) if classes else None
        network = _GuidedNetwork(self._channels, classes)
        self._network = trainer.load_state_arrays(network, unprefix("network", arrays))

    def predict(self, scan: Scan) -> Output:
        is_even = self._classifier is None or bool(self._classifier.arrays["own_skin"])
        settings = self.layout.converted(is_even or max(scan.picture.shape) > self.layout.side)
        values = [value for value, _ in self._channels]
        pipeline = Pipeline(partial(self._look, scan), scan.picture.whole, values, settings)
        return output_of(pipeline.outline(), self._channels, settings)

    def _look(self, scan: Scan, box: Box, role: Role, rough: np.ndarray | None) -> np.ndarray:
        shape = (self.layout.side,) * 2
        planes = [as_planes(scan.picture.pixels(box, shape)), np.full((1, *shape), _ROLES[role])]
        mirrors = MIRRORS
        if self._classifier is not None:
            mirrors = MIRRORS[::3]
            spectra = window_spectra(scan, box, (self.layout.side // 2,) * 2)
            stored = self._classifier.arrays
            skin = skin_spectrum(scan) if stored["own_skin"] else stored["centre"]
            evidence = self._classifier.log_probabilities(spectra, skin).clip(-6, 0)
            planes += [resize(_likeness(spectra, rough)[None], shape), resize(evidence, shape)]
        if role == "tile" or not self.options.flips_at_test:
            mirrors = MIRRORS[:1]
        return mirrored_outputs(self._network, np.concatenate(planes, dtype=np.float32), mirrors)


def skin_mask(picture: Picture) -> np.ndarray:
    """Where that release's starter saw skin. Its models compare spectra with the median there,
    and even another sample of the same skin can move their outlines."""
    planes = as_planes(picture.pixels(picture.whole, (192, 192)))
    return mirrored_outputs(lambda each: _starter()(each)[0], planes, MIRRORS[:1]).max(0) < 0


@cache
def _starter() -> nn.Module:
    arrays = safetensors.numpy.load_file(Path(__file__).with_suffix(".safetensors"))
    return trainer.load_state_arrays(_PictureNetwork(), arrays)


def _likeness(spectra: np.ndarray, rough: np.ndarray | None) -> np.ndarray:
    """The likeness that these networks were trained with, from −0.5 for skin to 0.5 for lesion."""
    lesion = np.zeros(spectra.shape[1:], bool)
    if rough is not None:
        lesion = resize_labels(rough, lesion.shape)
    depth = signed_distance(lesion) / radius_of(lesion)
    core = depth > 0.3 * depth.max()
    ring = (depth < -0.2) & (depth > -0.8)
    if not lesion.any() or ring.sum() < 2 or core.sum() < 2:
        return np.zeros(lesion.shape, np.float32)
    features = spectra.transpose(1, 2, 0)
    sides = [sampled(features, where) for where in (core, ring)]
    inside, outside = (np.median(side, 0) for side in sides)
    deviations = np.vstack([sides[0] - inside, sides[1] - outside])
    matrix = whitening(deviations.T @ deviations / len(deviations), NOISE_FLOOR**2)
    contrast = matrix @ (inside - outside)
    along = (features - (inside + outside) / 2) @ (matrix @ contrast / (contrast @ contrast + 0.25))
    return cv2.GaussianBlur(along.clip(-0.75, 0.75).astype(np.float32), (0, 0), 0.7)


class _PictureNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = make_encoder(IMAGENET_ENCODERS["convnext"], False)
        widths = self.encoder.feature_info.channels()
        self.lateral = nn.ModuleList(
            map(convolution, widths, (32, 48, 64, 64), [1] * 4, strict=True)
        )
        self.overall = nn.Conv2d(64, 64, 1)
        self.context = convolution(64, 64)
        self.to_middle = convolution(64, 48, 1)
        self.middle = convolution(48, 32)
        self.detail = convolution(3, 32, 5, 4)
        self.fine = convolution(32, 32)
        self.logits = nn.Conv2d(32, 8, 3, padding=1)

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        doubled = partial(functional.interpolate, scale_factor=2.0)
        picture = (picture - 0.45) / 0.225
        fine, middle, context, top = (
            lateral(stage)
            for lateral, stage in zip(self.lateral, self.encoder(picture), strict=True)
        )
        top = top + self.overall(top.mean((2, 3), keepdim=True))
        middle = self.middle(middle + doubled(self.to_middle(self.context(context + doubled(top)))))
        fine = self.fine(fine + self.detail(picture) + doubled(middle))
        return functional.pixel_shuffle(self.logits(fine), 2), fine


class _GuidedNetwork(nn.Module):
    """Its inputs are the colours, the window's role and, for cubes, likeness and evidence."""

    def __init__(self, channels: list[Channel], classes: list[int]) -> None:
        super().__init__()
        self.classes = classes
        self.values = [value for value, _ in channels]
        self.encoder = _PictureNetwork()
        self.trust = nn.Parameter(torch.zeros(3, 3))
        self.from_features = nn.Conv2d(32, len(channels), 3, padding=1)
        self.refine = nn.Sequential(
            nn.Conv2d(3 + (len(classes) + 1 if classes else 0), 16, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(16, 16, 3, padding=2, dilation=2),
            nn.ReLU(),
            nn.Conv2d(16, len(channels), 1),
        )

    def forward(self, inputs: Tensor) -> Tensor:
        values = inputs.new_tensor(self.values)[:, None, None]
        is_lesion = values == LESION
        is_background = (values == BACKGROUND) & (SKIN in self.values)
        guides = functional.avg_pool2d(inputs[:, 3:], 2)
        first, features = self.encoder(self._stained(inputs))
        trust = (6 * self.trust[round(inputs[0, 3, 0, 0].item()) + 1]).exp()
        lesion, background = (trust[0] * first).split(1, 1)
        offset = functional.softplus(background) * is_background.any()
        logits = background * is_background + is_lesion * (lesion + offset)
        if self.classes:
            role, likeness, evidence = guides.tensor_split([1, 2], 1)
            by_output = evidence[:, [self.classes.index(value) for value in self.values]]
            logits = logits + 12 * trust[1] * is_lesion * likeness + 0.7 * trust[2] * by_output
            guides = torch.cat([role, 2 * likeness, 1 + evidence / 3], 1)
        refined = self.refine(torch.cat([torch.tanh(first / 4), guides], 1))
        learnt = upsample_like(self.from_features(features), refined)
        return upsample_like(logits + 6 * refined + learnt, inputs)

    def _stained(self, inputs: Tensor) -> Tensor:
        if not self.classes:
            return inputs[:, :3]
        likeness = inputs[:, 4:5]
        amount = inputs[:, 5 + self.classes.index(LESION), None].exp()
        if likeness.abs().max() > 0.1:
            amount = (1.4 * likeness + 0.5).clamp(0, 1)
        return inputs[:, :3] * torch.exp(
            -amount * inputs.new_tensor([0.5, 0.8, 0.9])[:, None, None]
        )

"""`auto` with a named `encoder`: general weights on true colour, and a branch for the spectrum."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_skinseg.imaging.classes import BACKGROUND, LESION
from napari_skinseg.imaging.colour import as_planes
from napari_skinseg.imaging.hair import remove_hair
from napari_skinseg.imaging.resizing import Shape, resize_picture
from napari_skinseg.imaging.whitening import whitening
from napari_skinseg.methods.auto.recipe import IMAGENET_ENCODERS, AutoOptions
from napari_skinseg.methods.devices import laid_out
from napari_skinseg.methods.networks import augmentation
from napari_skinseg.methods.networks.crops import Batch
from napari_skinseg.methods.networks.layers import StandardisedNetwork, convolution, upsample_like
from napari_skinseg.methods.networks.layout import remove_specks_and_holes
from napari_skinseg.methods.networks.segmenter import NetworkSegmenter
from napari_skinseg.methods.pretrained import make_encoder
from napari_skinseg.methods.scans import Scan, uses_colour_input

_BINS = 20
_SPECTRAL_WIDTH = 16
_WIDTH = 32
_NOISE_FLOOR = 0.003
# The spectral layers start from nothing. Small weights times a gain learn this many times as fast.
_LEARNING_RATE_GAIN = 6


class ImagenetSegmenter(NetworkSegmenter):
    options: AutoOptions
    resumable = True
    size_multiple = 16

    @property
    def bins(self) -> int:
        return 0 if uses_colour_input(self.spec) else min(_BINS, self.spec.bands)

    @property
    def test_scales(self) -> tuple[float, ...]:
        whole_photograph = self.spec.scale == "photograph" and not self.layout.uses_crops
        return (1.3, 1, 0.78) if whole_photograph and self.options.flips_at_test else (1,)

    def build(self, pretrained: bool) -> StandardisedNetwork:
        return _AutoNetwork(self.options.general_encoder, pretrained, self.bins, len(self.channels))

    def inputs(self, scan: Scan, shape: Shape) -> np.ndarray:
        """Stack colour and absorbance in a few bins of bands, both from the digest."""
        digest = scan.digest
        colour = as_planes(resize_picture(digest.colour, shape))
        if self.options.remove_hair:
            colour = remove_hair(colour)
        if not self.bins:
            return colour
        return np.concatenate([colour, scan.binned_scores(digest.resized(shape).scores, _BINS)])

    def relight(self, batch: Batch, light: Tensor) -> Tensor:
        classes = list(self.spec.classes)
        lesion = batch.targets[:, classes.index(LESION), None]
        colour = augmentation.jitter_colour(
            batch.inputs[:, :3], lesion, light, BACKGROUND not in classes
        )
        if not self.bins:
            return colour
        planes = colour, augmentation.jitter_absorbance(batch.inputs[:, 3:], light)
        if BACKGROUND in self.spec.classes:
            planes = augmentation.jitter_background(*planes, batch.targets[:, :1])
        return torch.cat(planes, 1)

    def postprocess(self, probabilities: np.ndarray) -> np.ndarray:
        lesion = list(self.spec.classes).index(LESION)
        return remove_specks_and_holes(probabilities, lesion, self.layout)


class _SpectralBranch(nn.Module):
    """Features of each pixel's whitened spectrum, as it differs from the picture's median."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(bins))
        self.whitening = nn.Buffer(torch.eye(bins))
        self.contrast = nn.Linear(bins, _SPECTRAL_WIDTH)
        self.usual = nn.Linear(bins, _SPECTRAL_WIDTH, bias=False)
        nn.init.zeros_(self.usual.weight)
        self.contrast.weight.data /= _LEARNING_RATE_GAIN
        self.mix = nn.Sequential(
            nn.ReLU(inplace=True), convolution(_SPECTRAL_WIDTH, _SPECTRAL_WIDTH, 1)
        )

    def fit_normalisation(self, pixels: Tensor) -> None:
        # Nothing is dropped, so a kind of lesion that is first labelled later can still be learnt.
        covariance = np.cov(pixels.numpy().T)
        self.centre.copy_(pixels.mean(0))
        self.whitening.copy_(torch.from_numpy(whitening(covariance, _NOISE_FLOOR**2)))

    def forward(self, absorbance: Tensor) -> Tensor:
        with torch.autocast(absorbance.device.type, enabled=False):
            whitened = (absorbance.permute(0, 2, 3, 1) - self.centre) @ self.whitening
            median = whitened[:, ::4, ::4].flatten(1, 2).median(1).values[:, None, None]
            contrast = (whitened - median).clamp_(-8, 8)
        features = _LEARNING_RATE_GAIN * self.contrast(contrast) + self.usual(median.clamp(-4, 4))
        return self.mix(features.permute(0, 3, 1, 2))


class _DinoEncoder(nn.Module):
    """DINOv2's first nine blocks, five of them frozen, with a light stem for the fine detail."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.body = make_encoder(
            IMAGENET_ENCODERS["dinov2"],
            pretrained,
            out_indices=[8],
            img_size=140,
            dynamic_img_size=True,
        )
        self.body.requires_grad_(not pretrained)
        self.body.model.blocks[5:].requires_grad_(True)

    def forward(self, colour: Tensor) -> list[Tensor]:
        size = [side // 16 * 14 for side in colour.shape[2:]]
        return self.body(functional.interpolate(colour, size, mode="bilinear"))


class _AutoNetwork(StandardisedNetwork):
    def __init__(self, encoder: str, pretrained: bool, bins: int, outputs: int) -> None:
        super().__init__(0)
        self.stem = nn.ModuleList()
        if encoder == "dinov2":
            self.encoder = _DinoEncoder(pretrained)
            widths = [24, 32, 384]
            self.stem += [
                nn.Sequential(convolution(3, 16, 3, 2), convolution(16, 24, 3, 2)),
                convolution(24, 32, 3, 2),
            ]
        else:
            self.encoder = make_encoder(IMAGENET_ENCODERS[encoder], pretrained)
            widths = self.encoder.feature_info.channels()[-4:]
        self.lateral = nn.ModuleList(convolution(width, _WIDTH, 1) for width in widths)
        self.merge = nn.ModuleList(convolution(_WIDTH, _WIDTH) for _ in widths[1:])
        self.head = nn.Conv2d(_WIDTH, outputs, 1)
        self.spectral = _SpectralBranch(bins) if bins else None
        if bins:
            self.as_colour = nn.Conv2d(_SPECTRAL_WIDTH, 3, 1)
            nn.init.zeros_(self.as_colour.weight)
            self.beside = nn.ModuleList(convolution(_SPECTRAL_WIDTH, _WIDTH, 1) for _ in widths)
            self.detail = nn.Conv2d(_SPECTRAL_WIDTH, outputs, 1)
            self.detail.weight.data /= _LEARNING_RATE_GAIN

    def fit_normalisation(self, pixels: Tensor) -> None:
        if self.spectral is not None:
            self.spectral.fit_normalisation(pixels[:, 3:])

    def forward(self, inputs: Tensor) -> Tensor:
        # Each picture sets its own scale, which takes skin tone and exposure out of the problem.
        colour = inputs[:, :3] - inputs[:, :3].mean((2, 3), keepdim=True)
        colour = colour / (colour.std((1, 2, 3), keepdim=True) + 0.02)
        spectral = None if self.spectral is None else self.spectral(inputs[:, 3:])
        if spectral is not None:
            colour = colour + self.as_colour(spectral)
        levels = self._pyramid(laid_out(colour), spectral)
        features = levels.pop()
        for merge in self.merge:
            finer = levels.pop()
            features = merge(upsample_like(features, finer) + finer)
        logits = upsample_like(self.head(features).float(), inputs)
        if spectral is not None:
            logits = logits + _LEARNING_RATE_GAIN * self.detail(spectral)
        return 2 * logits

    def _pyramid(self, colour: Tensor, spectral: Tensor | None) -> list[Tensor]:
        fine = [colour]
        for stage in self.stem:
            fine.append(stage(fine[-1]))
        maps = [*fine[1:], *self.encoder(colour)][-len(self.lateral) :]
        levels = [
            lateral(feature_map) for lateral, feature_map in zip(self.lateral, maps, strict=True)
        ]
        if spectral is not None:
            for level, projection in enumerate(self.beside):
                spectral = functional.avg_pool2d(spectral, 2 if level else 4, ceil_mode=True)
                levels[level] = levels[level] + upsample_like(projection(spectral), levels[level])
        return levels

"""`stacked`: a U-Net and a narrow ResNet, combined by a meta-model."""

from typing import cast

import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn

from napari_skinseg.errors import SkinsegError
from napari_skinseg.methods.contract import set_aside
from napari_skinseg.methods.layers import Standardised, convolution, enlarged
from napari_skinseg.methods.lesson import Lesson
from napari_skinseg.methods.networks import NetworkSegmenter
from napari_skinseg.methods.unets import UNet

_WIDTH = 64


class Stacked(NetworkSegmenter):
    multiple = 16

    def build(self, pretrained: bool) -> Standardised:
        return _Ensemble(self.bands, len(self.channels))

    def teach(self, lesson: Lesson) -> None:
        for_bases, for_meta = set_aside(lesson.fit.examples, 0.25, lesson.fit.budget.seed)
        if not for_meta:
            raise SkinsegError(
                "stacked needs two patients at the least, as its meta-model learns from cases that "
                "its networks have not seen. Label another patient, or choose another method."
            )
        self.network = ensemble = cast(_Ensemble, self.fresh_network(lesson))
        *legs, last = lesson.legs([0.43, 0.43, 0.14])
        for base, leg in zip(ensemble.bases, legs, strict=True):
            self.train(base, leg, for_bases)
        ensemble.bases.requires_grad_(False)
        self.train(ensemble, last, for_meta)


class _NarrowResNet(Standardised):
    def __init__(self, bands: int, outputs: int) -> None:
        super().__init__(bands)
        self.stages = nn.ModuleList(
            nn.Sequential(
                convolution(inputs, _WIDTH, 3, 2),
                BasicBlock(_WIDTH, _WIDTH),
                BasicBlock(_WIDTH, _WIDTH),
            )
            for inputs in (32, _WIDTH, _WIDTH)
        )
        self.stem = convolution(bands, 32, 3, 2)
        self.heads = nn.ModuleList(nn.Conv2d(_WIDTH, outputs, 1) for _ in self.stages)

    def forward(self, inputs: Tensor) -> Tensor:
        features, logits = self.stem(self.standardise(inputs)), []
        for stage, head in zip(self.stages, self.heads, strict=True):
            features = stage(features)
            logits.append(enlarged(head(features).float(), inputs))
        return torch.stack(logits).sum(0)


class _Ensemble(Standardised):
    def __init__(self, bands: int, outputs: int) -> None:
        super().__init__(0)
        self.bases = nn.ModuleList(
            [UNet(bands, outputs, [16, 32, 64, 128, 256]), _NarrowResNet(bands, outputs)]
        )
        last = nn.Conv2d(16, outputs, 3, padding=1)
        nn.init.zeros_(last.weight)
        self.meta = nn.Sequential(nn.Conv2d(2 * outputs, 16, 3, padding=1), nn.ReLU(), last)

    def adapt(self, pixels: Tensor) -> None:
        for base in self.bases:
            cast(Standardised, base).adapt(pixels)

    def forward(self, inputs: Tensor) -> Tensor:
        self.bases.eval()
        first, second = (base(inputs).float().log_softmax(1).clamp(min=-8) for base in self.bases)
        # The meta-model starts as the plain average, and learns how to depart from it.
        return (first + second) / 2 + self.meta(torch.cat([first, second], 1))

"""The starter's picture network in torch, where it can be trained."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_skinseg.methods.auto.recipe import IMAGENET_ENCODERS
from napari_skinseg.methods.networks.layers import convolution
from napari_skinseg.methods.pretrained import make_encoder

FINE = 32
CONTEXT = 64
APPEARANCE = 8


def upsample_twice(planes: Tensor) -> Tensor:
    return functional.interpolate(planes, scale_factor=2.0, mode="nearest")


class PictureNetwork(nn.Module):
    """From (batch, 3, SIDE, SIDE) sRGB in 0 to 1 to lesion and background logits on the grid,
    fine features at a quarter of the side, and context at a sixteenth."""

    def __init__(self, imagenet: bool) -> None:
        super().__init__()
        self.encoder = make_encoder(IMAGENET_ENCODERS["convnext"], imagenet, drop_path_rate=0.1)
        widths = self.encoder.feature_info.channels()
        outputs = (FINE, 48, CONTEXT, CONTEXT)
        self.lateral = nn.ModuleList(map(convolution, widths, outputs, [1] * 4))
        self.overall = nn.Conv2d(CONTEXT, CONTEXT, 1)
        self.context = convolution(CONTEXT, CONTEXT)
        self.to_middle = convolution(CONTEXT, 48, 1)
        self.middle = convolution(48, FINE)
        self.detail = convolution(3, FINE, 5, 4)
        self.fine = convolution(FINE, FINE)
        self.logits = nn.Conv2d(FINE, 8, 3, padding=1)

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        picture = (picture - 0.45) / 0.225
        stages = self.encoder(picture)
        fine, middle, context, top = (
            lateral(stage) for lateral, stage in zip(self.lateral, stages, strict=True)
        )
        top = top + self.overall(top.mean((2, 3), keepdim=True))
        context = self.context(context + upsample_twice(top))
        middle = self.middle(middle + upsample_twice(self.to_middle(context)))
        detail = self.detail(picture)
        fine = self.fine(fine + detail + upsample_twice(middle))
        logits = functional.pixel_shuffle(self.logits(fine), 2)
        colour = functional.avg_pool2d(picture, 4).to(fine.dtype)
        return logits, torch.cat([fine, detail[:, : APPEARANCE - 3], colour], 1), context

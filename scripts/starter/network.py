"""The starter's two networks: one sees the picture once, and the other answers each mark."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_skinseg.assist.prompts import PLANES

ENCODER = "convnext_atto.d2_in1k"
_FINE = 32
_CONTEXT = 64
_APPEARANCE = 8


def _block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _doubled(planes: Tensor) -> Tensor:
    return functional.interpolate(planes, scale_factor=2.0, mode="nearest")


class PictureNetwork(nn.Module):
    """From (batch, 3, SIDE, SIDE) sRGB in 0 to 1 to lesion and background logits on the grid,
    fine features at a quarter of the side, and context at a sixteenth."""

    def __init__(self, pretrained: bool = True) -> None:
        super().__init__()
        self.encoder = timm.create_model(
            ENCODER, pretrained=pretrained, features_only=True, drop_path_rate=0.1
        )
        widths = self.encoder.feature_info.channels()
        outputs = (_FINE, 48, _CONTEXT, _CONTEXT)
        self.lateral = nn.ModuleList(map(_block, widths, outputs, [1] * 4))
        self.overall = nn.Conv2d(_CONTEXT, _CONTEXT, 1)
        self.context = _block(_CONTEXT, _CONTEXT)
        self.to_middle = _block(_CONTEXT, 48, 1)
        self.middle = _block(48, _FINE)
        self.detail = _block(3, _FINE, 5, 4)
        self.fine = _block(_FINE, _FINE)
        self.logits = nn.Conv2d(_FINE, 8, 3, padding=1)

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        picture = (picture - 0.45) / 0.225
        stages = self.encoder(picture)
        fine, middle, context, top = (
            lateral(stage) for lateral, stage in zip(self.lateral, stages, strict=True)
        )
        top = top + self.overall(top.mean((2, 3), keepdim=True))
        context = self.context(context + _doubled(top))
        middle = self.middle(middle + _doubled(self.to_middle(context)))
        detail = self.detail(picture)
        fine = self.fine(fine + detail + _doubled(middle))
        logits = functional.pixel_shuffle(self.logits(fine), 2)
        colour = functional.avg_pool2d(picture, 4).to(fine.dtype)
        return logits, torch.cat([fine, detail[:, : _APPEARANCE - 3], colour], 1), context


class ClickNetwork(nn.Module):
    """From the picture's features and the prompt planes to the next outline's logits, and the
    logit of the Jaccard index that it expects of that outline."""

    def __init__(self) -> None:
        super().__init__()
        self.entry = _block(_FINE + 2 * _APPEARANCE + 4 * PLANES, 32, 1)
        self.down1 = nn.Sequential(_block(32, 48, 3, 2), _block(48, 48))
        self.down2 = _block(48, _CONTEXT, 3, 2)
        self.context = _block(2 * _CONTEXT, _CONTEXT, 1)
        self.down3 = nn.Sequential(_block(_CONTEXT, _CONTEXT, 3, 2), _block(_CONTEXT, _CONTEXT))
        self.overall = nn.Conv2d(_CONTEXT, _CONTEXT, 1)
        self.up2 = _block(_CONTEXT, 48)
        self.up1 = _block(48, 32)
        self.up0 = _block(32, 24)
        self.logits = nn.Conv2d(24, 4, 3, padding=1)
        self.direct = nn.Conv2d(PLANES, 1, 1)
        self.quality = nn.Sequential(nn.Linear(2 * _CONTEXT, 32), nn.ReLU(), nn.Linear(32, 1))
        with torch.no_grad():
            self.direct.weight[0, :, 0, 0] = torch.tensor([2.0, 0, 3, 0, 3, -3, 0, -3])

    def forward(self, fine: Tensor, context: Tensor, prompts: Tensor) -> tuple[Tensor, Tensor]:
        # How each pixel differs from those at the lesion marks is a cue on any kind of picture.
        weights = functional.avg_pool2d(prompts[:, 2:3], 2) + 1e-5
        appearance = fine[:, _FINE:]
        marked = (appearance * weights).sum((2, 3), keepdim=True)
        difference = (appearance - marked / weights.sum((2, 3), keepdim=True)).abs()
        unshuffled = functional.pixel_unshuffle(prompts, 2)
        joined = torch.cat([fine, difference.to(fine.dtype), unshuffled.to(fine.dtype)], 1)
        level0 = self.entry(joined.contiguous(memory_format=torch.channels_last))
        level1 = self.down1(level0)
        level2 = self.context(torch.cat([self.down2(level1), context], 1))
        level3 = self.down3(level2)
        overall = level3.mean((2, 3), keepdim=True)
        planes = self.up2(level2 + _doubled(level3 + self.overall(overall)))
        planes = self.up1(level1 + _doubled(planes))
        planes = self.up0(level0 + _doubled(planes))
        logits = functional.pixel_shuffle(self.logits(planes), 2) + self.direct(prompts)
        return logits, self.quality(torch.cat([overall.flatten(1), level3.amax((2, 3))], 1))

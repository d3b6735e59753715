"""The starter's click network, which answers each mark from the picture network's features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_skinseg.assist.prompts import PLANES
from napari_skinseg.methods.auto.starter_network import APPEARANCE, CONTEXT, FINE, upsample_twice
from napari_skinseg.methods.networks.layers import convolution


class ClickNetwork(nn.Module):
    """From the picture's features and the prompt planes to the next outline's logits, and the
    logit of the Jaccard index that it expects of that outline."""

    def __init__(self) -> None:
        super().__init__()
        self.entry = convolution(FINE + 2 * APPEARANCE + 4 * PLANES, 32, 1)
        self.down1 = nn.Sequential(convolution(32, 48, 3, 2), convolution(48, 48))
        self.down2 = convolution(48, CONTEXT, 3, 2)
        self.context = convolution(2 * CONTEXT, CONTEXT, 1)
        self.down3 = nn.Sequential(
            convolution(CONTEXT, CONTEXT, 3, 2), convolution(CONTEXT, CONTEXT)
        )
        self.overall = nn.Conv2d(CONTEXT, CONTEXT, 1)
        self.up2 = convolution(CONTEXT, 48)
        self.up1 = convolution(48, 32)
        self.up0 = convolution(32, 24)
        self.logits = nn.Conv2d(24, 4, 3, padding=1)
        self.direct = nn.Conv2d(PLANES, 1, 1)
        self.quality = nn.Sequential(nn.Linear(2 * CONTEXT, 32), nn.ReLU(), nn.Linear(32, 1))
        with torch.no_grad():
            self.direct.weight[0, :, 0, 0] = torch.tensor([2.0, 0, 3, 0, 3, -3, 0, -3])

    def forward(self, fine: Tensor, context: Tensor, prompts: Tensor) -> tuple[Tensor, Tensor]:
        # How each pixel differs from those at the lesion marks is a cue on any kind of picture.
        weights = functional.avg_pool2d(prompts[:, 2:3], 2) + 1e-5
        appearance = fine[:, FINE:]
        marked = (appearance * weights).sum((2, 3), keepdim=True)
        difference = (appearance - marked / weights.sum((2, 3), keepdim=True)).abs()
        unshuffled = functional.pixel_unshuffle(prompts, 2)
        joined = torch.cat([fine, difference.to(fine.dtype), unshuffled.to(fine.dtype)], 1)
        level0 = self.entry(joined.contiguous(memory_format=torch.channels_last))
        level1 = self.down1(level0)
        level2 = self.context(torch.cat([self.down2(level1), context], 1))
        level3 = self.down3(level2)
        overall = level3.mean((2, 3), keepdim=True)
        planes = self.up2(level2 + upsample_twice(level3 + self.overall(overall)))
        planes = self.up1(level1 + upsample_twice(planes))
        planes = self.up0(level0 + upsample_twice(planes))
        logits = functional.pixel_shuffle(self.logits(planes), 2) + self.direct(prompts)
        return logits, self.quality(torch.cat([overall.flatten(1), level3.amax((2, 3))], 1))

"""Building blocks that several networks use."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def enlarged(features: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(features, like.shape[2:], mode="bilinear")


class Standardised(nn.Module):
    """A body behind a fixed scaling of each band, fitted to the training cases."""

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(bands, 1, 1))
        self.spread = nn.Buffer(torch.ones(bands, 1, 1))

    def adapt(self, pixels: Tensor) -> None:
        """`pixels` is (pixel, band)."""
        self.centre.copy_(pixels.mean(0)[:, None, None])
        self.spread.copy_(pixels.std(0)[:, None, None] + 1e-3)

    def standardise(self, inputs: Tensor) -> Tensor:
        return ((inputs - self.centre) / self.spread).contiguous(memory_format=torch.channels_last)

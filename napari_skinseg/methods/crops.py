"""Training cases at working resolution, kept in a scratch file, and random batches of them."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.resizing import Shape, shares
from napari_skinseg.methods.augmentation import warp

_BORDER_SIGMA = 5 / 256


@dataclass(frozen=True)
class Batch:
    """A batch of training crops.

    `targets` holds the share of each label value in each pixel, and `border` how near the lesion's
    edge it is. `cases` gives each crop's index in the store.
    """

    inputs: torch.Tensor
    targets: torch.Tensor
    border: torch.Tensor
    cases: list[int]


class Crops:
    def __init__(
        self, count: int, channels: int, label_values: Sequence[int], shape: Shape
    ) -> None:
        self.label_values = list(label_values)
        self.channels = channels
        self.shape = shape
        with tempfile.TemporaryFile() as scratch:
            size = (count, channels + len(label_values) + 1, *shape)
            # Written out in full now, as a mapped page that finds the disk full kills the process.
            for _ in range(count):
                scratch.write(bytes(2 * int(np.prod(size[1:]))))
            scratch.flush()
            self.planes = torch.from_numpy(np.memmap(scratch, np.float16, "r+", shape=size))

    def put(self, case: int, inputs: np.ndarray, labels: np.ndarray) -> None:
        targets = shares(labels, self.label_values, self.shape)
        border = _near_border(targets[self.label_values.index(LESION)] > 0.5)
        self.planes[case] = torch.from_numpy(
            np.concatenate([inputs.clip(-6e4, 6e4), targets, border[None]])
        )

    def full_images(self, cases: list[int]) -> Batch:
        return self._batch(self.planes[cases].float(), cases)

    def frequencies(self, cases: Sequence[int]) -> torch.Tensor:
        """How many pixels each label value covers."""
        return torch.stack(
            [self.planes[case, self.channels : -1].float().sum((1, 2)) for case in cases]
        ).sum(0)

    def batches(
        self, cases: Sequence[int], size: int, patch_size: Shape, style: str
    ) -> Iterator[Batch]:
        queue: list[int] = []
        while True:
            while len(queue) < size:
                queue += [cases[index] for index in torch.randperm(len(cases)).tolist()]
            chosen, queue = queue[:size], queue[size:]
            planes = self.planes[chosen].float()
            yield self._batch(
                warp(planes, self._centres(planes, patch_size), patch_size, style), chosen
            )

    def _batch(self, planes: torch.Tensor, cases: list[int]) -> Batch:
        return Batch(
            planes[:, : self.channels], planes[:, self.channels : -1], planes[:, -1], cases
        )

    def _centres(self, planes: torch.Tensor, patch_size: Shape) -> torch.Tensor:
        """Choose the centres of the crops: half of them over a lesion, the rest anywhere."""
        count = len(planes)
        rows, columns = self.shape
        max_offset = 1 - torch.tensor([patch_size[1] / columns, patch_size[0] / rows])
        if not max_offset.any():
            return torch.zeros(count, 2)
        lesion = planes[:, self.channels + self.label_values.index(LESION)].flatten(1)
        pixel = torch.multinomial(lesion * (torch.rand(count, 1) < 0.5) + 1e-9, 1)[:, 0]
        position = torch.stack([pixel % columns / columns, pixel // columns / rows], 1) * 2 - 1
        return torch.clamp(
            position + (torch.rand(count, 2) - 0.5) * 1.6 * (1 - max_offset),
            -max_offset,
            max_offset,
        )


def _near_border(lesion: np.ndarray) -> np.ndarray:
    if lesion.all() or not lesion.any():
        return np.zeros(lesion.shape, np.float32)
    inside, outside = (
        cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 3) for side in (lesion, ~lesion)
    )
    return np.exp(-0.5 * ((inside + outside) / (_BORDER_SIGMA * max(lesion.shape))) ** 2)

"""A lesion's texture, as frozen DINOv2 features."""

import numpy as np
import torch
from torch.nn import functional

from napari_skinseg.imaging.colour import as_planes
from napari_skinseg.methods import devices, trainer
from napari_skinseg.methods.contract import Arrays
from napari_skinseg.methods.pretrained import make_encoder
from napari_skinseg.methods.weights import TEXTURE_ENCODER

_BLOCKS = {1: (5, 8), 2: (2, 5, 8)}


class Texture:
    """With its stored `arrays`, or else with the pretrained weights.

    `version` is a `TypesCard`'s `texture_version`.
    """

    def __init__(self, side: int, version: int, bfloat16: bool, arrays: Arrays | None) -> None:
        blocks = _BLOCKS[version]
        encoder = make_encoder(TEXTURE_ENCODER, not arrays, img_size=side, out_indices=blocks)
        # Rounded now as it will be when stored, so that a reloaded model gives the same answers.
        encoder = encoder.half().float().to(devices.device()).eval()
        self._encoder = trainer.load_state_arrays(encoder, arrays) if arrays else encoder
        self._bfloat16 = bfloat16
        self.version = version

    def arrays(self) -> Arrays:
        weights = trainer.state_arrays(self._encoder)
        return {name: array.astype(np.float16) for name, array in weights.items()}

    @torch.no_grad()
    def features(self, picture: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The mean and the spread of each feature, with `weights` on the picture's pixels."""
        mean = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
        inputs = ((torch.from_numpy(as_planes(picture)) - mean) / 0.226)[None].to(devices.device())
        with devices.mixed_precision(self._bfloat16):
            maps = [features[0].float().cpu() for features in self._encoder(inputs)]
        weight = functional.adaptive_avg_pool2d(torch.from_numpy(weights)[None], maps[0].shape[1:])
        weight = weight / weight.sum()
        pooled = []
        for features in maps:
            centre = (features * weight).sum((1, 2), keepdim=True)
            pooled += [centre.flatten(), ((features - centre) ** 2 * weight).sum((1, 2)).sqrt()]
        return torch.cat(pooled).numpy()

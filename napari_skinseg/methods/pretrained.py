"""Encoders from timm, with or without their pretrained weights."""

import logging
from typing import Any

import numpy as np
import timm
import torch
from torch import nn

from napari_skinseg.errors import reading
from napari_skinseg.methods.weights import weights_file

# timm warns of every classifier weight that an encoder has no use for.
logging.getLogger("timm").setLevel(logging.ERROR)


def make_encoder(name: str, pretrained: bool, **settings: Any) -> Any:
    """A timm model that returns a feature map for each stage."""
    if not pretrained:
        return timm.create_model(name, features_only=True, **small_classifier(name), **settings)
    weights = weights_file(name)
    with reading(weights):
        source = {"file": str(weights)}
        return timm.create_model(
            name, True, pretrained_cfg_overlay=source, features_only=True, **settings
        )


def small_classifier(name: str) -> dict[str, Any]:
    """timm builds a classifier and then drops it, and VGG's takes seconds and half a gigabyte."""
    return {"mlp_ratio": 0.001} if name.startswith("vgg") else {}


def widen_first_convolution(encoder: nn.Module, to_colour: np.ndarray) -> None:
    """Widen the first convolution to all bands, so that it starts out seeing their true colour."""
    first = next(module for module in encoder.modules() if isinstance(module, nn.Conv2d))
    weight = torch.einsum("orhw,rb->obhw", first.weight.detach(), torch.from_numpy(to_colour))
    first.weight = nn.Parameter(weight.contiguous())
    first.in_channels = weight.shape[1]

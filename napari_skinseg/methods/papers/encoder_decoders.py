"""A classifier's encoder under a U-Net decoder: `resnet-unet`, `vgg16`, `vgg19` and `sgn-vgg16`."""

import numpy as np
import segmentation_models_pytorch as smp
from torch import Tensor

from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.methods.networks.layers import StandardisedNetwork
from napari_skinseg.methods.networks.segmenter import NetworkSegmenter
from napari_skinseg.methods.options import NetworkOptions
from napari_skinseg.methods.pretrained import (
    make_encoder,
    small_classifier,
    widen_first_convolution,
)


class EncoderDecoder(NetworkSegmenter):
    def __init__(
        self, spec: ModelSpec, options: NetworkOptions, encoder: str, has_weights: bool
    ) -> None:
        super().__init__(spec, options)
        self.encoder = encoder
        self.has_weights = has_weights

    def build(self, pretrained: bool) -> StandardisedNetwork:
        return _EncoderDecoderNetwork(
            self.encoder, pretrained and self.has_weights, self.to_colour, len(self.channels)
        )


class _EncoderDecoderNetwork(StandardisedNetwork):
    def __init__(self, name: str, pretrained: bool, to_colour: np.ndarray, outputs: int) -> None:
        super().__init__(to_colour.shape[1])
        unet = smp.Unet(
            f"tu-{name}", encoder_weights=None, classes=outputs, **small_classifier(name)
        )
        if pretrained:
            unet.encoder.model.load_state_dict(make_encoder(name, True).state_dict())
        widen_first_convolution(unet.encoder, to_colour)
        self.encoder = unet.encoder
        self.decoder = unet.decoder
        self.head = unet.segmentation_head

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.decoder(self.encoder(self.standardise(inputs))))

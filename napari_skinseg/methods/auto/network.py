"""The starter's picture network, guided by spectra and extended to a study's classes."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_skinseg.assist import starter
from napari_skinseg.imaging.classes import BACKGROUND, LESION, SKIN
from napari_skinseg.imaging.colour import as_planes
from napari_skinseg.imaging.resizing import resize
from napari_skinseg.methods.auto.spectral import LEAST_EVIDENCE, SpectralClassifier
from napari_skinseg.methods.auto.starter_network import FINE, PictureNetwork
from napari_skinseg.methods.auto.windows import Role, Window
from napari_skinseg.methods.devices import laid_out
from napari_skinseg.methods.networks.layers import upsample_like
from napari_skinseg.methods.networks.objective import Channel

COLOUR, ROLE, LIKENESS, EVIDENCE = slice(3), slice(3, 4), slice(4, 5), slice(5, None)
"""The network's inputs. A photograph has only the first two."""

_WIDTH = 16
# How much a lesion that only the spectra show is darkened, in red, green and blue absorbance.
_STAIN = (0.5, 0.8, 0.9)
_EVIDENCE_WEIGHT = 0.7
_LIKENESS_WEIGHT = 12.0
# Factors on the starter, the likeness and the evidence, where the spectra should decide.
_SPECTRAL_TRUST = (0.25, 0.25, 2.0)
_RARE_CLASS_LOGIT = -4.0
# The new layers start from nothing. Small weights times a gain learn this many times as fast.
_LEARNING_RATE_GAIN = 6


def network_inputs(
    window: Window, skin: np.ndarray, classifier: SpectralClassifier | None
) -> np.ndarray:
    shape = window.picture.shape[:2]
    planes = [as_planes(window.picture), np.full((1, *shape), window.role, np.float32)]
    if classifier is not None:
        guides = [window.likeness[None], classifier.evidence(window.spectra, skin)]
        planes.append(resize(np.concatenate(guides, dtype=np.float32), shape))
    return np.concatenate(planes)


class GuidedNetwork(nn.Module):
    """The starter's network, with layers that add the spectra's evidence and a study's classes.

    Before any training it gives the starter's outline, moved by what the spectra say. `classes` are
    those that the spectra give evidence of, and none for photographs.
    """

    def __init__(
        self, channels: Sequence[Channel], classes: Sequence[int], pretrained: bool
    ) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.encoder = PictureNetwork(imagenet=False)
        values = torch.tensor([value for value, _ in channels])
        self.classes = list(classes)
        self.is_lesion = _constant(values == LESION)
        self.is_background = _constant((values == BACKGROUND) & (values == SKIN).any())
        self.stain = _constant(torch.tensor(_STAIN))
        self.evidence_of = nn.Buffer(
            (values[:, None] == torch.tensor(self.classes)).float(), persistent=False
        )
        self.trust = nn.Parameter(torch.zeros(3, 3))
        self.from_features = nn.Conv2d(FINE, len(values), 3, padding=1)
        self.refine = nn.Sequential(
            nn.Conv2d(3 + (len(classes) + 1 if classes else 0), _WIDTH, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=2, dilation=2),
            nn.ReLU(inplace=True),
            nn.Conv2d(_WIDTH, len(values), 1),
        )
        self._start_as_the_starter(values)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.encoder.modules():
            # A few windows of one study would spoil the statistics of the starter's long training.
            if self.pretrained and isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    @torch.no_grad()
    def rely_on_spectra(self, roles: Iterable[Role]) -> None:
        """Give the spectra more weight than the starter in those kinds of window."""
        for role in roles:
            self.trust[role - Role.CLOSE] = (
                torch.tensor(_SPECTRAL_TRUST).log() / _LEARNING_RATE_GAIN
            )

    @torch.no_grad()
    def move_towards(self, other: "GuidedNetwork", share: float) -> None:
        for weight, theirs in zip(self.parameters(), other.parameters(), strict=True):
            weight.lerp_(theirs, share)

    def forward(self, inputs: Tensor) -> Tensor:
        guides = functional.avg_pool2d(inputs[:, ROLE.start :], 2)
        starter_logits, features, _ = self.encoder(laid_out(self._stained(inputs)))
        starter_logits = starter_logits.float()
        # One weight for each kind of window, on the starter, the likeness and the evidence.
        roles = inputs[:, ROLE.start, 0, 0].round().long() - Role.CLOSE
        trust = (_LEARNING_RATE_GAIN * self.trust[roles]).exp()[..., None, None, None]
        lesion, background = (trust[:, 0] * starter_logits).split(1, 1)
        background = background * self.is_background
        logits = background + self.is_lesion * (
            lesion + _background_offset(background, self.is_background)
        )
        if self.classes:
            likeness = guides[:, 1:2]
            evidence = guides[:, 2:]
            logits = logits + _LIKENESS_WEIGHT * trust[:, 1] * self.is_lesion * likeness
            by_channel = torch.einsum("ok,nkhw->nohw", self.evidence_of, evidence)
            logits = logits + _EVIDENCE_WEIGHT * trust[:, 2] * by_channel
            guides = torch.cat([guides[:, :1], 2 * likeness, 1 - 2 * evidence / LEAST_EVIDENCE], 1)
        refined = self.refine(laid_out(torch.cat([torch.tanh(starter_logits / 4), guides], 1)))
        learnt = upsample_like(self.from_features(features[:, :FINE]).float(), refined)
        return upsample_like(logits + _LEARNING_RATE_GAIN * refined + learnt, inputs)

    def _stained(self, inputs: Tensor) -> Tensor:
        """Darken what the spectra take for lesion, so that the starter outlines it as one."""
        if not self.classes:
            return inputs[:, COLOUR]
        evidence = inputs[:, EVIDENCE].exp()
        lesion = self.classes.index(LESION)
        amount = evidence[:, lesion : lesion + 1]
        likeness = inputs[:, LIKENESS]
        has_likeness = likeness.abs().amax((2, 3), keepdim=True) > 0.1
        amount = torch.where(has_likeness, (1.4 * likeness + 0.5).clamp(0, 1), amount)
        return inputs[:, COLOUR] * torch.exp(-amount * self.stain)

    @torch.no_grad()
    def _start_as_the_starter(self, values: Tensor) -> None:
        for layer in (self.from_features, self.refine[-1]):
            for weights in layer.parameters():
                weights.zero_()
        assert self.from_features.bias is not None
        if not self.classes:
            self.from_features.bias[values > LESION] = _RARE_CLASS_LOGIT
        self.from_features.bias[values == LESION] = -(values == LESION).sum().log()
        if self.pretrained:
            stored = starter.weights("picture")
            self.encoder.load_state_dict({name: torch.from_numpy(stored[name]) for name in stored})
            for name, weight in self.encoder.named_parameters():
                # These take a third of each step on a processor, and gain next to nothing.
                weight.requires_grad_(not (".conv_dw." in name or ".stem_" in name))


def _constant(values: Tensor) -> Tensor:
    return nn.Buffer(values.float()[:, None, None], persistent=False)


def _background_offset(background: Tensor, is_background: Tensor) -> Tensor:
    """What to add to the starter's lesion logit, which is against skin and background together."""
    return (functional.softplus(background) * is_background).sum(1, keepdim=True)

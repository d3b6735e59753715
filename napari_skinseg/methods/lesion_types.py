"""Which type a lesion is, from the pixels inside its mask and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from torch import nn
from torch.nn import functional

from napari_skinseg.formats.model_cards import ModelCard
from napari_skinseg.imaging.bands import binning
from napari_skinseg.imaging.classes import IGNORE, LESION, NOT_LESION, SKIN
from napari_skinseg.imaging.colour import as_planes
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.progress import counting
from napari_skinseg.imaging.resizing import resize, resize_labels, resize_picture
from napari_skinseg.methods import trainer
from napari_skinseg.methods.contract import Arrays, Example, Fit, prefix, unprefix
from napari_skinseg.methods.encoders import TYPES_ENCODER, weights_available
from napari_skinseg.methods.pretrained import make_encoder
from napari_skinseg.scoring.lesions import lesion_map

_SIDE = 224
_BLOCKS = (5, 8)
_PENALTY = 3.0


@dataclass(frozen=True)
class LesionTypes:
    """Logistic regression on a lesion's spectrum and, with an `encoder`, its texture."""

    types: list[str]
    head: Arrays
    encoder: nn.Module | None

    @classmethod
    def fit(cls, fit: Fit, card: ModelCard, pretrained: bool) -> "LesionTypes | None":
        """Train the classifier. None unless complete masks with a lesion cover two diagnoses."""
        examples = typed(fit.examples)
        if not examples:
            return None
        encoder = (
            _encoder(pretrained=True) if pretrained and weights_available(TYPES_ENCODER) else None
        )
        descriptors = []
        truth = []
        for example in counting(examples, "Learning lesion types", fit.on_progress):
            scan, labels = fit.load(example, card)
            anchors = [pixel for pixel, _ in example.lesions]
            numbers = lesion_map(labels, anchors) if anchors else labels
            for number, diagnosis in enumerate(example.diagnoses, 1):
                own = only_lesion(labels, numbers, number) if example.lesions else labels
                if diagnosis and (parts := _lesion_features(scan.digest, own, encoder)):
                    descriptors.append(parts)
                    truth.append(diagnosis)
        if len(set(truth)) < 2:
            return None
        blocks = [np.array(block) for block in zip(*descriptors, strict=True)]
        # Each block of features weighs the same, however many it has.
        spread = np.hstack(
            [
                (block.std(0) + 0.05 * block.std(0).mean() + 1e-6) * block.shape[1] ** 0.5
                for block in blocks
            ]
        )
        features = np.hstack(blocks)
        centre = features.mean(0)
        fitted = LogisticRegression(C=_PENALTY, class_weight="balanced", max_iter=1000)
        fitted.fit((features - centre) / spread, truth)
        weights = np.column_stack([fitted.coef_ / spread, fitted.intercept_])
        if len(weights) == 1:
            weights = np.vstack([-weights, weights]) / 2
        return cls(fitted.classes_.tolist(), {"weights": weights, "centre": centre}, encoder)

    @classmethod
    def restore(cls, types: list[str], arrays: Arrays) -> "LesionTypes":
        weights = unprefix("encoder", arrays)
        encoder = (
            trainer.load_state_arrays(_encoder(pretrained=False), weights) if weights else None
        )
        return cls(types, unprefix("head", arrays), encoder)

    def arrays(self) -> Arrays:
        weights = trainer.state_arrays(self.encoder) if self.encoder else {}
        half_precision = {name: array.astype(np.float16) for name, array in weights.items()}
        return prefix("head", self.head) | prefix("encoder", half_precision)

    def probabilities(self, digest: Digest, labels: np.ndarray) -> dict[str, float]:
        """The probability of each type. Empty if there is no lesion."""
        parts = _lesion_features(digest, labels, self.encoder)
        if parts is None:
            return {}
        scores = self.head["weights"] @ np.append(np.hstack(parts) - self.head["centre"], 1)
        return dict(zip(self.types, softmax(scores).tolist(), strict=True))


def typed(examples: Sequence[Example]) -> list[Example]:
    usable = [example for example in examples if any(example.diagnoses) and example.complete]
    known = {diagnosis for example in usable for diagnosis in example.diagnoses if diagnosis}
    return usable if len(known) > 1 else []


def only_lesion(labels: np.ndarray, numbers: np.ndarray, number: int) -> np.ndarray:
    """The labels with every other lesion ignored."""
    return np.where((labels == LESION) & (numbers != number), np.uint8(IGNORE), labels)


def _encoder(pretrained: bool) -> nn.Module:
    encoder = make_encoder(TYPES_ENCODER, pretrained, img_size=_SIDE, out_indices=_BLOCKS)
    # Rounded now as it will be when stored, so that a reloaded model gives the same answers.
    return encoder.half().float().to(trainer.device()).eval()


def _lesion_features(
    digest: Digest, labels: np.ndarray, encoder: nn.Module | None
) -> list[np.ndarray] | None:
    """Compute the features of the largest lesion.

    Skin enters only through its median, which ink marks cannot move.
    """
    labels = resize_labels(labels, digest.colour.shape[:2])
    count, regions, boxes, _ = cv2.connectedComponentsWithStats((labels == LESION).astype(np.uint8))
    if count < 2:
        return None
    largest = 1 + int(boxes[1:, 4].argmax())
    left, top, width, height, _ = boxes[largest].tolist()
    box = np.s_[top : top + height, left : left + width]
    lesion = regions == largest
    skin = (labels == SKIN) | (labels == NOT_LESION)
    skin = skin if skin[::3, ::3].any() else np.ones_like(skin)
    spectral = _spectral_features(digest, lesion, skin)
    if encoder is None:
        return [spectral]
    tone = np.median(digest.colour[::3, ::3][skin[::3, ::3]], 0).astype(np.uint8)
    picture = resize_picture(
        np.where(lesion[box][..., None], digest.colour[box], tone), (_SIDE, _SIDE)
    )
    inside = resize(lesion[box].astype(np.float32), (_SIDE, _SIDE))
    return [np.hstack(_texture_features(encoder, picture, inside)), spectral]


def _spectral_features(digest: Digest, lesion: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """How the lesion's absorbance departs from the skin's: in level, in shape, and in spread."""
    bins = binning(digest.bands, 16)
    found = [digest.spectra(where, 2000) for where in (lesion, skin)]
    lesion_absorbance, skin_absorbance = (
        digest.as_absorbance((spectra if len(spectra) else digest.mean[None]) @ bins.T)
        for spectra in found
    )
    low, middle, high = np.percentile(lesion_absorbance, [10, 50, 90], axis=0)
    contrast = middle - np.median(skin_absorbance, 0)
    return np.hstack([contrast, contrast / (np.linalg.norm(contrast) + 0.01), high - low])


@torch.no_grad()
def _texture_features(
    encoder: nn.Module, picture: np.ndarray, inside: np.ndarray
) -> list[np.ndarray]:
    mean = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
    inputs = ((torch.from_numpy(as_planes(picture)) - mean) / 0.226)[None].to(trainer.device())
    with trainer.mixed_precision():
        maps = [features[0].float().cpu() for features in encoder(inputs)]
    weight = functional.adaptive_avg_pool2d(torch.from_numpy(inside)[None], maps[0].shape[1:])
    weight = weight / weight.sum()
    pooled = []
    for features in maps:
        centre = (features * weight).sum((1, 2), keepdim=True)
        pooled += [centre.flatten(), ((features - centre) ** 2 * weight).sum((1, 2)).sqrt()]
    return [each.numpy() for each in pooled]

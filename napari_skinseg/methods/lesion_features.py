"""What a lesion's type is judged from: the pixels inside its mask, and nothing else."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from napari_skinseg.imaging.classes import IGNORE, LESION, NOT_LESION, SKIN
from napari_skinseg.imaging.resizing import resize, resize_labels, resize_picture
from napari_skinseg.methods.contract import Arrays
from napari_skinseg.methods.scans import Scan

if TYPE_CHECKING:
    from napari_skinseg.methods.texture import Texture

_SIDE = 224
_MARGIN = 0.1
_BINS = 16


def load_texture(version: int, bfloat16: bool, arrays: Arrays | None = None) -> Texture:
    from napari_skinseg.methods.texture import Texture  # Only this needs torch and timm.

    return Texture(_SIDE, version, bfloat16, arrays)


def only_lesion(labels: np.ndarray, numbers: np.ndarray, number: int) -> np.ndarray:
    """The labels with every other lesion ignored."""
    return np.where((labels == LESION) & (numbers != number), np.uint8(IGNORE), labels)


def lesion_features(
    scan: Scan, labels: np.ndarray, encoder: Texture | None
) -> list[np.ndarray] | None:
    """The largest lesion's features: a block for texture, with an `encoder`, and one for spectrum.

    Skin enters only through its median, which ink marks cannot move.
    """
    digest = scan.digest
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
    spectral = _spectral_features(scan, lesion, skin)
    if encoder is None:
        return [spectral]
    tone = np.median(digest.colour[::3, ::3][skin[::3, ::3]], 0).astype(np.uint8)
    painted = np.where(lesion[box][..., None], digest.colour[box], tone)
    if encoder.version == 1:
        picture = resize_picture(painted, (_SIDE, _SIDE))
        weights = resize(lesion[box].astype(np.float32), (_SIDE, _SIDE))
    else:
        picture = _with_margin(painted, tone)
        # The painted patches count too: they attend to the lesion, and add to what it shows.
        weights = np.ones((_SIDE, _SIDE), np.float32)
    return [encoder.features(picture, weights), spectral]


def _with_margin(picture: np.ndarray, tone: np.ndarray) -> np.ndarray:
    """The picture in a margin of that colour, at the encoder's size."""
    rows, columns = (round(_MARGIN * side) for side in picture.shape[:2])
    picture = cv2.copyMakeBorder(
        picture, rows, rows, columns, columns, cv2.BORDER_CONSTANT, value=tone.tolist()
    )
    # Enlarging by area would give a small lesion a texture of square blocks.
    is_small = picture.shape[0] * picture.shape[1] < _SIDE**2
    method = cv2.INTER_CUBIC if is_small else cv2.INTER_AREA
    return cv2.resize(picture, (_SIDE, _SIDE), interpolation=method)


def _spectral_features(scan: Scan, lesion: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """How the lesion's absorbance departs from the skin's: in level, in shape, and in spread."""
    digest = scan.digest
    found = [digest.spectra(where, 2000) for where in (lesion, skin)]
    lesion_absorbance, skin_absorbance = (
        scan.binned((spectra if len(spectra) else digest.mean[None]).T, _BINS).T
        for spectra in found
    )
    low, middle, high = np.percentile(lesion_absorbance, [10, 50, 90], axis=0)
    contrast = middle - np.median(skin_absorbance, 0)
    return np.hstack([contrast, contrast / (np.linalg.norm(contrast) + 0.01), high - low])

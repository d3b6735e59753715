"""Agreement between a predicted and a true mask.

Pixels that are unlabelled, ignored or without data take no part. A class that is absent from both
masks is a perfect match, and one absent from just one is a complete miss; a ratio of nothing to
nothing is NaN.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, NOT_LESION, SKIN, UNLABELLED

ACCEPTABLE_JACCARD = 0.65
BOUNDARY_TOLERANCE = 0.0075
"""As a share of the image's diagonal."""


def scorable(truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both masks with unscored pixels at 0, and with skin and background as one where the truth
    does not tell them apart."""
    scored = (truth != UNLABELLED) & (truth != IGNORE) & (predicted != IGNORE)
    if (truth == NOT_LESION).any():
        truth = np.where((truth == NOT_LESION) | (truth == BACKGROUND), np.uint8(SKIN), truth)
        predicted = np.where(predicted == BACKGROUND, np.uint8(SKIN), predicted)
    return truth * scored, predicted * scored


def lesion_dice(truth: np.ndarray, predicted: np.ndarray) -> float:
    truth, predicted = scorable(truth, predicted)
    return overlap(truth == LESION, predicted == LESION, truth.size)["dice"]


def overlap(truth: np.ndarray, predicted: np.ndarray, pixels: int) -> dict[str, float]:
    """The counting metrics of two boolean masks, out of that many scored pixels."""
    tp = int(np.count_nonzero(truth & predicted))
    fn = int(np.count_nonzero(truth)) - tp
    fp = int(np.count_nonzero(predicted)) - tp
    tn = pixels - tp - fn - fp
    jaccard = _ratio(tp, tp + fn + fp, 1.0)
    return {
        "dice": _ratio(2 * tp, 2 * tp + fn + fp, 1.0),
        "jaccard": jaccard,
        "thresholded_jaccard": jaccard if jaccard >= ACCEPTABLE_JACCARD else 0.0,
        "sensitivity": _ratio(tp, tp + fn),
        "specificity": _ratio(tn, tn + fp),
        "ppv": _ratio(tp, tp + fp),
        "npv": _ratio(tn, tn + fn),
        "kappa": _ratio(2 * (tp * tn - fn * fp), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
    }


def boundary(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Boundary F1 and the 95 % Hausdorff distance in pixels, which is at worst the diagonal."""
    diagonal = math.hypot(*truth.shape)
    if not (truth.any() and predicted.any()):
        same = truth.any() == predicted.any()
        return {"boundary_f1": float(same), "hausdorff95": 0.0 if same else diagonal}
    left, top, width, height = cv2.boundingRect((truth | predicted).astype(np.uint8))
    edges = [_edge(mask[top : top + height, left : left + width]) for mask in (truth, predicted)]
    gaps = [_distances(here, there) for here, there in (edges, edges[::-1])]
    recall, precision = (float(np.mean(gap <= BOUNDARY_TOLERANCE * diagonal)) for gap in gaps)
    return {
        "boundary_f1": _ratio(2 * precision * recall, precision + recall, 0.0),
        "hausdorff95": max(float(np.percentile(gap, 95)) for gap in gaps),
    }


def class_scores(truth: np.ndarray, predicted: np.ndarray, value: int) -> dict[str, float]:
    """Every mask metric of one class. The masks come from `scorable`."""
    in_truth = truth == value
    in_prediction = predicted == value
    pixels = int(np.count_nonzero(truth))
    return overlap(in_truth, in_prediction, pixels) | boundary(in_truth, in_prediction)


def confusion(truth: np.ndarray, predicted: np.ndarray, values: Sequence[int]) -> np.ndarray:
    """Pixel counts as (true class, predicted class)."""
    pairs = np.bincount(truth.ravel().astype(np.intp) * 256 + predicted.ravel(), minlength=65536)
    return pairs.reshape(256, 256)[np.ix_(values, values)]


def histograms(positive: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """(2, 256) counts of the probability on negatives and on positives, from which curves
    follow."""
    level = (probability * 255 + 0.5).astype(np.intp)
    return np.bincount(level.ravel() + 256 * positive.ravel(), minlength=512).reshape(2, 256)


def curves(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """False-positive rate, sensitivity and precision, as the threshold falls."""
    false, true = np.pad(np.cumsum(counts[:, ::-1], 1), ((0, 0), (1, 0)))
    precision = np.divide(true, true + false, out=np.ones(len(true)), where=true + false > 0)
    return false / max(false[-1], 1), true / max(true[-1], 1), precision


def auc(counts: np.ndarray) -> float:
    false, true, _ = curves(counts)
    return float(np.trapezoid(true, false)) if counts.any(1).all() else math.nan


def _ratio(part: float, whole: float, if_empty: float = math.nan) -> float:
    return part / whole if whole else if_empty


def _edge(mask: np.ndarray) -> np.ndarray:
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return mask & (cv2.erode(mask.astype(np.uint8), cross, borderValue=0) == 0)


def _distances(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    rough = cv2.distanceTransform((~ends).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    # OpenCV's last digit differs from run to run, but the squares are whole numbers.
    return np.sqrt(np.rint(rough[starts].astype(float) ** 2))

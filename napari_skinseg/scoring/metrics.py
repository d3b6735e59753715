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
TOLERANCE_MM = 0.5
"""How far apart two borders may lie and still match."""
TOLERANCE_SHARE = 0.0075
"""The same as a share of the picture's diagonal, where the size of a pixel is not known."""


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


def boundary(
    truth: np.ndarray,
    predicted: np.ndarray,
    scored: np.ndarray | None = None,
    pixel_mm: float | None = None,
) -> dict[str, float]:
    """Boundary F1 and the 95 % Hausdorff distance in pixels, which is at worst the diagonal.

    A border lies only between `scored` pixels, or along the picture's frame. Both are NaN if all
    of the true border is hidden.
    """
    diagonal = math.hypot(*truth.shape)
    scored = np.ones(truth.shape, bool) if scored is None else scored
    truth = truth & scored
    predicted = predicted & scored
    if not (truth.any() or predicted.any()):
        return {"boundary_f1": 1.0, "hausdorff95": 0.0}
    true_edge = _edge(truth, scored)
    found_edge = _edge(predicted, scored)
    if truth.any() and not true_edge.any():
        return {"boundary_f1": math.nan, "hausdorff95": math.nan}
    if not (true_edge.any() and found_edge.any()):
        return {"boundary_f1": 0.0, "hausdorff95": diagonal}
    left, top, width, height = cv2.boundingRect((true_edge | found_edge).view(np.uint8))
    edges = [edge[top : top + height, left : left + width] for edge in (true_edge, found_edge)]
    gaps = [_distances(here, there) for here, there in (edges, edges[::-1])]
    tolerance = max(1, TOLERANCE_MM / pixel_mm if pixel_mm else TOLERANCE_SHARE * diagonal)
    recall, precision = (float(np.mean(gap <= tolerance)) for gap in gaps)
    return {
        "boundary_f1": _ratio(2 * precision * recall, precision + recall, 0.0),
        "hausdorff95": max(float(np.percentile(gap, 95)) for gap in gaps),
    }


def class_scores(
    truth: np.ndarray, predicted: np.ndarray, value: int, pixel_mm: float | None = None
) -> dict[str, float]:
    """Every mask metric of one class. The masks come from `scorable`."""
    return region_scores(truth == value, predicted == value, truth > 0, pixel_mm)


def region_scores(
    truth: np.ndarray, predicted: np.ndarray, scored: np.ndarray, pixel_mm: float | None = None
) -> dict[str, float]:
    """Every mask metric of two boolean masks, over the `scored` pixels."""
    pair = truth & scored, predicted & scored
    return overlap(*pair, int(np.count_nonzero(scored))) | boundary(*pair, scored, pixel_mm)


def limits_of(metric: str) -> tuple[float, float]:
    """The range of a metric that is no distance."""
    return (-1, 1) if metric == "kappa" else (0, 1)


def confusion(truth: np.ndarray, predicted: np.ndarray, values: Sequence[int]) -> np.ndarray:
    """Pixel counts as (true class, predicted class)."""
    pairs = np.bincount(truth.ravel().astype(np.intp) * 256 + predicted.ravel(), minlength=65536)
    return pairs.reshape(256, 256)[np.ix_(values, values)]


def auc(positive: np.ndarray, probability: np.ndarray) -> float:
    """The area under the pixels' ROC curve, from 256 levels of probability."""
    level = (probability * 255 + 0.5).astype(np.intp)
    counts = np.bincount(level.ravel() + 256 * positive.ravel(), minlength=512).reshape(2, 256)
    if not counts.any(1).all():
        return math.nan
    false, true = np.pad(np.cumsum(counts[:, ::-1], 1), ((0, 0), (1, 0)))
    return float(np.trapezoid(true / true[-1], false / false[-1]))


def _ratio(part: float, whole: float, if_empty: float = math.nan) -> float:
    return part / whole if whole else if_empty


def _edge(mask: np.ndarray, scored: np.ndarray) -> np.ndarray:
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return mask & (cv2.erode((mask | ~scored).astype(np.uint8), cross, borderValue=0) == 0)


def _distances(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    rough = cv2.distanceTransform((~ends).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    # OpenCV's last digit differs from run to run, but the squares are whole numbers.
    return np.sqrt(np.rint(rough[starts].astype(float) ** 2))

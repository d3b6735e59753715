"""Pixel features: each spectrum without hair or glare, in units of skin's own variation."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_skinseg.imaging.bands import binning
from napari_skinseg.imaging.colour import to_lab
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.resizing import resize_labels, resize_picture, within
from napari_skinseg.imaging.whitening import whitening

_CUBE_PIXELS = 150_000
_PHOTOGRAPH_PIXELS = 80_000
_BINS = 24
_COMPONENTS = 8


@dataclass(frozen=True)
class Features:
    """A cube's features at working resolution.

    `values` is (row, column, feature). `usable` leaves out dead pixels.
    """

    values: np.ndarray
    usable: np.ndarray

    @cached_property
    def planes(self) -> list[np.ndarray]:
        return list(np.ascontiguousarray(self.values.transpose(2, 0, 1)))

    @cached_property
    def margin(self) -> np.ndarray:
        """The outermost usable pixels, which are mostly skin."""
        padded = np.pad(self.usable, 1).view(np.uint8)
        depth = cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1]
        outermost = self.usable & (depth < 2 + min(self.shape) / 25)
        return outermost if outermost.any() else ~outermost

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]


def make_features(digest: Digest) -> Features:
    photograph = digest.scale == "photograph"
    shape = within(digest.shape, _PHOTOGRAPH_PIXELS if photograph else _CUBE_PIXELS)
    lab = to_lab(resize_picture(digest.colour, shape))
    usable = resize_labels(digest.valid_mask, shape)
    lightness = np.ascontiguousarray(lab[..., 0])
    if photograph:
        values = lab
    else:
        absorbance = digest.resized(shape).absorbance(binning(digest.bands, _BINS))
        values = cv2.merge(list(absorbance)).reshape(*shape, -1)
    values = _inpaint(values, _hair_and_glare(lightness) | ~usable)
    return Features(_whiten(values, usable, 0.3 if photograph else 0), usable)


def blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(planes, (0, 0), max(sigma, 0.3)).reshape(planes.shape)


def disc(radius: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * max(1, round(radius)) + 1,) * 2)


def _hair_and_glare(lightness: np.ndarray) -> np.ndarray:
    """Hair and glare: thin, and much darker or brighter than what is around them."""
    if min(lightness.shape) < 64:
        return np.zeros(lightness.shape, bool)
    element = disc(min(lightness.shape) / 100)
    closed = cv2.morphologyEx(lightness, cv2.MORPH_CLOSE, element)
    opened = cv2.morphologyEx(closed, cv2.MORPH_OPEN, element)
    thin = np.maximum(closed - lightness, closed - opened)
    found = thin > 3 + 2 * np.median(thin)
    return cv2.dilate(found.astype(np.uint8), disc(1)).view(bool)


def _inpaint(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    if not gaps.any():
        return values
    weight = (~gaps).astype(np.float32)[..., None]
    # A trace of the gap's own values keeps the middle of a wide one defined.
    weight += 1e-3
    filled = blur(values * weight, 2.5) / blur(weight, 2.5)
    return np.where(gaps[..., None], filled, values)


def _whiten(values: np.ndarray, usable: np.ndarray, shrinkage: float) -> np.ndarray:
    """Whiten by how neighbouring patches differ, and keep the directions that stand out most.

    Shading then counts for little, and a faint but unusual band for much.
    """
    smooth = blur(values, 1)
    count = values.shape[2]
    lag = max(1, min(values.shape[:2]) // 20)
    stride = max(1, min(values.shape[:2]) // 80)
    differences = np.concatenate(
        [
            (smooth[lag:] - smooth[:-lag])[::stride, ::stride].reshape(-1, count),
            (smooth[:, lag:] - smooth[:, :-lag])[::stride, ::stride].reshape(-1, count),
            np.zeros((1, count)),
        ]
    )
    inliers = differences
    for _ in range(4):
        covariance = inliers.T @ inliers / len(inliers)
        matrix = whitening(covariance, (shrinkage + 1e-5) * np.trace(covariance) / count + 1e-6)
        size = np.square(differences @ matrix).sum(1)
        inliers = differences[size <= np.percentile(size, 75)]
    if count > _COMPONENTS:
        pixels = smooth[::2, ::2][usable[::2, ::2] | ~usable[::2, ::2].any()] @ matrix
        pixels -= np.median(pixels, 0)
        matrix = matrix @ np.linalg.eigh(pixels.T @ pixels)[1][:, -_COMPONENTS:]
    return (values - np.median(values[::4, ::4], (0, 1))) @ matrix.astype(np.float32)

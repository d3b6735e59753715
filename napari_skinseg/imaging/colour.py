"""Colour from spectra."""

from functools import cache
from importlib.resources import files

import cv2
import numpy as np

from napari_skinseg.imaging.bands import binning, interpolation
from napari_skinseg.imaging.optics import skin_reflectance

_LEVELS = 4095
# A camera that starts later than this misses most of blue, and its first band is no guide to it.
_BLUE_NM = 460
# In reflectance. It keeps the estimate of blue from leaning on differences that noise would swamp.
_BAND_NOISE = 0.02


def has_true_colour(wavelengths: np.ndarray | None) -> bool:
    """Whether the bands reach far enough into blue and red to say what the eye would see."""
    return wavelengths is not None and wavelengths[0] <= 505 and wavelengths[-1] >= 620


def colour_matrix(wavelengths: np.ndarray | None, bands: int) -> np.ndarray:
    """The (3, band) matrix to linear sRGB in daylight, else to thirds of the range as B, G, R."""
    if wavelengths is not None and has_true_colour(wavelengths):
        visible, weights = _observer()[:, 0], _observer()[:, 1:].T
        spectrum = interpolation(wavelengths, visible)
        if wavelengths[0] > _BLUE_NM:
            unseen = visible < wavelengths[0]
            spectrum[unseen] = _skin_estimator(wavelengths, visible[unseen])
        return (weights @ spectrum).astype(np.float32)
    thirds = binning(bands, 3)
    return thirds[[-1, len(thirds) // 2, 0]]


def _skin_estimator(seen: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """The (unseen, seen) matrix that best completes the spectra of skin, and of grey."""
    melanin, blood = np.meshgrid(np.geomspace(0.05, 3, 12), np.geomspace(0.001, 0.05, 12))
    skins = skin_reflectance(np.concatenate([seen, unseen]), melanin.ravel(), blood.ravel())
    known, wanted = np.split(np.hstack([skins, np.ones_like(skins)]), [len(seen)])
    known = known * (seen < 700)[:, None]
    noise = _BAND_NOISE**2 * known.shape[1] * np.eye(len(seen))
    return np.linalg.solve(known @ known.T + noise, known @ wanted.T).T


def brightest_surface(linear: np.ndarray) -> np.ndarray:
    """What stands for white among (3, pixel) colours, when the lamp is unknown."""
    return np.maximum(np.percentile(linear, 99, axis=1), 1e-9) / 0.7


def encode_srgb(linear: np.ndarray) -> np.ndarray:
    """Linear light in 0 to 1 as uint8 sRGB."""
    return _gamma().take((np.clip(linear, 0, 1) * _LEVELS + 0.5).astype(np.uint16))


def to_lab(picture: np.ndarray) -> np.ndarray:
    """A uint8 sRGB (row, column, 3) picture as CIELAB."""
    return cv2.cvtColor(picture.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def as_picture(planes: np.ndarray) -> np.ndarray:
    """Three planes in 0 to 1 as a uint8 (row, column, 3) picture."""
    return cv2.merge(list((np.clip(planes, 0, 1) * 255 + 0.5).astype(np.uint8)))


def as_planes(picture: np.ndarray) -> np.ndarray:
    """A uint8 (row, column, 3) picture as three float32 planes in 0 to 1."""
    return np.ascontiguousarray(picture.transpose(2, 0, 1), np.float32) / 255


def contrast_limits(values: np.ndarray) -> tuple[float, float]:
    """A display range that ignores glare, dead pixels and missing data."""
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 1.0
    low, high = np.percentile(values[:: max(1, values.size // 50_000)], [0.5, 99.5]).tolist()
    return low, max(high, low + 1e-6 * max(1.0, abs(low)))


@cache
def _observer() -> np.ndarray:
    with (files("napari_skinseg.imaging") / "observer.csv").open() as table:
        return np.loadtxt(table, delimiter=",")


@cache
def _gamma() -> np.ndarray:
    linear = np.linspace(0, 1, _LEVELS + 1)
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.round(encoded * 255).astype(np.uint8)

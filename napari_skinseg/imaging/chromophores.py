"""Melanin, haemoglobin and oxygenation from reflectance, by unmixing absorbance."""

from typing import NamedTuple

import numpy as np

from napari_skinseg.imaging.optics import SURFACE_REFLECTANCE, blood_absorption, melanin_absorption

_LOWEST = 470
_HIGHEST = 750


class Chromophores(NamedTuple):
    """The result of unmixing.

    Melanin is an optical depth at 500 nm, haemoglobin a relative amount, oxygenation a share.
    """

    melanin: np.ndarray
    haemoglobin: np.ndarray
    oxygenation: np.ndarray


def unmixing_bands(wavelengths: np.ndarray) -> np.ndarray:
    """The bands to unmix. Empty unless they resolve haemoglobin's peaks and reach the red."""
    used = np.flatnonzero((wavelengths >= _LOWEST) & (wavelengths <= _HIGHEST))
    peaks = np.count_nonzero((wavelengths >= 520) & (wavelengths <= 595))
    return used if peaks >= 3 and len(used) >= 6 and wavelengths[used].max() >= 640 else used[:0]


def unmix(reflectance: np.ndarray, wavelengths: np.ndarray) -> Chromophores:
    """Unmix (band, ...) reflectance. A constant term takes up shading and scattering."""
    # Light goes less deep where blood absorbs it, so absorbance grows as the root of absorption.
    blood = np.sqrt(1 + blood_absorption(wavelengths) / 30) - 1
    basis = np.column_stack([melanin_absorption(wavelengths), *blood, np.ones(len(wavelengths))])
    absorbance = -np.log(np.maximum(reflectance - SURFACE_REFLECTANCE, 0.005))
    melanin, oxy, deoxy, _ = np.tensordot(np.linalg.pinv(basis).astype(np.float32), absorbance, 1)
    total = np.maximum(oxy + deoxy, 1e-3)
    return Chromophores(np.maximum(melanin, 0), total**2, np.clip(oxy / total, 0, 1))

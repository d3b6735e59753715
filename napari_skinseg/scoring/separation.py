"""The wavelengths at which two sets of spectra differ, by medians rather than means."""

import numpy as np


def separation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Per band, the gap between the medians of two (spectrum, band) sets over their spread."""
    medians = [np.median(spectra, 0) for spectra in (first, second)]
    spreads = [np.median(np.abs(first - medians[0]), 0), np.median(np.abs(second - medians[1]), 0)]
    spread = 1.4826 * np.hypot(*spreads)
    return np.abs(medians[0] - medians[1]) / (spread + 0.05 * spread.mean() + 1e-12)

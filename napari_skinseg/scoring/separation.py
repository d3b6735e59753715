"""The wavelengths at which two sets of spectra differ, by medians rather than means."""

import numpy as np


def separation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Per band, the gap between the medians of two (spectrum, band) sets over their spread."""
    medians = [np.median(spectra, 0) for spectra in (first, second)]
    spreads = [np.median(np.abs(first - medians[0]), 0), np.median(np.abs(second - medians[1]), 0)]
    spread = 1.4826 * np.hypot(*spreads)
    return np.abs(medians[0] - medians[1]) / (spread + 0.05 * spread.mean() + 1e-12)


def remove_lighting_gain(lesion: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """A lesion's (pixel, band) values, without a gain in all bands that lighting could explain.

    A lesion usually lies in the middle of the light. That would pass for its contrast, and would
    cancel a band in which it is darker. The gain is at most twice the skin's own least spread.
    """
    own, around = (np.nan_to_num(each) for each in (lesion, skin))
    level = np.median(around, 0)
    usable = level > 0
    if not usable.any():
        return lesion
    spread = 1.4826 * np.median(np.abs(around - level), 0)
    most = 1 + 2 * np.min(spread[usable] / level[usable])
    gain = np.median(np.median(own, 0)[usable] / level[usable])
    return lesion / np.clip(gain, 1 / most, most)

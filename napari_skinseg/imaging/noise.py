"""Finding the bands that are dead, or mostly noise."""

import numpy as np

from napari_skinseg.imaging.cube import ALL, Cube

_NOISIER = 3
_CLEAN_SIGNAL = 30
_LOST_SIGNAL = 3


def noisy_bands(cube: Cube) -> np.ndarray:
    """Whether each band is dead, lost in its noise, or three times as noisy as is usual here.

    Noise is what neighbouring pixels differ by, less what the neighbouring bands share of it.
    """
    dead, noise, signal = _levels(cube)
    if np.isnan(noise).all():
        return dead
    share = noise / signal
    unusual = (noise > _NOISIER * np.median(noise[~dead])) | (
        share > _NOISIER**2 * np.median(share[~dead])
    )
    return dead | (share > 1 / _LOST_SIGNAL) | (unusual & (share > 1 / _CLEAN_SIGNAL))


def noise_shares(cube: Cube) -> np.ndarray:
    """Each band's noise as a share of its signal. It is NaN for a dead band."""
    dead, noise, signal = _levels(cube)
    return np.where(dead, np.nan, noise / signal)


def _levels(cube: Cube) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whether each band is dead, and its noise and signal, which are NaN if nothing tells them."""
    lines = np.concatenate([cube.read(ALL, row) for row in cube.sampled_rows()], axis=1)
    dead = np.isfinite(lines).mean((1, 2)) < 0.5 * np.isfinite(lines).any(0).mean()
    lines = np.nan_to_num(lines, posinf=0, neginf=0)
    dead |= np.ptp(lines, axis=(1, 2)) == 0
    steps = np.diff(lines, axis=2).reshape(len(lines), -1)
    changing = steps.any(0)
    if len(lines) < 3 or dead.all() or not changing.any():
        unknown = np.full(len(lines), np.nan)
        return dead, unknown, unknown
    signal = np.median(np.abs(lines[:, :, 1:].reshape(len(lines), -1)[:, changing]), axis=1)
    return dead, _noise(steps[:, changing]), np.maximum(signal, 1e-12)


def _noise(steps: np.ndarray) -> np.ndarray:
    """Each band's noise. Its own shows against both neighbours, and theirs against only one."""
    alone = np.median(np.abs(steps), axis=1) / np.sqrt(2)
    between = np.median(np.abs(np.diff(steps, axis=0)), axis=1) / 2
    return 1.4826 * np.min([alone, np.r_[np.inf, between], np.r_[between, np.inf]], axis=0)

"""Linear maps between band grids, and repair of missing bands."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

# Cameras differ a little at their ends. Under this share of the bands, the user must decide.
_FEWEST_SHARED = 0.8


class _Spectral(Protocol):
    @property
    def wavelengths(self) -> np.ndarray | None: ...


def band_axis(cube: _Spectral, bands: int) -> np.ndarray:
    """Wavelengths, or else band numbers from 1."""
    return np.arange(1.0, bands + 1) if cube.wavelengths is None else cube.wavelengths


def half_step(wavelengths: np.ndarray) -> float:
    """Half the usual distance between neighbouring bands."""
    return float(np.median(np.diff(wavelengths))) / 2 if len(wavelengths) > 1 else 0.5


def within_range(recorded: np.ndarray, wanted: np.ndarray | float) -> np.ndarray:
    """Whether each wanted wavelength lies in the recorded range, or within half a step of it."""
    slack = half_step(recorded)
    return (wanted >= recorded[0] - slack) & (wanted <= recorded[-1] + slack)


def nearest_band(wavelengths: np.ndarray, wanted: float) -> int | None:
    """The index of the nearest band, or None if `wanted` is not `within_range`."""
    if not within_range(wavelengths, wanted):
        return None
    return int(np.abs(wavelengths - wanted).argmin())


@dataclass(frozen=True, eq=False)
class SharedBands:
    """Some cubes' commonest wavelengths, and a (cube, band) mask of those that each covers."""

    common: np.ndarray
    coverage: np.ndarray

    @property
    def wavelengths(self) -> np.ndarray:
        """Those that every cube covers."""
        return self.common[self.coverage.all(0)]

    @property
    def too_few(self) -> bool:
        return len(self.wavelengths) < _FEWEST_SHARED * len(self.common)

    @property
    def narrow(self) -> list[int]:
        """The cubes that would each leave too few bands, or else those that lack any."""
        shares = self.coverage.mean(1)
        far_too_narrow = np.flatnonzero(shares < _FEWEST_SHARED).tolist()
        return far_too_narrow or np.flatnonzero(shares < 1).tolist()


def shared_bands(
    axes: Sequence[np.ndarray],
    covers: Callable[[np.ndarray, np.ndarray], np.ndarray] = within_range,
) -> SharedBands:
    """Match each cube's wavelengths with the commonest. Of equally common ones, the widest wins."""
    grids = [tuple(axis.tolist()) for axis in axes]
    counts = Counter(grids)
    common = np.array(max(counts, key=lambda grid: (counts[grid], grid[-1] - grid[0])))
    coverage = {grid: covers(np.array(grid), common) for grid in counts}
    return SharedBands(common, np.array([coverage[grid] for grid in grids]))


def runs(indices: np.ndarray) -> list[slice]:
    """Ascending indices as slices of neighbours."""
    parts = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
    return [slice(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]


def interpolation(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The (target, source) matrix that interpolates a spectrum, holding its ends level."""
    if len(source) == len(target) and np.array_equal(source, target):
        return np.eye(len(source), dtype=np.float32)
    position = np.interp(target, source, np.arange(len(source)))
    return np.maximum(0, 1 - np.abs(position[:, None] - np.arange(len(source)))).astype(np.float32)


def binning(bands: int, bins: int) -> np.ndarray:
    """The (bin, band) matrix that averages neighbouring bands into at most `bins`."""
    bins = min(bins, bands)
    member = (np.arange(bands) * bins // bands == np.arange(bins)[:, None]).astype(np.float32)
    return member / member.sum(1, keepdims=True)


def fill_gaps(block: np.ndarray) -> np.ndarray:
    """Fill missing values of a (band, row, column) block in place from the nearest earlier band.

    Returns the (row, column) mask of the pixels with data in three quarters of the bands that have
    any. Where only noise is calibrated, half of the bands get a value by chance.
    """
    finite = np.isfinite(block)
    band_has_data = finite.any((1, 2))
    if not band_has_data.any():
        block[:] = 0
        return np.zeros(block.shape[1:], bool)
    valid_bands = np.flatnonzero(band_has_data)
    for band in np.flatnonzero(~band_has_data):
        nearest = valid_bands[np.abs(valid_bands - band).argmin()]
        block[band] = block[nearest]
        finite[band] = finite[nearest]
    has_gaps = ~finite.all(0)
    spectra = block[:, has_gaps]
    present = finite[:, has_gaps]
    first = present.argmax(0)
    source_band = np.maximum.accumulate(np.where(present, np.arange(len(block))[:, None], first))
    block[:, has_gaps] = np.where(present.any(0), np.take_along_axis(spectra, source_band, 0), 0)
    has_data = ~has_gaps
    has_data[has_gaps] = present.mean(0) >= 0.75
    return has_data

"""The real spectra of a cube's valid pixels, read in one pass on all cores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.cube import ALL, Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.digest_cache import valid_pixels
from napari_skinseg.imaging.sampling import sample_spectra
from napari_skinseg.imaging.threads import in_parallel

_WHOLE_SAMPLE_PIXELS = 20_000
_SAMPLED_PIXELS = 5000
# A band-sequential file takes a read for each band of each strip, so thin strips are slow.
_STRIP_ROWS = 16


@dataclass(frozen=True, eq=False)
class ValidSpectra:
    """The (row, column) `mask` of pixels that count, and the mask of `bands` that most have.

    `sample` is (pixel, band), and holds every pixel if there are few.
    """

    cube: Cube
    mask: np.ndarray
    bands: np.ndarray
    sample: np.ndarray

    @classmethod
    def of(
        cls, cube: Cube, within: np.ndarray | None = None, digest: Digest | None = None
    ) -> ValidSpectra:
        if not isinstance(cube, Cube):
            raise SkinsegError(f"This needs an open cube, and was given a {type(cube).__name__}.")
        size = cube.shape[1:]
        if within is not None and (np.shape(within) != size or np.asarray(within).dtype != bool):
            raise SkinsegError(
                f"The pixels to use must be a boolean mask of shape {size}, such as labels == 3."
            )
        mask = digest.valid_at(size) if digest else valid_pixels(cube)
        if within is not None:
            mask = mask & within
        if not mask.any():
            raise SkinsegError(f"None of the chosen pixels of {cube.path.name} has valid data.")
        is_small = np.count_nonzero(mask) <= _WHOLE_SAMPLE_PIXELS
        sample = sample_spectra(cube, mask, _WHOLE_SAMPLE_PIXELS if is_small else _SAMPLED_PIXELS)
        return cls(cube, mask, np.isfinite(sample).mean(0) > 0.5, sample)

    def map_strips[Result](self, work: Callable[[slice, np.ndarray], Result]) -> list[Result]:
        """Call `work` with the rows and (row, band, column) values of each strip under the mask.

        The values are its own to change, and are zero in the bands that do not count.
        """

        def read(rows: slice) -> Result:
            block = self.cube.read(ALL, rows)
            block[~self.bands] = 0
            with np.errstate(all="ignore"):
                return work(rows, block.transpose(1, 0, 2))

        strips = (rows for rows in self.cube.strips(_STRIP_ROWS) if self.mask[rows].any())
        return in_parallel(read, strips)

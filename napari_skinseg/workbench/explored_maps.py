"""The maps of one cube that can be explored. They are slow to make, so use the background."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.spectral_libraries import ReferenceSpectrum
from napari_skinseg.imaging import indices, views
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.imaging.clustering import clusters_of
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.named_maps import IndexMap
from napari_skinseg.imaging.resizing import resize
from napari_skinseg.imaging.sampling import polygon_spectra
from napari_skinseg.imaging.unmixing import residual_of, shares_of
from napari_skinseg.imaging.valid_spectra import ValidSpectra
from napari_skinseg.scoring.plot_settings import PlotSettings
from napari_skinseg.scoring.summaries import summarise
from napari_skinseg.spectra.curves import reference_curves
from napari_skinseg.study.records import Region

CLUSTERS = "Clusters"
_SHARE = "Share of "
RESIDUAL = "Residual of unmixing"
_COMPONENTS = 4

Endmember = Region | ReferenceSpectrum


def is_unmixing(name: str) -> bool:
    return name == RESIDUAL or name.startswith(_SHARE)


@dataclass(frozen=True)
class ExploredMaps:
    """Maps by name, with all that they depend on. They are NaN outside any `lesion` footprint.

    `count` is the number of clusters, `endmembers` are the spectra to unmix by, and `pick` is the
    pixel that spectral angles are measured from.
    """

    cube: Cube
    digest: Digest
    lesion: Tiles | None
    count: int
    endmembers: dict[str, Endmember]
    index_maps: Sequence[IndexMap]
    pick: tuple[int, int] | None

    @cached_property
    def names(self) -> list[str]:
        return list(self._makers())

    def gives_same(self, other: ExploredMaps, names: list[str]) -> bool:
        """Whether the other differs only in picks and spectra that those maps do not use."""
        if any(is_unmixing(name) or name == views.ANGLE for name in names):
            return self == other
        return replace(self, endmembers=other.endmembers, pick=other.pick) == other

    def values(self, name: str) -> np.ndarray:
        """float32 (row, column), NaN for the pixels that do not count."""
        plane = resize(self._makers()[name](), self.cube.shape[1:])
        return np.where(self._valid.mask & np.isfinite(plane), plane, np.float32("nan"))

    @cached_property
    def clusters(self) -> tuple[np.ndarray, np.ndarray]:
        return clusters_of(self._valid, self.count)

    def _makers(self) -> dict[str, Callable[[], np.ndarray]]:
        cube = self.cube
        makers: dict[str, Callable[[], np.ndarray]] = {CLUSTERS: self._cluster_numbers}
        for at, name in enumerate(self.endmembers):
            makers[_SHARE + name] = partial(self._share, at)
        makers[RESIDUAL] = lambda: residual_of(self._valid, self._spectra, self._shares)
        for name in (*views.CHROMOPHORES, *([views.ANGLE] if self.pick else [])):
            if not views.VIEWS[name].obstacle(cube):
                choices = views.Choices(pixel=self.pick)
                makers[name] = partial(views.VIEWS[name].render, self.digest, choices)
        for each in self.index_maps:
            if not indices.obstacle(each, cube):
                name = f"{each.name} (map)" if each.name in makers else each.name
                makers[name] = partial(
                    indices.index_map, cube, each.expression, self.digest.valid_mask
                )
        for at, scores in enumerate(self.digest.scores[:_COMPONENTS], 1):
            makers[f"Principal component {at}"] = scores.view
        for at, wavelength in enumerate(band_axis(cube, cube.shape[0])):
            nanometres = "" if cube.wavelengths is None else f", {wavelength:.1f} nm"
            makers[f"Band {at + 1}{nanometres}"] = partial(cube.data.__getitem__, at)
        return makers

    @cached_property
    def _valid(self) -> ValidSpectra:
        if self.lesion is not None and not self.lesion.any():
            raise SkinsegError("No lesion is outlined yet.")
        within = None if self.lesion is None else np.asarray(self.lesion) > 0
        return ValidSpectra.of(self.cube, within, self.digest)

    @cached_property
    def _spectra(self) -> np.ndarray:
        if len(self.endmembers) < 2:
            raise SkinsegError("Unmixing needs two or more picks, regions or reference spectra.")
        return np.array([self._spectrum(each) for each in self.endmembers.values()], float)

    @cached_property
    def _shares(self) -> np.ndarray:
        return shares_of(self._valid, self._spectra)

    def _share(self, at: int) -> np.ndarray:
        return self._shares[at]

    def _cluster_numbers(self) -> np.ndarray:
        return np.where(self.clusters[0], self.clusters[0], np.float32("nan"))

    def _spectrum(self, source: Endmember) -> np.ndarray:
        cube = self.cube
        if isinstance(source, Region):
            values = polygon_spectra(cube, np.array(source.corners), self.digest.valid_mask)
            return summarise(values, "mean").centre
        assert cube.wavelengths is not None
        return next(reference_curves([source], cube.wavelengths, cube.scale, PlotSettings())).y

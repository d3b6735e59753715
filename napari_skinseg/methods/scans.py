"""A cube as one model sees it: checked, on that model's bands, and prepared by its recipe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from napari_skinseg.assist import starter
from napari_skinseg.assist.picture import Picture
from napari_skinseg.errors import Remedy, SkinsegError
from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.imaging.bands import binning, fill_gaps, interpolation
from napari_skinseg.imaging.classes import BACKGROUND
from napari_skinseg.imaging.colour import as_planes
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest, make_digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.flaws import EMPTY
from napari_skinseg.imaging.preparation import prepare_spectra, select_bands
from napari_skinseg.imaging.resizing import resize

_LEAST_SKIN = 0.1
_SKIN_SPECTRA = 2000


@dataclass(frozen=True)
class Scan:
    """A cube on one model's bands. `recorded` is the cube as it was opened."""

    recorded: Cube
    spec: ModelSpec
    cache: Path | None = None
    find_skin: Callable[[Picture], np.ndarray] = starter.skin_mask
    recorded_digest: Digest | None = None

    @cached_property
    def cube(self) -> Cube:
        return select_bands(self.recorded, self.spec.preparation)

    @cached_property
    def digest(self) -> Digest:
        """The cube's digest, on the model's bands."""
        matrix = band_map(self.cube, self.spec)
        digest = self.picture.digest
        if uses_colour_input(self.spec) and digest.scale != "photograph":
            picture = make_digest(Cube.from_array(as_planes(digest.colour), scale="photograph"))
            return replace(picture, flaws=digest.flaws, shape=digest.shape)
        wavelengths = None if self.spec.wavelengths is None else np.array(self.spec.wavelengths)
        return replace(
            digest,
            basis=digest.basis @ matrix.T,
            mean=matrix @ digest.mean,
            wavelengths=wavelengths,
        )

    @cached_property
    def picture(self) -> Picture:
        band_map(self.cube, self.spec)  # It refuses a cube that the model cannot read.
        without_hair = bool(self.spec.options.get("remove_hair"))
        digest = selected_digest(self.recorded, self.cube, self.cache, self.recorded_digest)
        return Picture(digest.painted_over(), self.cube, without_hair)

    @cached_property
    def skin(self) -> np.ndarray:
        """The median spectrum of what the starter takes for skin. No mask has a part in it."""
        skin = self.find_skin(self.picture)
        spectra = self.digest.spectra(skin | (skin.mean() < _LEAST_SKIN), _SKIN_SPECTRA)
        return np.median(spectra, 0) if len(spectra) else self.digest.mean

    @property
    def white(self) -> float:
        """What to divide prepared spectra by, for values of about one."""
        recipe = self.spec.preparation
        if not self._transforms:
            return self.digest.white
        if recipe.snv:
            return 1.0
        white = 1.0 if recipe.own_skin else self.digest.white
        bands = self.digest.wavelengths
        step = 1.0 if bands is None or len(bands) < 2 else float(np.median(np.diff(bands)))
        # Slopes per nm are tiny. Across the filter's window they have the spectra's own size.
        return white / (step * recipe.window / 2) ** (recipe.derivative if recipe.filters else 0)

    def bands(self, shape: Sequence[int]) -> np.ndarray:
        """The real bands as (model band, row, column), streamed down to `shape` and prepared."""
        if uses_colour_input(self.spec):
            return resize(self.digest.scores, shape)
        rows, columns = self.cube.shape[1:]
        factor = max(1, min(rows // shape[0], columns // shape[1]))
        parts = []
        for strip in self.cube.strips(factor):
            block = self._read(strip, slice(None))
            for top in range(0, block.shape[1], factor):
                parts.append(resize(block[:, top : top + factor].mean(1), (len(block), shape[1])))
        self.cube.release()
        return self._prepared(self._on_model_bands(resize(np.stack(parts, 1), shape)))

    def binned(self, spectra: np.ndarray, bins: int) -> np.ndarray:
        """Prepare (band, ...) spectra and average them into bins, as absorbance if they are still
        amounts of light."""
        values = np.tensordot(binning(self.digest.bands, bins), self._prepared(spectra), 1)
        values /= self.white
        if is_signed(self.spec):
            return values
        return self.digest.as_absorbance(values * self.digest.white)

    def binned_scores(self, scores: np.ndarray, bins: int) -> np.ndarray:
        """What `binned` gives for the spectra of (component, row, column) digest scores."""
        digest = replace(self.digest, scores=scores)
        if not self._transforms:
            return digest.absorbance(binning(digest.bands, bins))
        return self.binned(digest.project(np.eye(digest.bands, dtype=np.float32)), bins)

    @property
    def _transforms(self) -> bool:
        return self.spec.preparation.transforms and not uses_colour_input(self.spec)

    def _prepared(self, spectra: np.ndarray) -> np.ndarray:
        if not self._transforms:
            return spectra
        recipe = self.spec.preparation
        skin = self.skin if recipe.own_skin else None
        return np.nan_to_num(prepare_spectra(spectra, self.digest.wavelengths, recipe, skin))

    def _on_model_bands(self, values: np.ndarray) -> np.ndarray:
        return np.tensordot(band_map(self.cube, self.spec), values, 1)

    def _read(self, rows: slice, columns: slice) -> np.ndarray:
        block = self.cube.read(rows=rows, columns=columns)
        if not np.isfinite(block.sum()):
            has_data = fill_gaps(block)
            block[:, ~has_data] = (
                np.median(block[:, has_data], 1, keepdims=True) if has_data.any() else 0
            )
        return block


def selected_digest(
    recorded: Cube, selected: Cube, cache: Path | None, whole: Digest | None = None
) -> Digest:
    """The digest of some of a cube's bands, with the flaws of the cube as it was recorded."""
    whole = whole or digest_of(recorded, cache)
    if selected is recorded:
        return whole
    digest = digest_of(selected, cache)
    return replace(digest, flaws=whole.flaws | (digest.flaws & EMPTY))


def uses_colour_input(spec: ModelSpec) -> bool:
    return spec.scale == "photograph" or bool(spec.options.get("colour_only"))


def merges_background(spec: ModelSpec) -> bool:
    """Whether the model learns any background in its masks as just "not lesion"."""
    return BACKGROUND not in spec.classes and spec.options.get("learn_background", True)


def input_settings(spec: ModelSpec) -> object:
    """All that a scan's values and targets depend on, besides its cube and mask."""
    is_colour = uses_colour_input(spec)
    return spec.wavelengths, spec.bands, spec.preparation, is_colour, merges_background(spec)


def is_signed(spec: ModelSpec) -> bool:
    """Whether prepared spectra go below zero, and so are no longer amounts of light."""
    recipe = spec.preparation
    return not uses_colour_input(spec) and (
        recipe.snv or bool(recipe.filters and recipe.derivative)
    )


def band_map(cube: Cube, spec: ModelSpec) -> np.ndarray:
    """The (model band, cube band) matrix. Refuses a cube that the model cannot read."""
    if cube.scale != spec.scale:
        raise SkinsegError(
            f"{cube.path} is on another value scale ({cube.scale}) than the model"
            f" ({spec.scale}). Calibrate it as the training cases were, or train a model on"
            " cases like it."
        )
    # Chosen bands correspond one to one, though each camera's nearest lie a little apart.
    if cube.wavelengths is None or spec.wavelengths is None or spec.preparation.bands:
        if cube.shape[0] != spec.bands:
            raise SkinsegError(
                f"{cube.path} has {cube.shape[0]} bands and the model has {spec.bands}. Without"
                " wavelengths on both, the counts must agree.",
                Remedy("State them", "wavelengths", "FIRST:LAST:BANDS"),
            )
        return np.eye(spec.bands, dtype=np.float32)
    model_nm = np.array(spec.wavelengths)
    cube_nm = cube.wavelengths
    if not covered(cube_nm, model_nm).all():
        raise SkinsegError(
            f"{cube.path} covers {cube_nm[0]:.0f} to {cube_nm[-1]:.0f} nm, but the model needs"
            f" the wavelength range {model_nm[0]:.0f} to {model_nm[-1]:.0f} nm. Train a model"
            " on cubes like it."
        )
    return interpolation(cube_nm, model_nm)


def covered(recorded: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Whether each wanted wavelength lies in the recorded range, or within a band's width of it."""
    tolerance = float(np.clip(np.ptp(recorded) / len(recorded), 2, 10))
    return (wanted >= recorded[0] - tolerance) & (wanted <= recorded[-1] + tolerance)

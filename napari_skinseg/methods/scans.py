"""A cube as one model sees it: checked, and on that model's bands."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.model_cards import ModelCard
from napari_skinseg.imaging.bands import fill_gaps, interpolation
from napari_skinseg.imaging.colour import as_planes
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest, make_digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.resizing import resize


@dataclass(frozen=True)
class Scan:
    cube: Cube
    card: ModelCard
    cache: Path | None = None

    @cached_property
    def digest(self) -> Digest:
        """The cube's digest, on the model's bands."""
        matrix = self.band_map()
        digest = digest_of(self.cube, self.cache)
        if self.card.options.get("colour_only") and digest.scale != "photograph":
            picture = make_digest(Cube.from_array(as_planes(digest.colour), scale="photograph"))
            return replace(picture, valid_mask=digest.valid_mask, shape=digest.shape)
        wavelengths = None if self.card.wavelengths is None else np.array(self.card.wavelengths)
        return replace(
            digest,
            basis=digest.basis @ matrix.T,
            mean=matrix @ digest.mean,
            wavelengths=wavelengths,
        )

    def bands(self, shape: Sequence[int]) -> np.ndarray:
        """The real bands as (model band, row, column), streamed down to `shape`."""
        if uses_colour_input(self.card):
            return resize(self.digest.scores, shape)
        rows, columns = self.cube.shape[1:]
        factor = max(1, min(rows // shape[0], columns // shape[1]))
        parts = []
        for strip in self.cube.strips(factor):
            block = self.cube.read(rows=strip)
            if not np.isfinite(block.sum()):
                valid_mask = fill_gaps(block)
                block[:, ~valid_mask] = (
                    np.median(block[:, valid_mask], 1, keepdims=True) if valid_mask.any() else 0
                )
            for top in range(0, block.shape[1], factor):
                parts.append(resize(block[:, top : top + factor].mean(1), (len(block), shape[1])))
        self.cube.release()
        return np.tensordot(self.band_map(), resize(np.stack(parts, 1), shape), 1)

    def band_map(self) -> np.ndarray:
        """The (model band, cube band) matrix. Refuses a cube that the model cannot read."""
        cube = self.cube
        card = self.card
        if cube.scale != card.scale:
            raise SkinsegError(
                f"{cube.path} is on another value scale ({cube.scale}) than the model"
                f" ({card.scale}). Calibrate it as the training cases were, or train a model on"
                " cases like it."
            )
        if cube.wavelengths is None or card.wavelengths is None:
            if cube.shape[0] != card.bands:
                raise SkinsegError(
                    f"{cube.path} has {cube.shape[0]} bands and the model has {card.bands}. Without"
                    " wavelengths on both, the counts must agree: state them with --wavelengths."
                )
            return np.eye(card.bands, dtype=np.float32)
        model_nm = np.array(card.wavelengths)
        cube_nm = cube.wavelengths
        tolerance = _tolerance(cube_nm)
        if cube_nm[0] > model_nm[0] + tolerance or cube_nm[-1] < model_nm[-1] - tolerance:
            raise SkinsegError(
                f"{cube.path} covers {cube_nm[0]:.0f} to {cube_nm[-1]:.0f} nm, but the model needs"
                f" the wavelength range {model_nm[0]:.0f} to {model_nm[-1]:.0f} nm. Train a model"
                " on cubes like it."
            )
        return interpolation(cube_nm, model_nm)


def uses_colour_input(card: ModelCard) -> bool:
    return card.scale == "photograph" or bool(card.options.get("colour_only"))


def shared_bands(cubes: Sequence[Cube]) -> dict[str, object]:
    """A card's scale and bands: the commonest grid, cut to the range that every cube covers."""
    by_scale = {}
    for cube in cubes:
        by_scale[cube.scale] = cube
        cube.release()
    if len(by_scale) > 1:
        mixed = ", ".join(f"{cube.path.name} is {scale}" for scale, cube in by_scale.items())
        raise SkinsegError(
            f"The cases are on mixed value scales: {mixed}. Calibrate the raw ones, and keep "
            "photographs in a study of their own."
        )
    grids = [tuple(cube.wavelengths.tolist()) for cube in cubes if cube.wavelengths is not None]
    if not grids:
        return {"scale": cubes[0].scale, "wavelengths": None, "bands": cubes[0].shape[0]}
    common = np.array(Counter(grids).most_common(1)[0][0])
    low = max(grid[0] - _tolerance(np.array(grid)) for grid in set(grids))
    high = min(grid[-1] + _tolerance(np.array(grid)) for grid in set(grids))
    kept = common[(common >= low) & (common <= high)]
    if len(kept) < min(3, len(common)):
        raise SkinsegError(
            "The cases share almost no wavelength range. Keep each camera's in a study of its own."
        )
    return {"scale": cubes[0].scale, "wavelengths": kept.tolist(), "bands": len(kept)}


def _tolerance(wavelengths: np.ndarray) -> float:
    """How far past its last band a cube may be extrapolated: about a band's width, in nm."""
    return float(np.clip(np.ptp(wavelengths) / len(wavelengths), 2, 10))

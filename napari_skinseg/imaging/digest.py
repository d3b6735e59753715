"""A cube reduced, in one streamed pass, to a few score images and their spectral basis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from napari_skinseg.imaging.bands import fill_gaps
from napari_skinseg.imaging.classes import IGNORE, LESION, SKIN, UNLABELLED
from napari_skinseg.imaging.colour import as_picture, colour_matrix, encode_srgb
from napari_skinseg.imaging.cube import ALL, Cube, Scale
from napari_skinseg.imaging.flaws import (
    EMPTY,
    GLARE,
    enclosed_by,
    fill_from_nearest,
    find_glare,
    lamp_colour,
    sensor_flaws,
    skin_near_lesion,
    unseen,
)
from napari_skinseg.imaging.resizing import resize, resize_labels
from napari_skinseg.imaging.saturation import peak_values, stuck_bands
from napari_skinseg.imaging.threads import in_parallel

_SCORE_PIXELS = 620_000
COLOUR_PIXELS = 3_000_000
_SMOOTH_TERMS = 48
_COMMON_COMPONENTS = 12
_RARE_COMPONENTS = 4


@dataclass(frozen=True, eq=False)
class Digest:
    """Spectra ≈ `mean` + `basis`ᵀ · `scores`.

    `scores` is (component, row, column) at reduced resolution and `basis` is (component, band).
    `colour` is a uint8 picture and `flaws` holds the bits of `imaging.flaws`; both have the cube's
    `shape` up to three million pixels. `white` is the value of a bright surface.
    """

    scores: np.ndarray
    basis: np.ndarray
    mean: np.ndarray
    colour: np.ndarray
    flaws: np.ndarray
    white: float
    shape: tuple[int, int]
    wavelengths: np.ndarray | None
    scale: Scale

    @property
    def bands(self) -> int:
        return len(self.mean)

    @cached_property
    def valid_mask(self) -> np.ndarray:
        """The pixels that count in training, scores, spectra and maps, at the size of `flaws`."""
        return self.flaws == 0

    def valid_at(self, shape: Sequence[int]) -> np.ndarray:
        return resize_labels(self.valid_mask, shape)

    def measured(self, labels: np.ndarray, lesion_only: bool = False) -> np.ndarray:
        """The labels that spectra are taken from: those of valid pixels, and 0 elsewhere.

        A mask that gives only the lesion calls the backdrop skin too, so only near skin is kept.
        """
        valid_mask = self.valid_at(labels.shape)
        measured = labels * valid_mask
        if lesion_only:
            near = skin_near_lesion(labels, valid_mask, self.colour)
            measured[(labels == SKIN) & ~near] = UNLABELLED
        return measured

    def project(self, matrix: np.ndarray) -> np.ndarray:
        """Apply an (output, band) matrix to every pixel, giving (output, row, column)."""
        planes = np.tensordot((matrix @ self.basis.T).astype(np.float32), self.scores, 1)
        planes += (matrix @ self.mean).astype(np.float32)[:, None, None]
        return planes

    def absorbance(self, matrix: np.ndarray) -> np.ndarray:
        return self.as_absorbance(self.project(matrix))

    def as_absorbance(self, values: np.ndarray) -> np.ndarray:
        """−ln of this cube's values, with a floor so that noise in shadows does not dominate."""
        return -np.log(np.maximum(values / self.white, 0) + 0.01)

    def painted_over(self) -> Digest:
        """With glare and empty pixels filled in from beside them, for a model to look at.

        Saturation alone spoils a spectrum, but leaves the picture readable.
        """
        if self.flaws.max() < GLARE:
            return self
        hidden = unseen(self.flaws)
        painted = replace(self, colour=self.colour.copy(), scores=self.scores.copy())
        fill_from_nearest(painted.colour.transpose(2, 0, 1), hidden)
        fill_from_nearest(painted.scores, hidden)
        return painted

    def label_unseen(self, labels: np.ndarray) -> None:
        """Give glare the label beside it, in place. Empty pixels outside a lesion become ignore."""
        if self.flaws.max() < GLARE:
            return
        flaws = resize_labels(self.flaws, labels.shape)
        fill_from_nearest(labels, flaws >= GLARE)
        empty = flaws >= EMPTY
        lesion = labels == LESION
        labels[empty & ~(lesion & enclosed_by(lesion & ~empty))] = IGNORE

    def resized(self, shape: Sequence[int]) -> Digest:
        return replace(self, scores=resize(self.scores, shape))

    def spectra(self, where: np.ndarray, limit: int) -> np.ndarray:
        """(pixel, band): up to `limit` evenly spread spectra from under a mask of any size."""
        size = self.scores.shape[1:]
        chosen = np.flatnonzero(resize_labels(where, size) & self.valid_at(size))
        chosen = chosen[np.linspace(0, len(chosen) - 1, min(limit, len(chosen))).astype(int)]
        return self.scores.reshape(len(self.scores), -1)[:, chosen].T @ self.basis + self.mean


def make_digest(cube: Cube) -> Digest:
    if cube.scale == "photograph":
        return _photograph_digest(cube)
    bands, rows, columns = cube.shape
    terms = _smooth_terms(bands)
    smooth, linear, flaws = _stream(cube, terms, colour_matrix(cube.wavelengths, bands))
    flaws[find_glare(linear, flaws, cube.scale == "counts")] |= GLARE
    components, centre = _components(smooth, flaws == 0)
    scores = _projected_in_place(smooth, components, centre)
    white = 1.0
    if cube.scale == "counts":
        bright = lamp_colour(linear[:, ::4, ::4], flaws[::4, ::4])
        linear /= bright[:, None, None]
        white = float(bright.max())
    return Digest(
        scores=scores,
        basis=components @ terms,
        mean=centre @ terms,
        colour=cv2.merge([encode_srgb(plane) for plane in linear]),
        flaws=flaws,
        white=white,
        shape=(rows, columns),
        wavelengths=cube.wavelengths,
        scale=cube.scale,
    )


def _photograph_digest(cube: Cube) -> Digest:
    """Red, green and blue are their own scores.

    Every pixel with data is valid: in real photographs, what is clipped is mostly a ruler, a sheet,
    keratin or well-lit skin, and what is black is a frame. A model has to learn those.
    """
    identity = np.eye(3, dtype=np.float32)
    scores, planes, flaws = _stream(cube, identity, identity)
    return Digest(
        scores=scores,
        basis=identity,
        mean=np.zeros(3, np.float32),
        colour=as_picture(planes),
        flaws=flaws,
        white=1.0,
        shape=cube.shape[1:],
        wavelengths=cube.wavelengths,
        scale=cube.scale,
    )


def _stream(
    cube: Cube, terms: np.ndarray, to_colour: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Read the cube once, giving binned smooth terms, linear colour and the flaws but glare."""
    _, rows, columns = cube.shape
    coarse = math.ceil(math.sqrt(rows * columns / _SCORE_PIXELS))
    fine = 1 if rows * columns <= COLOUR_PIXELS else coarse
    smooth = np.empty((len(terms), -(-rows // coarse), -(-columns // coarse)), np.float32)
    linear = np.empty((3, -(-rows // fine), -(-columns // fine)), np.float32)
    has_data = np.ones(linear.shape[1:], bool)
    peaks = np.zeros(linear.shape[1:], np.float32)
    is_photograph = cube.scale == "photograph"
    working = ALL if is_photograph or not (stuck := stuck_bands(cube)).any() else ~stuck
    # The sum over bands shows at no extra pass whether a strip has any gap.
    probe = np.vstack([to_colour, np.ones_like(to_colour[:1])])

    def digest_strip(strip: slice) -> None:
        block = cube.read(ALL, strip)
        by_row = block.transpose(1, 0, 2)
        here = slice(strip.start // fine, -(-strip.stop // fine))
        if not is_photograph:
            highest = peak_values(
                cube, (block if _is_as_stored(cube) else cube.stored(ALL, strip))[working]
            )
            peaks[here] = highest[::fine, ::fine]
        with np.errstate(all="ignore"):
            probed = probe @ by_row
        if not np.isfinite(probed[:, 3]).all():
            has_data[here] = resize_labels(fill_gaps(block), has_data[here].shape)
            probed = probe @ by_row
        linear[:, here] = resize(probed[:, :3].transpose(1, 0, 2), has_data[here].shape)
        for top in range(0, len(by_row), coarse):
            group = by_row[top : top + coarse]
            line = (terms / len(group)) @ sum(group[1:], group[0])
            smooth[:, (strip.start + top) // coarse] = resize(line, smooth.shape[::2])

    in_parallel(digest_strip, cube.strips(coarse))
    flaws = (
        np.zeros(has_data.shape, np.uint8) if is_photograph else sensor_flaws(peaks, cube.shifts)
    )
    flaws[~has_data] = EMPTY
    return smooth, linear, flaws


def _is_as_stored(cube: Cube) -> bool:
    """Whether reading changes no value, so that a strip need not be read twice."""
    is_scaled = np.any(cube.gain != 1) or np.any(cube.offset != 0)
    return not is_scaled and cube.calibration is None and cube.shifts is None


def _projected_in_place(
    smooth: np.ndarray, components: np.ndarray, centre: np.ndarray
) -> np.ndarray:
    """The scores, written over the front of `smooth` to keep the peak of memory low."""
    for row in range(smooth.shape[1]):
        smooth[: len(components), row] = components @ (smooth[:, row] - centre[:, None])
    smooth.resize((len(components), *smooth.shape[1:]), refcheck=False)
    return smooth


def _components(smooth: np.ndarray, valid_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Principal components, then directions for the patches that those explain worst.

    Variance alone would drop a small lesion that differs in a few bands. Patches average 4 × 4
    pixels, so that noise does not claim the spare directions.
    """
    size = [max(min(side, 32), side // 4) for side in smooth.shape[1:]]
    whole = resize(valid_mask.astype(np.float32), size) > 0.99
    patches = resize(smooth, size)[:, whole if whole.any() else ~whole].T
    brightness = np.abs(patches).sum(1)
    patches = patches[brightness <= 10 * np.percentile(brightness, 99)]
    centre = patches.mean(0, dtype=float)
    patches = patches - centre
    directions = np.linalg.eigh(patches.T @ patches)[1].T[::-1]
    if len(directions) > _COMMON_COMPONENTS + _RARE_COMPONENTS:
        common, rest = np.split(directions, [_COMMON_COMPONENTS])
        residual = patches @ rest.T
        worst = residual[np.argsort(np.square(residual).sum(1))[-24:]]
        rare = np.linalg.svd(worst)[2][:_RARE_COMPONENTS]
        directions = np.vstack([common, rare @ rest])
    return directions.astype(np.float32), centre.astype(np.float32)


def _smooth_terms(bands: int) -> np.ndarray:
    """Orthonormal (term, band) cosines, which keep any feature a few bands wide."""
    if bands <= _SMOOTH_TERMS:
        return np.eye(bands, dtype=np.float32)
    terms = np.cos(np.pi * np.arange(_SMOOTH_TERMS)[:, None] * (np.arange(bands) + 0.5) / bands)
    return (terms / np.linalg.norm(terms, axis=1, keepdims=True)).astype(np.float32)

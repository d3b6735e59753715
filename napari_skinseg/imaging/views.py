"""Ways to see a lesion. Each gives a uint8 (row, column, 3) picture or a (row, column) map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_skinseg.imaging.bands import band_axis, binning, interpolation
from napari_skinseg.imaging.chromophores import unmix, unmixing_bands
from napari_skinseg.imaging.colour import as_picture, as_planes, contrast_limits, has_true_colour
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.hair import remove_hair
from napari_skinseg.imaging.resizing import resize_picture, within

TRUE_COLOUR = "True colour"
ONE_BAND = "One band"
FALSE_COLOUR = "False colour"
ANGLE = "Spectral angle"
CHROMOPHORES = ("Melanin", "Haemoglobin", "Oxygenation")


@dataclass(frozen=True)
class Choices:
    """The false-colour wavelengths as red, green and blue, and the picked (row, column)."""

    wavelengths: Sequence[float] = (800, 650, 550)
    pixel: tuple[int, int] | None = None


@dataclass(frozen=True)
class CubeView:
    """One way to show a cube. `obstacle` says why a cube cannot be shown so, if it cannot."""

    render: Callable[[Digest, Choices], np.ndarray]
    obstacle: Callable[[Cube], str | None] = lambda cube: None
    colormap: str = "gray"
    unit: str = ""


def stretched(planes: np.ndarray) -> np.ndarray:
    limits = np.array([contrast_limits(plane) for plane in planes], np.float32)[:, :, None, None]
    return as_picture(np.nan_to_num((planes - limits[:, 0]) / (limits[:, 1] - limits[:, 0])))


def _false_colour(digest: Digest, choices: Choices) -> np.ndarray:
    matrix = interpolation(band_axis(digest, digest.bands), np.array(choices.wavelengths, float))
    return stretched(digest.project(matrix))


def _components(digest: Digest, choices: Choices) -> np.ndarray:
    pixels = digest.painted_over().scores[:, ::4, ::4].reshape(len(digest.scores), -1)
    directions = np.linalg.eigh(np.atleast_2d(np.cov(pixels)))[1].T[::-1].astype(np.float32)
    return stretched(np.tensordot(directions[np.arange(3) % len(directions)], digest.scores, 1))


def _chromophore(name: str, digest: Digest, choices: Choices) -> np.ndarray:
    assert digest.wavelengths is not None
    used = unmixing_bands(digest.wavelengths)
    matrix = binning(len(used), 28) @ np.eye(digest.bands)[used]
    values = getattr(unmix(digest.project(matrix), matrix @ digest.wavelengths), name)
    return np.where(digest.valid_at(values.shape), values, np.nan)


def _angle(digest: Digest, choices: Choices) -> np.ndarray:
    """Each pixel's spectral angle to the picked one, in degrees."""
    # Noise takes dark pixels below zero, which no light is.
    spectra = digest.project(binning(digest.bands, 30)).clip(0)
    spectra /= np.linalg.norm(spectra, axis=0) + 1e-12
    row, column = np.array(choices.pixel or (0, 0)) * spectra.shape[1:] // digest.shape
    chord = np.linalg.norm(spectra - spectra[:, row, column, None, None], axis=0)
    angles = np.degrees(2 * np.arcsin(np.minimum(chord / 2, 1)))
    return np.where(digest.valid_at(angles.shape), angles, np.nan)


def _without_hair(digest: Digest, choices: Choices) -> np.ndarray:
    picture = resize_picture(digest.colour, within(digest.colour.shape, 620_000))
    return as_picture(remove_hair(as_planes(picture)))


def _needs_bands(cube: Cube) -> str | None:
    return "A photograph has only red, green and blue." if cube.scale == "photograph" else None


def _needs_visible(cube: Cube) -> str | None:
    if cube.scale == "photograph" or has_true_colour(cube.wavelengths):
        return None
    return "True colour needs known wavelengths from 505 nm or below to 620 nm or above."


def _needs_blood_bands(cube: Cube) -> str | None:
    if cube.scale != "reflectance":
        return _needs_bands(cube) or "This needs reflectance: calibrate the cube first."
    if cube.wavelengths is None or not len(unmixing_bands(cube.wavelengths)):
        return (
            "This needs six bands from 470 to 750 nm: three from 520 to 595 nm, and one past"
            " 640 nm."
        )
    return None


VIEWS = {
    TRUE_COLOUR: CubeView(lambda digest, _: digest.colour, _needs_visible),
    ONE_BAND: CubeView(lambda digest, _: digest.colour, _needs_bands),
    FALSE_COLOUR: CubeView(_false_colour, _needs_bands),
    "Principal components": CubeView(_components),
    "Melanin": CubeView(
        partial(_chromophore, "melanin"), _needs_blood_bands, "inferno", "optical depth at 500 nm"
    ),
    "Haemoglobin": CubeView(
        partial(_chromophore, "haemoglobin"), _needs_blood_bands, "magma", "relative amount"
    ),
    "Oxygenation": CubeView(
        partial(_chromophore, "oxygenation"),
        _needs_blood_bands,
        "viridis",
        "oxygen saturation, 0 to 1",
    ),
    ANGLE: CubeView(_angle, colormap="gray_r", unit="degrees"),
    "Hair removed": CubeView(_without_hair),
}

"""From recorded spectra to the curve that is plotted."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.preparation import Preparation, prepare_spectra, select_spectra
from napari_skinseg.scoring.summaries import Statistic, Summary, summarise

Form = Literal["reflectance", "absorbance", "normalised"]


@dataclass(frozen=True)
class PlotSettings:
    """How spectra are prepared and summarised for a plot.

    Absorbance is −log₁₀, and a normalised spectrum has a mean of one. The form is taken after any
    division by the skin, and before the filter and SNV.
    """

    preparation: Preparation = field(default_factory=Preparation)
    form: Form = "reflectance"
    statistic: Statistic = "mean"

    def __post_init__(self) -> None:
        for value, kind in ((self.form, Form), (self.statistic, Statistic)):
            if value not in get_args(kind):
                raise SkinsegError(f"'{value}' is not one of {', '.join(get_args(kind))}.")

    def axis(self, wavelengths: np.ndarray) -> np.ndarray:
        """The wavelengths that are left."""
        return select_spectra(wavelengths, wavelengths, self.preparation)[1]

    def prepared(
        self, values: np.ndarray, wavelengths: np.ndarray, skin: np.ndarray | None = None
    ) -> np.ndarray:
        """Prepare recorded (band, spectrum) values. `skin` is the case's recorded spectrum."""
        recipe = self.preparation
        values, axis = select_spectra(values, wavelengths, recipe)
        if recipe.own_skin:
            skin = skin if skin is None else select_spectra(skin, wavelengths, recipe)[0]
            values = prepare_spectra(values, axis, Preparation(own_skin=True), skin)
        if self.form == "absorbance":
            values = -np.log10(np.maximum(values, 1e-4))
        elif self.form == "normalised":
            values = values / np.maximum(summarise(values.T, "mean").centre, 1e-9)
        return prepare_spectra(values, axis, recipe.model_copy(update={"own_skin": False}))

    def summary(
        self, values: np.ndarray, wavelengths: np.ndarray, skin: np.ndarray | None = None
    ) -> Summary:
        return summarise(self.prepared(values, wavelengths, skin), self.statistic)

    def quantity(self, scale: str) -> str:
        """What the values are, for a plot's vertical axis."""
        recipe = self.preparation
        name = scale if self.form == "reflectance" else self.form
        if self.form == "absorbance" and scale == "counts":
            name = "−log10 of counts"
        if recipe.own_skin:
            name = "ratio to skin" if self.form == "reflectance" else f"{self.form} against skin"
        if recipe.filters and recipe.derivative:
            name = f"{('slope', 'curvature')[recipe.derivative - 1]} of {name}"
        return f"SNV of {name}" if recipe.snv else name


def skin_spectrum(pixels: np.ndarray) -> np.ndarray | None:
    """The median of a case's (pixel, band) skin, if it has any."""
    return summarise(pixels.T, "median").centre if len(pixels) else None

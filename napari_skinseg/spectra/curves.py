"""Spectra as the curves of a chart."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np

from napari_skinseg.formats.figures import Curve
from napari_skinseg.formats.spectral_libraries import ReferenceSpectrum
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.bands import half_step, runs
from napari_skinseg.imaging.flaws import NEAR_SKIN
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.scoring.plot_settings import PlotSettings
from napari_skinseg.scoring.summaries import Summary

COLOURS = ("#e6a700", "#c77dff", "#00b8d9", "#8ac926", "#ff7a1a", "#ff66c4", "#7a9cff", "#c9a27e")

_REFERENCE_COLOURS = ("#909090", "#b0855b", "#5f9ea0", "#a67db8")
_HIGHEST_FRACTION, _HIGHEST_PER_CENT = 2, 150


def spectrum_curve(
    name: str, axis: np.ndarray, summary: Summary, colour: str, preparation: Preparation
) -> Curve:
    """A spectrum as a curve, with a gap at each dropped range and its spread as shading."""
    gaps = np.searchsorted(axis, [sum(ends) / 2 for ends in preparation.dropped])
    gaps = np.unique(gaps[(gaps > 0) & (gaps < len(axis))])
    x = np.insert(axis, gaps, (axis[gaps - 1] + axis[gaps]) / 2)
    centre, low, high = (np.insert(part, gaps, np.nan) for part in summary)
    curve = Curve(name, x, centre, colour, style="joined points" if preparation.bands else "line")
    return replace(curve, low=low, high=high) if np.any(high > low) else curve


def reference_curves(
    spectra: Iterable[ReferenceSpectrum],
    wavelengths: np.ndarray,
    scale: str,
    settings: PlotSettings,
    skin: np.ndarray | None = None,
) -> Iterator[Curve]:
    """The shown reference spectra, on a cube's bands and prepared as its spectra are."""
    shown = (each for each in spectra if each.shown)
    for each, colour in zip(shown, cycle(_REFERENCE_COLOURS), strict=False):
        values = np.interp(wavelengths, each.wavelengths, each.values, left=np.nan, right=np.nan)
        name = each.name
        highest = max(each.values)
        if np.isnan(values).all():
            name += " (out of range)"
        elif scale == "reflectance" and highest > _HIGHEST_PER_CENT:
            name += " (scaled to 1)"
            values = values / max(np.nanmax(values), 1e-30)
        elif scale == "reflectance" and highest > _HIGHEST_FRACTION:
            name += " (÷ 100)"
            values = values / 100
        summary = settings.summary(values[:, None], wavelengths, skin)
        curve = spectrum_curve(
            name, settings.axis(wavelengths), summary, colour, settings.preparation
        )
        yield replace(curve, style="dashed")


def stretches(axis: np.ndarray, chosen: np.ndarray, preparation: Preparation) -> list[slice]:
    """The runs of chosen bands. None crosses a dropped range."""
    gaps_before = np.searchsorted([sum(ends) / 2 for ends in preparation.dropped], axis)
    return [
        run
        for part in np.unique(gaps_before)
        for run in runs(np.flatnonzero(chosen & (gaps_before == part)))
    ]


def shaded(
    axis: np.ndarray, chosen: np.ndarray, preparation: Preparation
) -> list[tuple[float, float]]:
    """The runs of chosen bands, widened by half a step at each end."""
    half = half_step(axis)
    found = stretches(axis, chosen, preparation)
    return [(axis[run][0] - half, axis[run][-1] + half) for run in found]


def axis_label(has_wavelengths: bool) -> str:
    return "wavelength (nm)" if has_wavelengths else "band"


def recipe_words(preparation: Preparation) -> str:
    return "" if preparation == Preparation() else preparation.sentence()


def undecided_skin_words(cases: int) -> str:
    """A sentence on the cases whose masks do not tell skin from background, if there are any."""
    if not cases:
        return ""
    which = pluralise(cases, "case")
    return f"In {which} the mask gives only the lesion, so the skin is the {NEAR_SKIN}."


def sentences(*parts: object) -> str:
    return " ".join(str(part) for part in parts if part)

"""The open cube's plot, from its real bands: each class, the regions, and reference spectra."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.figures import SYNTHETIC, Chart, Curve
from napari_skinseg.formats.spectral_libraries import ReferenceSpectrum
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.imaging.classes import LESION, SKIN, class_colour
from napari_skinseg.imaging.cube import Cube
from napari_skinseg.imaging.digest import Digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.flaws import NEAR_SKIN
from napari_skinseg.imaging.parts import pixels_of
from napari_skinseg.imaging.sampling import polygon_spectra, sample_spectra
from napari_skinseg.scoring.plot_settings import PlotSettings, skin_spectrum
from napari_skinseg.scoring.separation import remove_lighting_gain, separation
from napari_skinseg.scoring.summaries import SPREADS, summarise
from napari_skinseg.spectra import curves
from napari_skinseg.study.annotations import approved_version
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.folder import Study
from napari_skinseg.study.records import Case
from napari_skinseg.study.spectrum_samples import case_samples
from napari_skinseg.workbench.regions import ListedRegion

_NO_SKIN = "Label some skin first: the study's preparation divides each spectrum by the case's own."


@dataclass(frozen=True)
class ChartInputs:
    """All that the plot depends on, beside the cube. The mask is compared by `labels_id`."""

    settings: PlotSettings
    regions: Sequence[ListedRegion]
    references: Sequence[ReferenceSpectrum]
    classes: dict[int, str]
    synthetic: bool
    labels_id: int
    labels: Tiles | None = field(compare=False)
    lesion_only: bool
    digest: Digest | None
    is_suggested: bool
    parts: Tiles | None = field(default=None, compare=False)


class CaseChart:
    """Makes one cube's chart on a background thread, and caches the spectra that it reads."""

    def __init__(self, cube: Cube, study: Study | None) -> None:
        self._cube = cube
        self._study = study
        self._wavelengths = band_axis(cube, cube.shape[0])
        self._sampled: tuple[Tiles | None, Tiles | None, bool] = None, None, False
        self._samples: dict[int, np.ndarray] = {}
        self._regions: dict[Hashable, Curve] = {}
        self.skin: np.ndarray | None = None

    def make(self, inputs: ChartInputs) -> Chart:
        settings = inputs.settings
        cube = self._cube
        self._sample(inputs)
        labels = curves.axis_label(cube.wavelengths is not None), settings.quantity(cube.scale)
        if settings.preparation.own_skin and self.skin is None:
            return Chart((), *labels, _NO_SKIN)
        axis = settings.axis(self._wavelengths)
        problems: list[str] = []
        prepared = {
            value: settings.prepared(pixels.T, self._wavelengths, self.skin)
            for value, pixels in self._samples.items()
        }
        by_class = {
            value: curves.spectrum_curve(
                name,
                axis,
                summarise(prepared[value], settings.statistic),
                class_colour(value),
                settings.preparation,
            )
            for value, name in inputs.classes.items()
            if value in prepared
        }
        if SKIN in by_class and by_class[SKIN].style == "line":  # Not all eyes tell green from red.
            by_class[SKIN] = replace(by_class[SKIN], style="dashed")
        lines = list(by_class.values())
        lines += self._region_curves(inputs, problems)
        if cube.wavelengths is not None:
            lines += curves.reference_curves(
                inputs.references, cube.wavelengths, cube.scale, settings, self.skin
            )
        marked = self._furthest_apart(prepared, settings)
        caption = curves.sentences(*problems, _caption(inputs, bool(lines), bool(marked)))
        return Chart(lines, *labels, caption, marked)

    def _furthest_apart(
        self, prepared: dict[int, np.ndarray], settings: PlotSettings
    ) -> list[tuple[float, float]]:
        """The ranges of wavelengths in which the lesion differs most from its skin."""
        if LESION not in prepared or SKIN not in prepared:
            return []
        relit = remove_lighting_gain(self._samples[LESION], self._samples[SKIN])
        lesion = settings.prepared(relit.T, self._wavelengths, self.skin)
        gaps = separation(np.nan_to_num(lesion.T), np.nan_to_num(prepared[SKIN].T))
        chosen = (gaps >= max(0.5, np.percentile(gaps, 75))) & (gaps >= 0.7 * gaps.max())
        return curves.shaded(settings.axis(self._wavelengths), chosen, settings.preparation)

    def _sample(self, inputs: ChartInputs) -> None:
        sampled = inputs.labels, inputs.parts, inputs.lesion_only
        is_sampled = sampled == self._sampled
        if inputs.labels is None or inputs.digest is None or is_sampled:
            return
        measured = inputs.digest.measured(np.asarray(inputs.labels), inputs.lesion_only)
        parts = None if inputs.parts is None else np.asarray(inputs.parts) * (measured == LESION)
        self._samples = {
            value: sample_spectra(self._cube, inside)
            for value in inputs.classes
            if (inside := pixels_of(value, measured, parts)).any()
        }
        self.skin = skin_spectrum(self._samples.get(SKIN, np.empty(0)))
        self._sampled = sampled

    def _region_curves(self, inputs: ChartInputs, problems: list[str]) -> Iterator[Curve]:
        settings = inputs.settings
        known = self._regions
        self._regions = {}
        skin = settings.preparation.own_skin and self.skin is not None and self.skin.tobytes()
        digest = inputs.digest
        for each in inputs.regions:
            key = (
                each.region.id,
                *each.region.corners,
                each.title,
                each.colour,
                settings,
                skin,
                digest,
            )
            try:
                self._regions[key] = known.get(key) or self._region_curve(each, settings, digest)
                yield self._regions[key]
            except SkinsegError as problem:
                problems.append(f"{each.title} is not drawn. {problem}")

    def _region_curve(
        self, listed: ListedRegion, settings: PlotSettings, digest: Digest | None
    ) -> Curve:
        cube = self._cube
        skin = self.skin
        if not listed.is_here and listed.case is not None:
            cube, digest, skin = self._elsewhere(listed.case, settings)
        wavelengths = band_axis(cube, cube.shape[0])
        valid_mask = digest.valid_mask if digest else None
        values = polygon_spectra(cube, np.array(listed.region.corners), valid_mask)
        if cube is not self._cube:
            cube.release()
        summary = settings.summary(values, wavelengths, skin)
        axis = settings.axis(wavelengths)
        return curves.spectrum_curve(
            listed.title, axis, summary, listed.colour, settings.preparation
        )

    def _elsewhere(
        self, case: Case, settings: PlotSettings
    ) -> tuple[Cube, Digest, np.ndarray | None]:
        """A pinned region's cube and digest, and its own skin if that is needed."""
        assert self._study is not None
        cube = open_case(self._study, case, thorough=False)
        kinds = {(each.scale, each.wavelengths is None) for each in (cube, self._cube)}
        if len(kinds) > 1:
            raise SkinsegError("Its values or its bands are of another kind than this cube's.")
        version = approved_version(self._study, case) if settings.preparation.own_skin else None
        samples = version and case_samples(self._study, case, version)
        skin = skin_spectrum(samples.of_class(SKIN)) if samples else None
        return cube, digest_of(cube, self._study.digest_folder), skin


def _caption(inputs: ChartInputs, has_curves: bool, is_marked: bool) -> str:
    if not has_curves:
        return "With the Spectrum tool (K), click a pixel or drag round a region."
    statistic = inputs.settings.statistic
    return curves.sentences(
        f"Lines are the {statistic} over valid pixels, and the shading is {SPREADS[statistic]}.",
        inputs.labels is not None and not inputs.settings.preparation.bands and "Skin is dashed.",
        inputs.is_suggested and "The classes are those of the suggested outline.",
        inputs.lesion_only and f"The skin is the {NEAR_SKIN}.",
        is_marked and "Yellow is where this lesion differs most from its skin, brightness aside.",
        curves.recipe_words(inputs.settings.preparation),
        inputs.synthetic and SYNTHETIC,
    )

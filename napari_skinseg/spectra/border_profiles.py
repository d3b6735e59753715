"""The spectrum, or a map, against signed distance from the border. Each patient weighs the same."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.figures import Chart, Curve
from napari_skinseg.formats.tables.files import write_table
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.bands import shared_bands
from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.named_maps import IndexMap
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.imaging.progress import ProgressCallback, ignore_progress
from napari_skinseg.scoring.intervals import Estimate, interval, p_text, paired_p
from napari_skinseg.scoring.lesions import NO_PIXEL_SIZE
from napari_skinseg.scoring.plot_settings import Form, PlotSettings
from napari_skinseg.scoring.rings import far_skin, half_width
from napari_skinseg.scoring.summaries import SPREADS, Statistic, summarise
from napari_skinseg.spectra import curves, groups
from napari_skinseg.spectra.comparison import ALPHA
from napari_skinseg.spectra.observations import Grouping, LeftOutError, Observed, group_of
from napari_skinseg.spectra.specs import ALL, REACH_MM, SPECTRUM
from napari_skinseg.study.annotations import approved_version, read_version
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.maps import map_or_expression
from napari_skinseg.study.preparing import spectral_cases
from napari_skinseg.study.records import WIDEST_MARGIN_MM, Case
from napari_skinseg.study.ring_means import ring_means

if TYPE_CHECKING:
    from pandas import DataFrame

_RINGS_A_SIDE = 40
_MIXED_SKIN = "Where a mask gives only the lesion, pixels unlike the skin are left out."


@dataclass(frozen=True, eq=False)
class BorderProfile:
    """The result of `border_profile`.

    `distances` are the rings' middles in `unit`, and are negative inside the lesion. `patients`
    holds each group's (ring, band) values by patient. For a map there is one band, no
    `wavelengths`, and in `widths` each group's halo with its 95 % interval, or NaN for none.
    """

    distances: np.ndarray
    unit: str
    wavelengths: np.ndarray | None
    patients: dict[str, dict[str, np.ndarray]]
    widths: dict[str, Estimate]
    findings: list[str]
    left_out: list[str]
    statistic: Statistic
    chart: Chart

    def table(self) -> DataFrame:
        """A row for each group, band and ring with data: its patients, curve and shading."""
        import pandas as pd

        parts = []
        for name, profiles in self.patients.items():
            for band, values in enumerate(np.array(list(profiles.values())).T):
                centre, low, high = summarise(values, self.statistic)
                cells = {"group": name, "patients": np.isfinite(values).sum(1)}
                if self.wavelengths is not None:
                    cells["wavelength_nm"] = self.wavelengths[band]
                cells[f"distance_{self.unit}"] = self.distances
                parts.append(cells | {self.statistic: centre, "low": low, "high": high})
        table = pd.concat(map(pd.DataFrame, parts))
        return table[table["patients"] > 0].reset_index(drop=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a PNG, SVG or PDF figure, or the whole table as CSV, by the name's ending."""
        if Path(path).suffix.lower() == ".csv":
            table = self.table()
            write_table(Path(path), list(table), table.to_dict("records"))
        else:
            self.chart.save(Path(path))


@dataclass(frozen=True)
class ProfileRequest:
    """The arguments of `border_profile`. A `mask` stands in for the case's approved one."""

    of: str = SPECTRUM
    by: str = "diagnosis"
    case: str | None = None
    minus_skin: bool = True
    reach_mm: float = REACH_MM
    mask: Annotation | None = None


@dataclass(frozen=True)
class _Rings:
    width: float
    count: int
    unit: str

    @classmethod
    def suiting(cls, cases: Sequence[Case], reach_mm: float) -> _Rings:
        """No ring is thinner than a pixel of any case, or it would be empty in some."""
        pixel_mm = max(case.pixel_mm or 0 for case in cases)
        reach = reach_mm if pixel_mm else min(min(case.size) for case in cases) / 2
        width = max(reach / _RINGS_A_SIDE, pixel_mm or 1)
        return cls(width, math.ceil(round(reach / width, 6)), "mm" if pixel_mm else "px")

    @property
    def distances(self) -> np.ndarray:
        return (np.arange(-self.count, self.count) + 0.5) * self.width


def border_profile(
    study: StudyLike,
    of: str = SPECTRUM,
    by: str = "diagnosis",
    case: str | None = None,
    minus_skin: bool = True,
    reach_mm: float = REACH_MM,
    statistic: Statistic = "mean",
    form: Form = "reflectance",
    watch: ProgressCallback = ignore_progress,
) -> BorderProfile:
    """Average the spectrum, or a map, in rings inside and outside the approved masks' borders.

    Parameters
    ----------
    study
        Its excluded cases take no part, unless one is named.
    of
        "spectrum", the name of a map, or an expression as for `index_map`, such as "R800".
    by
        "diagnosis", "patient", "case", a column of the case table, or "all" for one group, which
        is also what a study without diagnoses gives.
    case
        Take only this case, with a group for each lesion.
    minus_skin
        Subtract each lesion's own far skin, which is the furthest third of its outer rings.
    reach_mm
        How far to go on each side of the border. If no case has a pixel size, distances are in
        pixels, and go half across the picture.
    statistic
        "mean" or "median", over the patients.
    form
        For the spectrum: "reflectance" (as recorded), "absorbance" or "normalised".
    watch
        Called with the progress.

    Returns
    -------
    BorderProfile
        With `table()`, `save(path)`, for a map each group's halo in `widths` and `findings`,
        and the cases `left_out`.

    Examples
    --------
    >>> profile = skinseg.border_profile(skinseg.Study("study"), "R800 / R660", case="sample_001")
    >>> list(profile.widths)
    ['lesion 1']
    >>> profile.save("border.svg")
    """
    study = as_study(study)
    request = ProfileRequest(of, by, case, minus_skin, reach_mm)
    return profile_of(
        request, PlotSettings(study.manifest.preparation, form, statistic), watch, study
    )


def profile_of(
    request: ProfileRequest, settings: PlotSettings, watch: ProgressCallback, study: Study
) -> BorderProfile:
    if not 0 < request.reach_mm <= WIDEST_MARGIN_MM:
        raise SkinsegError(f"The reach must be above 0 and at most {WIDEST_MARGIN_MM} mm.")
    by = _grouping(study, request.by)
    index = None if request.of.strip().lower() == SPECTRUM else map_or_expression(study, request.of)
    if index is not None:  # A map is made from the bands as they were recorded.
        settings = PlotSettings(statistic=settings.statistic)
    only = None if request.case is None else study.find_case(request.case)
    rings = _Rings.suiting([only] if only else spectral_cases(study), request.reach_mm)
    observe = partial(_observe, study, replace(request, by=by), index, rings, settings)
    seen, left_out = groups.observe_all(study, by, observe, watch, only)
    shared = shared_bands([settings.axis(each.wavelengths) for each in seen])
    patients = groups.by_patient(study, seen, by, settings, shared)
    halos = {
        name: _halo(rings, each, settings.statistic) for name, each in patients.items() if index
    }
    wavelengths = None if index else shared.common
    recording = seen[0].case.recording
    quantity = index.name if index else settings.quantity(recording.scale)
    band_name = "{:.0f} nm" if recording.wavelength_range else "band {:.0f}"
    lines = list(_curves(rings, patients, wavelengths, band_name, settings.statistic))
    skin_words = _MIXED_SKIN if any(each.undecided_skin for each in seen) else ""
    provenance = groups.provenance_of(seen, settings, skin_words)
    chart = Chart(
        lines,
        f"distance from the border ({rings.unit})",
        f"{quantity} minus far skin" if request.minus_skin else quantity,
        curves.sentences(_caption(seen, request, rings, lines, settings.statistic), provenance),
        [(min(line.x[0] for line in lines) - rings.width / 2, 0)],
    )
    return BorderProfile(
        rings.distances,
        rings.unit,
        wavelengths,
        patients,
        {name: width for name, (width, _) in halos.items()},
        [f"{name}: {words}" for name, (_, words) in halos.items()],
        left_out,
        settings.statistic,
        chart,
    )


def _grouping(study: Study, by: str) -> str:
    if by.strip().casefold() == ALL:
        return ALL
    by = Grouping.checked(study, by, study.classes[LESION], False).by
    if by in ("class", "region"):
        raise SkinsegError(f"Borders cannot be grouped by {by}. Choose diagnosis, patient or case.")
    diagnoses = (lesion.diagnosis for case in spectral_cases(study) for lesion in case.lesions)
    return ALL if by == "diagnosis" and not any(diagnoses) else by


def _observe(
    study: Study,
    request: ProfileRequest,
    index: IndexMap | None,
    rings: _Rings,
    settings: PlotSettings,
    case: Case,
) -> Observed:
    """Each lesion's prepared (ring, band) means, with its group."""
    if (mask := request.mask) is None:
        if (version := approved_version(study, case)) is None:
            raise LeftOutError("no approved mask")
        mask = read_version(version)
    if rings.unit == "mm" and not case.pixel_mm:
        raise LeftOutError(NO_PIXEL_SIZE)
    width = rings.width / (case.pixel_mm or 1)
    wavelengths, means = ring_means(study, case, mask, index, width, rings.count)
    profiles = []
    for number, recorded in enumerate(means, 1):
        if np.isfinite(recorded[rings.count :]).any():
            values = settings.prepared(recorded.T, wavelengths, far_skin(recorded)).T
            group = f"lesion {number}" if request.case else group_of(case, request.by, number)
            profiles.append((group, values - far_skin(values) if request.minus_skin else values))
    if not profiles:
        raise LeftOutError("no lesion that has valid skin round it")
    return Observed(case, wavelengths, profiles, mask.lesion_only)


def _halo(
    rings: _Rings, patients: dict[str, np.ndarray], statistic: Statistic
) -> tuple[Estimate, str]:
    """How far outside the border a map's difference from the far skin halves, and a sentence."""
    differences = np.array(
        [(each - far_skin(each))[rings.count :, 0] for each in patients.values()]
    )

    def width_among(chosen: np.ndarray) -> float:
        centre = summarise(differences[chosen].T, statistic).centre
        return half_width(rings.distances[rings.count :], centre)

    p = paired_p(differences[:, 0], list(patients))
    test = "p < 0.001" if p < 0.001 else f"p = {p_text(p, ALPHA)}"
    if math.isnan(p):
        test = "one patient, so untested"
    reach = rings.width * float(np.median(np.isfinite(differences).sum(1)))
    end = f"the rings end at {reach:.3g} {rings.unit}"
    if p > ALPHA:
        words = f"no difference is found between the skin at the border and far skin ({test})"
        return Estimate(math.nan, math.nan, math.nan), f"{words}, and {end}."
    width = interval(width_among, list(patients), (0, rings.count * rings.width))
    at_border = summarise(differences[:, :1].T, statistic).centre[0]
    words = f"the skin at the border differs from far skin by {at_border:.2g} ({test})"
    if math.isnan(width.value):
        return width, f"{words}."
    words += f", and that halves within {width.text(1)} {rings.unit}."
    # A halo that outlasts the rings seems to halve about half way through them.
    if 3 * width.value > reach:
        words += f" It may be wider, as {end}."
    return width, words


def _curves(
    rings: _Rings,
    patients: dict[str, dict[str, np.ndarray]],
    wavelengths: np.ndarray | None,
    band_name: str,
    statistic: Statistic,
) -> Iterator[Curve]:
    """A line for each group. A spectrum shows as many even bands as there are colours for."""
    bands = {0: ""}
    if wavelengths is not None:
        count = max(1, len(curves.COLOURS) // len(patients))
        chosen = ((np.arange(count) + 0.5) * len(wavelengths) / count).astype(int).tolist()
        bands = {band: band_name.format(wavelengths[band]) for band in chosen}
    for (group, band), colour in zip(product(patients, bands), cycle(curves.COLOURS), strict=False):
        values = np.array(list(patients[group].values()))[:, :, band].T
        known = np.isfinite(values).any(1)
        shown = slice(min(int(known.argmax()), rings.count - 1), None)
        size = f" ({pluralise(values.shape[1], 'patient')})" if values.shape[1] > 1 else ""
        name = ", ".join(filter(None, [bands[band], group + size]))
        summary = summarise(values[shown], statistic)
        yield curves.spectrum_curve(name, rings.distances[shown], summary, colour, Preparation())


def _caption(
    seen: Sequence[Observed],
    request: ProfileRequest,
    rings: _Rings,
    lines: Sequence[Curve],
    statistic: Statistic,
) -> str:
    cases = "" if request.case else f", in {pluralise(len(seen), 'case')}"
    return curves.sentences(
        f"Means over rings {rings.width:.2g} {rings.unit} wide{cases}.",
        "Yellow is inside the lesion.",
        not request.case and f"Lines are the {statistic} over the patients who have each ring.",
        any(line.low is not None for line in lines) and f"The shading is {SPREADS[statistic]}.",
    )

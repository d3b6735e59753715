"""A study's spectra by class, diagnosis, patient or any column. Each patient weighs the same."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_skinseg.errors import SkinsegError, summarise_problems
from napari_skinseg.formats.figures import SYNTHETIC, Chart, Curve
from napari_skinseg.formats.text import abbreviate_list, natural_order, pluralise
from napari_skinseg.imaging.bands import SharedBands, shared_bands
from napari_skinseg.imaging.classes import class_colour
from napari_skinseg.imaging.progress import ProgressCallback, counting, ignore_progress
from napari_skinseg.scoring.plot_settings import Form, PlotSettings
from napari_skinseg.scoring.risk import plain_diagnosis
from napari_skinseg.scoring.summaries import SPREADS, Statistic, summarise
from napari_skinseg.spectra import curves
from napari_skinseg.spectra.observations import (
    Grouping,
    LeftOutError,
    Observed,
    observe,
)
from napari_skinseg.study.folder import Study, StudyLike, as_study
from napari_skinseg.study.library import reference_spectra
from napari_skinseg.study.names import id_key
from napari_skinseg.study.patients import roles_of
from napari_skinseg.study.preparing import spectral_cases
from napari_skinseg.study.records import Case

if TYPE_CHECKING:
    from pandas import DataFrame

_Spectra = dict[str, dict[str, np.ndarray]]
_APPROXIMATE = "The spectra of a pack are approximate."


@dataclass(frozen=True, eq=False)
class GroupSpectra:
    """The result of `study_spectra`.

    `patients` holds, for each group, one (band,) spectrum for each of its patients.
    A patient goes by the id of their first case. `left_out` says which cases add nothing, and why.
    `equal_size_samples` is as `patients`, from the same few pixels everywhere. A spread between
    patients is tested on those, or a small lesion's noisier mean would pass for variety.
    `narrow_cases` describes each patient's cases that do not cover all the `wavelengths`.
    """

    wavelengths: np.ndarray
    patients: dict[str, dict[str, np.ndarray]]
    equal_size_samples: dict[str, dict[str, np.ndarray]]
    left_out: list[str]
    settings: PlotSettings
    chart: Chart
    provenance: str = ""
    narrow_cases: dict[str, list[str]] = field(default_factory=dict)

    def table(self) -> DataFrame:
        """A row for each group and band: its number of patients, the curve and its shading."""
        import pandas as pd

        statistic = self.settings.statistic
        parts = []
        for name, spectra in self.patients.items():
            centre, low, high = summarise(np.array(list(spectra.values())).T, statistic)
            head = {"group": name, "patients": len(spectra), "wavelength_nm": self.wavelengths}
            parts.append(pd.DataFrame(head | {statistic: centre, "low": low, "high": high}))
        return pd.concat(parts, ignore_index=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a PNG, SVG or PDF figure, or its numbers as CSV, by the name's ending."""
        self.chart.save(Path(path))


def study_spectra(
    study: StudyLike,
    by: str = "class",
    of: str = "lesion",
    minus_skin: bool = False,
    statistic: Statistic = "mean",
    form: Form = "reflectance",
    watch: ProgressCallback = ignore_progress,
) -> GroupSpectra:
    """Gather the spectra under a study's approved masks into groups, prepared by its recipe.

    Parameters
    ----------
    study
        Its excluded cases take no part.
    by
        "class", "diagnosis", "patient", "case", "region" (regions of the same name), or a column
        of the case table.
    of
        The class to take, unless the groups are classes or regions.
    minus_skin
        Subtract the spectrum of the same case's skin.
    statistic
        "mean" or "median", first over a lesion's pixels and then over the patients.
    form
        "reflectance" (as recorded), "absorbance" or "normalised".
    watch
        Called with the progress.

    Returns
    -------
    GroupSpectra
        With `table()`, `save(path)`, each group's `patients`, and the cases `left_out`.

    Examples
    --------
    >>> spectra = skinseg.study_spectra(skinseg.Study("study"), by="diagnosis", minus_skin=True)
    >>> list(spectra.table().columns)
    ['group', 'patients', 'wavelength_nm', 'mean', 'low', 'high']
    >>> spectra.save("by-diagnosis.svg")
    """
    study = as_study(study)
    grouping = Grouping.checked(study, by, of, minus_skin)
    settings = PlotSettings(study.manifest.preparation, form, statistic)
    observe_case = partial(observe, study, grouping=grouping, settings=settings)
    seen, left_out = observe_all(study, grouping.by, observe_case, watch)
    axes = [settings.axis(each.wavelengths) for each in seen]
    shared = shared_bands(axes)
    axis = shared.common
    typical = seen[[np.array_equal(own, axis) for own in axes].index(True)]
    pairs = by_patient(study, seen, grouping.by, settings, shared)
    patients, equal_size_samples = (_row_of(pairs, row) for row in (0, 1))
    recording = typical.case.recording
    lines = _curves(study, patients, grouping, settings, axis)
    if recording.wavelength_range and not (minus_skin or settings.preparation.own_skin):
        library = reference_spectra(study)
        lines += curves.reference_curves(library, typical.wavelengths, recording.scale, settings)
    skin_words = curves.undecided_skin_words(sum(each.undecided_skin for each in seen))
    provenance = provenance_of(seen, settings, skin_words)
    quantity = settings.quantity(recording.scale)
    chart = Chart(
        lines,
        curves.axis_label(recording.wavelength_range is not None),
        f"{quantity} minus skin" if minus_skin else quantity,
        curves.sentences(_caption(study, len(seen), grouping, statistic, lines), provenance),
    )
    narrow = _narrow_cases(study, seen, shared)
    return GroupSpectra(
        axis, patients, equal_size_samples, left_out, settings, chart, provenance, narrow
    )


def _narrow_cases(
    study: Study, seen: Sequence[Observed], shared: SharedBands
) -> dict[str, list[str]]:
    patient_of = roles_of(study.manifest).patient
    narrow = defaultdict(list)
    for each, covered in zip(seen, shared.coverage, strict=True):
        if not covered.all():
            unit = " nm" if each.case.recording.wavelength_range else ""
            span = f"{each.wavelengths[0]:g} to {each.wavelengths[-1]:g}{unit}"
            narrow[patient_of[each.case.id]].append(f"{each.case.name} covers only {span}")
    return dict(narrow)


def provenance_of(seen: Sequence[Observed], settings: PlotSettings, skin_words: str) -> str:
    """What a reader must know of where the spectra came from."""
    cases = [each.case for each in seen]
    return curves.sentences(
        curves.recipe_words(settings.preparation),
        skin_words,
        any(case.synthetic for case in cases) and SYNTHETIC,
        any(case.recording.digest_only for case in cases) and _APPROXIMATE,
    )


def observe_all(
    study: Study,
    by: str,
    observe_case: Callable[[Case], Observed],
    watch: ProgressCallback,
    only: Case | None = None,
) -> tuple[list[Observed], list[str]]:
    """Each usable case's spectra, and sentences on the cases that are left out."""
    if only is not None and only.recording.scale == "photograph":
        raise SkinsegError(f"{only.name} is a photograph, so it has no spectra.")
    cases = [only] if only else spectral_cases(study)
    seen = []
    problems = []
    lacking: dict[str, list[str]] = defaultdict(list)
    for case in cases if only else study.cases:
        if case.recording.scale == "photograph" and not case.excluded:
            lacking["only red, green and blue"].append(case.name)
    kinds = {
        case.id: (case.recording.scale, bool(case.recording.wavelength_range)) for case in cases
    }
    usual = Counter(kinds.values()).most_common(1)[0][0]
    for case in counting(cases, "Reading spectra", watch):
        try:
            if kinds[case.id] != usual:
                raise LeftOutError(
                    f"{case.recording.scale}, where the others have {usual[0]}"
                    if kinds[case.id][0] != usual[0]
                    else "bands that cannot be matched to the others' by wavelength"
                )
            found = observe_case(case)
            names = [name for name, _ in found.spectra]
            if any(names):
                seen.append(found)
            if not all(names):
                where = " for a lesion" if len(names) > 1 else ""
                raise LeftOutError(f"no {by}{where}")
        except LeftOutError as reason:
            lacking[str(reason)].append(case.name)
        except SkinsegError as problem:
            problems.append(problem.problem)
    left_out = [
        f"Left out, with {reason}: {abbreviate_list(names)}." for reason, names in lacking.items()
    ]
    left_out += [f"Left out: {problem}" for problem in summarise_problems(problems)]
    if not seen:
        raise SkinsegError(curves.sentences("No case has such spectra.", *left_out))
    return seen, left_out


def group_key(by: str, name: str) -> str:
    """What all spellings of a group's name share."""
    return plain_diagnosis(name) if by == "diagnosis" else id_key(name)


def by_patient(
    study: Study,
    seen: Sequence[Observed],
    by: str,
    settings: PlotSettings,
    shared: SharedBands,
) -> _Spectra:
    """In each group, each patient's mean of the (row, band) values, on the common bands."""
    patient_of = roles_of(study.manifest).patient
    spellings: dict[str, str] = {}
    found: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for each, covered in zip(seen, shared.coverage, strict=True):
        own_axis = settings.axis(each.wavelengths)
        for name, rows in each.spectra:
            if name:
                group = spellings.setdefault(group_key(by, name), name)
                resampled = [np.interp(shared.common, own_axis, spectrum) for spectrum in rows]
                found[group][patient_of[each.case.id]].append(np.where(covered, resampled, np.nan))
    return {
        group: {
            patient: summarise(np.reshape(own, (len(own), -1)).T, "mean").centre.reshape(
                own[0].shape
            )
            for patient, own in found[group].items()
        }
        for group in sorted(found, key=natural_order)
    }


def _row_of(spectra: _Spectra, row: int) -> _Spectra:
    return {
        group: {patient: rows[row] for patient, rows in patients.items()}
        for group, patients in spectra.items()
    }


def _curves(
    study: Study,
    patients: _Spectra,
    grouping: Grouping,
    settings: PlotSettings,
    axis: np.ndarray,
) -> list[Curve]:
    lines = []
    for (name, spectra), colour in zip(patients.items(), cycle(curves.COLOURS), strict=False):
        if grouping.by == "class":
            colour = class_colour(study.class_named(name) or 0)
        if grouping.by not in ("patient", "case"):
            name = f"{name} ({pluralise(len(spectra), 'patient')})"
        summary = summarise(np.array(list(spectra.values())).T, settings.statistic)
        lines.append(curves.spectrum_curve(name, axis, summary, colour, settings.preparation))
    return lines


def _caption(
    study: Study, cases: int, grouping: Grouping, statistic: Statistic, lines: Sequence[Curve]
) -> str:
    subject = "Spectra" if grouping.by in ("class", "region") else study.classes[grouping.of]
    if grouping.by in ("patient", "case"):
        meaning = f"Each line is a {grouping.by}'s {statistic}."
    elif any(line.low is not None for line in lines):
        meaning = (
            f"Lines are the {statistic} over patients, and the shading is {SPREADS[statistic]}."
        )
    else:
        meaning = f"Lines are the {statistic} over patients."
    if grouping.minus_skin:
        subject += " minus own skin"
    return f"{subject.capitalize()} by {grouping.by}, in {pluralise(cases, 'case')}. {meaning}"

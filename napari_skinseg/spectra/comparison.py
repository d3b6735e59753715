"""Which wavelengths differ between two groups."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.figures import Chart, Curve
from napari_skinseg.formats.tables.files import write_table
from napari_skinseg.formats.tables.spectra_tables import read_spectra
from napari_skinseg.formats.text import abbreviate_list, pluralise
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.scoring.band_tests import Patients, compare_patients, smallest_p
from napari_skinseg.scoring.intervals import p_text
from napari_skinseg.scoring.plot_settings import PlotSettings
from napari_skinseg.scoring.risk import usual_spellings
from napari_skinseg.scoring.summaries import Summary
from napari_skinseg.spectra import curves
from napari_skinseg.spectra.groups import GroupSpectra, group_key

if TYPE_CHECKING:
    from pandas import DataFrame

ALPHA = 0.01

_FEWEST_PATIENTS = 3
_UNKNOWN_PATIENTS = (
    "The table names no patients, so there are no tests and no intervals: spectra from one person"
    " are not independent. Add a 'patient' column."
)


@dataclass(frozen=True, eq=False)
class BandComparison:
    """The result of `compare_bands`.

    `columns` holds one value a band, under the titles of `table`.
    `differing` lists the (first, last) wavelengths of each run of bands whose values differ.
    """

    columns: dict[str, np.ndarray]
    differing: list[tuple[float, float]]
    message: str
    chart: Chart

    def table(self) -> DataFrame:
        import pandas as pd

        return pd.DataFrame(self.columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a PNG, SVG or PDF figure, or the whole table as CSV, by the name's ending."""
        if Path(path).suffix.lower() == ".csv":
            write_table(Path(path), list(self.columns), self.table().to_dict("records"))
        else:
            self.chart.save(Path(path))


def compare_bands(
    spectra: GroupSpectra | str | os.PathLike[str], first: str, second: str, alpha: float = ALPHA
) -> BandComparison:
    """Find the wavelengths at which two groups differ, with patients as the samples.

    Parameters
    ----------
    spectra
        The result of `study_spectra`, or a table of labelled spectra as `classify_spectra` takes.
    first, second
        The names of two of its groups. Effects are positive where the first is higher.
    alpha
        The chance of flagging any band at all when none differs.

    Returns
    -------
    BandComparison
        With `table()`, `save(path)`, the `differing` ranges and a `message`.

    Examples
    --------
    >>> spectra = skinseg.study_spectra(skinseg.Study("study"), by="class")
    >>> found = skinseg.compare_bands(spectra, "lesion", "skin")
    >>> found.table()[["wavelength_nm", "effect", "p", "differs"]].shape
    (16, 4)
    """
    if not 0 < alpha < 1:
        raise SkinsegError("The level of the tests must lie between 0 and 1, such as 0.01.")
    tested = True
    if not isinstance(spectra, GroupSpectra):
        spectra, tested = _table_spectra(Path(spectra))
    names = _two_groups(spectra, first, second)
    groups: list[Patients] = [spectra.patients[name] for name in names]
    equal_size_samples = [spectra.equal_size_samples[name] for name in names]
    axis = spectra.wavelengths
    recipe = spectra.settings.preparation
    columns = {"wavelength_nm": axis} | compare_patients(groups[0], groups[1], equal_size_samples)
    if not tested:
        for name in ("effect_low", "effect_high", "p", "p_spread"):
            columns[name] = np.full(len(axis), np.nan)
    columns |= {"differs": columns["p"] <= alpha, "spread_differs": columns["p_spread"] <= alpha}
    unit = " nm" if "nm" in spectra.chart.x_label else ""
    verdict = _verdict(columns, groups, recipe, unit, alpha) if tested else _UNKNOWN_PATIENTS
    subject = _subject(names, groups, "patient" if tested else "distinct row")
    differing = _ranges(axis, columns["differs"], recipe)
    chart = _chart(spectra, columns, subject, alpha if tested else None)
    message = curves.sentences(subject, verdict, _narrow_cases(spectra, groups))
    return BandComparison(columns, differing, message, chart)


def _two_groups(spectra: GroupSpectra, *wanted: str) -> list[str]:
    names = []
    for name in wanted:
        alike = (
            known
            for by in ("patient", "diagnosis")
            for known in spectra.patients
            if group_key(by, known) == group_key(by, name)
        )
        if (found := next(alike, None)) is None:
            known = abbreviate_list(spectra.patients, 20)
            raise SkinsegError(f"There is no group '{name}'. Choose from: {known}.")
        if (count := len(spectra.patients[found])) < _FEWEST_PATIENTS:
            raise SkinsegError(
                f"'{found}' has {pluralise(count, 'patient')}, and a comparison needs at least"
                f" {_FEWEST_PATIENTS} in each group. Pixels cannot stand in for patients."
            )
        names.append(found)
    if names[0] == names[1]:
        raise SkinsegError("Choose two different groups.")
    return names


def _table_spectra(path: Path) -> tuple[GroupSpectra, bool]:
    """Each patient's mean in each class, and whether the rows have patients. Repeats count once."""
    table = read_spectra(path)
    named = any(table.patients)
    if named and not all(table.patients):
        raise SkinsegError(f"{path} names a patient in some rows only. Fill in the others.")
    axis = band_axis(table, table.values.shape[1])
    order = np.argsort(axis)
    spelling = usual_spellings(table.labels)
    rows: dict[str, dict[str, dict[bytes, np.ndarray]]] = defaultdict(lambda: defaultdict(dict))
    for label, patient, values in zip(table.labels, table.patients, table.values, strict=True):
        rows[spelling[label]][patient or values.tobytes().hex()][values.tobytes()] = values[order]
    patients = {
        label: {who: np.mean(list(own.values()), 0) for who, own in people.items()}
        for label, people in rows.items()
    }
    chart = Chart(x_label=curves.axis_label(table.wavelengths is not None))
    return GroupSpectra(axis[order], patients, patients, [], PlotSettings(), chart), named


def _subject(names: list[str], groups: list[Patients], unit: str) -> str:
    first, second = (
        f"{name} ({pluralise(len(group), unit)})" for name, group in zip(names, groups, strict=True)
    )
    pairs = len(groups[0].keys() & groups[1].keys())
    shared = f", of whom {pairs} {'is' if pairs == 1 else 'are'} in both" if pairs else ""
    return f"Compared {first} with {second}{shared}."


def _verdict(
    columns: dict[str, np.ndarray],
    groups: list[Patients],
    recipe: Preparation,
    unit: str,
    alpha: float,
) -> str:
    axis = columns["wavelength_nm"]
    effects = np.nan_to_num(columns["effect"])
    if smallest_p(*groups) > alpha:
        found = (
            f"That is too few patients for any band to reach p ≤ {alpha:g}, whatever the spectra."
        )
    else:
        found = f"The values differ {_at(_ranges(axis, columns['differs'], recipe), unit)}."
        if not columns["differs"].any() and np.isfinite(columns["p"]).any():
            found += f" The smallest corrected p is {p_text(np.nanmin(columns['p']), alpha)}."
    spread = _ranges(axis, columns["spread_differs"], recipe)
    at = np.abs(effects).argmax()
    lacking = int(np.isnan(columns["p"]).sum())
    return curves.sentences(
        found,
        spread and f"The spread between patients differs {_at(spread, unit)}.",
        effects.any() and f"The largest effect is {effects[at]:.2f}, at {axis[at]:.0f}{unit}.",
        lacking and f"Some patients have no data in {pluralise(lacking, 'band')}, left untested.",
    )


def _narrow_cases(spectra: GroupSpectra, groups: list[Patients]) -> str:
    """A sentence on the cases whose narrow range keeps some bands from being tested."""
    narrow = dict.fromkeys(
        description
        for group in groups
        for patient, spectrum in group.items()
        if np.isnan(spectrum).any()
        for description in spectra.narrow_cases.get(patient, ())
    )
    if not narrow:
        return ""
    them = "it" if len(narrow) == 1 else "them"
    causes = abbreviate_list(narrow)
    return f"The comparison is limited because {causes}. Exclude {them} to test more bands."


def _ranges(axis: np.ndarray, chosen: np.ndarray, recipe: Preparation) -> list[tuple[float, float]]:
    found = curves.stretches(axis, chosen, recipe)
    return [(float(axis[run][0]), float(axis[run][-1])) for run in found]


def _at(ranges: list[tuple[float, float]], unit: str) -> str:
    words = [f"{a:.0f}" if a == b else f"{a:.0f}–{b:.0f}" for a, b in ranges]
    return (
        f"at {'' if unit else 'bands '}{abbreviate_list(words, 8)}{unit}" if words else "at no band"
    )


def _chart(
    spectra: GroupSpectra, columns: dict[str, np.ndarray], subject: str, alpha: float | None
) -> Chart:
    axis = spectra.wavelengths
    recipe = spectra.settings.preparation
    effect = Summary(columns["effect"], columns["effect_low"], columns["effect_high"])
    lines = [
        curves.spectrum_curve("effect", axis, effect, curves.COLOURS[2], recipe),
        Curve("no difference", axis[[0, -1]], np.zeros(2), "#909090", style="dashed"),
    ]
    marked = curves.shaded(axis, columns["differs"], recipe)
    where = "Yellow marks where" if marked else "There is no band at which"
    meaning = alpha and (
        f"Blue is a 95 % interval over patients. {where} Wilcoxon's test gives"
        f" p ≤ {alpha:g}, corrected for {pluralise(len(axis), 'band')}."
    )
    quantity = spectra.chart.y_label and f"The values are {spectra.chart.y_label}."
    caption = curves.sentences(subject, meaning or _UNKNOWN_PATIENTS, quantity, spectra.provenance)
    return Chart(lines, spectra.chart.x_label, "effect (Hedges' g)", caption, marked)

"""The stored answers about the cheapest camera, as plots."""

from dataclasses import replace

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.evaluation.band_results import BandCurve, Reliance
from napari_skinseg.formats.figures import SYNTHETIC, Chart, Curve
from napari_skinseg.spectra.curves import COLOURS, axis_label, sentences
from napari_skinseg.spectra.groups import study_spectra
from napari_skinseg.study.choices import BandChoice
from napari_skinseg.study.folder import Study
from napari_skinseg.workbench.study_plots import StudyPlot


def chosen_bands(study: Study) -> StudyPlot:
    if (choice := BandChoice.latest(study)) is None:
        raise SkinsegError("No bands have been chosen yet. Press Choose bands…")
    spectra = study_spectra(study)
    half = (choice.width or np.median(np.gradient(spectra.wavelengths))) / 2
    chart = replace(
        spectra.chart,
        marked=[(centre - half, centre + half) for centre in choice.wavelengths],
        caption=f"Yellow marks the chosen bands. {spectra.chart.caption}",
    )
    words = choice.message()
    # Of the preparation, only the dropped bands bear on the choice.
    if choice.preparation and choice.preparation.dropped != study.manifest.preparation.dropped:
        return _outdated(chart, words, "Choose bands…")
    return StudyPlot(chart, words)


def dice_against_bands(study: Study) -> StudyPlot:
    if (curve := BandCurve.latest(study)) is None:
        raise SkinsegError("There is no curve yet. Press Dice against bands…")
    table = curve.table()
    few = table[table.bands.notna()]
    baselines = table[table.bands.isna()]
    counts, dice, low, high = few[["bands", "dice", "low", "high"]].to_numpy(float).T
    lines = [Curve("chosen bands", counts, dice, COLOURS[0], low, high, "joined points")]
    ends = np.array([counts[0] - 0.3, counts[-1] + 0.3])
    for (_, row), colour in zip(baselines.iterrows(), COLOURS[1:], strict=False):
        dice, low, high = (np.full(2, row[name], float) for name in ("dice", "low", "high"))
        lines.append(Curve(row["name"], ends, dice, colour, low, high, "dashed"))
    caption = sentences(
        "Cross-validated by patient, with the bands chosen inside each fold. The shading is a"
        " 95 % interval over patients.",
        curve.evaluation.synthetic and SYNTHETIC,
    )
    ticks = counts.astype(int).tolist()
    chart = Chart(lines, "number of bands", "lesion Dice", caption, ticks=ticks)
    if curve.evaluation.rows[0].preparation != study.manifest.preparation:
        return _outdated(chart, curve.verdict(), "Dice against bands…")
    return StudyPlot(chart, curve.verdict())


def model_reliance(study: Study) -> StudyPlot:
    if (reliance := Reliance.latest(study)) is None:
        raise SkinsegError("No model has been examined yet. Press What the model uses…")
    table = reliance.table()
    steps = table[["from_nm", "to_nm"]].to_numpy().ravel()
    drop, low, high = table[["drop", "low", "high"]].to_numpy().repeat(2, axis=0).T
    line = Curve(f"model v{reliance.version}", steps, drop, COLOURS[2], low, high)
    caption = sentences(
        f"How far the lesion Dice of model v{reliance.version} falls on held-out patients when"
        " each range is hidden. The shading is a 95 % interval over patients.",
        reliance.synthetic and SYNTHETIC,
    )
    chart = Chart([line], axis_label(bool(reliance.unit)), "fall in Dice", caption)
    return StudyPlot(chart, reliance.message())


def _outdated(chart: Chart, words: str, button: str) -> StudyPlot:
    warning = "This result is out of date, as the Prepare settings have changed since."
    chart = replace(chart, caption=f"{warning} {chart.caption}")
    return StudyPlot(chart, f"{warning} Press “{button}” again. {words}", is_outdated=True)


BY_JOB = {"bands": chosen_bands, "curve": dice_against_bands, "reliance": model_reliance}

"""The report's figures that read the cubes. A cube that cannot be read is left out of them."""

import random
from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from napari_skinseg.errors import SkinsegError
from napari_skinseg.evaluation.fold_results import CaseResult
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.bands import band_axis
from napari_skinseg.imaging.classes import LESION, class_colour
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.progress import ProgressCallback, counting
from napari_skinseg.imaging.resizing import resize_labels, resize_picture, within
from napari_skinseg.reporting.plot import ReportFigure, panels
from napari_skinseg.reporting.sources import Sources
from napari_skinseg.spectra.curves import sentences, undecided_skin_words
from napari_skinseg.study.annotations import read_version
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.spectrum_samples import case_samples

_MOST_SPECTRA = 150
_PICTURE_PIXELS = 400_000


def examples_plot(sources: Sources) -> ReportFigure | None:
    """The outlines of three cases, over their pictures only if the user has chosen that."""
    row = sources.evaluation.rows[0]
    dice = sources.results.scores(sources.main, row)
    ranked = sorted(dice.keys() - sources.removed, key=lambda key: (-dice[key], sources.names[key]))
    if not ranked:
        return None
    chosen = {"Best": ranked[0], "Median": ranked[len(ranked) // 2], "Worst": ranked[-1]}
    figure, axes = panels(3, 3, 2.7)
    for panel, (rank, key) in zip(axes, chosen.items(), strict=True):
        panel.set_title(f"{rank}: {sources.names[key][0]}, Dice {dice[key]:.3f}", fontsize=9)
        panel.set(xticks=[], yticks=[], aspect="equal", facecolor="#3b4048")
        try:
            _draw_case(panel, sources, key, row.cases[key])
        except SkinsegError:
            panel.text(0.5, 0.5, "This case cannot be read.", ha="center", color="white")
    data = pd.DataFrame(
        {"rank": rank, "case": sources.names[key][0], "dice": dice[key]}
        for rank, key in chosen.items()
    )
    note = "The solid green line is the reference, and the dashed yellow one the prediction."
    if not sources.spec.pictures:
        note += " The pictures are withheld."
    return ReportFigure(
        "examples", f"The best, median and worst case of {row.title}", note, figure, data
    )


def _draw_case(panel: Axes, sources: Sources, key: str, result: CaseResult) -> None:
    study = sources.study
    case = study.case(key)
    if key not in sources.masks:
        raise SkinsegError(f"The mask that scored {case.name} is gone.")
    truth = np.asarray(read_version(sources.masks[key]).labels)
    shape = within(case.size, _PICTURE_PIXELS)
    height, width = case.size
    if sources.spec.pictures:
        picture = digest_of(open_case(study, case), study.digest_folder).colour
        panel.imshow(resize_picture(picture, shape), extent=(0, width, height, 0))
    lesion = resize_labels(truth == LESION, shape)
    if lesion.any() and not lesion.all():
        across = (np.arange(shape[1]) + 0.5) * width / shape[1]
        down = (np.arange(shape[0]) + 0.5) * height / shape[0]
        panel.contour(across, down, lesion, [0.5], colors="#00ff90", linewidths=1.2)
    for contour in result.outline:
        corners = np.multiply(contour, (width, height)).T
        panel.fill(*corners, fill=False, edgecolor="#ffe14d", linewidth=1.2, linestyle="--")
    panel.set(xlim=(0, width), ylim=(height, 0))
    if case.pixel_mm:
        length = float(f"{width * case.pixel_mm / 5:.0e}")
        bar = (panel.transData, length / case.pixel_mm, f"{length:g} mm", "lower right")
        panel.add_artist(AnchoredSizeBar(*bar, pad=0.3, size_vertical=height / 100))


def spectra_plot(sources: Sources, on_progress: ProgressCallback) -> ReportFigure | None:
    """Each class's mean spectrum in each patient, from the real bands."""
    study = sources.study
    present = (key for key in sources.masks if key not in sources.removed)
    keys = [key for key in present if study.case(key).recording.scale != "photograph"]
    keys = random.Random(0).sample(keys, min(len(keys), _MOST_SPECTRA))
    means, read = _patient_spectra(sources, keys, on_progress)
    if not means:
        return None
    recording = study.case(next(iter(read))).recording
    unit = "Wavelength (nm)" if recording.wavelength_range else "Band"
    scale = recording.scale.capitalize()
    values = sorted({value for value, _, _ in means})
    figure, axes = panels(len(values), 3, 2.6)
    opacity = np.clip(8 / len(read), 0.1, 0.8)
    parts = []
    for (value, patient, axis), spectrum in means.items():
        panel = axes[values.index(value)]
        panel.plot(axis, spectrum, color=class_colour(value), alpha=opacity, linewidth=1)
        columns = {
            "class": study.flat_classes[value],
            sources.unit: patient,
            unit: axis,
            scale: spectrum,
        }
        parts.append(pd.DataFrame(columns))
    for panel, value in zip(axes, values, strict=True):
        panel.sharey(axes[0])
        panel.set(title=study.flat_classes[value], xlabel=unit, ylabel=scale)
    axes[0].autoscale()
    note = (
        f"One line a {sources.unit}, from {pluralise(len(read), 'case')}: the mean of up to 1,000"
        " valid pixels of each case, as recorded."
    )
    note = sentences(note, undecided_skin_words(sum(read.values())))
    if len(read) < len(keys):
        note += f" The cubes of {pluralise(len(keys) - len(read), 'other case')} could not be read."
    return ReportFigure("spectra", "The spectra of each class", note, figure, pd.concat(parts))


def _patient_spectra(
    sources: Sources, keys: list[str], on_progress: ProgressCallback
) -> tuple[dict[tuple[int, str, tuple[float, ...]], np.ndarray], dict[str, bool]]:
    """The mean spectrum by class, patient and wavelengths, and the cases that could be read.

    Each of those comes with whether its skin is only that near the lesion.
    """
    study = sources.study
    spectra = defaultdict(list)
    read = {}
    for key in counting(keys, "Reading spectra", on_progress):
        try:
            samples = case_samples(study, study.case(key), sources.masks[key])
        except SkinsegError:
            continue
        read[key] = samples.lesion_only
        axis = tuple(band_axis(samples, samples.values.shape[1]).tolist())
        patient = sources.names[key][1] or key
        for value in study.flat_classes:
            if len(pixels := samples.of_class(value)):
                spectra[value, patient, axis].append(_mean(pixels))
    return {line: _mean(spectra[line]) for line in sorted(spectra)}, read


def _mean(spectra: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """Over the spectra that have data in each band."""
    return np.ma.masked_invalid(spectra).mean(0).filled(np.nan)

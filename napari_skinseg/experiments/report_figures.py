"""The report's plots and pictures, each as a PNG data URI."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_skinseg.experiments.results import CaseResult, Evaluation, MethodResult
from napari_skinseg.imaging.classes import LESION, class_colour
from napari_skinseg.imaging.resizing import resize_labels, resize_picture, within
from napari_skinseg.scoring import metrics


def curves_figure(evaluation: Evaluation) -> str:
    """ROC and precision-recall of the lesion's pixels, with every case weighing the same."""
    figure, (roc, precision_recall) = _figure(2, 3.6)
    for row in evaluation.full_rows:
        counts = np.array([case.counts for case in row.cases.values()], float)
        pooled = (counts / np.maximum(counts.sum((1, 2), keepdims=True), 1)).sum(0) * 1e6
        false_positive_rate, true_positive_rate, precision = metrics.curves(pooled)
        roc.plot(
            false_positive_rate,
            true_positive_rate,
            label=f"{row.title}, AUC {metrics.auc(pooled):.3f}",
        )
        precision_recall.plot(
            true_positive_rate[true_positive_rate > 0], precision[true_positive_rate > 0]
        )
    roc.set(xlabel="1 − specificity", ylabel="Sensitivity", title="ROC")
    precision_recall.set(
        xlabel="Sensitivity",
        ylabel="Precision",
        title="Precision and recall",
        xlim=(-0.05, 1.05),
        ylim=(-0.05, 1.05),
    )
    roc.legend(fontsize="small", frameon=False)
    return _data_uri(figure)


def confusion_figure(evaluation: Evaluation) -> str:
    figure, panels = _figure(len(evaluation.methods), 3.2)
    for panel, row in zip(panels, evaluation.methods, strict=False):
        counts = np.sum([case.confusion for case in row.cases.values()], 0)
        used = np.flatnonzero(counts.sum(0) + counts.sum(1))
        share = counts[np.ix_(used, used)] / np.maximum(counts.sum(1)[used, None], 1)
        panel.imshow(share, cmap="Blues", vmin=0, vmax=1)
        for (true, predicted), value in np.ndenumerate(share):
            panel.text(
                predicted,
                true,
                f"{value:.3f}",
                ha="center",
                va="center",
                color="white" if value > 0.5 else "black",
            )
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_ticks(
                range(len(used)), [evaluation.classes[index] for index in used], parse_math=False
            )
        panel.set(xlabel="Predicted", ylabel="True", title=row.title)
    return _data_uri(figure)


def learning_figure(evaluation: Evaluation, rows: Sequence[MethodResult]) -> str:
    figure, (panel,) = _figure(1, 3.2)
    patients = [np.mean([fold.training_patients for fold in row.folds]) for row in rows]
    value, low, high = np.array([evaluation.estimate(row) for row in rows]).T
    panel.plot(patients, value, "o-")
    panel.fill_between(patients, low, high, alpha=0.2)
    panel.set(xlabel="Patients trained on", ylabel="Lesion Dice")
    return _data_uri(figure)


def spectra_figure(
    spectra: Mapping[int, list[tuple[np.ndarray, np.ndarray]]],
    classes: Mapping[int, str],
    titles: tuple[str, str],
) -> str:
    """Plot each class's spectra, given by label value as one (axis, spectrum) a patient."""
    figure, panels = _figure(len(spectra), 3)
    highest = max(spectrum.max() for lines in spectra.values() for _, spectrum in lines)
    for panel, (value, lines) in zip(panels, spectra.items(), strict=False):
        for axis, spectrum in lines:
            panel.plot(
                axis,
                spectrum,
                color=class_colour(value),
                alpha=max(0.1, min(0.8, 8 / len(lines))),
                linewidth=1,
            )
        panel.set_title(classes[value], parse_math=False)
        panel.set(xlabel=titles[0], ylabel=titles[1], ylim=(0, 1.05 * highest + 1e-9))
    return _data_uri(figure)


def case_picture(picture: np.ndarray, truth: np.ndarray, result: CaseResult) -> str:
    shape = within(picture.shape, 150_000)
    figure = Figure((3.6, 3.6 * shape[0] / shape[1]))
    panel = figure.add_axes((0, 0, 1, 1))
    panel.imshow(resize_picture(picture, shape), extent=(0, 1, 1, 0), aspect="auto")
    lesion = resize_labels(truth == LESION, shape)
    if lesion.any() and not lesion.all():
        panel.contour(
            np.linspace(0, 1, shape[1]),
            np.linspace(0, 1, shape[0]),
            lesion,
            [0.5],
            colors="#00ff90",
            linewidths=1.2,
        )
    for contour in result.outline:
        panel.fill(
            *np.transpose(contour), fill=False, edgecolor="#ffe14d", linewidth=1.2, linestyle="--"
        )
    panel.set(xlim=(0, 1), ylim=(1, 0))
    panel.set_axis_off()
    return _data_uri(figure)


def _figure(panels: int, height: float) -> tuple[Figure, list[Axes]]:
    across = min(panels, 3)
    down = -(-panels // across)
    figure = Figure((4.2 * across, height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(panels)]


def _data_uri(figure: Figure) -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=110, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode()

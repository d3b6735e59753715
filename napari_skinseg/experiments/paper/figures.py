"""The report's plots of scores."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from napari_skinseg.experiments.band_results import BandCurve, Reliance
from napari_skinseg.experiments.fold_results import CaseResult
from napari_skinseg.experiments.paper.cohort import Count, Flow
from napari_skinseg.experiments.paper.plot import Plot, panels
from napari_skinseg.experiments.paper.sources import Sources
from napari_skinseg.experiments.results import Evaluation
from napari_skinseg.formats.text import counted
from napari_skinseg.scoring import metrics

_STEPS = np.unique([*np.geomspace(1e-4, 0.01, 13), *np.linspace(0, 1, 101)])
_SHADING = "95 % intervals over patients"


def flow_plot(flow: Flow) -> Plot:
    def words(count: Count) -> str:
        return f"{count.what}\n{counted(count.cases, 'case')}, {counted(count.patients, 'patient')}"

    reasons = [
        f"{textwrap.shorten(e.what, 60, placeholder='…')} (n = {e.cases})" for e in flow.left_out
    ]
    figure, (panel,) = panels(1, 7, 2 + 0.17 * len(reasons))
    box = {"boxstyle": "square,pad=0.5", "facecolor": "white", "edgecolor": "black"}
    top = panel.annotate(words(flow.added), (0.25, 0.98), ha="center", va="top", bbox=box)
    for at, count in enumerate(flow.scored):
        place = (0.25 + 0.4 * at, 0.02)
        arrow = {"arrowstyle": "<-", "connectionstyle": "arc3", "relpos": (0.5, 1)}
        panel.annotate(
            words(count),
            xy=(0.5, -0.25) if at == 0 else (0.25, 0.3),
            xycoords=top if at == 0 else "data",
            xytext=place,
            textcoords="data",
            arrowprops=arrow,
            ha="center",
            va="bottom",
            bbox=box,
        )
    if reasons:
        arrow = {"arrowstyle": "<-", "relpos": (0, 0.5)}
        text = "\n".join(["Not scored", *reasons])
        panel.annotate(text, (0.25, 0.56), (0.45, 0.56), arrowprops=arrow, va="center", bbox=box)
    panel.set_axis_off()
    data = pd.DataFrame([flow.added, *flow.left_out, *flow.scored])
    return Plot("flow", "The flow of cases", "", figure, data)


def spread_plot(sources: Sources) -> Plot:
    evaluation = sources.evaluation
    cases = evaluation.having()
    rows = evaluation.full_rows
    figure, (panel,) = panels(1, 7, 0.8 + 0.45 * len(rows))
    scores = [evaluation.values(row, cases) for row in rows]
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(cases))
    for at, values in enumerate(scores):
        low, middle, high = np.percentile(values, [25, 50, 75])
        panel.barh(at, high - low, 0.6, low, color=f"C{at}", alpha=0.15)
        panel.plot(values, at + jitter, ".", color=f"C{at}", alpha=0.7)
        panel.vlines(middle, at - 0.3, at + 0.3, "black")
    panel.set_yticks(range(len(rows)), [row.title for row in rows])
    panel.set(xlabel="Lesion Dice", xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.5))
    data = pd.DataFrame(
        {"method": row.title, "case": sources.names[case][0], "dice": dice}
        for row, values in zip(rows, scores, strict=True)
        for case, dice in zip(cases, values, strict=True)
    )
    note = "One dot a case. The line is the median, and the shading the interquartile range."
    return Plot("dice", "Lesion Dice of each case", note, figure, data)


def curves_plot(evaluation: Evaluation) -> Plot:
    figure, (roc, precision_recall) = panels(2)
    parts = []
    for row in evaluation.full_rows:
        results = [each for each in row.cases.values() if np.any(each.counts, 1).all()]
        curves = list(map(_curves, results)) or [(_STEPS * np.nan,) * 2]
        sensitivity, precision = np.mean(curves, 0)
        area = evaluation.estimate(row, metric="auc").value
        roc.plot([0, *_STEPS], [0, *sensitivity], label=f"{row.title}, AUC {area:.3f}")
        precision_recall.plot(_STEPS, precision)
        parts += [
            pd.DataFrame({"method": row.title, "curve": name, "x": _STEPS, "y": values})
            for name, values in (("ROC", sensitivity), ("precision-recall", precision))
        ]
    roc.set(xlabel="1 − specificity", ylabel="Sensitivity")
    precision_recall.set(xlabel="Sensitivity", ylabel="Precision", ylim=(-0.05, 1.05))
    roc.legend(fontsize="small", loc="lower right")
    note = "Each case’s own curve is computed, and the curves are averaged."
    title = "ROC and precision-recall curves of the lesion’s pixels"
    return Plot("curves", title, note, figure, pd.concat(parts))


def _curves(result: CaseResult) -> tuple[np.ndarray, np.ndarray]:
    """Sensitivity at each of the steps of 1 − specificity, and precision at each of sensitivity."""
    false, true, precision = metrics.curves(np.array(result.counts))
    reached = np.searchsorted(true, _STEPS.clip(1e-9, 1))
    return np.interp(_STEPS, false, true), precision[reached]


def confusion_plot(evaluation: Evaluation) -> Plot:
    figure, axes = panels(len(evaluation.methods))
    parts = []
    names = evaluation.classes
    true = [name for name in names if evaluation.having(name)]
    for panel, row in zip(axes, evaluation.methods, strict=True):
        results = row.cases
        shares = pd.DataFrame(0.0, true, names)
        for name in true:
            counts = np.array([results[case].confusion for case in evaluation.having(name)])
            counts = counts[:, names.index(name)]
            shares.loc[name] = (counts / counts.sum(1, keepdims=True)).mean(0)
        _draw_shares(panel, shares.loc[:, shares.any() | shares.columns.isin(true)])
        panel.set(xlabel="Predicted", ylabel="True", title=row.title)
        long = shares.rename_axis(index="true", columns="predicted").stack()
        parts.append(long.reset_index(name="share").assign(method=row.title))
    note = (
        "The share of each true class’s pixels, as a mean over the cases that have the class. So"
        " the diagonal holds each class’s sensitivity."
    )
    return Plot("confusion", "Confusion between classes", note, figure, pd.concat(parts))


def _draw_shares(panel: Axes, shares: pd.DataFrame) -> None:
    panel.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (true, predicted), share in np.ndenumerate(shares):
        colour = "white" if share > 0.5 else "black"
        panel.text(predicted + 0.5, true + 0.5, f"{share:.3f}", ha="center", va="center", c=colour)
    panel.set_xticks(np.arange(shares.shape[1]) + 0.5, shares.columns, rotation=30, ha="right")
    panel.set_yticks(np.arange(shares.shape[0]) + 0.5, shares.index)
    panel.invert_yaxis()


def learning_plot(evaluation: Evaluation) -> Plot:
    rows = [*(row for row in evaluation.rows if row.share < 1), evaluation.rows[0]]
    data = pd.DataFrame([evaluation.estimate(row) for row in rows])
    data = data.rename(columns={"value": "dice"})
    data.insert(0, "patients", [np.mean([f.training_patients for f in row.folds]) for row in rows])
    figure, (panel,) = panels(1, 4.5)
    panel.plot("patients", "dice", "o-", data=data)
    panel.fill_between("patients", "low", "high", data=data, alpha=0.2, linewidth=0)
    panel.set(xlabel="Patients trained on", ylabel="Lesion Dice")
    return Plot("learning", "Learning curve", f"The shading shows {_SHADING}.", figure, data)


def band_plot(curve: BandCurve) -> Plot:
    data = curve.table()[["name", "bands", "dice", "low", "high"]]
    data = data.astype(dict.fromkeys(["dice", "low", "high"], float))
    few = data.dropna(subset="bands")
    figure, (panel,) = panels(1, 5.5)
    reach = [few["dice"] - few["low"], few["high"] - few["dice"]]
    panel.errorbar(few["bands"], few["dice"], np.abs(reach), fmt="o-", capsize=3, label="Chosen")
    for at, line in enumerate(data[data["bands"].isna()].itertuples(), 1):
        panel.axhline(line.dice, color=f"C{at}", linestyle=["--", ":"][at - 1], label=line.name)
        panel.axhspan(line.low, line.high, color=f"C{at}", alpha=0.12, linewidth=0)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panel.set(xlabel="Number of bands", ylabel="Lesion Dice", ylim=(0, 1))
    figure.legend(loc="outside right upper")
    note = f"The bars and the shading show {_SHADING}."
    return Plot("bands", "Dice against the number of bands", note, figure, data)


def reliance_plot(reliance: Reliance) -> Plot:
    data = reliance.table()
    figure, (panel,) = panels(1, 5.5)
    middles = (data["from_nm"] + data["to_nm"]) / 2
    reach = (data["to_nm"] - data["from_nm"]) / 2
    spread = np.abs([data["drop"] - data["low"], data["high"] - data["drop"]])
    panel.errorbar(middles, data["drop"], spread, reach, "o")
    panel.axhline(0, color="black", linewidth=0.8)
    panel.set(xlabel="Wavelength (nm)" if reliance.unit else "Band", ylabel="Fall in lesion Dice")
    note = (
        f"The study’s model v{reliance.version} ({reliance.method}), trained apart from the folds,"
        f" on {counted(len(reliance.patients), 'case')} that it did not train on. Horizontal"
        f" bars span the hidden range, and vertical bars show {_SHADING}."
    )
    return Plot("reliance", "Reliance on each range of wavelengths", note, figure, data)

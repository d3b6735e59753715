"""The report's plots of scores."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from napari_skinseg.evaluation.band_results import BandCurve, Reliance
from napari_skinseg.evaluation.results import Evaluation
from napari_skinseg.formats.text import pluralise
from napari_skinseg.reporting.cohort import Count, Flow
from napari_skinseg.reporting.plot import ReportFigure, panels
from napari_skinseg.reporting.sources import Sources
from napari_skinseg.scoring.intervals import mean_over_patients

_SHADING = "95 % intervals"


def flow_plot(flow: Flow, unit: str) -> ReportFigure:
    def words(count: Count) -> str:
        return f"{count.what}\n{pluralise(count.cases, 'case')}, {pluralise(count.patients, unit)}"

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
    data = pd.DataFrame(
        [flow.added, *flow.left_out, *flow.scored], columns=["what", "cases", f"{unit}s"]
    )
    return ReportFigure("flow", "The flow of cases", "", figure, data)


def spread_plot(sources: Sources) -> ReportFigure:
    evaluation = sources.evaluation
    cases = sources.in_order(set(evaluation.cases_with_class()))
    rows = evaluation.compared_rows
    figure, (panel,) = panels(1, 7, 0.8 + 0.45 * len(rows))
    by_case = [sources.results.scores(sources.main, row) for row in rows]
    scores = [[each[key] for key in cases] for each in by_case]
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
    return ReportFigure("dice", "Lesion Dice of each case", note, figure, data)


def confusion_plot(evaluation: Evaluation) -> ReportFigure:
    figure, axes = panels(len(evaluation.methods))
    parts = []
    names = evaluation.classes
    true = [name for name in names if evaluation.cases_with_class(name)]
    for panel, row in zip(axes, evaluation.methods, strict=True):
        results = row.cases
        shares = pd.DataFrame(0.0, true, names)
        for name in true:
            cases = evaluation.cases_with_class(name)
            counts = np.array([results[case].confusion[names.index(name)] for case in cases])
            by_class = (counts / counts.sum(1, keepdims=True)).T
            patients = evaluation.patients_of(cases)
            shares.loc[name] = [mean_over_patients(each, patients) for each in by_class.tolist()]
        _draw_shares(panel, shares.loc[:, shares.any() | shares.columns.isin(true)])
        panel.set(xlabel="Predicted", ylabel="True", title=row.title)
        long = shares.rename_axis(index="true", columns="predicted").stack()
        parts.append(long.reset_index(name="share").assign(method=row.title))
    note = (
        f"The share of each true class’s pixels, as a mean over the {evaluation.unit}s. So"
        " the diagonal holds each class’s sensitivity."
    )
    return ReportFigure("confusion", "Confusion between classes", note, figure, pd.concat(parts))


def _draw_shares(panel: Axes, shares: pd.DataFrame) -> None:
    panel.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (true, predicted), share in np.ndenumerate(shares):
        colour = "white" if share > 0.5 else "black"
        panel.text(predicted + 0.5, true + 0.5, f"{share:.3f}", ha="center", va="center", c=colour)
    panel.set_xticks(np.arange(shares.shape[1]) + 0.5, shares.columns, rotation=30, ha="right")
    panel.set_yticks(np.arange(shares.shape[0]) + 0.5, shares.index)
    panel.invert_yaxis()


def learning_plot(evaluation: Evaluation) -> ReportFigure:
    rows = [*(row for row in evaluation.rows if row.share < 1), evaluation.rows[0]]
    data = pd.DataFrame([evaluation.estimate(row) for row in rows])
    data = data.rename(columns={"value": "dice"})
    units = f"{evaluation.unit}s"
    data.insert(0, units, [np.mean([f.training_patients for f in row.folds]) for row in rows])
    figure, (panel,) = panels(1, 4.5)
    panel.plot(units, "dice", "o-", data=data)
    panel.fill_between(units, "low", "high", data=data, alpha=0.2, linewidth=0)
    panel.set(xlabel=f"{units.capitalize()} trained on", ylabel="Lesion Dice")
    return ReportFigure(
        "learning", "Learning curve", f"The shading shows {_SHADING}.", figure, data
    )


def band_plot(curve: BandCurve) -> ReportFigure:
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
    return ReportFigure("bands", "Dice against the number of bands", note, figure, data)


def reliance_plot(reliance: Reliance) -> ReportFigure:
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
        f" on {pluralise(len(reliance.patients), 'case')} that it did not train on. Horizontal"
        f" bars span the hidden range, and vertical bars show {_SHADING}."
    )
    return ReportFigure("reliance", "Reliance on each range of wavelengths", note, figure, data)

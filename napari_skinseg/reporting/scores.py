"""The report's tables of segmentation scores."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from napari_skinseg.evaluation.band_results import BandCurve
from napari_skinseg.evaluation.comparisons import MARGIN, against_colour, compare
from napari_skinseg.evaluation.fold_results import MethodResult
from napari_skinseg.evaluation.results import Evaluation
from napari_skinseg.formats.text import pluralise
from napari_skinseg.reporting.sources import ASSISTED, PREDICTED, Sources, cases_by_value
from napari_skinseg.reporting.table import Cell, Number, PValue, Table, slug
from napari_skinseg.scoring.intervals import share_interval
from napari_skinseg.study.choices import listed

METRICS = {
    "dice": "Dice",
    "jaccard": "Jaccard",
    "thresholded_jaccard": "Jaccard ≥ 0.65",
    "boundary_f1": "Boundary F1",
    "hausdorff95": "Hausdorff 95 % (px)",
    "hausdorff95_mm": "Hausdorff 95 % (mm)",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "kappa": "Kappa",
}
_DECIMALS = {"hausdorff95": 1, "hausdorff95_mm": 2}


def decimals(metric: str) -> int:
    return _DECIMALS.get(metric, 3)


def main_metrics(sources: Sources) -> list[str]:
    distance = "hausdorff95_mm" if sources.sizes_in_mm else "hausdorff95"
    return ["dice", "jaccard", "boundary_f1", distance]


def methods_table(sources: Sources) -> Table:
    metrics = main_metrics(sources)
    results = sources.results
    rows: list[list[Cell]] = []
    for name, part in sources.parts.items():
        cases = part.cases_with_class()
        for row in part.compared_rows:
            title = row.title if name == sources.main else f"{row.title}, test set"
            if row.tuned:
                title += " †"
            scores = [Number(results.estimate(name, row, each), decimals(each)) for each in metrics]
            missed = list(results.scores(name, row).values()).count(0)
            rows.append([title, len(cases), part.patients(cases), *scores, missed])
    note = (
        f"Means over the {sources.unit}s, from the cases that have a lesion. A lesion is missed if"
        " the prediction does not touch it. Where nothing was predicted, the distance is the"
        " picture’s diagonal."
    )
    if any(part.baseline for part in sources.parts.values()):
        note += " The starter is the built-in model, with no training on this study."
    if any(row.tuned for part in sources.parts.values() for row in part.full_rows):
        note += f" † Settings were chosen on {sources.unit}s of this row, so it is optimistic."
    columns = ["Method", "Cases", sources.units, *(METRICS[each] for each in metrics), "Missed"]
    return Table("methods", "Lesion segmentation", columns, rows, note)


def false_lesions_table(sources: Sources) -> Table:
    rows: list[list[Cell]] = []
    for name, part in sources.parts.items():
        for row in part.compared_rows:
            counts = sources.results.scores(name, row, "false_lesions")
            # An earlier release knew of false lesions only where there is no true one.
            false = {key for key, count in counts.items() if count} | {*part.false_lesions(row)}
            kinds = {
                "With a lesion": part.cases_with_class() if counts else [],
                "Lesion-free": part.lesion_free,
            }
            for kind, cases in kinds.items():
                if cases:
                    hits = [key in false for key in cases]
                    share = Number(share_interval(hits, part.patients_of(cases)), 2)
                    total = int(sum(counts[key] for key in cases)) if counts else ""
                    rows.append([row.title, name, kind, len(cases), sum(hits), share, total])
    columns = ["Method", "Set", "Reference", "Cases", "With a false lesion", "Share"]
    note = (
        "A false lesion is a predicted region of any size that touches no true lesion. Lesion-free"
        " cases are in no other lesion score."
    )
    return Table("false-lesions", "False lesions", [*columns, "False lesions"], rows, note)


def comparisons_table(evaluation: Evaluation) -> Table:
    first, *others = (row for row in evaluation.compared_rows if not row.colour_only)
    found = [against_colour(evaluation), *compare(evaluation, [(first, row) for row in others])]
    rows: list[list[Cell]] = [
        [
            f"{each.row.title} against {each.other.title}",
            each.gain,
            len(evaluation.cases_with_class()),
            PValue(each.p),
            each.qualified_verdict,
        ]
        for each in found
        if each
    ]
    note = (
        f"On the same cases. A difference counts if it is at least {MARGIN}, P is under 0.05, and"
        " the better method clearly beats calling all skin lesion. It is only probable while its"
        " interval, which also allows for failures that were not seen, includes zero."
    )
    columns = ["Comparison", "Difference in lesion Dice", "Cases", "P", "Verdict"]
    return Table("comparisons", "Paired comparisons", columns, rows, note)


def band_table(curve: BandCurve) -> Table:
    evaluation = curve.evaluation
    against = {each.row.title: each for each in curve.against_rgb()}
    rows: list[list[Cell]] = []
    for row in curve.rows():
        each = against.get(row.title)
        gain: list[Cell] = (
            [each.gain, PValue(each.p), each.qualified_verdict] if each else ["", "", ""]
        )
        chosen = "; ".join(listed([round(nm) for nm in fold.bands]) for fold in row.folds)
        rows.append(
            [curve.name_of(row), evaluation.estimate(row), *gain, chosen if row.band_count else ""]
        )
    columns = ["Input", "Lesion Dice", "Difference from RGB", "P", "Verdict", "Bands in each fold"]
    note = (
        f"{evaluation.rows[0].method} on {pluralise(len(evaluation.cases_with_class()), 'case')}."
        " Each fold chose its bands from its own training cases. P is corrected for the numbers of"
        " bands that were tried, and the intervals are not. These models were trained separately,"
        " so RGB and all bands can differ from the same method in other tables."
    )
    return Table("bands", "Dice against the number of bands", columns, rows, note)


def classes_table(sources: Sources) -> Table:
    evaluation = sources.evaluation
    names = list(
        filter(evaluation.cases_with_class, [*evaluation.classes[::-1], *evaluation.parts])
    )
    rows: list[list[Cell]] = []
    for row in evaluation.methods:
        rows.append(
            [row.title, "Cases", *(len(evaluation.cases_with_class(name)) for name in names)]
        )
        for metric, title in METRICS.items():
            if metric != "hausdorff95_mm" or any(f.pixel_mm for f in evaluation.facts.values()):
                cells = (_with_count(sources, row, name, metric) for name in names)
                rows.append([row.title, title, *cells])
    note = (
        "A class is scored only in the cases whose reference mask has it. Where a metric is not"
        " defined for all of those, n says for how many it is."
    )
    return Table("classes", "Every metric, by class", ["Method", "Metric", *names], rows, note)


def _with_count(sources: Sources, row: MethodResult, name: str, metric: str) -> Number:
    defined = len(sources.results.scores(sources.main, row, metric, name))
    fewer = defined if 0 < defined < len(sources.evaluation.cases_with_class(name)) else None
    return Number(
        sources.results.estimate(sources.main, row, metric, name), decimals(metric), fewer
    )


def costs_table(evaluation: Evaluation) -> Table:
    fields = {"parameters": 0, "steps": 0, "training_seconds": 1, "prediction_seconds": 2}
    rows: list[list[Cell]] = [
        [
            row.title,
            *(
                Number(float(np.mean([getattr(fold, field) for fold in row.folds])), places)
                for field, places in fields.items()
            ),
        ]
        for row in evaluation.methods
    ]
    columns = ["Method", "Parameters", "Steps", "Training (s)", "Prediction (s a case)"]
    note = "Means over the folds." if evaluation.cross_validated else ""
    return Table("costs", "Size and time", columns, rows, note)


def breakdown_tables(sources: Sources) -> Iterator[Table]:
    """Lesion Dice by how the mask was made, by diagnosis and by each chosen column."""
    cases = sources.evaluation.cases_with_class()
    by_origin = cases_by_value({key: each.how for key, each in sources.origins.items()}, cases)
    if len(by_origin) > 1:
        note = ""
        if by_origin.keys() & {PREDICTED, ASSISTED}:
            note = (
                "A mask that began as a prediction or as the assistant’s outline flatters models."
            )
        yield _breakdown(sources, "by-truth", "how the mask was made", by_origin, note)
    number = 0
    for name in sources.columns:
        groups = sources.grouped(name, cases)
        if len(groups) > 1 or sources.is_chosen(name):
            number += 1
            yield _breakdown(sources, f"by-{number}-{slug(name)}", name, groups)


def _breakdown(
    sources: Sources, name: str, column: str, groups: dict[str, list[str]], note: str = ""
) -> Table:
    scored = sources.evaluation.compared_rows
    rows: list[list[Cell]] = [
        [
            value,
            len(cases),
            sources.evaluation.patients(cases),
            *(sources.results.estimate(sources.main, row, cases=cases) for row in scored),
        ]
        for value, cases in groups.items()
    ]
    columns = ["Cases", sources.units, *(row.title for row in scored)]
    columns.insert(0, f"{column} (your column)" if column in columns else column)
    return Table(name, f"Lesion Dice by {column}", columns, rows, note)


def lesions_table(sources: Sources) -> Table:
    """Each lesion's score. It is empty unless some case shows several."""
    evaluation = sources.evaluation
    several = any(result.lesions for result in evaluation.rows[0].cases.values())
    rows: list[list[Cell]] = [
        [
            *sources.names[each.case],
            each.number,
            sources.diagnosis(each.diagnosis),
            row.title,
            each.dice,
            sources.diagnosis(each.lesion_type),
        ]
        for row in (evaluation.full_rows if several else ())
        for each in evaluation.lesions(row)
    ]
    columns = ["Case", sources.unit.capitalize(), "Lesion", "Diagnosis", "Method", "Dice", "Type"]
    return Table("lesions", "Each lesion", columns, rows)


def cases_table(sources: Sources) -> Table:
    """Each case's lesion scores, which are empty if it has no lesion."""
    titles = METRICS | {"auc": "AUC"}
    rows: list[list[Cell]] = []
    runs = [(name, part, row) for name, part in sources.parts.items() for row in part.all_rows]
    for name, part, row in runs:
        scores = {metric: sources.results.scores(name, row, metric) for metric in titles}
        folds = {case: at for at, fold in enumerate(part.folds, 1) for case in fold}
        results = row.cases
        rows += [
            [
                *sources.names[case],
                folds[case] if name == sources.main else "test",
                row.title,
                *(Number(scores[each].get(case, np.nan), decimals(each)) for each in titles),
                sources.diagnosis(results[case].lesion_type),
            ]
            for case in sources.in_order(part.facts)
        ]
    columns = ["Case", sources.unit.capitalize(), "Fold", "Method", *titles.values(), "Type"]
    return Table("cases", "Each case", columns, rows)


def long_table(sources: Sources) -> pd.DataFrame:
    """The table of results, with the names that the report gives to cases and patients."""
    frame = sources.results.frame
    order = {key: at for at, key in enumerate(sources.names)}
    frame = frame.sort_values("case", key=lambda ids: ids.map(order), kind="stable")
    frame.insert(4, sources.unit, [sources.names[key][1] for key in frame["case"]])
    return frame.assign(case=[sources.names[key][0] for key in frame["case"]])

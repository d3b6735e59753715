"""The report's tables of segmentation scores."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.experiments.band_results import BandCurve, listed
from napari_skinseg.experiments.comparisons import MARGIN, against_colour, compare
from napari_skinseg.experiments.fold_results import MethodResult
from napari_skinseg.experiments.paper.sources import ASSISTED, PREDICTED, Sources, cases_by_value
from napari_skinseg.experiments.paper.table import Cell, Number, PValue, Table, slug
from napari_skinseg.experiments.results import Evaluation
from napari_skinseg.formats.text import counted
from napari_skinseg.scoring.intervals import share_interval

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
    "auc": "AUC",
}
_DECIMALS = {"hausdorff95": 1, "hausdorff95_mm": 2}


def decimals(metric: str) -> int:
    return _DECIMALS.get(metric, 3)


def main_metrics(sources: Sources) -> list[str]:
    distance = "hausdorff95_mm" if sources.sizes_in_mm else "hausdorff95"
    return ["dice", "jaccard", "boundary_f1", distance]


def methods_table(sources: Sources) -> Table:
    evaluation = sources.evaluation
    metrics = main_metrics(sources)
    rows: list[list[Cell]] = []
    for part in sources.parts.values():
        cases = part.having()
        for row in part.full_rows:
            title = f"{row.title} †" if row.tuned else row.title
            if part is not evaluation:
                title += ", test set"
            scores = [
                Number(part.estimate(row, "lesion", each), decimals(each)) for each in metrics
            ]
            missed = part.values(row, cases).count(0)
            rows.append([title, len(cases), part.patients(cases), *scores, missed])
    note = (
        "Means over the cases that have a lesion. A lesion is missed if the prediction does not"
        " touch it. Where nothing was predicted, the distance is the picture’s diagonal."
    )
    if any(row.tuned for row in evaluation.full_rows):
        note += " † Settings were chosen on these same patients, so the scores are optimistic."
    columns = ["Method", "Cases", "Patients", *(METRICS[each] for each in metrics), "Missed"]
    return Table("methods", "Lesion segmentation", columns, rows, note)


def false_lesions_table(sources: Sources) -> Table:
    rows: list[list[Cell]] = []
    for name, part in sources.parts.items():
        free = part.lesion_free
        if not free:
            continue
        for row in part.full_rows:
            shares = part.predicted_lesion(row, free)
            found = shares[shares > 0]
            rate = share_interval((shares > 0).tolist(), part.patients_of(free))
            area = Number(100 * float(np.median(found)) if len(found) else np.nan, 1)
            rows.append([row.title, name, len(free), len(found), Number(rate, 2), area])
    columns = ["Method", "Set", "Cases", "With a false lesion", "Share", "Median area (%)"]
    note = (
        "One pixel that is called lesion is enough. The area is of the picture, in the cases that"
        " have a false lesion. These cases are in no other lesion score."
    )
    return Table("false-lesions", "False lesions in lesion-free cases", columns, rows, note)


def comparisons_table(evaluation: Evaluation) -> Table:
    first, *others = evaluation.methods
    found = [against_colour(evaluation), *compare(evaluation, [(first, row) for row in others])]
    rows: list[list[Cell]] = [
        [
            f"{each.row.title} against {each.other.title}",
            each.gain,
            len(evaluation.having()),
            PValue(each.p),
            each.verdict,
        ]
        for each in found
        if each
    ]
    note = (
        f"On the same cases. A difference is clear if it is at least {MARGIN}, its interval"
        " excludes zero, P is under 0.05, and the better method clearly beats calling all skin"
        " lesion."
    )
    columns = ["Comparison", "Difference in lesion Dice", "Cases", "P", "Verdict"]
    return Table("comparisons", "Paired comparisons", columns, rows, note)


def band_table(curve: BandCurve) -> Table:
    evaluation = curve.evaluation
    against = {each.row.title: each for each in curve.against_rgb()}
    rows: list[list[Cell]] = []
    for row in curve.rows():
        each = against.get(row.title)
        gain: list[Cell] = [each.gain, PValue(each.p), each.verdict] if each else ["", "", ""]
        chosen = "; ".join(listed([round(nm) for nm in fold.bands]) for fold in row.folds)
        rows.append(
            [curve.name_of(row), evaluation.estimate(row), *gain, chosen if row.band_count else ""]
        )
    columns = ["Input", "Lesion Dice", "Difference from RGB", "P", "Verdict", "Bands in each fold"]
    note = (
        f"{evaluation.rows[0].method} on {counted(len(evaluation.having()), 'case')}. Each fold"
        " chose its bands from its own training patients. P is corrected for the numbers of bands"
        " that were tried, and the intervals are not. These models were trained separately, so RGB"
        " and all bands can differ from the same method in other tables."
    )
    return Table("bands", "Dice against the number of bands", columns, rows, note)


def classes_table(evaluation: Evaluation) -> Table:
    names = [name for name in reversed(evaluation.classes) if evaluation.having(name)]
    rows: list[list[Cell]] = []
    for row in evaluation.methods:
        rows.append([row.title, "Cases", *(len(evaluation.having(name)) for name in names)])
        for metric, title in METRICS.items():
            if metric != "hausdorff95_mm" or any(f.pixel_mm for f in evaluation.facts.values()):
                cells = (_with_count(evaluation, row, name, metric) for name in names)
                rows.append([row.title, title, *cells])
    note = (
        "A class is scored only in the cases whose reference mask has it. Where a metric is not"
        " defined for all of those, n says for how many it is."
    )
    return Table("classes", "Every metric, by class", ["Method", "Metric", *names], rows, note)


def _with_count(evaluation: Evaluation, row: MethodResult, name: str, metric: str) -> Number:
    values = evaluation.values(row, evaluation.having(name), name, metric)
    defined = int(np.isfinite(values).sum())
    fewer = defined if 0 < defined < len(values) else None
    return Number(evaluation.estimate(row, name, metric), decimals(metric), fewer)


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
    return Table("costs", "Size and time", columns, rows, "Means over the folds.")


def breakdown_tables(sources: Sources, asked: Sequence[str]) -> Iterator[Table]:
    """Lesion Dice by how the mask was made, and by each column of the case table.

    A column that is not in `asked` shows only if no value singles out a patient.
    """
    evaluation = sources.evaluation
    cases = evaluation.having()
    columns = sources.columns()
    if missing := [name for name in asked if name.casefold() not in map(str.casefold, columns)]:
        raise SkinsegError(
            f"The case table has no column '{missing[0]}'. It has: {', '.join(columns)}."
        )
    by_origin = cases_by_value({key: each.how for key, each in sources.origins.items()}, cases)
    if len(by_origin) > 1:
        note = ""
        if by_origin.keys() & {PREDICTED, ASSISTED}:
            note = (
                "A mask that began as a prediction or as the assistant’s outline flatters models."
            )
        yield _breakdown(evaluation, "by-truth", "how the mask was made", by_origin, note)
    number = 0
    for name, values in columns.items():
        groups = cases_by_value(values, cases)
        usual = name == "diagnosis" or (name != "patient" and sources.is_anonymous(groups))
        if (usual and len(groups) > 1) or name.casefold() in map(str.casefold, asked):
            number += 1
            yield _breakdown(evaluation, f"by-{number}-{slug(name)}", name, groups)


def _breakdown(
    evaluation: Evaluation, name: str, column: str, groups: dict[str, list[str]], note: str = ""
) -> Table:
    scored = evaluation.full_rows
    rows: list[list[Cell]] = [
        [
            value,
            len(cases),
            evaluation.patients(cases),
            *(evaluation.estimate(row, cases=cases) for row in scored),
        ]
        for value, cases in groups.items()
    ]
    columns = ["Cases", "Patients", *(row.title for row in scored)]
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
            each.diagnosis or "",
            row.title,
            each.dice,
            each.lesion_type or "",
        ]
        for row in (evaluation.full_rows if several else ())
        for each in evaluation.lesions(row)
    ]
    columns = ["Case", "Patient", "Lesion", "Diagnosis", "Method", "Dice", "Type"]
    return Table("lesions", "Each lesion", columns, rows)


def cases_table(sources: Sources) -> Table:
    """Each case's lesion scores, which are empty if it has no lesion."""
    rows: list[list[Cell]] = []
    runs = [(part, row) for part in sources.parts.values() for row in part.rows]
    for part, row in runs:
        scores = {metric: part.values(row, part.facts, metric=metric) for metric in METRICS}
        folds = {case: at for at, fold in enumerate(part.folds, 1) for case in fold}
        results = row.cases
        rows += [
            [
                *sources.names[case],
                folds[case] if part is sources.evaluation else "test",
                row.title,
                *(Number(scores[metric][at], decimals(metric)) for metric in METRICS),
                results[case].lesion_type or "",
            ]
            for at, case in enumerate(part.facts)
        ]
    columns = ["Case", "Patient", "Fold", "Method", *METRICS.values(), "Type"]
    return Table("cases", "Each case", columns, rows)

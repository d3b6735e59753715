"""The report's tables, from an evaluation."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.experiments.paper_table import Cell, Table
from napari_skinseg.experiments.results import Evaluation, MethodResult
from napari_skinseg.scoring.intervals import Estimate, mean_interval
from napari_skinseg.study.raters import Agreement

METRICS = {
    "dice": "Dice",
    "jaccard": "Jaccard",
    "thresholded_jaccard": "Jaccard ≥ 0.65",
    "boundary_f1": "Boundary F1",
    "hausdorff95": "Hausdorff 95 % (px)",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "kappa": "Kappa",
    "auc": "AUC",
}
_MAIN_METRICS = ("dice", "jaccard", "boundary_f1", "hausdorff95")
_MAX_GROUPS = 12


def methods_table(evaluation: Evaluation, agreements: Mapping[str, list[Agreement]]) -> Table:
    parts = {"": list(evaluation.facts)}
    note = ""
    if from_predictions := evaluation.began_as_prediction():
        parts[", masks made without a model"] = evaluation.began_as_prediction(False)
        parts[", masks that began as a prediction"] = from_predictions
        note = (
            "A mask that began as a model's prediction flatters the models, so those are also"
            " counted apart."
        )
    rows: list[list[Cell]] = [
        [
            row.title + part,
            len(cases),
            *(evaluation.estimate(row, "lesion", metric, cases) for metric in _MAIN_METRICS),
        ]
        for part, cases in parts.items()
        for row in evaluation.full_rows
        if cases
    ]
    columns = ["Method", "Cases", *(METRICS[metric] for metric in _MAIN_METRICS)]
    if test := evaluation.test:
        rows += [
            [
                f"{row.title}, test set",
                len(test.facts),
                *(test.estimate(row, "lesion", metric) for metric in _MAIN_METRICS),
            ]
            for row in test.rows
        ]
    rows += _annotator_rows(evaluation, agreements)
    return Table("methods", "Lesion segmentation", columns, rows, note)


def _annotator_rows(
    evaluation: Evaluation, agreements: Mapping[str, list[Agreement]]
) -> Iterator[list[Cell]]:
    titles = [
        "Annotator against annotator",
        "Annotators, one assisted",
        "Annotators, both assisted",
    ]
    for assisted, title in enumerate(titles):
        means = {}
        for case, found in agreements.items():
            if scores := [each.scores for each in found if each.assisted == assisted]:
                means[case] = np.mean(
                    [[each[name] for name in _MAIN_METRICS] for each in scores], 0
                )
        if means:
            patients = [evaluation.facts[case].patient for case in means]
            by_metric = np.transpose(list(means.values()))
            yield [title, len(means), *(mean_interval(values, patients) for values in by_metric)]


def comparisons_table(evaluation: Evaluation) -> Table:
    first, *others = evaluation.full_rows
    gains = [
        (f"{first.title} against {other.title}", evaluation.gain(first, other)) for other in others
    ]
    rows: list[list[Cell]] = [
        [title, gain, {1: "better", -1: "worse", 0: "no clear difference"}[clear_sign(gain)]]
        for title, gain in gains
    ]
    note = (
        "Paired by case. A difference is clear if its interval excludes zero and it is at least"
        " 0.02."
    )
    return Table(
        "comparisons",
        "Paired comparisons",
        ["Comparison", "Difference in lesion Dice", "Verdict"],
        rows,
        note,
    )


def clear_sign(gain: Estimate) -> int:
    return int(gain.low > 0 and gain.value >= 0.02) - int(gain.high < 0 and gain.value <= -0.02)


def classes_table(evaluation: Evaluation) -> Table:
    names = [
        name
        for name in reversed(evaluation.classes)
        if any(name in case.scores for case in evaluation.rows[0].cases.values())
    ]
    rows: list[list[Cell]] = [
        [row.title, title, *(evaluation.estimate(row, name, metric) for name in names)]
        for row in evaluation.methods
        for metric, title in METRICS.items()
    ]
    return Table("classes", "Every metric, by class", ["Method", "Metric", *names], rows)


def costs_table(evaluation: Evaluation) -> Table:
    def mean(row: MethodResult, field: str) -> float:
        return float(np.mean([getattr(fold, field) for fold in row.folds]))

    rows: list[list[Cell]] = [
        [
            row.title,
            round(mean(row, "parameters")),
            round(mean(row, "steps")),
            round(mean(row, "training_seconds")),
            mean(row, "prediction_seconds"),
        ]
        for row in evaluation.methods
    ]
    return Table(
        "costs",
        "Size and time",
        ["Method", "Parameters", "Steps", "Training (s)", "Prediction (s a case)"],
        rows,
        "Means over the folds.",
    )


def type_tables(evaluation: Evaluation) -> list[Table]:
    tables = []
    for row in evaluation.methods:
        pairs = Counter(
            (each.diagnosis, each.lesion_type)
            for each in evaluation.lesions(row)
            if each.diagnosis and each.lesion_type
        )
        true_types = sorted({diagnosis for diagnosis, _ in pairs})
        predicted_types = [
            *true_types,
            *sorted({predicted for _, predicted in pairs} - set(true_types)),
        ]
        melanomas, missed = evaluation.melanomas(row)
        note = ""
        if melanomas:
            note = (
                f"Missed melanomas: {len(missed)} of {len(melanomas)}, counting those in which no"
                " lesion was found. "
            )
        rows: list[list[Cell]] = [
            [diagnosis, *(pairs[diagnosis, predicted] for predicted in predicted_types)]
            for diagnosis in true_types
        ]
        columns = ["Diagnosis", *(f"called {name}" for name in predicted_types)]
        if rows:
            tables.append(
                Table(
                    f"types-{row.method}",
                    f"Lesion types: {row.title}",
                    columns,
                    rows,
                    note + "For research only.",
                )
            )
    return tables


def breakdown_tables(
    evaluation: Evaluation, columns: Mapping[str, Mapping[str, str]], asked: Sequence[str]
) -> list[Table]:
    """Tabulate lesion Dice by each column of the case table.

    `columns` is each case's table cells. A column that is not in `asked` shows only if no value
    singles out a patient.
    """
    cells = {
        case: {"diagnosis": facts.diagnosis or ""} | dict(columns.get(case, {}))
        for case, facts in evaluation.facts.items()
    }
    known = {name.casefold(): name for row in cells.values() for name in row}
    if missing := [name for name in asked if name.casefold() not in known]:
        raise SkinsegError(
            f"The case table has no column '{missing[0]}'. It has: {', '.join(known.values())}."
        )
    tables: list[Table] = []
    for key, name in known.items():
        groups = defaultdict(list)
        for case, row in cells.items():
            groups[row.get(name) or "not given"].append(case)
        show_by_default = len(groups) > 1 and (
            key == "diagnosis" or _is_anonymous(evaluation, groups)
        )
        if show_by_default or key in map(str.casefold, asked):
            file_name = f"by-{len(tables) + 1}-{re.sub('[^a-z0-9]+', '-', key)[:30]}"
            tables.append(_breakdown(evaluation, file_name, name, groups))
    return tables


def _is_anonymous(evaluation: Evaluation, groups: Mapping[str, list[str]]) -> bool:
    return len(groups) <= _MAX_GROUPS and all(
        evaluation.patients(cases) > 1 and not re.search(r"[\\/].*[\\/]", value)
        for value, cases in groups.items()
    )


def _breakdown(
    evaluation: Evaluation, name: str, column: str, groups: Mapping[str, list[str]]
) -> Table:
    scored = evaluation.full_rows
    rows: list[list[Cell]] = [
        [
            value,
            len(cases),
            evaluation.patients(cases),
            *(evaluation.estimate(row, cases=cases) for row in scored),
        ]
        for value, cases in sorted(groups.items())
    ]
    columns = [column, "Cases", "Patients", *(row.title for row in scored)]
    return Table(name, f"Lesion Dice by {column}", columns, rows)


def lesions_table(evaluation: Evaluation, names: Mapping[str, tuple[str, str]]) -> Table:
    """Tabulate each lesion's score. It is empty unless some case shows several."""
    several = any(result.lesions for result in evaluation.rows[0].cases.values())
    rows: list[list[Cell]] = [
        [
            *names[each.case],
            each.number,
            each.diagnosis or "",
            row.title,
            each.dice,
            each.lesion_type or "",
        ]
        for row in evaluation.full_rows
        for each in evaluation.lesions(row)
        if several
    ]
    columns = ["Case", "Patient", "Lesion", "Diagnosis", "Method", "Dice", "Type"]
    return Table("lesions", "Each lesion", columns, rows)


def cases_table(evaluation: Evaluation, names: Mapping[str, tuple[str, str]]) -> Table:
    """Tabulate each case's scores. `names` gives its name and its patient's in the report."""
    fold_of = {case: number for number, fold in enumerate(evaluation.folds, 1) for case in fold}
    rows: list[list[Cell]] = [
        [
            *names[case],
            fold_of[case],
            row.title,
            *(result.scores["lesion"][metric] for metric in METRICS),
            result.lesion_type or "",
        ]
        for row in evaluation.rows
        for case, result in row.cases.items()
    ]
    return Table(
        "cases", "Each case", ["Case", "Patient", "Fold", "Method", *METRICS.values(), "Type"], rows
    )

"""The report's tables, from an evaluation."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from napari_skinseg.errors import SkinsegError
from napari_skinseg.experiments.results import Evaluation, Row
from napari_skinseg.scoring.intervals import Estimate, mean_interval
from napari_skinseg.study.raters import Agreement

Cell = str | int | float | Estimate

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
_HEADLINE = ("dice", "jaccard", "boundary_f1", "hausdorff95")
_MOST_GROUPS = 12
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "≥": r"$\geq$",
    "<": "$<$",
    ">": "$>$",
    "–": "--",
    "|": r"\textbar{}",
    "[": "{[}",
}


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""

    def flat(self) -> tuple[list[str], list[dict[str, Cell]]]:
        """For a spreadsheet: an estimate takes three columns."""
        records: list[dict[str, Cell]] = []
        for cells in self.rows:
            records.append({})
            for title, cell in zip(self.columns, cells, strict=True):
                records[-1][title] = cell.value if isinstance(cell, Estimate) else cell
                if isinstance(cell, Estimate):
                    records[-1] |= {f"{title} low": cell.low, f"{title} high": cell.high}
        return list(dict.fromkeys(title for record in records for title in record)), records

    def latex(self, mark: str) -> str:
        rows: list[Sequence[Cell]] = [self.columns, *self.rows]
        lines = [" & ".join(_latex(shown(cell)) for cell in cells) + r" \\" for cells in rows]
        body = [
            rf"\begin{{tabular}}{{{'l' * len(self.columns)}}}",
            r"\hline",
            lines[0],
            r"\hline",
            *lines[1:],
            r"\hline",
            r"\end{tabular}",
        ]
        return "\n".join([f"% {mark}", *body, ""])


def shown(cell: Cell) -> str:
    return (
        ("–" if math.isnan(cell) else f"{cell:.3g}")
        if isinstance(cell, float)
        else f"{cell:,}"
        if isinstance(cell, int)
        else str(cell)
    )


def methods_table(evaluation: Evaluation, agreements: Mapping[str, list[Agreement]]) -> Table:
    cases = list(evaluation.facts)
    apart = [case for case in cases if evaluation.facts[case].began_as_prediction]
    rest = [case for case in cases if not evaluation.facts[case].began_as_prediction]
    parts = {"": cases} | (
        {", masks made without a model": rest, ", masks that began as a prediction": apart}
        if apart
        else {}
    )
    rows: list[list[Cell]] = [
        [
            row.title + part,
            len(chosen),
            *(evaluation.estimate(row, "lesion", metric, chosen) for metric in _HEADLINE),
        ]
        for part, chosen in parts.items()
        for row in evaluation.rows
        if row.share == 1 and chosen
    ]
    for shared, title in (
        (False, "Annotator against annotator"),
        (True, "Annotators, from a shared proposal"),
    ):
        pairs = {
            case: [each for each in found if each.shared_start == shared]
            for case, found in agreements.items()
        }
        if pairs := {case: found for case, found in pairs.items() if found}:
            patients = [evaluation.facts[case].patient for case in pairs]
            means = (
                [
                    float(np.mean([each.scores[metric] for each in found]))
                    for found in pairs.values()
                ]
                for metric in _HEADLINE
            )
            rows.append([title, len(pairs), *(mean_interval(values, patients) for values in means)])
    note = (
        "A mask that began as a model's prediction flatters the models, so those are also counted"
        " apart." * bool(apart)
    )
    return Table(
        "methods",
        "Lesion segmentation",
        ["Method", "Cases", *map(METRICS.__getitem__, _HEADLINE)],
        rows,
        note,
    )


def comparisons_table(evaluation: Evaluation) -> Table:
    first, *others = [row for row in evaluation.rows if row.share == 1]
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
    def mean(row: Row, field: str) -> float:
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
        results = row.cases
        pairs = Counter(
            (facts.diagnosis, called)
            for case, facts in evaluation.facts.items()
            if facts.diagnosis and (called := results[case].lesion_type)
        )
        true = sorted({diagnosis for diagnosis, _ in pairs})
        called_as = [*true, *sorted({called for _, called in pairs} - set(true))]
        melanomas, missed = evaluation.melanomas(row)
        note = (
            f"Missed melanomas: {len(missed)} of {len(melanomas)}, counting those in which no"
            " lesion was found. " * bool(melanomas)
        )
        rows: list[list[Cell]] = [
            [diagnosis, *(pairs[diagnosis, called] for called in called_as)] for diagnosis in true
        ]
        columns = ["Diagnosis", *(f"called {name}" for name in called_as)]
        tables += [
            Table(
                f"types-{row.method}",
                f"Lesion types: {row.title}",
                columns,
                rows,
                note + "For research only.",
            )
        ] * bool(rows)
    return tables


def breakdown_tables(
    evaluation: Evaluation, columns: Mapping[str, Mapping[str, str]], asked: Sequence[str]
) -> list[Table]:
    """`columns` is each case's table cells. Unasked, a column shows only if no value singles out
    a patient."""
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
        patients = {
            value: len({evaluation.facts[case].patient for case in cases})
            for value, cases in groups.items()
        }
        harmless = (
            len(groups) <= _MOST_GROUPS
            and min(patients.values()) > 1
            and not any(re.search(r"[\\/].*[\\/]", value) for value in groups)
        )
        if key in map(str.casefold, asked) or (
            len(groups) > 1 and (harmless or key == "diagnosis")
        ):
            rows: list[list[Cell]] = [
                [
                    value,
                    len(cases),
                    patients[value],
                    *(
                        evaluation.estimate(row, cases=cases)
                        for row in evaluation.rows
                        if row.share == 1
                    ),
                ]
                for value, cases in sorted(groups.items())
            ]
            titles = [
                name,
                "Cases",
                "Patients",
                *(row.title for row in evaluation.rows if row.share == 1),
            ]
            tables.append(
                Table(
                    f"by-{len(tables) + 1}-{re.sub('[^a-z0-9]+', '-', key)[:30]}",
                    f"Lesion Dice by {name}",
                    titles,
                    rows,
                )
            )
    return tables


def cases_table(evaluation: Evaluation, names: Mapping[str, tuple[str, str]]) -> Table:
    """`names` gives each case's and its patient's name in the report."""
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


def _latex(words: str) -> str:
    return "".join(
        _LATEX.get(each) or (f"\\{each}" if each in "&%$#_{}" else each)
        for each in " ".join(words.split())
    )

"""The models beside the agreement between people, on the same cases."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from napari_skinseg.experiments.paper.scores import METRICS, decimals, main_metrics
from napari_skinseg.experiments.paper.sources import Sources
from napari_skinseg.experiments.paper.table import Cell, Number, Table
from napari_skinseg.scoring.intervals import mean_interval
from napari_skinseg.study import raters
from napari_skinseg.study.records import CONSENSUS

# By how many of the two annotators were assisted.
_PAIRS = ("Annotator against annotator", "Annotators, one assisted", "Annotators, both assisted")


def annotators_table(sources: Sources) -> Table:
    metrics = main_metrics(sources)
    by_assistance: dict[int, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for case in sources.evaluation.having():
        # A mask that has changed is no longer the one that the models were scored against.
        if len(sources.study.annotators(case)) > 1 and case not in sources.changed:
            for pair in raters.agreements(raters.approved_masks(sources.study, case)):
                distance = pair.scores["hausdorff95"] * (sources.facts[case].pixel_mm or np.nan)
                scores = pair.scores | {"hausdorff95_mm": distance}
                by_assistance[pair.assisted][case].append([scores[name] for name in metrics])
    rows = [
        row
        for assisted, cases in sorted(by_assistance.items())
        for row in _rows(sources, _PAIRS[assisted], cases)
    ]
    note = (
        "Each model’s row has exactly the cases of the annotators’ row above it, and scores it"
        " against the reference mask."
    )
    if any(assisted > 0 for assisted in by_assistance):
        note += " Annotators who accept the same suggestion are bound to agree."
    cases = {case for found in by_assistance.values() for case in found}
    if any(sources.facts[case].annotator == CONSENSUS for case in cases):
        note += " A consensus is smoother than one annotator’s mask, which favours the models."
    columns = ["Pair", "Cases", *(METRICS[name] for name in metrics), "Dice minus the annotators’"]
    return Table("annotators", "Models and annotators on the same cases", columns, rows, note)


def _rows(
    sources: Sources, title: str, pairs: dict[str, list[list[float]]]
) -> Iterator[list[Cell]]:
    evaluation = sources.evaluation
    metrics = main_metrics(sources)
    cases = list(pairs)
    patients = evaluation.patients_of(cases)

    def cells(by_metric: list[list[float]]) -> list[Cell]:
        return [
            Number(mean_interval(values, patients), decimals(name))
            for name, values in zip(metrics, by_metric, strict=True)
        ]

    people = np.transpose([np.mean(scores, 0) for scores in pairs.values()]).tolist()
    yield [title, len(cases), *cells(people), ""]
    for row in evaluation.methods:
        model = [evaluation.values(row, cases, metric=name) for name in metrics]
        gap = mean_interval(np.subtract(model[0], people[0]).tolist(), patients)
        yield [f"{row.title} against the reference", len(cases), *cells(model), gap]

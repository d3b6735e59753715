"""The models beside the agreement between people, on the same cases."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from napari_skinseg.editing.annotation import Annotation
from napari_skinseg.formats.text import pluralise
from napari_skinseg.reporting.scores import METRICS, decimals, main_metrics
from napari_skinseg.reporting.sources import Sources
from napari_skinseg.reporting.table import Cell, Number, Table
from napari_skinseg.scoring.intervals import DIFFERENCE, mean_interval
from napari_skinseg.study import agreement
from napari_skinseg.study.annotations import load_annotation, read_version
from napari_skinseg.study.records import CONSENSUS

# By how many of the two annotators were assisted.
_PAIRS = ("Annotator against annotator", "Annotators, one assisted", "Annotators, both assisted")


def annotators_table(sources: Sources) -> Table:
    metrics = main_metrics(sources)
    by_assistance: dict[int, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    scored = set(sources.evaluation.cases_with_class())
    results = sources.evaluation.rows[0].cases
    left_out = 0
    for case, facts in sources.facts.items():
        masks = _readings(sources, case)
        if case not in scored:
            left_out += len(masks) > 1
            continue
        # With the tolerance that scored the models.
        pixel_mm = facts.pixel_mm if results[case].tolerance_mm else None
        for pair in agreement.agreements(masks, pixel_mm):
            distance = pair.scores["hausdorff95"] * (facts.pixel_mm or np.nan)
            scores = pair.scores | {"hausdorff95_mm": distance}
            by_assistance[pair.assisted][case].append([scores[name] for name in metrics])
    rows = [
        row
        for assisted, cases in sorted(by_assistance.items())
        for row in _rows(sources, _PAIRS[assisted], cases)
    ]
    note = _note(sources, by_assistance, left_out)
    columns = ["Pair", "Cases", *(METRICS[name] for name in metrics), "Dice minus the annotators’"]
    return Table("annotators", "Models and annotators on the same cases", columns, rows, note)


def _readings(sources: Sources, case: str) -> dict[str, Annotation]:
    """Each person's approved mask. Whoever drew the reference has it as it was scored."""
    study = sources.study
    statuses = study.statuses(case)
    if len(statuses) < 2:
        return {}
    author = study.person(sources.facts[case].annotator)
    scored = {author: sources.masks[case]} if case in sources.masks else {}
    readers = agreement.independent_annotators(study, statuses | dict.fromkeys(scored, "approved"))
    masks = {
        each: read_version(scored[each]) if each in scored else load_annotation(study, case, each)
        for each in readers
    }
    return {each: mask for each, mask in masks.items() if mask}


def _note(sources: Sources, by_assistance: Mapping[int, Collection[str]], left_out: int) -> str:
    note = (
        "Each model’s row has exactly the cases of the annotators’ row above it, and scores it"
        " against the reference mask."
    )
    if any(assisted > 0 for assisted in by_assistance):
        note += " Annotators who accept the same suggestion are bound to agree."
    cases = {case for found in by_assistance.values() for case in found}
    if any(sources.facts[case].annotator == CONSENSUS for case in cases):
        note += " A consensus is smoother than one annotator’s mask, which favours the models."
    if changed := len(cases & sources.changed):
        note += (
            f" The reference of {pluralise(changed, 'case')} has changed since the evaluation, and"
            " is taken as it was then."
        )
    if left_out:
        note += (
            f" This leaves out {pluralise(left_out, 'case')} with several readings, from the test"
            " set or with no lesion in the reference."
        )
    return note


def _rows(
    sources: Sources, title: str, pairs: dict[str, list[list[float]]]
) -> Iterator[list[Cell]]:
    evaluation = sources.evaluation
    metrics = main_metrics(sources)
    cases = list(pairs)
    patients = evaluation.patients_of(cases)

    def cells(by_metric: list[list[float]]) -> list[Cell]:
        return [
            Number(mean_interval(values, patients, evaluation.limits(name, cases)), decimals(name))
            for name, values in zip(metrics, by_metric, strict=True)
        ]

    people = np.transpose([np.mean(scores, 0) for scores in pairs.values()]).tolist()
    yield [title, len(cases), *cells(people), ""]
    for row in evaluation.methods:
        scores = [sources.results.scores(sources.main, row, name) for name in metrics]
        model = [[each.get(key, np.nan) for key in cases] for each in scores]
        gap = mean_interval(np.subtract(model[0], people[0]).tolist(), patients, DIFFERENCE)
        yield [f"{row.title} against the reference", len(cases), *cells(model), gap]

"""The latest evaluation as one self-contained page, with its tables as CSV and LaTeX."""

import os
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template

from napari_skinseg.errors import SkinsegError
from napari_skinseg.experiments import report_tables as tables
from napari_skinseg.experiments.examples import newest_truths
from napari_skinseg.experiments.paper_table import Table, shown
from napari_skinseg.experiments.report_illustrations import illustrations
from napari_skinseg.experiments.results import Evaluation, latest_evaluation
from napari_skinseg.formats.outputs import guard_outputs
from napari_skinseg.formats.tables.files import write_table
from napari_skinseg.imaging.progress import ProgressCallback, ignore_progress
from napari_skinseg.storage import write_text
from napari_skinseg.study import raters
from napari_skinseg.study.cubes import input_files
from napari_skinseg.study.folder import Study

_MARK = "A report by napari-skinseg"


def report(
    study: Study,
    out: str | os.PathLike[str],
    by: Sequence[str] = (),
    identified: bool = False,
    watch: ProgressCallback = ignore_progress,
) -> Path:
    """Write `out/report.html`. `by` names case-table columns. Only if `identified` are any ids
    shown."""
    study.reload()
    whole, out = latest_evaluation(study), Path(out)
    excluded = [case for case in study.cases if case.excluded]
    evaluation = whole.without({case.id for case in excluded})
    if not evaluation.facts:
        raise SkinsegError("Every case that was scored has since been excluded. Evaluate again.")
    names = _names(study, evaluation, identified)
    parts = _tables(study, evaluation, names, by)
    stored = [table for group in parts.values() for table in group if table.rows]
    stored.append(tables.cases_table(evaluation, names))
    if (lesions := tables.lesions_table(evaluation, names)).rows:
        stored.append(lesions)
    page, folder = out / "report.html", out / "tables"
    targets = [folder / f"{table.name}{suffix}" for table in stored for suffix in (".csv", ".tex")]
    headers = [",".join(table.flat()[0][:2]) for table in stored]
    openings = [f"<!doctype html><!-- {_MARK}", f"% {_MARK}", *headers]
    guard_outputs([page, *targets], input_files(study), openings)
    content = (
        parts | _statements(study, evaluation) | illustrations(study, evaluation, names, watch)
    )
    content |= {
        "excluded": len(excluded),
        "excluded_since": len(whole.facts) - len(evaluation.facts),
        "reasons": Counter(case.excluded for case in excluded if identified),
    }
    html = _template().render(content, evaluation=evaluation, mark=_MARK, shown=shown)
    mark = f"{_MARK}, on synthetic data" if evaluation.synthetic else _MARK
    for table in stored:
        write_table(folder / f"{table.name}.csv", *table.flat())
        write_text(folder / f"{table.name}.tex", table.latex(mark))
    write_text(page, html)
    return page


def _template() -> Template:
    source = (files("napari_skinseg.experiments") / "report.html").read_text(encoding="utf-8")
    return Template(
        source, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def _tables(
    study: Study, evaluation: Evaluation, names: dict[str, tuple[str, str]], by: Sequence[str]
) -> dict[str, list[Table]]:
    columns = {
        key: {
            name: text
            for name, text in study.case(key).columns.items()
            if name.casefold() != "split"
        }
        | {"patient": names[key][1]}
        for key in evaluation.facts
    }
    agreements = {
        key: raters.agreements(raters.approved_masks(study, key))
        for key in evaluation.facts
        if len(study.annotators(key)) > 1
    }
    return {
        "headline": [
            tables.methods_table(evaluation, agreements),
            tables.comparisons_table(evaluation),
        ],
        "details": [
            *tables.type_tables(evaluation),
            *tables.breakdown_tables(evaluation, columns, by),
        ],
        "appendix": [tables.classes_table(evaluation), tables.costs_table(evaluation)],
    }


def _names(study: Study, evaluation: Evaluation, identified: bool) -> dict[str, tuple[str, str]]:
    if identified:
        return {
            key: (study.case(key).name, study.case(key).patient or "") for key in evaluation.facts
        }
    keys = sorted(evaluation.facts, key=lambda key: study.case(key).token)
    patients = {
        patient: at
        for at, patient in enumerate(
            dict.fromkeys(evaluation.facts[key].patient for key in keys), 1
        )
    }
    return {
        key: (f"case {at}", f"patient {patients[evaluation.facts[key].patient]}")
        for at, key in enumerate(keys, 1)
    }


def _statements(study: Study, evaluation: Evaluation) -> dict[str, Any]:
    first, facts = evaluation.rows[0], evaluation.facts
    colour = next((row for row in evaluation.rows if row.colour_only), None)
    half = next((row for row in evaluation.rows if row.share == 0.5), None)
    gains = {
        name: row and evaluation.gain(first, row)
        for name, row in (("spectra", colour), ("labels", half))
    }
    now = newest_truths(study)
    return {
        "first": first,
        "dice": evaluation.estimate(first),
        "patients": evaluation.patients(facts),
        "nameless": sum(not study.case(key).patient for key in facts),
        "changed": sum(
            now.get(key) != (each.annotator, each.version) for key, each in facts.items()
        ),
        "approximate": any(study.case(key).recording.digest_only for key in facts),
        "gains": {name: gain and (gain, tables.clear_sign(gain)) for name, gain in gains.items()},
    }

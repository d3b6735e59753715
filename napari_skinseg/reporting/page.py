"""An evaluation as one self-contained page, with its tables and figures as files."""

import base64
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from napari_skinseg.evaluation.comparisons import against_colour, compare
from napari_skinseg.evaluation.results import NO_IDS
from napari_skinseg.evaluation.specs import ReportSpec
from napari_skinseg.evaluation.stored_evaluations import evaluation_titles
from napari_skinseg.formats.figures import paper_style
from napari_skinseg.formats.text import pluralise
from napari_skinseg.imaging.progress import Progress, ProgressCallback, ignore_progress
from napari_skinseg.reporting import cohort, figures, illustrations, scores
from napari_skinseg.reporting.annotators import annotators_table
from napari_skinseg.reporting.checklist import checklist_table
from napari_skinseg.reporting.files import MARK, write_report
from napari_skinseg.reporting.models import models_table, type_descriptions
from napari_skinseg.reporting.plot import ReportFigure
from napari_skinseg.reporting.sources import ASSISTED, PREDICTED, Sources
from napari_skinseg.reporting.table import Table
from napari_skinseg.reporting.types import type_tables
from napari_skinseg.scoring.intervals import FEWEST_FOR_INTERVAL, RESAMPLES
from napari_skinseg.scoring.metrics import TOLERANCE_SHARE
from napari_skinseg.scoring.risk import plain_diagnosis
from napari_skinseg.study.cubes import input_files
from napari_skinseg.study.folder import StudyLike, as_study
from napari_skinseg.study.records import CONSENSUS

Item = Table | ReportFigure


def report(
    study: StudyLike,
    out: str | os.PathLike[str],
    by: Sequence[str] = (),
    identified: bool = False,
    watch: ProgressCallback = ignore_progress,
    *,
    pictures: bool = False,
    evaluation: int | None = None,
) -> Path:
    """Write up an evaluation for a paper, following the CLAIM checklist.

    `report.html` is one page that needs no other file. Beside it, `tables` holds each table as CSV
    and LaTeX, and `figures` each figure as SVG and PDF, with its numbers as CSV.

    Parameters
    ----------
    study
        A study that has been evaluated.
    out
        The folder to write to. An earlier report in it is replaced, unless it was edited.
    by
        Columns of the case table to show, and to break the scores down by, besides the diagnosis.
        "excluded" shows the reasons for excluding cases.
    identified
        Show the ids of cases and patients, the names of annotators, and rare values.
    watch
        A function that is given each `Progress`.
    pictures
        Show the pictures of the best, median and worst case, and not only their outlines.
    evaluation
        The `number` of the one to write up. By default it is the newest cross-validation, or in a
        study that has none the newest evaluation.

    Returns
    -------
    Path
        The page.

    Examples
    --------
    >>> study = skinseg.Study("study")
    >>> evaluation = skinseg.evaluate(study, skinseg.EvaluationSpec(model="study"))
    >>> skinseg.report(study, "paper").name
    'report.html'
    """
    study = as_study(study)
    columns = (by,) if isinstance(by, str) else tuple(by)
    spec = ReportSpec(
        out=str(out), by=columns, identified=identified, pictures=pictures, evaluation=evaluation
    )
    sources = Sources(study, spec, watch)
    mark = f"{MARK}, on synthetic data" if sources.evaluation.synthetic else MARK
    with paper_style():
        sections = _sections(sources, watch)
        items = [item for section in sections.values() for item in section]
        labels = _labels(items)
        checklist = checklist_table(sources, labels)
        watch(Progress("Drawing", 0))
        html = _template().render(
            _statements(sources), sections=sections, labels=labels, checklist=checklist
        )
        tables = [item for item in items if isinstance(item, Table)]
        tables += [checklist, scores.cases_table(sources), scores.lesions_table(sources)]
        plots = [item for item in items if isinstance(item, ReportFigure)]
        filled = [table for table in tables if table.rows]
        html = re.sub(r"\n\s*\n", "\n", html)
        return write_report(
            Path(out), html, filled, plots, scores.long_table(sources), mark, input_files(study)
        )


def _sections(sources: Sources, on_progress: ProgressCallback) -> dict[str, list[Item]]:
    """The tables and figures in the page's order, without those that would be empty."""
    evaluation = sources.evaluation
    curve = sources.curve
    flow = cohort.flow_of_cases(sources)
    lesions = bool(evaluation.cases_with_class())
    breakdowns = list(scores.breakdown_tables(sources))
    sections: dict[str, list[Any]] = {
        "data": [
            figures.flow_plot(flow, sources.unit),
            cohort.flow_table(flow, sources.unit),
            cohort.cohort_table(sources, on_progress),
        ],
        "camera": [cohort.camera_table(sources)],
        "truth": [cohort.truth_table(sources)],
        "models": [models_table(sources)],
        "segmentation": [
            scores.methods_table(sources),
            lesions and figures.spread_plot(sources),
            scores.false_lesions_table(sources),
            scores.comparisons_table(evaluation),
            annotators_table(sources),
            lesions and illustrations.examples_plot(sources),
            *breakdowns,
            any(row.share < 1 for row in evaluation.rows) and figures.learning_plot(evaluation),
        ],
        "types": list(type_tables(sources)),
        "spectra": [
            *([scores.band_table(curve), figures.band_plot(curve)] if curve else []),
            sources.reliance and figures.reliance_plot(sources.reliance),
            illustrations.spectra_plot(sources, on_progress),
        ],
        "appendix": [
            scores.classes_table(sources),
            figures.confusion_plot(evaluation),
            scores.costs_table(evaluation),
        ],
    }
    return {
        name: [item for item in items if isinstance(item, ReportFigure) or (item and item.rows)]
        for name, items in sections.items()
    }


def _labels(items: Sequence[Item]) -> dict[str, str]:
    """Each item's label, such as "Table 2", by its path."""
    counts = Counter[str]()
    labels = {}
    for item in items:
        kind = "Table" if isinstance(item, Table) else "Figure"
        counts[kind] += 1
        labels[item.path] = f"{kind} {counts[kind]}"
    return labels


def _statements(sources: Sources) -> dict[str, Any]:
    """The values that the page's sentences use."""
    evaluation = sources.evaluation
    first = evaluation.rows[0]
    cases = [sources.study.case(key) for key in sources.facts]
    results = [each for part in sources.parts.values() for each in part.rows[0].cases.values()]
    strata = {
        plain_diagnosis((each.diagnoses or [each.diagnosis])[0] or "")
        for each in evaluation.facts.values()
    }
    halves = [(first, row) for row in evaluation.rows if row.share == 0.5]
    made = Counter(origin.how for origin in sources.origins.values())
    return {
        "sources": sources,
        "evaluation": evaluation,
        "first": first,
        "type_descriptions": type_descriptions(evaluation.methods),
        "cubes": any(case.recording.scale != "photograph" for case in cases),
        "nameless": sum(not each.has_id for each in sources.facts.values()),
        "approximate": any(case.recording.digest_only for case in cases),
        "excluded": sum(bool(case.excluded) for case in sources.study.cases),
        "reasons": Counter(cohort.exclusion_reasons(sources).values()),
        "unit": sources.unit,
        "is_stratified": len(strata) > 1,
        "is_from_earlier_release": not evaluation.seen,
        "tolerances": sorted({each.tolerance_mm for each in results if each.tolerance_mm}),
        "without_tolerance": sum(not each.tolerance_mm for each in results),
        "other_evaluations": len(evaluation_titles(sources.study).keys() - {evaluation.number}),
        "against_colour": against_colour(evaluation),
        "against_half": next(iter(compare(evaluation, halves)), None),
        "predicted": made[PREDICTED],
        "assisted": made[ASSISTED],
        "consensus": sum(each.annotator == CONSENSUS for each in sources.facts.values()),
    }


def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("napari_skinseg.reporting", "."),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.globals |= {"mark": MARK, "pluralise": pluralise, "embedded": _embedded}
    environment.globals |= {"no_ids": NO_IDS, "fewest": FEWEST_FOR_INTERVAL, "resamples": RESAMPLES}
    environment.globals["tolerance_share"] = TOLERANCE_SHARE
    environment.tests["table"] = lambda item: isinstance(item, Table)
    return environment.get_template("report.html")


def _embedded(plot: ReportFigure) -> str:
    return "data:image/png;base64," + base64.b64encode(plot.rendered("png", MARK)).decode()

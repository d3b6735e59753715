"""The latest evaluation as one self-contained page, with its tables as CSV and LaTeX."""

import os
import random
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from napari_skinseg.errors import SkinsegError
from napari_skinseg.experiments import report_figures as figures
from napari_skinseg.experiments import report_tables as tables
from napari_skinseg.experiments.examples import frozen_versions, snapshot
from napari_skinseg.experiments.results import Evaluation, latest_evaluation
from napari_skinseg.formats.outputs import guard_outputs
from napari_skinseg.formats.tables import write_table
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.imaging.progress import Progress, Watcher, counting, unwatched
from napari_skinseg.imaging.views import band_axis
from napari_skinseg.storage import write_text
from napari_skinseg.study import raters
from napari_skinseg.study.annotations import read_version
from napari_skinseg.study.cubes import input_files, open_case
from napari_skinseg.study.folder import Study

_MARK = "A report by napari-skinseg"
_MOST_SPECTRA = 150


def report(
    study: Study,
    out: str | os.PathLike[str],
    by: Sequence[str] = (),
    identified: bool = False,
    watch: Watcher = unwatched,
) -> Path:
    """Write `out/report.html`. `by` names case-table columns. Only if `identified` are any ids
    shown."""
    study.reload()
    evaluation, out = latest_evaluation(study), Path(out)
    names = _names(study, evaluation, identified)
    columns = {
        key: study.case(key).columns | {"patient": names[key][1]} for key in evaluation.facts
    }
    agreements = {
        key: raters.agreements(raters.approved_masks(study, key))
        for key in evaluation.facts
        if len(study.annotators(key)) > 1
    }
    parts = {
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
    stored = [table for group in parts.values() for table in group if table.rows] + [
        tables.cases_table(evaluation, names)
    ]
    page = out / "report.html"
    targets = [
        page,
        *(
            out / "tables" / f"{table.name}{suffix}"
            for table in stored
            for suffix in (".csv", ".tex")
        ),
    ]
    openings = [
        f"<!doctype html><!-- {_MARK}",
        f"% {_MARK}",
        *(",".join(table.flat()[0][:2]) for table in stored),
    ]
    guard_outputs(targets, input_files(study), openings)
    content = (
        parts | _statements(study, evaluation) | _illustrations(study, evaluation, names, watch)
    )
    template = (files("napari_skinseg.experiments") / "report.html").read_text(encoding="utf-8")
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    html = jinja.from_string(template).render(
        content, evaluation=evaluation, mark=_MARK, shown=tables.shown
    )
    for table in stored:
        write_table(out / "tables" / f"{table.name}.csv", *table.flat())
        write_text(
            out / "tables" / f"{table.name}.tex",
            table.latex(_MARK + ", on synthetic data" * evaluation.synthetic),
        )
    write_text(page, html)
    return page


def _names(study: Study, evaluation: Evaluation, identified: bool) -> dict[str, tuple[str, str]]:
    if identified:
        return {key: (key, study.case(key).patient or "") for key in evaluation.facts}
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
    now = snapshot(study)
    return {
        "first": first,
        "dice": evaluation.estimate(first),
        "patients": len({each.patient for each in facts.values()}),
        "nameless": sum(not study.case(key).patient for key in facts),
        "changed": sum(
            now.get(key) != (each.annotator, each.version) for key, each in facts.items()
        ),
        "approximate": any(study.case(key).stand_in for key in facts),
        "gains": {name: gain and (gain, tables.clear_sign(gain)) for name, gain in gains.items()},
    }


def _illustrations(
    study: Study, evaluation: Evaluation, names: dict[str, tuple[str, str]], watch: Watcher
) -> dict[str, Any]:
    """A cube that is out of reach costs its picture, not the report."""
    results = evaluation.rows[0].cases
    ranked = sorted(results, key=lambda key: -results[key].scores["lesion"]["dice"])
    chosen = {"Best": ranked[0], "Median": ranked[len(ranked) // 2], "Worst": ranked[-1]}
    sampled = {*random.Random(0).sample(ranked, min(len(ranked), _MOST_SPECTRA)), *chosen.values()}
    masks = frozen_versions(
        study,
        {
            key: (each.annotator, each.version)
            for key, each in evaluation.facts.items()
            if key in sampled
        },
    )
    pictures, means, titles = {}, defaultdict(list), ("", "")
    for key in counting(list(masks), "Reading spectra", watch):
        with suppress(SkinsegError):
            digest, labels = (
                digest_of(open_case(study, study.case(key)), study.digest_folder),
                read_version(masks[key]).labels,
            )
            if key in chosen.values():
                pictures[key] = figures.case_picture(digest.colour, labels, results[key])
            axis = tuple(band_axis(digest, digest.bands).tolist())
            unit = (
                "Red, green, blue"
                if digest.scale == "photograph"
                else "Band"
                if digest.wavelengths is None
                else "Wavelength (nm)"
            )
            titles = unit, "Value" if digest.scale == "photograph" else digest.scale.capitalize()
            for value in study.classes:
                if len(found := digest.spectra(labels == value, 500)):
                    means[value, evaluation.facts[key].patient, axis].append(found.mean(0))
    watch(Progress("Drawing", 0))
    spectra = defaultdict(list)
    for (value, _, axis), found_means in sorted(means.items()):
        spectra[value].append((np.array(axis), np.mean(found_means, 0)))
    shares = sorted((row for row in evaluation.rows if row.share < 1), key=lambda row: row.share)
    return {
        "pictures": [
            (rank, names[key][0], results[key].scores["lesion"]["dice"], pictures[key])
            for rank, key in chosen.items()
            if key in pictures
        ],
        "unreachable": any(key not in pictures for key in chosen.values()),
        "curves": figures.curves_figure(evaluation),
        "confusion": figures.confusion_figure(evaluation),
        "spectra": spectra and figures.spectra_figure(spectra, study.classes, titles),
        "learning": shares and figures.learning_figure(evaluation, [*shares, evaluation.rows[0]]),
    }

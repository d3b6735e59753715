"""Dialogs that start a cross-validation, a report or a tuning search."""

from typing import Any

from qtpy.QtWidgets import QAbstractItemView, QLineEdit, QListWidget

from napari_skinseg.experiments.results import latest_evaluation
from napari_skinseg.experiments.specs import EvaluationSpec, ReportSpec, TuningSpec
from napari_skinseg.methods.registry import METHODS
from napari_skinseg.widgets.controls import View, text
from napari_skinseg.widgets.file_dialogs import choose_folder
from napari_skinseg.widgets.forms import SpecForm


def evaluate(view: View) -> None:
    sitting, scheduler = view.bench.at_work(), _scheduler_field()
    methods = _several(list(METHODS))
    methods.item(0).setSelected(True)
    form = SpecForm(
        EvaluationSpec(), ["folds", "minutes", "steps", "seed", "rgb", "learning_curve"]
    )

    def start() -> None:
        chosen = tuple(name for name in METHODS if name in _chosen(methods)) or ("auto",)
        sitting.start(
            EvaluationSpec(
                methods=chosen, scheduler=scheduler.text().strip() or None, **form.stated()
            )
        )

    def score_model() -> None:
        if folder := choose_folder(view, "Choose a model's folder, or another study"):
            sitting.start(EvaluationSpec(model=str(folder)))

    parts = [
        text("The methods to compare, on the same folds. A run that is stopped resumes."),
        methods,
        form.native,
        scheduler,
    ]
    view.ask("Cross-validate", parts, {"Start": start, "Score another study's model…": score_model})


def report(view: View) -> None:
    sitting = view.bench.at_work()
    latest_evaluation(sitting.study)
    columns = _several(sorted({name for case in sitting.study.cases for name in case.columns}))

    form = SpecForm(ReportSpec(out=""), ["identified"])

    def start() -> None:
        if out := choose_folder(view, "Choose a folder for the report"):
            sitting.start(ReportSpec(out=str(out), by=tuple(_chosen(columns)), **form.stated()))

    parts = [
        text("Scores are broken down by diagnosis, and by any columns chosen here."),
        *[columns] * bool(columns.count()),
        form.native,
    ]
    view.ask("Report", parts, {"Choose a folder…": start})


def tune(view: View, method: str, options: dict[str, Any]) -> None:
    sitting, scheduler = view.bench.at_work(), _scheduler_field()
    form = SpecForm(
        TuningSpec(minutes=10, steps=100), ["search", "minutes", "trials", "steps", "seed"]
    )
    form.minutes.tooltip = "The time for the whole search"
    form.steps.tooltip = "Steps in each trial"

    def start() -> None:
        sitting.start(
            TuningSpec(
                method=method,
                options=options,
                scheduler=scheduler.text().strip() or None,
                **form.stated(),
            )
        )

    about = (
        f"Search the settings of {method}. The best go into the advanced settings. Tuning again"
        " continues the search."
    )
    view.ask("Tune", [text(about), form.native, scheduler], {"Start": start})


def _several(names: list[str]) -> QListWidget:
    listing = QListWidget()
    listing.addItems(names)
    listing.setSelectionMode(QAbstractItemView.SelectionMode.MultiSelection)
    listing.setMaximumHeight(140)
    return listing


def _chosen(listing: QListWidget) -> list[str]:
    return [item.text() for item in listing.selectedItems()]


def _scheduler_field() -> QLineEdit:
    field = QLineEdit()
    field.setPlaceholderText("A Dask scheduler's address; empty runs here")
    return field

"""Dialogs that start a cross-validation, a report, a tuning search or a study of bands."""

import re
from contextlib import suppress

from qtpy.QtWidgets import QAbstractItemView, QComboBox, QLineEdit, QListWidget

from napari_skinseg.errors import SkinsegError
from napari_skinseg.evaluation.band_results import BandCurve
from napari_skinseg.evaluation.specs import (
    REASONS,
    BandCurveSpec,
    EvaluationSpec,
    RelianceSpec,
    ReportSpec,
    TuningSpec,
)
from napari_skinseg.evaluation.stored_evaluations import (
    evaluation_titles,
    main_evaluation,
    read_evaluation,
)
from napari_skinseg.methods.registry import METHODS
from napari_skinseg.spectra.specs import BandChoiceSpec
from napari_skinseg.study.disclosure import FEWEST_PATIENTS
from napari_skinseg.study.versions import current_version
from napari_skinseg.widgets.controls import View, advanced, text
from napari_skinseg.widgets.file_dialogs import choose_folder
from napari_skinseg.widgets.forms import SpecForm
from napari_skinseg.workbench import estimates


def method_title(name: str) -> str:
    """The title with the name, which is what messages, reports and the manual use."""
    return f"{METHODS[name].title} ({name})" if name in METHODS else name


def evaluate(view: View) -> None:
    session = view.bench.require_study()
    scheduler = _scheduler_field()
    recipe = session.study.manifest.recipe
    methods = _multiple_choice(list(map(method_title, METHODS)))
    for at, method in enumerate(METHODS.values()):
        methods.item(at).setToolTip(method.summary)
        methods.item(at).setSelected(method.name == recipe.method)
    form = SpecForm(EvaluationSpec(), ["folds", "minutes", "rgb", "learning_curve"])
    more = SpecForm(EvaluationSpec(), ["steps", "seed"])
    length = text()

    def spec() -> EvaluationSpec:
        chosen = [name for name in METHODS if method_title(name) in _chosen(methods)]
        return EvaluationSpec(
            methods=tuple(chosen) or (recipe.method,),
            scheduler=scheduler.text().strip() or None,
            **form.stated() | more.stated(),
        )

    def estimate() -> None:
        with suppress(SkinsegError):
            seconds = estimates.evaluation_seconds(
                session.study, spec(), session.cases.tally["labelled"]
            )
            length.setText(f"This takes {estimates.in_words(seconds)}. You can label meanwhile.")

    estimate()
    for signal in (form.changed, more.changed, methods.itemSelectionChanged):
        signal.connect(estimate)

    def score_model() -> None:
        if folder := choose_folder(view, "Choose a model's folder, or another study"):
            session.start(EvaluationSpec(model=str(folder)))

    parts = [
        text(
            "Choose the methods to compare. Each is scored on patients that it did not train on."
            " The bands, and the settings of the study's method, are those in the Train tab."
        ),
        methods,
        form.native,
        advanced(more.native, scheduler),
        length,
    ]
    actions = {"Start": lambda: session.start(spec()), "Score another study's model…": score_model}
    view.ask("Cross-validate", parts, actions)


def report(view: View) -> None:
    session = view.bench.require_study()
    session.refuse_if_blind("the diagnoses and the others' masks, which a report would show")
    study = session.study
    if (main := main_evaluation(study)) is None and BandCurve.latest(study) is None:
        read_evaluation(study)  # Refuses, as there is nothing to report.
    evaluations = QComboBox(objectName="evaluation")
    for number, title in reversed(evaluation_titles(study).items()):
        evaluations.addItem(f"{number}: {title}", number)
    evaluations.setCurrentIndex(evaluations.findData(main))
    names = sorted({name for case in study.cases for name in case.columns})
    if any(case.excluded for case in study.cases):
        names.append(REASONS)
    columns = _multiple_choice(names)
    columns.setToolTip(f"Click to select. “{REASONS}” shows why cases were excluded")
    form = SpecForm(ReportSpec(out=""), ["pictures", "identified"])

    def start() -> None:
        if out := choose_folder(view, "Choose a folder for the report"):
            chosen = {"by": tuple(_chosen(columns)), "evaluation": evaluations.currentData()}
            session.start(ReportSpec(out=str(out), **chosen | form.stated()))

    parts = [text("A web page for a paper, with each table and figure as a file of its own.")]
    if evaluations.count():
        parts.append(evaluations)
    if names:
        about = (
            "Of the case table it shows the diagnosis, and the columns that you select here. Values"
            f" that fewer than {FEWEST_PATIENTS} patients share are pooled."
        )
        parts += [text(about), columns]
    view.ask("Report", [*parts, form.native], {"Choose a folder…": start})


def tune(view: View) -> None:
    session = view.bench.require_study()
    method = session.study.manifest.recipe.method
    scheduler = _scheduler_field()
    form = SpecForm(TuningSpec(minutes=10), ["minutes"])
    more = SpecForm(TuningSpec(steps=100), ["search", "trials", "steps", "seed"])
    form.minutes.tooltip = "The time for the whole search"
    more.steps.tooltip = "Steps in each trial"

    def start() -> None:
        session.start(
            TuningSpec(
                method=method,
                remember=True,
                scheduler=scheduler.text().strip() or None,
                **form.stated() | more.stated(),
            )
        )

    about = (
        f"Try out settings of “{method_title(method)}” for this many minutes. The best go into"
        " the Train tab's advanced settings. Tuning again continues the search."
    )
    view.ask("Tune", [text(about), form.native, advanced(more.native, scheduler)], {"Start": start})


def choose_bands(view: View) -> None:
    session = view.bench.require_study()
    form = SpecForm(BandChoiceSpec(), ["count", "width"])
    about = "Find the bands that together best tell the approved lesions from their skin."
    actions = {"Choose": lambda: session.start(BandChoiceSpec(**form.stated()))}
    view.ask("Choose bands", [text(about), form.native], actions)


def band_curve(view: View) -> None:
    session = view.bench.require_study()
    scheduler = _scheduler_field()
    length = text()
    methods = _method_field(session.study.manifest.recipe.method)
    counts = QLineEdit(", ".join(map(str, BandCurveSpec().counts)))
    counts.setToolTip("The numbers of bands to try")
    form = SpecForm(BandCurveSpec(), ["band_width", "folds", "minutes"])
    more = SpecForm(BandCurveSpec(), ["steps", "seed"])

    def spec() -> BandCurveSpec:
        return BandCurveSpec(
            counts=_whole_numbers(counts.text()),
            method=methods.currentData(),
            scheduler=scheduler.text().strip() or None,
            **form.stated() | more.stated(),
        )

    def estimate() -> None:
        with suppress(SkinsegError):
            asked = spec()
            cases = session.cases.tally["labelled"]
            fits = asked.folds * (len(set(asked.counts)) + 2)
            words = estimates.in_words(fits * estimates.fit_seconds(asked, cases, asked.method))
            length.setText(f"This takes {words}. You can label meanwhile.")

    estimate()
    for signal in (form.changed, more.changed, counts.textChanged, methods.activated):
        signal.connect(lambda *_: estimate())
    about = (
        "Cross-validate this method on RGB, on all bands, and on each of these numbers of bands."
        " Each fold chooses its own."
    )
    parts = [text(about), methods, counts, form.native, advanced(more.native, scheduler), length]
    view.ask("How many bands are needed?", parts, {"Start": lambda: session.start(spec())})


def reliance(view: View) -> None:
    session = view.bench.require_study()
    form = SpecForm(RelianceSpec(), ["ranges"])
    current_version(session.study)  # Refuses if there is no model.
    about = (
        "Hide each range of wavelengths from the current model in turn, and see how much its Dice"
        " falls on the held-out patients."
    )
    actions = {"Start": lambda: session.start(RelianceSpec(**form.stated()))}
    view.ask("What the model relies on", [text(about), form.native], actions)


def _whole_numbers(typed: str) -> tuple[int, ...]:
    words = re.findall(r"[^\s,;]+", typed)
    if not words or not all(word.isdecimal() for word in words):
        raise SkinsegError("Write the numbers of bands to try like this: 2, 3, 5.")
    return tuple(map(int, words))


def _multiple_choice(names: list[str]) -> QListWidget:
    listing = QListWidget()
    listing.addItems(names)
    listing.setSelectionMode(QAbstractItemView.SelectionMode.MultiSelection)
    listing.setMaximumHeight(140)
    return listing


def _chosen(listing: QListWidget) -> list[str]:
    return [item.text() for item in listing.selectedItems()]


def _method_field(chosen: str) -> QComboBox:
    field = QComboBox()
    for name in METHODS:
        field.addItem(method_title(name), name)
    field.setCurrentText(method_title(chosen))
    return field


def _scheduler_field() -> QLineEdit:
    field = QLineEdit()
    field.setPlaceholderText("To run on a cluster, its Dask scheduler's address")
    return field

"""The Train tab: the study's recipe, live curves and model versions."""

from functools import partial
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QWidget

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.text import pluralise
from napari_skinseg.methods.papers.recipes import PAPER_METHODS
from napari_skinseg.methods.registry import DEFAULT_METHOD, METHODS
from napari_skinseg.operations.modelling import ModelVersionSpec, method_title
from napari_skinseg.study import versions
from napari_skinseg.study.choices import listed
from napari_skinseg.study.records import Recipe
from napari_skinseg.training.specs import TrainingSpec
from napari_skinseg.widgets.clicks_plot import ClicksPlot
from napari_skinseg.widgets.controls import View, advanced, column, row, text
from napari_skinseg.widgets.file_dialogs import choose_folder, name_new
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.widgets.forms import SpecForm
from napari_skinseg.widgets.operation_dialog import ask_for
from napari_skinseg.widgets.training_curves import TrainingCurves
from napari_skinseg.workbench import requests
from napari_skinseg.workbench.bench import Workbench


class TrainTab(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.method = self.choice([], "The method that Retrain uses", self._choose_method)
        self._list_methods()
        self.summary = FittedText(2)
        self.curves = TrainingCurves(bench)
        self.clicks = ClicksPlot(bench)
        self.versions = self.choice([], "The study's models", lambda _: self._describe())
        self.about = text()
        self.device = text()
        self.device.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.limits = SpecForm(TrainingSpec, ["minutes", "steps", "seed", "fresh"])
        self.everyone = self.tick(
            "hold no patient out", "For a final model", lambda ticked: self._change(all=ticked)
        )
        self.bands = text()
        self.all_bands = self.button(
            "Use all bands",
            "Train the next model on the whole spectrum again",
            lambda: self._change(bands=(), band_width=None),
        )
        self._holder = QWidget()
        column(self._holder, self.limits.native, self.everyone)
        self.options: SpecForm | None = None
        self._in_form: tuple[str, dict[str, Any]] | None = None
        tune = self.button(
            "Tune…",
            "Search this method's settings within a time budget",
            partial(ask_for, self, "tune", {"minutes": 10, "remember": True}),
        )
        column(
            self,
            row(text("Method", wrap=False), self.method, stretch=1),
            self.summary,
            row(self.bands, self.all_bands, stretch=0),
            self.device,
            self.curves,
            self.versions,
            self.about,
            self._model_row(),
            self.clicks,
            advanced(self._holder, tune),
            margin=4,
        ).addStretch()
        self.follow(self._show_device, bench.job_changed, bench.study_changed)
        self.follow(self._describe, bench.job_changed)
        self.follow(self._show_recipe, bench.study_changed)
        self.follow(self._show_models, bench.study_changed)
        self._show_recipe()
        self._show_models()

    def spec(self) -> TrainingSpec:
        """What holds for the next Retrain alone. The rest is the study's recipe."""
        return TrainingSpec(**self.limits.stated())

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._show_device()
        if self.bench.session is not None and not self.bench.session.modelling.device:
            self.bench.session.modelling.warm_up()

    def _show_device(self) -> None:
        known = self.bench.session.modelling.device if self.bench.session else ""
        self.device.setText(known)
        self.device.setVisible(bool(known))

    def _list_methods(self) -> None:
        papers = [each.name for each in PAPER_METHODS]
        others = [name for name in METHODS if name not in (DEFAULT_METHOD, *papers)]
        groups = {"": [DEFAULT_METHOD], "From the papers": papers, "From other packages": others}
        self.method.setMaxVisibleItems(len(METHODS) + len(groups))
        for heading, names in groups.items():
            if heading and names:
                self.method.addItem(heading)
                self.method.model().item(self.method.count() - 1).setEnabled(False)
            for name in names:
                self.method.addItem(f"{'    ' if heading else ''}{method_title(name)}", name)
                self.method.model().item(self.method.count() - 1).setToolTip(METHODS[name].summary)

    def _model_row(self) -> QHBoxLayout:
        self.restore = self.button(
            "Use this one", "Restore this version as the current model", self._restore
        )
        self.export = self.button(
            "Export…", "Copy this version to a folder, for a colleague", self._export
        )
        self.bring_in = self.button(
            "Import…", "Add a colleague's model as a new version", self._import
        )
        return row(self.restore, self.export, self.bring_in)

    def _change(self, **changes: Any) -> None:
        try:
            self.bench.require_study().change_recipe(**changes)
        finally:
            self._show_recipe()

    def _choose_method(self, _: str) -> None:
        name = self.method.currentData()
        if name != self._recipe().method:
            self._change(method=name, options={})

    def _change_options(self) -> None:
        assert self.options is not None
        method = self._recipe().method
        usual = dict(METHODS[method].options())
        changes = {key: each for key, each in self.options.stated().items() if each != usual[key]}
        self._in_form = method, changes
        self._change(options=changes)

    def _recipe(self) -> Recipe:
        return self.bench.session.study.manifest.recipe if self.bench.session else Recipe()

    def _show_recipe(self) -> None:
        recipe = self._recipe()
        for control in (self.method, self._holder):
            control.setEnabled(self.bench.session is not None)
        self.method.setCurrentIndex(self.method.findData(recipe.method))
        self.everyone.setChecked(recipe.all)
        wide = f", each {recipe.band_width:g} wide" if recipe.band_width else ""
        self.bands.setText(f"Only the bands at {listed(list(recipe.bands))}{wide}.")
        for part in (self.bands, self.all_bands):
            part.setVisible(bool(recipe.bands))
        # A form that is being typed in must not be replaced.
        if self._in_form != (recipe.method, recipe.options):
            self._in_form = recipe.method, recipe.options
            self._show_options(recipe)

    def _show_options(self, recipe: Recipe) -> None:
        if self.options is not None:
            self.options.native.setParent(None)
        if (method := METHODS.get(recipe.method)) is None:
            self.summary.setText(f"The study's method, {recipe.method}, is not installed.")
            return
        self.summary.setText(method.summary)
        try:
            options = method.options(recipe.options)
        except SkinsegError as problem:
            self.summary.setText(f"{problem.problem.cause} Set it again under Advanced.")
            options = method.options()
        self.options = SpecForm(type(options), type(options).model_fields, dict(options))
        self.options.changed.connect(self.guarded(self._change_options))
        self._holder.layout().addWidget(self.options.native)

    def _show_models(self) -> None:
        modelling = self.bench.session.modelling if self.bench.session else None
        cards, current = (modelling.cards, modelling.current) if modelling else ({}, None)
        chosen = self.versions.currentData()
        is_same_list = self.versions.itemData(0) == max(cards, default=None)
        self.versions.clear()
        for number, card in reversed(cards.items()):
            note = ", current" if number == current else ""
            self.versions.addItem(f"v{number}  {method_title(card.method)}{note}", number)
        # The user's choice stays until a new version comes.
        if is_same_list and chosen in cards:
            self.versions.setCurrentIndex(self.versions.findData(chosen))
        self._describe()

    def _describe(self) -> None:
        session = self.bench.session
        has_model = session is not None and self.versions.currentData() in session.modelling.cards
        for control in (self.versions, self.export):
            control.setVisible(has_model)
        current = session.modelling.current if session else None
        self.restore.setVisible(has_model and self._chosen() != current)
        self.bring_in.setEnabled(session is not None)
        if session is not None and has_model:
            version = self._chosen()
            card = session.modelling.cards[version]
            verdict = versions.standing_of(session.study, version, card).verdict
            self.about.setText(
                f"Trained on {pluralise(len(card.trained_on), 'case')} for"
                f" {pluralise(card.steps, 'step')}. {verdict}"
            )
        elif session is not None and session.modelling.is_training:
            self.about.setText("The first model is being trained.")
        else:
            self.about.setText("No model yet. Label a case or two, then press Retrain.")

    def _chosen(self) -> int:
        return self.versions.currentData()

    def _restore(self) -> None:
        requests.run(self.bench, ModelVersionSpec(restore=self._chosen()))

    def _export(self) -> None:
        version = self._chosen()
        if folder := name_new(self, "Name the model's new folder", f"model-v{version}"):
            requests.run(self.bench, ModelVersionSpec(export_to=folder, version=version))

    def _import(self) -> None:
        if folder := choose_folder(self, "Choose a model's folder"):
            requests.run(self.bench, ModelVersionSpec(import_from=folder))

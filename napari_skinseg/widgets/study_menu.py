"""The Study menu: its entries, and opening studies and files."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QMenu

from napari_skinseg.errors import AmbiguousCubeError, SkinsegError
from napari_skinseg.formats.opening import open_cube
from napari_skinseg.study.folder import MANIFEST, Study, is_study
from napari_skinseg.study.sample import users_sample
from napari_skinseg.widgets import case_dialogs, study_dialogs
from napari_skinseg.widgets.calibration_dialog import calibrate
from napari_skinseg.widgets.controls import Action, View
from napari_skinseg.widgets.file_dialogs import choose_files, choose_folder, choose_table, name_new
from napari_skinseg.widgets.intake_dialog import Intake, start_intake


class StudyMenu:
    def __init__(self, view: View) -> None:
        self._view, self._bench = view, view.bench
        self.menu = QMenu(view)
        groups: list[dict[str, Action]] = [
            {"New study…": self.new, "Open study…": self.open, "Open the sample": self.open_sample},
            {
                "Add files…": self.add_files,
                "Add a folder…": self.add_folder,
                "Add masks…": self._add_masks,
                "Add a case table…": self._add_table,
            },
            {
                "Patient and diagnosis…": partial(case_dialogs.details, view),
                "Calibrate…": partial(calibrate, view),
                "Relink moved cubes…": partial(study_dialogs.relink_cubes, view),
            },
            {
                "Annotator…": partial(study_dialogs.change_annotator, view),
                "Settings…": partial(study_dialogs.settings, view),
            },
            {
                "Export…": partial(study_dialogs.export_results, view),
                "Pack…": partial(study_dialogs.pack_study, view),
                "Merge a pack…": partial(study_dialogs.merge_pack, view),
            },
        ]
        for group in groups:
            for title, action in group.items():
                self.menu.addAction(title).triggered.connect(view.guarded(action))
            self.menu.addSeparator()

    def open_paths(self, paths: Sequence[Path]) -> None:
        """A study opens, one cube shows, and anything more is offered for adding."""
        first = paths[0].parent if paths[0].name == MANIFEST else paths[0]
        if is_study(first):
            self._bench.open_study(Study(first))
            return
        try:
            cube = open_cube(first) if len(paths) == 1 else None
        except SkinsegError as refusal:
            if not (first.is_dir() or isinstance(refusal, AmbiguousCubeError)):
                raise
            cube = None
        if cube is None:
            self.add(paths)
        else:
            self._bench.show_cube(cube)

    def add(self, paths: Sequence[Path]) -> None:
        sitting = self._bench.sitting
        if paths and (folder := sitting.study.folder if sitting else self._name_study()):
            start_intake(self._view, Intake(folder, list(paths)))

    def new(self) -> None:
        if folder := self._name_study():
            self._bench.open_study(Study.create(folder))

    def open(self) -> None:
        if folder := choose_folder(self._view, "Choose a study's folder"):
            self._bench.open_study(Study(folder))

    def open_sample(self) -> None:
        def opened(study: Study) -> None:
            self._bench.open_study(study)
            if not study.manifest.current_model and not self._bench.at_work().modelling.is_busy:
                self._bench.say(
                    "These cubes are synthetic, and most are approved already. Press Retrain."
                )

        self._bench.errand(lambda _: users_sample(), opened)

    def add_files(self) -> None:
        self.add(choose_files(self._view, "Choose cubes or photographs"))

    def add_folder(self) -> None:
        if folder := choose_folder(self._view, "Choose the camera's folder"):
            self.add([folder])

    def _name_study(self) -> Path | None:
        return name_new(self._view, "Name the new study's folder", "study")

    def _add_masks(self) -> None:
        folder = self._bench.at_work().saved_study().folder
        if masks := choose_folder(self._view, "Choose the folder of masks"):
            start_intake(self._view, Intake(folder, masks=masks))

    def _add_table(self) -> None:
        folder = self._bench.at_work().saved_study().folder
        if table := choose_table(self._view):
            start_intake(self._view, Intake(folder, table=table))

"""The Study menu: its entries, and opening studies and files."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QWidget

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.cubes.opening import open_cube
from napari_skinseg.study.folder import MANIFEST, Study, is_study
from napari_skinseg.study.sample import users_sample
from napari_skinseg.study.versions import current_version
from napari_skinseg.widgets import (
    annotator_dialog,
    case_dialogs,
    rename_dialog,
    tidy_dialogs,
    welcome,
)
from napari_skinseg.widgets.calibration_dialog import calibrate
from napari_skinseg.widgets.controls import Action, View
from napari_skinseg.widgets.figure_saving import save_view
from napari_skinseg.widgets.file_dialogs import choose_files, choose_folder, choose_table, name_new
from napari_skinseg.widgets.intake_dialog import start_intake
from napari_skinseg.widgets.operation_dialog import ask_for
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.preferences import new_study_folder

_ALWAYS = ("New study…", "Open study…", "Open the sample", "Add files…", "Add a folder…")


class StudyMenu(View):
    """A hidden view that holds the menu, which the panel shows on a button as `entries`."""

    def __init__(self, bench: Workbench, parent: QWidget) -> None:
        super().__init__(bench, parent)
        self.hide()
        self.entries = self.menu(
            {
                "New study…": self.new,
                "Open study…": self.open,
                "Open the sample": self.open_sample,
                "Close study": bench.close_study,
            },
            {
                "Add files…": self.add_files,
                "Add a folder…": self.add_folder,
                "Add masks…": self._add_masks,
                "Add a case table…": self._add_table,
            },
            {
                "Patient and diagnosis…": lambda: tidy_dialogs.edit(
                    self, [case_dialogs.require_chosen_case(self)[1].id]
                ),
                "Calibrate…": partial(calibrate, self),
                "Relink moved cubes…": partial(ask_for, self, "relink"),
            },
            {
                "Annotator…": partial(annotator_dialog.ask_who, self),
                "Settings…": partial(ask_for, self, "configure"),
                "Rename or merge…": partial(rename_dialog.rename, self),
            },
            {
                "Export…": partial(ask_for, self, "export"),
                "Save the view as a figure…": partial(save_view, self),
                "Outline another folder…": self._predict_folder,
                "Pack…": partial(ask_for, self, "pack"),
                "Merge a pack…": partial(ask_for, self, "merge"),
            },
        )
        self.entries.aboutToShow.connect(self._offer_what_applies)

    def _offer_what_applies(self) -> None:
        bench = self.bench
        has_picture = bench.cube is not None
        has_study = bench.session is not None
        own = dict.fromkeys(_ALWAYS, True) | {
            "Close study": has_study or has_picture,
            "Save the view as a figure…": has_picture,
        }
        for entry in self.entries.actions():
            entry.setVisible(entry.isSeparator() or own.get(entry.text(), has_study))

    def choose(self, choice: str | Path) -> None:
        """One of the welcome view's buttons, or a recent study."""
        actions: dict[str, Action] = {
            welcome.NEW: self.add_folder,
            welcome.OPEN: self.open,
            welcome.PACK: partial(self.open, "Choose the pack's folder"),
            welcome.SAMPLE: self.open_sample,
        }
        if isinstance(choice, Path):
            self.drop([choice])
        else:
            self.guarded(actions[choice])()

    def drop(self, paths: Sequence[Path]) -> None:
        self.guarded(partial(self.open_paths, paths))()

    def open_paths(self, paths: Sequence[Path]) -> None:
        """A study opens, one cube shows, and anything more is offered for adding."""
        first = paths[0].parent if paths[0].name == MANIFEST else paths[0]
        if is_study(first):
            self.bench.open_study(Study(first))
            return
        try:
            cube = open_cube(first) if len(paths) == 1 else None
        except SkinsegError as refusal:
            # The Add dialog asks for whatever must be said about a cube.
            if not (first.is_dir() or refusal.problem.remedies):
                raise
            cube = None
        if cube is None:
            self.add(paths)
        else:
            self.bench.show_cube(cube)

    def add(self, paths: Sequence[Path]) -> None:
        if paths:
            session = self.bench.session
            folder = session.study.folder if session else new_study_folder(paths[0])
            start_intake(self, folder, images=paths)

    def add_unassigned(self) -> None:
        self.add(self.bench.unassigned_files)

    def new(self) -> None:
        if folder := name_new(self, "Name the new study's folder", "study"):
            self.bench.open_study(Study.create(folder))

    def open(self, title: str = "Choose a study's folder") -> None:
        if folder := choose_folder(self, title):
            self.bench.open_study(Study(folder))

    def open_sample(self) -> None:
        def opened(study: Study) -> None:
            session = self.bench.open_study(study)
            if not study.manifest.current_model and not session.modelling.is_busy:
                self.bench.say(
                    "These cubes are synthetic, and most are approved already. Press Retrain."
                    " For your own pictures, choose Study → Close study."
                )

        self.bench.long_task.run(lambda _: users_sample(), opened)

    def add_files(self) -> None:
        self.add(choose_files(self, "Choose cubes or photographs"))

    def add_folder(self) -> None:
        if folder := choose_folder(self, "Choose a folder of cubes or photographs"):
            self.add([folder])

    def _predict_folder(self) -> None:
        current_version(self.bench.require_study().study)
        if images := choose_folder(self, "Choose the pictures for the model to outline"):
            ask_for(self, "predict", {"images": [images]})

    def _add_masks(self) -> None:
        folder = self.bench.require_study().saved_study().folder
        if masks := choose_folder(self, "Choose the folder of masks"):
            start_intake(self, folder, masks=masks)

    def _add_table(self) -> None:
        folder = self.bench.require_study().saved_study().folder
        if table := choose_table(self):
            start_intake(self, folder, table=table)

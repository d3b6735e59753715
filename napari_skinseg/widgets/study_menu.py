"""The Study menu: everything that is done to a study as a whole."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from qtpy.QtWidgets import QCheckBox, QComboBox, QFileDialog, QLineEdit, QMenu

from napari_skinseg.errors import AmbiguousCubeError, SkinsegError
from napari_skinseg.formats.opening import open_cube
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.study import packs
from napari_skinseg.study.cubes import recalibrate
from napari_skinseg.study.export import MaskFormat, export
from napari_skinseg.study.folder import MANIFEST, Study, is_study
from napari_skinseg.study.relinking import relink
from napari_skinseg.study.sample import users_sample
from napari_skinseg.widgets import case_dialogs
from napari_skinseg.widgets.controls import Action, View, row, text
from napari_skinseg.widgets.intake_dialog import Intake, choose_folder, choose_table, start_intake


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
                "Calibrate…": self._calibrate,
                "Relink moved cubes…": self._relink,
            },
            {"Annotator…": self.change_annotator, "Settings…": self._settings},
            {"Export…": self._export, "Pack…": self._pack, "Merge a pack…": self._merge},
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
        if paths and (
            folder := (
                sitting.study.folder
                if sitting
                else self._name_folder("Name the new study's folder", "study")
            )
        ):
            start_intake(self._view, Intake(folder, list(paths)))

    def new(self) -> None:
        if folder := self._name_folder("Name the new study's folder", "study"):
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
        self.add(
            [
                Path(name)
                for name in QFileDialog.getOpenFileNames(self._view, "Choose cubes or photographs")[
                    0
                ]
            ]
        )

    def add_folder(self) -> None:
        self.add(list(filter(None, [choose_folder(self._view, "Choose the camera's folder")])))

    def change_annotator(self) -> None:
        sitting, name, blind = (
            self._bench.at_work(),
            QComboBox(),
            QCheckBox("Blind: hide the model, the diagnosis and other annotators"),
        )
        name.setEditable(True)
        name.addItems(
            list(
                dict.fromkeys(
                    [
                        sitting.annotator,
                        sitting.study.manifest.lead_annotator,
                        *sitting.annotators(),
                    ]
                )
            )
        )
        blind.setChecked(sitting.blind)
        about = text(
            "Each annotator has their own masks. The truth is the consensus, else that of"
            f" {sitting.study.manifest.lead_annotator}."
        )
        self._view.ask(
            "Annotator",
            [about, name, blind],
            {"Work as": lambda: sitting.work_as(name.currentText(), blind.isChecked())},
        )

    def _name_folder(self, title: str, suggestion: str) -> Path | None:
        name = QFileDialog.getSaveFileName(self._view, title, str(Path.home() / suggestion))[0]
        return Path(name) if name else None

    def _study(self) -> Study:
        """Saved, and a copy of its own for a background thread."""
        sitting = self._bench.at_work()
        sitting.save_now()
        return Study(sitting.study.folder)

    def _done(self, message: str, problem: bool = False) -> None:
        if (sitting := self._bench.sitting) is not None:
            sitting.reload()
            if sitting.case is not None:
                sitting.open_case(sitting.case.id)
        self._bench.say(message, problem)

    def _add_masks(self) -> None:
        folder = self._study().folder
        if masks := choose_folder(self._view, "Choose the folder of masks"):
            start_intake(self._view, Intake(folder, masks=masks))

    def _add_table(self) -> None:
        folder = self._study().folder
        if table := choose_table(self._view):
            start_intake(self._view, Intake(folder, table=table))

    def _calibrate(self) -> None:
        _, case = case_dialogs.at_case(self._view)
        everyone = QCheckBox("Every case that is in counts, or was calibrated")
        study = self._study()

        def apply(to_all: bool, **options: Any) -> None:
            ids = [
                each.id
                for each in study.cases
                if each.id == case.id or (to_all and (each.scale == "counts" or each.calibration))
            ]
            self._bench.errand(
                lambda _: recalibrate(study, ids, Reading(**options)),
                lambda _: self._done(f"Calibration changed for {len(ids)} cases."),
            )

        def from_files() -> None:
            to_all = everyone.isChecked()
            if white := QFileDialog.getOpenFileName(self._view, "Choose the white reference")[0]:
                dark = QFileDialog.getOpenFileName(
                    self._view, "Choose the dark reference, or cancel for none"
                )[0]
                apply(to_all, white=white, dark=dark or None)

        def from_tile(to_all: bool, corners: np.ndarray) -> None:
            top_left, bottom_right = (
                np.rint([corners.min(0), corners.max(0) + 1])
                .clip(0, case.shape[1:])
                .astype(int)
                .tolist()
            )
            apply(to_all, white_region=(*top_left, *bottom_right))

        def draw_tile() -> None:
            self._bench.tools.draw("rectangle", partial(from_tile, everyone.isChecked()))
            self._bench.say("Drag a rectangle on the white tile.")

        actions: dict[str, Action] = {
            "Choose references…": from_files,
            "Draw the white tile": draw_tile,
            "Use those beside it": lambda: apply(everyone.isChecked()),
            "None": lambda: apply(everyone.isChecked(), find_references=False),
        }
        self._view.ask(
            "Calibrate",
            [text(f"Now: {case.calibration or f'{case.scale}, as stored'}."), everyone],
            actions,
        )

    def _relink(self) -> None:
        study = self._study()

        def done(outcome: tuple[list[str], list[str]]) -> None:
            found, lost = outcome
            self._done(
                f"Relinked {len(found)} cases."
                + f" Still missing: {', '.join(lost)}." * bool(lost),
                bool(lost),
            )

        if folder := choose_folder(self._view, "Where are the cubes now?"):
            self._bench.errand(partial(relink, study, folder), done)

    def _settings(self) -> None:
        study = self._study()
        lead, risks, added = (
            QLineEdit(study.manifest.lead_annotator),
            QLineEdit(", ".join(study.manifest.risk_order)),
            QLineEdit(),
        )
        risks.setPlaceholderText("melanoma, nevus")
        added.setPlaceholderText("marker ink")

        def save() -> None:
            study.configure(lead.text(), risks.text().split(","))
            if added.text().strip():
                study.add_class(added.text())
            self._done("The settings are saved.")

        fields = {"Lead annotator": lead, "Diagnoses, riskiest first": risks, "Add a class": added}
        self._view.ask(
            "Settings",
            [row(text(title, wrap=False), each, stretch=1) for title, each in fields.items()],
            {"Save": save},
        )

    def _export(self) -> None:
        study, kind = self._study(), QComboBox()
        kind.addItems(["png", "tiff", "envi"])
        cubes, nnunet = (
            QCheckBox("Calibrated cubes, as ENVI"),
            QCheckBox("The study and its folds for nnU-Net"),
        )

        def start() -> None:
            wanted = cast(MaskFormat, kind.currentText()), cubes.isChecked(), nnunet.isChecked()
            if out := choose_folder(self._view, "Choose a folder to export to"):
                self._bench.errand(
                    partial(export, study, out, *wanted),
                    lambda left: self._bench.say(
                        " ".join([f"Exported to {out}", *left]), bool(left)
                    ),
                )

        parts = [
            text("Approved masks, class spectra and lesion measurements."),
            row(text("Masks as", wrap=False), kind, stretch=1),
            cubes,
            nnunet,
        ]
        self._view.ask("Export", parts, {"Choose a folder…": start})

    def _pack(self) -> None:
        study, annotator, identified = (
            self._study(),
            QLineEdit(),
            QCheckBox("Keep case names, patient ids and diagnoses"),
        )
        annotator.setPlaceholderText("Who will label in it")

        def start() -> None:
            wanted = identified.isChecked(), annotator.text().strip() or None
            if out := self._name_folder("Name the pack's folder", "pack"):
                self._bench.errand(
                    partial(packs.pack, study, out, *wanted),
                    lambda _: self._bench.say(f"The pack is in {out}"),
                )

        self._view.ask(
            "Pack",
            [text(f"A small copy that needs no cubes. {packs.APPROXIMATE}"), annotator, identified],
            {"Name the pack…": start},
        )

    def _merge(self) -> None:
        study = self._study()
        if folder := choose_folder(self._view, "Choose the pack"):
            self._bench.errand(
                partial(packs.merge, study, Study(folder)),
                lambda lines: self._done("\n".join(lines) or "There was nothing new to merge."),
            )

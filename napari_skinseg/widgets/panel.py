"""The dock widget that holds it all."""

from functools import partial
from typing import Any

import napari
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtWidgets import QFrame, QScrollArea, QTabWidget, QWidget

from napari_skinseg.imaging.views import VIEWS
from napari_skinseg.widgets import case_dialogs
from napari_skinseg.widgets.controls import View, column, plain_tip, row, tell, text
from napari_skinseg.widgets.job_bar import JobBar
from napari_skinseg.widgets.label_tab import CLASS_KEYS, TOOLS, LabelTab
from napari_skinseg.widgets.review_tab import ReviewTab, describe_prediction
from napari_skinseg.widgets.spectrum_dock import SpectrumDock
from napari_skinseg.widgets.study_menu import StudyMenu
from napari_skinseg.widgets.train_tab import TrainTab
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.sitting import Sitting
from napari_skinseg.workbench.tools import BRUSH

SPECTRUM_DOCK = "Spectrum"
_POLL_MILLISECONDS = 15
_LABEL, _REVIEW = 0, 1


class Panel(View):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(Workbench.of(napari_viewer))
        bench = self.bench
        self.study_menu = StudyMenu(self)
        self.title = text()
        self.case = text()
        self.facts = text()
        self.predicted = text()
        self.case.setAlignment(Qt.AlignmentFlag.AlignCenter)
        menu = self.button("Study", "Open, add, calibrate, export and more", lambda: None)
        menu.setMenu(self.study_menu.menu)
        self._set_up_tabs()
        self.approve = self.button(
            "Approve and next",
            "Mark this mask as finished, and open the next unfinished case",
            self._approve,
            "Y",
        )
        self.job_bar = JobBar(bench, self.train_tab.spec)
        self.stepping = self._stepping_row()
        self.starts = self._first_steps()
        parts = (
            row(menu, self.title, stretch=1),
            self.stepping,
            self.facts,
            *self.starts.values(),
            self.tabs,
            self.predicted,
            self.approve,
            self.job_bar,
        )
        column(self, *parts, margin=4).setStretchFactor(self.tabs, 1)
        self._bind_keys()
        self.follow(
            self._show,
            bench.study_changed,
            bench.case_changed,
            bench.queue_changed,
            bench.labelling.changed,
            bench.overlays.changed,
        )
        self.spectrum = _spectrum_dock(bench)
        self._timer = QTimer(self, interval=_POLL_MILLISECONDS, timeout=self._poll)
        self._timer.start()
        self._show()

    def sizeHint(self) -> QSize:
        return QSize(350, 560)

    def minimumSizeHint(self) -> QSize:
        return QSize(340, 380)

    def _poll(self) -> None:
        self.bench.poll()

    def _set_up_tabs(self) -> None:
        self.label_tab = LabelTab(self.bench)
        self.review_tab = ReviewTab(self.bench, self._correct)
        self.train_tab = TrainTab(self.bench)
        self.tabs = QTabWidget()
        self.tabs.addTab(_scrolling(self.label_tab), "Label")
        self.tabs.addTab(_scrolling(self.review_tab), "Review")
        self.tabs.addTab(_scrolling(self.train_tab), "Train")
        self.tabs.tabBarClicked.connect(lambda: setattr(self.review_tab, "reviewing", False))

    def _stepping_row(self) -> QWidget:
        back = self.button("◀", "The previous case", lambda: self.bench.at_work().step(-1), ",")
        onward = self.button("▶", "The next case", lambda: self.bench.at_work().step(1), ".")
        holder = QWidget()
        column(holder, row(back, self.case, onward, stretch=1))
        return holder

    def _first_steps(self) -> dict[str, QWidget]:
        """The buttons that say what to do next while there is nothing to label."""
        menu = self.study_menu
        return {
            "loose": self.button(
                "Label this in a study…",
                "Labelling needs a study, which saves every stroke",
                lambda: menu.add(self.bench.loose) if self.bench.loose else menu.open_sample(),
            ),
            "folder": self.button(
                "Add a folder of cubes…",
                "Cubes or photographs, with any references and masks beside them",
                menu.add_folder,
            ),
            "open": self.button("Open a study…", "Carry on with a study", menu.open),
            "sample": self.button(
                "Try the sample", "A small study of synthetic cubes", menu.open_sample
            ),
        }

    def _bind_keys(self) -> None:
        bench, labelling = self.bench, self.bench.labelling
        keys: dict[str, Any] = {
            "A": labelling.accept,
            "Y": self._approve,
            "W": self._correct,
            "Q": partial(case_dialogs.flag, self),
            "R": self.job_bar.start,
            "O": lambda: labelling.configure(filled=not labelling.filled),
            "Ctrl+Z": labelling.undo,
            "Ctrl+Shift+Z": labelling.redo,
        }
        keys |= {
            key: lambda by=by: bench.at_work().step(by)
            for key, by in ((",", -1), (".", 1), ("N", 1))
        }
        keys |= {key: partial(bench.tools.choose_class, value) for value, key in CLASS_KEYS.items()}
        keys |= {key: partial(bench.tools.use, tool) for tool, (_, key) in TOOLS.items()}
        keys |= {f"F{at}": partial(bench.scene.set_view, name) for at, name in enumerate(VIEWS, 1)}
        for key, action in keys.items():
            self.key(key, action)

    def _approve(self) -> None:
        correcting = self.review_tab.reviewing
        case_dialogs.approve(self, trusting=correcting or self.tabs.currentIndex() == _REVIEW)
        if correcting:
            self.review_tab.reviewing = False
            self.tabs.setCurrentIndex(_REVIEW)

    def _correct(self) -> None:
        self.bench.tools.use(BRUSH)
        self.review_tab.reviewing = self.review_tab.reviewing or self.tabs.currentIndex() == _REVIEW
        self.tabs.setCurrentIndex(_LABEL)

    def _show(self) -> None:
        sitting, cube = self.bench.sitting, self.bench.scene.cube
        case = sitting and sitting.case
        empty = sitting is None or not sitting.study.cases
        shown = {
            "loose": cube is not None and not case and bool(self.bench.loose),
            "folder": empty,
            "open": sitting is None,
            "sample": sitting is None,
        }
        for name, button in self.starts.items():
            button.setVisible(shown[name])
        self.stepping.setVisible(not empty)
        self.approve.setEnabled(self.bench.labelling.editor is not None)
        tell(self.predicted, describe_prediction(self.bench.overlays.shown))
        if sitting is None:
            self.title.setText("No study is open")
        else:
            done = sum(each.status == "approved" for each in sitting.review.rows.values())
            self.title.setText(
                f"{sitting.study.folder.name}: {done}/{len(sitting.study.cases)} done"
            )
            self.title.setToolTip(plain_tip(str(sitting.study.folder)))
        if sitting and case:
            self._show_case(sitting)
        else:
            self.case.setText("")
            calibration = cube and cube.calibration and f" ({cube.calibration.description})"
            tell(
                self.facts,
                f"{cube.path.name}: {cube.scale}{calibration or ''}"
                if cube
                else "Drag in a cube or a photograph, or:" * empty,
            )

    def _show_case(self, sitting: Sitting) -> None:
        case, problem = sitting.case, sitting.autosave.problem
        assert case is not None
        self.case.setText(f"{case.id} · {sitting.status(case.id)}")
        truth = sitting.study.truth_annotator(case.id)
        facts = [
            case.patient or "no patient id",
            not sitting.blind and case.diagnosis,
            case.values,
            case.stand_in and "approximate spectra",
            case.synthetic and "synthetic" not in (case.patient or "") and "synthetic",
            f"as {sitting.annotator}{', blind' * sitting.blind}"
            + (" (the truth)" if truth == sitting.annotator else f"; the truth is {truth}'s"),
            not sitting.blind and case.flag and f"⚑ {case.flag}",
        ]
        tell(
            self.facts,
            f"⚠ NOT SAVED. {problem}"
            if problem
            else " · ".join(str(fact) for fact in facts if fact),
        )


def _scrolling(tab: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setWidget(tab)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return area


def _spectrum_dock(bench: Workbench) -> SpectrumDock:
    """Reopening the panel finds the one that is there."""
    window = bench.viewer.window
    if SPECTRUM_DOCK not in window.dock_widgets:
        window.add_dock_widget(SpectrumDock(bench), name=SPECTRUM_DOCK, area="bottom")
    return window.dock_widgets[SPECTRUM_DOCK]

"""The dock widget that holds it all."""

from functools import partial

import napari
from napari.settings import get_settings
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QFrame, QHBoxLayout, QScrollArea, QTabWidget, QWidget

from napari_skinseg.widgets import annotator_dialog, case_dialogs
from napari_skinseg.widgets.arrivals import Arrivals
from napari_skinseg.widgets.bands.tab import BandsTab
from napari_skinseg.widgets.canvas import CanvasNotes, RemovalGuard, canvas_of
from napari_skinseg.widgets.cases_tab import CasesTab
from napari_skinseg.widgets.controls import PRIMARY, Action, View, column, plain_tip, row
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.widgets.job_bar import JobBar
from napari_skinseg.widgets.keys import bind_keys, show_key_sheet
from napari_skinseg.widgets.label_tab import LabelTab
from napari_skinseg.widgets.review_tab import ReviewTab
from napari_skinseg.widgets.spectrum_dock import SpectrumDock
from napari_skinseg.widgets.study_menu import StudyMenu
from napari_skinseg.widgets.train_tab import TrainTab
from napari_skinseg.widgets.welcome import Welcome
from napari_skinseg.workbench import guidance, requests
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.tools import BORDER

SPECTRUM_DOCK = "Spectrum"
_POLL_MILLISECONDS = 10
_LAYER_DOCKS = ("layer list", "layer controls")


class Panel(View):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(Workbench.of(napari_viewer))
        bench = self.bench
        self.study_menu = StudyMenu(bench, self)
        self.facts = FittedText(2)
        self.next_step = FittedText(2, bold=True)
        self._set_up_tabs()
        self._set_up_main_buttons()
        self.job_bar = JobBar(bench)
        self.job_bar.retrain_pressed.connect(self.guarded(self.retrain))
        self.job_bar.disputed_pressed.connect(self.guarded(self._review_disputed))
        parts = (
            self._study_row(),
            Arrivals(bench),
            self._case_row(),
            self.facts,
            self.tabs,
            self.next_step,
            row(self.approve, self.label_it, self.outline_it, self.add_folder),
            self.job_bar,
        )
        column(self, *parts, margin=4).setStretchFactor(self.tabs, 1)
        self._set_up_window()
        own_keys: dict[str, Action] = {
            "Y": partial(case_dialogs.approve, self),
            "W": self._correct,
            "Q": partial(case_dialogs.flag, self),
            "R": self.retrain,
            "T": self.toggle_layer_docks,
        }
        bind_keys(self, own_keys)
        self.follow(self._follow_study, bench.study_changed)
        self.follow(self._show, bench.case_changed, bench.cases_changed, bench.tools.changed)
        self.follow(self._begin, bench.study_opened)
        self._follow_study()

    def sizeHint(self) -> QSize:
        return QSize(350, 560)

    def minimumSizeHint(self) -> QSize:
        return QSize(340, 380)

    def retrain(self) -> None:
        requests.run(self.bench, self.train_tab.spec())

    def toggle_layer_docks(self) -> None:
        window = self.window()
        docks = [
            dock for dock in window.findChildren(QDockWidget) if dock.objectName() in _LAYER_DOCKS
        ]
        hidden = all(dock.isHidden() for dock in docks)
        for part in (*docks, window.statusBar()):
            part.setVisible(hidden)
        window.resizeDocks(docks, [window.height() // 2] * len(docks), Qt.Orientation.Vertical)

    def _review_disputed(self) -> None:
        self.bench.require_study().review_disputed()
        self.tabs.setCurrentIndex(1)

    def _set_up_window(self) -> None:
        """Add the parts outside the dock, except those that an earlier panel has left there."""
        bench = self.bench
        window = self.bench.viewer.window
        if SPECTRUM_DOCK not in window.dock_widgets:
            window.add_dock_widget(SpectrumDock(bench), name=SPECTRUM_DOCK, area="bottom")
        self.spectrum = window.dock_widgets[SPECTRUM_DOCK]
        self.spectrum.follow_cube()
        canvas = canvas_of(self.spectrum.parentWidget().parentWidget())
        if canvas.findChild(RemovalGuard) is None:
            RemovalGuard(bench.viewer, canvas)
            # The mouse goes on editing once the panel is closed, so saving must go on too.
            QTimer(canvas, interval=_POLL_MILLISECONDS, timeout=bench.poll).start()
        self.notes = CanvasNotes(bench, canvas, self)
        self.welcome = Welcome(bench, canvas)
        self.welcome.chosen.connect(self.study_menu.choose)
        self.destroyed.connect(self.welcome.deleteLater)
        # napari's own reader takes this ending for Radiance pictures, and fails on a cube.
        plugins = get_settings().plugins
        plugins.extension2reader = {"*.hdr": "napari-skinseg", **plugins.extension2reader}

    def _set_up_tabs(self) -> None:
        self.label_tab = LabelTab(self.bench)
        self.review_tab = ReviewTab(self.bench)
        self.cases_tab = CasesTab(self.bench)
        self.train_tab = TrainTab(self.bench)
        self.bands_tab = BandsTab(self.bench)
        self._on_bands = False
        self.tabs = QTabWidget()
        policy = self.tabs.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.tabs.setSizePolicy(policy)
        self.tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.addTab(_scrolling(self.label_tab), "Label")
        self.tabs.addTab(_scrolling(self.cases_tab), "Cases")
        self.tabs.addTab(_scrolling(self.review_tab), "Review")
        self.tabs.addTab(_scrolling(self.train_tab), "Train")
        self.tabs.addTab(_scrolling(self.bands_tab), "Bands")
        self.tabs.currentChanged.connect(self._follow_tab)

    def _set_up_main_buttons(self) -> None:
        menu = self.study_menu
        self.approve = self.button(
            "Approve and next",
            "Approve the outline that is on screen, and open the next unfinished case",
            partial(case_dialogs.approve, self),
            "Y",
        )
        self.label_it = self.button(
            "Label this in a study…",
            "Labelling needs a study, which saves every stroke",
            menu.add_unassigned,
        )
        self.outline_it = self.button(
            "Outline it",
            "Show the model's outline, without adding the picture",
            partial(requests.predict_shown, self.bench),
        )
        self.add_folder = self.button(
            "Add a folder…",
            "Cubes or photographs, with any references and masks beside them",
            menu.add_folder,
        )
        for button in (self.approve, self.label_it, self.add_folder):
            button.setStyleSheet(PRIMARY)

    def _study_row(self) -> QHBoxLayout:
        menu = self.button("Study", "Open, add, calibrate, export and more", lambda: None)
        menu.setMenu(self.study_menu.entries)
        menu.setMinimumWidth(72)
        self.title = FittedText(1.7, centred=True)
        self.identity = self.button(
            "Who", "Who is labelling", partial(annotator_dialog.ask_who, self)
        )
        keys = self.button("?", "The keys", partial(show_key_sheet, self), "?")
        return row(menu, self.title, self.identity, keys, stretch=1)

    def _case_row(self) -> QHBoxLayout:
        study = self.bench.require_study
        self.case = FittedText(1.7, centred=True, bold=True)
        self._steps = (
            self.button("◀", "The previous case", lambda: study().step(-1), ","),
            self.button("▶", "The next case", lambda: study().step(1), "."),
        )
        return row(self._steps[0], self.case, self._steps[1], stretch=1)

    def _begin(self) -> None:
        self.tabs.setCurrentIndex(0)
        if self.bench.require_study().identity is None:
            annotator_dialog.ask_who(self)

    def _follow_tab(self) -> None:
        on_bands = self.tabs.currentWidget().widget() is self.bands_tab
        if on_bands != self._on_bands:
            self._on_bands = on_bands
            self.bands_tab.set_active(on_bands)

    def _correct(self) -> None:
        self.bench.tools.use(BORDER)
        self.tabs.setCurrentIndex(0)

    def _follow_study(self) -> None:
        cases = self.bench.session.study.cases if self.bench.session else []
        self._has_cubes = any(case.recording.scale != "photograph" for case in cases)
        self._show()

    def _show_tabs(self, has_cases: bool) -> None:
        """Only those that apply to what is open."""
        has_spectra = self._has_cubes or self.bench.spectra.cube is not None
        own = {self.label_tab: True, self.bands_tab: has_spectra}
        tabs = self.tabs
        wanted = [own.get(tabs.widget(at).widget(), has_cases) for at in range(tabs.count())]
        if not wanted[tabs.currentIndex()]:
            tabs.setCurrentIndex(0)
        for at, is_wanted in enumerate(wanted):
            if tabs.isTabVisible(at) != is_wanted:
                tabs.setTabVisible(at, is_wanted)
        tabs.setVisible(has_cases or self.bench.cube is not None)

    def _show(self) -> None:
        bench = self.bench
        session = self.bench.session
        has_cases = session is not None and bool(session.study.cases)
        unassigned = bench.case is None and bench.cube is not None and bool(bench.unassigned_files)
        self.label_it.setVisible(unassigned)
        self.outline_it.setVisible(
            unassigned and bool(session and session.modelling.current and not session.blind)
        )
        self.add_folder.setVisible(not has_cases and not unassigned)
        self.approve.setVisible(has_cases and not unassigned)
        self.approve.setEnabled(bench.case is not None)
        for button in self._steps:
            button.setVisible(has_cases)
        self._show_tabs(has_cases)
        self.facts.setText(guidance.case_facts(bench))
        self.next_step.setText(guidance.next_step(bench))
        self.title.setText(guidance.progress(session))
        self.case.setText(guidance.case_title(session))
        name = guidance.annotator_title(session)
        self.identity.setVisible(session is not None)
        self.identity.setText(
            self.fontMetrics()
            .elidedText(name, Qt.TextElideMode.ElideMiddle, 110)
            .replace("&", "&&")
        )
        self.identity.setToolTip(plain_tip(f"{name} is labelling. Click to change."))


def _scrolling(tab: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setWidget(tab)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return area

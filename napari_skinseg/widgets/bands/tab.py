"""The Bands tab: pages that are each for one kind of spectral question."""

from functools import partial

from qtpy.QtWidgets import QStackedWidget

from napari_skinseg.widgets.bands.border_page import BorderPage
from napari_skinseg.widgets.bands.camera_page import CameraPage
from napari_skinseg.widgets.bands.explore_page import ExplorePage
from napari_skinseg.widgets.bands.groups_page import GroupsPage
from napari_skinseg.widgets.bands.maps_page import MapsPage
from napari_skinseg.widgets.bands.prepare_page import PreparePage
from napari_skinseg.widgets.bands.regions_page import RegionsPage
from napari_skinseg.widgets.controls import View, column, grid, rule
from napari_skinseg.workbench.bench import Workbench

# So that the pages' names are not taken for the controls of a page.
_FLAT = "QPushButton:!checked:!hover { background: transparent; }"


class BandsTab(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.regions = RegionsPage(bench)
        self.groups = GroupsPage(bench)
        self.maps = MapsPage(bench)
        self.border = BorderPage(bench)
        self.explore = ExplorePage(bench)
        self.prepare = PreparePage(bench)
        self.camera = CameraPage(bench)
        pages = {
            "Regions": (self.regions, "This case's picks and regions, and reference spectra"),
            "Groups": (self.groups, "The study's spectra by group, and where two groups differ"),
            "Maps": (self.maps, "Erythema, melanin, water, and your own expressions"),
            "Border": (self.border, "The spectrum or a map against distance from the border"),
            "Explore": (self.explore, "Clusters, unmixing, thresholds and scatter plots"),
            "Prepare": (self.prepare, "Drop bands, smooth and normalise, for plots and models"),
            "Camera": (self.camera, "Which few bands would be enough, and which the model uses"),
        }
        self._pages = QStackedWidget()
        self._buttons = []
        for at, (name, (page, tip)) in enumerate(pages.items()):
            self._pages.addWidget(page)
            self._buttons.append(self.button(name, tip, partial(self._open, at), checkable=True))
            self._buttons[-1].setStyleSheet(_FLAT)
        self._buttons[0].setChecked(True)
        column(self, grid(self._buttons, 4), rule(), self._pages, margin=4).setStretch(2, 100)
        self.follow(self._follow_pick, bench.tools.picked)
        self.destroyed.connect(lambda: bench.study_plots.hide())
        # Later, as that redraws parts of the panel that are half deleted now.
        self.destroyed.connect(lambda: bench.tasks.post(bench.explorer.set_active, False))

    def set_active(self, active: bool) -> None:
        """While the tab shows, the mouse picks spectra and cannot change the mask by accident."""
        self.bench.tools.borrow_spectrum(active)
        if active:
            self._open(self._pages.currentIndex())
        else:
            self.bench.study_plots.hide()
            self.bench.explorer.set_active(False)

    def _follow_pick(self) -> None:
        if self.bench.study_plots.plot is not None:
            self._open(0)

    def _open(self, chosen: int) -> None:
        for at, button in enumerate(self._buttons):
            button.setChecked(at == chosen)
        self._pages.setCurrentIndex(chosen)
        self.bench.explorer.set_active(self._pages.currentWidget() is self.explore)
        if self._pages.currentWidget() is self.groups:
            self.bench.study_plots.ask()
        elif self._pages.currentWidget() is self.border:
            self.border.plot()
        elif self._pages.currentWidget() is self.camera:
            self.camera.show_result()
        else:
            self.bench.study_plots.hide()

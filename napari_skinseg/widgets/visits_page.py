"""A lesion's visits in the main canvas, two at a time, with their figures and mean spectra."""

import html
from functools import partial

import pyqtgraph as pg
from qtpy.QtWidgets import QFormLayout, QScrollArea, QWidget

from napari_skinseg.errors import SkinsegError
from napari_skinseg.imaging.growth import EARLIER_COLOUR, LATER_COLOUR
from napari_skinseg.imaging.progress import counting
from napari_skinseg.operations import OPERATIONS
from napari_skinseg.study import visits
from napari_skinseg.study.visits import Visit, VisitPair, describe_size
from napari_skinseg.widgets.canvas_page import CanvasPage
from napari_skinseg.widgets.case_dialogs import require_chosen_case
from napari_skinseg.widgets.controls import View, column, row, text
from napari_skinseg.widgets.figure_saving import ask_to_save
from napari_skinseg.widgets.plots import Plot
from napari_skinseg.widgets.swipe import Swipe
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.study_session import StudySession

_SIDE_WIDTH = 290
_OTHER_COLOUR = "#8a8a8a"
_TASK = "register visits"


def compare_visits(view: View, ids: list[str] | None = None) -> None:
    """Show the visits of those cases' lesions, by default the open case's."""
    session = view.bench.require_study()
    session.refuse_if_blind(OPERATIONS["visits"].reveals)
    wanted = set(ids or [require_chosen_case(view)[1].id])
    study = session.saved_study()
    followed = [
        views
        for views in visits.followed_lesions(study)
        if any(each.id in wanted for each, _ in views)
    ]
    if not followed:
        raise SkinsegError(
            "No other visit has this lesion's id. Give it the same id at each of its visits."
        )
    view.bench.long_task.run(
        lambda on_progress: [
            visits.visits_of(study, views)
            for views in counting(followed, "Reading the visits", on_progress)
        ],
        partial(_open_page, view, session),
    )


def _open_page(view: View, session: StudySession, followed: list[list[Visit]]) -> None:
    if view.bench.session is not session:
        return
    session.refuse_if_blind(OPERATIONS["visits"].reveals)
    if not (lesions := [seen for seen in followed if len(seen) > 1]):
        raise SkinsegError("Approve the lesion's outline at two visits first.")
    content = VisitsView(view.bench, lesions)
    page = CanvasPage(view, "Visits", content, content.map, content.save)
    page.closed.connect(partial(view.bench.tasks.cancel, _TASK))


class VisitsView(View):
    """Compares any two visits of one of the `lesions`, at first its first and its last."""

    def __init__(self, bench: Workbench, lesions: list[list[Visit]]) -> None:
        super().__init__(bench)
        self._lesions = lesions
        self._pair: VisitPair | None = None
        self.swipe = Swipe()
        self.map = self.tick("Growth map", "Shade what was gained and lost", self.swipe.show_map)
        self.map.setChecked(True)
        self.save = self.button("Save the map…", "Save the growth map as a figure", self._save)
        self.lesion = self.choice(map(_name, lesions), "The lesion", self._choose_lesion)
        self.one = self.choice([], "One visit", self._compare)
        self.other = self.choice([], "The visit to compare it with", self._compare)
        self.verdict = text()
        self.figures = text()
        self.sizes = text()
        self.plot = Plot(bench.viewer)
        self.plot.setFixedHeight(190)
        self.plot.setLabels(bottom="wavelength (nm)", left="mean of the lesion")
        sheet = QWidget()
        column(sheet, self.verdict, self.figures, self.sizes).addStretch()
        words = QScrollArea(widgetResizable=True)
        words.setWidget(sheet)
        side = QWidget()
        side.setFixedWidth(_SIDE_WIDTH)
        choices = QFormLayout()
        choices.addRow("Lesion", self.lesion)
        choices.addRow("Compare", self.one)
        choices.addRow("with", self.other)
        column(side, choices, words, self.plot)
        column(self, row(self.swipe, side, stretch=0))
        self._choose_lesion()

    @property
    def _seen(self) -> list[Visit]:
        return self._lesions[self.lesion.currentIndex()]

    def _choose_lesion(self, _: str = "") -> None:
        for box, at in ((self.one, 0), (self.other, len(self._seen) - 1)):
            box.clear()
            box.addItems([visit.title for visit in self._seen])
            box.setCurrentIndex(at)
        self.sizes.setText(_describe_sizes(self._seen))
        self._compare()

    def _compare(self, _: str = "") -> None:
        places = sorted([self.one.currentIndex(), self.other.currentIndex()])
        earlier, later = (self._seen[at] for at in places)
        self._pair = None
        self.swipe.clear()
        self.figures.clear()
        self.map.setEnabled(False)
        self.save.setEnabled(False)
        self._plot_spectra({earlier: EARLIER_COLOUR, later: LATER_COLOUR})
        if earlier is later:
            self.bench.tasks.cancel(_TASK)
            self._announce("Choose two different visits.")
        else:
            self._announce("Registering…")
            self.bench.tasks.run(_TASK, partial(visits.compare, earlier, later), self._show)

    def _show(self, pair: VisitPair) -> None:
        self._pair = pair
        self.swipe.show_pair(pair)
        self.swipe.show_map(pair.has_map and self.map.isChecked())
        self.map.setEnabled(pair.has_map)
        self.save.setEnabled(pair.has_map)
        self.figures.setText(_describe_change(pair))
        if pair.growth is None:
            words = f"These visits cannot be registered, so there is no growth map. {pair.note}"
        else:
            words = pair.note or "Registered by the skin around the lesion."
        self._announce(words, is_warning=pair.note is not None)

    def _announce(self, words: str, is_warning: bool = False) -> None:
        self.verdict.setText(words)
        self.verdict.setStyleSheet("color: #e8730c;" if is_warning else "")

    def _plot_spectra(self, colours: dict[Visit, str]) -> None:
        self.plot.clear()
        for visit in self._seen:
            if visit.wavelengths is not None and len(visit.spectrum):
                pen = pg.mkPen(colours.get(visit, _OTHER_COLOUR), width=2)
                name = html.escape(visit.title)
                self.plot.plot(visit.wavelengths, visit.spectrum, pen=pen, name=name)
        self.plot.setVisible(bool(self.plot.listDataItems()))

    def _save(self) -> None:
        assert self._pair is not None
        ask_to_save(self, self.bench, self._pair.figure().save)


def _name(seen: list[Visit]) -> str:
    patient = seen[0].case.patient
    return f"{seen[0].lesion_id}" + (f" of patient {patient}" if patient else "")


def _describe_sizes(seen: list[Visit]) -> str:
    lines = ["", "Area and diameter at each visit:"]
    for visit in seen:
        sizes = (describe_size(visit.row(), name) for name in ("area", "diameter"))
        lines.append(f"{visit.title}: {' and '.join(sizes)}")
    return "\n".join(lines)


def _describe_change(pair: VisitPair) -> str:
    change = pair.row()
    lines = []
    if pair.has_map:
        lines += [
            f"Gained (yellow): {pair.describe_area('area_gained')}",
            f"Lost (blue): {pair.describe_area('area_lost')}",
            f"Change by the skin: area {change['registered_area_change']:+.0%}",
            f"Typical misfit of the skin: {describe_size(change, 'registration_error')}",
        ]
    if not (pair.earlier.case.pixel_mm and pair.later.case.pixel_mm):
        lines.append("A pixel size is missing, so the sizes below cannot be compared.")
    elif pair.is_in_order:
        shares = f"area {change['area_change']:+.0%}, diameter {change['diameter_change']:+.0%}"
        lines.append(f"Change by the pixel sizes: {shares}")
    if change["spectral_angle"] is not None:
        lines.append(f"Angle between the spectra: {change['spectral_angle']:.1f}°")
    return "\n".join(lines)

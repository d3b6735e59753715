"""The Label tab: the view, the tools, the classes, and changes to the whole outline."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from qtpy.QtWidgets import QDoubleSpinBox, QGridLayout, QHBoxLayout, QMenu, QPushButton, QWidget

from napari_skinseg.editing.commands import RestIsSkin
from napari_skinseg.imaging.views import FALSE_COLOUR
from napari_skinseg.widgets import case_dialogs, lesion_dialogs
from napari_skinseg.widgets.class_buttons import ClassButtons
from napari_skinseg.widgets.controls import Action, View, column, row, text
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.widgets.keys import TOOLS, accept
from napari_skinseg.widgets.measure_dialog import measure
from napari_skinseg.widgets.quality_dialog import show_quality
from napari_skinseg.widgets.view_choice import ViewChoice
from napari_skinseg.widgets.visits_page import compare_visits
from napari_skinseg.workbench import tools
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.suggestions import CLEAN_UPS

_IN_THE_MENU = (tools.FILL, tools.POLYGON)
_SWITCHES = {
    "filled": "Fill the classes with colour\tO",
    "hatched": "Hatch the pixels that are left out",
    "follow_strokes": "Suggest an outline after each stroke",
    "like_strokes": "Find all like my strokes",
    "from_prediction": "Start from the model's outline",
}
_WHILE_A_DRAG_PANS = "Click a pixel to plot it. Press K to drag round a region too."


class LabelTab(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.views = ViewChoice(bench)
        self.false_colour = self._false_colour_row()
        self.tools = {
            name: self.button(name, each.use, partial(self._use, name), each.key, True)
            for name, each in TOOLS.items()
            if name not in _IN_THE_MENU
        }
        self.tool_help = FittedText(2)
        self.classes = ClassButtons(bench)
        parts = (
            row(self.views, self.false_colour),
            _lay_out(QGridLayout(), self.tools.values(), 3),
            self.tool_help,
            self._tool_options(),
            self.classes,
            self._outline_row(),
            self._distance_row(),
            self._mask_row(),
        )
        column(self, *parts, margin=4).addStretch()
        self.follow(self._show, bench.case_changed, bench.tools.changed, bench.study_changed)
        self.follow(self._show, bench.settings.events.distance)
        self.follow(self._show_views, bench.cube_display.changed)
        self._show()

    def _tool_options(self) -> QWidget:
        own = self.bench.tools
        self.size_title = text(wrap=False)
        self.size_slider = self.slider(
            tools.SMALLEST_SIZE,
            tools.LARGEST_SIZE,
            "In pixels of the screen ([ and ])",
            own.set_size,
        )
        self.cling = self.tick(
            "Cling to edges",
            "Move the drawn line on to a nearby edge in the picture",
            partial(setattr, own, "cling"),
        )
        holder = QWidget()
        column(holder, row(self.size_title, self.size_slider, self.cling, stretch=1))
        holder.setFixedHeight(24)
        return holder

    def _outline_row(self) -> QHBoxLayout:
        adjust = self.bench.adjust
        self._adjusters = [
            self.button("Shrink", "Move the whole outline inwards", partial(adjust, -1), "−"),
            self.button("Grow", "Move the whole outline outwards", partial(adjust, 1), "+"),
            self.button("Smooth", "Even out the outline", partial(adjust, smoothing=1), "M"),
        ]
        return row(*self._adjusters)

    def _distance_row(self) -> QHBoxLayout:
        self.distance_title = text(wrap=False)
        self.distance_title.setFixedWidth(150)
        self.distance = self.slider(
            1,
            20,
            "How far each press shrinks, grows or smooths",
            partial(setattr, self.bench.settings, "distance"),
        )
        return row(self.distance_title, self.distance, stretch=1)

    def _mask_row(self) -> QHBoxLayout:
        case = self.bench.require_case
        tip = "Take the yellow outline into your mask, and stay on this case"
        self.accept = self.button("Accept", tip, partial(accept, self.bench), "A")
        self.more = self.button(
            "More", "Clean-ups, measurements, history and settings", lambda: None
        )
        self.more.setMenu(self._more_menu())
        self.undo = self.button("Undo", "Undo the last change", lambda: case().undo(), "Ctrl+Z")
        self.redo = self.button("Redo", "Redo it", lambda: case().redo(), "Ctrl+Shift+Z")
        return row(self.undo, self.redo, self.accept, self.more)

    def _more_menu(self) -> QMenu:
        case = self.bench.require_case
        settings = self.bench.settings
        clean_ups: dict[str, Action] = {
            name: partial(lambda name: case().clean_up(name), name) for name in CLEAN_UPS
        }
        menu = self.menu(
            {
                "Measure…": partial(measure, self),
                "Quality…": partial(show_quality, self),
                "Lesions…": partial(lesion_dialogs.name_lesions, self),
                "Compare visits…": partial(compare_visits, self),
                "History…": partial(case_dialogs.history, self),
            },
            clean_ups | {"The rest is skin": lambda: case().apply(RestIsSkin())},
            {f"{name} tool\t{TOOLS[name].key}": partial(self._use, name) for name in _IN_THE_MENU},
        )
        for name, title in _SWITCHES.items():
            entry = menu.addAction(title)
            entry.setCheckable(True)
            entry.triggered.connect(partial(setattr, settings, name))
            menu.aboutToShow.connect(
                lambda entry=entry, name=name: entry.setChecked(getattr(settings, name))
            )
        return menu

    def _use(self, tool: str) -> None:
        try:
            self.bench.tools.use(tool)
        finally:
            self._show()

    def _false_colour_row(self) -> QWidget:
        self._wavelengths = [QDoubleSpinBox() for _ in range(3)]
        for box, name in zip(self._wavelengths, ("red", "green", "blue"), strict=True):
            box.setToolTip(f"The wavelength shown as {name}")
            box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
            box.setStyleSheet("min-width: 40px; max-width: 40px; padding: 1px 2px;")
            box.setRange(0, 20_000)
            box.setDecimals(0)
            box.setSingleStep(10)
            box.setKeyboardTracking(False)
            box.valueChanged.connect(self.guarded(self._choose_wavelengths))
        holder = QWidget()
        column(holder, row(*self._wavelengths))
        return holder

    def _choose_wavelengths(self) -> None:
        self.bench.cube_display.choose(wavelengths=[box.value() for box in self._wavelengths])

    def _show(self) -> None:
        bench = self.bench
        case = self.bench.case
        tool = self.bench.tools.tool
        self._show_views()
        for name, button in self.tools.items():
            usable = bench.spectra.cube if name == tools.SPECTRUM else case
            button.setEnabled(
                usable is not None and (name != tools.CLICK or bool(case and case.assisted))
            )
            button.setChecked(name == tool and usable is not None)
        pans = tool == tools.SPECTRUM and not bench.tools.draws_regions
        advice = _WHILE_A_DRAG_PANS if pans else TOOLS[tool].use
        self.tool_help.setText(advice if case or bench.spectra.cube else "")
        self._show_tool_options(tool)
        self._show_distance()
        for button in (self.undo, self.redo, self.more):
            button.setEnabled(case is not None)
        self.accept.setEnabled(case is not None and case.state.suggestion is not None)

    def _show_tool_options(self, tool: str) -> None:
        size = self.bench.tools.sizes.get(tool)
        self.size_title.setVisible(size is not None)
        self.size_slider.setVisible(size is not None)
        self.size_title.setText("Reach " if tool == tools.BORDER else "Size ")
        self.size_slider.setValue(size or 0)
        self.cling.setVisible(tool == tools.LASSO)
        self.cling.setChecked(self.bench.tools.cling)

    def _show_distance(self) -> None:
        bench = self.bench
        pixels = self.bench.settings.distance
        case = bench.session and bench.session.case
        for control in (*self._adjusters, self.distance, self.distance_title):
            control.setEnabled(bench.case is not None)
        self.distance.setMaximum(max(20, min(case.size) // 30 if case else 0))
        self.distance.setValue(pixels)
        length = f"{pixels * case.pixel_mm:.2g} mm" if case and case.pixel_mm else f"{pixels} px"
        self.distance_title.setText(f"by {length} a press")

    def _show_views(self) -> None:
        display = self.bench.cube_display
        self.false_colour.setVisible(display.view == FALSE_COLOUR)
        for box, wavelength in zip(self._wavelengths, display.choices.wavelengths, strict=True):
            if not np.isclose(box.value(), wavelength):
                box.blockSignals(True)
                box.setValue(wavelength)
                box.blockSignals(False)


def _lay_out(grid: QGridLayout, buttons: Iterable[QPushButton], across: int) -> QGridLayout:
    grid.setSpacing(3)
    for at, button in enumerate(buttons):
        grid.addWidget(button, *divmod(at, across))
    return grid

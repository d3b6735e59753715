"""The Label tab: the view, the classes and tools, and changes to the whole outline."""

from functools import partial

from qtpy.QtWidgets import QMenu, QWidget

from napari_skinseg.editing.commands import RestIsSkin
from napari_skinseg.widgets import case_dialogs, lesion_dialogs
from napari_skinseg.widgets.class_buttons import ClassButtons
from napari_skinseg.widgets.controls import View, column, grid, group, row, rule, text
from napari_skinseg.widgets.fitted_text import FittedText
from napari_skinseg.widgets.keys import TOOLS, accept
from napari_skinseg.widgets.measure_dialog import measure
from napari_skinseg.widgets.quality_dialog import show_quality
from napari_skinseg.widgets.view_choice import ViewChoice
from napari_skinseg.widgets.visits_page import compare_visits
from napari_skinseg.workbench import suggestions, tools
from napari_skinseg.workbench.bench import Workbench

_ICONS = {
    tools.CLICK: "select",
    tools.BORDER: "direct",
    tools.LASSO: "polygon_lasso",
    tools.BRUSH: "paint",
    tools.ERASE: "erase",
    tools.SPECTRUM: "picker",
}
"""The tools that have a button, with napari's icon for each. The others are under More."""

_CLEAN_UPS = {
    suggestions.DROP_SPECKS: "Remove the pieces that are under a twentieth of the largest",
    suggestions.FILL_HOLES: "Fill the holes in the lesion",
    suggestions.SNAP: "Move the outline to halfway between the lesion's colour and the skin's",
}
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
        self.classes = ClassButtons(bench)
        self.tools = {
            name: self.button(
                name, TOOLS[name].use, partial(self._use, name), TOOLS[name].key, True
            )
            for name in _ICONS
        }
        self.tool_help = FittedText(2)
        drawing = rule(), group(self.classes, grid(self.tools.values(), 3))
        changing = self._tool_options(), rule(), self._outline_changes(), rule(), self._mask_row()
        self._editing = *drawing, *changing
        column(self, self.views, *drawing, self.tool_help, *changing, margin=4).addStretch()
        self.follow(self._show, bench.case_changed, bench.tools.changed, bench.study_changed)
        self.follow(self._show, bench.settings.events.distance)
        for name, button in self.tools.items():
            self.give_icon(button, _ICONS[name])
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
        holder = group(row(self.size_title, self.size_slider, self.cling, stretch=1))
        holder.setFixedHeight(22)
        return holder

    def _outline_changes(self) -> QWidget:
        adjust = self.bench.adjust
        steps = row(
            self.button("Shrink", "Move the whole outline inwards", partial(adjust, -1), "−"),
            self.button("Grow", "Move the whole outline outwards", partial(adjust, 1), "+"),
            self.button("Smooth", "Even out the outline", partial(adjust, smoothing=1), "M"),
        )
        self.distance_title = text(wrap=False)
        self.distance_title.setFixedWidth(150)
        self.distance = self.slider(
            1,
            20,
            "How far each press shrinks, grows or smooths",
            partial(setattr, self.bench.settings, "distance"),
        )
        clean_ups = [
            self.button(name, tip, partial(self._clean_up, name))
            for name, tip in _CLEAN_UPS.items()
        ]
        return group(steps, row(self.distance_title, self.distance, stretch=1), row(*clean_ups))

    def _mask_row(self) -> QWidget:
        case = self.bench.require_case
        tip = "Take the dashed outline into your mask, and stay on this case"
        self.accept = self.button("Accept", tip, partial(accept, self.bench), "A")
        self.undo = self.button("Undo", "Undo the last change", lambda: case().undo(), "Ctrl+Z")
        self.redo = self.button("Redo", "Redo it", lambda: case().redo(), "Ctrl+Shift+Z")
        size = self.button("Measure…", "Each lesion's size and shape", partial(measure, self))
        self.more = self.button("More", "History, visits, other tools and settings", lambda: None)
        self.more.setMenu(self._more_menu())
        self.more.setMinimumWidth(66)
        return group(row(self.undo, self.redo, self.accept, size, self.more))

    def _more_menu(self) -> QMenu:
        case = self.bench.require_case
        settings = self.bench.settings
        menu = self.menu(
            {
                "Quality…": partial(show_quality, self),
                "Lesions…": partial(lesion_dialogs.name_lesions, self),
                "Compare visits…": partial(compare_visits, self),
                "History…": partial(case_dialogs.history, self),
            },
            {
                f"{name} tool\t{each.key}": partial(self._use, name)
                for name, each in TOOLS.items()
                if name not in _ICONS
            }
            | {"The rest is skin": lambda: case().apply(RestIsSkin())},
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

    def _clean_up(self, name: str) -> None:
        self.bench.require_case().clean_up(name, self.bench.tools.outlined)

    def _show(self) -> None:
        bench = self.bench
        case = bench.case
        tool = bench.tools.tool
        for name, button in self.tools.items():
            button.setChecked(name == tool)
        self.tools[tools.CLICK].setEnabled(bool(case and case.assisted))
        self.tools[tools.SPECTRUM].setVisible(bench.spectra.cube is not None)
        pans = tool == tools.SPECTRUM and not bench.tools.draws_regions
        advice = _WHILE_A_DRAG_PANS if pans else TOOLS[tool].use
        self.tool_help.setText(advice if case or bench.spectra.cube else "")
        self._show_tool_options(tool)
        self._show_distance()
        for part in self._editing:
            part.setVisible(case is not None)
        if case is not None:
            self.undo.setEnabled(case.document.can_undo or case.adjustment is not None)
            self.redo.setEnabled(case.document.can_redo)
            self.accept.setEnabled(case.state.suggestion is not None)

    def _show_tool_options(self, tool: str) -> None:
        size = self.bench.tools.sizes.get(tool)
        self.size_title.setVisible(size is not None)
        self.size_slider.setVisible(size is not None)
        self.size_title.setText("Reach " if tool == tools.BORDER else "Size ")
        self.size_slider.setValue(size or 0)
        self.cling.setVisible(tool == tools.LASSO)
        self.cling.setChecked(self.bench.tools.cling)

    def _show_distance(self) -> None:
        pixels = self.bench.settings.distance
        case = self.bench.session and self.bench.session.case
        self.distance.setMaximum(max(20, min(case.size) // 30 if case else 0))
        self.distance.setValue(pixels)
        length = f"{pixels * case.pixel_mm:.2g} mm" if case and case.pixel_mm else f"{pixels} px"
        self.distance_title.setText(f"by {length} a press")

"""The Label tab: views, classes, tools, the proposal and its finishing."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox, QGridLayout, QHBoxLayout, QPushButton, QWidget

from napari_skinseg.imaging.classes import BACKGROUND, IGNORE, LESION, SKIN, class_colour
from napari_skinseg.imaging.views import FALSE_COLOUR, VIEWS
from napari_skinseg.widgets import case_dialogs
from napari_skinseg.widgets.controls import View, column, row, swatch, text
from napari_skinseg.widgets.measure_dialog import measure
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.labelling import FINISHES
from napari_skinseg.workbench.tools import CLICK, SPECTRUM

CLASS_KEYS = {BACKGROUND: "G", SKIN: "S", LESION: "D", IGNORE: "I", 4: "8", 5: "9", 6: "0"}
TOOLS = {
    "Brush": ("Paint strokes; [ and ] change the size", "P"),
    CLICK: ("Click in a lesion to outline it; right-click or Shift-click what is not lesion", "C"),
    SPECTRUM: ("Click a pixel for its spectrum; drag to pan", "K"),
    "Fill": ("Fill a region with the class", "F"),
    "Polygon": ("Click the corners, then double-click", "3"),
    "Erase": ("Take labels away", "E"),
}
_SWITCHES = {
    "live": ("Live proposal", "Propose a whole mask after each stroke"),
    "filled": ("Filled", "Fill proposals and predictions, or outline them (O)"),
    "from_prediction": (
        "Correct the prediction",
        "Strokes and clicks amend the model's prediction; off starts afresh",
    ),
}
_FINISH_TIPS = (
    "Move the lesion's border to the edge in the image",
    "Fill holes in the lesion",
    "Remove small specks of lesion",
    "Label every unlabelled pixel as skin",
)


class LabelTab(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        labelling, scene = bench.labelling, bench.scene
        titles = [f"{name}  (F{at})" for at, name in enumerate(VIEWS, 1)]
        self.views = self.choice(titles, "How to see the lesion", self._choose_view)
        self.false_colour = self._false_colour_row()
        self.classes: dict[int, QPushButton] = {}
        self._class_grid = QGridLayout()
        self.tools = {
            name: self.button(name, tip, partial(self._use, name), key, True)
            for name, (tip, key) in TOOLS.items()
        }
        finishes = [
            self.button(name, tip, partial(labelling.finish, name))
            for name, tip in zip(FINISHES, _FINISH_TIPS, strict=True)
        ]
        tip = "Take the proposal or prediction into the mask; strokes stay"
        self.accept = self.button("Accept", tip, labelling.accept, "A")
        self.live, self.filled, self.amend = map(self._switch, _SWITCHES)
        self.hint = text()
        parts = (
            self.views,
            self.false_colour,
            self._class_grid,
            _lay_out(QGridLayout(), self.tools.values(), 3),
            row(self.live, self.filled),
            self.amend,
            self.accept,
            _lay_out(QGridLayout(), finishes, 2),
            self._mask_row(),
            self.hint,
        )
        column(self, *parts, margin=4).addStretch()
        self.follow(self._show, labelling.changed, bench.tools.changed, bench.study_changed)
        self.follow(self._show, scene.opened, scene.view_changed)
        self._show()

    def _switch(self, name: str) -> QCheckBox:
        return self.tick(*_SWITCHES[name], lambda on: self.bench.labelling.configure(**{name: on}))

    def _mask_row(self) -> QHBoxLayout:
        labelling, history = self.bench.labelling, partial(case_dialogs.history, self)
        return row(
            self.button(
                "Undo", "Undo the last stroke, click or acceptance", labelling.undo, "Ctrl+Z"
            ),
            self.button("Redo", "Redo it", labelling.redo, "Ctrl+Shift+Z"),
            self.button("History…", "View and restore earlier versions of this mask", history),
            self.button(
                "Measure…", "Size, shape and colour of each lesion", partial(measure, self)
            ),
        )

    def _use(self, tool: str) -> None:
        try:
            self.bench.tools.use(tool)
        finally:
            self._show()

    def _choose_view(self, title: str) -> None:
        try:
            self.bench.scene.set_view(title.rpartition("  (")[0])
        finally:
            self._show()

    def _false_colour_row(self) -> QWidget:
        self._wavelengths = [QDoubleSpinBox() for _ in range(3)]
        for box, name in zip(self._wavelengths, ("red", "green", "blue"), strict=True):
            box.setToolTip(f"The wavelength shown as {name}")
            box.setRange(0, 20_000)
            box.setDecimals(0)
            box.setSingleStep(10)
            box.setKeyboardTracking(False)
            box.valueChanged.connect(self.guarded(self._choose_wavelengths))
        holder = QWidget()
        column(holder, row(*self._wavelengths))
        return holder

    def _choose_wavelengths(self) -> None:
        self.bench.scene.choose(wavelengths=[box.value() for box in self._wavelengths])

    def _show(self) -> None:
        labelling, tools = self.bench.labelling, self.bench.tools
        editing = labelling.editor is not None
        self._show_views()
        self._show_classes(labelling.classes | {IGNORE: "ignore"})
        for value, button in self.classes.items():
            button.setEnabled(editing)
            button.setChecked(
                editing and value == tools.label and tools.tool in ("Brush", "Fill", "Polygon")
            )
        for name, button in self.tools.items():
            button.setEnabled(editing or name == SPECTRUM)
            button.setChecked(name == tools.tool)
        for box, state in (
            (self.live, labelling.live),
            (self.filled, labelling.filled),
            (self.amend, labelling.from_prediction),
        ):
            box.setChecked(state)
        self.amend.setVisible(labelling.prediction is not None)
        offered = "prediction" if labelling.prediction and not labelling.proposal else "proposal"
        self.accept.setEnabled(labelling.offer is not None)
        self.accept.setText(f"Accept the {offered} (A)")
        self.hint.setText(self._next_step())

    def _show_views(self) -> None:
        scene = self.bench.scene
        self.views.setEnabled(scene.cube is not None)
        self.views.setCurrentIndex(list(VIEWS).index(scene.view))
        for at, view in enumerate(VIEWS.values()):
            reason = view.obstacle(scene.cube) if scene.cube is not None else None
            self.views.model().item(at).setEnabled(not reason or at == 0)
            self.views.setItemData(at, reason, Qt.ItemDataRole.ToolTipRole)
        self.false_colour.setVisible(scene.view == FALSE_COLOUR)
        for box, wavelength in zip(self._wavelengths, scene.choices.wavelengths, strict=True):
            if not np.isclose(box.value(), wavelength):
                box.blockSignals(True)
                box.setValue(wavelength)
                box.blockSignals(False)

    def _show_classes(self, classes: dict[int, str]) -> None:
        titles = {value: name.capitalize() for value, name in classes.items()}
        if titles == {value: button.objectName() for value, button in self.classes.items()}:
            return
        for button in self.classes.values():
            button.setParent(None)
        self.classes = {}
        for value, name in classes.items():
            tip = (
                "Hair and glare: left out of training and scores"
                if value == IGNORE
                else f"Paint {name}"
            )
            choose = partial(self.bench.tools.choose_class, value)
            button = self.classes[value] = self.button(
                titles[value], tip, choose, CLASS_KEYS.get(value, ""), True
            )
            button.setIcon(swatch(class_colour(value)))
            button.setMinimumWidth(40)
        _lay_out(self._class_grid, self.classes.values(), 2)

    def _next_step(self) -> str:
        labelling = self.bench.labelling
        if labelling.editor is None:
            return ""
        mask = labelling.editor.annotation
        if labelling.offer is not None and not mask.labels.all():
            return "Correct it with strokes or clicks, then accept it (A)."
        if not mask.labels.all():
            return (
                "Paint a stroke in the lesion (D), on skin (S) and on any background (G). Or click"
                " the lesion (C)."
            )
        return "" if mask.approved else "If the mask is right, approve it (Y)."


def _lay_out(grid: QGridLayout, buttons: Iterable[QPushButton], across: int) -> QGridLayout:
    grid.setSpacing(3)
    for at, button in enumerate(buttons):
        grid.addWidget(button, *divmod(at, across))
    return grid

"""A button for each of the study's classes, which chooses what the tools draw."""

from functools import partial

from qtpy.QtWidgets import QGridLayout, QPushButton

from napari_skinseg.imaging.classes import IGNORE, NAMES, class_colour
from napari_skinseg.widgets.controls import View, column, swatch
from napari_skinseg.widgets.keys import CLASS_KEYS
from napari_skinseg.workbench import tools
from napari_skinseg.workbench.bench import Workbench

_ACROSS = 2


class ClassButtons(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.buttons: dict[int, QPushButton] = {}
        self._grid = QGridLayout()
        self._grid.setSpacing(3)
        column(self, self._grid)
        self.follow(self._show, bench.case_changed, bench.tools.changed, bench.study_changed)
        self._show()

    def _show(self) -> None:
        bench = self.bench
        self._lay_out(
            (bench.session.study.classes if bench.session else NAMES) | {IGNORE: "ignore"}
        )
        for value, button in self.buttons.items():
            button.setEnabled(bench.case is not None)
            button.setChecked(value == bench.tools.label and bench.tools.tool in tools.PAINTING)

    def _lay_out(self, classes: dict[int, str]) -> None:
        titles = {value: name[:1].upper() + name[1:] for value, name in classes.items()}
        if titles == {value: button.objectName() for value, button in self.buttons.items()}:
            return
        for button in self.buttons.values():
            button.setParent(None)
        self.buttons = {}
        for at, (value, name) in enumerate(classes.items()):
            tip = (
                "Paint hair or faint glare, to leave it out" if value == IGNORE else f"Paint {name}"
            )
            choose = partial(self.bench.tools.choose_class, value)
            button = self.button(titles[value], tip, choose, CLASS_KEYS.get(value, ""), True)
            button.setIcon(swatch(class_colour(value)))
            button.setMinimumWidth(40)
            self.buttons[value] = button
            self._grid.addWidget(button, *divmod(at, _ACROSS))

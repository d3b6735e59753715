"""A button for each of the study's classes, which chooses what the tools draw."""

from functools import partial

from qtpy.QtWidgets import QGridLayout, QLineEdit, QPushButton, QRadioButton

from napari_skinseg.imaging.classes import FIRST_ADDED, IGNORE, NAMES, UNLABELLED, class_colour
from napari_skinseg.operations.tidying import SettingsSpec
from napari_skinseg.widgets.controls import View, column, swatch, text, titled
from napari_skinseg.widgets.keys import CLASS_KEYS
from napari_skinseg.workbench import requests
from napari_skinseg.workbench.bench import Workbench

_ACROSS = 3
_PART = "A part of a lesion, such as an ulcer or a crust"
_PLAIN = "Something that is no lesion, such as ink"
_NOW_LESION = (
    "The study already has the class '{}'. As a part, it will count as lesion in every mask and"
    " measurement. This cannot be undone."
)


class ClassButtons(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.buttons: dict[int, QPushButton] = {}
        self._grid = QGridLayout()
        self._grid.setSpacing(3)
        for across in range(_ACROSS):
            self._grid.setColumnStretch(across, 1)
        self.add = self.button("+", "Add a part of a lesion, or another class", self._ask)
        column(self, self._grid)
        self.follow(self._show, bench.case_changed, bench.tools.changed, bench.study_changed)
        self._show()

    def _show(self) -> None:
        bench = self.bench
        self._lay_out(
            (bench.session.study.classes if bench.session else NAMES) | {IGNORE: "ignore"}
        )
        self.add.setVisible(not (bench.session and bench.session.blind))
        self.add.setEnabled(bench.case is not None)
        for value, button in self.buttons.items():
            button.setEnabled(bench.case is not None)
            button.setChecked(value == bench.tools.active_class)

    def _ask(self) -> None:
        session = self.bench.require_study()
        name = QLineEdit()
        part = QRadioButton(_PART)
        part.setChecked(True)
        about = text("A part counts as lesion too. It also has its own area, share and spectrum.")

        def choose(added: str) -> None:
            if self.bench.case is not None and (value := session.study.class_named(added)):
                self.bench.tools.choose_class(value)

        def add() -> None:
            value = session.study.class_named(name.text()) or UNLABELLED
            may_become_part = value >= FIRST_ADDED and value not in session.study.parts
            own = value if part.isChecked() and may_become_part else UNLABELLED
            added = session.study.checked_class_name(name.text(), own)
            spec = SettingsSpec(**{"add_part" if part.isChecked() else "add_class": added})
            run = partial(requests.run, self.bench, spec, partial(choose, added))
            if own:
                warning = text(_NOW_LESION.format(session.study.classes[own]))
                self.ask("Make it a part?", [warning], {"Make it a part": run}, default=False)
            else:
                run()

        fields = [*titled({"Name": name}), part, QRadioButton(_PLAIN), about]
        self.ask("Add a class", fields, {"Add": add})

    def _lay_out(self, classes: dict[int, str]) -> None:
        titles = {value: name[:1].upper() + name[1:] for value, name in classes.items()}
        if titles == {value: button.objectName() for value, button in self.buttons.items()}:
            return
        for button in self.buttons.values():
            button.setParent(None)
        self.buttons = {}
        for at, (value, name) in enumerate(classes.items()):
            tip = (
                "Paint hair or faint glare, to leave it out" if value == IGNORE else f"Draw {name}"
            )
            choose = partial(self.bench.tools.choose_class, value)
            button = self.button(titles[value], tip, choose, CLASS_KEYS.get(value, ""), True)
            button.setIcon(swatch(class_colour(value)))
            button.setMinimumWidth(40)
            self.buttons[value] = button
            self._grid.addWidget(button, *divmod(at, _ACROSS))
        self._grid.addWidget(self.add, *divmod(len(classes), _ACROSS))

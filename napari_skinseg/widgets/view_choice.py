"""The list of ways to see the open cube: the built-in views, the index maps and the contrast."""

from functools import partial

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDoubleSpinBox, QWidget
from superqt import QRangeSlider
from superqt.utils import signals_blocked

from napari_skinseg.imaging import indices
from napari_skinseg.imaging.views import FALSE_COLOUR, VIEWS
from napari_skinseg.study.maps import maps_of
from napari_skinseg.widgets.controls import (
    View,
    column,
    group,
    pass_wheel_on,
    plain_tip,
    refill,
    row,
    text,
)
from napari_skinseg.workbench.bench import Workbench

_TITLES = {name: f"{name}  (F{at})" for at, name in enumerate(VIEWS, 1)}
_STEPS = 100


class ViewChoice(View):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.box = self.choice([], "How to see the lesion", self._choose)
        self.box.setMaxVisibleItems(20)
        self._maps = maps_of(None)
        self.false_colour = self._false_colour_row()
        self.contrast = QRangeSlider(Qt.Orientation.Horizontal)
        self.contrast.setRange(0, _STEPS)
        self.contrast.setToolTip("Drag the ends inwards for more contrast. No value is changed.")
        self.contrast.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.contrast.valueChanged.connect(self._choose_contrast)
        pass_wheel_on(self.contrast)
        column(
            self,
            row(self.box, self.false_colour),
            row(text("Contrast ", wrap=False), self.contrast, stretch=1),
        )
        self.follow(self._show, bench.cube_display.changed, bench.study_changed)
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
        return group(row(*self._wavelengths))

    def _choose_wavelengths(self) -> None:
        self.bench.cube_display.choose(wavelengths=[box.value() for box in self._wavelengths])

    def _choose_contrast(self, ends: tuple[int, int]) -> None:
        self.bench.cube_display.set_contrast(ends[0] / _STEPS, ends[1] / _STEPS)

    def _choose(self, title: str) -> None:
        display = self.bench.cube_display
        at = self.box.currentIndex()
        try:
            if at < len(VIEWS):
                display.set_view(list(VIEWS)[at])
            else:
                display.set_index(self._maps[at - len(VIEWS)])
        finally:
            self._show()

    def _show(self) -> None:
        display = self.bench.cube_display
        session = self.bench.session
        self._maps = maps_of(session.study if session else None, display.index)
        current = display.index.name if display.index else _TITLES[display.view]
        refill(self.box, [*_TITLES.values(), *(each.name for each in self._maps)], current)
        self.setEnabled(display.session is not None)
        self.false_colour.setVisible(display.view == FALSE_COLOUR)
        for box, wavelength in zip(self._wavelengths, display.choices.wavelengths, strict=True):
            if not np.isclose(box.value(), wavelength):
                with signals_blocked(box):
                    box.setValue(wavelength)
        with signals_blocked(self.contrast):
            self.contrast.setValue([round(end * _STEPS) for end in display.contrast])
        is_photograph = display.session is not None and display.session.cube.scale == "photograph"
        obstacles = [each.obstacle for each in VIEWS.values()]
        for at, obstacle in enumerate(
            obstacles + [partial(indices.obstacle, each) for each in self._maps]
        ):
            reason = obstacle(display.session.cube) if display.session else None
            self.box.model().item(at).setEnabled(not reason or at == 0)
            self.box.view().setRowHidden(at, bool(is_photograph and reason and at))
            self.box.setItemData(at, reason and plain_tip(reason), Qt.ItemDataRole.ToolTipRole)

import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication

from napari_skinseg.widgets.visits_page import VisitsView
from tests.revisiting import mole, study_of_visits
from tests.widgets.driver import LEFT

NONE = Qt.MouseButton.NoButton


@pytest.mark.pyqt5
def test_visits_are_swiped_and_only_a_registered_pair_has_a_map(driver, tmp_path):
    picture, lesion = mole(0)
    turned = np.rot90(picture // 2), np.rot90(lesion)
    study = study_of_visits(tmp_path, (picture, lesion), turned, mole(1))
    driver.menu("Open study…", study.folder)
    driver.say_who("Dr A")
    driver.focus()
    driver.more("Compare visits…")
    window = driver.panel.window()
    view = window.findChild(VisitsView)
    assert "cannot be registered" in view.verdict.text()
    assert (view.swipe.divider, view.save.isEnabled()) == (None, False)
    assert "Gained" not in view.figures.text()

    driver.qtbot.keyClick(view.other, Qt.Key.Key_Up)
    driver.settle()
    assert "Gained (yellow): 0% of the earlier area" in view.figures.text()
    assert f"2026-01-05 (c): {lesion.sum():,} px²" in view.sizes.text()

    def at(x):
        return view.swipe.mapFromScene(view.swipe.box.mapViewToScene(QPointF(x, 100)))

    def redness():
        return view.swipe.viewport().grab().toImage().pixelColor(at(155)).red()

    later = redness()
    for kind, x, button, held in [
        (QEvent.Type.MouseMove, 110, NONE, NONE),
        (QEvent.Type.MouseButtonPress, 110, LEFT, LEFT),
        (QEvent.Type.MouseMove, 140, NONE, LEFT),
        (QEvent.Type.MouseMove, 170, NONE, LEFT),
        (QEvent.Type.MouseButtonRelease, 170, LEFT, NONE),
    ]:
        point = QPointF(at(x))
        screen = QPointF(view.swipe.mapToGlobal(at(x)))
        event = QMouseEvent(kind, point, screen, button, held, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(view.swipe.viewport(), event)
        driver.qtbot.wait(30)
    assert later < 128 < redness()

    driver.answers.append(tmp_path / "map.svg")
    driver.press("Save the map…", window)
    assert "2025-01-05 (b); gained: 0% of the earlier area" in (tmp_path / "map.svg").read_text(
        "utf-8"
    )
    driver.qtbot.keyClick(QApplication.focusWidget(), Qt.Key.Key_Escape)
    assert driver.panel.isEnabled()

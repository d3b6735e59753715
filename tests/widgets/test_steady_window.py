"""Nothing moves, clashes or is pressed by accident."""

from types import SimpleNamespace

from qtpy.QtCore import Qt
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QLineEdit

import napari_skinseg as skinseg
from napari_skinseg.imaging.classes import class_colour
from tests.making import photograph, picture


def test_a_double_click_on_add_reaches_nothing_and_a_pick_has_its_own_colour(driver, study, qtlog):
    driver.menu("Open study…", study.folder)
    driver.look()
    window = driver.panel.window()
    point = driver.canvas.mapTo(window, driver.canvas.rect().center())
    QCursor.setPos(window.mapToGlobal(point))
    driver.press("+")
    driver.dialog().findChild(QLineEdit).setText("ink")
    driver.dialog().finished.connect(
        lambda _: driver.qtbot.mouseClick(
            window.windowHandle(), Qt.MouseButton.LeftButton, pos=point
        )
    )
    before = driver.bench.case.state.annotation
    driver.bench.tools.use("Brush")
    driver.press("Add", driver.dialog())
    assert driver.bench.case.state.annotation is before
    driver.bench.regions.add([(5, 5)])
    (pick,) = driver.bench.regions.listed
    assert pick.colour not in map(class_colour, driver.bench.session.study.classes)
    assert not [each for each in qtlog.records if "invalid range" in each.message]


def test_a_studys_plot_leaves_a_photograph_where_it_is(driver, study, tmp_path):
    skinseg.add(study.folder, [picture(tmp_path / "a.png", photograph()[0])])
    driver.menu("Open study…", study.folder)
    driver.say_who("sample")
    driver.bench.session.open_case("a")
    driver.look()
    size = driver.canvas.size()
    driver.bench.study_plots.ask()
    driver.until(lambda: driver.bench.study_plots.plot is not None)
    driver.settle()
    assert driver.panel.spectrum.isVisible() and driver.canvas.size() == size


def test_a_dialog_in_mid_stroke_does_not_leave_the_brush_down(driver, study):
    driver.menu("Open study…", study.folder)
    driver.look()
    driver.bench.tools.use("Brush")
    event = SimpleNamespace(type="mouse_press", position=(5, 5), pos=(5, 5), button=1, modifiers=())
    drag = driver.bench.tools.press(event)
    next(drag)
    driver.press("+")
    driver.dialog().reject()
    painted = driver.bench.case.state.annotation
    event.type, event.position = "mouse_move", (40, 5)
    next(drag)
    assert driver.bench.case.state.annotation is painted

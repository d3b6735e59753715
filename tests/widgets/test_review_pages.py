import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from napari_skinseg.jobs.predictor import Predictor
from napari_skinseg.widgets.case_wall import Wall
from tests.widgets.driver import LEFT


def click_on_screen(driver, widget, point=None):
    """Click whatever lies uppermost at that point of the widget, or at its middle."""
    window = driver.panel.window()
    point = widget.mapTo(window, point or widget.rect().center())
    driver.qtbot.mouseClick(window.windowHandle(), LEFT, pos=point)
    driver.settle()


@pytest.mark.pyqt5
def test_nothing_reaches_the_case_behind_the_wall_and_a_click_opens_another(
    driver, study, monkeypatch, qtlog
):
    monkeypatch.setattr(Predictor, "request", lambda *_: None)
    driver.menu("Open study…", study.folder)
    driver.look()
    case = driver.bench.case
    before = case.state.annotation
    page = Wall(driver.panel.cases_tab)
    for covered in (driver.canvas.window().centralWidget(), driver.panel.spectrum.parentWidget()):
        assert page.geometry().contains(covered.geometry())
    for key in (Qt.Key.Key_Y, Qt.Key.Key_A, Qt.Key.Key_Period):
        driver.qtbot.keyClick(QApplication.focusWidget(), key)
    for widget in (driver.canvas, driver.panel.approve):  # No tile lies there.
        click_on_screen(driver, widget, widget.rect().bottomRight() * 0.8)
    assert (driver.bench.case, case.state.annotation) == (case, before)

    driver.qtbot.keyClick(QApplication.focusWidget(), Qt.Key.Key_Escape)
    assert not page.is_open
    click_on_screen(driver, driver.canvas)  # The second half of a double click.
    assert case.state.annotation is before
    driver.key("Y")
    assert case.state.annotation.approved

    page = Wall(driver.panel.cases_tab)
    _, tile = list(page.grid.tiles())[7]
    click_on_screen(driver, page.grid.viewport(), tile.center())
    assert (page.is_open, driver.bench.case.case_id) == (False, "sample_008")

    page = Wall(driver.panel.cases_tab)
    driver.close_panel()
    assert not page.is_open
    assert not [each for each in qtlog.records if "dataChanged" in each.message]

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QLabel

from napari_skinseg.widgets.canvas_page import CanvasPage
from tests.widgets.driver import LEFT


def click_on_screen(driver, widget):
    """Click whatever lies uppermost at the widget's middle."""
    window = driver.panel.window()
    point = widget.mapTo(window, widget.rect().center())
    driver.qtbot.mouseClick(window.windowHandle(), LEFT, pos=point)
    driver.settle()


def test_nothing_reaches_the_case_behind_a_page(driver, study):
    driver.menu("Open study…", study.folder)
    driver.look()
    case = driver.bench.case
    before = case.state.annotation
    page = CanvasPage(driver.panel.cases_tab, "A page", QLabel())
    assert page.geometry().contains(driver.canvas.geometry())
    for key in (Qt.Key.Key_Y, Qt.Key.Key_A, Qt.Key.Key_Period):
        driver.qtbot.keyClick(QApplication.focusWidget(), key)
    for widget in (driver.canvas, driver.panel.approve):
        click_on_screen(driver, widget)
    assert (driver.bench.case, case.state.annotation) == (case, before)

    driver.qtbot.keyClick(QApplication.focusWidget(), Qt.Key.Key_Escape)
    assert not page.is_open
    click_on_screen(driver, driver.canvas)  # The second half of a double click.
    assert case.state.annotation is before
    driver.key("Y")
    assert case.state.annotation.approved

    page = CanvasPage(driver.panel.cases_tab, "A page", QLabel())
    driver.close_panel()
    assert not page.is_open

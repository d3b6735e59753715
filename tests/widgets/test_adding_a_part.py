from qtpy.QtWidgets import QLineEdit

from napari_skinseg.study.annotations import load_annotation
from tests.widgets.sample import CASE, COLUMN, ROW


def test_the_plus_button_makes_a_part_that_the_tools_then_draw(driver, study):
    driver.menu("Open study…", study.folder)
    driver.press("+")
    driver.dialog().findChild(QLineEdit).setText("ulcer")
    driver.press("Add", driver.dialog())
    driver.key("P")
    driver.drag((ROW, COLUMN - 1), (ROW, COLUMN + 1))
    driver.look()
    assert "Ulcer" in driver.legend
    driver.press("Approve and next")
    study.reload()
    mask = load_annotation(study, CASE)
    assert (mask.labels[ROW, COLUMN], study.parts[mask.parts[ROW, COLUMN]]) == (3, "ulcer")

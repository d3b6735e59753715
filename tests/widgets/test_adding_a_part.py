from qtpy.QtWidgets import QLineEdit, QTableWidget

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import load_annotation
from tests.widgets.sample import CASE, COLUMN, ROW


def test_the_plus_button_makes_a_part_that_the_tools_then_draw(driver, study):
    study.add_class("crust")
    driver.menu("Open study…", study.folder)
    for name in ("Crust", "ulcer"):
        driver.press("+")
        driver.dialog().findChild(QLineEdit).setText(name)
        driver.press("Add", driver.dialog())
        if name == "Crust":  # A class that the study has becomes a part only on a second word.
            assert not skinseg.Study(study.folder).parts
            driver.press("Make it a part", driver.dialog())
    driver.key("D")
    assert "draw any crust or ulcer" in driver.panel.next_step.text()
    driver.key("9")
    driver.key("P")
    driver.drag((ROW, COLUMN - 1), (ROW, COLUMN + 1))
    driver.look()
    assert "Ulcer" in driver.legend
    driver.press("Approve and next")
    study.reload()
    assert list(study.parts.values()) == ["crust", "ulcer"]
    mask = load_annotation(study, CASE)
    assert (mask.labels[ROW, COLUMN], study.parts[mask.parts[ROW, COLUMN]]) == (3, "ulcer")


def test_measure_names_the_lesion_but_not_to_a_blind_annotator(driver, study):
    def first_cell():
        driver.look()
        driver.press("Measure…")
        text = driver.dialog().findChild(QTableWidget).item(0, 0).text()
        driver.dialog().reject()
        return text

    skinseg.edit_cases(study, [CASE], lesion="scalp")
    driver.menu("Open study…", study.folder)
    driver.look()
    driver.key("A")
    assert "scalp" in first_cell()
    session = driver.bench.session
    session.work_as(study.annotator_name(session.identity.annotator), blind=True)
    assert "scalp" not in first_cell()

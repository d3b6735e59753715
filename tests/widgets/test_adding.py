import json

import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QComboBox, QLabel, QLineEdit, QPlainTextEdit, QTableView

import napari_skinseg as skinseg
from tests.making import labels_of, photograph, picture
from tests.widgets.driver import LEFT

LONG = "a_very_long_name_" * 7


def test_choosing_what_to_add_and_replace_then_exporting_it(driver, tmp_path):
    for seed, name in enumerate(["a", "b", LONG]):
        colours, spot = photograph(seed)
        picture(tmp_path / "in" / f"{name}.png", colours)
        picture(tmp_path / "in" / f"{name}_mask.png", ~spot if name == "a" else spot)
    table = tmp_path / "cases.csv"
    table.write_text("case,verdict\na,2\nb,0\n")
    driver.menu("Add a folder…", tmp_path / "in", tmp_path / "new", table)
    driver.press("Keep it elsewhere…", driver.dialog())
    assert len(driver.dialog().findChildren(QLabel, "mask preview")) == 3
    view = driver.dialog().findChild(QTableView)
    assert view.geometry().right() < driver.dialog().width() <= 1366
    assert view.horizontalScrollBar().maximum() == 0
    assert view.rowHeight(1) >= view.sizeHintForRow(1) > view.rowHeight(2)
    cell = view.visualRect(view.model().index(2, 0))
    driver.qtbot.mouseClick(view.viewport(), LEFT, pos=QPoint(cell.left() + 10, cell.center().y()))

    driver.field("polarity").setFocus()
    driver.qtbot.keyClick(driver.field("polarity"), Qt.Key.Key_Down)
    driver.press("Naming rule…", driver.dialog())
    driver.field("rule").setCurrentText("no name")
    driver.press("Use these", driver.dialog())
    assert "not understood" in driver.dialog().findChild(QPlainTextEdit).toPlainText()
    driver.press("Case table…", driver.dialog())
    driver.press("Columns…", driver.dialog())
    driver.field("diagnosis").setCurrentText("verdict")
    driver.press("Use these", driver.dialog())
    driver.press("Columns…", driver.dialog())
    driver.dialog().findChild(QLineEdit, "code 2").setText("melanoma")
    driver.press("Use these", driver.dialog())
    driver.press("Add", driver.dialog())
    driver.say_who("Dr A")
    study = skinseg.Study(tmp_path / "new")
    assert {case.id: case.diagnosis for case in study.cases} == {"a": "melanoma", LONG: None}
    assert np.array_equal(labels_of(study, "a") == 3, photograph(0)[1])

    table.write_text("case,diagnosis\na,nevus\n")
    for answer, diagnosis in (("Keep what is in the study", "melanoma"), ("Replace", "nevus")):
        driver.menu("Add a case table…", table)
        driver.press("Add", driver.dialog())
        shown = driver.dialog().findChild(QTableView).model().cells
        assert shown == [["a", "diagnosis", "'melanoma'", "'nevus'"]]
        driver.press(answer, driver.dialog())
        assert skinseg.Study(study.folder).case("a").diagnosis == diagnosis

    driver.menu("Export…", tmp_path / "out")
    driver.dialog().findChild(QComboBox, "mask_format").setCurrentText("GeoJSON, for QuPath")
    driver.press("Choose a folder…", driver.dialog())
    assert (
        len(json.loads((tmp_path / "out" / "masks" / "a.geojson").read_text("utf-8"))["features"])
        == 1
    )

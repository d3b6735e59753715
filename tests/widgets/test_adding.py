import json

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QComboBox, QLabel, QTableView

import napari_skinseg as skinseg
from napari_skinseg.widgets.arrivals import Arrivals
from tests.intake.laying_out import lay_out, lay_out_unrelated, spot
from tests.making import labels_of, photograph, picture
from tests.widgets.driver import LEFT

LONG = "a_very_long_name_" * 7


def remarks(driver):
    return " ".join(
        each.text() for each in driver.dialog().findChildren(QLabel) if each.isVisible()
    )


def editor_of(driver, row, column):
    """Double-click a cell."""
    view = driver.dialog().findChild(QTableView)
    index = view.model().index(row, view.model().titles.index(column))
    for click in (driver.qtbot.mouseClick, driver.qtbot.mouseDClick):
        click(view.viewport(), LEFT, pos=view.visualRect(index).center())
    return view.indexWidget(index)


@pytest.mark.pyqt5
def test_masks_that_no_guess_pairs_are_paired_in_the_table_and_later_images_offered(
    driver, tmp_path
):
    masks = lay_out_unrelated(tmp_path / "in")
    driver.menu("Add a folder…", tmp_path / "in", tmp_path / "new", tmp_path / "in/masks/f9.png")
    assert "Masks that match no case: c3.png, f9.png, k7.png" in remarks(driver)
    for row, choice in enumerate([masks["arm"], masks["back"]]):
        box = editor_of(driver, row, "mask")
        box.setCurrentText(choice)
        box.activated.emit(box.currentIndex())
    driver.qtbot.keyClicks(line := editor_of(driver, 1, "patient"), "007")
    driver.qtbot.keyClick(line, Qt.Key.Key_Return)
    driver.press("Keep it elsewhere…", driver.dialog())  # Scanning again keeps the corrections.
    driver.qtbot.keyClick(editor_of(driver, 2, "mask"), Qt.Key.Key_Down)  # "Choose a file…"
    assert "match no case" not in remarks(driver)
    driver.qtbot.keyClicks(editor_of(driver, 2, "diagnosis"), "<b>mole")
    driver.press("Add", driver.dialog())
    driver.say_who("Dr A")
    study = skinseg.Study(tmp_path / "new")
    described = [(case.patient, case.diagnosis) for case in study.cases]
    assert described == [(None, None), ("007", None), (None, "<b>mole")]
    for number, case in enumerate(masks, 1):
        assert np.array_equal(labels_of(study, case) == 3, spot(number))

    offer = driver.panel.findChild(Arrivals)
    assert not offer.isVisible()
    driver.menu("Close study")
    lay_out(tmp_path / "in", "neck.jpg", "masks/neck.png", count=1)
    driver.menu("Open study…", study.folder)
    assert offer.news.text() == "1 new image in “in”"
    driver.press("Add…")
    assert "Found 1 new case and 1 mask." in remarks(driver)
    driver.press("Add", driver.dialog())
    assert not offer.isVisible() and skinseg.Study(study.folder).status("neck") == "approved"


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
    cell = view.visualRect(view.model().index(2, 0))
    driver.qtbot.mouseClick(view.viewport(), LEFT, pos=QPoint(cell.left() + 10, cell.center().y()))

    driver.press("Invert them", driver.dialog())
    driver.press("Give a naming rule", driver.dialog())
    driver.field("pair_by").setCurrentText("no name")
    driver.press("Use these", driver.dialog())
    assert "not understood" in remarks(driver)
    driver.press("Case table…", driver.dialog())
    driver.press("Choose the diagnosis column", driver.dialog())
    driver.field("diagnosis").setCurrentText("verdict")
    driver.press("Use these", driver.dialog())
    driver.press("Name them", driver.dialog())
    driver.field("2").setCurrentText("melanoma")
    driver.press("Use these", driver.dialog())
    assert "--" not in remarks(driver)
    driver.press("Add", driver.dialog())
    driver.say_who("Dr A")
    study = skinseg.Study(tmp_path / "new")
    assert {case.id: case.diagnosis for case in study.cases} == {"a": "melanoma", LONG: None}
    assert np.array_equal(labels_of(study, "a") == 3, photograph(0)[1])

    table.write_text("case,diagnosis\na,nevus\n")
    for presses, diagnosis in ((["Add"], "melanoma"), (["Replace them", "Add"], "nevus")):
        driver.menu("Add a case table…", table)
        assert "a, diagnosis: 'melanoma' in the study, 'nevus' now" in remarks(driver)
        for title in presses:
            driver.press(title, driver.dialog())
        assert skinseg.Study(study.folder).case("a").diagnosis == diagnosis

    driver.menu("Export…", tmp_path / "out")
    driver.dialog().findChild(QComboBox, "mask_format").setCurrentText("GeoJSON, for QuPath")
    driver.press("Choose a folder…", driver.dialog())
    assert (
        len(json.loads((tmp_path / "out" / "masks" / "a.geojson").read_text("utf-8"))["features"])
        == 1
    )


def test_a_remedy_reaches_only_the_rows_that_it_is_for(driver, tmp_path):
    grey = photograph(0, (96, 96))[0][..., 1]
    filters = np.random.default_rng(0).uniform(0.3, 1, (4, 4))
    picture(tmp_path / "in" / "frame.png", (grey * np.tile(filters, (24, 24))).astype("u1"))
    picture(tmp_path / "in" / "grey.png", grey)
    driver.menu("Add a folder…", tmp_path / "in", tmp_path / "new")
    for title in ("Keep it elsewhere…", "Read it as a cube", "Give the wavelengths"):
        driver.press(title, driver.dialog())
    driver.field("wavelengths").setCurrentText("470:620:16")
    driver.press("Use these", driver.dialog())
    driver.press("Add", driver.dialog())
    driver.say_who("Dr A")
    frame, plain = (case.recording for case in skinseg.Study(tmp_path / "new").cases)
    assert (frame.shape, frame.wavelength_range) == ((16, 24, 24), (470, 620))
    assert plain.shape == (3, 96, 96)

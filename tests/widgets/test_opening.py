import numpy as np
import pytest
from qtpy.QtWidgets import (
    QComboBox,
)

import napari_skinseg as skinseg
from tests.making import WAVELENGTHS, blob, counts, envi, picture


@pytest.mark.pyqt5
def test_a_dropped_cube_shows_wavelengths_and_spectra(driver, tmp_path):
    driver.bench.viewer.open(
        str(envi(tmp_path / "scan.hdr", counts(), "bil")), plugin="napari-skinseg"
    )
    driver.settle()
    assert [layer.name for layer in driver.viewer.layers] == ["bands", "true colour"]
    driver.drag((3, 4))
    assert "Press K" in driver.panel.label_tab.tool_help.text()
    driver.key("K")
    assert "Press K" not in driver.panel.label_tab.tool_help.text()
    driver.panel.spectrum.mark.setValue(758)
    driver.panel.spectrum.mark.sigDragged.emit(driver.panel.spectrum.mark)
    assert (driver.viewer.dims.current_step[0], driver.legend) == (
        4,
        ["760.0 nm"],
    )
    assert not driver.viewer.layers["true colour"].visible
    driver.answers.append(tmp_path / "picks.csv")
    driver.panel.tabs.setCurrentIndex(4)
    driver.press("Export picks…")
    assert np.array_equal(
        np.loadtxt(tmp_path / "picks.csv", delimiter=",", skiprows=1).T,
        [WAVELENGTHS, counts()[:, 3, 4]],
    )
    driver.key("D")
    assert "needs a study" in driver.message
    driver.key("F5")
    assert "calibrate" in driver.message
    driver.press("Label this in a study…")
    driver.press("Add", driver.dialog())
    driver.say_who("Dr A")
    assert driver.panel.case.text() == "scan · unlabelled"


@pytest.mark.pyqt5
def test_adding_a_folder_asks_what_is_unclear_before_it_commits(driver, tmp_path):
    three = blob().astype("u1") + (np.arange(16) > 2).astype("u1")
    (tmp_path / "in").mkdir()
    np.savez(tmp_path / "in" / "a.npz", left=counts(1), right=counts(2))
    picture(tmp_path / "in" / "a_mask.png", three)
    driver.menu("Add a folder…", tmp_path / "in", tmp_path / "new")
    driver.press("Keep it elsewhere…", driver.dialog())
    driver.press("Say which", driver.dialog())
    driver.field("variable").setCurrentText("right")
    driver.press("Use these", driver.dialog())
    driver.press("Say what each is", driver.dialog())
    for box, name in zip(
        driver.dialog().findChildren(QComboBox), ["background", "skin", "lesion"], strict=True
    ):
        box.setCurrentText(name)
    driver.press("Use these", driver.dialog())
    assert not (tmp_path / "new").exists()
    driver.press("Add", driver.dialog())
    driver.say_who("Dr A")
    assert np.array_equal(driver.mask, three + 1)
    assert skinseg.Study(tmp_path / "new").status("a") == "approved"

    driver.menu("Calibrate…")
    driver.press("Draw the white tile", driver.dialog())
    driver.drag((2, 3), (4, 5), (6, 9))
    assert np.allclose(
        driver.bench.cube.cube.data,
        counts(2) / counts(2)[:, 2:7, 3:10].mean((1, 2), keepdims=True),
    )
    assert "white from the region" in driver.panel.facts.text()

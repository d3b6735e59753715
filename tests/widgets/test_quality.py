import numpy as np
import pytest
from qtpy.QtWidgets import QTableWidget

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import save_annotation
from tests.making import drawn, envi


@pytest.mark.pyqt5
def test_the_card_gives_the_share_left_out_and_hatches_those_pixels(driver, tmp_path):
    values = np.random.default_rng(0).normal(0.4, 0.01, (5, 40, 80)).astype("f4")
    values[:, :20, :40] = np.nan
    skinseg.add(tmp_path / "study", [envi(tmp_path / "a.hdr", values)])
    driver.bench.open_study(skinseg.Study(tmp_path / "study"))
    driver.say_who("Eva")
    driver.more("Quality")
    assert driver.dialog().findChild(QTableWidget).item(0, 0).text() == "25.00"
    driver.press("Hatch what is left out", driver.dialog())
    drawn = driver.bench.viewer.layers["outlines"].data
    stripes = (np.asarray(drawn) == (255, 92, 240, 255)).all(2)
    assert np.allclose(np.argwhere(stripes).max(0) / stripes.shape, 0.5, atol=0.02)
    assert "Left out: saturated, empty or glaring" in driver.legend


def test_glare_is_hatched_and_does_not_darken_a_band_in_a_case_with_a_mask(driver, study, tmp_path):
    values = np.random.default_rng(0).normal(0.3, 0.01, (5, 60, 80)).astype("f4")
    values[:, 20:30, 20:30] = 1.6
    skinseg.add(study, [envi(tmp_path / "shiny.hdr", values)])
    save_annotation(study, "shiny", "sample", drawn(np.full((60, 80), 2, "u1")))
    driver.bench.settings.hatched = True
    driver.menu("Open study…", study.folder)
    driver.say_who("sample")
    driver.bench.session.open_case("shiny")
    driver.settle()
    assert "Left out: saturated, empty or glaring" in driver.legend
    driver.key("F2")
    assert driver.bench.layers.get("bands").contrast_limits[1] < 0.4

import numpy as np
from qtpy.QtWidgets import QTableWidget

import napari_skinseg as skinseg
from tests.making import envi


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

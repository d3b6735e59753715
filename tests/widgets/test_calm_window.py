import numpy as np
import pytest
from qtpy.QtWidgets import QPushButton, QWidget

import napari_skinseg as skinseg
from tests.making import counts, envi, photograph, picture


@pytest.mark.pyqt5
def test_the_window_shows_what_applies_and_no_tab_resizes_the_picture(driver, tmp_path):
    panel = driver.panel
    tabs, label = panel.tabs, panel.label_tab
    panel.toggle_layer_docks()
    skinseg.Study.create(tmp_path / "study", "lead")
    skinseg.add(tmp_path / "study", [picture(tmp_path / "a.png", photograph()[0])])
    panel.study_menu.entries.aboutToShow.emit()
    offered = [each.text() for each in panel.study_menu.entries.actions() if each.isVisible()]
    assert "Open study…" in offered and "Export…" not in offered and not tabs.isVisible()
    driver.menu("Open study…", tmp_path / "study")
    driver.say_who("lead")
    assert [tabs.isTabVisible(at) for at in range(5)] == [True] * 4 + [False]
    assert not label.tools["Spectrum"].isVisible()

    label.views.contrast.setValue((20, 60))
    assert np.allclose(driver.viewer.layers["photograph"].contrast_limits, (51, 153))
    cube = envi(tmp_path / "b.hdr", counts(0, (5, 20, 30)), wavelengths=[450, 500, 550, 600, 650])
    skinseg.add(tmp_path / "study", [cube])
    driver.until(lambda: tabs.isTabVisible(4))
    driver.key("Period")
    assert label.views.contrast.value() == (0, 100)
    driver.until(lambda: panel.spectrum.plot.getAxis("left").labelText == "counts")
    assert not any(each.isVisible() for each in panel.window().findChildren(QWidget, "slice_label"))

    size = driver.canvas.size()
    for at in (1, 2, 4):  # Showing the Train tab would load torch.
        tabs.setCurrentIndex(at)
        driver.settle()
        assert driver.canvas.size() == size
    assert panel.spectrum.plot.getViewBox().height() > 160
    driver.press("Camera")
    panel.bands_tab.camera.questions["curve"].click()
    shown = panel.bands_tab.camera.findChildren(QPushButton)
    assert [each.text() for each in shown if each.isVisible()] == ["Dice against bands…"]

    brush = label.tools["Brush"]
    icons = [brush.icon().pixmap(20).toImage()]
    driver.viewer.theme = "light"
    icons.append(brush.icon().pixmap(20).toImage())
    assert icons[0] != icons[1] and not icons[1].isNull()
    methods = panel.train_tab.method
    assert methods.itemText(1) == "From the papers" and not methods.model().item(1).isEnabled()

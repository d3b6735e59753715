import numpy as np
import pytest
from PIL import Image
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLineEdit, QTableWidget

import napari_skinseg as skinseg
from napari_skinseg.study.cubes import open_case
from napari_skinseg.widgets.bands.border_page import BorderPage
from napari_skinseg.widgets.spectrum_dock import EnlargedPlot

CASE, NEXT = "sample_011", "sample_012"


def open_bands(driver, study):
    driver.menu("Open study…", study.folder)
    driver.panel.tabs.setCurrentIndex(4)
    driver.settle()
    return driver.panel.bands_tab


def plotted(driver):
    """By the legend's names, the values that are drawn."""
    dock = driver.panel.spectrum
    names = [dock.legend.item(at).text() for at in range(dock.legend.count())]
    return dict(zip(names, (each.getData()[1] for each in dock.plot.listDataItems()), strict=False))


def choose(driver, box, title):
    box.setCurrentText(title)
    box.activated.emit(box.currentIndex())
    driver.settle()


@pytest.mark.pyqt5
def test_a_region_is_named_pinned_prepared_and_kept(driver, study):
    tab = open_bands(driver, study)
    values = np.asarray(open_case(study, study.case(CASE)).data)[:, 10:21, 12:31]
    driver.drag((10, 12), (15, 21), (20, 30))
    driver.press("Rename…")
    driver.dialog().findChild(QLineEdit).setText("<b>rim")
    driver.press("Rename", driver.dialog())
    driver.press("Pin")
    driver.drag((5, 5))
    driver.press("Clear picks", driver.panel.spectrum)
    assert "Pick 1" not in plotted(driver)
    driver.key("Z", Qt.KeyboardModifier.ControlModifier)
    assert np.allclose(plotted(driver)["<b>rim"], values.mean((1, 2)))
    assert study.status(CASE) == "unlabelled"

    driver.key("Period")
    choose(driver, tab.regions.statistic.box, "Median")
    assert list(plotted(driver))[-1] == f"<b>rim ({CASE})"
    driver.press("Prepare")
    driver.qtbot.mouseClick(tab.prepare.dropped, Qt.MouseButton.LeftButton)
    driver.qtbot.keyClicks(tab.prepare.dropped, "400-480\r")
    driver.settle()
    assert np.allclose(plotted(driver)[f"<b>rim ({CASE})"], np.median(values, (1, 2))[2:])

    stored = skinseg.Study(study.folder)
    assert [each.name for each in stored.case(CASE).regions] == ["<b>rim", "Pick 1"]
    assert (stored.case(NEXT).regions, stored.manifest.preparation.dropped) == ([], ((400, 480),))
    driver.panel.tabs.setCurrentIndex(0)
    assert driver.bench.tools.tool == "Click"
    driver.bench.require_study().work_as("Dr B", blind=True)
    driver.settle()
    assert plotted(driver) == {}


@pytest.mark.pyqt5
def test_groups_are_plotted_compared_enlarged_and_saved(driver, study, tmp_path):
    tab = open_bands(driver, study)
    driver.press("Groups")
    assert [name.split()[0] for name in plotted(driver)] == ["background", "lesion", "skin"]
    needed = tab.groups.fontMetrics().horizontalAdvance("basal cell carcinoma") + 30
    assert min(tab.groups.first.width(), tab.groups.second.width()) > needed
    for _ in range(2):
        driver.press("Which wavelengths differ?")
        assert "Compared lesion" in tab.groups.words.text()
    driver.press("Enlarge", driver.panel.spectrum)
    enlarged = driver.panel.spectrum.findChild(EnlargedPlot)
    driver.answers.append(tmp_path / "tests.csv")
    driver.press("Save…", enlarged)
    assert "p_spread" in (tmp_path / "tests.csv").read_text("utf-8")
    choose(driver, tab.groups.by, "diagnosis")
    assert "Lesion by diagnosis" in enlarged.caption.text()
    driver.press("Close", enlarged)
    driver.bench.require_study().work_as("Dr B", blind=True)
    driver.settle()
    assert (plotted(driver), tab.groups.words.text()[:11]) == ({}, "Blind hides")


def test_a_long_caption_and_axis_label_are_shown_whole(driver, study):
    skinseg.set_preparation(
        study, skinseg.Preparation(window=5, derivative=2, snv=True, own_skin=True)
    )
    driver.panel.toggle_layer_docks()
    tab = open_bands(driver, study)
    driver.press("Groups")
    tab.groups.minus_skin.click()
    driver.settle()
    dock = driver.panel.spectrum
    label = dock.plot.getAxis("left").label
    assert label.toPlainText().startswith("SNV of curvature of ratio to skin")
    assert label.boundingRect().width() <= dock.plot.height()
    driver.press("Which wavelengths differ?")
    assert len(dock.caption.text()) > 400 and dock.caption.fit()


@pytest.mark.pyqt5
def test_a_map_is_shown_measured_and_saved(driver, study, tmp_path):
    open_bands(driver, study)
    driver.key("Comma")
    values = np.asarray(open_case(study, study.case("sample_010")).data)
    driver.press("Maps")
    driver.press("New map…")
    driver.field("name").setText("Ratio")
    for expression in ("R850 / R2000", "R850 / R450"):
        assert driver.legend[0] == "True colour"
        driver.field("expression").setText(expression)
        driver.press("Show it", driver.dialog())
    assert np.allclose(driver.viewer.layers["ratio"].data, values[-1] / values[0])
    assert driver.panel.notes.colour_bar.content.unit == "R850 / R450"
    driver.answers.append(tmp_path / "view.png")
    driver.press("Save the view…")
    assert Image.open(tmp_path / "view.png").width > 1500
    driver.press("Measure…")
    means = driver.dialog().findChildren(QTableWidget)[1]
    row = means.findItems("Ratio", Qt.MatchFlag.MatchExactly)[0].row()
    expected = (values[-1] / values[0])[driver.mask == 3].mean()
    assert np.isclose(float(means.item(row, 2).text()), expected, rtol=2e-3)
    driver.dialog().reject()
    driver.press("Border")
    choose(driver, driver.panel.findChild(BorderPage).of, "Ratio")
    assert driver.bench.study_plots.plot.chart.y_label == "Ratio minus far skin"
    driver.press("Maps")
    driver.press("Delete")
    assert (driver.legend[0], skinseg.Study(study.folder).manifest.maps) == ("True colour", [])


def test_chosen_bands_are_marked_and_trained_on(driver, study):
    tab = open_bands(driver, study)
    driver.press("Camera")
    assert "No bands have been chosen" in tab.camera.words.text()
    driver.press("Choose bands…")
    driver.press("Start", driver.dialog())
    driver.until(lambda: "Chosen bands" in tab.camera.words.text())
    driver.until(lambda: not driver.bench.session.modelling.is_busy)
    chosen = driver.bench.session.modelling.job.outcome.summary["wavelengths"]
    assert np.allclose(np.mean(driver.panel.spectrum.plot.chart.marked, axis=1), chosen)
    driver.press("Train on the chosen bands")
    assert driver.bench.session.modelling.job.spec.bands == tuple(chosen)
    driver.bench.session.modelling.cancel()
    driver.until(lambda: not driver.bench.session.modelling.is_busy)

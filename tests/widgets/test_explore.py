import numpy as np
import pytest
import shapely
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication
from skimage.measure import points_in_poly

import napari_skinseg as skinseg
from napari_skinseg.study.cubes import open_case
from tests.widgets.test_bands import CASE, choose, open_bands, plotted

LEFT = Qt.MouseButton.LeftButton


def selected(driver):
    return np.asarray(driver.bench.explorer.selection.footprint) > 0


@pytest.mark.pyqt5
def test_clusters_a_threshold_and_a_lasso_select_pixels_and_suggest_them(driver, study):
    page = open_bands(driver, study).explore
    cube = open_case(study, study.case(CASE))
    values = np.asarray(cube.data)
    driver.press("Explore")
    driver.press("2", page)
    assert np.array_equal(selected(driver), skinseg.cluster_spectra(cube, 4)[0] == 2)
    assert np.allclose(list(plotted(driver).values())[1], values[:, selected(driver)].mean(1))
    driver.drag((5, 5))
    choose(driver, page.label, "ignore")
    driver.press("Suggest as")
    assert not driver.mask.any()
    driver.press("Accept", page)
    assert np.array_equal(driver.mask == 255, selected(driver))
    driver.key("Z", Qt.KeyboardModifier.ControlModifier)
    assert not driver.mask.any()

    choose(driver, page.shown, "Band 1, 450.0 nm")
    page.threshold.high.selectAll()
    driver.qtbot.keyClicks(page.threshold.high, page.locale().toString(0.125) + "\r")
    driver.settle()
    assert np.array_equal(selected(driver), values[0] <= 0.125)

    choose(driver, page.against, "Band 16, 850.0 nm")
    plot = driver.panel.spectrum.plot
    plot.grab()  # The axes follow the points when they are painted.
    points = values[[0, -1]].reshape(2, -1).T
    low, middle, high = np.percentile(points, [2, 50, 98], axis=0)
    corners = [low, (low[0], high[1]), (middle[0], high[1]), (high[0], low[1])]
    places = [
        plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(*each))) for each in corners
    ]
    driver.qtbot.mousePress(plot.viewport(), LEFT, pos=places[0])
    for place in places[1:]:
        # Sent directly, as Qt 5 would move the real pointer, whose events may be merged.
        at, buttons = QPointF(place), (Qt.MouseButton.NoButton, LEFT)
        move = QMouseEvent(QEvent.Type.MouseMove, at, at, *buttons, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(plot.viewport(), move)
    driver.qtbot.mouseRelease(plot.viewport(), LEFT, pos=places[-1])
    driver.settle()
    assert np.allclose(driver.bench.explorer.selector.corners, corners, atol=0.01)
    inside = points_in_poly(points, driver.bench.explorer.selector.corners)
    # The loop is drawn on a grid, so only points that all but lie on it may differ.
    loop = shapely.LinearRing(driver.bench.explorer.selector.corners / (high - low))
    differing = shapely.points(points[selected(driver).ravel() != inside] / (high - low))
    assert inside.sum() > 100 and (loop.distance(differing) < 0.001).all()
    driver.press("Maps")
    assert driver.legend[0] == "True colour" and "Selected" not in driver.legend
    driver.press("Explore")
    driver.close_panel()
    driver.settle()
    assert driver.bench.explorer.view is None

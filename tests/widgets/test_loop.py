import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QDoubleSpinBox,
    QLineEdit,
    QListWidget,
    QTableWidget,
)

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.cubes import open_case
from tests.making import dice, labels_of
from tests.widgets.driver import RIGHT
from tests.widgets.sample import CASE, COLUMN, ROW, TRUTH


def test_the_whole_loop(driver, study):
    # A held-out patient's unfinished case would get no outline from the model.
    study.update_case("sample_012", patient="new")
    driver.menu("Open study…", study.folder)
    assert driver.panel.case.text() == f"{CASE} · unlabelled"
    driver.key("D")
    driver.drag((ROW, COLUMN - 4), (ROW, COLUMN + 4))
    driver.press("Skin")
    driver.drag((4, 10), (4, 50))
    driver.look()
    driver.press("Approve and next")
    assert (study.status(CASE), driver.panel.title.text()) == ("approved", "study: 11/12\u00a0done")
    approved = labels_of(study, CASE)
    assert dice(approved == 3, TRUTH == 3) > 0.9

    driver.panel.tabs.setCurrentIndex(3)
    driver.until(lambda: "0.0 on average" in driver.panel.train_tab.clicks.caption.text())

    driver.panel.train_tab.limits.steps.value = 40
    driver.press("Retrain")
    driver.drag((20, 20), (20, 30))
    driver.until(lambda: "Suggested by model v1" in driver.legend)
    assert "Model v1 is now current" in driver.message
    assert (
        "research only" in driver.panel.review_tab.predicted.text()
        or "no lesion" in driver.panel.review_tab.predicted.text()
    )
    curves = driver.panel.train_tab.curves
    assert len(curves.loss.curve.getData()[0]) > 1 < len(curves.score.curve.getData()[0])

    driver.answers.append(study.folder / "loss.csv")
    curves.loss.plot.menu.actions()[0].trigger()
    driver.settle()
    losses = np.genfromtxt(study.folder / "loss.csv", delimiter=",", skip_header=1)[:2, 2]
    assert np.allclose(losses, curves.loss.curve.getData()[1][:2], rtol=1e-4)

    painted = labels_of(study, "sample_012")
    driver.key("K")
    driver.drag((30, 40))
    spectrum = open_case(study, study.case("sample_012")).spectrum(30, 40)
    assert np.array_equal(driver.panel.spectrum.plot.listDataItems()[-2].getData()[1], spectrum)
    assert np.array_equal(driver.mask, painted)

    driver.bench.close_study()
    driver.close_panel()
    driver.open_panel()
    driver.menu("Open study…", study.folder)
    driver.until(lambda: "Suggested by model v1" in driver.legend)
    assert np.array_equal(driver.mask, painted)
    driver.key("Comma")
    assert np.array_equal(driver.mask, approved)


@pytest.mark.pyqt5
def test_clicks_measuring_history_and_export(driver, study, tmp_path):
    driver.menu("Open study…", study.folder)
    driver.key("C")
    driver.drag((ROW, COLUMN))
    driver.drag((ROW, COLUMN + 7), button=RIGHT)
    assert driver.bench.case.state.suggestion.annotation.labels[ROW, COLUMN + 7] == 2
    driver.key("Z", Qt.KeyboardModifier.ControlModifier)
    driver.key("A")
    accepted = labels_of(study, CASE)
    assert dice(accepted == 3, TRUTH == 3) > 0.9

    driver.press("Measure…")
    driver.press("Draw on a ruler", driver.dialog())
    driver.drag((10, 10), (10, 20), (10, 30))
    driver.dialog().findChild(QDoubleSpinBox).setValue(10)
    driver.press("This case", driver.dialog())
    assert float(driver.dialog().findChild(QTableWidget).item(0, 1).text()) == pytest.approx(
        np.sum(accepted == 3) / 4, rel=0.03
    )
    driver.field("margin").setValue(2)
    driver.press("Apply", driver.dialog())
    assert driver.dialog().findChild(QTableWidget).columnCount() == 7
    assert "2 mm margin" in driver.legend
    driver.dialog().reject()
    length, words = driver.panel.notes.scale_bar.content
    zoom = driver.viewer.scene.camera.zoom
    assert length / zoom == pytest.approx(2 * float(words.removesuffix(" mm")), rel=0.03)

    versions_before = len(study.mask_versions(CASE, "sample"))
    driver.key("G")
    driver.drag((ROW, COLUMN))
    driver.more("History…")
    listing = driver.dialog().findChild(QListWidget)
    listing.setCurrentRow(listing.count() - versions_before)  # A stroke may be saved twice.
    assert np.array_equal(driver.bench.case.comparisons.earlier_version.labels, accepted)
    driver.press("Restore", driver.dialog())
    driver.look()
    driver.key("Y")
    driver.menu("Export…", tmp_path / "out")
    driver.press("Choose a folder…", driver.dialog())
    assert np.array_equal(skinseg.read_labels(tmp_path / "out" / "masks" / f"{CASE}.png"), accepted)
    assert driver.panel.job_bar.open_result.isVisible()


@pytest.mark.long
def test_reviewing_with_keys_and_outlining_another_picture(driver, trained, tmp_path):
    skinseg.train(
        trained, skinseg.TrainingSpec(method="sgn1", steps=1, options={"lesion_types": False})
    )
    driver.menu("Open study…", trained.folder)
    driver.panel.tabs.setCurrentIndex(2)
    review, cases = driver.panel.review_tab, driver.bench.session.cases
    driver.until(lambda: all(row.doubt is not None for row in cases.rows.values()))
    driver.press("Most doubtful first")
    order = sorted(cases.rows, key=lambda case: -cases.rows[case].doubt)
    order = [case for case in order if trained.status(case) != "approved"]
    assert driver.bench.session.case.id == order[0]
    driver.key("N")
    assert driver.bench.session.case.id == order[1]
    driver.key("Q")
    driver.dialog().findChild(QLineEdit).setText("odd border")
    driver.press("Flag", driver.dialog())
    assert skinseg.Study(trained.folder).case(order[1]).flag == "odd border"
    review.beside.setCurrentIndex(1)
    review.beside.activated.emit(1)
    driver.until(lambda: "model v2 (right)" in driver.viewer.layers)

    driver.bench.session.open_case(CASE)
    driver.until(lambda: "has not seen" in driver.panel.review_tab.predicted.text())
    predicted = driver.bench.case.comparisons.prediction.labels
    driver.look()
    driver.key("Y")
    mask = load_annotation(trained, CASE)
    assert (mask.approved, bool(mask.models), np.array_equal(mask.labels, predicted)) == (
        True,
        True,
        True,
    )

    driver.panel.study_menu.open_paths([trained.folder / "cubes" / "sample_012.hdr"])
    driver.press("Outline it")
    driver.until(lambda: "The model's outline" in driver.legend)
    assert len(skinseg.Study(trained.folder).cases) == 12


def test_an_unfinished_polygon_stays_with_its_case(driver, study):
    driver.menu("Open study…", study.folder)
    driver.key("3")
    for corner in ((5, 5), (5, 30), (30, 30)):
        driver.drag(corner)
    driver.key("Period")
    for corner in ((40, 40), (40, 60), (46, 60)):
        driver.drag(corner)
    driver.key("Return")
    assert np.argwhere(labels_of(study, "sample_012")).min(0).tolist() == [40, 40]

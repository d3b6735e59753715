import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QKeyEvent, QTextDocument, QWheelEvent
from qtpy.QtWidgets import (
    QApplication,
    QDialog,
    QPushButton,
)

import napari_skinseg as skinseg
from napari_skinseg.jobs.files import Job
from tests.making import photograph, picture
from tests.widgets.sample import CASE


@pytest.mark.pyqt5
def test_it_fits_a_small_screen_and_every_button_explains_itself(driver, study):
    driver.menu("Open study…", study.folder)
    for tab in range(driver.panel.tabs.count()):
        driver.panel.tabs.setCurrentIndex(tab)
        driver.settle()
        assert driver.panel.tabs.currentWidget().horizontalScrollBar().maximum() == 0
    size = driver.panel.window().minimumSizeHint()
    assert (size.width() <= 1366, size.height() <= 740) == (True, True)
    assert all(
        button.toolTip() for button in driver.panel.findChildren(QPushButton) if button.objectName()
    )
    study.update_case(CASE, patient="<h1>big</h1>")
    driver.until(lambda: "<h1>big</h1>" in driver.panel.facts.text())
    assert driver.panel.facts.findChild(QTextDocument).toPlainText() == driver.panel.facts.text()


@pytest.mark.pyqt5
def test_a_wrong_stored_setting_is_named_and_the_wheel_changes_none(driver, study):
    study.update_recipe(options={"texture": "of another release"})
    driver.menu("Open study…", study.folder)
    tab, place = driver.panel.train_tab, QPointF(5, 5)
    assert tab.summary.text().startswith("'texture' is not valid")
    for control in [tab.method, *(each.native for each in [*tab.limits, *tab.options])]:
        for turn in (120, -120, -120):
            held = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
            event = QWheelEvent(
                place, place, QPoint(), QPoint(0, turn), *held, Qt.ScrollPhase.NoScrollPhase, False
            )
            QApplication.sendEvent(control, event)
    assert tab.spec() == skinseg.TrainingSpec()
    assert skinseg.Study(study.folder).manifest.recipe == study.manifest.recipe
    assert tab.limits.steps.native.text() == "automatic"


@pytest.mark.pyqt5
def test_a_jobs_progress_is_drawn(driver, study):
    job = Job.create(study, skinseg.TrainingSpec())
    with job.lock(timeout=5):
        for done, loss, score in ((0.25, 0.9, 0.4), (0.5, 0.7, 0.6)):
            job.emit(stage="Training", fraction=done, seconds_left=30, loss=loss, score=score)
        driver.menu("Open study…", study.folder)
        driver.panel.tabs.setCurrentIndex(3)
        driver.settle()
        curves = driver.panel.train_tab.curves
        assert np.allclose(curves.loss.curve.getData(), [[25, 50], [0.9, 0.7]])
        assert np.allclose(curves.score.curve.getData(), [[25, 50], [0.4, 0.6]])
        assert (curves.score.isVisible(), driver.panel.job_bar.bar.value()) == (True, 500)


class Stamped(QKeyEvent):
    def timestamp(self):
        return 1000


@pytest.mark.pyqt5
def test_held_keys_do_not_repeat_and_one_hides_the_outlines(driver, study):
    driver.menu("Open study…", study.folder)
    driver.key("Comma")
    for _ in range(5):
        repeat = QKeyEvent(
            QEvent.Type.KeyPress, Qt.Key.Key_Comma, Qt.KeyboardModifier.NoModifier, ",", True
        )
        QApplication.sendEvent(driver.canvas, repeat)
    # As X11 repeats a key, when Qt misses that it is a repeat.
    for kind in (QEvent.Type.KeyRelease, QEvent.Type.ShortcutOverride):
        event = Stamped(kind, Qt.Key.Key_Y, Qt.KeyboardModifier.NoModifier, "y")
        event.ignore()
        swallowed = driver.panel.notes.eventFilter(driver.canvas, event) and event.isAccepted()
    assert (driver.bench.case.case_id, swallowed) == ("sample_010", True)
    outlines = driver.bench.viewer.layers["outlines"]
    driver.qtbot.keyPress(driver.canvas, Qt.Key.Key_H)
    assert (outlines.data.any(), driver.legend) == (False, [])
    driver.qtbot.keyRelease(driver.canvas, Qt.Key.Key_H)
    assert 0 < np.mean(outlines.data[..., 3] > 0) < 0.1
    driver.key("O")
    assert outlines.data[..., 3].all()


def test_the_picture_gets_the_room_and_nothing_shifts_or_is_cut_off(driver, study, tmp_path):
    name = "forearm_left_visit_2_polarised_dermoscope_2027-01-02"
    photos = skinseg.Study.create(tmp_path / "photos", "sample")
    skinseg.add(photos, [picture(tmp_path / f"{name}.png", photograph()[0])])
    photos.update_case(name, patient="a long patient id " * 4)
    driver.panel.toggle_layer_docks()
    places = []
    for opened, case, share in ((study, CASE, 0.42), (photos, name, 0.55)):
        driver.bench.open_study(opened).work_as("sample", blind=False)
        driver.bench.session.open_case(case)
        driver.bench.say("A long verdict. " * (60 if case == name else 1))
        driver.settle()
        assert driver.canvas.width() * driver.canvas.height() > share * 1366 * 768
        assert driver.panel.spectrum.isVisible() == (case == CASE)
        assert driver.panel.case.fit() and driver.panel.facts.fit()
        assert driver.panel.job_bar.read_all.isVisible() == (case == name)
        assert driver.panel.tabs.currentWidget().verticalScrollBar().maximum() == 0
        places.append([each.geometry() for each in (driver.panel.tabs, driver.panel.approve)])
    assert places[0] == places[1]


@pytest.mark.pyqt5
def test_the_welcome_view_lists_recent_studies_and_asks_who_once(driver, tmp_path):
    picture(tmp_path / "clinic" / "a.png", photograph()[0])
    driver.answers.append(tmp_path / "clinic")
    driver.press("Start a study from a folder…", driver.panel.welcome)
    driver.press("Add", driver.dialog())
    driver.say_who("Dr A")
    assert not driver.panel.welcome.isVisible()
    driver.menu("Close study")
    driver.press("clinic", driver.panel.welcome)
    assert (driver.panel.case.text(), driver.panel.identity.text()) == ("a · unlabelled", "Dr A")
    assert not any(each.isVisible() for each in driver.panel.findChildren(QDialog))

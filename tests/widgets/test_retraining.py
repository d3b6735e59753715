"""Retrain in the window: the waiting process, retraining by itself, and leaving a case out."""

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.study import versions
from napari_skinseg.study.annotations import save_annotation
from tests.making import drawn, envi


@pytest.mark.long
def test_a_case_is_left_out_and_keep_learning_follows_the_recipe(driver, trained, tmp_path):
    wavelengths = np.linspace(450, 850, 16).tolist()
    envi(tmp_path / "blank.hdr", np.zeros((16, 48, 64), "f4"), wavelengths=wavelengths)
    skinseg.add(trained.folder, [tmp_path / "blank.hdr"])
    trained.reload()
    save_annotation(trained, "blank", "sample", drawn(np.full((48, 64), 2, "u1")))
    driver.menu("Open study…", trained.folder)
    driver.say_who("sample")
    modelling, bar = driver.bench.session.modelling, driver.panel.job_bar
    driver.panel.train_tab.limits.steps.value = 1
    modelling.warm_up()
    driver.until(lambda: "Training uses" in driver.panel.train_tab.device.text())

    driver.press("Retrain")
    driver.until(lambda: not modelling.is_busy)
    assert driver.message.startswith("blank ")
    driver.press("Leave it out")
    driver.until(lambda: modelling.current == 2)
    assert skinseg.Study(trained.folder).case("blank").excluded
    assert not bar.remedies

    driver.bench.session.open_case("sample_011")
    driver.until(lambda: "Suggested by model v2" in driver.legend)
    driver.look()
    driver.press("Approve and next")
    tab = driver.panel.train_tab
    tab.options.batch_size.value = 1
    tab.everyone.click()
    driver.bench.close_study()
    driver.menu("Open study…", trained.folder)
    bar.automatic.click()
    driver.until(lambda: bar.learning.text() == "(resting)")
    card = versions.model_cards(trained)[3]
    assert (card.automatic, card.options["batch_size"], card.scores) == (True, 1, {})
    assert trained.case("sample_011").recording.fingerprint in card.trained_on

    save_annotation(trained, "sample_002", "sample", drawn(np.full((48, 64), 3, "u1")))
    driver.bench.session.reload()
    driver.until(lambda: driver.bench.session.cases.rows["sample_002"].disputed)
    driver.press("Still wrong")
    assert driver.panel.case.text().startswith("sample_002")
    assert "sample_001" not in driver.panel.cases_tab.model.ids

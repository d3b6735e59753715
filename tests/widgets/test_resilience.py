import random
import shutil
from functools import partial

import numpy as np
import pytest
from qtpy.QtCore import Qt

from napari_skinseg.study.annotations import load_annotation
from tests.killing import kill_viewer
from tests.making import labels_of
from tests.widgets.sample import CASE


def test_a_random_walk_with_retraining_and_reopening_keeps_each_case_its_own(
    driver, study, trained_folder
):
    # The job then finds its windows encoded, as a second Retrain would.
    shutil.copytree(trained_folder / "cache", study.folder / "cache", dirs_exist_ok=True)
    rng, expected = random.Random(0), {}
    driver.menu("Open study…", study.folder)

    def retrain():
        driver.panel.train_tab.limits.steps.value = 1
        driver.key("R")

    actions = [
        *[partial(driver.key, key) for key in ("Period", "Comma", "A", "O", "F2", "F4", "C")],
        *[
            lambda: (
                driver.key(rng.choice("GSD")),
                driver.drag((9, 9), (rng.randrange(40), 30)),
            )
        ]
        * 3,
        partial(driver.key, "Z", Qt.KeyboardModifier.ControlModifier),
        lambda: (
            len(driver.viewer.layers)
            and driver.viewer.layers.pop(rng.randrange(len(driver.viewer.layers)))
        ),
        lambda: (driver.close_panel(), driver.open_panel()),
        retrain,
    ]
    for action in rng.sample(actions * 4, 4 * len(actions)):
        action()
        assert "Unexpected" not in driver.message
        expected[driver.bench.session.case.id] = np.asarray(
            driver.bench.case.state.annotation.labels
        )
    driver.until(lambda: driver.bench.case.comparisons.prediction)
    for name, labels in expected.items():
        stored = load_annotation(study, name)
        assert np.array_equal(stored.labels if stored else 0 * labels, labels)


@pytest.mark.long
def test_a_killed_viewer_leaves_masks_that_were_painted(study):
    rng = random.Random(0)
    for _ in range(5):
        kill_viewer(study.folder, rng)
    assert study.status(CASE) == "draft"


def test_deleting_every_layer_is_survived_and_undone_by_the_next_case(driver, study):
    driver.menu("Open study…", study.folder)
    driver.key("K")
    driver.drag((9, 9))
    for _ in range(2):
        driver.key("Period")
    driver.viewer.layers.select_all()
    driver.viewer.layers.remove_selected()
    driver.look()
    driver.key("Period")
    assert np.array_equal(driver.mask, labels_of(study, "sample_002"))

"""A case opens with the starter's outline."""

import numpy as np

from napari_skinseg.assist.adaptation import Adaptation
from napari_skinseg.study import versions
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.click_counts import click_counts
from tests.making import blob, dice, labels_of, photograph
from tests.workbench.user import add_model

SPOT = photograph(0)[1]
STARTER = ["Suggested by the built-in starter"]


def test_one_key_approves_it_once_it_has_been_seen_and_the_mask_says_so(photos, new_user):
    user = new_user(photos, "lead")
    assert user.legend == STARTER
    user.approve()
    user.now += 5
    user.settle()
    user.now += 0.2
    user.approve()
    user.settle()
    assert [photos.status(case) for case in "ab"] == ["approved", "unlabelled"]
    assert dice(labels_of(photos, "a") == 3, SPOT) > 0.95
    assert load_annotation(photos, "a").models == {"starter"}


def test_clicks_correct_it_and_are_counted(photos, new_user):
    user = new_user(photos, "lead")
    beside = (np.argwhere(SPOT)[0] - [3, 0]).tolist()
    user.click(beside)
    for _ in range(2):
        user.look()
        user.approve()
    user.settle()
    assert labels_of(photos, "a")[tuple(beside)] == 3
    assert dice(labels_of(photos, "a") == 3, SPOT) > 0.85
    assert click_counts(photos, user.session.reader.annotator) == [1, 0]


def test_blind_and_the_switch_hide_it(photos, new_user):
    user = new_user(photos, "lead")
    user.bench.settings.from_prediction = False
    user.look()
    assert user.legend == []
    user.bench.settings.from_prediction = True
    user.session.work_as("Dr B", blind=True)
    user.look()
    assert user.legend == []


def test_a_model_takes_over_but_not_on_a_held_out_case(photos, new_user):
    user = new_user(photos, "lead")
    add_model(photos, {"a": 2 + blob((64, 80), (0.2, 0.2), 0.1)})
    Adaptation(margin=3).save(versions.model_folder(photos, 1))
    for held_out, legend in (([], ["Suggested by model v1"]), (["a"], STARTER)):
        with photos.editing() as manifest:
            manifest.held_out = held_out
        user.session.reload()
        user.look()
        assert user.legend == legend
    user.accept()
    assert dice(user.mask == 3, SPOT) > 0.95
    assert load_annotation(user.session.saved_study(), "a").models == {"starter"}

"""A case opens with the starter's outline."""

import numpy as np
import pytest
from scipy import ndimage

import napari_skinseg as skinseg
from napari_skinseg.editing import footprints
from napari_skinseg.editing.commands import Stroke
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.jobs.predictor import Predictor
from napari_skinseg.study import predictions, versions
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.click_counts import click_counts
from napari_skinseg.study.cubes import locate
from napari_skinseg.workbench.guidance import next_step
from tests.making import blob, dice, labels_of, photograph, picture
from tests.methods.training import fitted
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
    assert click_counts(photos, user.session.identity.annotator) == [1, 0]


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
    for held_out, legend in (([], ["Suggested by model v1"]), (["a"], STARTER)):
        with photos.editing() as manifest:
            manifest.held_out = held_out
        user.session.reload()
        user.look()
        assert user.legend == legend
    user.accept()
    assert dice(user.mask == 3, SPOT) > 0.95
    assert load_annotation(user.session.saved_study(), "a").models == {"starter"}


def test_a_click_on_a_models_outline_is_answered_with_what_it_has_learnt(photos, new_user):
    """This model has learnt to draw lesions four pixels wider than they are."""
    cube = skinseg.open_cube(locate(photos, photos.case("a")))
    wide = ndimage.binary_dilation(SPOT, iterations=4)
    model = fitted([(cube, 2 + wide.view("u1"))], steps=30, augmentation="flips")
    versions.add_version(photos, model.save, True)
    nothing = np.stack([np.ones(SPOT.shape, "f4"), np.zeros(SPOT.shape, "f4")])
    missed = Prediction(np.full(SPOT.shape, 2, "u1"), nothing, (2, 3))
    predictions.store_prediction(photos, model.card.token, photos.case("a"), missed)
    user = new_user(photos, "lead")
    middle = np.argwhere(SPOT).mean(0).astype(int).tolist()
    user.click(middle)
    user.look()
    user.accept()
    by_starter = skinseg.Assistant(cube).from_clicks([middle], prediction=missed.labels)
    assert dice(user.mask == 3, wide) > dice(by_starter == 3, wide) + 0.01


def test_a_stored_outline_can_be_corrected_though_its_models_weights_have_not_arrived(
    photos, new_user
):
    add_model(photos, {"a": np.full(SPOT.shape, 2)}, from_starter=True)
    user = new_user(photos, "lead")
    assert user.legend == ["Suggested by model v1"]
    user.click(np.argwhere(SPOT).mean(0).astype(int).tolist())
    user.look()
    user.accept()
    assert dice(user.mask == 3, SPOT) > 0.9


@pytest.fixture
def waiting(photos, new_user, tmp_path):
    """A user at a case in which the starter sees no lesion, and which model v1 has not outlined."""
    skinseg.add(
        photos, picture(tmp_path / "plain.png", np.full((64, 80, 3), (220, 170, 150), "u1"))
    )
    add_model(photos, {})
    user = new_user(skinseg.Study(photos.folder), "lead")
    user.session.open_case("plain")
    user.look()
    return user


def test_an_empty_interim_outline_waits_for_the_model(waiting):
    user = waiting
    study = user.session.study
    assert "v1 is still outlining" in next_step(user.bench)
    assert "Y" not in next_step(user.bench)
    for press in (user.approve, user.accept):
        press()
        user.look()
        assert "still outlining" in user.bench.message.text
        assert study.status("plain") == "unlabelled"
    found = Prediction((2 + SPOT).astype("u1"), np.stack([~SPOT, SPOT]).astype("f4"), (2, 3))
    predictions.store_prediction(study, user.session.modelling.token, study.case("plain"), found)
    user.session.modelling.predicted.emit(1, "plain", None)
    user.look()
    assert (user.bench.message.text, "Model" in next_step(user.bench)) == ("", False)
    user.approve()
    user.look()
    assert np.array_equal(labels_of(study, "plain") == 3, SPOT)


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
def test_a_model_that_never_answers_does_not_block_approval(waiting, trouble):
    if trouble == "fails":
        waiting.session.modelling.predicted.emit(1, "plain", "It ran out of memory.")
    else:
        waiting.now += 61
    waiting.look()
    assert "press y" in next_step(waiting.bench).lower()
    waiting.approve()
    waiting.look()
    assert waiting.session.study.status("plain") == "approved"


def test_the_open_case_is_asked_for_again_if_the_predictor_dies_on_another(waiting, monkeypatch):
    asked = []
    monkeypatch.setattr(Predictor, "request", lambda _, requests, urgent: asked.extend(requests))
    waiting.session.modelling.predicted.emit(1, "b", "It ran out of memory.")
    waiting.look()
    assert asked == [(1, "plain")]


def test_an_interim_outline_with_a_lesion_is_approved_at_once(photos, new_user):
    add_model(photos, {})
    user = new_user(photos, "lead")
    assert "v1 is still outlining" in next_step(user.bench)
    user.approve()
    user.settle()
    assert photos.status("a") == "approved"


def test_find_all_follows_the_switch_and_is_what_gets_approved(photos, new_user, tmp_path):
    spots = [blob((64, 80), centre, 0.09) for centre in ((0.25, 0.2), (0.7, 0.5), (0.3, 0.8))]
    colours = np.random.default_rng(0).normal((220, 170, 150), 3, (64, 80, 3))
    colours[np.any(spots, 0)] *= (0.6, 0.9, 1.2)
    skinseg.add(photos, picture(tmp_path / "spots.png", colours.astype("u1")))
    user = new_user(skinseg.Study(photos.folder), "lead")
    user.session.open_case("spots")
    user.bench.settings.from_prediction = False
    user.look()
    user.bench.case.apply(Stroke(footprints.brush((64, 80), np.array([[16, 16]]), 4), 3))
    for is_on, expected in ((False, spots[0]), (True, np.any(spots, 0))):
        user.bench.settings.like_strokes = is_on
        user.look()
        assert dice(np.asarray(user.bench.case.state.shown.labels) == 3, expected) > 0.85
    user.approve()
    user.settle()
    assert dice(labels_of(user.session.study, "spots") == 3, np.any(spots, 0)) > 0.85


def test_approving_in_the_list_of_wrong_cases_goes_on_to_an_unfinished_one(photos, new_user):
    user = new_user(photos, "lead")
    user.look()
    user.approve()
    user.session.open_case("a")
    user.session.review_disputed()
    user.look()
    user.approve()
    assert user.session.open.case_id == "b"

"""The queue of doubtful cases, and the thumbnails of the wall."""

import json

import numpy as np
import pytest
from PIL import ImageColor

import napari_skinseg as skinseg
from napari_skinseg.assist import starter
from napari_skinseg.jobs.predictor import Predictor
from napari_skinseg.scoring.doubt import doubt
from napari_skinseg.study import predictions
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.training.prediction import predict_case
from napari_skinseg.workbench.overlays import SUGGESTED
from napari_skinseg.workbench.thumbnails import Thumbnail
from tests.making import drawn, photograph
from tests.workbench.user import add_model


@pytest.fixture
def requested(photos, monkeypatch):
    """What the predictor is asked for. The test gives the answers."""
    asked = []
    monkeypatch.setattr(Predictor, "request", lambda _, each, urgent=False: asked.extend(each))
    return asked


def score(user, **doubts):
    study = user.session.study
    for case_id, value in doubts.items():
        found = predictions.Score(value, None, "")
        predictions.store_score(study, starter.card().token, study.case(case_id), found)
        user.session.modelling.predicted.emit(0, case_id, None)
    user.look()


def suggested_pixels(user, case_id):
    """Where the wall's tile has the colour of a suggestion."""
    row = user.session.cases.rows[case_id]
    asked = Thumbnail(case_id, user.session.identity.annotator, row.case.size, row.outliner)
    user.session.thumbnails.of(asked)
    user.settle()
    return (user.session.thumbnails.of(asked) == ImageColor.getrgb(SUGGESTED)).all(-1)


def test_doubt_is_the_mean_uncertainty_within_the_outline():
    assert doubt(np.array([1, 1, 0.0])) == 0
    assert doubt(np.array([0.9, 0.6, 0.4, 0])) == pytest.approx((0.2 + 0.8) / 2)
    assert doubt(np.array([0.4, 0])) == 1


def test_no_less_doubtful_case_is_opened_in_silence(photos, requested, new_user):
    user = new_user(photos, "lead")
    session = user.session
    assert requested == []
    with pytest.raises(skinseg.SkinsegError, match="No case is scored yet"):
        session.review_doubtful()
    assert set(requested) == {(0, "a"), (0, "b"), (0, "c")}

    score(user, b=0.48)
    session.review_doubtful()
    assert (session.case.id, "1 of 3 were scored" in user.bench.message.text) == ("b", True)
    score(user, a=0.1, c=0.77)
    assert session.order.queue("b", 5).next == ["c", "a"]
    user.approve()
    assert (session.case.id, user.bench.message.text) == ("c", "")

    user.look()
    session.skip()
    assert session.case.id == "a"
    user.look()
    user.approve()
    assert session.case.id == "c"

    session.cases.choose(search="case:c")
    session.review_doubtful()
    assert (session.case.id, "leaves some cases out" in user.bench.message.text) == ("c", True)


def test_a_held_out_case_has_the_starters_doubt_and_old_doubts_are_not_read(
    photos, requested, new_user
):
    add_model(photos, {}, token="1" * 32)
    with photos.editing() as manifest:
        manifest.held_out = ["b"]
    old = (
        photos.folder
        / "cache/predictions"
        / ("1" * 32)
        / f"c.{photos.case('c').recording.key}.json"
    )
    old.parent.mkdir(parents=True)
    old.write_text(json.dumps({"doubt": 0.9, "dice": None, "truth": ""}))
    user = new_user(photos, "lead")
    assert set(requested) == {(1, "a"), (0, "b"), (1, "c")}
    assert user.session.cases.rows["c"].doubt is None


def test_the_wall_shows_the_starters_outline_but_not_to_a_blind_annotator(
    photos, requested, new_user
):
    user = new_user(photos, "lead")
    assert (suggested_pixels(user, "b").any(), requested) == (False, [(0, "b")])
    predict_case(photos, 0, "b")
    user.session.modelling.predicted.emit(0, "b", None)
    middle = np.argwhere(suggested_pixels(user, "b")).mean(0)
    assert middle == pytest.approx(np.argwhere(photograph(1)[1]).mean(0), abs=3)
    assert 0 < user.session.cases.rows["b"].doubt < 0.3

    user.session.work_as("Eva", blind=True)
    user.look()
    assert (suggested_pixels(user, "b").any(), user.session.cases.rows["b"].doubt) == (False, None)


def test_the_menus_offer_readers_only_once_there_is_a_second(photos, new_user):
    user = new_user(photos, "lead")
    cases = user.session.cases
    titles = ["Readers disagree", "Dice", "Doubt"]
    assert cases.applicable(titles) == ["Doubt"]
    save_annotation(photos, "a", "Eva", drawn(2 + photograph(0)[1]))
    user.session.reload()
    user.look()
    assert cases.applicable(titles) == ["Readers disagree", "Doubt"]


def test_the_queue_goes_once_through_the_approved_cases(photos, requested, new_user):
    for at, name in enumerate("abc"):
        save_annotation(photos, name, photos.manifest.lead_annotator, drawn(2 + photograph(at)[1]))
    add_model(photos, {})
    user = new_user(photos, "lead")
    user.session.order.go_by_doubt()
    seen = []
    for _ in range(4):
        seen.append(user.session.case.id)
        user.look()
        user.approve()
    assert (sorted(seen[:3]), seen[3]) == (["a", "b", "c"], seen[2])
    assert "the last case" in user.bench.message.text


def test_going_back_in_the_queue_opens_the_case_that_was_just_approved(photos, requested, new_user):
    user = new_user(photos, "lead")
    score(user, a=0.5, b=0.9, c=0.1)
    user.session.review_doubtful()
    user.look()
    user.approve()
    score(user, b=0.2)
    assert user.session.case.id == "a"
    user.session.step(-1)
    assert user.session.case.id == "b"

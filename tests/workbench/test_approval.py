"""What is approved is what was on screen."""

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.workbench import identity
from tests.making import blob, dice, labels_of, photograph, picture
from tests.workbench.user import add_model

SPOT = photograph(0)[1]
MIDDLE = tuple(np.argwhere(SPOT).mean(0).round().astype(int).tolist())
WRONG = 2 + blob((64, 80), (0.2, 0.2), 0.1)


@pytest.fixture
def user(photos, new_user):
    """At case a, with a model that is wrong everywhere."""
    add_model(photos, dict.fromkeys("abc", WRONG))
    return new_user(photos, "lead")


def statuses(user):
    user.settle()
    return [user.session.study.status(case) for case in "abc"]


def test_an_idle_click_after_accepting_does_not_bring_in_the_prediction(user, photos):
    user.bench.settings.from_prediction = False
    user.click(MIDDLE)
    user.look()
    user.accept()
    user.bench.settings.from_prediction = True
    accepted = user.mask
    user.click(MIDDLE)
    user.look()
    user.approve()
    assert statuses(user)[0] == "approved"
    assert np.array_equal(labels_of(photos, "a"), accepted)
    assert dice(accepted == 3, SPOT) > 0.9


def test_accepting_twice_keeps_the_correction(user):
    user.click(MIDDLE)
    for _ in range(2):
        user.look()
        user.accept()
    assert user.mask[SPOT].mean() > 2.9
    assert "no suggested outline" in user.messages[-1]


def test_approving_before_a_proposal_that_fails_never_fires_later(user):
    user.click(MIDDLE)
    user.approve()
    assert "still being drawn" in user.messages[-1]
    keys = [key for key, *_ in user.background.held]
    user.background.finish(keys.index("suggestion"), MemoryError())
    user.look()
    assert "out of memory" in user.messages[-1]
    user.paint(3, MIDDLE)
    user.look()
    assert (statuses(user), user.session.case.id) == (["draft", "unlabelled", "unlabelled"], "a")


def test_a_double_or_held_approve_takes_one_case(user):
    for _ in range(30):
        user.approve()
        user.settle()
        user.now += 0.25
    assert statuses(user) == ["approved", "unlabelled", "unlabelled"]
    user.look()
    user.approve()
    assert statuses(user) == ["approved", "approved", "unlabelled"]


def test_a_prediction_that_has_only_just_arrived_is_not_approved(user, photos):
    add_model(photos, {"a": 2 + SPOT})
    user.session.reload()
    user.settle()
    assert user.legend == ["Suggested by model v2"]
    user.approve()
    assert statuses(user)[0] == "unlabelled"


@pytest.mark.parametrize(
    "hide",
    [
        lambda viewer: viewer.add_image(np.zeros((64, 80))),
        lambda viewer: setattr(viewer.layers["outlines"], "visible", False),
        lambda viewer: setattr(viewer.layers["outlines"], "opacity", 0.05),
        lambda viewer: viewer.layers.move(viewer.layers.index("outlines"), 0),
        lambda viewer: viewer.layers.remove("photograph"),
        lambda viewer: viewer.layers.clear(),
        lambda viewer: setattr(viewer.layers["outlines"], "blending", "minimum"),
        lambda viewer: setattr(viewer.canvas.grid, "enabled", True),
    ],
)
def test_a_hidden_outline_is_shown_again_before_it_can_be_approved(user, photos, hide):
    hide(user.viewer)
    for _ in range(2):
        user.approve()
        assert statuses(user)[0] == "unlabelled"
    top = [each for each in user.viewer.layers if each.visible][-2:]
    assert [(each.name, each.opacity) for each in top] == [("photograph", 1), ("outlines", 1)]
    user.look()
    user.approve()
    assert statuses(user)[0] == "approved"
    assert np.array_equal(labels_of(photos, "a"), WRONG)


def test_a_suggestion_that_arrived_out_of_view_is_shown_whole_first(user, photos):
    user.viewer.scene.camera.zoom *= 20
    add_model(photos, {"a": 2 + SPOT})
    user.session.reload()
    for expected in ("unlabelled", "approved"):
        user.look()
        user.approve()
        assert statuses(user)[0] == expected


def test_a_fill_is_kept_when_the_case_changes_at_once(user, photos):
    user.bench.tools.use("Fill")
    user.drag((13, 16))
    user.session.step(1)
    user.settle()
    assert np.array_equal(labels_of(photos, "a") == 3, WRONG == 3)


def test_a_stroke_held_across_a_change_of_case_stays_in_its_own(user, photos):
    user.approve()
    user.look()
    user.bench.tools.choose_class(1)
    user.mouse("press", (5, 5))
    user.session.step(-1)
    user.mouse("move", (50, 50))
    user.mouse("release", (50, 50))
    user.look()
    assert statuses(user) == ["approved", "draft", "unlabelled"]
    assert np.array_equal(labels_of(photos, "a"), WRONG)
    assert np.argwhere(labels_of(photos, "b")).max() < 10
    assert user.viewer.scene.camera.mouse_pan


def test_undo_restores_the_approval_on_disk(user):
    user.approve()
    user.session.step(-1)
    user.look()
    user.paint(1, (5, 5), (9, 9))
    assert statuses(user)[0] == "draft"
    user.bench.case.undo()
    assert statuses(user)[0] == "approved"


def test_clicks_and_their_outline_outlive_the_case_and_the_study(photos, new_user):
    user = new_user(photos, "lead")
    user.click(MIDDLE)
    user.bench.close_study()
    user = new_user(skinseg.Study(photos.folder))
    assert user.legend == ["Suggested by the built-in starter"]
    user.approve()
    user.settle()
    mask = load_annotation(photos, "a")
    assert dice(labels_of(photos, "a") == 3, SPOT) > 0.9
    assert [(click.pixel, click.used) for click in mask.clicks] == [(MIDDLE, True)]


def test_clicks_work_on_imported_and_cleaned_pixels(photos, new_user, tmp_path):
    ring = SPOT & ~blob((64, 80), np.divide(MIDDLE, (64, 80)), 0.08)
    skinseg.add(photos, masks=picture(tmp_path / "masks" / "a.png", ring))
    user = new_user(photos, "lead")
    user.session.open_case("a")
    user.look()
    user.bench.case.clean_up("Fill holes")
    user.look()
    assert np.array_equal(user.mask == 3, SPOT)
    user.click(MIDDLE, inside=False)
    user.look()
    user.accept()
    assert not (user.mask == 3).any()


def test_a_lesion_only_models_skin_stays_undecided_and_its_classes_go_by_name(photos, new_user):
    photos.add_class("ruler")
    photos.add_class("Ink")
    labels = WRONG.copy()
    labels[-1, :2] = 4, 5
    add_model(photos, {"a": labels}, {2: "skin", 3: "lesion", 4: "ink", 5: "sticker"})
    user = new_user(photos, "lead")
    user.approve()
    user.settle()
    expected = np.where(WRONG == 2, 254, 3)
    expected[-1, :2] = 5, 255
    assert np.array_equal(load_annotation(photos, "a").targets(), expected)


@pytest.mark.parametrize("at_once", [False, True])
def test_masks_added_by_another_program_replace_the_one_on_screen(user, photos, tmp_path, at_once):
    user.accept()
    user.look()
    skinseg.add(photos.folder, masks=picture(tmp_path / "masks" / "a.png", SPOT), replace=True)
    user.approve() if at_once else user.look()
    assert (user.session.case.id, user.legend[-1]) == ("a", "Approved")
    assert np.array_equal(user.mask == 3, SPOT)
    assert "changed" in user.messages[-1]
    user.settle()
    assert np.array_equal(labels_of(photos, "a") == 3, SPOT)


def test_a_blind_second_reader_reopens_as_themselves_even_after_a_move(
    user, photos, new_user, tmp_path
):
    user.approve()
    user.session.work_as("Dr B", blind=True)
    user.bench.close_study()
    again = new_user(moved := skinseg.Study(photos.folder.rename(tmp_path / "moved")))
    assert (again.session.case.id, again.legend, again.mask.any()) == ("a", [], False)
    again.paint(1, (5, 5))
    again.settle()
    assert (moved.status("a"), moved.status("a", "Dr B")) == ("approved", "draft")


def test_an_unnamed_leads_masks_are_not_up_for_taking_and_can_be_opened_unchanged(
    photos, new_user, tmp_path
):
    assert identity.lead_is_free(photos)
    skinseg.add(photos, masks=picture(tmp_path / "masks" / "a.png", SPOT))
    assert not identity.lead_is_free(photos)
    before = (photos.folder / "study.json").read_bytes()
    user = new_user(photos, *identity.known_names(photos))
    assert (user.session.status("a"), (photos.folder / "study.json").read_bytes()) == (
        "approved",
        before,
    )


def test_nobody_is_taken_for_the_lead(photos, new_user):
    user = new_user(photos)
    assert (user.bench.case, len(user.viewer.layers)) == (None, 0)
    with pytest.raises(skinseg.SkinsegError, match="who is labelling"):
        user.session.step(1)

"""Each tool works on the chosen class, and leaves the others alone."""

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.editing.commands import Reshape, SettleTies
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.jobs.predictor import Predictor
from napari_skinseg.operations.tidying import SettingsSpec
from napari_skinseg.study.annotations import load_annotation, save_annotation
from napari_skinseg.workbench import requests
from tests.making import dice, drawn, picture
from tests.workbench.user import add_model

SKIN, LESION, ULCER, INK = 2, 3, 4, 5
SHAPE = (100, 130)


def disc(centre, radius):
    return np.hypot(*(np.indices(SHAPE).T - centre).T) <= radius


def loop(centre, radius):
    angles = np.linspace(0, 2 * np.pi, 40)
    return list(centre + radius * np.column_stack([np.sin(angles), np.cos(angles)]))


TUMOUR, SORE, SPECK = disc((50, 60), 32), disc((45, 52), 11), disc((8, 120), 3)
LABELS = np.where(TUMOUR, LESION, SKIN).astype("u1")


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A photograph of a brown tumour with a red ulcer, in a study that has ulcer and ink."""
    monkeypatch.setattr(Predictor, "request", lambda *_: None)
    colours = np.array([(220, 170, 150), (120, 80, 55), (190, 40, 50)])[TUMOUR * 1 + SORE]
    noise = np.random.default_rng(0).normal(0, 3, colours.shape)
    skinseg.add(tmp_path / "study", [picture(tmp_path / "a.png", (colours + noise).astype("u1"))])
    study = skinseg.Study(tmp_path / "study")
    assert (study.add_class("ulcer", part=True), study.add_class("ink")) == (ULCER, INK)
    return study


@pytest.fixture
def user(study, new_user):
    save_annotation(study, "a", study.manifest.lead_annotator, drawn(LABELS))
    return new_user(study, "Lead")


def use(user, value, tool, *path):
    user.bench.tools.choose_class(value)
    user.bench.tools.use(tool)
    user.drag(*path)
    user.look()


def grow(user, value, pixels):
    user.bench.tools.choose_class(value)
    user.bench.settings.distance = abs(pixels)
    user.bench.adjust(growth=np.sign(pixels).item())
    user.look()
    user.accept()


def lesion_of(mask):
    return np.isin(mask, (LESION, ULCER))


def test_a_part_is_lassoed_moved_grown_and_erased_inside_its_unchanged_lesion(user):
    use(user, ULCER, "Lasso", *loop((45, 52), 11))
    lassoed = user.mask
    assert dice(lassoed == ULCER, SORE) > 0.9 and "Ulcer" in user.legend
    use(user, ULCER, "Border", (45, 63), (45, 70))
    assert user.mask[45, 68] == ULCER
    grow(user, ULCER, 20)  # It would reach past the lesion.
    assert user.mask[45, 85] == ULCER
    use(user, ULCER, "Erase", (50, 10), (50, 120))
    assert ULCER not in user.mask[50] and np.array_equal(lesion_of(user.mask), TUMOUR)
    for _ in range(3):
        user.bench.undo()
    assert np.array_equal(user.mask, lassoed)


def test_reshaping_the_lesion_keeps_its_part_and_the_ink_beside_it(user):
    use(user, ULCER, "Lasso", *loop((45, 52), 11))
    use(user, INK, "Lasso", *loop((50, 98), 10))
    assert np.array_equal(lesion_of(user.mask), TUMOUR)
    before = user.mask
    grow(user, LESION, 4)
    assert user.mask[50, 25] == LESION
    use(user, LESION, "Lasso", *loop((50, 60), 27))
    use(user, LESION, "Brush", (45, 40), (45, 70))
    assert dice(lesion_of(user.mask), disc((50, 60), 27)) > 0.95
    assert np.array_equal(user.mask * (user.mask > LESION), before * (before > LESION))
    use(user, LESION, "Erase", (45, 52), (50, 100))
    assert (user.mask[45, 52], user.mask[50, 100]) == (SKIN, INK)


def test_a_part_that_is_painted_past_the_border_is_lesion_in_the_stored_mask(user, study):
    use(user, ULCER, "Brush", (50, 80), (50, 110))
    user.approve()
    user.settle()
    stored = load_annotation(study, "a")
    assert (stored.labels[50, 108], stored.parts[50, 108], stored.approved) == (LESION, ULCER, True)


def test_a_click_outlines_the_part_and_not_its_lesion(user):
    use(user, ULCER, "Click", (5, 5))
    assert "lies in a lesion" in user.messages[-1]
    use(user, ULCER, "Click", (45, 52))
    user.accept()
    assert dice(user.mask == ULCER, SORE) > 0.85 and np.array_equal(lesion_of(user.mask), TUMOUR)


def test_a_selection_becomes_a_part_only_inside_the_lesion(user):
    left = np.indices(SHAPE)[1] < 50
    user.bench.case.suggest_selection(Tiles.of(left), ULCER)
    user.look()
    user.accept()
    assert np.array_equal(user.mask, np.where(left & TUMOUR, ULCER, LABELS))


def test_approving_an_older_mask_again_says_that_it_has_no_such_part(user, study):
    assert not load_annotation(study, "a").checked_parts
    user.approve()
    user.settle()
    assert load_annotation(study, "a").checked_parts == {ULCER}


def test_a_model_suggests_its_part_by_name_around_what_is_painted(study, new_user):
    theirs = {"a": (SORE * 9).astype("u1")}
    add_model(study, {"a": LABELS}, parts_by_case=theirs, parts={9: "Ulcer"})
    user = new_user(study, "Lead")
    use(user, ULCER, "Brush", (70, 60), (70, 66))
    painted = user.mask == ULCER
    user.accept()
    assert np.array_equal(user.mask == ULCER, painted | SORE)


@pytest.mark.parametrize("is_clicked", [False, True])
def test_a_redraw_takes_a_suggested_speck_away_unless_it_was_clicked(study, new_user, is_clicked):
    second = disc((80, 112), 5)  # Under a twentieth of the tumour, but plain to see.
    add_model(study, {"a": np.where(TUMOUR | SPECK | second, LESION, SKIN)})
    user = new_user(study, "Lead")
    if is_clicked:
        use(user, LESION, "Click", (8, 120))
    use(user, LESION, "Lasso", *loop((50, 60), 30))
    assert (user.mask[second] == LESION).all()
    assert (user.mask[SPECK] == (LESION if is_clicked else SKIN)).all()


@pytest.mark.parametrize("mark", ["none", "clicked", "painted", "trimmed", "imported"])
def test_a_redraw_takes_an_accepted_speck_away_unless_it_is_a_persons(study, new_user, mark):
    if mark == "imported":
        mask = drawn(np.where(TUMOUR | SPECK, LESION, SKIN).astype("u1"), kind="import")
        save_annotation(study, "a", study.manifest.lead_annotator, mask)
    else:
        speck = {"painted": False, "trimmed": disc((8, 120), 7)}.get(mark, SPECK)
        add_model(study, {"a": np.where(TUMOUR | speck, LESION, SKIN)})
    user = new_user(study, "Lead")
    if mark == "clicked":
        use(user, LESION, "Click", (8, 120))
    if mark != "imported":
        user.accept()
    if mark in ("painted", "trimmed"):
        user.bench.case.apply(Reshape(Tiles.of(SPECK), Tiles.of(disc((8, 120), 7) & ~SPECK)))
    use(user, LESION, "Lasso", *loop((50, 60), 30))
    assert user.mask[8, 120] == (SKIN if mark == "none" else LESION)


def test_a_class_that_becomes_a_part_does_so_in_the_open_mask_and_its_undo_steps(user):
    use(user, INK, "Brush", (45, 52), (45, 56))
    first = user.mask == INK
    use(user, INK, "Brush", (60, 60), (60, 64))
    requests.run(user.bench, SettingsSpec(add_part="ink"))
    user.look()
    user.bench.case.undo()
    mask = user.bench.case.state.annotation
    assert np.array_equal(mask.labels, LABELS) and np.array_equal(mask.parts, first * INK)


def test_a_drag_ends_where_the_button_was_released(user):
    user.bench.tools.choose_class(INK)
    user.bench.tools.use("Brush")
    for action, column in (("press", 10), ("move", 20), ("release", 60)):
        user.mouse(action, (92, column), 1)
    assert (user.mask[92, 10:61] == INK).all()


@pytest.mark.parametrize("is_on_screen", [True, False])
def test_a_redraw_drops_only_specks_on_screen_and_says_so(study, new_user, is_on_screen):
    add_model(study, {"a": np.where(TUMOUR | SPECK, LESION, SKIN)})
    user = new_user(study, "Lead")
    user.accept()
    if not is_on_screen:
        user.viewer.scene.camera.center = (0, 60, 35)
    use(user, LESION, "Lasso", *loop((50, 60), 30))
    assert (user.mask[SPECK] == (SKIN if is_on_screen else LESION)).all()
    assert any("dropped 1 ringed speck" in each for each in user.messages) == is_on_screen


def test_a_redraw_keeps_a_satellite_that_was_a_tie_and_was_included(user, study):
    satellite = drawn(np.where(TUMOUR | SPECK, LESION, SKIN).astype("u1"))
    save_annotation(study, "a", study.add_annotator("B"), satellite)
    user.session.reload()
    user.session.open_consensus()
    user.look()
    user.bench.case.apply(SettleTies(LESION))
    use(user, LESION, "Lasso", *loop((50, 60), 30))
    assert (user.mask[SPECK] == LESION).all()


def test_a_mask_that_is_older_than_a_new_part_can_be_approved_again(user, study):
    use(user, LESION, "Brush", (50, 80), (50, 100))
    user.approve()
    for spec in (SettingsSpec(add_class="crust"), SettingsSpec(add_part="crust")):
        requests.run(user.bench, spec)
        user.look()
    user.approve()
    user.settle()
    study.reload()
    assert load_annotation(study, "a").checked_parts == {ULCER, study.class_named("crust")}


def test_the_word_approved_does_not_stay_under_a_draft(user):
    user.approve()
    assert user.bench.message.text.startswith("Approved")
    use(user, LESION, "Brush", (5, 5), (5, 9))
    assert not user.bench.message.text

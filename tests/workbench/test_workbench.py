import errno
import gc
import os
import random
import shutil
import weakref

import numpy as np
import psutil
import pytest

import napari_skinseg as skinseg
from napari_skinseg.editing.commands import RestIsSkin, SettleTies
from napari_skinseg.imaging.views import VIEWS
from napari_skinseg.storage import user_folder
from napari_skinseg.study.annotations import load_annotation, save_annotation
from napari_skinseg.study.sample import sample_cases
from napari_skinseg.workbench import guidance, settings
from napari_skinseg.workbench.suggestions import CLEAN_UPS
from tests.conftest import SHAPE
from tests.making import blob, dice, drawn, labels_of, photograph, picture, wait_for

CASE = "sample_011"
TRUTH = list(sample_cases(11, SHAPE, 0))[-1].scene.labels
MIDDLE = tuple(np.argwhere(TRUTH == 3).mean(0).round().astype(int).tolist())


def test_every_stroke_erasure_and_undo_reaches_the_disk(study, new_user):
    user = new_user(study)
    case = user.bench.case
    for edit, expected in (
        (lambda: user.paint(3, MIDDLE), 3),
        (lambda: (user.bench.tools.use("Erase"), user.drag(MIDDLE)), 0),
        (case.undo, 3),
        (case.undo, 0),
        (case.redo, 3),
    ):
        edit()
        user.settle()
        assert labels_of(study, CASE)[MIDDLE] == user.mask[MIDDLE] == expected
    assert len(study.mask_versions(CASE, "sample")) == 5


def test_a_proposal_enters_the_mask_only_when_accepted_and_spares_strokes(study, new_user):
    user = new_user(study)
    for pixel, value in ((MIDDLE, 3), ((3, 30), 2), ((10, 10), 255)):
        user.paint(value, pixel)
    user.settle()
    strokes = labels_of(study, CASE)
    assert np.mean(strokes > 0) < 0.05
    user.accept()
    user.settle()
    accepted = load_annotation(study, CASE)
    assert dice(labels_of(study, CASE) == 3, TRUTH == 3) > 0.9
    assert np.array_equal(accepted.targets(), strokes)
    assert [str(origin) for origin in accepted.origins[:2]] == ["stroke", "model starter"]
    user.bench.case.undo()
    user.settle()
    assert np.array_equal(labels_of(study, CASE), strokes)


@pytest.mark.parametrize(
    ("tool", "path"),
    [
        ("Border", [(32, 59), (32, 70)]),
        ("Lasso", [(5, 52), (30, 52), (60, 52)]),
        ("Erase", [(32, 58), (32, 50)]),
    ],
)
@pytest.mark.parametrize("zoom", [2, 20])
def test_a_fix_is_one_undo_step_and_leaves_a_mask_that_can_be_approved(
    photos, new_user, tool, path, zoom
):
    disc = blob((64, 80))
    save_annotation(photos, "a", photos.manifest.lead_annotator, drawn(2 + disc, False, "import"))
    user = new_user(photos, "lead")
    user.viewer.scene.camera.zoom = zoom
    user.bench.tools.use(tool)
    user.drag(*path)
    assert user.mask.all()
    assert (user.mask[32, 66], user.mask[32, 56]) == ((3, 3) if tool == "Border" else (2, 2))
    user.bench.case.undo()
    assert np.array_equal(user.mask == 3, disc)


def test_growing_is_a_preview_until_it_is_accepted(photos, new_user):
    disc = blob((64, 80))
    save_annotation(photos, "a", photos.manifest.lead_annotator, drawn(2 + disc, False))
    user = new_user(photos, "lead")
    user.bench.settings.distance = 2
    for end, radius in (
        (user.bench.escape, 19.2),
        (user.accept, 23.2),
        (user.bench.case.undo, 19.2),
    ):
        for growth in (1, 1, -1, 1) if end != user.bench.case.undo else ():
            user.bench.adjust(growth)
        user.settle()
        end()
        assert np.sqrt(np.sum(user.mask == 3) / np.pi) == pytest.approx(radius, abs=0.5)


def test_an_edit_that_cannot_be_saved_stays_unsaved_until_it_can(study, new_user, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    user = new_user(study)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        user.paint(3, MIDDLE)
        user.look()
        assert user.session.autosave.problem
        user.session.step(1)
        user.session.step(-1)
        assert user.mask[MIDDLE] == 3
        with pytest.raises(skinseg.SkinsegError, match="No space left"):
            user.bench.close_study()
        assert study.status(CASE) == "unlabelled"
        assert skinseg.read_labels(user.session.autosave.rescue()[0])[MIDDLE] == 3
    user.look()
    assert labels_of(study, CASE)[MIDDLE] == 3


def test_two_viewers_lose_nothing_and_are_told(study, new_user):
    first, second = new_user(study), new_user(skinseg.Study(study.folder))
    first.paint(1, (5, 5))
    second.paint(2, (40, 40))
    for user in (first, second, first):
        user.look()
    assert all("History" in user.messages[-1] for user in (first, second))
    versions = study.mask_versions(CASE, "sample")
    assert [skinseg.read_labels(each.path).max() for each in versions] == [1, 2]
    assert np.array_equal(first.mask, second.mask)


def test_a_drive_that_vanishes_gives_a_message_and_a_way_on(study, new_user, tmp_path):
    user = new_user(study)
    (study.folder / "cubes").rename(tmp_path / "away")
    user.bench.cube_display.set_band(2)
    user.settle()
    assert "drive" in user.messages[-1]
    with pytest.raises(skinseg.SkinsegError, match="relink"):
        user.session.open_case("sample_003")
    assert (user.bench.case, len(user.viewer.layers)) == (None, 0)
    skinseg.relink(study, tmp_path / "away")
    user.session.reload()
    assert user.mask.all()


def test_review_shows_predictions_and_disputes_retries_and_hides_them_when_blind(trained, new_user):
    right = labels_of(trained, "sample_001")
    save_annotation(trained, "sample_001", "second", drawn(right))
    save_annotation(trained, "sample_001", "sample", drawn(np.where(right == 3, 2, 3)))
    user = new_user(trained, "sample")
    wait_for(
        lambda: user.legend and not any(row.stale for row in user.session.cases.rows.values()),
        user.settle,
    )
    rows = user.session.cases.rows
    shown = user.bench.case.comparisons.prediction
    assert dice(shown.prediction.labels == 3, TRUTH == 3) > 0.7
    assert (shown.seen, trained.status(CASE)) == (False, "unlabelled")
    assert (rows["sample_001"].disputed, rows["sample_002"].disputed) == (True, False)

    shutil.rmtree(trained.folder / "cache")
    (child,) = [
        each for each in psutil.Process().children() if str(trained.folder) in each.cmdline()
    ]
    child.suspend()
    user.session.open_case("sample_001")
    user.settle()
    wait_for(
        lambda: "Open the case again" in user.messages[-1],
        lambda: (child.is_running() and child.kill(), user.settle()),
    )
    user.session.open_case("sample_001")
    wait_for(lambda: user.bench.case.comparisons.prediction, user.settle)
    for overlay, words in (
        (settings.OUTLINE, "Model v1, to compare"),
        (settings.ERRORS, "The model misses this"),
        (settings.DISAGREEMENT, "second"),
    ):
        user.bench.settings.overlay = overlay
        assert words in user.legend
    for overlay in (settings.UNCERTAINTY, settings.PROBABILITY):
        user.bench.settings.overlay = overlay
        assert user.bench.layers.get("heat").data.any()
    user.session.work_as("third", blind=True)
    user.look()
    assert (user.legend, user.bench.layers.get("heat")) == ([], None)
    assert not user.viewer.layers["outlines"].data.any()


def test_a_consensus_is_edited_only_on_its_own_case(study, new_user):
    save_annotation(study, "sample_001", "second", drawn(2 + blob(SHAPE[:2])))
    user = new_user(study, "sample")
    user.session.open_case("sample_001")
    user.session.open_consensus()
    user.paint(255, (2, 2))
    user.look()
    user.approve()
    assert ("Tied: for you to settle" in user.legend, "still tied" in user.messages[-1]) == (
        True,
        True,
    )
    user.bench.case.apply(SettleTies(3))
    user.look()
    assert study.truth_annotator("sample_001") == "sample"
    user.approve()
    user.look()
    assert np.array_equal(
        labels_of(study, "sample_001") == 3,
        blob(SHAPE[:2]) | (labels_of(study, "sample_001", "sample") == 3),
    )
    assert user.bench.case.key == (CASE, "sample")
    with pytest.raises(skinseg.SkinsegError, match="two people"):
        user.session.work_as("Consensus", blind=False)
    user.session.open_case("sample_001")
    user.session.work_as("consensus", blind=False)
    assert user.mask[2, 2] == 255


@pytest.mark.parametrize("seed", range(2))
def test_a_random_walk_over_tools_views_and_layers_never_raises_or_mixes_cases(
    tmp_path, new_user, seed
):
    study = skinseg.make_sample(tmp_path / "study", 3, SHAPE, unlabelled=2)
    skinseg.add(study, [picture(tmp_path / "photo.png", photograph(shape=(50, 30))[0])])
    user, rng, expected = new_user(study, "sample"), random.Random(seed), {}
    bench, viewer = user.bench, user.viewer

    def use_a_tool():
        bench.tools.use(
            rng.choice(["Click", "Border", "Lasso", "Brush", "Erase", "Fill", "Polygon"])
        )
        bench.tools.cling = rng.random() < 0.5
        path = [(rng.uniform(-9, 60), rng.uniform(-9, 70)) for _ in range(rng.choice([1, 2, 6]))]
        user.drag(*path, *path[: rng.randrange(2)])

    actions = [
        *[use_a_tool] * 6,
        bench.tools.close_polygon,
        lambda: bench.case.undo(),
        lambda: bench.case.clean_up(rng.choice(list(CLEAN_UPS))),
        lambda: bench.case.apply(RestIsSkin()),
        lambda: bench.adjust(rng.randint(-9, 9), rng.randrange(3)),
        user.accept,
        user.approve,
        lambda: user.session.step(rng.choice([-1, 1])),
        lambda: len(viewer.layers) and viewer.layers.pop(rng.randrange(len(viewer.layers))),
        lambda: len(viewer.layers) and setattr(rng.choice(list(viewer.layers)), "name", "x"),
        viewer.dims.roll,
        viewer.dims.transpose,
        lambda: bench.cube_display.set_band(rng.randrange(16)),
        lambda: bench.cube_display.set_view(rng.choice(list(VIEWS))),
        lambda: bench.tools.picked.emit([(9, 9)]),
        *[user.look] * 5,
    ]
    for _ in range(300):
        case = bench.case
        with user.refusals():
            rng.choice(actions)()
        bench.poll()
        expected[case.case_id] = case.state.annotation.labels
    bench.close_study()
    assert not [message for message in user.messages if "Unexpected" in message]
    for name, labels in expected.items():
        stored = load_annotation(study, name)
        assert np.array_equal(stored.labels if stored else np.zeros(labels.shape), labels)


def test_opening_100_cases_keeps_no_cube_session_or_file(study, new_user):
    user, held = new_user(study), weakref.WeakSet()
    files = len(psutil.Process().open_files())
    for _ in range(100):
        user.session.step(1)
        user.settle()
        held |= {user.bench.cube.cube, user.bench.cube.digest, user.bench.case}
    gc.collect()
    assert len(held) <= 6
    assert len(psutil.Process().open_files()) <= files


def test_while_clicks_take_spectra_no_click_is_asked_for_and_redo_spares_the_mask(study, new_user):
    user = new_user(study)
    user.paint(1, MIDDLE)
    user.bench.undo()
    user.look()
    user.bench.tools.borrow_spectrum(True)
    assert guidance.next_step(user.bench).startswith("Clicks take spectra")
    with pytest.raises(skinseg.SkinsegError, match="take another tool"):
        user.bench.redo()
    assert not user.mask.any()


def test_preferences_of_a_newer_release_are_not_overwritten(study, new_user):
    stored = user_folder() / "preferences.json"
    stored.parent.mkdir(parents=True, exist_ok=True)
    stored.write_text('{"format": 99}')
    new_user(study)
    assert stored.read_text() == '{"format": 99}'


def test_a_rescued_draft_is_added_as_a_draft(photos, new_user, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    user = new_user(photos, "lead")
    other = skinseg.Study(shutil.copytree(photos.folder, photos.folder.with_name("copy")))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        user.accept()
        (rescued,) = user.session.autosave.rescue()
    skinseg.add(other, masks=rescued)
    assert (labels_of(other, "a").all(), other.status("a")) == (True, "draft")

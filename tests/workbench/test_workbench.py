import errno
import gc
import os
import random
import shutil
import weakref

import numpy as np
import psutil
import pytest
from napari.components import ViewerModel

import napari_skinseg as skinseg
from napari_skinseg.errors import IncompleteMaskError
from napari_skinseg.imaging.views import VIEWS
from napari_skinseg.study.annotations import load_annotation, save_annotation
from napari_skinseg.study.sample import sample_cases
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.overlays import OVERLAYS
from tests.conftest import SHAPE
from tests.making import dice, photograph, picture, settle, wait_for

CASE = "sample_011"
TRUTH = list(sample_cases(11, SHAPE, 0))[-1].scene.labels
MIDDLE = tuple(np.argwhere(TRUTH == 3).mean(0).round().astype(int).tolist())


@pytest.fixture
def open_bench():
    benches = []

    def make(study):
        bench = Workbench.of(ViewerModel())
        bench.messages = []
        bench.said.connect(lambda message, problem: bench.messages.append(message))
        benches.append(bench)
        bench.open_study(study)
        settle(bench)
        return bench

    yield make
    for bench in benches:
        bench.close_study()


def paint(bench, pixel, value):
    bench.labelling.mask_layer().paint(pixel, value)
    settle(bench)


def test_every_stroke_erasure_and_undo_reaches_the_disk(study, open_bench):
    bench = open_bench(study)
    layer = bench.labelling.mask_layer()
    assert (bench.sitting.case.id, layer.ndim) == (CASE, 2)
    for edit, expected in (
        (lambda: layer.paint(MIDDLE, 3), 3),
        (lambda: layer.paint(MIDDLE, 0), 0),
        (layer.undo, 3),
        (layer.undo, 0),
        (layer.redo, 3),
    ):
        edit()
        settle(bench)
        assert load_annotation(study, CASE).labels[MIDDLE] == layer.data[MIDDLE] == expected
    assert len(study.mask_versions(CASE, "sample")) == 5


def test_undo_never_crosses_into_another_case(study, open_bench):
    bench = open_bench(study)
    bench.sitting.open_case("sample_001")
    paint(bench, (5, 5), 255)
    bench.sitting.open_case("sample_012")
    bench.labelling.mask_layer().undo()
    settle(bench)
    assert (study.status("sample_001"), study.status("sample_012")) == ("draft", "unlabelled")
    assert not bench.labelling.mask_layer().data.any()


def test_a_proposal_enters_the_mask_only_when_accepted_and_spares_strokes(study, open_bench):
    bench = open_bench(study)
    for pixel, value in ((MIDDLE, 3), ((3, 30), 2), ((10, 10), 255)):
        paint(bench, pixel, value)
    strokes = load_annotation(study, CASE).labels
    assert np.mean(strokes > 0) < 0.05
    with pytest.raises(IncompleteMaskError):
        bench.labelling.approve()
    bench.labelling.accept()
    settle(bench)
    accepted = load_annotation(study, CASE)
    assert dice(accepted.labels == 3, TRUTH == 3) > 0.9
    assert np.array_equal(accepted.targets(), strokes)
    assert accepted.filled_by == ("proposal for sample",)
    bench.labelling.undo()
    settle(bench)
    assert np.array_equal(load_annotation(study, CASE).labels, strokes)
    assert load_annotation(study, CASE).filled_by == ()


def test_accepting_at_once_waits_for_the_newest_proposal(study, open_bench):
    bench = open_bench(study)
    bench.labelling.click(MIDDLE, inside=True)
    bench.labelling.accept()
    bench.labelling.when_settled(bench.sitting.approve_and_next)
    settle(bench)
    assert dice(load_annotation(study, CASE).labels == 3, TRUTH == 3) > 0.9
    assert (study.status(CASE), bench.sitting.case.id) == ("approved", "sample_012")


def test_an_edit_that_cannot_be_saved_stays_unsaved_until_it_can(study, open_bench, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    bench = open_bench(study)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        bench.labelling.mask_layer().paint(MIDDLE, 3)
        wait_for(lambda: bench.sitting.autosave.problem, bench.poll)
        bench.sitting.step(1)
        bench.sitting.step(-1)
        assert bench.labelling.mask_layer().data[MIDDLE] == 3
        with pytest.raises(skinseg.SkinsegError, match="No space left"):
            bench.close_study()
        assert study.status(CASE) == "unlabelled"
        assert skinseg.read_labels(bench.sitting.autosave.rescue()[0])[MIDDLE] == 3
    settle(bench)
    assert load_annotation(study, CASE).labels[MIDDLE] == 3


def test_two_viewers_lose_nothing_and_are_told(study, open_bench):
    first, second = open_bench(study), open_bench(skinseg.Study(study.folder))
    paint(first, (5, 5), 1)
    paint(second, (40, 40), 2)
    wait_for(lambda: any("History" in message for message in second.messages), second.poll)
    assert [
        skinseg.read_labels(each.path).max() for each in study.mask_versions(CASE, "sample")
    ] == [1, 2]


def test_a_drive_that_vanishes_gives_a_message_and_a_way_on(study, open_bench, tmp_path):
    bench = open_bench(study)
    (study.folder / "cubes").rename(tmp_path / "away")
    bench.scene.set_band(2)
    settle(bench)
    assert "drive" in bench.messages[-1]
    with pytest.raises(skinseg.SkinsegError, match="Relink"):
        bench.sitting.open_case("sample_003")
    assert bench.labelling.editor is None
    skinseg.relink(study, tmp_path / "away")
    bench.sitting.reload()
    assert bench.labelling.mask_layer().data.all()


def test_review_shows_predictions_doubt_and_disputes_unless_blind(trained, open_bench):
    save_annotation(trained, "sample_001", "second", load_annotation(trained, "sample_001"))
    wrong = load_annotation(trained, "sample_001")
    wrong.labels[:] = np.where(wrong.labels == 3, 2, 3)
    save_annotation(trained, "sample_001", "sample", wrong)
    bench = open_bench(trained)
    wait_for(
        lambda: (
            bench.overlays.shown
            and not any(row.stale for row in bench.sitting.review.rows.values())
        ),
        bench.poll,
    )
    assert dice(bench.overlays.shown.prediction.labels == 3, TRUTH == 3) > 0.7
    assert (bench.overlays.shown.seen, trained.status(CASE)) == (False, "unlabelled")
    assert bench.sitting.review.rows["sample_001"].disputed
    assert not bench.sitting.review.rows["sample_002"].disputed
    shutil.rmtree(trained.folder / "cache")
    bench.sitting.open_case("sample_001")
    wait_for(lambda: bench.overlays.shown and bench.overlays.agreements, bench.poll)
    for overlay, role in zip(
        OVERLAYS, ["prediction", "heat", "heat", "errors", "errors"], strict=True
    ):
        bench.overlays.choose(overlay)
        assert bench.layers.get(role).data.any()
    bench.sitting.work_as("third", blind=True)
    settle(bench)
    assert (bench.overlays.shown, bench.overlays.agreements, bench.labelling.offer) == (
        None,
        [],
        None,
    )
    assert not any(
        layer.data.any()
        for role in ("prediction", "heat", "errors", "mask")
        if (layer := bench.layers.get(role)) is not None
    )


def test_a_consensus_is_edited_only_on_its_own_case(study, open_bench):
    save_annotation(study, "sample_001", "second", load_annotation(study, "sample_001"))
    bench = open_bench(study)
    bench.sitting.open_case("sample_001")
    bench.sitting.make_consensus()
    paint(bench, (2, 2), 255)
    assert study.status("sample_001", "consensus") == "draft"
    assert study.status("sample_001", "sample") == "approved"
    bench.sitting.approve_and_next()
    assert (bench.sitting.case.id, bench.sitting.annotator) == (CASE, "sample")
    with pytest.raises(skinseg.SkinsegError, match="no consensus"):
        bench.sitting.work_as("Consensus", blind=False)
    paint(bench, MIDDLE, 3)
    assert study.annotators(CASE) == ["sample"]
    bench.sitting.open_case("sample_001")
    bench.sitting.work_as("consensus", blind=False)
    assert bench.labelling.mask_layer().data[2, 2] == 255


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_never_raises_or_mixes_cases(tmp_path, open_bench, seed):
    study = skinseg.make_sample(tmp_path / "study", 3, SHAPE, unlabelled=2)
    skinseg.add(study, [picture(tmp_path / "photo.png", photograph(shape=(50, 30))[0])])
    bench, chance, expected = open_bench(study), random.Random(seed), {}
    viewer, labelling = bench.viewer, bench.labelling
    # Each case is painted only in a row of its own with the ignore label, which nothing else makes.
    row_of = {case.id: 4 + 10 * at for at, case in enumerate(study.cases)}
    actions = [
        *[
            lambda: labelling.mask_layer().data_setitem(
                (
                    [row_of[bench.sitting.case.id]] * np.ones(1, int),
                    np.array([chance.randrange(30)]),
                ),
                255,
            )
        ]
        * 4,
        lambda: labelling.mask_layer().data_setitem(
            (np.array([20]), np.array([chance.randrange(30)])), chance.randrange(4)
        ),
        lambda: labelling.mask_layer().undo(),
        labelling.redo,
        labelling.accept,
        lambda: labelling.click((20, chance.randrange(30)), chance.random() < 0.7),
        lambda: labelling.finish(chance.choice(["Snap border", "Fill holes", "Rest is skin"])),
        lambda: bench.sitting.step(chance.choice([-1, 1])),
        lambda: bench.sitting.approve_and_next(),
        lambda: len(viewer.layers) and viewer.layers.pop(chance.randrange(len(viewer.layers))),
        lambda: (
            len(viewer.layers) and setattr(chance.choice(list(viewer.layers)), "name", "labels")
        ),
        viewer.dims.roll,
        viewer.dims.transpose,
        lambda: bench.scene.set_band(chance.randrange(16)),
        lambda: bench.scene.set_view(chance.choice(list(VIEWS))),
        lambda: bench.spectra.pick((9, 9)),
        lambda: settle(bench),
    ]
    for _ in range(250):
        try:
            chance.choice(actions)()
        except skinseg.SkinsegError as refusal:
            assert str(refusal)
        bench.poll()
        expected[bench.sitting.case.id] = labelling.editor.annotation.labels
    bench.close_study()
    assert not [message for message in bench.messages if message.startswith("Unexpected")]
    for name, labels in expected.items():
        versions = [
            skinseg.read_labels(each.path) for each in study.mask_versions(name, "sample")
        ] or [0 * labels]
        assert np.array_equal(versions[-1], labels)
        assert {row for each in versions for row in np.argwhere(each == 255)[:, 0]} <= {
            row_of[name]
        }


def test_opening_200_cases_keeps_no_cube_or_file(study, open_bench):
    bench, cubes = open_bench(study), weakref.WeakSet()
    files = len(psutil.Process().open_files())
    for _ in range(200):
        bench.sitting.step(1)
        settle(bench)
        cubes |= {bench.scene.cube, bench.scene.digest, bench.labelling.editor}
    gc.collect()
    assert len(cubes) <= 6
    assert len(psutil.Process().open_files()) <= files

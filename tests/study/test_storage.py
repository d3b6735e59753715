import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.editing.tiles import Tiles
from napari_skinseg.formats.masks.files import Mask, write_mask
from napari_skinseg.study import agreement, versions
from napari_skinseg.study.annotations import (
    load_annotation,
    recover_annotation,
    save_annotation,
)
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.sample import sample_cases
from napari_skinseg.study.summary import summarise
from napari_skinseg.training.examples import snapshot, study_examples
from tests.making import ROOT, blob, dice, drawn, labels_of, link

CASE = "sample_001"


def test_a_draft_trains_on_its_strokes_and_cannot_be_approved_incomplete(study):
    painted = blob((48, 64))
    predicted = drawn(np.full((48, 64), 3), False, "model", model="0a1b2c3d", version=1)
    draft = predicted.painted(Tiles.of(painted), 3, Origin("stroke"))
    assert save_annotation(study, CASE, "sample", draft).number == 2
    back = load_annotation(study, CASE)
    assert np.array_equal(back.targets(), 3 * painted)
    assert (back.models, study.status(CASE)) == ({"0a1b2c3d"}, "draft")
    with pytest.raises(skinseg.SkinsegError, match="unlabelled"):
        save_annotation(study, CASE, "sample", drawn(3 * painted))


@pytest.mark.parametrize("value", [4, 7, 254])
def test_a_value_that_is_no_class_is_neither_saved_nor_imported(study, tmp_path, value):
    labels = np.where(blob((48, 64)), value, 2).astype("u1")
    with pytest.raises(skinseg.SkinsegError, match=f"value {value}"):
        save_annotation(study, "sample_012", "sample", drawn(labels))
    write_mask(tmp_path / "sample_012.png", Mask(labels))
    assert f"value {value}" in str(
        skinseg.add(study, masks=tmp_path / "sample_012.png").problems[0]
    )
    assert study.status("sample_012") == "unlabelled"


def test_history_is_thinned_but_keeps_approved_recent_and_trained_on_versions(study):
    for number in range(2, 301):
        mask = drawn(2 + blob((48, 64), radius=number / 700), approved=number % 77 == 0)
        save_annotation(study, CASE, "sample", mask)
        if number == 33:
            frozen = snapshot(study)
    kept = [version.number for version in study.mask_versions(CASE, "sample")]
    assert {1, 33, 77, 154, 231, *range(293, 301)} <= set(kept)
    assert len(kept) < 40
    assert max(np.diff(kept)) <= 64
    trained_on = study_examples(study, frozen)[0][CASE].targets()
    assert np.array_equal(trained_on, 2 + blob((48, 64), radius=33 / 700))


def test_a_renamed_annotator_keeps_their_masks_and_their_old_name_is_free(study):
    skinseg.rename_annotator(study, "sample", "Dr A")
    newcomer = study.add_annotator("Sample")
    assert (study.annotator_named("dr  a"), study.status(CASE)) == ("sample", "approved")
    assert study.status(CASE, newcomer) == "unlabelled"
    assert summarise(study)["cases"][0]["truth"] == "Dr A"


def test_writers_at_once_lose_nothing(study):
    truth = load_annotation(study, CASE)

    def work(number):
        own = skinseg.Study(study.folder)
        save_annotation(own, CASE, "sample", truth)
        own.update_case(f"sample_{number:03d}", flag=str(number))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(1, 13)))
    study.reload()
    assert [case.flag for case in study.cases] == [str(number) for number in range(1, 13)]
    assert len(study.mask_versions(CASE, "sample")) == 13


def test_a_damaged_mask_is_named_and_the_one_before_recovered(study):
    truth = load_annotation(study, CASE)
    save_annotation(study, CASE, "sample", Annotation.blank((48, 64)))
    study.mask_versions(CASE, "sample")[-1].path.write_bytes(b"damaged")
    with pytest.raises(skinseg.SkinsegError, match="damaged"):
        load_annotation(study, CASE)
    found, _, notice = recover_annotation(study, CASE, "sample")
    assert np.array_equal(found.labels, truth.labels)
    assert "000002-draft.png is damaged" in notice


def test_a_damaged_manifest_opens_from_its_backup(study):
    (study.folder / "study.json").write_text('{"cases": [')
    again = skinseg.Study(study.folder)
    assert (len(again.cases), "backup" in again.notice) == (12, True)


@pytest.mark.parametrize("name", ["study.json", "models/v1/model.json"])
def test_a_newer_format_is_refused_untouched(trained, name):
    path = trained.folder / name
    path.write_text(text := json.dumps(json.loads(path.read_text("utf-8")) | {"format": 99}))
    with pytest.raises(skinseg.SkinsegError, match="newer"):
        skinseg.Model.load(versions.model_folder(skinseg.Study.create(trained.folder), 1))
    assert path.read_text("utf-8") == text


def test_a_colleagues_study_cannot_write_outside_its_folder(study, tmp_path):
    truth, outside = load_annotation(study, CASE), tmp_path / "outside"
    outside.mkdir()
    save_annotation(study, CASE, "../../../outside/x", truth)
    assert "../../../outside/x" in study.annotators(CASE)
    (study.folder / "study.json.bak").unlink()
    manifest = study.folder / "study.json"
    manifest.write_text(
        manifest.read_text("utf-8").replace(f'"id":"{CASE}"', '"id":"../../outside"')
    )
    with pytest.raises(skinseg.SkinsegError, match="cannot be read"):
        skinseg.Study(study.folder)
    assert not list(outside.iterdir())


def test_a_link_in_a_colleagues_study_is_not_followed(study, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    link(study.folder / "annotations" / "sample_012", outside)
    with pytest.raises(skinseg.SkinsegError, match="link"):
        save_annotation(study, "sample_012", "sample", load_annotation(study, CASE))
    assert not list(outside.iterdir())


def test_consensus_becomes_the_truth_and_keeps_the_originals(study):
    discs = {
        name: 2 + blob((48, 64), radius=radius).astype("u1")
        for name, radius in (("sample", 0.1), ("second", 0.3), ("third", 0.2))
    }
    for name, labels in discs.items():
        model = None if name == "sample" else "0a1b2c3d"
        save_annotation(study, CASE, name, drawn(labels, model=model))
    masks = agreement.approved_masks(study, CASE)
    assert [each.assisted for each in agreement.agreements(masks)] == [1, 1, 2]
    assert agreement.agreements(masks)[0].scores["dice"] == pytest.approx(
        dice(discs["sample"] == 3, discs["second"] == 3)
    )
    assert study.truth_annotator(CASE) == "sample"
    assert skinseg.make_consensus(study, CASE) == 0
    assert (study.status(CASE, "consensus"), study.truth_annotator(CASE)) == ("draft", "sample")
    save_annotation(
        study, CASE, "consensus", replace(load_annotation(study, CASE, "consensus"), approved=True)
    )
    assert np.array_equal(labels_of(study, CASE), discs["third"])
    assert np.array_equal(labels_of(study, CASE, "sample"), discs["sample"])


def test_the_committed_sample_is_the_generators(tmp_path):
    committed = skinseg.Study(shutil.copytree(ROOT / "sample_data", tmp_path / "copy"))
    bands, rows, columns = committed.cases[0].recording.shape
    assert {committed.status(case.id) for case in committed.cases} >= {"approved", "unlabelled"}
    assert np.allclose(
        open_case(committed, committed.cases[0]).data,
        next(sample_cases(1, (rows, columns, bands), 0)).reflectance.clip(0),
        atol=2e-4,
    )


@pytest.mark.parametrize(
    "pattern",
    [
        "study.json",
        "annotations/*/*/*.png",
        "digests/*",
        "models/v1/*.json",
        "models/v1/*.safetensors",
    ],
)
def test_a_pack_with_a_damaged_file_is_used_or_refused(pattern, tmp_path):
    stored = skinseg.Study(
        shutil.copytree(ROOT / "tests" / "study" / "format-1" / "study", tmp_path / "study")
    )
    folder = skinseg.pack(stored, tmp_path / "pack").folder
    (folder / "study.json.bak").unlink()
    path, chance, refusals = min(folder.glob(pattern)), random.Random(0), 0
    whole = path.read_bytes()
    for _ in range(40):
        at = chance.randrange(min(len(whole), chance.choice([2000, len(whole)])))
        rest = whole[at + 1 :] if chance.random() < 0.8 else b""
        path.write_bytes(whole[:at] + bytes([chance.choice(b'0179-x"\0\xff')]) + rest)
        try:
            pack = skinseg.Study(folder)
            model = skinseg.Model.load(versions.model_folder(pack, versions.current_version(pack)))
            load_annotation(pack, pack.cases[0].id)
            model.predict(open_case(pack, pack.cases[0]))
        except skinseg.SkinsegError:
            refusals += 1
    assert refusals

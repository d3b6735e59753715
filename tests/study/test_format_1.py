"""What release 0.1 stored. `answers.json` and `predictions.npz` are what it said of that."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.evaluation.stored_evaluations import read_evaluation
from napari_skinseg.study.annotations import load_annotation, read_version, save_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.summary import summarise
from tests.making import blob, drawn, labels_of

pytestmark = pytest.mark.usefixtures("svg_only")

STORED = Path(__file__).parent / "format-1"
ANSWERS = json.loads((STORED / "answers.json").read_text("utf-8"))


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*.*")
        if path.is_file()
    }


def assert_whole(study):
    status = json.loads(json.dumps(summarise(study)))
    assert (status["models"], status["classes"]) == (
        ANSWERS["status"]["models"],
        ANSWERS["status"]["classes"],
    )
    for case, before in zip(status["cases"], ANSWERS["status"]["cases"], strict=True):
        assert case.items() >= before.items()


@pytest.fixture
def old(tmp_path):
    return skinseg.Study(shutil.copytree(STORED / "study", tmp_path / "old"))


@pytest.mark.parametrize("upgraded", [False, True])
def test_the_study_its_history_models_and_evaluation_open_whole(old, tmp_path, upgraded):
    if upgraded:
        old.configure()
    study = skinseg.Study(old.folder)
    assert_whole(study)
    versions = [
        version
        for case in study.cases
        for annotator in study.annotators(case.id)
        for version in study.mask_versions(case.id, annotator)
    ]
    assert len(versions) == len(list(STORED.glob("study/annotations/*/*/*.png"))) == 19
    for version in versions:
        stored = skinseg.read_labels(version.path)
        assert np.array_equal(read_version(version).labels, np.where(stored == 7, 255, stored))
    for name, expected in np.load(STORED / "predictions.npz").items():
        model = skinseg.Model.load(study.folder / "models" / name)
        found = [model.predict(open_case(study, case)).labels for case in study.cases]
        assert np.mean(found == expected) > 0.999
    # That release's mean was over the cases.
    dice = read_evaluation(study).table().query("`class` == 'lesion'")["dice"]
    assert (
        f"on {len(dice)} cases of 6 patients, synthetic data:\nsvm: {dice.mean():.3f}"
        in ANSWERS["evaluation"]
    )
    page = skinseg.report(study, tmp_path / "report").read_text("utf-8")
    assert "Lesion Dice" in page
    assert "An earlier release made this evaluation" in page


def test_origins_are_recovered_from_what_format_1_recorded(old):
    predicted, imported = (load_annotation(old, f"sample_00{at}") for at in (7, 6))
    assert [(each.kind, each.version) for each in predicted.origins] == [
        ("model", 2),
        ("stroke", None),
    ]
    assert np.array_equal(
        predicted.hand_drawn(),
        skinseg.read_labels(old.mask_versions("sample_007", "sample")[0].path) > 0,
    )
    # An imported lesion mask, with one dab of background added.
    labels = labels_of(old, "sample_006")
    assert np.array_equal(imported.hand_drawn(), labels == 1)
    assert np.array_equal(imported.targets(), np.where(labels == 2, 254, labels))
    assert not load_annotation(old, "sample_001").has_strokes


def test_reading_changes_nothing(old, tmp_path):
    assert_whole(old)
    assert skinseg.export(old, tmp_path / "out") == []
    skinseg.pack(old, tmp_path / "pack")
    assert skinseg.find_conflicts(old) == []
    assert contents(old.folder) == contents(STORED / "study")


def test_the_first_change_upgrades_it_and_keeps_every_old_file(old):
    for radius in np.linspace(0.1, 0.4, 30):
        save_annotation(
            old, "sample_008", "sample", drawn(3 * blob((32, 48), radius=radius), False)
        )
    before, after = contents(STORED / "study"), contents(old.folder)
    assert json.loads(after[Path("study.json")])["format"] == 2
    assert after[Path("study.format-1.json")] == before.pop(Path("study.json"))
    del before[Path("study.json.bak")]
    assert after.items() >= before.items()
    assert skinseg.Study(old.folder).manifest.id == skinseg.Study(STORED / "study").manifest.id


# Before each file operation of the upgrade, it copies the folder as a kill would leave it.
COPY_AT_EACH_OPERATION = """
import itertools, shutil, sys, threading
import napari_skinseg as skinseg

study, numbers, copying = skinseg.Study(sys.argv[1]), itertools.count(), threading.Lock()

def copy(event, _):
    if event.startswith(("open", "os.", "shutil.")) and copying.acquire(blocking=False):
        target = study.folder.with_name(f"killed-{next(numbers)}")
        shutil.copytree(study.folder, target, ignore=shutil.ignore_patterns("*.lock"))
        copying.release()

sys.addaudithook(copy)
study.configure()
copying.acquire()
"""


def test_an_upgrade_killed_at_any_file_operation_leaves_the_study_whole(old):
    subprocess.run([sys.executable, "-c", COPY_AT_EACH_OPERATION, old.folder], check=True)
    killed = list(old.folder.parent.glob("killed-*"))
    for folder in [*killed, old.folder]:
        assert_whole(skinseg.Study(folder))
        skinseg.Study(folder).configure()
        backup = (folder / "study.format-1.json").read_bytes()
        assert backup == (STORED / "study" / "study.json").read_bytes()
    assert len(killed) > 10


def test_other_wavelengths_in_a_header_are_noticed_without_a_recorded_hash(old):
    header = old.folder / "cubes" / "sample_001.hdr"
    header.write_text(header.read_text("utf-8").replace("450.0", "250.0"))
    with pytest.raises(skinseg.SkinsegError, match="other wavelengths"):
        open_case(old, old.case("sample_001"))


def test_the_pack_opens_and_merges(old, tmp_path):
    pack = skinseg.Study(shutil.copytree(STORED / "pack", tmp_path / "pack"))
    assert (pack.manifest.default_annotator, pack.classes[4]) == ("visitor", "marker ink")
    assert all(open_case(pack, case).shape == (6, 32, 48) for case in pack.cases)
    role = " as a second reading, which replaces nobody else's."
    assert skinseg.merge(old, pack) == [line.removesuffix(".") + role for line in ANSWERS["merge"]]
    assert old.status("sample_003", "visitor") == "approved"
    assert contents(pack.folder) == contents(STORED / "pack")

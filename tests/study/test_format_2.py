"""What release 0.2 stored. `answers.json` and `predictions.npz` are what it said of that."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import napari_skinseg as skinseg
from napari_skinseg.evaluation.stored_evaluations import read_evaluation
from napari_skinseg.study.annotations import load_annotation, read_version
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.lesions import measure_case
from napari_skinseg.study.summary import summarise
from tests.study.test_format_1 import contents

STORED = Path(__file__).parent / "format-2"
ANSWERS = json.loads((STORED / "answers.json").read_text("utf-8"))


@pytest.fixture
def old(tmp_path):
    return skinseg.Study(shutil.copytree(STORED / "study", tmp_path / "old"))


def test_its_cases_masks_and_lesions_open_whole_and_unchanged(old):
    status = json.loads(json.dumps(summarise(old)))
    assert status["classes"] == ANSWERS["status"]["classes"]
    for part in ("cases", "models"):
        for found, before in zip(status[part], ANSWERS["status"][part], strict=True):
            assert found.items() >= before.items()
    versions = {
        version.path: version
        for case in old.cases
        for annotator in old.manifest.annotators
        for who in (annotator.id, "consensus")
        for version in old.mask_versions(case.id, who)
    }
    assert set(versions) == set(old.folder.glob("annotations/*/*/*.png"))
    for path, version in versions.items():
        assert np.array_equal(read_version(version).labels, Image.open(path))
    labels = np.asarray(load_annotation(old, "sample_003").labels)
    rows = measure_case(old.case("sample_003"), labels, np.zeros((24, 32, 3), "u1"))
    assert [[row["lesion_id"], row["diagnosis"], row["area"]] for row in rows] == ANSWERS["lesions"]
    assert skinseg.find_conflicts(old) == []
    assert contents(old.folder) == contents(STORED / "study")


def test_its_model_and_evaluation_give_what_they_gave(old):
    model = skinseg.Model.load(old.folder / "models" / "v1")
    found = [model.predict(open_case(old, case)).labels for case in old.cases]
    assert np.mean(found == np.load(STORED / "predictions.npz")["v1"]) > 0.999
    scores = read_evaluation(old).table().query("`class` == 'lesion'")
    assert dict(zip(scores["case"], scores["dice"], strict=True)) == ANSWERS["dice"]


def test_its_pack_opens_and_merges(old, tmp_path):
    pack = skinseg.Study(shutil.copytree(STORED / "pack", tmp_path / "pack"))
    assert all(open_case(pack, case).shape == (5, 24, 32) for case in pack.cases)
    assert skinseg.merge(old, pack) == ANSWERS["merge"]
    labels = np.asarray(load_annotation(old, "sample_005", "Reader B").labels)
    assert [old.classes[labels[row, 0]] for row in (0, -1)] == ["hair", "ink"]
    assert skinseg.merge(old, pack) == []
    assert contents(pack.folder) == contents(STORED / "pack")

"""A plain class becomes a part in place, and masks, packs, models and scores follow."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import napari_skinseg as skinseg
from napari_skinseg.cli import app
from napari_skinseg.formats.model_cards import ModelCard
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.study import predictions
from napari_skinseg.study.annotations import load_annotation, save_annotation
from tests.making import drawn
from tests.study.test_parts import MASKS, PLAIN, ULCERATED, add_masks, new_study


@pytest.fixture
def study(tmp_path):
    study = new_study(tmp_path)
    study.add_class("ulcer")
    add_masks(study, tmp_path / "masks", {"a": ULCERATED})
    save_annotation(study, "b", study.manifest.lead_annotator, drawn(PLAIN))
    return study


def add_part(study, name="Ulcer"):
    result = CliRunner().invoke(app, ["configure", str(study.folder), "--add-part", name])
    study.reload()
    return result


def test_the_lesion_takes_in_the_class_and_no_mask_is_rewritten(study, tmp_path):
    binary = {"b": (PLAIN == 3) * np.uint8(255)}
    add_masks(study, tmp_path / "binary", binary, None, annotator="B")
    files = {path: path.read_bytes() for path in study.folder.glob("annotations/*/*/*")}
    scored_against = predictions.truth_name(study, "a")
    assert "The approved lesion has grown in a." in " ".join(add_part(study).output.split())
    assert files == {path: path.read_bytes() for path in study.folder.glob("annotations/*/*/*")}
    assert predictions.truth_name(study, "a") != scored_against
    assert not load_annotation(study, "b", "B").checked_parts
    skinseg.export(study, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "measurements.csv")
    assert (table.area.tolist(), table.ulcer_share.tolist()) == ([2000, 2000], [0.1, 0])


def test_a_class_that_lies_apart_from_the_lesion_is_refused(study, tmp_path):
    inked = PLAIN.copy()
    inked[55:60, 5:10] = 4
    add_masks(study, tmp_path / "inked", {"b": inked}, annotator="B")
    assert "In b, some of the class" in str(add_part(study).exception)
    assert add_part(study, "skin").exit_code
    assert not study.parts


def test_a_pack_that_still_has_the_plain_class_says_where_there_is_none(study, tmp_path):
    pack = skinseg.pack(study, tmp_path / "pack", identified=True)
    for case, labels in MASKS.items():
        save_annotation(pack, case, pack.add_annotator("B"), drawn(labels))
    add_part(study)
    skinseg.merge(study, pack)
    first, second = (load_annotation(study, case, "B") for case in "ab")
    assert np.array_equal(first.labels, PLAIN) and np.array_equal(first.joined, ULCERATED)
    assert second.checked_parts == {4}


def test_a_model_that_learnt_the_plain_class_now_finds_the_part(study):
    card = ModelCard.model_construct(classes={2: "skin", 3: "lesion", 9: "ulcer"})
    labels = np.where(ULCERATED == 4, 9, PLAIN).astype("u1")
    found = Prediction(labels, np.float32([labels == value for value in (2, 3, 9)]), (2, 3, 9))
    add_part(study)
    ours = predictions.in_study_values(study, card, found, 2)
    assert np.array_equal(ours.labels, PLAIN) and np.array_equal(ours.parts, (ULCERATED == 4) * 4)
    assert np.array_equal(ours.lesion_probability, PLAIN == 3)


def test_scores_from_before_are_not_reported_as_scores_of_the_new_outlines(study, tmp_path):
    skinseg.evaluate(study, skinseg.EvaluationSpec(model="starter"))
    add_part(study)
    with pytest.raises(skinseg.SkinsegError, match="has become a part"):
        skinseg.report(study, tmp_path / "paper")


def test_an_export_from_before_a_renaming_comes_back_as_the_same_class(study, tmp_path):
    skinseg.export(study, tmp_path / "out")
    skinseg.rename_class(study, "ulcer", "sore")
    add_part(study, "sore")
    skinseg.add(study.folder, [], tmp_path / "out" / "masks")
    study.reload()
    assert max(study.classes) == 4
    assert np.array_equal(load_annotation(study, "a").labels, PLAIN)


def test_a_new_class_may_take_the_earlier_name_of_a_part(study, tmp_path):
    skinseg.rename_class(study, "ulcer", "sore")
    add_part(study, "sore")
    study.add_class("ulcer")
    save_annotation(study, "b", study.manifest.lead_annotator, drawn(ULCERATED + (ULCERATED == 4)))
    skinseg.evaluate(study, skinseg.EvaluationSpec(model="starter"))
    skinseg.report(study, tmp_path / "paper")
    assert "ulcer" in (tmp_path / "paper" / "report.html").read_text("utf-8")


def test_copying_a_mask_does_not_make_it_speak_of_a_later_class(study, tmp_path):
    earlier = skinseg.pack(study, tmp_path / "earlier", identified=True)
    save_annotation(earlier, "b", earlier.add_annotator("B"), drawn(PLAIN))
    study.add_class("crust")
    skinseg.merge(study, earlier)
    later = skinseg.pack(study, tmp_path / "later", identified=True)
    scored_against = predictions.truth_name(study, "b")
    for each in (study, later):
        add_part(each, "crust")
        assert not any(load_annotation(each, "b", who).checked_parts for who in (None, "B"))
    # The mask means what it did, but a model's crust now counts in its Dice.
    assert predictions.truth_name(study, "b") != scored_against

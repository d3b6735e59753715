"""Which model becomes current, which masks decide it, and which cases are refused."""

import shutil
import time

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.assist import starter
from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.study import versions
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.sample import sample_cases
from napari_skinseg.training.examples import snapshot, study_examples
from napari_skinseg.training.held_out import held_out
from napari_skinseg.training.verdict import is_clearly_worse
from tests.making import envi, labels_of, photograph, picture

pytestmark = pytest.mark.usefixtures("brief_spectra")

SHORT = skinseg.TrainingSpec(steps=2, options={"lesion_types": False})


def hold_out(study):
    return held_out(study, study_examples(study, snapshot(study))[0])


@pytest.mark.parametrize("declared", [True, False])
def test_masks_that_the_earlier_model_drew_decide_nothing(trained, declared):
    first = skinseg.Model.load(versions.model_folder(trained, 1))
    origin = Origin.of_model(first.card.token, 1) if declared else Origin("import")
    drawn = list(trained.manifest.held_out)
    for case_id in drawn:
        labels = first.predict(open_case(trained, trained.case(case_id))).labels
        save_annotation(trained, case_id, "sample", Annotation.of(labels, origin, approved=True))
    result = skinseg.train(trained, SHORT)
    assert result.current
    assert "cannot be compared with v1" in result.message
    scored = versions.model_cards(trained)[2].scores
    assert not any(trained.case(key).recording.fingerprint in scored for key in drawn)


def test_a_fit_that_has_not_learnt_is_not_current_even_as_the_first(study):
    options = {"learning_rate": 1e-9, "lesion_types": False}
    result = skinseg.train(study, skinseg.TrainingSpec(method="sgn1", steps=1, options=options))
    assert (result.current, study.manifest.current_model) == (False, None)
    assert "has not learnt" in result.message
    assert "Train for longer" in result.message


def test_a_fit_that_a_busy_computer_cut_short_says_so(study, monkeypatch):
    clock = time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: 3000 * clock())
    result = skinseg.train(study, skinseg.TrainingSpec(method="sgn1", options=SHORT.options))
    assert not result.current
    assert "computer was busy" in result.message


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("zero", "or zero"),
        ("narrow", "3 of 16 bands"),
        ("coarse", "2 bands"),
    ],
)
def test_an_unusable_case_is_named_and_can_be_left_out(study, tmp_path, damage, cause):
    sample = next(sample_cases(1, (48, 64, 16), seed=5))
    values, wavelengths = sample.reflectance.copy(), sample.wavelengths.tolist()
    if damage == "zero":
        values[:] = 0
    elif damage == "coarse":
        values, wavelengths = values[::15], [450, 850]
    else:
        values, wavelengths = values[:8], np.linspace(450, 520, 8).tolist()
    envi(tmp_path / "odd.hdr", values, wavelengths=wavelengths)
    skinseg.add(study.folder, [tmp_path / "odd.hdr"])
    study.reload()
    mask = Annotation.of(sample.scene.labels, Origin("import"), approved=True)
    save_annotation(study, "odd", "sample", mask)
    with pytest.raises(skinseg.SkinsegError, match=f"^odd .*{cause}.*Leave it out") as refusal:
        skinseg.train(study, SHORT)
    assert refusal.value.problem.remedies[0].cases == ("odd",)
    assert versions.model_versions(study) == []
    skinseg.edit_cases(study, ["odd"], excluded="unusable")
    assert skinseg.train(study, SHORT).current
    assert versions.model_cards(study)[1].bands == 16


def test_every_fifth_unlabelled_patient_is_held_out_before_labelling(tmp_path):
    study = skinseg.make_sample(tmp_path / "study", 40, (16, 16, 4), unlabelled=32)
    twin = skinseg.Study(shutil.copytree(study.folder, tmp_path / "twin"))
    held = hold_out(study)
    patients = list(dict.fromkeys(case.patient for case in study.cases))
    reserved = {study.case(key).patient for key in held if study.status(key) == "unlabelled"}
    assert reserved == set(patients[6:][4::5])
    assert hold_out(study) == held
    only = next(key for key in sorted(held) if twin.status(key) == "unlabelled")
    skinseg.edit_cases(twin, [only], diagnosis="melanoma")
    assert only not in hold_out(twin)


def test_two_of_ten_patients_are_held_out_when_only_four_are_left_to_label(tmp_path):
    study = skinseg.make_sample(tmp_path / "study", 13, (16, 16, 4), unlabelled=5)
    held = hold_out(study)
    assert len({case.patient for case in study.cases}) == 10
    assert len({study.case(key).patient for key in held}) == 2
    assert hold_out(study) == held


def approve_all(study, draw):
    for case in study.cases:
        labels = draw(
            labels_of(study, case.id) if study.status(case.id) == "approved" else None, case
        )
        if labels is not None:
            mask = Annotation.of(labels, Origin("stroke"), approved=True)
            save_annotation(study, case.id, "sample", mask)


def test_a_model_that_calls_everything_lesion_has_not_learnt(study):
    mask = np.full((48, 64), 3, "u1")
    mask[20:22, 30:34] = 2
    approve_all(study, lambda *_: mask)
    options = {"lesion_types": False, "class_weights": False, "learning_rate": 0.1}
    result = skinseg.train(study, skinseg.TrainingSpec(method="sgn1", steps=10, options=options))
    assert not result.current
    assert "no better than calling everything lesion" in result.message


def test_the_only_lesion_trains_and_cases_without_one_give_no_dice(study):
    usual = min(
        hold_out(skinseg.Study(shutil.copytree(study.folder, study.folder.parent / "twin")))
    )
    approve_all(
        study,
        lambda labels, case: None if labels is None or case.id == usual else labels.clip(0, 2),
    )
    result = skinseg.train(study, SHORT)
    assert usual not in study.manifest.held_out
    assert result.dice is None
    assert "held-out cases that have none" in result.message


def test_the_only_examples_of_a_diagnosis_are_never_held_out(study, tmp_path):
    usual = hold_out(skinseg.Study(shutil.copytree(study.folder, tmp_path / "twin")))
    skinseg.edit_cases(study, [min(usual)], diagnosis="rare")
    held = hold_out(study)
    assert held
    assert min(usual) not in held


def test_images_that_the_starter_trained_on_give_no_score(tmp_path, monkeypatch):
    for seed in range(6):
        colours, spot = photograph(seed)
        picture(tmp_path / "images" / f"{seed}.png", colours)
        picture(tmp_path / "masks" / f"{seed}.png", spot)
    skinseg.add(tmp_path / "study", [tmp_path / "images"], tmp_path / "masks")
    monkeypatch.setattr(starter, "has_seen", lambda _: True)
    result = skinseg.train(skinseg.Study(tmp_path / "study"), SHORT)
    assert (result.current, result.dice) == (True, None)
    assert "public ones that the starter trained on" in result.message


@pytest.mark.parametrize(
    ("gains", "patients", "is_worse"),
    [
        ([-0.06, -0.05, -0.07], "abc", True),
        ([-0.04, -0.05, -0.03], "abc", False),
        ([-0.19, -0.19], "aa", False),
        ([-0.21], "a", True),
        ([-0.7, 0.1, 0.1], "abc", False),
        ([-0.9, 0.1, 0.1], "abc", True),
    ],
)
def test_clearly_worse_is_as_the_manual_says(gains, patients, is_worse):
    assert is_clearly_worse(gains, list(patients)) == is_worse


def test_with_nobody_held_out_a_round_needs_a_changed_mask_and_old_rounds_go(study):
    options = SHORT.options | {"spectra": 300}
    automatic = skinseg.TrainingSpec(
        method="svm", steps=2, options=options, automatic=True, all=True
    )
    assert [skinseg.train(study, automatic).version for _ in range(2)] == [1, None]
    ink = study.add_class("ink")
    labels = labels_of(study, "sample_001")
    for side in (4, 5, 6):
        labels[:side, :side] = ink
        mask = Annotation.of(labels.copy(), Origin("stroke"), approved=True)
        save_annotation(study, "sample_001", "sample", mask)
        assert not skinseg.train(study, automatic).can_be_compared
    cards = versions.model_cards(study)
    assert (list(cards), ink in cards[4].classes) == ([2, 3, 4], True)


def test_a_retrain_says_when_the_current_models_weights_are_missing(trained):
    for weights in versions.model_folder(trained, 1).glob("*.safetensors"):
        weights.unlink()
    result = skinseg.train(trained, SHORT)
    assert "could not build on v1" in result.message

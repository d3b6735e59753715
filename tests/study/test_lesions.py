import csv
import shutil

import numpy as np
import pytest
from PIL import Image

import napari_skinseg as skinseg
from napari_skinseg.evaluation.case_scores import score_lesions
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.lesions import measure_case
from napari_skinseg.study.patients import roles_of
from napari_skinseg.training.examples import snapshot, study_examples
from tests.making import ROOT, blob, dice, drawn, envi, labels_of, picture

SHAPE = (48, 64)
LEFT, RIGHT = blob(SHAPE, (0.5, 0.25), 0.25), blob(SHAPE, (0.5, 0.75), 0.15)


def test_each_lesion_keeps_its_id_and_diagnosis_when_the_other_outgrows_it(study):
    save_annotation(study, "sample_001", "sample", drawn(2 + (LEFT | RIGHT)))
    skinseg.edit_lesion(study, "sample_001", 2, name="R", diagnosis="melanoma")
    shrunk = blob(SHAPE, (0.5, 0.25), 0.1)
    rows = measure_case(
        study.case("sample_001"), 2 + (shrunk | RIGHT).astype("u1"), np.zeros((*SHAPE, 3), "u1")
    )
    assert [(row["lesion_id"], row["diagnosis"], row["area"]) for row in rows] == [
        (None, "pigmented", shrunk.sum()),
        ("R", "melanoma", RIGHT.sum()),
    ]
    with pytest.raises(skinseg.SkinsegError, match="no lesion 3"):
        skinseg.edit_lesion(study, "sample_001", 3, name="X")


def test_each_lesion_is_exported_with_its_own_number_id_and_diagnosis(study, tmp_path):
    save_annotation(study, "sample_001", "sample", drawn(2 + (LEFT | RIGHT)))
    skinseg.edit_lesion(study, "sample_001", 2, name="R", diagnosis="melanoma")
    skinseg.export(study, tmp_path / "out")
    assert np.array_equal(
        Image.open(tmp_path / "out" / "lesion-numbers" / "sample_001.png"), LEFT + 2 * RIGHT
    )
    with (tmp_path / "out" / "measurements.csv").open(encoding="utf-8-sig") as table:
        row = list(csv.DictReader(table))[1]
    assert (row["lesion"], row["lesion_id"], row["diagnosis"], float(row["area"])) == (
        "2",
        "R",
        "melanoma",
        RIGHT.sum(),
    )


def test_each_lesion_is_scored_against_what_was_predicted_near_it():
    found = blob(SHAPE, (0.5, 0.25), 0.2)
    prediction = Prediction(2 + found.astype("u1"), np.zeros((2, *SHAPE)), (2, 3), "nevus")
    results = score_lesions(2 + (LEFT | RIGHT).astype("u1"), prediction, [(24, 48), (24, 16)])
    assert [(each.number, each.dice, each.lesion_type) for each in results] == [
        (1, 0, "nevus"),
        (2, pytest.approx(dice(found, LEFT)), "nevus"),
    ]


def test_two_lesions_in_one_picture_are_each_typed(tmp_path):
    for seed in range(4):
        colours = np.full((*SHAPE, 3), [220, 170, 150]) + np.random.default_rng(seed).normal(
            0, 4, (*SHAPE, 3)
        )
        brown, red = (LEFT, RIGHT) if seed % 2 else (RIGHT, LEFT)
        colours[brown] -= [110, 100, 90]
        colours[red] -= [20, 110, 80]
        picture(tmp_path / "in" / f"{seed}.png", colours.astype("u1"))
        picture(tmp_path / "in" / f"{seed}_mask.png", LEFT | RIGHT)
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    study = skinseg.Study(tmp_path / "study")
    for seed in range(4):
        for number, diagnosis in enumerate(["brown", "red"][:: 1 if seed % 2 else -1], 1):
            skinseg.edit_lesion(study, str(seed), number, diagnosis=diagnosis)
    skinseg.edit_cases(study, ["3"], excluded="kept for this test")
    skinseg.train(study, skinseg.TrainingSpec(method="svm", steps=4, options={"pretrained": False}))
    skinseg.predict(study, [tmp_path / "in" / "3.png"], tmp_path / "out")
    with (tmp_path / "out" / "each-lesion.csv").open(encoding="utf-8-sig") as table:
        assert [(int(row["column"]) < 32, row["type"]) for row in csv.DictReader(table)] == [
            (True, "brown"),
            (False, "red"),
        ]


def test_visits_give_the_change_in_size_and_spectrum_by_date(study):
    for case, date, lesion, pixel in (
        ("sample_001", "2026-06-01", LEFT, 0.2),
        ("sample_002", "2025-01-05", RIGHT, 0.1),
    ):
        save_annotation(study, case, "sample", drawn(2 + lesion))
        skinseg.edit_cases(study, [case], patient="p", lesion="mole", date=date, pixel_mm=pixel)
    skinseg.edit_cases(study, ["sample_005"], lesion="mole")
    first, second = skinseg.visits(study).to_dict("records")
    assert (first["case"], np.isnan(first["area_change"]), second["date"]) == (
        "sample_002",
        True,
        "2026-06-01",
    )
    assert second["area_change"] == pytest.approx(4 * LEFT.sum() / RIGHT.sum() - 1)
    assert second["diameter_change"] == pytest.approx(2 * 0.25 / 0.15 - 1, abs=0.2)
    spectra = [
        np.asarray(open_case(study, study.case(case)).data)[:, where].mean(1)
        for case, where in (("sample_001", LEFT), ("sample_002", RIGHT))
    ]
    cosine = np.dot(*spectra) / np.prod(np.linalg.norm(spectra, axis=1))
    assert second["spectral_angle"] == pytest.approx(np.degrees(np.arccos(cosine)), abs=0.05)


def test_visits_compare_no_counts_with_reflectance(study, tmp_path):
    first = open_case(study, study.case("sample_001"))
    lamp = np.linspace(500, 4000, first.shape[0])[:, None, None]
    raw = (first.read() * lamp).astype("u2")
    skinseg.add(study, [envi(tmp_path / "later.hdr", raw, wavelengths=first.wavelengths.tolist())])
    for case, date in (("sample_001", "2025-01-05"), ("later", "2026-06-01")):
        save_annotation(study, case, "sample", drawn(2 + LEFT))
        skinseg.edit_cases(study, [case], patient="p", lesion="mole", date=date)
    assert skinseg.visits(study).spectral_angle.isna().tolist() == [True, True]


@pytest.fixture
def two_lesions(study):
    save_annotation(study, "sample_001", "sample", drawn(2 + (LEFT | RIGHT)))
    skinseg.edit_lesion(study, "sample_001", 1, name="L", diagnosis="melanoma")
    skinseg.edit_lesion(study, "sample_001", 2, name="R", diagnosis="nevus")
    return study


def approve(study, lesion, case="sample_001"):
    """What is then known of the case's lesions, by their measurements."""
    labels = 2 + lesion.astype("u1")
    save_annotation(study, case, "sample", drawn(labels))
    rows = measure_case(study.case(case), labels, np.zeros((*lesion.shape, 3), "u1"))
    return [(row["lesion_id"], row["diagnosis"], row["area"]) for row in rows]


def test_a_lesion_that_is_trimmed_to_its_edge_can_still_count_as_missed(two_lesions):
    edge = LEFT & (np.indices(SHAPE)[1] < 8)
    assert approve(two_lesions, edge | RIGHT) == [
        ("L", "melanoma", edge.sum()),
        ("R", "nevus", RIGHT.sum()),
    ]
    example = study_examples(two_lesions, snapshot(two_lesions))[0]["sample_001"]
    prediction = Prediction(2 + RIGHT.astype("u1"), np.zeros((2, *SHAPE)), (2, 3), "nevus")
    results = score_lesions(example.targets(), prediction, [at for at, _ in example.lesions])
    assert [(example.diagnoses[each.number - 1], each.dice) for each in results] == [
        ("melanoma", 0),
        ("nevus", 1),
    ]


def test_an_erased_lesion_takes_its_diagnosis_along_and_brings_it_back(two_lesions):
    skinseg.edit_cases(two_lesions, ["sample_001", "sample_005"], patient="")
    skinseg.edit_cases(two_lesions, ["sample_005"], lesion="L")
    assert approve(two_lesions, RIGHT) == [("R", "nevus", RIGHT.sum())]
    assert skinseg.case_table(two_lesions)["diagnosis"][0] == "nevus"
    assert roles_of(two_lesions.manifest).patient["sample_005"] == "sample_001"
    assert skinseg.find_conflicts(two_lesions) == []
    assert (approve(two_lesions, LEFT & RIGHT), two_lesions.cases[0].diagnosis) == ([], None)
    assert approve(two_lesions, LEFT | RIGHT) == [
        ("L", "melanoma", LEFT.sum()),
        ("R", "nevus", RIGHT.sum()),
    ]


def test_a_diagnosis_that_is_lost_by_joining_two_lesions_is_named(two_lesions):
    bridge = (np.abs(np.indices(SHAPE) - [[[24]], [[32]]]) < [[[2]], [[12]]]).all(0)
    assert [row[0] for row in approve(two_lesions, LEFT | bridge | RIGHT)] == ["L"]
    assert [each.code for each in skinseg.find_conflicts(two_lesions)] == ["erased-lesion"]
    assert [row[0] for row in approve(two_lesions, LEFT | RIGHT)] == ["L", "R"]


def test_a_lesion_of_release_2_is_followed_too(tmp_path):
    old = skinseg.Study(shutil.copytree(ROOT / "tests/study/format-2/study", tmp_path / "old"))
    lesions = labels_of(old, "sample_003") == 3
    lesions[:, 5:16] = False
    assert [row[:2] for row in approve(old, lesions, "sample_003")] == [
        ("left", "nevus"),
        ("right", "melanoma"),
    ]

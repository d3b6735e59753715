import json
import shutil

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.assist import starter
from napari_skinseg.imaging.copies import photograph_hash
from napari_skinseg.study.annotations import load_annotation, save_annotation
from tests.making import envi, photograph, picture

pytestmark = pytest.mark.usefixtures("brief_spectra", "svg_only")

SPEC = skinseg.EvaluationSpec(
    methods=("svm", "sgn1"), folds=2, steps=2, options={"pretrained": False, "spectra": 400}
)


def test_an_interrupted_run_resumes_and_gives_the_same(study, tmp_path):
    twin, started = skinseg.Study(shutil.copytree(study.folder, tmp_path / "twin")), []

    def stop_at_the_second_method(progress):
        if progress.stage.startswith("sgn1"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        skinseg.evaluate(study, SPEC, watch=stop_at_the_second_method)
    summary = skinseg.evaluate(
        study, SPEC, watch=lambda progress: started.append(progress.stage)
    ).summary()
    assert not any(stage.startswith("svm,") for stage in started)
    assert summary == skinseg.evaluate(twin, SPEC).summary()
    assert list(json.loads(json.dumps(summary, allow_nan=False))["methods"]) == ["svm", "sgn1"]
    assert sorted(name for fold in summary["folds"] for name in fold) == [
        case.id for case in study.cases[:10]
    ]
    save_annotation(study, "sample_001", "sample", load_annotation(study, "sample_002"))
    assert skinseg.evaluate(study, SPEC).summary() != summary


def test_scans_with_random_labels_score_at_chance_unless_patients_are_hidden(tmp_path):
    random, lines = np.random.default_rng(0), ["case,patient"]
    for patient in range(8):
        spectra = random.uniform(0.1, 0.9, (5, 16))
        for copy in range(3):
            order = random.permutation(16).reshape(4, 4)
            tiles = np.kron(spectra[:, order], np.ones((8, 8)))
            mask = np.kron(order < 8, np.ones((8, 8))).astype(bool)
            envi(
                tmp_path / "in" / f"p{patient}c{copy}.hdr",
                (tiles + random.normal(0, 0.002, tiles.shape)).astype("f4"),
            )
            picture(tmp_path / "in" / f"p{patient}c{copy}_mask.png", mask)
            lines.append(f"p{patient}c{copy},{patient}")
    (tmp_path / "cases.csv").write_text("\n".join(lines))
    spec = skinseg.EvaluationSpec(
        methods=("svm",), folds=4, steps=8, rgb=False, baseline=False, options={"spectra": 500}
    )
    kappas = []
    for name, table in (("known", tmp_path / "cases.csv"), ("hidden", None)):
        skinseg.add(tmp_path / name, [tmp_path / "in"], table=table)
        kappas.append(
            skinseg.evaluate(skinseg.Study(tmp_path / name), spec).summary()["methods"]["svm"][
                "lesion"
            ]["kappa"]
        )
    assert abs(kappas[0]) < 0.2 < 0.5 < kappas[1]


def test_a_stored_model_is_scored_only_on_patients_it_has_not_seen(trained, study):
    evaluation = skinseg.evaluate(study, skinseg.EvaluationSpec(model=str(trained.folder)))
    assert evaluation.folds == [
        [name for name in trained.manifest.held_out if trained.status(name) == "approved"]
    ]
    assert "A stored auto model" in skinseg.report(study, study.folder / "out").read_text("utf-8")


@pytest.mark.parametrize(
    ("kinds", "claim"),
    [
        (["infrared-only"], True),
        (["pigmented", "vascular"], False),
    ],
)
@pytest.mark.long
def test_the_report_claims_that_spectra_help_only_when_they_do(tmp_path, kinds, claim):
    study = skinseg.make_sample(tmp_path / "study", 16, (48, 48, 20), kinds=kinds)
    spec = skinseg.EvaluationSpec(folds=2, steps=4, baseline=False, options={"lesion_types": False})
    assert skinseg.evaluate(study, spec).summary()["methods"]["auto"]["lesion"]["dice"] > 0.5
    page = skinseg.report(study, tmp_path / "out").read_text("utf-8")
    assert ("all bands beat RGB" in page) == claim


def test_no_score_rests_on_a_picture_that_the_starter_trained_on(tmp_path, monkeypatch):
    for seed in range(4):
        colours, spot = photograph(seed)
        picture(tmp_path / "in" / f"{seed}.png", colours)
        picture(tmp_path / "in" / f"{seed}_mask.png", spot)
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    study = skinseg.Study(tmp_path / "study")
    seen = [photograph_hash(photograph(seed)[0]) for seed in range(2)]
    monkeypatch.setattr(starter, "training_hashes", lambda: seen)
    evaluation = skinseg.evaluate(study, skinseg.EvaluationSpec(folds=2, steps=1, baseline=False))
    assert sorted(evaluation.folds) == [["2"], ["3"]]
    assert "Not scored: 2 approved cases" in evaluation.message()
    for fold in evaluation.rows[0].folds:
        assert (fold.training_patients, "starter" in fold.description["pretraining"]) == (3, True)
    assert "The starter had trained" in skinseg.report(study, tmp_path / "out").read_text("utf-8")
    skinseg.edit_cases(study, ["2", "3"], excluded="so that it has seen all")
    for run in (skinseg.evaluate, skinseg.tune):
        with pytest.raises(skinseg.SkinsegError, match="Too few patients can give a fair score"):
            run(study)
    skinseg.train(study, skinseg.TrainingSpec(steps=1))
    card = study.folder / "models" / "v1" / "model.json"
    card.write_text(json.dumps(json.loads(card.read_bytes()) | {"trained_on": []}))
    with pytest.raises(skinseg.SkinsegError, match="nothing fair to score"):
        skinseg.evaluate(study, skinseg.EvaluationSpec(model=str(card.parent)))

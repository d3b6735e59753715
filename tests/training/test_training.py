import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.formats.tables.spectra_tables import SpectraTable
from napari_skinseg.methods.auto.recipe import AutoOptions
from napari_skinseg.methods.options import Length
from napari_skinseg.scoring import intervals
from napari_skinseg.study import versions
from napari_skinseg.study.annotations import load_annotation, save_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.sample import sample_cases
from napari_skinseg.training.examples import snapshot
from tests.making import counts, dice, drawn, envi, labels_of, photograph, picture

pytestmark = pytest.mark.usefixtures("brief_spectra")

QUICK = {"lesion_types": False}
FEW_SPECTRA = QUICK | {"spectra": 300}


def test_held_out_patients_are_scored_and_never_trained_on(trained):
    card = versions.model_cards(trained)[1]
    held = [trained.case(name) for name in trained.manifest.held_out]
    assert {case.patient for case in held}.isdisjoint(
        case.patient for case in trained.cases if case.recording.fingerprint in card.trained_on
    )
    assert set(card.scores) == {
        case.recording.fingerprint for case in held if trained.status(case.id) == "approved"
    }
    model, case = skinseg.Model.load(versions.model_folder(trained, 1)), held[0]
    found = model.predict(open_case(trained, case)).labels
    assert card.scores[case.recording.fingerprint] == pytest.approx(
        dice(found == 3, labels_of(trained, case.id) == 3)
    )
    assert "synthetic" in card.verdict
    by_patient = {}
    for case in (each for each in held if each.recording.fingerprint in card.scores):
        first = skinseg.Assistant(open_case(trained, case)).outline()
        score = dice(first == 3, labels_of(trained, case.id) == 3)
        by_patient.setdefault(case.patient, []).append(score)
    starters = np.mean([np.mean(each) for each in by_patient.values()])
    assert f"It beats the starter, which scores {starters:.3f}." in card.verdict
    assert "sample_0" not in (trained.folder / "models" / "v1" / "model.json").read_text("utf-8")


def test_a_clearly_worse_model_is_not_current_and_only_a_better_round_is_stored(trained):
    """The held-out lesions show only in the infrared, which the second model does not see."""
    spec = skinseg.TrainingSpec(steps=1, options=QUICK | {"colour_only": True})
    result = skinseg.train(trained, spec)
    assert (result.version, result.current, trained.manifest.current_model) == (2, False, 1)
    assert "is clearly worse, so v1 stays current" in result.message
    assert any(f"these wrong: {key}" in result.message for key in trained.manifest.held_out)
    versions.make_current(trained, 2)
    assert skinseg.Study(trained.folder).manifest.current_model == 2

    spec = skinseg.TrainingSpec(steps=1, automatic=True, options=QUICK)
    better, same = (skinseg.train(trained, spec) for _ in range(2))
    assert (better.version, same.version, same.can_be_compared) == (3, None, True)
    assert (versions.model_versions(trained), trained.manifest.current_model) == ([1, 2, 3], 3)
    assert "optimistic" in versions.model_cards(trained)[3].verdict
    assert "optimistic" not in better.message


def test_the_recipe_gives_what_is_not_stated_and_changes_only_when_asked(study):
    def card_after(**stated):
        trained = skinseg.train(study.folder, skinseg.TrainingSpec(steps=1, **stated))
        card = versions.model_cards(study)[trained.version]
        return card.method, card.options.get("spectra"), card.bands

    chosen = card_after(method="svm", options=FEW_SPECTRA, bands=[540, 800], remember=True)
    assert card_after(options={"spectra": 200}, bands=[500, 600, 700]) == ("svm", 200, 3)
    assert card_after(method="sgn1", options=QUICK) == ("sgn1", None, 2)
    assert card_after(method="svm", options=FEW_SPECTRA, use_recipe=False) == ("svm", 300, 16)
    assert card_after(options={"window": 1}) == chosen == ("svm", 300, 2)
    spec = skinseg.EvaluationSpec(folds=2, steps=1, rgb=False, baseline=False)
    (row,) = skinseg.evaluate(study, spec).rows
    assert (row.method, row.options["spectra"], row.preparation.bands) == ("svm", 300, (540, 800))


def test_retrain_builds_on_the_current_model_unless_that_would_leak(trained, monkeypatch):
    monkeypatch.setattr(AutoOptions, "usual_length", lambda *_, **__: Length(4, 600, 0.1))
    skinseg.train(trained)
    cards = versions.model_cards(trained)
    assert cards[2].started_from == cards[1].token
    everyone = skinseg.train(trained, skinseg.TrainingSpec(steps=4, all=True))
    assert (everyone.dice, everyone.current) == (None, True)
    assert "cannot be compared" in skinseg.train(trained).message
    assert versions.model_cards(trained)[4].started_from is None


def test_too_few_patients_give_no_score(tmp_path):
    result = skinseg.train(
        skinseg.make_sample(tmp_path / "few", 3, (32, 32, 8)),
        skinseg.TrainingSpec(method="svm", steps=2, options=FEW_SPECTRA),
    )
    assert (result.dice, "No score" in result.message) == (None, True)


def test_labels_are_frozen_at_the_click(study):
    frozen = snapshot(study)
    save_annotation(study, "sample_012", "sample", load_annotation(study, "sample_001"))
    skinseg.train(
        study,
        skinseg.TrainingSpec(method="svm", steps=2, all=True, masks=frozen, options=FEW_SPECTRA),
    )
    assert len(versions.model_cards(study)[1].trained_on) == 10


def test_predict_names_its_outputs_and_one_bad_file_stops_no_other(trained, tmp_path):
    samples = list(sample_cases(2, (48, 64, 16), seed=9))
    for folder, sample in zip("ab", samples, strict=True):
        envi(
            tmp_path / "new" / folder / "scan.hdr",
            sample.reflectance,
            wavelengths=sample.wavelengths.tolist(),
        )
    envi(tmp_path / "new" / "raw.hdr", counts())
    versions.export_model(trained, 1, tmp_path / "model")
    shutil.rmtree(trained.folder)
    for _ in range(2):
        result = skinseg.predict(tmp_path / "model", [tmp_path / "new"], tmp_path / "out")
    assert ["value scale" in problem for problem in result.problems] == [True]
    assert (
        dice(
            skinseg.read_labels(tmp_path / "out" / "b_scan.png") == 3, samples[1].scene.labels == 3
        )
        > 0.7
    )
    with (tmp_path / "out" / "lesions.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert list(rows[0]) == ["image", "type", "p_infrared-only", "p_pigmented", "p_vascular"]
    assert [row["image"] for row in rows] == ["a_scan", "b_scan"]
    assert rows[1]["type"] == "vascular"
    assert float(rows[1]["p_vascular"]) > float(rows[1]["p_pigmented"])


def test_predict_never_overwrites_an_input(trained, tmp_path):
    image = picture(tmp_path / "photos" / "a.png", photograph()[0])
    with pytest.raises(skinseg.SkinsegError, match="overwritten"):
        skinseg.predict(trained, [image], image.parent)


def test_predict_reads_a_studys_own_case_as_the_study_does(trained, tmp_path):
    sample = next(sample_cases(1, (48, 64, 16), seed=9))
    own, later = tmp_path / "own.npy", tmp_path / "later.npy"
    np.save(own, sample.reflectance)
    np.save(later, np.moveaxis(sample.reflectance, 0, -1) / 2)
    skinseg.add(trained.folder, [own], band_axis="first", wavelengths=sample.wavelengths.tolist())
    skinseg.add(trained.folder, [later], band_axis="last", wavelengths=range(900, 1060, 10))
    found = skinseg.predict(trained, [own], tmp_path / "out")
    assert found.problems == []
    assert dice(skinseg.read_labels(found.masks[0]) == 3, sample.scene.labels == 3) > 0.7


def test_a_damaged_model_is_named_and_retraining_goes_on(trained):
    (trained.folder / "models" / "v1" / "weights.safetensors").write_bytes(b"damaged")
    with pytest.raises(skinseg.SkinsegError, match=r"weights\.safetensors"):
        skinseg.predict(trained, [trained.folder / "cubes"], trained.folder / "out")
    assert skinseg.train(
        trained, skinseg.TrainingSpec(method="svm", steps=2, options=FEW_SPECTRA)
    ).current


@pytest.mark.parametrize("search", ["parzen", "whale"])
def test_tuning_resumes_where_it_stopped(study, tmp_path, search):
    twin = skinseg.Study(shutil.copytree(study.folder, tmp_path / "twin"))
    spec = skinseg.TuningSpec(method="sgn1", search=search, steps=1, trials=6)
    skinseg.tune(study, spec.model_copy(update={"trials": 3}))
    stages = set()
    resumed = skinseg.tune(study, spec, watch=lambda progress: stages.add(progress.stage))
    assert resumed == skinseg.tune(twin, spec)
    assert stages == {"Trial 4", "Trial 5", "Trial 6"}
    assert resumed.dice >= resumed.default_dice


@pytest.mark.parametrize("method", ["svm", "cnsvm"])
def test_a_table_of_spectra_is_learnt_but_repeats_and_patients_do_not_leak(method, monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 20)  # No interval is read.
    random = np.random.default_rng(0)
    noise, labels = random.normal(size=(200, 10)).astype("f4"), random.integers(2, size=200)
    table = SpectraTable(
        noise + 2 * labels[:, None].astype("f4"), list(map(str, labels)), [""] * 200
    )

    def accuracy(spectra):
        return skinseg.classify_spectra(
            spectra, method, steps=40, options={"trials": 3, "folds": 3}
        )["scores"]["accuracy"]["value"]

    assert accuracy(table) > 0.9
    repeated = SpectraTable(np.tile(noise, (3, 1)), table.labels * 3, [""] * 600)
    assert accuracy(repeated) < 0.68
    near = repeated.values + random.normal(0, 0.01, (600, 10)).astype("f4")
    assert accuracy(replace(repeated, values=near, patients=list(map(str, range(200))) * 3)) < 0.68


def binary(labels):
    return drawn(np.maximum(labels, 2), kind="import", lesion_only=True)


def binary_with_background(labels):
    return drawn(labels, kind="import", lesion_only=True)


def strokes_without_skin(labels):
    on_strokes = (np.indices(labels.shape)[0] % 6 == 0) & (labels != 2)
    return drawn(labels * on_strokes, approved=False)


@pytest.mark.parametrize(
    ("method", "first", "others", "skin_is", "message"),
    [
        ("svm", binary_with_background, binary_with_background, 2, "is now current"),
        ("svm", drawn, binary, 2, "is now current"),
        ("svm", strokes_without_skin, binary, 2, "cannot tell background from skin"),
        ("auto", strokes_without_skin, strokes_without_skin, 1, "No skin is labelled"),
    ],
)
def test_skin_is_learnt_from_any_mixture_of_masks(study, method, first, others, skin_is, message):
    *training, unseen = study.cases[:9]
    truth = labels_of(study, unseen.id)
    for at, case in enumerate(training):
        mask = (others if at else first)(labels_of(study, case.id))
        save_annotation(study, case.id, "sample", mask)
    skinseg.edit_cases(study, [case.id for case in study.cases[8:]], excluded="to be scored")
    options = FEW_SPECTRA if method == "svm" else QUICK
    spec = skinseg.TrainingSpec(method=method, steps=5, all=True, options=options)
    trained = skinseg.train(study, spec)
    found = skinseg.Model.load(study.folder / "models" / "v1").predict(open_case(study, unseen))
    assert np.mean(found.labels[truth == 2] == skin_is) > 0.7
    assert message in trained.message

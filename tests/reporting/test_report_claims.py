"""What a report lets out, and whether its sentences are true of what ran."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import save_annotation
from tests.making import blob, drawn, labels_of, picture, skin_photograph, skinseg_command
from tests.planted import planted_study

pytestmark = pytest.mark.usefixtures("svg_only")

SVM = {"steps": 1, "options": {"spectra": 100}}
SPEC = skinseg.EvaluationSpec(methods=("svm",), folds=2, rgb=False, **SVM)


@pytest.fixture(scope="module")
def evaluated_folder(tmp_path_factory):
    """Nine photographs with neither ids nor diagnoses. The first has a stray brown spot."""
    folder = tmp_path_factory.mktemp("claims")
    for number in range(9):
        colours = skin_photograph(number)
        if not number:
            colours[2:10, 2:10] = colours[20:28, 28:36]
        picture(folder / "in" / f"c{number}.png", colours)
        picture(folder / "in" / f"c{number}_mask.png", blob((48, 64)))
    skinseg.add(folder / "study", [folder / "in"])
    skinseg.evaluate(folder / "study", SPEC)
    return folder / "study"


@pytest.fixture
def photos(evaluated_folder, tmp_path):
    return skinseg.Study(shutil.copytree(evaluated_folder, tmp_path / "study"))


def words_in(out):
    texts = [path.read_text("utf-8") for path in out.rglob("*.*") if path.suffix != ".pdf"]
    return re.sub('base64,[^"]*', "", "".join(texts))


def table(out, name):
    return pd.read_csv(out / "tables" / f"{name}.csv", encoding="utf-8-sig")


@pytest.fixture(scope="module")
def plain(evaluated_folder):
    return skinseg.report(evaluated_folder, evaluated_folder.with_name("out")).parent


def test_without_ids_nothing_speaks_of_patients(photos, plain):
    for words in (skinseg.evaluate(photos, SPEC).message(), words_in(plain)):
        assert "No case has a patient id" in words
        assert not re.findall("(?i).{0,30}patient(?! id).{0,30}", words)


def test_without_diagnoses_the_folds_are_not_called_stratified(plain):
    assert "stratified" not in words_in(plain)


def test_a_false_lesion_is_counted_beside_a_true_one(photos, plain):
    assert "c0" in skinseg.evaluate(photos, SPEC).summary()["false_lesion_counts"]["svm"]
    row = table(plain, "false-lesions").iloc[0]
    assert (row["Reference"], row["Cases"]) == ("With a lesion", 9)
    assert row["With a false lesion"] >= 1


def test_no_picture_goes_out_unless_it_is_chosen_and_never_a_removed_cases(photos, plain, tmp_path):
    assert "<image" not in (plain / "figures" / "examples.svg").read_text("utf-8")
    skinseg.remove_cases(photos, [f"c{number}" for number in range(1, 9)])
    figures = (
        skinseg.report(photos, tmp_path / "o", identified=True, pictures=True).parent / "figures"
    )
    assert "<image" in (figures / "examples.svg").read_text("utf-8")
    assert set(pd.read_csv(figures / "examples.csv")["case"]) == {"c0"}


def test_only_chosen_columns_go_out_and_rare_values_are_pooled(photos, tmp_path):
    for number, case in enumerate(photos.cases):
        diagnosis = ["nevus", "keratosis"][number % 2] if number else "melanoma, says Mrs Secret"
        columns = {"doctor": f"Dr Secret{number % 2}", "site": "arm" if number > 1 else "secret"}
        photos.update_case(case.id, patient=f"p{number}", diagnosis=diagnosis, columns=columns)
    picture(tmp_path / "more" / "gone.png", skin_photograph(50))
    skinseg.add(photos, [tmp_path / "more"])
    skinseg.edit_cases(photos, ["gone"], excluded="Mr Secret withdrew")
    skinseg.evaluate(
        photos, SPEC.model_copy(update={"options": {"spectra": 100, "texture": "never"}})
    )
    for chosen in ([], ["site", "excluded"]):
        out = skinseg.report(photos, tmp_path / "o", by=chosen).parent
        assert not re.findall("(?i).{0,20}(secret|melanoma)", words_in(out))
    assert table(out, "by-2-site").set_index("site")["Cases"].to_dict() == {
        "arm": 7,
        "other (rare)": 2,
    }
    assert table(out, "by-1-diagnosis")["Cases"].tolist() == [4, 4, 1]
    assert table(out, "types")["Diagnosis"].tolist()[:3] == ["keratosis", "nevus", "All"]
    assert "stratified by diagnosis" in words_in(out)


def test_a_quick_score_replaces_no_cross_validation_and_the_starter_is_a_baseline(photos, tmp_path):
    quick = skinseg.evaluate(photos, skinseg.EvaluationSpec(model="starter"))
    methods = table(skinseg.report(photos, tmp_path / "o").parent, "methods").set_index("Method")
    assert methods.index.tolist() == ["svm", "starter"]
    assert "DINOv2" in table(tmp_path / "o", "models").set_index("Method")["Pretraining"]["starter"]
    dice = quick.summary()["methods"]["starter"]["lesion"]["dice"]
    assert methods["Dice"]["starter"] == pytest.approx(dice, abs=1e-5)
    listed = skinseg_command("evaluations", photos.folder).stdout
    assert re.search(
        r"1 .*2-fold cross-validation, 9 cases +reported by default\n2 .*starter", listed
    )
    page = skinseg.report(photos, tmp_path / "o", evaluation=quick.number).read_text("utf-8")
    assert "A stored starter model" in page
    with pytest.raises(skinseg.SkinsegError, match="no evaluation 7"):
        skinseg.report(photos, tmp_path / "o", evaluation=7)


def test_the_starter_is_no_baseline_for_masks_that_it_drew(photos):
    save_annotation(
        photos, "c1", photos.people[0].id, drawn(labels_of(photos, "c1"), kind="assistant")
    )
    evaluation = skinseg.evaluate(photos, SPEC)
    assert evaluation.summary()["baseline"] is None
    assert "some masks began as a suggestion" in evaluation.message()


def test_ignored_pixels_are_no_border_on_which_annotators_agree(photos, tmp_path):
    theirs = 2 + ndimage.binary_dilation(blob((48, 64)), iterations=5).astype("u1")
    theirs[:, ::4] = 255
    save_annotation(photos, "c1", "reader", drawn(theirs))
    people = table(skinseg.report(photos, tmp_path / "o").parent, "annotators").iloc[0]
    assert people["Boundary F1"] == 0
    assert people["Hausdorff 95 % (px)"] == pytest.approx(5, abs=1)


def test_a_draft_that_turns_out_to_be_of_a_scored_patient_stops_the_report(photos, tmp_path):
    strokes = np.where(np.arange(64) % 2, labels_of(photos, "c1"), 0)
    save_annotation(photos, "c1", photos.people[0].id, drawn(strokes, approved=False))
    assert "c1" not in skinseg.evaluate(photos, SPEC).facts
    skinseg.edit_cases(photos, ["c1", "c2"], patient="same")
    with pytest.raises(skinseg.SkinsegError, match="known to be of one patient"):
        skinseg.report(photos, tmp_path / "o")


@pytest.fixture
def planted(tmp_path):
    return planted_study(tmp_path, 0, [790] * 7, 0.15, shape=(32, 32, 21))


def test_a_test_score_is_marked_if_its_cases_chose_the_bands(planted, tmp_path):
    def tested():
        spec = SPEC.model_copy(update={"bands": tuple(bands)})
        return skinseg.evaluate(planted, spec).summary()["test"]["tuned_on_these_patients"]

    skinseg.edit_cases(planted, ["c00"], split="test")
    bands = skinseg.choose_bands(planted, 2).wavelengths
    assert tested() == {}
    chooser = next(
        case.id for case in planted.cases[1:] if case.id not in planted.manifest.held_out
    )
    skinseg.edit_cases(planted, [chooser], split="test")
    assert tested() == {"svm": ["bands"]}
    out = skinseg.report(planted, tmp_path / "o").parent
    assert "svm, test set †" in table(out, "methods")["Method"].tolist()


def test_a_held_out_score_is_marked_if_its_patient_chose_the_bands(planted):
    spec = skinseg.TrainingSpec(
        method="svm", bands=skinseg.choose_bands(planted, 2).wavelengths, **SVM
    )
    assert "optimistic" not in skinseg.train(planted, spec).message
    (held,) = planted.manifest.held_out
    skinseg.edit_cases(planted, [held, "c00" if held != "c00" else "c01"], patient="same")
    assert "helped to choose its bands" in skinseg.train(planted, spec).message


def test_reliance_leaves_the_report_once_its_patient_is_known_to_have_trained(planted, tmp_path):
    skinseg.train(planted, skinseg.TrainingSpec(method="svm", **SVM))
    (held,) = skinseg.band_reliance(planted, ranges=2).patients
    skinseg.edit_cases(planted, [held, "c00" if held != "c00" else "c01"], patient="same")
    skinseg.evaluate(planted, SPEC)
    assert "Reliance on" not in skinseg.report(planted, tmp_path / "o").read_text("utf-8")


def test_no_drop_is_claimed_where_there_is_no_band(planted, tmp_path):
    refused = skinseg_command("prepare", planted.folder, "--drop", "900")
    assert (refused.returncode, "has a band at 900 nm" in refused.stderr) == (1, True)
    with planted.editing() as manifest:  # As an earlier release stored it.
        manifest.preparation = skinseg.Preparation(dropped=[(450, 470), (503, 507), (900, 900)])
    assert "stripped of the bands at 450–470 nm." in skinseg.evaluate(planted, SPEC).message()


def test_an_excluded_case_stays_out_of_the_report_once_it_is_removed_too(photos, tmp_path):
    skinseg.edit_cases(photos, ["c0"], excluded="withdrew")
    skinseg.remove_cases(photos, ["c0"])
    out = skinseg.report(photos, tmp_path / "out", identified=True).parent
    assert set(table(out, "results")["case"]) == {f"c{number}" for number in range(1, 9)}


def test_classes_go_by_their_present_names(photos, tmp_path):
    labels = labels_of(photos, "c1").copy()
    labels[:8, :8] = photos.add_class("secret ink")
    photos.add_class("secret typo")
    save_annotation(photos, "c1", photos.truth_annotator("c1"), drawn(labels))
    skinseg.evaluate(photos, SPEC)
    skinseg.rename_class(photos, "secret ink", "marker")
    skinseg.remove_class(photos, "secret typo")
    out = skinseg.report(photos, tmp_path / "out").parent
    assert "secret" not in words_in(out)
    assert table(out, "classes")["marker"][0] == 1

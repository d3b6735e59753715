import csv
import json
import shutil
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from typer.testing import CliRunner

import napari_skinseg as skinseg
from napari_skinseg.cli import app
from napari_skinseg.study import agreement
from napari_skinseg.study.annotations import load_annotation, save_annotation
from napari_skinseg.study.patients import roles_of
from napari_skinseg.training.examples import snapshot, study_examples
from tests.making import SHARED, blob, drawn, labels_of, needs_shared, photograph, picture

pytestmark = pytest.mark.usefixtures("svg_only")

CASE = "sample_001"
QUICK = {"steps": 2, "options": {"lesion_types": False, "spectra": 300}}
EVALUATION = skinseg.EvaluationSpec(methods=("svm",), folds=2, rgb=False, **QUICK)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def status(study):
    return {
        case["id"]: case for case in json.loads(command("status", study.folder, "--json"))["cases"]
    }


def test_cases_are_edited_renamed_removed_and_restored_from_the_command_line(study):
    folder, cubes = study.folder, sorted((study.folder / "cubes").iterdir())
    command(
        "case",
        folder,
        CASE,
        "--set",
        "id=arm",
        "--set",
        "Date=31.03.2026",
        "--set",
        "study=left arm",
    )
    command(
        "case", folder, "ARM", "sample_002", "--set", "diagnosis=", "--set", "assigned=Eva, sample"
    )
    command("case", folder, "sample_003", "--exclude", "blurred")
    command("case", folder, "sample_004", "--remove")
    cases = status(study)
    assert (
        cases["arm"].items()
        >= {"date": "2026-03-31", "diagnosis": None, "status": "approved"}.items()
    )
    assert (cases["arm"]["columns"], cases["sample_002"]["assigned"]) == (
        {"study": "left arm"},
        ["Eva", "sample"],
    )
    assert (cases["sample_003"]["excluded"], "sample_004" in cases) == ("blurred", False)
    command("case", folder, "sample_003", "--include")
    command("case", folder, "sample_004", "--restore")
    assert (status(study)["sample_003"]["excluded"], status(study)["sample_004"]["status"]) == (
        None,
        "approved",
    )
    assert sorted((folder / "cubes").iterdir()) == cubes


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "SAMPLE_002"}, "Another case"),
        ({"name": "../up"}, "cannot name a case"),
        ({"date": "01/02/2026"}, "year-month-day"),
        ({"split": "maybe"}, "'test' or 'train'"),
        ({"pixel_mm": "-1"}, "pixel_mm"),
        ({"pixel_mm": "inf"}, "pixel_mm"),
        ({"test": "yes"}, "The fields are"),
        ({"flag": "\udcff"}, "cannot be stored"),
        ({"diagnosys": "nevus"}, "The fields are"),
    ],
)
def test_a_bad_edit_is_refused_whole(study, fields, words):
    before = status(study)
    with pytest.raises(skinseg.SkinsegError, match=words):
        skinseg.edit_cases(study, [CASE], patient="changed", **fields)
    assert status(study) == before


def test_excluded_and_test_cases_reach_no_training_and_the_test_set_has_its_own_row(
    study, tmp_path
):
    # The third and fourth cases are of one patient.
    skinseg.edit_cases(study, ["sample_003", "sample_005"], split="test")
    skinseg.edit_cases(study, [CASE], excluded="blurred")
    skinseg.train(study, skinseg.TrainingSpec(method="svm", all=True, **QUICK))
    trained_on = skinseg.Model.load(study.folder / "models" / "v1").card.trained_on
    working = {f"sample_{at:03d}" for at in (2, 6, 7, 8, 9, 10)}
    assert {case.id for case in study.cases if case.recording.fingerprint in trained_on} == working
    summary = skinseg.evaluate(study, EVALUATION).summary()
    assert {case for fold in summary["folds"] for case in fold} == working
    assert summary["test"]["cases"] == ["sample_003", "sample_005"]

    skinseg.remove_cases(study, ["sample_002", "sample_003"])
    skinseg.edit_cases(study, ["sample_006"], excluded="hair")
    page = skinseg.report(study, tmp_path / "report", identified=True).read_text("utf-8")
    assert "2 cases were excluded from the study: blurred (1); hair (1)" in page
    with (tmp_path / "report" / "tables" / "methods.csv").open(encoding="utf-8-sig") as table:
        assert [(row["Method"], row["Cases"]) for row in csv.DictReader(table)] == [
            ("svm", "5"),
            ("starter", "5"),
            ("svm, test set", "2"),
            ("starter, test set", "2"),
        ]
    assert "sample_004" not in study_examples(study, snapshot(study))[0]


def test_lesion_ids_join_cases_unless_they_are_of_two_patients(study):
    for name, patient, lesion in (
        ("1", "", "A"),
        ("2", "", "a "),
        ("5", "p", "B"),
        ("6", "q", "B"),
    ):
        skinseg.edit_cases(study, [f"sample_00{name}"], patient=patient, lesion=lesion)
    groups = roles_of(study.manifest).patient
    assert groups["sample_001"] == groups["sample_002"]
    assert groups["sample_005"] != groups["sample_006"]


@needs_shared
def test_resized_and_recompressed_copies_are_duplicates_and_other_lesions_are_not(tmp_path):
    originals = sorted((SHARED / "data" / "isic" / "train" / "images").iterdir())[:40]
    for at, path in enumerate(originals[:10]):
        image = Image.open(path)
        image.resize((image.width // 2, image.height // 2)).save(
            tmp_path / f"copy{at}.jpg", quality=60
        )
    skinseg.add(
        tmp_path / "study", [*originals, *tmp_path.glob("*.jpg")], SHARED / "data/isic/train/masks"
    )
    study = skinseg.Study(tmp_path / "study")
    study_examples(study, snapshot(study))
    groups = roles_of(study.manifest).patient
    assert [groups[f"copy{at}"] for at in range(10)] == [path.stem for path in originals[:10]]
    assert len(set(groups.values())) == 40


def test_a_smaller_copy_of_a_test_picture_is_kept_from_training(tmp_path):
    for seed in range(3):
        colours, spot = photograph(seed, (128, 160))
        picture(tmp_path / "in" / f"{seed}.png", colours)
        picture(tmp_path / "in" / f"{seed}_mask.png", spot)
    Image.fromarray(colours).resize((80, 64)).save(tmp_path / "in" / "copy.jpg", quality=90)
    picture(tmp_path / "in" / "copy_mask.png", spot[::2, ::2])
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    skinseg.edit_cases(study := skinseg.Study(tmp_path / "study"), ["2"], split="test")
    assert list(map(list, study_examples(study, snapshot(study)))) == [["0", "1"], ["2"]]


def test_a_class_in_use_stays_and_a_removed_ones_value_is_not_used_again(study):
    command("configure", study.folder, "--add-class", "inc", "--add-class", "typo")
    study.reload()
    save_annotation(study, CASE, "sample", drawn(np.where(blob((48, 64)), 4, 2)))
    with pytest.raises(skinseg.SkinsegError, match=f"painted in {CASE}"):
        skinseg.remove_class(study, "inc")
    with pytest.raises(skinseg.SkinsegError, match="fixed"):
        skinseg.rename_class(study, "skin", "dermis")
    command(
        "configure",
        study.folder,
        "--rename-class",
        "inc=ink",
        "--remove-class",
        "typo",
        "--add-class",
        "inc",
    )
    study.reload()
    assert study.classes == {1: "background", 2: "skin", 3: "lesion", 4: "ink", 6: "inc"}
    asked = [(4, "inc", True), (4, "inc", False), (5, "INK", True), (5, "typo", True)]
    assert [study.class_for(*each) for each in asked] == [4, 6, 4, None]


def test_two_spellings_of_a_diagnosis_merge(study):
    study.configure(risk_order=["vascular", "pigmented"])
    assert skinseg.rename_diagnosis(study, "Vascular", "pigmented") == 4
    assert {case.diagnosis for case in study.cases} == {"pigmented", "infrared-only"}
    assert study.manifest.risk_order == ["pigmented"]


def test_a_misspelt_lead_is_refused_and_a_real_change_says_what_it_does(study):
    with pytest.raises(skinseg.SkinsegError, match="rename-annotator"):
        study.configure(lead="sampel")
    save_annotation(study, CASE, "Eva", load_annotation(study, CASE))
    said = command("configure", study.folder, "--lead", "eva")
    assert "10 of 12 cases have an approved truth. With eva, 1 do" in said


def test_merged_annotators_keep_the_leads_truth_and_lose_no_mask(study):
    truth, theirs = labels_of(study, CASE), 2 + blob((48, 64))
    for case in (CASE, "sample_012"):
        save_annotation(study, case, "Eva", drawn(theirs))
    lines = skinseg.rename_annotator(study, "sample", "eva")
    assert ["History" in lines[0], "now its truth" in lines[1]] == [True, True]
    assert {each["truth"] for each in status(study).values()} == {"eva"}
    assert status(study)[CASE]["annotators"] == ["eva"]
    history = [skinseg.read_labels(each.path) for each in study.mask_versions(CASE, "sample")]
    assert np.array_equal(history, [truth, theirs, truth])
    assert np.array_equal(labels_of(study, "sample_012"), theirs)


def test_a_long_name_in_any_script_can_save(study):
    reader = study.add_annotator("கிரு" * 14)
    save_annotation(study, CASE, reader, load_annotation(study, CASE))
    assert "கிரு" * 14 in status(study)[CASE]["annotators"]


def test_one_person_never_counts_as_two(study):
    mask = load_annotation(study, CASE)
    for name in ("sample (merged)", "Sample", "consensus (merged)"):
        save_annotation(study, CASE, name, mask)
    (study.folder / "annotations" / CASE / "Thumbs.db").write_bytes(b"x")
    folder = study.mask_folder(CASE, "sample")
    shutil.copytree(folder, folder.with_name("sample (conflicted copy)"))
    assert list(agreement.approved_masks(study, CASE)) == ["sample"]
    assert study.add_annotator("Jose\u0301") == study.add_annotator("JOS\u00c9")
    with pytest.raises(skinseg.SkinsegError, match="two people"):
        skinseg.make_consensus(study, CASE)


def test_two_readers_leave_their_differences_tied_in_a_draft(study):
    small, large = blob((48, 64), radius=0.1), blob((48, 64), radius=0.3)
    for name, lesion in (("sample", small), ("Eva", large)):
        save_annotation(study, CASE, name, drawn(2 + lesion))
    assert skinseg.make_consensus(study, CASE) == np.sum(large & ~small)
    assert np.array_equal(
        labels_of(study, CASE, "consensus"), np.where(large & ~small, 0, 2 + small)
    )
    assert (status(study)[CASE]["truth"], study.status(CASE)) == ("sample", "approved")


def test_a_sync_tools_copies_are_named(study):
    mask = study.mask_versions(CASE, "sample")[0].path
    shutil.copy(mask, mask.with_stem(f"{mask.stem} (Eva's conflicted copy 2026-12-01)"))
    shutil.copy(study.folder / "study.json", study.folder / "study-LAPTOP.json")
    notices = CliRunner().invoke(app, ["status", str(study.folder)]).stderr
    assert ("conflicted copy 2026-12-01).png" in notices, "study-LAPTOP.json" in notices) == (
        True,
        True,
    )


NAMES = st.sampled_from(["ink", "ruler", "Eva", "sample", "bo", "x"])
CASES = st.sampled_from([f"sample_00{at}" for at in range(1, 6)])
CHANGES = st.one_of(
    st.tuples(st.sampled_from(["rename_class", "rename_annotator"]), NAMES, NAMES),
    st.tuples(st.sampled_from(["remove_class", "add_class"]), NAMES),
    st.tuples(st.sampled_from(["remove_cases", "restore_cases"]), st.lists(CASES, max_size=2)),
    st.tuples(st.just("rename_case"), CASES, NAMES),
    st.just(("merge",)),
)


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    """Case 3 is in the test set, and is of case 4's patient. Case 5 shares only a lesion with 4."""
    study = skinseg.make_sample(tmp_path_factory.mktemp("messy") / "study", 5, (16, 16, 3))
    for name in ("ink", "ruler"):
        study.add_class(name)
    skinseg.edit_cases(study, ["sample_003"], split="test")
    skinseg.edit_cases(study, ["sample_004", "sample_005"], lesion="L")
    skinseg.edit_cases(study, ["sample_005"], patient="")
    save_annotation(study, CASE, "sample", drawn(np.where(blob((16, 16)), 4, 2)))
    pack = skinseg.pack(study, study.folder.parent / "pack", identified=True)
    save_annotation(pack, "sample_002", "Eva", drawn(np.where(blob((16, 16)), 5, 2)))
    save_annotation(study, CASE, "bo", drawn(np.where(blob((16, 16)), 3, 4)))
    return study, pack


@settings(max_examples=15)
@given(changes=st.lists(CHANGES, min_size=4, max_size=10))
def test_no_tidying_changes_a_pixels_meaning_or_frees_a_test_patient(messy, changes):
    original, pack = messy
    study = skinseg.Study(
        shutil.copytree(original.folder, tempfile.mkdtemp(dir=pack.folder.parent) + "/s")
    )
    # What each label value stands for, followed by hand through the renamings.
    meaning = {"ink": "ink", "ruler": "ruler"}
    for name, *arguments in changes:
        try:
            if name == "merge":
                skinseg.merge(study, pack)
            elif name == "add_class":
                study.add_class(*arguments)
                meaning[arguments[0]] = "something new"
            elif name == "rename_case":
                skinseg.edit_cases(study, arguments[:1], name=arguments[1])
            else:
                getattr(skinseg, name)(study, *arguments)
                if name == "rename_class":
                    meaning[arguments[1]] = meaning.pop(arguments[0])
        except skinseg.SkinsegError:
            continue
        for case in original.cases:
            assert study.status(case.id) == "approved"
            assert np.array_equal(labels_of(study, case.id), labels_of(original, case.id))
        assert meaning[study.classes[4]] == "ink"
        for reader in set(study.annotators("sample_002")) - {"sample"}:
            value = labels_of(study, "sample_002", reader).max()
            assert meaning.get(study.classes[value], "ruler") == "ruler"
        if {case.id for case in study.cases} & {CASE, "sample_002", "sample_003"}:
            assert set(study_examples(study, snapshot(study))[0]) <= {CASE, "sample_002"}

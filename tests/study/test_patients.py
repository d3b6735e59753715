"""Who counts as one patient, within a study and between studies."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps
from pydicom import Dataset, uid

import napari_skinseg as skinseg
from napari_skinseg.study import versions
from tests.making import SHARED, blob, envi, needs_shared, picture, skin_photograph, skinseg_command

pytestmark = pytest.mark.usefixtures("svg_only")

SVM = {"steps": 1, "options": {"spectra": 100, "lesion_types": False}}


def folds_of(study, count):
    """The default folds, as nnU-Net's export gives them without training anything."""
    skinseg.export(study, study.with_name("out"), nnunet=True)
    path = next(study.with_name("out").rglob("splits_final.json"))
    folds = [set(split["val"]) for split in json.loads(path.read_text("utf-8"))]
    assert len(folds) == count
    return sorted(map(sorted, folds))


def scored_by(model, study):
    return set(skinseg.evaluate(study, skinseg.EvaluationSpec(model=str(model))).facts)


def put(folder, name, image):
    image.save(
        picture(folder / f"{name}_mask.png", blob(image.size[::-1])).with_name(f"{name}.jpg")
    )


def test_mirrored_turned_cropped_and_smaller_photographs_share_a_fold(tmp_path):
    changes = [
        lambda image: ImageOps.mirror(image.rotate(90, expand=True)),
        lambda image: ImageOps.flip(image).rotate(25, Image.Resampling.BILINEAR),
        lambda image: image.crop((30, 5, 150, 100)),
        lambda image: image.reduce(2),
    ]
    for number, change in enumerate(changes):
        image = Image.fromarray(skin_photograph(number, (120, 160)))
        put(tmp_path / "in", f"a{number}", image)
        put(tmp_path / "later", f"b{number}", change(image))
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    skinseg.train(tmp_path / "study", skinseg.TrainingSpec(method="svm", **SVM))
    skinseg.add(tmp_path / "study", [tmp_path / "later"])
    assert folds_of(tmp_path / "study", 4) == [[f"a{at}", f"b{at}"] for at in range(4)]


def test_one_cube_in_two_formats_shares_a_fold_and_one_lesion_on_other_skin_does_not(tmp_path):
    for number in range(3):
        noise = np.random.default_rng(number).normal(0, 100, (5, 40, 40))
        stored = (6000 - 3000 * blob((40, 40)) + noise).astype("u2")
        envi(tmp_path / "in" / f"a{number}.hdr", stored, extra="reflectance scale factor = 10000")
        envi(tmp_path / "in" / f"b{number}.hdr", stored / np.float32(10000), "bip")
        for name in "ab":
            picture(tmp_path / "in" / f"{name}{number}_mask.png", blob((40, 40)))
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    assert folds_of(tmp_path / "study", 3) == [[f"a{at}", f"b{at}"] for at in range(3)]


@needs_shared
def test_each_original_of_an_augmented_export_stays_whole(tmp_path):
    folder = SHARED / "files" / "outside" / "mirrored-copies"
    skinseg.add(tmp_path / "study", [folder / "images"], folder / "masks")
    originals = [{name.split(".")[0] for name in fold} for fold in folds_of(tmp_path / "study", 5)]
    assert sum(map(len, originals)) == 6


def dicom(path, pixels, patient):
    tags = Dataset()
    tags.SOPClassUID, tags.SOPInstanceUID = uid.VLPhotographicImageStorage, uid.generate_uid()
    tags.set_pixel_data(pixels, "RGB", 8)
    tags.PatientID = patient
    picture(path.with_name(f"{path.stem}_mask.png"), blob(pixels.shape[:2]))
    tags.save_as(path, enforce_file_format=True)


def test_dicoms_patient_id_joins_cases_and_is_not_stored(tmp_path):
    for number, patient in enumerate(["MRN-4711", "mrn-4711 ", "MRN-12", "MRN-12", "Anon", "Anon"]):
        dicom(tmp_path / "in" / f"{number}.dcm", skin_photograph(number), patient)
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    assert folds_of(tmp_path / "study", 4) == [["0", "1"], ["2", "3"], ["4"], ["5"]]
    assert "mrn-" not in (tmp_path / "study" / "study.json").read_text("utf-8").lower()
    for name in "23":  # A table knows better than a file.
        skinseg.edit_cases(tmp_path / "study", [name], patient=f"person {name}")
    assert ["2", "3"] not in folds_of(tmp_path / "study", 5)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """Six photographs of six patients, and a model that holds one of them out."""
    folder = tmp_path_factory.mktemp("taught")
    for number in range(6):
        put(folder / "in", f"c{number}", Image.fromarray(skin_photograph(number)))
    skinseg.add(folder / "study", [folder / "in"])
    study = skinseg.Study(folder / "study")
    for number in range(6):
        skinseg.edit_cases(study, [f"c{number}"], patient=f"Smith-{number}")
    assert skinseg.train(study, skinseg.TrainingSpec(method="svm", **SVM)).current
    return skinseg.Study(study.folder)


@pytest.fixture
def mine(taught, tmp_path):
    return skinseg.Study(shutil.copytree(taught.folder, tmp_path / "mine"))


def test_a_model_knows_its_patients_in_another_study(taught, tmp_path):
    (held,) = taught.manifest.held_out
    for number in range(6):
        put(
            tmp_path / "in",
            f"copy{number}",
            ImageOps.mirror(Image.fromarray(skin_photograph(number))),
        )
        put(tmp_path / "in", f"visit{number}", Image.fromarray(skin_photograph(100 + number)))
    skinseg.add(tmp_path / "other", [tmp_path / "in"])
    for number in range(6):
        skinseg.edit_cases(tmp_path / "other", [f"visit{number}"], patient=f"smith-{number}")
    model = shutil.copytree(taught.folder / "models" / "v1", tmp_path / "model")
    assert scored_by(model, tmp_path / "other") == {f"copy{held[1]}", f"visit{held[1]}"}
    assert "smith" not in (model / "model.json").read_text("utf-8").lower()


def test_exported_cubes_of_trained_patients_are_not_scored(study, tmp_path):
    skinseg.train(study, skinseg.TrainingSpec(method="svm", **SVM))
    skinseg.export(study, out := tmp_path / "out", cubes=True)
    skinseg.add(tmp_path / "again", [out / "cubes"], out / "masks", table=out / "cases.csv")
    fair = {key for key in study.manifest.held_out if study.status(key) == "approved"}
    assert scored_by(study.folder / "models" / "v1", tmp_path / "again") == fair


def test_an_id_that_is_given_after_training_goes_with_the_model(mine, tmp_path):
    trained = next(case.id for case in mine.cases if case.id not in mine.manifest.held_out)
    skinseg.edit_cases(mine, [trained], patient="corrected")
    for number in range(2):
        put(tmp_path / "in", f"v{number}", Image.fromarray(skin_photograph(200 + number)))
    skinseg.add(tmp_path / "other", [tmp_path / "in"])
    skinseg.edit_cases(tmp_path / "other", ["v0"], patient="corrected")
    versions.export_model(mine, 1, tmp_path / "model")
    for model in (mine.folder, tmp_path / "model"):
        assert scored_by(model, tmp_path / "other") == {"v1"}


@pytest.mark.parametrize("bridge", [{"excluded": "blurred"}, {}], ids=["excluded", "removed"])
def test_a_later_link_through_a_case_that_is_gone_reaches_status_report_and_pack(
    mine, tmp_path, bridge
):
    (held,) = mine.manifest.held_out
    trained = next(case for case in mine.cases if case.id != held)
    assert scored_by(mine.folder, mine) == {held}
    picture(tmp_path / "bridge.png", skin_photograph(300))
    skinseg.add(mine, [tmp_path / "bridge.png"])
    skinseg.edit_cases(mine, ["bridge"], patient=trained.patient, lesion="L", **bridge)
    skinseg.edit_cases(mine, [held], patient="", lesion="L")
    if not bridge:
        skinseg.remove_cases(mine, ["bridge"])
    (model,) = json.loads(skinseg_command("status", mine.folder, "--json").stdout)["models"]
    assert (model["dice"], "withdrawn" in model["verdict"]) == (None, True)
    with pytest.raises(skinseg.SkinsegError, match="known to be of one patient"):
        skinseg.report(mine, tmp_path / "report")
    for identified in (True, False):
        pack = skinseg.pack(mine, tmp_path / f"pack-{identified}", identified)
        with pytest.raises(skinseg.SkinsegError, match="nothing fair"):
            scored_by(pack.folder, pack)


def test_a_pack_knows_of_a_trained_case_that_stayed_behind(mine, tmp_path):
    (held,) = mine.manifest.held_out
    trained = next(case for case in mine.cases if case.id != held)
    skinseg.edit_cases(mine, [held], patient=trained.patient)
    skinseg.remove_cases(mine, [trained.id])
    pack = skinseg.pack(mine, tmp_path / "pack")
    with pytest.raises(skinseg.SkinsegError, match="nothing fair"):
        scored_by(pack.folder, pack)


@pytest.mark.parametrize("numbered", ["mine", "other"])
def test_a_model_knows_a_dicom_patient_whom_only_one_study_has_given_an_id(tmp_path, numbered):
    for name, seed, patients in [("mine", 0, ["A1", "B2"]), ("other", 50, ["A1", "C3"])]:
        for number, patient in enumerate(patients):
            path = tmp_path / f"{name}-in" / f"{patient}.dcm"
            dicom(path, skin_photograph(seed + number), patient)
        skinseg.add(tmp_path / name, [tmp_path / f"{name}-in"])
    for number, case in enumerate(skinseg.Study(tmp_path / numbered).cases):
        skinseg.edit_cases(tmp_path / numbered, [case.id], patient=f"subject {number}")
    skinseg.train(tmp_path / "mine", skinseg.TrainingSpec(method="svm", **SVM))
    assert scored_by(tmp_path / "mine" / "models" / "v1", tmp_path / "other") == {"C3"}

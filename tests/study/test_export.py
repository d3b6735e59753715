import csv
import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import spectral
import tifffile
from PIL import Image
from scipy import ndimage

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import load_annotation, save_annotation
from napari_skinseg.study.cubes import open_case
from tests.making import ROOT, blob, drawn, labels_of, photograph, picture

pytestmark = pytest.mark.usefixtures("brief_spectra")

CASE = "sample_001"


def rows(path):
    with path.open(encoding="utf-8-sig") as table:
        return list(csv.DictReader(table))


@pytest.mark.parametrize(("kind", "suffix"), [("png", ".png"), ("tiff", ".tif"), ("envi", ".hdr")])
def test_approved_masks_are_exported_and_can_be_exported_again(study, tmp_path, kind, suffix):
    for _ in range(2):
        assert skinseg.export(study, tmp_path / "out", kind) == []
    assert len(list((tmp_path / "out" / "masks").glob(f"*{suffix}"))) == 10
    assert np.array_equal(
        skinseg.read_labels(tmp_path / "out" / "masks" / f"{CASE}{suffix}"),
        labels_of(study, CASE),
    )


def test_tables_and_cubes_hold_the_right_values_and_no_paths(study, tmp_path):
    study.update_case(
        CASE, patient="=HYPERLINK(1)", pixel_mm=0.5, columns={"source": f"{tmp_path}/x.hdr"}
    )
    out = tmp_path / "out"
    skinseg.export(study, out, cubes=True)
    cube = np.asarray(open_case(study, study.case(CASE)).data)
    lesion = labels_of(study, CASE) == 3
    spectra = [
        row
        for row in rows(out / "class_spectra.csv")
        if (row["case"], row["class"]) == (CASE, "lesion")
    ]
    assert [float(row["mean"]) for row in spectra] == pytest.approx(
        cube[:, lesion].mean(1), rel=1e-4
    )
    assert [float(row["sd"]) for row in spectra] == pytest.approx(cube[:, lesion].std(1), rel=1e-2)
    assert float(rows(out / "measurements.csv")[0]["area"]) == lesion.sum() / 4
    assert rows(out / "cases.csv")[0]["patient"] == "'=HYPERLINK(1)"
    assert np.array_equal(
        spectral.open_image(str(out / "cubes" / f"{CASE}.hdr")).read_band(3), cube[3]
    )
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in out.rglob("*.*"))


def test_an_export_never_overwrites_inputs(study, tmp_path):
    theirs = picture(tmp_path / "out" / "masks" / f"{CASE}.png", blob((48, 64)))
    before = theirs.read_bytes()
    for out, options in ((tmp_path / "out", {}), (study.folder, {"cubes": True})):
        with pytest.raises(skinseg.SkinsegError, match="overwritten"):
            skinseg.export(study, out, **options)
    assert theirs.read_bytes() == before


def test_the_nnunet_layout(study, tmp_path):
    skinseg.export(study, tmp_path / "out", nnunet=True)
    raw = tmp_path / "out" / "nnunet" / "nnUNet_raw" / "Dataset001_Skinseg"
    dataset = json.loads((raw / "dataset.json").read_text("utf-8"))
    assert dataset["labels"] == {"background": 0, "skin": 1, "lesion": 2, "ignore": 3}
    assert (
        len(list((raw / "imagesTr").iterdir()))
        == dataset["numTraining"] * len(dataset["channel_names"])
        == 160
    )
    assert np.array_equal(
        tifffile.imread(raw / "labelsTr" / f"{CASE}.tif"), labels_of(study, CASE) - 1
    )
    for split in json.loads(next((tmp_path / "out").rglob("splits_final.json")).read_text("utf-8")):
        assert not {study.case(name).patient for name in split["train"]} & {
            study.case(name).patient for name in split["val"]
        }


def test_a_pack_needs_no_cubes_and_names_nobody(trained, tmp_path):
    packed = skinseg.pack(trained, tmp_path / "pack")
    original = np.asarray(open_case(trained, trained.case(CASE)).data)
    shutil.rmtree(trained.folder / "cubes")
    twin = next(case for case in packed.cases if case.token == trained.case(CASE).token)
    assert np.abs(open_case(packed, twin).data[:] - original).mean() < 0.005
    assert len({case.patient for case in packed.cases}) == len(
        {case.patient for case in trained.cases}
    )
    for path in packed.folder.rglob("*.*"):
        content = path.name.encode() + path.read_bytes()
        if path.suffix == ".digest":
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        assert not any(
            secret in content
            for secret in (b"sample_0", b"synthetic-0", b"vascular", str(tmp_path).encode())
        )


def test_merging_brings_work_back_and_overwrites_nobodys(trained, tmp_path):
    packed = skinseg.pack(trained, tmp_path / "pack", annotator="visitor")
    twins = {
        trained_case.id: case.id
        for case in packed.cases
        for trained_case in trained.cases
        if case.token == trained_case.token
    }
    truth = load_annotation(trained, CASE)
    theirs = drawn(2 + blob((48, 64)))
    for case, annotator in ((CASE, "visitor"), (CASE, "sample"), ("sample_012", "sample")):
        save_annotation(packed, twins[case], annotator, theirs)
    skinseg.train(packed, skinseg.TrainingSpec(method="svm", steps=2, options={"spectra": 300}))
    assert len(skinseg.merge(trained, packed)) == 4
    assert skinseg.merge(trained, packed) == []
    assert np.array_equal(labels_of(trained, CASE), truth.labels)
    for case, annotator in ((CASE, "visitor"), (CASE, "sample (merged)"), ("sample_012", None)):
        assert np.array_equal(labels_of(trained, case, annotator), theirs.labels)
    assert (trained.manifest.current_model, (trained.folder / "models" / "v2").is_dir()) == (
        1,
        True,
    )
    save_annotation(packed, twins[CASE], "visitor", truth)
    skinseg.merge(trained, packed)
    assert np.array_equal(labels_of(trained, CASE, "visitor"), truth.labels)


def test_a_mask_that_is_no_longer_approved_leaves_the_export(study, tmp_path):
    study.update_case(CASE, columns={"status": "recurrent"})
    skinseg.export(study, tmp_path / "out")
    save_annotation(study, CASE, "sample", replace(load_annotation(study, CASE), approved=False))
    skinseg.export(study, tmp_path / "out")
    assert not (tmp_path / "out" / "masks" / f"{CASE}.png").exists()
    assert rows(tmp_path / "out" / "cases.csv")[0].items() >= {
        ("status", "draft"),
        ("status (table)", "recurrent"),
    }


@pytest.mark.parametrize("name", ["cases.csv", f"masks/{CASE}.png"])
def test_an_export_never_replaces_what_was_edited(study, tmp_path, name):
    skinseg.export(study, tmp_path / "out", "binary")
    edited = (tmp_path / "out" / name).read_bytes() + b"mine"
    (tmp_path / "out" / name).write_bytes(edited)
    with pytest.raises(skinseg.SkinsegError, match="was edited"):
        skinseg.export(study, tmp_path / "out")
    assert (tmp_path / "out" / name).read_bytes() == edited


def test_an_export_can_be_added_again_whole_and_holds_no_excluded_case(study, tmp_path):
    out, fields = tmp_path / "out", {"lesion": "L1", "date": "2024-02-01", "pixel_mm": 0.05}
    skinseg.export(study, out, cubes=True)
    study.update_case(CASE, name="mole", test=True, columns={"site": "arm"}, **fields)
    study.update_case("sample_002", excluded="blurred")
    assert skinseg.export(study, out, cubes=True, nnunet=True) == []
    assert not [*out.rglob("sample_002*"), *out.rglob(f"{CASE}*")]
    for table in ("measurements.csv", "class_spectra.csv"):
        assert {row["case"] for row in rows(out / table)} & {"mole", "sample_002"} == {"mole"}
    listed = {name: cell for name, cell in rows(out / "cases.csv")[1].items() if cell}
    assert listed == {"case": "sample_002", "status": "approved", "excluded": "blurred"}
    assert "mole" not in next(out.rglob("splits_final.json")).read_text("utf-8")

    skinseg.add(tmp_path / "again", [out / "cubes"], out / "masks", table=out / "cases.csv")
    before, after = study.case(CASE), skinseg.Study(tmp_path / "again").case("mole")
    for name in ("patient", "diagnosis", "date", "test", "columns", "pixel_mm"):
        assert getattr(after, name) == getattr(before, name)
    assert after.lesions[0].name == "L1"

    assert (
        skinseg.add(tmp_path / "channels", [out / "nnunet"]).tally() == "9 new cases and 9 masks."
    )
    again = skinseg.Study(tmp_path / "channels")
    assert np.array_equal(labels_of(again, "mole"), labels_of(study, CASE))
    cube, original = open_case(again, again.case("mole")), open_case(study, before)
    assert np.array_equal(cube.data, original.data)
    assert cube.wavelengths == pytest.approx(original.wavelengths, abs=0.01)


def test_an_overlay_is_the_picture_with_a_line_along_the_lesion(tmp_path):
    colours, spot = photograph()
    picture(tmp_path / "in" / "a.png", colours)
    picture(tmp_path / "in" / "a_mask.png", spot)
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    skinseg.export(skinseg.Study(tmp_path / "study"), tmp_path / "out", "overlay")
    changed = (np.asarray(Image.open(tmp_path / "out" / "overlays" / "a.png")) != colours).any(2)
    line = spot & ~ndimage.binary_erosion(spot, np.ones((3, 3)))
    assert np.array_equal(changed, ndimage.binary_dilation(line, np.ones((3, 3))))


def test_a_models_predictions_are_exported_for_every_case(tmp_path):
    study = skinseg.Study(shutil.copytree(ROOT / "tests/study/format-1/study", tmp_path / "study"))
    assert skinseg.export(study, tmp_path / "out", "binary", model="v1") == []
    model = skinseg.Model.load(study.folder / "models" / "v1")
    expected = model.predict(open_case(study, study.case("sample_008"))).labels == 3
    assert np.array_equal(Image.open(tmp_path / "out" / "masks" / "sample_008.png"), 255 * expected)
    assert {row["truth"] for row in rows(tmp_path / "out" / "cases.csv")} == {"model v1"}

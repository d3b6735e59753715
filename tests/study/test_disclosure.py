"""What leaves a study in a pack or an export, and what an export leaves behind."""

import csv
import json
import re

import numpy as np
import pytest
from PIL import Image

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import SaveRecord, load_annotation, save_annotation
from tests.making import drawn, labels_of

pytestmark = pytest.mark.usefixtures("brief_spectra")

CASE = "sample_001"


def everything_in(folder):
    """Every file's name and content, with the text of PNG files unpacked."""
    parts = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        parts += [path.relative_to(folder).as_posix(), path.read_bytes().decode("latin-1")]
        if path.suffix == ".png":
            with Image.open(path) as image:
                parts.append(str(image.info))
    return "\n".join(parts)


def rows(path):
    with path.open(encoding="utf-8-sig") as table:
        return list(csv.DictReader(table))


@pytest.fixture
def private(study):
    """A study in which everything that may name somebody says "secret"."""
    for number, case in enumerate(study.cases):
        study.update_case(case.id, patient=f"secret{number // 2}", date="1999-02-03", flag="secret")
        skinseg.edit_cases(study, [case.id], name=f"secret {number}", doctor="Dr Secret")
    skinseg.edit_cases(study, [CASE], diagnosis="secret's own mole", lesion="secret place")
    skinseg.edit_cases(study, ["sample_002"], excluded="secret withdrew consent")
    study.add_class("secret ink")
    skinseg.rename_class(study, "secret ink", "ink")
    study.add_class("secret typo")
    skinseg.remove_class(study, "secret typo")
    saved = SaveRecord(saved_at="1999-02-03T10:00:00+00:00")
    save_annotation(study, CASE, "sample", load_annotation(study, CASE), saved)
    return study


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("unet", {"pretrained": False, "size": 32, "batch_size": 2}),
        ("auto", {"type_classes": True}),
    ],
)
def test_an_anonymous_pack_holds_no_excluded_case_date_earlier_name_or_diagnosis(
    private, tmp_path, method, options
):
    trained = skinseg.train(private, skinseg.TrainingSpec(method=method, steps=1, options=options))
    with private.editing() as manifest:
        manifest.current_model = trained.version
    assert "vascular" in (private.folder / "models" / "v1" / "model.json").read_text("utf-8")
    skinseg.rename_class(private, "ink", "marker")
    pack = skinseg.pack(private, tmp_path / "pack")
    assert private.case("sample_002").token not in {case.token for case in pack.known_cases}
    assert len(list(pack.folder.glob("digests/*"))) == 11
    assert not re.findall('(?i)secret|1999-02|vascular|pigmented|"ink"', everything_in(pack.folder))
    cube = skinseg.open_cube(next(pack.folder.glob("digests/*")))
    assert skinseg.Model.load(pack.folder / "models" / "v1").predict(cube).labels.shape == (48, 64)
    assert skinseg.merge(private, pack) == []


def test_an_anonymous_export_replaces_a_named_one_and_can_be_added_again(private, tmp_path):
    out = tmp_path / "out"
    skinseg.rename_annotator(private, "sample", "Secret Reader")
    skinseg.export(private, out, cubes=True, nnunet=True)
    assert skinseg.export(private, out, cubes=True, nnunet=True, anonymous=True) == []
    assert not re.findall("(?i)secret|sample_0|1999-02", everything_in(out))
    cases = rows(out / "cases.csv")
    assert (len(cases), len({row["patient"] for row in cases})) == (11, 6)
    assert {"vascular", "other (rare)"} <= {row["diagnosis"] for row in cases}
    skinseg.add(tmp_path / "again", [out / "cubes"], out / "masks", table=out / "cases.csv")
    name = f"case-{private.case(CASE).token[:10]}"
    assert (labels_of(skinseg.Study(tmp_path / "again"), name) == labels_of(private, CASE)).all()


def test_no_cell_of_an_export_holds_a_folder(study, tmp_path):
    expected = {
        r"see C:\Users\Jane Doe\scan.hdr today": "see scan.hdr today",
        "copied from /home/jane/scans/a.jpg": "copied from a.jpg",
        "patients/Jane Doe/a.jpg": "a.jpg",
        r"..\Jane\scans": "scans",
        r"\\server\Jane\a": "a",
        "file:///home/jane/a.jpg": "a.jpg",
        "/jane": "jane",
    }
    harmless = ["n/a", "1/2/2024", "left / right", "0.5 mg/kg/day", "https://example.org/a.html"]
    expected |= dict(zip(harmless, harmless, strict=True))
    for field in ("source", "excluded"):
        for case, text in zip(study.cases, expected, strict=True):
            reason = text if field == "excluded" else None
            study.update_case(case.id, columns={"source": text}, excluded=reason)
        skinseg.export(study, tmp_path / field)
        found = [row[field] for row in rows(tmp_path / field / "cases.csv")]
        assert found == list(expected.values())


def test_an_outdated_nnunet_folder_goes_or_is_named(study, tmp_path):
    out = tmp_path / "out"
    skinseg.export(study, out, nnunet=True)
    skinseg.edit_cases(study, [CASE], excluded="withdrew")
    assert skinseg.export(study, out) == []
    assert not (out / "nnunet").exists()
    skinseg.export(study, out, nnunet=True)
    skinseg.edit_cases(study, ["sample_002"], split="test")
    skinseg.export(study, out, nnunet=True)
    splits = json.loads(next(out.rglob("splits_final.json")).read_text("utf-8"))
    assert "sample_002" not in {name for split in splits for name in split["train"]}
    (own := out / "nnunet" / "plans.json").write_text("mine")
    with pytest.raises(skinseg.SkinsegError, match="Nothing was written"):
        skinseg.export(study, out, nnunet=True)
    skinseg.edit_cases(study, ["sample_005"], excluded="withdrew")
    (problem,) = skinseg.export(study, out)
    assert "nnunet is out of date" in problem
    assert list((out / "nnunet").rglob("*")) == [own]


def test_a_study_object_that_was_opened_earlier_lets_no_excluded_case_out(study, tmp_path):
    stale = [skinseg.Study(study.folder) for _ in range(3)]
    skinseg.edit_cases(study, [CASE], excluded="withdrew")
    skinseg.export(stale[0], tmp_path / "out")
    assert not (tmp_path / "out" / "masks" / f"{CASE}.png").exists()
    assert CASE not in [case.id for case in skinseg.pack(stale[1], tmp_path / "pack", True).cases]
    assert skinseg.case_table(stale[2])["excluded"][0] == "withdrew"


def test_an_anonymous_export_of_predictions_holds_no_earlier_name_of_a_class(study, tmp_path):
    labels = labels_of(study, CASE).copy()
    labels[:8, :8] = study.add_class("secret ink")
    labels[-8:, -8:] = study.add_class("secret typo")
    save_annotation(study, CASE, "sample", drawn(labels))
    options = {"spectra": 100, "lesion_types": False}
    skinseg.train(study, skinseg.TrainingSpec(method="svm", steps=1, all=True, options=options))
    assert "secret ink" in (study.folder / "models" / "v1" / "model.json").read_text("utf-8")
    skinseg.rename_class(study, "secret ink", "marker")
    save_annotation(study, CASE, "sample", drawn(np.minimum(labels, 4)))
    skinseg.remove_class(study, "secret typo")
    assert skinseg.export(study, tmp_path / "out", model=1, anonymous=True) == []
    words = everything_in(tmp_path / "out")
    assert ("marker" in words, "secret" in words) == (True, False)


def test_an_anonymous_export_still_says_which_cases_show_one_lesion(study, tmp_path):
    for number, case in enumerate(study.cases):
        skinseg.edit_cases(study, [case.id], patient="", lesion=f"secret {number // 3}")
    skinseg.export(study, tmp_path / "out", anonymous=True)
    lesions = {row["case"]: row["lesion"] for row in rows(tmp_path / "out" / "cases.csv")}
    found = [lesions[f"case-{case.token[:10]}"] for case in study.cases]
    assert [found.index(each) for each in found] == [0, 0, 0, 3, 3, 3, 6, 6, 6, 9, 9, 9]
    assert "secret" not in everything_in(tmp_path / "out")

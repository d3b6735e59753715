"""The intake table as a CSV file that people correct."""

import csv
import datetime
import random
import shutil

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.cli import app
from napari_skinseg.formats.masks import files as mask_files
from napari_skinseg.intake.arrivals import find_arrivals
from napari_skinseg.study.annotations import load_annotation
from napari_skinseg.study.cubes import open_case
from tests.intake.laying_out import added, lay_out, lay_out_unrelated, spot
from tests.making import counts, envi, labels_of, picture


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows, separator=",", encoding="utf-8", titles=None):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(
            file, titles or list({name: None for row in rows for name in row}), delimiter=separator
        )
        writer.writeheader()
        writer.writerows(rows)


def test_masks_that_no_guess_pairs_are_paired_in_the_plan(tmp_path, monkeypatch, capsys):
    masks = lay_out_unrelated(tmp_path / "in")
    monkeypatch.chdir(tmp_path)
    app(["add", "study", "in", "--dry-run", "--plan", "plan.csv"], standalone_mode=False)
    assert "Found 3 new cases and 0 masks" in capsys.readouterr().out
    assert not (tmp_path / "study").exists()
    rows = rows_of(tmp_path / "plan.csv")
    for row in rows:
        row["mask"] = f"in/masks/{masks[row['case']]}"
    rows[1] |= {"case": "mole", "annotator": "Eva", "mask_as": "draft", "site": "back"}
    rows[2]["add"] = "No"
    save(tmp_path / "plan.csv", rows)
    app(["add", "study", "--plan", "plan.csv"], standalone_mode=False)
    study = skinseg.Study("study")
    assert [(case.id, case.columns) for case in study.cases] == [
        ("arm", {}),
        ("mole", {"site": "back"}),
    ]
    assert (study.status("arm"), study.statuses("mole")) == ("approved", {"Eva": "draft"})
    assert np.array_equal(labels_of(study, "arm") == 3, spot(1))
    assert np.array_equal(labels_of(study, "mole", "Eva") == 3, spot(2))


def test_a_plan_guesses_nothing(tmp_path):
    lay_out(tmp_path / "in", "a{}.png", "a{}_mask.png")
    (tmp_path / "plan.csv").write_text("image\nin/a2.png\n")
    assert (
        skinseg.add(tmp_path / "study", plan=tmp_path / "plan.csv").tally()
        == "1 new case and 0 masks."
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_plan_survives_a_spreadsheet_and_a_move(tmp_path, seed):
    rng = random.Random(seed)
    lay_out(tmp_path / "old" / "in", "é{}.png", "é{}_mask.png")
    (tmp_path / "old" / "cases.csv").write_text(
        "case,patient,dx,date,size,remarks\né1,007,=1+1,2024-02-13,05,-\né2,7,nævus,2024-02-01,,a;b\n"
        "é3,1-2,,,,@x\n",
        "utf-8",
    )
    options = {"table": tmp_path / "old" / "cases.csv", "plan": tmp_path / "old" / "plan.csv"}
    skinseg.add(tmp_path / "study", tmp_path / "old" / "in", dry_run=True, **options)
    path = (tmp_path / "old").rename(tmp_path / "new") / "plan.csv"
    rows = rows_of(path)
    assert [row["patient"] for row in rows] == ["'007", "7", "'1-2"]
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
    for row, date in zip(
        rows, ["13.02.2024", "01.02.2024" if seed % 2 else "45323", ""], strict=True
    ):
        row |= {
            "date": date,
            "add": "YES",
            "pixel_mm": "0,05",
            "mask": row["mask"].replace("/", "\\"),
        }
    rows = [
        {name if ":" in name else name.upper().replace("_", " "): row[name] for name in row}
        for row in rows
    ]
    titles = rng.sample(list(rows[0]), len(rows[0]))
    encoding = ["utf-8-sig", "utf-16", "cp1252"][seed % 3]
    save(path, [rows[0], {}, *rows[1:], {}], rng.choice(",;\t"), encoding, titles)
    assert skinseg.add(tmp_path / "study", plan=path).problems == []
    study = skinseg.Study(tmp_path / "study")
    assert [(c.id, c.patient, c.diagnosis, c.date, c.columns) for c in study.cases] == [
        ("é1", "007", "=1+1", datetime.date(2024, 2, 13), {"size": "05", "remarks": "-"}),
        ("é2", "7", "nævus", datetime.date(2024, 2, 1), {"remarks": "a;b"}),
        ("é3", "1-2", None, None, {"remarks": "@x"}),
    ]
    assert {(case.pixel_mm, study.status(case.id)) for case in study.cases} == {(0.05, "approved")}


def test_each_row_is_read_with_its_own_options(tmp_path):
    np.savez(tmp_path / "a.npz", left=counts(1), right=counts(2))
    envi(tmp_path / "b.hdr", counts(3))
    envi(tmp_path / "tiles" / "tile.hdr", counts(3) * 2)
    three = np.resize(np.uint8([0, 1, 2]), (12, 16))
    picture(tmp_path / "m.png", three)
    (tmp_path / "plan.csv").write_text(
        "image;variable;wavelengths;white;mask;mask_values\n"
        "a.npz;right;400:800:5;;m.png;0=background,1=skin,2=lesion\nb.hdr;;;tiles/tile.hdr\n"
    )
    assert skinseg.add(tmp_path / "study", plan=tmp_path / "plan.csv").problems == []
    study = skinseg.Study(tmp_path / "study")
    a, b = (open_case(study, case) for case in study.cases)
    assert np.array_equal(a.data, counts(2)) and a.wavelengths.tolist() == [400, 500, 600, 700, 800]
    assert np.allclose(b.data, 0.5) and np.array_equal(labels_of(study, "a"), three + 1)
    assert study.manifest.reading == skinseg.Reading()


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"image": "lost.png"}, "lost.png was not found"),
        ({"case": "A1"}, "another case has that name"),
        ({"case": "../b"}, "no file can have that name"),
        ({"image": "", "case": "ghost"}, "no such case"),
        ({"image": "a1.png", "case": "b"}, "is the case a1 already"),
        ({"image": "a1.png", "patient": "P2"}, "disagree about its patient"),
        ({"image": "a1.png", "mask": "a2_mask.png"}, "second mask"),
        ({"add": "perhaps"}, "Write yes or no"),
        ({"date": "spring"}, "2024-01-31"),
        ({"pixel_mm": "-1"}, "not a positive number"),
        ({"band_axis": "middle"}, "first or last"),
    ],
)
def test_a_wrong_cell_is_named_and_stops_no_other_row(tmp_path, monkeypatch, cells, words):
    lay_out(tmp_path, "a{}.png", "a{}_mask.png", count=2)
    monkeypatch.chdir(tmp_path)
    rows = [
        {"image": "a1.png", "mask": "a1_mask.png", "patient": "P1"},
        {"image": "a2.png"} | cells,
    ]
    plan = skinseg.add("study", rows=rows)
    assert [words in str(problem) for problem in plan.problems] == [True]
    study = skinseg.Study("study")
    assert [(case.id, case.patient) for case in study.cases] == [("a1", "P1")]
    assert np.array_equal(labels_of(study, "a1") == 3, spot(1))


def test_writing_a_plan_destroys_no_file(tmp_path):
    lay_out(tmp_path / "in", "a{}.png", count=1)
    (table := tmp_path / "cases.csv").write_text("image,patient\na1.png,P1\n")
    path = tmp_path / "plan.csv"
    with pytest.raises(skinseg.SkinsegError, match="is not a plan"):
        skinseg.add(tmp_path / "study", tmp_path / "in", dry_run=True, plan=table)
    skinseg.add(tmp_path / "study", tmp_path / "in", dry_run=True, plan=path)
    save(path, corrected := [rows_of(path)[0] | {"patient": "P9"}])
    with pytest.raises(skinseg.SkinsegError, match="name no images"):
        skinseg.add(tmp_path / "study", tmp_path / "in", plan=path)
    assert skinseg.add(tmp_path / "study", dry_run=True, plan=path).rows[0]["patient"] == "P9"
    skinseg.add(tmp_path / "study", tmp_path / "in", dry_run=True, plan=path)
    assert rows_of(tmp_path / "plan.csv.bak") == corrected


@pytest.mark.parametrize("cell", ["in/masks/{}.png", "{}.PNG", "{}", "C:\\old\\masks\\{}.png"])
def test_a_case_table_names_the_masks(tmp_path, cell):
    masks = lay_out_unrelated(tmp_path / "in")
    shutil.copy(tmp_path / "in" / "masks" / masks["leg"], tmp_path / "in" / "masks" / "arm.png")
    lines = [f"{case},{cell.format(name.removesuffix('.png'))}" for case, name in masks.items()]
    (tmp_path / "cases.csv").write_text("\n".join(["image,mask", *lines]))
    plan, study = added(tmp_path, table=tmp_path / "cases.csv")
    for number, case in enumerate(masks, 1):
        assert np.array_equal(labels_of(study, case) == 3, spot(number))
    assert plan.problems == [] and "arm.png" in " ".join(plan.notes)


def test_a_case_table_names_each_annotators_mask(tmp_path):
    masks = list(lay_out_unrelated(tmp_path / "in").items())
    case = masks[0][0]
    lines = [f"{case},{name},{masks[at][1]}" for at, name in enumerate(["Eva", "Bo"])]
    (tmp_path / "cases.csv").write_text("\n".join(["image,Reader,mask", *lines]))
    plan, study = added(tmp_path, table=tmp_path / "cases.csv")
    assert plan.problems == []
    for number, name in enumerate(["Eva", "Bo"], 1):
        drawn = load_annotation(study, case, study.annotator_named(name))
        assert np.array_equal(np.asarray(drawn.labels) == 3, spot(number))


def test_each_mask_is_decoded_once(tmp_path, monkeypatch):
    lay_out(tmp_path / "in", "a{}.jpg", "masks/a{}.png", "masks/a{}.bmp")
    decoded, read = [], mask_files.read_stored
    monkeypatch.setattr(
        mask_files, "read_stored", lambda *given: decoded.append(given[0].path) or read(*given)
    )
    assert added(tmp_path)[0].tally() == "3 new cases and 3 masks."
    assert sorted(decoded) == sorted((tmp_path / "in" / "masks").iterdir())


def test_only_images_that_came_later_have_arrived_and_no_pack_tells_the_folder(tmp_path):
    folder = tmp_path / "Smith"
    lay_out(folder, "a{}.png", "a{}_mask.png", count=2)
    (folder / "broken.png").write_bytes(b"")
    skinseg.add(tmp_path / "study", folder)
    skinseg.remove_cases(study := skinseg.Study(tmp_path / "study"), "a2")
    assert find_arrivals(study) is None
    picture(folder / "a1_gt.png", spot(1))
    later = envi(folder / "monday" / "b.hdr", counts())
    assert find_arrivals(study)[1] == [later]
    pack = skinseg.pack(study, tmp_path / "pack")
    assert not any(word in (pack.folder / "study.json").read_text() for word in ("Smith", "broken"))
    shutil.rmtree(folder)
    assert find_arrivals(study) is None

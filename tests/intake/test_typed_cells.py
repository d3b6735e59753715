"""Cells as people type them, in a plan, a DataFrame or a case table."""

import datetime
import unicodedata

import numpy as np
import pandas as pd
import pytest

import napari_skinseg as skinseg
from napari_skinseg.study.patients import roles_of
from tests.intake.laying_out import added, lay_out, spot
from tests.making import labels_of


def full_width(text):
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in text)
    assert unicodedata.normalize("NFKC", wide) == text
    return wide


def planned(tmp_path, text):
    lay_out(tmp_path / "in", "{}.png", "masks/{}.png")
    (tmp_path / "plan.csv").write_text(text, "utf-8")
    assert skinseg.add(tmp_path / "study", plan=tmp_path / "plan.csv").problems == []
    return skinseg.Study(tmp_path / "study")


def test_saying_no_does_not_exclude_a_case(tmp_path):
    study = planned(tmp_path, "image,excluded\nin/1.png,No\nin/2.png,FALSE\nin/3.png,blurred\n")
    assert [case.excluded for case in study.cases] == [None, None, "blurred"]


def test_unknown_is_no_patient_lesion_or_diagnosis(tmp_path):
    rows = "".join(f"in/{number}.png,n/a,-,#N/A\n" for number in (1, 2))
    study = planned(tmp_path, f"image,patient,lesion,diagnosis\n{rows}")
    said = [(case.patient, case.lesions[0].name, case.diagnosis) for case in study.cases]
    assert said == [(None, None, None)] * 2


def test_full_width_cells_mean_what_plain_ones_do(tmp_path):
    wide = f"{full_width('P1')},{full_width('45322')}"
    study = planned(tmp_path, f"image,patient,date\nin/1.png,P1,\nin/2.png,{wide}\nin/3.png,P2,\n")
    assert roles_of(study.manifest).patient == {"1": "1", "2": "1", "3": "3"}
    assert study.case("2").date == datetime.date(2024, 1, 31)


def test_a_row_may_come_before_the_one_that_adds_its_case(tmp_path):
    study = planned(tmp_path, "case,image,mask\narm,,in/masks/1.png\narm,in/1.png,\n")
    assert np.array_equal(labels_of(study, "arm") == 3, spot(1))


def test_a_list_of_wavelengths_is_found_from_the_plan(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random((20, 30, 4)))
    (tmp_path / "nm.txt").write_text("500\n510\n520\n530\n")
    study = planned(tmp_path, "image,wavelengths\na.npy,nm.txt\n")
    assert study.cases[0].recording.options.wavelengths == (500, 510, 520, 530)


def test_rows_may_come_from_a_data_frame(tmp_path):
    lay_out(tmp_path, "{}.png")
    images = [tmp_path / "1.png", tmp_path / "2.png"]
    frame = pd.DataFrame({"Image": images, "Patient": ["P1", np.nan], "mask": np.nan})
    assert skinseg.add(tmp_path / "study", rows=frame.to_dict("records")).problems == []
    assert [case.patient for case in skinseg.Study(tmp_path / "study").cases] == ["P1", None]


def test_corrections_outlast_any_number_of_dry_runs(tmp_path):
    lay_out(tmp_path / "in", "{}.png")
    plan = tmp_path / "plan.csv"
    for run in range(3):
        skinseg.add(tmp_path / "study", [tmp_path / "in"], dry_run=True, plan=plan)
        plan.write_text(plan.read_text("utf-8").replace("yes,1,", f"yes,name{run},"), "utf-8")
    kept = "".join(path.read_text("utf-8") for path in tmp_path.glob("plan.csv*"))
    assert all(f"name{run}" in kept for run in range(3))


def test_a_table_among_the_images_names_masks_of_the_same_names(tmp_path):
    lay_out(tmp_path, "in/{}.png", "masks/{}.png", count=2)
    (table := tmp_path / "in" / "t.csv").write_text("image,mask\n1.png,2.png\n2.png,1.png\n")
    plan, study = added(tmp_path, masks=tmp_path / "masks", table=table)
    assert plan.problems == []
    assert np.array_equal(labels_of(study, "1") == 3, spot(2))


@pytest.mark.parametrize(("other", "problems"), [("P12", 1), ("p1-2", 0)])
def test_punctuation_tells_patients_apart_in_repeated_rows(tmp_path, other, problems):
    lay_out(tmp_path / "in", "{}.png", count=1)
    (table := tmp_path / "t.csv").write_text(f"image,patient\n1.png,P1-2\n1.png,{other}\n")
    assert len(added(tmp_path, table=table)[0].problems) == problems


@pytest.mark.parametrize("rounded", ["1.23457E+11", "1,23457E+11", "1E+12"])
def test_an_id_that_a_spreadsheet_rounded_is_refused(tmp_path, rounded):
    lay_out(tmp_path / "in", "{}.png", count=2)
    (tmp_path / "cases.csv").write_text(f"case;patient\n1;{rounded}\n2;12E4\n")
    plan = skinseg.add(tmp_path / "study", [tmp_path / "in"], table=tmp_path / "cases.csv")
    assert f"'{rounded}', is a long number that a spreadsheet has" in str(plan.problems[0])
    assert [case.patient for case in skinseg.Study(tmp_path / "study").cases] == ["12E4"]

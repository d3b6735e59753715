"""Case tables as data sets and clinics write them."""

import datetime

import openpyxl
import pytest

import napari_skinseg as skinseg
from napari_skinseg.scoring.risk import is_melanoma, usual_spellings
from napari_skinseg.study.patients import roles_of
from napari_skinseg.study.records import Manifest
from tests.intake.laying_out import FOLDERS, added, lay_out
from tests.making import needs_shared


def described(tmp_path, table, **options):
    lay_out(tmp_path / "in", "a{}.png")
    (tmp_path / "cases.csv").write_text(table, "utf-8")
    plan, study = added(tmp_path, table=tmp_path / "cases.csv", **options)
    return " ".join(plan.notes), study.cases


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("image,female,NV,MEL,BCC\na1,1,0.0,1.0,0.0\na2,1,1.0,0.0,0.0\na3,0,0.0,0.0,1.0", {}),
        ("Image Name;Histological Diagnosis;NV;MEL;Red\na1;;;X;X\na2;;X;;X\na3;BCC;X;;", {}),
        ("id,clinical diagnosis,histology\na1,NV,MEL\na2,NV,\na3,BCC,n/a", {}),
        (
            "isic_id,diagnosis_1,diagnosis_2,diagnosis_3,diagnosis_4\n"
            "a1,Malignant,x,MEL,y\na2,Benign,x,NV,\na3,Malignant,BCC,,",
            {},
        ),
        ("diagnostic,clinic,derm\nMEL,c/b1.png,in/a1.png\nNV,,in/a2.png\nBCC,,in/a3.png", {}),
        ("image,MEL,NV,BCC\na1,1e0,0,n/a\na2,0,1,0\na3,0,0,1\nTotal,1,1,1", {}),
        ("file,label\na1.png,MEL\na2.png,NV\na3.png,BCC", {}),
        ("case,dx\na1,2.0\na2,0\na3,1", {"diagnosis_values": "0=NV, 1=BCC, 2=MEL"}),
        (
            "x,dx,verdict\na1,?,MEL\na2,?,NV\na3,?,BCC",
            {"columns": {"case": "X", "diagnosis": "verdict"}},
        ),
    ],
)
def test_diagnoses_however_a_table_gives_them(tmp_path, table, options):
    _, cases = described(tmp_path, table, **options)
    assert [case.diagnosis for case in cases] == ["MEL", "NV", "BCC"]


@pytest.mark.parametrize(
    ("dates", "options"),
    [
        ("2024-02-01,2024/02/13 10:30,20240303", {}),
        ("01.02.2024,13.02.2024,3.3.24", {}),
        ("2/1/2024,2/13/2024,3 March 2024", {}),
        ("01/02/2024,13 Feb 2024,03/03/2024", {"date_order": "day-first"}),
    ],
)
def test_lesions_dates_and_the_test_set(tmp_path, dates, options):
    rows = "a1,L1,{},train\na2,L1,{},Hold-out\na3,,{},TEST".format(*dates.split(","))
    _, cases = described(tmp_path, f"case,Lesion ID,visit date,split\n{rows}", **options)
    assert [(case.lesions[0].name, case.date, case.test, case.columns) for case in cases] == [
        ("L1", datetime.date(2024, 2, 1), False, {}),
        ("L1", datetime.date(2024, 2, 13), True, {}),
        (None, datetime.date(2024, 3, 3), True, {}),
    ]


def test_a_lesions_pictures_stay_together_but_not_across_patients(tmp_path):
    _, cases = described(tmp_path, "img_id,lesion_id,patient_id\na1,10,P1\na2,10,P2\na3,10,P2")
    manifest = Manifest(format=2, lead_annotator="lead", cases=cases)
    assert list(roles_of(manifest).patient.values()) == ["a1", "a2", "a2"]


def test_what_a_table_leaves_unclear_is_said_and_kept(tmp_path):
    notes, cases = described(tmp_path, "case,date,site\na1,01/02/2024,arm\na2,spring,leg")
    assert (cases[0].date, cases[0].columns) == (None, {"date": "01/02/2024", "site": "arm"})
    for words in ("date_order=", "spring", "diagnosis column with", "Kept as they are: date, site"):
        assert words in notes
    with pytest.raises(skinseg.SkinsegError, match="no column 'dx'"):
        added(tmp_path, table=tmp_path / "cases.csv", columns={"diagnosis": "dx"})


def test_spellings_of_one_diagnosis():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "Nevus")
    same = ["nevus.", "Nevus ;", wide, "nevus。", "'nevus'"]
    assert set(usual_spellings(same).values()) == {"nevus"}
    assert len(set(usual_spellings(["BCC", "B.C.C.", "bcc"]).values())) == 1
    different = ["nevus", "nevus?", "type 1.2", "type 12", "her2+", "her2", "."]
    assert list(usual_spellings(different).values()) == different


def test_a_repeated_row_keeps_all_its_other_columns(tmp_path):
    table = "case,dx,site,age\na1,nevus,arm,\na2,nevus,leg,9\na1.png,Nevus.,back,40\na2,nevus,leg,9"
    notes, cases = described(tmp_path, table)
    assert cases[0].columns == {"site": "arm; back", "age": "40"}
    assert cases[1].columns == {"site": "leg", "age": "9"}
    assert notes.count("are about one case") == 1
    assert "Lines 2, 4 of cases.csv are about one case, and differ in site." in notes


def test_a_formatted_cell_at_the_end_of_a_sheet(tmp_path):
    lay_out(tmp_path / "in", "a{}.png", count=1)
    book = openpyxl.Workbook()
    book.active.append(["case", "patient"])
    book.active.append(["a1", "P1"])
    book.active["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    assert added(tmp_path, table=tmp_path / "a.xlsx")[1].cases[0].patient == "P1"


@needs_shared
@pytest.mark.parametrize(
    ("name", "table", "melanomas"),
    [
        ("diagnosis-levels", "metadata.csv", [True, False, False, False]),
        ("diagnostic-column", "metadata.csv", [True, True, False, False]),
        ("one-hot-diagnosis", "truth.csv", [True, False, False, False]),
        ("path-in-derm-column", "meta.csv", [True, False, False]),
    ],
)
def test_shared_tables(tmp_path, name, table, melanomas):
    skinseg.add(tmp_path, [FOLDERS / name / "images"], table=FOLDERS / name / table)
    assert [is_melanoma(case.diagnosis) for case in skinseg.Study(tmp_path).cases] == melanomas

import csv
import io

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_skinseg import SkinsegError
from napari_skinseg.formats.tables.case_tables import TableOptions, read_case_table
from napari_skinseg.formats.tables.files import write_table
from napari_skinseg.formats.tables.spectra_tables import read_spectra
from napari_skinseg.formats.wavelengths import parse_wavelengths

ROWS = [["arm 1", "007", "Nävus, atypical", "back"], ["leg", "NA", "", "thigh; left"]]
EXPECTED = [
    ("arm 1", "007", "Nävus, atypical", {"site": "back"}),
    ("leg", "NA", None, {"site": "thigh; left"}),
]


def read(path):
    return [
        (row.names[0], row.fields.get("patient"), row.fields.get("diagnosis"), row.columns)
        for row in read_case_table(path).rows
    ]


@given(
    header=st.tuples(
        st.sampled_from(["case", "Image_ID", "File name"]),
        st.sampled_from(["PATIENT", "subject", "Patient ID"]),
        st.sampled_from(["Diagnosis", " dx"]),
    ),
    separator=st.sampled_from(",;\t|"),
    above=st.sampled_from([[], [["Cases, by patient"], []], [["", "", "", ""]]]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_case_table_as_people_save_it(tmp_path, header, separator, above, encoding, line_end):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(
        [*above, [*header, "site"], ROWS[0], [], ROWS[1], [""] * 4]
    )
    (tmp_path / "a.csv").write_bytes(text.getvalue().encode(encoding))
    assert read(tmp_path / "a.csv") == EXPECTED


def test_excel_with_a_cover_sheet_padded_numbers_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["The study"], [], ["case", "patient"], ["a", 7], ["b", None], [12.0, 8.0]):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    sheet.merge_cells("B4:B5")
    book.save(tmp_path / "a.xlsx")
    assert [row[:2] for row in read(tmp_path / "a.xlsx")] == [
        ("a", "007"),
        ("b", "007"),
        ("12", "8"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,p1\nb,p2", "no header"),
        ("case,patient\na,Doe, J", "line 2"),
        ("case,patient,Patient\na,1,2", "two columns"),
        ('case,patient\na,"p1\nb,p2\n', "quot"),
    ],
)
def test_an_unclear_case_table_is_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(SkinsegError, match=cause):
        read_case_table(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("title", "cell", "columns", "mask"),
    [
        ("Mask", "a  1_outline", {}, "a  1_outline"),
        ("mask_path", "masks\\a.png", {}, "masks\\a.png"),
        ("Ground truth", "a.nii.gz", {}, "a.nii.gz"),
        ("Ground truth", "melanoma", {}, ""),
        ("label", "3", {}, ""),
        ("mask", "yes", {}, ""),
        ("drawn", "a.png", {"mask": "drawn"}, "a.png"),
        ("mask", "a.png", {"mask": ""}, ""),
    ],
)
def test_a_table_names_masks(tmp_path, title, cell, columns, mask):
    (tmp_path / "a.csv").write_text(f"image,{title}\na,{cell}\nb,-")
    rows = read_case_table(tmp_path / "a.csv", TableOptions(columns)).rows
    assert [row.masks.get(None, "") for row in rows] == [mask, ""]
    assert rows[0].columns == ({} if mask else {title: cell})


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["45322", "45322.75", "2024-02-01"], ["2024-01-31", "2024-01-31", "2024-02-01"]),
        (["36526,5", "2024", "7"], ["2000-01-01", "None", "None"]),
        (["30124", "150124"], ["None", "None"]),
    ],
)
def test_excels_serial_dates(tmp_path, cells, dates):
    (tmp_path / "a.csv").write_text("case;date\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert [
        str(row.fields.get("date")) for row in read_case_table(tmp_path / "a.csv").rows
    ] == dates


@pytest.mark.parametrize("words", ["=1+1", "+SUM(A1)", "-2+3", "@cmd"])
def test_text_is_never_written_as_a_formula_and_reads_back(tmp_path, words):
    write_table(
        tmp_path / "a.csv",
        ["case", "patient", "number"],
        [{"case": "a", "patient": words, "number": -2.5}],
    )
    assert (tmp_path / "a.csv").read_text("utf-8").splitlines()[1] == f"a,'{words},-2.5"
    assert read_case_table(tmp_path / "a.csv").rows[0].fields["patient"] == words


@pytest.mark.parametrize(
    "text",
    [
        "label,500,600.5\nA,0.5,0.25\nb,1,-2\n",
        "Spectra\n\n500 nm;600,5 nm;Class\n0,5;0,25;a\n\n1;-2;B\n",
        "0.5,0.25,a\n1,-2,b\n",
        "label,5.0E+02,600\na,0.5,0.25\nb,1,-2\nTotal,1.5,-1.75\n",
    ],
)
def test_tables_of_spectra(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    spectra = read_spectra(tmp_path / "a.csv")
    assert (spectra.values.tolist(), spectra.labels) == ([[0.5, 0.25], [1, -2]], ["a", "b"])


@pytest.mark.parametrize(
    "text",
    [
        "450.5\n500\n",
        "nm\n450,5\n500,0\n",
        ",wavelengths (nm)\n0,450.5\n1,500.0\n",
        "450.5, 500",
        "450,5;500",
        ",band,wavelength,fwhm\n0,5,450.5,10\n1,6,500,10\n",
        "450.5,blue\n500,green\n",
        "1;450,5\n2;500\n",
    ],
)
def test_lists_of_wavelengths(tmp_path, text):
    (tmp_path / "w.csv").write_text(text)
    assert parse_wavelengths(str(tmp_path / "w.csv")) == (450.5, 500)


def test_typed_wavelengths():
    assert np.array_equal(parse_wavelengths("400:800:5"), parse_wavelengths("400, 500 600;700,800"))
    with pytest.raises(SkinsegError, match="FIRST:LAST:BANDS"):
        parse_wavelengths("400-800")


HUNDREDTHS = st.lists(st.integers(38_000, 250_000), min_size=3, max_size=12, unique=True)
DIALECTS = st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", ".")])


@given(HUNDREDTHS, DIALECTS, st.booleans(), st.booleans(), st.sampled_from(["\n", "\r\n", "\n\n"]))
def test_any_wavelength_list_reads_back(tmp_path, hundredths, dialect, numbered, titled, end):
    separator, point = dialect
    rows = [["band", "Wavelength (nm)"]] * titled
    rows += [
        [str(at), f"{each / 100:.2f}".replace(".", point)] for at, each in enumerate(hundredths, 1)
    ]
    path = tmp_path / "wavelengths.csv"
    path.write_text(end.join(separator.join(row[not numbered :]) for row in rows), newline="")
    assert parse_wavelengths(str(path)) == pytest.approx(np.divide(hundredths, 100))


@given(HUNDREDTHS, DIALECTS, st.integers(0, 3), st.integers(0, 99))
def test_any_table_of_spectra_reads_back(tmp_path, hundredths, dialect, label_at, seed):
    separator, point = dialect
    values = np.random.default_rng(seed).normal(0.4, 0.3, (4, len(hundredths))).round(4)
    rows = [
        [f"{each:g}".replace(".", point) for each in row]
        for row in [np.divide(hundredths, 100), *values]
    ]
    for row, label in zip(rows, ["Label", "BCC", "skin", "bcc", "Skin"], strict=True):
        row.insert(label_at, label)
    path = tmp_path / "spectra.csv"
    path.write_text("\n".join(map(separator.join, rows)))
    spectra = read_spectra(path)
    assert spectra.labels == ["bcc", "skin"] * 2
    assert np.allclose(spectra.values, values)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_diagnoses_that_are_marked_with_ticks(tmp_path, encoding):
    rows = "".join(f"{2 * at},✓,\n{2 * at + 1},,✓\n" for at in range(15))
    (tmp_path / "a.csv").write_text(f"case,melanoma,nevus\n{rows}", encoding)
    assert [row[2] for row in read(tmp_path / "a.csv")] == ["melanoma", "nevus"] * 15


@pytest.mark.parametrize("titles", ["500,600", "0,1", "band1,band2"])
def test_titles_are_never_read_as_a_spectrum(tmp_path, titles):
    (tmp_path / "a.csv").write_text(f"{titles},tissue\n" + "0.5,0.25,a\n0.1,0.2,b\n" * 4)
    with pytest.raises(SkinsegError, match="no 'label' column"):
        read_spectra(tmp_path / "a.csv")


@pytest.mark.parametrize("title", ["Patient ID", "pat_id", "Subject initials"])
def test_spectra_take_the_patient_and_label_and_not_facts_about_them(tmp_path, title):
    header = f"Patient age,Diagnosis date,{title},Diagnosis,500,600"
    (tmp_path / "a.csv").write_text(f"{header}\n40,May,p1,a,1,2\n41,June,p1,b,3,4\n")
    spectra = read_spectra(tmp_path / "a.csv")
    assert (spectra.patients, spectra.labels) == (["p1", "p1"], ["a", "b"])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Иванов", "cp1251"),
        ("Παπαδόπουλος", "cp1253"),
        ("田中さくら", "cp932"),
        *((name, "cp1252") for name in ("Müller", "Muñoz", "José", "Søren", "O’Neil", "5 €")),
        *((name, encoding) for name in ("é", "Иванов", "✓") for encoding in ("utf-8", "utf-16")),
    ],
)
def test_a_short_table_in_any_usual_encoding(tmp_path, name, encoding):
    (tmp_path / "a.csv").write_text(f"case,patient\na1,{name}\n", encoding)
    assert read(tmp_path / "a.csv") == [("a1", name, None, {})]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1251") for name in ("Иванов", "невус")),
        ("Παπαδόπουλος", "cp1253"),
        *((name, "cp1252") for name in ("Ibáñez", "François", "Åsa", "Þór")),
        *((name, "utf-8") for name in ("Åsa", "Иванов")),
    ],
)
def test_one_name_in_a_long_table_shows_its_encoding(tmp_path, name, encoding):
    others = "".join(f"scan_{number},P{number},nevus\n" for number in range(300))
    (tmp_path / "a.csv").write_text(f"case,patient,diagnosis\n{others}a,{name},nevus\n", encoding)
    assert read(tmp_path / "a.csv")[-1] == ("a", name, "nevus", {})


def test_a_table_that_is_padded_with_zeros(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"case,patient\na1,p1\n" + bytes(99))
    assert read(tmp_path / "a.csv") == [("a1", "p1", None, {})]

import numpy as np
import openpyxl
import pytest
from spectral.io.envi import SpectralLibrary

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.spectral_libraries import read_library

EXPECTED = [("tile", (500, 600, 700), (0.1, 0.2, 0.3)), ("ink", (500, 600, 700), (0.5, 0.25, 0.75))]


def read(path):
    return [(each.name, each.wavelengths, each.values) for each in read_library(path)]


@pytest.mark.parametrize(
    "text",
    [
        "nm,tile,ink\n[nm],[1],[1]\n500,0.1,0.5\n600,0.2,0.25\n700,0.3,0.75\n",
        "Bench 2;;\n\nWavelength (µm);tile;ink\n0,7;0,3;0,75\n0,6;0,2;0,25\n;;\n0,5;0,1;0,5\n",
        "x tile ink\n500  0.1 0.5\n600  0.2 0.25\n700  0.3 0.75\n",
        "tile\tlambda\tink\n0.1\t500\t0.5\n0.2\t600\t0.25\n0.3\t700\t0.75\n",
        "name,500 nm,600 nm,700 nm\ntile,0.1,0.2,0.3\nink,0.5,0.25,0.75\n",
        ",500,600,700\ntile,0.1,0.2,0.3\nink,0.5,0.25,0.75\n",
    ],
)
def test_a_table_reads_the_same_however_it_is_laid_out(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    assert read(tmp_path / "a.csv") == EXPECTED


def test_a_table_without_titles_is_named_after_its_file(tmp_path):
    (tmp_path / "tile.csv").write_text("500,0.1\n550,\n600,0.2\n700,0.3\n")
    assert read(tmp_path / "tile.csv") == EXPECTED[:1]


@pytest.mark.parametrize("name", ["library.hdr", "library.sli"])
def test_an_envi_library_that_spectral_python_wrote(tmp_path, name):
    header = {"wavelength": [0.5, 0.6, 0.7], "spectra names": ["tile", "ink"]}
    values = np.array([each[2] for each in EXPECTED])
    SpectralLibrary(values, header).save(str(tmp_path / "library"))
    names, wavelengths, found = zip(*read(tmp_path / name), strict=True)
    assert (names, wavelengths[0]) == (("tile", "ink"), (500, 600, 700))
    assert np.allclose(found, values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no spectra"),
        ("nm,tile\n", "needs a column"),
        ("nm,tile\n500,0.1\n600,high\n", "'high' is not a number"),
        ("band,tile\n1,0.1\n2,0.2\n", "lists no wavelengths"),
    ],
)
def test_a_table_that_is_no_library_is_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(SkinsegError, match=cause):
        read_library(tmp_path / "a.csv")


def test_each_spectrum_takes_the_wavelengths_before_it(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text(",nm,a,nm,b\n0,500,0.1,600,0.3\n1,510,0.2,620,0.4\n2,520,-1.23e34,,\n")
    found = [(each.name, each.wavelengths, each.values) for each in read_library(path)]
    assert found == [("a", (500, 510), (0.1, 0.2)), ("b", (600, 620), (0.3, 0.4))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nm,value\n500,1\n510,2\n500,3\n510,4\n", "repeats wavelengths"),
        ("Wavenumber (cm-1),a\n4000,1\n5000,2\n", "not in nm"),
        ("band,a\n1,0.1\n2,0.2\n3,0.3\n", "band numbers"),
        ('nm,a\n500,"266,232"\n510,0.5\n', "thousands"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(tmp_path, text, cause):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(SkinsegError, match=cause):
        read_library(tmp_path / "table.csv")


BODY = "500,0.1,0.5\n600,0.2,0.25\n700,0.3,0.75\n"
BY_ROW = "tile,0.1,0.2,0.3\nink,0.5,0.25,0.75\n"


@pytest.mark.parametrize(
    ("text", "unread"),
    [
        (f"nm,tile,ink\n{BODY}Total,0.6,1.5\n", ["5"]),
        (f"nm,tile,ink\n{BODY}\nMean,0.2,0.5\nExported on 3 May 2024\n", ["6, 7"]),
        (f"nm,tile,ink\n{BODY}Wavelengths in nm, by Eva, bench 2, room 5\n", ["5"]),
        (f"nm,tile,ink\n{BODY},0.6,1.5\n", ["5"]),
        (f"Wavelength range,500-700,\nExposure,10,20\nnm,tile,ink\n{BODY}", []),
        (f"nm,tile,ink\nExposure,10,20\n{BODY}", ["2"]),
        (
            "nm,tile,ink\n500,0.1,0.5\nnm,tile,ink\n# new lamp\n600,0.2,0.25\n700,0.3,0.75\n",
            ["3, 4"],
        ),
        ("nm,tile,ink,note\n500,0.1,0.5,ok\n600,0.2,0.25,\n700,0.3,0.75,lamp 2\n", ["note"]),
        ("nm,tile,note,ink\n500,0.1,,0.5\n600,0.2,,0.25\n700,0.3,,0.75\n", ["note"]),
        ("hue,x,tile,ink\nblue,500,0.1,0.5\nred,600,0.2,0.25\nred,700,0.3,0.75\n", ["hue"]),
        ("band,nm,tile,ink\n1,500,0.1,0.5\n2,600,0.2,0.25\n3,700,0.3,0.75\n", ["band"]),
        (
            "by,nm,tile,ink\nA,500,.1,.5\nA,600,.2,.25\nA,700,.3,.75\nTotal,1800,.6,1.5\n",
            ["by", "5"],
        ),
        ("nm,tile,ink\n500 nm,10%,50%\n600 nm,20%,25%\n700 nm,30%,75%\n", []),
        ("nm;tile;ink\n500,000;0,100;0,500\n600,000;0,200;0,250\n700,000;0,300;0,750\n", []),
        ("From bench two, 3 May\n# Wavelength (nm) tile ink\n" + BODY.replace(",", " "), []),
        (f"name,500,600,700\n{BY_ROW}Total,0.6,0.45,1.05\nEnd of data\n", ["4, 5"]),
        ("name,site,500,600,700,note\ntile,a,.1,.2,.3,\nink,b,.5,.25,.75,wet\n", ["site, note"]),
        (",name,700,600,500\n0,tile,.3,.2,.1\n1,ink,.75,.25,.5\n", ["column 1"]),
    ],
)
def test_footers_and_columns_of_text_are_left_out_and_named(tmp_path, text, unread):
    (tmp_path / "a.csv").write_text(text)
    notes = []
    spectra = read_library(tmp_path / "a.csv", notes.append)
    assert [(each.name, each.wavelengths, each.values) for each in spectra] == EXPECTED
    assert [note.partition(": ")[2] for note in notes] == [f"{each}." for each in unread]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("nm,P201,P202,P203\nunit,1,1,1\n500,1,2,3\n600,4,5,6\n", ["P201", "P202", "P203"]),
        ("x,s1,s2,s3\n500,1,2,3\n600,4,5,6\nTotal,5,7,9\n", ["s1", "s2", "s3"]),
        ("500,1,2,3,ok\n600,4,5,6,ok\n", ["a 1", "a 2", "a 3"]),
        (",x,a,b\nok,500,1000,2000\nok,600,1100,2100\n", ["a", "b"]),
        ("Units,nm\nWavelength,a\n500,7\n600,8\n", ["a"]),
        ("ok,500,3,2,1\nok,600,6,5,4\n", ["a 1", "a 2", "a 3"]),
    ],
)
def test_numbered_spectra_are_not_taken_for_wavelengths(tmp_path, text, names):
    (tmp_path / "a.csv").write_text(text)
    assert [each[:2] for each in read(tmp_path / "a.csv")] == [(name, (500, 600)) for name in names]


def test_numbered_samples_in_rows_are_not_taken_for_wavelengths(tmp_path):
    (tmp_path / "a.csv").write_text("Sample ID,500,600,700\n401,.1,.2,.3\n402,.5,.25,.75\n")
    assert read(tmp_path / "a.csv") == [("401", *EXPECTED[0][1:]), ("402", *EXPECTED[1][1:])]


def test_a_workbook_with_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    for row in range(9):
        book.active.append([row, 2 * row, 3 * row])
    sheet = book.create_sheet()
    for row in (
        ["nm", "tile", "ink"],
        [500, 0.1, 0.5],
        [600, 0.2, 0.25],
        [700, 0.3, 0.75],
        ["End"],
    ):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nm,a\n500,0.1\n600,0.2\n7OO,0.3\n", "line 4: '7OO'"),
        ("nm,a\n500,0.1\nsix hundred,0.2\n700,0.3\n", "line 3: 'six hundred'"),
        ('nm,a\n990,5\n"1,000",6\n"1,010",7\n', "line 3: '1,000' may hold decimals or thousands"),
        ("nm;a\n990,5;0,5\n1.000;0,6\n", "line 3: '1.000' may hold decimals or thousands"),
    ],
)
def test_an_unclear_wavelength_is_refused_by_its_line(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(SkinsegError, match=cause):
        read_library(tmp_path / "a.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_envi_plot_file(tmp_path, encoding):
    path = tmp_path / "plot.txt"
    text = (
        "ENVI ASCII Plot File [Tue Mar 05 10:00:00 2024]\nColumn 1: X Axis\n"
        "Column 2: arm.txt:C2~~2##255,0,0\nColumn 3: Mean: mole 2\n"
        "  0.45  0.1  0.4\n  0.50  NaN  0.5\n  0.55  0.3  0.6\n"
    )
    path.write_text(text.replace(" ", "\xa0"), encoding)
    assert [(each.name, each.wavelengths, each.values) for each in read_library(path)] == [
        ("arm.txt:C2", (450, 550), (0.1, 0.3)),
        ("Mean: mole 2", (450, 500, 550), (0.4, 0.5, 0.6)),
    ]
    path.write_text(text.removesuffix("0.6\n"), encoding)
    with pytest.raises(SkinsegError, match="every row"):
        read_library(path)

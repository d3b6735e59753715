import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import napari_skinseg as skinseg
from napari_skinseg.cli import app
from napari_skinseg.imaging.preparation import Preparation
from napari_skinseg.spectra.comparison import compare_bands
from napari_skinseg.spectra.groups import study_spectra
from napari_skinseg.study.maps import add_map
from napari_skinseg.study.preparing import set_preparation
from napari_skinseg.study.regions import add_region, remove_region
from tests.making import envi, picture

NM = list(range(500, 900, 20))
LESION = np.zeros((12, 16), bool)
LESION[3:9, 4:10] = True
# Patient 0 has three cases, and each of the others one.
PATIENTS = [0, 0, 0, *range(1, 12)]
SKINS = 0.3 + 0.02 * np.array(PATIENTS)
DIP = 0.1 * (np.array(NM) == 700)


@pytest.fixture
def planted(tmp_path):
    """Flat spectra. Every lesion is 0.1 darker than its skin at 700 nm alone."""
    chance, rows = np.random.default_rng(0), ["id,patient,diagnosis,site"]
    for at, (patient, skin) in enumerate(zip(PATIENTS, SKINS, strict=True)):
        cube = skin - DIP[:, None, None] * LESION + chance.normal(0, 1e-3, (20, 12, 16))
        envi(tmp_path / "cubes" / f"c{at}.hdr", cube.astype("f4"), "bip", NM)
        picture(tmp_path / "masks" / f"c{at}.png", LESION * np.uint8(255))
        diagnosis = ["Nevus", "nevus", "$melanoma$"][at % 2 if patient < 6 else 2]
        rows.append(f"c{at},p{patient},{diagnosis},{'arm' if at else ''}")
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    folder = tmp_path / "planted"
    skinseg.add(folder, [tmp_path / "cubes"], tmp_path / "masks", table=tmp_path / "cases.csv")
    return skinseg.Study(folder)


def rows_of(path):
    with path.open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_each_patient_weighs_the_same_and_spellings_are_one_group(planted):
    table = study_spectra(planted, by="diagnosis").table()
    nevi = table[table.group.str.lower() == "nevus"]
    assert set(nevi.patients) == {6}
    assert np.allclose(nevi["mean"], 0.35 - DIP, atol=1e-3)
    by_site = study_spectra(planted, by="Site", minus_skin=True, statistic="median")
    assert np.allclose(by_site.table()["median"], -DIP, atol=1e-3)
    assert by_site.left_out == ["Left out, with no site: c0."]


def test_the_planted_band_differs_and_too_few_patients_are_refused(planted):
    found = compare_bands(study_spectra(planted), "Lesion", "skin")
    assert found.differing == [(700, 700)]
    assert "12 are in both" in found.message
    with pytest.raises(skinseg.SkinsegError, match="Pixels cannot stand in"):
        compare_bands(study_spectra(planted, by="patient"), "p0", "p1")


def test_a_caption_explains_only_the_shading_that_is_there(planted):
    spectra = study_spectra(planted)
    assert "Yellow" in compare_bands(spectra, "lesion", "skin").chart.caption
    strict = compare_bands(spectra, "lesion", "skin", alpha=0.0001)
    assert ("Yellow" in strict.chart.caption, strict.differing) == (False, [])


def test_skin_that_may_be_background_is_named_where_it_counts(planted, study):
    words = "In 14 cases the mask gives only the lesion, so the skin is the valid skin near"
    assert words in study_spectra(planted).chart.caption
    assert words in study_spectra(planted, "diagnosis", minus_skin=True).chart.caption
    assert words in compare_bands(study_spectra(planted), "lesion", "skin").chart.caption
    assert "only the lesion" not in study_spectra(planted, "diagnosis").chart.caption
    assert "only the lesion" not in study_spectra(study).chart.caption


def test_a_small_lesions_noise_is_not_variety_and_a_blank_one_is_named(tmp_path):
    small = np.pad(np.ones((4, 4), np.uint8), 12)
    for at, cube in enumerate(np.random.default_rng(1).normal(0.4, 0.02, (17, 20, 28, 28))):
        cube[:, small > 0] *= np.nan if at == 16 else 1
        envi(tmp_path / "cubes" / f"c{at}.hdr", cube.astype("f4"), "bsq", NM)
        picture(tmp_path / "masks" / f"c{at}.png", small * 255)
    skinseg.add(tmp_path / "study", [tmp_path / "cubes"], tmp_path / "masks")
    spectra = study_spectra(skinseg.Study(tmp_path / "study"))
    assert spectra.left_out == ["Left out, with a class or a region that has no data: c16."]
    table = compare_bands(spectra, "lesion", "skin").table()
    assert (table[["p", "p_spread"]] > 0.01).all(axis=None)


def test_a_narrow_cube_is_named_when_it_limits_a_comparison_or_a_choice(planted, tmp_path):
    cube = (0.5 - DIP[:, None, None] * LESION)[:12].astype("f4")
    files = [tmp_path / "short.hdr", tmp_path / "short_mask.png"]
    envi(files[0], cube, "bip", NM[:12])
    picture(files[1], LESION * np.uint8(255))
    skinseg.add(planted.folder, files)
    study = skinseg.Study(planted.folder)
    found = compare_bands(study_spectra(study), "lesion", "skin")
    assert "no data in 8 bands" in found.message
    assert "short covers only 500 to 720 nm" in found.message
    assert (
        "short"
        not in compare_bands(study_spectra(study, "diagnosis"), "nevus", "$melanoma$").message
    )
    with study.editing() as manifest:
        manifest.held_out = [study.find_case(name).id for name in ("c3", "c4", "c12")]
    with pytest.raises(skinseg.SkinsegError, match=r"short covers only 500 to 720 nm.*12 of 20"):
        skinseg.choose_bands(study, 2)


def test_plots_follow_the_stored_recipe(planted):
    set_preparation(planted, Preparation(dropped=[(500, 540)], own_skin=True))
    table = study_spectra(skinseg.Study(planted.folder), by="case").table()
    assert np.allclose(table[table.group == "c0"]["mean"], 1 - DIP[3:] / 0.3, atol=5e-3)
    with pytest.raises(skinseg.SkinsegError, match="leave no band"):
        set_preparation(planted, Preparation(dropped=[(400, 900)]))


def test_a_table_is_tested_only_over_its_patients(tmp_path):
    chance = np.random.default_rng(0)
    # Each person has their own level, which 50 rows apiece would make look like a difference.
    levels = np.repeat(chance.normal(0, 1, 12), 50)[:, None] + chance.normal(0, 0.01, (600, 3))
    lines = [f"{'ab'[at // 300]},p{at // 50},{a},{b},{c}" for at, (a, b, c) in enumerate(levels)]
    for title, tested in (("patient", True), ("note", False)):
        (tmp_path / "t.csv").write_text("\n".join([f"label,{title},600,500,700", *lines]))
        table = compare_bands(tmp_path / "t.csv", "a", "b").table()
        assert table.wavelength_nm.tolist() == [500, 600, 700]
        assert not table.differs.any()
        assert table.p.notna().all() == tested


def test_maps_and_regions_reach_the_export(planted, tmp_path):
    add_map(planted, "=dip", "R800 - R700")
    add_region(planted, "c3", "edge", [(3, 2), (8, 5)])
    skinseg.export(planted, tmp_path / "out")
    means = {
        row["map"]: [float(row["lesion_mean"]), float(row["skin_mean"])]
        for row in rows_of(tmp_path / "out" / "map_means.csv")
        if row["case"] == "c3"
    }
    assert means["'=dip"] == pytest.approx([0.1, 0], abs=1e-3)
    assert means["Melanin index"] == pytest.approx([-100 * np.log10(0.32)] * 2, abs=0.1)
    assert "Haemoglobin" in means
    assert "Water index" not in means
    at_700 = rows_of(tmp_path / "out" / "region_spectra.csv")[10]
    assert (at_700["pixels"], float(at_700["mean"])) == ("24", pytest.approx(0.27, abs=1e-3))


def test_regions_survive_renaming_removing_and_merging(planted, tmp_path):
    add_region(planted, "c0", "kept", [(1, 1)], pinned=True)
    add_region(planted, "c0", "deleted here", [(2, 2)])
    pack = skinseg.pack(planted, tmp_path / "pack", identified=True)
    add_region(pack, "c0", "theirs", [(3, 3), (5, 5)])
    remove_region(planted, "c0", "deleted here")
    skinseg.edit_cases(planted, ["c0"], name="first")
    skinseg.remove_cases(planted, ["first"])
    for _ in range(2):
        skinseg.merge(planted, pack)
    skinseg.restore_cases(planted, ["first"])
    regions = skinseg.Study(planted.folder).find_case("first").regions
    assert [(each.name, each.pinned) for each in regions] == [("kept", True), ("theirs", False)]


def test_an_anonymous_pack_has_the_regions_without_their_names(planted, tmp_path):
    add_region(planted, "c0", "scar from 1987", [(1, 1)])
    pack = skinseg.pack(planted, tmp_path / "pack")
    (region,) = (region for case in pack.cases for region in case.regions)
    assert (region.name, region.corners) == ("Region 1", [(1, 1)])
    skinseg.merge(planted, pack)
    assert [each.name for each in planted.case("c0").regions] == ["scar from 1987"]


def test_a_librarys_unused_column_is_named(planted, tmp_path):
    (tmp_path / "tile.csv").write_text("nm,tile,remark\n400,50,low\n900,50,high\n")
    done = CliRunner().invoke(app, ["library", str(planted.folder), str(tmp_path / "tile.csv")])
    assert (done.exit_code, "remark" in done.stderr) == (0, True)


def test_the_commands_write_figures_and_never_an_input(planted, tmp_path):
    study, files = planted.folder, [tmp_path / f"a.{end}" for end in ("svg", "png", "pdf", "csv")]
    (tmp_path / "tile.csv").write_text("nm,tile\n400,50\n900,50\n")
    assert "tile" in run("library", study, tmp_path / "tile.csv")
    run("plot", study, "--by", "diagnosis", *(f"--out={file}" for file in files))
    words = set(ElementTree.parse(files[0]).getroot().itertext())
    assert {"$melanoma$ (6 patients)", "tile (÷ 100)"} <= words
    assert (Image.open(files[1]).width > 1500, files[2].read_bytes()[:4]) == (True, b"%PDF")
    assert rows_of(files[3])[-1]["reflectance"] == "0.5"
    assert "(5 bands, order 2)" in run("prepare", study, "--drop", "500-520", "--smooth", 5)
    assert len(json.loads(run("compare", study, "--json"))) == 18
    run("map", study, "dip", "R800 - R700", "--case", "c0", "--out", files[3])
    assert np.allclose(np.loadtxt(files[3], delimiter=","), 0.1 * LESION, atol=0.01)
    for case in ("c0", "c3"):
        run("region", study, case, "centre", "4,5", "7,8")
    assert "centre  2" in run("plot", study, "--by", "region")
    for target in (tmp_path / "cases.csv", tmp_path / "masks" / "c0.png"):
        with pytest.raises(skinseg.SkinsegError, match="is an input"):
            run("plot", study, "--out", target)


def test_a_tables_labels_are_one_however_they_are_spelt(tmp_path):
    labels = ["bcc", "BCC.", "B.C.C.", "bcc", "skin", "Skin.", "skin", "skin;"] * 2
    rows = [
        f"{label},p{at},{('s' in label.lower()) + at / 99},1" for at, label in enumerate(labels)
    ]
    path = tmp_path / "spectra.csv"
    path.write_text("\n".join(["label,patient,500,600", *rows]))
    assert "bcc (8 patients) with skin (8 patients)" in compare_bands(path, "bcc", "skin").message
    assert skinseg.classify_spectra(path, "svm", steps=1)["classes"] == ["bcc", "skin"]

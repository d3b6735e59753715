import shutil

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.cli import app
from napari_skinseg.intake import scanning
from napari_skinseg.intake.checking import check
from napari_skinseg.intake.committing import commit
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.study.cubes import open_case
from tests.making import WAVELENGTHS, blob, counts, drawn, envi, labels_of, photograph, picture

MASK = blob().astype("u1") * 255


def added(tmp_path, *images, **options):
    plan = skinseg.add(tmp_path / "study", images or [tmp_path / "in"], **options)
    return plan, skinseg.Study(tmp_path / "study")


def ids(study):
    return [case.id for case in study.cases]


def test_a_camera_folder_gives_calibrated_cases_and_no_references(tmp_path):
    for number, visit in enumerate(["arm", "leg"]):
        envi(tmp_path / "in" / visit / "raw_0.hdr", counts(number), suffix="")
        envi(tmp_path / "in" / visit / "whiteReference.hdr", counts(9)[:, :1] + 500, suffix="")
    envi(tmp_path / "in" / "417" / "capture" / "417.hdr", counts(3))
    envi(tmp_path / "in" / "417" / "results" / "REFLECTANCE_417.hdr", counts(3, dtype="f4") / 200)
    picture(tmp_path / "in" / "417" / "417.png", photograph()[0])
    envi(tmp_path / "in" / "dark_skin.hdr", counts(4, dtype="f4") / 200)
    picture(tmp_path / "in" / "dark_skin.png", photograph()[0])
    plan, study = added(tmp_path)
    assert (ids(study), plan.problems) == (["417", "arm_raw_0", "dark_skin", "leg_raw_0"], [])
    assert {case.recording.scale for case in study.cases} == {"reflectance"}
    assert "whiteReference" in study.case("arm_raw_0").recording.calibration


def test_the_plan_flags_odd_cubes_names_bad_ones_and_changes_nothing(tmp_path):
    for name in "abc":
        envi(tmp_path / "in" / f"{name}.hdr", counts(ord(name)))
    envi(tmp_path / "in" / "twin.hdr", counts(ord("a")), "bip")
    envi(tmp_path / "in" / "hot.hdr", np.where(blob(), 4095, counts(1)).astype("u2"))
    envi(tmp_path / "in" / "grid.hdr", counts(2), wavelengths=[500, 600, 700, 800, 900])
    envi(tmp_path / "in" / "scale.hdr", counts(3, dtype="f4") / 200)
    envi(tmp_path / "in" / "cut.hdr", counts(4)).with_suffix(".raw").write_bytes(b"12")
    plan = skinseg.add(tmp_path / "study", tmp_path / "in", dry_run=True)
    flags = {entry.name: " ".join(entry.remarks) for entry in plan.entries}
    expected = {
        "twin": "duplicate of a",
        "hot": "saturated",
        "grid": "wavelength grid",
        "scale": "value scale",
    }
    assert all(words in flags[name] for name, words in expected.items())
    assert flags["a"] == flags["b"] == ""
    assert ["cut.raw is truncated" in str(problem) for problem in plan.problems] == [True]
    assert not (tmp_path / "study").exists()
    assert skinseg.add(tmp_path / "study", rows=plan.rows).tally() == "7 new cases and 0 masks."


def test_one_file_is_one_case_and_namesakes_are_two(tmp_path):
    first = envi(tmp_path / "in" / "one" / "scan.hdr", counts(0, (5, 100, 16)))
    nearly = counts(0, (5, 100, 16))
    nearly[0, 0, 0] += 1
    added(tmp_path, first, first.with_suffix(".raw"))
    shutil.copytree(first.parent, tmp_path / "in" / "copy")
    envi(tmp_path / "in" / "two" / "SCAN.hdr", counts(1))
    envi(tmp_path / "in" / "near" / "scan.hdr", nearly)
    assert ids(added(tmp_path)[1]) == ["scan", "near_scan", "two_SCAN"]
    assert len(added(tmp_path)[1].cases) == 3


def test_isic_and_ph2_layouts(tmp_path):
    for seed, (image, mask) in enumerate(
        [
            ("isic/images/ISIC_1.jpg", "isic/ISIC_Part1_GroundTruth/ISIC_1_Segmentation.png"),
            (
                "IMD002/IMD002_Dermoscopic_Image/IMD002.bmp",
                "IMD002/IMD002_lesion/IMD002_lesion.bmp",
            ),
        ]
    ):
        colours, spot = photograph(seed)
        picture(tmp_path / "in" / image, colours)
        picture(tmp_path / "in" / mask, spot)
    picture(tmp_path / "in" / "IMD002/IMD002_roi/IMD002_R1_Label4.bmp", ~spot)
    picture(tmp_path / "in" / "isic/images/ISIC_1_superpixels.png", colours)
    _, study = added(tmp_path)
    assert {case.id: study.status(case.id) for case in study.cases} == {
        "IMD002": "approved",
        "ISIC_1": "approved",
    }
    assert np.array_equal(labels_of(study, "IMD002") == 3, spot)


def test_bad_masks_are_named_and_their_cases_still_added(tmp_path):
    for name in ("good", "twice", "size", "odd", "x/same", "y/same"):
        envi(tmp_path / "in" / f"{name}.hdr", counts(sum(map(ord, name))))
    masks = {
        "GOOD_mask": MASK,
        "twice": MASK,
        "twice_lesion": MASK,
        "size": MASK.T,
        "odd": MASK // 255 + (np.arange(16) > 2).astype("u1"),
        "same": MASK,
    }
    for name, mask in masks.items():
        picture(tmp_path / "masks" / f"{name}.png", mask)
    plan, study = added(tmp_path, masks=tmp_path / "masks")
    assert [case.id for case in study.cases if study.status(case.id) == "approved"] == ["good"]
    for words in ("twice is ambiguous", "16 × 12 pixels", "mask_values=", "x_same or y_same"):
        assert words in " ".join(map(str, plan.problems))
    skinseg.add(
        study, masks=tmp_path / "masks" / "odd.png", mask_values="0=background,1=skin,2=lesion"
    )
    assert study.status("odd") == "approved"


def test_adding_again_keeps_corrections(tmp_path):
    envi(tmp_path / "in" / "a.hdr", counts())
    picture(tmp_path / "in" / "a_mask.png", MASK)
    _, study = added(tmp_path, annotator="first")
    save_annotation(study, "a", "first", drawn(np.full((12, 16), 2), approved=False))
    assert (labels_of(added(tmp_path)[1], "a") == 2).all()


def test_table_rows_and_cases_that_do_not_match_are_named(tmp_path):
    for seed, name in enumerate(["a", "b.v2", "c", "007", "d"]):
        envi(tmp_path / "in" / f"{name}.hdr", counts(seed))
    table = tmp_path / "cases.csv"
    table.write_text(
        "file;Subject;site\nC:\\scans\\A.hdr;007;arm\nb.v2;007;leg\n7;p;\nghost;9;\nd;1;\nd;2;\n"
    )
    plan, study = added(tmp_path, table=table)
    assert {case.id: case.patient for case in study.cases} == {
        "a": "007",
        "b.v2": "007",
        "007": "p",
        "c": None,
        "d": None,
    }
    assert study.case("a").columns == {"site": "arm"}
    assert "ghost (line 5)" in " ".join(plan.notes)
    assert "no row in cases.csv: c" in " ".join(plan.notes)
    assert "lines 6 and 7" in str(plan.problems[0])


def test_what_is_stated_once_holds_for_the_study(tmp_path):
    for seed in range(2):
        np.savez(tmp_path / f"{seed}.npz", left=counts(seed), right=counts(seed + 5))
    added(tmp_path, tmp_path / "0.npz", variable="right", wavelengths=WAVELENGTHS)
    _, study = added(tmp_path, tmp_path / "1.npz")
    cube = open_case(study, study.case("1"))
    assert np.array_equal(cube.data, counts(6))
    assert cube.wavelengths.tolist() == WAVELENGTHS


def test_moved_cubes_relink_by_content(tmp_path):
    for seed, name in enumerate("ab"):
        envi(tmp_path / "in" / f"{name}.hdr", counts(seed))
    white = envi(tmp_path / "in" / "tiles" / "tile.hdr", counts(7) + 500)
    _, study = added(tmp_path, *(tmp_path / "in" / f"{name}.hdr" for name in "ab"), white=white)
    expected = np.asarray(open_case(study, study.case("a")).data)
    moved = (tmp_path / "in").rename(tmp_path / "moved")
    with pytest.raises(skinseg.SkinsegError, match="relink"):
        open_case(study, study.case("a"))
    for suffix in (".hdr", ".raw"):
        (moved / f"a{suffix}").rename(moved / f"renamed{suffix}")
    envi(moved / "b.hdr", counts(99))
    assert skinseg.relink(study, moved) == (["a"], ["b"])
    assert np.array_equal(open_case(study, study.case("a")).data, expected)


def test_a_study_opens_after_moving_with_or_without_its_cubes(tmp_path):
    envi(tmp_path / "all" / "in" / "a.hdr", counts())
    added(tmp_path / "all")
    alone = skinseg.Study(shutil.copytree(tmp_path / "all" / "study", tmp_path / "alone"))
    assert np.array_equal(open_case(alone, alone.cases[0]).data, counts())
    together = skinseg.Study((tmp_path / "all").rename(tmp_path / "moved") / "study")
    assert np.array_equal(open_case(together, together.cases[0]).data, counts())


def test_a_replaced_cube_or_lost_reference_is_refused(tmp_path):
    envi(tmp_path / "in" / "a.hdr", counts())
    white = envi(tmp_path / "in" / "white.hdr", counts(1) + 500)
    _, study = added(tmp_path)
    white.unlink()
    with pytest.raises(skinseg.SkinsegError, match="references"):
        open_case(study, study.cases[0])
    envi(tmp_path / "in" / "a.hdr", counts(2))
    with pytest.raises(skinseg.SkinsegError, match="no longer"):
        open_case(study, study.cases[0])


def test_a_named_mask_folder_among_the_images_holds_no_cases_and_wins(tmp_path):
    colours, spot = photograph()
    picture(tmp_path / "in" / "a.jpg", colours)
    picture(tmp_path / "in" / "a_mask.png", ~spot)
    picture(tmp_path / "in" / "second try" / "a.png", spot)
    _, study = added(tmp_path, masks=tmp_path / "in" / "second try")
    assert ids(study) == ["a"]
    assert np.array_equal(labels_of(study, "a") == 3, spot)


def test_nothing_filed_under_another_patient_is_taken(tmp_path):
    first, second = (envi(tmp_path / "in" / f"P{at}" / "scan.hdr", counts(at)) for at in (1, 2))
    picture(tmp_path / "masks" / "P1" / "scan.png", MASK)
    (tmp_path / "cases.csv").write_text("file,patient\nP3/scan.hdr,three\n")
    assert added(tmp_path, first, table=tmp_path / "cases.csv")[1].cases[0].patient is None
    assert added(tmp_path, second, masks=tmp_path / "masks")[1].status("P2_scan") == "unlabelled"


def test_the_file_outranks_a_row_number_a_code_a_name_and_histology_an_impression(tmp_path):
    for number in (1, 2):
        envi(tmp_path / "in" / f"{number}.hdr", counts(number))
    header = "Case,File,Patient name,Patient study ID,clinical diagnosis,histological diagnosis"
    (tmp_path / "cases.csv").write_text(f"{header}\n1,2.hdr,x,A,nevus,melanoma\n2,9.hdr,x,B,,\n")
    _, study = added(tmp_path, table=tmp_path / "cases.csv")
    assert [(case.patient, case.diagnosis) for case in study.cases] == [
        (None, None),
        ("A", "melanoma"),
    ]


def test_a_stated_scale_does_not_displace_references_and_their_content_is_checked(tmp_path):
    envi(tmp_path / "in" / "a.hdr", counts(), extra="shutter = 10")
    white = envi(tmp_path / "in" / "white_tile.hdr", counts() * 2, extra="shutter = 5")
    _, study = added(tmp_path, reflectance_scale=10000)
    assert np.allclose(open_case(study, study.case("a")).data, 0.25)
    envi(white, counts() * 3)
    with pytest.raises(skinseg.SkinsegError, match="have changed"):
        open_case(study, study.case("a"))


def test_an_earlier_mask_can_be_imported_again(tmp_path):
    envi(tmp_path / "in" / "a.hdr", counts())
    for mask in (MASK, 255 - MASK, MASK):
        picture(tmp_path / "in" / "a_mask.png", mask)
        assert np.array_equal(labels_of(added(tmp_path, replace=True)[1], "a") == 3, mask > 0)


def test_adding_again_fills_gaps_and_replaces_nothing_until_told(tmp_path, capsys):
    envi(tmp_path / "in" / "a.hdr", counts())
    table = tmp_path / "cases.csv"
    table.write_text("case,patient,dx,site\na,,melanoma,arm\n")
    _, study = added(tmp_path, table=table, annotator="first")
    save_annotation(study, "a", "first", drawn(np.full((12, 16), 2), approved=False))
    picture(tmp_path / "masks" / "a.png", MASK)
    table.write_text("case,patient,dx,site\na,P1,nevus,leg\n")
    command = ["add", str(study.folder), "--table", str(table), "--masks", str(tmp_path / "masks")]

    def state():
        case = skinseg.Study(study.folder).case("a")
        return case.patient, case.diagnosis, case.columns["site"], study.status("a")

    app(command, standalone_mode=False)
    assert state() == ("P1", "melanoma", "arm", "draft")
    told = capsys.readouterr().out
    for words in ("'melanoma'", "'nevus'", "'leg'", "a draft with 0 lesion pixels", "--replace"):
        assert words in told
    app([*command, "--replace"], standalone_mode=False)
    assert state() == ("P1", "nevus", "leg", "approved")


def test_a_removed_case_stays_removed_and_names_stay_taken(tmp_path):
    for seed, name in enumerate("ab"):
        envi(tmp_path / "in" / f"{name}.hdr", counts(seed))
    _, study = added(tmp_path)
    with study.editing() as manifest:
        manifest.removed = [manifest.cases.pop(0)]
        manifest.cases[0] = manifest.cases[0].updated(name="mole")
    envi(tmp_path / "in" / "new" / "A.hdr", counts(2))
    picture(tmp_path / "masks" / "mole_mask.png", MASK)
    (tmp_path / "cases.csv").write_text("case,patient\nMole,P1\n")
    plan, study = added(tmp_path, masks=tmp_path / "masks", table=tmp_path / "cases.csv")
    assert (ids(study), study.status("b"), study.case("b").patient) == (
        ["b", "new_A"],
        "approved",
        "P1",
    )
    assert "skinseg case STUDY a --restore" in " ".join(plan.notes)
    assert (
        ids(added(tmp_path, envi(tmp_path / "more" / "MOLE.hdr", counts(3)))[1])[-1] == "more_MOLE"
    )


def test_a_preview_skims_and_its_commit_checks_everything(tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "_PREVIEWED", 1)
    for seed in range(4):
        colours, spot = photograph(seed)
        picture(tmp_path / "in" / f"{seed}.jpg", colours)
        picture(tmp_path / "in" / f"{seed}_mask.png", spot[: 9 if seed == 2 else None])
    plan = scanning.scan(tmp_path / "study", skinseg.AddSpec(images=[tmp_path / "in"]))
    plan = check(plan, preview=True)
    assert ([entry.is_unread for entry in plan.entries], plan.problems) == (
        [False] + [True] * 3,
        [],
    )
    plan.rows[3]["add"] = "no"
    study = commit(plan := check(plan))
    assert [study.status(key) for key in ids(study)] == ["approved", "approved", "unlabelled"]
    assert "9 × 80 pixels" in str(plan.problems[0])
    assert open_case(study, study.case("1")).shape == (3, 64, 80)


def test_many_masks_read_and_write_the_manifest_as_often_as_few(tmp_path, monkeypatch):
    calls, reload = [], skinseg.Study.reload
    monkeypatch.setattr(
        skinseg.Study, "reload", lambda study: (calls.append(study.folder), reload(study))
    )
    for count in (2, 8):
        for seed in range(count):
            envi(tmp_path / str(count) / f"{seed}.hdr", counts(seed))
            picture(tmp_path / str(count) / f"{seed}_mask.png", MASK)
        skinseg.add(tmp_path / f"study{count}", [tmp_path / str(count)], annotator="Eva")
    assert calls.count(tmp_path / "study2") == calls.count(tmp_path / "study8")


@pytest.mark.parametrize("change", ["values", "header"])
def test_adding_a_changed_cube_again_does_not_put_it_under_the_old_mask(tmp_path, change):
    values = counts(0, (5, 100, 16))
    path = envi(tmp_path / "in" / "a.hdr", values)
    added(tmp_path)
    values[0, 0, 0] += change == "values"
    envi(path, values, extra="data gain values = {2}" * (change == "header"))
    _, study = added(tmp_path)
    assert ids(study) == ids(added(tmp_path)[1]) == ["a", "in_a"]
    with pytest.raises(skinseg.SkinsegError, match="no longer"):
        open_case(study, study.case("a"))


def test_a_case_of_the_first_release_keeps_its_values_when_added_again(tmp_path):
    path = envi(tmp_path / "in" / "a.hdr", counts(), extra="bbl = {1, 0, 1, 1, 1}")
    added(tmp_path, reader_version=1)
    path.touch()
    _, study = added(tmp_path)
    assert np.array_equal(open_case(study, study.case("a")).data, counts())


def test_a_photograph_saved_again_under_its_name_stays_one_case(tmp_path):
    for name in ("one/a.png", "two/a.bmp"):
        picture(tmp_path / "in" / name, photograph()[0])
    plan, study = added(tmp_path)
    assert (ids(study), plan.problems) == (["a"], [])

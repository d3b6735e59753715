"""Folders as data sets and annotation tools lay them out."""

import shutil
import unicodedata

import numpy as np
import pytest
import scipy.io
import tifffile

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import load_annotation
from tests.intake.laying_out import FOLDERS, SIZE, added, lay_out, spot
from tests.making import counts, envi, labels_of, link, needs_shared, photograph, picture


@pytest.mark.parametrize(
    "patterns",
    [
        ("x{}.jpg", "mask_x{}.png"),
        ("images/img_00{}.png", "gt/mask_00{}.png"),
        ("images/multispectral_day0{}.png", "truth/annotation_day0{}.png"),
        ("images/{}_rgb.png", "labels/{}_label.png"),
        ("images/L{}.png.jpg", "masks/L{}_mask.png.jpg"),
        ("images/a{}.jpg", "masks/a{}.jpg.png"),
        ("images/a{}.jpg", "drawn by hand/a{}_1stHO.png"),
        ("photos/a{}.jpg", "second/a{}.bmp"),
        ("P{}/image.png", "P{}/mask.png"),
        ("P{}/images/left arm.png", "P{}/masks/ground truth.png"),
        ("P{}/photo.png", "masks/P{}.png"),
        (
            "I{0}/I{0}_Image/I{0}.bmp",
            "I{0}/I{0}_lesion/I{0}_lesion.jpg",
            "I{0}/I{0}_lesion/I{0}_lesion.bmp",
        ),
        ("imagesTr/les_00{}_0000.png", "labelsTr/les_00{}.png"),
        ("JPEGImages/f{}.jpg", "SegmentationClass/f{}.png", "SegmentationObject/f{}.png"),
        ("f{}_json/img.png", "f{}_json/label.png", "f{}_json/label_viz.png"),
        (unicodedata.normalize("NFD", "images/épaule{}.png"), "masks/Épaule{}_mask.png"),
    ],
    ids=lambda patterns: patterns[1].encode("ascii", "replace").decode(),
)
def test_each_image_gets_its_own_mask_and_no_mask_becomes_a_case(tmp_path, patterns):
    lay_out(tmp_path / "in", *patterns)
    plan, study = added(tmp_path)
    assert (plan.problems, len(study.cases)) == ([], 3)
    for number, case in enumerate(study.cases, 1):
        assert np.array_equal(labels_of(study, case.id) == 3, spot(number))


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("nevus_{}.jpg", "melanoma_{}_mask.png"),
        ("a{}.jpg", "a{}_hair.png"),
        ("a{}.jpg", "a{}b.png"),
    ],
)
def test_masks_of_something_else_are_named_and_not_paired(tmp_path, image, mask):
    lay_out(tmp_path / "in", image, f"masks/{mask}")
    plan, _ = added(tmp_path)
    assert plan.tally() == "3 new cases and 0 masks."
    assert f"match no case: {mask.format(1)}" in " ".join(plan.notes)


def test_the_mask_of_an_absent_image_does_not_go_to_a_shorter_name(tmp_path):
    lay_out(tmp_path / "in", "a{}.jpg", "a{}_mask.png")
    (tmp_path / "in" / "a1_mask.png").rename(tmp_path / "in" / "a1_2_mask.png")
    assert added(tmp_path)[1].status("a1") == "unlabelled"


@pytest.mark.parametrize(
    ("pattern", "people", "rule"),
    [
        ("masks/x{{}}_{}_T1_0fa3.png", ["A01", "A02"], None),
        ("masks/{}/x{{}}_mask.png", ["rater 1", "rater 2"], None),
        ("masks/x{{}}_{}.png", ["ann", "bob"], "{name}_{annotator}"),
    ],
)
def test_several_raters_are_several_annotators(tmp_path, pattern, people, rule):
    lay_out(tmp_path / "in", "x{}.jpg", *map(pattern.format, people))
    if rule:
        refused = skinseg.add(tmp_path / "other", [tmp_path / "in"])
        assert [rule in problem.problem.with_flags() for problem in refused.problems] == [True] * 3
    _, study = added(tmp_path, pair_by=rule)
    assert [study.annotators(case.id) for case in study.cases] == [people] * 3
    assert study.status("x1") == "approved"


def test_one_raters_folder_holds_the_masks_of_whoever_adds_it(tmp_path):
    lay_out(tmp_path / "in", "x{}.jpg", "rater1/x{}.png")
    assert added(tmp_path, annotator="Eva")[1].annotators("x1") == ["Eva"]


def test_cubes_stay_cubes_in_a_folder_that_is_named_for_segmentation(tmp_path):
    folder = tmp_path / "in" / "Lesion segmentation"
    for band, plane in enumerate(counts(1, (5, *SIZE))):
        picture(folder / "face" / f"band{band}.png", plane)
    picture(folder / "face" / "mask.png", spot(1))
    tifffile.imwrite(
        folder / "arm.tif", counts(2, (*SIZE, 7)), photometric="minisblack", planarconfig="contig"
    )
    tifffile.imwrite(folder / "arm_labels.tif", spot(2).astype(float))
    assert added(tmp_path)[0].tally() == "2 new cases and 2 masks."


def test_a_mask_inside_the_cubes_file_and_one_of_only_normal_tissue(tmp_path):
    (tmp_path / "in").mkdir()
    maps = {"both": np.where(spot(1), 401, 100) * (np.arange(32) > 1), "normal": spot(2) * 100}
    for seed, (name, truth) in enumerate(maps.items()):
        arrays = {"cube": counts(seed, (*SIZE, 5)), "groundTruthMap": truth, "validMask": spot(3)}
        scipy.io.savemat(tmp_path / "in" / f"{name}.mat", arrays)
    plan, study = added(tmp_path)
    assert (" ".join(plan.notes).count("mask_values="), study.status("normal")) == (
        2,
        "unlabelled",
    )
    _, study = added(tmp_path, mask_values="100=skin,401=lesion")
    assert np.array_equal(labels_of(study, "both") == 3, spot(1))
    assert np.array_equal(labels_of(study, "normal"), 2 * spot(2))


@pytest.mark.parametrize(("answer", "lesion"), [("invert", spot(1)), ("keep", ~spot(1))])
def test_a_mask_that_looks_inverted_waits_for_an_answer(tmp_path, answer, lesion):
    lay_out(tmp_path / "in", "a{}.jpg", "a{}_mask.png")
    picture(tmp_path / "in" / "a1_mask.png", ~spot(1))
    plan, study = added(tmp_path)
    assert (study.status("a1"), "doubtful_masks=" in " ".join(plan.notes)) == ("draft", True)
    assert not load_annotation(study, "a1").targets().any()
    _, study = added(tmp_path, doubtful_masks=answer)
    assert study.status("a1") == "approved"
    assert np.array_equal(labels_of(study, "a1") == 3, lesion)
    assert np.array_equal(labels_of(study, "a2") == 3, spot(2))


def test_every_file_is_used_or_named_and_many_alike_make_one_line(tmp_path):
    folder = tmp_path / "in"
    for stage in ("", "_rd", "_rf", "_rf_or"):
        envi(folder / "arm" / f"raw_0{stage}.hdr", counts(len(stage), dtype="f4") / 200, suffix="")
    picture(folder / "arm" / "raw_0_rgb.png", photograph()[0])
    envi(folder / "leg" / "scan.hdr", counts(9))
    envi(folder / "leg" / "whiteReference.hdr", counts(9)[..., :9])
    for name in ["notes.docx", "cases.csv", *(f"log{number}.txt" for number in range(40))]:
        (folder / name).write_text("a,b")
    plan, study = added(tmp_path)
    assert [case.id for case in study.cases] == ["arm_raw_0_rf", "scan"]
    told = "\n".join(plan.notes)
    for words in ("raw_0_rd.hdr", "raw_0_rgb.png", "9 columns", "notes.docx", "36 more", "table="):
        assert words in told
    assert len(plan.notes) == 6
    (tmp_path / "empty").mkdir()
    assert "holds no mask" in str(skinseg.add(study, masks=tmp_path / "empty").problems[0])


def test_a_damaged_or_misnamed_photograph_stops_no_other(tmp_path):
    lay_out(tmp_path / "in", "a{}.png", count=5)
    for path in (tmp_path / "in").iterdir():
        path.rename(path.with_suffix(".tif"))
    (tmp_path / "in" / "a1.tif").write_bytes(b"cut")
    plan, study = added(tmp_path)
    assert (len(study.cases), "a1.tif" in str(plan.problems[0])) == (4, True)


def test_a_flat_picture_is_a_case_only_if_it_is_named_by_itself(tmp_path):
    flat = picture(tmp_path / "in" / "target.png", spot(1) * np.uint8(200))
    picture(tmp_path / "in" / "stripes.png", np.indices(SIZE, np.uint8)[1] % 2 * 200)
    assert [case.id for case in added(tmp_path)[1].cases] == ["stripes"]
    assert skinseg.add(tmp_path / "study", [flat]).tally() == "1 new case and 0 masks."


def test_a_spare_mask_casts_no_doubt_on_masks_without_numbers(tmp_path):
    for name in ("arm", "back", "spare"):
        picture(tmp_path / "masks" / f"{name}.png", photograph()[1])
    images = [
        picture(tmp_path / f"{name}.jpg", photograph(len(name))[0]) for name in ("arm", "back")
    ]
    skinseg.add(tmp_path / "study", images, tmp_path / "masks")
    study = skinseg.Study(tmp_path / "study")
    assert [study.status(case.id) for case in study.cases] == ["approved"] * 2


def test_links_that_loop_stop_nothing_else(tmp_path):
    lay_out(tmp_path / "in", "a{}.jpg")
    link(tmp_path / "in" / "itself", "itself")
    link(tmp_path / "in" / "up", ".")
    plan, study = added(tmp_path)
    assert (len(study.cases), "itself" in plan.notes[0]) == (3, True)


BRAIN = {"mask_values": "1=skin,2=lesion,3=ignore,4=background"}
MASKS = {"masks": "masks"}


@needs_shared
@pytest.mark.parametrize(
    ("name", "images", "options", "statuses"),
    [
        ("brain-gtmap", "db", BRAIN, "dd"),
        ("class-id-header", "images", MASKS, "d"),
        ("double-ending", "images", MASKS, "aa"),
        ("imagej-inverting-lut", "images", MASKS, "a"),
        ("mask-inside-cube-file", "data", {"masks": "data", "mask_values": "100=2,401=3"}, "dd"),
        ("mask-saved-twice", "set", {}, "aa"),
        ("mat-mask", "data", {}, "aa"),
        ("named-mask-pages", "images", MASKS, "a"),
        ("nnunet-layout", "Dataset/imagesTr", {"masks": "Dataset/labelsTr"}, "aaaaa"),
        ("png-named-tif", "images", MASKS, "a"),
        ("prefixed-masks", "cubes", MASKS, "aa"),
        ("several-raters", "images", MASKS, "aa"),
        ("tivita-previews", "scans", {}, "u"),
        ("unread-mask-files", "images", {"masks": "outlines"}, "a"),
        ("voc-export", "export", {}, "aaa"),
    ],
)
def test_shared_layouts(tmp_path, monkeypatch, name, images, options, statuses):
    monkeypatch.chdir(FOLDERS / name)
    assert skinseg.add(tmp_path, [images], **options).problems == []
    study = skinseg.Study(tmp_path)
    assert "".join(study.status(case.id)[0] for case in study.cases) == statuses
    pixels = {"class-id-header": 0, "imagej-inverting-lut": 73, "named-mask-pages": 73}
    if name in pixels:
        assert np.sum(labels_of(study, study.cases[0].id) == 3) == pixels[name]


@needs_shared
def test_shared_values_and_names(tmp_path):
    for name in ("tiff-separate-planes", "tiff-thumbnail-first"):
        tiff, png = (skinseg.open_cube(FOLDERS / name / file) for file in ("a.tif", "same.png"))
        assert np.allclose(tiff.data, png.data, atol=1e-5)
    expected = np.full((6, 20, 30), 0.4)
    expected[:, 2, 2] = np.nan
    assert np.allclose(
        skinseg.open_cube(FOLDERS / "netcdf-missing-rules/a.nc").data, expected, equal_nan=True
    )
    cube = skinseg.open_cube(FOLDERS / "bad-band-list/images/s1.hdr")
    assert (cube.scale, np.isnan(cube.data[3]).all()) == ("reflectance", True)
    (tmp_path / "in").mkdir()
    for number in "12":
        name = unicodedata.normalize("NFD", f"épaule_{number}.png")
        shutil.copy(FOLDERS / f"decomposed-names/images/a_{number}.png", tmp_path / "in" / name)
    _, study = added(tmp_path, table=FOLDERS / "decomposed-names/cases.csv")
    assert [case.patient for case in study.cases] == ["P1", "P1"]


def _in_another_folder(folder):
    lay_out(folder / "melanoma", "images/{}.jpg", "masks/{}.png", count=2)
    (folder / "nevus").mkdir()
    (folder / "melanoma" / "images" / "2.jpg").rename(folder / "nevus" / "2.jpg")
    return ["approved", "draft"], "another folder"


def _of_hair(folder):
    lay_out(folder, "images/a{}.jpg", "hair_masks/a{}.png", count=2)
    return ["draft"] * 2, "hair"


def _counted_from_zero(folder):
    lay_out(folder, "img_{}.jpg", "mask_{}.png", count=4)
    for number in range(1, 5):
        (folder / f"mask_{number}.png").rename(folder / f"mask_{number - 1}.png")
    return ["draft"] * 3 + ["unlabelled"], "one off"


def _not_filled(folder):
    lay_out(folder, "a{}.jpg", "a{}_mask.png", count=2)
    frame = np.zeros(SIZE, np.uint8)
    frame[3:20, 5:25], frame[4:19, 6:24] = 255, 0
    picture(folder / "a2_mask.png", frame)
    return ["approved", "draft"], "not filled"


@pytest.mark.parametrize("make", [_in_another_folder, _of_hair, _counted_from_zero, _not_filled])
def test_a_mask_that_may_not_be_the_pictures_lesion_is_a_draft_until_it_is_kept(tmp_path, make):
    statuses, reason = make(tmp_path / "in")
    plan, study = added(tmp_path)
    assert [study.status(case.id) for case in study.cases] == statuses
    assert any(reason in note for note in plan.notes)
    _, study = added(tmp_path, doubtful_masks="keep")
    assert "draft" not in [study.status(case.id) for case in study.cases]


def test_a_coloured_mask_named_like_a_picture_is_not_added_as_one(tmp_path):
    lay_out(tmp_path / "in", "images/a{}.jpg", count=1)
    red_on_white = np.where(spot(1)[..., None], (255, 0, 0), 255).astype(np.uint8)
    picture(tmp_path / "in" / "masks" / "a1.png", red_on_white)
    plan, study = added(tmp_path)
    assert len(study.cases) == 1 and "mask_values=" in str(plan.problems[0])

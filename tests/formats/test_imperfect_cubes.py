"""Cubes as cameras spoil them: odd exposures, clipped whites, mosaics and moving patients."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import napari_skinseg as skinseg
from napari_skinseg.formats.cubes.mosaics import mosaic_side
from napari_skinseg.imaging.colour import colour_matrix, encode_srgb, to_lab
from napari_skinseg.imaging.digest import make_digest
from napari_skinseg.imaging.views import ANGLE, VIEWS, Choices
from napari_skinseg.study.cubes import open_case
from tests.making import SHARED, envi, needs_shared

NM = list(range(480, 900, 60))
SHAPE = (len(NM), 12, 16)


def capture(folder, cube="", white="", dark=None, white_level=2000):
    """Skin of reflectance 0.5 if the white's exposure is half the cube's."""
    envi(folder / "white.hdr", np.full(SHAPE, white_level, "u2"), wavelengths=NM, extra=white)
    if dark is not None:
        envi(folder / "dark.hdr", np.zeros(SHAPE, "u2"), wavelengths=NM, extra=dark)
    return envi(folder / "scan.hdr", np.full(SHAPE, 2000, "u2"), wavelengths=NM, extra=cube)


def notes(study, *images, **options):
    plan = skinseg.add(study, images, **options)
    return " ".join([*plan.notes, *map(str, plan.problems)])


def first_cube(folder):
    study = skinseg.Study(folder)
    return open_case(study, study.cases[0])


@pytest.mark.parametrize(
    ("cube", "white"),
    [
        ("exposure time = 2e-02", "exposure time = 0.01"),
        ("tint = 2,5", "tint = 1,25"),
        ("; exposure: 20 ms", "description = {white tile, Exposure time: 10 ms}"),
        ('exposure = "1,000.5"', "# exposure = 500250 [us]"),
        ("shutter speed = 1/50", "shutter = 10 ms"),
        ("shutter = 1/50 s", "shutter = 1/100 s"),
        ("ExposureTime = 20", "ExposureTime = 10"),
        ("Integration Time = .5", "Integration Time = 2.5E-1"),
        (";Exposure (ms) = 20", "; exposure (ms) = 10"),
        ("exposure = 20 ms", "exposure time [us] = 10000"),
        ("int time = 20", "Int. Time = 10"),
        ("exposure = 20\nexposure units = ms", "exposure = 10000\nExposure Units = microseconds"),
        ("exposure mode = 1\nshutter = {0.02 s}", "shutter = 10ms"),
    ],
)
def test_an_exposure_is_read_however_it_is_written(tmp_path, cube, white):
    path = capture(tmp_path, cube, white)
    assert skinseg.open_cube(path).spectrum(0, 0) == pytest.approx(0.5)
    assert "exposure" not in notes(tmp_path / "study", path).replace(str(tmp_path), "")
    assert first_cube(tmp_path / "study").spectrum(0, 0) == pytest.approx(0.5)


def test_a_case_of_release_2_keeps_the_values_that_it_was_labelled_on(tmp_path):
    path = capture(tmp_path, ";Exposure = 20", ";Exposure = 10")
    skinseg.add(folder := tmp_path / "study", [path], reader_version=2)
    manifest = json.loads((folder / "study.json").read_bytes())
    manifest["cases"][0]["recording"].pop("options", None)
    manifest["reading"] = {"reader_version": 2}
    (folder / "study.json").write_text(json.dumps(manifest))
    newer = envi(
        tmp_path / "later.hdr", np.full(SHAPE, 1000, "u2"), "bsq", NM, extra=";Exposure = 20"
    )
    skinseg.add(folder, [path, newer])
    study = skinseg.Study(folder)
    assert [open_case(study, case).spectrum(0, 0)[0] for case in study.cases] == [1, 0.25]


@pytest.mark.parametrize(
    ("camera", "remark"),
    [
        ({"cube": "tint = 20"}, "only the cube states an exposure"),
        ({"white": "tint = 20"}, "only its white states an exposure"),
        ({"white_level": 4095}, "its white is saturated"),
        ({"cube": "tint = 20", "white": "tint = 10", "dark": ""}, "a dark for each exposure"),
        ({"cube": "tint = 20", "white": "tint = 20", "dark": "tint = 5"}, "a dark for each"),
        ({"white_level": 0}, "no data in any pixel"),
    ],
)
def test_a_calibration_that_may_be_wrong_says_why(tmp_path, camera, remark):
    assert remark in notes(tmp_path / "study", capture(tmp_path, **camera))


def test_a_cube_without_data_is_left_out_but_one_with_a_little_is_added(tmp_path):
    values = np.full((7, 60, 16), np.nan, "f4")
    empty = envi(tmp_path / "empty.hdr", values, "bsq", NM)
    values[:, 0] = 0.5
    plan = skinseg.add(
        tmp_path / "study", [empty, envi(tmp_path / "sliver.hdr", values, "bsq", NM)]
    )
    assert [each.problem.code for each in plan.problems] == ["no-data"]
    assert [case.name for case in skinseg.Study(tmp_path / "study").cases] == ["sliver"]


def texture(shape):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)


@pytest.mark.parametrize(("side", "ending"), [(4, "tif"), (5, "png"), (4, "hdr")])
def test_a_mosaic_is_recognised_and_read_as_a_cube(tmp_path, side, ending):
    random = np.random.default_rng(side)
    nanometres = random.permutation(np.linspace(600, 900, side**2))
    gains = random.uniform(0.2, 0.6, (side, side))
    frames = {"a": np.tile(gains, (20, 24)) * (1 + texture((20 * side, 24 * side)))}
    frames["w"] = np.ones_like(frames["a"])
    for name, frame in frames.items():
        frame = np.pad(4000 * frame, [(0, 2), (0, 1)]).round().astype("u2")
        path = tmp_path / f"{name}.{ending}"
        {
            "tif": tifffile.imwrite,
            "png": lambda path, frame: Image.fromarray(frame).save(path),
            "hdr": lambda path, frame: envi(path, frame[None], wavelengths=None),
        }[ending](path, frame)
    image, white = (tmp_path / f"{name}.{ending}" for name in frames)
    assert f"mosaic='{side}x{side}'" in notes(tmp_path / "study", image)
    options = {"mosaic": f"{side}×{side}", "wavelengths": nanometres.tolist(), "white": white}
    assert not skinseg.add(tmp_path / "study", [image], **options).problems
    cube = first_cube(tmp_path / "study")
    assert (cube.shape, cube.scale) == ((side**2, 20, 24), "reflectance")
    square = frames["a"][3 * side : 4 * side, 7 * side : 8 * side].ravel()
    assert cube.spectrum(3, 7) == pytest.approx(square[np.argsort(nanometres)], abs=1e-3)


def test_a_mosaic_holds_only_for_the_files_that_it_is_stated_for(tmp_path):
    scene = 0.5 + texture((80, 96)) / 4
    gains = np.tile(np.random.default_rng(4).uniform(0.2, 0.9, (4, 4)), (20, 24))
    for name, grey in {"before": scene, "frame": scene * gains, "after": scene.T}.items():
        Image.fromarray((255 * grey.clip(0, 1)).astype("u1")).save(tmp_path / f"{name}.png")
    study, frame = tmp_path / "study", tmp_path / "frame.png"
    assert "looks like 4 × 4, and not 5 × 5" in notes(study, frame, mosaic="5x5", dry_run=True)
    skinseg.add(study, [tmp_path / "before.png"])
    assert "its mosaic" not in notes(study, frame, mosaic="4x4")
    assert not skinseg.add(study, sorted(tmp_path.glob("*.png"))).problems
    bands = {case.id: case.recording.shape[0] for case in skinseg.Study(study).cases}
    assert bands == {"before": 3, "frame": 16, "after": 3}


def test_a_grey_photograph_is_no_mosaic(tmp_path):
    noise = np.random.default_rng(1).random((90, 120))
    for at, grey in enumerate([0.5 + texture((90, 120)), noise, 0 * noise]):
        Image.fromarray((255 * grey.clip(0, 1)).astype("u1")).save(tmp_path / f"{at}.jpg")
    assert not skinseg.add(tmp_path / "study", sorted(tmp_path.glob("*.jpg"))).problems


@pytest.fixture
def moved(tmp_path):
    """Band n shows the scene n pixels further right. The second is nearest to 560 nm."""
    scene = (0.4 + texture((80, 110))).astype("f4")
    bands = np.array([scene[:, 8 - at : 104 - at] for at in range(len(NM))])
    return envi(tmp_path / "moved.hdr", bands, "bsq", NM), scene[:, 7:103]


def test_movement_is_noticed_and_aligning_is_part_of_how_the_case_is_read(tmp_path, moved):
    path, scene = moved
    assert "Align them with align=True" in notes(tmp_path / "study", path)
    assert "were aligned" in notes(tmp_path / "other", path, align=True)
    skinseg.add(tmp_path / "study", [path], align=True)
    skinseg.add(tmp_path / "study", [path])
    for folder in ("study", "other"):
        cube = first_cube(tmp_path / folder)
        assert np.nanmax(np.abs(cube.read() - scene)) < 0.005
        assert cube.key == skinseg.Study(tmp_path / folder).cases[0].recording.key


def test_bands_move_under_a_mask_only_when_that_is_asked_for(tmp_path, moved):
    path, scene = moved
    Image.fromarray(np.pad(np.ones((20, 36), bool), 30)).save(mask := tmp_path / "moved_mask.png")
    skinseg.add(folder := tmp_path / "study", [path], mask)
    assert [each.field for each in skinseg.add(folder, [path], align=True).changes] == ["alignment"]
    assert first_cube(folder).shifts is None
    skinseg.add(folder, [path], align=True, replace=True)
    assert np.nanmax(np.abs(first_cube(folder).read() - scene)) < 0.005
    skinseg.add(folder, rows=[{"image": path, "align": "no"}], replace=True)
    assert first_cube(folder).shifts is None


def test_no_two_spectra_are_more_than_a_right_angle_apart():
    dark = np.random.default_rng(0).normal(0, 0.01, (7, 20, 20)).astype("f4")
    digest = make_digest(skinseg.Cube.from_array(dark, NM, "reflectance"))
    assert VIEWS[ANGLE].render(digest, Choices(pixel=(3, 3))).max() <= 90.01


@needs_shared
def test_a_camera_that_starts_at_500_nm_gives_skin_its_colour():
    table = np.loadtxt(SHARED / "data/nist-skin/subject_averages.csv", delimiter=",", skiprows=1)

    def colours(nm):
        spectra = np.array([np.interp(nm, table[:, 0], each) for each in table.T[1:]])
        return to_lab(encode_srgb(spectra @ colour_matrix(nm, len(nm)).T)[None])[0]

    errors = colours(np.arange(500, 1000, 5.0)) - colours(np.arange(380, 781, 5.0))
    assert np.linalg.norm(errors, axis=1).mean() < 3.5


@pytest.mark.parametrize("side", [2, 4, 5])
def test_a_mosaic_is_seen_through_texture_stronger_than_its_filters(tmp_path, side):
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 200)), 2)
    filters = np.linspace(1, 1.3, side**2).reshape(side, side)
    frame = 1000 * np.exp(texture) * np.tile(filters, (200 // side, 200 // side))
    tifffile.imwrite(tmp_path / "frame.tif", frame.astype("u2"))
    assert mosaic_side(skinseg.open_cube(tmp_path / "frame.tif")) == (side if side > 2 else None)


def test_a_corner_that_the_white_leaves_unlit_is_empty(tmp_path):
    random = np.random.default_rng(0)
    lit = np.tri(12, 16, 8, dtype=bool)
    for name, level in (("scan", 1000), ("white", 2000), ("dark", 0)):
        counts = 100 + level * lit + random.normal(0, 4, (60, 12, 16))
        envi(tmp_path / f"{name}.hdr", counts.astype("u2"), wavelengths=list(range(400, 1000, 10)))
    cube = skinseg.open_cube(tmp_path / "scan.hdr")
    np.testing.assert_array_equal(skinseg.valid_pixels(cube), lit)


@needs_shared
def test_a_small_still_scan_is_not_said_to_have_moved():
    cube = skinseg.open_cube(SHARED / "files/real/plantcv/corn-kernel-hyperspectral.hdr")
    assert skinseg.align_bands(cube) is cube

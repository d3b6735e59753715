"""Which pixels count, on cubes that are spoilt as a camera would spoil them."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import napari_skinseg as skinseg
from benchmarks.lifting import WAVELENGTHS
from benchmarks.real_skin import photographs
from benchmarks.starter import spread
from napari_skinseg.assist import starter
from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.imaging.digest import make_digest
from napari_skinseg.imaging.pictures import full_picture
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.imaging.views import ANGLE, VIEWS, Choices
from napari_skinseg.methods.contract import Budget, Fit
from napari_skinseg.training.examples import newest_truths, study_examples
from napari_skinseg.training.held_out import score_cases
from napari_skinseg.workbench.layer_data import quick_colour
from tests.making import blob, dice, envi, labels_of, needs_shared, picture, skinseg_command
from tests.spoiling import as_counts, spoilt

SIZE = (96, 128)
NM = np.linspace(450, 850, 12)
SKIN = np.linspace(0.25, 0.55, 12)
LESION = blob(SIZE, radius=0.2)
GLARE = blob(SIZE, radius=0.05) | blob(SIZE, (0.5, 0.27), 0.06)


def scene(noise=0.002, blur=0, seed=0):
    texture = 1 + 0.02 * np.random.default_rng(0).standard_normal(SIZE)
    shade = ndimage.gaussian_filter(np.where(LESION, 0.4, 1) * texture, blur)
    grain = np.reshape(noise, (-1, 1, 1)) * np.random.default_rng(seed).standard_normal((12, *SIZE))
    return (SKIN[:, None, None] * shade + grain).astype("f4")


def study_of(folder, **cubes):
    for name, values in cubes.items():
        envi(folder / "cubes" / f"{name}.hdr", values, wavelengths=NM.tolist())
        picture(folder / "masks" / f"{name}.png", LESION)
    skinseg.add(folder / "study", sorted(folder.glob("cubes/*.hdr")), folder / "masks")
    return skinseg.Study(folder / "study")


@pytest.fixture
def glaring(tmp_path):
    """Glare on lesion and skin, an empty corner, and a backdrop that the mask calls skin."""
    values = scene() + GLARE * np.float32(1.1)
    values[:, :, 95:] = 0.05
    values[:, :15, :15] = 0
    return study_of(tmp_path, a=values)


@pytest.fixture(scope="module")
def real():
    return spoilt(spread(photographs("isic-2017/validation"), 4)[1], 1)


@needs_shared
def test_glare_does_not_darken_counts(real):
    clean, glaring, glare, _ = real
    cubes = [skinseg.Cube.from_array(as_counts(each), WAVELENGTHS) for each in (clean, glaring)]
    for render in (full_picture, lambda cube: make_digest(cube).colour):
        before, after = (render(cube)[glare < 0.01].mean() for cube in cubes)
        assert after == pytest.approx(before, rel=0.03)


@needs_shared
@pytest.mark.parametrize("record", [np.asarray, as_counts])
def test_glare_is_found_and_changes_no_outline(real, record):
    clean, glaring, glare, lesion = real
    cubes = [skinseg.Cube.from_array(record(each), WAVELENGTHS) for each in (clean, glaring)]
    before, after = (skinseg.Assistant(cube).outline() == 3 for cube in cubes)
    assert dice(before, after) > 0.98
    assert np.array_equal(after[glare > 0.5], lesion[glare > 0.5])
    assert make_digest(cubes[0]).valid_mask.all()
    valid = make_digest(cubes[1]).valid_mask
    assert not valid[glare > 0.2].any()
    assert valid[glare < 0.01].mean() > 0.995


def test_glare_on_plain_skin_is_no_lesion():
    values = np.where(LESION, scene() / np.float32(0.4), scene()) + blob(SIZE, radius=0.12) * 1.2
    labels = skinseg.Assistant(skinseg.Cube.from_array(values, NM)).outline()
    assert not (labels == 3).any()


def test_dead_pixels_leave_a_lesion_whole_and_an_empty_corner_is_ignored():
    values = scene()
    values[:, :, 60:62] = np.nan
    values[:, 45:52, 66:74] = np.nan
    values[:, :15, :15] = 0
    labels = skinseg.Assistant(skinseg.Cube.from_array(values, NM)).outline()
    assert (labels[ndimage.binary_erosion(LESION, iterations=3)] == 3).all()
    assert (labels[:15, :15] == 255).all()


def test_saturation_is_found_in_the_counts_behind_a_reflectance(tmp_path):
    raw = (scene() * 3000).astype("u2")
    raw[0] = 65535  # A stuck band spoils no pixel.
    raw[9, 5:9, 5:25] = 4095
    white = envi(tmp_path / "white.hdr", np.full_like(raw, 3900), wavelengths=NM.tolist())
    cube = skinseg.open_cube(envi(tmp_path / "a.hdr", raw, wavelengths=NM.tolist()), white=white)
    raw[0] = 0
    assert np.array_equal(skinseg.valid_pixels(cube), raw[9] < 4095)
    shifts = np.zeros((12, 2))
    shifts[9] = 3, -2
    aligned = cube.shifted(shifts)
    assert not skinseg.valid_pixels(aligned)[aligned.data[9] > 1].any()


def test_what_is_pale_or_white_but_no_glare_stays_valid():
    values = scene() * np.float32(0.3)
    values[:, LESION] = SKIN[:, None] * 1.3
    values[:, :, 90:] = 0.95
    assert skinseg.valid_pixels(skinseg.Cube.from_array(values, NM)).all()
    photograph = np.broadcast_to(GLARE, (3, *SIZE)).astype("f4")
    assert skinseg.valid_pixels(skinseg.Cube.from_array(photograph, scale="photograph")).all()


def test_spectra_and_maps_come_from_valid_pixels_and_skin_near_the_lesion(glaring, tmp_path):
    skinseg.add_map(glaring, "Red", "R850")
    skinseg.add_region(glaring, "a", "across", [(40, 56), (56, 72)])
    skinseg.add_region(glaring, "a", "pick", [(48, 64)])
    skinseg.export(glaring, tmp_path / "out")
    spectra, maps, regions, sizes = (
        pd.read_csv(tmp_path / "out" / f"{name}.csv")
        for name in ("class_spectra", "map_means", "region_spectra", "measurements")
    )
    skin, lesion = (spectra[spectra["class"] == name] for name in ("skin", "lesion"))
    assert np.allclose(skin["mean"], SKIN, rtol=0.01)
    assert np.allclose(lesion["mean"], 0.4 * SKIN, rtol=0.01)
    assert set(skin["taken_from"]) == set(maps["skin_from"]) == {"valid skin near the lesion"}
    red = maps.query("map == 'Red'")[["lesion_mean", "skin_mean"]]
    assert np.allclose(red, [0.22, 0.55], rtol=0.01)
    assert np.allclose(regions.query("region == 'across'")["mean"], 0.4 * SKIN, rtol=0.02)
    assert regions.query("region == 'pick'")["mean"].min() > 1
    assert sizes["area"].tolist() == [LESION.sum()]
    assert np.array_equal(labels_of(glaring, "a") == 3, LESION)
    assert np.isnan(
        skinseg.index_map(skinseg.open_cube(tmp_path / "cubes/a.hdr"), "R850")[GLARE]
    ).all()


def test_the_studys_plot_says_where_its_skin_is_from(glaring):
    chart = skinseg.study_spectra(glaring).chart
    assert "valid skin near the lesion" in chart.caption
    (skin,) = (curve for curve in chart.curves if curve.name.startswith("skin"))
    assert np.allclose(skin.y, SKIN, rtol=0.01)


def test_invalid_pixels_are_neither_learnt_from_nor_scored(glaring):
    three = skinseg.Preparation(bands=(450, 560, 850))
    spec = ModelSpec(
        method="auto",
        options={},
        classes={2: "skin", 3: "lesion"},
        wavelengths=None,
        bands=3,
        scale="reflectance",
        preparation=three,
    )
    examples, _ = study_examples(glaring, newest_truths(glaring))
    _, targets = Fit([], Budget()).load(*examples.values(), spec)
    assert not targets[GLARE].any()
    assert not targets[:15, :15].any()

    class WrongUnderGlare:
        card = starter.card()

        def predict(self, *_):
            return Prediction(2 + (LESION ^ GLARE).astype("u1"), np.zeros((2, 1, 1)), (2, 3))

    assert list(score_cases(WrongUnderGlare(), glaring, examples, lambda _: None).values()) == [1]


def test_the_quality_card_measures_what_was_spoilt(tmp_path):
    clipped = (scene() * 3000).astype("u2")
    clipped[9, :12] = 4095
    clipped[:, 72:] = 0
    noise = np.where(np.arange(12) == 3, 0.02, 0.004)
    moved = scene()
    moved[6:] = np.roll(moved[6:], 3, axis=2)
    cubes = {"clipped": clipped, "noisy": scene(noise, 3), "blurred": scene(blur=3), "moved": moved}
    study = study_of(tmp_path, sharp=scene(), lost=scene(seed=1), **cubes)
    (tmp_path / "cubes" / "lost.raw").unlink()
    cards = skinseg.quality_table(study).set_index("id")
    assert cards.loc["clipped", ["saturated", "empty", "left_out"]].tolist() == [
        1 / 8,
        1 / 4,
        3 / 8,
    ]
    assert cards.calibration["clipped"] == "Raw counts, not calibrated"
    assert np.allclose(cards.noise_by_band["noisy"], noise / SKIN, rtol=0.3)
    assert cards.focus["blurred"] < cards.focus["sharp"] - 0.2
    assert cards.movement[["sharp", "moved"]].tolist() == pytest.approx([0, 3], abs=0.3)
    assert cards.problem.dropna().index.tolist() == ["lost"]

    (tmp_path / "cubes" / "clipped.raw").unlink()
    printed = skinseg_command("quality", study.folder, "clipped", "--json").stdout
    assert [(each["id"], each["empty"]) for each in json.loads(printed)["cases"]] == [
        ("clipped", 0.25)
    ]


def test_strong_glare_does_not_make_reflectance_counts(tmp_path):
    glare = blob(SIZE, radius=0.15)
    path = envi(tmp_path / "a.hdr", scene() + glare * np.float32(3), wavelengths=NM.tolist())
    cube = skinseg.open_cube(path, reflectance_scale=100)
    assert cube.scale == "reflectance"
    assert not skinseg.valid_pixels(cube)[glare].any()
    stored_before = skinseg.open_cube(path, reflectance_scale=100, reader_version=2)
    np.testing.assert_allclose(stored_before.read(), cube.read() / 100, rtol=1e-5)
    assert skinseg.Cube.from_array(3000 * scene() * glare).scale == "counts"


@pytest.mark.parametrize("limit", [4094, 4 * 4095, 64 * 1023])
def test_a_sensor_may_stop_short_of_a_power_of_two(limit):
    counts = np.minimum(1.8 * limit * scene(), limit).round()
    valid_mask = skinseg.valid_pixels(skinseg.Cube.from_array(counts, NM))
    np.testing.assert_array_equal(valid_mask, counts.max(0) < limit)


def test_glare_neither_darkens_the_first_picture_nor_has_an_angle():
    clean, glaring = (
        skinseg.Cube.from_array(3000 * (scene() + lamp * GLARE), NM) for lamp in (0, 2)
    )
    before, after = (quick_colour(cube)[~GLARE].mean() for cube in (clean, glaring))
    assert after == pytest.approx(before, rel=0.03)
    angles = VIEWS[ANGLE].render(make_digest(glaring), Choices())
    assert np.isnan(angles[GLARE]).all() and np.isfinite(angles[:20]).all()

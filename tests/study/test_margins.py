import json
import math

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import binary_fill_holes, gaussian_filter, label
from scipy.spatial import KDTree
from typer.testing import CliRunner

import napari_skinseg as skinseg
from napari_skinseg.cli import app
from napari_skinseg.scoring.margins import margins_of
from tests.making import blob, photograph, picture

SIZE = (120, 160)
GREY = np.full((*SIZE, 3), 128, np.uint8)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def two_rectangles():
    lesion = np.zeros(SIZE, bool)
    lesion[40:70, 50:100] = True
    lesion[100:, 130:150] = True
    return lesion


def test_a_margin_has_the_area_of_its_closed_form():
    disc = blob(SIZE, radius=0.25)
    (found,) = skinseg.measure_lesions(disc, GREY, 0.1, margin_mm=2)["area_with_margin"]
    assert found == pytest.approx(math.pi * (3 + 2) ** 2, rel=0.01)
    whole, cut = skinseg.measure_lesions(two_rectangles(), GREY, 0.1, 2).itertuples()
    assert whole.area_with_margin == pytest.approx(3 * 5 + 16 * 2 + math.pi * 4, rel=0.005)
    assert (whole.cut_by_frame, whole.margin_note) == (False, "")
    assert (cut.cut_by_frame, cut.margin_note) == (True, "cut by the frame")
    wide = skinseg.measure_lesions(disc, GREY, 0.1, 3.2).iloc[0]
    assert (wide.cut_by_frame, wide.margin_note) == (False, "cut by the frame")
    assert wide.area_with_margin == pytest.approx(math.pi * 6.2**2, rel=0.01)


@given(st.integers(0, 999), st.floats(0.1, 60))
def test_the_line_keeps_its_distance_from_any_lesion(seed, distance):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(40, 50)), 1 + seed % 3)
    numbers, count = label(noise > 0.05, np.ones((3, 3)))
    margins = margins_of(numbers, distance)
    assert len(margins) == count
    for number, margin in margins.items():
        middles = np.argwhere(binary_fill_holes(numbers == number))[:, ::-1] + 0.5
        gaps, _ = KDTree(middles).query(shapely.get_coordinates(margin.segmentize(1)))
        assert np.abs(gaps - 0.5 - distance).max() < 1.25


def test_margins_are_exported_beside_untouched_masks(tmp_path):
    for name in ("sized", "unsized"):
        picture(tmp_path / "in" / f"{name}.png", photograph(len(name), SIZE)[0])
        picture(tmp_path / "in" / f"{name}_mask.png", two_rectangles())
    study, out = tmp_path / "study", tmp_path / "out"
    skinseg.add(study, [tmp_path / "in"])
    skinseg.edit_cases(study, ["sized"], pixel_mm=0.1)
    for result in (run("configure", study, "--margin-mm", 2), run("export", study, "--out", out)):
        assert result.exit_code == 0 and "no pixel size: unsized." in result.output
    assert np.array_equal(np.array(Image.open(out / "masks/sized.png")) == 3, two_rectangles())
    (path,) = (out / "margin-lines").iterdir()
    margin = shapely.geometry.shape(json.loads(path.read_text())["features"][0]["geometry"])
    assert margin.bounds == (30, 20, 120, 90)
    table = pd.read_csv(out / "measurements.csv").set_index(["case", "lesion"])
    assert table.area_with_margin["sized", 1] == pytest.approx(margin.area / 100, rel=1e-3)
    assert list(table.margin_note["unsized"]) == ["no pixel size"] * 2
    assert table.area_with_margin["unsized"].isna().all()
    assert list(table.cut_by_frame) == [False, True] * 2

    skinseg.export(study, out, "overlay")
    white = (np.array(Image.open(out / "overlays/sized.png")) == 255).all(2)
    assert list(np.flatnonzero(white[55])) == [30, 120]
    with pytest.raises(skinseg.SkinsegError, match="csv would be overwritten"):
        skinseg.predict("starter", [tmp_path / "in/sized.png"], out)
    for wrong in (-1, 101, math.nan):
        with pytest.raises(skinseg.SkinsegError, match="from 0 to 100 mm"):
            run("configure", study, "--margin-mm", wrong)
    skinseg.set_margin(study, 0)
    skinseg.export(study, out)
    assert not path.exists()


def test_predict_measures_as_an_export_of_its_masks_does(tmp_path):
    image = picture(tmp_path / "in" / "a.png", photograph(1)[0])
    for _ in range(2):
        run("predict", "starter", image, "--out", tmp_path / "found", "--pixel-mm", 0.5)
    found = pd.read_csv(tmp_path / "found" / "measurements.csv")
    assert found.area.sum() == np.sum(np.array(Image.open(tmp_path / "found/a.png")) == 3) / 4 > 0
    skinseg.add(tmp_path / "study", [image], tmp_path / "found")
    skinseg.Study(tmp_path / "study").configure(pixel_mm=0.5)
    skinseg.export(tmp_path / "study", tmp_path / "out")
    pd.testing.assert_frame_equal(found, pd.read_csv(tmp_path / "out" / "measurements.csv"))

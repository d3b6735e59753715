import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.formats.cubes.envi import write_cube
from tests.making import counts, envi

RAW, WHITE, DARK = counts(0) + 200, counts(1) + 900, counts(2)


def values(path, **options):
    return np.asarray(skinseg.open_cube(path, **options).data)


def lines(reference):
    return reference.mean(1, keepdims=True)


@pytest.mark.parametrize(
    ("white", "dark"),
    [
        ("WHITEREF_a", "DARKREF_a"),
        ("whiteReference", "darkReference"),
        ("a_white", "a_dark"),
        ("White", "Dark"),
    ],
)
@pytest.mark.parametrize("rows", [1, 5, 12])
def test_references_beside_the_cube(tmp_path, white, dark, rows):
    envi(tmp_path / f"{white}.hdr", WHITE[:, :rows], "bil")
    envi(tmp_path / f"{dark}.hdr", DARK[:, :rows], "bip")
    bright, black = (
        each.astype(float) if rows == 12 else lines(each[:, :rows]) for each in (WHITE, DARK)
    )
    cube = skinseg.open_cube(envi(tmp_path / "a.hdr", RAW))
    assert np.allclose(cube.data, (RAW - black) / (bright - black))
    assert np.allclose(cube.spectrum(7, 9), ((RAW - black) / (bright - black))[:, 7, 9])
    assert (cube.scale, white in cube.calibration.description) == ("reflectance", True)


def test_a_line_scanner_averages_and_corrects_for_exposure(tmp_path):
    white_dark = counts(3)
    for name, stored, exposure in (
        ("WHITEREF_a", WHITE, 10),
        ("DARKREF_a", DARK, 25),
        ("WHITEDARKREF_a", white_dark, 10),
        ("a", RAW, 25),
    ):
        envi(
            tmp_path / "a" / "capture" / f"{name}.hdr",
            stored,
            extra=f"sensor type = Specim FX10\ntint = {exposure}",
        )
    assert np.allclose(
        values(tmp_path / "a"), (RAW - lines(DARK)) / (lines(WHITE) - lines(white_dark)) * 10 / 25
    )


def test_another_cubes_references_are_not_borrowed(tmp_path):
    envi(tmp_path / "WHITEREF_b.hdr", WHITE)
    envi(tmp_path / "b.hdr", counts(5))
    envi(tmp_path / "whiteReference.hdr", WHITE[..., :9])
    envi(tmp_path / "white_patient.hdr", WHITE)
    assert np.array_equal(values(envi(tmp_path / "a.hdr", RAW)), RAW)


def test_a_reference_that_does_not_fit_is_refused(tmp_path):
    envi(tmp_path / "WHITEREF_a.hdr", WHITE[..., :9])
    with pytest.raises(skinseg.SkinsegError, match="9 columns"):
        skinseg.open_cube(envi(tmp_path / "a.hdr", RAW))


def test_calibration_is_never_applied_twice(tmp_path):
    white = envi(tmp_path / "white.hdr", WHITE)
    once = skinseg.open_cube(envi(tmp_path / "a.hdr", RAW))
    write_cube(tmp_path / "exported.hdr", once)
    envi(tmp_path / "processed.hdr", np.asarray(once.data))
    for name in ("exported.hdr", "processed.hdr"):
        assert np.array_equal(values(tmp_path / name), once.data)
        with pytest.raises(skinseg.SkinsegError, match="twice"):
            skinseg.open_cube(tmp_path / name, white=white)


def test_a_white_tile_in_the_picture(tmp_path):
    path, dark = envi(tmp_path / "a.hdr", RAW), envi(tmp_path / "other" / "d.hdr", DARK[:, :1])
    light = RAW - DARK[:, :1].astype(float)
    assert np.allclose(
        values(path, white_region=(2, 3, 6, 8), dark=dark),
        light / light[:, 2:6, 3:8].mean((1, 2), keepdims=True),
    )
    with pytest.raises(skinseg.SkinsegError, match="inside"):
        skinseg.open_cube(path, white_region=(2, 3, 60, 8))


def test_dead_pixels_have_no_data(tmp_path):
    white = WHITE.copy()
    white[:, 4, 5] = DARK[:, 4, 5]
    envi(tmp_path / "white.hdr", white)
    envi(tmp_path / "dark.hdr", DARK)
    assert np.argwhere(np.isnan(values(envi(tmp_path / "a.hdr", RAW))).any(0)).tolist() == [[4, 5]]

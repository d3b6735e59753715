import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.imaging.digest import make_digest
from napari_skinseg.imaging.hair import close_over_hair, remove_hair
from napari_skinseg.imaging.views import VIEWS, Choices
from napari_skinseg.study.sample import sample_cases
from tests.making import blob


def test_true_colour_agrees_with_colour_science():
    with np.printoptions():  # Importing it changes NumPy's printing.
        import colour
    wavelengths = np.arange(400.0, 781, 5)
    for patch in list(colour.SDS_COLOURCHECKERS["BabelColor Average"].values())[:6]:
        spectrum = np.interp(wavelengths, patch.wavelengths, patch.values)
        cube = skinseg.Cube.from_array(np.tile(spectrum[:, None, None], (1, 4, 4)), wavelengths)
        expected = colour.XYZ_to_sRGB(
            colour.sd_to_XYZ(patch, illuminant=colour.SDS_ILLUMINANTS["D65"]) / 100
        )
        assert make_digest(cube).colour[0, 0] == pytest.approx(255 * expected, abs=2)


@pytest.mark.parametrize("name", VIEWS)
def test_each_view_shows_a_visible_lesion(name):
    sample = next(
        sample_cases(1, (64, 80, 40), 1, ["pigmented" if name == "Melanin" else "vascular"])
    )
    cube = skinseg.Cube.from_array(sample.reflectance, sample.wavelengths)
    shown = VIEWS[name].render(make_digest(cube), Choices(pixel=(32, 40))).astype(float)
    lesion, skin = (shown[sample.scene.labels == value] for value in (3, 2))
    assert VIEWS[name].obstacle(cube) is None
    assert np.abs(lesion.mean(0) - skin.mean(0)).max() > 0.3 * skin.std(0).min()


def test_views_say_why_a_cube_cannot_support_them():
    infrared = skinseg.Cube.from_array(np.ones((10, 4, 4)), np.linspace(700, 1000, 10))
    assert "505 nm" in VIEWS["True colour"].obstacle(infrared)
    assert "520 to 595 nm" in VIEWS["Haemoglobin"].obstacle(infrared)
    assert "calibrate" in VIEWS["Melanin"].obstacle(
        skinseg.Cube.from_array(np.full((3, 4, 4), 900))
    )


@pytest.mark.parametrize("bands", [3, 8])
def test_closings_remove_a_hair_and_keep_the_lesion(bands):
    lesion = blob((120, 160), radius=0.2)
    clean = (
        np.where(lesion, 0.3, 0.6).astype(np.float32)
        * np.linspace(0.6, 1, bands, dtype=np.float32)[:, None, None]
    )
    hairy = clean.copy()
    hairy[:, 20:22] = 0.05
    assert np.abs(close_over_hair(hairy) - clean).mean() < 0.002
    cleaned = remove_hair(hairy)
    assert np.abs(cleaned - remove_hair(clean)).mean() < 0.002
    assert cleaned[:, lesion].mean() < 0.6 * cleaned[:, ~lesion].mean()

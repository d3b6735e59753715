"""Registering bands. The shifts are planted by SciPy."""

import numpy as np
import pytest
from scipy import ndimage

import napari_skinseg as skinseg

WAVELENGTHS = np.linspace(460, 900, 12)
STAYS = 2  # The band nearest to 560 nm.


def scene(random):
    """Two textures, of which one fades and the other reverses towards the infrared."""
    blood, melanin = ndimage.gaussian_filter(random.normal(size=(2, 130, 150)), (0, 2, 2))
    share = np.linspace(0, 1, len(WAVELENGTHS))[:, None, None]
    return 0.4 * np.exp((1 - share) * blood + (0.4 - share) * melanin)


@pytest.mark.parametrize("seed", range(3))
def test_moved_bands_are_put_back(seed):
    random = np.random.default_rng(seed)
    still = scene(random)
    moves = np.cumsum(random.normal(0.6, 1, (len(still), 2)), 0)
    moves -= moves[STAYS]
    moved = np.array(
        [ndimage.shift(*each, mode="nearest") for each in zip(still, moves, strict=True)]
    )
    moved[7] = np.nan
    aligned = skinseg.align_bands(skinseg.Cube.from_array(moved[:, 15:-15, 15:-15], WAVELENGTHS))
    good = np.arange(len(still)) != 7
    assert np.abs(aligned.shifts - moves)[good].max() < 0.15
    values = aligned.read()
    before, after = (
        np.nanmean(np.abs(each - still[:, 15:-15, 15:-15]))
        for each in (moved[:, 15:-15, 15:-15], values)
    )
    assert after < before / 10
    assert np.isnan(values[-1, -1]).all() and np.isfinite(values[STAYS]).all()
    np.testing.assert_array_equal(aligned.data[3:9, 90:, :7], values[3:9, 90:, :7])
    np.testing.assert_array_equal(aligned.spectrum(99, 0), values[:, 99, 0])


@pytest.mark.parametrize("kind", ["skin", "noise", "flat", "tiny"])
def test_a_still_cube_is_left_alone(kind):
    random = np.random.default_rng(0)
    values = {
        "skin": scene(random) + random.normal(0, 0.004, (12, 130, 150)),
        "noise": random.random((12, 48, 64)),
        "flat": np.zeros((12, 48, 64)),
        "tiny": random.random((12, 3, 2)),
    }[kind]
    cube = skinseg.Cube.from_array(values, WAVELENGTHS)
    assert skinseg.align_bands(cube) is cube


@pytest.mark.parametrize("fault", ["dead", "negative", "frame", "glare", "noise"])
def test_a_camera_s_faults_do_not_hold_the_bands_back(fault):
    random = np.random.default_rng(0)
    texture = ndimage.gaussian_filter(random.normal(size=(130, 150)), 2)
    moves = (np.arange(12) - STAYS)[:, None] * [0.7, -0.9]
    values = np.array([0.4 + 0.1 * ndimage.shift(texture, each, mode="wrap") for each in moves])
    radius = np.hypot(*(np.mgrid[:130, :150] - 70))
    if fault in ("dead", "negative"):
        values[STAYS] = 0 if fault == "dead" else random.normal(-0.001, 0.01, radius.shape)
    elif fault == "frame":
        values[:, radius > 60] = 0
    elif fault == "glare":
        values[:, radius < 14] = 1.5
    else:
        values += random.normal(0, 0.035, values.shape)
    errors = skinseg.align_bands(skinseg.Cube.from_array(values, WAVELENGTHS)).shifts - moves
    assert np.abs(errors - np.median(errors, 0)).max() < (0.5 if fault == "noise" else 0.15)

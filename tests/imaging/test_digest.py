import os

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.imaging.digest import make_digest
from napari_skinseg.imaging.digest_cache import digest_of
from napari_skinseg.study.sample import sample_cases
from tests.making import blob, envi


@pytest.fixture(scope="module")
def sample():
    return next(sample_cases(1, (200, 300, 120), seed=4))


def test_spectra_are_rebuilt_to_within_the_noise(sample):
    digest = make_digest(skinseg.Cube.from_array(sample.reflectance, sample.wavelengths))
    clean = sample.scene.render(sample.wavelengths, None)
    assert (
        np.abs(digest.project(np.eye(120)) - clean).mean()
        < np.abs(sample.reflectance - clean).mean() / 2
    )


@pytest.mark.parametrize("first_band", [85, 100, 116])
def test_a_small_lesion_in_three_infrared_bands_survives(sample, first_band):
    lesion, bands = blob((200, 300), (0.3, 0.6), 0.02), slice(first_band, first_band + 3)
    cube = sample.reflectance.copy()
    cube[bands, lesion] *= 0.9
    rebuilt = make_digest(skinseg.Cube.from_array(cube, sample.wavelengths)).project(np.eye(120))
    dip = 1 - rebuilt[bands, lesion].mean() / sample.reflectance[bands, lesion].mean()
    assert 0.07 < dip < 0.11


def test_missing_data_is_marked_and_never_spreads(sample):
    cube = sample.reflectance.copy()
    cube[:, 10:14, 20:30], cube[7], cube[30, 100, 100] = np.nan, np.nan, np.inf
    digest = make_digest(skinseg.Cube.from_array(cube, sample.wavelengths))
    assert np.isfinite(digest.scores).all()
    assert np.count_nonzero(~digest.valid_mask) == 40
    assert not digest.valid_mask[10:14, 20:30].any()


def test_a_large_cube_is_binned_in_place():
    cube = np.zeros((4, 901, 1203), np.float32)
    cube[:, 400:600, 800:1000] = 0.5
    digest = make_digest(skinseg.Cube.from_array(cube))
    assert digest.scores.shape[1:] == (451, 602)
    assert np.argwhere(digest.project(np.eye(4))[0] > 0.25).mean(0) == pytest.approx(
        [249.5, 449.5], abs=1
    )


def test_the_cache_is_private_survives_damage_and_follows_edits(sample, tmp_path):
    header = envi(tmp_path / "a.hdr", sample.reflectance, wavelengths=None)
    cache = tmp_path / "cache"
    first = digest_of(skinseg.open_cube(header), cache)
    assert np.array_equal(digest_of(skinseg.open_cube(header), cache).scores, first.scores)
    assert os.name == "nt" or cache.stat().st_mode & 0o077 == 0
    next(cache.iterdir()).write_bytes(b"damaged")
    assert np.array_equal(digest_of(skinseg.open_cube(header), cache).scores, first.scores)
    edited = sample.reflectance.copy()
    edited[:, 50:53, 50:53] = 0
    after = digest_of(skinseg.open_cube(envi(header, edited, wavelengths=None)), cache)
    assert abs(after.project(np.eye(120))[:, 51, 51].mean()) < 0.02

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import basic_indices

import napari_skinseg as skinseg
from tests.making import counts, envi

SHUFFLED = [660, 450, 760, 520, 575]


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@given(index=basic_indices((5, 12, 16), allow_newaxis=True))
def test_any_index_matches_numpy(tmp_path, interleave, index):
    cube = skinseg.open_cube(envi(tmp_path / "a.hdr", counts(), interleave, SHUFFLED))
    assert np.array_equal(cube.data[index], counts()[np.argsort(SHUFFLED)][index])


def test_lists_and_bad_indices():
    cube = skinseg.Cube.from_array(counts())
    assert np.array_equal(cube.data[[4, 0], :, [3, 9]], counts()[[4, 0], :, [3, 9]])
    assert np.array_equal(cube.spectrum(3, 4), counts()[:, 3, 4])
    assert np.asarray(cube.data).dtype == np.float32
    with pytest.raises(IndexError):
        cube.spectrum(12, 0)


def test_a_band_of_a_large_pixel_interleaved_cube(tmp_path):
    stored = counts(shape=(40, 300, 300))
    cube = skinseg.open_cube(envi(tmp_path / "a.hdr", stored, "bip", None))
    assert np.array_equal(cube.data[17], stored[17])


@pytest.mark.parametrize("interleave", ["bsq", "bip"])
def test_a_cube_that_vanishes_or_shrinks_is_refused_not_fatal(tmp_path, interleave):
    cube = skinseg.open_cube(
        envi(tmp_path / "a.hdr", counts(shape=(40, 300, 300)), interleave, None)
    )
    cube.data[0]
    if sys.platform == "win32":  # It protects a file that is mapped into memory.
        cube.release()
    (tmp_path / "a.raw").write_bytes(b"")
    with pytest.raises(skinseg.SkinsegError, match="truncated"):
        cube.data[1]
    (tmp_path / "a.raw").unlink()
    with pytest.raises(skinseg.SkinsegError, match="not found"):
        cube.spectrum(0, 0)


def test_an_unknown_scale_is_refused():
    with pytest.raises(skinseg.SkinsegError, match="reflectance, counts, photograph"):
        skinseg.Cube.from_array(counts(), scale="radiance")

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

import napari_skinseg as skinseg

CODECS = {
    uid.JPEGLossless: lambda pixels, bits: imagecodecs.jpeg8_encode(
        pixels, lossless=True, predictor=4, bitspersample=bits
    ),
    uid.JPEGLosslessSV1: lambda pixels, bits: imagecodecs.jpeg8_encode(
        pixels, lossless=True, bitspersample=bits
    ),
    uid.JPEGLSLossless: lambda pixels, _: imagecodecs.jpegls_encode(pixels),
    uid.JPEG2000Lossless: lambda pixels, bits: imagecodecs.jpeg2k_encode(
        pixels, codecformat="j2k", reversible=True, bitspersample=bits
    ),
    uid.HTJ2KLossless: lambda pixels, _: imagecodecs.htj2k_encode(pixels, reversible=True),
}


def dicom(path, pixels, bits=8, syntax=None, **tags):
    data = pydicom.Dataset()
    data.SOPClassUID = uid.VLPhotographicImageStorage
    data.set_pixel_data(pixels, "RGB" if pixels.ndim == 3 else "MONOCHROME2", bits)
    if syntax:
        data.file_meta.TransferSyntaxUID = syntax
        data.PixelData = pydicom.encaps.encapsulate([CODECS[syntax](pixels, bits)])
    data.update(tags)
    data.save_as(path, enforce_file_format=True)
    return path


def noise(shape=(12, 16, 3), bits=8):
    return np.random.default_rng(0).integers(0, 2**bits, shape).astype("u1" if bits == 8 else "u2")


@pytest.mark.parametrize("syntax", CODECS)
@pytest.mark.parametrize("shape", [(12, 16, 3), (12, 16)])
@pytest.mark.parametrize("bits", [8, 12, 16])
def test_lossless_compression_loses_nothing(tmp_path, syntax, shape, bits):
    pixels = noise(shape, bits)
    cube = skinseg.open_cube(dicom(tmp_path / "a.dcm", pixels, bits, syntax))
    expected = np.broadcast_to(np.atleast_3d(pixels).transpose(2, 0, 1), (3, 12, 16))
    np.testing.assert_allclose(cube.data, expected / (2**bits - 1), atol=1e-5)


def test_lossless_luminance_and_chroma(tmp_path):
    pixels = np.full((12, 16, 3), [124, 86, 182], "u1")  # BT.601 for the colour below.
    path = dicom(
        tmp_path / "a.dcm", pixels, 8, uid.JPEGLosslessSV1, PhotometricInterpretation="YBR_FULL"
    )
    assert 255 * skinseg.open_cube(path).spectrum(1, 1) == pytest.approx([200, 100, 50], abs=1)


@pytest.mark.parametrize("syntax", sorted(set(CODECS) - {uid.JPEG2000Lossless}))
def test_a_frame_of_another_size_than_its_tags_is_refused(tmp_path, syntax):
    with pytest.raises(skinseg.SkinsegError, match=r"a\.dcm"):
        skinseg.open_cube(dicom(tmp_path / "a.dcm", noise(), 8, syntax, Rows=16, Columns=12)).read()


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    "spacing", [rb"1e999\1e999", rb"-0.02\-0.02", rb"words\0.020", rb"1.0\2.0\3.0"]
)
def test_an_impossible_spacing_is_remarked_on(tmp_path, spacing):
    path = dicom(tmp_path / "a.dcm", noise(), PixelSpacing=["0.125", "0.125"])
    path.write_bytes(path.read_bytes().replace(rb"0.125\0.125", spacing))
    cube = skinseg.open_cube(path)
    assert cube.pixel_mm is None and "spacing" in cube.remarks[0]


@pytest.mark.parametrize("shape", [(12, 16, 3), (48, 64, 3)])
def test_a_colour_tag_that_does_not_fit_the_pixels_is_refused(tmp_path, shape):
    path = dicom(tmp_path / "a.dcm", noise(shape), PhotometricInterpretation="YBR_FULL_422")
    with pytest.raises(skinseg.SkinsegError, match="YBR_FULL_422"):
        skinseg.open_cube(path)
    assert skinseg.open_cube(path, reader_version=2).shape[1:] == shape[:2]

"""What headers, conventions and colour profiles say about a file's values."""

import os

import h5py
import imagecodecs
import numpy as np
import pydicom
import pytest
import scipy.io
import tifffile
from PIL import Image

import napari_skinseg as skinseg
from napari_skinseg.formats.reading_options import Reading
from napari_skinseg.study.cubes import open_case, recalibrate
from tests.making import ROOT, WAVELENGTHS, counts, envi, photograph, picture

CUBE = counts()
COLOURS = photograph(shape=(24, 32))[0]
DEEP = COLOURS * np.uint16(257)
PLANES = COLOURS.transpose(2, 0, 1) / 255


def values(path, **options):
    return np.asarray(skinseg.open_cube(path, **options).data)


def test_a_bad_band_has_no_data_and_no_say_in_the_scale(tmp_path):
    stored = (CUBE / 200).astype("f4")
    stored[3] = 50
    wild = envi(tmp_path / "wild.hdr", stored)
    listed = envi(tmp_path / "listed.hdr", stored, extra="bbl = {1.0e+00, 1, 1, 0.0, 1}")
    assert np.isnan(values(listed)).all((1, 2)).tolist() == [False, False, False, True, False]
    assert np.array_equal(values(listed, reader_version=1), stored)
    assert {skinseg.open_cube(path).scale for path in (wild, listed)} == {"reflectance"}
    dead = envi(tmp_path / "dead.hdr", CUBE * np.array([0, 0, 0, 1, 1], "u2")[:, None, None])
    assert skinseg.open_cube(dead).scale == "counts"


def test_reflectance_gains(tmp_path):
    extra = (
        "data gain values = {9,9,9,9,9}\n"
        "data reflectance gain values = {.001,.002,.003,.004,.005}\n"
        "data reflectance offset values = {.1,.1,.1,.1,.1}"
    )
    expected = CUBE * np.arange(1, 6)[:, None, None] / 1000 + 0.1
    assert np.allclose(values(envi(tmp_path / "a.hdr", CUBE, extra=extra)), expected)


@pytest.mark.parametrize("on_white", ["", "reflectance scale factor = 4095"])
def test_a_capture_with_the_sensors_ceiling_as_its_scale_is_calibrated(tmp_path, on_white):
    scan = envi(tmp_path / "a.hdr", CUBE, extra="reflectance scale factor = 4095")
    assert np.allclose(values(scan), CUBE / 4095)
    white = envi(tmp_path / "tiles" / "tile.hdr", CUBE * 4, extra=on_white)
    assert np.allclose(values(scan, white=white), 0.25)
    skinseg.add(tmp_path / "study", [scan])
    study = skinseg.Study(tmp_path / "study")
    recalibrate(study, ["a"], Reading(white=white))
    assert np.allclose(open_case(study, study.case("a")).data, 0.25)
    envi(tmp_path / "white.hdr", CUBE * 2, extra=on_white)
    assert np.allclose(values(scan), 0.5)
    finished = envi(tmp_path / "b.hdr", CUBE, extra="reflectance scale factor = 10000")
    assert np.allclose(values(finished), CUBE / 10000)


@pytest.mark.parametrize("classic", [True, False])
@pytest.mark.parametrize(
    ("attributes", "missing"),
    [
        ({"_FillValue": np.int16(-1), "missing_value": np.int16(7)}, [65535, 7]),
        ({"missing_value": np.array([7, 9], "i2")}, [7, 9]),
        ({"valid_range": np.array([8, -20000], "i2")}, [65535, 7]),
        ({"valid_min": np.int16(8)}, [7]),
    ],
)
def test_netcdf_conventions(tmp_path, classic, attributes, missing):
    stored = np.full(CUBE.shape, 40000, "u2")
    stored[:, 0, :3] = 65535, 7, 9
    attributes = attributes | {"_Unsigned": "true", "scale_factor": np.float64(1e-5)}
    if classic:
        with scipy.io.netcdf_file(tmp_path / "a.nc", "w") as file:
            for name, size in zip(("band", "y", "x"), CUBE.shape, strict=True):
                file.createDimension(name, size)
            variable = file.createVariable("reflectance", "h", ("band", "y", "x"))
            variable[:] = stored.view("i2")
            for name, value in attributes.items():
                setattr(variable, name, value)
    else:
        with h5py.File(tmp_path / "a.nc", "w") as file:
            file.create_dataset("reflectance", data=stored.view("i2")).attrs.update(attributes)
    expected = np.where(np.isin(stored, missing), np.nan, stored * 1e-5)
    np.testing.assert_allclose(values(tmp_path / "a.nc"), expected, rtol=1e-5)


def thumbnail_first(path):
    with tifffile.TiffWriter(path) as file:
        file.write(COLOURS[::2, ::2], photometric="rgb", subfiletype=1)
        file.write(COLOURS, photometric="rgb")


def dicom(path, **tags):
    data = pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.VLPhotographicImageStorage
    data.set_pixel_data(COLOURS, "RGB", 8)
    data.update(tags)
    data.save_as(path, enforce_file_format=True)
    return path


PHOTOGRAPHS = {
    "planes.tif": lambda path: tifffile.imwrite(
        path, DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    ),
    "thumbnail.tif": thumbnail_first,
    "cmyk.tif": lambda path: Image.fromarray(COLOURS).convert("CMYK").save(path),
    "alpha.tif": lambda path: tifffile.imwrite(
        path, np.dstack([DEEP, np.full_like(DEEP[..., 0], 65535)]), photometric="rgb"
    ),
    "png.tif": lambda path: picture(path, COLOURS, format="PNG"),
    "tiff.jpg": lambda path: tifffile.imwrite(path, DEEP, photometric="rgb"),
    "a.dcm": dicom,
    "IM0001": dicom,
}


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_a_photograph_however_it_is_stored(tmp_path, name):
    PHOTOGRAPHS[name](tmp_path / name)
    plan = skinseg.add(tmp_path / "study", [tmp_path])
    assert [entry.image.case.recording.scale for entry in plan.entries] == ["photograph"]
    np.testing.assert_allclose(values(tmp_path / name), PLANES, atol=1e-5)


@pytest.mark.parametrize("name", ["a.HEIC", "heic.jpg"])
def test_a_heic_photograph(tmp_path, name):
    """The file is lossless, and its bytes count up, colour by colour and pixel by pixel."""
    (tmp_path / name).write_bytes((ROOT / "tests" / "formats" / "ramp.heic").read_bytes())
    plan = skinseg.add(tmp_path / "study", [tmp_path])
    assert [entry.image.case.recording.scale for entry in plan.entries] == ["photograph"]
    ramp = np.arange(24 * 32 * 3).reshape(24, 32, 3) % 256
    np.testing.assert_allclose(values(tmp_path / name), ramp.transpose(2, 0, 1) / 255, atol=1e-5)


def test_an_alpha_sample_is_no_band(tmp_path):
    options = {"photometric": "minisblack", "planarconfig": "contig"}
    grey = np.dstack([COLOURS[..., 0], np.full_like(COLOURS[..., 0], 255)])
    tifffile.imwrite(tmp_path / "grey.tif", grey, extrasamples=[2], **options)
    assert np.allclose(values(tmp_path / "grey.tif"), PLANES[[0, 0, 0]])
    last = CUBE.transpose(1, 2, 0)
    tifffile.imwrite(tmp_path / "cube.tif", last, extrasamples=[0, 0, 0, 2], **options)
    assert np.array_equal(values(tmp_path / "cube.tif"), CUBE[:4])


def test_dicom_gives_the_pixel_size_if_its_pixels_are_square(tmp_path):
    dicom(tmp_path / "square.dcm", PixelSpacing=[0.02, 0.02])
    dicom(tmp_path / "tall.dcm", PixelSpacing=[0.04, 0.02])
    plan = skinseg.add(tmp_path / "study", [tmp_path])
    assert [case.pixel_mm for case in skinseg.Study(tmp_path / "study").cases] == [0.02, None]
    assert "tall: its pixels are not square" in " ".join(plan.notes)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "deep.tif"])
def test_an_icc_profile_is_applied(tmp_path, name):
    primaries = [0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1]
    linear = imagecodecs.cms_profile(
        "rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=1.0
    )
    if name == "deep.tif":
        tifffile.imwrite(tmp_path / name, DEEP, photometric="rgb", iccprofile=linear)
    else:
        picture(tmp_path / name, COLOURS, icc_profile=linear)
    assert np.allclose(values(tmp_path / name), 1.055 * PLANES ** (1 / 2.4) - 0.055, atol=0.01)
    assert np.allclose(values(tmp_path / name, reader_version=1), PLANES)


ONE_BAND = {
    "a.hdr": lambda path: envi(path, CUBE[:1], wavelengths=[850]),
    "a.npy": lambda path: np.save(path, CUBE[0]),
    "last.npy": lambda path: np.save(path, CUBE[0, ..., None]),
    "a.mat": lambda path: scipy.io.savemat(path, {"infrared": CUBE[0]}),
    "a.tif": lambda path: tifffile.imwrite(path, CUBE[0].astype("f4")),
}


@pytest.mark.parametrize("name", ONE_BAND)
def test_one_band_is_a_cube(tmp_path, name):
    ONE_BAND[name](tmp_path / name)
    assert np.array_equal(values(tmp_path / name), CUBE[:1])
    assert skinseg.add(tmp_path / "study", [tmp_path]).tally() == "1 new case and 0 masks."


@pytest.mark.parametrize("cell", ["52O.5", "n/a", "#REF!"])
def test_a_bad_cell_in_a_wavelength_list_is_named(tmp_path, cell):
    np.save(tmp_path / "a.npy", CUBE)
    (tmp_path / "wavelengths.txt").write_text(f"450\n{cell}\n575\n660\n760\n")
    cube = skinseg.open_cube(tmp_path / "a.npy")
    assert (cube.wavelengths, cell in cube.remarks[0]) == (None, True)


def test_a_new_file_is_seen_though_its_folder_keeps_its_time(tmp_path):
    scan = envi(tmp_path / "a.hdr", CUBE)
    os.utime(tmp_path, (1e9, 1e9))
    assert skinseg.open_cube(scan).wavelengths.tolist() == WAVELENGTHS
    envi(tmp_path / "white.hdr", CUBE * 2)
    os.utime(tmp_path, (1e9, 1e9))
    assert np.allclose(values(scan), 0.5)


def test_a_cube_with_bad_bands_has_a_cache_key_for_each_stated_scale(tmp_path):
    path = envi(tmp_path / "a.hdr", CUBE, extra="bbl = {1, 1, 1, 0, 1}")
    first, second = (skinseg.open_cube(path, reflectance_scale=full) for full in (4095, 10000))
    assert first.key != second.key

import contextlib
import json

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import napari_skinseg as skinseg
from tests.making import ENVI_TYPES, SHARED, WAVELENGTHS, counts, envi, needs_shared, picture

CUBE = counts()
LAST = CUBE.transpose(1, 2, 0)


def check(path, expected=CUBE, wavelengths=WAVELENGTHS, **options):
    cube = skinseg.open_cube(path, **options)
    np.testing.assert_allclose(np.asarray(cube.data), expected, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(cube.data[2, 3:9, 4], expected[2, 3:9, 4], rtol=1e-5, atol=1e-6)
    assert (
        cube.wavelengths is None
        if wavelengths is None
        else cube.wavelengths == pytest.approx(wavelengths)
    )
    return cube


@needs_shared
@pytest.mark.parametrize(
    "folder", sorted((SHARED / "files" / "cubes").glob("*")), ids=lambda path: path.name
)
def test_shared_cubes(folder):
    case = json.loads((folder / "case.json").read_bytes())
    if "refuse" in case:
        with pytest.raises(skinseg.SkinsegError, match="|".join(case["refuse"])):
            skinseg.open_cube(folder / case["open"])
    else:
        check(folder / case["open"], np.load(folder / "expected.npy"), case["wavelengths_nm"])


@needs_shared
def test_real_camera_files():
    real = SHARED / "files" / "real"
    shapes = {
        "plantcv/corn-kernel-hyperspectral.hdr": (580, 31, 43),
        "plantcv/darkReference.hdr": (978, 1, 1600),
        "specim-lumo": (363, 1, 384),
        "specim-fenix": (450, 38, 23),
    }
    for name, shape in shapes.items():
        cube = skinseg.open_cube(real / name)
        assert (np.asarray(cube.data).shape, cube.calibration) == (shape, None)
    with pytest.raises(skinseg.SkinsegError, match="fpipy"):
        skinseg.open_cube(real / "fpi")
    capture, white, black = (
        real / "specim-white-dark" / f"{name}.nc" for name in ("capture", "white", "black")
    )
    raw = [
        np.asarray(skinseg.open_cube(path, find_references=False).data)
        for path in (capture, white, black)
    ]
    assert np.allclose(
        skinseg.open_cube(capture, white=white, dark=black).data,
        (raw[0] - raw[2]) / (raw[1] - raw[2]),
    )


@given(
    kind=st.sampled_from(list(ENVI_TYPES)),
    order=st.sampled_from("<>"),
    interleave=st.sampled_from(["bsq", "bil", "bip"]),
    offset=st.sampled_from([0, 7]),
    suffix=st.sampled_from([".raw", ".IMG", "", ".hyspex", ".b16"]),
    spelling=st.sampled_from([str.upper, str.title, str]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n; a = {comment\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "latin-1", "utf-16"]),
    unit=st.sampled_from([1, 1e-3]),
    by_data=st.booleans(),
)
def test_envi_in_any_spelling(
    tmp_path_factory,
    kind,
    order,
    interleave,
    offset,
    suffix,
    spelling,
    line_end,
    encoding,
    unit,
    by_data,
):
    listed, extra = [at * unit for at in WAVELENGTHS], "description = {at 21 °C,\n lines = 3}"
    path = envi(
        tmp_path_factory.mktemp("envi") / "a.hdr",
        CUBE.astype(order + kind),
        interleave,
        listed,
        extra,
        suffix,
        offset,
    )
    path.write_bytes(
        spelling(path.read_text("utf-8"))
        .replace("}", ",}")
        .replace("\n", line_end)
        .encode(encoding)
    )
    check(path.with_suffix(suffix) if by_data else path)


def test_envi_scaling_and_no_data(tmp_path):
    extra = (
        "data gain values = {1,2,3,4,5}\ndata offset values = {5,4,3,2,1}\nreflectance scale factor"
        " = 1000\ndata ignore value = 50"
    )
    expected = (CUBE * np.arange(1, 6)[:, None, None] + np.arange(5, 0, -1)[:, None, None]) / 1000
    assert (
        check(
            envi(tmp_path / "a.hdr", CUBE, extra=extra), np.where(CUBE == 50, np.nan, expected)
        ).scale
        == "reflectance"
    )
    lowest = np.where(CUBE == 50, np.finfo("f4").min, CUBE).astype("f4")
    check(
        envi(tmp_path / "b.hdr", lowest, extra="data ignore value = -3.4028235e+38"),
        np.where(CUBE == 50, np.nan, CUBE),
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("lines = 12", "lines = 13", "truncated"),
        ("data type = 12", "data type = 1", "is wrong"),
        ("data type = 12", "data type = 6", "real number"),
        ("samples = 16", "samples = 99999999999", "too large"),
        ("samples = 16", "samples = -4", "whole number"),
        ("samples = 16", "", "'samples' is missing"),
        ("interleave = bsq", "", "interleave"),
        ("450, ", "", "4 wavelengths"),
        ("760}", "760", "closed braces"),
        ("ENVI", "#?RADIANCE", "not an ENVI header"),
    ],
)
def test_a_faulty_header_is_refused_by_its_cause(tmp_path, old, new, cause):
    path = envi(tmp_path / "a.hdr", CUBE)
    path.write_text(path.read_text("utf-8").replace(old, new))
    with pytest.raises(skinseg.SkinsegError, match=cause):
        skinseg.open_cube(path)


def test_two_possible_data_files_are_refused_until_one_is_named(tmp_path):
    envi(tmp_path / "a.hdr", counts(1), suffix=".dat")
    with pytest.raises(skinseg.SkinsegError, match="Open the data file"):
        skinseg.open_cube(envi(tmp_path / "a.hdr", CUBE))
    check(tmp_path / "a.raw")


def write_hdf5(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("scan/hypercube", data=LAST, **options)
        file["scan/hypercube"].attrs["wavelengths"] = WAVELENGTHS
        file["scan/rgb"] = LAST[..., :3]


def write_netcdf(path):
    with scipy.io.netcdf_file(path, "w") as file:
        for name, size in (("x", 16), ("band", 5), ("y", 12)):
            file.createDimension(name, size)
        stored = file.createVariable("radiance", "h", ("x", "band", "y"))
        stored[:], stored.scale_factor = 2 * CUBE.transpose(2, 0, 1), 0.5
        file.createVariable("wavelength", "d", ("band",))[:] = WAVELENGTHS


def write_matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["cube"], file["bands"] = LAST.T, np.array([WAVELENGTHS]).T
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file")


def write_bands(path):
    for plane, nanometres in zip(CUBE, WAVELENGTHS, strict=True):
        picture(path / f"arm2_{nanometres}nm.png", plane)


def write_uef(path):
    with tifffile.TiffWriter(path) as file:
        file.write(LAST[..., :3].astype("u1"), photometric="rgb")
        for band, plane in enumerate(CUBE):
            file.write(plane, extratags=[(65000, "f", 5, WAVELENGTHS, True)] * (band == 0))


WRITERS = {
    "plain.h5": write_hdf5,
    "packed.h5": lambda path: write_hdf5(path, compression="gzip", chunks=(4, 4, 5)),
    "classic.nc": write_netcdf,
    "five.mat": lambda path: scipy.io.savemat(
        path, {"cube": LAST, "bands": WAVELENGTHS}, do_compression=True
    ),
    "struct.mat": lambda path: scipy.io.savemat(
        path, {"scan": {"data": LAST, "lambda": WAVELENGTHS}}
    ),
    "seven.mat": write_matlab_73,
    "first.npz": lambda path: np.savez(path, cube=CUBE, wavelengths=WAVELENGTHS, mask=CUBE > 50),
    "a.ome.tif": lambda path: tifffile.imwrite(
        path, CUBE, metadata={"axes": "CYX", "Channel": {"EmissionWavelength": WAVELENGTHS}}
    ),
    "imagej.tif": lambda path: tifffile.imwrite(
        path, CUBE, imagej=True, metadata={"Labels": [f"{at} nm" for at in WAVELENGTHS]}
    ),
    "uef.tif": write_uef,
    "bands": write_bands,
}
BARE_WRITERS = {
    "last.npy": lambda path: np.save(path, LAST),
    "first.npy": lambda path: np.save(path, CUBE),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(LAST)),
    "pages.tif": lambda path: tifffile.imwrite(
        path, CUBE, compression="lzw", photometric="minisblack"
    ),
    "samples.tif": lambda path: tifffile.imwrite(
        path, LAST, planarconfig="contig", photometric="minisblack", byteorder=">"
    ),
    "planar.tif": lambda path: tifffile.imwrite(
        path, CUBE, planarconfig="separate", photometric="minisblack", compression="zlib"
    ),
    "script.tif": lambda path: tifffile.imwrite(path, LAST),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats_with_wavelengths(tmp_path, name):
    WRITERS[name](tmp_path / name)
    check(tmp_path / name)


@pytest.mark.parametrize("name", BARE_WRITERS)
def test_formats_without_wavelengths_take_stated_ones(tmp_path, name):
    BARE_WRITERS[name](tmp_path / name)
    check(tmp_path / name, wavelengths=None)
    assert (
        skinseg.open_cube(tmp_path / name, wavelengths=WAVELENGTHS).wavelengths.tolist()
        == WAVELENGTHS
    )


@pytest.mark.parametrize("name", sorted({*WRITERS, *BARE_WRITERS} - {"bands"}))
@given(share=st.floats(0, 0.98))
def test_a_cut_file_is_refused_or_still_right(tmp_path_factory, name, share):
    path = tmp_path_factory.mktemp("cut") / name
    (WRITERS | BARE_WRITERS)[name](path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with contextlib.suppress(skinseg.SkinsegError):
        cube = skinseg.open_cube(path)
        assert np.array_equal(np.asarray(cube.data), CUBE)


def test_tivita_runs_from_the_bottom_row_up(tmp_path):
    cube = counts(shape=(100, 12, 16), dtype=">f4")
    (tmp_path / "x_SpecCube.dat").write_bytes(
        np.array([16, 12, 100], ">i4").tobytes() + cube[:, ::-1].T.tobytes()
    )
    check(tmp_path / "x_SpecCube.dat", cube, list(range(500, 1000, 5)))


def test_what_a_file_leaves_open_must_be_stated(tmp_path):
    np.savez(tmp_path / "pair.npz", left=counts(1), right=CUBE)
    with pytest.raises(skinseg.SkinsegError, match="left, right"):
        skinseg.open_cube(tmp_path / "pair.npz")
    check(tmp_path / "pair.npz", wavelengths=None, variable="right")
    np.save(tmp_path / "odd.npy", counts(shape=(120, 96, 128)))
    with pytest.raises(skinseg.SkinsegError, match="band_axis"):
        skinseg.open_cube(tmp_path / "odd.npy")
    assert skinseg.open_cube(tmp_path / "odd.npy", band_axis="first").shape == (120, 96, 128)


def test_a_folder_that_lacks_a_band_is_refused(tmp_path):
    for number, plane in zip([1, 2, 3, 5, 6], CUBE, strict=True):
        picture(tmp_path / f"face_{number:02d}.png", plane)
    with pytest.raises(skinseg.SkinsegError, match="Band 4 is missing"):
        skinseg.open_cube(tmp_path)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photographs_are_turned_upright(tmp_path, name, orientation):
    stored, exif = LAST[..., :3].astype("u1"), Image.Exif()
    exif[274] = orientation
    across = stored.transpose(1, 0, 2) if orientation > 4 else stored
    upright = np.flip(across, [(), (1,), (0, 1), (0,)][(orientation - 1) % 4])
    cube = skinseg.open_cube(picture(tmp_path / name, stored, exif=exif, lossless=True))
    assert cube.scale == "photograph"
    np.testing.assert_allclose(np.asarray(cube.data), upright.transpose(2, 0, 1) / 255, rtol=1e-5)


def test_a_sixteen_bit_photograph_keeps_its_depth(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", LAST[..., :3], photometric="rgb")
    check(tmp_path / "a.tif", CUBE[:3] / 65535, None)


def test_wavelengths_come_from_the_cubes_own_group(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for group, shift in (("p1", 400), ("p2", 0)):
            file[f"{group}/cube"], file[f"{group}/wavelength"] = LAST, np.add(WAVELENGTHS, shift)
    check(tmp_path / "a.h5", variable="p2/cube")
    with pytest.raises(skinseg.SkinsegError, match="p1/cube, p2/cube"):
        skinseg.open_cube(tmp_path / "a.h5", variable="cube")


def test_a_scripts_tiff_with_more_bands_than_rows(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", counts(shape=(16, 16, 30)))
    assert skinseg.open_cube(tmp_path / "a.tif").shape == (30, 16, 16)

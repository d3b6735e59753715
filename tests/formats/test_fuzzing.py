"""Whatever is done to a file, its reader gives a sound result or a refusal.

`SKINSEG_RUNS=2000` makes this a long run, and `SKINSEG_SEED` another one.
"""

import gzip
import json
import os
import random
import re
import tracemalloc
import warnings
from contextlib import suppress

import nibabel
import nrrd
import numpy as np
import pytest
import roifile
from pycocotools import mask as rle
from pydicom import uid

import napari_skinseg as skinseg
from napari_skinseg.formats.masks.files import Mask, read_mask, write_mask
from napari_skinseg.formats.spectral_libraries import read_library
from tests.formats import test_cubes, test_dicom, test_drawing, test_outlines
from tests.formats.test_outlines import CORNERS, ON, SIZE, coco, text
from tests.making import counts, envi, picture

RUNS = int(os.environ.get("SKINSEG_RUNS", "25"))
SEED = os.environ.get("SKINSEG_SEED", "0")
MOST_BYTES = 200 << 20

ODD_VALUES = [None, True, 7, -1, 0, 0.5, 10_000, 10**30, 1e308, float("nan"), float("inf"), "", "7",
              "\ud800\0", [], [[]], [None], {}, {"type": 1}]  # fmt: skip
ODD_NUMBERS = [
    b"0",
    b"1",
    b"-1",
    b"0.5",
    b"99",
    b"10000",
    b"4294967296",
    b"1e999",
    b"nan",
    b"",
    b"x",
]
ODD_BYTES = [b"\0\0", b"\xff\xff", b"\x7f\xff", b"\x27\x10", b"\x10\x27", b"\xff\xff\xff\x7f"]


def mutated(data, chance):
    """One change to a file's JSON, its written numbers, its lines or its bytes."""
    if data.startswith(b"\x1f\x8b") and chance.random() < 0.8:
        with suppress(Exception):
            return gzip.compress(mutated(gzip.decompress(data), chance))
    if chance.random() < 0.85:
        with suppress(ValueError):
            return json.dumps(with_odd_value(json.loads(data), chance)).encode()
    at = chance.randrange(min(len(data), chance.choice([64, 400, len(data)])) + 1)
    numbers = list(re.finditer(rb"-?\d+\.?\d*", data))
    lines = data.split(b"\n")
    match chance.randrange(7):
        case 0 | 1 if numbers:
            start, end = chance.choice(numbers).span()
            return data[:start] + chance.choice(ODD_NUMBERS) + data[end:]
        case 2:
            line = chance.randrange(len(lines))
            lines[line : line + 1] = [lines[line]] * chance.choice([0, 2])
            return b"\n".join(lines)
        case 3:
            return data[:at]
        case 4:
            new = chance.choice(ODD_BYTES)
        case _:
            new = chance.randbytes(1)
    return data[:at] + new + data[at + len(new) :]


def with_odd_value(value, chance):
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.08:
        return chance.choice(ODD_VALUES)
    changed = value.copy()
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.06:
        del changed[key]
    else:
        changed[key] = with_odd_value(value[key], chance)
    return changed


def fuzz(path, write, check):
    write(path)
    whole = path.read_bytes()
    check(path)
    faults = {}
    tracemalloc.start()
    for run in range(RUNS):
        chance = random.Random(f"{SEED} {path.name} {run}")
        data = whole
        for _ in range(chance.randint(1, 3)):
            data = mutated(data, chance)
        path.write_bytes(data)
        tracemalloc.reset_peak()
        try:
            with warnings.catch_warnings(action="ignore"):
                check(path)
        except skinseg.SkinsegError as refusal:
            if path.stem not in str(refusal) or "damaged" in str(refusal):
                faults[run] = refusal
        except Exception as error:
            faults[run] = error
        if tracemalloc.get_traced_memory()[1] > MOST_BYTES:
            faults[run] = f"used {tracemalloc.get_traced_memory()[1]:,} bytes"
    tracemalloc.stop()
    assert not faults, "\n".join(f"run {run}: {fault!r:.200}" for run, fault in faults.items())


def segments(path, encoding):
    header = {
        "encoding": encoding,
        "space": "LPS",
        "space directions": [[np.nan] * 3, *np.eye(3)],
        "space origin": [2, 1, 0],
        "Segmentation_ReferenceImageExtentOffset": "2 1 0",
        "Segment0_Name": "lesion",
        "Segment0_Layer": 1,
        "Segment0_LabelValue": 1,
    }
    nrrd.write(str(path), np.array([ON[1:, 2:].T] * 2)[..., None], header)


def curved_roi(path):
    steps = np.array([0, 4, 22, 2, 16, -4, 28, 22, 3, 20, 23, 10, 23, 4, 22, 4], "f4")
    kind = roifile.ROI_TYPE.RECT
    roifile.ImagejRoi(roitype=kind, multi_coordinates=steps, shape_roi_size=len(steps)).tofile(path)


def smooth_roi(path):
    roi = roifile.ImagejRoi.frompoints(np.add(CORNERS, 0.25))
    roi.options |= roifile.ROI_OPTIONS.SPLINE_FIT
    roi.tofile(path)


def nested():
    parent = test_outlines.feature(test_drawing.WHOLE, "skin")
    parent["properties"]["childObjects"] = [test_outlines.feature(CORNERS, "lesion")]
    return json.dumps({"type": "FeatureCollection", "features": [parent]})


PACKED_RUNS = rle.encode(np.asfortranarray(ON))["counts"].decode()
MASKS = test_outlines.MASKS | {
    "nested.geojson": text(nested()),
    "packed.json": text(coco({"size": SIZE, "counts": PACKED_RUNS})),
    "shapes.json": text(
        test_outlines.labelme(
            {"label": "skin", "points": CORNERS},
            {"label": "lesion", "points": [[9, 9], [11, 9]], "shape_type": "circle"},
        )
    ),
    "oval.xml": text(test_outlines.cvat('<ellipse cx="9" cy="9" rx="5" ry="3" rotation="30"/>')),
    "raw.seg.nrrd": lambda path: segments(path, "raw"),
    "bzip2.seg.nrrd": lambda path: segments(path, "bzip2"),
    "second.nii": lambda path: nibabel.Nifti2Image(ON.T, np.eye(4)).to_filename(path),
    "curved.roi": curved_roi,
    "smooth.roi": smooth_roi,
    "classes.hdr": lambda path: envi(
        path, ON[None], wavelengths=None, extra="class names={bg,mole}"
    ),
    "ours.tif": lambda path: write_mask(path, Mask(2 + ON)),
    "ours.hdr": lambda path: write_mask(path, Mask(2 + ON)),
    "colour.png": lambda path: picture(path, ON[..., None] * np.array([255, 0, 0, 255], "u1")),
}

SCALING = (
    "data gain values = {1,2,3,4,5}\nreflectance scale factor = 1000\ndata ignore value = 50\n"
    "bbl = {1,1,0,1,1}\ntint = 20"
)
CUBES = (test_cubes.WRITERS | test_cubes.BARE_WRITERS) | {
    "scan.hdr": lambda path: envi(path, counts(), extra=SCALING),
    "a_SpecCube.dat": lambda path: path.write_bytes(
        np.array([16, 12, 5], ">i4").tobytes() + counts(dtype=">f4").tobytes()
    ),
    "plain.dcm": lambda path: test_dicom.dicom(path, test_dicom.noise(), PixelSpacing=[0.02, 0.02]),
    "lossless.dcm": lambda path: test_dicom.dicom(path, test_dicom.noise(), 8, uid.JPEGLosslessSV1),
    "ls.dcm": lambda path: test_dicom.dicom(path, test_dicom.noise(), 8, uid.JPEGLSLossless),
    "photograph.tif": lambda path: picture(path, test_dicom.noise()),
}
del CUBES["bands"]


@pytest.mark.parametrize("name", MASKS)
def test_a_mask(tmp_path, name):
    def check(path):
        mask = read_mask(path, size=SIZE)
        assert (mask.labels.shape, mask.labels.dtype) == (SIZE, np.uint8)
        assert np.array_equal(read_mask(path, size=SIZE).labels, mask.labels)

    fuzz(tmp_path / name, MASKS[name], check)


@pytest.mark.parametrize("name", CUBES)
def test_a_cube(tmp_path, name):
    def check(path):
        cube = skinseg.open_cube(path)
        try:
            assert cube.wavelengths is None or np.all(cube.wavelengths > 0)
            assert cube.pixel_mm is None or 0 < cube.pixel_mm < np.inf
            assert cube.spectrum(0, 0).shape == cube.shape[:1]
            if np.prod(cube.shape) < 1e6:
                assert np.asarray(cube.data).shape == cube.shape
        finally:
            cube.release()

    fuzz(tmp_path / name, CUBES[name], check)


def test_spectra(tmp_path):
    def check(path):
        for spectrum in read_library(path):
            assert np.isfinite([spectrum.wavelengths, spectrum.values]).all()

    plot = "ENVI ASCII Plot File\nColumn 1: Wavelength\nColumn 2: a~~1\n450 0.1\n500 0.2\n550 0.3\n"
    fuzz(tmp_path / "plot.txt", text(plot), check)

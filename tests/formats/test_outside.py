"""What other programs write, added from the command line."""

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import napari_skinseg as skinseg
from napari_skinseg.cli import app
from napari_skinseg.formats.spectral_libraries import read_library
from tests.making import SHARED, labels_of, needs_shared

pytestmark = needs_shared
OUTSIDE = SHARED / "files" / "outside"


def add(study, name, *arguments, status=0):
    command = ["add", study, OUTSIDE / name / "images", *arguments]
    result = CliRunner().invoke(app, list(map(str, command)))
    assert result.exit_code == status, result.output
    return result.output


def expected(name):
    return np.asarray(Image.open(OUTSIDE / name / "expected" / "a.png"))


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("exif-mask-as-stored", "approved"),
        ("geojson-nested", "approved"),
        ("image-listed-twice", "draft"),
        ("imagej-curved-composite", "approved"),
        ("imagej-smooth-outline", "approved"),
        ("island-in-lesion", "approved"),
        ("mask-rows-upwards", "approved"),
        ("slicer-cropped", "approved"),
        ("slicer-layer-per-segment", "approved"),
    ],
)
def test_outlines(tmp_path, name, status):
    output = add(tmp_path / "study", name, "--masks", OUTSIDE / name / "masks")
    study = skinseg.Study(tmp_path / "study")
    [case] = study.cases
    assert np.array_equal(labels_of(study, case.id), 2 + (expected(name) > 0))
    assert study.status(case.id) == status
    assert ("EXIF" in output) == name.startswith("exif")


def test_a_mask_that_fits_a_turned_photograph_both_ways_is_a_draft(tmp_path):
    name = "exif-same-size-turn"
    assert "EXIF" in add(tmp_path / "study", name, "--masks", OUTSIDE / name / "masks")
    study = skinseg.Study(tmp_path / "study")
    assert study.status(study.cases[0].id) == "draft"


def test_lossless_dicom(tmp_path):
    add(tmp_path / "study", "dicom-lossless")
    cube = skinseg.open_cube(OUTSIDE / "dicom-lossless" / "images" / "a.dcm")
    assert np.allclose(cube.data, expected("dicom-lossless").transpose(2, 0, 1) / 255)


def test_a_wrong_colour_tag(tmp_path):
    assert "colours cannot be known" in " ".join(
        add(tmp_path / "study", "dicom-colour-tag", status=1).split()
    )


def test_envis_text_spectra():
    spectra = read_library(OUTSIDE / "spectra-text-header" / "spectra.txt")
    assert [each.name for each in spectra] == ["nevus", "healthy skin"]
    assert spectra[1].wavelengths == tuple(range(450, 851, 50))
    assert spectra[1].values == pytest.approx(np.linspace(0.2, 0.6, 9))


def test_a_cameras_faults_are_named(tmp_path):
    assert "its white is saturated" in add(tmp_path / "white", "saturated-white")
    assert "--mosaic 4x4" in add(tmp_path / "mosaic", "mosaic-frame", status=1)

import json

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

import napari_skinseg as skinseg
from napari_skinseg.formats.masks.files import Mask, read_mask, write_mask
from tests.making import SHARED, blob, envi, needs_shared, photograph, picture

LESION = blob((48, 64))
ON = LESION.astype("u1")
THREE = ON + (np.indices(ON.shape)[1] > 8).astype("u1")


def paletted(path, indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(colours)
    image.save(path)


def coloured(*colour):
    return ON[..., None] * np.array(colour, "u1")


BINARY = {
    "255.png": lambda path: picture(path, ON * 255),
    "1.png": lambda path: picture(path, ON),
    "bit.bmp": lambda path: picture(path, LESION),
    "deep.png": lambda path: picture(path, ON * np.uint16(65535)),
    "deep-colour.png": lambda path: cv2.imwrite(str(path), coloured(1, 1, 1).astype("u2")),
    "red.jpg": lambda path: picture(path, coloured(255, 0, 0), quality=95, subsampling=0),
    "float.tif": lambda path: tifffile.imwrite(path, ON.astype("f4")),
    "bit.tif": lambda path: picture(path, LESION),
    "array.npy": lambda path: np.save(path, LESION),
    "palette.png": lambda path: paletted(path, ON, [0, 0, 0, 128, 0, 0]),
    "white-first.png": lambda path: paletted(path, 1 - ON, [255, 255, 255, 0, 0, 0]),
    "blue.png": lambda path: picture(path, coloured(0, 0, 200)),
    "alpha.png": lambda path: picture(path, coloured(0, 0, 0, 255)),
    "faint-alpha.png": lambda path: picture(path, coloured(255, 0, 0, 100)),
    "opaque.png": lambda path: picture(
        path, coloured(255, 255, 255, 0) + np.array([0, 0, 0, 255], "u1")
    ),
    "grey.jpg": lambda path: picture(path, ON * 255, quality=60),
    "smooth.png": lambda path: picture(path, cv2.GaussianBlur(ON * 255, (0, 0), 0.5)),
    "classes.hdr": lambda path: envi(
        path, ON[None], wavelengths=None, extra="class names = {Unclassified, Tumor}"
    ),
}


@pytest.mark.parametrize("name", BINARY)
def test_a_two_valued_mask_is_lesion_and_skin(tmp_path, name):
    BINARY[name](tmp_path / name)
    assert np.array_equal(skinseg.read_labels(tmp_path / name), 2 + ON)
    assert read_mask(tmp_path / name).lesion_only


@needs_shared
@pytest.mark.parametrize(
    "folder", sorted((SHARED / "files" / "masks").glob("*")), ids=lambda path: path.name
)
def test_shared_masks(folder, tmp_path):
    case = json.loads((folder / "case.json").read_text("utf-8"))
    expected = np.load(folder / "expected.npy")
    assert np.array_equal(skinseg.read_labels(folder / case["mask"]) == 3, expected)
    assert skinseg.open_cube(folder / case["image"]).shape[1:] == expected.shape


@pytest.mark.parametrize("step", [1, 127])
def test_three_values_are_refused_until_explained(tmp_path, step):
    path = picture(tmp_path / "a.png", THREE * step)
    with pytest.raises(skinseg.SkinsegError, match="with values="):
        skinseg.read_labels(path)
    for values in (
        f"0=Background, {step}=skin; {2 * step} = LESION",
        {0: 1, step: "skin", 2 * step: 3},
    ):
        assert np.array_equal(skinseg.read_labels(path, values=values), THREE + 1)
    with pytest.raises(skinseg.SkinsegError, match="not understood"):
        skinseg.read_labels(path, values="1=skni")


def test_colours_can_be_explained(tmp_path):
    path = picture(tmp_path / "a.png", np.array([[0, 0, 0], [0, 255, 0], [255, 0, 0]], "u1")[THREE])
    with pytest.raises(skinseg.SkinsegError, match="#ff0000"):
        skinseg.read_labels(path)
    assert np.array_equal(
        skinseg.read_labels(path, "0=background,#00ff00=skin,#FF0000=lesion"), THREE + 1
    )


def test_class_names_decide_in_an_envi_classification(tmp_path):
    path = envi(
        tmp_path / "a.hdr",
        THREE[None],
        wavelengths=None,
        extra="class names = {Unclassified, Lesion, Healthy skin}",
    )
    assert np.array_equal(skinseg.read_labels(path), np.array([0, 3, 2])[THREE])
    envi(path, ON[None], wavelengths=None, extra="class names = {Unclassified, Skin}")
    assert np.array_equal(skinseg.read_labels(path), 2 * ON)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_photograph_is_not_taken_for_a_mask(tmp_path, name):
    with pytest.raises(skinseg.SkinsegError, match="shades"):
        skinseg.read_labels(picture(tmp_path / name, photograph()[0]))


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.hdr"])
@given(
    labels=arrays(
        "u1",
        st.tuples(st.integers(1, 5), st.integers(1, 5)),
        elements=st.sampled_from([0, 1, 2, 3, 4, 255]),
    ),
    lesion_only=st.booleans(),
)
def test_our_own_masks_read_back_exactly(tmp_path, name, labels, lesion_only):
    classes = {1: "background", 2: "skin", 3: "lesion", 4: "ink, {blü}"}
    write_mask(tmp_path / name, Mask(labels, lesion_only, classes))
    back = read_mask(tmp_path / name, "1=lesion")
    assert np.array_equal(back.labels, labels)
    assert (back.lesion_only, back.classes) == (lesion_only, classes)


def test_masks_that_only_look_two_valued_are_refused(tmp_path):
    for path in (
        picture(tmp_path / "on-white.jpg", 255 - coloured(0, 255, 255)),
        picture(tmp_path / "two.jpg", np.array([[0, 0, 0], [0, 255, 0], [255, 0, 0]], "u1")[THREE]),
        envi(
            tmp_path / "a.hdr",
            ON[None],
            wavelengths=None,
            extra="class names = {Unclassified, Ruler}",
        ),
    ):
        with pytest.raises(skinseg.SkinsegError, match=path.name):
            skinseg.read_labels(path)

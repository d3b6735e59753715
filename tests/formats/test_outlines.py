"""Masks from other annotation tools, and outlines for them."""

import json

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import roifile
import scipy.io
import shapely
import skimage.draw
import tifffile
from PIL import Image
from pycocotools.coco import COCO

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import save_annotation
from tests.making import blob, drawn, envi, labels_of, photograph, picture

SIZE = (24, 32)
BOX = np.zeros(SIZE, bool)
BOX[5:15, 6:18] = True
ON = BOX.astype("u1")
CORNERS = [[6, 5], [18, 5], [18, 15], [6, 15]]


def feature(ring, name=None, kind="Polygon"):
    properties = {"classification": {"name": name}} if name else {}
    geometry = {"type": kind, "coordinates": [[*ring, ring[0]]] if kind == "Polygon" else ring}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def labelme(*shapes):
    return json.dumps({"shapes": shapes, "imageHeight": 24, "imageWidth": 32})


def coco(outline):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "train/a.jpg", "height": 24, "width": 32}],
            "annotations": [{"image_id": 7, "category_id": 1, "segmentation": outline}],
            "categories": [{"id": 1, "name": "melanoma"}],
        }
    )


def cvat(shape):
    return f'<annotations><image name="a.png" width="32" height="24">{shape}</image></annotations>'


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["gt"] = ON.T
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file")


def named_pages(path):
    with tifffile.TiffWriter(path) as file:
        for name, page in (("Lesion", BOX), ("Skin", np.ones(SIZE, bool))):
            file.write(page, photometric="minisblack", extratags=[(65001, "s", 0, name, True)])


def inverting_palette(path):
    image = Image.fromarray(ON * 255)
    image.putpalette([255 - index for index in range(256) for _ in "rgb"])
    image.save(path)


def rectangle_roi(path):
    roifile.ImagejRoi(roitype=roifile.ROI_TYPE.RECT, left=6, top=5, right=18, bottom=15).tofile(
        path
    )


def text(content):
    return lambda path: path.write_text(content)


MASKS = {
    "a_gt.mat": lambda path: scipy.io.savemat(path, {"anything": BOX, "version": 2}),
    "a_labels.mat": matlab_73,
    "a.npz": lambda path: np.savez(path, mask=np.asfortranarray(BOX), valid_mask=~BOX),
    "a.npy": lambda path: np.save(path, np.asfortranarray(ON[..., None])),
    "a.nrrd": lambda path: nrrd.write(str(path), ON.T[..., None]),
    "a.seg.nrrd": lambda path: nrrd.write(
        str(path), 2 * ON.T[..., None], {"Segment0_Name": "Segment_1", "Segment0_LabelValue": "2"}
    ),
    "a.nii.gz": lambda path: nibabel.Nifti1Image(ON.T[..., None], np.eye(4)).to_filename(path),
    "a_masks.tif": named_pages,
    "a.tif": lambda path: tifffile.imwrite(
        path, ON * 255, photometric="miniswhite", description="ImageJ=1.54f", metadata=None
    ),
    "a_seg.tif": lambda path: tifffile.imwrite(path, BOX),
    "a_lut.png": inverting_palette,
    "a.roi": rectangle_roi,
    "a_RoiSet.zip": lambda path: roifile.roiwrite(path, [roifile.ImagejRoi.frompoints(CORNERS)]),
    "a.geojson": text(json.dumps([feature(CORNERS, "Tumor"), feature([1, 1], kind="Point")])),
    "a.json": text(
        labelme({"label": "nevus", "points": [[17, 14], [6, 5]], "shape_type": "rectangle"})
    ),
    "polygons.json": text(coco([np.ravel(CORNERS).tolist()])),
    "runs.json": text(coco({"size": SIZE, "counts": [149, *[10, 14] * 11, 10, 345]})),
    "polygon.xml": text(cvat('<polygon label="lesion" points="6,5;18,5;18,15;6,15"/>')),
    "brush.xml": text(
        cvat('<mask label="lesion" rle="0, 120" left="6" top="5" width="12" height="10"/>')
    ),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_from_any_tool(tmp_path, name):
    image = picture(tmp_path / "a.png", photograph(shape=SIZE)[0])
    (tmp_path / "theirs").mkdir()
    MASKS[name](tmp_path / "theirs" / name)
    for study, arguments in (("chosen", ([image], tmp_path / "theirs")), ("found", ([tmp_path],))):
        plan = skinseg.add(tmp_path / study, *arguments)
        assert (plan.problems, plan.tally()) == ([], "1 new case and 1 mask.")
        assert np.array_equal(labels_of(skinseg.Study(tmp_path / study), "a"), 2 + ON)


def test_unknown_classes_and_outlines_of_another_picture_are_asked_about(tmp_path):
    ruler = [[0, 0], [4, 0], [4, 24], [0, 24]]
    path = tmp_path / "a.geojson"
    path.write_text(json.dumps([feature(CORNERS, "lesion"), feature(ruler, "Ruler")]))
    with pytest.raises(skinseg.SkinsegError, match="'Ruler'"):
        skinseg.read_labels(path, size=SIZE)
    expected = np.where(np.arange(32) < 4, 255, 2 + ON)
    assert np.array_equal(skinseg.read_labels(path, "ruler=ignore", SIZE), expected)
    with pytest.raises(skinseg.SkinsegError, match="far outside"):
        skinseg.read_labels(path, size=(6, 8))


def test_class_names_in_a_header_or_beside_the_masks(tmp_path):
    lines = "Class ID (0) = Pixel Not Labeled\nClass ID (1) = Normal Tissue\nClass ID (2) = Tumor"
    path = envi(tmp_path / "gt.hdr", ON[None], wavelengths=None, extra=lines)
    assert np.array_equal(skinseg.read_labels(path), 2 * ON)
    path = picture(tmp_path / "classes" / "a.png", ON[..., None] * np.array([9, 200, 0], "u1"))
    (tmp_path / "labelmap.txt").write_text("background:0,0,0::\nskin:9,200,0::\nmole:250,50,83::\n")
    assert np.array_equal(skinseg.read_labels(path), 1 + ON)


SHAPE = (48, 64)
RING = blob(SHAPE, (0.5, 0.3), 0.35) & ~blob(SHAPE, (0.5, 0.3), 0.2)
LESIONS = RING | blob(SHAPE, (0.5, 0.3), 0.08) | blob(SHAPE, (0.1, 0.9), 0.2)
LESIONS[[40, 41], [60, 61]] = True
CASE = "sample_001"


def from_geojson(out):
    content = json.loads((out / "masks" / f"{CASE}.geojson").read_text("utf-8"))
    assert {each["properties"]["classification"]["name"] for each in content["features"]} == {
        "lesion"
    }
    shapes = [shapely.geometry.shape(each["geometry"]) for each in content["features"]]
    assert all(shape.is_valid for shape in shapes)
    rows, columns = np.indices(SHAPE) + 0.5
    return shapely.contains_xy(shapely.union_all(shapes), columns, rows)


def from_imagej(out):
    found = np.zeros(SHAPE, bool)
    for roi in roifile.roiread(out / "masks" / f"{CASE}.zip"):
        rings = [ring[:, ::-1] - 0.5 for ring in roi.coordinates(multi=True)]
        found |= np.logical_xor.reduce([skimage.draw.polygon2mask(SHAPE, ring) for ring in rings])
    return found


def from_coco(out):
    data = COCO(out / "coco.json")
    [image] = [key for key, each in data.imgs.items() if each["file_name"] == f"{CASE}.png"]
    return np.any([data.annToMask(each) for each in data.imgToAnns[image]], 0)


def from_binary(out):
    return np.asarray(Image.open(out / "masks" / f"{CASE}.png")) / 255


@pytest.mark.parametrize("read", [from_geojson, from_imagej, from_coco, from_binary])
def test_exported_outlines_are_exact_with_holes_and_several_lesions(study, tmp_path, read):
    save_annotation(study, CASE, study.add_annotator("Eva"), drawn(2 + LESIONS))
    kind = read.__name__.removeprefix("from_")
    assert skinseg.export(study, tmp_path / "out", kind, annotator="eva") == []
    assert np.array_equal(read(tmp_path / "out"), LESIONS)
    assert not skinseg.add(study, masks=tmp_path / "out", annotator="back").problems
    assert np.array_equal(labels_of(study, CASE, "back"), 2 + LESIONS)


def test_other_formats_in_an_exports_folder_stay_only_while_they_are_current(study, tmp_path):
    out = tmp_path / "out"
    for kind in ("coco", "binary", "geojson"):
        skinseg.export(study, out, kind)
    earlier = [out / "coco.json", out / "masks" / f"{CASE}.png"]
    assert all(path.exists() for path in earlier)
    save_annotation(study, CASE, "sample", drawn(2 + LESIONS))
    skinseg.export(study, out, "geojson")
    assert np.array_equal(from_geojson(out), LESIONS)
    assert not any(path.exists() for path in earlier)


@pytest.mark.parametrize("name", ["Tumor-free margin", "peri-lesion", "Tumor: Negative"])
def test_what_lies_beside_a_lesion_is_not_taken_for_it(tmp_path, name):
    (path := tmp_path / "a.geojson").write_text(json.dumps([feature(CORNERS, name)]))
    with pytest.raises(skinseg.SkinsegError, match="unknown classes"):
        skinseg.read_labels(path, size=SIZE)


@pytest.mark.parametrize("name", [None, "Region*"])
def test_a_frame_around_the_picture_is_not_approved_as_a_lesion(tmp_path, name):
    frame = feature([[0, 0], [32, 0], [32, 24], [0, 24]], name)
    (path := tmp_path / "a.geojson").write_text(json.dumps([frame, feature(CORNERS)]))
    picture(tmp_path / "a.png", photograph(1, SIZE)[0])
    skinseg.add(tmp_path / "study", [tmp_path / "a.png"], masks=path)
    assert skinseg.case_table(tmp_path / "study").status.tolist() == ["draft"]


@pytest.mark.parametrize("kind", ["geojson", "imagej", "coco"])
@pytest.mark.parametrize("name", ["melanoma nest", "normal vessel", "7"])
def test_our_own_classes_are_never_guessed_at(tmp_path, kind, name):
    picture(tmp_path / "a.png", photograph(1, SIZE)[0])
    for folder in ("first", "second"):
        skinseg.add(tmp_path / folder, [tmp_path / "a.png"])
    first, second = (skinseg.Study(tmp_path / folder) for folder in ("first", "second"))
    labels = np.where(BOX, first.add_class(name), 2).astype("u1")
    save_annotation(first, "a", first.manifest.lead_annotator, drawn(labels))
    skinseg.export(first, tmp_path / "out", kind)
    masks = tmp_path / "out" / ("coco.json" if kind == "coco" else "masks")
    assert skinseg.add(second, masks=masks).unclear_values == [name]
    second.add_class(name)
    assert skinseg.add(second, masks=masks).problems == []
    assert np.array_equal(labels_of(second, "a"), labels)

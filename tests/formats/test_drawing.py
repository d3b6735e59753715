"""Every imported outline is the one that was drawn."""

import gzip
import json
import tracemalloc
import zipfile

import nibabel
import nrrd
import numpy as np
import pytest
import roifile
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps
from pycocotools import mask as rle

import napari_skinseg as skinseg
from napari_skinseg.formats.masks.coco import CocoWriter
from napari_skinseg.formats.masks.files import read_mask
from napari_skinseg.formats.masks.geojson import write_geojson
from napari_skinseg.formats.masks.imagej import write_rois
from napari_skinseg.imaging.classes import NAMES
from tests.formats.test_outlines import (
    BOX,
    CORNERS,
    ON,
    SIZE,
    coco,
    cvat,
    feature,
    labelme,
    rectangle_roi,
)
from tests.making import picture

ROWS, COLUMNS = np.indices(SIZE) + 0.5
WHOLE = [[0, 0], [32, 0], [32, 24], [0, 24]]
ISLAND = [[9, 8], [13, 8], [13, 12], [9, 12]]
RING = BOX & ~((abs(COLUMNS - 11) < 2) & (abs(ROWS - 10) < 2))


def read(path, content=None, size=SIZE, **options):
    if content is not None:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return read_mask(path, size=size, **options)


def cvat_polygon(name, ring, level=0):
    points = ";".join(f"{x},{y}" for x, y in ring)
    return f'<polygon label="{name}" points="{points}" z_order="{level}"/>'


def coco_of(shapes):
    content = json.loads(coco([]))
    content["categories"] = [{"id": name, "name": name} for name, _ in shapes]
    content["annotations"] = [
        {"image_id": 7, "category_id": name, "segmentation": [np.ravel(ring).tolist()]}
        for name, ring in shapes
    ]
    return content


def in_each_format(shapes):
    return {
        "a.geojson": [
            feature(ring, name) if ring else feature([], name, "MultiPolygon")
            for name, ring in shapes
        ],
        "a.xml": cvat("".join(cvat_polygon(*shape) for shape in shapes)),
        "coco.json": coco_of(shapes),
        "labelme.json": labelme(*({"label": name, "points": ring} for name, ring in shapes)),
    }


@given(rings=arrays(float, st.tuples(st.integers(3, 9), st.just(2)), elements=st.floats(-5, 29)))
def test_a_polygon_holds_the_pixels_whose_centres_are_inside_it(tmp_path, rings):
    outline = shapely.MultiPoint(rings * np.pi / 3.1416).convex_hull
    expected = shapely.contains_xy(outline, COLUMNS, ROWS)
    if expected.sum() > 4:
        found = read(tmp_path / "a.geojson", shapely.geometry.mapping(outline)).labels == 3
        on_the_line = shapely.distance(outline.boundary, shapely.points(COLUMNS, ROWS)) < 1e-9
        assert np.all((found == expected) | on_the_line)


@pytest.mark.parametrize("name", ["a.geojson", "a.xml", "coco.json"])
@given(shapes=st.permutations([("skin", WHOLE), ("lesion", CORNERS), ("skin", ISLAND)]))
def test_the_smaller_shape_lies_on_top_where_no_order_is_stated(tmp_path, name, shapes):
    assert np.array_equal(read(tmp_path / name, in_each_format(shapes)[name]).labels, 2 + RING)


def test_a_stated_order_decides(tmp_path):
    shapes = [cvat_polygon("lesion", CORNERS, 10), cvat_polygon("skin", ISLAND, 9)]
    mask = read(tmp_path / "a.xml", cvat("".join([*shapes, cvat_polygon("skin", WHOLE, -1)])))
    assert np.array_equal(mask.labels, 2 + ON) and not mask.doubt
    assert (
        "hidden"
        in read(tmp_path / "a.xml", cvat(shapes[0] + cvat_polygon("skin", WHOLE, 11))).doubt
    )


@pytest.mark.parametrize("key", ["childObjects", "children"])
def test_objects_nested_at_any_depth(tmp_path, key):
    content = feature(ISLAND, "Skin")
    for parent in (feature(CORNERS, "Tumor"), feature(WHOLE, "Skin"), {"type": "Feature"}):
        parent.setdefault("properties", {"objectType": "root"})[key] = [content]
        content = parent
    mask = read(tmp_path / "a.geojson", content)
    assert np.array_equal(mask.labels, 2 + RING) and not mask.remarks


@pytest.mark.parametrize("name", in_each_format([]))
@pytest.mark.parametrize(
    "ring",
    [
        (np.array(CORNERS) / [18, 15]).tolist(),
        [[33, 2], [38, 2], [38, 9]],
        [[3, 3], [9, 3], [6, 3]],
        [],
    ],
    ids=["shares", "off the picture", "flat", "empty"],
)
def test_an_outline_that_encloses_nothing_is_not_healthy_skin(tmp_path, name, ring):
    with pytest.raises(skinseg.SkinsegError, match=name):
        read(tmp_path / name, in_each_format([("lesion", ring)])[name])
    if not ring or np.max(ring) > 1:
        mask = read(tmp_path / name, in_each_format([("skin", WHOLE), ("lesion", ring)])[name])
        assert mask.doubt and "lesion" in mask.remarks[0]


def test_only_our_own_file_without_shapes_is_surely_healthy(tmp_path):
    assert read(tmp_path / "a.json", labelme()).doubt and read(tmp_path / "a.geojson", []).doubt
    for name, write in (("a.geojson", write_geojson), ("a.zip", write_rois)):
        write(tmp_path / name, np.full(SIZE, 2), NAMES)
        mask = read(tmp_path / name, size=None)
        assert np.array_equal(mask.labels, np.full(SIZE, 2)) and not mask.doubt


def write_coco(path, labels, classes):
    writer = CocoWriter(classes)
    writer.add("a.png", labels)
    writer.write(path)


@pytest.mark.parametrize(
    ("name", "write"), [("a.geojson", write_geojson), ("a.zip", write_rois), ("a.json", write_coco)]
)
@given(labels=arrays("u1", (5, 6), elements=st.integers(2, 8)))
def test_our_outlines_come_back_with_their_classes(tmp_path, name, write, labels):
    classes = NAMES | {4: "margin+", 5: "margin-", 6: "margin*", 7: "type-1", 8: "type-2"}
    labels[0, 0] = 3
    write(tmp_path / name, labels, classes)
    assert np.array_equal(read(tmp_path / name, size=(5, 6), classes=classes).labels, labels)


def test_a_class_is_not_taken_for_one_with_another_sign(tmp_path):
    content = [feature(CORNERS, "lesion"), feature(ISLAND, "margin-")]
    with pytest.raises(skinseg.SkinsegError, match="'margin-'"):
        read(tmp_path / "a.geojson", content, classes=NAMES | {4: "margin+"})
    content[1] = feature(ISLAND, "Marker_Ink")
    assert 4 in read(tmp_path / "a.geojson", content, classes=NAMES | {4: "marker ink"}).labels


@given(region=arrays(bool, (9, 70)), cut=st.integers(1, 5))
def test_run_lengths_are_read_only_if_they_add_up(tmp_path, region, cut):
    region[3, 4] = True
    counts = rle.encode(np.asfortranarray(region, "u1"))["counts"].decode()

    def read_runs(runs):
        content = json.loads(coco({"size": region.shape, "counts": runs}))
        content["images"][0] |= {"height": 9, "width": 70}
        return read(tmp_path / "a.json", content, region.shape).labels == 3

    assert np.array_equal(read_runs(counts), region)
    for runs in (counts + "9" * 400, [30, 600 - cut], [30, 600 + cut], [-cut, 630 + cut], "1"):
        with pytest.raises(skinseg.SkinsegError, match="run lengths"):
            read_runs(runs)


def test_a_picture_that_is_listed_twice_gets_all_its_outlines_as_a_draft(tmp_path):
    halves = [[[6, 5], [12, 5], [12, 15], [6, 15]], [[12, 5], [18, 5], [18, 15], [12, 15]]]
    listed = coco_of([("lesion", half) for half in halves])
    listed["images"].append(listed["images"][0] | {"id": 8})
    listed["annotations"][1]["image_id"] = "8"
    images = "".join(cvat(cvat_polygon("lesion", half)) for half in halves)
    for name, content in (
        ("a.json", listed),
        ("a.xml", images.replace("</annotations><annotations>", "")),
    ):
        mask = read(tmp_path / name, content)
        assert np.array_equal(mask.labels, 2 + ON) and mask.doubt


@pytest.mark.parametrize("name", [7, None])
def test_names_that_are_not_text(tmp_path, name):
    content = coco_of([(1, CORNERS)])
    content["categories"][0]["name"] = name
    content["images"][0]["file_name"] = 12
    picture(tmp_path / "in" / "12.png", np.random.default_rng(0).integers(0, 255, (*SIZE, 3), "u1"))
    (tmp_path / "in" / "coco.json").write_text(json.dumps(content))
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    study = skinseg.Study(tmp_path / "study")
    assert study.status(study.cases[0].id) == "approved"


def test_several_classes_that_have_only_numbers_are_asked_about(tmp_path):
    content = coco_of([(1, WHOLE), (2, CORNERS)])
    with pytest.raises(skinseg.SkinsegError, match="'1', '2'"):
        read(tmp_path / "a.json", content)
    assert np.array_equal(read(tmp_path / "a.json", values="1=skin,2=lesion").labels, 2 + ON)


def roi_pixels(path, roi):
    roi.tofile(path)
    return read(path).labels == 3


def test_imagejs_curves(tmp_path):
    kind = roifile.ROI_TYPE.RECT
    rounded = roifile.ImagejRoi(
        roitype=kind, left=4, top=2, right=28, bottom=22, rounded_rect_arc_size=16
    )
    expected = shapely.contains_xy(shapely.box(12, 10, 20, 14).buffer(8, 64), COLUMNS, ROWS)
    assert np.array_equal(roi_pixels(tmp_path / "a.roi", rounded), expected)
    # The parabola y = 22 - (x - 4)(28 - x) / 8, as a quadratic and as a cubic curve.
    expected = (ROWS < 22) & (ROWS > 22 - (COLUMNS - 4) * (28 - COLUMNS) / 8)
    for curve in ([2, 16, -14, 28, 22], [3, 12, -2, 20, -2, 28, 22]):
        path = np.array([0, 4, 22, *curve, 4], "f4")
        roi = roifile.ImagejRoi(roitype=kind, multi_coordinates=path, shape_roi_size=len(path))
        assert np.array_equal(roi_pixels(tmp_path / "a.roi", roi), expected)
    # A closed spline through six points of a circle is nearly that circle.
    angles = np.arange(6) * np.pi / 3
    smooth = roifile.ImagejRoi.frompoints(np.c_[16 + 10 * np.cos(angles), 12 + 10 * np.sin(angles)])
    smooth.options |= roifile.ROI_OPTIONS.SPLINE_FIT
    assert np.array_equal(
        roi_pixels(tmp_path / "a.roi", smooth), np.hypot(COLUMNS - 16, ROWS - 12) < 10
    )


def test_a_roi_set_that_a_mac_has_zipped(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("set/", "")
        archive.writestr("set/0010-0012.roi", roifile.ImagejRoi.frompoints(CORNERS).tobytes())
        archive.writestr("set/.DS_Store", "\0\0\0\1Bud1")
        archive.writestr("__MACOSX/set/._0010-0012.roi", "\0\5\26\7")
    assert np.array_equal(read(tmp_path / "a.zip").labels, 2 + ON)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("made_with", [[-0.05, -0.05, 1, 1], [1, 1, 1, 1]], ids=["itk", "script"])
@given(order=st.permutations([0, 1]), signs=st.tuples(*[st.sampled_from([1, -1])] * 2))
def test_a_volume_however_it_was_reoriented(tmp_path, kind, made_with, order, signs):
    volume = kind(ON.T[..., None], np.diag(made_with)).as_reoriented(
        [*zip(order, signs, strict=True), (2, 1)]
    )
    volume.to_filename(tmp_path / "a.nii")
    header = {
        "space": "RAS",
        "space directions": volume.affine[:3, :3].T,
        "space origin": volume.affine[:3, 3],
    }
    nrrd.write(str(tmp_path / "a.nrrd"), np.asarray(volume.dataobj), header)
    for name in ("a.nii", "a.nrrd"):
        mask = read(tmp_path / name)
        assert np.array_equal(mask.labels, 2 + ON) and not mask.doubt


def test_a_flip_that_the_origin_does_not_confirm_is_doubted(tmp_path):
    header = {"space": "left-posterior-superior", "space origin": [70, -90, 0]}
    for sign in (1, -1):
        header["space directions"] = np.diag([1, sign, 1])
        nrrd.write(str(tmp_path / "a.nrrd"), ON[::sign].T[..., None], header)
        mask = read(tmp_path / "a.nrrd")
        assert np.array_equal(mask.labels, 2 + ON) and bool(mask.doubt) == (sign < 0)


def test_slicers_segments_cropped_and_in_layers(tmp_path):
    path = tmp_path / "a.seg.nrrd"
    header = {
        "space": "left-posterior-superior",
        "space directions": [[np.nan] * 3, *np.eye(3)],
        "space origin": [4, 3, 0],
        "Segmentation_ReferenceImageExtentOffset": "4 3 0",
        "Segment0_Name": "hair",
        "Segment1_Name": "lesion",
    }
    layers = np.array([BOX & ~RING, BOX], "u1")[:, 3:20, 4:19].transpose(0, 2, 1)[..., None]
    expected = np.where(BOX & ~RING, 255, 2 + ON)
    nrrd.write(str(path), layers, header)
    assert np.array_equal(read(path).labels, expected)
    with pytest.raises(skinseg.SkinsegError, match="size"):
        read(path, size=(12, 16))
    geometry = ";".join(map(str, [*np.eye(4).ravel(), 0, 31, 0, 23, 0, 0]))
    header["Segmentation_ConversionParameters"] = f"Reference image geometry|{geometry};|Text&"
    header |= {"Segment0_Layer": 1, "Segment1_Layer": 0, "Segment1_LabelValue": 1}
    nrrd.write(str(path), layers[::-1], header)
    assert np.array_equal(read(path, size=None).labels, expected)
    with pytest.raises(skinseg.SkinsegError, match="size"):
        read(path, size=(48, 64))


def test_imagejs_stack_with_a_class_on_each_page(tmp_path):
    pages = np.array([BOX, np.ones(SIZE)], "u1")
    for truncate in (False, True):
        labels = {"Labels": ["lesion", "skin"]}
        tifffile.imwrite(tmp_path / "a.tif", pages, imagej=True, metadata=labels, truncate=truncate)
        assert np.array_equal(read(tmp_path / "a.tif").labels, 2 + ON)


@pytest.mark.parametrize("ending", ["jpg", "tif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_mask_of_a_photograph_that_exif_turns(tmp_path, orientation, ending):
    exif = Image.Exif()
    exif[274] = orientation
    image = picture(
        tmp_path / f"a.{ending}", np.array([[220, 170, 150], [120, 80, 60]], "u1")[ON], exif=exif
    )
    shown = np.asarray(
        ImageOps.exif_transpose(Image.open(picture(tmp_path / "b.png", ON, exif=exif)))
    )
    picture(tmp_path / "stored.png", ON)
    picture(tmp_path / "shown.png", shown)
    rectangle_roi(tmp_path / "stored.roi")
    picture(tmp_path / "tagged.png", ON, exif=exif)
    write_geojson(tmp_path / "ours.geojson", 2 + shown, NAMES)
    fits_both_ways = orientation <= 4
    for name, is_doubted in (
        ("shown.png", fits_both_ways),
        ("stored.png", fits_both_ways),
        ("stored.roi", True),
        ("tagged.png", False),
        ("ours.geojson", False),
    ):
        mask = read(tmp_path / name, size=shown.shape, image=image)
        assert ("EXIF" in str(mask.doubt)) == is_doubted
        assert np.array_equal(
            mask.labels, 2 + (ON if name == "stored.png" and is_doubted else shown)
        )


def write_vast(path):
    """A small file that declares 10,000 × 10,000 pixels, or hides more than it declares."""
    outlines = in_each_format([("lesion", CORNERS)])
    if path.name in outlines:
        content = outlines[path.name]
        text = content if isinstance(content, str) else json.dumps(content)
        path.write_text(text.replace("24", "10000").replace("32", "10000"))
    elif path.suffix == ".png":
        Image.new("1", (10_000, 10_000)).save(path)
    else:
        sizes = "32 24" if path.stem == "hidden" else "10000 10000"
        header = f"NRRD0005\ntype: uint8\ndimension: 2\nsizes: {sizes}\nencoding: gzip\n\n"
        path.write_bytes(header.encode() + gzip.compress(bytes(20_000_000), 1))


@pytest.mark.parametrize(
    "name", ["coco.json", "labelme.json", "a.xml", "a.png", "a.nrrd", "hidden.nrrd"]
)
def test_a_vast_mask_is_refused_before_memory_is_spent(tmp_path, name):
    write_vast(tmp_path / name)
    tracemalloc.start()
    with pytest.raises(skinseg.SkinsegError, match=r"10000 × 10000|more data"):
        read(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000

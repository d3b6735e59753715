"""A part's pixels stay lesion through every file, and the part comes back with them."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from PIL import Image

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import DrawnOn, load_annotation, save_annotation
from tests.making import photograph, picture

VALUES = "2=skin,3=lesion,4=ulcer"
PLAIN = np.full((64, 80), 2, "u1")
PLAIN[10:50, 20:70] = 3
ULCERATED = PLAIN.copy()
ULCERATED[20:30, 30:50] = 4
MASKS = {"a": ULCERATED, "b": PLAIN}


def new_study(folder, *classes):
    """Photographs a and b, with plain classes and then the part "ulcer"."""
    files = [picture(folder / f"{name}.png", photograph(at)[0]) for at, name in enumerate("ab")]
    skinseg.add(folder / "study", files)
    study = skinseg.Study(folder / "study")
    for name in classes:
        study.add_class(name, part=name == "ulcer")
    return study


def add_masks(study, folder, masks, values=VALUES, **options):
    for name, labels in masks.items():
        picture(folder / f"{name}_mask.png", labels)
    skinseg.add(study.folder, [], folder, mask_values=values, **options)
    study.reload()


@pytest.fixture
def study(tmp_path):
    study = new_study(tmp_path / "first", "ulcer")
    add_masks(study, tmp_path / "masks", MASKS)
    return study


def test_a_mask_that_names_no_part_says_nothing_of_it(study, tmp_path):
    assert load_annotation(study, "b").checked_parts == {4}
    add_masks(study, tmp_path / "binary", {"b": (PLAIN == 3) * np.uint8(255)}, None, annotator="B")
    assert not load_annotation(study, "b", "B").checked_parts


@pytest.mark.parametrize("kind", ["png", "tiff", "envi", "geojson", "imagej", "coco"])
def test_an_export_reads_back_into_a_study_that_numbers_the_part_otherwise(study, tmp_path, kind):
    skinseg.export(study, tmp_path / "out", mask_format=kind)
    other = new_study(tmp_path / "second", "ink", "ulcer")
    masks = tmp_path / "out" / ("coco.json" if kind == "coco" else "masks")
    skinseg.add(other.folder, [], masks)
    mask = load_annotation(other, "a")
    assert np.array_equal(mask.labels, PLAIN) and np.array_equal(mask.parts, (ULCERATED == 4) * 5)


def test_a_mask_file_brings_its_part_to_a_study_that_lacks_it(study, tmp_path):
    skinseg.export(study, tmp_path / "out")
    assert np.array_equal(skinseg.read_labels(tmp_path / "out" / "masks" / "a.png"), ULCERATED)
    other = new_study(tmp_path / "second")
    skinseg.add(other.folder, [], tmp_path / "out" / "masks")
    other.reload()
    assert other.parts == {4: "ulcer"} and load_annotation(other, "b").checked_parts == {4}
    with pytest.raises(skinseg.SkinsegError, match="painted in a"):
        skinseg.remove_class(other, "ulcer")


def test_other_programs_get_a_lesion_with_no_hole(study, tmp_path):
    skinseg.export(study, tmp_path / "binary", mask_format="binary")
    assert np.array_equal(np.array(Image.open(tmp_path / "binary/masks/a.png")) > 0, PLAIN == 3)
    skinseg.export(study, tmp_path / "out", mask_format="geojson", nnunet=True)
    features = json.loads((tmp_path / "out/masks/a.geojson").read_text())["features"]
    lesion, ulcer = (shapely.geometry.shape(each["geometry"]) for each in features)
    assert (lesion.area, ulcer.area, lesion.contains(ulcer)) == (2000, 200, True)
    raw = next((tmp_path / "out" / "nnunet" / "nnUNet_raw").iterdir())
    dataset = json.loads((raw / "dataset.json").read_text())
    assert dataset["labels"] == {"background": 0, "lesion": [1, 2], "ulcer": 2, "ignore": 3}
    assert dataset["regions_class_order"] == [1, 2]
    assert np.array_equal(tifffile.imread(raw / "labelsTr" / "a.tif"), ULCERATED - 2)
    other = new_study(tmp_path / "second", "ulcer")
    skinseg.add(other.folder, [], raw / "labelsTr")
    assert np.array_equal(load_annotation(other, "a").joined, ULCERATED)


def test_a_part_is_measured_and_changes_no_figure_of_its_lesion(study, tmp_path):
    study.add_class("crust", part=True)
    study.configure(pixel_mm=0.5)
    skinseg.export(study, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "measurements.csv")
    assert table[["area", "ulcer_share", "ulcer_area"]].values.tolist() == [
        [500, 0.1, 50],
        [500, 0, 0],
    ]
    assert table["border_irregularity"].nunique() == 1 and table["crust_share"].isna().all()
    spectra = pd.read_csv(tmp_path / "out" / "class_spectra.csv").query("case == 'a' and band == 1")
    red = photograph(0)[0][..., 0] / 255
    expected = {"lesion": red[PLAIN == 3].mean(), "ulcer": red[ULCERATED == 4].mean()}
    assert dict(spectra.set_index("class")["mean"][list(expected)]) == pytest.approx(expected, 1e-4)
    bare = skinseg.measure_lesions(ULCERATED, photograph(0)[0], parts=study.parts)
    assert bare[["area", "ulcer_share"]].values.tolist() == [[2000, 0.1]]


def test_a_part_that_is_added_and_drawn_in_a_pack_comes_home(tmp_path):
    study = new_study(tmp_path / "first", "ink")
    pack = skinseg.pack(study, tmp_path / "pack", identified=True)
    pack.add_class("ulcer", part=True)
    add_masks(pack, tmp_path / "masks", {"a": ULCERATED})
    study.add_class("crust", part=True)
    skinseg.merge(study, pack)
    mask = load_annotation(study, "a")
    assert study.parts == {5: "crust", 6: "ulcer"} and mask.checked_parts == {6}
    assert np.array_equal(mask.labels, PLAIN) and np.array_equal(mask.parts, (ULCERATED == 4) * 6)


def test_a_consensus_votes_on_the_lesion_and_then_on_its_parts(study, tmp_path):
    moved = np.where(np.roll(ULCERATED, 10, 1) == 4, 4, PLAIN).astype("u1")
    add_masks(study, tmp_path / "b", {"a": moved}, annotator="B")
    add_masks(study, tmp_path / "c", {"a": PLAIN}, "2=skin,3=lesion", annotator="C")
    assert skinseg.make_consensus(study, "a") == 200
    mask = load_annotation(study, "a", "consensus")
    assert np.array_equal(mask.joined, np.minimum(ULCERATED, moved))


def test_a_plain_class_becomes_a_part_by_name_but_a_part_is_never_cut_out(study, tmp_path):
    plain = new_study(tmp_path / "second")
    plain.add_class("ulcer")
    skinseg.export(study, tmp_path / "parts")
    skinseg.add(plain.folder, [], tmp_path / "parts" / "masks")
    assert load_annotation(plain, "a") is None
    add_masks(plain, tmp_path / "own", {"a": ULCERATED})
    skinseg.export(plain, tmp_path / "plain")
    skinseg.add(study.folder, [], tmp_path / "plain" / "masks", annotator="B")
    mask = load_annotation(study, "a", "B")
    assert np.array_equal(mask.labels, PLAIN) and np.array_equal(mask.joined, ULCERATED)


def test_a_plain_class_becomes_a_part_through_an_export_with_its_absences(tmp_path):
    old = new_study(tmp_path / "old")
    old.add_class("ulcer")
    add_masks(old, tmp_path / "masks", MASKS)
    skinseg.export(old, tmp_path / "out")
    new = new_study(tmp_path / "new", "ulcer")
    skinseg.add(new.folder, [], tmp_path / "out" / "masks")
    skinseg.export(new.folder, tmp_path / "again")
    table = pd.read_csv(tmp_path / "again" / "measurements.csv")
    assert (table.area.tolist(), table.ulcer_share.tolist()) == ([2000, 2000], [0.1, 0])


def test_a_removed_class_that_comes_back_leaves_its_name_to_the_part(tmp_path):
    study = new_study(tmp_path)
    study.add_class("ulcer")
    add_masks(study, tmp_path / "masks", MASKS)
    earlier, drawn_on = load_annotation(study, "a"), DrawnOn.now(study, "a")
    add_masks(study, tmp_path / "plain", {"a": PLAIN}, replace=True)
    skinseg.remove_class(study, "ulcer")
    study.add_class("ulcer", part=True)
    lead = study.manifest.lead_annotator
    save_annotation(study, "a", lead, earlier, drawn_on=drawn_on)
    assert (study.classes[4], study.parts) == ("ulcer (class 4)", {5: "ulcer"})

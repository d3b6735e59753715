"""A merge takes or names every edit, counts one person once, and keeps a later truth."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import load_annotation, save_annotation
from tests.making import blob, drawn, labels_of

CASE = "sample_001"
SIZE = (16, 16)


def disc(radius, approved=True):
    return drawn(2 + blob(SIZE, radius=radius), approved)


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """A study of one case, and two packs for Evaa, whom it does not know."""
    folder = tmp_path_factory.mktemp("packed")
    study = skinseg.make_sample(folder / "study", 1, (*SIZE, 3))
    skinseg.edit_cases(study, [CASE], site="arm", flag="blurred")
    skinseg.add_region(study, CASE, "spot", [(1, 1)])
    skinseg.rename_annotator(study, "sample", "Ana")
    skinseg.pack(study, folder / "anonymous", annotator="Evaa")
    skinseg.pack(study, folder / "named", identified=True, annotator="Evaa")
    return folder


@pytest.fixture
def folder(packed, tmp_path):
    return shutil.copytree(packed, tmp_path / "packed")


@pytest.fixture
def study(folder):
    return skinseg.Study(folder / "study")


@pytest.fixture(params=["anonymous", "named"])
def pack(folder, request):
    return skinseg.Study(folder / request.param)


@pytest.mark.parametrize("is_merged_there", [False, True])
def test_a_name_that_is_corrected_in_a_pack_is_still_one_person(study, pack, is_merged_there):
    case = pack.cases[0].id
    save_annotation(pack, case, "Evaa", disc(0.2))
    skinseg.merge(study, pack)
    if is_merged_there:
        pack.add_annotator("Eva")
    skinseg.rename_annotator(pack, "Evaa", "Eva")
    save_annotation(pack, case, pack.annotator_named("Eva"), disc(0.3))
    assert "Evaa is now called Eva" in skinseg.merge(study, pack)[0]
    assert [each.name for each in study.people] == ["Ana", "Eva"]
    assert np.array_equal(labels_of(study, CASE, study.annotator_named("Eva")), disc(0.3).labels)
    assert skinseg.merge(study, pack) == []


def test_a_pack_does_not_rename_the_lead(study, pack):
    skinseg.rename_annotator(pack, "Ana", "Anna")
    assert "Ana is called Anna in the pack" in skinseg.merge(study, pack)[0]
    assert [each.name for each in study.people] == ["Ana"]


def test_empty_fields_are_filled_and_every_other_edit_is_named(study, pack):
    case = pack.cases[0].id
    skinseg.edit_cases(
        pack,
        [case],
        date="2026-03-31",
        age="61",
        site="leg",
        diagnosis="melanoma",
        patient="P9",
        split="test",
        excluded="out of focus",
    )
    skinseg.add_region(pack, case, pack.cases[0].regions[0].name, [(7, 9)])
    skinseg.remove_cases(pack, [case])
    pack.add_class("ruler")
    skinseg.edit_cases(study, [CASE], pixel_mm=0.5)
    before = study.case(CASE)
    lines = skinseg.merge(study, pack)
    assert study.cases == [before.updated(date="2026-03-31", columns={"site": "arm", "age": "61"})]
    taken = ["2026-03-31", "61"]
    named = ["leg", "melanoma", "P9", "test", "out of focus", "[(7, 9)]", "removed", "ruler"]
    for value in taken + named:
        (line,) = (each for each in lines if f"'{value}'" in each)
        assert ("took" in line) == (value in taken)
    assert len(lines) == len(taken + named)


def test_lesions_that_only_the_pack_describes_are_taken(study, pack):
    skinseg.edit_cases(study, [CASE], diagnosis="")
    skinseg.edit_lesion(pack, pack.cases[0].id, 1, name="L1", diagnosis="melanoma")
    skinseg.merge(study, pack)
    # The named pack had the diagnosis that was cleared here, so the two were changed apart.
    assert study.case(CASE).diagnosis == (None if pack.cases[0].id == CASE else "melanoma")


@pytest.mark.parametrize("is_corrected", [False, True])
def test_a_packs_consensus_does_not_replace_a_later_truth(study, pack, is_corrected):
    case = pack.cases[0].id
    save_annotation(pack, case, "consensus", disc(0.2, approved=False))
    skinseg.merge(study, pack)
    save_annotation(pack, case, "consensus", disc(0.2))
    if is_corrected:
        save_annotation(study, CASE, "sample", disc(0.4))
    (line,) = skinseg.merge(study, pack)
    assert ("beside the one here" if is_corrected else "truth has changed") in line
    assert np.array_equal(labels_of(study, CASE), disc(0.4 if is_corrected else 0.2).labels)
    assert skinseg.merge(study, pack) == []


def test_a_consensus_that_was_withdrawn_here_does_not_come_back(study, tmp_path):
    save_annotation(study, CASE, "consensus", disc(0.2))
    pack = skinseg.pack(study, tmp_path / "later")
    save_annotation(study, CASE, "consensus", replace(load_annotation(study, CASE), approved=False))
    save_annotation(study, CASE, "sample", disc(0.4))
    assert (skinseg.merge(study, pack), study.truth_annotator(CASE)) == ([], "sample")

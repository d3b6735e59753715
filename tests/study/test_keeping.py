"""No mask, calibration or record is lost, or changed without a word."""

import errno
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg import storage
from napari_skinseg.editing.annotation import Annotation, Origin
from napari_skinseg.editing.commands import Approve, State
from napari_skinseg.formats.masks.files import Mask, write_mask
from napari_skinseg.study import versions
from napari_skinseg.study.annotations import load_annotation, recover_annotation, save_annotation
from napari_skinseg.study.cubes import open_case
from napari_skinseg.study.patients import roles_of
from tests.making import (
    ROOT,
    WAVELENGTHS,
    blob,
    counts,
    drawn,
    envi,
    labels_of,
    photograph,
    picture,
)

CASE = "sample_001"
SIZE = (16, 16)


@pytest.fixture
def small(tmp_path):
    """Two approved cases and an unlabelled one."""
    return skinseg.make_sample(tmp_path / "small", 3, (*SIZE, 3), unlabelled=1)


def strip(width, approved=False):
    return drawn(np.where(np.indices(SIZE)[1] < width, 3, 2), approved=approved)


def values_of(folder):
    study = skinseg.Study(folder)
    return np.asarray(open_case(study, study.case("a")).data)


@pytest.mark.parametrize("code", [errno.EACCES, errno.EINVAL])
def test_an_old_backup_does_not_stand_in_for_a_file_that_will_not_open(small, monkeypatch, code):
    old = (small.folder / "study.json").read_bytes()
    small.update_case(CASE, patient="newer")
    (small.folder / "study.json.bak").write_bytes(old)
    read = Path.read_bytes

    def refusing(path):
        if path.name == "study.json":
            raise OSError(code, "Refused", str(path))
        return read(path)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "PATIENCE_SECONDS", 0)
        patch.setattr(Path, "read_bytes", refusing)
        with pytest.raises(skinseg.SkinsegError, match="cannot be opened"):
            small.update_case("sample_002", flag="hair")
    assert skinseg.Study(small.folder).case(CASE).patient == "newer"


def test_values_from_a_data_frame_leave_the_study_readable(small):
    skinseg.edit_cases(small, [CASE], lesion=1)
    assert skinseg.Study(small.folder).case(CASE).lesions[0].name == "1"
    skinseg.edit_cases(small, [CASE], diagnosis=np.int64(2), patient=float("nan"))
    with pytest.raises(skinseg.SkinsegError, match="lesion's diagnosis"):
        skinseg.edit_cases(small, [CASE], diagnosis=2.5)
    with pytest.raises(skinseg.SkinsegError, match="pixel_mm"):
        small.configure(pixel_mm=-1)
    case = skinseg.Study(small.folder).case(CASE)
    assert (case.diagnosis, case.patient) == ("2", None)


def test_one_name_or_path_is_not_taken_letter_by_letter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("1", "2", "12"):
        envi(tmp_path / "in" / f"{name}.hdr", counts(int(name)))
    assert skinseg.add("study", "in").problems == []
    skinseg.remove_cases(study := skinseg.Study("study"), "12")
    assert [case.name for case in study.cases] == ["1", "2"]


def test_approving_the_mask_before_a_damaged_one_makes_it_the_truth_again(small):
    truth = labels_of(small, CASE)
    save_annotation(small, CASE, "sample", strip(3)).path.write_bytes(b"damaged")
    shown, _, _ = recover_annotation(small, CASE, "sample")
    assert not shown.approved
    save_annotation(small, CASE, "sample", Approve().result(State(shown, small.classes)))
    assert small.status(CASE) == "approved"
    assert np.array_equal(labels_of(small, CASE), truth)


def test_a_draft_that_is_finished_in_a_pack_becomes_the_truth(small, tmp_path):
    save_annotation(small, "sample_003", "sample", strip(1))
    pack = skinseg.pack(small, tmp_path / "pack", identified=True)
    for width in range(2, 13):
        save_annotation(pack, "sample_003", "sample", strip(width, approved=width == 12))
    skinseg.merge(small, pack)
    assert small.statuses("sample_003") == {"sample": "approved"}
    assert np.sum(labels_of(small, "sample_003") == 3) == 12 * 16


def test_a_draft_that_an_import_replaces_stays_in_the_history(small, tmp_path):
    work = save_annotation(small, "sample_003", "sample", strip(1))
    skinseg.add(small, masks=picture(tmp_path / "sample_003.png", blob(SIZE)), replace=True)
    for width in range(2, 13):
        save_annotation(small, "sample_003", "sample", strip(width))
    assert np.sum(skinseg.read_labels(work.path) == 3) == 16


def test_a_merge_takes_a_mask_whose_rest_was_said_to_be_skin(small, tmp_path):
    labels = np.asarray(strip(4).labels)
    imported = Annotation.of(labels, Origin("import", lesion_only=True), approved=True)
    save_annotation(small, CASE, "Eva", imported)
    pack = skinseg.pack(small, tmp_path / "pack", identified=True)
    save_annotation(pack, CASE, "Eva", strip(4, approved=True))
    skinseg.merge(small, pack)
    assert not load_annotation(small, CASE, "Eva").lesion_only


def test_a_removed_case_keeps_the_note_that_a_merge_says_it_took(small, tmp_path):
    pack = skinseg.pack(small, tmp_path / "pack", identified=True)
    pack.update_case(CASE, flag="blurred")
    skinseg.remove_cases(small, [CASE])
    assert skinseg.merge(small, pack) == [f"{CASE}: took the note 'blurred'."]
    assert small.case(CASE).flag == "blurred"


def test_doubtful_strokes_are_not_trained_on_until_they_are_kept(tmp_path):
    colours, spot = photograph()
    picture(tmp_path / "in" / "images" / "a.png", colours)
    write_mask(tmp_path / "in" / "hair_masks" / "a.png", Mask(np.uint8(3) * spot))
    for answer, expected in ((None, 0), ("keep", spot.sum())):
        skinseg.add(tmp_path / "study", [tmp_path / "in"], doubtful_masks=answer)
        mask = load_annotation(skinseg.Study(tmp_path / "study"), "a")
        assert np.count_nonzero(mask.targets()) == expected
    with pytest.raises(skinseg.SkinsegError, match="'keep' or 'invert'"):
        skinseg.add(tmp_path / "study", [tmp_path / "in"], doubtful_masks="inverted")


def test_a_rescued_draft_does_not_come_back_approved(small, tmp_path):
    write_mask(
        path := tmp_path / "sample_003.png",
        Mask(np.asarray(strip(4).labels), notes={"draft": True}),
    )
    assert "had not been approved" in " ".join(skinseg.add(small, masks=path).notes)
    assert small.status("sample_003") == "draft"


def test_a_copy_without_its_references_leaves_the_case_as_it_was(tmp_path):
    envi(tmp_path / "in" / "a.hdr", counts())
    envi(tmp_path / "in" / "white.hdr", counts() * 2)
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    plan = skinseg.add(tmp_path / "study", [envi(tmp_path / "stick" / "a.hdr", counts())])
    assert "not added twice" in plan.notes[0]
    shutil.rmtree(tmp_path / "stick")
    assert np.allclose(values_of(tmp_path / "study"), 0.5)


def test_a_moved_cube_keeps_its_chosen_white_when_it_is_added_again(tmp_path):
    white = envi(tmp_path / "tiles" / "tile.hdr", counts() * 2)
    skinseg.add(tmp_path / "study", [envi(tmp_path / "in" / "a.hdr", counts())], white=white)
    (tmp_path / "deep").mkdir()
    skinseg.add(tmp_path / "study", [(tmp_path / "in").rename(tmp_path / "deep" / "er")])
    assert np.allclose(values_of(tmp_path / "study"), 0.5)


def test_adding_again_says_when_references_have_come_or_gone(tmp_path):
    envi(tmp_path / "in" / "a.hdr", counts())
    skinseg.add(tmp_path / "study", [tmp_path / "in"])
    white = envi(tmp_path / "in" / "white.hdr", counts() * 2)
    assert "a: now read as reflectance" in skinseg.add(tmp_path / "study", [white.parent]).notes[-1]
    away = white.rename(tmp_path / "away")
    assert "references" in skinseg.add(tmp_path / "study", [white.parent]).notes[-1]
    away.rename(white)
    assert np.allclose(values_of(tmp_path / "study"), 0.5)


def test_a_case_keeps_its_wavelengths_when_another_cameras_are_stated(tmp_path):
    for seed, wavelengths in enumerate([WAVELENGTHS, [600, 700, 800, 900, 1000]]):
        np.save(tmp_path / f"{seed}.npy", counts(seed))
        skinseg.add(tmp_path / "study", [tmp_path / f"{seed}.npy"], wavelengths=wavelengths)
    skinseg.add(tmp_path / "study", [tmp_path / "0.npy"])
    study = skinseg.Study(tmp_path / "study")
    assert open_case(study, study.case("0")).wavelengths.tolist() == WAVELENGTHS


def test_a_consensus_that_starts_a_study_is_not_its_lead(tmp_path):
    envi(tmp_path / "in" / "a.hdr", counts())
    picture(tmp_path / "in" / "a_mask.png", blob())
    skinseg.add(tmp_path / "study", [tmp_path / "in"], annotator="Consensus")
    study = skinseg.Study(tmp_path / "study")
    assert study.manifest.lead_annotator.casefold() != "consensus"
    assert (study.truth_annotator("a"), study.status("a")) == ("consensus", "approved")


def test_names_that_windows_refuses_name_no_file(small):
    for name in ("Con", "Александровича Константинопольского"):
        folder = small.mask_folder(CASE, small.add_annotator(name)).name
        assert folder.casefold() != "con" and not folder.endswith(" ")
    with pytest.raises(skinseg.SkinsegError, match="cannot name a case"):
        skinseg.edit_cases(small, [CASE], name="NUL")


def test_a_macs_accents_make_no_other_patient_or_case(small):
    on_a_mac = unicodedata.normalize("NFD", "José")
    small.update_case(CASE, patient=on_a_mac, name=on_a_mac)
    small.update_case("sample_002", patient="José")
    assert roles_of(small.manifest).patient["sample_002"] == CASE
    assert small.find_case("José").id == CASE
    with pytest.raises(skinseg.SkinsegError, match="Another case"):
        skinseg.edit_cases(small, ["sample_002"], name="José")


def test_a_model_without_its_weights_is_not_imported(small, tmp_path):
    shutil.copy(ROOT / "tests/study/format-1/study/models/v1/model.json", tmp_path)
    with pytest.raises(skinseg.SkinsegError, match="has no weights"):
        versions.import_model(small, tmp_path)
    assert small.manifest.current_model is None


def test_nnunet_is_refused_in_its_own_terms_for_one_patient(small, tmp_path):
    skinseg.edit_cases(small, [CASE], split="test")
    with pytest.raises(skinseg.SkinsegError, match="two patients outside the test set"):
        skinseg.export(small, tmp_path / "out", nnunet=True)

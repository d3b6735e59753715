"""An open window, while another computer changes the study."""

import shutil

import numpy as np

import napari_skinseg as skinseg
from napari_skinseg.study.annotations import load_annotation, save_annotation
from tests.making import blob, drawn, labels_of

MASK = 2 + blob((64, 80))


def other_computer(study, tmp_path):
    return skinseg.Study(shutil.copytree(study.folder, tmp_path / "other"))


def test_strokes_under_a_name_that_has_just_been_merged_are_kept_and_named(photos, new_user):
    lead = photos.manifest.lead_annotator
    save_annotation(photos, "a", lead, drawn(MASK))
    photos.add_annotator("Eva")
    user = new_user(photos, "Eva")
    user.session.open_case("a")
    user.look()
    skinseg.rename_annotator(photos.folder, "Eva", lead)
    user.paint(3, (2, 2), (2, 9))
    user.session.save_now()
    user.session.reload()
    user.settle()
    assert np.array_equal(labels_of(photos, "a"), MASK)
    (conflict,) = skinseg.find_conflicts(photos)
    assert skinseg.read_labels(conflict.subject)[2, 5] == 3
    assert "were made apart" in user.bench.message.text


def test_strokes_keep_their_class_when_its_value_is_given_to_another(photos, new_user, tmp_path):
    other = other_computer(photos, tmp_path)
    for study, name in ((other, "ink"), (other, "hair"), (photos, "hair")):
        study.add_class(name)
    user = new_user(photos, "Eva")
    user.session.open_case("a")
    user.look()
    shutil.copy(other.folder / "study.json", photos.folder)
    user.paint(4, (2, 2), (2, 9))
    user.session.save_now()
    user.session.reload()
    user.settle()
    stored = np.asarray(load_annotation(photos, *user.session.open.key).labels)
    assert [photos.classes[labels[2, 5]] for labels in (stored, user.mask)] == ["hair", "hair"]


def test_opening_a_study_names_the_conflicts_of_all_its_cases(photos, new_user, tmp_path):
    other = other_computer(photos, tmp_path)
    save_annotation(other, "c", "Eva", drawn(MASK + other.add_class("hair") - 3))
    shutil.copytree(other.folder / "annotations", photos.folder / "annotations")
    user = new_user(photos, "Eva")
    user.bench.open_study(photos)
    user.settle()
    assert "the class 'hair'" in user.bench.message.text

"""Retrain learns a part that is planted in synthetic cubes, and says how well."""

import re

import numpy as np

import napari_skinseg as skinseg
from napari_skinseg.training.examples import snapshot, study_examples
from tests.making import dice, envi, picture
from tests.ulcers import ulcer_study, ulcerated


def test_a_part_is_learnt_scored_packed_and_drawn_inside_a_new_lesion(tmp_path):
    study = ulcer_study(tmp_path, 7)
    study.add_class("crust", part=True)
    trained = skinseg.train(study, skinseg.TrainingSpec(steps=1))
    assert float(re.search(r"the part 'ulcer' is (\S+)", trained.message)[1]) > 0.7
    assert "It does not find the part 'crust'" in trained.message
    cube, wavelengths, truth = ulcerated(np.random.default_rng(1))
    image = envi(tmp_path / "new" / "x.hdr", cube, wavelengths=wavelengths.round(2).tolist())
    skinseg.predict(skinseg.pack(study, tmp_path / "pack"), [image], tmp_path / "out")
    assert dice(skinseg.read_labels(tmp_path / "out" / "x.png") == 4, truth == 4) > 0.7


def test_a_mask_that_is_older_than_a_part_neither_teaches_nor_scores_it(study, tmp_path):
    ulcer = study.add_class("ulcer", part=True)
    labels = np.full((48, 64), 2, "u1")
    labels[10:30, 10:30] = 3
    picture(tmp_path / "masks" / "sample_011.png", labels)
    skinseg.add(study.folder, [], tmp_path / "masks", mask_values="2=skin,3=lesion,4=ulcer")
    study.reload()
    examples, _ = study_examples(study, snapshot(study))
    assert {key for key, each in examples.items() if ulcer in each.parts()} == {"sample_011"}

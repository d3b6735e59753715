"""A part that is planted in synthetic cubes is learnt, and scored only where it was looked for."""

import re

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.imaging.prediction import Prediction
from napari_skinseg.methods.contract import Budget, Fit
from napari_skinseg.methods.part_finder import PartFinder, fit_part_finder
from napari_skinseg.methods.planning import model_spec
from napari_skinseg.methods.scans import Scan
from napari_skinseg.training.examples import snapshot, study_examples
from napari_skinseg.training.held_out import score_parts
from tests.making import dice, envi
from tests.ulcers import ulcer_study, ulcerated


def test_a_part_is_learnt_and_scored_but_not_from_masks_that_are_older_than_it(tmp_path):
    study = ulcer_study(tmp_path, 4)
    study.add_class("crust", part=True)
    examples, _ = study_examples(study, snapshot(study))
    fit = Fit(list(examples.values()), Budget(), parts=study.parts)
    spec = model_spec("svm", {}, fit, study.flat_classes)
    finder = fit_part_finder(fit, spec)
    assert list(finder.heads) == [4]
    finder = PartFinder.restore([4], finder.arrays())
    example = examples["c00"]
    labels = example.targets()
    parts = finder.find(Scan(example.open(), spec), labels)
    truth = skinseg.read_labels(tmp_path / "in" / "c00_mask.png", "1=1,2=2,3=2,4=3") == 3
    assert dice(parts == 4, truth) > 0.8 and not parts[labels != 3].any()
    found = Prediction(labels, np.empty(0), (), parts=parts)
    scores = score_parts(example, found, np.ones(labels.shape, bool))
    assert list(scores) == [4] and scores[4]["dice"] == pytest.approx(dice(parts == 4, truth))


@pytest.mark.long
def test_retrain_scores_a_part_and_a_packed_model_draws_it(tmp_path):
    study = ulcer_study(tmp_path, 7)
    study.add_class("crust", part=True)
    trained = skinseg.train(study, skinseg.TrainingSpec(steps=1))
    assert float(re.search(r"the part 'ulcer' is (\S+)", trained.message)[1]) > 0.7
    assert "It does not find the part 'crust'" in trained.message
    cube, wavelengths, truth = ulcerated(np.random.default_rng(1))
    image = envi(tmp_path / "new" / "x.hdr", cube, wavelengths=wavelengths.round(2).tolist())
    skinseg.rename_class(study, "ulcer", "erosion")
    study.add_class("ulcer", part=True)
    skinseg.predict(study, [image], tmp_path / "own")
    assert "erosion_share,erosion_area\n" in (tmp_path / "own" / "measurements.csv").read_text()
    pack = skinseg.pack(study, tmp_path / "pack")
    assert "ulcer" not in (tmp_path / "pack" / "models" / "v1" / "model.json").read_text()
    skinseg.predict(pack, [image], tmp_path / "out")
    assert dice(skinseg.read_labels(tmp_path / "out" / "x.png") == 4, truth == 4) > 0.7
    assert "erosion_share" in (tmp_path / "out" / "measurements.csv").read_text()

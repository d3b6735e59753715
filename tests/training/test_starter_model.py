import numpy as np
import pytest
from PIL import Image

import napari_skinseg as skinseg
from napari_skinseg.assist import starter
from napari_skinseg.imaging.copies import photograph_hash
from napari_skinseg.imaging.regions import distance_to
from napari_skinseg.study.annotations import load_annotation
from tests.making import dice, photograph, picture

pytestmark = pytest.mark.usefixtures("svg_only")

SHAPE = (128, 160)


@pytest.fixture
def loose(tmp_path):
    """Five photographs whose masks are drawn 4 px outside the lesion."""
    for seed in range(5):
        colours, spot = photograph(seed, SHAPE)
        picture(tmp_path / "images" / f"{seed}.png", colours)
        picture(tmp_path / "masks" / f"{seed}.png", distance_to(spot) <= 4)
    skinseg.add(tmp_path / "study", [tmp_path / "images"], tmp_path / "masks")
    return skinseg.Study(tmp_path / "study")


def test_the_starter_predicts_masks_that_a_study_knows_as_its_work(tmp_path):
    colours, spot = photograph(0, SHAPE)
    image = picture(tmp_path / "a.png", colours)
    (mask,) = skinseg.predict("starter", [image], tmp_path / "out").masks
    assert dice(skinseg.read_labels(mask) == 3, spot) > 0.95
    skinseg.add(tmp_path / "study", [image], tmp_path / "out")
    assert load_annotation(skinseg.Study(tmp_path / "study"), "a").models == {"starter"}


def test_an_assistant_with_the_studys_model_follows_its_habit(loose):
    assert skinseg.load_adaptation(loose) is None
    skinseg.train(loose, skinseg.TrainingSpec(steps=30, all=True))
    colours, spot = photograph(9, SHAPE)
    cube = skinseg.open_cube(picture(loose.folder.parent / "next.png", colours))
    assistant = skinseg.Assistant(cube, adaptation=skinseg.load_adaptation(loose))
    assert dice(assistant.outline() == 3, distance_to(spot) <= 4) > 0.96
    assert dice(skinseg.Assistant(cube).outline() == 3, distance_to(spot) <= 4) < 0.93


def test_the_starter_is_not_scored_on_patients_whose_images_it_saw(loose, tmp_path, monkeypatch):
    seen = photograph_hash(np.asarray(Image.open(tmp_path / "images" / "1.png")))
    monkeypatch.setattr(starter, "training_hashes", lambda: [seen])
    for case in "12":
        loose.update_case(case, patient="same")
    evaluation = skinseg.evaluate(loose, skinseg.EvaluationSpec(model="starter"))
    assert evaluation.folds == [["0", "3", "4"]]
    assert "2 approved cases are left out" in evaluation.message()
    assert "starter" in skinseg.report(loose, tmp_path / "report").read_text("utf-8")

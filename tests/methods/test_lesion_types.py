"""Lesion types from the texture of photographs, with random weights in place of DINOv2's."""

import numpy as np
import pytest
import safetensors.numpy
import timm
import torch

import napari_skinseg as skinseg
from napari_skinseg.imaging.classes import LESION, NAMES, NOT_LESION
from napari_skinseg.methods.contract import Budget, Fit, prefix
from napari_skinseg.methods.lesion_types import LesionTypes, TypesCard, fit_lesion_types
from napari_skinseg.methods.options import Options
from napari_skinseg.methods.planning import model_spec
from napari_skinseg.methods.scans import Scan
from napari_skinseg.methods.weights import TEXTURE_ENCODER
from tests.making import blob
from tests.methods.training import examples_of

SHAPE = (64, 80)


@pytest.fixture(scope="module")
def weights():
    with torch.device("meta"):
        state = timm.create_model(TEXTURE_ENCODER, img_size=224).state_dict()
    random = np.random.default_rng(0)
    return {
        name: (random.random(state[name].shape, np.float32) - 0.5) / 5 for name in sorted(state)
    }


def case(striped, inked=False):
    """A lesion with stripes or with checks, which have the same colours."""
    rows, columns = np.indices(SHAPE) // 3
    lesion = blob(SHAPE, (0.5, 0.5), 0.3)
    pattern = (rows if striped else rows + columns) % 2
    values = np.where(lesion, 0.3 + 0.3 * pattern, 0.9) * np.reshape([1, 0.8, 0.7], (3, 1, 1))
    if inked:
        values[:2, blob(SHAPE, (0.5, 0.5), 0.38) & ~lesion] *= 0.2
    labels = np.where(lesion, LESION, NOT_LESION).astype(np.uint8)
    return skinseg.Cube.from_array(values, scale="photograph"), labels


FIT = Fit(examples_of([case(True), case(False)], ["striped", "checked"]), Budget(steps=1))
SPEC = model_spec("auto", {}, FIT, NAMES)


def probabilities(types, cube, labels):
    return types.probabilities(Scan(cube, SPEC), labels)


def test_stored_types_read_a_lesions_texture_and_not_the_ink_around_it(
    weights, tmp_path, monkeypatch
):
    safetensors.numpy.save_file(weights, tmp_path / f"{TEXTURE_ENCODER}.safetensors")
    monkeypatch.setenv("SKINSEG_WEIGHTS", str(tmp_path))
    types = fit_lesion_types(FIT, SPEC, Options())
    bare = probabilities(types, *case(striped=True))
    assert bare["striped"] > 0.55
    card = TypesCard.model_validate_json(types.card.model_dump_json())
    stored = LesionTypes.restore(card, types.arrays())
    assert probabilities(stored, *case(striped=True, inked=True)) == pytest.approx(bare)


def test_a_classifier_from_release_2_gives_the_probabilities_that_it_gave_then(weights):
    card = TypesCard.model_validate_json('{"types": ["a", "b"], "bfloat16": false}')
    features = 4 * 384 + 9
    head = {
        "weights": np.random.default_rng(0).uniform(-0.1, 0.1, (2, features + 1)),
        "centre": np.zeros(features),
    }
    unused = ("blocks.9", "blocks.10", "blocks.11", "norm")
    encoder = {name: array for name, array in weights.items() if not name.startswith(unused)}
    types = LesionTypes.restore(card, prefix("head", head) | prefix("encoder.model", encoder))
    assert probabilities(types, *case(striped=True))["a"] == pytest.approx(0.8437, abs=1e-3)

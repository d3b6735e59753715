"""What the default method learns from very little."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from scipy import ndimage

import napari_skinseg as skinseg
from benchmarks.lifting import lifted
from benchmarks.real_skin import photographs
from benchmarks.starter import as_cube, spread
from napari_skinseg.imaging.classes import NAMES
from napari_skinseg.imaging.resizing import resize_labels, resize_picture
from napari_skinseg.methods.auto import retraining
from napari_skinseg.methods.contract import Budget, Effort, Fit
from napari_skinseg.methods.fitting import fit_model
from napari_skinseg.methods.lesion_types import fit_calibrated
from napari_skinseg.methods.planning import model_spec
from napari_skinseg.scoring.risk import choose_type
from napari_skinseg.study.sample import sample_cases
from tests.making import dice, needs_shared
from tests.methods.training import (
    WAVELENGTHS,
    examples_of,
    fitted,
    reloaded,
    speckled,
    spectral,
)

SHAPE = (96, 128, 24)


def synthetic(count, seed):
    return [
        (skinseg.Cube.from_array(case.reflectance, case.wavelengths), case.scene.labels)
        for case in sample_cases(count, SHAPE, seed)
    ]


def test_one_example_of_each_kind_is_enough():
    model = fitted(synthetic(3, seed=1), steps=10)
    for cube, truth in synthetic(6, seed=2):
        assert dice(model.predict(cube).labels == 3, truth == 3) > 0.85


@pytest.mark.long
def test_small_lesions_in_a_large_cube_are_found_at_their_real_size():
    cube, truth = speckled(100)
    found = fitted(map(speckled, range(2)), steps=4).predict(cube).labels == 3
    assert ndimage.label(found)[1] == ndimage.label(truth == 3)[1]
    assert dice(found, truth == 3) > 0.9


@pytest.mark.parametrize(
    ("method", "recipe"),
    [
        ("auto", {"window": 5, "derivative": 1, "own_skin": True}),
        ("auto", {"bands": (560, 600, 800), "snv": True}),
        ("svm", {"dropped": ((440, 500),), "snv": True}),
    ],
)
def test_a_model_carries_its_preparation_and_sees_no_other_band(method, recipe, tmp_path):
    preparation = skinseg.Preparation(**recipe)
    fit = Fit(examples_of(map(spectral, range(3))), Budget(steps=4), preparation=preparation)
    model = reloaded(fit_model(model_spec(method, {}, fit, NAMES), fit), tmp_path / "model")
    assert model.card.preparation == preparation
    cube, truth = spectral(100)
    found = model.predict(cube)
    assert dice(found.labels == 3, truth == 3) > 0.85
    unused = ~np.isin(WAVELENGTHS, model.card.wavelengths)
    assert unused.any() == preparation.selects
    cube.source.array[unused] = np.random.default_rng(0).random(truth.shape)
    assert np.array_equal(model.predict(cube).probabilities, found.probabilities)


def test_chosen_bands_are_found_in_another_cameras_cubes():
    preparation = skinseg.Preparation(bands=(540, 600, 800))
    cases = [spectral(0), spectral(1), spectral(2, np.linspace(440, 860, 20))]
    fit = Fit(examples_of(cases), Budget(steps=2), preparation=preparation)
    model = fit_model(model_spec("auto", {}, fit, NAMES), fit)
    cube, truth = spectral(100, np.linspace(450, 850, 120))
    assert dice(model.predict(cube).labels == 3, truth == 3) > 0.85
    with pytest.raises(skinseg.SkinsegError, match="both mean the band"):
        model_spec(
            "auto", {}, replace(fit, preparation=skinseg.Preparation(bands=(520, 525))), NAMES
        )


def test_strokes_thinner_than_the_networks_pixels_still_train():
    cube, truth = spectral(0, shape=(600, 800))
    strokes = np.zeros_like(truth)
    rows = [2, round(np.argwhere(truth == 3)[:, 0].mean())]
    strokes[rows] = truth[rows]
    assert dice(fitted([(cube, strokes)], steps=2).predict(cube).labels == 3, truth == 3) > 0.85


@pytest.mark.parametrize("distance", [0, 1.5])
def test_type_probabilities_are_as_sure_as_they_are_right(distance):
    random = np.random.default_rng(0)

    def draw(count):
        rare = random.random(count) < 0.3
        features = random.normal(size=(count, 40))
        features[:, 0] += distance * rare
        return features, rare

    features, rare = draw(300)
    names = np.where(rare, "rare", "common").tolist()
    head = fit_calibrated(features, np.ones(40), names, list(map(str, range(300))))
    features, rare = draw(4000)
    scores = (features - head["centre"]) @ head["weights"][:, :-1].T + head["weights"][:, -1]
    probability = 1 / (1 + np.exp(scores[:, 0] - scores[:, 1]))
    confidence = np.maximum(probability, 1 - probability).mean()
    assert confidence == pytest.approx(np.mean((probability > 0.5) == rare), abs=0.04)


def test_a_doubtful_type_is_unsure_unless_the_risk_order_decides():
    close = {"nevus": 0.53, "melanoma": 0.47}
    assert choose_type(close, [], 0.7) == "unsure"
    assert choose_type(close, ["melanoma"], 0.7) == "melanoma"
    assert choose_type({"nevus": 0.65, "melanoma": 0.35}, ["melanoma"], 0.7) == "unsure"
    assert choose_type({"nevus": 0.8, "melanoma": 0.2}, ["melanoma"], 0.7) == "nevus"


@pytest.mark.parametrize(
    ("count", "options"), [(2, {}), (5, {"encoder": "resnet18", "pretrained": False})]
)
def test_slips_in_one_mask_change_no_setting_of_the_model(count, options):
    cases = [spectral(seed, shape=(300, 300)) for seed in range(count)]
    options |= {"steps": 1, "colour_only": True}
    clean = fitted(cases, **options).segmenter.layout
    labels = cases[0][1]
    labels[ndimage.binary_erosion(labels == 3, iterations=25)] = 2
    labels[5:11, 5:11] = labels[-11:-5, -11:-5] = 3
    assert fitted(cases, **options).segmenter.layout == clean


@needs_shared
def test_a_few_steps_on_a_new_kind_of_lesion_beat_the_starter():
    cases, others = (
        [(as_cube(case.picture()), 2 + case.lesion().view("u1")) for case in spread(part, count)]
        for part, count in (
            (photographs("foot-ulcers/fit"), 8),
            (photographs("foot-ulcers/validation"), 20),
        )
    )
    model = fitted(cases, steps=60, flips_at_test=False)
    scores = [dice(model.predict(cube).labels == 3, truth == 3) for cube, truth in others]
    assert np.mean(scores) > 0.7  # The starter has 0.59.


def test_a_model_that_lacks_a_weight_or_has_one_that_is_no_number_is_refused(tmp_path):
    fitted([spectral(0)], steps=1).save(tmp_path)
    card = tmp_path / "model.json"  # As older cards, which do not name their weights.
    card.write_text(json.dumps(json.loads(card.read_bytes()) | {"files": {}}))
    path = tmp_path / "weights.safetensors"
    whole = safetensors.numpy.load(path.read_bytes())
    names = ["head.weight", "spectral_weights", "spectral.whitening", "decoder.up2.bias"]
    damaged = [{key: whole[key] for key in whole if key != name} for name in names]
    for arrays in (*damaged, whole | {"head.bias": whole["head.bias"] * np.nan}):
        path.write_bytes(safetensors.numpy.save(arrays))
        with pytest.raises(skinseg.SkinsegError, match="cannot be read"):
            skinseg.Model.load(tmp_path)


@needs_shared
@pytest.mark.long
def test_spectra_that_hold_nothing_beyond_colour_do_not_spoil_a_retrained_model():
    def lifted_cases(part, count):
        for seed, case in enumerate(spread(photographs(f"pad-ufes/{part}"), count)):
            lesion = resize_labels(case.lesion(), (128, 128))
            yield lifted(resize_picture(case.picture(), (128, 128)), seed), 2 + lesion.view("u1")

    model = fitted(lifted_cases("fit", 8), steps=30)
    gains = [
        dice(model.predict(cube).labels == 3, truth == 3)
        - dice(skinseg.Assistant(cube).outline() == 3, truth == 3)
        for cube, truth in lifted_cases("validation", 10)
    ]
    assert np.mean(gains) > -0.04


def test_a_retrained_model_predicts_without_torch(trained):
    script = (
        "import sys, napari_skinseg as skinseg;"
        "study = sys.argv[1];"
        "assert skinseg.predict(study, [study + '/cubes/sample_011.hdr'], study + '-out').masks;"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, trained.folder], check=True)


def test_a_small_lesion_that_is_missed_still_pulls_the_network_back(monkeypatch):
    slopes = []

    def one_step(network, data, _):
        batch = data.crops.whole([0])
        logits = torch.zeros(1, 2, 128, 128)
        logits[:, 1] = -10
        data.objective.loss(logits.requires_grad_(), batch).backward()
        slopes.append(logits.grad[0, 1][batch.targets[0, 1] > 0].sum())
        return Effort()

    monkeypatch.setattr(retraining, "train_network", one_step)
    labels = np.full((128, 128), 2, "u1")
    labels[60:64, 60:64] = 3
    fitted([(as_cube(np.zeros((128, 128, 3), "u1") + 50 * labels[..., None]), labels)], steps=1)
    # Cross-entropy alone would give the lesion's share of the pixels, which is 0.001.
    assert slopes[0] < -0.02

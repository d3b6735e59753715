from functools import partial

import numpy as np
import pytest

import napari_skinseg as skinseg
from napari_skinseg.imaging.optics import skin_reflectance
from napari_skinseg.methods.registry import METHODS
from tests.making import blob, dice
from tests.methods.training import WAVELENGTHS, fitted, photographed, reloaded, spectral


@pytest.fixture(scope="module")
def model():
    return fitted(map(spectral, range(6)), steps=5)


LARGE = [
    *("unet", "resnet-unet", "sgn3", "sgn4", "sgn5", "sgn6"),
    *("sgn-vgg16", "vgg16", "vgg19", "fcn8", "fcn16", "fcn32"),
]
STEPS = {"auto": 4, "stacked": 80, "whale-cnn": 120, "cnsvm": 80}


def trained_on(draw, method, steps):
    options = {"spectra": 300} if method.endswith("svm") else {}
    options |= {"batch_size": 2} if steps == 1 else {}
    options["pretrained"] = not METHODS[method].weights
    return fitted(map(draw, range(6 if steps > 1 else 2)), method, steps, **options)


@pytest.mark.parametrize(
    ("method", "steps"),
    [(name, 1 if name in LARGE else STEPS.get(name, 40)) for name in METHODS]
    + [pytest.param(name, 40, marks=pytest.mark.long) for name in LARGE],
)
def test_each_method_learns_and_predicts_the_same_after_reloading(method, steps, tmp_path):
    draw = partial(spectral, shape=(96, 96) if method == "fcn32" else (64, 64))
    model = trained_on(draw, method, steps)
    cube, truth = draw(100)
    found = model.predict(cube)
    if steps > 1:
        assert np.mean(found.labels == truth) > np.mean(truth == 2) + 0.05
    again = reloaded(model, tmp_path / "model").predict(cube)
    assert np.array_equal(again.labels, found.labels)
    assert np.allclose(again.probabilities, found.probabilities, atol=1e-5)


@pytest.mark.parametrize(
    "method",
    ["auto", "sgn2", "stacked", "whale-cnn", "cnsvm", "svm"]
    + [pytest.param(name, marks=pytest.mark.long) for name in LARGE[:2]],
)
def test_each_kind_of_method_learns_from_photographs(method):
    cube, truth = photographed(100)
    steps = {"auto": 5, "stacked": 50}.get(method, 100 if method in STEPS else 30)
    model = trained_on(photographed, method, steps)
    assert dice(model.predict(cube).labels == 3, truth == 3) > 0.7


def test_the_papers_options_are_open_to_any_network():
    options = {
        "augmentation": "twente-noise",
        "class_weights": True,
        "border_weight": 10,
        "optimiser": "sgd",
        "learning_rate": 0.02,
        "patience": 2,
        "batch_size": 4,
        "steps": 20,
    }
    cube, truth = spectral(100)
    model = fitted(
        map(spectral, range(6)), encoder="resnet18", pretrained=False, remove_hair=True, **options
    )
    assert dice(model.predict(cube).labels == 3, truth == 3) > 0.8


@pytest.mark.usefixtures("brief_spectra")
def test_averaged_branches_learn_under_one_rising_progress():
    progress = []
    model = fitted(map(spectral, range(6)), steps=6, on_progress=progress.append, branches=2)
    cube, truth = spectral(100)
    assert dice(model.predict(cube).labels == 3, truth == 3) > 0.9
    done = [each.fraction for each in progress if each.loss]
    assert (model.card.steps, done, done[-1]) == (6, sorted(done), 1)


@pytest.mark.usefixtures("brief_spectra")
def test_steps_and_a_seed_repeat_exactly():
    first, again, other = (
        fitted(map(spectral, range(2)), steps=2, seed=seed).predict(spectral(9)[0]).probabilities
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_strokes_alone_train_and_unlabelled_is_not_background():
    def stroked(seed):
        cube, labels = spectral(seed)
        row = np.argwhere(labels == 3)[:, 0].mean().round().astype(int)
        strokes = np.zeros_like(labels)
        strokes[[2, row]] = labels[[2, row]]
        return cube, strokes

    cube, truth = spectral(100)
    found = fitted(map(stroked, range(4)), steps=5).predict(cube).labels
    assert set(np.unique(found)) == {2, 3}
    assert dice(found == 3, truth == 3) > 0.85


def test_small_lesions_raise_the_working_resolution():
    def speckled(seed):
        lesion = (
            sum(
                blob((300, 400), centre, 0.025)
                for centre in np.random.default_rng(seed).uniform(0.1, 0.9, (3, 2))
            )
            > 0
        )
        return skinseg.Cube.from_array(
            skin_reflectance(WAVELENGTHS, 0.3 + lesion, 0.01), WAVELENGTHS
        ), 2 + lesion.astype("u1")

    cube, truth = speckled(100)
    assert (
        dice(
            fitted(
                map(speckled, range(4)),
                "sgn1",
                80,
                optimiser="adam",
                learning_rate=0.01,
                schedule="decay",
                class_weights=False,
                dice_weight=1,
            )
            .predict(cube)
            .labels
            == 3,
            truth == 3,
        )
        > 0.85
    )


def test_other_bands_are_resampled_and_other_ranges_or_scales_refused(model):
    cube, truth = spectral(100, np.linspace(400, 1000, 50), (90, 70))
    assert dice(model.predict(cube).labels == 3, truth == 3) > 0.9
    values = np.asarray(spectral(0)[0].data)
    for unfit, cause in (
        (spectral(0, np.linspace(500, 995, 20))[0], "450 to 850 nm"),
        (skinseg.Cube.from_array(values * 4000, WAVELENGTHS), "scale"),
        (skinseg.Cube.from_array(values[:7]), "7 bands"),
    ):
        with pytest.raises(skinseg.SkinsegError, match=cause):
            model.predict(unfit)


@pytest.mark.parametrize("method", ["auto", "sgn1", "svm"])
def test_dead_pixels_reach_no_loss_and_get_no_class(method):
    def damaged(seed):
        cube, labels = spectral(seed)
        cube.source.array[:, :6] = np.nan
        cube.source.array[3] = np.nan
        cube.source.array[5, 30, 30] = np.inf
        return cube, labels

    cube, truth = damaged(100)
    found = trained_on(damaged, method, STEPS.get(method, 40)).predict(cube).labels
    assert (found[:6] == 255).all()
    assert dice(found[6:] == 3, truth[6:] == 3) > 0.85


def test_cases_that_cannot_train_are_refused():
    cube, labels = spectral(0)
    for cases, cause in (
        ([(cube, 0 * labels)], "Nothing is labelled"),
        ([(cube, labels * (labels == 3))], "one class"),
        ([(cube, labels), photographed(0)], "mixed value scales"),
    ):
        with pytest.raises(skinseg.SkinsegError, match=cause):
            fitted(cases)


def test_marker_ink_cannot_decide_the_type(tmp_path):
    def case(seed, vascular, inked):
        random = np.random.default_rng(seed)
        lesion = blob((64, 64), random.uniform(0.45, 0.55, 2), 0.22)
        cube = skin_reflectance(
            WAVELENGTHS, 0.3 + lesion * (not vascular), 0.01 + 0.08 * lesion * vascular
        )
        cube += random.normal(0, 0.005, cube.shape)
        # Dots close enough to fall in the lesion's bounding box.
        if inked:
            for centre in [(0.27, 0.27), (0.73, 0.73), (0.27, 0.73)]:
                cube[2:6, blob((64, 64), centre, 0.05) & ~lesion] *= 0.2
        return skinseg.Cube.from_array(cube, WAVELENGTHS), 2 + lesion.astype("u1")

    # In training, every melanoma is inked and nothing else is.
    model = fitted(
        [case(seed, seed % 2, not seed % 2) for seed in range(8)],
        steps=5,
        diagnoses=["melanoma", "angioma"] * 4,
    )
    model = reloaded(model, tmp_path / "model")
    for vascular, name in enumerate(["melanoma", "angioma"]):
        bare, inked = (model.predict(case(50, vascular, ink)[0]) for ink in (False, True))
        assert bare.lesion_type == inked.lesion_type == name
        assert abs(bare.types[name] - inked.types[name]) < 0.1
        assert sum(bare.types.values()) == pytest.approx(1)

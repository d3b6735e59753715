import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from scipy.spatial.distance import cdist
from sklearn import metrics as sklearn

import napari_skinseg as skinseg
from napari_skinseg.scoring import metrics
from napari_skinseg.scoring.doubt import doubt
from napari_skinseg.scoring.intervals import mean_interval
from napari_skinseg.scoring.risk import choose_type, is_melanoma, usual_spellings
from tests.making import blob

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")
SHAPE = (150, 200)


def blotches(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), 8)
    return field > np.percentile(field, 80)


MASKS = st.one_of(
    st.integers(0, 1000).map(blotches),
    st.sampled_from([blob(SHAPE, (0, 0)), blob(SHAPE, radius=0.001), np.ones(SHAPE, bool)]),
)


@given(MASKS, MASKS)
def test_counting_metrics_agree_with_scikit_learn(truth, found):
    ours, pair = metrics.overlap(truth, found, truth.size), (truth.ravel(), found.ravel())
    theirs = {
        "dice": sklearn.f1_score(*pair),
        "jaccard": sklearn.jaccard_score(*pair),
        "kappa": sklearn.cohen_kappa_score(*pair, labels=[False, True]),
        "sensitivity": sklearn.recall_score(*pair),
        "ppv": sklearn.precision_score(*pair),
        "specificity": sklearn.recall_score(~pair[0], ~pair[1], zero_division=np.nan),
        "npv": sklearn.precision_score(~pair[0], ~pair[1], zero_division=np.nan),
    }
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, nan_ok=True)
    assert ours["thresholded_jaccard"] == (ours["jaccard"] if theirs["jaccard"] >= 0.65 else 0)
    assert np.array_equal(
        metrics.confusion(truth.view("u1"), found.view("u1"), [0, 1]),
        sklearn.confusion_matrix(*pair, labels=[0, 1]),
    )


@given(MASKS, MASKS)
def test_boundary_metrics_agree_with_their_definition(truth, found):
    gaps = cdist(*(np.argwhere(mask & ~ndimage.binary_erosion(mask)) for mask in (truth, found)))
    nearest, ours = (gaps.min(0), gaps.min(1)), metrics.boundary(truth, found)
    furthest = max(np.percentile(each, 95) for each in nearest)
    assert ours["hausdorff95"] == pytest.approx(furthest, abs=1e-3)
    near = [np.mean(each <= 0.0075 * 250) for each in nearest]
    assert ours["boundary_f1"] == pytest.approx(stats.hmean(near), abs=1e-6)


@pytest.mark.parametrize(
    ("seed", "hausdorff95", "f1"),
    [(1, 26.7903, 0.11255), (3, 24.5967, 0.109829), (5, 40.3, 0.117456)],
)
def test_boundary_metrics_agree_with_monai(seed, hausdorff95, f1):
    """The figures are MONAI 1.6.2's, which does not import beside the newest torch."""
    ours = metrics.boundary(blotches(seed), blotches(seed + 1))
    assert ours["hausdorff95"] == pytest.approx(hausdorff95, abs=1e-3)
    assert ours["boundary_f1"] == pytest.approx(f1, abs=1e-6)


@given(st.integers(0, 1000))
def test_auc_agrees_with_scikit_learn(seed):
    truth = blotches(seed)
    chance = np.round(255 * (0.3 * truth + 0.7 * np.random.default_rng(seed).random(SHAPE))) / 255
    assert metrics.auc(metrics.histograms(truth, chance)) == pytest.approx(
        sklearn.roc_auc_score(truth.ravel(), chance.ravel())
    )


def test_the_rule_for_empty_masks():
    nothing, something = np.full(SHAPE, 2, "u1"), 2 + blob(SHAPE).astype("u1")
    names = ("dice", "jaccard", "boundary_f1", "hausdorff95")
    assert [metrics.class_scores(nothing, nothing, 3)[name] for name in names] == [1, 1, 1, 0]
    assert [metrics.class_scores(something, nothing, 3)[name] for name in names] == [0, 0, 0, 250]
    assert math.isnan(metrics.class_scores(nothing, something, 3)["sensitivity"])


def test_unlabelled_ignored_and_lumped_pixels():
    truth, found = np.array([[0, 255, 3, 254, 254]], "u1"), np.array([[3, 3, 3, 1, 2]], "u1")
    assert metrics.lesion_dice(truth, found) == 1
    assert [each.tolist() for each in metrics.scorable(truth, found)] == [[[0, 0, 3, 2, 2]]] * 2


def test_intervals_count_patients_not_cases():
    values = np.random.default_rng(0).random(30)
    alone = mean_interval(values, list(map(str, range(30))))
    repeated = mean_interval(np.repeat(values, 10), np.repeat(list(map(str, range(30))), 10))
    assert repeated == pytest.approx(alone)
    assert alone[1:] == pytest.approx(
        stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval, abs=0.01
    )


def test_measurements_of_known_shapes():
    labels, picture = np.full((300, 400), 2, "u1"), np.full((300, 400, 3), 128, "u1")
    labels[blob((300, 400), (0.5, 0.3), 0.2)] = 3
    labels[20:60, 300:320] = 3
    labels[20:30, 320:380] = 3
    labels[148:151], picture[20:40, 300:] = 255, 20
    disc, hook = skinseg.measure_lesions(labels, picture, pixel_mm=0.1).to_dict("records")
    assert [disc[name] for name in ("area", "diameter", "border_irregularity")] == pytest.approx(
        [np.pi * 36, 12, 1], rel=0.02
    )
    assert disc["asymmetry"] < 0.02 < 0.3 < hook["asymmetry"]
    assert disc["colour_spread"] < 0.01 < 10 < hook["colour_spread"]


def test_a_close_call_goes_to_the_riskier_type():
    chances = {"nevus": 0.52, "melanoma": 0.48}
    assert choose_type(chances, []) == "nevus"
    assert choose_type(chances, ["Melanoma ", "nevus"]) == "melanoma"
    assert choose_type({"nevus": 0.7, "melanoma": 0.3}, ["melanoma"]) == "nevus"
    assert set(
        usual_spellings(["Lentigo  Maligna", "lentigo maligna", "lentigo_maligna", None]).values()
    ) == {"lentigo maligna"}


def test_doubt_grows_with_a_soft_border():
    sharp = blob(SHAPE).astype(float)
    assert doubt(sharp) == 0 < doubt(ndimage.gaussian_filter(sharp, 8)) < doubt(0 * sharp) == 1


def test_only_a_denial_of_melanoma_itself_makes_it_none():
    melanomas = ["Non-ulcerated melanoma", "nodular melanoma", "Melanoma, no ulceration", "LMM"]
    others = [
        "Skin cancer (non-melanoma)",
        "nonmelanoma",
        "benign, not melanoma",
        "not is_melanoma",
    ]
    assert list(filter(is_melanoma, melanomas + others)) == melanomas

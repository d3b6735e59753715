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
from napari_skinseg.scoring.lesions import count_false_lesions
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
    assert metrics.auc(truth, chance) == pytest.approx(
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


@given(MASKS, MASKS, st.integers(0, 1000), st.booleans())
def test_ignoring_pixels_away_from_both_borders_changes_no_boundary_metric(
    truth, found, seed, has_no_data
):
    near = np.zeros(SHAPE, bool)
    for mask in (truth, found):
        near |= ndimage.binary_dilation(mask) & ~ndimage.binary_erosion(mask)
    hidden = (blotches(seed) | (np.arange(SHAPE[1]) % 30 == seed % 30)) & ~near
    masks = [2 + mask.astype("u1") for mask in (truth, found)]
    whole = metrics.class_scores(*metrics.scorable(*masks), 3)
    masks[has_no_data][hidden] = 255
    partly = metrics.class_scores(*metrics.scorable(*masks), 3)
    for name in ("boundary_f1", "hausdorff95"):
        assert partly[name] == whole[name]


def test_ignored_hairs_across_the_borders_hide_no_error():
    truth, found = (2 + blob(SHAPE, radius=each).astype("u1") for each in (0.4, 0.3))
    truth[:, ::10] = 255
    scores = metrics.class_scores(*metrics.scorable(truth, found), 3)
    assert scores["hausdorff95"] == pytest.approx(15, abs=1.5)
    assert scores["boundary_f1"] == 0


def test_a_true_border_that_is_all_hidden_has_no_score_and_a_predicted_one_is_a_miss():
    small, large = blob(SHAPE, radius=0.2), blob(SHAPE, radius=0.4)
    ring = blob(SHAPE, radius=0.25) & ~blob(SHAPE, radius=0.15)
    assert math.isnan(metrics.boundary(small, large, ~ring)["boundary_f1"])
    assert metrics.boundary(large, small, ~ring) == {"boundary_f1": 0, "hausdorff95": 250}


@pytest.mark.parametrize(("pixel_mm", "matched"), [(0.1, 5), (0.25, 2), (2, 1), (None, 1)], ids=str)
def test_the_tolerance_is_half_a_millimetre_and_never_under_a_pixel(pixel_mm, matched):
    square = np.zeros((60, 60), bool)
    square[15:40, 15:40] = True
    scores = [
        metrics.boundary(square, np.roll(square, shift, 1), pixel_mm=pixel_mm)["boundary_f1"]
        for shift in (matched, matched + 1)
    ]
    assert scores[1] < scores[0] == 1


def test_false_lesions_touch_no_true_one_and_lie_on_scored_pixels():
    truth, found = np.full((2, 40, 60), 2, "u1")
    truth[5:15, 5:15] = 3
    found[10:20, 10:30] = found[30, 5] = found[30:35, 20:30] = found[30:35, 50:55] = 3
    truth[28:38, 45:60] = 255
    found[:, 25] = 255  # A dead column cuts two of them in half.
    assert count_false_lesions(truth, found) == 2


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
    probabilities = {"nevus": 0.52, "melanoma": 0.48}
    assert choose_type(probabilities, []) == "nevus"
    assert choose_type(probabilities, ["Melanoma ", "nevus"]) == "melanoma"
    assert choose_type({"nevus": 0.7, "melanoma": 0.3}, ["melanoma"]) == "nevus"
    assert set(
        usual_spellings(["Lentigo  Maligna", "lentigo maligna", "lentigo_maligna", None]).values()
    ) == {"lentigo maligna"}


def test_only_a_denial_of_melanoma_itself_makes_it_none():
    melanomas = ["Non-ulcerated melanoma", "nodular melanoma", "Melanoma, no ulceration", "LMM"]
    others = [
        "Skin cancer (non-melanoma)",
        "nonmelanoma",
        "benign, not melanoma",
        "not is_melanoma",
    ]
    assert list(filter(is_melanoma, melanomas + others)) == melanomas

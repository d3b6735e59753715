import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sklearn

from benchmarks.coverage import simulate
from napari_skinseg.scoring.classification import Calls
from napari_skinseg.scoring.intervals import holm, interval, mean_interval, paired_p, share_interval
from napari_skinseg.scoring.splitting import split_patients


def names(count):
    return list(map(str, range(count)))


@given(st.lists(st.booleans(), min_size=1, max_size=30))
def test_a_share_has_wilsons_interval_and_repeats_do_not_narrow_it(hits):
    expected = stats.binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    assert share_interval(hits, names(len(hits)))[1:] == pytest.approx(expected, abs=1e-9)
    assert share_interval(hits * 4, names(len(hits)) * 4)[1:] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("patients", [5, 10, 20, 40])
def test_the_interval_of_a_mean_holds_though_a_tenth_of_the_patients_fail(patients):
    held, width = simulate(patients, 0.1, 300)
    assert held >= 0.92
    assert width < 1.7 / np.sqrt(patients)


@given(st.lists(st.booleans(), min_size=5, max_size=40))
def test_on_hits_and_misses_the_intervals_are_near_clopper_and_pearsons(hits):
    expected = stats.binomtest(sum(hits), len(hits)).proportion_ci(method="exact")
    assert mean_interval(hits, names(len(hits)))[1:] == pytest.approx(expected, abs=0.03)
    resampled = interval(lambda rows: np.mean(np.array(hits)[rows]), names(len(hits)))
    assert resampled[1:] == pytest.approx(expected, abs=0.15)


def test_every_patient_weighs_the_same_and_too_few_have_no_interval():
    values = np.random.default_rng(0).random(12)
    repeats = np.arange(1, 13)
    repeated = mean_interval(np.repeat(values, repeats), np.repeat(names(12), repeats))
    assert repeated == pytest.approx(mean_interval(values, names(12)))
    assert repeated.value == pytest.approx(values.mean())
    assert str(mean_interval([0.2, 0.4, 0.6, 0.8] * 5, names(4) * 5)) == "0.500"


def test_the_paired_test_counts_patients_and_holm_corrects_it():
    gaps = np.random.default_rng(0).normal(0.3, 1, 12)
    expected = stats.ttest_1samp(gaps, 0).pvalue
    assert paired_p(np.tile(gaps, 5).tolist(), names(12) * 5) == pytest.approx(expected)
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_scores_of_types_agree_with_scikit_learn():
    random, types = np.random.default_rng(0), np.array(["a", "b", "c"])
    truth = random.integers(3, size=60)
    probabilities = random.dirichlet(np.ones(3), 60) * 0.8 + 0.2 * np.eye(3)[truth]
    called = probabilities.argmax(1)
    by_name = [dict(zip(types, each, strict=True)) for each in probabilities]
    calls = Calls(types[truth], types[called], by_name, names(60))
    assert [each.value for each in calls.overall()] == pytest.approx(
        [
            sklearn.balanced_accuracy_score(truth, called),
            sklearn.roc_auc_score(truth, probabilities, multi_class="ovr"),
        ]
    )
    assert [each.value for each in calls.scores("b")[:2]] == pytest.approx(
        [
            sklearn.recall_score(truth == 1, called == 1),
            sklearn.recall_score(truth != 1, called != 1),
        ]
    )


def test_unsure_is_a_negative_call_and_a_few_right_answers_leave_room_for_doubt():
    probabilities = [{"a": 0.9}, {"a": 0.8}, {"a": 0.2}, {"a": 0.1}]
    sure = Calls(list("aabb"), list("aabb"), probabilities, names(4))
    assert all(
        each.low < 0.6 and each.value == pytest.approx(each.high) == 1 for each in sure.scores("a")
    )
    unsure = Calls(sure.diagnoses, ["a", "unsure", "b", "unsure"], probabilities, names(4))
    assert [each.value for each in unsure.scores("a")] == [0.5, 1, 0.75, 1]


def test_intervals_of_types_cover_the_truth():
    random, covered = np.random.default_rng(0), []
    sensitivity, auc = stats.norm.cdf(1), stats.norm.cdf(2 / np.sqrt(2))
    for _ in range(100):
        scores = random.normal(np.repeat([1, -1], [8, 20]))
        called = np.where(scores > 0, "a", "b")
        calls = Calls(["a"] * 8 + ["b"] * 20, called, [{"a": each} for each in scores], names(28))
        pairs = zip(calls.scores("a"), [sensitivity] * 3 + [auc], strict=True)
        covered.append([found.low <= true <= found.high for found, true in pairs])
    assert np.mean(covered, 0).min() >= 0.9


@given(st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=30), st.floats(0.01, 0.99))
def test_a_split_keeps_each_patient_whole_and_leaves_both_sides_some(patients, share):
    patients = np.array(patients)
    for strata in (None, np.arange(len(patients)) % 2):
        chosen = split_patients(patients, share, 0, strata)
        assert not set(patients[chosen]) & set(patients[~chosen])
        assert not chosen.all()
        assert chosen.any() == (len(set(patients)) > 1)

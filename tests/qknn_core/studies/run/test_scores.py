import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from qknn_core.studies.run.statistics import accuracy_interval, holm, interval, paired_test
from qknn_core.studies.spec.metrics import FALSE_POSITIVE_RATES, Prediction, score, score_quantities


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_metrics_equal_scikit_learn_s_even_with_tied_votes(classes):
    rng = np.random.default_rng(classes)
    truth = rng.integers(classes, size=80)
    votes = rng.multinomial(4, np.ones(classes) / classes, size=80) + np.eye(classes)[truth]
    predicted = votes.argmax(axis=1)
    found, confusion, curve = score(truth, Prediction(predicted, votes / 5), classes)
    balanced = metrics.balanced_accuracy_score(truth, predicted)
    expected = metrics.precision_recall_fscore_support(truth, predicted, average="macro", zero_division=0)
    auc = metrics.roc_auc_score(truth, votes[:, 1] if classes == 2 else votes / 5, multi_class="ovr")
    assert list(found.values()) == pytest.approx([np.mean(truth == predicted), balanced, *expected[:3], auc])
    assert (confusion == metrics.confusion_matrix(truth, predicted)).all()
    assert np.trapezoid(curve, FALSE_POSITIVE_RATES) == pytest.approx(auc, abs=0.005)


def test_a_regression_s_metrics_equal_scikit_learn_s():
    pair = np.random.default_rng(0).normal(size=(2, 30))
    expected = [
        metrics.r2_score(*pair),
        metrics.root_mean_squared_error(*pair),
        metrics.mean_absolute_error(*pair),
    ]
    assert list(score_quantities(*pair).values()) == pytest.approx(expected)
    assert score_quantities(np.ones(3), np.zeros(3))["r2"] is None


def test_a_fold_with_one_class_has_no_auc():
    found, _, curve = score(
        np.array([1, 1]), Prediction(np.array([1, 0]), np.array([[0.2, 0.8, 0], [0.9, 0.1, 0]])), 3
    )
    assert (found["auc"], curve, found["recall"]) == (None, None, 0.25)


def test_without_overlap_the_interval_and_test_are_student_s():
    scores = np.random.default_rng(0).normal(0.1, 0.05, 12)
    expected = stats.ttest_1samp(scores, 0)
    assert interval(scores, 0) == pytest.approx(tuple(expected.confidence_interval()))
    assert paired_test(scores, 0, 1000)[1] == pytest.approx(expected.pvalue)


def test_overlap_widens_the_interval_by_nadeau_and_bengio_s_factor():
    scores = np.random.default_rng(0).normal(0.5, 0.02, 20)
    assert np.ptp(interval(scores, 0.25)) / np.ptp(interval(scores, 0)) == pytest.approx(np.sqrt(1 + 20 / 4))


def test_perfect_splits_leave_wilson_s_doubt():
    wilson = stats.binomtest(40, 40).proportion_ci(method="wilson")
    assert accuracy_interval(np.ones(5), 0.25, 40) == pytest.approx(tuple(wilson))


def test_one_row_gained_in_every_fold_is_not_proof():
    assert paired_test(np.full(5, 1 / 30), 0.25, 30)[1] > stats.binomtest(5, 5).pvalue > 0.05
    (low, high), p = paired_test(np.zeros(5), 0.25, 30)
    assert low < 0 < high and p == 1


def test_the_interval_of_a_difference_holds_only_possible_values():
    assert paired_test(np.array([-0.9, -0.3]), 1, 89)[0] == (-1, 1)


@pytest.mark.parametrize("instability", [1, 100, 1000])
def test_two_splits_rarely_find_a_gap_that_is_not_there(instability):
    """Differences vary `instability` times as much as the sampling of 10,000 test rows explains."""
    spread, trials = instability / 10_000, 2000
    differences = np.random.default_rng(0).normal(0, 0.8 * spread, (trials, 2))
    found = np.mean([paired_test(pair, 1, 10_000)[1] < 0.05 for pair in differences])
    assert found < 0.05 + 2 * np.sqrt(0.05 * 0.95 / trials)


def test_holm_s_adjustment():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])

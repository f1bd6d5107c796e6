"""Intervals, paired tests and reliability bins against independent definitions."""

import numpy as np
import pytest
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

from texent.learning import intervals, metrics


def test_confusion_matrix_matches_scikit_learn():
    y, predicted = np.random.default_rng(0).integers(0, 3, (2, 50))
    expected = confusion_matrix(y, predicted, labels=range(4))
    np.testing.assert_array_equal(metrics.compute_confusion_matrix(y, predicted, 4), expected)


@pytest.mark.parametrize("correct_count", [0, 150, 250, 300])
def test_interval_of_independent_samples_is_wilson_interval(correct_count):
    indices = np.arange(300)
    actual = intervals.compute_wilson_interval(indices < correct_count, np.ones(300), indices)
    expected = stats.binomtest(correct_count, 300).proportion_ci(method="wilson")
    assert actual == pytest.approx(100 * np.array(expected), abs=0.05)


@pytest.mark.parametrize("correct_count", [100, 200, 360, 396, 400])
def test_inflation_widens_interval_by_at_most_15_percent_at_400_images(correct_count):
    indices = np.arange(400)
    arguments = indices < correct_count, np.ones(400), indices
    corrected = intervals.compute_wilson_interval(
        *arguments, intervals.compute_variance_inflation(10, 400)
    )
    assert 1 <= np.ptp(corrected) / np.ptp(intervals.compute_wilson_interval(*arguments)) <= 1.15


def test_wilson_interval_covers_with_correlated_errors():
    random, groups = np.random.default_rng(0), np.arange(400) // 20
    covered = []
    for _ in range(400):
        correct = random.random(400) > random.beta(0.2, 0.8, 20)[groups]
        low, high = intervals.compute_wilson_interval(correct, np.ones(400), groups)
        covered.append(low <= 80 <= high)
    assert np.mean(covered) > 0.93


def test_ratio_interval_covers_with_correlated_errors():
    random, groups = np.random.default_rng(0), np.arange(200) // 5
    covered = []
    for _ in range(1000):
        errors = random.normal(size=40)[groups] + random.normal(size=200)
        low, high = intervals.compute_ratio_interval(errors**2, np.ones(200), groups)
        covered.append(low <= 2 <= high)
    assert 0.92 < np.mean(covered) < 0.98


def test_reliability_matches_scikit_learn():
    random = np.random.default_rng(0)
    confidences = np.append(random.uniform(0.4, 1, 200), [0.5, 1])
    correct = random.random(202) < confidences**2
    accuracy, confidence = calibration_curve(correct, confidences, n_bins=10, strategy="uniform")
    bins = metrics.compute_reliability(confidences, correct)
    assert bins["accuracy"] == pytest.approx(accuracy)
    assert bins["confidence"] == pytest.approx(confidence)
    assert sum(bins["count"]) == 202
    overconfident = metrics.compute_reliability(np.full(4, 0.95), np.arange(4) > 0)
    assert overconfident["expected_calibration_error"] == pytest.approx(0.2)


def test_paired_tests_of_accuracy():
    random = np.random.default_rng(0)
    a, b, c = (list(random.random((10, 50)) < accuracy) for accuracy in (0.9, 0.8, 0.5))
    t = stats.ttest_rel(np.mean(a, axis=1), np.mean(b, axis=1)).statistic / np.sqrt(1 + 10 / 9)
    p_value = metrics.compute_paired_p_value(a, b, None, 1 / 9)
    assert p_value == pytest.approx(2 * stats.t.sf(abs(t), 9))
    holm = metrics.compute_pairwise_p_values([a, b, c], None, 1 / 9)
    assert holm[0, 1] == holm[1, 0] == pytest.approx(p_value)
    assert holm[0, 2] == pytest.approx(3 * metrics.compute_paired_p_value(a, c, None, 1 / 9))
    mcnemar = stats.binomtest((a[0] & ~c[0]).sum(), (a[0] != c[0]).sum()).pvalue
    assert metrics.compute_paired_p_value(a[:1], c[:1], np.arange(50), 1) == pytest.approx(mcnemar)
    assert metrics.compute_paired_p_value(a, a, None, 1 / 9) == 1


@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
def test_paired_tests_of_squared_errors_ignore_scale(scale):
    a, b = -(np.random.default_rng(0).normal(size=(2, 10, 50)) ** 2)
    a, b = scale * a, scale * 1.3 * b
    t = stats.ttest_rel(a.mean(axis=1), b.mean(axis=1)).statistic / np.sqrt(1 + 10 / 9)
    p_values = metrics.compute_pairwise_p_values([a, b], None, 1 / 9)
    assert p_values[0, 1] == pytest.approx(2 * stats.t.sf(abs(t), 9))
    sign_test = stats.binomtest((a[0] > b[0]).sum(), 50).pvalue
    assert metrics.compute_paired_p_value(a[:1], b[:1], np.arange(50), 1) == pytest.approx(
        sign_test
    )
    assert metrics.compute_paired_p_value(a, a, None, 1 / 9) == 1


def test_verdict_uses_binomial_standard_error():
    verdicts = [metrics.get_verdict(measured, 50, 400) for measured in (45, 45.2, 54.8, 55)]
    assert verdicts == ["gap", "agrees", "agrees", "gap"]

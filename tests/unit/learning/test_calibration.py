"""Calibrated probabilities and conformal thresholds."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from texent.learning.calibration import compute_conformal_threshold, fit_score_weights
from texent.learning.classifiers import KNN, LDA, NaiveBayes

from .synthetic import create_clusters, fit_pipeline


@pytest.mark.parametrize("signs", [[1], [1, 1], [1, -1]])
def test_score_weights_minimize_the_smoothed_log_loss(signs):
    generator, y = np.random.default_rng(0), np.arange(200) % 4
    scores = [sign * np.eye(4)[y] + generator.normal(size=(200, 4)) for sign in signs]
    targets = np.eye(4)[y] * 200 / 201 + 1 / 201 / 4

    def compute_loss(weights):
        return -(targets * log_softmax(np.tensordot(weights, scores, 1), axis=1)).sum() / 200

    expected = minimize(compute_loss, np.ones(len(signs)), bounds=[(0, None)] * len(signs))
    loss, weights = fit_score_weights(scores, y)
    assert loss == pytest.approx(expected.fun, abs=1e-4)
    np.testing.assert_allclose(weights, expected.x, atol=0.02)


@pytest.mark.parametrize("classifier", [NaiveBayes(), KNN(), KNN(k=4), LDA()], ids=repr)
def test_model_is_calibrated_and_keeps_its_predictions(classifier):
    x, y = create_clusters(5, 400, 4)
    x = np.tile(x, 10) + np.random.default_rng(1).normal(0, 0.01, (2000, 40))
    raw, calibrated = (
        fit_pipeline(classifier, x[:500], y[:500], for_model=for_model).predict_outputs(x[500:])
        for for_model in (False, True)
    )
    np.testing.assert_array_equal(raw.argmax(axis=1), calibrated.argmax(axis=1))
    accuracy = np.mean(raw.argmax(axis=1) == y[500:])
    assert calibrated.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


def test_conformal_threshold_is_an_order_statistic_of_independent_rows():
    scores = np.random.default_rng(0).permutation(99)
    assert compute_conformal_threshold(scores, np.arange(99), 0.05) == 94  # The 95th of 99 + 1.


def test_conformal_threshold_weights_groups_equally():
    scores = np.append(np.zeros(1000), np.arange(1, 19))
    assert compute_conformal_threshold(scores, scores.astype(int), 0.1) == 17


def test_conformal_threshold_with_too_few_groups_is_finite_and_conservative():
    scores = np.array([-1.0, 1.0] * 5)
    assert compute_conformal_threshold(scores, np.arange(10), 0.05) == pytest.approx(19**0.5)

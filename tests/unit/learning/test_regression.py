"""Numeric targets: accuracy, prediction intervals, fusion and selection."""

import numpy as np
import pytest
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor

from texent._utils.errors import TexentError
from texent.learning import kernel_regression
from texent.learning.classifiers import KNN, LDA, NaiveBayes
from texent.learning.discriminants import KernelRidge, ShrinkageLDA
from texent.learning.sklearn_classifiers import SVM, Logistic, RandomForest

from .synthetic import create_features, create_learner, fit_pipeline

_GENERATOR = np.random.default_rng(0)
X = _GENERATOR.uniform(-1, 1, (2400, 3))
TARGETS = 1e6 + X[:, 0] + X[:, 1] ** 2 + _GENERATOR.normal(0, 0.1, 2400)
TRAIN, TEST = np.arange(400), np.arange(400, 2400)


def fit_regressor(classifier, targets=TARGETS, **options):
    strata = np.argsort(np.argsort(targets[TRAIN])) // 80
    return fit_pipeline(classifier, X[TRAIN], strata, targets=targets[TRAIN], **options)


@pytest.mark.parametrize(
    "classifier", [KernelRidge(), KNN(k=5), SVM(c=1), RandomForest(trees=10)], ids=lambda c: c.name
)
def test_regressor_is_accurate_and_its_interval_covers(classifier):
    classifier.check_regression_support()
    fitted = fit_regressor(classifier, for_model=True)
    outputs = fitted.predict_outputs(X[TEST])
    assert outputs.shape == (2000, 1)
    assert r2_score(TARGETS[TEST], outputs) > 0.9
    is_covered = np.abs(outputs[:, 0] - TARGETS[TEST]) <= fitted.get_interval_half_width()
    assert is_covered.mean() == pytest.approx(0.9, abs=0.04)
    assert (fitted.has_interval, fitted.has_novelty) == (True, False)


def test_knn_regressor_matches_scikit_learn():
    expected = KNeighborsRegressor(3).fit(X[TRAIN], TARGETS[TRAIN]).predict(X[TEST])
    actual = fit_regressor(KNN(k=3)).predict_outputs(X[TEST])[:, 0]
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


def test_shuffled_targets_give_r2_near_zero():
    targets = np.random.default_rng(1).permutation(TARGETS)
    outputs = fit_regressor(KernelRidge(), targets).predict_outputs(X[TEST])
    assert r2_score(targets[TEST], outputs) == pytest.approx(0, abs=0.03)


def test_constant_targets_are_predicted_exactly():
    outputs = fit_regressor(KernelRidge(), np.full(2400, 7.0)).predict_outputs(X[TEST])
    np.testing.assert_allclose(outputs, 7)


def test_regression_with_cluster_means_is_accurate(monkeypatch):
    monkeypatch.setattr(kernel_regression, "_MAX_EXACT_ROW_COUNT", 100)
    monkeypatch.setattr(kernel_regression, "_CENTRE_COUNT", 60)
    assert r2_score(TARGETS[TEST], fit_regressor(KernelRidge()).predict_outputs(X[TEST])) > 0.9


def test_fusion_weights_the_informative_block():
    weights = fit_regressor(KNN(k=5), blocks=(2, 1)).state["block_weights"]
    np.testing.assert_allclose(weights, [1, 0], atol=0.05)


def test_candidates_are_compared_by_squared_error():
    learner = create_learner(KNN(k=5), np.zeros(400, int), targets=1e-9 * TARGETS[TRAIN])
    candidates = [create_features(X[TRAIN][:, columns]) for columns in ([2], [0, 1], [0])]
    assert learner.fit(candidates, TRAIN)[0] == 1


@pytest.mark.parametrize("classifier", [NaiveBayes(), LDA(), ShrinkageLDA(), Logistic()], ids=repr)
def test_other_classifiers_reject_numeric_targets(classifier):
    with pytest.raises(TexentError, match="kernel-ridge, knn, svm or random-forest"):
        fit_regressor(classifier)
    with pytest.raises(TexentError):
        classifier.check_regression_support()

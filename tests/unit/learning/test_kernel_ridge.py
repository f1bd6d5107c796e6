"""The default classifier against an independent reference, and on data that needs its tuning."""

import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn import kernel_ridge
from sklearn.preprocessing import StandardScaler

from texent.learning import kernel_regression
from texent.learning.cholesky import CholeskyFactor
from texent.learning.classifiers import LDA
from texent.learning.discriminants import KernelRidge

from .synthetic import compute_accuracy, create_clusters, fit_pipeline


def compute_reference_scores(x, y, new_x, shrinkage, perturbations=None):
    """Return the kernel scores and the class-mean scores, from their definitions."""
    scaler, one_hot = StandardScaler().fit(x), np.eye(y.max() + 1)[y]
    z, new_z = scaler.transform(x), scaler.transform(new_x)
    means = np.array([z[y == label].mean(axis=0) for label in np.unique(y)])
    residuals = z - means[y]
    weights = 1 / ((residuals**2 / (residuals.var(axis=0) + 1e-3)).sum(axis=1) + 100)
    covariance = residuals.T @ np.diag(weights / weights.sum()) @ residuals
    variances = np.diag(covariance) + 1e-3
    if perturbations is not None:
        scaled = perturbations / scaler.scale_
        covariance = covariance + scaled.T @ scaled / len(scaled)
    target = np.diag(variances**3 * np.mean(variances**-2))
    whitening = fractional_matrix_power(covariance + shrinkage * target, -0.5).real
    between = (means @ whitening).T @ (means @ whitening) / len(means)
    embedding = whitening @ fractional_matrix_power(np.eye(len(between)) + between, 0.175).real
    rows, new_rows = z @ embedding, new_z @ embedding
    if perturbations is not None:  # The copies of the first rows are training rows too.
        copies = (z[: len(scaled)] + scaled) @ embedding
        rows, one_hot = np.vstack([rows, copies]), np.vstack([one_hot, one_hot[: len(scaled)]])
    width = 2 * np.sqrt(cdist(rows, rows, "sqeuclidean").mean())
    priors = one_hot.mean(axis=0)
    regression = kernel_ridge.KernelRidge(alpha=1e-3, kernel="precomputed")
    regression.fit(np.exp(-cdist(rows, rows) / width), one_hot - priors)
    kernel_scores = regression.predict(np.exp(-cdist(new_rows, rows) / width)) + priors
    return kernel_scores, -np.log1p(cdist(new_z @ whitening, means @ whitening, "sqeuclidean"))


@pytest.mark.parametrize("is_augmented", [False, True])
@pytest.mark.parametrize(
    ("class_count", "rows_per_class", "feature_count", "shrinkage", "tolerance"),
    [
        pytest.param(4, 75, 10, 2e-4, 1e-6, id="double precision"),
        pytest.param(12, 8, 6, 200, 1e-6, id="more classes than features"),
        pytest.param(4, 40, 110, 2, 1e-3, id="single precision"),
        pytest.param(3, 5, 60, 2, 1e-6, id="low rank"),
    ],
)
def test_probabilities_match_reference(
    class_count, rows_per_class, feature_count, shrinkage, tolerance, is_augmented
):
    x, y = create_clusters(class_count, rows_per_class, feature_count, separation=0.4)
    new_x, _ = create_clusters(class_count, 5, feature_count, separation=0.4, seed=1)
    perturbations, augmented = None, None
    if is_augmented:
        perturbations = np.random.default_rng(2).normal(size=(10, feature_count))
        augmented = np.arange(10), x[:10] + perturbations
    fitted = fit_pipeline(KernelRidge(shrinkage=shrinkage), x, y, augmented=augmented)
    fitted.state |= {"inverse_temperature": np.array([5.0]), "mean_weight": np.array([2.0])}
    kernel_scores, mean_scores = compute_reference_scores(x, y, new_x, shrinkage, perturbations)
    expected = softmax(5 * kernel_scores + 2 * mean_scores, axis=1)
    np.testing.assert_allclose(fitted.predict_outputs(new_x), expected, atol=tolerance)


@pytest.mark.parametrize("max_exact_row_count", [3000, 100], ids=["exact", "cluster means"])
def test_probabilities_are_calibrated_on_nonlinear_classes(max_exact_row_count, monkeypatch):
    monkeypatch.setattr(kernel_regression, "_MAX_EXACT_ROW_COUNT", max_exact_row_count)
    monkeypatch.setattr(kernel_regression, "_CENTRE_COUNT", 100)
    generator = np.random.default_rng(0)
    x = generator.normal(size=(1600, 4))
    y = (x[:, 0] * x[:, 1] + generator.normal(0, 0.2, 1600) > 0).astype(int)
    fitted = fit_pipeline(KernelRidge(), x[:800], y[:800])
    accuracy = compute_accuracy(fitted, x[800:], y[800:])
    assert accuracy > 0.75
    assert fitted.predict_outputs(x[800:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


def test_nystroem_weights_solve_the_normal_equations(monkeypatch):
    monkeypatch.setattr(kernel_regression, "_MAX_EXACT_ROW_COUNT", 100)
    monkeypatch.setattr(kernel_regression, "_CENTRE_COUNT", 80)
    x, y = create_clusters(5, 500, 100, separation=0.3)
    state = KernelRidge().fit(x, y)
    rows, centres = kernel_regression.embed_rows(state, x), state["centres"]
    kernel, gram = (np.exp(-cdist(a, centres) / state["width"]) for a in (rows, centres))
    expected = np.linalg.solve(kernel.T @ kernel + 1e-3 * gram, kernel.T @ (np.eye(5)[y] - 0.2))
    assert centres.shape == (80, 100)
    np.testing.assert_allclose(kernel @ state["weights"], kernel @ expected, atol=1e-3)


@pytest.mark.parametrize("rows_per_class", [2, 3, 10])
def test_accuracy_matches_lda_when_signal_has_tiny_variance(rows_per_class):
    def create_data(row_count, seed):
        x, y = create_clusters(30, row_count, 10, separation=2, seed=seed)
        nuisance = np.random.default_rng(seed + 10).normal(size=(len(x), 3))
        return x + 1000 * nuisance @ np.random.default_rng(9).normal(size=(3, 10)), y

    training, test = create_data(rows_per_class, 0), create_data(30, 1)
    actual, expected = (
        compute_accuracy(fit_pipeline(classifier, *training), *test)
        for classifier in (KernelRidge(), LDA())
    )
    assert actual > expected - 0.02 > 0.6


def test_duplicate_rows_do_not_break_single_precision():
    x, y = create_clusters(3, 4, 100, separation=3)
    noise = np.random.default_rng(1).normal(0, 1e-5, (600, 100))
    fitted = fit_pipeline(KernelRidge(), np.tile(x, (50, 1)) + noise, np.tile(y, 50))
    assert compute_accuracy(fitted, x, y) == 1


@pytest.mark.parametrize("size", [1, 64, 150])
def test_cholesky_factor_matches_numpy(size):
    rows = np.random.default_rng(0).normal(size=(size, size))
    matrix = rows @ rows.T
    factor, regularized = CholeskyFactor(matrix, 0.5), matrix + 0.5 * np.eye(size)
    np.testing.assert_allclose(factor.solve(rows), np.linalg.solve(regularized, rows), atol=1e-9)
    expected = np.linalg.inv(np.linalg.cholesky(regularized))
    np.testing.assert_allclose(factor.compute_inverse(), expected, atol=1e-9)

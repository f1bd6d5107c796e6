"""The papers' three classifiers, in NumPy because sweeps fit them thousands of times."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, override

import numpy as np
from pydantic import Field

from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.learning.base import (
    Classifier,
    FoldFitter,
    InnerFolds,
    Scorer,
    State,
    apply_scaling,
    build_linear_scorer,
    compute_class_means,
    compute_log_priors,
    encode_labels,
    fit_scaling,
)
from texent.learning.splitters import Fold
from texent.learning.views import Matrix

_VARIANCE_FLOOR = 1e-9
_MIN_RETAINED_VARIANCE = 1e-3  # Below this fraction, subtracting rows loses too many digits.
_RANK_TOLERANCE = 1e-12  # Of eigenvalues. A higher value drops informative directions of VBFD.
_MIN_RETAINED_SCATTER = 0.1  # Keeps the rounding error of subtraction below `_RANK_TOLERANCE`.
_MIN_DEVIATION = 1e-9  # A feature may be constant within each class.
_PRODUCT_LENGTH = 16  # Precisions that share one logarithm. Each is below 1e13, so none overflows.
_BATCH_DISTANCE_COUNT = 2**22


def check_covariance_size(classifier_name: str, feature_count: int) -> None:
    """Raise `TexentError` if a covariance matrix of `feature_count` features is too large."""
    name = f"the number of features for {classifier_name}"
    limits.check_range(name, feature_count, 1, limits.MAX_COVARIANCE_FEATURES)


class _FoldMoments(NamedTuple):
    """The moments of a fold's training rows, in the units of `_ClassSums.scaling`."""

    held_out: Array  # The indices of the other rows.
    counts: Array
    means: Array
    variances: Array
    total_variances: Array  # Over all classes, and 1 for a constant feature.


class _ClassSums:
    """Per-class sums over all rows, from which each fold subtracts its held-out rows."""

    def __init__(self, x: Array, y: Array) -> None:
        self.classes, self.y = encode_labels(y)
        self.scaling = fit_scaling(x)
        self.residuals = np.ascontiguousarray(apply_scaling(self.scaling, x), float)
        self.means = compute_class_means(self.residuals, self.y)
        self.residuals -= self.means[self.y]
        self._squares = compute_class_means(np.square(self.residuals), self.y)
        self._squares *= np.bincount(self.y)[:, None]
        self._order = np.argsort(self.y, kind="stable")

    def compute_moments(self, train: Array) -> _FoldMoments | None:
        """Return the moments of the rows `train`, or None if they require a plain fit."""
        from texent._kernels.moments import compute_training_moments  # Imports Numba.

        counts = np.bincount(self.y[train], minlength=len(self.classes))
        if not counts.all():
            return None
        held_out = self._order[np.bincount(train, minlength=len(self.y))[self._order] == 0]
        means, variances, total_variances = compute_training_moments(
            self.residuals, self.y, held_out, counts, self.means, self._squares
        )
        total_variances[self.scaling["gain"] == 0] = 1
        if total_variances.min() < _MIN_RETAINED_VARIANCE:
            return None
        return _FoldMoments(held_out, counts, means, variances, total_variances)


class NaiveBayes(Classifier):
    """Gaussian naive Bayes on standardized features, so that one variance floor suits them all."""

    name = "naive-bayes"
    needs_calibration = True

    @override
    def fit_encoded(self, x: Array, y: Array, inner: InnerFolds) -> State:
        scaling = fit_scaling(x)
        z = apply_scaling(scaling, x)
        means = compute_class_means(z, y)
        z -= means[y]
        variances = compute_class_means(np.square(z, out=z), y) + _VARIANCE_FLOOR
        return scaling | {"means": means, "variances": variances, "priors": compute_log_priors(y)}

    @override
    def build_fold_fitter(self, x: Array, y: Array) -> FoldFitter:
        """Subtract the held-out rows from per-class sums over all rows.

        The states differ from those of `fit` by an affine change of units per feature, which
        leaves the probabilities unchanged.
        """
        sums = _ClassSums(x, y)

        def fit_fold(train: Array) -> State:
            if (moments := sums.compute_moments(train)) is None:
                return self.fit(x[train], y[train])
            _, counts, means, variances, total_variances = moments
            variances += _VARIANCE_FLOOR * total_variances
            state = {"means": means, "variances": variances, "priors": np.log(counts / len(train))}
            return sums.scaling | state | {"classes": sums.classes}

        return fit_fold

    @override
    def build_scorer(self, state: State) -> Scorer:
        precisions = 1 / state["variances"]
        weights = state["means"] * precisions
        squared_norms = np.einsum("ij,ij->i", state["means"], weights)
        starts = np.arange(0, precisions.shape[1], _PRODUCT_LENGTH)
        log_determinants = np.log(np.multiply.reduceat(precisions, starts, axis=1)).sum(axis=1)
        bias = state["priors"] + (log_determinants - squared_norms) / 2

        def compute_scores(x: Array) -> Array:
            z = apply_scaling(state, x)
            scores: Array = z @ weights.T
            scores -= np.square(z, out=z) @ precisions.T / 2
            scores += bias
            return scores

        return compute_scores

    @override
    def predict_prefixes(self, x: Array, y: Array, folds: Sequence[Fold]) -> list[Array]:
        from texent._kernels.prefixes import predict_prefixes  # Imports Numba.

        fit_fold, predictions = self.build_fold_fitter(x, y), []
        for train, test in folds:
            state = fit_fold(train)
            means, variances = state["means"].T.copy(), state["variances"].T.copy()
            z = np.ascontiguousarray(apply_scaling(state, x[test]))
            offsets = -0.5 * np.log(variances)
            best = predict_prefixes(z, means, 0.5 / variances, offsets, state["priors"])
            predictions.append(state["classes"][best])
        return predictions


class KNN(Classifier):
    """The vote, or the mean target, of the `k` nearest training rows by Euclidean distance."""

    name = "knn"
    needs_calibration = True
    k: int = Field(default=1, ge=1, le=1000)
    standardize: bool = False

    @override
    def check_size(self, row_count: int, feature_count: int, class_count: int) -> None:
        if self.k > row_count:
            raise TexentError(f"knn: `k` is {self.k}, but there are {row_count} training samples.")

    @override
    def fit_encoded(self, x: Array, y: Array, inner: InnerFolds) -> State:
        scaling = fit_scaling(x, self.standardize)  # Centring limits cancellation in distances.
        return scaling | {"x": apply_scaling(scaling, x), "y": y}

    @override
    def refit(self, state: State, x: Matrix, y: Array) -> State:
        return self.replace(k=min(self.k, len(x))).fit(x, y)

    def _build_neighbour_finder(self, state: State) -> Callable[[Array], Array]:
        """Return a function that gives the labels or targets of each row's neighbours."""
        references, k = state["x"], min(self.k, len(state["x"]))
        half_norms = np.einsum("ij,ij->i", references, references) / 2
        batch_size = _BATCH_DISTANCE_COUNT // len(references) + 1

        def find_neighbours(x: Array) -> Array:
            indices = np.empty((len(x), k), int)
            for start in range(0, len(x), batch_size):
                batch = slice(start, start + batch_size)
                distances = apply_scaling(state, x[batch]) @ references.T
                np.subtract(half_norms, distances, out=distances)
                if k == 1:
                    indices[batch, 0] = distances.argmin(axis=1)
                else:
                    indices[batch] = distances.argpartition(k - 1)[:, :k]
            return np.asarray(state["y"][indices])

        return find_neighbours

    @override
    def build_scorer(self, state: State) -> Scorer:
        find_neighbours = self._build_neighbour_finder(state)

        def compute_scores(x: Array) -> Array:
            votes = np.full((len(x), state["y"].max() + 1), 1e-300)
            np.add.at(votes, (np.arange(len(x))[:, None], find_neighbours(x)), 1)
            return np.asarray(np.log(votes))

        return compute_scores

    def predict_folds(self, x: Array, y: Array, folds: Sequence[Fold]) -> list[Array] | None:
        """Return the classes of each fold's test rows, from one matrix of all distances.

        Return None unless `k` is 1, distances are the same in all folds, and the matrix is small.
        """
        if self.k > 1 or self.standardize or len(x) ** 2 > _BATCH_DISTANCE_COUNT:
            return None
        z = x - np.median(x[:: len(x) // 32 + 1], axis=0)  # An outlier would shift the mean.
        distances = z @ -z.T
        distances += np.einsum("ij,ij->i", z, z) / 2
        np.fill_diagonal(distances, np.inf)
        nearest, predictions = distances.argmin(axis=1), []
        for train, test in folds:
            penalties = np.full(len(x), np.inf)
            penalties[train] = 0
            neighbours = nearest[test]
            is_held_out = penalties[neighbours] > 0
            neighbours[is_held_out] = (distances[test[is_held_out]] + penalties).argmin(axis=1)
            predictions.append(y[neighbours])
        return predictions

    @override
    def fit_regressor(self, x: Matrix, targets: Array, inner: InnerFolds = list) -> State:
        return self.fit_encoded(x[:], targets, inner)

    @override
    def build_regressor(self, state: State) -> Callable[[Array], Array]:
        find_neighbours = self._build_neighbour_finder(state)
        return lambda x: find_neighbours(x).mean(axis=1)


def _solve_correlation(correlation: Array, right: Array) -> Array:
    """Multiply `right` by the pseudoinverse that ignores eigenvalues up to `_RANK_TOLERANCE`."""
    try:  # The factorization succeeds only if no eigenvalue is ignored.
        np.linalg.cholesky(correlation - _RANK_TOLERANCE * np.eye(len(correlation)))
    except np.linalg.LinAlgError:
        eigenvalues, eigenvectors = np.linalg.eigh(correlation)
        is_kept = eigenvalues > _RANK_TOLERANCE
        basis = eigenvectors[:, is_kept]
        return np.asarray((basis / eigenvalues[is_kept]) @ (basis.T @ right))
    return np.linalg.solve(correlation, right)


def _fit_discriminants(means: Array, covariance: Array, log_priors: Array) -> State:
    """Return the weights and the bias of Gaussian classes that share `covariance`."""
    deviations = np.sqrt(np.diag(covariance)).clip(_MIN_DEVIATION)[:, None]
    correlation = covariance / (deviations * deviations.T)
    np.fill_diagonal(correlation, 1)
    weights = _solve_correlation(correlation, means.T / deviations) / deviations
    return {"weights": weights, "bias": log_priors - np.einsum("ij,ji->i", means, weights) / 2}


class LDA(Classifier):
    """Linear discriminant analysis with the pooled covariance, without shrinkage."""

    name = "lda"
    needs_calibration = True

    @override
    def check_size(self, row_count: int, feature_count: int, class_count: int) -> None:
        check_covariance_size(self.name, feature_count)

    @override
    def fit_encoded(self, x: Array, y: Array, inner: InnerFolds) -> State:
        scaling = fit_scaling(x)
        z = apply_scaling(scaling, x)
        means = compute_class_means(z, y)
        z -= means[y]
        return scaling | _fit_discriminants(means, z.T @ z / len(y), compute_log_priors(y))

    @override
    def build_fold_fitter(self, x: Array, y: Array) -> FoldFitter:
        """Subtract the held-out rows from the within-class scatter matrix of all rows."""
        sums = _ClassSums(x, y)
        all_scatter = sums.residuals.T @ sums.residuals
        # `_MIN_DEVIATION` depends on the scaling, so a fold that comes near it needs its own.
        min_scatter = (_MIN_RETAINED_SCATTER * np.diag(all_scatter)).clip(_MIN_DEVIATION)
        min_scatter[sums.scaling["gain"] == 0] = 0

        def fit_fold(train: Array) -> State:
            if (moments := sums.compute_moments(train)) is None:
                return self.fit(x[train], y[train])
            shifts = (moments.means - sums.means) * np.sqrt(moments.counts)[:, None]
            removed = np.vstack([sums.residuals[moments.held_out], shifts])
            scatter = all_scatter - removed.T @ removed
            if (np.diag(scatter) < min_scatter).any():
                return self.fit(x[train], y[train])
            log_priors = np.log(moments.counts / len(train))
            state = _fit_discriminants(moments.means, scatter / len(train), log_priors)
            return sums.scaling | state | {"classes": sums.classes}

        return fit_fold

    @override
    def build_scorer(self, state: State) -> Scorer:
        return build_linear_scorer(state)

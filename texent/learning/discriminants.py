"""Regularized discriminants: shrinkage LDA, and the default classifier."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import override

import numpy as np
from pydantic import Field

from texent._utils.arrays import Array
from texent.learning.base import (
    Classifier,
    InnerFolds,
    Scorer,
    State,
    add_key_prefix,
    build_linear_scorer,
    compute_class_means,
    compute_log_priors,
    encode_labels,
    get_nested_state,
    subsample_balanced,
)
from texent.learning.calibration import fit_score_weights
from texent.learning.cholesky import CholeskyFactor
from texent.learning.classifiers import check_covariance_size
from texent.learning.kernel_regression import compute_kernel, fit_kernel_regression
from texent.learning.perturbation_fallback import (
    compute_fallback_weights,
    fit_fallback_threshold,
)
from texent.learning.splitters import Fold
from texent.learning.tuning import TunedClassifier, select_tuning_folds
from texent.learning.views import Matrix, select_metric_input, select_rows, to_view
from texent.learning.whitening import (
    WithinClassCovariance,
    compute_quantile_strata,
    compute_squared_distances,
    convert_precision,
    stretch_rows,
    whiten_rows,
)

_MAX_TUNING_TEST_COUNT = 600
_TUNING_KERNEL_ROW_COUNT = 720  # Or a ninth of the training rows, if that is more.
_CLASSIFICATION_RIDGE = 1e-3
_MAX_REGRESSION_TUNING_COUNT = 1000
_REGRESSION_RIDGES = 1e-3, 0.1, 1, 10, 1000
_DEFAULT_SHRINKAGE = 2.0
# Relative to the kernel's weight. For the default descriptor, a tuned value is less accurate.
_AUGMENTED_MEAN_WEIGHT = 0.1
_MAX_AUGMENTED_ROW_COUNT = 10_000  # Appending the perturbed copies loads all rows at once.
_PLATEAU_TOLERANCE = 0.05
_STRONG_SHRINKAGE = 200
_WEAK_SHRINKAGES = 2e-2, 2e-4, 2e-6, 2e-8
_DEFAULT_INVERSE_TEMPERATURE = 8.0  # For scores between 0 and 1, if there are no inner folds.


class ShrinkageLDA(TunedClassifier):
    """LDA on standardized features, with the pooled covariance shrunk towards the identity."""

    name = "shrinkage-lda"
    shrinkage: float | None = Field(default=None, ge=1e-9, le=1)

    @override
    def check_size(self, row_count: int, feature_count: int, class_count: int) -> None:
        check_covariance_size(self.name, feature_count)

    @override
    def get_candidates(self) -> Sequence[float]:
        return [self.shrinkage] if self.shrinkage else [0.1, 1e-5, 1e-3, 0.5]

    @override
    def fit_candidates(self, z: Array, y: Array, candidates: Sequence[float]) -> Iterator[State]:
        means = compute_class_means(z, y)
        z -= means[y]
        covariance = z.T @ z / len(y)
        # With one row per class, the within-class variance is unknown.
        mean_variance = np.trace(covariance) / len(covariance) + 1e-9 if len(y) > len(means) else 1
        for shrinkage in candidates:
            factor = CholeskyFactor((1 - shrinkage) * covariance, shrinkage * mean_variance)
            weights = factor.solve(means.T)
            bias = compute_log_priors(y) - (means.T * weights).sum(axis=0) / 2
            yield {"weights": weights, "bias": bias}

    @override
    def build_raw_scorer(self, state: State) -> Scorer:
        return build_linear_scorer(state)


def _split_fold_by_class(fold: Fold, y: Array, fold_count: int) -> list[Fold]:
    """Split one of very few folds into folds that each hold out only some of the classes.

    With two or three groups per class, an ordinary fold leaves too little variation within the
    classes to select a shrinkage that suits the full training set.
    """
    train, test = fold
    part_count = {2: 3, 3: 2}.get(fold_count, 1)
    masks = [y[test] % part_count == index for index in range(part_count)]
    return [(np.union1d(train, test[~mask]), test[mask]) for mask in masks if mask.any()]


def _compute_kernel_scores(state: State, whitened: Array) -> Array:
    kernel = compute_kernel(
        stretch_rows(state, whitened), state["centres"], float(state["width"][0])
    )
    return np.asarray(kernel @ state["weights"] + state["bias"])


def _compute_mean_scores(metric: State, whitened: Array) -> Array:
    """Return the negative logarithm of the squared distance to each class mean."""
    return np.asarray(-np.log1p(compute_squared_distances(whitened, metric["means"])))


def _has_perturbations(x: Matrix) -> bool:
    return len(to_view(x).compute_perturbations(max_count=10)) > 0


def _score_held_out_means(x: Matrix, y: Array, fold: Fold, shrinkage: float) -> Array:
    """Return `_compute_mean_scores` of the test rows, in the metric of the training rows."""
    train, test = fold
    metric = WithinClassCovariance(select_rows(x, train), y[train]).fit_metric(shrinkage)
    return _compute_mean_scores(metric, whiten_rows(metric, x[test]))


def _fit_class_scores(x: Matrix, y: Array, shrinkage: float) -> State:
    metric = WithinClassCovariance(x, y).fit_metric(shrinkage)
    if _has_perturbations(x) and len(x) <= _MAX_AUGMENTED_ROW_COUNT:
        # On unperturbed rows alone, the regression relearns the directions that the metric shrinks.
        positions, copies = to_view(x).get_copies()
        x, y = np.vstack([x[:], copies]), np.append(y, y[positions])
    return fit_kernel_regression(metric, x, y, [_CLASSIFICATION_RIDGE])[0]


class KernelRidge(Classifier):
    """Kernel ridge regression in a metric that whitens the variation within classes.

    A class's score is a weighted sum of the regression's output and the log-distance to the class
    mean. Inner folds select the metric's `shrinkage` and the two weights, so the classifier is
    close to LDA where classes are compact and close to nearest neighbours where they are not.

    The metric also discounts the changes that perturbed copies show. If those changes help to
    separate the classes, that metric is only a fallback for the rows that look perturbed.
    """

    name = "kernel-ridge"
    shrinkage: float | None = Field(default=None, ge=1e-9, le=1e6)

    @override
    def check_size(self, row_count: int, feature_count: int, class_count: int) -> None:
        check_covariance_size(self.name, feature_count)

    def _select_shrinkage(self, x: Matrix, compute_loss: Callable[[float], float]) -> float:
        """Return the shrinkage of least loss, descending from the default until the loss rises."""
        if self.shrinkage:
            return self.shrinkage
        if _has_perturbations(x):
            # Clean held-out rows cannot show that any other value is less robust to perturbations.
            return _DEFAULT_SHRINKAGE
        best = min(_DEFAULT_SHRINKAGE, _STRONG_SHRINKAGE, key=compute_loss)
        for shrinkage in _DEFAULT_SHRINKAGE, *_WEAK_SHRINKAGES:
            if compute_loss(shrinkage) > (1 + _PLATEAU_TOLERANCE) * compute_loss(best):
                break
            best = min(best, shrinkage, key=compute_loss)
        return best

    def _tune_parameters(self, x: Matrix, y: Array, inner: InnerFolds) -> State:
        """Select the shrinkage by the loss of the class means, then weight the two scores."""
        folds = select_tuning_folds(inner, y, max_test_count=_MAX_TUNING_TEST_COUNT)
        if not folds:
            return {
                "shrinkage": np.array([self.shrinkage or _DEFAULT_SHRINKAGE], float),
                "inverse_temperature": np.array([_DEFAULT_INVERSE_TEMPERATURE]),
                "mean_weight": np.zeros(1),
            }
        folds = [part for fold in folds for part in _split_fold_by_class(fold, y, len(inner()))]
        labels = np.concatenate([y[test] for _, test in folds])
        view = select_metric_input(x)
        covariances = [
            WithinClassCovariance(select_rows(view, train), y[train]) for train, _ in folds
        ]

        @cache
        def score_means(shrinkage: float) -> tuple[float, list[State], list[Array], Array]:
            metrics = [covariance.fit_metric(shrinkage) for covariance in covariances]
            whitened = [
                whiten_rows(m, x[test]) for m, (_, test) in zip(metrics, folds, strict=True)
            ]
            scores = np.vstack(list(map(_compute_mean_scores, metrics, whitened, strict=True)))
            return fit_score_weights([scores], labels)[0], metrics, whitened, scores

        def weight_scores(shrinkage: float) -> tuple[float, State]:
            _, metrics, whitened, mean_scores = score_means(shrinkage)
            scores = []
            for metric, test_rows, (train, _) in zip(metrics, whitened, folds, strict=True):
                rows = train[
                    subsample_balanced(y[train], max(_TUNING_KERNEL_ROW_COUNT, len(y) // 9))
                ]
                [state] = fit_kernel_regression(metric, x[rows], y[rows], [_CLASSIFICATION_RIDGE])
                scores.append(_compute_kernel_scores(state, test_rows))
            if _has_perturbations(x):
                combined = np.vstack(scores) + _AUGMENTED_MEAN_WEIGHT * mean_scores
                loss, temperature = fit_score_weights([combined], labels)
                weights = temperature * [1, _AUGMENTED_MEAN_WEIGHT]
            else:
                loss, weights = fit_score_weights([np.vstack(scores), mean_scores], labels)
            return loss, {
                "shrinkage": np.array([shrinkage], float),
                "inverse_temperature": weights[:1],
                "mean_weight": weights[1:],
            }

        shrinkage = self._select_shrinkage(x, lambda value: score_means(value)[0])
        loss, tuned = weight_scores(shrinkage)
        if not self.shrinkage and shrinkage != _DEFAULT_SHRINKAGE:
            # The class means only approximate the full score, so confirm their choice.
            default_loss, default = weight_scores(_DEFAULT_SHRINKAGE)
            if default_loss <= loss:
                shrinkage, tuned = _DEFAULT_SHRINKAGE, default
        if view.is_sensitive:
            robust_scores = np.vstack([_score_held_out_means(x, y, f, shrinkage) for f in folds])
            threshold = fit_fallback_threshold(score_means(shrinkage)[3], robust_scores, labels)
            tuned["fallback_threshold"] = np.array([threshold])
        return tuned

    def _fit_tuned(self, tuned: State, x: Matrix, y: Array) -> State:
        shrinkage = tuned["shrinkage"][0]
        state = _fit_class_scores(select_metric_input(x), y, shrinkage)
        if "fallback_threshold" in tuned:
            state |= add_key_prefix("fallback", _fit_class_scores(x, y, shrinkage))
        keys = "shrinkage", "inverse_temperature", "mean_weight", "fallback_threshold"
        return state | {key: tuned[key] for key in keys if key in tuned}

    @override
    def fit_encoded(self, x: Matrix, y: Array, inner: InnerFolds) -> State:
        return self._fit_tuned(self._tune_parameters(x, y, inner), x, y)

    @override
    def _learn_from_matrix(self, x: Matrix, y: Array, inner: InnerFolds) -> State:
        return self.fit_encoded(x, y, inner)

    @override
    def refit(self, state: State, x: Matrix, y: Array) -> State:
        classes, labels = encode_labels(y)
        return self._fit_tuned(state, x, labels) | {"classes": classes}

    @override
    def build_scorer(self, state: State) -> Scorer:
        state = convert_precision(state, np.float64)  # A row's scores must not depend on its batch.
        fallback = get_nested_state("fallback", state)

        def score_model(model: State, x: Array) -> tuple[Array, Array]:
            whitened = whiten_rows(model, x)
            scores = state["inverse_temperature"] * _compute_kernel_scores(model, whitened)
            if "mean_weight" not in state:  # Format-1 states have no class means.
                return scores, scores
            mean_scores = _compute_mean_scores(model, whitened)
            return scores + state["mean_weight"] * mean_scores, mean_scores

        def compute_scores(x: Array) -> Array:
            scores, mean_scores = score_model(state, x)
            if fallback:
                robust_scores, robust_mean_scores = score_model(fallback, x)
                weights = compute_fallback_weights(
                    mean_scores, robust_mean_scores, state["fallback_threshold"]
                )
                scores += weights[:, None] * (robust_scores - scores)
            return scores

        return compute_scores

    @override
    def fit_regressor(self, x: Matrix, targets: Array, inner: InnerFolds = list) -> State:
        x = select_metric_input(x)
        folds = select_tuning_folds(
            inner, np.zeros(len(targets), int), max_train_count=_MAX_REGRESSION_TUNING_COUNT
        )
        strata = [compute_quantile_strata(targets[train]) for train, _ in folds]
        covariances = [
            WithinClassCovariance(select_rows(x, train), y)
            for (train, _), y in zip(folds, strata, strict=True)
        ]

        @cache
        def compute_errors(shrinkage: float) -> Array:
            errors = np.zeros(len(_REGRESSION_RIDGES))
            for (train, test), y, covariance in zip(folds, strata, covariances, strict=True):
                metric = covariance.fit_metric(shrinkage)
                states = fit_kernel_regression(
                    metric, x[train], y, _REGRESSION_RIDGES, targets[train]
                )
                stacked = states[0] | {"weights": np.hstack([state["weights"] for state in states])}
                predicted = _compute_kernel_scores(stacked, whiten_rows(stacked, x[test]))
                errors += ((predicted - targets[test, None]) ** 2).sum(axis=0)
            return errors

        shrinkage = self._select_shrinkage(x, lambda value: compute_errors(value).min())
        ridge = _REGRESSION_RIDGES[compute_errors(shrinkage).argmin()]
        tuned = {"shrinkage": np.array([shrinkage], float), "ridge": np.array([ridge], float)}
        return self.refit_regressor(tuned, x, targets)

    @override
    def refit_regressor(self, state: State, x: Matrix, targets: Array) -> State:
        strata = compute_quantile_strata(targets)
        metric = WithinClassCovariance(select_metric_input(x), strata).fit_metric(
            state["shrinkage"][0]
        )
        [fitted] = fit_kernel_regression(metric, x, strata, state["ridge"].tolist(), targets)
        return fitted | {"shrinkage": state["shrinkage"], "ridge": state["ridge"]}

    @override
    def build_regressor(self, state: State) -> Callable[[Array], Array]:
        state = convert_precision(state, np.float64)
        return lambda x: _compute_kernel_scores(state, whiten_rows(state, x))[:, 0]

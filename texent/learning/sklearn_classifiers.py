"""Classifiers from scikit-learn. Their states hold coefficients, or the data for a refit."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from threading import Lock
from typing import Any, ClassVar, override

import numpy as np
from pydantic import Field

from texent._utils.arrays import Array
from texent._utils.settings import Seed
from texent.learning.base import (
    Classifier,
    InnerFolds,
    Scorer,
    State,
    apply_scaling,
    build_linear_scorer,
    fit_scaling,
)
from texent.learning.tuning import TunedClassifier, select_by_squared_error
from texent.learning.views import Matrix

_WARNING_FILTER_LOCK = Lock()  # `catch_warnings` is not thread-safe.


def _store_training_data(x: Array, y: Array) -> State:
    scaling = fit_scaling(x)
    return scaling | {"x": apply_scaling(scaling, x), "y": y}


class PenalizedClassifier(TunedClassifier):
    """A classifier whose hyperparameter is the inverse regularization strength `c`."""

    default_candidates: ClassVar[tuple[float, ...]]
    c: float | None = Field(default=None, ge=1e-9, le=1e9)

    @override
    def get_candidates(self) -> Sequence[float]:
        return [self.c] if self.c else self.default_candidates


class Logistic(PenalizedClassifier):
    """Multinomial logistic regression on standardized features."""

    name = "logistic"
    default_candidates = 1, 0.01, 100

    @override
    def fit_candidates(self, z: Array, y: Array, candidates: Sequence[float]) -> Iterator[State]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        for c in candidates:
            with _WARNING_FILTER_LOCK, warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                estimator = LogisticRegression(alpha=1 / c, max_iter=1000).fit(z, y)
            weights, bias = estimator.coef_.T, estimator.intercept_
            if len(bias) == 1:  # With two classes, scikit-learn scores only the second.
                weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
            yield {"weights": weights, "bias": bias}

    @override
    def build_raw_scorer(self, state: State) -> Scorer:
        return build_linear_scorer(state)


class SVM(PenalizedClassifier):
    """A support vector machine with a Gaussian kernel, on standardized features."""

    name = "svm"
    default_candidates = 10, 1, 100, 1000

    @override
    def fit_candidates(self, z: Array, y: Array, candidates: Sequence[float]) -> Iterator[State]:
        return ({"x": z, "y": y, "c": np.array([c], float)} for c in candidates)

    @override
    def build_raw_scorer(self, state: State) -> Scorer:
        from sklearn.svm import SVC

        estimator: Any = SVC(C=state["c"][0], gamma="auto").fit(state["x"], state["y"])

        def compute_scores(x: Array) -> Array:
            margins = estimator.decision_function(apply_scaling(state, x))
            return np.asarray(margins if margins.ndim == 2 else np.outer(margins, [0, 1]))

        return compute_scores

    @override
    def fit_regressor(self, x: Matrix, targets: Array, inner: InnerFolds = list) -> State:
        # The smallest value lets the regressor fall back to a constant.
        values = [self.c] if self.c else [*self.default_candidates[:-1], 0.01]
        candidates = [{"c": np.array([c], float)} for c in values]

        def predict(train: Array, test: Array) -> Iterator[Array]:
            data = _store_training_data(x[train], targets[train])
            return (self.build_regressor(data | candidate)(x[test]) for candidate in candidates)

        best = select_by_squared_error(predict, targets, inner)
        return self.refit_regressor(candidates[best], x, targets)

    @override
    def refit_regressor(self, state: State, x: Matrix, targets: Array) -> State:
        return _store_training_data(x[:], targets) | {"c": state["c"]}

    @override
    def build_regressor(self, state: State) -> Callable[[Array], Array]:
        from sklearn.svm import SVR

        mean, deviation = state["y"].mean(), state["y"].std() or 1
        estimator: Any = SVR(C=state["c"][0], gamma="auto", epsilon=0.02)
        estimator.fit(state["x"], (state["y"] - mean) / deviation)
        return lambda x: estimator.predict(apply_scaling(state, x)) * deviation + mean


class RandomForest(Classifier):
    """A random forest, which is refitted from `seed` when a model is loaded."""

    name = "random-forest"
    trees: int = Field(default=200, ge=1, le=10_000)
    seed: Seed = 0

    @override
    def fit_encoded(self, x: Array, y: Array, inner: InnerFolds) -> State:
        return _store_training_data(x, y)  # Scaled, because the trees use single precision.

    @override
    def build_scorer(self, state: State) -> Scorer:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(self.trees, random_state=self.seed)
        forest.fit(state["x"], state["y"])
        return lambda x: np.log(forest.predict_proba(apply_scaling(state, x)) + 1e-300)

    @override
    def fit_regressor(self, x: Matrix, targets: Array, inner: InnerFolds = list) -> State:
        return _store_training_data(x[:], targets)

    @override
    def build_regressor(self, state: State) -> Callable[[Array], Array]:
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(self.trees, max_features="sqrt", random_state=self.seed)
        forest.fit(state["x"], state["y"])
        return lambda x: forest.predict(apply_scaling(state, x))

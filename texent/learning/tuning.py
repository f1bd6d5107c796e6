"""Selection of hyperparameters and calibration of scores on inner folds."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import override

import numpy as np

from texent._utils.arrays import Array
from texent.learning.base import (
    Classifier,
    InnerFolds,
    Scorer,
    State,
    apply_scaling,
    encode_labels,
    fit_scaling,
    subsample_balanced,
)
from texent.learning.calibration import fit_score_weights
from texent.learning.splitters import Fold
from texent.learning.views import Matrix, subsample_rows

_MAX_TUNING_ROW_COUNT = 2000  # On each side of an inner fold.
_MIN_VALIDATION_ROW_COUNT = 300


def select_tuning_folds(
    inner: InnerFolds,
    y: Array,
    max_train_count: int = _MAX_TUNING_ROW_COUNT,
    max_test_count: int = _MAX_TUNING_ROW_COUNT,
    min_validation_count: int = _MIN_VALIDATION_ROW_COUNT,
) -> list[Fold]:
    """Return subsampled inner folds until they hold out `min_validation_count` rows in total.

    A fold whose training rows lack a class is skipped.
    """
    folds: list[Fold] = []
    for train, test in inner():
        if np.bincount(y[train], minlength=y.max() + 1).all():
            subset = subsample_balanced(y[train], max_train_count)
            folds.append((train[subset], subsample_rows(test, max_test_count)))
        if sum(len(rows) for _, rows in folds) >= min_validation_count:
            break
    return folds


def select_by_squared_error(
    predict: Callable[[Array, Array], Iterable[Array]], targets: Array, inner: InnerFolds
) -> int:
    """Return the index of the candidate with the least held-out error, or 0 without folds.

    `predict(train, test)` yields each candidate's predictions for the rows `test`.
    """
    errors = [
        [np.sum((predicted - targets[test]) ** 2) for predicted in predict(train, test)]
        for train, test in select_tuning_folds(inner, np.zeros(len(targets), int))
    ]
    return int(np.argmin(np.sum(errors, axis=0)))


class TunedClassifier(Classifier):
    """A classifier that selects one hyperparameter and its temperature by held-out log-loss."""

    @abstractmethod
    def get_candidates(self) -> Sequence[float]:
        """Return the hyperparameter's values. The first is used if there are no inner folds."""

    @abstractmethod
    def fit_candidates(self, z: Array, y: Array, candidates: Sequence[float]) -> Iterator[State]:
        """Yield a state for each value, from the standardized features `z`."""

    @abstractmethod
    def build_raw_scorer(self, state: State) -> Scorer:
        """Return the uncalibrated scorer."""

    def _scale_and_fit(self, x: Array, y: Array, candidates: Sequence[float]) -> Iterator[State]:
        scaling = fit_scaling(x)
        states = self.fit_candidates(apply_scaling(scaling, x), y, candidates)
        return (scaling | state for state in states)

    @override
    def fit_encoded(self, x: Array, y: Array, inner: InnerFolds) -> State:
        candidates = self.get_candidates()
        best, inverse_temperature = 0, np.ones(1)
        if folds := select_tuning_folds(inner, y):
            fold_scores = [
                [
                    self.build_raw_scorer(state)(x[test])
                    for state in self._scale_and_fit(x[train], y[train], candidates)
                ]
                for train, test in folds
            ]
            labels = np.concatenate([y[test] for _, test in folds])
            fits = [
                fit_score_weights([np.vstack(scores)], labels)
                for scores in zip(*fold_scores, strict=True)
            ]
            best = int(np.argmin([loss for loss, _ in fits]))
            inverse_temperature = fits[best][1]
        return next(self._scale_and_fit(x, y, [candidates[best]])) | {
            "hyperparameter": np.array([candidates[best]], float),
            "inverse_temperature": inverse_temperature,
        }

    @override
    def refit(self, state: State, x: Matrix, y: Array) -> State:
        classes, labels = encode_labels(y)
        fitted = next(self._scale_and_fit(x[:], labels, state["hyperparameter"].tolist()))
        return state | fitted | {"classes": classes}

    @override
    def build_scorer(self, state: State) -> Scorer:
        raw_scorer = self.build_raw_scorer(state)
        return lambda x: raw_scorer(x) * state["inverse_temperature"]

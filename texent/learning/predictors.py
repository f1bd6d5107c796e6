"""One interface for classification and regression, with fusion of column blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from texent._utils.arrays import Array
from texent.learning.base import (
    Classifier,
    InnerFolds,
    State,
    add_key_prefix,
    encode_labels,
    get_nested_state,
)
from texent.learning.calibration import compress_scores, fit_score_weights
from texent.learning.tuning import select_tuning_folds
from texent.learning.views import Matrix, MatrixView, select_columns, select_rows

_MIN_FUSION_ROW_COUNT = 1000
_MAX_TYPICAL_DEFICIT = 2  # in standard deviations of a block's top score


@dataclass(frozen=True)
class Predictor:
    """A classifier that is applied to class labels or to numeric targets.

    With several blocks of columns, it is fitted to each block, and the blocks' scores are summed
    with weights that are optimal on held-out training rows. For a row that is atypical in one
    block, that block's weight moves to the others.
    """

    classifier: Classifier
    is_regression: bool

    def fit(self, x: Matrix, y: Array, inner: InnerFolds, blocks: tuple[int, ...] = ()) -> State:
        """Return the fitted state. `blocks` holds the column count of each block."""
        if len(blocks) < 2:
            if not self.is_regression:
                return self.classifier.fit(x, y, inner)
            self.classifier.check_size(len(x), x.shape[1], 1)
            return self.classifier.fit_regressor(x, y, inner)
        bounds = np.cumsum([0, *blocks])
        matrices = [select_columns(x, np.arange(*pair)) for pair in pairwise(bounds)]
        states = [self.fit(matrix, y, inner) for matrix in matrices]
        fusion = self._fit_fusion(states, matrices, y, inner)
        return _join_blocks(states, fusion | {"block_bounds": bounds})

    def refit(self, state: State, x: Matrix, y: Array) -> State:
        """Fit on other rows, with the hyperparameters and the block weights of `state`."""
        if "block_bounds" in state:
            states = [
                self.refit(block, select_columns(x, columns), y)
                for block, columns in _split_blocks(state)
            ]
            return _join_blocks(states, {k: v for k, v in state.items() if k.startswith("block_")})
        refit = self.classifier.refit_regressor if self.is_regression else self.classifier.refit
        return refit(state, x, y)

    def build_scorer(self, state: State) -> Callable[[Array], Array]:
        """Return a function that gives a column per class, or one column of predicted values."""
        if "block_bounds" in state:
            blocks = [(self._build_block_scorer(s), columns) for s, columns in _split_blocks(state)]
            return lambda x: _fuse_scores(
                state, np.array([scorer(x[:, columns]) for scorer, columns in blocks])
            )
        if self.is_regression:
            regressor = self.classifier.build_regressor(state)
            return lambda x: regressor(x)[:, None]
        return self.classifier.build_scorer(state)

    def _build_block_scorer(self, state: State) -> Callable[[Array], Array]:
        scorer = self.build_scorer(state)
        if self.is_regression or "inverse_temperature" in state:
            return scorer
        return lambda x: compress_scores(scorer(x))

    def _fit_fusion(
        self, states: list[State], matrices: list[MatrixView], y: Array, inner: InnerFolds
    ) -> State:
        strata = np.zeros(len(y), int) if self.is_regression else encode_labels(y)[1]
        folds = select_tuning_folds(inner, strata, min_validation_count=_MIN_FUSION_ROW_COUNT)
        if not folds:
            return {"block_weights": np.full(len(states), 1 / len(states))}
        held_out = np.concatenate([test for _, test in folds])
        scores = [
            np.vstack(
                [
                    self._build_block_scorer(self.refit(state, select_rows(x, train), y[train]))(
                        x[test]
                    )
                    for train, test in folds
                ]
            )
            for state, x in zip(states, matrices, strict=True)
        ]
        if self.is_regression:
            return {"block_weights": _fit_convex_weights(np.hstack(scores) - y[held_out, None])}
        top_scores = np.array([matrix.max(axis=1) for matrix in scores])
        return {
            "block_weights": fit_score_weights(scores, strata[held_out])[1],
            "block_top_medians": np.median(top_scores, axis=1),
            "block_top_deviations": np.maximum(top_scores.std(axis=1), 1e-9),
        }


def _fuse_scores(state: State, scores: Array) -> Array:
    """Return the weighted sum of `scores`, whose axes are the block, the row and the class.

    Held-out training rows cannot show that a block fails under a new condition, such as rotation.
    Such a row matches no class in that block, so the block's top score is unusually low.
    """
    weights = np.repeat(state["block_weights"][:, None], scores.shape[1], axis=1)
    if "block_top_medians" in state:
        deficits = state["block_top_medians"][:, None] - scores.max(axis=2)
        excess = np.maximum(
            deficits / state["block_top_deviations"][:, None] - _MAX_TYPICAL_DEFICIT, 0
        )
        typicality = np.exp(excess.min(axis=0) - excess)
        released = (weights * (1 - typicality)).sum(axis=0)
        weights = weights * typicality + released * typicality**2 / (typicality**2).sum(axis=0)
    return np.asarray(np.einsum("br,brc->rc", weights, scores))


def _fit_convex_weights(residuals: Array) -> Array:
    """Return non-negative weights with a sum of 1 that minimize the norm of the summed columns."""
    from scipy.optimize import nnls

    # The solution with a soft constraint on the sum is a multiple of the constrained one.
    system = np.vstack([residuals / (np.linalg.norm(residuals) or 1), np.ones(residuals.shape[1])])
    weights, _ = nnls(system, np.append(np.zeros(len(residuals)), 1))
    return np.asarray(weights / weights.sum())


def _join_blocks(states: list[State], fusion: State) -> State:
    joined = dict(fusion)
    for index, state in enumerate(states):
        joined |= add_key_prefix(f"block{index}", state)
    if "classes" in states[0]:
        joined["classes"] = states[0]["classes"]
    return joined


def _split_blocks(state: State) -> list[tuple[State, Array]]:
    return [
        (get_nested_state(f"block{index}", state), np.arange(*pair))
        for index, pair in enumerate(pairwise(state["block_bounds"]))
    ]

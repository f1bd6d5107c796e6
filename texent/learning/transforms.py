"""Feature transforms: FDA, PCA, and the multi-q paper's selection."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, override

import numpy as np
from pydantic import Field

from texent._kernels.splines import SplineBasis
from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.descriptors.base import Axis
from texent.learning.base import (
    Classifier,
    ColumnSelector,
    State,
    Transform,
    TransformContext,
    apply_scaling,
    fit_scaling,
)
from texent.learning.splitters import Fold
from texent.learning.views import Matrix

_MAX_CONDITION_NUMBER = 1e8


@lru_cache(maxsize=512)
def _compute_projection(
    points: tuple[float, ...], size: int, order: int, form: str
) -> tuple[Array, float]:
    """Return the matrix from a curve's values to its coefficients, and the condition number."""
    x = np.array(points)
    basis = SplineBasis.from_points(x, size, order)
    design = basis.evaluate(x)
    matrix = np.linalg.pinv(design).T
    if form != "alpha":
        lower = np.linalg.cholesky(basis.compute_gram_matrix())
        matrix = matrix @ (lower if form == "beta" else lower.T)
    return matrix, float(np.linalg.cond(design))


class FDA(Transform):
    """Each curve's least-squares coefficients α in a B-spline basis, or β = Sᵀα."""

    name = "fda"
    learns = False
    size: int = 20
    order: int = Field(default=4, ge=1, le=20)
    coefficients: Literal["alpha", "beta", "beta-printed"] = "alpha"
    abscissa: Literal["index", "value", "log"] = "index"

    @override
    def model_post_init(self, context: object, /) -> None:
        limits.check_range("size", self.size, self.order, limits.MAX_BASIS_SIZE)

    def get_points(self, axis: Axis) -> Array:
        """Return the abscissas of the curve's last values. A logarithm omits those at zero."""
        x = np.arange(len(axis.values)) if self.abscissa == "index" else axis.values
        is_increasing = (np.diff(x) > 0).all()
        x = np.log(x[x > 0]) if self.abscissa == "log" else x
        if len(x) < 2 or not is_increasing:
            raise TexentError(
                "fda needs a curve of two or more values with an increasing abscissa."
            )
        return x.astype(float)

    @override
    def fit(self, x: Matrix, context: TransformContext) -> State:
        matrix = np.zeros((x.shape[1], self.size * len(context.axes)))
        end, max_condition = 0, 0.0
        for index, axis in enumerate(context.axes):
            points = tuple(self.get_points(axis))
            block, condition = _compute_projection(points, self.size, self.order, self.coefficients)
            end, max_condition = end + len(axis.values), max(max_condition, condition)
            matrix[end - len(block) : end, index * self.size :][:, : self.size] = block
        return {"matrix": matrix, "condition": np.array([max_condition])}

    @override
    def apply(self, state: State, x: Array) -> Array:
        return np.asarray(x @ state["matrix"])

    @override
    def get_column_names(self, state: State, input_names: Sequence[str]) -> list[str]:
        stem = f"{input_names[0].partition('_')[0]}_{self.coefficients}"
        return [f"{stem}{index + 1}" for index in range(state["matrix"].shape[1])]

    @override
    def get_remark(self, state: State) -> str | None:
        if (condition := state["condition"][0]) < _MAX_CONDITION_NUMBER:
            return None
        return (
            f"This basis is almost singular (condition about 1e{np.log10(condition):.0f}), so the "
            "accuracy may depend on the solver."
        )


class PCA(Transform):
    """The first principal components."""

    name = "pca"
    components: int = Field(default=10, ge=1, le=limits.MAX_GRID_VALUES)
    standardize: bool = False

    @override
    def fit(self, x: Matrix, context: TransformContext) -> State:
        x = x[:]
        scaling = fit_scaling(x, self.standardize)
        _, singular_values, axes = np.linalg.svd(apply_scaling(scaling, x), full_matrices=False)
        axes, variances = axes[: self.components], singular_values**2
        signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
        fractions = variances[: len(axes)] / (variances.sum() or 1)
        return scaling | {"matrix": axes.T * signs, "variance_fractions": fractions}

    @override
    def apply(self, state: State, x: Array) -> Array:
        return np.asarray(apply_scaling(state, x) @ state["matrix"])

    @override
    def get_column_names(self, state: State, input_names: Sequence[str]) -> list[str]:
        return [f"pc{index + 1}" for index in range(state["matrix"].shape[1])]


def compute_prefix_accuracies(
    classifier: Classifier, x: Array, y: Array, folds: Sequence[Fold]
) -> Array:
    """Return the accuracy in percent of the first feature, of the first two, and so on."""
    accuracies = [
        (predicted == y[test, None]).mean(axis=0)
        for predicted, (_, test) in zip(
            classifier.predict_prefixes(x, y, folds), folds, strict=True
        )
    ]
    return np.asarray(100 * np.mean(accuracies, axis=0))


class Select(ColumnSelector):
    """Keep each feature that raises the accuracy of its prefix by more than `threshold` points."""

    name = "select"
    threshold: float = Field(default=0, ge=-100, le=100)

    @override
    def fit(self, x: Matrix, context: TransformContext) -> State:
        folds = context.inner()
        if not folds or context.classifier is None:
            raise TexentError(
                "select needs two images or groups of each class in every training fold."
            )
        accuracies = compute_prefix_accuracies(context.classifier, x[:], context.y, folds)
        gains = np.diff(accuracies, prepend=0).round(9)  # Equal accuracies differ by rounding.
        kept = np.flatnonzero(gains > self.threshold)
        return {"kept": kept if len(kept) else np.array([gains.argmax()]), "accuracies": accuracies}

"""A fast linear discriminant that approximates the metric of `kernel-ridge`."""

from typing import NamedTuple

import numpy as np

from texent._utils.arrays import Array
from texent.learning.cholesky import CholeskyFactor

_MAX_ROW_COUNT = 1000
_MIN_ROWS_PER_CLASS = 8
_SHRINKAGE = 2.0
_VARIANCE_FLOOR = 1e-3
_MIN_ROW_VARIANCE = 0.05


class Probe(NamedTuple):
    """A linear discriminant. `means` and `weights` have one row per class."""

    centre: Array
    means: Array
    weights: Array

    def compute_scores(self, x: Array) -> Array:
        """Return minus half the squared Mahalanobis distance to each class, up to a constant."""
        norms = np.einsum("ij,ij->i", self.means, self.weights)
        centred = (x - self.centre).astype(self.weights.dtype)
        return np.asarray(centred @ self.weights.T - norms / 2)

    def compute_separations(self, a: Array, b: Array) -> Array:
        """Return the squared Mahalanobis distance between the class means `a[i]` and `b[i]`."""
        differences = self.means[a] - self.means[b], self.weights[a] - self.weights[b]
        return np.asarray(np.maximum(np.einsum("ij,ij->i", *differences), 1e-6))


class ClassStatistics:
    """Class means and covariances, in single precision.

    As in the classifier, outlying rows get less weight, and a column's scale grows with its ratio
    of total to within-class variance.

    Parameters
    ----------
    x : ndarray
        The rows, sorted by class.
    class_sizes : ndarray of int
        The number of rows of each class.
    perturbations : ndarray
        Features of perturbed copies minus those of their originals.
    base_columns : ndarray of bool
        The columns whose mean within-class variance is scaled to 1.
    """

    def __init__(
        self, x: Array, class_sizes: Array, perturbations: Array, base_columns: Array
    ) -> None:
        self._centre = x.mean(axis=0)
        centred = (x - self._centre).astype(np.float32)
        sums = np.add.reduceat(centred, np.cumsum(class_sizes) - class_sizes)
        self._means = sums / class_sizes[:, None].astype(np.float32)
        residuals = centred - np.repeat(self._means, class_sizes, axis=0)
        total = np.mean(centred**2, axis=0) + 1e-12
        squares = residuals**2 / total
        precisions = 1 / (squares.mean(axis=0) + _VARIANCE_FLOOR)
        row_weights = 1 / (squares @ precisions / len(total) + _MIN_ROW_VARIANCE)
        row_weights /= row_weights.sum()
        within = row_weights @ squares + _VARIANCE_FLOOR
        self._scale = scale = within**-1.5
        scale /= np.sqrt(np.mean((within * scale**2)[base_columns]) * total)
        residuals *= np.sqrt(row_weights)[:, None]
        residuals *= scale
        scaled = (perturbations * scale / max(len(perturbations), 1) ** 0.5).astype(np.float32)
        self._covariance, self._perturbation_covariance = residuals.T @ residuals, scaled.T @ scaled

    def fit_probe(self, columns: Array, is_robust: bool) -> Probe:
        """Fit to the columns where `columns` is true. `is_robust` discounts the perturbations."""
        covariance = self._covariance
        if is_robust:
            covariance = covariance + self._perturbation_covariance
        covariance, scale = covariance[columns].compress(columns, axis=1), self._scale[columns]
        # Cover the rounding errors of columns that vary far more under perturbation than without.
        covariance[np.diag_indices_from(covariance)] *= 1.0001
        solution = CholeskyFactor(covariance, _SHRINKAGE).solve((self._means[:, columns] * scale).T)
        weights = np.zeros_like(self._means)
        weights[:, columns] = solution.T * scale
        return Probe(self._centre, self._means, weights)


def sample_class_rows(y: Array) -> list[Array]:
    """Return a fixed random sample of each class's row indices, about 1,000 in total."""
    generator = np.random.default_rng(0)
    order = np.argsort(y, kind="stable")
    class_rows = np.split(order, np.flatnonzero(np.diff(y[order])) + 1)
    quota = max(_MAX_ROW_COUNT // len(class_rows), _MIN_ROWS_PER_CLASS)
    return [generator.choice(rows, min(quota, len(rows)), replace=False) for rows in class_rows]

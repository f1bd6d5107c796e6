"""A clamped B-spline basis, for Functional Data Analysis."""

from dataclasses import dataclass

import numpy as np

from texent._utils.arrays import Array


@dataclass(frozen=True)
class SplineBasis:
    """The B-splines of a given `order` on a clamped sequence of `knots`."""

    knots: Array
    order: int  # degree + 1

    @classmethod
    def from_points(cls, x: Array, size: int, order: int) -> SplineBasis:
        """Create `size` functions with knots at quantiles of `x`, so that no span is empty."""
        breaks = np.quantile(x, np.linspace(0, 1, size - order + 2))
        return cls(np.pad(breaks, order - 1, mode="edge"), order)

    def evaluate(self, x: Array) -> Array:
        """Evaluate the basis, with one row per value of `x` and one column per function.

        This is the Cox-de Boor recursion. Importing SciPy's takes longer than all of a run's calls.
        """
        knots, rows = self.knots, np.arange(len(x))[:, None]
        size = len(knots) - self.order
        spans = (np.searchsorted(knots, x, "right") - 1).clip(self.order - 1, size - 1)[:, None]
        values = np.ones((len(x), 1))  # of the functions that are not zero in each point's span
        for degree in range(1, self.order):
            indices = spans + np.arange(1, degree + 1)
            lower, upper = knots[indices - degree], knots[indices]
            weights = values / (upper - lower)
            values = np.zeros((len(x), degree + 1))
            values[:, 1:] = weights * (x[:, None] - lower)
            values[:, :-1] += weights * (upper - x[:, None])
        matrix = np.zeros((len(x), size))
        matrix[rows, spans + np.arange(1 - self.order, 1)] = values
        return matrix

    def compute_gram_matrix(self) -> Array:
        """Return the Gram matrix Φ[i, j] = ∫ φi φj by Gauss-Legendre quadrature, which is exact."""
        nodes, weights = np.polynomial.legendre.leggauss(self.order)
        breaks = np.unique(self.knots)
        half_widths = np.diff(breaks)[:, None] / 2
        values = self.evaluate((breaks[:-1, None] + half_widths * (nodes + 1)).ravel())
        return np.asarray(values.T @ (values * (half_widths * weights).reshape(-1, 1)))

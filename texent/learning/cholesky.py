"""A blocked Cholesky factorization built on NumPy's matrix product.

NumPy has no triangular solver and factorizes in double precision only. SciPy's LAPACK wrappers
hold the GIL, which would serialize folds that run in threads.
"""

import numpy as np

from texent._utils.arrays import Array

_BLOCK_SIZE = 64


class CholeskyFactor:
    """The lower triangular L with L Lᵀ = `matrix` + `ridge` · I, in the precision of `matrix`."""

    def __init__(self, matrix: Array, ridge: float) -> None:
        self._lower = lower = np.empty_like(matrix)
        self._blocks: list[tuple[int, int, Array]] = []  # Each diagonal block's bounds and inverse.
        for start in range(0, len(matrix), _BLOCK_SIZE):
            stop = min(start + _BLOCK_SIZE, len(matrix))
            size = stop - start
            panel = matrix[start:, start:stop] - lower[start:, :start] @ lower[start:stop, :start].T
            diagonal = np.linalg.cholesky(panel[:size] + ridge * np.eye(size))
            inverse = np.linalg.inv(diagonal).astype(matrix.dtype)
            lower[stop:, start:stop] = panel[size:] @ inverse.T
            self._blocks.append((start, stop, inverse))

    def compute_inverse(self) -> Array:
        """Return L⁻¹."""
        result = np.zeros_like(self._lower)
        for start, stop, inverse in self._blocks:
            row = self._lower[start:stop, :start] @ result[:start, :start]
            result[start:stop, :start] = -inverse @ row
            result[start:stop, start:stop] = inverse
        return result

    def solve(self, right: Array) -> Array:
        """Return the x with L Lᵀ x = `right`."""
        x = right.astype(self._lower.dtype)
        for start, stop, inverse in self._blocks:
            x[start:stop] = inverse @ (x[start:stop] - self._lower[start:stop, :start] @ x[:start])
        for start, stop, inverse in reversed(self._blocks):
            x[start:stop] = inverse.T @ (
                x[start:stop] - self._lower[stop:, start:stop].T @ x[stop:]
            )
        return x

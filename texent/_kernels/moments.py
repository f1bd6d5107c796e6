"""The per-class moments of a training fold, by subtracting its held-out rows from sums."""

import numpy as np

from texent._kernels.compiled import compile_kernel
from texent._utils.arrays import Array


@compile_kernel
def compute_training_moments(
    residuals: Array, y: Array, held_out: Array, counts: Array, all_means: Array, all_squares: Array
) -> tuple[Array, Array, Array]:
    """Return the moments of the rows that are not in `held_out`.

    Parameters
    ----------
    residuals : ndarray, shape (row_count, feature_count)
        Each row minus its class's entry of `all_means`.
    y, held_out : ndarray of int
        Each row's class, and the indices of the rows to subtract, sorted by class.
    counts : ndarray of int, shape (class_count,)
        The positive number of remaining rows of each class.
    all_means, all_squares : ndarray, shape (class_count, feature_count)
        Each class's mean, and its sum of squared `residuals`, over all rows.

    Returns
    -------
    means, variances : ndarray, shape (class_count, feature_count)
        The moments of each class.
    total_variances : ndarray, shape (feature_count,)
        The variances over all classes.
    """
    class_count, feature_count = all_means.shape
    means, variances = np.empty(all_means.shape), np.empty(all_means.shape)
    total_means, total_squares = np.zeros(feature_count), np.zeros(feature_count)
    index, row_count = 0, counts.sum()
    for c in range(class_count):
        mean, variance = means[c], variances[c]
        for j in range(feature_count):
            mean[j], variance[j] = 0, all_squares[c, j]
        while index < len(held_out) and y[held_out[index]] == c:
            residual = residuals[held_out[index]]
            for j in range(feature_count):
                mean[j] -= residual[j]
                variance[j] -= residual[j] ** 2
            index += 1
        weight, prior = 1 / counts[c], counts[c] / row_count
        for j in range(feature_count):
            shift = mean[j] * weight
            variance[j] = variance[j] * weight - shift**2
            mean[j] = all_means[c, j] + shift
        for j in range(feature_count):
            total_means[j] += prior * mean[j]
            total_squares[j] += prior * (variance[j] + mean[j] ** 2)
    for j in range(feature_count):
        total_squares[j] -= total_means[j] ** 2
    return means, variances, total_squares

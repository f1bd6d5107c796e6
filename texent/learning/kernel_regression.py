"""Ridge regression with the exponential kernel, in a learned metric."""

from collections.abc import Sequence

import numpy as np

from texent._utils.arrays import Array
from texent.learning.base import State, subsample_balanced
from texent.learning.cholesky import CholeskyFactor
from texent.learning.views import Matrix, split_batches
from texent.learning.whitening import (
    compute_squared_distances,
    convert_precision,
    embed_rows,
    fit_stretch,
)

_MAX_EXACT_ROW_COUNT = 3000
_CENTRE_COUNT = 1200
_MAX_ROWS_PER_CENTRE = 8
_GRAM_BLOCK_SIZE = 256


def compute_kernel(a: Array, b: Array, width: float) -> Array:
    """Return exp(-distance / `width`) for each row of `a` and each row of `b`."""
    kernel = compute_squared_distances(a, b)
    np.sqrt(kernel, out=kernel)
    kernel *= -1 / width
    return np.asarray(np.exp(kernel, out=kernel))


def fit_kernel_regression(
    metric: State, x: Matrix, y: Array, ridges: Sequence[float], targets: Array | None = None
) -> list[State]:
    """Fit kernel ridge regression for each of `ridges`.

    Every row is a centre of the kernel expansion. Past `_MAX_EXACT_ROW_COUNT` rows, a fixed number
    of cluster means are (the Nyström method), so that time is linear and memory is constant.

    Parameters
    ----------
    metric : dict
        The state for `whiten_rows`, whose precision is used if it suffices.
    x, y : ndarray
        The features, and the class or stratum of each row.
    ridges : sequence of float
        The penalties.
    targets : ndarray, optional
        The value to predict for each row. The default is the one-hot encoding of `y`.

    Returns
    -------
    list of dict
        `metric` with its stretch, and the keys "centres", "width", "weights" and "bias".
    """
    metric = metric | fit_stretch(metric)
    try:
        return _fit_in_metric_precision(metric, x, y, ridges, targets)
    except np.linalg.LinAlgError:  # Near-duplicate rows make a single-precision kernel indefinite.
        metric = convert_precision(metric, np.float64)
        return _fit_in_metric_precision(metric, x, y, ridges, targets)


def _fit_in_metric_precision(
    metric: State, x: Matrix, y: Array, ridges: Sequence[float], targets: Array | None
) -> list[State]:
    is_exact = len(x) <= _MAX_EXACT_ROW_COUNT
    centres = embed_rows(metric, x[:]) if is_exact else _compute_cluster_means(metric, x, y)
    width = 2 * float(np.sqrt(2 * centres.var(axis=0).sum())) or 2.0
    # The target matrix has one non-zero value per row, and is fitted minus its mean row.
    columns, values = (y, np.ones(len(y))) if targets is None else (np.zeros_like(y), targets)
    bias = np.bincount(columns, values) / len(y)
    if targets is not None:
        values = values - bias  # Centring first keeps the digits that single precision would lose.
    mean_row = np.bincount(columns, values) / len(y)
    state = metric | {"centres": centres, "width": np.array([width]), "bias": bias}
    gram = _compute_lower_gram(centres, width)
    if is_exact:
        right = np.tile(-mean_row, (len(y), 1))
        right[np.arange(len(y)), columns] += values
        solutions = [CholeskyFactor(gram, ridge).solve(right) for ridge in ridges]
    else:
        left, right, jitter = _accumulate_normal_equations(state, x, columns, values, mean_row)
        solutions = [CholeskyFactor(left + ridge * gram, jitter).solve(right) for ridge in ridges]
    return [state | {"weights": weights.astype(centres.dtype)} for weights in solutions]


def _compute_cluster_means(metric: State, x: Matrix, y: Array) -> Array:
    """Return the embedded centres after one step of k-means within each class."""
    rows = subsample_balanced(y, _MAX_ROWS_PER_CENTRE * _CENTRE_COUNT)
    labels, seeds = y[rows], subsample_balanced(y[rows], _CENTRE_COUNT, min_per_class=0)
    embedded = np.vstack([embed_rows(metric, x[batch]) for batch in split_batches(rows)])
    centres = embedded[seeds]
    for label in np.unique(labels[seeds]):
        members, indices = embedded[labels == label], np.flatnonzero(labels[seeds] == label)
        nearest = compute_squared_distances(members, centres[indices]).argmin(axis=1)
        is_member = np.arange(len(indices))[:, None] == nearest
        counts = is_member.sum(axis=1, keepdims=True)
        sums = is_member.astype(members.dtype) @ members
        centres[indices] = np.where(counts, sums / np.maximum(counts, 1), centres[indices])
    return centres


def _compute_lower_gram(centres: Array, width: float) -> Array:
    """Return the kernel matrix of `centres`. Only its lower triangle is valid."""
    gram = np.zeros((len(centres), len(centres)), centres.dtype)
    for start in range(0, len(centres), _GRAM_BLOCK_SIZE):
        stop = start + _GRAM_BLOCK_SIZE
        gram[start:stop, :stop] = compute_kernel(centres[start:stop], centres[:stop], width)
    np.fill_diagonal(gram, 1)
    return gram


def _accumulate_normal_equations(
    state: State, x: Matrix, columns: Array, values: Array, mean_row: Array
) -> tuple[Array, Array, float]:
    """Return KᵀK and KᵀT for the kernel K of all rows, and a ridge that covers rounding errors.

    Row i of T is minus `mean_row`, plus `values[i]` in column `columns[i]`. The products are taken
    after subtracting a typical row from K, which makes single precision sufficient. That offset
    cancels in KᵀT, and is added back to KᵀK in double precision.
    """
    centres, width = state["centres"], float(state["width"][0])
    offset = compute_kernel(centres[::10], centres, width).mean(axis=0)
    kernel_sums = np.zeros(len(centres))
    left, right = np.zeros((len(centres), len(centres))), np.zeros((len(mean_row), len(centres)))
    for batch in split_batches(np.argsort(columns, kind="stable")):
        kernel = compute_kernel(embed_rows(state, x[batch]), centres, width)
        kernel -= offset
        left += kernel.T @ kernel
        present = np.unique(columns[batch])
        targets = (present[:, None] == columns[batch]) * values[batch]
        right[present] += targets.astype(kernel.dtype) @ kernel
        kernel_sums += kernel.sum(axis=0, dtype=float)
    jitter = 1e-9 * len(x) + 0.1 * float(np.finfo(centres.dtype).eps) * np.trace(left)
    cross_terms = np.outer(offset, kernel_sums + len(x) / 2 * offset.astype(float))
    return left + cross_terms + cross_terms.T, right.T - np.outer(kernel_sums, mean_row), jitter

"""Tsallis and Rényi entropies of histograms."""

import numpy as np
from numpy.typing import ArrayLike

from texent._utils import limits
from texent._utils.arrays import Array

RENYI_ORDERS = 0.2, 0.5, 1.5, 3
_TABLE_ROW_COUNT = 8192  # histograms that share a table of terms
_TABLE_SIZE = 2**17  # terms in a table, which bounds its number of q values
_GATHER_SIZE = 2**15  # terms gathered at once, which stay in the second-level cache
# Replaces q - 1 = 0. For a tiny power of two e, expm1(e ln p) / e is exactly ln p.
_EPSILON = 2.0**-200
# On an interval of this width, this many Chebyshev nodes interpolate p**q to rounding error for
# every p down to 1 / MAX_PIXELS.
_INTERVAL_WIDTH = 0.25
_NODE_COUNT = 20
_MAX_DIRECT_COUNT = 30  # q values in an interval; more are interpolated


def validate_q(q: ArrayLike) -> Array:
    """Return `q` as a flat array of floats, after checking its length and range."""
    values = np.asarray(q, float).ravel()
    limits.check_range("the number of q values", len(values), 1, limits.MAX_GRID_VALUES)
    for extreme in values.min(), values.max():
        limits.check_range("q", extreme, -10, 1000)  # below -10, p**q overflows on large images
    return values


def _index_distinct_counts(counts: Array, max_count: int) -> tuple[Array, Array]:
    """Return the sorted distinct `counts`, and the index of each count among them."""
    if max_count > 16 * counts.size:
        distinct, indices = np.unique(counts, return_inverse=True)
        return distinct, indices.reshape(counts.shape)
    lookup = np.zeros(max_count + 1, np.intp)
    lookup[counts] = 1
    (distinct,) = lookup.nonzero()
    lookup[distinct] = np.arange(len(distinct))
    return distinct, lookup.take(counts)


def _sum_terms(histograms: Array, total: int, exponents: Array) -> Array:
    """Return Σ p expm1(e ln p) for each histogram of `total` pixels and each e in `exponents`."""
    # Sorting moves the empty bins to the front, where those common to all rows are dropped.
    counts = np.sort(histograms, axis=1)
    bin_maxima = counts.max(axis=0)
    counts = counts[:, -max(1, int(np.count_nonzero(bin_maxima))) :]
    distinct, indices = _index_distinct_counts(counts, int(bin_maxima[-1]))
    p = distinct[:, None] / max(total, 1)
    log_p = np.log(np.where(p > 0, p, 1))

    sums = np.empty((len(counts), len(exponents)))
    width = min(len(exponents), max(8, _TABLE_SIZE // len(distinct)))
    height = max(1, _GATHER_SIZE // (counts.shape[1] * width))
    for left in range(0, len(exponents), width):
        table = log_p * exponents[left : left + width]
        np.expm1(table, out=table)
        table *= p
        for top in range(0, len(counts), height):
            terms = table.take(indices[top : top + height].T, axis=0)
            # NumPy adds along an outer axis in sequence, but along the only axis pairwise.
            sums[top : top + height, left : left + width] = (
                terms.sum(axis=0) if terms.size > len(terms) else terms.cumsum()[-1]
            )
    return sums


def _evaluate_entropies(histograms: Array, q: Array) -> Array:
    """Evaluate S_q as -Σ p expm1((q - 1) ln p) / (q - 1), which is accurate near q = 1.

    Each distinct count is exponentiated once for all histograms with the same total. Terms are
    added in ascending order of count, so no bit of a result depends on the other rows or q values.
    """
    exponents = np.where(q == 1, _EPSILON, q - 1)
    entropies = np.empty((len(histograms), len(q)))
    totals = histograms.sum(axis=1)
    for total in set(totals.tolist()):
        (matching_rows,) = (totals == total).nonzero()
        for start in range(0, len(matching_rows), _TABLE_ROW_COUNT):
            rows = matching_rows[start : start + _TABLE_ROW_COUNT]
            entropies[rows] = _sum_terms(histograms.take(rows, axis=0), total, exponents)
    entropies /= -exponents
    entropies += 0.0  # turns negative zero into zero
    return entropies


def _interpolate_entropies(histograms: Array, q: Array, lower_bound: float) -> Array:
    """Interpolate S_q on the interval from `lower_bound`, with the barycentric formula."""
    angles = (np.arange(_NODE_COUNT) + 0.5) * np.pi / _NODE_COUNT
    nodes = lower_bound + _INTERVAL_WIDTH * (1 + np.cos(angles)) / 2
    differences = nodes[:, None] - nodes
    np.fill_diagonal(differences, 1)
    offsets = q - nodes[:, None]
    weights = 1 / (differences.prod(axis=1)[:, None] * np.where(offsets == 0, _EPSILON, offsets))
    weights /= weights.sum(axis=0)
    # Unlike BLAS, einsum rounds each row in the same way whatever the number of rows.
    return np.asarray(np.einsum("rn,nq->rq", _evaluate_entropies(histograms, nodes), weights))


def compute_tsallis_entropies(histograms: Array, q: Array) -> Array:
    """Compute S_q = (1 - Σ p^q) / (q - 1) for each histogram and each q.

    No bit of a result depends on the other histograms. It does not depend on the other q values
    either, unless more than 30 lie in the same interval [k / 4, (k + 1) / 4) with k ≥ 0: those are
    interpolated, which changes them by a relative error below 1e-13.

    Parameters
    ----------
    histograms : ndarray of int, shape (histogram_count, bin_count)
        The counts.
    q : ndarray of float, shape (q_count,)
        The entropic indices.

    Returns
    -------
    ndarray of float, shape (histogram_count, q_count)

    References
    ----------
    R. Fabbri, W. N. Gonçalves, F. J. P. Lopes and O. M. Bruno, "Multi-q Analysis of Image
    Patterns", 2011.
    """
    if len(q) <= _MAX_DIRECT_COUNT:
        return _evaluate_entropies(histograms, q)
    entropies = np.empty((len(histograms), len(q)))
    lower_bounds = np.floor(q / _INTERVAL_WIDTH) * _INTERVAL_WIDTH
    is_direct = np.ones(len(q), bool)
    for lower_bound, count in zip(*np.unique(lower_bounds, return_counts=True), strict=True):
        if count > _MAX_DIRECT_COUNT and lower_bound >= 0:
            is_inside = lower_bounds == lower_bound
            entropies[:, is_inside] = _interpolate_entropies(histograms, q[is_inside], lower_bound)
            is_direct &= ~is_inside
    if is_direct.any():
        entropies[:, is_direct] = _evaluate_entropies(histograms, q[is_direct])
    return entropies


def compute_renyi_entropies(histograms: Array) -> Array:
    """Compute ln(Σ p^q) / (1 - q) for each row of `histograms` and each q in `RENYI_ORDERS`."""
    q = np.array(RENYI_ORDERS)
    return np.asarray(np.log1p((1 - q) * compute_tsallis_entropies(histograms, q)) / (1 - q))

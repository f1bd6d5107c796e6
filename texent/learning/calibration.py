"""Calibration of class scores and conformal thresholds, from held-out rows."""

from collections.abc import Sequence

import numpy as np

from texent._utils.arrays import Array

_MAX_ITERATION_COUNT = 50
_LOSS_TOLERANCE = 1e-5
_COMPRESSION_SCALES = 1, 10, 100, 1000
_MIN_WEIGHT = 1e-9  # A weight of zero would erase the order of the classes.


def fit_score_weights(score_matrices: Sequence[Array], y: Array) -> tuple[float, Array]:
    """Minimize the log-loss of the softmax of a positively weighted sum of score matrices.

    With one matrix this is temperature scaling. As in Platt scaling, the labels are smoothed so
    that the weights stay finite if every row is classified correctly.

    Returns
    -------
    loss : float
        The mean log-loss at the optimum.
    weights : ndarray
        One inverse temperature for each matrix.
    """
    scores = np.array(
        [matrix - matrix.max(axis=1, keepdims=True) for matrix in score_matrices], float
    )
    mean_gaps = -scores.mean(axis=(1, 2))
    scales = np.where(mean_gaps > 0, mean_gaps, 1)
    scores /= scales[:, None, None]
    flat_scores = scores.reshape(len(scores), -1)
    label_smoothing = 1 / (len(y) + 1)
    target = (1 - label_smoothing) * scores[:, np.arange(len(y)), y].mean(axis=1)
    target += label_smoothing * flat_scores.mean(axis=1)

    def compute_loss(weights: Array) -> tuple[float, Array]:
        logits = (weights @ flat_scores).reshape(len(y), -1)
        maxima = logits.max(axis=1, keepdims=True)
        logits -= maxima
        odds = np.exp(np.maximum(logits, -100, out=logits), out=logits)
        totals = odds.sum(axis=1, keepdims=True)
        odds /= totals
        return float((np.log(totals) + maxima).mean() - weights @ target), odds

    weights = np.full(len(scores), (1 + np.log(scores.shape[2])) / len(scores))
    loss, probabilities = compute_loss(weights)
    for _ in range(_MAX_ITERATION_COUNT):  # Projected Newton steps; the loss is convex.
        weighted = scores * probabilities
        expected = weighted.sum(axis=2)
        gradient = expected.mean(axis=1) - target
        hessian = weighted.reshape(len(scores), -1) @ flat_scores.T - expected @ expected.T
        is_free = (weights > _MIN_WEIGHT) | (gradient < 0)
        hessian = hessian * np.outer(is_free, is_free) / len(y) + 1e-12 * np.eye(len(scores))
        step = np.linalg.solve(hessian, gradient * is_free)
        while step @ gradient > _LOSS_TOLERANCE:
            new_weights = np.maximum(weights - step, _MIN_WEIGHT)
            new_loss, probabilities = compute_loss(new_weights)
            if new_loss < loss:
                break
            step /= 2
        else:
            break
        weights, loss = new_weights, new_loss
    return loss, weights / scales


def compress_scores(scores: Array, scale: float = 1) -> Array:
    """Compress each score's gap to the row's maximum logarithmically, preserving their order.

    Uncalibrated log-likelihoods have tails so heavy that one outlier would set the temperature.
    Gaps well below `scale` stay proportional.
    """
    gaps = np.nan_to_num(scores.max(axis=1, keepdims=True) - scores)  # A score may be -inf.
    return np.asarray(-np.log1p(gaps / scale))


def fit_calibration(scores: Array, y: Array) -> Array:
    """Return the inverse temperature and the scale of `compress_scores` of least log-loss."""
    fits = {s: fit_score_weights([compress_scores(scores, s)], y) for s in _COMPRESSION_SCALES}
    scale = min(fits, key=lambda s: fits[s][0])
    return np.append(fits[scale][1], scale)


def compute_conformal_threshold(scores: Array, groups: Array, error_rate: float) -> float:
    """Return a value that the score of a row of a new group exceeds with at most `error_rate`.

    Every group has the same weight, and the new group counts as one more with an infinite score.
    With fewer than `1 / error_rate - 1` groups that quantile is infinite. Cantelli's inequality
    with the sample's mean and variance then gives the threshold, which is only approximate.

    References
    ----------
    Yonghoon Lee, Rina Foygel Barber and Rebecca Willett, "Distribution-free inference with
    hierarchical data", 2023.
    """
    _, group_indices, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(scores)
    cumulative = np.cumsum(1 / group_sizes[group_indices[order]]) / (len(group_sizes) + 1)
    index = np.searchsorted(cumulative, 1 - error_rate - 1e-9)
    if index < len(scores):
        return float(scores[order[index]])
    return float(max(scores.max(), scores.mean() + scores.std() * np.sqrt(1 / error_rate - 1)))

"""The choice, for each row, between a sensitive metric and one that discounts perturbations.

The two metrics differ only in the directions in which perturbations move the features. If a row is
much closer to a class mean in the robust metric, it has probably been perturbed.
"""

from statistics import NormalDist

import numpy as np

from texent._utils.arrays import Array

_MAX_FALLBACK_RATE = 0.2
_MAX_ADDED_ERROR_RATE = 0.002
_RAMP_HALF_WIDTH = 0.25  # relative to the threshold


def _compute_evidence(sensitive_scores: Array, robust_scores: Array) -> Array:
    """Return the log-ratio of each row's least squared distances to a class mean.

    Each argument holds the negative log-distances from rows to class means, in one metric.
    """
    return np.asarray(robust_scores.max(axis=1) - sensitive_scores.max(axis=1))


def fit_fallback_threshold(sensitive_scores: Array, robust_scores: Array, y: Array) -> float:
    """Return the evidence at which both metrics get the same weight.

    The scores are of unperturbed held-out rows. The more errors the robust metric adds on them,
    the fewer of them exceed the threshold.
    """
    added_error_rate = np.mean(sensitive_scores.argmax(axis=1) == y)
    added_error_rate -= np.mean(robust_scores.argmax(axis=1) == y)
    rate = min(_MAX_FALLBACK_RATE, _MAX_ADDED_ERROR_RATE / max(float(added_error_rate), 1e-9))
    evidence = _compute_evidence(sensitive_scores, robust_scores)
    return float(evidence.mean() + NormalDist().inv_cdf(1 - rate) * evidence.std())


def compute_fallback_weights(
    sensitive_scores: Array, robust_scores: Array, threshold: Array
) -> Array:
    """Return each row's weight of the robust metric, which rises from 0 to 1 around `threshold`."""
    ratios = _compute_evidence(sensitive_scores, robust_scores) / np.maximum(threshold, 1e-9)
    return np.interp(ratios, [1 - _RAMP_HALF_WIDTH, 1 + _RAMP_HALF_WIDTH], [0, 1])

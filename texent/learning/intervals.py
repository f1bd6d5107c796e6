"""95% confidence intervals for metrics of grouped, cross-validated predictions."""

import numpy as np

from texent._utils.arrays import Array

Z_95 = 1.959964  # 0.975 quantile of the standard normal distribution
_PRIOR_GROUP_COUNT = 0.25
_MIN_FRACTION = 1e-12  # prevents division by a fraction that rounds to 0
_MAX_LOG_HALF_WIDTH = 20  # keeps the limits finite
# Calibrated by simulation; tests/benchmarks/coverage.py measures the resulting coverage.
_BASE_VARIANCE_INFLATION = 1.3
_SMALL_SAMPLE_INFLATION = 8


def compute_variance_inflation(fold_count: int, image_count: int) -> float:
    """Return the factor by which dependence between folds increases a metric's variance.

    Each image trains the models that predict the other folds, so cross-validated errors are
    positively correlated. One run cannot estimate that correlation without bias, so the factor is
    a calibrated function of `image_count`. It is 1 for a single split.

    References
    ----------
    Bengio and Grandvalet, "No unbiased estimator of the variance of k-fold cross-validation", 2004.
    """
    if fold_count == 1:
        return 1.0
    return _BASE_VARIANCE_INFLATION + _SMALL_SAMPLE_INFLATION / image_count


def compute_wilson_interval(
    correct: Array, weights: Array, groups: Array, inflation: float = 1.0
) -> list[float]:
    """Return the Wilson interval of a weighted accuracy at its effective sample size.

    Parameters
    ----------
    correct
        Fraction of correct predictions of each sample.
    weights
        Relative weight of each sample.
    groups
        Group ID of each sample. Errors within a group may be correlated.
    inflation
        Factor on the binomial variance, from `compute_variance_inflation`.

    Returns
    -------
    list of float
        Lower and upper limit in percent.

    References
    ----------
    Korn and Graubard, "Confidence intervals for proportions with small expected number of positive
    counts estimated from survey data", 1998.
    """
    from scipy.special import stdtrit

    weights = weights / weights.sum()
    accuracy = float(np.clip(weights @ correct, 0, 1))
    bernoulli_variance = accuracy * (1 - accuracy)
    _, group_indices = np.unique(groups, return_inverse=True)
    group_count = group_indices.max() + 1
    degrees_of_freedom = max(group_count - 1, 1)
    residuals = np.bincount(group_indices, weights * (correct - accuracy))
    cluster_variance = (residuals**2).sum() * group_count / degrees_of_freedom
    # Regularize the design effect with a prior of 0.25 misclassified groups: the cluster-robust
    # variance is too low when errors are rare.
    prior = _PRIOR_GROUP_COUNT / group_count
    sample_weight_squares = (weights**2).sum()
    group_weight_squares = (np.bincount(group_indices, weights) ** 2).sum()
    design_effect = (cluster_variance + prior * group_weight_squares) / (
        sample_weight_squares * (bernoulli_variance + prior)
    )
    effective_size = (Z_95 / stdtrit(degrees_of_freedom, 0.975)) ** 2 / (
        sample_weight_squares * max(design_effect, 1)
    )
    shrinkage = Z_95**2 / effective_size
    center = accuracy + shrinkage / 2
    half_width = np.sqrt(inflation * shrinkage * bernoulli_variance + shrinkage**2 / 4)
    bounds = np.array([center - half_width, center + half_width]) / (1 + shrinkage)
    return [100 * float(bound) for bound in bounds.clip(0, 1)]


def compute_ratio_interval(
    numerators: Array, denominators: Array, groups: Array, inflation: float = 1.0
) -> list[float] | None:
    """Return a t interval for `sum(numerators) / sum(denominators)`, computed on the log scale.

    The variance is the leave-one-group-out jackknife estimate, times `inflation`. The degrees
    of freedom follow Satterthwaite, so that a few dominant errors widen the interval.

    Returns
    -------
    list of float or None
        Lower and upper limit; None unless two groups have a positive denominator.

    References
    ----------
    Satterthwaite, "An approximate distribution of estimates of variance components", 1946.
    """
    from scipy.special import stdtrit

    _, group_indices = np.unique(groups, return_inverse=True)
    group_count = group_indices.max() + 1
    numerator, denominator = numerators.sum(), denominators.sum()
    if np.count_nonzero(np.bincount(group_indices, denominators)) < 2:
        return None
    if numerator == 0:
        return [0.0, 0.0]
    remaining_numerators = 1 - np.bincount(group_indices, numerators) / numerator
    remaining_denominators = 1 - np.bincount(group_indices, denominators) / denominator
    # The relative change of the ratio when each group is left out.
    squares = (remaining_numerators / remaining_denominators.clip(_MIN_FRACTION) - 1) ** 2
    variance = inflation * squares.sum() * (group_count - 1) / group_count
    degrees_of_freedom = group_count - 1
    if squares.var() > 0:
        satterthwaite = 2 * group_count * squares.mean() ** 2 / squares.var()
        degrees_of_freedom = min(degrees_of_freedom, satterthwaite)
    half_width = stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance)
    factor = np.exp(min(half_width, _MAX_LOG_HALF_WIDTH))
    return [float(numerator / denominator / factor), float(numerator / denominator * factor)]

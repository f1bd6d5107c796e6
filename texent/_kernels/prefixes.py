"""Gaussian naive Bayes on every prefix of the features at once."""

import numpy as np

from texent._kernels.compiled import compile_kernel
from texent._utils.arrays import Array


@compile_kernel
def predict_prefixes(
    x: Array, means: Array, weights: Array, offsets: Array, priors: Array
) -> Array:
    """Predict each sample's class from its first 1, 2, ... features, as a running sum of scores.

    Parameters
    ----------
    x : ndarray, shape (sample_count, feature_count)
        The samples.
    means, weights, offsets : ndarray, shape (feature_count, class_count)
        A feature's log-likelihood is ``offset - weight * (x - mean)**2``.
    priors : ndarray, shape (class_count,)
        The logarithms of the prior probabilities.

    Returns
    -------
    ndarray of int32, shape (sample_count, feature_count)
        The index of the class with the highest score. A tie goes to the lowest index.
    """
    predicted = np.empty(x.shape, np.int32)
    scores = np.empty((len(x), len(priors)))
    for i in range(len(x)):
        for c in range(len(priors)):
            scores[i, c] = priors[c]
    for j in range(x.shape[1]):
        for i in range(len(x)):
            value, best = x[i, j], predicted[i, j - 1] if j else 0
            for c in range(len(priors)):
                scores[i, c] += offsets[j, c] - weights[j, c] * (value - means[j, c]) ** 2
            # The best class rarely changes, and counting is vectorized whereas a search is not.
            best_score, count = scores[i, best], 0
            for c in range(len(priors)):
                count += scores[i, c] >= best_score
            if count > 1:
                best = 0
                for c in range(1, len(priors)):
                    if scores[i, c] > scores[i, best]:
                        best = c
            predicted[i, j] = best
    return predicted

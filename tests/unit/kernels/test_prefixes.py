import numpy as np

from texent._kernels.prefixes import predict_prefixes


def test_prefix_predictions_match_cumulative_sum_and_break_ties_by_index():
    generator = np.random.default_rng(0)
    x, priors = generator.integers(0, 3, (37, 20)).astype(float), np.zeros(7)
    means, weights, offsets = generator.integers(0, 3, (3, 20, 7)).astype(float)
    scores = (offsets - weights * (x[..., None] - means) ** 2).cumsum(axis=1) + priors
    predicted = predict_prefixes(x, means, weights, offsets, priors)
    np.testing.assert_array_equal(predicted, scores.argmax(axis=2))

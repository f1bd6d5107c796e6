"""A fallback to texture for images whose colour or brightness contradicts their texture.

A model that uses colour fails under another illuminant, although the texture is still recognizable.
Before classification, a row's lighting columns are therefore compared with the classes that its
other columns allow. If they match none, they are replaced with the mean of the most probable one.
"""

import numpy as np

from texent._utils.arrays import Array
from texent.learning.base import State
from texent.learning.probe import ClassStatistics, Probe, sample_class_rows
from texent.learning.views import Matrix

_MAX_DEVIATION = 3.0  # A root mean square, in standard deviations of the class.
# A class is a candidate if its score is within a margin of the best. The margin is this fraction of
# the squared distance between the two means, plus this many standard deviations of the scores.
_MARGIN_FRACTION = 0.1
_MARGIN_DEVIATIONS = 2.0
# The best few classes get a wider margin: the probe overfits classes of identical texture.
_TOP_CLASS_COUNT = 3
_TOP_MARGIN_FACTOR = 2.0
_MAX_CANDIDATE_COUNT = 32


def fit_lighting_fallback(x: Matrix, y: Array, perturbations: Array, column_sets: Array) -> State:
    """Return the state for `apply_lighting_fallback`.

    `column_sets` has a row per column of `x`, and a boolean column per set of lighting columns.
    """
    is_lighting = column_sets.any(axis=1)
    class_rows = sample_class_rows(y)
    sample, class_sizes = x[np.concatenate(class_rows)], np.array([*map(len, class_rows)])
    statistics = ClassStatistics(sample, class_sizes, perturbations, ~is_lighting)
    lighting = np.split(sample[:, is_lighting], np.cumsum(class_sizes)[:-1])
    variances = np.array([values.var(axis=0) for values in lighting])
    return statistics.fit_probe(~is_lighting, is_robust=True)._asdict() | {
        "sensitive_weights": statistics.fit_probe(~is_lighting, is_robust=False).weights,
        "lighting_columns": np.flatnonzero(is_lighting),
        "set_weights": column_sets[is_lighting] / np.maximum(column_sets.sum(axis=0), 1),
        "lighting_means": np.array([values.mean(axis=0) for values in lighting]),
        # The pooled term covers classes whose few rows agree by chance.
        "lighting_variances": variances + variances.mean(axis=0) + 1e-6,
    }


def apply_lighting_fallback(state: State, x: Array) -> Array:
    """Return `x` with the lighting columns replaced in each row where they match no class."""
    probe = Probe(state["centre"], state["means"].astype(float), state["weights"].astype(float))
    columns, means = state["lighting_columns"], state["lighting_means"]
    scores = probe.compute_scores(x)
    best = scores.argmax(axis=1)
    # The robust probe limits the candidates. Among them, the sensitive probe is more accurate.
    sensitive_probe = probe._replace(weights=state["sensitive_weights"].astype(float))
    sensitive_scores, chosen = sensitive_probe.compute_scores(x), best.copy()
    rows = np.arange(len(x))  # The rows whose lighting has matched no candidate so far.
    for rank, candidates in enumerate(np.argsort(-scores, axis=1)[:, :_MAX_CANDIDATE_COUNT].T):
        classes = candidates[rows]
        separations = probe.compute_separations(best[rows], classes)
        margins = _MARGIN_FRACTION * separations + _MARGIN_DEVIATIONS * np.sqrt(separations)
        if rank < _TOP_CLASS_COUNT:
            margins *= _TOP_MARGIN_FACTOR
        is_plausible = scores[rows, best[rows]] - scores[rows, classes] <= margins
        is_better = sensitive_scores[rows, classes] > sensitive_scores[rows, chosen[rows]]
        chosen[rows] = np.where(is_plausible & is_better, classes, chosen[rows])
        squares = (x[np.ix_(rows, columns)] - means[classes]) ** 2
        mean_squares = squares / state["lighting_variances"][classes] @ state["set_weights"]
        rows = rows[~(is_plausible & (mean_squares.max(axis=1) <= _MAX_DEVIATION**2))]
    result = x.copy()
    result[np.ix_(rows, columns)] = means[chosen[rows]]
    return result

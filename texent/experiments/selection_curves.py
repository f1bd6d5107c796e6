"""The accuracy of the `select` transform as a function of the features that it keeps."""

import numpy as np

from texent._utils.arrays import Array
from texent.experiments.trials import TrialResult
from texent.learning.transforms import Select, compute_prefix_accuracies


def _score_prefixes(result: TrialResult, x: Array) -> Array:
    classifier, y = result.trial.classifier, result.data.samples.y
    return compute_prefix_accuracies(classifier, x, y, result.prepared.folds)


def is_selected_on_test_folds(result: TrialResult) -> bool:
    """Return whether the trial's only transform is a `select` that all folds share."""
    return [type(transform) for transform, _ in result.outcome.steps] == [Select]


def compute_prefix_gains(result: TrialResult) -> tuple[Array, Array]:
    """Return the accuracy of each prefix of the untransformed features, and its increment."""
    if is_selected_on_test_folds(result):
        accuracies = result.outcome.steps[0][1]["accuracies"]
    else:
        accuracies = _score_prefixes(
            result, result.candidate.build_feature_set(result.data.table).x
        )
    return accuracies, np.diff(accuracies, prepend=0).round(9)


def compute_top_accuracies(result: TrialResult, gains: Array, max_count: int) -> Array:
    """Return the accuracy of the 1, 2, ... `max_count` features with the largest `gains`.

    Every threshold keeps one of these sets. Of equal gains, the first feature is preferred.
    """
    columns = np.argsort(-gains, kind="stable")[:max_count]
    x = result.candidate.build_feature_set(result.data.table).x
    return _score_prefixes(result, x[:, columns])

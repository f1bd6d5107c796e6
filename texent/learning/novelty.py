"""A novelty score for images of no training class, with thresholds from held-out groups.

The score is the larger of two standardized components: the classifier's uncertainty, and the
whitened distance to the nearest training row relative to the usual distance in that row's class.
"""

from collections.abc import Sequence

import numpy as np

from texent._utils.arrays import Array
from texent.learning.base import State, encode_labels, subsample_balanced
from texent.learning.calibration import compute_conformal_threshold
from texent.learning.splitters import Fold
from texent.learning.views import Matrix, select_columns, select_rows
from texent.learning.whitening import (
    WithinClassCovariance,
    compute_squared_distances,
    embed_rows,
    fit_stretch,
)

_MAX_REFERENCE_COUNT = 2000
_MAX_COLUMN_COUNT = 768
_SHRINKAGE = 2
_PRIOR_GROUP_COUNT = 1  # Shrinks a class's usual distance towards the mean of all classes.
_SCALE_QUANTILES = 0.5, 0.95


def _fit_references(x: Matrix, y: Array, rows: Array) -> State:
    """Embed a bounded number of the given rows, using a bounded number of columns."""
    columns = np.linspace(0, x.shape[1] - 1, min(x.shape[1], _MAX_COLUMN_COUNT)).round().astype(int)
    rows = rows[subsample_balanced(y[rows], _MAX_REFERENCE_COUNT)]
    references = select_rows(select_columns(x, columns), rows)
    metric = WithinClassCovariance(references, encode_labels(y[rows])[1]).fit_metric(_SHRINKAGE)
    metric |= fit_stretch(metric)
    del metric["means"]
    embedded = embed_rows(metric, references[:]).astype(np.float32)
    return metric | {"columns": columns, "references": embedded, "labels": y[rows]}


def _find_nearest(state: State, x: Array) -> tuple[Array, Array]:
    """Return the log-distance to each row's nearest reference, and that reference's class."""
    references = state["references"].astype(float)
    distances = compute_squared_distances(embed_rows(state, x[:, state["columns"]]), references)
    # The metric's scale varies with the number of training rows, so it is divided out.
    total_variance = references.var(axis=0).sum() or 1
    log_distances = np.log(distances.min(axis=1) / total_variance + 1e-9) / 2
    return log_distances, state["labels"][distances.argmin(axis=1)]


def _compute_uncertainty(probabilities: Array) -> Array:
    """Return the log-odds against the most probable class."""
    top = probabilities.max(axis=1)
    return np.asarray(np.log((1 - top + 1e-9) / top))


def _combine_components(state: State, components: Array) -> Array:
    return np.asarray(((components - state["medians"]) * state["gains"]).max(axis=1))


def _average_by_index(values: Array, indices: Array) -> tuple[Array, Array, Array]:
    """Return the mean of `values`, the first row and the row count for each distinct index."""
    _, first, inverse, counts = np.unique(
        indices, return_index=True, return_inverse=True, return_counts=True
    )
    return np.bincount(inverse, values) / counts, first, counts


def fit_novelty(
    x: Matrix, y: Array, folds: Sequence[Fold], probabilities: Array, groups: Array, images: Array
) -> State:
    """Fit the novelty score and record its distribution on held-out rows.

    Parameters
    ----------
    x, y : ndarray
        The training rows and their classes.
    folds : sequence of (ndarray, ndarray)
        Inner folds of the training rows.
    probabilities, groups, images : ndarray
        For the concatenated test rows of `folds`: the held-out class probabilities, the
        exchangeable unit and the image.
    """
    nearest = [_find_nearest(_fit_references(x, y, train), x[test]) for train, test in folds]
    distances, labels = map(np.concatenate, zip(*nearest, strict=True))
    mean_distance = distances.mean()
    cell_means, first, _ = _average_by_index(
        distances - mean_distance, cells := groups * (y.max() + 1) + labels
    )
    sums = np.bincount(labels[first], cell_means, minlength=y.max() + 1)
    counts = np.bincount(labels[first], minlength=y.max() + 1) + _PRIOR_GROUP_COUNT
    # A held-out row's usual distance excludes its own group, as that of a new row does.
    own_means = cell_means[np.searchsorted(cells[first], cells)]
    usual_distances = mean_distance + (sums[labels] - own_means) / (counts[labels] - 1)
    components = np.column_stack([distances - usual_distances, _compute_uncertainty(probabilities)])
    medians, upper = np.quantile(components, _SCALE_QUANTILES, axis=0)
    state = {"medians": medians, "gains": 1 / np.maximum(upper - medians, 1e-3)}
    window_scores = _combine_components(state, components)
    image_scores, first, window_counts = _average_by_index(window_scores, images)
    return (
        _fit_references(x, y, np.arange(len(y)))
        | state
        | {
            "usual_distances": mean_distance + sums / counts,
            "window_scores": window_scores,
            "window_groups": groups,
            "image_scores": image_scores,
            "image_groups": groups[first],
            "window_count": np.array([np.median(window_counts)]),
        }
    )


def compute_novelty(state: State, x: Array, probabilities: Array) -> Array:
    """Return each row's novelty score."""
    distances, labels = _find_nearest(state, x)
    components = distances - state["usual_distances"][labels], _compute_uncertainty(probabilities)
    return _combine_components(state, np.column_stack(components))


def flag_unknown_images(
    state: State, novelty: Array, image_indices: Array, false_alarm_rate: float
) -> Array:
    """Return whether each image's mean novelty exceeds the conformal threshold.

    An image with fewer windows than the typical training image has a noisier mean, so it is
    compared with the threshold of single windows.
    """
    window_threshold, image_threshold = (
        compute_conformal_threshold(
            state[f"{unit}_scores"], state[f"{unit}_groups"], false_alarm_rate
        )
        for unit in ("window", "image")
    )
    means, _, window_counts = _average_by_index(novelty, image_indices)
    is_averaged = window_counts >= state["window_count"]
    return np.asarray(means > np.where(is_averaged, image_threshold, window_threshold) + 1e-9)

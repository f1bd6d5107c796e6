"""Selects the images that a report shows: examples of each class, and errors with neighbours."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from texent._utils.arrays import Array
from texent.experiments.thumbnails import render_thumbnails
from texent.experiments.trials import TrialResult
from texent.learning.tasks import average_by_unit

_MAX_CLASS_COUNT = 24
_MAX_EXAMPLES_PER_CLASS = 3
_MAX_ERROR_COUNT = 24
_MAX_REGRESSION_ERROR_COUNT = 6
_NEIGHBOUR_COUNT = 2
# Examples and errors may each decode the largest of these three amounts.
_DECODED_FRACTION = 0.1
_MIN_DECODED_FILE_COUNT = 8
_MIN_DECODED_PIXEL_COUNT = 2**21


class PredictionError(NamedTuple):
    """A wrong prediction. `row` and `neighbours` are indices of samples."""

    row: int
    fold_index: int
    outputs: Array
    neighbours: Sequence[int] = ()


@dataclass
class Examples:
    """The samples to show for one trial."""

    by_class: dict[str, list[int]] = field(default_factory=dict)  # regression: by target range
    errors: list[PredictionError] = field(default_factory=list)
    error_count: int = 0  # including those that are not shown
    thumbnails: dict[int, bytes] = field(default_factory=dict)  # a JPEG by sample index


def _get_units(result: TrialResult) -> Array:
    """Return each sample's image, or its own index if an image's windows are split."""
    images = result.data.samples.images
    return np.arange(len(images)) if result.splits_images else images


def _select_class_examples(result: TrialResult) -> dict[str, list[int]]:
    """Return evenly spaced samples of each class, from distinct images where there are several."""
    samples, units = result.data.samples, _get_units(result)
    _, starts, counts = np.unique(units, return_index=True, return_counts=True)
    rows = starts + counts // 2
    labels = np.unique(samples.y)[:_MAX_CLASS_COUNT]
    per_class = min(_MAX_EXAMPLES_PER_CLASS, _MAX_CLASS_COUNT // len(labels))
    examples = {}
    for label in labels:
        members = rows[samples.y[rows] == label]
        parts = np.array_split(members, min(per_class, len(members)))
        examples[samples.classes[label]] = [int(part[len(part) // 2]) for part in parts]
    return examples


def _select_errors(result: TrialResult) -> tuple[list[PredictionError], int]:
    """Return the most confident or the largest errors, one per image, and the number of all."""
    samples, task, folds = result.data.samples, result.data.task, result.predictions
    rows = np.concatenate([rows for rows, _ in folds])
    merits = np.concatenate([task.compute_merits(fold, samples) for fold in folds])
    if samples.targets is None:
        confidences = np.concatenate([outputs.max(axis=1) for _, outputs in folds])
        severities, max_count = np.where(merits, 0, confidences), _MAX_ERROR_COUNT
    else:
        severities, max_count = -merits, _MAX_REGRESSION_ERROR_COUNT
    order = np.argsort(-severities, kind="stable")[: np.count_nonzero(severities)]
    _, first_indices = np.unique(_get_units(result)[rows[order]], return_index=True)
    starts = np.cumsum([0, *(len(rows) for rows, _ in folds)])
    errors = []
    for index in order[np.sort(first_indices)[:max_count]]:
        fold_index = int(np.searchsorted(starts, index, "right")) - 1
        outputs = folds[fold_index][1][index - starts[fold_index]]
        errors.append(PredictionError(int(rows[index]), fold_index, outputs))
    return errors, len(first_indices)


def _compute_distances(x: Array, queries: Array) -> Array:
    """Return the squared distances from the rows `queries` to all rows, after standardization."""
    z = x - x.mean(axis=0)
    deviations = np.sqrt(np.einsum("ij,ij->j", z, z) / len(z))
    z /= np.where(deviations > 1e-12 * np.abs(x[0]), deviations, np.inf)
    norms = np.einsum("ij,ij->i", z, z)
    # Rounding makes the order independent of the number of BLAS threads.
    return np.asarray((norms[queries, None] + norms - 2 * z[queries] @ z.T).round(6))


def _add_neighbours(result: TrialResult, errors: list[PredictionError]) -> list[PredictionError]:
    """Add the nearest training images of each error's fold, and the nearest of its true class."""
    samples, units = result.data.samples, _get_units(result)
    x = result.data.table.get_matrix(result.candidate.descriptor)
    if x.dtype == object:  # A transformer takes the pixels, so there are no stored features.
        return errors
    indices = np.arange(len(x))
    if result.is_scored_per_image:
        images, x = average_by_unit(x, samples.images)
        indices = np.searchsorted(images, samples.images)
    distances = _compute_distances(x, indices[[error.row for error in errors]])
    completed = []
    for error, row_distances in zip(errors, distances, strict=True):
        train = result.prepared.folds[error.fold_index][0]
        ranked = train[np.argsort(row_distances[indices[train]], kind="stable")]
        ranked = ranked[np.sort(np.unique(units[ranked], return_index=True)[1])]
        neighbours = ranked[:_NEIGHBOUR_COUNT].tolist()
        if samples.targets is None:
            neighbours += ranked[samples.y[ranked] == samples.y[error.row]][:1].tolist()
        completed.append(error._replace(neighbours=list(dict.fromkeys(neighbours))))
    return completed


def _count_within_budget(result: TrialResult, row_lists: Sequence[Sequence[int]]) -> int:
    """Return how many of the leading `row_lists` can be rendered within the decoding budget."""
    table = result.data.table
    pixel_counts: Counter[str] = Counter()
    for record in table.records:
        pixel_counts[record.source.name] += record.metadata.height * record.metadata.width
    budget = max(_MIN_DECODED_PIXEL_COUNT, _DECODED_FRACTION * pixel_counts.total())
    files: set[str] = set()
    for index, rows in enumerate(row_lists):
        files |= {table.records[table.image_indices[row]].source.name for row in rows}
        if len(files) > _MIN_DECODED_FILE_COUNT and sum(pixel_counts[f] for f in files) > budget:
            return index
    return len(row_lists)


def collect_examples(result: TrialResult) -> Examples:
    """Select and render a bounded number of samples. A benchmark's pixels are never included."""
    if result.data.index.benchmark:
        return Examples()
    by_class = _select_class_examples(result)
    if _count_within_budget(result, list(by_class.values())) < len(by_class):
        first_rows = [(name, rows[:1]) for name, rows in by_class.items()]
        by_class = dict(first_rows[: _count_within_budget(result, [r for _, r in first_rows])])
    errors, error_count = _select_errors(result)
    if errors:
        errors = _add_neighbours(result, errors)
    error_rows = [[error.row, *error.neighbours] for error in errors]
    shown_count = _count_within_budget(result, error_rows)
    rows = [row for rows in (*by_class.values(), *error_rows[:shown_count]) for row in rows]
    return Examples(by_class, errors[:shown_count], error_count, render_thumbnails(result, rows))

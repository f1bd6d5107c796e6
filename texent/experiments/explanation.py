"""The learning curve of a trial, and the held-out importance of its groups of features."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from texent._utils.arrays import Array
from texent.experiments.feature_groups import GroupKey, group_columns
from texent.experiments.trials import PreparedTrial, TrialResult
from texent.learning.cross_validation import CrossValidationResult
from texent.learning.feature_set import FeatureSet
from texent.learning.pipeline import FittedPipeline
from texent.learning.samples import Samples
from texent.learning.splitters import Fold

_TRAINING_FRACTIONS = 0.125, 0.25, 0.5
# With fewer samples, a fit takes the same time at any fraction, so the smallest one is omitted.
_MIN_FULL_CURVE_SAMPLE_COUNT = 1000
_MAX_PERMUTED_ROW_COUNT = 1000  # over all folds, unless that leaves a fold too few units
_MIN_FOLD_UNIT_COUNT = 10
_MIN_PERMUTED_ROW_COUNT = 300  # Smaller data sets are permuted several times.
_MAX_PERMUTATION_COUNT = 5


class _CurvePoint(NamedTuple):
    """One fold's training size, and the merit of each of its test units."""

    group_count: int
    sample_count: int
    merits: Array


class _FoldImportance(NamedTuple):
    """The units that one fold tests, and each group's loss of mean merit over them."""

    rows: Array
    losses: dict[GroupKey, float]
    feature_counts: dict[GroupKey, int]


def select_training_rows(y: Array, priorities: Array, fraction: float) -> Array:
    """Return a mask of the rows of `fraction` of each class's groups, rounded up.

    `priorities` is equal within a group and distinct between groups. The lowest are selected, so
    the subset of a fraction contains those of all smaller ones.
    """
    base = int(priorities.max()) + 1
    labels, values = np.divmod(np.unique(y.astype(np.int64) * base + priorities), base)
    counts = np.bincount(labels)
    ranks = np.arange(len(labels)) - (np.cumsum(counts) - counts)[labels]
    return np.isin(priorities, values[ranks < fraction * counts[labels]])


class _Explainer:
    """The fold inspectors of one trial."""

    def __init__(self, prepared: PreparedTrial) -> None:
        self._data, self._learner = prepared.data, prepared.learner
        self._candidates, self._fold_count = prepared.trial.method.candidates, len(prepared.folds)
        self._result = TrialResult(prepared, CrossValidationResult([]))

    def _create_generator(self, test: Array) -> np.random.RandomState:
        return np.random.RandomState([self._learner.validation.seed, test[0], len(test)])

    def _compute_merits(self, test: Array, outputs: Array) -> Array:
        predictions = self._result.select_predictions(test, outputs)
        return self._data.task.compute_merits(predictions, self._data.samples)

    def compute_curve(
        self, pipeline: FittedPipeline, candidate_index: int, features: FeatureSet, fold: Fold
    ) -> dict[float, _CurvePoint]:
        """Refit on fractions of the training groups, omitting those too small to fit."""
        (train, test), samples = fold, self._data.samples
        groups = _get_training_groups(self._result, train)
        priorities = self._create_generator(test).permutation(groups.max() + 1)[groups]
        points: dict[float, _CurvePoint] = {}
        is_small = len(samples.y) < _MIN_FULL_CURVE_SAMPLE_COUNT
        previous = None
        for fraction in _TRAINING_FRACTIONS[1:] if is_small else _TRAINING_FRACTIONS:
            is_selected = select_training_rows(samples.y[train], priorities, fraction)
            rows = train[is_selected]
            if previous is None or len(rows) > previous.sample_count:
                try:
                    fitted = self._learner.fit_candidate(features, rows)
                    outputs = fitted.predict_outputs(features.x[test], len(features.steps))
                except ValueError:  # from texent, or from a user's estimator
                    continue
                group_count = len(np.unique(groups[is_selected]))
                previous = _CurvePoint(group_count, len(rows), self._compute_merits(test, outputs))
            points[fraction] = previous
        return points

    def _subsample_test_rows(self, test: Array, random: np.random.RandomState) -> Array:
        units = self._data.samples.images[test] if self._result.is_scored_per_image else test
        distinct = np.unique(units)
        fraction = _MAX_PERMUTED_ROW_COUNT / (self._fold_count * len(test))
        count = max(_MIN_FOLD_UNIT_COUNT, ceil(fraction * len(distinct)))
        return test[np.isin(units, random.permutation(distinct)[:count])]

    def compute_importance(
        self, pipeline: FittedPipeline, candidate_index: int, features: FeatureSet, fold: Fold
    ) -> _FoldImportance:
        """Replace each group's columns in the test rows with those of random rows.

        The donors come from the whole data set, because a test fold may hold a single class.
        """
        table, descriptor = self._data.table, self._candidates[candidate_index].descriptor
        groups = group_columns(table, descriptor)
        if not groups:
            return _FoldImportance(np.empty(0, int), {}, {})
        random = self._create_generator(fold[1])
        test = self._subsample_test_rows(fold[1], random)
        repeat_count = ceil(_MIN_PERMUTED_ROW_COUNT / (self._fold_count * len(test)))
        repeat_count = min(repeat_count, _MAX_PERMUTATION_COUNT)
        donor_rows = np.resize(random.permutation(len(table.corners)), repeat_count * len(test))
        is_used = np.isin(np.arange(len(table.corners)), [*test, *donor_rows])
        matrix, indices = table.select_rows(is_used).get_matrix(descriptor), np.cumsum(is_used) - 1
        x, donors = matrix[indices[test]], matrix[indices[donor_rows]]
        outputs = pipeline.predict_outputs(x)
        baseline, losses = self._compute_merits(test, outputs).mean(), {}
        for key, columns in groups.items():
            permuted = np.tile(x, (repeat_count, 1))
            permuted[:, columns] = donors[:, columns]
            repeats = np.split(pipeline.predict_outputs(permuted), repeat_count)
            losses[key] = float(
                baseline - np.mean([self._compute_merits(test, r) for r in repeats])
            )
        rows, _ = self._result.select_predictions(test, outputs)
        return _FoldImportance(rows, losses, {key: len(groups[key]) for key in groups})


def _get_training_groups(result: TrialResult, train: Array) -> Array:
    """Return the group index of each training row. If images are split, windows are the groups."""
    groups = train if result.splits_images else result.data.samples.groups[train]
    return np.asarray(np.unique(groups, return_inverse=True)[1])


def add_explanation_inspectors(trials: Sequence[PreparedTrial]) -> None:
    """Make each fold of `trials` compute what `summarize_explanation` needs."""
    for prepared in trials:
        explainer = _Explainer(prepared)
        prepared.inspectors["learning_curve"] = explainer.compute_curve
        prepared.inspectors["importance"] = explainer.compute_importance


def _convert_to_metric(means: Sequence[float], rows: Sequence[Array], samples: Samples) -> float:
    """Convert the folds' mean merits to accuracy in percent or, for regression, to R² − 1."""
    if samples.targets is None:
        return 100 * float(np.mean(means))
    variance = samples.targets[np.concatenate(rows)].var()
    return float(np.average(means, weights=list(map(len, rows))) / variance) if variance else 0.0


def _summarize_curve(result: TrialResult) -> list[dict[str, float]]:
    samples, metric = result.data.samples, result.data.task.primary_metric
    rows = [rows for rows, _ in result.predictions]
    curves = [fold.inspections["learning_curve"] for fold in result.outcome.folds]
    points = {}  # By sample count, because several fractions may round to one subset.
    for fraction in _TRAINING_FRACTIONS:
        if all(fraction in curve for curve in curves):
            group_counts, counts, merits = zip(*(curve[fraction] for curve in curves), strict=True)
            score = _convert_to_metric([fold.mean() for fold in merits], rows, samples)
            if samples.targets is not None:
                score += 1
            points[float(np.mean(counts))] = float(np.mean(group_counts)), score
    sizes = [
        (len(train), _get_training_groups(result, train).max() + 1)
        for train, _ in result.prepared.folds
    ]
    sample_count, group_count = np.mean(sizes, axis=0).tolist()
    points[sample_count] = group_count, result.scores[metric]
    return [{"samples": n, "groups": count, metric: score} for n, (count, score) in points.items()]


def _summarize_importance(result: TrialResult) -> list[dict[str, Any]]:
    folds: list[_FoldImportance] = [f.inspections["importance"] for f in result.outcome.folds]
    feature_counts = {key: n for fold in folds for key, n in fold.feature_counts.items()}
    rows, samples = [fold.rows for fold in folds], result.data.samples

    def compute_drop(key: GroupKey) -> float:
        drop = _convert_to_metric([fold.losses.get(key, 0.0) for fold in folds], rows, samples)
        return round(drop, 9) + 0.0  # An unused group gets exactly 0, without a sign.

    return [
        {
            "kind": key[0],
            "name": key[1],
            "n_features": feature_count,
            "drop": compute_drop(key),
        }
        for key, feature_count in feature_counts.items()
    ]


def summarize_explanation(result: TrialResult) -> dict[str, Any]:
    """Return the keys `learning_curve` and `importance` of a row of results."""
    return {"learning_curve": _summarize_curve(result), "importance": _summarize_importance(result)}

"""Classification and regression: target encoding, aggregation of windows, and scores."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, override

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError, format_count, format_truncated_list
from texent._utils.text import get_natural_sort_key
from texent.learning import metrics
from texent.learning.intervals import (
    compute_ratio_interval,
    compute_variance_inflation,
    compute_wilson_interval,
)
from texent.learning.samples import Samples

type FoldOutputs = tuple[Array, Array]  # test indices, and a row of outputs for each
type Level = Literal["window", "image", "group"]
type Scores = dict[str, Any]

_MAX_STRATUM_COUNT = 10
_MIN_STRATUM_SIZE = 5
_NEGATIVE_CLASS_PATTERN = re.compile(
    r"(?<![a-z])(absent|background|benign|clean|control|false|good|healthy|intact|neg|negative"
    r"|no|non|none|normal|not|ok|pass|uninfected)(?![a-z])"
)
_NEGATION_PREFIXES = ("no", "non", "not", "un")


def average_by_unit(outputs: Array, units: Array) -> tuple[Array, Array]:
    """Return the sorted distinct `units`, and the mean row of `outputs` of each."""
    order = np.argsort(units, kind="stable")
    unique_units, starts, counts = np.unique(units[order], return_index=True, return_counts=True)
    is_sorted = (order[1:] > order[:-1]).all()
    sums = np.add.reduceat(outputs if is_sorted else outputs[order], starts)
    return unique_units, sums / counts[:, None]


class Task(ABC):
    """What is predicted, and how predictions are aggregated and scored.

    A model's outputs have one row per sample: class probabilities of shape (n, K) for
    classification, and predicted values of shape (n, 1) for regression.
    """

    name: ClassVar[str]
    primary_metric: ClassVar[str]  # the key of `compute_scores` that ranks methods

    @abstractmethod
    def encode_responses(
        self, labels: Sequence[str], targets: Sequence[float | None], groups: Array
    ) -> tuple[Array, Array | None, list[str]]:
        """Return `y` and `targets` of `Samples` for each image, and its `classes`."""

    @abstractmethod
    def convert_outputs(self, outputs: Array) -> Array:
        """Return the predicted class index or value of each row of `outputs`."""

    @abstractmethod
    def compute_merits(self, fold: FoldOutputs, samples: Samples) -> Array:
        """Return each test sample's correctness (Boolean) or negative squared error."""

    @abstractmethod
    def compute_primary_metric(self, folds: Sequence[FoldOutputs], samples: Samples) -> float:
        """Return only the `primary_metric` of `compute_scores`, at the window level."""

    @abstractmethod
    def _get_true_values(self, samples: Samples) -> Array:
        """Return the class index or target of each sample."""

    @abstractmethod
    def _score_folds(
        self, folds: Sequence[FoldOutputs], samples: Samples, groups: Array, inflation: float
    ) -> Scores:
        """Return the scores, with intervals over `groups` whose variance is times `inflation`."""

    def compute_scores(
        self,
        folds: Sequence[FoldOutputs],
        samples: Samples,
        level: Level = "window",
        independent_windows: bool = False,
    ) -> Scores:
        """Score the test predictions of all folds.

        Parameters
        ----------
        folds
            The test indices and outputs of each fold. Repeats do not increase the sample size.
            With several folds, the intervals are corrected for their shared training data.
        samples
            The samples that the test indices refer to.
        level
            "window" scores each sample, and "image" the mean output of each image. "group" scores
            the mean of the image means of each group, separately for each of its true values.
        independent_windows
            Treat windows instead of groups as the independent units of the intervals, as spatial
            and window splits require. It applies only to the level "window".

        Returns
        -------
        dict
            JSON data, with the keys that `Classification` and `Regression` list.
        """
        tested = np.unique(np.concatenate([test for test, _ in folds]))
        groups, images = samples.groups, samples.images
        if independent_windows and level == "window":
            groups = images = np.arange(len(samples.y))
        inflation = compute_variance_inflation(len(folds), len(np.unique(images[tested])))
        if level != "window":
            folds, samples = self._aggregate_folds(folds, samples, samples.images)
            if level == "group":
                _, values = np.unique(self._get_true_values(samples), return_inverse=True)
                units = samples.groups.astype(np.int64) * len(values) + values
                folds, samples = self._aggregate_folds(folds, samples, units)
            groups = samples.groups
        return self._score_folds(folds, samples, groups, inflation)

    def _aggregate_folds(
        self, folds: Sequence[FoldOutputs], samples: Samples, units: Array
    ) -> tuple[list[FoldOutputs], Samples]:
        """Return the folds and samples with one row for each distinct value of `units`."""
        _, first_indices, indices = np.unique(units, return_index=True, return_inverse=True)
        aggregated = [average_by_unit(outputs, indices[test]) for test, outputs in folds]
        return aggregated, samples.select_rows(first_indices)

    def _pool_predictions(self, folds: Sequence[FoldOutputs]) -> tuple[Array, Array]:
        """Return the concatenated test indices and predictions of all folds."""
        indices = np.concatenate([test for test, _ in folds])
        return indices, np.concatenate([self.convert_outputs(outputs) for _, outputs in folds])


@dataclass(frozen=True)
class Classification(Task):
    """Prediction of one of `classes`.

    The scores in percent are `accuracy` (the mean over folds), `std` (over folds), `interval`,
    `balanced_accuracy`, `balanced_interval` and `f1`. `kappa` is from -1 to 1, `roc_auc` from 0 to
    1, and `n` counts the distinct test samples. Two classes add `sensitivity` and `specificity`
    in percent, and the name of the `positive_class`. An undefined score is None.
    """

    name: ClassVar[str] = "classification"
    primary_metric: ClassVar[str] = "accuracy"
    classes: Sequence[str]

    @property
    def positive_index(self) -> int:
        """The positive one of two classes: the second, unless only its name denotes a negative."""
        first, second = (name.casefold() for name in self.classes)
        if _is_negative_class(second, first) and not _is_negative_class(first, second):
            return 0
        return 1

    @override
    def encode_responses(
        self, labels: Sequence[str], targets: Sequence[float | None], groups: Array
    ) -> tuple[Array, None, list[str]]:
        indices = {label: index for index, label in enumerate(self.classes)}
        if unknown := sorted(set(labels) - set(indices), key=get_natural_sort_key):
            raise TexentError(
                f"unknown labels: {format_truncated_list(unknown)}. "
                f"The classes are {format_truncated_list(self.classes)}."
            )
        return np.array([indices[label] for label in labels], int), None, list(self.classes)

    @override
    def convert_outputs(self, outputs: Array) -> Array:
        return np.asarray(outputs.argmax(axis=1))

    @override
    def compute_merits(self, fold: FoldOutputs, samples: Samples) -> Array:
        test, outputs = fold
        return np.asarray(self.convert_outputs(outputs) == samples.y[test])

    @override
    def compute_primary_metric(self, folds: Sequence[FoldOutputs], samples: Samples) -> float:
        return float(np.mean([100 * self.compute_merits(fold, samples).mean() for fold in folds]))

    @override
    def _get_true_values(self, samples: Samples) -> Array:
        return samples.y

    @override
    def _score_folds(
        self, folds: Sequence[FoldOutputs], samples: Samples, groups: Array, inflation: float
    ) -> Scores:
        indices, predicted = self._pool_predictions(folds)
        y = samples.y[indices]
        correct = predicted == y
        fold_sizes = np.array([len(test) for test, _ in folds])
        accuracies = [100 * part.mean() for part in np.split(correct, fold_sizes.cumsum()[:-1])]

        # Merge the repeats of each sample, with weights that reproduce the mean over folds.
        tested, rows, repeat_counts = np.unique(indices, return_inverse=True, return_counts=True)
        row_weights = np.repeat(1 / fold_sizes, fold_sizes)
        weights = np.bincount(rows, row_weights)
        weighted_correct = np.bincount(rows, row_weights * correct) / weights
        mean_correct = np.bincount(rows, correct) / repeat_counts
        class_weights = 1 / np.bincount(samples.y[tested])[samples.y[tested]]

        is_binary = len(self.classes) == 2
        auc_labels = np.array([self.positive_index] if is_binary else range(len(self.classes)))
        scores: Scores = {
            "accuracy": float(np.mean(accuracies)),
            "std": float(np.std(accuracies, ddof=1)) if len(folds) > 1 else None,
            "interval": compute_wilson_interval(
                weighted_correct, weights, groups[tested], inflation
            ),
            "balanced_accuracy": 100 * float(np.average(mean_correct, weights=class_weights)),
            "balanced_interval": compute_wilson_interval(
                mean_correct, class_weights, groups[tested], inflation
            ),
            "n": len(tested),
            "f1": metrics.compute_macro_f1(y, predicted),
            "kappa": metrics.compute_kappa(y, predicted),
            "roc_auc": metrics.compute_roc_auc(y, [outputs for _, outputs in folds], auc_labels),
        }
        if is_binary:
            scores["sensitivity"] = metrics.compute_recall(y, predicted, self.positive_index)
            scores["specificity"] = metrics.compute_recall(y, predicted, 1 - self.positive_index)
            scores["positive_class"] = self.classes[self.positive_index]
        return scores


@dataclass(frozen=True)
class Regression(Task):
    """Prediction of a number.

    The scores are `r2` (at most 1), and `mae` and `rmse` in the target's unit, all of the pooled
    predictions. `r2_interval`, `mae_interval` and `rmse_interval` are None for a single test
    group, and `r2_interval` also for constant targets. `n` counts the distinct test samples.
    """

    name: ClassVar[str] = "regression"
    primary_metric: ClassVar[str] = "r2"

    @override
    def encode_responses(
        self, labels: Sequence[str], targets: Sequence[float | None], groups: Array
    ) -> tuple[Array, Array, list[str]]:
        values = np.array(targets, float)
        if invalid_count := int((~np.isfinite(values)).sum()):
            raise TexentError(
                f"the target is missing or not finite for {format_count(invalid_count, 'image')}."
            )
        # Count each target once per group, so that large groups do not dominate the quantiles.
        _, group_indices = np.unique(groups, return_inverse=True)
        group_targets = np.unique(np.column_stack([group_indices, values]), axis=0)[:, 1]
        stratum_count = np.clip(len(group_targets) // _MIN_STRATUM_SIZE, 1, _MAX_STRATUM_COUNT)
        edges = np.quantile(group_targets, np.arange(1, stratum_count) / stratum_count)
        _, y = np.unique(np.searchsorted(edges, values), return_inverse=True)
        strata = (values[y == index] for index in range(y.max() + 1))
        return y, values, [f"{stratum.min():g} to {stratum.max():g}" for stratum in strata]

    @override
    def convert_outputs(self, outputs: Array) -> Array:
        return outputs[:, 0]

    @override
    def compute_merits(self, fold: FoldOutputs, samples: Samples) -> Array:
        test, outputs = fold
        return np.asarray(
            -((self.convert_outputs(outputs) - self._get_true_values(samples)[test]) ** 2)
        )

    @override
    def compute_primary_metric(self, folds: Sequence[FoldOutputs], samples: Samples) -> float:
        indices, predicted = self._pool_predictions(folds)
        targets = self._get_true_values(samples)[indices]
        residual_sum = ((predicted - targets) ** 2).sum()
        total_sum = _compute_squared_deviations(targets).sum()
        if total_sum == 0:  # scikit-learn's convention for constant targets
            return 1.0 if residual_sum == 0 else 0.0
        return float(1 - residual_sum / total_sum)

    @override
    def _get_true_values(self, samples: Samples) -> Array:
        if samples.targets is None:
            raise TexentError("regression needs a target for each image.")
        return samples.targets

    @override
    def _score_folds(
        self, folds: Sequence[FoldOutputs], samples: Samples, groups: Array, inflation: float
    ) -> Scores:
        indices, predicted = self._pool_predictions(folds)
        targets, groups = self._get_true_values(samples)[indices], groups[indices]
        errors, ones = np.abs(predicted - targets), np.ones(len(indices))
        mse_interval = compute_ratio_interval(errors**2, ones, groups, inflation)
        unexplained_interval = compute_ratio_interval(
            errors**2, _compute_squared_deviations(targets), groups, inflation
        )
        return {
            "r2": self.compute_primary_metric(folds, samples),
            "r2_interval": (
                [1 - bound for bound in unexplained_interval[::-1]]
                if unexplained_interval
                else None
            ),
            "mae": float(errors.mean()),
            "mae_interval": compute_ratio_interval(errors, ones, groups, inflation),
            "rmse": float(np.sqrt(np.mean(errors**2))),
            "rmse_interval": np.sqrt(mse_interval).tolist() if mse_interval else None,
            "n": len(np.unique(indices)),
        }


def _compute_squared_deviations(values: Array) -> Array:
    """Return the squared deviations from the mean, which are exactly 0 for constant `values`."""
    offsets = values - values[0]
    return np.asarray((offsets - offsets.mean()) ** 2)


def _is_negative_class(name: str, other_name: str) -> bool:
    """Return whether `name` contains a word such as "normal", or negates `other_name`."""
    negations = [prefix + other_name for prefix in _NEGATION_PREFIXES]
    return name in negations or _NEGATIVE_CLASS_PATTERN.search(name) is not None


def create_task(labels: Sequence[str], targets: Sequence[float | None]) -> Task:
    """Return `Regression` if any target is set, else `Classification` of the sorted labels."""
    if any(target is not None for target in targets):
        return Regression()
    return Classification(tuple(sorted(set(labels), key=get_natural_sort_key)))

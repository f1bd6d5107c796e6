"""Classification metrics, reliability bins and paired tests between methods."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from texent._utils.arrays import Array
from texent.learning.intervals import Z_95

_PLACEMENT_BLOCK_WIDTH = 32  # classes whose probabilities are copied and sorted together


def compute_confusion_matrix(y: Array, predicted: Array, class_count: int) -> Array:
    """Count the predictions, with true classes in rows and predicted classes in columns."""
    counts = np.bincount(y * class_count + predicted, minlength=class_count**2)
    return counts.reshape(class_count, class_count)


def _count_by_class(y: Array, predicted: Array) -> tuple[Array, Array, Array]:
    """Return each class's number of true, predicted and correctly predicted samples."""
    class_count = max(y.max(), predicted.max()) + 1
    return (
        np.bincount(y, minlength=class_count),
        np.bincount(predicted, minlength=class_count),
        np.bincount(y[y == predicted], minlength=class_count),
    )


def compute_macro_f1(y: Array, predicted: Array) -> float:
    """Return the mean F1 score, in percent, of the classes in `y` or `predicted`."""
    true_counts, predicted_counts, correct_counts = _count_by_class(y, predicted)
    totals = true_counts + predicted_counts
    return 100 * float(np.mean(2 * correct_counts[totals > 0] / totals[totals > 0]))


def compute_kappa(y: Array, predicted: Array) -> float | None:
    """Return Cohen's kappa, or None if `y` and `predicted` contain only one class."""
    true_counts, predicted_counts, correct_counts = _count_by_class(y, predicted)
    chance_agreement = (true_counts / len(y)) @ (predicted_counts / len(y))
    if chance_agreement == 1:
        return None
    return float((correct_counts.sum() / len(y) - chance_agreement) / (1 - chance_agreement))


def compute_recall(y: Array, predicted: Array, label: int) -> float | None:
    """Return the recall of class `label` in percent, or None if `y` does not contain it."""
    predictions = predicted[y == label]
    return 100 * float(np.mean(predictions == label)) if len(predictions) else None


def compute_placements(y: Array, probabilities: Sequence[Array], labels: Array) -> Array:
    """Return each row's placement value, whose mean over a class is that class's ROC AUC.

    It is the fraction of the other classes' rows that have a lower probability of the row's
    class, with ties counting half. `probabilities` has one matrix per fold. Each of `labels` must
    occur in `y`. Rows of other classes get NaN, as do all rows if `y` has only one class.
    """
    placements, counts = np.full(len(y), np.nan), np.bincount(y)
    if counts.max() == len(y):
        return placements
    rows_by_class = np.split(np.argsort(y), np.cumsum(counts))
    for start in range(0, len(labels), _PLACEMENT_BLOCK_WIDTH):
        block = labels[start : start + _PLACEMENT_BLOCK_WIDTH]
        columns = np.concatenate([fold.take(block, axis=1) for fold in probabilities]).T.copy()
        for label, column in zip(block, columns, strict=True):
            rows = rows_by_class[label]
            positives = column[rows]
            # Negatives below every positive need no sorting; for a good classifier most are.
            is_upper = column >= positives.min()
            is_upper[rows] = False
            upper = np.sort(column[is_upper])
            midranks = (upper.searchsorted(positives) + upper.searchsorted(positives, "right")) / 2
            placements[rows] = 1 - (len(upper) - midranks) / (len(y) - len(rows))
    return placements


def compute_roc_auc(y: Array, probabilities: Sequence[Array], labels: Array) -> float | None:
    """Return the mean one-vs-rest area under the ROC curve, from the Mann-Whitney statistic.

    Parameters
    ----------
    y
        True class of each row of the concatenated `probabilities`.
    probabilities
        One matrix per fold, with a column per class.
    labels
        The classes to average. Those without both positive and negative rows are skipped, and
        the result is None if none remains.
    """
    counts = np.bincount(y, minlength=labels.max() + 1)
    labels = labels[(counts[labels] > 0) & (counts[labels] < len(y))]
    if not len(labels):
        return None
    totals = np.bincount(y, compute_placements(y, probabilities, labels))
    return float(np.mean(totals[labels] / counts[labels]))


def compute_reliability(confidences: Array, correct: Array, bin_count: int = 10) -> dict[str, Any]:
    """Bin predictions by confidence, for a reliability diagram.

    Parameters
    ----------
    confidences
        Probability of each predicted class, from 0 to 1.
    correct
        Whether each prediction is correct.
    bin_count
        Number of bins of equal width. A bin includes its upper edge.

    Returns
    -------
    dict
        The lists `confidence` (mean), `accuracy` and `count`, with an entry per non-empty bin, and
        `expected_calibration_error`. All but `count` are fractions from 0 to 1.
    """
    bins = np.searchsorted(np.linspace(0, 1, bin_count + 1)[1:-1], confidences)
    _, bins, counts = np.unique(bins, return_inverse=True, return_counts=True)
    confidence = np.bincount(bins, confidences) / counts
    accuracy = np.bincount(bins, correct) / counts
    return {
        "confidence": confidence.tolist(),
        "accuracy": accuracy.tolist(),
        "count": counts.tolist(),
        "expected_calibration_error": float(np.average(abs(accuracy - confidence), weights=counts)),
    }


def _compute_sign_test_p_value(differences: Array, groups: Array) -> float:
    from scipy.special import bdtr

    totals = np.bincount(groups, differences)
    win_count, loss_count = (totals > 0).sum(), (totals < 0).sum()
    if win_count == loss_count:
        return 1.0
    return min(1.0, 2 * float(bdtr(min(win_count, loss_count), win_count + loss_count, 0.5)))


def compute_paired_p_value(
    first: Sequence[Array], second: Sequence[Array], groups: Array, test_train_ratio: float
) -> float:
    """Return the two-sided p-value for equal performance of two methods on the same folds.

    Several folds get the paired t-test with Nadeau and Bengio's variance correction. A single
    split gets an exact sign test over its groups, which for single images is McNemar's test.

    Parameters
    ----------
    first, second
        One array per fold from `Task.compute_merits`: Boolean for classification, and negative
        squared errors for regression.
    groups
        Group index of each test sample; used only for a single split.
    test_train_ratio
        Number of test samples of a fold divided by its number of training samples.

    References
    ----------
    Nadeau and Bengio, "Inference for the generalization error", 2003.
    """
    from scipy.special import stdtr

    if len(first) == 1:
        return _compute_sign_test_p_value(first[0].astype(float) - second[0], groups)
    differences = np.array([a.mean() - b.mean() for a, b in zip(first, second, strict=True)])
    variance = differences.var(ddof=1)
    if first[0].dtype == bool:
        # A fold's accuracy is quantized in steps of one sample, so folds can agree by chance.
        # The variance of that quantization is a lower bound.
        variance = max(variance, np.mean([1 / len(fold) for fold in first]) ** 2 / 12)
    if variance == 0:
        return 0.0 if differences.any() else 1.0
    standard_error = np.sqrt(variance * (1 / len(first) + test_train_ratio))
    return float(2 * stdtr(len(first) - 1, -abs(differences.mean()) / standard_error))


def compute_pairwise_p_values(
    merits: Sequence[Sequence[Array]], groups: Array, test_train_ratio: float
) -> Array:
    """Return the symmetric matrix of Holm-adjusted p-values for all pairs of methods.

    `merits` has one entry per method; see `compute_paired_p_value`. The adjustment covers all
    pairs because the best method is chosen after the results are known.

    References
    ----------
    Holm, "A simple sequentially rejective multiple test procedure", 1979.
    """
    pairs = list(combinations(range(len(merits)), 2))
    p_values = np.array(
        [compute_paired_p_value(merits[i], merits[j], groups, test_train_ratio) for i, j in pairs]
    )
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(pairs), 0, -1)).clip(max=1)
    matrix = np.ones((len(merits), len(merits)))
    for index, p_value in zip(order, adjusted, strict=True):
        matrix[pairs[index]] = matrix[pairs[index][::-1]] = p_value
    return matrix


def get_verdict(measured: float, published: float, sample_count: int) -> str:
    """Return "agrees" if two accuracies in percent are within 1.96 standard errors, else "gap"."""
    standard_error = np.sqrt(published * (100 - published) / sample_count)
    return "agrees" if abs(measured - published) <= Z_95 * standard_error else "gap"

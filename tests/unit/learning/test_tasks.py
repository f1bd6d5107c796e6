"""Encoding, aggregation and scores of both tasks, against scikit-learn."""

import json

import numpy as np
import pytest
from sklearn import metrics

from texent._utils.errors import TexentError
from texent.learning.samples import Samples
from texent.learning.tasks import Classification, Regression, average_by_unit, create_task


def create_samples(y, groups=None, images=None, targets=None):
    y = np.asarray(y)
    images = np.arange(len(y)) if images is None else np.asarray(images)
    groups = images if groups is None else np.asarray(groups)
    classes = [str(label) for label in range(y.max() + 1)]
    return Samples(y, groups, images, np.zeros((len(y), 2), int), (1, 1), classes, None, targets)


def split_outputs(outputs, fold_count=5):
    indices = np.arange(len(outputs))
    return [(indices[k::fold_count], outputs[k::fold_count]) for k in range(fold_count)]


def create_probabilities(class_count, row_count=400):
    """Return imbalanced labels, and probabilities with ties."""
    random = np.random.default_rng(class_count)
    y = np.append(np.arange(class_count), random.geometric(0.4, row_count - class_count))
    y %= class_count
    votes = random.integers(1, 5, (row_count, class_count)) + 2 * np.eye(class_count)[y]
    return y, votes / votes.sum(axis=1, keepdims=True)


def test_create_task_selects_and_encodes_classification():
    task = create_task(["D10", "D2", "D10"], [None] * 3)
    assert (task.name, task.primary_metric) == ("classification", "accuracy")
    y, targets, classes = task.encode_responses(["D10", "D2"], [None] * 2, np.arange(2))
    assert (y.tolist(), targets, classes) == ([1, 0], None, ["D2", "D10"])
    with pytest.raises(TexentError, match="D3"):
        task.encode_responses(["D3"], [None], np.arange(1))


def test_regression_strata_are_quantiles_of_groups():
    groups = np.append(np.arange(100), np.zeros(300, int))
    task = create_task([""] * 400, (groups**2).tolist())
    y, targets, strata = task.encode_responses([""] * 400, (groups**2).tolist(), groups)
    assert (task.name, task.primary_metric) == ("regression", "r2")
    np.testing.assert_array_equal(y, groups // 10)
    np.testing.assert_array_equal(targets, groups**2)
    assert (len(strata), strata[0]) == (10, "0 to 81")
    assert task.encode_responses([], [0.0] * 50, np.arange(50))[2] == ["0 to 0"]


@pytest.mark.parametrize("invalid", [None, np.nan, np.inf])
def test_regression_rejects_invalid_target(invalid):
    with pytest.raises(TexentError, match="1 image"):
        Regression().encode_responses([], [1.0, invalid], np.arange(2))


def test_average_by_unit_accepts_unsorted_units():
    units, means = average_by_unit(np.array([[1.0], [5], [2]]), np.array([7, 3, 7]))
    assert (units.tolist(), means.tolist()) == ([3, 7], [[5], [1.5]])


@pytest.mark.parametrize("class_count", [2, 3, 40])
def test_classification_scores_match_scikit_learn(class_count):
    y, probabilities = create_probabilities(class_count)
    samples, folds = create_samples(y), split_outputs(probabilities)
    task = Classification(samples.classes)
    scores, predicted = task.compute_scores(folds, samples), probabilities.argmax(axis=1)
    expected = {
        "accuracy": 100 * metrics.accuracy_score(y, predicted),
        "balanced_accuracy": 100 * metrics.balanced_accuracy_score(y, predicted),
        "f1": 100 * metrics.f1_score(y, predicted, average="macro"),
        "kappa": metrics.cohen_kappa_score(y, predicted),
        "n": 400,
    }
    if class_count == 2:
        expected["roc_auc"] = metrics.roc_auc_score(y, probabilities[:, 1])
        expected["sensitivity"] = 100 * metrics.recall_score(y, predicted)
        expected["specificity"] = 100 * metrics.recall_score(y, predicted, pos_label=0)
        expected["positive_class"] = "1"
    else:
        expected["roc_auc"] = metrics.roc_auc_score(y, probabilities, multi_class="ovr")
    assert set(scores) - set(expected) == {"std", "interval", "balanced_interval"}
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    assert task.compute_primary_metric(folds, samples) == scores["accuracy"]
    np.testing.assert_array_equal(task.compute_merits(folds[0], samples), (predicted == y)[::5])


def test_accuracy_is_mean_over_folds():
    samples, outputs = create_samples([0, 1, 1, 1]), np.eye(2)[[1, 1, 1, 1]]
    folds = [(np.arange(1), outputs[:1]), (np.arange(1, 4), outputs[1:])]
    scores = Classification("ab").compute_scores(folds, samples)
    assert (scores["accuracy"], scores["std"]) == pytest.approx((50, 50 * 2**0.5))


def test_undefined_scores_are_none():
    folds = [(np.arange(3), np.eye(2)[[0, 0, 0]])]
    scores = Classification("ab").compute_scores(folds, create_samples([0, 0, 0]))
    undefined = {key for key, value in scores.items() if value is None}
    assert undefined == {"std", "kappa", "roc_auc", "sensitivity"}


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("a", "b"),
        ("benign", "malignant"),
        ("Normal", "abnormal"),
        ("healthy", "blight"),
        ("healthy", "unhealthy"),
        ("no_crack", "crack"),
        ("notumor", "tumor"),
        ("nondefective", "defective"),
        ("good", "not good"),
        ("granite", "nodule"),
    ],
)
def test_positive_class_follows_names(negative, positive):
    labels = [negative, negative, positive]
    task = create_task(labels, [None] * 3)
    y, _, _ = task.encode_responses(labels, [None] * 3, np.arange(3))
    scores = task.compute_scores([(np.arange(3), np.eye(2)[y[[0, 2, 2]]])], create_samples(y))
    assert scores["positive_class"] == positive
    assert (scores["sensitivity"], scores["specificity"], scores["roc_auc"]) == (100, 50, 0.75)


def test_interval_depends_on_groups_and_folds_but_not_repeats():
    y, probabilities = create_probabilities(3)
    samples, folds = create_samples(y), split_outputs(probabilities)
    grouped = create_samples(y, images=np.arange(400) // 100)

    def compute_width(folds, samples, **options):
        return np.ptp(Classification("abc").compute_scores(folds, samples, **options)["interval"])

    width = compute_width(folds, samples)
    assert compute_width(folds * 3, samples) == pytest.approx(width)
    assert 1.14 < width / compute_width(split_outputs(probabilities, 1), samples) < 1.15
    assert compute_width(folds, grouped) > 1.5 * width
    assert compute_width(folds, grouped, independent_windows=True) == width


def test_group_level_weights_images_equally_and_separates_classes():
    samples = create_samples([0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 0, 1], [0, 0, 0, 1, 2, 3])
    positive = np.array([0.9, 0.9, 0.3, 0.1, 0.8, 0.7])
    folds = [(np.arange(6), np.column_stack([1 - positive, positive]))]
    expected = {"window": (6, 400 / 6), "image": (4, 75), "group": (3, 100)}
    for level, (count, accuracy) in expected.items():
        scores = Classification("ab").compute_scores(folds, samples, level)
        assert (scores["n"], scores["accuracy"]) == pytest.approx((count, accuracy))


def test_regression_scores_match_scikit_learn():
    random = np.random.default_rng(0)
    targets = random.normal(50, 3, 100)
    predicted = targets + random.normal(size=100)
    samples = create_samples([0] * 100, np.arange(100) // 2, targets=targets)
    task, folds = Regression(), split_outputs(predicted[:, None])
    scores = task.compute_scores(folds, samples)
    expected = {
        "r2": metrics.r2_score(targets, predicted),
        "mae": metrics.mean_absolute_error(targets, predicted),
        "rmse": metrics.root_mean_squared_error(targets, predicted),
    }
    repeated = task.compute_scores(folds * 2, samples)
    for key, value in expected.items():
        low, high = scores[f"{key}_interval"]
        assert low < scores[key] == pytest.approx(value)
        assert scores[key] < high
        assert repeated[f"{key}_interval"] == pytest.approx([low, high])
    assert repeated["n"] == 100
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    assert task.compute_merits(folds[0], samples) == pytest.approx(
        -((predicted - targets)[::5] ** 2)
    )


def test_regression_group_level_separates_targets():
    samples = create_samples([0] * 4, [0, 0, 0, 1], targets=np.array([1.0, 1, 2, 2]))
    folds = [(np.arange(4), np.array([[0.0], [2], [2], [2]]))]
    scores = Regression().compute_scores(folds, samples, "group")
    assert (scores["n"], scores["r2"], scores["mae_interval"]) == (3, 1, [0, 0])


def test_regression_intervals_need_two_groups_and_varying_targets():
    folds, targets = [(np.arange(3), np.arange(3.0)[:, None])], np.full(3, 0.1)
    scores = Regression().compute_scores(folds, create_samples([0] * 3, targets=targets))
    assert (scores["r2"], scores["r2_interval"]) == (0, None)
    single_group = create_samples([0] * 3, [0] * 3, targets=targets)
    assert Regression().compute_scores(folds, single_group)["mae_interval"] is None

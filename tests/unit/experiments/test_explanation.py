"""Learning curves and held-out importance."""

from types import SimpleNamespace

import numpy as np
import pytest

import texent
from tests.unit.report.runs import create_images
from texent.descriptors.default import Default
from texent.experiments.explanation import select_training_rows
from texent.experiments.feature_groups import group_columns
from texent.extraction.table import FeatureBlock


def compute_mean(image):
    return [image.mean()]


def compute_noise(image):
    return [int(image[0, 0]) % 2]


class RecordingClassifier:
    """A nearest-neighbour rule that records its training and test values."""

    calls = []  # noqa: RUF012 (shared by the copies that texent fits)

    def fit(self, x, y):
        self.x, self.y = x[:, 0], y
        return self

    def predict(self, x):
        self.calls.append((set(self.x), set(x[:, 0])))
        return self.y[abs(x[:, :1] - self.x).argmin(axis=1)]


def test_training_subsets_are_nested_stratified_and_whole_groups():
    groups, y = np.arange(96) // 3, np.repeat([0, 1], [72, 24])
    priorities = np.random.default_rng(0).permutation(32)[groups]
    small, large = (select_training_rows(y, priorities, fraction) for fraction in (0.1, 0.5))
    assert np.bincount(y[small]).tolist() == [9, 3]
    assert np.bincount(y[large]).tolist() == [36, 12]
    assert large[small].all() and not set(groups[small]) & set(groups[~small])


def test_learning_curve_equals_refits_on_the_same_test_folds():
    y = [0] * 32 + [1] * 32
    values = np.argsort(np.argsort(np.random.default_rng(1).normal(y, 0.7)))
    images = [np.full((4, 4), value, np.uint8) for value in values]
    labels, groups = dict(zip(values, y, strict=True)), [index // 2 for index in range(64)]
    RecordingClassifier.calls.clear()
    options = {"labels": y, "groups": groups, "folds": 2, "explain": True, "jobs": 1}
    [row] = texent.evaluate(images, compute_mean, RecordingClassifier(), **options).rows
    sizes = [(point["groups"], point["samples"]) for point in row["learning_curve"]]
    assert sizes == [(4, 8), (8, 16), (16, 32)]
    assert len({frozenset(test) for _, test in RecordingClassifier.calls}) == 2
    for point in row["learning_curve"]:
        calls = [call for call in RecordingClassifier.calls if len(call[0]) == point["samples"]]
        assert len(calls) == 2 and not any(train & test for train, test in calls)
        nearest = [
            (
                value,
                {labels[t] for t in train if abs(t - value) == min(abs(u - value) for u in train)},
            )
            for train, test in calls
            for value in test
        ]
        low = 100 * np.mean([found == {labels[value]} for value, found in nearest])
        high = 100 * np.mean([labels[value] in found for value, found in nearest])
        assert low <= point["accuracy"] <= high


@pytest.mark.parametrize("split", ["grouped", "leave-one-out"])
@pytest.mark.parametrize("is_regression", [False, True])
def test_importance_finds_the_informative_part(is_regression, split):
    means = np.linspace(60, 180, 24) if is_regression else np.repeat([60, 180], 12)
    options = {"targets" if is_regression else "labels": means.tolist(), "split": split}
    descriptor = {"concat": [compute_mean, compute_noise]}
    first, second = (
        texent.evaluate(create_images(means), [descriptor], "knn", explain=True, jobs=j, **options)
        for j in (1, 2)
    )
    assert first.rows == second.rows
    drops = {group["name"]: group["drop"] for group in first.rows[0]["importance"]}
    # Independent predictions have an accuracy of 50%, or an R² of -1.
    assert drops["compute_mean"] == pytest.approx(2 if is_regression else 50, rel=0.3)
    assert drops["compute_noise"] == pytest.approx(0, abs=0.02)
    metric = "r2" if is_regression else "accuracy"
    curve = [point[metric] for point in first.rows[0]["learning_curve"]]
    assert curve[-1] == first.rows[0][metric] >= curve[0] > 0.5


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        (("grey",), []),
        (("red", "green", "blue"), ["intensity", "red-green", "yellow-blue"]),
        (("dapi", "gfp"), ["intensity", "gfp"]),
    ],
)
def test_default_columns_are_grouped_by_their_names(channels, expected):
    [part] = Default().expand_parts(channels)
    names = part.get_feature_names()
    table = SimpleNamespace(get_blocks=lambda _: [FeatureBlock(None, names, None, part)])
    groups = group_columns(table, Default())
    assert [name for kind, name in groups if kind == "channel"] == expected
    assert [name for kind, name in groups if kind == "scale"] == ["1", "2", "4"]
    assert groups["scale", "4"] == [i for i, name in enumerate(names) if "octave2" in name]
    parts = [columns for (kind, _), columns in groups.items() if kind == "part"]
    assert sorted(np.concatenate(parts)) == list(range(len(names)))
    assert len(parts) == (4 if expected else 3)

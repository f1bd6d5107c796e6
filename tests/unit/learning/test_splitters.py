"""Splits against a reference assignment and their leak-free properties."""

from dataclasses import replace

import numpy as np
import pytest

from texent._utils.errors import TexentError
from texent.learning.samples import Samples
from texent.learning.splitters import Validation, assign_group_folds
from texent.learning.tasks import Regression

WINDOW = 8


def create_samples(y, groups, **fields):
    y = np.asarray(y)
    classes = list("abcdefghij"[: y.max() + 1])
    corners = np.zeros((len(y), 2), int)
    return Samples(y, np.asarray(groups), np.arange(len(y)), corners, (1, 1), classes, **fields)


def create_windows(regions, size=32, stride=4):
    """Sample square regions, each given as (class, group, left column)."""
    grid = np.argwhere(np.ones((size - WINDOW + 1,) * 2))
    grid = grid[(grid % stride == 0).all(axis=1)]
    y, groups, lefts = np.repeat(regions, len(grid), axis=0).T
    corners = np.tile(grid, (len(regions), 1)) + np.outer(lefts, [0, 1])
    images = np.arange(len(y)) // len(grid)
    return Samples(y, groups, images, corners, (WINDOW, WINDOW), list("abcd"[: y.max() + 1]))


def assert_no_shared_pixels(samples, folds):
    for train, test in folds:
        distances = np.abs(samples.corners[train, None] - samples.corners[test])
        same_group = samples.groups[train, None] == samples.groups[test]
        assert len(train) > 0 and len(test) > 0
        assert not ((distances < WINDOW).all(axis=2) & same_group).any()


def assign_reference_folds(y, groups, fold_count, seed):
    shuffled = np.random.RandomState(seed).permutation(np.unique(groups))
    folds = np.full(len(y), -1)
    for group in sorted(shuffled, key=lambda group: y[groups == group][0]):
        same_class = np.isin(y, y[groups == group])
        loads = [((same_class & (folds == k)).sum(), (folds == k).sum()) for k in range(fold_count)]
        folds[groups == group] = loads.index(min(loads))
    return folds


@pytest.mark.parametrize("kind", ["singleton", "equal", "unequal", "multiclass"])
def test_group_folds_match_reference(kind):
    for seed in range(5):
        random = np.random.default_rng(seed)
        sizes = {"singleton": 1, "equal": 3}.get(kind, random.integers(1, 6, 37))
        groups = random.permutation(np.repeat(np.arange(37), sizes))
        y = random.integers(0, 4, 37)[groups]
        if kind == "multiclass":
            y = random.permutation(y)
        actual = assign_group_folds(y, 2 * groups, 5, np.random.RandomState(seed))
        np.testing.assert_array_equal(actual, assign_reference_folds(y, groups, 5, seed))


def test_grouped_folds_are_stratified_partitions():
    for seed in range(20):
        random = np.random.default_rng(seed)
        groups = random.integers(0, 60, 400)
        y = groups % 3 if seed % 2 else random.integers(0, 3, 400)
        folds = Validation(folds=5, repeats=2, seed=seed).generate_splits(create_samples(y, groups))
        assert np.bincount(np.concatenate([test for _, test in folds])).tolist() == [2] * 400
        for train, test in folds:
            assert not set(groups[train]) & set(groups[test])
            assert set(y[test]) == set(y[train]) == {0, 1, 2}


def test_smallest_class_limits_fold_count():
    samples = create_samples([0] * 3 + [1] * 20, range(23))
    validation = Validation(repeats=2, seed=7)
    folds = validation.generate_splits(samples)
    assert len(folds) == 6
    description = validation.describe_splits(samples, folds)
    assert description.startswith("3 stratified folds")
    assert "2 times, seed 7" in description
    assert len(Validation(split="leave-one-out").generate_splits(samples)) == 23


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        pytest.param([(0, 0, 0), (1, 1, 0)], "spatial", id="one image per class"),
        pytest.param([(0, 0, 0), (1, 0, 32), (0, 0, 64), (1, 0, 96)], "spatial", id="one file"),
        pytest.param([(0, 0, 0), (1, 0, 32), (0, 1, 0), (2, 1, 32)], "spatial", id="rare region"),
        pytest.param([(0, 0, 0), (1, 0, 32), (0, 1, 0), (1, 1, 32)], "grouped", id="two files"),
    ],
)
def test_auto_split_has_every_class_on_both_sides(regions, expected):
    samples = create_windows(regions)
    assert Validation().resolve_split_strategy(samples).split == expected
    folds = Validation().generate_splits(samples)
    assert_no_shared_pixels(samples, folds)
    for train, test in folds:
        assert set(samples.y[train]) == set(samples.y[test]) == set(samples.y)


def test_class_with_one_image_does_not_make_the_other_classes_spatial():
    with pytest.raises(TexentError):
        Validation().generate_splits(create_windows([(0, 0, 0), (1, 1, 0), (1, 2, 0)]))


def test_auto_split_names_single_group_class_without_windows():
    with pytest.raises(TexentError, match=r"only one image or group.*: b\."):
        Validation().generate_splits(create_samples([0, 0, 1, 1], [0, 1, 2, 2]))


def test_spatial_split_rejects_images_with_one_window():
    with pytest.raises(TexentError, match="a, b"):
        Validation().generate_splits(create_windows([(0, 0, 0), (1, 1, 0)], size=12))


def test_spatial_split_tests_copies_together():
    samples = create_windows([(0, 0, 0), (0, 0, 0), (1, 1, 0)])
    folds = Validation(split="spatial", folds=4).generate_splits(samples)
    assert_no_shared_pixels(samples, folds)
    assert [np.bincount(samples.images[test]).tolist() for _, test in folds] == [[4, 4, 4]] * 4


def test_spatial_split_keeps_every_class_in_training_when_regions_overlap():
    samples = create_windows([(0, 0, 0), (1, 0, 0), (1, 0, 0), (1, 0, 0)])
    corners = samples.corners + np.outer(samples.images * 30, [1, 0])
    samples = replace(samples, corners=corners)
    folds = Validation(folds=2).generate_splits(samples)
    assert_no_shared_pixels(samples, folds)
    assert [set(samples.y[train]) for train, _ in folds] == [{0, 1}] * 2


def test_inner_splits_are_spatial_only_for_single_images_or_regions():
    def count_inner_splits(regions):
        return len(Validation(split="grouped").generate_inner_splits(create_windows(regions)))

    assert count_inner_splits([(0, 0, 0), (1, 1, 0)]) == 5
    assert count_inner_splits([(0, 0, 0), (1, 0, 32), (1, 0, 64)]) == 5
    assert count_inner_splits([(0, 0, 0), (1, 1, 0), (1, 2, 0)]) == 0


def test_given_split_excludes_test_groups_from_training():
    samples = create_samples([0, 1, 0, 0, 1], [0, 1, 2, 2, 3], given=np.arange(5) > 2)
    [(train, test)] = Validation().generate_splits(samples)
    assert (train.tolist(), test.tolist()) == ([0, 1], [3, 4])
    unseen = replace(samples, y=np.array([0, 0, 0, 0, 1]))
    with pytest.raises(TexentError, match=r": b\."):
        Validation().generate_splits(unseen)
    assert len(Validation().generate_splits(replace(unseen, targets=np.arange(5.0)))) == 1


@pytest.mark.parametrize("group_count", [2, 3, 11, 40])
def test_regression_splits_accept_small_strata(group_count):
    groups = np.repeat(np.arange(group_count), 2)
    samples = create_samples(groups == 0, groups, targets=groups / 2)
    samples = replace(samples, y=samples.y.astype(int))
    folds = Validation().generate_splits(samples)
    assert len(folds) == min(group_count, 10)
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        np.testing.assert_array_equal(samples.select_rows(test).targets, groups[test] / 2)


@pytest.mark.parametrize("size", [8, 16])
def test_regression_on_regions_of_one_file_is_spatial(size):
    samples = create_windows([(0, 0, size * index) for index in range(12)], size)
    y, targets, strata = Regression().encode_responses([], samples.images.tolist(), samples.groups)
    samples = replace(samples, y=y, targets=targets, classes=strata)
    folds = Validation().generate_splits(samples)
    assert len(folds) == 10
    assert_no_shared_pixels(samples, folds)


def test_regression_rejects_single_group_without_windows():
    with pytest.raises(TexentError):
        Validation().generate_splits(create_samples([0, 0], [0, 0], targets=np.arange(2.0)))

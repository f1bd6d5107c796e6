"""Folds are free of leaks, agree with trained models, and fuse blocks of columns."""

import numpy as np
import pytest

from texent.learning.classifiers import KNN, LDA, NaiveBayes
from texent.learning.discriminants import KernelRidge
from texent.learning.transforms import PCA
from texent.learning.views import MatrixView, select_columns, select_rows

from .synthetic import (
    compute_accuracy,
    create_clusters,
    create_features,
    create_learner,
    fit_pipeline,
    run_cross_validation,
)


@pytest.mark.parametrize(
    ("classifier", "fields"),
    [
        (NaiveBayes(), {}),
        (KernelRidge(), {}),
        (KernelRidge(), {"blocks": (3, 5)}),
        (KernelRidge(), {"pending": (PCA(components=4),)}),
    ],
)
def test_fold_outputs_equal_a_model_that_never_saw_the_test_rows(classifier, fields):
    x, y = create_clusters(3, 12, 8)
    rows = np.arange(0, len(x), 2)
    copies = x[rows] + np.random.default_rng(1).normal(size=(len(rows), 8))
    learner = create_learner(classifier, y)
    features = create_features(x, augmented=(rows, copies), **fields)
    folds, result = run_cross_validation(learner, features)
    train, test = folds[0]
    x_without_test = x.copy()
    x_without_test[test] = np.nan
    copies = np.where(np.isin(rows, test)[:, None], np.nan, copies)
    features = create_features(x_without_test, augmented=(rows, copies), **fields)
    _, fitted = learner.fit([features], train)
    np.testing.assert_allclose(result.folds[0].outputs, fitted.predict_outputs(x[test]), atol=1e-9)
    assert result.folds[0].feature_count == fitted.feature_count


def test_outputs_have_a_zero_column_for_a_class_absent_from_training():
    x, y = create_clusters(4, 10, 5, separation=10)
    train = np.flatnonzero(y != 1)
    _, fitted = create_learner(KernelRidge(), y).fit([create_features(x)], train, for_model=True)
    outputs = fitted.predict_outputs(x)
    assert outputs.shape == (40, 4)
    assert not outputs[:, 1].any()
    np.testing.assert_array_equal(outputs[train].argmax(axis=1), y[train])


def test_learner_selects_the_informative_candidate():
    x, y = create_clusters(3, 10, 4, separation=5)
    noise = np.random.default_rng(1).normal(size=x.shape)
    candidates = [create_features(noise), create_features(x), create_features(x)]
    assert create_learner(LDA(), y).fit(candidates, np.arange(30))[0] == 1


@pytest.mark.parametrize("classifier", [KernelRidge(), NaiveBayes()], ids=lambda c: c.name)
def test_fusion_ignores_a_wide_block_of_noise(classifier):
    def create_data(rows_per_class, seed):
        x, y = create_clusters(5, rows_per_class, 5, separation=1.5, seed=seed)
        return np.hstack([x, np.random.default_rng(seed + 10).normal(size=(len(x), 300))]), y

    (x, y), (new_x, new_y) = create_data(20, 0), create_data(200, 1)
    alone = compute_accuracy(fit_pipeline(classifier, x[:, :5], y), new_x[:, :5], new_y)
    fused = fit_pipeline(classifier, x, y, blocks=(5, 300), for_model=True)
    assert compute_accuracy(fused, new_x, new_y) > alone - 0.01


def test_fusion_combines_complementary_blocks():
    y = np.arange(400) % 4
    x = 6 * np.column_stack([y % 2, y // 2]) + np.random.default_rng(0).normal(size=(400, 2))
    fused = fit_pipeline(KernelRidge(), x[:100], y[:100], blocks=(1, 1))
    assert compute_accuracy(fused, x[100:], y[100:]) > 0.97


def test_fusion_falls_back_when_the_stronger_block_shifts():
    y, generator = np.arange(600) % 4, np.random.default_rng(0)
    weak, strong = (gap * np.eye(4, 12)[y] + generator.normal(size=(600, 12)) for gap in (6, 14))
    fused = fit_pipeline(KernelRidge(), np.hstack([weak, strong])[:200], y[:200], blocks=(12, 12))
    shifted = np.hstack([weak, np.roll(strong, 4, axis=1)])
    assert compute_accuracy(fused, shifted[200:], y[200:]) > 0.97


def test_view_selects_rows_columns_and_their_copies():
    table = np.arange(30.0).reshape(6, 5)
    view = MatrixView(
        table, np.array([5, 1, 2]), augmented=(np.array([0, 1, 5]), -table[[0, 1, 5]])
    )
    view = select_columns(select_rows(view, np.array([0, 2])), np.array([1, 4]))
    np.testing.assert_array_equal(view[:], [[26, 29], [11, 14]])
    np.testing.assert_array_equal(view.compute_perturbations(10), [[-52, -58]])
    np.testing.assert_array_equal(view.apply(np.negative).compute_perturbations(10), [[52, 58]])


@pytest.mark.parametrize("classifier", [NaiveBayes(), KNN(), KNN(k=3), LDA()])
def test_selection_for_all_folds_matches_refitting(classifier):
    x, y = create_clusters(3, 20, 12, separation=0.7)
    learner = create_learner(classifier, y)
    candidates = [create_features(columns) for columns in np.hsplit(x, 4)]
    folds, result = run_cross_validation(learner, *candidates)

    def compute_fold_accuracy(features, train, test):
        return compute_accuracy(learner.fit_candidate(features, train), features.x[test], y[test])

    for (train, test), fold in zip(folds, result.folds, strict=True):
        inner = learner.validation.generate_inner_splits(learner.samples.select_rows(train))
        scores = [
            np.mean([compute_fold_accuracy(features, train[a], train[b]) for a, b in inner])
            for features in candidates
        ]
        best = candidates[np.argmax(np.round(scores, 9))]
        expected = learner.fit_candidate(best, train).predict_outputs(best.x[test])
        np.testing.assert_allclose(fold.outputs, expected)

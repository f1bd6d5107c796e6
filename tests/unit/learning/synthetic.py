"""Synthetic samples and feature sets for the tests of this package."""

import numpy as np

from texent.learning.cross_validation import cross_validate
from texent.learning.feature_set import FeatureSet, build_index_axis
from texent.learning.learner import Learner
from texent.learning.samples import Samples
from texent.learning.splitters import Validation


def create_clusters(class_count, rows_per_class, feature_count, separation=1.0, seed=0):
    """Return Gaussian classes, whose means do not depend on `seed`, and their labels."""
    means = np.random.default_rng(12345).normal(0, separation, (class_count, feature_count))
    y = np.arange(class_count * rows_per_class) % class_count
    return means[y] + np.random.default_rng(seed).normal(size=(len(y), feature_count)), y


def create_features(x, pending=(), names=None, **fields):
    names = names or [f"feature{index}" for index in range(x.shape[1])]
    return FeatureSet(x, names, [build_index_axis(x.shape[1])], pending, **fields)


def create_learner(classifier, y, groups=None, targets=None):
    groups = np.arange(len(y)) if groups is None else groups
    classes = [str(index) for index in range(y.max() + 1)]
    corners = np.zeros((len(y), 2), int)
    samples = Samples(y, groups, groups, corners, (1, 1), classes, targets=targets)
    return Learner(classifier, Validation(split="grouped", folds=5), samples)


def fit_pipeline(classifier, x, y, groups=None, targets=None, for_model=False, **fields):
    learner = create_learner(classifier, y, groups, targets)
    return learner.fit([create_features(x, **fields)], np.arange(len(y)), for_model)[1]


def run_cross_validation(learner, *candidates):
    folds = learner.validation.generate_splits(learner.samples)
    return folds, cross_validate(learner, candidates, folds)


def compute_accuracy(fitted, x, y):
    return np.mean(fitted.predict_outputs(x).argmax(axis=1) == y)

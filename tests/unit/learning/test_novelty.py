"""Detection of images of no training class."""

import numpy as np
import pytest

from texent.learning.classifiers import KNN, NaiveBayes
from texent.learning.discriminants import KernelRidge

from .synthetic import create_clusters, fit_pipeline


def create_windows(images_per_class, window_count, seed):
    """Return windows of six classes that share most of their variation within an image."""
    x, y = create_clusters(6, images_per_class, 20, separation=2, seed=seed)
    images = np.repeat(np.arange(len(x)), window_count)
    noise = np.random.default_rng(seed + 10).normal(0, 0.5, (len(images), 20))
    return x[images] + noise, y[images], images


def flag_images(fitted, x, images, false_alarm_rate=0.05):
    novelty = fitted.compute_novelty(x, fitted.predict_outputs(x))
    return fitted.is_unknown(novelty, images, false_alarm_rate)


@pytest.mark.parametrize("classifier", [KernelRidge(), NaiveBayes(), KNN()], ids=lambda c: c.name)
@pytest.mark.parametrize(("train_window_count", "test_window_count"), [(1, 1), (3, 3), (3, 1)])
def test_unseen_class_is_flagged_with_few_false_alarms(
    classifier, train_window_count, test_window_count
):
    x, y, images = create_windows(50, train_window_count, seed=0)
    fitted = fit_pipeline(classifier, x[y < 5], y[y < 5], images[y < 5], for_model=True)
    x, y, images = create_windows(200, test_window_count, seed=1)
    is_unknown, is_unseen = flag_images(fitted, x, images), y[::test_window_count] == 5
    assert is_unknown[is_unseen].mean() > 0.9
    assert is_unknown[~is_unseen].mean() < 0.07
    assert 0.08 < flag_images(fitted, x, images, 0.2)[~is_unseen].mean() < 0.24


def test_few_groups_still_flag_a_distant_image():
    x, y, images = create_windows(2, 1, seed=0)
    fitted = fit_pipeline(KernelRidge(), x, y, images, for_model=True)
    new_x, _, images = create_windows(50, 1, seed=1)
    assert flag_images(fitted, new_x, images).mean() <= 0.05
    assert flag_images(fitted, new_x + 1000, images).all()


def test_novelty_needs_for_model_and_inner_folds():
    x, y = create_clusters(3, 5, 4)
    assert fit_pipeline(KernelRidge(), x, y, for_model=True).has_novelty
    assert not fit_pipeline(KernelRidge(), x, y).has_novelty
    assert not fit_pipeline(KernelRidge(), x[:3], y[:3], for_model=True).has_novelty

"""Small, fast runs on arrays."""

import csv

import numpy as np

import texent


def compute_moments(image):
    return [image.mean(), image.std()]


def create_images(means, seed=0):
    """Return one 8×8 image of noise around each of `means`."""
    noise = np.random.default_rng(seed).normal(0, 20, (len(means), 8, 8))
    return list((np.reshape(means, (-1, 1, 1)) + noise).clip(0, 255).astype(np.uint8))


def evaluate_classes(classes=("a", "b"), count=12, classifier="lda", **options):
    """Evaluate classes whose mean brightness overlaps, so that there are errors."""
    images = create_images(np.repeat(60 + 3 * np.arange(len(classes)), count))
    labels = np.repeat(list(classes), count).tolist()
    return texent.evaluate(images, compute_moments, classifier, labels=labels, jobs=1, **options)


def evaluate_targets(**options):
    targets = np.linspace(60, 120, 30)
    return texent.evaluate(
        create_images(targets), compute_moments, "knn", targets=targets.tolist(), jobs=1, **options
    )


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as lines:
        return list(csv.DictReader(lines))

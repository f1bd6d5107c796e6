"""Coverage of the 95% accuracy interval, simulated with real cross-validation.

Run `python -m tests.benchmarks.coverage`, and add `--by-difficulty` for a row per class separation.
"""

import sys
from collections import defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np

from texent.learning.base import compute_softmax
from texent.learning.intervals import compute_wilson_interval
from texent.learning.registry import CLASSIFIERS
from texent.learning.samples import Samples
from texent.learning.splitters import Validation
from texent.learning.tasks import Classification

FEATURE_COUNT = 10
FRESH_SAMPLE_COUNT = 4000  # divided among the folds' models
GROUP_SIZES = (1, 4)
CLASS_COUNTS = (2, 4)
SEPARATIONS = (0, 1, 2, 3, 4.5)  # distance between class means, in standard deviations
# Runs per setting, by image count. The slower classifiers get fewer.
RUN_COUNTS = {
    40: {"kernel-ridge": 10, "lda": 25, "naive-bayes": 25, "knn": 15},
    60: {"kernel-ridge": 10, "lda": 25, "naive-bayes": 25, "knn": 15},
    400: {"kernel-ridge": 1, "lda": 34, "naive-bayes": 34, "knn": 6},
}


class CoverageRow(NamedTuple):
    """The coverage is in percent, and the mean widths in percentage points."""

    setting: str
    coverage: float
    width: float
    uncorrected_width: float


def generate_features(random, image_count, group_size, class_count, separation):
    """Return Gaussian features, labels and groups. A group shares half of its noise variance."""
    groups = np.arange(image_count) // group_size
    y = groups % class_count
    group_noise = random.normal(size=(groups[-1] + 1, FEATURE_COUNT))[groups]
    x = random.normal(size=(image_count, FEATURE_COUNT)) + group_noise
    x[np.arange(image_count), y] += separation
    return x / np.sqrt(2), y, groups


def simulate_run(random, classifier, image_count, group_size, class_count, separation):
    """Return whether the interval covers the true accuracy, its width and the uncorrected width."""
    x, y, groups = generate_features(random, image_count, group_size, class_count, separation)
    task = Classification(tuple(map(str, range(class_count))))
    corners = np.zeros((image_count, 2), int)
    samples = Samples(y, groups, np.arange(image_count), corners, (1, 1), list(task.classes))
    validation = Validation(seed=int(random.integers(2**31)))
    splits = validation.generate_splits(samples)
    folds, true_accuracies = [], []
    correct, weights = np.zeros((2, image_count))
    for train, test in splits:
        state = classifier.fit(
            x[train],
            y[train],
            lambda train=train: validation.generate_inner_splits(samples.select_rows(train)),
        )
        scorer = classifier.build_scorer(state)
        folds.append((test, compute_softmax(scorer(x[test]))))
        correct[test], weights[test] = task.compute_merits(folds[-1], samples), 1 / len(test)
        fresh_x, fresh_y, _ = generate_features(
            random, FRESH_SAMPLE_COUNT // len(splits), 1, class_count, separation
        )
        true_accuracies.append(100 * np.mean(scorer(fresh_x).argmax(axis=1) == fresh_y))
    low, high = task.compute_scores(folds, samples)["interval"]
    uncorrected_width = np.ptp(compute_wilson_interval(correct, weights, groups))
    return low <= np.mean(true_accuracies) <= high, high - low, uncorrected_width


def measure_coverage(by_difficulty=False, seed=0):
    """Return a `CoverageRow` for each image count, with and without groups.

    The true accuracy of a run is the mean accuracy of its folds' models on fresh samples. A row
    pools 750 runs over classifiers, class counts and, unless `by_difficulty`, separations.
    """
    random = np.random.default_rng(seed)
    runs = defaultdict(list)
    for image_count, group_size, separation, class_count in product(
        RUN_COUNTS, GROUP_SIZES, SEPARATIONS, CLASS_COUNTS
    ):
        setting = f"{image_count} images"
        if group_size > 1:
            setting += f" in groups of {group_size}"
        if by_difficulty:
            setting += f", separation {separation}"
        parameters = image_count, group_size, class_count, separation
        for name, run_count in RUN_COUNTS[image_count].items():
            classifier = CLASSIFIERS.load(name)()
            runs[setting] += [
                simulate_run(random, classifier, *parameters) for _ in range(run_count)
            ]
    rows = []
    for setting, results in runs.items():
        coverage, width, uncorrected_width = np.mean(results, axis=0).tolist()
        rows.append(CoverageRow(setting, 100 * coverage, width, uncorrected_width))
    return rows


if __name__ == "__main__":
    print(f"{'Setting':44}Coverage   Width  Uncorrected")
    for row in measure_coverage(by_difficulty="--by-difficulty" in sys.argv):
        print(f"{row.setting:44}{row.coverage:7.1f}%{row.width:8.2f}{row.uncorrected_width:13.2f}")

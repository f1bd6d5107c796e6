"""Classes that are really identical must score chance under default settings.

These are quick versions of `tests.benchmarks.leaks`, which repeats each case over several seeds.
"""

import csv
from functools import partial

import numpy as np
import pytest

import texent
from tests.integration import identical_classes
from tests.integration.identical_classes import RELATED_IMAGE_WRITERS, SIZE_WRITERS, get_label
from tests.support import create_texture, run_cli, save_image
from texent.experiments.parser import parse_config
from texent.learning.classifiers import NaiveBayes
from texent.learning.cross_validation import cross_validate
from texent.learning.feature_set import FeatureSet, build_index_axis
from texent.learning.learner import Learner
from texent.learning.samples import Samples
from texent.learning.splitters import Validation
from texent.learning.transforms import FDA, Select

SPECIMEN_COUNT = 20
# The nearest neighbour in these features recognizes a specimen, so any leak shows.
SENSITIVE_METHOD = "first-order", {"knn": {"k": 1}}


def create_specimen(index, shape):
    """Return a texture with its own smoothness, contrast and brightness."""
    random = np.random.default_rng(index)
    image = create_texture(index, random.uniform(0.8, 2), shape) * random.uniform(0.3, 0.7)
    return (image + random.uniform(0, 70)).astype(np.uint8)


def create_noise(difference, index, shape):
    return create_texture(index, 1 + difference * (index % 2), shape)


def compute_accuracy(path, *method, **options):
    return texent.evaluate(path, *method, folds=3, **options).rows[0]["balanced_accuracy"]


def get_split(results):
    [result] = results.trial_results
    return result.data.samples, result.prepared.folds


def assert_chance(accuracy, count=SPECIMEN_COUNT):
    assert abs(accuracy - 50) < 3 * 50 / count**0.5


@pytest.mark.parametrize("write", RELATED_IMAGE_WRITERS)
def test_related_images_share_a_fold(write, tmp_path):
    write(tmp_path, create_specimen, SPECIMEN_COUNT)
    results = texent.evaluate(tmp_path, *SENSITIVE_METHOD, folds=3)
    assert_chance(results.rows[0]["accuracy"])
    samples, _ = get_split(results)
    specimen_count = SPECIMEN_COUNT if samples.given is None else 2 * SPECIMEN_COUNT
    assert len(set(samples.groups)) == specimen_count
    leaking = texent.evaluate(tmp_path, *SENSITIVE_METHOD, split="windows")
    assert leaking.rows[0]["accuracy"] > 75


def test_groups_option_ignores_names(tmp_path):
    identical_classes.write_named_tiles(tmp_path, create_specimen, SPECIMEN_COUNT)
    assert compute_accuracy(tmp_path, *SENSITIVE_METHOD, groups="(.+)") > 80
    assert len(set(texent.extract(tmp_path, "first-order").groups)) == SPECIMEN_COUNT


def test_links_are_listed_in_a_file(tmp_path):
    identical_classes.write_jpeg_copies(tmp_path, create_specimen, 6)
    run_cli("evaluate", tmp_path, "-d", "bgs", "-c", "knn", "--out", "results")
    with open("results/related.csv", encoding="utf-8-sig") as stream:
        assert [row["reason"] for row in csv.DictReader(stream)] == ["copy"] * 6


@pytest.mark.parametrize("write", SIZE_WRITERS)
def test_size_and_outline_are_no_cue(write, tmp_path):
    method = "multiq", "lda"
    write(tmp_path / "identical", partial(create_noise, 0), SPECIMEN_COUNT)
    assert_chance(compute_accuracy(tmp_path / "identical", *method))
    write(tmp_path / "different", partial(create_noise, 1), SPECIMEN_COUNT)
    assert compute_accuracy(tmp_path / "different", *method) > 90


def test_size_is_no_cue_to_the_default_but_is_one_if_measured_whole(tmp_path):
    identical_classes.write_image_sizes(
        tmp_path, partial(create_noise, 0), SPECIMEN_COUNT, (24, 48)
    )
    assert_chance(compute_accuracy(tmp_path))
    assert compute_accuracy(tmp_path, "multiq", "lda", whole=True) > 85


def test_exact_duplicates_share_a_fold(tmp_path):
    for index in range(6):
        for number, suffix in enumerate(["png", "bmp", "tif"]):
            path = tmp_path / get_label(index) / f"{index + 6 * number}.{suffix}"
            save_image(path, create_texture(index, shape=(8, 8)))
    samples, _ = get_split(texent.evaluate(tmp_path, "bgs", "knn"))
    assert np.unique(samples.groups, return_counts=True)[1].tolist() == [3] * 6


def test_overlapping_windows_leak_only_on_request():
    images = [create_specimen(index, (36, 36)) for index in range(SPECIMEN_COUNT)]
    options = {"labels": list(map(get_label, range(SPECIMEN_COUNT))), "window": 32, "stride": 4}
    assert_chance(compute_accuracy(images, *SENSITIVE_METHOD, **options))
    [row] = texent.evaluate(images, *SENSITIVE_METHOD, **options, split="windows").rows
    assert row["accuracy"] > 80
    assert_chance(row["leak_free"]["accuracy"])


def test_overlapping_windows_of_one_image_per_class():
    images = [create_texture(seed, shape=(160, 160)) for seed in range(2)]
    results = texent.evaluate(images, "bgs", "knn", labels=[0, 1], window=32, stride=16, folds=5)
    assert_chance(results.rows[0]["accuracy"], 50)
    samples, folds = get_split(results)
    for train, test in folds:
        near = (np.abs(samples.corners[train, None] - samples.corners[test]) < 32).all(axis=2)
        assert not (near & (samples.images[train, None] == samples.images[test])).any()


@pytest.mark.parametrize("choice", ["selection", "sweep"])
def test_nested_choices_on_shuffled_labels(choice):
    def compute_mean_accuracy(tuning, seed):
        random, rows = np.random.default_rng(seed), np.arange(60)
        y, corners = random.permutation(rows % 2), np.zeros((60, 2))
        samples = Samples(y, rows, rows, corners, (1, 1), ["a", "b"])
        x, names = random.normal(size=(60, 100)), list(map(str, range(100)))
        chains = [(Select(),)]
        if choice == "sweep":
            chains = [(FDA(size=size, order=3),) for size in range(4, 100, 12)]
        candidates = [
            FeatureSet(x, names, [build_index_axis(100)], chain).apply_fixed_transforms()
            for chain in chains
        ]
        validation = Validation(folds=3, tuning=tuning)
        learner = Learner(NaiveBayes(), validation, samples)
        folds = cross_validate(learner, candidates, validation.generate_splits(samples)).folds
        return 100 * np.mean([(f.outputs.argmax(axis=1) == y[f.test]).mean() for f in folds])

    nested, leaking = (
        np.mean([compute_mean_accuracy(tuning, seed) for seed in range(8)])
        for tuning in ("nested", "test-folds")
    )
    assert_chance(nested, 8 * 60)
    assert leaking > nested + 4


def test_config_leaks_only_on_request(tmp_path):
    [row] = parse_config({"dataset": "brodatz"}, "plain", tmp_path).rows
    assert not row.trial.protocol.validation.leaks


def test_one_photograph_under_two_masks_stays_in_one_fold(tmp_path):
    for number in range(6):
        for part, columns in enumerate((np.s_[:20], np.s_[20:])):
            mask = np.zeros((40, 40), bool)
            mask[:, columns] = True
            save_image(tmp_path / f"{number % 2}/{2 * number + part}.png", create_texture(number))
            save_image(tmp_path / f"{number % 2}/{2 * number + part}_mask.png", mask)
    groups = get_split(texent.evaluate(tmp_path, "bgs", "knn"))[0].groups
    assert (groups[::2] == groups[1::2]).all()
    assert len(set(groups)) == 6


def test_masked_copies_under_a_spatial_split(tmp_path):
    for index in range(6):
        directory = tmp_path / get_label(index)
        for copy in "ab":
            save_image(directory / f"{index}{copy}.png", create_texture(index, shape=(96, 64)))
        save_image(directory / f"{index}b_mask.png", np.indices((96, 64))[0] >= 32)
    results = texent.evaluate(tmp_path, "bgs", "knn", window=32, stride=16, split="spatial")
    samples, folds = get_split(results)
    assert sum(len(test) for _, test in folds) == 6 * (6 + 4)
    for train, test in folds:
        near = (np.abs(samples.corners[train, None] - samples.corners[test]) < 32).all(axis=2)
        copies = samples.images[train, None] // 2 == samples.images[test] // 2
        assert not (near & copies).any()

"""The example images, errors and neighbours that a report shows."""

import io
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from scipy.spatial.distance import cdist

import texent
from tests.support import save_image
from tests.unit.report.runs import compute_moments, evaluate_classes, evaluate_targets
from texent.experiments import examples as examples_module
from texent.experiments.examples import collect_examples
from texent.experiments.thumbnails import render_thumbnails


def decode_jpeg(data):
    return np.asarray(PIL.Image.open(io.BytesIO(data)))


def test_neighbours_are_the_nearest_training_images_of_the_fold():
    [result] = evaluate_classes("abc", groups=[i // 2 for i in range(36)], folds=3).trial_results
    examples, y = collect_examples(result), result.data.samples.y
    x = result.data.table.get_matrix(result.candidate.descriptor)
    distances = cdist(x, x, "seuclidean")
    assert 3 < len(examples.errors) == 36 - np.trace(result.confusion) == examples.error_count
    confidences = [error.outputs.max() for error in examples.errors]
    assert confidences == sorted(confidences, reverse=True)
    for row, fold_index, outputs, neighbours in examples.errors:
        train, test = result.prepared.folds[fold_index]
        assert row in test and outputs.argmax() != y[row]
        ranked = sorted(train, key=distances[row].__getitem__)
        nearest_of_class = next(index for index in ranked if y[index] == y[row])
        assert neighbours == list(dict.fromkeys([*ranked[:2], nearest_of_class]))
    for label, rows in enumerate(examples.by_class.values()):
        assert y[rows].tolist() == [label] * 3
    for row, thumbnail in examples.thumbnails.items():
        assert decode_jpeg(thumbnail).mean() == pytest.approx(x[row, 0], abs=1)


def test_regression_shows_the_largest_errors():
    [result] = evaluate_targets().trial_results
    targets = result.data.samples.targets
    expected = np.concatenate([abs(out[:, 0] - targets[rows]) for rows, out in result.predictions])
    shown = [
        abs(error.outputs[0] - targets[error.row]) for error in collect_examples(result).errors
    ]
    assert shown == sorted(expected, reverse=True)[:6]


def test_benchmark_pixels_are_never_shown():
    [result] = evaluate_classes().trial_results
    result.data.index.benchmark = "brodatz"
    assert not collect_examples(result).thumbnails


def test_decoding_is_limited_for_large_images(monkeypatch):
    monkeypatch.setattr(examples_module, "_MIN_DECODED_PIXEL_COUNT", 1)
    examples = collect_examples(evaluate_classes("abcdef").trial_results[0])
    assert len(examples.by_class) == 6 and len(examples.errors) >= 2
    assert len(examples.thumbnails) <= 16


def test_thumbnails_of_regions_show_their_windows():
    rows, columns = np.indices((64, 64))
    pixels = 3 * rows + columns // 2
    for offset in 0, 10:
        save_image(Path(f"images/{offset}.png"), (pixels + offset).astype(np.uint8))
        labels = np.where(rows >= 16, 1 + (columns >= 32), 0) * (columns >= 8)
        labels[32:, 32:] = 0
        labels[16:32, 44:] = 0  # This region is smaller than a window.
        save_image(Path(f"regions/{offset}.png"), labels.astype(np.uint8))
    options = {"regions": "regions", "window": 16, "split": "windows"}
    results = texent.evaluate("images", compute_moments, "knn", **options)
    [result] = results.trial_results
    means = result.data.table.get_matrix(result.candidate.descriptor)[:, 0]
    thumbnails = render_thumbnails(result, range(len(means)))
    found = [decode_jpeg(thumbnails[row]).mean() for row in range(len(means))]
    assert found == pytest.approx(means, abs=2)


def test_multiband_images_and_removed_files(directory):
    bands = np.random.default_rng(0).integers(0, 4096, (8, 8, 8, 5), np.uint16)
    images = [texent.Image(data, channels=tuple("vwxyz")) for data in bands]
    results = texent.evaluate(images, compute_moments, "knn", labels=["a", "b"] * 4)
    assert decode_jpeg(render_thumbnails(results.trial_results[0], [3])[3]).shape == (8, 8, 3)
    [result] = texent.evaluate(directory, "bgs", "lda").trial_results
    shutil.rmtree(directory / "coarse")
    assert list(render_thumbnails(result, [0, 6])) == [6]

"""Every part of an image counts, whatever its size and mask."""

import numpy as np
import pytest
from PIL import Image

import texent
from tests.integration.identical_classes import create_ellipse
from tests.support import (
    FIXTURES,
    compute_reference_entropy,
    create_texture,
    run_cli,
    save_image,
    write_classes,
)
from texent._utils import limits
from texent.learning.tile_counts import equalize_tile_counts

FORMAT_1 = FIXTURES / "format-1"


def test_every_corner_of_a_larger_image_counts():
    smoothness = [0.4, 2.5] * 3
    images = [create_texture(seed, s, (200, 200)) for seed, s in enumerate(smoothness)]
    model = texent.train(images, "first-order", "knn", labels=["fine", "coarse"] * 3)
    image = create_texture(9, 2.5, (399, 399))
    image[:200, :200] = create_texture(8, 0.4, (200, 200))
    predictions = model.predict([image, image[:200, :199]])
    assert (predictions.predicted, predictions.windows) == (["coarse", "fine"], [4, 1])
    assert predictions.probabilities[0].max() == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize("name", ["default", "papers"])
def test_format_1_model_sees_the_whole_image(name):
    model = texent.load_model(FORMAT_1 / f"{name}.texent")
    image = create_texture(0, shape=(79, 79, 3))
    image[:40, :40] = np.asarray(Image.open(FORMAT_1 / "image.png"))
    corners = [image[y : y + 40, x : x + 40] for y in (0, 39) for x in (0, 39)]
    narrow = image[:40, :39]
    mirrored = np.hstack([narrow, narrow[:, -1:]])
    *parts, whole, actual, expected = model.predict(
        [*corners, image, narrow, mirrored]
    ).probabilities
    np.testing.assert_allclose(whole, np.mean(parts, axis=0), atol=1e-6)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_window_covers_the_remainder_unless_a_grid_is_requested(tmp_path):
    path = save_image(tmp_path / "a.png", create_texture(0, shape=(20, 50)))

    def list_columns(**options):
        return texent.extract(path, "bgs", window=20, **options).corners[:, 1].tolist()

    assert list_columns() == [0, 20, 30]
    assert list_columns(placement="stride") == list_columns(stride=20) == [0, 20]


def test_specimen_at_left_edge_counts_when_widths_differ():
    """The widths 600 to 640 at a fifth of the scale; the central square misses the specimen."""
    images, widths = [], np.random.default_rng(0).integers(120, 129, 30)
    for index, width in enumerate(widths):
        images.append(create_texture([0, index], 1, (40, width)))
        images[-1][:, :30] = create_texture([1, index], [0.4, 1.2, 2.5][index % 3], (40, 30))
    equal, unequal = (
        texent.evaluate(x, "jets", labels=[0, 1, 2] * 10, folds=2).rows[0]["accuracy"]
        for x in ([image[:, :120] for image in images], images)
    )
    assert unequal >= equal - 3 > 80


@pytest.mark.parametrize("thumbnail_count", [1, 3])
def test_thumbnail_is_named_and_changes_no_other_image(thumbnail_count, tmp_path):
    write_classes(tmp_path, count=5, shape=(200, 200))
    expected = texent.extract(tmp_path, "bgs").values
    names = [f"fine/small{index}.png" for index in range(thumbnail_count)]
    for name in names:
        save_image(tmp_path / name, create_texture(0, shape=(32, 32)))
    message = run_cli("extract", tmp_path, "-d", "bgs", status=1).stderr
    assert all(f"{name}: is too small" in message for name in names)
    np.testing.assert_array_equal(texent.extract(tmp_path, "bgs", skip_bad=True).values, expected)


def test_tiny_mask_is_named_and_changes_no_other_image():
    masks = [create_ellipse(40, (radius, radius)) for radius in (15, 15, 15, 2)]
    images = [texent.Image(create_texture(seed), mask) for seed, mask in enumerate(masks)]
    table = texent.extract(images, "bgs", skip_bad=True)
    assert "array 3" in table.notes[-1]
    np.testing.assert_array_equal(table.values, texent.extract(images[:3], "bgs").values)


def test_class_of_small_images_is_kept():
    images = [create_texture(i, shape=(24, 24) if i < 2 else (64, 64)) for i in range(40)]
    assert len(texent.extract(images, "bgs", labels=np.arange(40) < 2).values) == 40


def test_extract_averages_tiles_unless_whole(tmp_path):
    large = create_texture(0, shape=(60, 44))
    save_image(tmp_path / "large.png", large)
    save_image(tmp_path / "small.png", create_texture(1, shape=(40, 44)))
    expected = np.mean([compute_reference_entropy(tile, 1) for tile in (large[:40], large[20:])])
    assert texent.extract(tmp_path, "bgs").values[0] == pytest.approx(expected)
    whole = texent.extract(tmp_path, "bgs", whole=True).values[0]
    assert whole == pytest.approx(compute_reference_entropy(large, 1))


def test_extract_rows_match_their_corners():
    image = create_texture(0, shape=(70, 70))
    table = texent.extract([image], "bgs", window=20, stride=1)
    assert len(table.paths) == 51**2  # more than one cache entry holds
    for (y, x), [actual] in list(zip(table.corners, table.values, strict=True))[::97]:
        assert actual == pytest.approx(compute_reference_entropy(image[y : y + 20, x : x + 20], 1))


def test_lattice_and_random_windows_are_reproducible():
    def list_corners(shape, **options):
        return texent.extract([create_texture(0, shape=shape)], "bgs", **options).corners.tolist()

    steps, kept = [0, 15, 29, 44], (0, 2, 3, 5, 7, 8, 10, 12, 13, 15)
    lattice = list_corners((64, 64), window=20, count=10, placement="lattice")
    assert lattice == [[steps[index // 4], steps[index % 4]] for index in kept]
    first, again, other = (
        list_corners((10, 12), window=8, count=99, placement="random", seed=s) for s in (0, 0, 1)
    )
    assert first == again != other
    assert (np.min(first, axis=0).tolist(), np.max(first, axis=0).tolist()) == ([0, 0], [2, 4])


def test_windows_cover_a_mask_from_inside(tmp_path):
    mask = np.zeros((40, 40), bool)
    mask[10:31, 9:20] = True
    save_image(tmp_path / "a.png", create_texture(0))
    save_image(tmp_path / "a_mask.png", mask)
    for _ in "cold", "warm":
        covered = np.zeros_like(mask)
        for y, x in texent.extract(tmp_path, "bgs", window=10).corners:
            covered[y : y + 10, x : x + 10] = True
        np.testing.assert_array_equal(covered, mask)
    corners = texent.extract(tmp_path, "bgs", window=10, stride=10).corners
    assert corners.tolist() == [[10, 10], [20, 10]]


def test_thin_masks_are_measured_without_their_surroundings(tmp_path):
    for index in range(6):
        mask, pixels = create_ellipse(32, (15, 3 + index % 3)), create_texture(index, 1, (32, 32))
        for name, image in ("plain", pixels), ("cut", pixels * mask):
            save_image(tmp_path / name / "ab"[index % 2] / f"{index}.png", image)
            save_image(tmp_path / name / "ab"[index % 2] / f"{index}_mask.png", mask)
    texent.train(tmp_path / "plain", "lbp+shells", "lda", out="model")
    plain, cut = (texent.predict("model", tmp_path / name) for name in ("plain", "cut"))
    np.testing.assert_array_equal(plain.probabilities, cut.probabilities)


def test_equalization_gives_each_class_equally_many_disjoint_tiles_per_image():
    images, labels = np.repeat(np.arange(5), [4, 4, 30, 10, 6]), np.array([0, 0, 2, 2, 3])
    is_disjoint = np.arange(len(images)) % 2 == 0
    kept = equalize_tile_counts(labels[images], images, is_disjoint)
    assert np.bincount(images[kept]).tolist() == [2] * 5
    assert is_disjoint[kept].all()
    similar = np.isin(images, [0, 1, 4])
    kept = equalize_tile_counts(labels[images[similar]], images[similar], is_disjoint[similar])
    assert len(kept) == 14


def test_class_with_larger_images_gets_no_higher_prior():
    images = [create_texture(i, 1, (24, 24) if i % 2 else (96, 96)) for i in range(40)]
    model = texent.train(images, "bgs", "lda", labels=[0, 1] * 20)
    probabilities = model.predict(images).probabilities
    assert probabilities.mean(axis=0) == pytest.approx(0.5, abs=0.1)


def test_small_masks_in_large_images_stay_within_the_window_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_WINDOWS", 2000)
    pixels = create_texture(0, shape=(200, 200))
    images = [texent.Image(pixels, create_ellipse(200, (6 + i, 6))) for i in range(6)]
    assert len(texent.extract(images, "bgs").values) == 6

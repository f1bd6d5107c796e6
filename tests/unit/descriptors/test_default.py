"""The default descriptor, from pixels to predictions."""

import numpy as np
import pytest
from scipy import ndimage

import texent
from texent.descriptors.default import Jets
from texent.images.image import GREY, RGB, Image
from texent.images.preprocessing import Preprocessor

RUNTIME = texent.Runtime(cache=False)


def create_fields(count, widths=1.0, size=32, seed=0):
    """Return Gaussian-filtered noise with a standard deviation of 1."""
    noise = np.random.default_rng(seed).normal(size=(count, size, size))
    fields = ndimage.gaussian_filter(noise, widths, mode="wrap", axes=(1, 2))
    return fields / fields.std()


def create_classes(difference, count, seed=0):
    """Return `count` 8-bit images of each of two classes that differ in one property."""
    first, second = (create_fields(count, (0.7, 2), seed=2 * seed + k) for k in range(2))
    second = {"direction": second.mT, "brightness": second + 1}[difference]
    images = np.rint(100 + 15 * np.concatenate([first, second])).astype(np.uint8)
    return list(images), np.repeat(["a", "b"], count)


def compute_accuracy(training, testing, **options):
    model = texent.train(training[0], labels=training[1], runtime=RUNTIME, jobs=1, **options)
    return np.mean(model.predict(testing[0], runtime=RUNTIME, jobs=1).predicted == testing[1])


@pytest.mark.parametrize(
    ("difference", "invariant"), [("direction", "rotation"), ("brightness", "lighting")]
)
def test_five_images_suffice_unless_the_invariance_is_forced(difference, invariant):
    training, testing = create_classes(difference, 5), create_classes(difference, 30, seed=1)
    assert compute_accuracy(training, testing) >= 0.95
    assert compute_accuracy(training, testing, invariant=invariant) < 0.75


def test_describe_keeps_direction_only_if_the_labels_need_it():
    for difference in "direction", "brightness":
        images, labels = create_classes(difference, 10)
        describe = texent.Describe("default").fit(images, labels)
        names = describe.get_feature_names_out()
        assert describe.transform(images).shape == (20, len(names))
        assert any("_direction_" in name for name in names) == (difference == "direction")


def test_texture_below_one_8_bit_level_is_classified():
    def create_data(seed):
        fields = [create_fields(8, width, seed=2 * seed + k) for k, width in enumerate((1, 2))]
        images = np.rint(128 * 256 + 128 + 20 * np.concatenate(fields)).astype(np.uint16)
        return list(images), np.repeat(["fine", "coarse"], 8)

    assert compute_accuracy(create_data(0), create_data(1), range="16-bit") == 1


@pytest.mark.parametrize("channel_count", [1, 3, 5])
def test_flat_images_are_classified_by_level(channel_count):
    def create_data(levels):
        pixels = np.column_stack([levels, *[np.full(len(levels), 90)] * (channel_count - 1)])
        return [np.tile(np.uint8(pixel), (32, 32, 1)).squeeze() for pixel in pixels], np.where(
            levels > 90, "light", "dark"
        )

    levels = np.r_[60:72:2, 120:132:2]
    assert compute_accuracy(create_data(levels), create_data(levels + 1)) == 1


@pytest.mark.parametrize("channels", [GREY, RGB])
@pytest.mark.parametrize("is_masked", [False, True])
def test_overlapping_windows_agree_with_standalone_windows(channels, is_masked):
    data = np.moveaxis(create_fields(len(channels), size=150), 0, 2)
    data[:, 75:] = np.moveaxis(create_fields(len(channels), 2.5, size=150), 0, 2)[:, 75:]
    data = np.rint(128 + 20 * data.squeeze()).astype(np.uint8)
    mask = np.indices((150, 150)).sum(axis=0) > 30 if is_masked else None
    image, [jets] = Image(data, mask, channels), Jets().expand_parts(channels)
    corners = np.array([(0, 0), (0, 86), (85, 3), (70, 81), (42, 43)])
    windows = [Preprocessor(image.crop(*corner, 64, 64), None) for corner in corners]
    expected = jets.compute_features(
        np.array([jets.measure(window.convert_window(jets.preprocessing)) for window in windows])
    )
    whole = Preprocessor(image, None)
    actual = jets.compute_features(jets.measure_overlapping(whole, corners, (64, 64), True))
    distances = np.linalg.norm(actual[:, None] - expected, axis=2)
    # Each window is closer to its standalone self than to any other, even of the same texture.
    np.testing.assert_array_equal(distances.argmin(axis=1), np.arange(len(corners)))
    assert distances.diagonal().max() < 0.2 * distances[0, 1]
    assert jets.measure_overlapping(whole, corners, (64, 64), False) is None

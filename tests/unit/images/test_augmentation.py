"""Each perturbation keeps the shape, the precision, the colour and the mask."""

import numpy as np
import pytest
from scipy import ndimage

from texent.images.augmentation import augment_window

pytestmark = pytest.mark.parametrize("seed", range(4))


def create_image(channel_count, contrast=20):
    noise = np.random.default_rng(0).normal(size=(36, 50, channel_count))
    texture = ndimage.gaussian_filter(noise, (1, 1, 0))
    return np.float32(100 + contrast * texture / texture.std())


@pytest.mark.parametrize(("layout", "channel_count"), [("grey", 1), ("rgb", 3), ("bands", 5)])
@pytest.mark.parametrize("contrast", [20, 0.05])
def test_perturbation_is_small_relative_to_contrast(seed, layout, channel_count, contrast):
    image = create_image(channel_count, contrast)
    original = image.copy()
    perturbed = augment_window(image, layout, seed)
    assert (perturbed.shape, perturbed.dtype) == (image.shape, np.float32)
    np.testing.assert_array_equal(image, original)
    gain = perturbed.mean() / image.mean()
    assert 0.5 <= gain <= 1
    assert (abs(perturbed / gain - image) > 0.01 * contrast).any(axis=(0, 1)).all()
    assert perturbed.std() / gain == pytest.approx(contrast, rel=0.3)
    channel_means = perturbed.mean(axis=(0, 1), dtype=float) / gain
    np.testing.assert_allclose(channel_means, image.mean(axis=(0, 1)), atol=0.2 * contrast)


def test_seed_determines_result(seed):
    image = create_image(3)
    expected = augment_window(image, "rgb", seed)
    np.testing.assert_array_equal(augment_window(image, "rgb", seed), expected)
    assert (augment_window(image, "rgb", seed + 4) != expected).any()


@pytest.mark.parametrize("shape", [(1, 1, 1), (16, 16, 1)])
def test_flat_image_stays_flat(seed, shape):
    perturbed = augment_window(np.full(shape, 40, np.float32), "grey", seed)
    np.testing.assert_allclose(perturbed, perturbed.mean(), atol=1e-3)

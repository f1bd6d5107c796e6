import numpy as np
import pytest

import texent
from tests.support import create_texture
from texent.images.image import Image
from texent.images.perturbations import AUGMENTATION, PERTURBATIONS, perturb_window


def test_brightness_classes_fail_only_under_gain():
    images = [create_texture(seed) // 4 + (120, 150)[seed % 2] for seed in range(20)]
    options = {"labels": ["dark", "bright"] * 10, "robustness": True, "folds": 2}
    [row] = texent.evaluate(images, np.mean, "lda", **options).rows
    assert row["robustness"] == dict.fromkeys(PERTURBATIONS, 100) | {"gain-0.8": 50}


@pytest.mark.parametrize("name", [*PERTURBATIONS, AUGMENTATION])
@pytest.mark.parametrize("channels", [("grey",), ("red", "green", "blue"), tuple("abcde")])
def test_perturbation_is_deterministic_and_ignores_masked_pixels(name, channels):
    mask = np.tri(40, dtype=bool)
    first, second = (create_texture(s, shape=(40, 40, len(channels))).squeeze() for s in (0, 1))
    second[mask] = first[mask]
    results = [perturb_window(Image(x, mask, channels), name, None).data for x in (first, second)]
    np.testing.assert_array_equal(*results)
    assert results[0].shape == first.shape
    assert results[0].dtype == (np.float32 if name == AUGMENTATION else np.uint8)
    assert (results[0] != first)[mask].mean() > 0.5

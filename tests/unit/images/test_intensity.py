"""Inference and application of intensity ranges."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from tests.unit.images.support import REFERENCE
from texent._utils.errors import TexentError
from texent.images.image import Image
from texent.images.intensity import (
    infer_intensity_range,
    is_clipped,
    is_flattened,
    parse_intensity_range,
    quantize_intensities,
    scale_intensities,
)
from texent.images.metadata import compute_metadata

VALUES = REFERENCE.astype(np.int32)


def infer_range(*arrays):
    return infer_intensity_range([compute_metadata(Image(array)) for array in arrays])


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (VALUES // 8, "8-bit"),
        (VALUES * 4, "10-bit"),
        (VALUES // 8 * 16 + 3008, "12-bit"),
        (VALUES * 257, "16-bit"),
        (VALUES // 8 / 255, "0:1"),
        (VALUES * 2 + 29315, "29315:29825"),
        (VALUES // 2 - 1000, "-1000:-745"),
        (VALUES / 2**20, f"0.0:{255 / 2**20}"),
        (VALUES * 0 + 1000, "10-bit"),
    ],
)
def test_range_of_clean_image(array, expected):
    assert infer_range(array) == expected


@pytest.mark.parametrize(
    ("region", "value"),
    [
        (np.s_[5, 5], 65535),
        (np.s_[5, 5], 0),
        (np.s_[5, 5], 33600),
        (np.s_[:, 5], 65535),
        (np.s_[5:8, 5:8], 65535),
        (np.s_[::5, ::5], -9999),
        (np.s_[:20], 0),
        (np.s_[:20, :20], 31768 + np.random.default_rng(0).integers(-20, 20, (20, 20))),
    ],
)
def test_outliers_do_not_set_range(region, value):
    clean = VALUES + 32768
    defective = clean.copy()
    defective[region] = value
    assert infer_range(defective, clean) == "32768:33023"
    assert not is_clipped(compute_metadata(Image(defective)), "32768:33023")


def test_dark_class_is_not_clipped():
    assert infer_range(*[VALUES + 9000] * 200, VALUES + 2000) == "2000:9255"


def test_two_phase_texture_is_not_clipped():
    array = VALUES + np.where(np.random.default_rng(0).random(VALUES.shape) < 0.3, 20000, 30000)
    assert parse_intensity_range(infer_range(array)) == pytest.approx((20000, 30255), abs=50)


def test_sparse_spots_are_not_clipped():
    generator = np.random.default_rng(0)
    spots = np.zeros((256, 256))
    spots[50::100, 50::100] = 10_000
    array = gaussian_filter(spots, 1.5) + generator.normal(100, 3, spots.shape)
    assert parse_intensity_range(infer_range(array))[1] > 0.6 * array.max()


def test_clipping_and_flattening_ignore_hot_pixel():
    array = VALUES.copy()
    array[5, 5] = 65535
    metadata = compute_metadata(Image(array))
    assert [is_clipped(metadata, text) for text in ("8-bit", "0:150")] == [False, True]
    assert [is_flattened(metadata, text) for text in ("8-bit", "16-bit")] == [False, True]


def test_ranges_follow_their_definition():
    values = np.arange(-5, 5000).reshape(5, -1)
    assert_array_equal(quantize_intensities(values, "12-bit"), values.clip(0, 4095) >> 4)
    linear = (values.clip(10, 1000) - 10) / 990 * 255
    assert_array_equal(quantize_intensities(values, "10:1000"), np.rint(linear))
    assert_allclose(scale_intensities(values, "10:1000"), linear, rtol=1e-6)
    assert_allclose(scale_intensities(values, "12-bit"), (values / 16).clip(0, 255), rtol=1e-6)
    assert quantize_intensities(REFERENCE, "10:20") is REFERENCE


@pytest.mark.parametrize("text", [None, "9-bit", "5:5", "0:inf"])
def test_invalid_range_is_rejected(text):
    with pytest.raises(TexentError):
        quantize_intensities(VALUES, text)


def test_one_image_on_another_scale_does_not_flatten_the_others():
    ordinary = [VALUES * 4] * 11
    assert infer_range(*ordinary, VALUES * 257) == "10-bit"
    assert infer_range(*ordinary, VALUES * 16) == "12-bit"
    assert infer_range(*ordinary, *[VALUES * 257] * 3) == "16-bit"

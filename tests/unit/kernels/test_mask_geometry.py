import numpy as np
from scipy import ndimage

from tests.support import create_texture
from texent._kernels import masks


def test_erosion_matches_distance_transform():
    for seed in range(8):
        mask = create_texture(seed, 4) > 120
        depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
        np.testing.assert_array_equal(masks.erode_mask(mask, seed), depth > seed)


def test_window_pixel_counts_equal_direct_sums():
    mask = create_texture(0, 3) > 120
    expected = np.lib.stride_tricks.sliding_window_view(mask, (5, 8)).sum(axis=(2, 3))
    np.testing.assert_array_equal(masks.count_window_pixels(mask, (5, 8)), expected)


def test_fill_mirrors_the_inside_across_a_straight_outline():
    data, mask = create_texture(0), np.indices((40, 40))[1] < 25
    expected = np.pad(data[:, :25], ((0, 0), (0, 15)), "symmetric")
    np.testing.assert_array_equal(masks.fill_outside_mask(data, mask), expected)

import numpy as np

from texent._kernels.histograms import compute_window_histograms


def test_window_histograms_match_bincount():
    generator = np.random.default_rng(0)
    for _ in range(10):
        plane, (h, w) = generator.integers(0, 256, (30, 37), np.uint8), generator.integers(1, 20, 2)
        corners = generator.integers(0, [31 - h, 38 - w], (25, 2))
        expected = [np.bincount(plane[y : y + h, x : x + w].ravel(), None, 256) for y, x in corners]
        np.testing.assert_array_equal(compute_window_histograms(plane, corners, (h, w)), expected)

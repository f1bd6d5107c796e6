"""The measurement against an independent SciPy definition, and its additivity and masks."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.linalg import helmert

from texent._kernels.jet_measurement import (
    count_block_values,
    get_measurement_length,
    list_blocks,
    measure_cells,
    measure_window,
)

LAYOUTS = [("grey", 1), ("rgb", 3), ("bands", 2), ("bands", 5)]


def create_image(height, width, channel_count):
    noise = np.random.default_rng(0).normal(size=(height, width, channel_count))
    return np.float32(120 + 60 * ndimage.gaussian_filter(noise, (1, 1, 0))).clip(0, 255)


def build_filter(sigma, order):
    """Return the Gaussian-weighted least-squares estimator of a scale-normalised derivative."""
    x = np.arange(-round(3 * sigma), round(3 * sigma) + 1)
    root = np.exp(-(x**2) / (4 * sigma**2))
    estimators = np.linalg.pinv(np.vander(x, order + 1, increasing=True) * root[:, None]) * root
    return estimators[order] * [1, sigma, 2 * sigma**2][order]


def filter_plane(plane, vertical, horizontal, **options):
    return ndimage.correlate(plane, np.outer(vertical, horizontal), **options)


def compute_jet(plane, sigma):
    orders = (0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (2, 0)
    level, x, y, xx, xy, yy = (
        filter_plane(plane, *(build_filter(sigma, n) for n in order)) for order in orders
    )
    return level, x + 1j * y, (xx - yy) / 2 + 1j * xy, (xx + yy) / 2


def split_by_sign(values):
    return [np.maximum(values, 0), np.maximum(-values, 0)]


def compute_reference_grey_maps(plane):
    level, gradient, shear, curvature = compute_jet(plane, 0.7)
    _, coarse_gradient, coarse_shear, coarse_curvature = compute_jet(plane, 1.4)
    aligned = shear * np.exp(-2j * np.angle(gradient))
    product = gradient * coarse_gradient.conj() / np.sqrt(abs(gradient * coarse_gradient))
    maps = [abs(gradient), abs(shear), abs(aligned.imag), *split_by_sign(aligned.real)]
    maps += split_by_sign(curvature + abs(shear)) + split_by_sign(curvature - abs(shear))
    maps += [abs(coarse_gradient), *split_by_sign(coarse_curvature), abs(coarse_shear)]
    maps = [*np.sqrt([*maps, abs(product.imag), split_by_sign(product.real)[1]]), level]
    fields = (gradient, 2), (shear, 1), (coarse_gradient, 2), (coarse_shear, 1), (gradient, 1)
    for field, order in fields:
        harmonic = np.sqrt(abs(field)) * np.exp(1j * order * np.angle(field))
        maps += [harmonic.real, harmonic.imag]
    return np.array(maps)


def compute_reference_band_maps(plane):
    level, gradient, _, curvature = compute_jet(plane, 0.7)
    roots = np.sqrt([abs(gradient), *split_by_sign(2 * curvature)])
    return [level, *roots, gradient.real, gradient.imag, 2 * curvature]


def compute_reference_blocks(image, layout):
    image = image.astype(float)
    count = image.shape[2]
    grey = image @ [0.299, 0.587, 0.114] if layout == "rgb" else image.mean(axis=2)
    bands = np.moveaxis(np.log(image + 2) @ helmert(count, full=True).T, 2, 0)
    planes, coverage = [grey, *bands], np.ones(grey.shape)
    gaussian, binomial = build_filter(1.4, 0), np.array([1, 5, 10, 10, 5, 1]) / 32
    for octave in range(3):
        weights = coverage * filter_plane(coverage, gaussian, gaussian, mode="constant") ** 4
        grey_maps = compute_reference_grey_maps(planes[0])
        band_maps = np.concatenate([compute_reference_band_maps(plane) for plane in planes[1:]])
        for (block_octave, name), indices in list_blocks(count).items():
            if block_octave == octave:
                maps = grey_maps if name in ("texture", "orientation") else band_maps
                rows = np.array([np.ones(weights.shape), *maps[indices]])
                yield np.einsum("ayx,byx,yx->ab", rows, rows, weights)
        planes = [filter_plane(p, binomial, binomial, origin=-1)[::2, ::2] for p in planes]
        coverage = filter_plane(coverage, [0.5] * 2, [0.5] * 2, origin=-1, mode="constant")
        coverage = coverage[::2, ::2]


@pytest.mark.parametrize(("layout", "channel_count"), LAYOUTS)
@pytest.mark.parametrize("shape", [(32, 32), (21, 43), (12, 350)])
def test_measurement_matches_scipy_reference(layout, channel_count, shape):
    image = create_image(*shape, channel_count)
    measurement, start = measure_window(image, layout), 0
    for expected in compute_reference_blocks(image, layout):
        stop = start + count_block_values(len(expected) - 1)
        triangle = np.triu_indices(len(expected))
        scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))[triangle]
        np.testing.assert_allclose(
            (measurement[start:stop] - expected[triangle]) / scale, 0, atol=2e-3
        )
        start = stop
    assert start == len(measurement) == get_measurement_length(channel_count)


@pytest.mark.parametrize("masked", [False, True])
def test_cells_add_up_to_window_across_tiles(masked):
    image = create_image(43, 701, 3)
    mask = np.hypot(*np.indices(image.shape[:2]) - 20) % 90 < 50 if masked else None
    cells = measure_cells(image, "rgb", np.r_[0, 8, 24, 43], np.r_[0:701:56, 701], mask)
    assert cells.shape == (3, 13, get_measurement_length(3))
    expected = measure_window(image, "rgb", mask)
    np.testing.assert_allclose(cells.sum(axis=(0, 1)), expected, rtol=1e-4, atol=0.1)


def test_cell_does_not_depend_on_grid_or_distant_pixels():
    image = create_image(96, 400, 1)
    cell = measure_cells(image, "grey", np.r_[0:97:32], np.r_[0, 304, 336, 400])[1, 1]
    expected = measure_cells(image[8:88, 280:360], "grey", np.r_[24, 56], np.r_[24, 56])[0, 0]
    np.testing.assert_allclose(cell, expected, rtol=1e-4, atol=0.02)


@pytest.mark.parametrize(("layout", "channel_count"), LAYOUTS)
def test_pixels_outside_mask_have_no_effect(layout, channel_count):
    image = create_image(40, 48, channel_count)
    mask = np.hypot(*np.indices((40, 48)) - 18) < 13
    changed = np.where(mask[..., None], image, np.float32(np.nan))
    expected = measure_window(image, layout, mask)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(measure_window(changed, layout, mask), expected)


def test_cell_outside_mask_is_zero():
    mask = np.zeros((16, 32), bool)
    mask[:, :16] = True
    cells = measure_cells(create_image(16, 32, 3), "rgb", np.r_[0, 16], np.r_[0, 16, 32], mask)
    assert cells[0, 0].any()
    assert not cells[0, 1].any()


def test_rectangular_mask_equals_crop():
    image, mask = create_image(96, 96, 3), np.zeros((96, 96), bool)
    mask[32:64, 28:68] = True
    expected = measure_window(image[32:64, 28:68], "rgb")
    np.testing.assert_allclose(measure_window(image, "rgb", mask), expected, rtol=1e-4, atol=0.02)

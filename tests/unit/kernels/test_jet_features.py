"""The invariances that the feature names promise, and degenerate inputs."""

import numpy as np
import pytest
from scipy import ndimage

from texent._kernels.jet_features import compute_features, list_feature_names
from texent._kernels.jet_measurement import measure_cells, measure_window

GREY_NAMES, RGB_NAMES = list_feature_names("grey", 1), list_feature_names("rgb", 3)


def create_texture(sigmas=(1, 2.5), size=64, channel_count=1, seed=0):
    noise = np.random.default_rng(seed).normal(size=(size, size, channel_count))
    texture = ndimage.gaussian_filter(noise, (*sigmas, 0))
    return np.float32(130 + 20 * texture / texture.std())


def describe_image(image, mask=None):
    layout = {1: "grey", 3: "rgb"}.get(image.shape[2], "bands")
    return compute_features(measure_window(image, layout, mask)[None], image.shape[2])[0]


def match_prefix(names, *prefixes):
    return np.array([name.startswith(prefixes) for name in names])


@pytest.mark.parametrize(
    ("layout", "channel_count"), [("grey", 1), ("rgb", 3), ("bands", 2), ("bands", 16)]
)
def test_each_column_has_unique_name(layout, channel_count):
    names = list_feature_names(layout, channel_count)
    features = describe_image(create_texture(size=16, channel_count=channel_count))
    assert len(set(names)) == len(names) == len(features)


def test_rows_are_independent():
    images = [create_texture(channel_count=3, seed=seed) for seed in range(3)]
    batch = compute_features(np.array([measure_window(image, "rgb") for image in images]), 3)
    np.testing.assert_allclose(batch, [describe_image(image) for image in images], atol=1e-12)


def test_quarter_turn_changes_only_direction_columns():
    image = create_texture(channel_count=3)
    change = abs(describe_image(np.rot90(image)) - describe_image(image))
    is_direction = match_prefix(RGB_NAMES, "direction_")
    assert change[~is_direction].max() < 2e-3
    assert change[is_direction].max() > 0.5


def test_arbitrary_rotation_changes_less_than_zoom():
    image = create_texture(size=160)
    disc = np.hypot(*np.indices((160, 160)) - 79.5) < 70
    columns = ~match_prefix(GREY_NAMES, "direction_")
    original = describe_image(image, disc)
    rotated = describe_image(ndimage.rotate(image, 33, reshape=False, order=5), disc)
    zoomed = describe_image(ndimage.zoom(image, (1.3, 1.3, 1))[24:-24, 24:-24], disc)
    distances = [np.linalg.norm((other - original)[columns]) for other in (rotated, zoomed)]
    assert distances[0] < distances[1] / 3


@pytest.mark.parametrize(
    ("gain", "offset", "prefix"), [(0.6, 0, "lighting_level_"), (0.7, 30, "lighting_")]
)
def test_relighting_changes_only_lighting_columns(gain, offset, prefix):
    image = create_texture()
    change = abs(describe_image(gain * image + offset) - describe_image(image))
    is_lighting = match_prefix(GREY_NAMES, prefix)
    assert change[~is_lighting].max() < 0.01
    assert np.median(change[is_lighting]) > 0.1


def test_channel_gains_change_only_colour_and_level_columns():
    image = create_texture() + 0.1 * create_texture(channel_count=3, seed=1)
    change = abs(describe_image(image * np.float32([1.2, 1, 0.7])) - describe_image(image))
    assert change[~match_prefix(RGB_NAMES, "lighting_colour_", "lighting_level_")].max() < 0.1
    assert change[match_prefix(RGB_NAMES, "lighting_colour_")].min() > 0.1


def test_contrast_below_one_grey_level_is_resolved():
    image, columns = create_texture(), ~match_prefix(GREY_NAMES, "lighting_")
    faint = describe_image(130 + (image - 130) / 100)
    assert abs(faint - describe_image(image))[columns].max() < 0.15


def test_every_band_is_used():
    image = create_texture(channel_count=6)
    original = describe_image(image)
    for band in range(6):
        changed = image.copy()
        changed[..., band] = create_texture(sigmas=(0.5, 0.5), seed=1)[..., 0]
        assert abs(describe_image(changed) - original).max() > 0.5


def test_sum_of_cells_resembles_standalone_window():
    image, edges = create_texture(size=128), np.r_[32:97:8]
    cells = compute_features(measure_cells(image, "grey", edges, edges).sum(axis=(0, 1))[None], 1)
    window, other_window = (
        describe_image(image[32:96, 32:96]),
        describe_image(create_texture(seed=1)),
    )
    assert np.linalg.norm(cells - window) < np.linalg.norm(other_window - window) / 2


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize("level", [0, 77.7, 255])
@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (32, 32)])
def test_flat_image_gives_finite_features(channel_count, level, shape):
    assert np.isfinite(describe_image(np.full((*shape, channel_count), level, np.float32))).all()


@pytest.mark.parametrize("region", [np.s_[5, 7], np.s_[9], np.s_[:0]])
def test_degenerate_mask_gives_finite_features(region):
    mask = np.zeros((64, 64), bool)
    mask[region] = True
    assert np.isfinite(describe_image(create_texture(channel_count=3), mask)).all()


def test_small_region_separates_textures():
    mask = np.zeros((32, 32), bool)
    mask[11:21, 9:23] = True
    fine, coarse = (
        np.array([describe_image(create_texture((s, s), 32, seed=n), mask) for n in range(8)])
        for s in (0.6, 1.5)
    )
    column = GREY_NAMES.index("octave0_mean_anisotropy")
    assert fine[:, column].min() > coarse[:, column].max()

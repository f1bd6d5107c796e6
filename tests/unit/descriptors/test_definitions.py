"""Each descriptor against an independent definition."""

import numpy as np
import pytest
from scipy import linalg, ndimage, stats
from skimage import feature, filters

import texent
from tests.support import compute_reference_volumes, create_texture, save_image
from texent.images.image import RGB, Image
from texent.images.preprocessing import PreprocessingOptions, Preprocessor

IMAGE = create_texture(0, shape=(48, 48))
COLOUR = [create_texture(seed, shape=(32, 32, 3)) for seed in range(5)]


def compute_named_features(descriptor, *images):
    transformer = texent.Describe(descriptor).fit(images)
    rows = transformer.transform(images)
    return [dict(zip(transformer.get_feature_names_out(), row, strict=True)) for row in rows]


def compute_matrix(descriptor, *images):
    return texent.Describe(descriptor).fit_transform(images)


@pytest.mark.parametrize(
    "name", ["derivatives", "patterns", "covariance", "differences", "lbp", "glcm", "gabor"]
)
def test_rotation_option_ignores_a_90_degree_rotation(name):
    striped = (create_texture(0, shape=(48, 48, 3)) // 2 + np.arange(48)[:, None] % 4 * 30).astype(
        np.uint8
    )
    plain, invariant = (
        compute_matrix({name: {"rotation": r}}, striped, np.rot90(striped)) for r in (False, True)
    )
    assert np.abs(plain[0] - plain[1]).max() > 0.05
    np.testing.assert_allclose(invariant[0], invariant[1], atol=0.01)


def test_normalize_ignores_brightness_and_contrast():
    dim = COLOUR[0][..., 0] // 4
    np.testing.assert_array_equal(*compute_matrix("levels: {normalize: true}", dim, 3 * dim + 20))


def test_channels_and_scales():
    rgb = COLOUR[0]
    [row] = compute_named_features("first-order: {channels: 'rgb, red-green'}", rgb)
    assert row["first-order_blue_mean"] == pytest.approx(rgb[..., 2].mean())
    assert row["first-order_red-green_mean"] == pytest.approx(
        ((rgb[..., 0] + 256.0 - rgb[..., 1]) // 2).mean()
    )
    half = np.floor(IMAGE.reshape(24, 2, 24, 2).mean(axis=(1, 3)) + 0.5)
    np.testing.assert_array_equal(
        compute_matrix("vbfd: {scale: 2}", IMAGE), compute_matrix("vbfd", half)
    )


@pytest.mark.parametrize("scale", [1, 2, 3])
def test_large_image_has_no_seams_between_stripes(scale):
    rgb = np.random.default_rng(0).integers(0, 256, (1049, 1001, 3), np.uint8)
    height, width = 1049 // scale, 1001 // scale
    blocks = rgb[: height * scale, : width * scale].reshape(height, scale, width, scale, 3)
    np.testing.assert_array_equal(
        Preprocessor(Image(rgb, channels=RGB))
        .convert_window(PreprocessingOptions(("blue", "red"), scale))
        .data,
        np.floor(blocks.mean(axis=(1, 3)) + 0.5)[..., [2, 0]],
    )


@pytest.mark.parametrize("signed", [False, True])
def test_every_derivative_equals_its_stencil(signed):
    image = np.random.default_rng(1).integers(0, 256, (23, 31), np.uint8)
    g = image.astype(float)
    stencils = {
        "saddle": [[1, 0, -1], [0, 0, 0], [-1, 0, 1]],
        "checker": [[1, -2, 1], [-2, 4, -2], [1, -2, 1]],
        "laplacian": [[0, 1, 0], [1, -4, 1], [0, 1, 0]],
    }
    maps = {name: abs(ndimage.correlate(g, stencil)) for name, stencil in stencils.items()}
    maps["rise"], maps["fall"] = ndimage.maximum_filter(g, 3) - g, g - ndimage.minimum_filter(g, 3)
    maps["level"] = g
    for degrees in range(0, 360 if signed else 180, 45):
        step = np.rint([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))]).astype(int)
        ahead, behind = np.roll(g, -step, (0, 1)), np.roll(g, step, (0, 1))
        slope, bend = ahead - behind, ahead + behind - 2 * g
        maps[f"slope{degrees}"] = slope.clip(0) if signed else abs(slope)
        if degrees < 180 and signed:
            maps[f"valley{degrees}"], maps[f"ridge{degrees}"] = bend.clip(0), (-bend).clip(0)
        elif degrees < 180:
            maps[f"bend{degrees}"] = abs(bend)
    [row] = compute_named_features({"derivatives": {"signed": signed}}, image)
    for name, plane in maps.items():
        assert row[f"derivatives_{name}"] == pytest.approx(np.log(plane[1:-1, 1:-1].mean() + 0.1))


def test_patterns_count_only_steps_above_the_margin():
    image = np.random.default_rng(2).integers(0, 9, (60, 60), np.uint8)
    patches = np.lib.stride_tricks.sliding_window_view(image.astype(int), (3, 3)).reshape(-1, 9)
    steps = np.delete(patches, 4, axis=1) - patches[:, 4:5]
    [row] = compute_named_features("patterns", image)
    for test, passed in {"above": steps > 3, "below": steps < -3}.items():
        for count in (0, 1, 7, 8):  # each of these is always one arc
            fraction = (passed.sum(axis=1) == count).mean()
            assert row[f"patterns_{test}_arc{count}"] == pytest.approx(np.sqrt(fraction))


def test_histogram_statistics():
    [row], pixels = compute_named_features("first-order+levels", IMAGE), IMAGE.ravel().astype(float)
    assert row["first-order_skewness"] == pytest.approx(stats.skew(pixels))
    assert row["first-order_kurtosis"] == pytest.approx(stats.kurtosis(pixels, fisher=False))
    assert row["first-order_p25"] == np.percentile(pixels, 25, method="inverted_cdf")
    smooth = stats.rv_histogram(np.histogram(pixels, np.arange(257)))
    assert row["levels_p30"] == pytest.approx(np.log(smooth.ppf(0.3) + 4))
    p = np.unique(pixels, return_counts=True)[1] / pixels.size
    assert row["levels_q3"] == pytest.approx(-np.log((p**3).sum()) / 2)


def test_shells_are_the_steps_of_the_inner_volumes():
    volumes = compute_reference_volumes(IMAGE, 6, np.ones(IMAGE.shape, bool))
    np.testing.assert_allclose(
        compute_matrix("shells", IMAGE)[0], np.log(np.diff(volumes) / 36**2 + 0.01)
    )


def test_multiscale_dimension_and_its_summary():
    curve = compute_matrix("multiscale-dimension", IMAGE)[0]
    np.testing.assert_allclose(curve, 3 - compute_matrix("fourier", IMAGE)[0])
    area = np.trapezoid(curve, np.linspace(0, np.log(10), 64))
    summary = compute_matrix("multiscale-dimension: {summary: true}", IMAGE)[0]
    np.testing.assert_allclose(summary, [curve.max(), curve.min(), area])


def test_checkerboard_does_not_overflow():
    board = (255 * (np.indices((100, 100)).sum(axis=0) % 2)).astype(np.uint8)
    [row] = compute_named_features("derivatives", board)
    assert row["derivatives_checker"] == pytest.approx(np.log(8 * 255 + 0.1))
    assert row["derivatives_checker*checker"] == pytest.approx(np.log(0.1))  # Its variance is 0.


def test_windows_distributed_over_processes_keep_their_order(tmp_path):
    image = create_texture(4, shape=(300, 300))
    table = texent.extract(
        save_image(tmp_path / "a.png", image), "patterns", window=100, stride=10, jobs=2
    )
    windows = [image[y : y + 100, x : x + 100] for y, x in table.corners]
    np.testing.assert_array_equal(table.values, texent.Describe("patterns").fit_transform(windows))


def test_local_descriptors_across_tiles():
    image = create_texture(3, shape=(70, 1100))
    g = image.astype(float)
    centre, right, left = g[1:-1, 1:-1], g[1:-1, 2:], g[1:-1, :-2]
    [row] = compute_named_features(
        {
            "concat": [
                "derivatives",
                "differences",
                "patterns",
                {"covariance": {"channels": "grey"}},
            ]
        },
        image,
    )
    assert row["derivatives_slope0"] == pytest.approx(np.log(np.abs(right - left).mean() + 0.1))
    assert row["differences_q0.5_0deg"] == pytest.approx(
        2
        * np.log(np.sqrt(np.unique(abs(right - centre), return_counts=True)[1] / centre.size).sum())
    )
    patches = np.lib.stride_tricks.sliding_window_view(g, (3, 3)).reshape(-1, 9)
    pits = (patches >= patches[:, 4:5]).all(axis=1)
    assert row["patterns_sign_11111111"] == pytest.approx(np.sqrt(pits.mean()))
    logs = linalg.logm(np.cov(patches.T, bias=True) + 0.1 * np.eye(9))
    assert row["covariance_grey*grey_y0x0"] == pytest.approx(np.trace(logs) / 9)


def test_baselines_match_scikit_image():
    [row] = compute_named_features(
        {"concat": [{"lbp": {"radii": 1, "rotation": True}}, "glcm", "gabor"]}, IMAGE
    )
    codes = feature.local_binary_pattern(IMAGE, 8, 1, "uniform")[2:-2, 2:-2]
    assert row["lbp_r1_pattern4"] == pytest.approx((codes == 4).mean())
    pairs = feature.graycomatrix(IMAGE // 4, [2], [np.pi / 2], 64, symmetric=True)
    assert row["glcm_contrast_d2_90deg"] == pytest.approx(feature.graycoprops(pairs)[0, 0])
    magnitude = np.hypot(*filters.gabor(IMAGE - IMAGE.mean(), 1 / 5, np.pi / 6))
    assert row["gabor_mean_w5_30deg"] == pytest.approx(np.log(magnitude.mean() + 0.01), abs=0.01)


@pytest.mark.parametrize("channels", ["rgb", "opponent", "red,grey", "grey"])
def test_tint_equals_levels_minus_grey_levels(channels):
    tint = compute_matrix({"tint": {"channels": channels}}, *COLOUR)
    levels = compute_matrix({"levels": {"channels": channels}}, *COLOUR)
    grey = compute_matrix("levels", *COLOUR)
    np.testing.assert_allclose(tint, levels - np.tile(grey, levels.shape[1] // grey.shape[1]))


def create_stripe(width, seed=1):
    """Return a stripe of `IMAGE` in other surroundings, as a masked array."""
    outside = np.ones(IMAGE.shape, bool)
    outside[4:44, 20 : 20 + width] = False
    return np.ma.array(np.where(outside, create_texture(seed, shape=(48, 48)), IMAGE), mask=outside)


def test_lbp_counts_every_pixel_of_a_thin_mask():
    mirrored = np.pad(IMAGE[4:44, 20:28], 4, "symmetric")
    codes = feature.local_binary_pattern(mirrored, 24, 3, "uniform")[4:-4, 4:-4].astype(int)
    [row] = compute_matrix("lbp: {radii: '3', rotation: true}", create_stripe(8))
    np.testing.assert_allclose(row, np.bincount(codes.ravel(), minlength=26) / 320)


def test_vbfd_counts_every_pixel_of_a_thin_mask():
    mirrored = np.pad(IMAGE[4:44, 20:28], 5, "symmetric")
    volumes = compute_reference_volumes(mirrored, 5, np.ones(mirrored.shape, bool))
    [row] = compute_matrix("vbfd: {radius: 5}", create_stripe(8))
    np.testing.assert_allclose(row, np.log(volumes / 320))


@pytest.mark.parametrize("name", ["lbp", "glcm", "vbfd", "shells"])
def test_thin_mask_is_measured_without_its_surroundings(name):
    first, second = compute_matrix(name, create_stripe(3, 1), create_stripe(3, 2))
    np.testing.assert_array_equal(first, second)
    with pytest.raises(texent.TexentError, match="too thin"):
        compute_matrix(name, create_stripe(2))

"""Signatures, the search for similar codes, and the alignments that follow from them."""

import numpy as np
import pytest
from scipy import ndimage

from tests.support import create_texture
from texent._kernels.alignment import (
    find_copy_alignments,
    find_keypoint_alignments,
    find_similar_codes,
)
from texent._kernels.similarity import SIGNATURE_DTYPE, compute_signature, interpolate_bilinear
from texent._kernels.verification import Verdict, verify_alignment

TEXTURE = create_texture(0, shape=(200, 260))


def compute_records(*images):
    return np.stack([compute_signature(image, None) for image in images]).view(SIGNATURE_DTYPE)[
        :, 0
    ]


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 500), (10, 10), (11, 3000), (3000, 19), (33, 31), (700, 900)]
)
def test_signature_has_fixed_length_and_is_deterministic(shape, dtype):
    pixels = np.random.default_rng(0).integers(0, 256, shape).astype(dtype)
    signature = compute_signature(pixels, None)
    assert signature.dtype == np.uint8
    assert signature.shape == (SIGNATURE_DTYPE.itemsize,)
    assert np.array_equal(signature, compute_signature(np.asfortranarray(pixels), None))
    assert signature.any() == (min(shape) >= 10)


def test_signature_is_zero_without_content():
    assert not compute_signature(np.full((50, 50), 7, np.uint8), None).any()
    assert not compute_signature(np.full((50, 50), np.nan, np.float32), None).any()
    assert not compute_signature(TEXTURE, np.zeros(TEXTURE.shape, bool)).any()


def test_signature_ignores_pixels_outside_mask():
    mask = np.hypot(*(np.indices(TEXTURE.shape) - 90)) < 70
    pixels = TEXTURE.astype(np.float32)
    expected = compute_signature(pixels, mask)
    assert np.array_equal(compute_signature(np.where(mask, pixels, np.nan), mask), expected)


def test_thumbnail_is_robust_to_intensity_range_and_outliers():
    pixels = TEXTURE.astype(np.float32) * 2 + 29315
    pixels[5, 7], pixels[50, 60], pixels[90, 90] = 65535, -9999, np.nan
    thumbnails = compute_records(TEXTURE, pixels)["thumbnail"].reshape(2, -1)
    assert np.corrcoef(thumbnails)[0, 1] > 0.99


def test_bilinear_interpolation_matches_scipy():
    x, y = np.random.default_rng(0).uniform(0, 199, (2, 100))
    pixels = TEXTURE.astype(float)
    expected = ndimage.map_coordinates(pixels, [y, x], order=1)
    np.testing.assert_allclose(interpolate_bilinear(pixels, x, y), expected)


def test_code_search_finds_planted_pairs():
    random = np.random.default_rng(0)
    codes = random.integers(1, 2**64, (2000, 1), np.uint64)
    codes[1000:1100] = codes[:100] ^ np.uint64(0b10101) << random.integers(
        0, 59, (100, 1), np.uint64
    )
    codes[500:600] = 0
    first, second, distances = find_similar_codes(codes)
    assert first.tolist() == list(range(100))
    assert second.tolist() == list(range(1000, 1100))
    assert set(distances.tolist()) == {3}


def test_code_search_output_is_linear_for_similar_codes():
    codes = np.random.default_rng(0).integers(1, 2**12, (3000, 1), np.uint64)
    assert len(codes) <= len(find_similar_codes(codes)[0]) <= 6 * len(codes)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("x_sign", [1, -1])
def test_alignments_recover_each_orientation(turns, x_sign):
    records = compute_records(TEXTURE, np.rot90(TEXTURE[:, ::x_sign], turns))
    linear = np.linalg.matrix_power([[0, 1], [-1, 0]], turns) @ np.diag([x_sign, 1])
    for find_alignments in find_copy_alignments, find_keypoint_alignments:
        matrix = find_alignments(records).matrices[0]
        np.testing.assert_allclose(matrix, np.c_[linear, [0, 0]], atol=0.002)
        assert verify_alignment(*records, matrix) is Verdict.CERTAIN
        assert verify_alignment(*records, -matrix) is Verdict.UNRELATED


def test_keypoint_alignment_recovers_offset_of_crop():
    records = compute_records(TEXTURE[:120, :120], TEXTURE[30:180, 50:210])
    expected = [[120 / 160, 0, (60 - 130) / 160], [0, 120 / 150, (60 - 105) / 150]]
    np.testing.assert_allclose(find_keypoint_alignments(records).matrices[0], expected, atol=0.003)

"""Content signatures, from which copies and overlapping crops of an image can be found.

A signature holds a band-pass thumbnail, binary codes of the whole image, and oriented keypoints
with binary codes of their neighbourhoods. All are derived from one truncated cosine transform.
"""

import math
from functools import lru_cache

import numpy as np
from PIL import Image

from texent._kernels.masks import get_bounding_box
from texent._utils.arrays import Array

THUMBNAIL_SIZE = 64
THUMBNAIL_UNIT = 40  # stored value of one local standard deviation
CUTOFF_FREQUENCY = 0.36  # upper end of the pass band, in cycles per thumbnail or level pixel
LEVEL_RATIO = math.sqrt(2)  # ratio of the pixel sizes of consecutive pyramid levels
KEYPOINT_COUNTS = 64, 32, 12  # for each pyramid level, from fine to coarse
KEYPOINT_LEVELS = np.repeat(np.arange(len(KEYPOINT_COUNTS)), KEYPOINT_COUNTS)

SIGNATURE_DTYPE = np.dtype(
    [
        ("height", "<f4"),
        ("width", "<f4"),
        ("level_spacing", "<f4"),  # image pixels per pixel of the finest pyramid level
        ("noise_ratio", "<f4"),  # fraction of the thumbnail's variance that may be noise
        ("shading", "<f2", (10, 10)),  # lowest cosine coefficients, in standard deviations of noise
        ("image_codes", "<u8", 16),  # two for each of the eight flips and quarter turns
        ("keypoint_codes", "<u8", len(KEYPOINT_LEVELS)),  # 0 for an unused entry
        ("positions", "<f2", (2, len(KEYPOINT_LEVELS))),  # x / width, y / height from the centre
        ("angles", "<f2", len(KEYPOINT_LEVELS)),
        ("mirrored", "?", len(KEYPOINT_LEVELS)),
        ("thumbnail", "i1", (THUMBNAIL_SIZE, THUMBNAIL_SIZE)),
    ]
)

_LEVEL_STARTS = np.cumsum([0, *KEYPOINT_COUNTS])
_LEVEL_SCALES = LEVEL_RATIO ** -np.arange(len(KEYPOINT_COUNTS))
_MAX_INPUT_SIZE = 384  # longer sides are reduced before the cosine transform
_MAX_MAGNITUDE = 1e30  # larger floats are fill values, and would overflow float32 sums
_MAX_LEVEL_SIZE = 96  # geometric mean of the sides of the finest pyramid level
_NOISE_FRACTION = 0.012  # standard deviation of compression noise, relative to the pixel range
_BLUR_SIGMA = 0.8  # image pixels; suppresses the frequencies that JPEG and resizing corrupt
_PATCH_MARGIN = 9  # level pixels between a keypoint and the image border
_MIN_INPUT_SIZE = 10  # a shorter side has too few cosine coefficients for an image code

# Half of the sample points of a keypoint, as complex offsets. The other half is its mirror image.
_HALF_PATTERN = np.concatenate(
    [
        radius * np.exp(1j * np.pi * (np.arange(count) + 0.5) / count)
        for radius, count in ((2.6, 4), (4.6, 7), (6.6, 10), (8.4, 11))
    ]
)
_PATTERN = np.array(  # rows x, y and 1
    [np.tile(_HALF_PATTERN.real, 2), np.r_[_HALF_PATTERN.imag, -_HALF_PATTERN.imag], np.ones(64)],
    np.float32,
)
# The derivatives dx, dy, dxx, dyy and dxy from a 3×3 neighbourhood.
_DERIVATIVE_STENCILS = np.array(
    [
        [0, 0, 0, -0.5, 0, 0.5, 0, 0, 0],
        [0, -0.5, 0, 0, 0, 0, 0, 0.5, 0],
        [0, 0, 0, 1, -2, 1, 0, 0, 0],
        [0, 1, 0, 0, -2, 0, 0, 1, 0],
        [0.25, 0, -0.25, 0, 0, 0, -0.25, 0, 0.25],
    ],
    np.float32,
)


def compute_band_gain(frequencies: Array) -> Array:
    """Return the gain of the band-pass filter at `frequencies`, in cycles per pixel."""
    gain: Array = np.sin(np.pi * np.minimum(frequencies / CUTOFF_FREQUENCY, 1)) ** 2
    return gain


def compute_blur_gain(frequencies: Array) -> Array:
    """Return the gain of the initial blur at `frequencies`, in cycles per image pixel."""
    gain: Array = np.exp(-2 * (np.pi * _BLUR_SIGMA * frequencies) ** 2)
    return gain


def interpolate_bilinear(pixels: Array, x: Array, y: Array) -> Array:
    """Sample the 2-D array `pixels` at `0 <= x < width - 1` and `0 <= y < height - 1`."""
    width, values = pixels.shape[1], pixels.ravel()
    left, top = np.floor(x), np.floor(y)
    indices = (top * width + left).astype(np.intp)
    x_fraction = x - left
    upper, lower = values.take(indices), values[width:].take(indices)
    upper += (values[1:].take(indices) - upper) * x_fraction
    lower += (values[width + 1 :].take(indices) - lower) * x_fraction
    samples: Array = upper + (lower - upper) * (y - top)
    return samples


@lru_cache(64)
def _build_cosine_basis(length: float, count: int) -> Array:
    """Sample the first `count` cosines of an interval of `length` pixels, one in each row."""
    phases = (np.arange(math.ceil(length), dtype=np.float32) + 0.5) * np.float32(np.pi / length)
    basis = np.cos(np.outer(np.arange(count, dtype=np.float32), phases))
    basis[0] *= math.sqrt(0.5)
    return basis


@lru_cache(64)
def _build_analysis_basis(length: int, side: int, output_length: float) -> tuple[Array, Array]:
    """Return a blurring cosine transform of `length` samples of `side` pixels, and its gains.

    It has the coefficients that the pass band needs after resampling to `output_length`.
    """
    count = min(length, math.ceil(2 * CUTOFF_FREQUENCY * output_length))
    gains = compute_blur_gain(np.arange(count, dtype=np.float32) / (2 * side))
    return _build_cosine_basis(length, count) * (2 / length * gains[:, None]), gains


@lru_cache(64)
def _build_band_filter(height: float, width: float) -> Array:
    """Return the band-pass gains for the cosine coefficients of an image of the given size."""
    rows, columns = (
        np.arange(math.ceil(2 * CUTOFF_FREQUENCY * side), dtype=np.float32) / (2 * side)
        for side in (height, width)
    )
    return compute_band_gain(np.sqrt(rows[:, None] ** 2 + columns**2))


def _synthesize_band(coefficients: Array, height: float, width: float, scale: float = 1) -> Array:
    """Resample an image to `height` by `width`, with the pass band's frequencies times `scale`."""
    gains = _build_band_filter(height * scale, width * scale)
    gains = gains[: len(coefficients), : coefficients.shape[1]]
    row_count, column_count = gains.shape
    filtered = gains * coefficients[:row_count, :column_count]
    band: Array = (
        _build_cosine_basis(height, row_count).T
        @ filtered
        @ _build_cosine_basis(width, column_count)
    )
    return band


@lru_cache(1)
def _build_smoothing_matrix() -> Array:
    """Return the Gaussian weights that estimate the local variance along one thumbnail axis."""
    indices = np.arange(THUMBNAIL_SIZE, dtype=np.float32)
    distances = np.abs(indices[:, None] - indices)
    weights = np.where(distances <= 6, np.exp(-0.5 * (np.minimum(distances, 6) / 2) ** 2), 0)
    matrix: Array = weights / weights.sum(axis=1, keepdims=True)
    return matrix


def _compute_thumbnail(
    coefficients: Array, flat_variance: float, noise_variance: float
) -> tuple[Array, float]:
    """Return the band-pass thumbnail, and the fraction of it that `noise_variance` explains.

    The thumbnail has unit local variance, so that a caption or border counts by its area and not
    by its contrast. It tends to zero where the local variance is below `flat_variance`.
    """
    band = _synthesize_band(coefficients, THUMBNAIL_SIZE, THUMBNAIL_SIZE)
    smoothing = _build_smoothing_matrix()
    variances = smoothing @ band**2 @ smoothing.T
    weights = 1 / (variances + flat_variance)
    noise = np.vdot(np.minimum(variances, noise_variance), weights)
    return band * np.sqrt(weights), noise / (np.vdot(variances, weights) + 1e-9)


def _pack_codes(bits: Array) -> Array:
    """Pack each row of 64 booleans into one integer."""
    return np.packbits(bits).view("<u8")


def _compute_image_codes(coefficients: Array, thumbnail: Array) -> Array:
    """Return two sets of codes, each with one code for every orientation of the image.

    In the index of an orientation, bit 0 flips x, bit 1 flips y, and then bit 2 transposes. The
    codes are the signs of 8×8 cosine coefficients: low frequencies of the image, which survive
    heavy compression, and higher ones of the thumbnail, which a caption or vignette affects less.
    """
    basis = _build_cosine_basis(THUMBNAIL_SIZE, 14)[6:]
    bits = np.empty((2, 8, 8, 8), bool)
    bits[0, :4] = coefficients[2:10, 2:10] > 0
    bits[1, :4] = basis @ thumbnail @ basis.T > 0
    # A flip negates the odd cosine coefficients.
    bits[:, 1:4:2, :, 1::2] ^= True
    bits[:, 2:4, 1::2] ^= True
    bits[:, 4:] = bits[:, :4].swapaxes(2, 3)
    return _pack_codes(bits)


def _find_extrema(band: Array, row_levels: Array, is_interior: Array) -> tuple[Array, Array]:
    """Find the largest 7×7 maxima of `abs(band)` where `is_interior`, within each level's quota.

    Returns
    -------
    tuple of Array
        The flat index in `band` of each maximum, and its index in `KEYPOINT_LEVELS`.
    """
    width = band.shape[1]
    magnitudes = maxima = np.abs(band).ravel()
    for shift in 1, 2, 3, width, 2 * width, 3 * width:
        maxima = np.maximum(maxima[shift:], maxima[:-shift])
    offset = 3 * width + 3
    is_maximum = magnitudes[offset:-offset] == maxima
    indices = (is_maximum & is_interior.ravel()[offset:-offset]).nonzero()[0] + offset
    levels = row_levels[indices // width]
    indices = indices[np.lexsort((-magnitudes[indices], levels))]
    entries = np.arange(len(levels)) - levels.searchsorted(levels) + _LEVEL_STARTS[levels]
    is_kept = entries < _LEVEL_STARTS[levels + 1]
    return indices[is_kept], entries[is_kept]


def _refine_keypoints(pyramids: Array, indices: Array) -> tuple[Array, Array, Array]:
    """Return subpixel x, y and the direction of the extrema of `pyramids[0]` at flat `indices`.

    The direction is that of the gradient of the smoother `pyramids[1]`.
    """
    width = pyramids.shape[2]
    offsets = np.array([[y * width + x] for y in (-1, 0, 1) for x in (-1, 0, 1)])
    band, smooth = _DERIVATIVE_STENCILS @ pyramids.reshape(2, -1).take(offsets + indices, axis=1)
    dx, dy, dxx, dyy, dxy = band
    determinant = np.maximum(dxx * dyy - dxy * dxy, 1e-20)
    newton_steps = np.array([dxy * dy - dyy * dx, dxy * dx - dxx * dy]) / determinant
    x_shift, y_shift = np.minimum(np.maximum(newton_steps, -0.5), 0.5)
    dx, dy, dxx, dyy, dxy = smooth
    angles = np.arctan2(dy + dxy * x_shift + dyy * y_shift, dx + dxx * x_shift + dxy * y_shift)
    rows, columns = np.divmod(indices.astype(np.float32), width)
    return columns + x_shift, rows + y_shift, angles


def _describe_keypoints(band: Array, x: Array, y: Array, angles: Array) -> tuple[Array, Array]:
    """Return the code of each keypoint, and whether its sample pattern was mirrored."""
    cosines, sines = np.cos(angles), np.sin(angles)
    transforms = np.array([[cosines, -sines, x], [sines, cosines, y]]).transpose(0, 2, 1)
    samples = interpolate_bilinear(band, *(transforms @ _PATTERN))
    # Ordering the halves of the pattern by their sums makes the code invariant to mirroring.
    mirrored = samples @ np.sign(_PATTERN[1]) < 0
    codes = _pack_codes(samples > 0)
    return np.where(mirrored, codes << 32 | codes >> 32, codes), mirrored


def _store_keypoints(signature: Array, coefficients: Array, height: float, width: float) -> None:
    """Detect and describe the keypoints of a pyramid whose finest level has the given size."""
    if min(height, width) <= 2 * _PATCH_MARGIN + 1:
        return
    # The levels are stacked in one array, so that the remaining steps run once for all of them.
    heights, widths = height * _LEVEL_SCALES, width * _LEVEL_SCALES
    row_levels = np.arange(len(heights)).repeat(np.ceil(heights).astype(int))
    tops = row_levels.searchsorted(np.arange(len(heights)))
    pyramids = np.zeros((2, len(row_levels), math.ceil(width)), np.float32)
    is_interior = np.zeros(pyramids.shape[1:], bool)
    for top, *size in zip(tops.tolist(), heights.tolist(), widths.tolist(), strict=True):
        box = slice(top, top + math.ceil(size[0])), slice(math.ceil(size[1]))
        pyramids[0][box] = _synthesize_band(coefficients, size[0], size[1])
        pyramids[1][box] = _synthesize_band(coefficients, size[0], size[1], 0.5)
        is_interior[box][_PATCH_MARGIN:-_PATCH_MARGIN, _PATCH_MARGIN:-_PATCH_MARGIN] = True

    indices, entries = _find_extrema(pyramids[0], row_levels, is_interior)
    x, y, angles = _refine_keypoints(pyramids, indices)
    codes, mirrored = _describe_keypoints(pyramids[0], x, y, angles)
    levels = KEYPOINT_LEVELS[entries]
    signature["keypoint_codes"][entries] = codes
    signature["positions"][0, entries] = (x + 0.5) / widths[levels] - 0.5
    signature["positions"][1, entries] = (y + 0.5 - tops[levels]) / heights[levels] - 0.5
    signature["angles"][entries] = angles
    signature["mirrored"][entries] = mirrored


def _apply_mask(grey: Array, mask: Array) -> Array:
    """Crop `grey` to the bounding box of `mask`, and fill the outside with the median."""
    if not mask.any():
        return np.zeros((1, 1), np.uint8)
    box = get_bounding_box(mask)
    inside = grey[box][mask[box]]
    sample = np.sort(inside[:: len(inside) // 1000 + 1])
    return np.where(mask[box], grey[box], sample[len(sample) // 2])


def _clip_outliers(grey: Array) -> Array:
    """Clip hot pixels and fill values close to the central 98% of `grey`, and NaN from below."""
    sample = grey[:: len(grey) // 32 + 1, :: grey.shape[1] // 32 + 1]
    values = np.sort(sample[np.abs(sample) < _MAX_MAGNITUDE])
    if not len(values):
        return np.zeros((1, 1), np.float32)
    low, high = values[len(values) // 100], values[-1 - len(values) // 100]
    margin = (high - low) / 2
    clipped: Array = np.fmax(grey, low - margin, dtype=np.float32)
    return clipped.clip(max=high + margin, out=clipped)


def compute_signature(grey: Array, mask: Array | None = None) -> Array:
    """Compute the content signature of an image.

    Parameters
    ----------
    grey
        Pixels of shape (height, width), as uint8 or as float32 in any range.
    mask
        Boolean array of the same shape. Pixels where it is False are ignored.

    Returns
    -------
    Array
        The bytes of one record of `SIGNATURE_DTYPE`. All are zero, and match nothing, if the image
        is constant or has a side of less than 10 pixels.
    """
    data = np.zeros(SIGNATURE_DTYPE.itemsize, np.uint8)
    if mask is not None:
        grey = _apply_mask(grey, mask)
    if grey.dtype != np.uint8:
        grey = _clip_outliers(grey)
    height, width = grey.shape
    if max(height, width) > _MAX_INPUT_SIZE:
        size = min(width, _MAX_INPUT_SIZE), min(height, _MAX_INPUT_SIZE)
        grey = np.asarray(Image.fromarray(grey).resize(size, Image.Resampling.BOX))
    low, high = float(grey.min()), float(grey.max())
    if low == high or min(height, width) < _MIN_INPUT_SIZE:
        return data
    pixels = np.subtract(grey, low, dtype=np.float32)

    # Level spacings are powers of LEVEL_RATIO, so that crops of different sizes share levels.
    extent = max(math.sqrt(height * width), max(height, width) / 4)
    spacing = LEVEL_RATIO ** math.ceil(math.log(extent / _MAX_LEVEL_SIZE, LEVEL_RATIO))
    (row_basis, row_gains), (column_basis, column_gains) = (
        _build_analysis_basis(length, side, max(side / spacing, THUMBNAIL_SIZE))
        for length, side in zip(pixels.shape, (height, width), strict=True)
    )
    coefficients = row_basis @ pixels @ column_basis.T / (high - low)

    # The variance that white noise has after the blur and the band-pass filter.
    gains = _build_band_filter(THUMBNAIL_SIZE, THUMBNAIL_SIZE)[
        : len(row_gains), : len(column_gains)
    ]
    gains = gains * row_gains[: len(gains), None] * column_gains[: gains.shape[1]]
    variance = _NOISE_FRACTION**2 * float(np.vdot(gains, gains)) / pixels.size
    noise_scale = (255 if grey.dtype == np.uint8 else max(high, high - low)) / (high - low)
    thumbnail, noise_ratio = _compute_thumbnail(coefficients, variance, variance * noise_scale**2)
    shading = coefficients[:10, :10] / (row_gains[:10, None] * column_gains[:10])
    shading[0, 0] = 0
    signature = data.view(SIGNATURE_DTYPE).reshape(())
    signature["height"], signature["width"], signature["level_spacing"] = height, width, spacing
    signature["noise_ratio"] = noise_ratio
    signature["shading"] = shading * (math.sqrt(pixels.size) / (2 * _NOISE_FRACTION * noise_scale))
    signature["thumbnail"] = np.rint(THUMBNAIL_UNIT * thumbnail).clip(-127, 127)
    signature["image_codes"] = _compute_image_codes(coefficients, thumbnail)
    _store_keypoints(signature, coefficients, height / spacing, width / spacing)
    return data
